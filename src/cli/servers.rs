//! From the server flags to the servers that they mean.

use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue};

use super::{Cli, Fault};
use crate::mcp::Settings;
use crate::transport::{Address, Endpoint, Launch, Pairs};
use crate::workspace::ServerSpec;
use crate::{demo, limits};

/// Someone who shortens `--timeout` does not want to wait two minutes for a mute server, but one must still start.
const SHORTEST_IMPLIED_CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

impl Cli {
    pub fn settings(&self) -> Settings {
        let flags = &self.servers;
        let implied = flags.timeout.map(|timeout| timeout.max(SHORTEST_IMPLIED_CONNECT_TIMEOUT));
        Settings {
            protocol: flags.protocol,
            connect_timeout: flags.connect_timeout.or(implied).unwrap_or(limits::CONNECT_TIMEOUT),
            call_timeout: flags.timeout.unwrap_or(limits::CALL_TIMEOUT),
        }
    }

    pub fn specs(&self) -> Result<Vec<ServerSpec>, Fault> {
        let flags = &self.servers;
        let endpoints: Vec<_> = self.launch()?.into_iter().chain(self.address()?).collect();
        match &flags.name {
            Some(_) if endpoints.len() != 1 => {
                return Err(Fault::usage("--name needs exactly one server", "Give --url or -- COMMAND."));
            }
            Some(name) if name.is_empty() || name.contains(['/', ':']) => {
                return Err(Fault::usage(
                    "A server's name cannot be empty or hold / or :",
                    "They separate it from a tool's name.",
                ));
            }
            _ => {}
        }
        let spec = |endpoint| {
            let name = flags.name.clone().unwrap_or_else(|| ServerSpec::default_name(&endpoint));
            ServerSpec::new(name, endpoint, self.settings())
        };
        let mut specs: Vec<_> = endpoints.into_iter().map(spec).collect();
        if flags.demo {
            specs.extend(
                demo::specs(&self.settings())
                    .map_err(|error| Fault::usage(format!("Cannot find the demo: {error}"), ""))?,
            );
        }
        let names: Vec<_> = specs.iter().map(|spec| spec.name.as_str()).collect();
        if let Some((_, name)) = names.iter().enumerate().find(|(at, name)| names[..*at].contains(name)) {
            return Err(Fault::usage(format!("Two servers are called {name}"), "Rename one with --name."));
        }
        if let Some(unknown) = flags.selected.iter().find(|name| !names.contains(&name.as_str())) {
            let known = if names.is_empty() { String::new() } else { format!("One of: {}.", names.join(", ")) };
            return Err(Fault::usage(format!("There is no server {unknown}"), known));
        }
        specs.retain(|spec| flags.selected.is_empty() || flags.selected.contains(&spec.name));
        Ok(specs)
    }

    fn launch(&self) -> Result<Option<Endpoint>, Fault> {
        let flags = &self.servers;
        let example = "For example: mcp-loupe -- python server.py";
        let Some(words) = &self.server_command else {
            let stray = !flags.env.is_empty() || flags.cwd.is_some();
            return if stray { Err(Fault::usage("-e and --cwd need a command after --", example)) } else { Ok(None) };
        };
        let (program, args) = words.split_first().ok_or_else(|| Fault::usage("No command follows --", example))?;
        let variable = |pair: &String| match pair.split_once('=') {
            Some((name, value)) if !name.is_empty() => Ok((name.to_owned(), value.to_owned())),
            _ => Err(Fault::usage("-e takes KEY=VALUE", "For example: -e LOG_LEVEL=debug")),
        };
        let env = flags.env.iter().map(variable).collect::<Result<_, _>>()?;
        Ok(Some(Endpoint::Stdio(Launch { program: program.clone(), args: args.to_vec(), env, cwd: flags.cwd.clone() })))
    }

    fn address(&self) -> Result<Option<Endpoint>, Fault> {
        // The errors leave out the value, which is often a credential.
        let header = |line: &String| {
            let fix = "For example: -H 'Authorization: Bearer …'";
            let (name, value) = line.split_once(':').ok_or_else(|| Fault::usage("-H takes 'Name: value'", fix))?;
            let (name, value) = (name.trim(), value.trim());
            HeaderName::try_from(name)
                .map_err(|_| Fault::usage("A header's name has characters that HTTP does not allow", fix))?;
            HeaderValue::try_from(value)
                .map_err(|_| Fault::usage(format!("The value of {name} has control characters"), ""))?;
            Ok((name.to_owned(), value.to_owned()))
        };
        let headers: Pairs = self.servers.headers.iter().map(header).collect::<Result<_, Fault>>()?;
        match self.servers.url.as_ref().or(self.bare_url.as_ref()) {
            Some(url) => Ok(Some(Endpoint::Http(Address { url: url.clone(), headers }))),
            None if headers.is_empty() => Ok(None),
            None => Err(Fault::usage("-H needs a server with --url", "")),
        }
    }
}
