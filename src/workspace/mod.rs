//! What both fronts drive: the servers, and the one path that every call takes.

mod inputs;
mod server;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

pub use server::{Phase, Server, ServerState};

use crate::catalog::{Catalog, Curation, Listing, Tool};
use crate::config::{Answers, Entry, Tuning};
use crate::diagnose::{Diagnosis, Failure, Severity};
use crate::form::Arguments;
use crate::mcp::{Control, Front, Question, ToolResult};
use crate::monitor::Monitor;
use crate::source::Source;
use crate::text;
use crate::transport::{Pairs, process};

/// How a call ended.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub result: Result<ToolResult, Failure>,
    pub duration: Duration,
}

/// What all servers of a workspace have in common.
struct Shared {
    monitor: Arc<Monitor>,
    front: Front,
    /// Laid over each server's own settings.
    flags: Tuning,
    /// By an entry's fingerprint, so that they never reach a definition other than the one that they were given for.
    answers: Mutex<HashMap<String, Answers>>,
}

pub struct Workspace {
    pub monitor: Arc<Monitor>,
    pub servers: Vec<Arc<Server>>,
    shared: Arc<Shared>,
    curation: Arc<Curation>,
    /// With the lists that it was made from, and whether each was current.
    catalog: Mutex<Option<(Vec<Listed>, Arc<Catalog>)>>,
}

type Listed = (Arc<[Arc<Tool>]>, bool);

impl Workspace {
    /// Questions to the user arrive on the receiver.
    pub fn new(flags: Tuning, follows_changes: bool, environment: Pairs) -> (Workspace, mpsc::Receiver<Question>) {
        let ((questions, asked), monitor) = (mpsc::channel(1), Arc::new(Monitor::default()));
        let shared = Arc::new(Shared {
            monitor: monitor.clone(),
            front: Front { questions, follows_changes, environment },
            flags,
            answers: Mutex::default(),
        });
        (Workspace { monitor, servers: Vec::new(), shared, curation: Arc::default(), catalog: Mutex::default() }, asked)
    }

    pub fn curation(&self) -> &Arc<Curation> {
        &self.curation
    }

    pub fn set_curation(&mut self, curation: Curation) {
        if *self.curation != curation {
            (self.curation, self.catalog) = (Arc::new(curation), Mutex::default());
        }
    }

    /// Makes the servers those of `entries`. Each that may start and is new or changed connects in the background.
    pub fn set_entries(&mut self, entries: Vec<Entry>) {
        let mut old: HashMap<_, _> = self.servers.drain(..).map(|server| (server.name().to_owned(), server)).collect();
        for entry in entries {
            self.servers.push(match old.remove(&entry.name) {
                Some(server) => {
                    server.redefine(entry);
                    server
                }
                None => {
                    let server = Server::new(entry, &self.shared);
                    server.restart();
                    server
                }
            });
        }
        old.values().for_each(|server| server.disconnect());
    }

    /// Gives `entry` values for its variables, for this run.
    pub fn remember(&self, entry: &Entry, values: Answers) {
        self.shared.answers.lock().entry(entry.fingerprint().unwrap_or_default()).or_default().extend(values);
    }

    /// Connects to a server that is not in the workspace, lists its tools, and lets it go.
    pub fn try_out(
        &self,
        entry: Entry,
        cancel: CancellationToken,
    ) -> impl Future<Output = Result<Arc<[Arc<Tool>]>, Failure>> + use<> {
        let server = Server::new(entry, &self.shared);
        async move {
            server.restart();
            cancel.run_until_cancelled(server.settled()).await;
            let state = server.state();
            server.stop().await;
            match state.phase {
                Phase::Ready { .. } => Ok(state.tools),
                Phase::Failed(failure) => Err(failure),
                Phase::Idle | Phase::Connecting { .. } => Err(Failure::Cancelled),
            }
        }
    }

    /// Waits until no server is still connecting.
    pub async fn settled(&self) {
        for server in &self.servers {
            server.settled().await;
        }
    }

    pub fn server(&self, name: &str) -> Option<&Arc<Server>> {
        self.servers.iter().find(|server| server.name() == name)
    }

    /// All tools with their variations applied. It is the same `Arc` for as long as nothing has changed.
    pub fn catalog(&self) -> Arc<Catalog> {
        let listed = |server: &Arc<Server>| {
            let state = server.state();
            (state.tools, matches!(state.phase, Phase::Ready { .. }))
        };
        let (lists, mut cached): (Vec<_>, _) = (self.servers.iter().map(listed).collect(), self.catalog.lock());
        let is_same = |old: &[Listed]| {
            old.len() == lists.len()
                && old.iter().zip(&lists).all(|(old, new)| Arc::ptr_eq(&old.0, &new.0) && old.1 == new.1)
        };
        if let Some((_, catalog)) = cached.as_ref().filter(|(old, _)| is_same(old)) {
            return catalog.clone();
        }
        let listings = self.servers.iter().zip(&lists).map(|(server, (tools, is_current))| Listing {
            server: server.name(),
            tools,
            is_current: *is_current,
        });
        let catalog = Arc::new(self.curation.apply(&listings.collect::<Vec<_>>()));
        let problems = catalog.orphans.iter().map(|orphan| &orphan.diagnosis).chain(&catalog.clashes);
        self.monitor.problems.lock().replace(
            &Arc::from("variations"),
            problems.map(|diagnosis| (Severity::Warning, diagnosis.clone())).collect(),
        );
        *cached = Some((lists, catalog.clone()));
        catalog
    }

    fn source_of(&self, tool: &Tool) -> Result<Arc<dyn Source>, Failure> {
        self.server(&tool.server).ok_or(Failure::Disconnected)?.source()
    }

    /// The request that [`Workspace::call`] would send.
    pub fn preview(&self, tool: &Tool, arguments: &Arguments) -> Result<String, Failure> {
        Ok(self.source_of(tool)?.preview(tool.source(), arguments.json()))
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
                Ok(source) => source.call(tool.source(), arguments, &control).await,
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
