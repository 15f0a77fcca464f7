//! Traffic as JSON Lines, one frame a line with credentials masked: what `--wire`, `tap` and the history write.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Content, Direction, Exchange, ExchangeId, Frame, Gist, Heading, Secrets, Status, WireLog};
use crate::transport::EventParser;
use crate::{limits, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Message,
    HttpHead,
    SseEvent,
    Stderr,
    /// The first line of a tap: how its server was started, as JSON.
    Start,
    /// Something that the recorder has to say, such as how the server ended.
    Remark,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Line {
    pub exchange: ExchangeId,
    pub server: String,
    /// Since the recording began.
    pub ms: f64,
    pub direction: Direction,
    pub kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    base64: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    flag: Option<String>,
}

/// What a line keeps of a frame.
#[derive(Clone, Copy)]
pub struct Keeping<'a> {
    pub start: Instant,
    pub secrets: &'a Secrets,
    pub most_bytes: usize,
}

impl Keeping<'_> {
    pub fn line(&self, exchange: ExchangeId, server: &str, frame: &Frame) -> Line {
        // Masked well past the cut, as half a credential would not be recognised.
        let whole = self.secrets.mask(&frame.bytes.slice(..frame.bytes.len().min(self.most_bytes.saturating_mul(2))));
        let ends_character = |end: &usize| whole.get(*end).is_none_or(|next| next & 0xc0 != 0x80);
        let is_cut = frame.bytes.len() > self.most_bytes;
        let end =
            if is_cut { self.most_bytes.min(whole.len().saturating_sub(self.most_bytes / 64)) } else { whole.len() };
        let kept = &whole[..(end.saturating_sub(3)..=end).rfind(ends_character).unwrap_or(end)];
        let cut = is_cut.then(|| format!("only the start of {} was kept", text::size(frame.bytes.len())));
        let text = std::str::from_utf8(kept).ok().map(String::from);
        Line {
            exchange,
            server: server.into(),
            ms: (frame.at - self.start).as_micros() as f64 / 1e3,
            direction: frame.direction,
            kind: match frame.content {
                Content::Message => Kind::Message,
                Content::HttpHead => Kind::HttpHead,
                Content::Event { .. } => Kind::SseEvent,
            },
            base64: text.is_none().then(|| BASE64_STANDARD.encode(kept)),
            text,
            flag: frame.flag.as_ref().map(|flag| self.secrets.mask_text(flag).into()).or(cut),
        }
    }
}

impl Line {
    pub fn of_kind(self, kind: Kind) -> Line {
        Line { kind, ..self }
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        serde_json::to_writer(&mut *out, self)?;
        out.write_all(b"\n")
    }

    fn into_frame(self, start: Instant) -> Frame {
        let decoded = || self.base64.and_then(|encoded| BASE64_STANDARD.decode(encoded).ok());
        let bytes = Bytes::from(self.text.map(String::into_bytes).or_else(decoded).unwrap_or_default());
        let mut content = if self.kind == Kind::HttpHead { Content::HttpHead } else { Content::Message };
        if self.kind == Kind::SseEvent {
            EventParser::default().push(&bytes, |event| content = Content::Event { data: event.data });
        }
        let at = Duration::try_from_secs_f64(self.ms / 1e3).ok().and_then(|after| start.checked_add(after));
        Frame { direction: self.direction, content, bytes, at: at.unwrap_or(start), flag: self.flag }
    }
}

/// Writes the frames oldest first, and of each at most `most_bytes`.
pub fn write_json_lines(
    exchanges: &[Exchange],
    secrets: &Secrets,
    most_bytes: usize,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut frames: Vec<_> =
        exchanges.iter().flat_map(|exchange| exchange.frames.iter().map(move |frame| (exchange, frame))).collect();
    frames.sort_by_key(|(_, frame)| frame.at);
    let Some(start) = frames.first().map(|(_, frame)| frame.at) else { return Ok(()) };
    let secrets = &secrets.clone().for_keeping();
    for (exchange, frame) in frames {
        Keeping { start, secrets, most_bytes }.line(exchange.id, &exchange.server, frame).write(out)?;
    }
    out.flush()
}

/// Turns the lines of one recording back into exchanges.
pub struct Playback {
    start: Instant,
    /// From the recording's numbers to the log's.
    ids: HashMap<ExchangeId, ExchangeId>,
}

impl Default for Playback {
    fn default() -> Playback {
        Playback { start: Instant::now(), ids: HashMap::new() }
    }
}

impl Playback {
    /// The exchanges of a whole recording, without the lines that cannot be read.
    pub fn exchanges(recording: &[u8]) -> Vec<Exchange> {
        let (mut playback, mut log) = (Playback::default(), WireLog::default());
        for line in recording.split(|byte| *byte == b'\n').flat_map(serde_json::from_slice::<Line>) {
            playback.play(&line.server.as_str().into(), line, &mut log);
        }
        playback.end(&mut log);
        log.iter().cloned().collect()
    }

    /// Adds a line that holds a frame to `log`, as traffic of `server`.
    pub fn play(&mut self, server: &Arc<str>, line: Line, log: &mut WireLog) {
        if self.ids.len() > 4 * limits::WIRE_EXCHANGES {
            self.ids.retain(|_, id| log.get(*id).is_some());
        }
        let (number, frame) = (line.exchange, line.into_frame(self.start));
        let gist = Gist::of(frame.payload());
        let (heading, status) = match (&frame.content, &gist.method) {
            (Content::HttpHead, _) => {
                let head = String::from_utf8_lossy(&frame.bytes);
                (Heading::new(frame.direction, head.split(' ').next().unwrap_or_default(), None), Status::Notice)
            }
            (_, Some(method)) => {
                (Heading::new(frame.direction, method, gist.subject.as_deref()), gist.opening_status())
            }
            (_, None) => {
                (Heading::new(frame.direction, "junk", Some(&text::excerpt_bytes(frame.payload(), 60))), Status::Junk)
            }
        };
        let id = *self.ids.entry(number).or_insert_with(|| log.open(server, heading.clone(), status));
        if let Some(exchange) = log.get_mut(id) {
            exchange.is_recorded = true;
            exchange.started = exchange.frames.first().unwrap_or(&frame).at;
            let is_head = |frame: &Frame| matches!(frame.content, Content::HttpHead);
            if frame.direction == exchange.heading.direction && exchange.frames.iter().all(is_head) {
                (exchange.heading, exchange.status) = (heading, status);
            } else if let Some(outcome) = gist.outcome {
                (exchange.status, exchange.duration) = (outcome, Some(frame.at - exchange.started));
            }
        }
        log.append(id, frame);
    }

    /// What is still unanswered will stay so.
    pub fn end(&self, log: &mut WireLog) {
        for id in self.ids.values() {
            if let Some(exchange) = log.get_mut(*id).filter(|exchange| exchange.status == Status::Pending) {
                exchange.status = Status::Failed;
            }
        }
    }
}
