//! What both fronts drive: the servers, and the one path that every call takes.

mod server;
mod spec;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::mpsc;

pub use server::{Phase, Server, ServerState};
pub use spec::ServerSpec;

use crate::catalog::Tool;
use crate::diagnose::{Diagnosis, Failure, Severity};
use crate::form::Arguments;
use crate::mcp::{Control, Front, Question, ToolResult};
use crate::monitor::Monitor;
use crate::source::Source;
use crate::text;
use crate::transport::process;

/// How a call ended.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub result: Result<ToolResult, Failure>,
    pub duration: Duration,
}

pub struct Workspace {
    pub monitor: Arc<Monitor>,
    pub servers: Vec<Arc<Server>>,
    front: Front,
}

impl Workspace {
    /// Starts connecting to every server in the background. Their questions to the user arrive on the receiver.
    pub fn start(specs: Vec<ServerSpec>, follows_changes: bool) -> (Workspace, mpsc::Receiver<Question>) {
        let (questions, asked) = mpsc::channel(1);
        let mut workspace =
            Workspace { monitor: Arc::default(), servers: Vec::new(), front: Front { questions, follows_changes } };
        specs.into_iter().for_each(|spec| workspace.add(spec));
        (workspace, asked)
    }

    pub fn add(&mut self, spec: ServerSpec) {
        let server = Arc::new(Server::new(spec, &self.monitor, &self.front));
        server.restart();
        self.servers.push(server);
    }

    /// Waits until no server is still connecting.
    pub async fn settled(&self) {
        for server in &self.servers {
            server.settled().await;
        }
    }

    pub fn server(&self, name: &str) -> Option<&Arc<Server>> {
        self.servers.iter().find(|server| server.spec.name == name)
    }

    pub fn tools(&self) -> Vec<Arc<Tool>> {
        self.servers.iter().flat_map(|server| server.state().tools.to_vec()).collect()
    }

    fn source_of(&self, tool: &Tool) -> Result<Arc<dyn Source>, Failure> {
        self.server(&tool.server).ok_or(Failure::Disconnected)?.source()
    }

    /// The request that [`Workspace::call`] would send.
    pub fn preview(&self, tool: &Tool, arguments: &Arguments) -> Result<String, Failure> {
        Ok(self.source_of(tool)?.preview(tool, arguments.disclose(&self.monitor)))
    }

    /// Sends one call and records how it ended. [`Arguments`] exist only once the form has passed them.
    pub fn call(
        &self,
        tool: Arc<Tool>,
        arguments: Arguments,
        control: Control,
    ) -> impl Future<Output = Outcome> + use<> {
        let (server, monitor) = (self.server(&tool.server).cloned(), self.monitor.clone());
        async move {
            let arguments = arguments.disclose(&monitor);
            let Some(server) = server else {
                return Outcome { result: Err(Failure::Disconnected), duration: Duration::ZERO };
            };
            // A call made during a restart goes to the new process.
            let ready = control.cancel.run_until_cancelled(server.settled()).await;
            let started = Instant::now();
            let result = match ready.ok_or(Failure::Cancelled).and_then(|()| server.source()) {
                Ok(source) => source.call(&tool, arguments, &control).await,
                Err(failure) => Err(failure),
            };
            let outcome = Outcome { result, duration: started.elapsed() };
            if let Some(diagnosis) = problem_of(&tool, &outcome) {
                server.reporter.problem(Severity::Error, diagnosis);
            }
            outcome
        }
    }

    /// Ends every session and process.
    pub async fn shut_down(&self) {
        futures_util::future::join_all(self.servers.iter().map(|server| server.stop())).await;
        process::all_ended().await;
    }
}

fn problem_of(tool: &Tool, outcome: &Outcome) -> Option<Diagnosis> {
    match &outcome.result {
        Ok(result) if result.is_error => {
            let said = result.texts().next();
            let why = "The call arrived, and the tool answered with isError.";
            let diagnosis =
                Diagnosis::new(format!("{} reported an error", tool.name), why, "Read its message and the log.");
            Some(diagnosis.with_evidence(text::excerpt_bytes(said.unwrap_or(&result.raw), 1_000)))
        }
        // The server reports its own end.
        Ok(_) | Err(Failure::Cancelled | Failure::Disconnected | Failure::Exited { .. }) => None,
        Err(failure) => {
            let diagnosis = failure.diagnosis();
            Some(Diagnosis { what: format!("{}: {}", tool.name, diagnosis.what), ..diagnosis })
        }
    }
}
