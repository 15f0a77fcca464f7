//! One server's life: connecting in the background, keeping its list fresh, ending.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::{Listings, Shared, inputs};
use crate::catalog::{Sort, Tool};
use crate::config::{Entry, Extras};
use crate::diagnose::{Failure, Severity, Snag};
use crate::history::Target;
use crate::mcp::ServerInfo;
use crate::monitor::Reporter;
use crate::source::{self, Connecting, Source};
use crate::text;
use crate::transport::{Endpoint, Pairs};
use crate::wire::Secrets;

/// Keeps a server that announces a change after every listing from using a whole core.
const PAUSE_BETWEEN_LISTINGS: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub enum Phase {
    /// Not started, or disconnected by the user.
    Idle,
    Connecting {
        since: Instant,
    },
    Ready {
        source: Arc<dyn Source>,
        took: Duration,
    },
    Failed(Failure),
}

#[derive(Clone)]
pub struct ServerState {
    pub phase: Phase,
    /// Both stay from the last connection while the server is down or restarting.
    pub tools: Arc<[Arc<Tool>]>,
    pub info: Option<Arc<ServerInfo>>,
    /// How often a search has added to the tools, which is no change on the server.
    pub searches: u64,
}

/// What the history needs to know of a server: which it is, and the credentials of its definition.
pub type Reached = (Arc<Target>, Arc<Pairs>);

pub struct Server {
    /// With the number of times that it has changed.
    entry: Mutex<(Arc<Entry>, u64)>,
    pub reporter: Reporter,
    pub(super) shared: Arc<Shared>,
    /// As of the last connection.
    reached: Mutex<Option<Reached>>,
    state: watch::Sender<ServerState>,
    refresh: Notify,
    life: Mutex<Option<(CancellationToken, JoinHandle<()>)>>,
}

impl Server {
    pub(super) fn new(entry: Entry, shared: &Arc<Shared>) -> Arc<Server> {
        Arc::new(Server {
            reporter: Reporter { server: entry.name.as_str().into(), monitor: shared.monitor.clone() },
            entry: Mutex::new((Arc::new(entry), 0)),
            shared: shared.clone(),
            reached: Mutex::default(),
            state: watch::Sender::new(ServerState {
                phase: Phase::Idle,
                tools: Arc::default(),
                info: None,
                searches: 0,
            }),
            refresh: Notify::new(),
            life: Mutex::default(),
        })
    }

    pub fn name(&self) -> &str {
        &self.reporter.server
    }

    pub fn entry(&self) -> Arc<Entry> {
        self.entry.lock().0.clone()
    }

    pub fn entry_version(&self) -> u64 {
        self.entry.lock().1
    }

    /// Takes a newly read entry. The connection stays unless what is run, or whether it may run, has changed.
    pub(super) fn redefine(self: &Arc<Self>, new: Entry) {
        let essentials = |entry: &Entry| {
            (entry.starts(), entry.fingerprint(), entry.definition.as_ref().map(|definition| definition.tuning).ok())
        };
        let old = self.entry();
        if *old == new {
            return;
        }
        let (changed, starts) =
            (essentials(&old) != essentials(&new) || old.tool_files != new.tool_files, new.starts());
        let was_disconnected = old.starts() && matches!(self.state().phase, Phase::Idle);
        let version = self.entry_version() + 1;
        *self.entry.lock() = (Arc::new(new), version);
        match starts {
            true if changed && !was_disconnected => self.restart(),
            true => {}
            false => self.disconnect(),
        }
    }

    pub fn state(&self) -> ServerState {
        self.state.borrow().clone()
    }

    fn target(&self, entry: &Entry) -> Arc<Target> {
        Target::of(entry, &self.shared.folder, self.shared.flags.protocol, &self.shared.monitor.secrets()).into()
    }

    pub fn reached(&self) -> Reached {
        let reached = self.reached.lock().clone();
        reached.unwrap_or_else(|| (self.target(&self.entry()), Arc::default()))
    }

    pub(super) fn source(&self) -> Result<Arc<dyn Source>, Failure> {
        match self.state().phase {
            Phase::Ready { source, .. } => Ok(source),
            _ => Err(Failure::Disconnected),
        }
    }

    pub async fn settled(&self) {
        let _ = self.state.subscribe().wait_for(|state| !matches!(state.phase, Phase::Connecting { .. })).await;
    }

    /// Lists the tools again.
    pub fn refresh(&self) {
        self.refresh.notify_one();
    }

    pub fn disconnect(&self) {
        let life = self.life.lock();
        life.iter().for_each(|(stop, _)| stop.cancel());
        self.update(|state| {
            *state = ServerState { phase: Phase::Idle, tools: Arc::default(), info: None, searches: 0 }
        });
    }

    /// Connects afresh, once the present connection, if any, has ended. A server that may not start does not.
    pub fn restart(self: &Arc<Self>) {
        self.restart_within(Duration::ZERO);
    }

    /// Like [`Server::restart`], for an HTTP server that may itself be restarting and refuse us for a while.
    pub fn restart_within(self: &Arc<Self>, patience: Duration) {
        let entry = self.entry();
        if !entry.starts() {
            return;
        }
        let mut life = self.life.lock();
        let previous = life.take().inspect(|(stop, _)| stop.cancel());
        self.update(|state| state.phase = Phase::Connecting { since: Instant::now() });
        let (server, stop) = (self.clone(), CancellationToken::new());
        let task = tokio::spawn({
            let stop = stop.clone();
            async move {
                if let Some((_, task)) = previous {
                    let _ = task.await;
                }
                server.live(&entry, patience, &stop).await;
            }
        });
        *life = Some((stop, task));
    }

    pub async fn stop(&self) {
        let life = self.life.lock().take();
        if let Some((stop, task)) = life {
            stop.cancel();
            let _ = task.await;
        }
    }

    pub(super) fn update(&self, change: impl FnOnce(&mut ServerState)) {
        self.state.send_modify(change);
        self.reporter.monitor.announce_change();
    }

    /// Changes the state unless this connection has been replaced meanwhile.
    fn update_unless(&self, stop: &CancellationToken, change: impl FnOnce(&mut ServerState)) {
        let _no_restart_meanwhile = self.life.lock();
        if !stop.is_cancelled() {
            self.update(change);
        }
    }

    pub(super) async fn endpoint(&self, entry: &Entry) -> Result<(Endpoint, Extras), Failure> {
        let key = entry.fingerprint().unwrap_or_default();
        let mut answers = self.shared.answers.lock().get(&key).cloned().unwrap_or_default();
        let open: Vec<_> = entry.inputs().into_iter().filter(|input| !answers.contains_key(&input.id)).collect();
        if !open.is_empty() {
            answers.extend(inputs::ask(open, &self.shared.front, &self.reporter).await?);
            self.shared.answers.lock().insert(key, answers.clone());
        }
        let resolve =
            |secrets: &mut Secrets| Ok((entry.resolve(&answers, secrets)?, entry.resolve_extras(&answers, secrets)?));
        let (mut endpoint, extras) = self.reporter.monitor.learn_secrets(resolve).map_err(Failure::config)?;
        if let Endpoint::Stdio(launch) = &mut endpoint {
            launch.env.extend_from_slice(&self.shared.front.environment);
        }
        Ok((endpoint, extras))
    }

    async fn live(&self, entry: &Entry, patience: Duration, stop: &CancellationToken) {
        let Ok(definition) = &entry.definition else { return };
        let mut started = Instant::now();
        let connecting = async {
            let (endpoint, extras) = self.endpoint(entry).await?;
            *self.reached.lock() = Some((self.target(entry), endpoint.credentials().into()));
            started = Instant::now();
            self.reporter.remark(&format!("connecting to {}", definition.masked().target()));
            let settings = self.shared.flags.settings(definition.tuning, &extras);
            let how = Connecting {
                kind: definition.kind,
                entry,
                flags: self.shared.flags,
                endpoint: &endpoint,
                extras: &extras,
                settings: &settings,
                front: &self.shared.front,
                reporter: &self.reporter,
                data_folder: &self.shared.store.folder,
                wanted: &self.source_names(self.shared.tool.as_slice()),
            };
            loop {
                match source::connect(how).await {
                    Err(failure)
                        if matches!(failure.cause(), Failure::Network { snag: Snag::Refused, .. })
                            && started.elapsed() < patience =>
                    {
                        tokio::time::sleep(PAUSE_BETWEEN_LISTINGS).await
                    }
                    outcome => return outcome,
                }
            }
        };
        let source = match stop.run_until_cancelled(connecting).await {
            Some(Ok(source)) => source,
            Some(Err(failure)) => {
                // A mistyped input must not be tried for ever.
                let mut answers = self.shared.answers.lock();
                let answers_of_entry = answers.get_mut(&entry.fingerprint().unwrap_or_default());
                answers_of_entry
                    .into_iter()
                    .for_each(|answers| entry.inputs().iter().for_each(|input| _ = answers.remove(&input.id)));
                drop(answers);
                return self.fail(stop, failure);
            }
            None => return,
        };
        if let Some(Err(failure)) = stop.run_until_cancelled(self.keep_listed(&source, started, stop)).await {
            self.fail(stop, failure);
        }
        source.line().close().await;
    }

    async fn keep_listed(
        &self,
        source: &Arc<dyn Source>,
        started: Instant,
        stop: &CancellationToken,
    ) -> Result<(), Failure> {
        let tools = match self.shared.listing {
            Listings::Never => Vec::new(),
            Listings::Offerings => self.offerings(&**source).await,
            _ => self.completed(&**source, source.list().await?).await,
        };
        let (took, info) = (started.elapsed(), source.info());
        if info.lists_in_part && self.shared.listing == Listings::OnEveryChange {
            let why = "Only those that it lists, and those that a toolset or variation names, are served.";
            self.reporter.warn(crate::diagnose::Diagnosis::new("The gateway does not list all of its tools", why, ""));
        }
        let count = text::counted(tools.len(), "tool");
        self.reporter.remark(&format!("connected in {}: revision {}, {count}", text::duration(took), info.revision));
        let phase = Phase::Ready { source: source.clone(), took };
        self.update_unless(stop, |state| {
            *state = ServerState {
                phase,
                tools: with_offerings(&tools, &state.tools),
                info: Some(Arc::new(info.clone())),
                searches: 0,
            }
        });
        if !self.shared.front.follows_changes {
            loop {
                source.line().changed().await?;
            }
        }
        loop {
            // After the tools, which must not wait for them.
            let offerings = self.offerings(&**source).await;
            let is_same = |state: ServerState| {
                state
                    .tools
                    .iter()
                    .filter(|tool| tool.sort != Sort::Tool)
                    .map(|tool| &tool.raw)
                    .eq(offerings.iter().map(|tool| &tool.raw))
            };
            if !is_same(self.state()) {
                self.update_unless(stop, |state| {
                    let tools: Vec<_> = state.tools.iter().filter(|tool| tool.sort == Sort::Tool).cloned().collect();
                    state.tools = with_offerings(&tools, &offerings);
                });
            }
            tokio::select! {
                changed = source.line().changed() => changed?,
                () = self.refresh.notified() => {}
            }
            match source.list().await {
                Ok(tools) => {
                    let tools = self.completed(&**source, tools).await;
                    self.reporter.remark(&format!("listed again: {}", text::counted(tools.len(), "tool")));
                    self.update_unless(stop, |state| state.tools = with_offerings(&tools, &state.tools));
                }
                Err(failure @ Failure::Exited { .. }) => return Err(failure),
                Err(failure) => self.reporter.problem(Severity::Error, failure.diagnosis()),
            }
            tokio::time::sleep(PAUSE_BETWEEN_LISTINGS).await;
        }
    }

    async fn offerings(&self, source: &dyn Source) -> Vec<Arc<Tool>> {
        match source.mcp().filter(|_| self.shared.front.shows_offerings) {
            Some(client) => client.list_offerings().await,
            None => Vec::new(),
        }
    }

    pub async fn set_log_level(&self, level: &'static str) -> Result<(), Failure> {
        let source = self.source()?;
        source
            .mcp()
            .ok_or_else(|| Failure::config(crate::diagnose::Diagnosis::new("A gateway has no log level", "", "")))?
            .set_log_level(level)
            .await
    }

    fn fail(&self, stop: &CancellationToken, failure: Failure) {
        let failure = self.with_way_in(failure);
        let diagnosis = failure.diagnosis();
        self.reporter.remark(&diagnosis.what);
        self.reporter.problem(Severity::Error, diagnosis);
        self.update_unless(stop, |state| state.phase = Phase::Failed(failure));
    }
}

/// `tools`, and after them the resources and prompts that are among `others`.
fn with_offerings(tools: &[Arc<Tool>], others: &[Arc<Tool>]) -> Arc<[Arc<Tool>]> {
    tools.iter().chain(others.iter().filter(|other| other.sort != Sort::Tool)).cloned().collect()
}
