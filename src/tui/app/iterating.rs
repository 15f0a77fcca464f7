//! An author's loop: restarting, seeing what has changed, calling again and comparing, by a key or as files are saved.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::dispatch::Done;
use super::recalling::{Intent, Recalled};
use super::{App, Effect, Message};
use crate::catalog::{Sort, Tool};
use crate::check::{self, Level, ToolChange};
use crate::history::Withholding;
use crate::mcp::ServerInfo;
use crate::styled::{Styled, Tone};
use crate::tui::action::Iterate;
use crate::tui::panels::result::Call;
use crate::watch::Sources;
use crate::workspace::{Phase, Server};
use crate::{diff, text};

const NAMED_TOOLS: usize = 3;
/// A longer list is compared, and freed, off the UI task.
const COMPARED_IN_PLACE: usize = 200;
/// A development server that reloads by itself refuses connections meanwhile.
const PATIENCE_WITH_RELOAD: Duration = Duration::from_secs(10);
/// A file that changes this soon after a restart or a call, this often in a row, is written by the server itself.
const ECHO: Duration = Duration::from_secs(2);
const ECHOES: usize = 5;

/// A list, the connection that it came from, and how many searches had added to it.
type Listed = (Arc<[Arc<Tool>]>, Arc<ServerInfo>, u64);

#[derive(Default)]
pub struct Iteration {
    /// By server.
    listings: HashMap<String, Listed>,
    /// The latest difference between two lists of a server.
    last_change: Option<(String, Arc<[ToolChange]>)>,
    /// When a server was last seen starting or working.
    last_stir: Option<Instant>,
    /// The file that has set off the latest restarts, and how many.
    echoes: Option<(PathBuf, usize)>,
}

/// "added a, b · changed c".
fn in_words(changes: &[ToolChange]) -> String {
    let of = |verb| {
        let tools: Vec<_> = changes.iter().filter(|change| change.verb() == verb).map(ToolChange::tool).collect();
        let names: Vec<_> = tools.iter().take(NAMED_TOOLS).map(|tool| text::excerpt(&tool.name, 40)).collect();
        match tools.len() {
            0 => None,
            1..=NAMED_TOOLS => Some(format!("{verb} {}", names.join(", "))),
            many => Some(format!("{verb} {many} tools")),
        }
    };
    ["added", "removed", "changed"].into_iter().filter_map(of).collect::<Vec<_>>().join(" · ")
}

fn change_lines(change: &ToolChange) -> Vec<Styled> {
    let mut lines =
        vec![Styled::new(Tone::Accent, &change.tool().name).then(Tone::Muted, format!("  {}", change.verb()))];
    for finding in change.findings().iter().filter(|finding| !finding.path.is_empty()) {
        let lead = if finding.rule.level == Level::Error { (Tone::Warning, "breaking: ") } else { (Tone::Muted, "") };
        let line = Styled::new(lead.0, lead.1)
            .then(Tone::Muted, format!("{}  ", finding.path))
            .then(Tone::Plain, &finding.detail);
        lines.push(Styled { hang: 2, ..line });
    }
    let (before, after) = change.texts();
    lines.extend(diff::lines(&before, &after));
    lines
}

impl App {
    /// Says what a restart or a new list has changed.
    pub(super) fn notice_changed_tools(&mut self) {
        for server in self.workspace.servers.clone() {
            let state = server.state();
            let (Phase::Ready { .. }, Some(info)) = (state.phase, state.info) else { continue };
            let Some((tools, earlier, searches)) = self
                .iteration
                .listings
                .insert(server.name().into(), (state.tools.clone(), info.clone(), state.searches))
            else {
                continue;
            };
            let has_restarted = !Arc::ptr_eq(&earlier, &info);
            let is_same = Arc::ptr_eq(&tools, &state.tools) || (!has_restarted && searches != state.searches);
            let is_long = !is_same && tools.len() > COMPARED_IN_PLACE;
            let compare = move || {
                // Resources and prompts come later than the tools, which is no change on the server.
                let of_tools =
                    |all: &[Arc<Tool>]| all.iter().filter(|tool| tool.sort == Sort::Tool).cloned().collect::<Vec<_>>();
                let changes =
                    if is_same { Vec::new() } else { check::changes(&of_tools(&tools), &of_tools(&state.tools)) };
                Message::Compared(server, has_restarted, changes)
            };
            if is_long { self.effects.push(Effect::Work(Box::new(compare))) } else { self.update(compare()) }
        }
    }

    pub(super) fn tell_changes(&mut self, server: &Server, has_restarted: bool, changes: Vec<ToolChange>) {
        let lead = format!("{} {}", server.name(), if has_restarted { "restarted" } else { "has a new list" });
        if !changes.is_empty() {
            server.reporter.remark(&in_words(&changes));
            self.say(format!("{lead}: {} · {} shows the diff", in_words(&changes), self.live_key("tool_changes")));
            self.iteration.last_change = Some((server.name().into(), changes.into()));
        } else if has_restarted && self.toast.is_none() {
            self.say(format!("{lead}: its tools are the same"));
        }
    }

    pub(super) fn note_stir(&mut self) {
        self.iteration.last_stir = self.is_animated().then(Instant::now).or(self.iteration.last_stir);
    }

    pub(super) fn iterate(&mut self, action: Iterate) -> Done {
        match action {
            Iterate::RestartAndRepeat => {
                let name = &self.results.in_view().ok_or("There is no call to repeat")?.tool.server;
                self.restart(&self.workspace.server(name).ok_or("Its server has gone")?.clone(), Duration::ZERO)?;
                self.repeat_when_connected()?;
            }
            Iterate::ToggleRepeat if !self.options.is_watching => {
                return Err("Nothing is watched; start with --watch PATH".into());
            }
            Iterate::ToggleRepeat => {
                self.options.repeats = !self.options.repeats;
                self.say(if self.options.repeats {
                    "Each change now repeats the last call"
                } else {
                    "A change now only restarts"
                });
            }
            Iterate::DiffResults => self.diff_results()?,
            Iterate::DiffTools => {
                let (server, changes) = self.iteration.last_change.clone().ok_or("No list of tools has changed yet")?;
                let (size, mut page) =
                    (changes.iter().map(|change| change.tool().raw.len() * 16).sum(), self.around().document());
                self.open_reader_later(format!("{server}: {}", in_words(&changes)), size, move || {
                    for change in changes.iter() {
                        page.gap();
                        page.lines(change_lines(change));
                    }
                    page
                });
            }
        }
        Ok(())
    }

    /// The tool may have changed with the restart, and may then ask first.
    pub(super) fn repeat_when_connected(&mut self) -> Done {
        let call = self.results.in_view().ok_or("There is no call to repeat")?;
        self.proceed(&call.tool.server.clone(), again(call))
    }

    /// The result in view against the one before it, which after a new start only the history has.
    fn diff_results(&mut self) -> Done {
        let call = self.results.in_view().ok_or("There is no result")?;
        let after =
            call.outcome.clone().filter(|_| self.awaiting_connection.is_none()).ok_or("The call has not ended yet")?;
        let Some((earlier_arguments, before)) = call.previous.clone() else {
            self.compare_stored(after.stored.ok_or("This is the tool's first call")?, None);
            return Ok(());
        };
        let label =
            |when: &str, arguments: &crate::form::Arguments| match earlier_arguments.json() == call.arguments.json() {
                true => when.to_owned(),
                false => format!("{when}, with {}", text::excerpt(&self.around().masked(arguments.json()), 200)),
            };
        let labels = (label("before", &earlier_arguments), label("now", &call.arguments));
        let (title, secrets) = (format!("Diff of {}", call.tool.name), self.around().secrets().unwrap_or_default());
        let size = [&before, &after].iter().flat_map(|outcome| &outcome.result).map(|result| result.raw.len()).sum();
        self.open_diff(title, size, move || {
            // Masked whole, since a credential may be known by the name on the line above.
            let [before, after] = [before, after]
                .map(|outcome| secrets.mask_text(&diff::comparable_result(&outcome.result)).into_owned());
            Ok(diff::Diff::of((&labels.0, &before), (&labels.1, &after)))
        });
        Ok(())
    }

    /// Reads the files again first, as the definition may be what was edited.
    pub(super) fn restart(&mut self, server: &Arc<Server>, patience: Duration) -> Done {
        let before = server.entry();
        self.reload();
        let entry = server.entry();
        if !entry.starts() || self.workspace.server(server.name()).is_none() {
            return Err(format!("{} is {}", entry.name, if entry.starts() { "gone" } else { entry.standing() }));
        }
        // A changed definition has restarted it already.
        if entry.fingerprint() == before.fingerprint() || matches!(server.state().phase, Phase::Idle) {
            server.restart_within(patience);
        }
        Ok(())
    }

    pub(super) fn restart_server(&mut self) -> Done {
        self.iteration.echoes = None;
        self.restart(&self.server()?.clone(), Duration::ZERO)
    }

    pub(super) fn watch_sources(&mut self, mut sources: Box<Sources>) {
        self.effects.push(Effect::Task(Box::pin(async {
            let changed = sources.changed().await;
            Message::SourcesChanged(sources, changed)
        })));
    }

    /// Restarts the servers that the flags name, or with none named, the one in view.
    pub(super) fn take_source_change(&mut self, sources: Box<Sources>, files: Result<Vec<PathBuf>, String>) -> Done {
        self.watch_sources(sources);
        self.toast = None;
        let Some(file) = files?.into_iter().next() else { return Ok(()) };
        let shown = self.loader.places.short(&file);
        let is_soon = self.iteration.last_stir.is_some_and(|stir| stir.elapsed() < ECHO);
        let echoes = match self.iteration.echoes.take() {
            Some((earlier, count)) if earlier == file && (is_soon || count >= ECHOES) => count + 1,
            _ => 0,
        };
        self.iteration.echoes = Some((file, echoes));
        if echoes >= ECHOES {
            return Err(format!(
                "{shown} changes after every restart, so it is passed over until you press {}",
                self.live_key("restart")
            ));
        }
        let selection = &self.loader.selection;
        let are_named = !selection.typed.is_empty() || !selection.names.is_empty() || selection.file.is_some();
        let mut servers = if are_named { self.workspace.servers.clone() } else { vec![self.server()?.clone()] };
        servers.retain(|server| !matches!(server.state().phase, Phase::Idle));
        for server in &servers {
            server.reporter.remark(&format!("{shown} has changed"));
            self.restart(server, PATIENCE_WITH_RELOAD)?;
        }
        let is_repeated = |call: &&Call| {
            self.options.repeats
                && !call.cancel.is_cancelled()
                && servers.iter().any(|server| *server.name() == *call.tool.server)
        };
        let Some(call) = self.results.newest().filter(is_repeated) else { return Ok(()) };
        if self.question_before(&call.tool).is_some() {
            return Err(format!("{} asks first, so it is not repeated by itself", call.tool.name));
        }
        self.proceed(&call.tool.server.clone(), again(call))
    }
}

fn again(call: &Call) -> Recalled {
    let arguments = Withholding { json: call.arguments.json().into(), withheld: Vec::new() };
    Recalled { intent: Intent::Replay, tool: call.tool.source().name.clone(), arguments }
}
