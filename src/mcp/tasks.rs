//! A call that goes on as a task, in either design: the core one of 2025-11-25, and the extension of 2026-07-28.

use std::collections::HashSet;
use std::time::Duration;

use super::peer::{Answer, Request};
use super::{Client, Control, Progress, ToolResult};
use crate::catalog::Tool;
use crate::diagnose::{Diagnosis, Failure, RpcError};
use crate::json::{Index, Json, ObjectWriter};
use crate::{limits, text};

/// Looking is harmless, so a failed look is tried again this often.
const POLL_TRIES: u32 = 4;
const USUAL_PAUSE: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

struct Task<'a> {
    client: &'a Client,
    control: &'a Control,
    id: String,
}

fn status_of(task: Json) -> String {
    task.text_of("status").unwrap_or("working".into()).into()
}

impl Client {
    /// In 2025-11-25 it is for us to ask for a task.
    pub(super) fn asks_for_task(&self, tool: &Tool) -> bool {
        !self.info.revision.is_modern()
            && match tool.task_support().as_deref() {
                Some("required") => true,
                Some("optional") => {
                    self.settings.prefers_tasks && self.info.declares(&["tasks", "requests", "tools", "call"])
                }
                _ => false,
            }
    }

    /// Follows the task that `created` describes to its end. If we give up first, the server is told.
    pub(super) async fn see_task_through(
        &self,
        tool: &Tool,
        created: Json<'_>,
        control: &Control,
    ) -> Result<ToolResult, Failure> {
        let no_id = || super::client::invalid_result("It makes a task, but has no taskId.", created);
        let task = Task { client: self, control, id: created.text_of("taskId").ok_or_else(no_id)?.into() };
        let following = async {
            if self.info.revision.is_modern() {
                task.follow_extension(tool, created).await
            } else {
                task.follow_core(tool, created).await
            }
        };
        let outcome = control.cancel.run_until_cancelled(following).await.unwrap_or(Err(Failure::Cancelled));
        if let Err(Failure::Cancelled | Failure::TimedOut { .. }) = outcome {
            let uncancelled = Control { cancel: Default::default(), ..control.clone() };
            let _ = Task { control: &uncancelled, ..task }.ask("tasks/cancel", None, limits::PROBE_TIMEOUT).await;
            return outcome;
        }
        outcome.map_err(|failure| match failure {
            Failure::Network { .. } | Failure::NoAnswer | Failure::Http { .. } => {
                let fix = format!(
                    "The task may go on. To look again: request tasks/get '{}'",
                    ObjectWriter::default().text("taskId", &task.id).finish()
                );
                failure.explained(Diagnosis { fix, ..failure.diagnosis() })
            }
            _ => failure,
        })
    }
}

impl Task<'_> {
    fn longest(&self) -> Duration {
        self.client.settings.call_timeout * limits::CALL_TIMEOUTS_WITH_PROGRESS
    }

    async fn ask(&self, method: &'static str, responses: Option<&str>, timeout: Duration) -> Result<Answer, Failure> {
        let request = || {
            let params = ObjectWriter::default().text("taskId", &self.id).optional("inputResponses", responses);
            Request {
                name: Some(self.id.clone()),
                control: Some(self.control),
                ..Request::new(self.client.info.revision, method, params, Some(timeout))
            }
        };
        self.client.send(request).await
    }

    /// Tells how the task stands, waits as long as it asks, and looks again. `waited` adds up the pauses.
    async fn next(&self, task: Json<'_>, waited: &mut Duration, told: &mut String) -> Result<Index, Failure> {
        let message = task
            .text_of("statusMessage")
            .map(|message| format!(": {}", text::excerpt(&message, 500)))
            .unwrap_or_default();
        let status = format!(
            "task {} is {}{message}",
            text::excerpt(&self.id, 60),
            text::excerpt(&status_of(task), 40).replace('_', " ")
        );
        if status != std::mem::replace(told, status.clone()) {
            (self.control.on_progress)(Progress { done: 0.0, total: None, message: Some(status) });
        }
        let asked = task.get("pollIntervalMs").or(task.get("pollInterval")).and_then(Json::number::<f64>);
        let pause = asked
            .and_then(|millis| Duration::try_from_secs_f64(millis / 1e3).ok())
            .unwrap_or(USUAL_PAUSE)
            .clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        if *waited >= self.longest() {
            return Err(Failure::TimedOut {
                method: "tools/call".into(),
                after: self.longest(),
                despite_progress: true,
            });
        }
        *waited += pause;
        tokio::time::sleep(pause).await;
        let mut tries = 1..=POLL_TRIES;
        let answer = loop {
            match self.ask("tasks/get", None, self.client.settings.call_timeout).await {
                Err(Failure::Network { .. } | Failure::NoAnswer | Failure::Http { status: 429 | 500.., .. })
                    if let Some(tried) = tries.next() =>
                {
                    tokio::time::sleep(pause * tried).await
                }
                outcome => break outcome?,
            }
        };
        Index::shallow(answer.result().shared(), 3).map_err(|_| Failure::NoAnswer)
    }

    fn ended_by_server(&self, task: Json) -> Failure {
        let why = task.text_of("statusMessage").unwrap_or_default();
        Failure::protocol(Diagnosis::new(
            format!("The task is {} at the server", status_of(task)),
            text::excerpt(&why, 500),
            "",
        ))
    }

    async fn follow_core(&self, tool: &Tool, created: Json<'_>) -> Result<ToolResult, Failure> {
        let (mut waited, mut told, mut latest) = (Duration::ZERO, String::new(), None::<Index>);
        while let task = latest.as_ref().map_or(created, Index::root)
            && status_of(task) == "working"
        {
            latest = Some(self.next(task, &mut waited, &mut told).await?);
        }
        let task = latest.as_ref().map_or(created, Index::root);
        if status_of(task) == "cancelled" {
            return Err(self.ended_by_server(task));
        }
        // This blocks until the end, and is what brings the server's questions. The status is followed meanwhile.
        let telling = async {
            let mut latest = None::<Index>;
            while let task = latest.as_ref().map_or(task, Index::root)
                && matches!(&*status_of(task), "working" | "input_required")
                && let Ok(next) = self.next(task, &mut Duration::default(), &mut told).await
            {
                latest = Some(next);
            }
            std::future::pending().await
        };
        tokio::select! {
            answer = self.ask("tasks/result", None, self.longest()) => self.client.tool_result(tool, answer?.result()),
            never = telling => never,
        }
    }

    async fn follow_extension(&self, tool: &Tool, created: Json<'_>) -> Result<ToolResult, Failure> {
        let (mut waited, mut told, mut latest, mut answered) =
            (Duration::ZERO, String::new(), None::<Index>, HashSet::new());
        loop {
            let task = latest.as_ref().map_or(created, Index::root);
            match (&*status_of(task), task.present("result"), task.present("error"), task.present("inputRequests")) {
                ("completed", Some(result), ..) => {
                    return self
                        .client
                        .tool_result(tool, Index::shallow(result.shared(), 3).map_err(|_| Failure::NoAnswer)?.root());
                }
                ("failed", _, Some(error), _) => return Err(Failure::Rpc(RpcError::read(error))),
                // The answer that makes a task need not hold its outcome.
                ("completed" | "failed" | "cancelled", ..) if latest.is_some() => {
                    return Err(self.ended_by_server(task));
                }
                ("input_required", .., Some(requests)) => {
                    // A key is repeated until the server has taken in its answer.
                    let new: Vec<_> = requests
                        .children()
                        .filter(|request| answered.insert(request.key().map(String::from)))
                        .collect();
                    if !new.is_empty() {
                        let responses = self.client.asker(self.control).answer_round(new).await?;
                        self.ask("tasks/update", Some(&responses), self.client.settings.call_timeout).await?;
                    }
                }
                _ => {}
            }
            latest = Some(self.next(task, &mut waited, &mut told).await?);
        }
    }
}
