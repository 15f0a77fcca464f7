//! The byte-exact record of everything sent and received, and the masking applied when it is shown.

mod gist;
mod log;
mod recognise;
mod recording;
mod secrets;
pub mod telltale;

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;

pub use gist::Gist;
pub use log::WireLog;
pub use recognise::{Place, credentials_in, is_credential_name, is_describing_name, mask_in_place};
pub use recording::{Keeping, Kind, Line, Playback, write_json_lines};
pub use secrets::{ISSUED, MASK, Piece, Secrets};

pub type ExchangeId = u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Sent,
    Received,
}

#[derive(Clone, Debug)]
pub enum Content {
    /// A line of stdio or an HTTP body.
    Message,
    /// The start line and headers of an HTTP request or response.
    HttpHead,
    /// A server-sent event, whose data is the message.
    Event { data: Bytes },
}

#[derive(Clone, Debug)]
pub struct Frame {
    pub direction: Direction,
    pub content: Content,
    pub bytes: Bytes,
    pub at: Instant,
    /// What is wrong with it.
    pub flag: Option<String>,
}

impl Frame {
    pub fn new(direction: Direction, content: Content, bytes: impl Into<Bytes>) -> Frame {
        Frame { direction, content, bytes: bytes.into(), at: Instant::now(), flag: None }
    }

    pub fn sent(bytes: impl Into<Bytes>) -> Frame {
        Frame::new(Direction::Sent, Content::Message, bytes)
    }

    pub fn received(bytes: impl Into<Bytes>) -> Frame {
        Frame::new(Direction::Received, Content::Message, bytes)
    }

    pub fn flagged(self, flag: impl Into<String>) -> Frame {
        Frame { flag: Some(flag.into()), ..self }
    }

    pub fn payload(&self) -> &Bytes {
        match &self.content {
            Content::Event { data } => data,
            _ => &self.bytes,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Pending,
    /// Stays open for as long as the server has something to announce.
    Listening,
    Answered,
    ToolError,
    RpcError,
    /// No answer came: a timeout, a lost connection or an HTTP error.
    Failed,
    Cancelled,
    /// A notification, which expects no answer.
    Notice,
    /// Something that has no place in the protocol.
    Junk,
}

/// What an exchange is about.
#[derive(Clone, Debug)]
pub struct Heading {
    /// Which way its first message went.
    pub direction: Direction,
    pub method: String,
    /// The tool, or whatever else tells this exchange from others of its method.
    pub subject: Option<String>,
}

impl Heading {
    pub fn new(direction: Direction, method: &str, subject: Option<&str>) -> Heading {
        let short = |text| crate::text::excerpt(text, 200).into_owned();
        Heading { direction, method: short(method), subject: subject.map(short) }
    }
}

/// A request with its answer and whatever came in between, or one message on its own.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub id: ExchangeId,
    pub server: Arc<str>,
    pub heading: Heading,
    pub status: Status,
    pub started: Instant,
    pub duration: Option<Duration>,
    pub frames: Vec<Frame>,
    pub dropped_frames: usize,
    /// It was read from a recording, and did not pass through us.
    pub is_recorded: bool,
}

impl Exchange {
    pub fn new(id: ExchangeId, server: &Arc<str>, heading: Heading, status: Status) -> Exchange {
        let (server, started) = (server.clone(), Instant::now());
        Exchange {
            id,
            server,
            heading,
            status,
            started,
            duration: None,
            frames: Vec::new(),
            dropped_frames: 0,
            is_recorded: false,
        }
    }

    /// The message that opened it.
    pub fn first_message(&self) -> Option<&Frame> {
        self.frames.iter().find(|frame| !matches!(frame.content, Content::HttpHead))
    }

    pub fn is_flagged(&self) -> bool {
        self.frames.iter().any(|frame| frame.flag.is_some())
    }
}
