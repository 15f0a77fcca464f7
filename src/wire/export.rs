//! The wire log as JSON Lines: one frame a line, oldest first, credentials masked.

use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::{Content, Direction, Exchange, Secrets};

pub fn write_json_lines(exchanges: &[Exchange], secrets: &Secrets, out: &mut impl Write) -> io::Result<()> {
    let mut frames: Vec<_> =
        exchanges.iter().flat_map(|exchange| exchange.frames.iter().map(move |frame| (exchange, frame))).collect();
    frames.sort_by_key(|(_, frame)| frame.at);
    let Some(start) = frames.first().map(|(_, frame)| frame.at) else { return Ok(()) };
    for (exchange, frame) in frames {
        let mut line = json!({
            "exchange": exchange.id,
            "server": *exchange.server,
            "ms": (frame.at - start).as_micros() as f64 / 1e3,
            "direction": if frame.direction == Direction::Sent { "sent" } else { "received" },
            "kind": match frame.content {
                Content::Message => "message",
                Content::HttpHead => "http-head",
                Content::Event { .. } => "sse-event",
            },
        });
        let bytes = secrets.mask(&frame.bytes);
        match std::str::from_utf8(&bytes) {
            Ok(text) => line["text"] = text.into(),
            Err(_) => line["base64"] = BASE64_STANDARD.encode(&bytes).into(),
        }
        if let Some(flag) = &frame.flag {
            line["flag"] = secrets.mask_text(flag).into();
        }
        writeln!(out, "{line}")?;
    }
    out.flush()
}
