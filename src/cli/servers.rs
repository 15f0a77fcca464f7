//! `servers`, and adding, removing and approving one.

use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use super::args::{AddArgs, ServersCommand};
use super::output::Output;
use super::selection::{load, places};
use super::session::Session;
use super::{Cli, Exit, Fault};
use crate::config::{Change, Connection, Definition, Entry, Kind, Loader, Scope, Selection, Template};
use crate::diagnose::{Diagnosis, Failure};
use crate::styled::{Styled, Tone};

pub fn list(cli: &Cli, json: bool) -> Result<(), Fault> {
    let (entries, output) = (load(&mut cli.loader()?)?.entries, Output::default());
    entries.iter().filter_map(|entry| entry.definition.as_ref().err()).for_each(|mistake| output.warning(mistake));
    let shown = |entry: &Entry| {
        entry
            .definition
            .as_ref()
            .ok()
            .map(|definition| if cli.reveal { definition.clone() } else { definition.masked() })
    };
    if json {
        return output.data(
            format!("{:#}", entries.iter().map(|entry| object(entry, shown(entry))).collect::<Value>()).as_bytes(),
        );
    }
    if entries.is_empty() {
        output.note(Tone::Muted, "none", "add one with: mcp-loupe servers add NAME -- COMMAND");
    }
    let columns = |entry: &Entry| [entry.name.clone(), entry.standing().into(), entry.origin_labels()];
    let widths = [0, 1, 2].map(|column| entries.iter().map(|entry| columns(entry)[column].width()).max().unwrap_or(0));
    let row = |entry: &Entry| {
        let tones = [Tone::Key, if entry.starts() { Tone::Success } else { Tone::Warning }, Tone::Muted];
        let padded = columns(entry)
            .into_iter()
            .zip(widths)
            .map(|(text, width)| format!("{text}{}", " ".repeat(width + 2 - text.width())));
        let line = Styled { spans: tones.into_iter().zip(padded).collect(), ..Styled::default() };
        line.then(
            Tone::Plain,
            shown(entry)
                .map(|definition| match definition.kind {
                    Kind::Mcp => definition.target(),
                    kind => format!("{} ({kind})", definition.target()),
                })
                .unwrap_or_default(),
        )
    };
    output.lines(&entries.iter().map(row).collect::<Vec<_>>())
}

fn object(entry: &Entry, definition: Option<Definition>) -> Value {
    let mut object = json!({
        "name": entry.name, "transport": definition.as_ref().map(Definition::transport),
        "kind": definition.as_ref().map(|definition| definition.kind.name()),
    "command": null, "args": [], "url": null, "origin": entry.origin().label,
        "files": entry.origins.iter().filter_map(|origin| origin.file.as_ref().map(|file| file.to_string_lossy())).collect::<Vec<_>>(),
        "state": entry.standing(), "description": definition.as_ref().and_then(|definition| definition.description.as_ref()),
        "error": entry.definition.as_ref().err().map(|mistake| &mistake.what),
    });
    match definition.map(|definition| definition.connection) {
        Some(Connection::Stdio(stdio)) => {
            object["command"] = stdio.command.to_string().into();
            object["args"] = stdio.args.iter().map(Template::to_string).collect();
        }
        Some(Connection::Remote(remote)) => object["url"] = remote.url.to_string().into(),
        None => {}
    }
    object
}

pub async fn change(command: ServersCommand, cli: &Cli) -> Result<(), Fault> {
    let done = |text| Output::default().done(text);
    match command {
        ServersCommand::Add(args) => add(&args, cli).await,
        ServersCommand::Remove { server } => {
            let mut loader = cli.loader()?;
            let config = load(&mut loader)?;
            done(format!("Removed {server} from {}", loader.remove(config.entry(&server)?)?.shown))
        }
        ServersCommand::Rename { server, new_name } => {
            let mut loader = cli.loader()?;
            let entry = load(&mut loader)?.entry(&server)?.clone();
            let file = loader.file_of(&entry)?;
            loader.save(&Change::new(file, &new_name, entry.definition.clone()?, Some(entry)))?;
            done(format!("Renamed {server} to {new_name}"))
        }
        ServersCommand::Approve { server, revoke } => {
            let mut loader = cli.loader()?;
            let config = load(&mut loader)?;
            let entry = config.entry(&server)?;
            let handlers = entry
                .tool_files
                .iter()
                .flat_map(|file| &file.tool)
                .map(|tool| format!("; {} by {}", tool.name, tool.handler.masked().target()));
            let target = entry.definition.clone()?.masked().target() + &handlers.collect::<String>();
            if matches!(entry.origin().scope, Scope::User | Scope::Typed) {
                return Err(Fault::usage(format!("{server} is your own, and needs no approval"), ""));
            }
            if revoke { loader.revoke(entry) } else { loader.approve(entry) }?;
            done(if revoke {
                format!("{server} is no longer approved")
            } else {
                format!(
                    "Approved {server}{}: {target}",
                    if entry.is_disabled() { ", which stays disabled" } else { "" }
                )
            })
        }
    }
}

/// The change that the flags ask for, and the loader that can save it.
fn addition(args: &AddArgs, cli: &Cli) -> Result<(Loader, Change), Fault> {
    let (flags, places) = (&cli.servers, places()?);
    let mut definitions = cli.definitions(Template::ours, &places)?;
    // Adding to a file of ours that is not there yet makes it.
    let file = flags
        .config
        .clone()
        .filter(|file| file.exists() || file.extension().is_none_or(|extension| extension != "toml"));
    let mut loader = Loader::new(places.clone(), Selection { file, ..Selection::default() });
    let config = load(&mut loader)?;
    loader.selection.file = flags.config.as_deref().map(|file| places.absolute(file));
    for name in &flags.selected {
        definitions.push(Definition { disabled: false, ..config.entry(name)?.definition.clone()? });
    }
    let Ok([definition]) = <[_; 1]>::try_from(definitions) else {
        return Err(Fault::usage(
            "servers add needs exactly one server",
            "Give -- COMMAND, --url URL, or -s NAME to copy a found one.",
        ));
    };
    let is_ours = |entry: &&Entry| entry.origin().name == args.server && entry.origin().scope != Scope::Host;
    let present = config.entries.iter().find(is_ours).filter(|_| args.replace);
    let destination = match present.and_then(|entry| entry.origin().file.clone()) {
        _ if args.user => loader.destination_at(places.user_file()),
        _ if args.project => loader.destination_at(places.project_file()),
        Some(file) => loader.destination_at(file),
        None => loader.destination(),
    };
    let replaces = present.filter(|entry| entry.origin().file.as_ref() == Some(&destination.path)).cloned();
    let definition = Definition {
        description: args.description.clone().or(definition.description.clone()),
        tuning: cli.tuning().or(definition.tuning),
        ..definition
    };
    let change = Change::new(destination, &args.server, definition.anchored(&places.project), replaces);
    loader.check(&change)?;
    Ok((loader, change))
}

async fn add(args: &AddArgs, cli: &Cli) -> Result<(), Fault> {
    let (mut loader, change) = addition(args, cli)?;
    let mut session = Session::empty(cli)?;
    let adding = session.run(async |session| {
        let found = match session.workspace.try_out(change.entry(), session.interrupted.clone()).await {
            Ok(tools) => crate::catalog::summary(&tools),
            Err(failure) if args.force && !matches!(failure, Failure::Cancelled) => {
                session.output.warning(&failure.diagnosis());
                "it did not connect".into()
            }
            Err(failure) => {
                let diagnosis = failure.diagnosis();
                let fix = format!("{} Nothing was saved; --force saves it anyway.", diagnosis.fix);
                let exit = Exit::of_connecting(&failure);
                return Err(Fault::new(exit, Diagnosis { fix: fix.trim().into(), ..diagnosis }));
            }
        };
        loader.save(&change)?;
        session.output.done(format!("Saved {} in {}: {found}", change.name, change.destination.shown))
    });
    adding.await
}
