//! JSON-RPC over one connection: ids, waiting, timeouts and cancellation.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};

use super::inbox::{FromServer, Inbox, RequestId, Signal};
use super::offer::Offer;
use super::{Control, META, Relay, Revision, Settings, headers};
use crate::diagnose::{Failure, RpcError};
use crate::json::{self, Index, Json, ObjectWriter};
use crate::limits;
use crate::monitor::{OpenExchange, Reporter};
use crate::transport::{Endpoint, Outgoing, Overrides, Pairs, Transport};
use crate::wire::{Direction, ExchangeId, Heading, Status};

/// How long a proper answer may follow a line that only looked like one.
const BENEFIT_OF_DOUBT: Duration = Duration::from_secs(1);
const NOTIFY_TIMEOUT: Duration = Duration::from_secs(5);

pub const IDENTITY: &str =
    concat!(r#"{"name":""#, env!("CARGO_PKG_NAME"), r#"","version":""#, env!("CARGO_PKG_VERSION"), r#""}"#);

/// A message that goes out as it is.
pub struct Verbatim {
    pub bytes: Bytes,
    pub overrides: Overrides,
    /// As JSON text.
    pub id: Option<String>,
}

pub struct Request<'a> {
    pub revision: Revision,
    pub method: &'a str,
    /// The tool, prompt, resource or task that it is about.
    pub name: Option<String>,
    pub params: ObjectWriter,
    pub meta: ObjectWriter,
    pub mirrored: Pairs,
    /// A subscription has none.
    pub timeout: Option<Duration>,
    /// Present for a call, which also asks for progress and logs.
    pub control: Option<&'a Control>,
    /// Takes the place of the text that would be made of the rest.
    pub verbatim: Option<Verbatim>,
}

impl<'a> Request<'a> {
    pub fn new(revision: Revision, method: &'a str, params: ObjectWriter, timeout: Option<Duration>) -> Self {
        Request {
            revision,
            method,
            name: None,
            params,
            meta: ObjectWriter::default(),
            mirrored: Vec::new(),
            timeout,
            control: None,
            verbatim: None,
        }
    }

    /// With no `offer`, it is for a client that can be asked nothing.
    pub fn text(&mut self, id: RequestId, offer: Option<&Offer>) -> String {
        let mut meta = std::mem::take(&mut self.meta);
        if self.control.is_some() && self.revision != Revision::PLAIN {
            meta.push("progressToken", &id.to_string());
        }
        if self.revision.is_modern() {
            let relay = self.control.and_then(|control| control.relay.as_ref());
            let level =
                offer.zip(self.control).map(|(offer, _)| json::quote(offer.log_level.lock().unwrap_or("debug")));
            meta = meta
                .unless_present(&format!("{META}protocolVersion"), &json::quote(self.revision.as_str()))
                .unless_present(
                    &format!("{META}clientCapabilities"),
                    &offer.map_or("{}".into(), |offer| offer.capabilities(true, relay)),
                )
                .unless_present(&format!("{META}clientInfo"), IDENTITY)
                .optional(&format!("{META}logLevel"), level.as_deref());
        }
        let meta = (!meta.is_empty()).then(|| meta.finish());
        let params = std::mem::take(&mut self.params).optional("_meta", meta.as_deref()).finish();
        envelope().raw("id", &id.to_string()).text("method", self.method).raw("params", &params).finish()
    }

    pub fn headers(&mut self) -> Pairs {
        if !self.revision.is_modern() {
            return Vec::new();
        }
        let mut all =
            vec![("mcp-protocol-version".into(), self.revision.to_string()), ("mcp-method".into(), self.method.into())];
        all.extend(self.name.as_ref().map(|name| ("mcp-name".into(), headers::encode(name))));
        all.append(&mut self.mirrored);
        all
    }

    fn outgoing(&mut self, id: RequestId, offer: &Offer, exchange: ExchangeId, expects_answer: bool) -> Outgoing {
        let (bytes, overrides) = match &self.verbatim {
            Some(verbatim) => (verbatim.bytes.clone(), verbatim.overrides.clone()),
            None => (
                self.text(id, Some(offer)).into(),
                self.control
                    .iter()
                    .flat_map(|control| &control.headers)
                    .map(|(name, value)| (name.clone(), Some(value.clone())))
                    .collect(),
            ),
        };
        Outgoing { bytes, exchange, expects_answer, headers: self.headers(), overrides }
    }
}

/// An answer that holds a result.
pub struct Answer(Index);

impl Answer {
    pub fn result(&self) -> Json<'_> {
        self.0.root().get("result").unwrap_or(self.0.root())
    }
}

pub struct Peer {
    pub inbox: Arc<Inbox>,
    pub transport: Transport,
    pub reporter: Reporter,
    pub offer: Offer,
    /// Those of the calls under way.
    relays: Mutex<Vec<Relay>>,
    next_id: AtomicU64,
}

impl Peer {
    pub fn open(
        endpoint: &Endpoint,
        settings: &Settings,
        reporter: &Reporter,
    ) -> Result<(Peer, mpsc::Receiver<FromServer>), Failure> {
        let (inbox, from_server) = Inbox::new(reporter.clone());
        let inbox = Arc::new(inbox);
        let transport = Transport::open(endpoint, inbox.clone(), reporter)?;
        Ok((
            Peer {
                inbox,
                transport,
                reporter: reporter.clone(),
                offer: Offer::of(settings),
                relays: Mutex::default(),
                next_id: AtomicU64::new(1),
            },
            from_server,
        ))
    }

    /// The text that `request` would have if it were sent next.
    pub fn preview(&self, mut request: Request) -> String {
        request.text(self.next_id(), Some(&self.offer))
    }

    /// It counts until its call has let go of it.
    pub fn add_relay(&self, relay: &Relay) {
        let mut relays = self.relays.lock();
        relays.retain(|relay| !relay.requests.is_closed());
        relays.push(relay.clone());
    }

    /// An older server's request does not say which call it is about, so it is relayed only if all are one client's.
    pub fn only_relay(&self) -> Option<Relay> {
        let mut relays = self.relays.lock();
        relays.retain(|relay| !relay.requests.is_closed());
        relays.last().filter(|last| relays.iter().all(|relay| relay.client == last.client)).cloned()
    }

    pub fn next_id(&self) -> RequestId {
        self.next_id.load(Ordering::Relaxed)
    }

    pub async fn request(&self, mut request: Request<'_>) -> Result<Answer, Failure> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let is_subscription = request.timeout.is_none();
        let status = if is_subscription { Status::Listening } else { Status::Pending };
        let heading = Heading::new(Direction::Sent, request.method, request.name.as_deref());
        let mut open = OpenExchange::new(&self.reporter, heading, status, request.control);
        let (exchange, expecting) = (open.id, Expecting { inbox: &self.inbox, id });
        let signals = self.inbox.expect(id, exchange, is_subscription);
        let sent_id = request.verbatim.as_ref().map_or_else(|| Some(id.to_string()), |verbatim| verbatim.id.clone());
        if request.verbatim.is_some() {
            self.reporter.write_wire(|wire| wire.point_at(exchange));
            self.inbox.alias(sent_id.clone(), id);
            // Our later ids must not run into the user's.
            let taken = sent_id.as_ref().and_then(|id| id.parse::<u32>().ok());
            taken.inspect(|taken| _ = self.next_id.fetch_max(u64::from(*taken) + 1, Ordering::Relaxed));
        }
        let message = request.outgoing(id, &self.offer, exchange, true);
        // On stdio there is no stream to close, so a subscription that is dropped must say so.
        let mut farewell =
            Farewell(self.transport.stdio().filter(|_| is_subscription).map(|stdio| (stdio, exchange, id)));
        let outcome = self.wait(&request, message, signals).await;
        farewell.0 = None;
        open.status = match &outcome {
            Ok(answer) if super::result::says_error(answer.result()) => Status::ToolError,
            Ok(_) => Status::Answered,
            Err(Failure::Rpc(_)) => Status::RpcError,
            Err(Failure::Cancelled | Failure::Disconnected) => Status::Cancelled,
            Err(_) => Status::Failed,
        };
        drop((expecting, open));
        let cancelled_by_closing =
            (request.revision.is_modern() || request.revision == Revision::PLAIN) && self.transport.http().is_some();
        let never_cancelled = is_subscription || matches!(request.method, "initialize" | "server/discover");
        if let Err(failure @ (Failure::Cancelled | Failure::TimedOut { .. })) = &outcome
            && !cancelled_by_closing
            && !never_cancelled
            && let Some(id) = sent_id
        {
            let params = ObjectWriter::default().raw("requestId", &id).text("reason", &failure.summary());
            let _ = self.notify("notifications/cancelled", Some(&params.finish())).await;
        }
        outcome
    }

    async fn wait(
        &self,
        request: &Request<'_>,
        message: Outgoing,
        mut signals: mpsc::UnboundedReceiver<Signal>,
    ) -> Result<Answer, Failure> {
        let mut delivery = Box::pin(self.transport.clone().send(message));
        let mut delivered: Option<Result<(), Failure>> = None;
        let mut clock = Clock::start(request.timeout);
        let mut suspect: Option<(Instant, Failure)> = None;
        let cancel = request.control.map(|control| control.cancel.clone()).unwrap_or_default();
        loop {
            // Only now, as what the response carried has been read by then.
            if let (Some(Err(failure)), true) = (&delivered, signals.is_empty()) {
                return Err(suspect.map_or_else(|| failure.clone(), |(_, failure)| failure));
            }
            let deadline = suspect.as_ref().map(|(deadline, _)| *deadline).or(clock.deadline());
            let signal = tokio::select! {
                biased;
                outcome = &mut delivery, if delivered.is_none() => {
                    delivered = Some(outcome);
                    continue;
                }
                () = cancel.cancelled() => return Err(Failure::Cancelled),
                () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {
                    return Err(suspect.map_or_else(|| clock.expired(request.method), |(_, failure)| failure));
                }
                signal = signals.recv() => signal.ok_or(Failure::Disconnected)?,
            };
            match signal {
                Signal::Answer(message) => {
                    if delivered.is_none() {
                        // A response that is read to its end leaves the connection fit for reuse.
                        tokio::spawn(timeout(BENEFIT_OF_DOUBT, delivery));
                    }
                    let error = message.root().present("error").map(RpcError::read);
                    return error.map_or(Ok(Answer(message)), |error| Err(Failure::Rpc(error)));
                }
                Signal::Progress(progress) => {
                    clock.note_progress();
                    request.control.into_iter().for_each(|control| (control.on_progress)(progress.clone()));
                }
                Signal::Asking(asking) => clock.pause(asking),
                Signal::Suspect(failure) => suspect = suspect.or(Some((Instant::now() + BENEFIT_OF_DOUBT, failure))),
                Signal::Failed(failure) => return Err(failure),
            }
        }
    }

    pub async fn notify(&self, method: &'static str, params: Option<&str>) -> Result<(), Failure> {
        let exchange = self.reporter.open(Heading::new(Direction::Sent, method, None), Status::Notice);
        self.send_unanswered(envelope().text("method", method).optional("params", params), exchange, method).await
    }

    /// Answers the server's request `id` with a result, or else an error object.
    pub async fn respond(&self, id: &str, exchange: ExchangeId, outcome: Result<String, String>) {
        let (member, json, status) = match &outcome {
            Ok(result) => ("result", result, Status::Answered),
            Err(error) => ("error", error, Status::RpcError),
        };
        let sent = self.send_unanswered(envelope().raw("id", id).raw(member, json), exchange, "our answer").await;
        self.reporter.close(exchange, sent.map_or(Status::Failed, |()| status));
    }

    /// Sends a verbatim message that expects no answer.
    pub async fn tell(&self, mut message: Request<'_>) -> Result<(), Failure> {
        let exchange = self.reporter.open(Heading::new(Direction::Sent, message.method, None), Status::Notice);
        self.reporter.write_wire(|wire| wire.point_at(exchange));
        self.deliver(message.outgoing(0, &self.offer, exchange, false), message.method).await
    }

    async fn send_unanswered(&self, message: ObjectWriter, exchange: ExchangeId, method: &str) -> Result<(), Failure> {
        let (bytes, headers, overrides) = (message.finish().into(), Vec::new(), Vec::new());
        self.deliver(Outgoing { bytes, exchange, expects_answer: false, headers, overrides }, method).await
    }

    async fn deliver(&self, message: Outgoing, method: &str) -> Result<(), Failure> {
        let timed_out = Failure::TimedOut { method: method.into(), after: NOTIFY_TIMEOUT, despite_progress: false };
        timeout(NOTIFY_TIMEOUT, self.transport.clone().send(message)).await.unwrap_or(Err(timed_out))
    }
}

pub fn envelope() -> ObjectWriter {
    ObjectWriter::default().text("jsonrpc", "2.0")
}

/// Ends the wait for an answer, also when the request's future is dropped.
struct Expecting<'a> {
    inbox: &'a Inbox,
    id: RequestId,
}

impl Drop for Expecting<'_> {
    fn drop(&mut self) {
        self.inbox.stop_expecting(self.id);
    }
}

struct Farewell<'a>(Option<(&'a crate::transport::Stdio, ExchangeId, RequestId)>);

impl Drop for Farewell<'_> {
    fn drop(&mut self) {
        if let Some((stdio, exchange, id)) = self.0 {
            let params = ObjectWriter::default().raw("requestId", &id.to_string()).finish();
            stdio.send_now(
                envelope().text("method", "notifications/cancelled").raw("params", &params).finish().into(),
                exchange,
            );
        }
    }
}

/// A timeout that progress restarts, under an overall limit.
struct Clock {
    timeout: Option<Duration>,
    started: Instant,
    last_heard: Instant,
    paused: bool,
}

impl Clock {
    fn start(timeout: Option<Duration>) -> Clock {
        let now = Instant::now();
        Clock { timeout, started: now, last_heard: now, paused: false }
    }

    fn note_progress(&mut self) {
        self.last_heard = Instant::now();
    }

    fn pause(&mut self, paused: bool) {
        *self = Clock { paused, ..Clock::start(self.timeout) };
    }

    fn deadline(&self) -> Option<Instant> {
        let timeout = self.timeout.filter(|_| !self.paused)?;
        Some((self.last_heard + timeout).min(self.started + timeout * limits::CALL_TIMEOUTS_WITH_PROGRESS))
    }

    fn expired(&self, method: &str) -> Failure {
        let timeout = self.timeout.unwrap_or_default();
        let despite_progress = self.last_heard.elapsed() < timeout;
        let after = if despite_progress { timeout * limits::CALL_TIMEOUTS_WITH_PROGRESS } else { timeout };
        Failure::TimedOut { method: method.into(), after, despite_progress }
    }
}
