//! Looking closer at a server: raw messages, checks, and recordings of its traffic.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::dispatch::Done;
use super::{App, Effect, Message};
use crate::json::Index;
use crate::mcp::{Control, Raw};
use crate::monitor::Monitor;
use crate::store::Store;
use crate::styled::{Styled, Tone};
use crate::tap::{self, Following, Recorded};
use crate::tui::action::{Panel, Probe};
use crate::tui::composer::Composer;
use crate::tui::dialog::{Deed, Dialog, Purpose};
use crate::tui::panels::activity::Tab;
use crate::watch::Watcher;
use crate::wire::{Content, Direction, Exchange};
use crate::{check, text};

/// Short enough to feel live, and long enough that a flood is taken in batches.
const QUIET_AFTER_TRAFFIC: Duration = Duration::from_millis(20);

/// Follows what other copies of the program add to the history, and what taps record.
pub struct Onlooker {
    watcher: Watcher,
    following: Following,
    store: Arc<Store>,
    monitor: Arc<Monitor>,
}

impl Onlooker {
    async fn start(store: Arc<Store>, monitor: Arc<Monitor>) -> Message {
        match Watcher::new() {
            Ok(mut watcher) => {
                watcher.quiet = QUIET_AFTER_TRAFFIC;
                Box::new(Onlooker { watcher, following: Following::new(&store.folder), store, monitor }).look()
            }
            Err(error) => Message::Report(Err(format!("Taps and other programs' calls will be missed: {error}"))),
        }
    }

    fn look(mut self: Box<Self>) -> Message {
        let tapped = tokio::task::block_in_place(|| {
            let _ = self.watcher.watch(&[self.store.change_marker()], &[self.following.folder()]);
            self.following.catch_up(&self.monitor)
        });
        Message::Looked(self, tapped)
    }
}

impl App {
    /// Starts what needs no key, and must not hold up the first frame.
    pub fn start_background(&mut self) {
        let (store, monitor) = (self.workspace.store.clone(), self.workspace.monitor.clone());
        self.load_drafts();
        self.options.recording.take().into_iter().for_each(|path| self.open_recording(path));
        self.options.sources.take().into_iter().for_each(|sources| self.watch_sources(Box::new(sources)));
        self.effects.push(Effect::Task(Box::pin(Onlooker::start(store, monitor))));
    }

    pub(super) fn take_look(&mut self, mut onlooker: Box<Onlooker>, tapped: Vec<Recorded>) {
        self.activity.history.note_change();
        for server in tapped {
            if !self.recorded.contains_key(&server.label) {
                self.say(format!("A tap of {} is running; its traffic shows in Wire", server.name));
            }
            self.recorded.insert(server.label.clone(), server);
        }
        self.effects.push(Effect::Task(Box::pin(async {
            onlooker.watcher.changed().await;
            onlooker.look()
        })));
    }

    pub(super) fn open_recording(&mut self, path: PathBuf) {
        let monitor = self.workspace.monitor.clone();
        self.effects.push(Effect::Work(Box::new(move || Message::Played(tap::play_file(&path, &monitor)))));
        self.show_feed(Tab::Wire);
    }

    pub(super) fn take_played(&mut self, (servers, summary): (Vec<Recorded>, String)) {
        self.recorded.extend(servers.into_iter().map(|server| (server.label.clone(), server)));
        self.say(summary);
    }

    pub(super) fn show_feed(&mut self, tab: Tab) {
        self.activity.show_newest(tab);
        self.focus_on(Panel::Activity);
    }

    pub(super) fn probe(&mut self, action: Probe) -> Done {
        match action {
            Probe::Compose => self.compose(self.server()?.name().to_owned(), None)?,
            Probe::Resend => {
                let exchange = self.activity.selected_exchange(&self.workspace.monitor).ok_or("There is no entry")?;
                self.compose(self.server_of_exchange(&exchange)?, Some(&exchange))?;
            }
            Probe::OpenRecording => {
                let newest = tap::recordings(&self.workspace.store.folder).pop();
                let newest = newest.map(|path| self.loader.places.short(&path)).unwrap_or_default();
                self.dialogs.push(Dialog::prompt(Purpose::Recording, &newest));
            }
            Probe::Check => {
                let (tools, mut page) = (self.tools_in_view()?, self.around().document());
                let (checking, names_servers) = (self.workspace.check(&tools, &[]), self.around().several_servers);
                let title = format!("Check of {}", text::counted(tools.len(), "tool"));
                self.open_reader_later(title, usize::MAX, move || {
                    let findings = checking();
                    page.line(Styled::new(Tone::Strong, check::tally(&findings)));
                    page.gap();
                    page.lines(check::report(&findings, |finding| finding.subject(names_servers), true));
                    page
                });
            }
            Probe::Narrow => {
                let path = self.results.in_view().ok_or("There is no result")?.path.clone();
                self.focus_on(Panel::Result);
                self.dialogs.push(Dialog::prompt(
                    Purpose::Narrow { mistake: None },
                    &path.map_or("$".into(), |(text, _)| text),
                ));
            }
        }
        Ok(())
    }

    /// Opens the server's composer: on `earlier`, or else on what it held when it was closed.
    fn compose(&mut self, server: String, earlier: Option<&Exchange>) -> Done {
        let source = self.workspace.source_of(&server).map_err(|_| format!("{server} is not connected"))?;
        let source = source.line();
        let message = match earlier {
            Some(exchange) => {
                let sent = |frame: &&crate::wire::Frame| {
                    frame.direction == Direction::Sent && matches!(frame.content, Content::Message)
                };
                Some(source.renumbered(
                    &exchange.frames.iter().find(sent).ok_or("No message was sent in this exchange")?.bytes,
                ))
            }
            None if self.composers.contains_key(&server) => None,
            None => Index::parse("{}").ok().and_then(|params| {
                ["tools/list", "tools/call"].into_iter().find_map(|method| source.compose(method, params.root()).ok())
            }),
        };
        let headers_for = |message: &str| {
            let message = message.to_owned().into();
            source.headers_for(
                &message,
                self.workspace.tool_called(&server, &message).as_deref().map(|tool| tool.source()),
            )
        };
        let (has_headers, headers) = (headers_for("").is_some(), message.as_deref().and_then(headers_for));
        let mut composer = self.composers.remove(&server).unwrap_or_else(|| Composer::new(&server, has_headers));
        match message {
            Some(message) => composer.fill(&message, headers.unwrap_or_default()),
            None => composer.renumber(|message| source.renumbered(message)),
        }
        composer.form.known_secrets = self.workspace.monitor.secrets();
        composer.form.open();
        self.dialogs.push(Dialog::Composer(Box::new(composer)));
        Ok(())
    }

    pub(super) fn close_composer(&mut self) {
        if let Some(Dialog::Composer(composer)) = self.dialogs.pop_if(|dialog| matches!(dialog, Dialog::Composer(_))) {
            self.composers.insert(composer.server.clone(), *composer);
        }
    }

    /// A call among raw messages is confirmed like any other.
    pub(super) fn request_raw(&mut self, server: String, raw: Raw) {
        let called = self.workspace.tools_called(&server, &raw.message);
        let (names, questions): (Vec<_>, Vec<_>) =
            called.iter().filter_map(|tool| Some((tool.name.as_str(), self.question_before(tool)?))).unzip();
        if names.is_empty() {
            return self.send_raw(&server, raw);
        }
        let title = format!("Call {}?", names.join(", "));
        self.dialogs.push(Dialog::confirm(title, questions.concat(), Deed::SendRaw(server, raw)));
    }

    pub(super) fn send_raw(&mut self, server: &str, raw: Raw) {
        self.close_composer();
        let sending = self.workspace.send_raw(server, raw, Control::default());
        self.effects.push(Effect::Task(Box::pin(async {
            Message::Report(match sending.await {
                Ok(Some(result)) => Ok(format!("Answered with {}", text::size(result.len()))),
                Ok(None) => Ok("Sent; it expects no answer".into()),
                Err(failure) => Err(failure.diagnosis().what),
            })
        })));
        self.last_busy = None;
        self.show_feed(Tab::Wire);
    }
}
