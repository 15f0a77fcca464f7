//! `export`.

use std::io;
use std::path::Path;

use super::args::ExportFormat;
use super::output::Output;
use super::{Cli, Fault};
use crate::styled::Tone;
use crate::{export, files};

pub fn run(format: ExportFormat, file: Option<&Path>, cli: &Cli) -> Result<(), Fault> {
    let (entries, output) = (cli.startable()?, Output::default());
    let export = match format {
        ExportFormat::Hive => export::hive(&entries),
        ExportFormat::McpJson => export::mcp_json(&entries),
    };
    export.notes.iter().for_each(|note| output.note(Tone::Warning, "note", note));
    let Some(path) = file else { return output.data(export.text.as_bytes()) };
    let real = |path: &Path| path.canonicalize().ok();
    let is_source = entries
        .iter()
        .filter_map(|entry| entry.origin().file.as_deref())
        .any(|file| real(file).is_some() && real(file) == real(path));
    let written = files::update(path, false, |old| match replaceable(old, &export) {
        _ if is_source => Err(io::Error::other("the servers were read from it")),
        Ok(()) => Ok(export.text.clone().into_bytes()),
        Err(why) => Err(io::Error::other(why)),
    });
    written.map_err(|error| {
        Fault::usage(format!("Cannot write {}: {error}", path.display()), "Choose another file, or redirect stdout.")
    })
}

/// An earlier export may be replaced. A file that holds anything more, such as a host's own settings, may not.
fn replaceable(old: &[u8], export: &export::Export) -> Result<(), &'static str> {
    let names = |json: &[u8]| {
        let document =
            serde_json::from_slice::<serde_json::Map<_, _>>(json).ok().filter(|document| document.len() == 1)?;
        let servers = document.get(export.top_key)?;
        let listed = servers.as_array().into_iter().flatten().filter_map(|server| server["name"].as_str());
        Some(
            listed
                .chain(servers.as_object().into_iter().flat_map(|servers| servers.keys().map(String::as_str)))
                .map(String::from)
                .collect::<Vec<_>>(),
        )
    };
    let kept = names(export.text.as_bytes()).unwrap_or_default();
    let loses_nothing =
        old.trim_ascii().is_empty() || names(old).is_some_and(|names| names.iter().all(|name| kept.contains(name)));
    if loses_nothing { Ok(()) } else { Err("it holds servers or settings that would be lost") }
}
