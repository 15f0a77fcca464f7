//! What both fronts drive: the servers, and the one path that every call takes.

mod calling;
mod inputs;
mod login;
mod publishing;
mod seeking;
mod server;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

pub use calling::Outcome;
pub use server::{Phase, Server, ServerState};

use crate::catalog::{Catalog, Curation, Listing, Tool};
use crate::check::{self, Finding, Mode};
use crate::config::{Answers, Config, Entry, Places, Tuning};
use crate::diagnose::{Diagnosis, Failure, Severity};
use crate::mcp::{Front, Question};
use crate::monitor::Monitor;
use crate::source::Sought;
use crate::store::Store;
use crate::transport::Pairs;
use crate::unix::process;

/// What a front asks of its workspace.
pub struct Setup<'a> {
    /// How the history names the front.
    pub via: &'static str,
    pub places: &'a Places,
    /// Laid over each server's own settings.
    pub flags: Tuning,
    pub listing: Listings,
    /// Set for every stdio server.
    pub environment: Pairs,
    /// The one tool that a command is about, as the user named it.
    pub tool: Option<&'a str>,
}

/// What is listed, and how often.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Listings {
    Never,
    Once,
    OnEveryChange,
    /// Only the resources and prompts, once.
    Offerings,
    /// Tools, resources and prompts, on every change.
    Everything,
}

/// What all servers of a workspace have in common.
struct Shared {
    monitor: Arc<Monitor>,
    front: Front,
    store: Arc<Store>,
    via: &'static str,
    folder: std::path::PathBuf,
    listing: Listings,
    flags: Tuning,
    tool: Option<String>,
    /// For the tools that must be asked for by name where a list is not whole.
    curation: Mutex<Arc<Curation>>,
    /// By an entry's fingerprint, so that they never reach a definition other than the one that they were given for.
    answers: Mutex<HashMap<String, Answers>>,
}

pub struct Workspace {
    pub monitor: Arc<Monitor>,
    pub store: Arc<Store>,
    pub servers: Vec<Arc<Server>>,
    shared: Arc<Shared>,
    curation: Arc<Curation>,
    /// With the lists that it was made from, and whether each was current.
    catalog: Mutex<Option<(Vec<Listed>, Arc<Catalog>)>>,
}

type Listed = (Arc<[Arc<Tool>]>, bool);

impl Workspace {
    /// Questions to the user arrive on the receiver.
    pub fn new(
        Setup { via, places, flags, listing, environment, tool }: Setup,
    ) -> (Workspace, mpsc::Receiver<Question>) {
        let ((questions, asked), monitor) = (mpsc::channel(1), Arc::new(Monitor::default()));
        let store = Arc::new(Store::new(places.data_folder(), monitor.clone()));
        let shared = Arc::new(Shared {
            monitor: monitor.clone(),
            front: Front {
                questions,
                follows_changes: matches!(listing, Listings::OnEveryChange | Listings::Everything),
                shows_offerings: matches!(listing, Listings::Offerings | Listings::Everything),
                environment,
            },
            store: store.clone(),
            via,
            folder: places.project.clone(),
            listing,
            flags,
            tool: tool.map(String::from),
            curation: Mutex::default(),
            answers: Mutex::default(),
        });
        (
            Workspace {
                monitor,
                store,
                servers: Vec::new(),
                shared,
                curation: Arc::default(),
                catalog: Mutex::default(),
            },
            asked,
        )
    }

    /// Takes in `config`, of whose servers only `entries` are wanted.
    pub fn configure(&mut self, config: &Config, entries: Vec<Entry>) {
        self.store.set_keeping(!config.forbids_history);
        self.set_curation(config.curation.clone());
        self.set_entries(entries);
    }

    pub fn curation(&self) -> &Arc<Curation> {
        &self.curation
    }

    pub fn set_curation(&mut self, curation: Curation) {
        if *self.curation != curation {
            (self.curation, self.catalog) = (Arc::new(curation), Mutex::default());
            *self.shared.curation.lock() = self.curation.clone();
            self.servers.iter().for_each(|server| server.seek_curated_soon());
        }
    }

    /// Makes the servers those of `entries`. Each that may start and is new or changed connects in the background.
    fn set_entries(&mut self, entries: Vec<Entry>) {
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

    /// A server that is not in the workspace, and is not connected to.
    pub fn unstarted(&self, entry: Entry) -> Arc<Server> {
        Server::new(entry, &self.shared)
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
                Phase::Failed(failure) if failure.wants_login() => Err(failure.explained(Diagnosis {
                    fix: "Give it a valid token, or save it all the same and then log in.".into(),
                    ..failure.diagnosis()
                })),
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
            (state.tools, matches!(&state.phase, Phase::Ready { source, .. } if !source.info().lists_in_part))
        };
        let (lists, mut cached): (Vec<_>, _) = (self.servers.iter().map(listed).collect(), self.catalog.lock());
        let still_holds = |(old, catalog): &&(Vec<Listed>, Arc<Catalog>)| {
            // A list that stops being current can only lose orphans.
            let holds = |(old, new): (&Listed, &Listed)| {
                Arc::ptr_eq(&old.0, &new.0) && (old.1 == new.1 || (old.1 && catalog.orphans.is_empty()))
            };
            old.len() == lists.len() && old.iter().zip(&lists).all(holds)
        };
        if let Some((_, catalog)) = cached.as_ref().filter(still_holds) {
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

    /// Whether a search must also go to some gateway.
    pub fn lists_in_part(&self) -> bool {
        self.servers.iter().any(|server| server.source().is_ok_and(|source| source.info().lists_in_part))
    }

    /// Has the gateways that do not list everything search for `query`, and adds what they find to their lists.
    pub fn search_gateways(&self, query: &str) -> impl Future<Output = ()> + use<> {
        let words: Vec<_> = query.split_whitespace().filter(|word| !word.starts_with('#')).collect();
        let (servers, words) = (self.servers.clone(), words.join(" "));
        async move {
            let searches =
                servers.iter().filter(|_| !words.is_empty()).map(|server| server.seek(Sought::Words(&words)));
            futures_util::future::join_all(searches).await;
        }
    }

    /// Asks those gateways for tools that the user has named.
    pub async fn look_up(&self, named: &[String]) {
        futures_util::future::join_all(self.servers.iter().map(|server| server.seek_named(named))).await;
    }

    /// What the servers say of why a tool may be missing.
    pub fn why_missing(&self) -> Option<String> {
        let (name, why) =
            self.servers.iter().find_map(|server| Some((server.name(), server.state().info?.why_missing?)))?;
        Some(if self.servers.len() > 1 { format!("If it is a tool of {name}: {why}") } else { why.into() })
    }

    /// The work of checking `tools` and the servers, which may take a while.
    pub fn check(&self, tools: &[Arc<Tool>], modes: &[Mode]) -> impl FnOnce() -> Vec<Finding> + use<> {
        let problems = Vec::from(self.monitor.problems.lock().list.clone());
        let of_server = |server: &Arc<Server>| {
            let count = tools.iter().filter(|tool| *tool.server == *server.name()).count();
            check::of_server(server.name(), server.state().info.as_deref(), count, &problems)
        };
        let (of_servers, tools, modes) =
            (self.servers.iter().flat_map(of_server).collect::<Vec<_>>(), tools.to_vec(), modes.to_vec());
        move || of_servers.into_iter().chain(tools.iter().flat_map(|tool| check::of_tool(tool, &modes))).collect()
    }

    /// Ends every session and process, and stores what still waits. Gives the reason if a call was not stored.
    pub fn shut_down(&self) -> impl Future<Output = Option<Diagnosis>> + use<> {
        let (servers, store) = (self.servers.clone(), self.store.clone());
        async move {
            futures_util::future::join_all(servers.iter().map(|server| server.stop())).await;
            tokio::join!(process::all_ended(), store.finish()).1
        }
    }
}
