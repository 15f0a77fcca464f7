//! A connected MCP server, whichever era it speaks.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::handshake::{self, Opening};
use super::peer::{Answer, Peer, Request};
use super::{Control, Front, Revision, ServerInfo, Settings, ToolResult, headers, question};
use crate::catalog::Tool;
use crate::diagnose::{Breach, Diagnosis, Failure, RpcError};
use crate::json::{Json, ObjectWriter, Type};
use crate::limits;
use crate::monitor::Reporter;
use crate::transport::Endpoint;

const RESUBSCRIBE_DELAY: Duration = Duration::from_secs(1);
const RESUBSCRIBE_TRIES: u32 = 5;

pub struct Client {
    pub info: ServerInfo,
    pub(super) peer: Arc<Peer>,
    pub(super) settings: Settings,
    front: Front,
    /// Ends with the client.
    background: Mutex<JoinSet<()>>,
    renewing_session: tokio::sync::Mutex<()>,
    /// Where there is no handshake, it showed that the server is there.
    pub(super) first_page: Mutex<Option<Answer>>,
}

impl Client {
    pub async fn connect(
        endpoint: &Endpoint,
        settings: &Settings,
        front: &Front,
        reporter: &Reporter,
    ) -> Result<Client, Failure> {
        let mut background = JoinSet::new();
        let open = |background: &mut JoinSet<()>| {
            let (peer, from_server) = Peer::open(endpoint, reporter)?;
            let peer = Arc::new(peer);
            background.abort_all();
            background.spawn(question::serve_requests(peer.clone(), from_server, front.clone()));
            Ok::<_, Failure>(peer)
        };
        let mut peer = open(&mut background)?;
        if let Some(http) = peer.transport.http() {
            http.web.authenticate().await?;
        }
        let mut first_page = None;
        let opening = match endpoint {
            Endpoint::Http(address) if address.sse && settings.handshake => {
                handshake::over_event_source(&peer, settings, &mut background).await
            }
            _ => handshake::open(&peer, settings, &mut background).await,
        };
        let info = match opening? {
            Opening::Open(info) => *info,
            Opening::Plain(page) => {
                first_page = Some(page);
                ServerInfo::without_handshake(Revision::PLAIN)
            }
            Opening::DiedOfProbe => {
                reporter.remark("the server exited after server/discover; starting it again for initialize");
                peer = open(&mut background)?;
                let info = handshake::initialize(&peer, Revision::NEWEST_LEGACY, settings).await?;
                let why = "It was started again without the probe, which every 2026-07-28 client sends first.";
                let fix = format!("Answer unknown methods with -32601, or use --protocol {}.", info.revision);
                reporter.warn(Diagnosis::new("The server exits on server/discover", why, fix));
                info
            }
        };
        let _ = peer.inbox.revision.set(info.revision);
        let (settings, front) = (settings.clone(), front.clone());
        let client = Client {
            info,
            peer,
            settings,
            front,
            background: background.into(),
            renewing_session: Default::default(),
            first_page: first_page.into(),
        };
        client.start_listening();
        Ok(client)
    }

    fn start_listening(&self) {
        let peer = self.peer.clone();
        if self.info.revision == Revision::PLAIN {
            return;
        }
        if !self.info.revision.is_modern() {
            // Some servers send their questions only on this stream.
            if let Some(http) = peer.transport.http().filter(|http| !http.is_event_source()).cloned() {
                self.background.lock().spawn(async move { http.listen().await });
            }
        } else if self.info.announces_tool_changes && self.front.follows_changes {
            self.background.lock().spawn(subscribe(peer));
        }
    }

    pub(super) fn reporter(&self) -> &Reporter {
        &self.peer.reporter
    }

    pub(super) fn mirrors_headers(&self) -> bool {
        self.info.revision.is_modern() && self.peer.transport.http().is_some()
    }

    pub(super) async fn request(
        &self,
        method: &'static str,
        params: impl Fn() -> ObjectWriter,
    ) -> Result<Answer, Failure> {
        self.send(|| Request::new(self.info.revision, method, params(), Some(self.settings.connect_timeout))).await
    }

    /// Sends a request, and once more in a new session if the server has forgotten ours: then nothing has run.
    async fn send<'a>(&self, request: impl Fn() -> Request<'a>) -> Result<Answer, Failure> {
        let session = || self.peer.transport.http().and_then(|http| http.session_id());
        let used = {
            let _not_while_renewing = self.renewing_session.lock().await;
            session()
        };
        match self.peer.request(request()).await {
            Err(Failure::Http { status: 404, .. }) if used.is_some() && self.info.revision != Revision::PLAIN => {
                let renewing = self.renewing_session.lock().await;
                if session() == used {
                    handshake::initialize(&self.peer, self.info.revision, &self.settings).await?;
                    let why = "The server answered 404 to its id. A new one was opened and the request was sent in it.";
                    self.reporter().warn(Diagnosis::new("The session had expired", why, ""));
                    self.start_listening();
                    self.peer.inbox.tools_changed.notify_one();
                }
                drop(renewing);
                self.peer.request(request()).await
            }
            outcome => outcome,
        }
    }

    pub(super) fn call_request<'a>(&self, tool: &'a Tool, arguments: &str, control: &'a Control) -> Request<'a> {
        let passed_on = |object: ObjectWriter, members: &[(String, String)]| {
            members.iter().fold(object, |object, (key, json)| object.raw(key, json))
        };
        let params =
            passed_on(ObjectWriter::default().text("name", &tool.name).raw("arguments", arguments), &control.params);
        let mirrors =
            if self.mirrors_headers() { headers::mirrors(&tool.input_schema).unwrap_or_default() } else { Vec::new() };
        Request {
            name: Some(&tool.name),
            meta: passed_on(ObjectWriter::default(), &control.meta),
            mirrored: headers::mirrored(&mirrors, arguments),
            control: Some(control),
            ..Request::new(self.info.revision, "tools/call", params, Some(self.settings.call_timeout))
        }
    }

    pub fn preview_call(&self, tool: &Tool, arguments: &str) -> String {
        self.peer.preview(self.call_request(tool, arguments, &Control::default()))
    }

    pub async fn call_tool(&self, tool: &Tool, arguments: &str, control: &Control) -> Result<ToolResult, Failure> {
        let (mut state, mut responses) = (None::<String>, None::<String>);
        for _ in 0..=limits::INPUT_ROUNDS {
            let request = || {
                let mut request = self.call_request(tool, arguments, control);
                request.params = request
                    .params
                    .optional("requestState", state.as_deref())
                    .optional("inputResponses", responses.as_deref());
                request
            };
            let answer = self.send(request).await.inspect_err(|failure| {
                // The tool's mirrored arguments may have changed since it was listed.
                if failure.rpc_code() == Some(RpcError::HEADER_MISMATCH) {
                    self.peer.inbox.tools_changed.notify_one();
                }
            })?;
            let result = answer.result();
            match result
                .present("resultType")
                .filter(|_| self.info.revision.is_modern())
                .map(Json::text_or_raw)
                .as_deref()
            {
                None | Some("complete") => return self.tool_result(tool, result),
                Some("input_required") => {}
                Some(other) => return Err(invalid_result(&format!("Its resultType {other} was not offered."), result)),
            }
            state = result.present("requestState").map(|state| state.raw_text().into_owned());
            responses = match result.present("inputRequests") {
                Some(requests) => {
                    let asking = question::answer_round(requests, &self.front, self.reporter());
                    Some(control.cancel.run_until_cancelled(asking).await.ok_or(Failure::Cancelled)??)
                }
                None if state.is_some() => None,
                None => {
                    return Err(invalid_result(
                        "It requires input, but has neither inputRequests nor requestState.",
                        result,
                    ));
                }
            };
        }
        let what = format!("The server still asked for input after {} rounds", limits::INPUT_ROUNDS);
        Err(Failure::protocol(Diagnosis::new(
            what,
            "That is the limit for one call.",
            "Check that it reads inputResponses.",
        )))
    }

    fn tool_result(&self, tool: &Tool, result: Json) -> Result<ToolResult, Failure> {
        // Such a gateway may answer with bare data, and put a failure under `error`.
        if self.info.revision == Revision::PLAIN && result.get("content").map(Json::kind) != Some(Type::Array) {
            let is_error = super::says_error(result)
                || result.present("error").is_some_and(|error| !matches!(error.raw(), b"false" | b"\"\""));
            return Ok(ToolResult::of_data(None, Some(result), is_error, &super::Remarks::default()));
        }
        if result.kind() != Type::Object {
            return Err(invalid_result("A tool's result must be an object.", result));
        }
        if result.get("content").map(Json::kind) != Some(Type::Array) {
            let why = "It was shown as it is, but other clients may refuse it.";
            self.reporter().breach(
                Breach::Protocol,
                Diagnosis::new(
                    format!("The result of {} has no content list", tool.name),
                    why,
                    r#"Return {"content":[…]}."#,
                ),
            );
        }
        Ok(ToolResult::read(result))
    }

    /// Waits until the tool list may have changed, or fails with the reason why the connection has ended.
    pub async fn tools_changed(&self) -> Result<(), Failure> {
        let mut loss = self.peer.inbox.loss.subscribe();
        tokio::select! {
            biased;
            lost = loss.wait_for(Option::is_some) => Err(lost.ok().and_then(|lost| lost.clone()).unwrap_or(Failure::Disconnected)),
            () = self.peer.inbox.tools_changed.notified() => Ok(()),
        }
    }

    pub async fn close(&self) {
        self.background.lock().abort_all();
        crate::transport::Receiver::lost(&*self.peer.inbox, Failure::Disconnected);
        self.peer.transport.close().await;
    }
}

fn invalid_result(why: &str, result: Json) -> Failure {
    let evidence = crate::text::excerpt_bytes(result.raw(), 500);
    Failure::protocol(Diagnosis::new("The result is not valid", why, "Correct the server.").with_evidence(evidence))
}

/// Keeps a subscription to tool changes open, until the server ends or refuses it.
async fn subscribe(peer: Arc<Peer>) {
    let mut tries = 0;
    let failure = loop {
        let params = ObjectWriter::default().raw("notifications", r#"{"toolsListChanged":true}"#);
        let opened = Instant::now();
        match peer.request(Request::new(Revision::MODERN, "subscriptions/listen", params, None)).await {
            Ok(_) | Err(Failure::Cancelled) => {
                return peer.reporter.remark("the server ended its notices of tool changes");
            }
            Err(Failure::Exited { .. } | Failure::Disconnected) => return,
            Err(failure @ Failure::Rpc(_)) => break failure,
            Err(failure) => {
                tries = if opened.elapsed() > 10 * RESUBSCRIBE_DELAY { 1 } else { tries + 1 };
                if tries > RESUBSCRIBE_TRIES {
                    break failure;
                }
            }
        }
        tokio::time::sleep(RESUBSCRIBE_DELAY * (1 << tries) / 2).await;
        // A notice may have been missed meanwhile.
        peer.inbox.tools_changed.notify_one();
    };
    let why = format!("subscriptions/listen failed: {}.", failure.diagnosis().what);
    peer.reporter.warn(Diagnosis::new("Changes to the tool list will be missed", why, "Refresh the list by hand."));
}
