//! Sending a form: as a call, or as the answer to a server's question.

use std::sync::Arc;

use super::dispatch::Done;
use super::{App, Effect, Message};
use crate::catalog::Tool;
use crate::diagnose::Severity;
use crate::form::Arguments;
use crate::mcp::{Control, Reply, ToolResult};
use crate::styled::{Styled, Tone};
use crate::tui::action::{Action, Panel};
use crate::tui::dialog::{Deed, Dialog};
use crate::tui::document::Document;

use crate::tui::panels::activity::Tab;
use crate::tui::panels::result::CallId;
use crate::wire::Secrets;
use crate::workspace::{Outcome, Phase};
use crate::{json, text};

/// A larger result is shown while it is being stored. Its call is marked as ended only after that.
const SLOW_TO_STORE: usize = 256 << 10;
const NO_FORM: &str = "There is no form here";

impl App {
    pub(super) fn send(&mut self, how: Action) -> Done {
        let anyway = how == Action::SendAnyway;
        if self.is_varying() {
            return self.save_variation();
        }
        if let Some(Dialog::Composer(composer)) = self.dialogs.last() {
            self.request_raw(composer.server.clone(), composer.raw()?);
            return Ok(());
        }
        let form = self.form_mut().ok_or(NO_FORM)?;
        let reading = form.reading();
        let Some(arguments) = reading.arguments().or_else(|| anyway.then(|| reading.arguments_anyway())) else {
            let errors = text::counted(form.point_out_errors(), "error");
            self.result_is_fresh = false;
            if let Some(Dialog::InnerJson(_)) = self.dialogs.last() {
                return Err(format!("It is not valid JSON; {} keeps it as it is", self.keymap.key_of("back")));
            }
            if let Some(Dialog::Tool(_)) = self.dialogs.last() {
                return Err(format!("Not saved: {errors}"));
            }
            return Err(format!(
                "Not sent: {errors}. {} {} sends it anyway",
                self.keymap.key_of("row_menu"),
                self.keymap.key_of("send_anyway")
            ));
        };
        self.last_busy = None;
        match self.dialogs.last() {
            Some(Dialog::Server(_)) => self.save_server(anyway),
            Some(Dialog::Tool(_)) => self.save_tool(),
            Some(Dialog::InnerJson(_)) => {
                self.close_inner_json();
                Ok(())
            }
            Some(_) => {
                self.answer(Reply::Accept(arguments));
                Ok(())
            }
            None => self.request_call(self.detail.tool().ok_or(NO_FORM)?.clone(), arguments, how == Action::SendAsNew),
        }
    }

    pub(super) fn repeat(&mut self) -> Done {
        let call = self
            .results
            .in_view()
            .filter(|_| !self.layout.of(Panel::Result).is_empty())
            .ok_or("There is no call in view")?;
        if self
            .workspace
            .server(&call.tool.server)
            .is_some_and(|server| matches!(server.state().phase, Phase::Connecting { .. }))
        {
            return self.repeat_when_connected();
        }
        // The tool as it is listed now, for it may have changed with a restart.
        let listed = self.catalog.tools.iter().find(|tool| tool.is(&call.tool));
        self.request_call(listed.unwrap_or(&call.tool).clone(), call.arguments.clone(), false)
    }

    /// What the user must agree to before `tool` is called, if anything.
    pub(super) fn question_before(&self, tool: &Tool) -> Option<Vec<Styled>> {
        let is_left_to_hints = tool.confirmation().0.is_none();
        let warning = (is_left_to_hints && tool.hints().says_destructive())
            .then(|| format!("{} marks this tool as destructive.", tool.server));
        let question = self.confirmations.question(tool, self.workspace.curation()).or(warning)?;
        Some(Styled::lines(Tone::Warning, "", &question).collect())
    }

    pub(super) fn request_call(&mut self, tool: Arc<Tool>, arguments: Arguments, as_new: bool) -> Done {
        if self.results.last_call_of(&tool).is_some_and(|call| call.is_running()) {
            return Err(format!("{} is still running; {} cancels it", tool.name, self.keymap.key_of("interrupt")));
        }
        if self
            .workspace
            .server(&tool.server)
            .is_none_or(|server| matches!(server.state().phase, Phase::Idle | Phase::Failed(_)))
        {
            return Err(format!("Not sent: {} is down; {} restarts it", tool.server, self.live_key("restart")));
        }
        match self.question_before(&tool) {
            Some(lines) => self.dialogs.push(Dialog::confirm(
                format!("Call {}?", tool.name),
                lines,
                Deed::Call(tool, arguments, as_new),
            )),
            None => self.call(tool, arguments, as_new),
        }
        Ok(())
    }

    /// For a call that the user has just asked for.
    pub(super) fn call(&mut self, tool: Arc<Tool>, arguments: Arguments, as_new: bool) {
        self.begin_call(tool, arguments, as_new);
        self.activity.follow(Tab::Wire);
        self.last_busy = None;
        self.result_is_fresh = true;
        self.zoomed &= self.focus != Panel::Detail;
    }

    pub(super) fn begin_call(&mut self, tool: Arc<Tool>, arguments: Arguments, as_new: bool) {
        let call = self.results.begin(tool.clone(), arguments.clone());
        let (id, progress) = (call.id, call.progress.clone());
        let (early, monitor) = (call.early.clone(), self.workspace.monitor.clone());
        let show_early = move |result: &ToolResult| {
            if result.raw.len() > SLOW_TO_STORE {
                *early.lock() =
                    Some(Arc::new(Outcome { result: Ok(result.clone()), duration: Default::default(), stored: None }));
                monitor.announce_change();
            }
        };
        let control = Control {
            on_result: Arc::new(show_early),
            cancel: call.cancel.clone(),
            as_new,
            on_progress: Arc::new(move |latest| *progress.lock() = Some(latest)),
            ..Control::default()
        };
        let calling = self.workspace.call(tool, arguments, control);
        self.effects.push(Effect::Task(Box::pin(async move { Message::Finished(id, calling.await) })));
    }

    pub(super) fn finish(&mut self, id: CallId, outcome: Outcome) {
        let in_view = self.results.in_view().is_some_and(|call| call.id == id);
        let stored = outcome.stored;
        self.activity.history.note_change();
        let Some(call) = self.results.finish(id, outcome) else { return };
        if let Some(stored) =
            stored.filter(|_| !self.workspace.withholding(&call.tool, &call.arguments).withheld.is_empty())
        {
            self.unstored.push_front((stored, call.arguments.clone()));
            self.unstored.truncate(crate::limits::KEPT_RESULTS * 10);
        }
        self.result_is_fresh |= in_view;
        let is_hidden = !in_view || self.layout.of(Panel::Result).is_empty();
        if is_hidden {
            self.toast = Some(call.status().then(Tone::Plain, format!("  {} has ended", call.tool.name)));
        }
        let (tool, arguments) = (call.tool.clone(), call.arguments.clone());
        if self.outdated.extract_if(.., |name| *name == tool.full_name()).count() > 0 {
            self.begin_call(tool, arguments, false);
        }
    }

    pub(super) fn interrupt(&mut self) {
        if let Some(Dialog::Server(server)) = self.dialogs.last_mut()
            && server.trial.take().is_some()
        {
            return server.report(Vec::new());
        }
        let in_view = self.results.in_view().filter(|call| call.is_running());
        match in_view.filter(|call| !call.cancel.is_cancelled()) {
            Some(call) => call.cancel.cancel(),
            None if self.quit_armed => self.effects.push(Effect::Quit),
            None => {
                self.quit_armed = true;
                self.toast = Some(Styled::new(
                    Tone::Warning,
                    format!(
                        "Press {} again to quit{}",
                        self.keymap.key_of("interrupt"),
                        if self.unsaved().is_empty() { "" } else { " and drop what is unsaved" }
                    ),
                ));
            }
        }
    }

    pub(super) fn preview(&mut self) -> Done {
        let reading = self.form().ok_or(NO_FORM)?.reading();
        let arguments = reading.arguments_anyway();
        let request = match self.detail.tool().filter(|_| self.dialogs.is_empty() && !self.is_varying()) {
            Some(tool) => self.workspace.preview(tool, &arguments).map_err(|failure| failure.diagnosis().what)?,
            None => arguments.json().to_owned(),
        };
        let mut document = Document::new(self.secrets_with(&arguments));
        let tone = |severity| if severity == Severity::Error { Tone::Error } else { Tone::Warning };
        document
            .lines(reading.issues.iter().take(20).map(|issue| Styled::new(tone(issue.severity), issue.to_string())));
        document.lines(
            self.dialogs.last().and_then(Dialog::question).into_iter().flat_map(|question| question.topic.details()),
        );
        document.gap();
        document.exact((Tone::Accent, "→ "), &json::pretty(request.as_bytes()).into());
        self.open_reader("Preview: nothing has been sent".into(), document);
        Ok(())
    }

    pub(super) fn copy_arguments(&mut self) -> Done {
        let arguments = self.form().ok_or(NO_FORM)?.reading().arguments_anyway();
        self.copy(self.secrets_with(&arguments).unwrap_or_default().mask(&arguments.json().to_owned().into()))
    }

    /// What to hide when showing `arguments`. They have not been sent, so their credentials are not remembered.
    fn secrets_with(&self, arguments: &Arguments) -> Option<Arc<Secrets>> {
        let mut secrets = self.around().secrets()?;
        arguments.add_credentials_to(Arc::make_mut(&mut secrets));
        Some(secrets)
    }
}
