//! The Model Context Protocol, in both eras: the `initialize` revisions and the stateless 2026-07-28.

mod answering;
mod client;
mod handshake;
pub mod headers;
mod inbox;
mod listening;
mod listing;
mod offer;
mod offerings;
mod peer;
mod question;
mod raw;
mod result;
mod revision;
mod tasks;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::wire::Exchange;
pub use answering::{Relay, Relayed, Response};
pub use client::Client;
pub use handshake::ServerInfo;
pub use offer::LOG_LEVELS;
pub use peer::{IDENTITY, envelope};
pub use question::{Question, Reply, Topic};
pub use raw::{Post, Raw, Recipe, arguments_of};
pub use result::{Binary, Block, Remarks, ToolResult, says_error};
pub use revision::Revision;

const KEPT_EXCHANGES: usize = 40;

/// The prefix of the `_meta` keys that the specification defines.
pub const META: &str = "io.modelcontextprotocol/";

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// Skips era detection.
    pub protocol: Option<Revision>,
    pub connect_timeout: Duration,
    pub call_timeout: Duration,
    /// Without it, requests are plain JSON-RPC over HTTP.
    pub handshake: bool,
    /// Each name with its `file:` URI.
    pub roots: Vec<(String, String)>,
    pub log_level: Option<&'static str>,
    /// A tool that may run as a task does.
    pub prefers_tasks: bool,
}

/// What the front at hand offers to every server.
#[derive(Clone)]
pub struct Front {
    pub questions: mpsc::Sender<Question>,
    /// Whether it stays long enough to care that a list has changed.
    pub follows_changes: bool,
    /// Whether it shows resources and prompts.
    pub shows_offerings: bool,
    /// Set for every stdio server.
    pub environment: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    pub done: f64,
    pub total: Option<f64>,
    pub message: Option<String>,
}

impl std::fmt::Display for Progress {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        if let (Some(message), None, 0.0) = (&self.message, self.total, self.done) {
            return out.write_str(message);
        }
        write!(out, "{}", self.done)?;
        self.total.iter().try_for_each(|total| write!(out, " of {total}"))?;
        self.message.iter().try_for_each(|message| write!(out, " · {message}"))
    }
}

/// A caller's hold on a running call.
#[derive(Clone)]
pub struct Control {
    pub cancel: CancellationToken,
    pub on_progress: Arc<dyn Fn(Progress) + Send + Sync>,
    /// Gets the result before it has been stored.
    pub on_result: Arc<dyn Fn(&ToolResult) + Send + Sync>,
    /// Further members of `params` and of `_meta`, as JSON, which a gateway passes on.
    pub params: Vec<(String, String)>,
    pub meta: Vec<(String, String)>,
    pub headers: Vec<(String, String)>,
    /// Where a gateway keeps unfinished runs: start another even if the same call has not been seen to end.
    pub as_new: bool,
    pub relay: Option<Relay>,
    /// Each request of the call, as it ends.
    pub exchanges: Arc<Mutex<Vec<Exchange>>>,
}

impl Control {
    pub fn with_headers(&self, headers: Vec<(String, String)>) -> Control {
        Control { headers, ..self.clone() }
    }

    pub fn add_exchange(&self, exchange: Exchange) {
        let mut exchanges = self.exchanges.lock();
        // Of a job that is polled for hours, the start and the end tell.
        if exchanges.len() >= KEPT_EXCHANGES {
            exchanges.remove(KEPT_EXCHANGES / 2);
        }
        exchanges.push(exchange);
    }

    pub fn take_exchanges(&self) -> Vec<Exchange> {
        std::mem::take(&mut self.exchanges.lock())
    }
}

impl Default for Control {
    fn default() -> Control {
        let (cancel, params, meta, headers, as_new, relay, exchanges) = Default::default();
        Control {
            cancel,
            on_progress: Arc::new(drop),
            on_result: Arc::new(|_| ()),
            params,
            meta,
            headers,
            as_new,
            relay,
            exchanges,
        }
    }
}
