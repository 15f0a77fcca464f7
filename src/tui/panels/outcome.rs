//! How a call has ended, as a document.

use bytes::Bytes;

use crate::diagnose::{Diagnosis, Failure};
use crate::json::{Index, Query};
use crate::mcp::{Block, ToolResult};
use crate::styled::{Styled, Tone};
use crate::tui::document::Document;

pub(super) fn add_matches(document: &mut Document, json: &Bytes, path: &Query) {
    // Masked first, as a short credential is known only beside its name.
    let matches = Index::parse(document.masked(json)).map(|index| path.matches(&index)).unwrap_or_default();
    match &matches[..] {
        [] => document.line(Styled::new(Tone::Muted, "The path finds nothing.")),
        [only] => document.json(only),
        _ => document.json(&[b"[", &matches.join(&b',')[..], b"]"].concat().into()),
    }
}

pub(super) fn add_result(document: &mut Document, result: &ToolResult) {
    if result.is_error {
        document.line(Styled::new(Tone::Warning, "! The tool reported an error (isError)"));
    }
    // A caveat is spelled out in the first text, which is then no data.
    let (lead, blocks) = match (&result.remarks.caveat, &result.blocks[..]) {
        (Some(_), [Block::Text(lead), rest @ ..]) if !rest.is_empty() && lead.len() < 2_000 => (Some(lead), rest),
        (_, all) => (None, all),
    };
    document.lines(lead.map(|lead| Styled::new(Tone::Warning, String::from_utf8_lossy(lead))));
    document.lines(
        result
            .remarks
            .facts
            .iter()
            .map(|(label, fact)| Styled::labelled(Tone::Muted, label, 9).then(Tone::Plain, fact)),
    );
    if !result.remarks.facts.is_empty() {
        document.gap();
    }
    let repeated = result.structured_repeats_text();
    let structured = result.structured.as_ref().filter(|_| !repeated);
    let labelled = blocks.len() + usize::from(structured.is_some()) > 1 && !matches!(blocks, [Block::Role(_), ..]);
    for block in blocks {
        match block {
            Block::Text(text) => {
                if labelled {
                    document.heading("text");
                }
                document.text(text);
            }
            Block::Binary(binary) => {
                document.gap();
                document.binary(Styled::new(Tone::Accent, binary.summary()), binary);
            }
            Block::Link { uri, name, description } => {
                document.gap();
                let name = name.as_ref().map(|name| format!("{name} · ")).unwrap_or_default();
                document.link(Styled::new(Tone::Accent, "link · ").then(Tone::Plain, name).then(Tone::Key, uri), uri);
                document.lines(Styled::lines(Tone::Muted, "", description.as_deref().unwrap_or_default()));
            }
            Block::Resource { uri, text } => {
                document.heading(&format!("resource · {uri}"));
                document.text(text);
            }
            Block::Role(role) => document.heading(role),
            Block::Unknown(json) => {
                document.heading("unknown content");
                document.json(json);
            }
        }
    }
    if let Some(structured) = structured {
        document.heading("structuredContent");
        document.json(structured);
    } else if repeated {
        document.gap();
        document.line(Styled::new(Tone::Muted, "structuredContent says the same."));
    } else if result.blocks.is_empty() {
        document.line(Styled::new(Tone::Muted, "The result has no content."));
    }
}

pub(super) fn add_failure(document: &mut Document, failure: &Failure) {
    let diagnosis = failure.diagnosis();
    match failure.cause() {
        Failure::Rpc(error) => {
            document.lines(Diagnosis { evidence: String::new(), ..diagnosis }.styled(Tone::Error));
            document.heading("error");
            document.json(&error.raw);
        }
        Failure::Cancelled => document.lines(diagnosis.styled(Tone::Strong)),
        _ => document.lines(diagnosis.styled(Tone::Keyword)),
    }
}
