//! One server's life: connecting in the background, keeping its list fresh, ending.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::ServerSpec;
use crate::catalog::Tool;
use crate::diagnose::{Failure, Severity};
use crate::mcp::{Front, ServerInfo};
use crate::monitor::{Monitor, Reporter};
use crate::source::{self, Source};
use crate::text;

/// Keeps a server that announces a change after every listing from using a whole core.
const PAUSE_BETWEEN_LISTINGS: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub enum Phase {
    Connecting { since: Instant },
    Ready { source: Arc<dyn Source>, took: Duration },
    Failed(Failure),
}

#[derive(Clone)]
pub struct ServerState {
    pub phase: Phase,
    /// Both stay from the last connection while the server is down or restarting.
    pub tools: Arc<[Arc<Tool>]>,
    pub info: Option<Arc<ServerInfo>>,
}

pub struct Server {
    pub spec: ServerSpec,
    pub(super) reporter: Reporter,
    front: Front,
    state: watch::Sender<ServerState>,
    refresh: Notify,
    life: Mutex<Option<(CancellationToken, JoinHandle<()>)>>,
}

impl Server {
    pub(super) fn new(spec: ServerSpec, monitor: &Arc<Monitor>, front: &Front) -> Server {
        monitor.learn_secrets(|secrets| spec.add_credentials_to(secrets));
        let reporter = Reporter { server: spec.name.as_str().into(), monitor: monitor.clone() };
        let state = ServerState { phase: Phase::Failed(Failure::Disconnected), tools: Arc::default(), info: None };
        Server {
            spec,
            reporter,
            front: front.clone(),
            state: watch::Sender::new(state),
            refresh: Notify::new(),
            life: Mutex::default(),
        }
    }

    pub fn state(&self) -> ServerState {
        self.state.borrow().clone()
    }

    pub(super) fn source(&self) -> Result<Arc<dyn Source>, Failure> {
        match self.state().phase {
            Phase::Ready { source, .. } => Ok(source),
            _ => Err(Failure::Disconnected),
        }
    }

    pub(super) async fn settled(&self) {
        let _ = self.state.subscribe().wait_for(|state| !matches!(state.phase, Phase::Connecting { .. })).await;
    }

    /// Lists the tools again.
    pub fn refresh(&self) {
        self.refresh.notify_one();
    }

    /// Connects afresh, once the present connection, if any, has ended.
    pub fn restart(self: &Arc<Self>) {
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
                server.live(&stop).await;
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

    fn update(&self, change: impl FnOnce(&mut ServerState)) {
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

    async fn live(&self, stop: &CancellationToken) {
        let started = Instant::now();
        self.reporter.remark(&format!("connecting to {}", self.spec.target()));
        let connecting = source::connect(&self.spec.endpoint, &self.spec.settings, &self.front, &self.reporter);
        let source = match stop.run_until_cancelled(connecting).await {
            Some(Ok(source)) => source,
            Some(Err(failure)) => return self.fail(stop, failure),
            None => return,
        };
        if let Some(Err(failure)) = stop.run_until_cancelled(self.keep_listed(&source, started, stop)).await {
            self.fail(stop, failure);
        }
        source.close().await;
    }

    async fn keep_listed(
        &self,
        source: &Arc<dyn Source>,
        started: Instant,
        stop: &CancellationToken,
    ) -> Result<(), Failure> {
        let tools = source.list().await?;
        let (took, info) = (started.elapsed(), source.info());
        let count = text::counted(tools.len(), "tool");
        self.reporter.remark(&format!("connected in {}: revision {}, {count}", text::duration(took), info.revision));
        let phase = Phase::Ready { source: source.clone(), took };
        self.update_unless(stop, |state| {
            *state = ServerState { phase, tools: tools.into(), info: Some(Arc::new(info.clone())) }
        });
        if !self.front.follows_changes {
            loop {
                source.changed().await?;
            }
        }
        loop {
            tokio::select! {
                changed = source.changed() => changed?,
                () = self.refresh.notified() => {}
            }
            match source.list().await {
                Ok(tools) => {
                    self.reporter.remark(&format!("listed again: {}", text::counted(tools.len(), "tool")));
                    self.update_unless(stop, |state| state.tools = tools.into());
                }
                Err(failure @ Failure::Exited { .. }) => return Err(failure),
                Err(failure) => self.reporter.problem(Severity::Error, failure.diagnosis()),
            }
            tokio::time::sleep(PAUSE_BETWEEN_LISTINGS).await;
        }
    }

    fn fail(&self, stop: &CancellationToken, failure: Failure) {
        let diagnosis = failure.diagnosis();
        self.reporter.remark(&diagnosis.what);
        self.reporter.problem(Severity::Error, diagnosis);
        self.update_unless(stop, |state| state.phase = Phase::Failed(failure));
    }
}
