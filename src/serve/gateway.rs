//! What is on offer, kept up to date as servers and files change.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;

use super::offer::Offer;
use crate::catalog::{Catalog, Filter};
use crate::config::{Config, Connection, Entry, Loader, Template, Tuning};
use crate::diagnose::Diagnosis;
use crate::mcp::Question;
use crate::watch::Watcher;
use crate::workspace::{Listings, Phase, Setup, Workspace};

/// Lists the gateways above a process, so that one started through a wrapper still knows itself.
const ANCESTRY: &str = "MCP_LOUPE_SERVING";
/// A slower server's tools follow as a list change.
const FIRST_LIST_PATIENCE: Duration = Duration::from_secs(20);
const RETRY_PAUSE: Duration = Duration::from_secs(10);
const KEPT_WIRE_BYTES: usize = 4 << 20;

pub struct Gateway {
    pub workspace: Mutex<Workspace>,
    filter: Filter,
    /// The config file and the address, by which an upstream server can be told to be this one.
    own_file: Option<std::path::PathBuf>,
    own_address: Option<SocketAddr>,
    offer: Mutex<(Arc<Catalog>, Arc<Offer>)>,
    /// Tells that a client's list is out of date.
    pub(super) changed: watch::Sender<()>,
    /// Until a client has asked for the offer, nobody's list can be out of date.
    was_asked: AtomicBool,
    started: Instant,
    last_retry: Mutex<Instant>,
}

impl Gateway {
    pub fn new(
        loader: &Loader,
        flags: Tuning,
        filter: Filter,
        own_address: Option<SocketAddr>,
    ) -> Result<(Arc<Gateway>, tokio::sync::mpsc::Receiver<Question>), Diagnosis> {
        let own_file = loader.selection.file.clone();
        let typed: Vec<_> = loader.selection.typed.iter().map(Entry::fingerprint).collect();
        let identity = crate::config::digest(&serde_json::json!([
            own_file.as_deref().map(Path::to_string_lossy),
            typed,
            filter.toolset
        ]));
        let ancestry = std::env::var(ANCESTRY).unwrap_or_default();
        if ancestry.contains(&identity) {
            return Err(Diagnosis::new(
                "serve was started by itself",
                "One of its own servers runs this same command.",
                "Remove or disable that server.",
            ));
        }
        let (workspace, questions) = Workspace::new(Setup {
            via: "serve",
            places: &loader.places,
            flags,
            listing: Listings::OnEveryChange,
            environment: vec![(ANCESTRY.into(), format!("{ancestry} {identity}"))],
            tool: None,
        });
        workspace.monitor.wire.lock().most_bytes = Some(KEPT_WIRE_BYTES);
        let (offer, changed, now) = (Mutex::default(), watch::Sender::new(()), Instant::now());
        Ok((
            Arc::new(Gateway {
                workspace: workspace.into(),
                filter,
                own_file,
                own_address,
                offer,
                changed,
                was_asked: false.into(),
                started: now,
                last_retry: now.into(),
            }),
            questions,
        ))
    }

    fn is_itself(&self, entry: &Entry) -> bool {
        match entry.definition.as_ref().map(|definition| &definition.connection) {
            Ok(Connection::Stdio(stdio)) => {
                let (command, args) =
                    (stdio.command.to_string(), stdio.args.iter().map(Template::to_string).collect::<Vec<_>>());
                let is_us = Path::new(&command).file_name().is_some_and(|name| name == env!("CARGO_PKG_NAME"));
                let file = args
                    .windows(2)
                    .find(|two| matches!(&*two[0], "-c" | "--config"))
                    .and_then(|two| Path::new(&two[1]).canonicalize().ok());
                let defines_it = file.as_ref().is_some_and(|file| {
                    entry.origin().file.as_ref().and_then(|own| own.canonicalize().ok()).as_ref() == Some(file)
                });
                let has_own_servers = args.iter().any(|arg| matches!(&**arg, "--" | "--demo" | "--url"));
                // Without -c we read the very files that such a snippet points to.
                is_us
                    && args.iter().any(|arg| arg == "serve")
                    && !has_own_servers
                    && (defines_it || file.is_none() || self.own_file.is_none())
            }
            Ok(Connection::Remote(remote)) => {
                let url = url::Url::parse(&remote.url.to_string()).ok().filter(crate::transport::is_loopback);
                url.zip(self.own_address).is_some_and(|(url, own)| url.port_or_known_default() == Some(own.port()))
            }
            Err(_) => false,
        }
    }

    /// Starts the servers that the offer needs. Gives what the operator should be told.
    pub fn apply(&self, config: &Config) -> Vec<Diagnosis> {
        let members = self.filter.toolset.as_ref().map(|name| config.curation.toolset(name).unwrap_or_default());
        let is_needed = |entry: &&Entry| members.is_none_or(|urns| urns.iter().any(|urn| entry.owns(urn)));
        let (ourselves, entries): (Vec<_>, Vec<_>) =
            config.entries.iter().filter(is_needed).cloned().partition(|entry| self.is_itself(entry));
        let left_out = |name: &str, why: &str| Diagnosis::new(format!("{name} is left out"), why, "");
        let mut remarks: Vec<_> =
            ourselves.iter().map(|entry| left_out(&entry.name, "It is this gateway itself.")).collect();
        remarks.extend(
            entries
                .iter()
                .filter(|entry| members.is_some() && !entry.starts())
                .map(|entry| left_out(&entry.name, &format!("It is {}.", entry.standing()))),
        );
        let unknown = members.into_iter().flatten().filter(|urn| config.entries.iter().all(|entry| !entry.owns(urn)));
        remarks.extend(unknown.map(|urn| left_out(urn, "Its server is not among those given.")));
        let gone = self.filter.toolset.iter().filter_map(|name| config.curation.toolset(name).err());
        remarks.extend(gone.map(|what| Diagnosis::new(what, "No tool is offered until it is back.", "")));
        self.workspace.lock().configure(config, entries);
        remarks
    }

    pub(super) fn offer(&self) -> Arc<Offer> {
        let workspace = self.workspace.lock();
        let (catalog, mut offer) = (workspace.catalog(), self.offer.lock());
        if !Arc::ptr_eq(&catalog, &offer.0) {
            let was_asked = self.was_asked.load(Ordering::Relaxed);
            let new = Offer::new(
                workspace.curation().select(&catalog.tools, &self.filter),
                if was_asked { &offer.1.tools } else { &[] },
            );
            let differs = !new.looks_like(&offer.1);
            *offer = (catalog, Arc::new(new));
            if differs && was_asked {
                self.changed.send_replace(());
            }
        }
        offer.1.clone()
    }

    /// The offer, once the servers have had their time to start. It also gives failed ones another try.
    pub(super) async fn settled_offer(&self) -> Arc<Offer> {
        let servers = self.workspace.lock().servers.clone();
        let _ = tokio::time::timeout_at(
            self.started + FIRST_LIST_PATIENCE,
            futures_util::future::join_all(servers.iter().map(|server| server.settled())),
        )
        .await;
        let mut last_retry = self.last_retry.lock();
        if last_retry.elapsed() > RETRY_PAUSE {
            *last_retry = Instant::now();
            servers
                .iter()
                .filter(|server| matches!(server.state().phase, Phase::Failed(_)))
                .for_each(|server| server.restart());
        }
        // The first answer includes all changes so far; any that comes while it is made must be announced.
        if !self.was_asked.load(Ordering::Relaxed) {
            self.offer();
            self.was_asked.store(true, Ordering::Relaxed);
        }
        self.offer()
    }

    /// Follows the servers and the files for ever, and tells `report` of each new problem.
    pub async fn follow(&self, mut loader: Loader, config: Config, report: impl Fn(&str, &Diagnosis)) {
        let monitor = self.workspace.lock().monitor.clone();
        let mut watcher = Watcher::new()
            .inspect_err(|error| report("config", &Diagnosis::new(format!("Changes will be missed: {error}"), "", "")))
            .ok();
        watcher.iter_mut().for_each(|watcher| _ = watcher.watch(&config.files, &config.folders));
        let (mut reported, mut said) = (0, config.warnings);
        loop {
            let files_changed = async {
                watcher.as_mut()?.changed().await;
                Some(())
            };
            tokio::select! {
                () = monitor.changed() => {}
                Some(()) = files_changed => {
                    let config = tokio::task::block_in_place(|| loader.load());
                    watcher.iter_mut().for_each(|watcher| _ = watcher.watch(&config.files, &config.folders));
                    let now = [self.apply(&config), config.errors, config.warnings].concat();
                    now.iter().filter(|problem| !said.contains(problem)).for_each(|problem| report("config", problem));
                    said = now;
                }
            }
            self.offer();
            let problems: Vec<_> =
                monitor.problems.lock().list.iter().filter(|problem| problem.id > reported).cloned().collect();
            for problem in problems {
                report(&problem.server, &problem.diagnosis);
                reported = problem.id;
            }
        }
    }
}
