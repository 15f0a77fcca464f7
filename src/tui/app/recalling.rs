//! Earlier calls, from the history or the wire: reading the store, and replaying, reopening, comparing or copying one.

use std::sync::Arc;

use super::dispatch::Done;
use super::managing::said;
use super::{App, Effect, Message};
use crate::catalog::Tool;
use crate::config::{Connection, Definition, Entry, Template};
use crate::diagnose::Diagnosis;
use crate::diff::Diff;
use crate::export::call::Format;
use crate::form::{Arguments, Draft};
use crate::history::{CallId, Record, Target, Withholding};
use crate::store::{Database, Listed, StoreError};
use crate::styled::{Styled, Tone};
use crate::tui::action::{Action, Context, Panel, Recall};
use crate::tui::dialog::{Deed, Dialog, Menu, MenuItem, Purpose};
use crate::tui::panels::activity::Tab;
use crate::tui::panels::history::Freshness;
use crate::tui::panels::{detail, servers};
use crate::wire::{Exchange, Gist, MASK, Secrets};
use crate::workspace::{Phase, Server};
use crate::{mcp, text};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    Replay,
    Reopen,
    Copy(Format),
}

/// A call that is to be used again.
pub struct Recalled {
    pub intent: Intent,
    /// As its server names it.
    pub tool: String,
    pub arguments: Withholding,
}

/// What the store's thread has read.
pub enum Fetched {
    List(Result<Listed, Diagnosis>),
    Shown(CallId, Result<Arc<Record>, Diagnosis>),
    Wanted(Intent, Box<Record>),
    Compared(Box<(Record, Record)>),
    Sought(Arc<Server>, Box<Recalled>),
    Changed(String),
    Drafts(std::collections::HashMap<String, Draft>),
}

fn words(definition: &Definition) -> Vec<String> {
    let Connection::Stdio(stdio) = &definition.masked().connection else { return Vec::new() };
    let word = |word: &Template| {
        word.map(|part| {
            if let crate::config::Part::Input(_) = part { crate::config::Part::Text(MASK.into()) } else { part.clone() }
        })
        .to_string()
    };
    [&stdio.command].into_iter().chain(&stdio.args).map(word).collect()
}

impl App {
    pub(super) fn fetch(&mut self, work: impl FnOnce(&mut Database) -> Result<Fetched, StoreError> + Send + 'static) {
        let fetching = self.workspace.store.run(work);
        self.effects.push(Effect::Task(Box::pin(async { Message::Fetched(fetching.await) })));
    }

    /// Has the History tab, if it is in view, catch up with the store.
    pub(super) fn read_history(&mut self) {
        let (selected, store) = (self.activity.selected_call(), &self.workspace.store);
        let history = &mut self.activity.history;
        history.is_off = !store.keeps();
        if self.activity.tab == Tab::History && history.freshness == Freshness::Stale {
            history.freshness = Freshness::Reading;
            let seen = history.list.seen;
            let listing = store.run(move |store| store.list(seen));
            self.effects.push(Effect::Task(Box::pin(async { Message::Fetched(Ok(Fetched::List(listing.await))) })));
        }
        if let Some(id) =
            selected.filter(|id| !history.is_opening && history.opened.as_ref().is_none_or(|(shown, _)| shown != id))
        {
            history.is_opening = true;
            let finding = store.run(move |store| store.find(&id.to_string()).map(Arc::new));
            self.effects
                .push(Effect::Task(Box::pin(async move { Message::Fetched(Ok(Fetched::Shown(id, finding.await))) })));
        }
    }

    pub(super) fn take_fetched(&mut self, fetched: Fetched) -> Done {
        let history = &mut self.activity.history;
        match fetched {
            Fetched::List(listed) => {
                history.freshness =
                    if history.freshness == Freshness::Reading { Freshness::Fresh } else { Freshness::Stale };
                history.failure = listed.map(|listed| history.list.catch_up(listed)).err();
                history.searched = None;
            }
            Fetched::Shown(id, record) => (history.opened, history.is_opening) = (Some((id, record)), false),
            Fetched::Changed(how) => {
                history.note_change();
                self.say(how);
            }
            Fetched::Sought(server, recalled) => self.use_again(&server, *recalled)?,
            Fetched::Drafts(drafts) => self.take_drafts(drafts),
            Fetched::Wanted(intent, record) => self.recall_stored(intent, *record)?,
            Fetched::Compared(records) => {
                let (before, after) = *records;
                let title = format!("Diff of #{} and #{}", before.summary.id, after.summary.id);
                self.open_diff(title, before.size() + after.size(), move || before.compared_with(&after));
            }
        }
        Ok(())
    }

    pub(super) fn open_diff(
        &mut self,
        title: String,
        size: usize,
        compare: impl FnOnce() -> Result<Diff, Diagnosis> + Send + 'static,
    ) {
        let mut page = self.around().document();
        // Comparing costs far more for each byte than showing does.
        self.open_reader_later(title, size.saturating_mul(16), move || {
            match compare() {
                Ok(Diff { lines, tally }) => page.lines([Styled::new(Tone::Strong, tally)].into_iter().chain(lines)),
                Err(why_not) => page.lines(why_not.styled(Tone::Warning)),
            }
            page
        });
    }

    /// With `other`, or with the call of the same tool before it.
    pub(super) fn compare_stored(&mut self, id: CallId, other: Option<CallId>) {
        self.fetch(move |store| {
            let after = store.find(&other.map_or(id, |other| other.max(id)).to_string())?;
            let before = match other {
                Some(other) => store.find(&other.min(id).to_string()),
                None => store.previous(&after),
            };
            Ok(Fetched::Compared(Box::new((before?, after))))
        });
    }

    pub(super) fn recall(&mut self, action: Recall) -> Done {
        let selected = self.activity.selected_call().ok_or("There is no call here");
        match action {
            Recall::ShowHistory => self.show_feed(Tab::History),
            Recall::Replay => self.recall_selected(Intent::Replay)?,
            Recall::Reopen => self.recall_selected(Intent::Reopen)?,
            Recall::CopyAs(format) if self.focus == Panel::Activity => self.recall_selected(Intent::Copy(format))?,
            Recall::CopyAs(format) => {
                let (tool, arguments) = self.call_in_view()?;
                self.copy(self.workspace.spell(format, &tool, &self.workspace.withholding(&tool, &arguments))?.into())?;
            }
            Recall::CopyMenu => {
                let item = |(name, label, format): (_, &str, _)| MenuItem {
                    key: self.keymap.key_of(name).into(),
                    label: label.into(),
                    action: Ok(Action::Recall(Recall::CopyAs(format))),
                };
                let formats = [
                    ("copy_as_command", "An mcp-loupe command", Format::Command),
                    ("copy_as_curl", "curl", Format::Curl),
                    ("copy_as_json", "JSON", Format::Json),
                ];
                self.dialogs.push(Dialog::Menu(Menu::new(
                    "Copy the call as".into(),
                    formats.map(item).into(),
                    Some(Context::CopyMenu),
                )));
            }
            Recall::Read => self.activity.read(),
            Recall::Mark => {
                let (id, history) = (selected?, &mut self.activity.history);
                history.marked = Some(id).filter(|id| history.marked != Some(*id));
            }
            Recall::Diff => {
                let id = selected?;
                self.compare_stored(id, self.activity.history.marked.filter(|marked| *marked != id));
            }
            Recall::Pin => {
                let id = selected?;
                let pin = self.activity.history.list.get(id).and_then(|call| call.pin.clone());
                self.dialogs.push(Dialog::prompt(Purpose::Pin(id), &pin.unwrap_or_default()));
            }
            Recall::Erase => {
                let (id, lines) = (selected?, vec![Styled::new(Tone::Plain, "It cannot be brought back.")]);
                self.dialogs.push(Dialog::confirm(format!("Erase #{id}?"), lines, Deed::Erase(id)));
            }
        }
        Ok(())
    }

    /// An empty name takes the pin away.
    pub(super) fn pin(&mut self, id: CallId, name: String) {
        self.fetch(move |store| {
            store.pin(&id.to_string(), Some(name.as_str()).filter(|name| !name.is_empty()))?;
            Ok(Fetched::Changed(if name.is_empty() {
                format!("Unpinned #{id}")
            } else {
                format!("Pinned #{id} as {name}")
            }))
        });
    }

    pub(super) fn erase(&mut self, id: CallId) {
        self.fetch(move |store| store.remove(&id.to_string()).map(Fetched::Changed));
    }

    /// The form's call where the form has the keys or nothing was sent yet, and otherwise the result's.
    fn call_in_view(&self) -> Result<(Arc<Tool>, Arguments), &'static str> {
        let is_meant =
            |tool: &Tool| self.focus == Panel::Result || self.detail.tool().is_none_or(|shown| shown.is(tool));
        let sent = self.results.in_view().filter(|call| is_meant(&call.tool) && self.focus != Panel::Detail);
        let typed = || self.detail.call_form().map(|(tool, form)| (tool.clone(), form.reading().arguments_anyway()));
        sent.map(|call| (call.tool.clone(), call.arguments.clone())).or_else(typed).ok_or("There is no call here")
    }

    fn recall_selected(&mut self, intent: Intent) -> Done {
        if let Some(id) = self.activity.selected_call() {
            // At once if it is on show, so that the next key finds the form open.
            if let Some((_, Ok(record))) = self.activity.history.opened.clone().filter(|(shown, _)| *shown == id) {
                return self.recall_stored(intent, (*record).clone());
            }
            self.fetch(move |store| Ok(Fetched::Wanted(intent, Box::new(store.find(&id.to_string())?))));
            return Ok(());
        }
        let exchange = self.activity.selected_exchange(&self.workspace.monitor);
        let exchange = exchange.ok_or("There is no entry")?;
        let message = &exchange.first_message().ok_or("Nothing was sent in this exchange")?.bytes;
        let gist = Gist::of(message);
        let sort = gist.method.as_deref().and_then(crate::catalog::Sort::asked_by);
        let tool = sort.zip(gist.subject).map(|(sort, id)| sort.named(&id)).ok_or("This is no call of a tool")?;
        let json = mcp::arguments_of(message);
        // In a recording, whatever was a credential is a mask.
        let mut masks = Secrets::default();
        masks.add("", if exchange.is_recorded { MASK } else { "" });
        let recalled = Recalled { intent, arguments: Withholding::new(&json, &[], &masks, &[]), tool };
        match self.recorded.get(&exchange.server).filter(|_| exchange.is_recorded).cloned() {
            None => self.proceed(&exchange.server, recalled),
            Some(crate::tap::Recorded { target: Some(target), .. }) => self.proceed_at(&target, recalled),
            Some(recorded) => {
                let catalog = self.workspace.catalog();
                let namesake = self.workspace.server(&recorded.name).map(|server| server.name());
                let having =
                    catalog.tools.iter().find(|tool| tool.source().name == recalled.tool).map(|tool| &*tool.server);
                let none = || format!("No server here has {}; start one beside --open", recalled.tool);
                let server = namesake.or(having).ok_or_else(none)?.to_owned();
                self.proceed(&server, recalled)
            }
        }
    }

    fn recall_stored(&mut self, intent: Intent, record: Record) -> Done {
        let mut arguments = record.stored_arguments().map_err(|why_not| why_not.what)?.clone();
        if let Some((_, whole)) = self.unstored.iter().find(|(id, _)| *id == record.summary.id) {
            arguments = Withholding { json: whole.json().into(), withheld: Vec::new() };
        }
        if let Intent::Copy(format) = intent
            && let Ok(Some(text)) = record.spelled(format, &self.loader.places.project)
        {
            return self.copy(text.into());
        }
        self.proceed_at(&record.target, Recalled { intent, tool: record.source_name, arguments })
    }

    /// A tapped command is also the server whose entry taps it. For a form, any entry that runs it will do.
    fn server_at(&self, target: &Target, intent: Intent) -> Option<&Arc<Server>> {
        let (servers, identity) = (&self.workspace.servers, target.identity());
        let command = target.typed().as_ref().map(words).filter(|words| !words.is_empty());
        let runs_it = |server: &&Arc<Server>| {
            let own = server.entry().definition.as_ref().map(words).unwrap_or_default();
            let before = command.as_ref().and_then(|command| own.strip_suffix(&command[..]));
            before.is_some_and(|before| {
                before.iter().any(|word| word == "tap") || (before.is_empty() && intent == Intent::Reopen)
            })
        };
        let is_alike = |server: &&Arc<Server>| intent == Intent::Reopen && server.reached().0.identity() == identity;
        let same = servers.iter().find(|server| server.reached().0.is_same_as(target));
        same.or_else(|| servers.iter().find(is_alike)).or_else(|| servers.iter().find(runs_it))
    }

    pub(super) fn server_of_exchange(&self, exchange: &Exchange) -> Result<String, String> {
        let Some(recorded) = self.recorded.get(&exchange.server).filter(|_| exchange.is_recorded) else {
            return Ok(exchange.server.to_string());
        };
        let same = recorded.target.as_ref().and_then(|target| self.server_at(target, Intent::Reopen));
        Ok(same.or(self.workspace.server(&recorded.name)).map_or_else(|| self.server(), Ok)?.name().into())
    }

    fn proceed_at(&mut self, target: &Target, recalled: Recalled) -> Done {
        if let Some(server) = self.server_at(target, recalled.intent).cloned() {
            return self.proceed(server.name(), recalled);
        }
        let mut entry =
            target.entry(&self.loader.places).map_err(|why_not| format!("{}. {}", why_not.what, why_not.why))?;
        let mut names = text::numberings("-").map(|number| format!("{}{number}", entry.name));
        entry.name = names.find(|name| self.workspace.server(name).is_none()).unwrap_or_default();
        let lead = Styled::new(
            Tone::Plain,
            "The call went to a server that is not running here. It will get this program's environment, not a host's.",
        );
        let lines =
            [lead, Styled::default()].into_iter().chain(servers::definition_lines(&entry, self.around())).collect();
        self.dialogs.push(Dialog::confirm(
            format!("Start {}?", entry.name),
            lines,
            Deed::StartFor(Box::new((entry, recalled))),
        ));
        Ok(())
    }

    pub(super) fn start_for(&mut self, entry: Entry, recalled: Recalled) -> Done {
        let name = entry.name.clone();
        self.loader.add_typed(vec![entry]);
        self.reload();
        self.proceed(&name, recalled)
    }

    /// Goes on as soon as the server is connected.
    pub(super) fn proceed(&mut self, name: &str, recalled: Recalled) -> Done {
        let server = self.workspace.server(name).ok_or_else(|| format!("{name} has gone"))?.clone();
        let entry = server.entry();
        match server.state().phase {
            Phase::Ready { .. } => return self.use_when_found(server, recalled),
            Phase::Connecting { .. } => {}
            _ if entry.starts() => server.restart(),
            _ => return Err(format!("{name} is {}; see Servers", entry.standing())),
        }
        self.last_busy = None;

        self.awaiting_connection = Some((server, recalled));
        Ok(())
    }

    pub(super) fn resume_recalling(&mut self) -> Done {
        let has_settled =
            |(server, _): &mut (Arc<Server>, _)| !matches!(server.state().phase, Phase::Connecting { .. });
        let Some((server, recalled)) = self.awaiting_connection.take_if(has_settled) else { return Ok(()) };
        let has_moved_on = self.focus != Panel::Activity || !self.dialogs.is_empty();
        match server.state().phase {
            Phase::Failed(failure) => Err(format!("{}: {}", server.name(), said(failure.diagnosis()))),
            // A form that opens by itself would take keys that were meant for something else.
            Phase::Ready { .. } if recalled.intent == Intent::Reopen && has_moved_on => {
                Err(format!("{} is connected now; open the call again", server.name()))
            }
            Phase::Ready { .. } => self.use_when_found(server, recalled),
            _ => Ok(()),
        }
    }

    /// A gateway may have to be asked for the tool first.
    fn use_when_found(&mut self, server: Arc<Server>, recalled: Recalled) -> Done {
        if self.workspace.tool(server.name(), &recalled.tool).is_some() || !self.workspace.lists_in_part() {
            return self.use_again(&server, recalled);
        }
        self.effects.push(Effect::Task(Box::pin(async move {
            server.seek_named(std::slice::from_ref(&recalled.tool)).await;
            Message::Fetched(Ok(Fetched::Sought(server, Box::new(recalled))))
        })));
        Ok(())
    }

    fn use_again(&mut self, server: &Server, Recalled { intent, tool, arguments }: Recalled) -> Done {
        self.take_in_tools();
        let tool = self.workspace.tool(server.name(), &tool).ok_or_else(|| {
            format!("{} no longer lists {tool}. {}", server.name(), self.workspace.why_missing().unwrap_or_default())
        })?;
        let settings = server.reached().1;
        let (json, missing) = arguments.restored(|withheld| withheld.within(&settings));
        let whole = Arguments::exact(&tool.input_schema, &json);
        if let Intent::Copy(format) = intent {
            let fresh = arguments.withheld.is_empty().then(|| self.workspace.withholding(&tool, &whole));
            return self.copy(self.workspace.spell(format, &tool, fresh.as_ref().unwrap_or(&arguments))?.into());
        }

        if self.focus == Panel::Activity {
            self.tools.go_to(&tool);
            self.about_server = false;
        }
        if intent == Intent::Replay && missing.is_empty() {
            self.activity.follow(Tab::History);
            return self.request_call(tool, whole, false);
        }
        let mut draft = Draft::from_json(&json).map_err(|problem| format!("Its text {problem}"))?;
        missing.iter().for_each(|withheld| *draft.reach(&withheld.place()) = Draft::default());
        self.detail.tab = detail::Tab::Call;
        self.detail.show(detail::Subject::Tool(tool), &self.catalog.tools);
        self.focus_on(Panel::Detail);
        let form = self.detail.form_mut().ok_or("There is no form here")?;
        form.replace_draft(draft);
        let Some(first) = missing.first() else { return Ok(()) };
        form.go_to_path(&first.place());
        let paths: Vec<_> = missing.iter().map(|withheld| withheld.path.as_str()).collect();
        Err(format!("Credentials are not stored; fill in {}", paths.join(", ")))
    }
}
