//! The command line: parsing it, and the commands that run without a screen.

mod args;
mod call;
mod output;
mod servers;
mod session;
mod tools;

use std::process::ExitCode;

pub use args::{Cli, Command, Headless};
pub use output::report;

use crate::diagnose::{Diagnosis, Failure};
use crate::workspace::ServerSpec;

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

impl From<&Failure> for Fault {
    fn from(failure: &Failure) -> Fault {
        Fault::new(
            if matches!(failure, Failure::Rpc(_)) { Exit::Refused } else { Exit::Unreachable },
            failure.diagnosis(),
        )
    }
}

pub async fn run(command: Headless, specs: Vec<ServerSpec>, reveal: bool) -> ExitCode {
    let outcome = match command {
        Headless::Tools(args) => tools::list(args, specs, reveal).await,
        Headless::Describe(args) => tools::describe(args, specs, reveal).await,
        Headless::Call(args) => call::run(args, specs, reveal).await,
    };
    outcome.map_or_else(|fault| report(&fault), |()| ExitCode::SUCCESS)
}
