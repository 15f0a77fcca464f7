//! The built-in servers. They run as real child processes of this same program, over stdio.

mod helpdesk;
mod lab;
mod records;
mod server;

use std::io;
use std::str::FromStr;

use crate::mcp::Settings;
use crate::transport::{Endpoint, Launch};
use crate::workspace::ServerSpec;

#[derive(Clone, Copy, Debug)]
pub enum DemoServer {
    Helpdesk,
    Lab,
}

impl FromStr for DemoServer {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<DemoServer, Self::Err> {
        match name {
            "helpdesk" => Ok(DemoServer::Helpdesk),
            "lab" => Ok(DemoServer::Lab),
            _ => Err("expected helpdesk or lab"),
        }
    }
}

/// One server of each era.
pub fn specs(settings: &Settings) -> io::Result<Vec<ServerSpec>> {
    let program = std::env::current_exe()?.to_string_lossy().into_owned();
    let spec = |args: &[&str]| {
        let words = ["demo-server"].iter().chain(args).map(|word| word.to_string()).collect();
        let launch = Launch { program: program.clone(), args: words, ..Launch::default() };
        ServerSpec::new(args[0].into(), Endpoint::Stdio(launch), settings.clone())
    };
    let lab: &[&str] = if settings.protocol.is_some() { &["lab"] } else { &["lab", "--legacy"] };
    Ok(vec![spec(&["helpdesk"]), spec(lab)])
}

/// Serves on stdin and stdout until stdin ends.
pub fn serve(which: DemoServer, legacy_only: bool) -> io::Result<()> {
    match which {
        DemoServer::Helpdesk => server::serve(helpdesk::Helpdesk::load()?, legacy_only),
        DemoServer::Lab => server::serve(lab::Lab::load()?, legacy_only),
    }
}
