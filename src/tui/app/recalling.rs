//! Earlier calls, from the history or the wire: reading the store, and replaying, reopening, comparing or copying one.

use std::sync::Arc;

use super::dispatch::Done;
use super::{App, Effect, Message};
use crate::catalog::Tool;
use crate::diagnose::Diagnosis;
use crate::diff::Diff;
use crate::export::call::Format;
use crate::form::{Arguments, Draft};
use crate::history::{CallId, Record, Withholding};
use crate::mcp;
use crate::store::{Database, Listed, StoreError};
use crate::styled::{Styled, Tone};
use crate::tui::action::{Action, Context, Panel, Recall};
use crate::tui::dialog::{Deed, Dialog, Menu, MenuItem, Purpose};
use crate::tui::panels::activity::Tab;
use crate::tui::panels::history::Freshness;
use crate::wire::{Gist, MASK, Secrets};
use crate::workspace::Server;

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
}
