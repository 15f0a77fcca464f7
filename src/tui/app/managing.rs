//! Managing servers: approving, connecting, adding, editing, copying and removing.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::dispatch::Done;
use super::{App, Effect, Message};
use crate::catalog::{self, Tool};
use crate::config::{self, Change, Definition, Entry, Scope};
use crate::diagnose::{Diagnosis, Failure};
use crate::styled::{Styled, Tone};
use crate::tui::action::{Action, Context, Panel, ServerAction};
use crate::tui::canvas;
use crate::tui::dialog::{Deed, Dialog, Menu, MenuItem, Purpose};
use crate::tui::panels::servers;
use crate::tui::server_form::ServerForm;
use crate::workspace::Phase;

pub(super) fn said(diagnosis: Diagnosis) -> String {
    format!("{}. {}", diagnosis.what, diagnosis.fix)
}

impl App {
    pub(super) fn open_server(&mut self) -> Done {
        // Its row may have shown it as ready since the list was last taken in.
        self.take_in_tools();
        let server = self.server()?.clone();
        let entry = server.entry();
        match server.state().phase {
            _ if entry.definition.is_err() || entry.is_disabled() => {
                return Err(format!("{} is {}", entry.name, entry.standing()));
            }
            Phase::Idle if !entry.approved => {
                // Enter approves only what has been on screen in full.
                let (lines, panel) =
                    (servers::definition_lines(&entry, self.around()), canvas::inside(self.layout.of(Panel::Detail)));
                let rows: usize = lines
                    .iter()
                    .map(|line| canvas::wrap(line, usize::from(panel.width).saturating_sub(1), true).len())
                    .sum();
                if rows + servers::LINES_ABOVE_DEFINITION <= panel.height.into() && self.detail.viewer.is_at_start() {
                    return self.approve(&entry);
                }
                self.dialogs.push(Dialog::confirm(format!("Start {}?", entry.name), lines, Deed::Approve(entry)));
            }
            Phase::Failed(failure) if failure.wants_login() => {
                self.manage_session(crate::tui::action::Session::LogIn)?
            }
            Phase::Idle | Phase::Failed(_) => self.restart_server()?,
            _ if self.tools.go_to_server(server.name()) => self.focus_on(Panel::Tools),
            _ => self.focus_on(Panel::Detail),
        }
        Ok(())
    }

    pub(super) fn approve(&mut self, entry: &Entry) -> Done {
        // Whatever the server needs to ask is now expected.
        self.last_busy = None;
        let stored = self.loader.approve(entry);
        self.reload();
        stored.map_err(|error| format!("Approved for this run only. {}", error.what))
    }

    pub(super) fn manage(&mut self, action: ServerAction) -> Done {
        if action == ServerAction::Add {
            if !self.reopen_server_form(None) {
                self.dialogs.push(Dialog::prompt(Purpose::Snippet, ""));
            }
            return Ok(());
        }
        let server = self.server()?.clone();
        let entry = server.entry();
        let own_file = entry.origin().file.clone().filter(|_| entry.origin().scope != Scope::Host);
        let not_ours = || {
            format!(
                "{} is not in one of our files; {} copies it into one",
                entry.name,
                self.keymap.key_of("copy_server")
            )
        };
        match action {
            ServerAction::Disconnect => server.disconnect(),
            ServerAction::Revoke if !entry.approved || matches!(entry.origin().scope, Scope::User | Scope::Typed) => {
                return Err("It has no approval to take back".into());
            }
            ServerAction::Revoke => {
                self.loader.revoke(&entry).map_err(said)?;
                self.reload();
            }
            ServerAction::Remove => {
                let file = self.loader.places.short(&own_file.ok_or_else(not_ours)?);
                let lines = vec![Styled::new(Tone::Plain, format!("Its entry is deleted from {file}."))];
                self.dialogs.push(Dialog::confirm(format!("Remove {}?", entry.name), lines, Deed::Remove(entry)));
            }
            ServerAction::Edit => {
                let destination = self.loader.destination_at(own_file.ok_or_else(not_ours)?);
                let definition = entry
                    .definition
                    .clone()
                    .map_err(|mistake| format!("Mend it in the file first: {}", mistake.what))?;
                if !self.reopen_server_form(Some(&entry)) {
                    self.open_server_form(ServerForm::new(
                        &entry.origin().name,
                        definition,
                        Some((*entry).clone()),
                        vec![destination],
                    ));
                }
            }
            _ => {
                let definition =
                    Definition { disabled: false, ..entry.definition.clone().map_err(|mistake| mistake.what)? };
                self.offer_new_server(&entry.origin().name, definition.rebased(&self.loader.places.project));
            }
        }
        Ok(())
    }

    pub(super) fn remove_server(&mut self, entry: &Entry) -> Done {
        let removed = self.loader.remove(entry);
        self.reload();
        self.say(format!("Removed {} from {}", entry.name, removed.map_err(said)?.shown));
        Ok(())
    }

    /// Opens a form for each server in pasted or typed text, the first on top.
    pub(super) fn add_from_snippet(&mut self, text: &str) -> Done {
        let servers = config::read_snippet(text, &self.loader.places)?;
        self.dialogs.pop_if(|dialog| matches!(dialog, Dialog::Prompt { .. }));
        servers.into_iter().rev().for_each(|(name, definition)| self.offer_new_server(&name, definition));
        Ok(())
    }

    pub(super) fn offer_new_server(&mut self, name: &str, definition: Definition) {
        let (usual, places) = (self.loader.destination(), &self.loader.places);
        let others = [places.user_file(), places.project_file()].into_iter().filter(|path| *path != usual.path);
        let destinations =
            [usual.clone()].into_iter().chain(others.map(|path| self.loader.destination_at(path))).collect();
        self.open_server_form(ServerForm::new(name, definition, None, destinations));
    }

    fn open_server_form(&mut self, mut server: ServerForm) {
        server.form.open();
        self.dialogs.push(Dialog::Server(Box::new(server)));
    }

    /// Brings back the form that Esc put aside for this entry, or for a new server.
    fn reopen_server_form(&mut self, entry: Option<&Entry>) -> bool {
        let place = |entry: &Entry| (entry.origin().file.clone(), entry.origin().name.clone());
        let found = self.put_aside.iter().rposition(|server| server.replaces.as_ref().map(place) == entry.map(place));
        found.map(|at| self.put_aside.remove(at)).map(|server| self.open_server_form(server)).is_some()
    }

    pub(super) fn close_server_form(&mut self, discard: bool) {
        let Some(Dialog::Server(mut server)) = self.dialogs.pop() else { return };
        self.awaiting_server = None;
        server.trial = None;
        server.report(Vec::new());
        if !discard && (server.form.is_touched() || server.replaces.is_none()) {
            let key = self.keymap.key_of(if server.replaces.is_some() { "edit_server" } else { "add_server" });
            self.toast = Some(Styled::new(Tone::Warning, format!("Not saved yet; {key} in Servers goes on with it")));
            self.put_aside.push(*server);
        }
    }

    fn server_form(&mut self) -> Result<&mut ServerForm, &'static str> {
        let form = self
            .dialogs
            .iter_mut()
            .rev()
            .find_map(|dialog| if let Dialog::Server(server) = dialog { Some(server) } else { None });
        form.map(|form| &mut **form).ok_or("There is no server form here")
    }

    /// Saves the form on top, after a test of the connection unless `untested`.
    pub(super) fn save_server(&mut self, untested: bool) -> Done {
        let change = self.server_form()?.change()?;
        if !change.exposed_credentials().is_empty() {
            return self.offer_ways_to_keep_credentials(untested);
        }
        self.loader.check(&change).map_err(said)?;
        let renamed = change.replaces.as_ref().filter(|old| old.origin().name != change.name);
        if let Some(tool) = renamed.and_then(|old| self.detail.unsaved_variations().find(|tool| old.owns(tool))) {
            return Err(format!("Before renaming, save or revert the variation of {tool}"));
        }
        let entry = change.entry();
        let is_same = change.replaces.as_ref().is_some_and(|old| old.fingerprint() == entry.fingerprint());
        if untested || is_same || entry.is_disabled() {
            return self.write_server(&change, String::new());
        }
        self.trials += 1;
        let (number, cancel) = (self.trials, CancellationToken::new());
        let trying = self.workspace.try_out(entry, cancel.clone());
        self.effects
            .push(Effect::Task(Box::pin(async move { Message::Tried(number, Box::new(change), trying.await) })));
        let server = self.server_form()?;
        server.trial = Some((number, cancel.drop_guard()));
        server.report(vec![Styled::new(Tone::Warning, "◌ Testing the connection…")]);
        Ok(())
    }

    pub(super) fn finish_trial(
        &mut self,
        number: u64,
        change: &Change,
        outcome: Result<Arc<[Arc<Tool>]>, Failure>,
    ) -> Done {
        let anyway = format!(
            "Nothing was saved. {} {} saves it anyway.",
            self.keymap.key_of("row_menu"),
            self.keymap.key_of("send_anyway")
        );
        let secrets = self.around().secrets().unwrap_or_default();
        let Ok(server) = self.server_form() else { return Ok(()) };
        if server.trial.take_if(|(running, _)| *running == number).is_none() {
            return Ok(());
        }
        server.report(Vec::new());
        match outcome {
            Ok(_) if server.change().is_ok_and(|now| now != *change) => {
                Err("It connects, but the form has changed since; save again".into())
            }
            Ok(tools) => self.write_server(change, format!(": {}", catalog::summary(&tools))),
            Err(failure) => {
                let mut diagnosis = failure.diagnosis();
                let last_words: Vec<_> = diagnosis.evidence.lines().rev().take(3).collect();
                diagnosis.evidence = last_words.into_iter().rev().collect::<Vec<_>>().join("\n");
                let mut lines = diagnosis.styled(Tone::Error);
                lines.insert(1.min(lines.len()), Styled::new(Tone::Warning, anyway));
                server.report(lines.into_iter().map(|line| line.masked(&secrets)).collect());
                Ok(())
            }
        }
    }

    fn write_server(&mut self, change: &Change, found: String) -> Done {
        let saved = self.loader.save(change);
        let awaiting = self.awaiting_server.take_if(|_| saved.is_ok());
        awaiting.iter().for_each(|(old_name, _)| self.loader.selection.typed.retain(|typed| typed.name != *old_name));
        self.reload();
        if let Err(refusal) = saved {
            self.server_form()?.report(refusal.styled(Tone::Error));
            return Ok(());
        }
        let to_set = self.server_form()?.variables_to_set.take();
        self.dialogs.truncate(
            self.dialogs.iter().rposition(|dialog| matches!(dialog, Dialog::Server(_))).unwrap_or(usize::MAX),
        );
        self.focus_on(Panel::Servers);
        self.select_server(|origin| {
            origin.file.as_ref() == Some(&change.destination.path) && origin.name == change.name
        });
        self.say(format!(
            "Saved {} in {}{}",
            change.name,
            change.destination.shown,
            to_set.map_or(found, |names| format!(". Set {names} before the next run"))
        ));
        awaiting.map_or(Ok(()), |(old_name, curating)| self.resume_curating(&old_name, &change.name, curating))
    }

    fn offer_ways_to_keep_credentials(&mut self, untested: bool) -> Done {
        let server = self.server_form()?;
        server.skips_test = untested;
        let literals = server.change()?.exposed_credentials();
        let variables: Vec<_> = literals.iter().map(|literal| format!("${{{}}}", literal.variable)).collect();
        let users = server
            .users_file()
            .map(|file| ("keep_in_users_file", format!("Save it in {}", file.shown), ServerAction::KeepInUsersFile));
        let ways = [
            Some(("use_variables", format!("Write {} instead", variables.join(", ")), ServerAction::UseVariables)),
            users,
        ];
        let item = |(name, label, action)| MenuItem {
            key: self.keymap.key_of(name).into(),
            label,
            action: Ok(Action::Server(action)),
        };
        let menu = Menu::new(
            "A credential is not written into a project".into(),
            ways.into_iter().flatten().map(item).collect(),
            Some(Context::Credential),
        );
        self.dialogs.push(Dialog::Menu(menu));

        Ok(())
    }

    /// Answers [`App::offer_ways_to_keep_credentials`], and goes on saving.
    pub(super) fn keep_credentials(&mut self, by_variables: bool) -> Done {
        let server = self.server_form()?;
        let mut change = server.change()?;
        let mut literals = Vec::new();
        if by_variables {
            (change.definition, literals) = change.definition.without_credentials(&change.name, &[]);
        } else {
            change.destination = server.users_file().ok_or("It stays in the file that it is in")?.clone();
        }
        server.adopt(&change);
        let entry = server.change()?.entry();
        let names: Vec<_> = literals.iter().map(|literal| literal.variable.as_str()).collect();
        server.variables_to_set = by_variables.then(|| names.join(", "));
        let untested = server.skips_test;
        self.workspace
            .remember(&entry, literals.into_iter().map(|literal| (literal.variable, literal.value)).collect());
        self.save_server(untested)
    }
}
