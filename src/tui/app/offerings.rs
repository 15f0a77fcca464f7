//! What resources and prompts have beyond a tool: suggestions for their arguments, and subscriptions.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::dispatch::Done;
use super::{App, Effect, Message};
use crate::catalog::{Sort, Tool};
use crate::diagnose::Failure;
use crate::form::Arguments;
use crate::tui::action::Panel;

const PAUSE_IN_TYPING: Duration = Duration::from_millis(120);
/// Keeps a resource that changes all the time from filling the history.
const PAUSE_BETWEEN_READS: Duration = Duration::from_millis(250);

/// The offering, the field, its text and the other arguments.
pub type Completing = (String, String, String, String);

/// A subscription, which travels with the task that waits for its next notice.
pub struct Subscription {
    tool: Arc<Tool>,
    arguments: Arguments,
    notices: mpsc::Receiver<Option<Failure>>,
}

impl App {
    /// Asks the server what could go in the current field, once the typing has paused.
    pub(super) fn complete(&mut self) {
        let form = self.detail.call_form().filter(|(tool, _)| tool.sort != Sort::Tool && self.focus == Panel::Detail);
        let wanted = form.and_then(|(tool, form)| {
            form.to_complete().map(|(field, typed, others)| (tool.full_name(), field, typed, others))
        });
        if wanted.as_ref() == self.completing.as_ref().map(|(asked, _)| asked) {
            return;
        }
        let (tool, cancel) = (form.map(|(tool, _)| tool.clone()), CancellationToken::new());
        self.completing = wanted.clone().map(|wanted| (wanted, cancel.clone().drop_guard()));
        let Some((tool, wanted)) = tool.zip(wanted) else { return };
        let source = self.workspace.source_of(&tool.server).ok();
        self.effects.push(Effect::Task(Box::pin(async move {
            let asking = async {
                let client = source.as_ref()?.mcp().filter(|client| client.completes())?;
                tokio::time::sleep(PAUSE_IN_TYPING).await;
                client.complete(&tool, &wanted.1, &wanted.2, &wanted.3).await.ok()
            };
            let values = cancel.run_until_cancelled(asking).await.flatten().unwrap_or_default();
            Message::Completed(wanted, values)
        })));
    }

    pub(super) fn take_completed(&mut self, asked: &Completing, values: Vec<String>) {
        let is_current = self.completing.as_ref().is_some_and(|(wanted, _)| wanted == asked);
        self.detail
            .call_form_mut()
            .filter(|_| is_current)
            .into_iter()
            .for_each(|(_, form)| form.suggest(values.clone()));
    }

    pub(super) fn toggle_subscription(&mut self) -> Done {
        let is_resource = |(tool, _): &&(Arc<Tool>, _)| matches!(tool.sort, Sort::Resource | Sort::Template);
        let (tool, form) = self.detail.call_form().filter(is_resource).ok_or("Only a resource can be subscribed to")?;
        let (tool, arguments) = (tool.clone(), form.reading().arguments());
        if self.tools.subscribed.remove(&tool.full_name()).is_some() {
            self.say(format!("Unsubscribed from {}", tool.label()));
            return Ok(());
        }
        let arguments = arguments.ok_or("Fill in the template first")?;
        let ((notify, notices), cancel) = (mpsc::channel(1), CancellationToken::new());
        let guard: DropGuard = cancel.clone().drop_guard();
        let on_update = notify.clone();
        let following = self.workspace.follow(&tool, &arguments, move || _ = on_update.try_send(None));
        tokio::spawn(cancel.run_until_cancelled_owned(async move { notify.send(Some(following.await)).await }));
        self.tools.subscribed.insert(tool.full_name(), guard);
        self.say(format!("Subscribed to {}; it is read again whenever it changes", tool.label()));
        self.take_notice(Box::new(Subscription { tool, arguments, notices }), Some(None))
    }

    /// `notice` is none once the user has unsubscribed.
    pub(super) fn take_notice(&mut self, mut subscription: Box<Subscription>, notice: Option<Option<Failure>>) -> Done {
        let tool = subscription.tool.clone();
        match notice {
            None => return Ok(()),
            Some(Some(failure)) => {
                self.tools.subscribed.remove(&tool.full_name());
                return Err(format!("No longer subscribed to {}: {}", tool.label(), failure.diagnosis().what));
            }
            Some(None) if self.results.last_call_of(&tool).is_some_and(|call| call.is_running()) => {
                self.outdated.push(tool.full_name())
            }
            Some(None) => self.begin_call(tool, subscription.arguments.clone(), false),
        }
        self.effects.push(Effect::Task(Box::pin(async {
            tokio::time::sleep(PAUSE_BETWEEN_READS).await;
            let notice = subscription.notices.recv().await;
            Message::Noticed(subscription, notice)
        })));
        Ok(())
    }
}
