//! A connected MCP server, whichever era it speaks.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::task::JoinSet;

use super::answering::{self, Asker};
use super::handshake::{self, Opening};
use super::peer::{Answer, Peer, Request};
use super::{Control, Front, Revision, ServerInfo, Settings, ToolResult, headers, listening};
use crate::catalog::{Sort, Tool};
use crate::diagnose::{Breach, Diagnosis, Failure, RpcError};
use crate::json::{Json, ObjectWriter, Type};
use crate::limits;
use crate::monitor::Reporter;
use crate::transport::Endpoint;

pub struct Client {
    pub info: ServerInfo,
    pub(super) peer: Arc<Peer>,
    pub(super) settings: Settings,
    front: Front,
    /// Ends with the client.
    background: Mutex<JoinSet<()>>,
    renewing_session: tokio::sync::Mutex<()>,
    /// Tells that there is a new session.
    pub(super) renewals: tokio::sync::watch::Sender<()>,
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
            let (peer, from_server) = Peer::open(endpoint, settings, reporter)?;
            let peer = Arc::new(peer);
            background.abort_all();
            background.spawn(answering::serve_requests(peer.clone(), from_server, front.clone()));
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
        let mut info = match opening? {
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
        info.facts.extend(peer.transport.http().and_then(|http| http.web.login()).map(|login| ("Credential", login)));
        let (settings, front) = (settings.clone(), front.clone());
        let client = Client {
            info,
            peer,
            settings,
            front,
            background: background.into(),
            renewing_session: Default::default(),
            renewals: Default::default(),
            first_page: first_page.into(),
        };
        client.start_listening();
        client.ask_for_logs().await;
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
                self.background.lock().spawn(http.listen());
            }
            return;
        }
        let shown = ["tools", "resources", "prompts"].into_iter().take(if self.front.shows_offerings { 3 } else { 1 });
        let announced = shown.filter(|list| self.front.follows_changes && self.info.declares(&[list, "listChanged"]));
        let wanted =
            announced.fold(ObjectWriter::default(), |wanted, list| wanted.raw(&format!("{list}ListChanged"), "true"));
        if !wanted.is_empty() {
            self.background.lock().spawn(listening::follow_lists(peer, wanted.finish()));
        }
    }

    /// A modern server learns it from each call.
    pub async fn set_log_level(&self, level: &'static str) -> Result<(), Failure> {
        *self.peer.offer.log_level.lock() = Some(level);
        if self.info.revision.is_modern() {
            return Ok(());
        }
        if !self.info.declares(&["logging"]) {
            return Err(Failure::config(Diagnosis::new(
                "The server has no log level",
                "It does not declare logging.",
                "",
            )));
        }
        let params = ObjectWriter::default().text("level", level);
        self.peer
            .request(Request::new(self.info.revision, "logging/setLevel", params, Some(self.settings.connect_timeout)))
            .await
            .map(drop)
    }

    async fn ask_for_logs(&self) {
        let level = *self.peer.offer.log_level.lock();
        if let Some(level) = level
            && let Err(failure) = self.set_log_level(level).await
        {
            self.reporter().remark(&format!("the log level was not set: {}", failure.diagnosis().what));
        }
    }

    pub(super) fn asker(&self, control: &Control) -> Asker<'_> {
        Asker { peer: &self.peer, front: &self.front, relay: control.relay.clone() }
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
    pub(super) async fn send<'a>(&self, request: impl Fn() -> Request<'a>) -> Result<Answer, Failure> {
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
                    self.ask_for_logs().await;
                    self.renewals.send_replace(());
                    self.peer.inbox.tools_changed.notify_one();
                }
                drop(renewing);
                self.peer.request(request()).await
            }
            outcome => outcome,
        }
    }

    /// Gives the way to make the request, since it may be sent more than once.
    pub(super) fn call_request<'a>(
        &'a self,
        tool: &'a Tool,
        arguments: &'a str,
        control: &'a Control,
    ) -> Result<impl Fn() -> Request<'a>, Failure> {
        let asking = tool.sort.asking(tool.id(), arguments).map_err(|why| Failure::unusable(why, ""))?;
        let passed_on = |object: ObjectWriter, members: &[(String, String)]| {
            members.iter().fold(object, |object, (key, json)| object.raw(key, json))
        };
        let params =
            passed_on(asking.params, &control.params).optional("task", self.asks_for_task(tool).then_some("{}"));
        let mirrors =
            if self.mirrors_headers() { headers::mirrors(&tool.input_schema).unwrap_or_default() } else { Vec::new() };
        Ok(move || Request {
            name: Some(asking.subject.clone()),
            meta: passed_on(ObjectWriter::default(), &control.meta),
            mirrored: headers::mirrored(&mirrors, arguments),
            control: Some(control),
            ..Request::new(self.info.revision, asking.method, params.clone(), Some(self.settings.call_timeout))
        })
    }

    pub fn preview_call(&self, tool: &Tool, arguments: &str) -> Result<String, Failure> {
        Ok(self.peer.preview(self.call_request(tool, arguments, &Control::default())?()))
    }

    /// Calls a tool, reads a resource or gets a prompt.
    pub async fn call_tool(&self, tool: &Tool, arguments: &str, control: &Control) -> Result<ToolResult, Failure> {
        let (mut state, mut responses, first) =
            (None::<String>, None::<String>, self.call_request(tool, arguments, control)?);
        control.relay.iter().filter(|_| !self.info.revision.is_modern()).for_each(|relay| self.peer.add_relay(relay));
        let asker = self.asker(control);
        if let Some(http) = self.peer.transport.http() {
            http.wait_for_stream().await;
        }
        for _ in 0..=limits::INPUT_ROUNDS {
            let request = || {
                let mut request = first();
                request.params = request
                    .params
                    .optional("requestState", state.as_deref())
                    .optional("inputResponses", responses.as_deref());
                request
            };
            let answer = match self.send(request).await {
                Err(Failure::Rpc(error)) if error.code == Some(RpcError::VISIT_FIRST) => {
                    match control
                        .cancel
                        .run_until_cancelled(asker.visit_first(&error))
                        .await
                        .ok_or(Failure::Cancelled)?
                    {
                        true => continue,
                        false => return Err(Failure::Rpc(error)),
                    }
                }
                // The tool's mirrored arguments may have changed since it was listed.
                Err(failure) if failure.rpc_code() == Some(RpcError::HEADER_MISMATCH) => {
                    self.peer.inbox.tools_changed.notify_one();
                    return Err(failure);
                }
                outcome => outcome?,
            };
            let result = answer.result();
            match result
                .present("resultType")
                .filter(|_| self.info.revision.is_modern())
                .map(Json::text_or_raw)
                .as_deref()
            {
                None if let Some(task) = result.present("task").filter(|_| self.asks_for_task(tool)) => {
                    return self.see_task_through(tool, task, control).await;
                }
                Some("task") => return self.see_task_through(tool, result, control).await,
                None | Some("complete") => return self.tool_result(tool, result),
                Some("input_required") => {}
                Some(other) => return Err(invalid_result(&format!("Its resultType {other} was not offered."), result)),
            }
            state = result.present("requestState").map(|state| state.raw_text().into_owned());
            responses = match result.present("inputRequests") {
                Some(requests) => {
                    let asking = asker.answer_round(requests.children().collect());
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

    pub(super) fn tool_result(&self, tool: &Tool, result: Json) -> Result<ToolResult, Failure> {
        // Such a gateway may answer with bare data, and put a failure under `error`.
        if self.info.revision == Revision::PLAIN && result.get("content").map(Json::kind) != Some(Type::Array) {
            let is_error = super::says_error(result) || result.present("error").is_some_and(Json::says_something);
            return Ok(ToolResult::of_data(None, Some(result), is_error, &super::Remarks::default()));
        }
        if result.kind() != Type::Object {
            return Err(invalid_result("A tool's result must be an object.", result));
        }
        let list = match tool.sort {
            Sort::Tool => "content",
            Sort::Prompt => "messages",
            Sort::Resource | Sort::Template => "contents",
        };
        if result.get(list).map(Json::kind) != Some(Type::Array) {
            let why = "It was shown as it is, but other clients may refuse it.";
            self.reporter().breach(
                Breach::Protocol,
                Diagnosis::new(
                    format!("The result of {} has no {list} list", tool.name),
                    why,
                    format!(r#"Return {{"{list}":[…]}}."#),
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

pub(super) fn invalid_result(why: &str, result: Json) -> Failure {
    let evidence = crate::text::excerpt_bytes(result.raw(), 500);
    Failure::protocol(Diagnosis::new("The result is not valid", why, "Correct the server.").with_evidence(evidence))
}
