//! Two results or definitions compared line by line. The order of keys and white space in JSON make no difference.

use std::time::Duration;

use bytes::Bytes;
use similar::{ChangeTag, TextDiff};

use crate::diagnose::Failure;
use crate::json::{self, Index, Type};
use crate::mcp::{Block, ToolResult};
use crate::styled::{Styled, Tone};
use crate::text;
use crate::wire::MASK;

/// After this the rest is still right, but may show more lines as changed than it must.
const PATIENCE: Duration = Duration::from_secs(1);
const CONTEXT_LINES: usize = 3;

/// JSON with sorted keys and a value a line, or any other text as it is.
pub fn comparable(text: &Bytes) -> String {
    let is_nested = matches!(Type::of(text.trim_ascii_start()), Type::Object | Type::Array);
    match is_nested.then(|| Index::parse(text.clone())) {
        Some(Ok(index)) => json::pretty(json::sorted(index.root()).as_bytes()),
        _ => String::from_utf8_lossy(text).into_owned(),
    }
}

/// All that an agent would be given of a result.
pub fn comparable_result(result: &Result<ToolResult, Failure>) -> String {
    let result = match result {
        Ok(result) => result,
        Err(Failure::Rpc(error)) => return format!("[JSON-RPC error]\n{}\n", comparable(&error.raw)),
        Err(failure) => return format!("[no answer]\n{}\n", failure.diagnosis().what),
    };
    let block = |block: &Block| match block {
        Block::Text(text) | Block::Unknown(text) => comparable(text),
        Block::Resource { uri, text } => format!("[resource · {uri}]\n{}", comparable(text)),
        Block::Role(role) => format!("[{role}]"),
        Block::Binary(binary) => format!("[{} · sha256 {}]", binary.summary(), binary.digest()),
        Block::Link { uri, name, description } => {
            format!(
                "[link · {uri}]{}",
                name.iter().chain(description).map(|text| format!(" {text}")).collect::<String>()
            )
        }
    };
    let structured = result.structured.as_ref().filter(|_| !result.structured_repeats_text());
    let parts = (result.is_error.then(|| "[isError]".to_owned()).into_iter())
        .chain(result.blocks.iter().map(block))
        .chain(structured.map(|json| format!("[structuredContent]\n{}", comparable(json))));
    parts.map(|part| part + "\n").collect()
}

/// A unified diff, which is empty if the texts are the same.
pub fn lines(before: &str, after: &str) -> Vec<Styled> {
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(before, after);
    let mut lines = Vec::new();
    for hunk in diff.unified_diff().context_radius(CONTEXT_LINES).iter_hunks() {
        lines.push(Styled::new(Tone::Muted, hunk.header().to_string()));
        lines.extend(hunk.iter_changes().map(|change| {
            let (tone, sign) = match change.tag() {
                ChangeTag::Equal => (Tone::Plain, ' '),
                ChangeTag::Delete => (Tone::Error, '-'),
                ChangeTag::Insert => (Tone::Success, '+'),
            };
            let text = change.value().strip_suffix('\n').unwrap_or(change.value());
            Styled { hang: 1, ..Styled::new(tone, format!("{sign}{text}")) }
        }));
    }
    lines
}

/// Two results compared.
pub struct Diff {
    /// Empty if they are the same.
    pub lines: Vec<Styled>,
    /// "2 lines removed, 1 added".
    pub tally: String,
}

impl Diff {
    /// Each side is a label and a text.
    pub fn of((old_label, old): (&str, &str), (new_label, new): (&str, &str)) -> Diff {
        let mut lines = lines(old, new);
        let count =
            |wanted| lines.iter().filter(|line| line.spans.first().is_some_and(|(tone, _)| *tone == wanted)).count();
        let mut tally = match &lines[..] {
            [] => "The results are the same".into(),
            _ => format!("{} removed, {} added", text::counted(count(Tone::Error), "line"), count(Tone::Success)),
        };
        if old.contains(MASK) && new.contains(MASK) {
            tally += ", but masked parts were not compared";
        }
        if !lines.is_empty() {
            lines.splice(
                ..0,
                [
                    Styled::new(Tone::Error, format!("--- {old_label}")),
                    Styled::new(Tone::Success, format!("+++ {new_label}")),
                ],
            );
        }
        Diff { lines, tally }
    }
}
