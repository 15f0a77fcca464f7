//! Putting a question to the client: as a request in the older revisions, and as an input round in 2026-07-28. For a
//! round, the upstream call is parked until the client comes back.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::DropGuard;

use super::session::{Request, Session};
use super::{Outgoing, Refusal, notification, random_id};
use crate::diagnose::Failure;
use crate::json::{self, Index, Json, ObjectWriter};
use crate::mcp::{Progress, Relayed, Response, ToolResult, envelope};

const OPEN_ROUNDS: usize = 1_000;
const PARKING_TIME: Duration = Duration::from_secs(600);
const KEY: &str = "question";

pub(super) type Reporting = Arc<Mutex<Box<dyn Fn(Progress) + Send>>>;

/// A call under way upstream. Dropping it cancels the call.
pub(super) struct Passing {
    pub result: BoxFuture<'static, Result<ToolResult, Failure>>,
    pub questions: mpsc::UnboundedReceiver<Relayed>,
    /// To the request that waits for it now.
    pub reporting: Reporting,
    pub cancel: DropGuard,
    /// It is a gateway's job, whose end must not be taken while nobody listens: the client will ask again.
    pub is_resumable: bool,
}

/// What an input round was about.
pub(super) enum Round {
    Confirmation,
    Upstream(Passing, oneshot::Sender<Response>),
}

/// Each with its state, and a digest of the call that it is good for. A modern client has no session, so they are the
/// process's.
static ROUNDS: Mutex<VecDeque<(String, String, Round)>> = Mutex::new(VecDeque::new());

impl Request {
    /// The `input_required` result that asks for `method`.
    pub(super) fn begin_round(
        &self,
        method: &str,
        params: &str,
        call: String,
        round: Round,
    ) -> Result<String, Refusal> {
        let (state, mut rounds) = (random_id()?, ROUNDS.lock());
        let expiring = state.clone();
        tokio::spawn(async move {
            tokio::time::sleep(PARKING_TIME).await;
            ROUNDS.lock().retain(|(state, ..)| *state != expiring);
        });
        rounds.push_front((state.clone(), call, round));
        rounds.truncate(OPEN_ROUNDS);
        let question = ObjectWriter::default().text("method", method).raw("params", params).finish();
        let requests = ObjectWriter::default().raw(KEY, &question).finish();
        Ok(self.result(
            ObjectWriter::default().raw("inputRequests", &requests).text("requestState", &state),
            "input_required",
        ))
    }

    /// The round that it answers, if that was begun for this very call, and the answer. A state is good once.
    pub(super) fn answered_round(&self, call: impl FnOnce() -> String) -> Option<(Round, Json<'_>)> {
        let (state, reply) = (self.params().text_of("requestState")?, self.params().get("inputResponses")?.get(KEY)?);
        let (call, mut rounds) = (call(), ROUNDS.lock());
        let at = rounds.iter().position(|(given, good_for, _)| *given == state && *good_for == call)?;
        Some((rounds.remove(at)?.2, reply))
    }
}

pub(super) enum Passed {
    Ended(Result<ToolResult, Failure>),
    /// The result that asks the client.
    Asking(String),
}

impl Session {
    /// Sends a request to an older client, and waits for its response.
    pub(super) async fn ask(&self, request: &Request, method: &str, params: &str) -> Result<Response, Refusal> {
        let (id, (reply, replied)) = (json::quote(&random_id()?), oneshot::channel());
        self.asked.lock().insert(id.clone(), reply);
        let _ = request
            .sink
            .send(Outgoing::Aside(envelope().raw("id", &id).text("method", method).raw("params", params).finish()));
        let response = tokio::select! {
            response = replied => response.ok(),
            () = request.sink.closed() => None,
            () = request.cancel.cancelled() => {
                let _ = request.sink.send(notification("notifications/cancelled", ObjectWriter::default().raw("requestId", &id)));
                None
            }
        };
        self.asked.lock().remove(&id);
        Ok(response.unwrap_or(Err((-1, "The client gave no answer".into()))))
    }

    /// Waits for the call's end, and passes on what its server asks meanwhile.
    pub(super) async fn see_through(
        &self,
        request: &Request,
        mut passing: Passing,
        call: impl FnOnce() -> String,
    ) -> Result<Passed, Refusal> {
        loop {
            let Relayed { method, params, response } = tokio::select! {
                result = &mut passing.result => return Ok(Passed::Ended(result)),
                Some(question) = passing.questions.recv() => question,
                () = async { tokio::select! { () = request.cancel.cancelled() => {}, () = request.sink.closed(), if passing.is_resumable => {} } } => {
                    drop(passing.cancel);
                    return Ok(Passed::Ended(passing.result.await));
                }
            };
            if request.is_modern() {
                // It must go on meanwhile, and hold nothing of a request that has been answered.
                let running = tokio::spawn(passing.result);
                passing.result = Box::pin(async { running.await.unwrap_or(Err(Failure::Cancelled)) });
                *passing.reporting.lock() = Box::new(drop);
                return request
                    .begin_round(&method, &params, call(), Round::Upstream(passing, response))
                    .map(Passed::Asking);
            }
            let params = with_elicitation_id(params)?;
            tokio::select! {
                result = &mut passing.result => return Ok(Passed::Ended(result)),
                answer = self.ask(request, &method, &params) => drop(response.send(answer?)),
            }
        }
    }
}

/// 2025-11-25 wants one with each address to visit, and 2026-07-28 has none.
fn with_elicitation_id(params: String) -> Result<String, Refusal> {
    match Index::shallow(params.clone(), 1)
        .ok()
        .filter(|params| params.root().text_of("mode").as_deref() == Some("url"))
    {
        Some(visit) => Ok(ObjectWriter::copy_of(Some(visit.root()), &[])
            .unless_present("elicitationId", &json::quote(&random_id()?))
            .finish()),
        None => Ok(params),
    }
}
