//! The whole state of the TUI. A message changes it and may ask for effects; `settle` then readies it for drawing.

mod asking;
mod calling;
mod configuring;
mod curating;
mod dialogs;
mod dispatch;
mod drafting;
mod help;
mod iterating;
mod managing;
mod mouse;
mod offerings;
mod probing;
mod publishing;
mod recalling;
mod replaying;
mod searching;
#[cfg(test)]
mod tests;
mod view;

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use crossterm::event::{Event, KeyEventKind};
use futures_util::future::BoxFuture;
use ratatui::layout::Rect;
use tokio::time::Instant;

pub use publishing::Planned;
pub use recalling::Recalled;

use super::Options;
use super::action::Panel;
use super::canvas;
use super::composer::Composer;
use super::dialog::Dialog;
use super::document::Viewer;
use super::form::Form;
use super::keymap::Keymap;
use super::layout::{Layout, Wishes};
use super::panels::Surroundings;
use super::panels::activity::Activity;
use super::panels::detail::{Detail, Subject, Tab};
use super::panels::result::{CallId, Results};
use super::panels::tools::ToolList;
use super::scroll::Scroll;
use super::server_form::ServerForm;
use super::theme::Theme;
use crate::catalog::{Catalog, Confirmations, Tool};
use crate::config::{Change, Config, Loader, Look};
use crate::diagnose::{Diagnosis, Failure};
use crate::form::{Arguments, Draft};
use crate::mcp::Question;
use crate::styled::{Styled, Tone};
use crate::tap::Recorded;
use crate::text;
use crate::watch::Sources;
use crate::workspace::{Outcome, Phase, Server, Workspace};

/// A longer list is made ready for search when it arrives, and not when a search begins.
const PREPARED_BETWEEN_KEYS: usize = 10_000;

pub enum Message {
    Terminal(Event),
    Question(Question),
    Finished(CallId, Outcome),
    Edited(Result<String, String>),
    FilesChanged,
    Reloaded(u64, Box<(Loader, Config)>),
    Tried(u64, Box<Change>, Result<Arc<[Arc<Tool>]>, Failure>),
    Fetched(Result<recalling::Fetched, Diagnosis>),
    /// The history may have changed, and these servers are being tapped.
    Looked(Box<probing::Onlooker>, Vec<Recorded>),
    Played(Result<(Vec<Recorded>, String), String>),
    SourcesChanged(Box<Sources>, Result<Vec<PathBuf>, String>),
    /// The gateways have answered this search.
    Searched(String),
    Completed(offerings::Completing, Vec<String>),
    Noticed(Box<offerings::Subscription>, Option<Option<Failure>>),
    Planned(Box<Planned>),
    /// How a server's new list differs, and whether it came with a restart.
    Compared(Arc<Server>, bool, Vec<crate::check::ToolChange>),
    /// How an effect went, in words.
    Report(Result<String, String>),
}

pub enum Effect {
    Task(BoxFuture<'static, Message>),
    /// Work that blocks.
    Work(Box<dyn FnOnce() -> Message + Send>),
    /// Files, and folders.
    Watch(Vec<PathBuf>, Vec<PathBuf>),
    Copy(Bytes),
    Browse(String),
    Save(PathBuf, Bytes),
    Edit {
        text: String,
        extension: &'static str,
    },
    PrepareSearch(Arc<[Arc<Tool>]>),
    Redraw,
    Suspend,
    Quit,
}

pub struct App {
    pub workspace: Workspace,
    pub effects: Vec<Effect>,
    options: Options,
    loader: Loader,
    /// Counts the loads, so that a slow one cannot undo a later one.
    config_generation: u64,
    config_errors: Vec<Diagnosis>,
    look: Look,
    keymap: Keymap,
    theme: Theme,
    screen: Rect,
    layout: Layout,
    focus: Panel,
    zoomed: bool,
    revealed: bool,
    servers: Scroll,
    /// As last taken into the list.
    catalog: Arc<Catalog>,
    /// The toolset that the user has chosen to work on.
    toolset: Option<String>,
    /// What waits for the server of this name to be saved.
    awaiting_server: Option<(String, curating::Curating)>,
    confirmations: Confirmations,
    tools: ToolList,
    /// Servers, not Tools, was the list that last had the focus.
    about_server: bool,
    detail: Detail,
    results: Results,
    result_is_fresh: bool,
    activity: Activity,
    dialogs: Vec<Dialog>,
    /// Server forms that were left with Esc.
    put_aside: Vec<ServerForm>,
    unsaved_tools: Vec<super::tool_form::ToolForm>,
    /// The hand-written tool that has just been saved.
    awaiting_tool: Option<(Arc<Server>, String)>,
    trials: u64,
    /// By server, those that are closed.
    composers: HashMap<String, Composer>,
    /// By subject, as they were last stored.
    drafts: HashMap<String, Draft>,
    /// The whole arguments of this run's calls that the history has without their credentials.
    unstored: VecDeque<(crate::history::CallId, Arguments)>,
    /// By label, the servers of taps and opened files.
    recorded: HashMap<Arc<str>, Recorded>,
    awaiting_connection: Option<(Arc<Server>, Recalled)>,
    iteration: iterating::Iteration,
    gateway_search: searching::GatewaySearch,
    /// Dropping the guard ends the request.
    completing: Option<(offerings::Completing, tokio_util::sync::DropGuard)>,
    /// The resources that have changed while they were being read.
    outdated: Vec<String>,

    /// When the user last pressed a key that did not send something.
    pub last_busy: Option<Instant>,
    /// Takes the key bar's place until the next key.
    toast: Option<Styled>,
    quit_armed: bool,
}

/// A macro, because a method would borrow all of the app and a panel could then not be changed.
macro_rules! surroundings {
    ($app:expr) => {
        Surroundings {
            monitor: &$app.workspace.monitor,
            places: &$app.loader.places,
            keymap: &$app.keymap,
            revealed: $app.revealed,
            has_colour: !$app.theme.is_colourless(),
            several_servers: $app.workspace.servers.iter().filter(|server| server.entry().starts()).count() > 1,
        }
    };
}

impl App {
    pub fn new(
        workspace: Workspace,
        (loader, config): (Loader, Config),
        options: Options,
        theme: Theme,
        screen: Rect,
    ) -> App {
        let mut app = App {
            workspace,
            effects: Vec::new(),
            revealed: options.reveal,
            options,
            loader,
            config_generation: 0,
            config_errors: Vec::new(),
            look: Look::default(),
            keymap: Keymap::default(),
            theme,
            screen,
            layout: Layout::default(),
            focus: Panel::Tools,
            zoomed: false,
            servers: Scroll::default(),
            catalog: Arc::default(),
            toolset: None,
            awaiting_server: None,
            confirmations: Confirmations::default(),
            tools: ToolList::default(),
            about_server: false,
            detail: Detail::default(),
            results: Results::default(),
            result_is_fresh: false,
            activity: Activity::default(),
            dialogs: Vec::new(),
            put_aside: Vec::new(),
            unsaved_tools: Vec::new(),
            awaiting_tool: None,
            trials: 0,
            composers: HashMap::new(),
            drafts: HashMap::new(),
            unstored: VecDeque::new(),
            recorded: HashMap::new(),
            awaiting_connection: None,
            iteration: Default::default(),
            gateway_search: Default::default(),
            completing: None,
            outdated: Vec::new(),
            last_busy: None,
            toast: None,
            quit_armed: false,
        };
        app.apply_config(config);
        app
    }

    fn around(&self) -> Surroundings<'_> {
        surroundings!(self)
    }

    pub fn update(&mut self, message: Message) {
        let outcome = match message {
            Message::Terminal(Event::Key(key)) if key.kind != KeyEventKind::Release => self.on_key(key),
            Message::Terminal(Event::Paste(text)) => {
                self.toast = None;
                // Terminals send a pasted line break as a carriage return.
                self.on_text(&text.replace("\r\n", "\n").replace('\r', "\n"))
            }
            Message::Terminal(Event::Mouse(mouse)) => self.on_mouse(mouse),
            Message::Terminal(Event::Resize(width, height)) => {
                self.screen = Rect::new(0, 0, width, height);
                Ok(())
            }
            Message::Terminal(_) => Ok(()),
            Message::Question(question) => {
                self.ask(question);
                Ok(())
            }
            Message::Finished(id, outcome) => {
                self.finish(id, outcome);
                Ok(())
            }
            Message::Edited(text) => {
                text.map(|text| self.form_mut().into_iter().for_each(|form| form.take_edited(&text)))
            }
            Message::FilesChanged => {
                self.reload_in_background();
                Ok(())
            }
            Message::Reloaded(generation, loaded) => {
                self.take_reloaded(generation, *loaded);
                Ok(())
            }
            Message::Tried(number, change, outcome) => self.finish_trial(number, &change, outcome),
            Message::Fetched(fetched) => fetched
                .map_err(|failure| managing::said(failure).trim_end_matches(['.', ' ']).into())
                .and_then(|fetched| self.take_fetched(fetched)),
            Message::Looked(onlooker, tapped) => {
                self.take_look(onlooker, tapped);
                Ok(())
            }
            Message::Searched(query) => {
                self.gateway_search.note_end(&query);
                Ok(())
            }
            Message::Completed(asked, values) => {
                self.take_completed(&asked, values);
                Ok(())
            }
            Message::Noticed(subscription, notice) => self.take_notice(subscription, notice),
            Message::Compared(server, has_restarted, changes) => {
                self.tell_changes(&server, has_restarted, changes);
                Ok(())
            }
            Message::Planned(planned) => self.show_plan(planned),
            Message::Played(played) => played.map(|played| self.take_played(played)),
            Message::SourcesChanged(sources, files) => self.take_source_change(sources, files),
            Message::Report(report) => report.map(|done| self.say(done)),
        };
        self.report(outcome);
    }

    fn report(&mut self, outcome: dispatch::Done) {
        if let Err(why_not) = outcome {
            self.toast = Some(Styled::new(Tone::Warning, why_not));
        }
    }

    fn say(&mut self, text: impl Into<String>) {
        self.toast = Some(Styled::new(Tone::Success, text));
    }

    /// Takes in what the servers have done, and fits every panel to its place.
    pub fn settle(&mut self) {
        self.take_in_tools();
        let resumed = self.resume_recalling();
        self.report(resumed);
        self.try_saved_tool();
        self.note_stir();
        self.search_gateways();
        self.dialogs.truncate(self.dialogs.iter().position(is_withdrawn).unwrap_or(usize::MAX));
        self.detail.show(self.subject(), &self.catalog.tools);
        self.sync_draft();
        self.complete();
        self.results.follow(self.detail.tool());
        let in_view = match &self.detail.subject {
            Subject::Tool(tool) => Some(&*tool.server),
            Subject::Server(server) => Some(server.name()),
            _ => None,
        };
        self.servers.cursor = self
            .workspace
            .servers
            .iter()
            .position(|server| Some(server.name()) == in_view)
            .unwrap_or(self.servers.cursor);
        if let Some(form) = self.detail.form_mut().filter(|_| self.focus == Panel::Detail) {
            form.open();
        }
        let of_this_tool = |tool: &Arc<Tool>| self.results.last_call_of(tool).is_some();
        let wishes = Wishes {
            focus: self.focus,
            zoomed: self.zoomed,
            servers: self.workspace.servers.len(),
            form_height: self.detail.form().filter(|_| self.detail.tab == Tab::Call).map(Form::wanted_height),
            has_result: self.detail.tool().is_some_and(of_this_tool),
            result_is_fresh: self.result_is_fresh,
        };
        self.layout = Layout::new(self.screen, &wishes);
        let around = surroundings!(self);
        for (panel, area) in self.layout.shown() {
            match panel {
                Panel::Servers => self.servers.fit(wishes.servers, canvas::inside(area).height),
                Panel::Tools => self.tools.fit(area),
                Panel::Detail => self.detail.fit(area, around),
                Panel::Result => self.results.fit(area, around),
                Panel::Activity => self.activity.fit(area, around),
            }
        }
        self.dialogs.iter_mut().for_each(|dialog| dialog.fit(self.screen, self.revealed));
        self.read_history();
    }

    fn take_in_tools(&mut self) {
        let catalog = self.workspace.catalog();
        if !Arc::ptr_eq(&catalog, &self.catalog) {
            if catalog.tools.len() > PREPARED_BETWEEN_KEYS {
                self.effects.push(Effect::PrepareSearch(catalog.tools.clone()));
            }
            self.tools.set_tools(catalog.tools.clone(), self.current_toolset());
            self.catalog = catalog;
            self.notice_changed_tools();
        }
    }

    fn is_varying(&self) -> bool {
        self.holder().is_none() && self.focus == Panel::Detail && self.detail.variation().is_some()
    }

    /// What quitting would lose, in words.
    fn unsaved(&self) -> Vec<String> {
        self.put_aside
            .iter()
            .map(ServerForm::title)
            .chain(self.unsaved_tools.iter().map(|tool| tool.title()))
            .chain(self.detail.unsaved_variations().map(|tool| format!("the variation of {tool}")))
            .collect()
    }

    fn subject(&self) -> Subject {
        // An open form stays even if its tool leaves the list: the next keys must not fill in or send another.
        if let Some(open) = self.detail.tool().filter(|_| self.focus == Panel::Detail)
            && self.tools.selected().is_none_or(|selected| !selected.is(open))
        {
            return Subject::Tool(self.catalog.tools.iter().find(|tool| tool.is(open)).unwrap_or(open).clone());
        }
        let server = self.workspace.servers.get(self.servers.cursor).cloned();
        match (self.tools.selected(), self.tools.selected_group(), server) {
            (.., Some(server)) if self.about_server => Subject::Server(server),
            _ if self.is_unstarted() => {
                Subject::Welcome { found: self.workspace.servers.len(), errors: self.config_errors.clone() }
            }
            (.., Some(server)) if self.catalog.tools.is_empty() && self.tools.query.is_empty() => {
                let is_active = |server: &&Arc<Server>| !matches!(server.state().phase, Phase::Idle);
                Subject::Server(
                    [&server].into_iter().chain(&self.workspace.servers).find(is_active).unwrap_or(&server).clone(),
                )
            }
            (Some(tool), ..) => Subject::Tool(tool.clone()),
            (_, Some((label, count)), _) => Subject::Note(
                label.into(),
                format!("{}. Enter folds or unfolds the group.", text::counted(count, "tool")),
            ),
            _ => Subject::Note("No match".into(), self.why_no_match()),
        }
    }

    fn is_unstarted(&self) -> bool {
        self.workspace.servers.iter().all(|server| matches!(server.state().phase, Phase::Idle))
    }

    /// The server that `R` and `i` are about.
    fn server(&self) -> Result<&Arc<Server>, &'static str> {
        let of_result = self.results.in_view().filter(|_| self.focus == Panel::Result).map(|call| &call.tool);
        let of_tool = of_result.or(self.detail.tool()).and_then(|tool| self.workspace.server(&tool.server));
        of_tool.or(self.workspace.servers.get(self.servers.cursor)).ok_or("There is no server")
    }

    /// Whether something on screen counts the time.
    pub fn is_animated(&self) -> bool {
        self.results.running().next().is_some() || self.is_connecting()
    }

    fn is_connecting(&self) -> bool {
        self.workspace.servers.iter().any(|server| matches!(server.state().phase, Phase::Connecting { .. }))
    }

    pub fn is_asking(&self) -> bool {
        self.dialogs.iter().any(|dialog| dialog.question().is_some())
    }

    /// The topmost dialog that holds something to act on, as opposed to a menu or prompt about it.
    fn holder(&self) -> Option<usize> {
        self.dialogs.iter().rposition(|dialog| matches!(dialog, Dialog::Reader { .. }) || dialog.form().is_some())
    }

    /// The form that keys go to.
    fn form(&self) -> Option<&Form> {
        match self.holder().map(|at| &self.dialogs[at]) {
            Some(dialog) => dialog.form(),
            None => self.detail.form().filter(|_| self.focus == Panel::Detail),
        }
    }

    fn form_mut(&mut self) -> Option<&mut Form> {
        match self.holder().map(|at| &mut self.dialogs[at]) {
            Some(dialog) => dialog.form_mut(),
            None => self.detail.form_mut().filter(|_| self.focus == Panel::Detail),
        }
    }

    /// The document that keys go to.
    fn viewer_mut(&mut self) -> Option<&mut Viewer> {
        match (self.holder().map(|at| &mut self.dialogs[at]), self.focus) {
            (Some(Dialog::Reader { viewer, .. }), _) => Some(viewer),
            (None, Panel::Detail) if self.detail.form().is_none() => Some(&mut self.detail.viewer),
            (None, Panel::Result) => Some(&mut self.results.viewer),
            (None, Panel::Activity) if self.activity.reading => Some(&mut self.activity.viewer),
            _ => None,
        }
    }
}

fn is_withdrawn(dialog: &Dialog) -> bool {
    dialog.question().is_some_and(|question| question.reply.is_closed())
}
