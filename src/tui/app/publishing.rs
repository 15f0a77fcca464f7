//! Writing tools by hand, registering them at Jarvis, and syncing variations with Gram.

use std::sync::Arc;

use super::dispatch::Done;
use super::managing::said;
use super::{App, Effect, Message};
use crate::catalog::Curation;
use crate::config::{Kind, ToolFile};
use crate::diagnose::{Failure, Severity};
use crate::source::{Direction, Plan};
use crate::styled::{Styled, Tone};
use crate::text;
use crate::tui::action::{Action, Context, Panel, Publish};
use crate::tui::dialog::{Deed, Dialog, Menu, MenuItem};
use crate::tui::document::Document;
use crate::tui::panels::detail::Tab;
use crate::tui::tool_form::ToolForm;
use crate::workspace::{Phase, Server};

/// A plan, with the server and the variations that it was made from.
pub struct Planned(Arc<Server>, Arc<Curation>, Plan);

fn is_of_kind(server: &Server, kind: Kind) -> bool {
    server.entry().definition.as_ref().is_ok_and(|definition| definition.kind == kind)
}

/// The key bar has room for a line, and Problems for the rest.
fn reported(server: &Server, failure: &Failure) -> String {
    server.reporter.problem(Severity::Error, failure.diagnosis());
    said(failure.diagnosis())
}

impl App {
    pub(super) fn is_about(&self, kind: Kind) -> bool {
        self.server().is_ok_and(|server| is_of_kind(server, kind))
    }

    fn tool_file(&self) -> Result<ToolFile, &'static str> {
        let (tool, entry) = (self.detail.tool().ok_or("There is no tool here")?, self.server()?.entry());
        let is_it = |file: &&ToolFile| file.tool.as_ref().is_ok_and(|written| written.name == tool.source().name);
        entry.tool_files.iter().find(is_it).cloned().ok_or("That is for a hand-written tool")
    }

    fn jarvis_hosts(&self) -> Vec<Arc<Server>> {
        self.workspace
            .servers
            .iter()
            .filter(|server| is_of_kind(server, Kind::Jarvis) && server.entry().starts())
            .cloned()
            .collect()
    }

    pub(super) fn publish(&mut self, action: Publish) -> Done {
        let server = self.server()?.clone();
        match action {
            Publish::WriteTool if !self.is_about(Kind::Custom) => {
                return Err("That is for a custom server; add one by typing: custom FOLDER".into());
            }
            Publish::WriteTool | Publish::EditTool => {
                let replaces = (action == Publish::EditTool).then(|| self.tool_file()).transpose()?;
                let is_it = |form: &ToolForm| {
                    form.server == server.name()
                        && form.replaces.as_ref().map(|file| &file.path) == replaces.as_ref().map(|file| &file.path)
                };
                let put_aside = self.unsaved_tools.iter().position(is_it).map(|at| self.unsaved_tools.remove(at));
                self.dialogs
                    .push(Dialog::Tool(Box::new(put_aside.unwrap_or_else(|| ToolForm::new(server.name(), replaces)))));
            }
            Publish::Register => {
                let title = format!("Register {} at", self.tool_file()?.usable().map_err(said)?.name);
                let item = |(at, host): (usize, &Arc<Server>)| MenuItem {
                    key: String::new(),
                    label: host.name().into(),
                    action: Ok(Action::Publish(Publish::RegisterAt(at))),
                };
                let hosts = Some(self.jarvis_hosts().iter().enumerate().map(item).collect::<Vec<_>>())
                    .filter(|hosts| !hosts.is_empty());
                self.dialogs.push(Dialog::Menu(Menu::new(
                    title,
                    hosts.ok_or("No Jarvis host is among the servers")?,
                    Some(Context::Picking),
                )));
            }
            Publish::RegisterAt(at) => {
                let (file, host) =
                    (self.tool_file()?, self.jarvis_hosts().get(at).cloned().ok_or("That host has gone")?);
                let registering =
                    async move { host.clone().register(file).await.map_err(|failure| reported(&host, &failure)) };
                self.effects.push(Effect::Task(Box::pin(async { Message::Report(registering.await) })));
            }
            Publish::Sync(direction) => {
                let curation = self.workspace.curation().clone();
                self.say(format!("Reading {}…", server.name()));
                self.effects.push(Effect::Task(Box::pin(async move {
                    match server.plan(direction, &curation, false).await {
                        Ok(plan) => Message::Planned(Box::new(Planned(server, curation, plan))),
                        Err(failure) => Message::Report(Err(reported(&server, &failure))),
                    }
                })));
            }
        }
        Ok(())
    }

    pub(super) fn show_plan(&mut self, planned: Box<Planned>) -> Done {
        let Planned(server, _, plan) = &*planned;
        let (name, changes, mut lines) = (server.name(), text::counted(plan.changes(), "change"), plan.lines());
        let advice =
            "A conflict stays as it is on both sides. Edit the field to match, or use pull --force or push --force.";
        lines.extend((plan.conflicts() > 0).then(|| Styled::new(Tone::Warning, advice)));
        self.toast = None;
        let title = match (plan.changes(), plan.direction) {
            (0, _) if lines.is_empty() => return self.carry_out(planned),
            (0, _) => {
                self.open_reader(format!("Only conflicts with {name}"), Document::of(lines));
                return Ok(());
            }
            (_, Direction::Pull) => format!("Pull {changes} from {name}?"),
            (_, Direction::Push) => format!("Push {changes} to {name}?"),
        };
        self.dialogs.push(Dialog::confirm(title, lines, Deed::Sync(planned)));
        Ok(())
    }

    pub(super) fn carry_out(&mut self, planned: Box<Planned>) -> Done {
        let Planned(server, curation, plan) = *planned;
        let changes = text::counted(plan.changes(), "change");
        if plan.direction == Direction::Push {
            self.effects.push(Effect::Task(Box::pin(async move {
                let pushed = server.push(&plan, &curation).await;
                Message::Report(
                    pushed.map(|()| format!("Pushed {changes}")).map_err(|failure| reported(&server, &failure)),
                )
            })));
            return Ok(());
        }
        let pulled = server.pull(&plan, &mut self.loader, &curation);
        self.recurate();
        pulled.map(|()| self.say(format!("Pulled {changes}"))).map_err(|failure| reported(&server, &failure))
    }

    pub(super) fn close_tool_form(&mut self, discard: bool) {
        if let Some(Dialog::Tool(tool)) = self.dialogs.pop()
            && !discard
            && tool.form.is_touched()
        {
            let key = self.keymap.key_of(if tool.replaces.is_some() { "edit_tool" } else { "write_tool" });
            self.toast = Some(Styled::new(Tone::Warning, format!("Not saved yet; {key} goes on with it")));
            self.unsaved_tools.push(*tool);
        }
    }

    pub(super) fn save_tool(&mut self) -> Done {
        // Only what the user has just written may be approved with it.
        self.reload();
        let Some(Dialog::Tool(form)) = self.dialogs.last() else { return Ok(()) };
        let server = self.workspace.server(&form.server).ok_or("Its server has gone")?.clone();
        let entry = server.entry();
        let file = form.save(&entry, &entry.tool_folder().ok_or("Its server has no folder")?)?;
        self.dialogs.pop();
        let approved = if entry.approved { self.loader.approve_with(&entry, &file) } else { Ok(()) };
        self.reload();
        self.say(format!("Saved {}", self.loader.places.short(&file.path)));
        self.awaiting_tool = file.tool.ok().map(|written| (server, written.name));
        approved.map_err(said)
    }

    /// Opens the form of the tool that has just been saved, once it is listed.
    pub(super) fn try_saved_tool(&mut self) {
        let has_settled =
            |(server, _): &mut (Arc<Server>, _)| !matches!(server.state().phase, Phase::Connecting { .. });
        let Some((server, name)) = self.awaiting_tool.take_if(has_settled) else { return };
        self.take_in_tools();
        if let Some(tool) = self.workspace.tool(server.name(), &name).filter(|_| self.dialogs.is_empty()) {
            self.focus_on(Panel::Tools);
            self.tools.go_to(&tool);
            self.detail.tab = Tab::Call;
            self.detail.show(crate::tui::panels::detail::Subject::Tool(tool), &self.catalog.tools);
            self.focus_on(Panel::Detail);
        }
    }
}
