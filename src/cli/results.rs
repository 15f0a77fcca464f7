//! Printing how a call ended, in the way that the flags ask for.

use std::io::{self, IsTerminal};
use std::path::Path;

use bytes::Bytes;

use super::args::Sending;
use super::output::Output;
use super::{Exit, Fault};
use crate::catalog::Tool;
use crate::diagnose::{Diagnosis, Failure};
use crate::diff::Diff;
use crate::json::{self, Index, Query};
use crate::mcp::{Block, ToolResult};
use crate::styled::Tone;
use crate::workspace::Outcome;
use crate::{check, files, text};

pub fn print(tool: &Tool, outcome: &Outcome, flags: &Sending, output: &Output) -> Result<(), Fault> {
    let result = outcome.result.as_ref().map_err(|failure| failed(failure, flags.json, output))?;
    match (&flags.path, flags.json) {
        (Some(path), as_received) if as_received || !result.is_error => {
            print_matches(path, if as_received { &result.raw } else { result.data() }, as_received, output)
        }
        (_, true) => output.data(&result.raw),
        (_, false) => print_blocks(result, output),
    }?;
    let remarks = &result.remarks;
    remarks.facts.iter().for_each(|(label, fact)| output.note(Tone::Muted, label, fact));
    remarks.server_time().inspect(|time| {
        output.note(
            Tone::Muted,
            "time",
            &format!("{}, of which the server says {time}", text::duration(outcome.duration)),
        )
    });
    remarks
        .caveat
        .as_ref()
        .inspect(|caveat| output.note(Tone::Warning, "warning", &format!("{caveat}: this result may not be current")));
    check::result_warnings(tool, result).iter().for_each(|warning| output.note(Tone::Warning, "warning", warning));
    flags.save.iter().try_for_each(|folder| save_binaries(tool, result, folder, output))?;
    let failed = Diagnosis::new(format!("{} reported an error", tool.name), "", "");
    if result.is_error { Err(Fault::new(Exit::Refused, failed)) } else { Ok(()) }
}

/// With `as_json`, an error object is data too.
pub fn failed(failure: &Failure, as_json: bool, output: &Output) -> Fault {
    let printed = match failure.cause() {
        Failure::Rpc(error) if as_json => output.data(&[b"{\"error\":", &error.raw[..], b"}"].concat()),
        _ => Ok(()),
    };
    printed.err().unwrap_or_else(|| failure.into())
}

/// As one array, or else a match a line with strings as their text.
pub fn print_matches(path: &Query, json: &Bytes, as_array: bool, output: &Output) -> Result<(), Fault> {
    let matches = Index::parse(json.clone()).map(|index| path.matches(&index)).unwrap_or_default();
    let line = |found: &Bytes| {
        if found.starts_with(b"\"") && !as_array { json::decode(found).into() } else { json::compact(found) }
    };
    let lines: Vec<String> = matches.iter().map(line).collect();
    match lines.len() {
        _ if as_array => return output.data(format!("[{}]", lines.join(",")).as_bytes()),
        0 => output.note(Tone::Muted, "no match", "the path finds nothing in the result"),
        _ => output.data((lines.join("\n") + "\n").as_bytes())?,
    }
    Ok(())
}

fn save_binaries(tool: &Tool, result: &ToolResult, folder: &Path, output: &Output) -> Result<(), Fault> {
    let binaries =
        result.blocks.iter().filter_map(|block| if let Block::Binary(binary) = block { Some(binary) } else { None });
    let mut outcome = Ok(());
    for binary in binaries {
        let path = folder.join(files::unused_name(folder, &tool.name, binary.extension()));
        let decoded =
            binary.decode().map_err(|error| io::Error::other(format!("the block is not valid Base64: {error}")));
        match decoded.and_then(|bytes| files::write_new(&path, &bytes).map(|()| bytes.len())) {
            Ok(size) => output.note(Tone::Success, "saved", &format!("{} ({})", path.display(), text::size(size))),
            Err(error) => {
                outcome = Err(Fault::new(
                    Exit::Refused,
                    Diagnosis::new(format!("Cannot save {}: {error}", path.display()), "", ""),
                ));
            }
        }
    }
    outcome
}

/// Like `diff`, it prints nothing and succeeds if there is no difference.
pub fn print_diff(Diff { lines, tally }: Diff, output: &Output) -> Result<(), Fault> {
    output.lines(&lines)?;
    output.note(Tone::Muted, "diff", &tally);
    if lines.is_empty() { Ok(()) } else { Err(Fault::reported(Exit::Refused as u8)) }
}

pub fn print_blocks(result: &ToolResult, output: &Output) -> Result<(), Fault> {
    for block in &result.blocks {
        match block {
            Block::Text(text) if io::stdout().is_terminal() && json::Index::shallow(text.clone(), 0).is_ok() => {
                output.data(json::pretty(text).as_bytes())
            }
            Block::Text(text) | Block::Resource { text, .. } => output.data(text),
            Block::Binary(binary) => output.data(format!("[{}]", binary.summary()).as_bytes()),
            Block::Role(role) => output.lines(&[crate::styled::Styled::new(Tone::Accent, format!("{role}:"))]),
            Block::Link { uri, .. } => output.data(uri.as_bytes()),
            Block::Unknown(block) => output.data(json::pretty(block).as_bytes()),
        }?;
    }
    match &result.structured {
        Some(structured) if !result.structured_repeats_text() => output.data(json::pretty(structured).as_bytes())?,
        None if result.blocks.is_empty() => output.note(Tone::Muted, "done", "the result has no content"),
        _ => {}
    }
    Ok(())
}
