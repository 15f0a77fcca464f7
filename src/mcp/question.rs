//! Form elicitation: a server's question to the user, as a request of its own or inside an input round.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::future::{AbortHandle, Abortable};
use futures_util::stream::FuturesUnordered;
use tokio::sync::{mpsc, oneshot};

use super::Front;
use super::inbox::{FromServer, Signal};
use super::peer::Peer;
use crate::config::Input;
use crate::diagnose::{Breach, Diagnosis, Failure, RpcError};
use crate::form::Arguments;
use crate::json::{Index, Json, ObjectWriter};
use crate::monitor::Reporter;
use crate::wire::{ExchangeId, Status};

const OPEN_QUESTIONS: usize = 16;

pub struct Question {
    pub server: Arc<str>,
    pub message: String,
    pub schema: Bytes,
    /// Not empty if it is the server's definition that asks, and not the server.
    pub inputs: Vec<Input>,
    /// Closed if the question has been withdrawn. Dropping it counts as dismissing the question.
    pub reply: oneshot::Sender<Reply>,
}

pub enum Reply {
    Accept(Arguments),
    Decline,
    Cancel,
}

/// Our result for something that a server asks, or the code and message of our refusal.
async fn answer(request: Json<'_>, front: &Front, reporter: &Reporter) -> Result<String, (i64, String)> {
    let method = request.text_of("method").unwrap_or_default();
    let params = request.get("params").unwrap_or(request);
    match (&*method, params.text_of("mode").as_deref()) {
        ("ping", _) => return Ok("{}".into()),
        ("elicitation/create", None | Some("form")) => {}
        ("elicitation/create", Some(mode)) => {
            return Err((RpcError::INVALID_PARAMS, format!("{mode} elicitation was not offered")));
        }
        _ => return Err((RpcError::METHOD_NOT_FOUND, format!("{method} was not offered"))),
    }
    let (reply, replied) = oneshot::channel();
    let message = params.text_of("message").unwrap_or_default().into_owned();
    let schema = params.get("requestedSchema").map_or(Bytes::from_static(b"{}"), Json::shared);
    let _ = front
        .questions
        .send(Question { server: reporter.server.clone(), message, schema, inputs: Vec::new(), reply })
        .await;
    reporter.monitor.announce_change();
    let result = ObjectWriter::default();
    let result = match replied.await.unwrap_or(Reply::Cancel) {
        Reply::Accept(content) => result.text("action", "accept").raw("content", content.disclose(&reporter.monitor)),
        Reply::Decline => result.text("action", "decline"),
        Reply::Cancel => result.text("action", "cancel"),
    };
    Ok(result.finish())
}

/// The `inputResponses` for one round's `inputRequests`.
pub async fn answer_round(requests: Json<'_>, front: &Front, reporter: &Reporter) -> Result<String, Failure> {
    let mut responses = ObjectWriter::default();
    for (key, request) in
        requests.children().filter_map(|request| Some((request.key()?, request.shared()))).collect::<Vec<_>>()
    {
        let Ok(request) = Index::shallow(request, 2) else { continue };
        let result = answer(request.root(), front, reporter).await.map_err(|(_, refusal)| {
            let fix = "A server may ask only for what the request's clientCapabilities offer.";
            Failure::protocol(Diagnosis::new("The server asked for input that cannot be given", refusal + ".", fix))
        })?;
        responses.push(&key, &result);
    }
    Ok(responses.finish())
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
                    if message.root().text_of("method").as_deref() != Some("elicitation/create") {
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
    let outcome = answer(request.root(), front, &peer.reporter).await;
    let error = |(code, message): (i64, String)| {
        ObjectWriter::default().raw("code", &code.to_string()).text("message", &message).finish()
    };
    let id = request.root().get("id").map(Json::raw_text).unwrap_or_default();
    peer.respond(&id, exchange, outcome.map_err(error)).await;
}
