//! Streamable HTTP: one POST a message, and the older revisions' session and GET stream.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;
use reqwest::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use reqwest::{Method, Response, StatusCode};
use tokio::sync::watch;
use url::Url;

use super::sse::Place;
use super::web::{Fetch, JSON, Web, header};
use super::{Address, Event, EventParser, Outgoing, Pairs, Receiver};
use crate::diagnose::{Breach, Diagnosis, Failure};
use crate::json::Index;
use crate::limits;
use crate::monitor::Reporter;
use crate::wire::{Content, Direction, ExchangeId, Frame, Heading, Status};

const SESSION: &str = "mcp-session-id";
const VERSION: &str = "mcp-protocol-version";
const EVENT_STREAM: &str = "text/event-stream";
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(1);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(60);
/// Some servers send the head of a stream only with its first event.
const STREAM_PATIENCE: Duration = Duration::from_secs(1);
const STREAM_RETRIES: u32 = 5;

pub struct Http {
    pub web: Web,
    pub(super) receiver: Arc<dyn Receiver>,
    session: Mutex<Session>,
    /// While the GET stream is being opened, the time until which that is worth waiting for.
    opening_stream: watch::Sender<Option<Instant>>,
    /// Where messages are posted under HTTP+SSE.
    pub(super) message_url: OnceLock<Url>,
}

#[derive(Clone, Default)]
struct Session {
    id: Option<String>,
    version: Option<&'static str>,
}

impl Http {
    pub(super) fn new(address: &Address, receiver: Arc<dyn Receiver>, reporter: &Reporter) -> Result<Http, Failure> {
        Ok(Http {
            web: Web::new(address, reporter)?,
            receiver,
            session: Mutex::default(),
            opening_stream: watch::Sender::new(None),
            message_url: OnceLock::new(),
        })
    }

    pub fn session_id(&self) -> Option<String> {
        self.session.lock().id.clone()
    }

    pub fn forget_session(&self) {
        *self.session.lock() = Session::default();
    }

    /// Names the negotiated revision in every later request.
    pub fn set_version(&self, version: &'static str) {
        self.session.lock().version = Some(version);
    }

    fn url(&self) -> Url {
        self.message_url.get().unwrap_or(&self.web.address.url).clone()
    }

    fn in_session(&self, mut fetch: Fetch) -> Fetch {
        let Session { id, version } = self.session.lock().clone();
        let session = [(SESSION, id), (VERSION, version.map(String::from))];
        fetch.headers.extend(session.into_iter().filter_map(|(name, value)| Some((name.into(), value?))));
        fetch
    }

    /// The request for a message that has these headers of its own.
    pub fn posting(&self, own: Pairs, message: Bytes) -> Fetch {
        let mut fetch = Fetch::post(self.url(), &format!("{JSON}, {EVENT_STREAM}"), message);
        fetch.headers.extend(own);
        self.in_session(fetch)
    }

    async fn fetch(&self, fetch: &Fetch, exchange: ExchangeId) -> Result<Response, Failure> {
        let response = self.web.fetch(fetch, exchange).await?;
        if let Some(id) = header(&response, SESSION).filter(|_| response.status().is_success()) {
            self.session.lock().id.get_or_insert(id);
        }
        Ok(response)
    }

    pub(super) async fn post(&self, message: Outgoing) -> Result<(), Failure> {
        let Outgoing { bytes, exchange, expects_answer, headers, overrides } = message;
        let had_session = self.session_id().is_some();
        let response = self.fetch(&Fetch { overrides, ..self.posting(headers, bytes) }, exchange).await?;
        let status = response.status();
        if self.is_event_source() {
            return if status.is_success() { Ok(()) } else { Err(self.web.refusal(response, exchange).await) };
        }
        if status.is_success() && is_event_stream(&response) && expects_answer {
            // Some HTTP+SSE servers open their stream for any verb; they mean what others say by 405.
            let wrong_transport =
                |event: &Event| Err(Failure::Http { status: 405, body: event.raw.clone(), challenge: None });
            let mut place = Place::default();
            let ending = self.read_events(response, exchange, true, &mut place, wrong_transport).await;
            return self.resume(exchange, place, ending).await.and(Err(Failure::NoAnswer));
        }
        let challenge = header(&response, WWW_AUTHENTICATE.as_str());
        let body = if is_event_stream(&response) && status.is_success() {
            Bytes::new()
        } else {
            self.web.read_body(response).await?
        };
        if expects_answer && status.is_success() && body.trim_ascii_start().starts_with(b"<") {
            self.web.reporter.append(exchange, Frame::received(body.clone()).flagged("a web page, not JSON-RPC"));
            return Err(Failure::Http { status: status.as_u16(), body, challenge });
        }
        if expects_answer && !body.is_empty() && (status.is_success() || is_rpc_error(status, &body, had_session)) {
            self.receiver.receive(Frame::received(body), Some(exchange));
            return Err(Failure::NoAnswer);
        }
        if !body.is_empty() {
            self.web.reporter.append(exchange, Frame::received(body.clone()));
        }
        match status {
            _ if !status.is_success() => Err(Failure::Http { status: status.as_u16(), body, challenge }),
            _ if expects_answer => Err(Failure::NoAnswer),
            StatusCode::ACCEPTED => Ok(()),
            _ => {
                let why = "The specification asks for 202 with no body. It was accepted, but some clients disconnect.";
                self.web.reporter.breach(
                    Breach::Protocol,
                    Diagnosis::new(format!("A notification got HTTP {status}"), why, "Answer with 202."),
                );
                Ok(())
            }
        }
    }

    /// Takes up a response that has ended before its answer, as the older revisions allow, for as long as that gets further.
    async fn resume(
        &self,
        exchange: ExchangeId,
        mut place: Place,
        mut ending: Result<(), Failure>,
    ) -> Result<(), Failure> {
        let (mut idle_tries, is_legacy) = (0, self.session.lock().version.is_some());
        while is_legacy
            && place.last_id.is_some()
            && idle_tries < STREAM_RETRIES
            && matches!(ending, Ok(()) | Err(Failure::Network { .. }))
            && self.receiver.awaits(exchange)
        {
            tokio::time::sleep(place.retry.unwrap_or(FIRST_RETRY).min(LONGEST_RETRY)).await;
            let before = place.last_id.clone();
            ending = match self.get_stream(exchange, &place).await {
                Ok(response) if response.status().is_success() && is_event_stream(&response) => {
                    self.read_events(response, exchange, true, &mut place, |_| Ok(())).await
                }
                // The request has arrived, so this must not look like a refusal after which it could be sent again.
                Ok(response) => {
                    self.web.refusal(response, exchange).await;
                    Err(Failure::NoAnswer)
                }
                Err(failure) => Err(failure),
            };
            idle_tries = if place.last_id == before { idle_tries + 1 } else { 0 };
        }
        ending
    }

    /// A server drops what it has to say on the GET stream before that is open, such as a call's question.
    pub async fn wait_for_stream(&self) {
        let deadline = *self.opening_stream.borrow();
        if let Some(deadline) = deadline {
            let _ = tokio::time::timeout_at(deadline.into(), self.opening_stream.subscribe().wait_for(Option::is_none))
                .await;
        }
    }

    /// Holds the optional GET stream open. Whatever happens to it, POST keeps working.
    pub fn listen(self: Arc<Self>) -> impl Future<Output = ()> {
        self.opening_stream.send_replace(Some(Instant::now() + STREAM_PATIENCE));
        async move { self.hold_stream().await }
    }

    async fn hold_stream(&self) {
        let (mut retries, mut place) = (0, Place::default());
        while retries <= STREAM_RETRIES {
            let exchange =
                self.web.reporter.open(Heading::new(Direction::Sent, "GET", Some("stream")), Status::Listening);
            let (opened, before) = (Instant::now(), place.last_id.clone());
            let response = self.get_stream(exchange, &place).await;
            self.opening_stream.send_replace(None);
            let status = match response {
                Ok(response) if response.status().is_success() && is_event_stream(&response) => self
                    .read_events(response, exchange, false, &mut place, |_| Ok(()))
                    .await
                    .map_or(Status::Failed, |()| Status::Answered),
                Ok(response) if !response.status().is_server_error() => {
                    return self.web.reporter.close(exchange, Status::Answered);
                }
                _ => Status::Failed,
            };
            self.web.reporter.close(exchange, status);
            retries = if opened.elapsed() > 10 * FIRST_RETRY || place.last_id != before { 0 } else { retries + 1 };
            tokio::time::sleep(
                (FIRST_RETRY * (1 << retries) / 2).max(place.retry.unwrap_or_default().min(LONGEST_RETRY)),
            )
            .await;
        }
        let why = "It ended or failed several times in a row. Calls still work, but list changes will be missed.";
        self.web.reporter.warn(Diagnosis::new("The GET stream was given up", why, "Reconnect to open it again."));
    }

    pub(super) async fn get_stream(&self, exchange: ExchangeId, from: &Place) -> Result<Response, Failure> {
        let mut fetch = self.in_session(Fetch::get(self.url(), EVENT_STREAM));
        fetch.headers.extend(from.last_id.clone().map(|id| ("last-event-id".into(), id)));
        self.fetch(&fetch, exchange).await
    }

    pub(super) async fn end_session(&self) {
        if self.session_id().is_some() {
            let farewell = self.in_session(Fetch { method: Method::DELETE, ..Fetch::get(self.url(), JSON) });
            let exchange =
                self.web.reporter.open(Heading::new(Direction::Sent, "DELETE", Some("session")), Status::Pending);
            let sent = tokio::time::timeout(FAREWELL_TIMEOUT, self.fetch(&farewell, exchange)).await;
            self.web
                .reporter
                .close(exchange, if matches!(sent, Ok(Ok(_))) { Status::Answered } else { Status::Failed });
        }
    }

    /// `on_endpoint` gets HTTP+SSE's `endpoint` event, and may end the reading.
    pub(super) async fn read_events(
        &self,
        mut response: Response,
        exchange: ExchangeId,
        answers: bool,
        place: &mut Place,
        mut on_endpoint: impl FnMut(&Event) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let mut parser = EventParser::default();
        parser.place = place.clone();
        let outcome = loop {
            let chunk = match self.web.next_chunk(&mut response).await {
                Ok(Some(chunk)) => chunk,
                ended => break ended.map(drop),
            };
            let mut events = Vec::new();
            parser.push(&chunk, |event| events.push(event));
            for event in events {
                let verdict = if event.name == "endpoint" { on_endpoint(&event) } else { Ok(()) };
                let is_message = event.name == "message" && !event.data.trim_ascii().is_empty();
                let frame = Frame::new(Direction::Received, Content::Event { data: event.data }, event.raw);
                if is_message {
                    self.receiver.receive(frame, answers.then_some(exchange));
                } else {
                    self.web.reporter.append(exchange, frame);
                }
                verdict?;
            }
            if parser.unfinished().len() > limits::MESSAGE_BYTES {
                return Err(Failure::TooLarge);
            }
        };
        place.clone_from(&parser.place);
        if !parser.unfinished().trim_ascii().is_empty() {
            let frame = Frame::received(Bytes::copy_from_slice(parser.unfinished()));
            self.web.reporter.append(exchange, frame.flagged("the stream ended before this event's blank line"));
        }
        outcome
    }
}

pub(super) fn is_event_stream(response: &Response) -> bool {
    header(response, CONTENT_TYPE.as_str()).is_some_and(|kind| kind.to_ascii_lowercase().starts_with(EVENT_STREAM))
}

/// Whether an error status is only the envelope of a JSON-RPC error, and not about credentials or the session.
fn is_rpc_error(status: StatusCode, body: &Bytes, had_session: bool) -> bool {
    let Ok(index) = Index::shallow(body.clone(), 1) else { return false };
    let names_request = index.root().get("id").is_some_and(|id| id.number::<u64>().is_some());
    let about_request = match status.as_u16() {
        401 | 403 => false,
        // An error about the request itself shows that it arrived, so it must not be sent again.
        404 if had_session => names_request && !String::from_utf8_lossy(body).to_lowercase().contains("session"),
        400 if !had_session => true,
        _ => names_request,
    };
    about_request && index.root().get("jsonrpc").is_some() && index.root().present("error").is_some()
}
