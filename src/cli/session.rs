//! The frame around every headless command: connect, work, report, and leave no server behind.

use std::sync::Arc;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::output::Output;
use super::{Exit, Fault};
use crate::catalog::{self, Tool};
use crate::diagnose::Diagnosis;
use crate::mcp::{Question, Reply};
use crate::styled::Tone;
use crate::transport::process::EndSignals;
use crate::workspace::{Phase, ServerSpec, Workspace};

pub struct Session {
    pub workspace: Workspace,
    pub output: Output,
    /// Set by Ctrl-C and the like.
    pub interrupted: CancellationToken,
    signals: EndSignals,
}

impl Session {
    /// Starts the servers; only one of them if `tool` names it.
    pub fn start(mut specs: Vec<ServerSpec>, tool: Option<&str>, reveal: bool) -> Result<Session, Fault> {
        if specs.is_empty() {
            return Err(Fault::usage("No server was given", "Add -- COMMAND, --url URL or --demo."));
        }
        if let Some(named) =
            tool.and_then(catalog::named_server).filter(|named| specs.iter().any(|spec| spec.name == *named))
        {
            specs.retain(|spec| spec.name == named);
        }
        let signals =
            EndSignals::listen().map_err(|error| Fault::usage(format!("Cannot listen for signals: {error}"), ""))?;
        let (workspace, questions) = Workspace::start(specs, false);
        let output = Output { masking: (!reveal).then(|| workspace.monitor.clone()) };
        tokio::spawn(decline_all(questions, output.clone()));
        Ok(Session { workspace, output, interrupted: CancellationToken::new(), signals })
    }

    /// Runs `work` once every server has connected or failed, then ends the servers.
    pub async fn run(&mut self, work: impl AsyncFnOnce(&Connected) -> Result<(), Fault>) -> Result<(), Fault> {
        let connected = Connected { workspace: &self.workspace, output: &self.output, interrupted: &self.interrupted };
        let working = async {
            self.interrupted
                .run_until_cancelled(self.workspace.settled())
                .await
                .ok_or(Fault::reported(EndSignals::INTERRUPT))?;
            work(&connected).await
        };
        let mut working = std::pin::pin!(working);
        let outcome = tokio::select! {
            outcome = &mut working => outcome,
            code = self.signals.next() => {
                self.interrupted.cancel();
                let _ = working.await;
                Err(Fault::reported(code))
            }
        };
        connected.print_warnings();
        let outcome = outcome.map_err(|fault| {
            fault.diagnosis.iter().for_each(|diagnosis| self.output.error(diagnosis));
            Fault::reported(fault.exit)
        });
        self.workspace.shut_down().await;
        outcome
    }
}

/// What a command's work may use.
pub struct Connected<'a> {
    pub workspace: &'a Workspace,
    pub output: &'a Output,
    pub interrupted: &'a CancellationToken,
}

impl Connected<'_> {
    /// Reports each server that did not connect.
    pub fn all_connected(&self) -> Result<(), Fault> {
        let mut outcome = Ok(());
        for server in &self.workspace.servers {
            let state = server.state();
            if let (Phase::Failed(failure), None) = (state.phase, state.info) {
                let diagnosis = failure.diagnosis();
                self.output
                    .error(&Diagnosis { what: format!("{}: {}", server.spec.name, diagnosis.what), ..diagnosis });
                outcome = Err(Fault::reported(Exit::Unreachable as u8));
            }
        }
        outcome
    }

    pub fn tool(&self, wanted: &str) -> Result<Arc<Tool>, Fault> {
        let connected = self.all_connected();
        match catalog::resolve(&self.workspace.tools(), wanted) {
            Ok(tool) => Ok(tool.clone()),
            // It may well be on the server that failed.
            Err(unresolved) => connected.and(Err(Fault::usage(unresolved.to_string(), ""))),
        }
    }

    /// Errors end a command and are reported by it; these are the things that it survived.
    fn print_warnings(&self) {
        let problems = self.workspace.monitor.problems.lock().list.clone();
        for problem in problems.iter().filter(|problem| problem.severity == crate::diagnose::Severity::Warning) {
            let Diagnosis { what, why, .. } = &problem.diagnosis;
            let times = if problem.count > 1 { format!(" ({} times)", problem.count) } else { String::new() };
            self.output.note(Tone::Warning, "warning", &format!("{}: {what}{times}. {why}", problem.server));
        }
    }
}

async fn decline_all(mut questions: mpsc::Receiver<Question>, output: Output) {
    while let Some(Question { server, message, reply, .. }) = questions.recv().await {
        output.note(
            Tone::Warning,
            "declined",
            &format!("{server} asked \"{message}\"; questions are answered in the TUI"),
        );
        let _ = reply.send(Reply::Decline);
    }
}
