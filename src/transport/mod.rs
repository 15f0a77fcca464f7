//! Moving messages to and from a server. Nothing here knows what a message means.

mod errand;
mod event_source;
mod http;
mod lines;
mod network;

mod sse;
mod stdio;
mod token;
mod web;

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use url::Url;

pub use errand::{Errand, Fetched};
pub use http::Http;
pub use lines::{Line, LineSplitter};
pub use network::is_loopback;
pub use sse::{Event, EventParser};
pub use stdio::{Stdio, command_of, without_colours};
pub use token::KeyExchange;
pub use web::{Fetch, JSON, Web, below};

use crate::diagnose::Failure;
use crate::monitor::Reporter;
use crate::wire::{ExchangeId, Frame, Place, credentials_in};

pub type Pairs = Vec<(String, String)>;
/// Headers to set, or with no value to leave out.
pub type Overrides = Vec<(String, Option<String>)>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Launch {
    pub program: String,
    pub args: Vec<String>,
    pub env: Pairs,
    /// Otherwise `env` is all that it gets.
    pub inherits_env: bool,
    pub cwd: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub url: Url,
    pub headers: Pairs,
    /// Trusted beside the system's roots.
    pub ca_file: Option<PathBuf>,
    /// HTTP+SSE from the start, and not as a fallback.
    pub sse: bool,
    pub key_exchange: Option<Box<KeyExchange>>,
    pub oauth: Option<Arc<crate::oauth::Setup>>,
}

impl Address {
    pub fn of(url: Url) -> Address {
        Address { url, headers: Vec::new(), ca_file: None, sse: false, key_exchange: None, oauth: None }
    }

    /// For a kind of server that may find its own.
    pub const NO_URL: &str = "about:blank";

    pub fn has_url(&self) -> bool {
        self.url.has_host()
    }

    pub fn has_header(&self, name: &str) -> bool {
        self.headers.iter().any(|(own, _)| own.eq_ignore_ascii_case(name))
    }

    pub fn has_query(&self, name: &str) -> bool {
        self.url.query_pairs().any(|(own, _)| own == name)
    }

    /// Adds a header unless the user has given one of that name.
    pub fn suggest_header(&mut self, name: &str, value: &str) {
        self.headers.extend((!self.has_header(name)).then(|| (name.into(), value.into())));
    }

    pub fn suggest_query(&mut self, name: &str, value: &str) {
        if !self.has_query(name) {
            self.url.query_pairs_mut().append_pair(name, value);
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Endpoint {
    Stdio(Launch),
    Http(Address),
}

impl Endpoint {
    /// The credentials in its environment or headers, by the name of the variable or header.
    pub fn credentials(&self) -> Pairs {
        let (pairs, place): (_, fn(&str) -> Place) = match self {
            Endpoint::Stdio(launch) => (&launch.env, |name| Place::Value(name)),
            Endpoint::Http(address) => (&address.headers, |name| Place::Header(name)),
        };
        let first = |(name, value): &(String, String)| {
            Some((name.clone(), value[credentials_in(place(name), value).first()?.1.clone()].to_owned()))
        };
        // Of two with one name the later is in force.
        pairs.iter().rev().filter_map(first).collect()
    }
}

/// Where a transport delivers what arrives.
pub trait Receiver: Send + Sync {
    /// `response_to` is the exchange whose HTTP response carried the frame.
    fn receive(&self, frame: Frame, response_to: Option<ExchangeId>);
    /// Whether the request of this exchange still lacks its answer.
    fn awaits(&self, exchange: ExchangeId) -> bool;
    /// A message was discarded for its size; `start` is its beginning.
    fn oversized(&self, start: Bytes);
    /// The connection has ended for good.
    fn lost(&self, failure: Failure);
}

pub struct Outgoing {
    pub bytes: Bytes,
    pub exchange: ExchangeId,
    pub expects_answer: bool,
    /// Both are for HTTP only. The overrides win even over the user's own headers.
    pub headers: Pairs,
    pub overrides: Overrides,
}

#[derive(Clone)]
pub enum Transport {
    Stdio(Arc<Stdio>),
    Http(Arc<Http>),
}

impl Transport {
    pub fn open(endpoint: &Endpoint, receiver: Arc<dyn Receiver>, reporter: &Reporter) -> Result<Transport, Failure> {
        Ok(match endpoint {
            Endpoint::Stdio(launch) => Transport::Stdio(Arc::new(Stdio::start(launch, receiver, reporter.clone())?)),
            Endpoint::Http(address) => Transport::Http(Arc::new(Http::new(address, receiver, reporter)?)),
        })
    }

    /// Over HTTP this lasts as long as the response does, and dropping it closes the response.
    pub async fn send(self, message: Outgoing) -> Result<(), Failure> {
        match self {
            Transport::Stdio(stdio) => stdio.send(message).await,
            Transport::Http(http) => http.post(message).await,
        }
    }

    pub fn http(&self) -> Option<&Arc<Http>> {
        if let Transport::Http(http) = self { Some(http) } else { None }
    }

    pub fn stdio(&self) -> Option<&Stdio> {
        if let Transport::Stdio(stdio) = self { Some(stdio) } else { None }
    }

    pub async fn close(&self) {
        match self {
            Transport::Stdio(stdio) => stdio.close().await,
            Transport::Http(http) => http.end_session().await,
        }
    }
}
