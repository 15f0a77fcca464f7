//! Questions for the user, and logging in.

use super::dispatch::Done;
use super::managing::said;
use super::{App, Effect, Message};
use crate::diagnose::Severity;
use crate::mcp::{LOG_LEVELS, Question, Reply, Topic};
use crate::styled::{Styled, Tone};
use crate::text;
use crate::tui::action::{Action, Context, Session};
use crate::tui::dialog::{Deed, Dialog, Menu, MenuItem, Purpose};
use crate::tui::form::Form;
use crate::workspace::Phase;

impl App {
    pub(super) fn ask(&mut self, question: Question) {
        let message = Styled::new(Tone::Strong, text::flowing(&self.around().masked(&question.message), 5_000));
        let secrets = self.around().secrets().unwrap_or_default();
        let details: Vec<_> = question.topic.details().into_iter().map(|line| line.masked(&secrets)).collect();
        let dialog = match (&question.topic, question.topic.schema()) {
            (Topic::Login { url, is_repeat }, _) => {
                self.effects.extend((!is_repeat).then(|| Effect::Browse(url.clone())));
                Dialog::prompt(Purpose::Login(question), "")
            }
            (_, Some(schema)) => {
                let more = format!(" {} shows all of it.", self.keymap.key_of("preview"));
                let mut form = Form::prefilled(
                    &schema,
                    vec![message.then(Tone::Muted, if details.is_empty() { "" } else { &more })],
                );
                form.notice = details;
                form.open();
                Dialog::Question { question, form: Box::new(form) }
            }
            (topic, None) => {
                let title = format!(
                    "{} asks: {}",
                    question.server,
                    if let Topic::Visited = topic { "go on?" } else { "open this in the browser?" }
                );
                // The address leads, so that no message can push it out of view.
                Dialog::confirm(title, [details, vec![message]].concat(), Deed::Consent(question))
            }
        };
        self.dialogs.push(dialog);
    }

    /// Answers the question on top.
    pub(super) fn answer(&mut self, reply: Reply) {
        let Some(question) = self.dialogs.pop().and_then(Dialog::into_question) else { return };
        if let (Reply::Consent, Topic::Visit(url)) = (&reply, &question.topic) {
            self.effects.push(Effect::Browse(url.to_string()));
        }
        self.last_busy = None;
        let _ = question.reply.send(reply);
    }

    /// Whether the server in view, or its last call, was refused for want of a login.
    pub(super) fn wants_login(&self) -> bool {
        let Ok(server) = self.server() else { return false };
        let call = self
            .results
            .in_view()
            .filter(|call| *call.tool.server == *server.name())
            .and_then(|call| call.outcome.as_ref());
        matches!(server.state().phase, Phase::Failed(failure) if failure.wants_login())
            || call.is_some_and(|outcome| outcome.result.as_ref().is_err_and(|failure| failure.wants_login()))
    }

    pub(super) fn manage_session(&mut self, action: Session) -> Done {
        let server = self.server()?.clone();
        let name = server.name().to_owned();
        if !server.entry().starts() {
            return Err(format!("{name} is {}", server.entry().standing()));
        }
        if action == Session::Levels {
            let item = |(at, level): (usize, &&str)| MenuItem {
                key: String::new(),
                label: level.to_string(),
                action: Ok(Action::Session(Session::Level(at))),
            };
            let items = LOG_LEVELS.iter().enumerate().map(item).collect();
            self.dialogs.push(Dialog::Menu(Menu::new(
                format!("The least that {name} logs"),
                items,
                Some(Context::Picking),
            )));
            return Ok(());
        }
        self.last_busy = None;
        self.effects.push(Effect::Task(Box::pin(async move {
            let done = match action {
                Session::Level(at) => server
                    .set_log_level(LOG_LEVELS[at])
                    .await
                    .map(|()| format!("{name} logs from {} up", LOG_LEVELS[at])),
                Session::LogOut => server.log_out().await.map(|had_login| {
                    had_login
                        .then(|| server.restart())
                        .map_or(format!("There is no login to {name}"), |()| format!("Logged out of {name}"))
                }),
                _ => server.log_in().await.map(|issuer| format!("Logged in at {issuer}")),
            };
            Message::Report(done.map_err(|failure| {
                server.reporter.problem(Severity::Error, failure.diagnosis());
                said(failure.diagnosis())
            }))
        })));
        Ok(())
    }
}
