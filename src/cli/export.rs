//! `export`.

use std::io;
use std::path::Path;

use serde_json::{Map, Value};

use super::args::{ExportArgs, ExportFormat};
use super::output::Output;
use super::selection::load;
use super::session::Session;
use super::{Cli, Fault};
use crate::config::Entry;
use crate::styled::Tone;
use crate::{export, files, text};

pub async fn run(args: ExportArgs, cli: &Cli) -> Result<(), Fault> {
    let write = match args.format {
        ExportFormat::Hive => return servers(export::hive, &args, cli),
        ExportFormat::McpJson => return servers(export::mcp_json, &args, cli),
        ExportFormat::Catalog => export::tools::catalog,
        ExportFormat::Overlay => export::overlay::overlay,
        ExportFormat::Raw => export::tools::raw,
        ExportFormat::Markdown => export::tools::markdown,
    };
    let (mut session, filter, config) = Session::filtered(cli, &args.filter)?;
    let exporting = session.run(async |session| {
        session.all_connected()?;
        let tools = session.found(&filter, &args.query).await;
        if tools.is_empty() {
            return Err(Fault::usage("No tool matches, so nothing was exported", ""));
        }
        if let ExportFormat::Overlay = args.format {
            let remarks = export::overlay::remarks(&tools).map_err(|why| Fault::usage(why, ""))?;
            remarks.iter().for_each(|remark| session.output.note(Tone::Warning, "warning", remark));
        }
        let masked = |text: &str| session.workspace.monitor.secrets().mask_text(text).into_owned();
        let Some(path) = &args.output else { return session.output.data(masked(&write(&tools)).as_bytes()) };
        let written = files::update(path, false, |old| match args.format {
            _ if config.files.iter().any(|file| is_same_file(file, path)) => {
                Err(io::Error::other("it is a config file"))
            }
            ExportFormat::Catalog if !old.trim_ascii().is_empty() => {
                let updated = export::tools::update_catalog(&text::decode(old)?, &tools).map_err(io::Error::other)?;
                Ok(text::encode_like(old, &updated))
            }
            _ if old.trim_ascii().is_empty() || export::tools::is_earlier_export(old) => {
                Ok(masked(&write(&tools)).into_bytes())
            }
            _ => Err(io::Error::other("it holds something other than an export of tools")),
        });
        written.map_err(|error| cannot_write(path, &error))?;
        session.output.note(
            Tone::Success,
            "saved",
            &format!("{} in {}", text::counted(tools.len(), "tool"), path.display()),
        );
        Ok(())
    });
    exporting.await
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}

fn cannot_write(path: &Path, error: &io::Error) -> Fault {
    Fault::usage(format!("Cannot write {}: {error}", path.display()), "Choose another file, or redirect stdout.")
}

fn servers(write: fn(&[Entry]) -> export::Export, args: &ExportArgs, cli: &Cli) -> Result<(), Fault> {
    if !args.query.is_empty() || args.filter.toolset.is_some() || !args.filter.tags.is_empty() {
        return Err(Fault::usage("This format holds servers, not tools", "Choose them with -s or -c."));
    }
    let (entries, output) = (cli.startable(&load(&mut cli.loader()?)?)?, Output::default());
    let export = write(&entries);
    export.notes.iter().for_each(|note| output.note(Tone::Warning, "note", note));
    let Some(path) = &args.output else { return output.data(export.text.as_bytes()) };

    let is_source =
        entries.iter().filter_map(|entry| entry.origin().file.as_deref()).any(|file| is_same_file(file, path));
    let written = files::update(path, false, |old| match replaceable(old, &export) {
        _ if is_source => Err(io::Error::other("the servers were read from it")),
        Ok(()) => Ok(export.text.clone().into_bytes()),
        Err(why) => Err(io::Error::other(why)),
    });
    written.map_err(|error| cannot_write(path, &error))
}

/// An export may grow. A file that holds anything more, such as a host's own form of a server, is not replaced.
fn replaceable(old: &[u8], export: &export::Export) -> Result<(), &'static str> {
    let servers = |json: &[u8]| -> Option<Vec<Value>> {
        let mut document = serde_json::from_slice::<Map<_, _>>(json).ok().filter(|document| document.len() == 1)?;
        match document.remove(export.top_key)? {
            Value::Array(servers) => Some(servers),
            Value::Object(servers) => Some(servers.into_iter().map(|named| Value::from_iter([named])).collect()),
            _ => None,
        }
    };
    let kept = servers(export.text.as_bytes()).unwrap_or_default();
    let loses_nothing =
        old.trim_ascii().is_empty() || servers(old).is_some_and(|old| old.iter().all(|server| kept.contains(server)));
    if loses_nothing { Ok(()) } else { Err("it holds servers or settings that would be lost") }
}
