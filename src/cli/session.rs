//! The frame around every headless command: connect, work, report, and leave no server behind.

use std::io::IsTerminal;
use std::sync::Arc;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::args::FilterArgs;
use super::output::Output;
use super::selection::{load, places};
use super::{Cli, Exit, Fault};
use crate::catalog::{self, Filter, Search, Tool};
use crate::config::{Config, Entry, Input, variable_name};
use crate::diagnose::{Diagnosis, Problem, Severity};
use crate::form::{Draft, Path, Schema};
use crate::mcp::{Question, Reply};
use crate::store::Store;
use crate::styled::Tone;
use crate::text;
use crate::transport::process::EndSignals;
use crate::workspace::{Listings, Phase, Setup, Workspace};

pub struct Session {
    pub workspace: Workspace,
    pub output: Output,
    /// Set by Ctrl-C and the like.
    pub interrupted: CancellationToken,
    signals: EndSignals,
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
        let signals =
            EndSignals::listen().map_err(|error| Fault::usage(format!("Cannot listen for signals: {error}"), ""))?;
        let setup =
            Setup { via: "cli", places: &places()?, flags: cli.tuning(), listing, environment: Vec::new(), tool };
        let (mut workspace, questions) = Workspace::new(setup);
        workspace.configure(config, entries);
        let output = Output { masking: (!cli.reveal).then(|| workspace.monitor.clone()) };
        tokio::spawn(answer_all(questions, output.clone()));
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
                self.output.error(&Diagnosis { what: format!("{}: {}", server.name(), diagnosis.what), ..diagnosis });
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

    /// Errors end a command and are reported by it; these are the things that it survived.
    fn print_warnings(&self) {
        let problems = self.workspace.monitor.problems.lock().list.clone();
        let is_due = |problem: &&Problem| problem.severity == Severity::Warning && !Store::owns(&problem.server);
        for problem in problems.iter().filter(is_due) {
            let Diagnosis { what, why, fix, .. } = &problem.diagnosis;
            // The setting to fill in is of no use without the answer that it is about.
            if fix.contains("names.") {
                self.output
                    .warning(&Diagnosis { what: format!("{}: {what}", problem.server), ..problem.diagnosis.clone() });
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

pub(super) async fn answer_all(mut questions: mpsc::Receiver<Question>, output: Output) {
    while let Some(Question { server, message, schema, inputs, reply }) = questions.recv().await {
        if inputs.is_empty() {
            output.note(
                Tone::Warning,
                "declined",
                &format!("{server} asked \"{message}\"; questions are answered in the TUI"),
            );
            let _ = reply.send(Reply::Decline);
            continue;
        }
        let asking = move || {
            let mut draft = Draft::default();
            for input in &inputs {
                draft.type_at(&Path::default().key(&input.id), &input_value(&server, input)?);
            }
            Schema::of_arguments(&schema).read(&draft).arguments()
        };
        let answers = tokio::task::spawn_blocking(asking).await.ok().flatten();
        let _ = reply.send(answers.map_or(Reply::Decline, Reply::Accept));
    }
}

/// From the environment, or else asked on the terminal without echo, or else the default.
fn input_value(server: &str, input: &Input) -> Option<String> {
    // An input called `path` must not pick up PATH.
    let upper_case = || std::env::var(variable_name(&input.id)).ok().filter(|_| input.secret);
    let asked =
        || ask_hidden(&format!("{server}: {} ({}): ", input.description.as_deref().unwrap_or("input"), input.id));
    std::env::var(&input.id).ok().or_else(upper_case).or_else(asked).or_else(|| input.default.clone())
}

/// Asks on the terminal without echo, if there is one.
pub(super) fn ask_hidden(prompt: &str) -> Option<String> {
    let typed = std::io::stdin().is_terminal().then(|| rpassword::prompt_password(text::visible(prompt)).ok());
    typed.flatten().filter(|typed| !typed.is_empty())
}
