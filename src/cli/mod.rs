//! The command line: parsing it, and the commands that run without a screen.

mod args;
mod asking;
mod call;
mod check;
mod export;
mod history;
mod login;
mod manual;
mod offerings;
mod output;
mod publishing;
mod replay;
mod request;
mod results;
mod selection;
mod serve;
mod servers;
mod session;
mod tap;
mod tools;
mod toolsets;
mod vary;
mod wire_file;

pub use args::{Cli, Command, Headless};
pub use output::report;

use crate::catalog::Sort;
use crate::diagnose::{Diagnosis, Failure};
use crate::source::Direction;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// The tool or the server answered with an error.
    Refused = 1,
    /// Nothing was sent.
    Usage = 2,
    Unreachable = 3,
}

/// Why a command did not succeed.
#[derive(Debug)]
pub struct Fault {
    pub exit: u8,
    /// `None` if it has been reported already.
    pub diagnosis: Option<Box<Diagnosis>>,
}

impl Fault {
    fn new(exit: Exit, diagnosis: Diagnosis) -> Fault {
        Fault { exit: exit as u8, diagnosis: Some(Box::new(diagnosis)) }
    }

    fn reported(exit: u8) -> Fault {
        Fault { exit, diagnosis: None }
    }

    pub fn usage(what: impl Into<String>, fix: impl Into<String>) -> Fault {
        Fault::new(Exit::Usage, Diagnosis::new(what, "", fix))
    }
}

impl Exit {
    /// For a server that could not be used at all.
    fn of_connecting(failure: &Failure) -> Exit {
        if matches!(failure.cause(), Failure::Config(_)) { Exit::Usage } else { Exit::Unreachable }
    }
}

impl From<&Failure> for Fault {
    fn from(failure: &Failure) -> Fault {
        let exit =
            if matches!(failure.cause(), Failure::Rpc(_)) { Exit::Refused } else { Exit::of_connecting(failure) };
        Fault::new(exit, failure.diagnosis())
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Fault {
        Fault::from(&failure)
    }
}

/// A mistake in a config file.
impl From<Diagnosis> for Fault {
    fn from(diagnosis: Diagnosis) -> Fault {
        Fault::new(Exit::Usage, diagnosis)
    }
}

pub async fn run(command: Headless, cli: &Cli) -> Result<(), Fault> {
    match command {
        Headless::Tools(args) => tools::list(args, cli).await,
        Headless::Describe(args) => tools::describe(args, cli).await,
        Headless::Call(args) => call::run(args, cli).await,
        Headless::Servers { change: None, json } => servers::list(cli, json),
        Headless::Servers { change: Some(change), .. } => servers::change(change, cli).await,
        Headless::Vary(args) => vary::run(*args, cli).await,
        Headless::Toolsets { change: None, json } => toolsets::list(cli, json).await,
        Headless::Toolsets { change: Some(change), .. } => toolsets::change(change, cli).await,
        Headless::Serve(args) => serve::run(args, cli).await,
        Headless::History(args) => history::run(args, cli),
        Headless::Replay(args) => replay::run(args, cli).await,
        Headless::Resources { args, follow } => {
            offerings::run(&[Sort::Resource, Sort::Template], args, follow, cli).await
        }
        Headless::Prompts(args) => offerings::run(&[Sort::Prompt], args, false, cli).await,
        Headless::Login { print_token, wire } => login::log_in(print_token, wire, cli).await,
        Headless::Logout => login::log_out(cli).await,
        Headless::Pull(args) => publishing::sync(Direction::Pull, args, true, cli).await,
        Headless::Push { args, yes } => publishing::sync(Direction::Push, args, yes, cli).await,
        Headless::Register { file } => publishing::register(&file, cli).await,
        Headless::Request(args) => request::run(args, cli).await,
        Headless::Check(args) => check::run(args, cli).await,
        Headless::Tap { wire } => tap::run(wire, cli).await,
        Headless::Completions { shell } => manual::completions(shell),
        Headless::Man => manual::man_page(),
        Headless::Export(args) => export::run(args, cli).await,
    }
}
