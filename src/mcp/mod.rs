//! The Model Context Protocol, in both eras: the `initialize` revisions and the stateless 2026-07-28.

mod client;
mod handshake;
pub mod headers;
mod inbox;
mod listing;
mod peer;
mod question;
mod raw;
mod result;
mod revision;

use std::time::Duration;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::wire::Exchange;
pub use client::Client;
pub use handshake::ServerInfo;
pub use peer::{IDENTITY, envelope};
pub use question::{Question, Reply};
pub use raw::{Post, Raw, Recipe, arguments_of};
pub use result::{Binary, Block, ToolResult, says_error};
pub use revision::Revision;

/// The prefix of the `_meta` keys that the specification defines.
pub const META: &str = "io.modelcontextprotocol/";

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// Skips era detection.
    pub protocol: Option<Revision>,
    pub connect_timeout: Duration,
    pub call_timeout: Duration,
}

/// What the front at hand offers to every server.
#[derive(Clone)]
pub struct Front {
    pub questions: mpsc::Sender<Question>,
    /// Whether it stays long enough to care that a list has changed.
    pub follows_changes: bool,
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
        write!(out, "{}", self.done)?;
        self.total.iter().try_for_each(|total| write!(out, " of {total}"))?;
        self.message.iter().try_for_each(|message| write!(out, " · {message}"))
    }
}

/// A caller's hold on a running call.
pub struct Control {
    pub cancel: CancellationToken,
    pub on_progress: Box<dyn Fn(Progress) + Send + Sync>,
    /// Further members of `params` and of `_meta`, as JSON, which a gateway passes on.
    pub params: Vec<(String, String)>,
    pub meta: Vec<(String, String)>,
    /// Each request of the call, as it ends.
    pub exchanges: parking_lot::Mutex<Vec<Exchange>>,
}

impl Control {
    pub fn take_exchanges(&self) -> Vec<Exchange> {
        std::mem::take(&mut self.exchanges.lock())
    }
}

impl Default for Control {
    fn default() -> Control {
        let (cancel, params, meta, exchanges) = Default::default();
        Control { cancel, on_progress: Box::new(drop), params, meta, exchanges }
    }
}
