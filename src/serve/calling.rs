//! A client's call: finding the tool, asking for confirmation, and passing request and result on unchanged.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::relaying::{Passed, Passing, Round};
use super::session::{Request, Session, askable};
use super::{Refusal, notification};
use crate::catalog::Tool;
use crate::diagnose::{Failure, RpcError};
use crate::form::Arguments;
use crate::json::{self, Index, Json, ObjectWriter, Type};
use crate::mcp::{Control, META, Progress, Relay};
use crate::text;
use crate::workspace::Phase;

const SHOWN_ARGUMENT_CHARS: usize = 2_000;

/// The members of `params` that are between the client and us.
const OUR_PARAMS: [&str; 6] = ["name", "arguments", "_meta", "requestState", "inputResponses", "task"];

struct Call<'a> {
    request: &'a Request,
    /// As the client knows the tool.
    name: &'a str,
    tool: &'a Arc<Tool>,
    arguments: &'a str,
}

enum Consent {
    Given,
    /// The result that ends the call instead.
    Withheld(String),
}

fn tool_error(request: &Request, message: &str) -> String {
    let content = format!("[{}]", ObjectWriter::default().text("type", "text").text("text", message).finish());
    request.result(ObjectWriter::default().raw("content", &content).raw("isError", "true"), "complete")
}

fn members(object: Option<Json>, passes: impl Fn(&str) -> bool) -> Vec<(String, String)> {
    let member =
        |member: Json| Some((member.key().filter(|key| passes(key))?.into_owned(), json::compact(member.raw())));
    object.into_iter().flat_map(Json::children).filter_map(member).collect()
}

impl Session {
    pub(super) async fn call(&self, request: &Request) -> Result<String, Refusal> {
        let (params, invalid) = (request.params(), |message: &str| Refusal::new(RpcError::INVALID_PARAMS, message));
        let name = params.text_of("name").ok_or_else(|| invalid("The call names no tool"))?;
        // Not before the servers have started: a later one may turn the name into a prefixed one.
        let offer = self.gateway.settled_offer().await;
        let tool = offer
            .tool(&name)
            .filter(|tool| tool.has_any_tag(&request.tags))
            .ok_or_else(|| invalid(&format!("Unknown tool: {}", text::excerpt(&name, 200))))?;
        let arguments = params.present("arguments").map_or("{}".into(), |arguments| json::compact(arguments.raw()));
        if Type::of(arguments.as_bytes()) != Type::Object {
            return Err(invalid("The arguments must be an object"));
        }
        let digest = || {
            let sorted = Index::parse(arguments.clone()).map(|index| json::sorted(index.root())).unwrap_or_default();
            crate::config::digest(&serde_json::json!([tool.urn(), sorted]))
        };
        let passing = match request.answered_round(digest) {
            Some((Round::Upstream(passing, response), reply)) => {
                *passing.reporting.lock() = reporting(request);
                let _ = response.send(Ok(json::compact(reply.raw())));
                passing
            }
            confirmation => {
                let (requests, questions) = mpsc::unbounded_channel();
                let capabilities = if request.is_modern() {
                    askable(request.meta("clientCapabilities"))
                } else {
                    self.capabilities.lock().clone()
                };
                let relay = Relay { client: self.number, capabilities, requests };
                let call = Call { request, name: &name, tool, arguments: &arguments };
                if let Consent::Withheld(result) =
                    self.consent(&call, &relay, confirmation.map(|(_, reply)| reply), digest).await?
                {
                    return Ok(result);
                }
                self.pass_on(&call, relay, questions)
            }
        };
        let result = match self.see_through(request, passing, digest).await? {
            Passed::Ended(result) => result,
            Passed::Asking(round) => return Ok(round),
        };
        let monitor = self.gateway.workspace.lock().monitor.clone();
        match result {
            Ok(result) => Ok(passed_back(request, &monitor.secrets().mask_issued(&result.raw))),
            Err(Failure::Rpc(error)) if error.code.is_some() => {
                // The other codes that have an HTTP status are about our own request, and not about this one.
                Err(Refusal {
                    code: error.code.filter(|code| *code == RpcError::MISSING_CAPABILITY).unwrap_or(0),
                    json: json::compact(&error.raw),
                })
            }
            // The evidence, such as stderr, is the operator's business and stays in our own log.
            Err(failure) => Ok(tool_error(
                request,
                &monitor.secrets().mask_text(&format!(
                    "{}: {}{}",
                    tool.server,
                    failure.diagnosis().what,
                    if let Failure::Explained(both) = &failure { format!(". {}", both.1.fix) } else { String::new() }
                )),
            )),
        }
    }

    fn pass_on(
        &self,
        &Call { request, tool, arguments, .. }: &Call,
        relay: Relay,
        questions: mpsc::UnboundedReceiver<crate::mcp::Relayed>,
    ) -> Passing {
        let (params, reporting) = (request.params(), Arc::new(Mutex::new(reporting(request))));
        let to_client = reporting.clone();
        let control = Control {
            on_progress: Arc::new(move |progress| to_client.lock()(progress)),
            params: members(Some(params), |key| !OUR_PARAMS.contains(&key)),
            meta: members(params.get("_meta"), |key| key != "progressToken" && !key.starts_with(META)),
            relay: Some(relay),
            ..Control::default()
        };
        let (cancel, workspace) = (control.cancel.clone().drop_guard(), self.gateway.workspace.lock());
        // Nothing has been sent yet, so a server that has died can safely be started for this call.
        workspace
            .server(&tool.server)
            .filter(|server| matches!(server.state().phase, Phase::Failed(_)))
            .inspect(|server| server.restart());
        let is_resumable = workspace.source_of(&tool.server).is_ok_and(|source| source.info().keeps_runs);
        let calling = workspace.call(tool.clone(), Arguments::relayed(&tool.input_schema, arguments), control);
        Passing { result: Box::pin(async { calling.await.result }), questions, reporting, cancel, is_resumable }
    }

    /// `reply` is a modern client's answer to our question about this very call.
    async fn consent(
        &self,
        &Call { request, name, tool, arguments }: &Call<'_>,
        relay: &Relay,
        reply: Option<Json<'_>>,
        digest: impl Fn() -> String,
    ) -> Result<Consent, Refusal> {
        let question = self.confirmations.lock().question(tool, self.gateway.workspace.lock().curation());
        let Some(question) = question else { return Ok(Consent::Given) };
        if !relay.offers_forms() {
            let why = format!(
                "{name} was not called: it needs the user's confirmation, and this client does not support elicitation."
            );
            return Ok(Consent::Withheld(tool_error(request, &why)));
        }
        let message =
            format!("{question}\n\n{name} {}", text::excerpt(&tool.masked_arguments(arguments), SHOWN_ARGUMENT_CHARS));
        let params = ObjectWriter::default()
            .text("message", &message)
            .raw("requestedSchema", r#"{"type":"object","properties":{}}"#)
            .finish();
        let reply = match reply {
            Some(reply) => Ok(reply.raw_text().into()),
            None if request.is_modern() => {
                return request
                    .begin_round("elicitation/create", &params, digest(), Round::Confirmation)
                    .map(Consent::Withheld);
            }
            None => self.ask(request, "elicitation/create", &params).await?,
        };
        let accepted = reply
            .ok()
            .and_then(|reply| Index::shallow(reply, 1).ok())
            .is_some_and(|reply| reply.root().text_of("action").as_deref() == Some("accept"));
        if !accepted {
            return Ok(Consent::Withheld(tool_error(
                request,
                &format!("{name} was not called: the user did not confirm it."),
            )));
        }
        if !self.gateway.offer().tool(name).is_some_and(|now| now.is(tool) && now.has_any_tag(&request.tags)) {
            return Ok(Consent::Withheld(tool_error(
                request,
                &format!("{name} was not called: it is no longer offered."),
            )));
        }
        self.confirmations.lock().agree(tool);
        Ok(Consent::Given)
    }
}

fn reporting(request: &Request) -> Box<dyn Fn(Progress) + Send> {
    let (params, sink) = (request.params(), request.sink.clone());
    let token =
        params.get("_meta").and_then(|meta| meta.present("progressToken")).map(|token| json::compact(token.raw()));
    Box::new(move |progress: Progress| {
        let Some(token) = &token else { return };
        let number = |number: f64| number.is_finite().then(|| number.to_string());
        let params =
            ObjectWriter::default().raw("progressToken", token).optional("progress", number(progress.done).as_deref());
        let params = params
            .optional("total", progress.total.and_then(number).as_deref())
            .optional("message", progress.message.as_deref().map(json::quote).as_deref());
        let _ = sink.send(notification("notifications/progress", params));
    })
}

/// The upstream result, on one line, with the `resultType` that a modern client needs and an older server lacks.
fn passed_back(request: &Request, result: &bytes::Bytes) -> String {
    let mut json = if memchr::memchr2(b'\n', b'\r', result).is_some() {
        json::compact(result)
    } else {
        String::from_utf8_lossy(result).into_owned()
    };
    if let Some(index) = request
        .is_modern()
        .then(|| Index::shallow(result.clone(), 1).ok())
        .flatten()
        .filter(|index| index.root().get("resultType").is_none())
    {
        json.pop();
        json.push_str(if index.root().has_children() {
            r#","resultType":"complete"}"#
        } else {
            r#""resultType":"complete"}"#
        });
    }
    json
}
