//! A client's call: finding the tool, asking for confirmation, and passing request and result on unchanged.

use std::collections::VecDeque;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::session::{Request, Session, is_accepted, offers_forms};
use super::{Outgoing, Refusal, notification, random_id};
use crate::catalog::Tool;
use crate::diagnose::{Failure, RpcError};
use crate::form::Arguments;
use crate::json::{self, Index, Json, ObjectWriter, Type};
use crate::mcp::{Control, META, Progress, envelope};
use crate::text;
use crate::workspace::Phase;

const OPEN_CONFIRMATIONS: usize = 1_000;
const SHOWN_ARGUMENT_CHARS: usize = 2_000;
const CONFIRMATION: &str = "confirmation";
/// The members of `params` that are between the client and us.
const OUR_PARAMS: [&str; 6] = ["name", "arguments", "_meta", "requestState", "inputResponses", "task"];

/// Confirmations that modern clients have been asked for: each state, and a digest of the call that it is good for.
/// A modern client has no session, so they are the process's.
static ASKED: Mutex<VecDeque<(String, String)>> = Mutex::new(VecDeque::new());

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
        if let Consent::Withheld(result) = self.consent(request, &name, tool, &arguments).await? {
            return Ok(result);
        }
        let (calling, monitor) = {
            let workspace = self.gateway.workspace.lock();
            // Nothing has been sent yet, so a server that has died can safely be started for this call.
            workspace
                .server(&tool.server)
                .filter(|server| matches!(server.state().phase, Phase::Failed(_)))
                .inspect(|server| server.restart());
            (
                workspace.call(tool.clone(), Arguments::relayed(&tool.input_schema, &arguments), control(request)),
                workspace.monitor.clone(),
            )
        };
        match calling.await.result {
            Ok(result) => Ok(passed_back(request, &result.raw)),
            Err(Failure::Rpc(error)) if error.code.is_some() => {
                Err(Refusal { code: 0, json: json::compact(&error.raw) })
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

    async fn consent(&self, request: &Request, name: &str, tool: &Tool, arguments: &str) -> Result<Consent, Refusal> {
        let question = self.confirmations.lock().question(tool, self.gateway.workspace.lock().curation());
        let Some(question) = question else { return Ok(Consent::Given) };
        let can_ask = if request.is_modern() {
            offers_forms(request.meta("clientCapabilities"))
        } else {
            self.can_ask.load(Ordering::Relaxed)
        };
        if !can_ask {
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
        let accepted = if request.is_modern() {
            let mut sorted =
                Index::parse(arguments.to_owned()).map(|index| index.root().to_value()).unwrap_or_default();
            sorted.sort_all_objects();
            let call = crate::config::digest(&serde_json::json!([tool.urn(), sorted]));
            let reply = request.params().get("inputResponses").and_then(|replies| replies.get(CONFIRMATION));
            if reply.is_none() || !redeem(request.params().text_of("requestState").as_deref(), &call) {
                return input_required(request, &params, call).map(Consent::Withheld);
            }
            is_accepted(reply)
        } else {
            self.ask(request, &params).await?
        };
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

    async fn ask(&self, request: &Request, params: &str) -> Result<bool, Refusal> {
        let (id, (reply, replied)) = (json::quote(&random_id()?), oneshot::channel());
        self.asked.lock().insert(id.clone(), reply);
        let _ = request.sink.send(Outgoing::Aside(
            envelope().raw("id", &id).text("method", "elicitation/create").raw("params", params).finish(),
        ));
        let accepted = tokio::select! {
            accepted = replied => accepted.unwrap_or(false),
            () = request.sink.closed() => false,
            () = request.cancel.cancelled() => {
                let _ = request.sink.send(notification("notifications/cancelled", ObjectWriter::default().raw("requestId", &id)));
                false
            }
        };
        self.asked.lock().remove(&id);
        Ok(accepted)
    }
}

/// Whether `state` was given out for this very call. It is good once.
fn redeem(state: Option<&str>, call: &str) -> bool {
    let mut asked = ASKED.lock();
    asked
        .iter()
        .position(|(given, good_for)| Some(given.as_str()) == state && good_for == call)
        .and_then(|at| asked.remove(at))
        .is_some()
}

fn input_required(request: &Request, params: &str, call: String) -> Result<String, Refusal> {
    let (state, mut asked) = (random_id()?, ASKED.lock());
    asked.push_front((state.clone(), call));
    asked.truncate(OPEN_CONFIRMATIONS);
    let question = ObjectWriter::default().text("method", "elicitation/create").raw("params", params).finish();
    let requests = ObjectWriter::default().raw(CONFIRMATION, &question).finish();
    Ok(request
        .result(ObjectWriter::default().raw("inputRequests", &requests).text("requestState", &state), "input_required"))
}

fn control(request: &Request) -> Control {
    let (params, sink) = (request.params(), request.sink.clone());
    let token =
        params.get("_meta").and_then(|meta| meta.present("progressToken")).map(|token| json::compact(token.raw()));
    let on_progress = move |progress: Progress| {
        let Some(token) = &token else { return };
        let number = |number: f64| number.is_finite().then(|| number.to_string());
        let params =
            ObjectWriter::default().raw("progressToken", token).optional("progress", number(progress.done).as_deref());
        let params = params
            .optional("total", progress.total.and_then(number).as_deref())
            .optional("message", progress.message.as_deref().map(json::quote).as_deref());
        let _ = sink.send(notification("notifications/progress", params));
    };
    Control {
        cancel: request.cancel.clone(),
        on_progress: std::sync::Arc::new(on_progress),
        params: members(Some(params), |key| !OUR_PARAMS.contains(&key)),
        meta: members(params.get("_meta"), |key| key != "progressToken" && !key.starts_with(META)),
        ..Control::default()
    }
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
