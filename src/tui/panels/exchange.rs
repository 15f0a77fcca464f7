//! One exchange of the wire log, as a row and as a document.

use crate::styled::{Styled, Tone};
use crate::text;
use crate::tui::document::Document;
use crate::wire::{Content, Direction, Exchange, Frame, Status};

/// The summary of an HTTP exchange stays on one row; the heads below have the rest.
const SUMMARY_CHARS: usize = 66;

fn arrow(direction: Direction) -> (Tone, &'static str) {
    match direction {
        Direction::Sent => (Tone::Accent, "→ "),
        Direction::Received => (Tone::Success, "← "),
    }
}

/// The tone, the mark, and the word that a filter finds it by.
pub fn outcome(exchange: &Exchange) -> (Tone, &'static str, &'static str) {
    match exchange.status {
        // It is how every older server answers the probe, and no cause for alarm.
        Status::RpcError | Status::Failed if exchange.heading.method == "server/discover" => {
            (Tone::Muted, "-", "declined")
        }
        Status::Pending => (Tone::Warning, "◌", "pending"),
        Status::Listening => (Tone::Muted, "open", "open"),
        Status::Answered => (Tone::Success, "✓", "ok"),
        Status::ToolError => (Tone::Warning, "!", "tool error"),
        Status::RpcError => (Tone::Error, "✗", "JSON-RPC error"),
        Status::Failed => (Tone::Keyword, "⊘", "transport error"),
        Status::Cancelled => (Tone::Muted, "-", "cancelled"),
        Status::Notice => (Tone::Muted, "", "notification"),
        Status::Junk => (Tone::Warning, "", "junk"),
    }
}

pub fn status(exchange: &Exchange) -> Styled {
    let (tone, mark, _) = outcome(exchange);
    let time = exchange.duration.map(|time| format!(" {:>6}", text::duration(time))).unwrap_or_default();
    Styled::new(Tone::Warning, if exchange.is_flagged() { "⚑ " } else { "" }).then(tone, mark).then(Tone::Muted, time)
}

pub fn heading(exchange: &Exchange, subject: String) -> Styled {
    let (tone, arrow) = arrow(exchange.heading.direction);
    let method_tone = match exchange.status {
        Status::Notice | Status::Listening => Tone::Muted,
        Status::Junk => Tone::Warning,
        _ => Tone::Plain,
    };
    Styled::new(Tone::Muted, format!("#{} ", exchange.id))
        .then(tone, arrow)
        .then(method_tone, &exchange.heading.method)
        .then(Tone::Key, format!(" {subject}"))
}

pub fn size(exchange: &Exchange) -> usize {
    exchange.frames.iter().map(|frame| frame.bytes.len()).sum()
}

/// Messages come before HTTP headers, so that a small panel shows what was asked and answered.
pub fn add_to(document: &mut Document, exchange: &Exchange, pretty: bool) {
    let (heads, messages): (Vec<_>, Vec<_>) =
        exchange.frames.iter().partition(|frame| matches!(frame.content, Content::HttpHead));
    let after = |frame: &Frame| text::duration(frame.at - exchange.started);
    if let Some(request) = heads.first() {
        let start_line = |frame: &Frame| text::first_line(&String::from_utf8_lossy(&frame.bytes)).to_owned();
        let response = heads.last().filter(|last| last.direction == Direction::Received);
        let response =
            response.map(|head| format!("{} after {} · ", start_line(head), after(head))).unwrap_or_default();
        let room = SUMMARY_CHARS.saturating_sub(response.chars().count());
        let request = document.masked_text(&start_line(request));
        document.line(Styled::new(Tone::Strong, response).then(Tone::Muted, text::excerpt(&request, room)));
    }
    for frame in messages {
        let (tone, arrow) = arrow(frame.direction);
        document.lines(frame.flag.as_ref().map(|flag| Styled::new(Tone::Warning, format!("⚑ {flag}"))));
        if pretty && !frame.payload().is_empty() {
            document.line(
                Styled::new(tone, arrow)
                    .then(Tone::Muted, format!("{} at {}", text::size(frame.payload().len()), after(frame))),
            );
            document.json(frame.payload());
        } else {
            document.exact((tone, arrow), &frame.bytes);
        }
    }
    if exchange.dropped_frames > 0 {
        document.line(Styled::new(
            Tone::Warning,
            format!("{} from the middle were dropped.", text::counted(exchange.dropped_frames, "frame")),
        ));
    }
    for head in heads {
        document.gap();
        document.exact(arrow(head.direction), &head.bytes);
    }
}
