//! From a key to an action, and from an action to the part of the app that it concerns.

use crossterm::event::KeyEvent;

use super::{App, Effect};
use crate::styled::{Styled, Tone};
use crate::tui::action::{Action, Context, Panel, Recall};
use crate::tui::dialog::{Deed, Dialog, Menu, Purpose};
use crate::tui::form::Need;
use crate::tui::keymap;
use crate::tui::panels::activity::Tab;
use crate::tui::panels::detail::{self, Subject};

/// The error says why something could not be done, and is shown in the key bar.
pub(super) type Done = Result<(), String>;

impl App {
    /// Where the keys are, from the innermost place outwards.
    pub(super) fn contexts(&self) -> Vec<Context> {
        let mut contexts = self.dialogs.last().map_or_else(|| self.panel_contexts(), Dialog::contexts);
        contexts.push(Context::Everywhere);
        contexts
    }

    fn panel_contexts(&self) -> Vec<Context> {
        use Context::*;

        let own = match (self.focus, self.form()) {
            (_, Some(form)) => form.contexts().into_iter().chain(self.is_varying().then_some(Variation)).collect(),
            (Panel::Tools, _) if self.tools.typing => vec![Picking, Text],
            (Panel::Servers, _) if self.workspace.servers.is_empty() => vec![Welcome],
            (Panel::Tools, _) if self.is_unstarted() => vec![Welcome],
            (Panel::Servers, _) => vec![Servers, List],
            (Panel::Tools, _) => vec![Tools, List],
            (Panel::Detail | Panel::Result, _) => vec![Document, List],
            (Panel::Activity, _) => match (self.activity.tab, self.activity.reading) {
                (Tab::Wire, false) => vec![Feed, Wire, Traffic, List],
                (Tab::History, false) => vec![History, Feed, Traffic, List],
                (_, false) => vec![Feed, List],
                (Tab::Wire, true) => vec![Document, Wire, Traffic, List],
                (Tab::History, true) => vec![Document, Traffic, List],
                (_, true) => vec![Document, List],
            },
        };
        [own, vec![Panels]].concat()
    }

    /// Whether `c` is text here, and no command.
    pub(super) fn takes(&self, c: char) -> bool {
        match self.dialogs.last() {
            Some(Dialog::Prompt { .. } | Dialog::Menu(Menu { query: Some(_), .. })) => true,
            None if self.focus == Panel::Tools => self.tools.typing,
            Some(dialog) if dialog.form().is_none() => false,
            // A word typed on the wrong row must not send, restart or quit.
            _ => self
                .form()
                .is_some_and(|form| form.takes(c) || (form.has_fields() && (c.is_alphanumeric() || c == '*'))),
        }
    }

    pub(super) fn on_key(&mut self, key: KeyEvent) -> Done {
        self.toast = None;
        self.last_busy = Some(tokio::time::Instant::now());
        let typed = keymap::typed(key).filter(|c| self.takes(*c));
        let action = self.keymap.find(&self.contexts(), &keymap::key_name(key)).map(|binding| binding.action);
        self.quit_armed &= action == Some(Action::Interrupt);
        match (typed, action) {
            (Some(c), _) => self.on_text(c.encode_utf8(&mut [0; 4])),
            (None, Some(action)) => self.perform(action),
            (None, None) => Ok(()),
        }
    }

    pub(super) fn on_text(&mut self, text: &str) -> Done {
        if self.dialogs.is_empty()
            && self.contexts().iter().any(|context| matches!(context, Context::Servers | Context::Welcome))
        {
            self.dialogs.push(Dialog::prompt(Purpose::Snippet, ""));
        }
        let takes_lines = matches!(self.dialogs.last(), Some(Dialog::Prompt { purpose: Purpose::Snippet, .. }));
        if self.type_in_dialog(|input| if takes_lines { input.insert(text) } else { input.insert_line(text) }) {
            return Ok(());
        }
        if self.dialogs.is_empty() && self.focus == Panel::Tools {
            if !self.tools.typing {
                self.tools.begin_search();
            }
            self.tools.query.insert_line(text);
            self.tools.query_changed();
            return Ok(());
        }
        self.result_is_fresh = false;
        let is_on_top = self.dialogs.last().is_none_or(|dialog| dialog.form().is_some());
        Ok(self.form_mut().filter(|_| is_on_top).ok_or("There is no text field here")?.insert(text)?)
    }

    pub(super) fn perform(&mut self, action: Action) -> Done {
        match action {
            Action::Interrupt => self.interrupt(),
            Action::Quit if !self.unsaved().is_empty() => {
                let lines =
                    self.unsaved().iter().map(|what| Styled::new(Tone::Plain, format!("Not saved: {what}"))).collect();
                self.dialogs.push(Dialog::confirm("Quit?".into(), lines, Deed::Quit));
            }
            Action::Quit => self.effects.push(Effect::Quit),
            Action::Suspend => self.effects.push(Effect::Suspend),
            Action::Redraw => self.effects.push(Effect::Redraw),
            Action::Help => self.open_help(),
            Action::Palette => self.open_palette(),
            Action::Reveal => {
                self.revealed = !self.revealed;
                self.say(if self.revealed { "Credentials are shown" } else { "Credentials are masked" });
            }
            Action::NextTheme => {
                self.theme = self.theme.next()?;
                self.say(format!("Theme: {}", self.theme.name));
            }
            _ if !self.dialogs.is_empty() => return self.perform_in_dialog(action),
            _ => return self.perform_on_panels(action),
        }
        Ok(())
    }

    pub(super) fn focus_on(&mut self, panel: Panel) {
        self.tools.typing = false;
        self.tools.chosen |= self.tools.selected().is_some();
        self.about_server =
            if matches!(panel, Panel::Servers | Panel::Tools) { panel == Panel::Servers } else { self.about_server };
        self.focus = panel;
    }

    fn perform_on_panels(&mut self, action: Action) -> Done {
        match (action, self.focus) {
            (Action::Focus(panel), _) => self.focus_on(panel),
            (Action::NextPanel(by), from) => self.focus_on(Panel::ALL[(from as isize + by).rem_euclid(5) as usize]),
            (Action::Zoom, _) => self.zoomed = !self.zoomed,
            (Action::Back, _) => self.back(),
            (Action::NextTab(by), Panel::Activity) => self.activity.switch_tab(by),
            (Action::NextTab(by), _) => self.detail.switch_tab(by),
            (Action::Curate(action), _) => self.curate(action)?,
            (Action::Recall(action), _) => self.recall(action)?,
            (Action::Iterate(action), _) => self.iterate(action)?,
            (Action::Probe(action), _) => self.probe(action)?,
            (Action::Session(action), _) => self.manage_session(action)?,
            (Action::Subscribe, _) => self.toggle_subscription()?,
            (Action::Publish(action), _) => self.publish(action)?,
            (Action::StartDemo, _) => {
                let demo = crate::demo::entries(self.options.flags.protocol.is_some());
                self.loader.add_typed(demo.map_err(|error| format!("Cannot start the demo: {error}"))?);
                self.reload();
                self.focus_on(Panel::Tools);
            }
            (Action::Restart, _) => self.restart_server()?,
            (Action::Server(action), _) => self.manage(action)?,
            (Action::Refresh, _) => self.server()?.refresh(),
            (Action::ServerInfo, _) => self.open_server_page()?,
            (Action::Repeat, Panel::Activity) if self.activity.tab == Tab::History => self.recall(Recall::Replay)?,
            (Action::Repeat, _) => self.repeat()?,
            (Action::ToggleRaw, Panel::Activity) => self.activity.pretty = !self.activity.pretty,
            (Action::ToggleRaw, Panel::Result) => self.results.raw = !self.results.raw,
            (Action::ToggleRaw, _) if self.form().is_none() => {
                let from_form = self.detail.form().is_some();
                self.detail.tab = if from_form { detail::Tab::Schema } else { self.detail.tab };
                self.detail.raw = from_form || !self.detail.raw;
            }
            (Action::Search, Panel::Servers | Panel::Tools) => self.search_tools(),
            (Action::Search, _) if self.form().is_some() => self.search_tools(),
            (Action::Move(motion), Panel::Servers) => self.servers.apply(motion),
            (Action::Open, Panel::Servers) => self.open_server()?,
            (_, Panel::Servers) => {}
            (_, Panel::Tools) => self.perform_on_tools(action)?,
            (_, Panel::Activity) if !self.activity.reading => self.perform_on_feed(action)?,
            _ if self.form().is_some() => self.perform_on_form(action)?,
            _ => self.perform_on_document(action)?,
        }
        Ok(())
    }

    fn search_tools(&mut self) {
        self.focus_on(Panel::Tools);
        self.tools.begin_search();
        self.effects.push(Effect::PrepareSearch(self.catalog.tools.clone()));
    }

    fn back(&mut self) {
        if self.viewer_mut().is_some_and(|viewer| viewer.pattern.take().is_some()) {
            return;
        }
        match self.focus {
            Panel::Tools if self.tools.shows_query() => self.tools.clear_search(),
            Panel::Result if self.results.in_view().is_some_and(|call| call.path.is_some()) => {
                _ = self.results.narrow("")
            }
            Panel::Activity if self.activity.reading => self.activity.reading = false,
            Panel::Activity if !self.activity.filter().is_empty() => self.activity.set_filter(String::new()),
            _ if self.zoomed => self.zoomed = false,
            Panel::Detail if self.about_server => self.focus_on(Panel::Servers),
            _ => self.focus_on(Panel::Tools),
        }
    }

    fn perform_on_tools(&mut self, action: Action) -> Done {
        match action {
            Action::Edit(edit) => {
                if self.tools.query.edit(edit) {
                    self.tools.query_changed();
                }
            }
            Action::Open if self.catalog.tools.is_empty() && self.wants_login() => {
                self.manage_session(crate::tui::action::Session::LogIn)?
            }
            Action::Open if self.tools.selected_group().is_none() => {
                if matches!(self.detail.subject, Subject::Note(..))
                    || (self.tools.typing && self.tools.selected().is_none())
                {
                    let is_early = self.is_connecting() || self.gateway_search.is_running();
                    return Err(if is_early {
                        "No tool matches yet; a server has still to answer"
                    } else {
                        "No tool matches"
                    }
                    .into());
                }
                self.detail.tab = detail::Tab::Call;
                self.focus_on(Panel::Detail);
            }
            Action::Copy => self.copy(
                self.tools
                    .selected()
                    .map(
                        |tool| {
                            if tool.sort == crate::catalog::Sort::Tool { tool.name.clone() } else { tool.id().into() }
                        },
                    )
                    .ok_or("There is no tool here")?
                    .into(),
            )?,
            _ => self.tools.apply(action),
        }
        Ok(())
    }

    fn perform_on_feed(&mut self, action: Action) -> Done {
        match action {
            Action::Move(motion) => self.activity.apply(motion),
            Action::Open if self.offer_remedies() => {}
            Action::Open => self.activity.read(),
            Action::Search => self.dialogs.push(Dialog::prompt(Purpose::Filter, self.activity.filter())),
            Action::Copy => self.copy(self.activity.export(false, self.around())?.bytes)?,
            Action::Save => self.offer_to_save(self.activity.export(true, self.around())?),
            _ => {}
        }
        Ok(())
    }

    pub(super) fn perform_on_form(&mut self, action: Action) -> Done {
        match action {
            _ if !self.fits_form(action) => return Err("That is for the form of a call".into()),
            Action::Send | Action::SendAnyway | Action::SendAsNew => return self.send(action),
            Action::Preview => return self.preview(),
            Action::RowMenu => self.open_row_menu(),
            Action::Copy => return self.copy_arguments(),
            _ => {
                self.result_is_fresh = false;
                match self.form_mut().map(|form| form.apply(action)).transpose()?.flatten() {
                    Some(Need::Editor { text, extension }) => self.effects.push(Effect::Edit { text, extension }),
                    Some(Need::Json(text)) => {
                        let name = self.form().map(|form| form.current_name()).unwrap_or_default();
                        self.dialogs
                            .push(Dialog::InnerJson(Box::new(crate::tui::inner_json::InnerJson::new(name, text))));
                    }
                    Some(Need::Key { map, old }) => self
                        .dialogs
                        .push(Dialog::prompt(Purpose::Key { map, old: old.clone() }, &old.unwrap_or_default())),
                    None => {}
                }
            }
        }
        Ok(())
    }

    pub(super) fn perform_on_document(&mut self, action: Action) -> Done {
        let Some(viewer) = self.viewer_mut() else { return Ok(()) };
        match (action, viewer.leaf()) {
            (Action::Open, Some(leaf)) => {
                let (title, pattern) = (viewer.path().unwrap_or("value".into()), viewer.pattern.clone());
                self.open_value(title, leaf, pattern);
            }
            (Action::Search, _) => {
                viewer.begin_search();
                self.dialogs.push(Dialog::prompt(Purpose::Find { missing: false }, ""));
            }
            (Action::NextMatch(by), _) => viewer.next_match(by > 0).then_some(()).ok_or("No match")?,
            (Action::Copy, _) => {
                let text = viewer.copy()?;
                self.copy(text)?;
            }
            (Action::CopyPath, _) => {
                let path = viewer.path().ok_or("This is no value inside JSON")?;
                self.copy(path.into())?;
            }
            (Action::Save, _) => {
                let export = viewer.export()?;
                self.offer_to_save(export);
            }
            _ => viewer.apply(action),
        }
        Ok(())
    }

    pub(super) fn copy(&mut self, text: bytes::Bytes) -> Done {
        let size = crate::text::size(text.len());
        if text.len() > crate::limits::CLIPBOARD_BYTES {
            return Err(format!(
                "{size} is more than a terminal's clipboard takes; {} saves it",
                self.keymap.key_of("save")
            ));
        }
        // It may be pasted into a terminal next.
        self.effects
            .push(Effect::Copy(crate::text::visible_lines(&String::from_utf8_lossy(&text)).into_owned().into()));
        self.say(format!("Sent {size} to the terminal's clipboard"));
        Ok(())
    }
}
