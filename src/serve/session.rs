//! One client's conversation: reading its messages and answering them, in whichever era it speaks.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::{Gateway, Outgoing, Refusal, Sink, answer, notification};
use crate::catalog::Confirmations;
use crate::diagnose::RpcError;
use crate::json::{self, Index, Json, ObjectWriter, Type};
use crate::mcp::{IDENTITY, META, Response, Revision};

const CAPABILITIES: &str = r#"{"tools":{"listChanged":true}}"#;
/// Reaches the client's capabilities inside `_meta`.
const DEPTH: usize = 5;

pub(super) struct Session {
    pub gateway: Arc<Gateway>,
    /// From `initialize`; a modern client says it with each request.
    pub capabilities: Mutex<Value>,
    /// No other has it.
    pub number: usize,
    pub confirmations: Mutex<Confirmations>,
    /// Our questions to an older client, by id.
    pub asked: Mutex<HashMap<String, oneshot::Sender<Response>>>,
    running: Mutex<HashMap<String, CancellationToken>>,
    /// The task that feeds its HTTP stream of notices.
    pub announcing: Mutex<Option<tokio::task::AbortHandle>>,
    pub ended: CancellationToken,
}

pub(super) struct Request {
    message: Index,
    pub sink: Sink,
    pub cancel: CancellationToken,
    /// Only tools with one of these exist for it.
    pub tags: Vec<String>,
}

impl Request {
    pub fn params(&self) -> Json<'_> {
        self.message.root().get("params").unwrap_or(self.message.root())
    }

    pub fn meta(&self, key: &str) -> Option<Json<'_>> {
        self.params().get("_meta")?.present(&format!("{META}{key}"))
    }

    pub fn is_modern(&self) -> bool {
        self.meta("protocolVersion").is_some()
    }

    /// Finishes a result of our own.
    pub fn result(&self, result: ObjectWriter, kind: &str) -> String {
        let meta = ObjectWriter::default().raw(&format!("{META}serverInfo"), IDENTITY).finish();
        if self.is_modern() { result.text("resultType", kind).raw("_meta", &meta) } else { result }.finish()
    }

    fn cacheable(&self, result: ObjectWriter) -> String {
        self.result(
            if self.is_modern() { result.raw("ttlMs", "0").text("cacheScope", "private") } else { result },
            "complete",
        )
    }
}

/// A message from a client, or the answer that refuses it.
pub(super) fn parse(bytes: Bytes) -> Result<Index, Outgoing> {
    let refuse = |code, message: &str| answer("null", Err(Refusal::new(code, message)));
    let message =
        Index::shallow(bytes, DEPTH).map_err(|error| refuse(RpcError::PARSE_ERROR, &format!("Not JSON: {error}")))?;
    let root = message.root();
    match root.kind() {
        Type::Array if root.has_children() => Ok(message),
        _ if root.text_of("method").is_none() && root.get("result").or(root.get("error")).is_none() => {
            Err(refuse(RpcError::INVALID_REQUEST, "Not a JSON-RPC message"))
        }
        _ if root.present("id").is_some_and(|id| !matches!(id.kind(), Type::String | Type::Number)) => {
            Err(refuse(RpcError::INVALID_REQUEST, "An id must be a string or a number"))
        }
        _ => Ok(message),
    }
}

/// Those of a client's capabilities that let it be asked something.
pub(super) fn askable(capabilities: Option<Json>) -> Value {
    let all: Value = capabilities.and_then(|all| serde_json::from_slice(all.raw()).ok()).unwrap_or_default();
    Value::Object(
        ["elicitation", "sampling", "roots"]
            .into_iter()
            .filter(|key| all[key].is_object())
            .map(|key| (key.into(), all[key].clone()))
            .collect(),
    )
}

impl Session {
    pub fn new(gateway: &Arc<Gateway>) -> Arc<Session> {
        static LAST: AtomicUsize = AtomicUsize::new(0);
        let (confirmations, asked, running, announcing, ended) = Default::default();
        let (number, capabilities) = (LAST.fetch_add(1, Ordering::Relaxed), askable(None).into());
        Arc::new(Session {
            gateway: gateway.clone(),
            capabilities,
            number,
            confirmations,
            asked,
            running,
            announcing,
            ended,
        })
    }

    /// Takes one message. For a request, whatever belongs to it goes to `sink`, and the token cancels it.
    pub fn receive(self: &Arc<Self>, message: Index, sink: Sink, tags: Vec<String>) -> Option<CancellationToken> {
        let root = message.root();
        if root.kind() == Type::Array {
            return self.receive_batch(root, sink, tags);
        }
        let (method, id) =
            (root.text_of("method").map(String::from), root.present("id").map(|id| id.raw_text().into_owned()));
        let request = Request { message, sink, cancel: self.ended.child_token(), tags };
        let (method, id) = match (method, id) {
            (Some(method), Some(id)) => (method, id),
            (None, id) => {
                let asker = self.asked.lock().remove(&id?)?;
                let (result, error) =
                    (request.message.root().get("result"), request.message.root().present("error").map(RpcError::read));
                let _ = asker.send(match error {
                    Some(error) => Err((error.code.unwrap_or(-1), error.message)),
                    None => Ok(json::compact(result?.raw())),
                });
                return None;
            }
            (Some(method), None) => {
                let cancelled = request.params().get("requestId").filter(|_| method == "notifications/cancelled")?;
                self.running.lock().get(&*cancelled.raw_text())?.cancel();
                return None;
            }
        };
        if method == "initialize" {
            // Now, since the next message may depend on it.
            *self.capabilities.lock() = askable(request.params().get("capabilities"));
        }
        let (session, cancel) = (self.clone(), request.cancel.clone());
        self.running.lock().insert(id.clone(), cancel.clone());
        tokio::spawn(async move {
            let outcome = session.answer(&method, &id, &request).await;
            session.running.lock().remove(&id);
            if !request.cancel.is_cancelled() {
                let _ = request.sink.send(answer(&id, outcome));
            }
        });
        Some(cancel)
    }

    /// 2025-03-26 requires batches. Their answers go back together.
    fn receive_batch(self: &Arc<Self>, batch: Json, sink: Sink, tags: Vec<String>) -> Option<CancellationToken> {
        let (inner, mut outgoing) = tokio::sync::mpsc::unbounded_channel();
        let mut needs_answer = false;
        for member in batch.children() {
            let is_plain = member.kind() != Type::Array && member.text_of("method").as_deref() != Some("initialize");
            let unfit = || answer("null", Err(Refusal::new(RpcError::INVALID_REQUEST, "This cannot be in a batch")));
            let parsed = if is_plain { parse(Bytes::copy_from_slice(member.raw())) } else { Err(unfit()) };
            needs_answer |= match parsed {
                Ok(message) => self.receive(message, inner.clone(), tags.clone()).is_some(),
                Err(refusal) => inner.send(refusal).is_ok(),
            };
        }
        tokio::spawn(async move {
            let mut answers = Vec::new();
            while let Some(message) = outgoing.recv().await {
                match message {
                    Outgoing::Answer(answer, _) => answers.push(answer),
                    aside => _ = sink.send(aside),
                }
            }
            if !answers.is_empty() {
                let _ = sink.send(Outgoing::Answer(format!("[{}]", answers.join(",")), None));
            }
        });
        needs_answer.then(CancellationToken::new)
    }

    async fn answer(&self, method: &str, id: &str, request: &Request) -> Result<String, Refusal> {
        if let Some(asked) =
            request.meta("protocolVersion").filter(|asked| asked.text().as_deref() != Some(Revision::MODERN.as_str()))
        {
            let data = ObjectWriter::default()
                .raw("supported", &supported())
                .raw("requested", &json::compact(asked.raw()))
                .finish();
            let code = RpcError::UNSUPPORTED_VERSION;
            let json = ObjectWriter::default()
                .raw("code", &code.to_string())
                .text("message", "Unsupported protocol version")
                .raw("data", &data)
                .finish();
            return Err(Refusal { code, json });
        }
        if (request.is_modern() || method == "server/discover")
            && request.meta("clientCapabilities").and(request.meta("protocolVersion")).is_none()
        {
            return Err(Refusal::new(
                RpcError::INVALID_PARAMS,
                "_meta must name the protocol version and the client's capabilities",
            ));
        }
        let result = ObjectWriter::default();
        match (method, request.is_modern()) {
            ("server/discover", true) => {
                Ok(request.cacheable(result.raw("supportedVersions", &supported()).raw("capabilities", CAPABILITIES)))
            }
            ("initialize", false) => {
                let asked =
                    request.params().text_of("protocolVersion").and_then(|asked| asked.parse::<Revision>().ok());
                let revision = asked.filter(|asked| !asked.is_modern()).unwrap_or(Revision::NEWEST_LEGACY);
                Ok(result
                    .text("protocolVersion", revision.as_str())
                    .raw("capabilities", CAPABILITIES)
                    .raw("serverInfo", IDENTITY)
                    .finish())
            }
            ("ping", false) => Ok(result.finish()),
            ("tools/list", _) if request.params().present("cursor").is_some() => {
                Err(Refusal::new(RpcError::INVALID_PARAMS, "The list has one page, and no cursor"))
            }
            ("tools/list", _) => {
                let offer = self.gateway.settled_offer().await;
                let tools = offer.tools.iter().filter(|(_, tool)| tool.has_any_tag(&request.tags));
                // Tasks are not relayed, so a tool must not claim to support them.
                let tools: Vec<_> = tools.map(|(name, tool)| tool.definition(name, &["execution"]).finish()).collect();
                Ok(request.cacheable(result.raw("tools", &format!("[{}]", tools.join(",")))))
            }
            ("tools/call", _) => self.call(request).await,
            ("subscriptions/listen", true) => {
                let meta = ObjectWriter::default().raw(&format!("{META}subscriptionId"), id).finish();
                let wanted =
                    request.params().get("notifications").and_then(|wanted| wanted.get("toolsListChanged")?.boolean())
                        == Some(true);
                let granted = result
                    .raw("notifications", if wanted { r#"{"toolsListChanged":true}"# } else { "{}" })
                    .raw("_meta", &meta);
                let announcing = self.announce_changes(request.sink.clone(), Some(meta));
                let _ = request.sink.send(notification("notifications/subscriptions/acknowledged", granted));
                request
                    .cancel
                    .run_until_cancelled(async { if wanted { announcing.await } else { std::future::pending().await } })
                    .await;
                Ok(request.result(ObjectWriter::default(), "complete"))
            }
            _ => Err(Refusal::new(RpcError::METHOD_NOT_FOUND, "Method not found")),
        }
    }

    /// Sends a notice whenever the list changes from now on, until the client stops listening.
    pub fn announce_changes(&self, sink: Sink, meta: Option<String>) -> impl Future<Output = ()> + use<> {
        let (mut changed, ended) = (self.gateway.changed.subscribe(), self.ended.clone());
        async move {
            while tokio::select! { change = changed.changed() => change.is_ok(), () = sink.closed() => false, () = ended.cancelled() => false }
            {
                let _ = sink.send(notification(
                    "notifications/tools/list_changed",
                    ObjectWriter::default().optional("_meta", meta.as_deref()),
                ));
            }
        }
    }
}

fn supported() -> String {
    serde_json::Value::from(Revision::ALL.map(Revision::as_str).to_vec()).to_string()
}
