//! Sorting what a server sends: answers to their requests, notifications to their listeners, junk to the record.

use std::collections::{BTreeMap, VecDeque};
use std::sync::OnceLock;

use bytes::Bytes;
use memchr::memmem;
use parking_lot::Mutex;
use tokio::sync::{Notify, broadcast, mpsc, watch};

use super::{META, Progress, Revision};
use crate::diagnose::{Breach, Diagnosis, Failure, RpcError};
use crate::json::{Index, Json, SyntaxError, Type};
use crate::monitor::Reporter;
use crate::transport::Receiver;
use crate::wire::{Direction, ExchangeId, Frame, Gist, Heading, Status};
use crate::{limits, text};

/// Reaches the members of each tool in a list and of each block in a result, and nothing inside a schema.
const ENVELOPE_DEPTH: usize = 4;
const ALIASES: usize = 32;
const QUEUED_SERVER_REQUESTS: usize = 256;

pub type RequestId = u64;

/// What a waiting request is told.
pub enum Signal {
    Answer(Index),
    Progress(Progress),
    Failed(Failure),
    /// Something that may have been its answer, unless a proper one follows at once.
    Suspect(Failure),
    /// The user is answering a question of this server, or has finished; that time does not count.
    Asking(bool),
}

/// A request from a server of the `initialize` era, or its withdrawal.
pub enum FromServer {
    Request { message: Index, exchange: ExchangeId },
    Withdrawn { id: Bytes },
}

struct Sent {
    exchange: ExchangeId,
    /// Closed once the request has ended; the entry stays so that a late answer finds its exchange.
    signals: Option<mpsc::UnboundedSender<Signal>>,
    is_subscription: bool,
}

pub struct Inbox {
    reporter: Reporter,
    sent: Mutex<BTreeMap<RequestId, Sent>>,
    /// The ids of the latest messages that the user wrote, each with the number that it has here.
    aliases: Mutex<VecDeque<(Option<String>, RequestId)>>,
    pub revision: OnceLock<Revision>,
    /// Or another of the lists has.
    pub tools_changed: Notify,
    /// The URIs of resources that have changed.
    pub updated: broadcast::Sender<String>,
    pub loss: watch::Sender<Option<Failure>>,
    from_server: mpsc::Sender<FromServer>,
}

impl Inbox {
    pub fn new(reporter: Reporter) -> (Inbox, mpsc::Receiver<FromServer>) {
        let (from_server, requests) = mpsc::channel(QUEUED_SERVER_REQUESTS);
        let (sent, aliases, revision, tools_changed) = Default::default();
        (
            Inbox {
                reporter,
                sent,
                aliases,
                revision,
                tools_changed,
                updated: broadcast::Sender::new(64),
                loss: watch::Sender::new(None),
                from_server,
            },
            requests,
        )
    }

    pub fn expect(
        &self,
        id: RequestId,
        exchange: ExchangeId,
        is_subscription: bool,
    ) -> mpsc::UnboundedReceiver<Signal> {
        let (signals, receiver) = mpsc::unbounded_channel();
        let mut sent = self.sent.lock();
        if let Some(failure) = self.loss.borrow().clone() {
            let _ = signals.send(Signal::Failed(failure));
        }
        sent.insert(id, Sent { exchange, signals: Some(signals), is_subscription });
        if sent.len() > limits::WIRE_EXCHANGES {
            sent.retain(|_, request| request.signals.is_some());
        }
        receiver
    }

    /// Lets request `id` be answered under the id that it was sent with. With none, it gets an error that has none.
    pub fn alias(&self, sent_with: Option<String>, id: RequestId) {
        let mut aliases = self.aliases.lock();
        aliases.push_front((sent_with, id));
        aliases.truncate(ALIASES);
    }

    fn aliased(&self, id: Option<Json>) -> Option<RequestId> {
        let (aliases, sent) = (self.aliases.lock(), self.sent.lock());
        let wanted = aliases.front().and(id).map(Gist::id_text);
        let is_open = |id: &RequestId| sent.get(id).is_some_and(|request| request.signals.is_some());
        // A server that cannot use an id answers without one.
        let fits = |(alias, id): &&(Option<String>, RequestId)| {
            if wanted.is_some() {
                *alias == wanted
            } else {
                aliases.front().is_some_and(|(_, last)| last == id) && is_open(id)
            }
        };
        aliases.iter().find(fits).map(|(_, id)| *id)
    }

    pub fn stop_expecting(&self, id: RequestId) {
        self.sent.lock().entry(id).and_modify(|request| request.signals = None);
    }

    pub fn tell_all(&self, signal: impl Fn() -> Signal) {
        for signals in self.sent.lock().values().filter_map(|request| request.signals.as_ref()) {
            let _ = signals.send(signal());
        }
    }

    /// Files `frame` under request `id` and tells whoever waits for it. Gives the frame back if there is no such request.
    fn deliver(&self, id: Option<RequestId>, frame: Frame, signal: Option<Signal>) -> Option<Frame> {
        let mut sent = self.sent.lock();
        let Some(request) = id.and_then(|id| sent.get_mut(&id)) else { return Some(frame) };
        let late = request.signals.is_none() && frame.flag.is_none();
        self.reporter
            .append(request.exchange, if late { frame.flagged("came after the request had ended") } else { frame });
        let is_last = matches!(signal, Some(Signal::Answer(_)));
        if let Some((signals, signal)) = request.signals.as_ref().zip(signal) {
            let _ = signals.send(signal);
        }
        request.signals.take_if(|_| is_last);
        None
    }

    fn request_of(&self, exchange: Option<ExchangeId>) -> Option<RequestId> {
        let exchange = exchange?;
        self.sent.lock().iter().rev().find(|(_, request)| request.exchange == exchange).map(|(id, _)| *id)
    }

    fn only_open_request(&self) -> Option<RequestId> {
        let sent = self.sent.lock();
        let mut open = sent.iter().filter(|(_, request)| request.signals.is_some() && !request.is_subscription);
        open.next().filter(|_| open.next().is_none()).map(|(id, _)| *id)
    }

    /// Reports a breach of the protocol, and flags its frame with the same words.
    fn flag(&self, frame: Frame, what: &str, why: &str, fix: &str) -> Frame {
        self.reporter.breach(
            Breach::Protocol,
            Diagnosis::new(what, why, fix).with_evidence(text::excerpt_bytes(frame.payload(), 300)),
        );
        frame.flagged(what)
    }

    fn keep_as_junk(&self, frame: Frame) {
        let start = text::excerpt_bytes(&self.reporter.monitor.secrets().mask(frame.payload()), 60);
        self.reporter.record(Heading::new(Direction::Received, "junk", Some(&start)), Status::Junk, frame);
    }

    fn sort(&self, message: Index, frame: Frame, response_to: Option<ExchangeId>) {
        let root = message.root();
        let is_answer = root.get("result").or(root.get("error")).is_some();
        let method = root.text_of("method").map(String::from);
        if method.is_none() && !is_answer {
            let why = "It is JSON, but neither a request, a notification nor an answer. It was skipped.";
            let frame = self.flag(frame, "Output that is not JSON-RPC", why, "Write logs to stderr.");
            return self
                .deliver(self.request_of(response_to), frame, None)
                .into_iter()
                .for_each(|frame| self.keep_as_junk(frame));
        }
        let frame = match root.text_of("jsonrpc").as_deref() {
            Some("2.0") => frame,
            _ => self.flag(
                frame,
                "A message lacks \"jsonrpc\":\"2.0\"",
                "It was read, but the SDKs refuse it.",
                "Add it.",
            ),
        };
        match method {
            Some(method) if root.present("id").is_some() => {
                let exchange =
                    self.reporter.record(Heading::new(Direction::Received, &method, None), Status::Pending, frame);
                if self.from_server.try_send(FromServer::Request { message, exchange }).is_err() {
                    self.reporter.close(exchange, Status::Failed);
                }
            }
            Some(method) => self.notification(&method, root.get("params").unwrap_or(root), frame),
            None => self.answer(message, frame, response_to),
        }
    }

    fn answer(&self, message: Index, mut frame: Frame, response_to: Option<ExchangeId>) {
        let root = message.root();
        let (id, error) = (root.present("id"), root.present("error").map(RpcError::read));
        let aliased = self.aliased(id).filter(|_| id.is_some() || (error.is_some() && response_to.is_none()));
        if aliased.is_none() && id.is_some_and(|id| id.kind() == Type::String && request_id(id).is_some()) {
            let why = "The request's id was a number. It was matched here, but other clients may wait for ever.";
            frame = self.flag(frame, "An answer's id is a string", why, "Return the id unchanged.");
        }
        let unclaimed = match (aliased.or(id.and_then(request_id)), error) {
            (Some(id), _) => self.deliver(Some(id), frame, Some(Signal::Answer(message))),
            (None, Some(_)) if response_to.is_some() => {
                self.deliver(self.request_of(response_to), frame, Some(Signal::Answer(message)))
            }
            // On stdio an error without an id may as well be about a notification.
            (None, Some(error))
                if matches!(error.code, Some(RpcError::PARSE_ERROR | RpcError::INVALID_REQUEST))
                    || self.revision.get().is_none() =>
            {
                self.deliver(self.only_open_request(), frame, Some(Signal::Suspect(Failure::Rpc(error))))
            }
            (None, _) => Some(frame),
        };
        if let Some(frame) = unclaimed {
            let fix = "Answer each request once, with its own id, and never answer a notification.";
            self.keep_as_junk(self.flag(frame, "An answer matches no request", "Its id is missing or unknown.", fix));
        }
    }

    fn notification(&self, method: &str, params: Json, frame: Frame) {
        let id_in =
            |holder: Option<Json>, key: &str| holder?.get(key).and_then(|id| self.aliased(Some(id)).or(request_id(id)));
        let mut owner = id_in(params.get("_meta"), &format!("{META}subscriptionId"));
        let mut signal = None;
        match method {
            "notifications/progress" => {
                owner = id_in(Some(params), "progressToken");
                let number = |key| params.get(key).and_then(Json::number);
                let message = params.text_of("message").map(|message| text::excerpt(&message, 500).into_owned());
                let progress = Progress { done: number("progress").unwrap_or(0.0), total: number("total"), message };
                signal = Some(Signal::Progress(progress));
            }
            "notifications/message" => {
                let logger = params.text_of("logger").map(|name| format!("{name}: ")).unwrap_or_default();
                let data = params.get("data").map(Json::text_or_raw).unwrap_or_default();
                self.reporter.log(&params.text_of("level").unwrap_or("log".into()), &(logger + &data));
            }
            "notifications/resources/updated" => {
                owner = None;
                let _ = self.updated.send(params.text_of("uri").unwrap_or_default().into());
            }
            "notifications/tools/list_changed"
            | "notifications/resources/list_changed"
            | "notifications/prompts/list_changed" => {
                owner = None;
                self.tools_changed.notify_one();
            }
            "notifications/subscriptions/acknowledged" => self.check_grant(params),
            // Only older servers send requests; a modern one uses this to end a subscription of ours.
            "notifications/cancelled" if self.revision.get().is_some_and(|revision| revision.is_modern()) => {
                owner = id_in(Some(params), "requestId");
                signal = Some(Signal::Failed(Failure::Cancelled));
            }
            "notifications/cancelled" => {
                let withdrawn = params.get("requestId").map(|id| FromServer::Withdrawn { id: id.shared() });
                let _ = withdrawn.map(|withdrawn| self.from_server.try_send(withdrawn));
            }
            _ => {}
        }
        if let Some(frame) = self.deliver(owner, frame, signal) {
            self.reporter.record(Heading::new(Direction::Received, method, None), Status::Notice, frame);
        }
    }

    fn check_grant(&self, params: Json) {
        let is_granted = |kind: Json| kind.boolean() != Some(false) && kind.raw() != b"[]";
        if !params.get("notifications").into_iter().flat_map(Json::children).any(is_granted) {
            self.reporter.warn(Diagnosis::new(
                "The server granted none of the notices that were asked for",
                "Changes will be missed.",
                "",
            ));
        }
    }

    fn unreadable(&self, frame: Frame, error: SyntaxError, response_to: Option<ExchangeId>) {
        let start = text::excerpt_bytes(frame.payload(), 300);
        let Some(id) = self.request_of(response_to).or_else(|| answered_id(frame.payload())) else {
            let why = "Only protocol messages may go there. The line was skipped, but other clients may disconnect.";
            let frame = self.flag(frame, "Output that is not JSON", why, "Write logs and banners to stderr.");
            return self.keep_as_junk(frame);
        };
        let frame = self.flag(frame, "A damaged message", &format!("Reading it failed: {error}."), "Write whole JSON.");
        if let Some(frame) = self.deliver(Some(id), frame, Some(Signal::Suspect(Failure::Damaged { error, start }))) {
            self.keep_as_junk(frame);
        }
    }

    fn unpack_batch(&self, batch: &Index, mut frame: Frame, response_to: Option<ExchangeId>) {
        if self.revision.get() != Some(&Revision::BATCHING) {
            let why = "Only revision 2025-03-26 has batches. Its messages were read one by one.";
            frame = self.flag(frame, "A batch of messages", why, "Send one message at a time.");
        }
        self.reporter.record(Heading::new(Direction::Received, "batch", None), Status::Notice, frame);
        for item in batch.root().items().filter(|item| item.kind() == Type::Object) {
            self.receive(Frame::received(item.shared()), response_to);
        }
    }
}

impl Receiver for Inbox {
    fn receive(&self, mut frame: Frame, response_to: Option<ExchangeId>) {
        let mut payload = frame.payload().clone();
        if payload.starts_with("\u{feff}".as_bytes()) {
            payload = payload.slice(3..);
            frame =
                self.flag(frame, "A message has a byte-order mark", "It was read, but JSON forbids it.", "Omit it.");
        }
        let message = match Index::shallow(payload, ENVELOPE_DEPTH) {
            Ok(message) => message,
            Err(error) => return self.unreadable(frame, error, response_to),
        };
        if std::str::from_utf8(message.bytes()).is_err() {
            let why = "The bad bytes were read as U+FFFD. Other clients may refuse the whole message.";
            frame = self.flag(frame, "A message is not valid UTF-8", why, "Set the server's output encoding to UTF-8.");
        }
        if message.root().items().any(|item| item.get("jsonrpc").is_some()) {
            self.unpack_batch(&message, frame, response_to);
        } else {
            self.sort(message, frame, response_to);
        }
    }

    fn awaits(&self, exchange: ExchangeId) -> bool {
        self.request_of(Some(exchange))
            .is_some_and(|id| self.sent.lock().get(&id).is_some_and(|request| request.signals.is_some()))
    }

    fn oversized(&self, start: Bytes) {
        self.keep_as_junk(Frame::received(start).flagged("over the size limit; only its start was kept"));
        self.tell_all(|| Signal::Failed(Failure::TooLarge));
    }

    fn lost(&self, failure: Failure) {
        self.loss.send_replace(Some(failure.clone()));
        self.tell_all(|| Signal::Failed(failure.clone()));
    }
}

fn request_id(id: Json) -> Option<RequestId> {
    let whole = |number: &f64| number.fract() == 0.0 && *number >= 0.0;
    id.text_or_raw().parse().ok().filter(whole).map(|number: f64| number as RequestId)
}

/// The id of what looks like a damaged answer. The SDKs write it before the result or as the last member.
fn answered_id(bytes: &[u8]) -> Option<RequestId> {
    let outcome = [&b"\"result\""[..], b"\"error\""].iter().filter_map(|key| memmem::find(bytes, key)).min()?;
    let key = memmem::rfind(&bytes[..outcome], b"\"id\"")
        .or_else(|| memmem::rfind(bytes, b"\"id\"").filter(|at| bytes.len() - at < 40))?;
    let value = bytes[key + 4..].trim_ascii_start().strip_prefix(b":")?.trim_ascii_start();
    let digits = value.iter().take_while(|byte| byte.is_ascii_digit()).count();
    std::str::from_utf8(&value[..digits]).ok()?.parse().ok()
}
