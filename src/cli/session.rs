//! The frame around every headless command: connect, work, report, and leave no server behind.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::args::FilterArgs;
use super::asking::Answerer;
use super::output::Output;
use super::selection::{load, places};
use super::{Cli, Exit, Fault};
use crate::catalog::{self, Filter, Search, Tool};
use crate::config::{Config, Entry};
use crate::diagnose::{Diagnosis, Problem, Severity};

use crate::store::Store;
use crate::styled::Tone;

use crate::unix::process::EndSignals;
use crate::workspace::{Listings, Phase, Setup, Workspace};

pub struct Session {
    pub workspace: Workspace,
    pub output: Output,
    /// Set by Ctrl-C and the like.
    pub interrupted: CancellationToken,
    signals: EndSignals,
    shows_log: bool,
}

impl Session {
    /// Starts the servers that the flags select; only one of them if `tool` names it.
    pub fn start(cli: &Cli, tool: Option<&str>) -> Result<Session, Fault> {
        Session::of(cli, &load(&mut cli.loader()?)?, tool)
    }

    /// Starts only the servers that `filter` can choose from.
    pub fn filtered(cli: &Cli, filter: &FilterArgs) -> Result<(Session, Filter, Config), Fault> {
        let mut config = load(&mut cli.loader()?)?;
        let filter = filter.checked(&config.curation)?;
        let members = filter.toolset.as_ref().and_then(|name| config.curation.toolset(name).ok());
        let is_needed = |entry: &Entry| members.is_none_or(|urns| urns.iter().any(|urn| entry.owns(urn)));
        config.entries.retain(is_needed);
        let is_absent = |urn: &&String| !config.entries.iter().any(|entry| entry.starts() && entry.owns(urn));
        // A part would pass for the whole, and could drop tools from a registration.
        if let Some(urn) = members.into_iter().flatten().find(is_absent).filter(|_| cli.servers.selected.is_empty()) {
            return Err(Fault::usage(
                format!("The server of {urn} is missing, disabled or not approved"),
                "Give or approve that server, or choose a part of the toolset with -s.",
            ));
        }
        Ok((Session::of(cli, &config, None)?, filter, config))
    }

    pub fn of(cli: &Cli, config: &Config, tool: Option<&str>) -> Result<Session, Fault> {
        let mut entries = cli.startable(config)?;
        let is_named = |entry: &Entry| tool.is_some_and(|tool| entry.owns(tool));
        if entries.iter().any(is_named) {
            entries.retain(is_named);
        }
        Session::with(cli, config, entries, Listings::Once, tool)
    }

    pub fn empty(cli: &Cli) -> Result<Session, Fault> {
        Session::with(cli, &Config::default(), Vec::new(), Listings::Once, None)
    }

    pub fn with(
        cli: &Cli,
        config: &Config,
        entries: Vec<Entry>,
        listing: Listings,
        tool: Option<&str>,
    ) -> Result<Session, Fault> {
        let read = |source: &String| {
            super::call::read_source(source)
                .map_err(|error| Fault::usage(format!("Cannot read --answer {source}: {error}"), ""))
        };
        let prepared = cli.answers.iter().map(read).collect::<Result<_, _>>()?;
        let signals =
            EndSignals::listen().map_err(|error| Fault::usage(format!("Cannot listen for signals: {error}"), ""))?;
        let setup =
            Setup { via: "cli", places: &places()?, flags: cli.tuning(), listing, environment: Vec::new(), tool };
        let (mut workspace, questions) = Workspace::new(setup);
        workspace.configure(config, entries);
        let output = Output { masking: (!cli.reveal).then(|| workspace.monitor.clone()) };
        tokio::spawn(Answerer { output: output.clone(), prepared, may_ask: true }.answer_all(questions));
        let shows_log = cli.servers.log_level.is_some();
        Ok(Session { workspace, output, shows_log, interrupted: CancellationToken::new(), signals })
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
        let mut printed = 0;
        let logging = async {
            loop {
                self.workspace.monitor.changed().await;
                connected.print_log(&mut printed);
            }
        };
        let outcome = tokio::select! {
            outcome = &mut working => outcome,
            never = logging, if self.shows_log => never,
            code = self.signals.next() => {
                self.interrupted.cancel();
                let _ = working.await;
                Err(Fault::reported(code))
            }
        };
        self.shows_log.then(|| connected.print_log(&mut printed));
        connected.print_warnings();
        let outcome = outcome.map_err(|fault| {
            fault.diagnosis.iter().for_each(|diagnosis| self.output.error(diagnosis));
            Fault::reported(fault.exit)
        });
        self.workspace.shut_down().await.inspect(|unstored| self.output.warning(unstored));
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
                self.output.error(&diagnosis.about(server.name()));
                let exit = Exit::of_connecting(&failure);
                outcome = Err(Fault::reported(exit as u8));
            }
        }
        outcome
    }

    pub async fn tool(&self, wanted: &str) -> Result<Arc<Tool>, Fault> {
        Ok(self.tools(&[wanted.into()]).await?.remove(0))
    }

    pub async fn tools(&self, wanted: &[String]) -> Result<Vec<Arc<Tool>>, Fault> {
        if self.workspace.lists_in_part() {
            let listed = self.workspace.catalog();
            let unknown: Vec<_> =
                wanted.iter().filter(|wanted| catalog::resolve(&listed.tools, wanted).is_err()).cloned().collect();
            self.interrupted.run_until_cancelled(self.workspace.look_up(&unknown)).await;
        }
        let (connected, catalog) = (self.all_connected(), self.workspace.catalog());
        let found =
            wanted.iter().map(|wanted| catalog::resolve(&catalog.tools, wanted).cloned()).collect::<Result<_, _>>();
        // One that is missing may well be on the server that failed.
        found.or_else(|unresolved| {
            let why =
                self.workspace.why_missing().filter(|_| matches!(unresolved, catalog::Unresolved::Unknown { .. }));
            connected.and(Err(Diagnosis::new(unresolved.to_string(), why.unwrap_or_default(), "").into()))
        })
    }

    /// The tools that pass `filter` and match `query`, the best first.
    pub async fn found(&self, filter: &Filter, query: &[String]) -> Vec<Arc<Tool>> {
        self.interrupted.run_until_cancelled(self.workspace.search_gateways(&query.join(" "))).await;
        if query.is_empty() && filter.toolset.is_none() && self.workspace.lists_in_part() {
            self.output.note(
                Tone::Muted,
                "note",
                "a gateway may have more tools than it lists; words to search for are sent to it",
            );
        }
        let chosen = self.workspace.curation().select(&self.workspace.catalog().tools, filter);
        Search::new(&chosen, &query.join(" ")).matches.into_iter().map(|at| chosen[at].clone()).collect()
    }

    /// What gateways say of themselves, such as their workspace.
    pub fn print_facts(&self) {
        for server in &self.workspace.servers {
            let facts = server
                .state()
                .info
                .iter()
                .flat_map(|info| &info.facts)
                .map(|(label, fact)| format!("{}: {fact}", label.to_lowercase()))
                .collect::<Vec<_>>();
            if !facts.is_empty() {
                self.output.note(Tone::Muted, server.name(), &facts.join(" · "));
            }
        }
    }

    /// What the servers have logged after line `printed`.
    fn print_log(&self, printed: &mut u64) {
        let log = self.workspace.monitor.log.lock();
        let new: Vec<_> = log
            .lines
            .iter()
            .rev()
            .take_while(|line| line.id > *printed)
            .filter(|line| line.level != "loupe")
            .cloned()
            .collect();
        *printed = log.total;
        drop(log);
        new.iter()
            .rev()
            .for_each(|line| self.output.note(Tone::Muted, &format!("{} {}", line.server, line.level), &line.text));
    }

    /// Errors end a command and are reported by it; these are the things that it survived.
    fn print_warnings(&self) {
        let problems = self.workspace.monitor.problems.lock().list.clone();
        let is_due = |problem: &&Problem| problem.severity == Severity::Warning && !Store::owns(&problem.server);
        for problem in problems.iter().filter(is_due) {
            let Diagnosis { what, why, fix, .. } = &problem.diagnosis;
            // The setting to fill in is of no use without the answer that it is about.
            if fix.contains("names.") {
                self.output.warning(&problem.diagnosis.clone().about(&problem.server));
                continue;
            }
            let times = if problem.count > 1 { format!(" ({} times)", problem.count) } else { String::new() };
            self.output.note(
                Tone::Warning,
                "warning",
                format!("{}: {what}{times}. {why} {fix}", problem.server).trim_end(),
            );
        }
    }
}
