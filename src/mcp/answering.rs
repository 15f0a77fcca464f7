//! What servers ask of us, as a request of its own or inside an input round: elicitation, sampling and roots.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::future::{AbortHandle, Abortable};
use futures_util::stream::FuturesUnordered;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::inbox::{FromServer, Signal};
use super::peer::Peer;
use super::{Front, META, Reply, Topic};
use crate::diagnose::{Breach, Diagnosis, Failure, RpcError};
use crate::json::{Index, Json, ObjectWriter};
use crate::wire::{ExchangeId, Status};

const OPEN_QUESTIONS: usize = 16;
/// The specification's code for a request that the user has refused.
const REFUSED: i64 = -1;

/// A result, or the code and message of a refusal.
pub type Response = Result<String, (i64, String)>;

/// Where a call's questions go instead of to our user: to the client that we make the call for.
#[derive(Clone)]
pub struct Relay {
    /// The same for all calls of one client.
    pub client: usize,
    pub capabilities: Value,
    pub requests: mpsc::UnboundedSender<Relayed>,
}

pub struct Relayed {
    pub method: String,
    pub params: String,
    pub response: oneshot::Sender<Response>,
}

impl Relay {
    fn offers(&self, method: &str, is_url: bool) -> bool {
        match (method, &self.capabilities["elicitation"]) {
            ("elicitation/create", modes) if is_url => !modes["url"].is_null(),
            // An empty one means forms.
            ("elicitation/create", modes) => modes.is_object() && (!modes["form"].is_null() || modes["url"].is_null()),
            _ => self.capabilities[method.split('/').next().unwrap_or_default()].is_object(),
        }
    }

    pub fn offers_forms(&self) -> bool {
        self.offers("elicitation/create", false)
    }

    async fn pass_on(&self, method: &str, params: Option<Json<'_>>) -> Response {
        let (params, (response, responded)) =
            (ObjectWriter::copy_of(params, &["_meta", "task"]).finish(), oneshot::channel());
        let _ = self.requests.send(Relayed { method: method.into(), params, response });
        responded.await.unwrap_or(Err((REFUSED, "The client gave no answer".into())))
    }
}

pub struct Asker<'a> {
    pub peer: &'a Peer,
    pub front: &'a Front,
    pub relay: Option<Relay>,
}

fn is_url_mode(params: Option<Json>) -> bool {
    params.and_then(|params| params.text_of("mode")).as_deref() == Some("url")
}

impl Asker<'_> {
    async fn ask(&self, message: &str, topic: Topic) -> Reply {
        self.front.ask(&self.peer.reporter, message, topic).await
    }

    async fn elicit(&self, params: Json<'_>) -> Response {
        let invalid = |why: String| (RpcError::INVALID_PARAMS, why);
        let topic = match params.text_of("mode").as_deref() {
            None | Some("form") => {
                Topic::Form(params.get("requestedSchema").map_or(Bytes::from_static(b"{}"), Json::shared))
            }
            Some("url") => {
                let url = params.text_of("url").and_then(|url| crate::config::http_url(&url));
                Topic::Visit(url.ok_or_else(|| invalid("url must be an http or https address".into()))?)
            }
            Some(mode) => return Err(invalid(format!("{mode} elicitation was not offered"))),
        };
        let action = |word| ObjectWriter::default().text("action", word);
        Ok(match self.ask(&params.text_of("message").unwrap_or_default(), topic).await {
            Reply::Accept(content) => action("accept").raw("content", content.disclose(&self.peer.reporter.monitor)),
            Reply::Consent => action("accept"),
            Reply::Decline => action("decline"),
            Reply::Cancel | Reply::Text(_) => action("cancel"),
        }
        .finish())
    }

    async fn sample(&self, params: Json<'_>) -> Response {
        if params.present("tools").is_some() {
            return Err((RpcError::INVALID_PARAMS, "sampling with tools was not offered".into()));
        }
        let Reply::Accept(typed) =
            self.ask("It wants a model's answer to this.", Topic::Sampling(params.shared())).await
        else {
            return Err((REFUSED, "The user refused the sampling request".into()));
        };
        let typed: Value = serde_json::from_str(typed.json()).unwrap_or_default();
        let or = |key: &str, usual: &'static str| typed[key].as_str().unwrap_or(usual);
        let content = json!({"type": "text", "text": or("text", "")});
        Ok(json!({"role": "assistant", "content": content, "model": or("model", "human"), "stopReason": or("stopReason", "endTurn")}).to_string())
    }

    async fn answer(&self, request: Json<'_>) -> Response {
        let (method, params) = (request.text_of("method").unwrap_or_default(), request.get("params"));
        match (&*method, &self.relay, &self.peer.offer.roots) {
            ("ping", ..) => Ok("{}".into()),
            ("roots/list", _, Some(roots)) => Ok(json!({"roots": roots}).to_string()),
            (_, Some(relay), _) if relay.offers(&method, is_url_mode(params)) => relay.pass_on(&method, params).await,
            ("elicitation/create", ..) => self.elicit(params.unwrap_or(request)).await,
            ("sampling/createMessage", ..) => self.sample(params.unwrap_or(request)).await,
            ("roots/list", ..) => {
                Err((RpcError::METHOD_NOT_FOUND, "roots/list was not offered, as the entry has no roots".into()))
            }
            _ => Err((RpcError::METHOD_NOT_FOUND, format!("{method} was not offered"))),
        }
    }

    /// Consent is not completion, so the user says when to go on.
    async fn wait_for_return(&self) -> Result<(), Failure> {
        match self.ask("When you have finished in the browser, the call is sent again.", Topic::Visited).await {
            Reply::Consent => Ok(()),
            _ => Err(Failure::Cancelled),
        }
    }

    /// The `inputResponses` for some `inputRequests`.
    pub async fn answer_round(&self, requests: Vec<Json<'_>>) -> Result<String, Failure> {
        let (mut responses, mut has_visited) = (ObjectWriter::default(), false);
        for request in requests {
            let (Some(key), Ok(request)) = (request.key(), Index::shallow(request.shared(), 2)) else { continue };
            let result = self.answer(request.root()).await.map_err(|(code, refusal)| match code {
                REFUSED => Failure::Cancelled.explained(Diagnosis::new(
                    refusal,
                    "This revision has no way to say so, so the call ends here.",
                    "",
                )),
                _ => {
                    let fix = "A server may ask only for what the request's clientCapabilities offer.";
                    Failure::protocol(Diagnosis::new(
                        "The server asked for input that cannot be given",
                        refusal + ".",
                        fix,
                    ))
                }
            })?;
            has_visited |=
                self.relay.is_none() && is_url_mode(request.root().get("params")) && result.contains("accept");
            responses.push(&key, &result);
        }
        if has_visited {
            self.wait_for_return().await?;
        }
        Ok(responses.finish())
    }

    /// For the error by which a 2025-11-25 server wants addresses visited first. Tells whether to send the call again.
    pub async fn visit_first(&self, error: &RpcError) -> bool {
        let Ok(error) = Index::shallow(error.raw.clone(), 4) else { return false };
        let visits: Vec<_> = error
            .root()
            .get("data")
            .and_then(|data| data.get("elicitations"))
            .into_iter()
            .flat_map(Json::items)
            .collect();
        for visit in &visits {
            if self.relay.is_some()
                || !is_url_mode(Some(*visit))
                || !self.elicit(*visit).await.is_ok_and(|result| result.contains("accept"))
            {
                return false;
            }
        }
        !visits.is_empty() && self.wait_for_return().await.is_ok()
    }
}

/// Answers every request of an `initialize`-era server, for as long as the connection lasts.
pub async fn serve_requests(peer: Arc<Peer>, mut incoming: mpsc::Receiver<FromServer>, front: Front) {
    let mut open: HashMap<Bytes, AbortHandle> = HashMap::new();
    let mut answering = FuturesUnordered::new();
    loop {
        tokio::select! {
            Some(id) = answering.next() => {
                open.remove(&id);
                peer.inbox.tell_all(|| Signal::Asking(!open.is_empty()));
            }
            received = incoming.recv(), if answering.len() < OPEN_QUESTIONS => match received {
                Some(FromServer::Request { message, exchange }) => {
                    let id = message.root().get("id").map(Json::shared).unwrap_or_default();
                    if !matches!(message.root().text_of("method").as_deref(), Some("elicitation/create" | "sampling/createMessage")) {
                        respond(&peer, &message, exchange, &front).await;
                        continue;
                    }
                    let (withdraw, registration) = AbortHandle::new_pair();
                    open.insert(id.clone(), withdraw);
                    peer.inbox.tell_all(|| Signal::Asking(true));
                    let (peer, front) = (&peer, &front);
                    answering.push(async move {
                        let _ = Abortable::new(respond(peer, &message, exchange, front), registration).await;
                        peer.reporter.close(exchange, Status::Cancelled);
                        id
                    });
                }
                Some(FromServer::Withdrawn { id }) => open.get(&id).into_iter().for_each(AbortHandle::abort),
                None => return,
            },
        }
    }
}

async fn respond(peer: &Peer, request: &Index, exchange: ExchangeId, front: &Front) {
    if peer.inbox.revision.get().is_some_and(|revision| revision.is_modern()) {
        let why = "In 2026-07-28 only the client sends requests, so it was not answered.";
        peer.reporter.breach(
            Breach::Protocol,
            Diagnosis::new("The server sent a request", why, "Return an input_required result."),
        );
        return peer.reporter.close(exchange, Status::Failed);
    }
    let outcome = Asker { peer, front, relay: peer.only_relay() }.answer(request.root()).await;
    let error = |(code, message): (i64, String)| {
        ObjectWriter::default().raw("code", &code.to_string()).text("message", &message).finish()
    };
    // An answer names the task that its request named.
    let related = format!("{META}related-task");
    let task = request.root().get("params").and_then(|params| params.get("_meta")?.get(&related));
    let tagged = |result: String| match task.zip(Index::shallow(result.clone(), 1).ok()) {
        Some((task, result)) => {
            let meta = ObjectWriter::default().raw(&related, &crate::json::compact(task.raw())).finish();
            ObjectWriter::copy_of(Some(result.root()), &["_meta"]).raw("_meta", &meta).finish()
        }
        None => result,
    };
    let id = request.root().get("id").map(Json::raw_text).unwrap_or_default();
    peer.respond(&id, exchange, outcome.map(tagged).map_err(error)).await;
}
