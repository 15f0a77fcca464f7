//! The built-in servers. They run as real child processes of this same program, over stdio.

mod helpdesk;
mod lab;
mod netops;
mod records;
mod server;

use std::io;
use std::path::Path;
use std::str::FromStr;

use crate::config::{Connection, Definition, Entry, Kind, Stdio, Template};

#[derive(Clone, Copy, Debug)]
pub enum DemoServer {
    Helpdesk,
    Lab,
    NetOps,
}

impl FromStr for DemoServer {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<DemoServer, Self::Err> {
        match name {
            "helpdesk" => Ok(DemoServer::Helpdesk),
            "lab" => Ok(DemoServer::Lab),
            "netops" => Ok(DemoServer::NetOps),
            _ => Err("expected helpdesk, lab or netops"),
        }
    }
}

/// What the demo servers give as their origin.
pub const LABEL: &str = "demo";

/// One server of each era, unless a revision is pinned for all, and a gateway.
pub fn entries(is_pinned: bool) -> io::Result<Vec<Entry>> {
    let program = std::env::current_exe()?;
    let entry = |args: &[&str]| {
        let words = ["demo-server"].iter().chain(args).map(|word| Template::literal(word)).collect();
        let stdio = Stdio { command: Template::literal(&program.to_string_lossy()), args: words, ..Stdio::default() };
        let kind = if args[0] == "netops" { Kind::ConvergeSense } else { Kind::Mcp };
        Entry::typed(args[0], LABEL, Definition { kind, ..Definition::new(Connection::Stdio(stdio), Path::new("/")) })
    };
    Ok(vec![entry(&["helpdesk"]), entry(if is_pinned { &["lab"] } else { &["lab", "--legacy"] }), entry(&["netops"])])
}

/// Serves on stdin and stdout until stdin ends.
pub fn serve(which: DemoServer, legacy_only: bool) -> io::Result<()> {
    match which {
        DemoServer::Helpdesk => server::serve(helpdesk::Helpdesk::load()?, legacy_only),
        DemoServer::NetOps => server::serve(netops::NetOps::load()?, legacy_only),
        DemoServer::Lab => server::serve(lab::Lab::load()?, legacy_only),
    }
}
