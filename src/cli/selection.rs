//! From the server flags to the servers that they mean.

use clap::CommandFactory;
use reqwest::header::HeaderName;

use super::args::FilterArgs;
use super::output::Output;
use super::{Cli, Fault};
use crate::catalog::{Curation, Filter};
use crate::config::{
    Answers, Config, Connection, Definition, Entry, Loader, Places, Remote, Scope, Selection, Stdio, Template, Tuning,
    check_name,
};
use crate::diagnose::Diagnosis;
use crate::wire::{Secrets, mask_in_place};
use crate::{demo, text};

/// How the flags' text is read: as it is for this run, or with variables to be saved.
type Reading = fn(&str) -> Template;

pub(super) fn places() -> Result<Places, Fault> {
    Places::of_process().map_err(|error| Fault::usage(format!("Cannot tell the home or working folder: {error}"), ""))
}

impl Cli {
    pub fn tuning(&self) -> Tuning {
        Tuning {
            protocol: self.servers.protocol,
            timeout: self.servers.timeout,
            connect_timeout: self.servers.connect_timeout,
            log_level: self.servers.log_level,
        }
    }

    pub fn names_servers(&self) -> bool {
        self.servers.config.is_some() || !self.servers.selected.is_empty()
    }

    pub(super) fn chooses_servers(&self) -> bool {
        self.names_servers()
            || self.servers.url.is_some()
            || self.bare_url.is_some()
            || self.servers.demo
            || self.server_command.is_some()
            || self.servers.kind.is_some()
            || !self.servers.settings.is_empty()
    }

    pub fn loader(&self) -> Result<Loader, Fault> {
        let (flags, places) = (&self.servers, places()?);
        let definitions = self.definitions(Template::literal, &places)?;
        if let Some(name) = &flags.name {
            check_name(name).map_err(|why| Fault::usage(why, ""))?;
            if definitions.len() != 1 {
                return Err(Fault::usage("--name needs exactly one server", "Give --url or -- COMMAND."));
            }
        }
        let named = |definition: Definition| {
            Entry::typed(&flags.name.clone().unwrap_or_else(|| definition.default_name()), "command line", definition)
        };
        let mut typed: Vec<_> = definitions.into_iter().map(named).collect();
        for remote in
            typed.iter().filter(|entry| entry.definition.iter().any(|definition| definition.transport() != "stdio"))
        {
            remote.resolve(&Answers::new(), &mut Secrets::default())?;
        }
        if flags.demo {
            typed.extend(
                demo::entries(flags.protocol.is_some())
                    .map_err(|error| Fault::usage(format!("Cannot find the demo: {error}"), ""))?,
            );
        }
        if let Some((_, twin)) =
            typed.iter().enumerate().find(|(at, entry)| typed[..*at].iter().any(|other| other.name == entry.name))
        {
            return Err(Fault::usage(format!("Two servers are called {}", twin.name), "Rename one with --name."));
        }
        Ok(Loader::new(
            places,
            Selection {
                typed,
                file: flags.config.clone(),
                names: flags.selected.clone(),
                added: Vec::new(),
                forbids_history: self.no_history,
            },
        ))
    }

    /// The entries that a headless command starts. What is left out for a reason that the user may not expect is said.
    pub(super) fn startable(&self, config: &Config) -> Result<Vec<Entry>, Fault> {
        let (entries, output) = (config.entries.clone(), Output::default());
        for entry in entries.iter().filter(|entry| !entry.starts()) {
            let file = entry.origin().file.as_deref().map(|file| file.display().to_string()).unwrap_or_default();
            let why_not = entry.definition.clone().err().unwrap_or_else(|| match entry.is_disabled() {
                true => Diagnosis::new(format!("{} is disabled in {file}", entry.name), "", "Enable it there."),
                false => Diagnosis::new(
                    format!("{} in {file} is not approved, and was not started", entry.name),
                    "",
                    "Name it with -s, or approve it in the TUI.",
                ),
            });
            if self.servers.selected.contains(&entry.name) {
                return Err(why_not.into());
            } else if !entry.is_disabled() && (entry.origin().scope != Scope::Host || entry.approved) {
                output.warning(&why_not);
            }
        }
        let (starting, left): (Vec<_>, Vec<_>) = entries.into_iter().partition(Entry::starts);
        match left.len() {
            _ if !starting.is_empty() => Ok(starting),
            0 => Err(Fault::usage("No server was given or configured", "Add -- COMMAND, --url URL or --demo.")),
            _ => Err(Fault::usage(
                "No server is approved and enabled",
                "mcp-loupe servers lists them, and -s NAME starts one.",
            )),
        }
    }

    /// For a command that is about one.
    pub(super) fn only_server(&self, config: &Config) -> Result<Entry, Fault> {
        let only = <[Entry; 1]>::try_from(self.startable(config)?).map(|[entry]| entry);
        only.map_err(|entries| {
            let names: Vec<_> = entries.iter().map(|entry| entry.name.as_str()).collect();
            Fault::usage("This command is about one server", format!("Choose with -s among: {}.", names.join(", ")))
        })
    }

    /// The servers that `--` and `--url` describe.
    pub(super) fn definitions(&self, read: Reading, places: &Places) -> Result<Vec<Definition>, Fault> {
        let connections = self.command_line(read)?.into_iter().chain(self.remote(read)?);
        let mut plain: Vec<_> = connections.map(|connection| Definition::new(connection, &places.project)).collect();
        if self.servers.kind.is_none() && self.servers.settings.is_empty() {
            return Ok(plain);
        }
        if plain.len() != 1 {
            return Err(Fault::usage(
                "--kind and --set describe one server on the command line",
                "Give either --url or -- COMMAND.",
            ));
        }
        let mut fields = serde_json::Value::from(plain.pop().map(|definition| definition.fields()).unwrap_or_default());
        fields
            .as_object_mut()
            .filter(|fields| fields.get("url").is_some_and(|url| url == ""))
            .map(|fields| fields.shift_remove("url"));
        self.servers.kind.inspect(|kind| fields["kind"] = kind.name().into());
        for setting in &self.servers.settings {
            let (key, value) = setting
                .split_once('=')
                .ok_or_else(|| Fault::usage("--set takes KEY=VALUE", "For example: --set namespace=servicenow"))?;
            let place = match key.split_once('.') {
                Some((table, _)) if fields.get(table).is_some_and(|table| !table.is_object()) => {
                    return Err(Fault::usage(format!("{table} is no table"), ""));
                }
                Some((table, name)) => &mut fields[table][name],
                None => &mut fields[key],
            };
            *place = read(value).written().into();
        }
        let definition = Definition::from_fields(&fields.to_string(), &places.project);
        Ok(vec![definition.map_err(|why| {
            Fault::usage(format!("The server cannot be used: {}", why.trim_end_matches(['.', ' '])), "")
        })?])
    }

    fn command_line(&self, read: Reading) -> Result<Option<Connection>, Fault> {
        let flags = &self.servers;
        let example = "For example: mcp-loupe -- python server.py";
        let Some(words) = &self.server_command else {
            let stray = !flags.env.is_empty() || flags.cwd.is_some();
            return if stray { Err(Fault::usage("-e and --cwd need a command after --", example)) } else { Ok(None) };
        };
        let (program, args) = words.split_first().ok_or_else(|| Fault::usage("No command follows --", example))?;
        let variable = |pair: &String| match pair.split_once('=') {
            Some((name, value)) if !name.is_empty() => Ok((name.to_owned(), read(value))),
            _ => Err(Fault::usage("-e takes KEY=VALUE", "For example: -e LOG_LEVEL=debug")),
        };
        let (env, args) =
            (flags.env.iter().map(variable).collect::<Result<_, _>>()?, args.iter().map(|arg| read(arg)).collect());
        Ok(Some(Connection::Stdio(Stdio {
            command: read(program),
            args,
            env,
            cwd: flags.cwd.as_deref().map(read),
            env_file: None,
        })))
    }

    fn remote(&self, read: Reading) -> Result<Option<Connection>, Fault> {
        let flags = &self.servers;
        // The errors leave out the value, which is often a credential.
        let header = |line: &String| {
            let fix = "For example: -H 'Authorization: Bearer …'";
            let (name, value) = line.split_once(':').ok_or_else(|| Fault::usage("-H takes 'Name: value'", fix))?;
            HeaderName::try_from(name.trim())
                .map_err(|_| Fault::usage("A header's name has characters that HTTP does not allow", fix))?;
            Ok((name.trim().to_owned(), read(value.trim())))
        };
        let headers = flags.headers.iter().map(header).collect::<Result<Vec<_>, Fault>>()?;
        if let Some(word) = self.bare_url.as_deref().filter(|word| !word.contains("://")) {
            let (cli, word) = (Cli::command(), mask_in_place("", word));
            let meant = text::nearest(&word, cli.get_subcommands().map(clap::Command::get_name));
            let fix = meant.first().map_or(format!("To start a server, write: mcp-loupe -- {word}"), |meant| {
                format!("Did you mean the command {meant}?")
            });
            return Err(Fault::usage(format!("{word} is no command and no http(s) URL"), fix));
        }
        let set = flags.settings.iter().rev().find_map(|setting| setting.strip_prefix("url="));
        match flags.url.as_deref().or(self.bare_url.as_deref()).or(set) {
            Some(url) => Ok(Some(Connection::Remote(Remote {
                url: read(url),
                headers,
                ca_file: flags.ca_file.as_deref().map(read),
                ..Remote::default()
            }))),
            None if self.server_command.is_none() && flags.kind.is_some_and(crate::config::Kind::may_lack_url) => {
                Ok(Some(Connection::Remote(Remote {
                    headers,
                    ca_file: flags.ca_file.as_deref().map(read),
                    ..Remote::default()
                })))
            }
            None if headers.is_empty() && flags.ca_file.is_none() => Ok(None),
            None => Err(Fault::usage("-H and --ca-file need a server with --url", "")),
        }
    }
}

/// Reads the files, says what is odd in them, and fails if one that matters cannot be used.
pub(super) fn load(loader: &mut Loader) -> Result<Config, Fault> {
    let config = loader.load();
    config.warnings.iter().for_each(|warning| Output::default().warning(warning));
    usable(config)
}

pub(super) fn usable(config: Config) -> Result<Config, Fault> {
    config.errors.first().cloned().map_or(Ok(config), |error| Err(error.into()))
}

impl FilterArgs {
    pub(super) fn checked(&self, curation: &Curation) -> Result<Filter, Fault> {
        self.toolset
            .as_ref()
            .map(|name| curation.toolset(name))
            .transpose()
            .map_err(|unknown| Fault::usage(unknown, ""))?;
        Ok(Filter { toolset: self.toolset.clone(), tags: self.tags.clone() })
    }
}
