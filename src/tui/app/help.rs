//! The key bar, help, the palette and the row menu: four views of the key table.

use super::App;
use crate::styled::{Styled, Tone};
use crate::tui::action::{Action, Context, FormAction, Iterate, Panel, Probe, Publish, Recall, ServerAction};
use crate::tui::canvas;
use crate::tui::dialog::{Dialog, Menu, MenuItem};
use crate::tui::document::Document;
use crate::tui::keymap::Binding;
use crate::tui::panels::detail::Tab;

use crate::catalog::Sort;
use crate::config::{Kind, Scope};
use crate::workspace::Phase;

const HELP_TITLE: &str = "Keys";

impl App {
    /// The keys that reach `binding` here: not those that are text, nor those that an inner place takes.
    fn live_keys<'a>(&'a self, binding: &'a Binding, contexts: &'a [Context]) -> impl Iterator<Item = &'a str> {
        let is_text = |key: &str| match (key, key.parse::<char>()) {
            ("space", _) => self.takes(' '),
            (_, typed) => typed.is_ok_and(|c| self.takes(c)),
        };
        let reaches = move |key: &&str| {
            !is_text(key) && self.keymap.find(contexts, key).is_some_and(|found| found.name == binding.name)
        };
        binding.keys.iter().map(String::as_str).filter(reaches)
    }

    /// A key that does the action called `name` right here, for hints.
    pub(super) fn live_key(&self, name: &str) -> String {
        let (contexts, binding) = (self.contexts(), self.keymap.bindings.iter().find(|binding| binding.name == name));
        binding.and_then(|binding| self.live_keys(binding, &contexts).next()).unwrap_or(self.keymap.key_of(name)).into()
    }

    /// Whether the key bar should spend room on it now.
    fn is_worth_showing(&self, binding: &Binding) -> bool {
        let in_form = self.form().is_some();
        match binding.action {
            Action::ToggleRaw if self.is_varying() => false,
            action if in_form && !self.fits_form(action) => false,
            Action::Iterate(Iterate::DiffResults) => {
                self.results.in_view().is_some_and(|call| call.previous.is_some()) && self.focus != Panel::Activity
            }
            Action::Probe(Probe::Narrow) => self.focus == Panel::Result && self.results.in_view().is_some(),
            Action::Session(_) => self.wants_login(),
            Action::Publish(Publish::Sync(_)) => self.is_about(Kind::Gram) && !in_form,
            Action::Publish(action) => {
                self.is_about(Kind::Custom) && (action == Publish::WriteTool || self.detail.tool().is_some())
            }
            Action::Subscribe => {
                self.detail.tool().is_some_and(|tool| matches!(tool.sort, Sort::Resource | Sort::Template))
                    && self.server().is_ok_and(|server| {
                        server.state().info.is_some_and(|info| info.declares(&["resources", "subscribe"]))
                    })
            }
            Action::Curate(_) if self.detail.tool().is_some_and(|tool| tool.sort != Sort::Tool) => false,
            Action::Interrupt => self.results.in_view().is_some_and(|call| call.is_running()),
            Action::Repeat => {
                self.results.in_view().is_some()
                    && !self.layout.of(Panel::Result).is_empty()
                    && !in_form
                    && self.focus != Panel::Activity
            }
            Action::Back => {
                !self.dialogs.is_empty() || self.focus != Panel::Tools || self.tools.shows_query() || self.zoomed
            }
            Action::Server(action @ (ServerAction::Edit | ServerAction::Remove | ServerAction::Copy)) => {
                let is_ours = self
                    .server()
                    .is_ok_and(|server| matches!(server.entry().origin().scope, Scope::User | Scope::Project));
                is_ours != (action == ServerAction::Copy)
            }
            Action::Server(ServerAction::Disconnect) | Action::Restart if binding.context == Context::Servers => {
                self.server().is_ok_and(|server| !matches!(server.state().phase, Phase::Idle))
            }
            _ if binding.context == Context::Tools => {
                !self.catalog.tools.is_empty() || (binding.action == Action::Search && self.workspace.lists_in_part())
            }
            _ if binding.context != Context::Panels => true,
            Action::Restart => self.server().is_ok_and(|server| matches!(server.state().phase, Phase::Failed(_))),
            Action::ToggleRaw => {
                self.focus != Panel::Servers
                    && !in_form
                    && self.focus != Panel::Activity
                    && (self.focus != Panel::Tools || self.detail.tab == Tab::Schema)
            }
            Action::ServerInfo => self.focus == Panel::Tools && self.detail.tool().is_some(),
            _ => !in_form,
        }
    }

    pub(super) fn key_bar(&self, width: usize) -> Styled {
        let contexts = self.contexts();
        let mut bindings: Vec<_> =
            self.keymap.within(&contexts).filter(|binding| self.is_worth_showing(binding)).collect();
        bindings.sort_by_key(|binding| match binding.action {
            Action::Interrupt
            | Action::Decline
            | Action::Session(_)
            | Action::Publish(_)
            | Action::Server(ServerAction::Discard) => 0,
            Action::Repeat | Action::Iterate(Iterate::DiffResults) if self.form().is_none() => 0,
            Action::Quit | Action::Back | Action::Help => 2,
            _ => 1,
        });
        let mut items: Vec<(&str, &str)> = Vec::new();
        for binding in bindings {
            let saves = binding.action == Action::Send
                && (self.is_varying()
                    || matches!(self.dialogs.last(), Some(Dialog::Server(_) | Dialog::Tool(_) | Dialog::InnerJson(_))));
            let new_word = if saves { Some("save") } else { binding.bar_word }
                .filter(|word| items.iter().all(|(_, shown)| shown != word));
            items.extend(new_word.and_then(|word| Some((self.live_keys(binding, &contexts).next()?, word))));
        }
        // The way out and the way to help stay; the middle gives way.
        let cells =
            |items: &[(&str, &str)]| items.iter().map(|(key, word)| canvas::width(key) + word.len() + 4).sum::<usize>();
        while items.len() > 3 && cells(&items) > width + 2 {
            items.remove(items.len() - 3);
        }
        items.into_iter().fold(Styled::default(), |bar, (key, word)| {
            bar.then(Tone::Accent, format!(" {key}")).then(Tone::Muted, format!(" {word}  "))
        })
    }

    pub(super) fn open_help(&mut self) {
        if matches!(self.dialogs.last(), Some(Dialog::Reader { title, .. }) if title == HELP_TITLE) {
            self.dialogs.pop();
            return;
        }
        let (contexts, mut page) = (self.contexts(), Document::default());
        let row_menu = contexts.contains(&Context::Form).then_some(Context::RowMenu);
        let (inner, outer) =
            contexts.split_at(contexts.iter().position(|context| *context == Context::Form).map_or(0, |at| at + 1));
        for context in inner.iter().copied().chain(row_menu).chain(outer.iter().copied()) {
            let line = |binding: &Binding| {
                let keys: Vec<_> = match context {
                    Context::RowMenu => binding.keys.iter().map(String::as_str).collect(),
                    _ => self.live_keys(binding, &contexts).collect(),
                };
                (!keys.is_empty())
                    .then(|| Styled::labelled(Tone::Key, &keys.join(" "), 26).then(Tone::Plain, binding.help))
            };
            let lines: Vec<_> = self.keymap.within(&[context]).filter_map(line).collect();
            if !lines.is_empty() {
                page.heading(context.title());
                page.lines(lines);
            }
        }
        self.open_reader(HELP_TITLE.into(), page);
    }

    /// Whether `action` fits the form that has the keys, which may be no call's.
    pub(super) fn fits_form(&self, action: Action) -> bool {
        let is_raw =
            matches!(self.holder().map(|at| &self.dialogs[at]), Some(Dialog::Composer(_) | Dialog::InnerJson(_)));
        match action {
            Action::Recall(Recall::CopyMenu) => self.holder().is_none() && !self.is_varying(),
            Action::Copy | Action::Preview | Action::SendAnyway => !is_raw && !self.is_varying(),
            Action::ToggleRaw => !is_raw,
            Action::SendAsNew => {
                self.holder().is_none()
                    && !self.is_varying()
                    && self.server().is_ok_and(|server| server.state().info.is_some_and(|info| info.keeps_runs))
            }
            Action::Form(FormAction::TextAsJson) => !is_raw && !self.is_varying(),
            Action::Form(FormAction::AsJson) => !self.is_varying(),
            _ => true,
        }
    }

    fn possible(&self, action: Action) -> Result<Action, String> {
        match (action, self.form()) {
            (_, Some(_)) if !self.fits_form(action) => Err("That is for the form of a call".into()),
            (Action::Form(change), Some(form)) => form.check(change).map(|()| action).map_err(String::from),
            _ => Ok(action),
        }
    }

    pub(super) fn open_palette(&mut self) {
        // A palette acts on what lies beneath it, so menus and prompts give way.
        while self.dialogs.pop_if(|dialog| matches!(dialog, Dialog::Menu(_) | Dialog::Prompt { .. })).is_some() {}
        let mut here = self.contexts();
        here.extend(here.contains(&Context::Form).then_some(Context::RowMenu));
        let is_command = |binding: &&Binding| {
            !matches!(binding.action, Action::Move(_) | Action::Edit(_) | Action::Palette | Action::Back)
                && !matches!(
                    binding.context,
                    Context::Picking | Context::Confirming | Context::Credential | Context::CopyMenu
                )
        };
        let elsewhere = self.keymap.bindings.iter().filter(|binding| !here.contains(&binding.context));
        let mut items: Vec<MenuItem> = Vec::new();
        for binding in self.keymap.within(&here).chain(elsewhere).filter(is_command) {
            let is_here = here.contains(&binding.context);
            let action = if is_here {
                self.possible(binding.action)
            } else {
                Err(format!("That works here: {}", binding.context.title()))
            };
            let lead = if binding.context == Context::RowMenu {
                format!("{} ", self.keymap.key_of("row_menu"))
            } else {
                String::new()
            };
            if !items.iter().any(|item| item.label == binding.help || (is_here && item.action == action)) {
                items.push(MenuItem {
                    key: lead + binding.keys.first().map_or("", String::as_str),
                    label: binding.help.into(),
                    action,
                });
            }
        }
        self.dialogs.push(Dialog::Menu(Menu::new("Actions".into(), items, None)));
    }

    pub(super) fn open_row_menu(&mut self) {
        let Some(form) = self.form() else { return };
        let item = |binding: &Binding| {
            let action = self.possible(binding.action).ok()?;
            let label = match (action, form.item_name()) {
                (Action::Form(FormAction::Remove), Some(name)) => format!("Remove {name}"),
                (Action::Form(FormAction::Add), _) => form.addition()?,
                _ => binding.help.into(),
            };
            Some(MenuItem { key: binding.keys.first()?.clone(), label, action: Ok(action) })
        };
        let menu = Menu::new(
            form.current_name(),
            self.keymap.within(&[Context::RowMenu]).filter_map(item).collect(),
            Some(Context::RowMenu),
        );
        self.dialogs.push(Dialog::Menu(menu));
    }
}
