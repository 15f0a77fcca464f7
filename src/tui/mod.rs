//! The terminal front: key, action, update, effects. It draws when something has changed, and has no timer while idle.

mod action;
mod app;
mod canvas;
mod composer;
mod dialog;
mod document;
mod editor;
mod form;
mod inner_json;
mod input;
mod keymap;
mod layout;
mod panels;
mod remap;
mod scroll;
mod server_form;
mod terminal;
mod theme;
mod tool_form;
mod variation_tab;

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::time::Duration;

use crossterm::event::{Event, EventStream};
use futures_util::StreamExt;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use crate::config::{Config, Loader, Tuning};
use crate::mcp::Question;
use crate::unix::process::{self, EndSignals};
use crate::watch::{Sources, Watcher};
use crate::workspace::{Listings, Setup, Workspace};
use app::{App, Effect, Message};
use terminal::Terminal;
use theme::Theme;

const TICK: Duration = Duration::from_millis(100);
/// Servers may cause a short burst of frames at once, and after that one per interval. Keys are never held back.
const FRAME_INTERVAL: Duration = Duration::from_millis(25);
const FRAME_BURST: u32 = 8;
/// A question waits for this long a pause in typing, so that keys meant for something else cannot answer it.
const PAUSE_BEFORE_QUESTION: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Options {
    pub flags: Tuning,
    pub theme: Option<String>,
    pub mouse: bool,
    pub reveal: bool,
    /// `--watch`.
    pub sources: Option<Sources>,
    pub is_watching: bool,
    /// Whether a change to those repeats the last call.
    pub repeats: bool,
    /// `--open`.
    pub recording: Option<std::path::PathBuf>,
}

/// The key reference of the manual.
pub fn key_reference() -> String {
    keymap::Keymap::default().reference()
}

/// Runs until the user quits or a signal comes, and gives the exit code.
pub async fn run(loader: Loader, config: Config, options: Options) -> io::Result<u8> {
    if !io::stdout().is_terminal() {
        return Err(io::Error::other("The TUI needs a terminal. In a script, use tools, describe or call."));
    }
    let theme = Theme::load(options.theme.as_deref()).map_err(io::Error::other)?;
    // The theme sees to NO_COLOR.
    crossterm::style::force_color_output(true);
    let signals = EndSignals::listen()?;
    let terminal = Terminal::take(options.mouse)?;
    let screen = terminal.area()?;
    let (workspace, questions) = Workspace::new(Setup {
        via: "tui",
        places: &loader.places,
        flags: options.flags,
        listing: Listings::Everything,
        environment: Vec::new(),
        tool: None,
    });
    let mut app = App::new(workspace, (loader, config), options, theme, screen);
    app.start_background();
    let runner = Runner {
        terminal,
        events: None,
        signals,
        questions,
        tasks: JoinSet::new(),
        watcher: None,
        next_frame: Instant::now(),
    };
    let outcome = runner.run(&mut app).await;
    if let Some(unstored) = app.workspace.shut_down().await {
        let _ = writeln!(
            io::stderr(),
            "warning: {}",
            crate::text::visible(&format!("{}. {}", unstored.what, unstored.why))
        );
    }
    outcome
}

struct Runner {
    terminal: Terminal,
    /// `None` while another program has the terminal, so that we do not read its keys.
    events: Option<EventStream>,
    signals: EndSignals,
    questions: mpsc::Receiver<Question>,
    tasks: JoinSet<Message>,
    watcher: Option<Watcher>,
    /// When the frames that servers have caused so far would be paid off.
    next_frame: Instant,
}

impl Runner {
    async fn run(mut self, app: &mut App) -> io::Result<u8> {
        let monitor = app.workspace.monitor.clone();
        loop {
            app.settle();
            // Keys that are waiting already are handled before the screen is drawn again.
            if !crossterm::event::poll(Duration::ZERO)? {
                self.terminal.draw(|frame| app.draw(frame))?;
            }
            for effect in std::mem::take(&mut app.effects) {
                if let Some(code) = self.carry_out(effect, app).await? {
                    return Ok(code);
                }
            }
            let earliest =
                self.next_frame.checked_sub(FRAME_INTERVAL * FRAME_BURST).filter(|earliest| *earliest > Instant::now());
            let changed = async {
                if let Some(earliest) = earliest {
                    sleep_until(earliest).await;
                }
                monitor.changed().await;
            };
            let quiet = app.last_busy.map(|busy| busy + PAUSE_BEFORE_QUESTION).filter(|quiet| *quiet > Instant::now());
            let question = async {
                if let Some(quiet) = quiet {
                    sleep_until(quiet).await;
                }
                self.questions.recv().await
            };
            let files_changed = async {
                self.watcher.as_mut()?.changed().await;
                Some(Message::FilesChanged)
            };
            tokio::select! {
                biased;
                code = self.signals.next() => return Ok(code),
                event = self.events.get_or_insert_with(EventStream::new).next() => match event {
                    Some(event) => app.update(Message::Terminal(event?)),
                    None => return Ok(0),
                },
                Some(Ok(message)) = self.tasks.join_next() => app.update(message),
                Some(message) = files_changed => app.update(message),
                Some(question) = question, if !app.is_asking() => app.update(Message::Question(question)),
                () = changed => self.next_frame = self.next_frame.max(Instant::now()) + FRAME_INTERVAL,
                () = sleep(TICK), if app.is_animated() => {}
            }
        }
    }

    /// Gives an exit code if it is time to end.
    async fn carry_out(&mut self, effect: Effect, app: &mut App) -> io::Result<Option<u8>> {
        match effect {
            Effect::Quit => return Ok(Some(0)),
            Effect::Task(task) => drop(self.tasks.spawn(task)),
            Effect::Work(work) => drop(self.tasks.spawn_blocking(work)),
            Effect::Watch(files, folders) => match self.watcher.take().map_or_else(Watcher::new, Ok) {
                Ok(watcher) => _ = self.watcher.insert(watcher).watch(&files, &folders),
                Err(error) => {
                    app.update(Message::Report(Err(format!("Changes to config files will be missed: {error}"))))
                }
            },
            Effect::Browse(url) => {
                if let Err(why) = crate::browser::open(&url) {
                    app.update(Message::Report(Err(format!("No browser was opened: {why}"))))
                }
            }
            Effect::Copy(text) => self.terminal.copy(&text)?,
            Effect::Save(path, bytes) => drop(self.tasks.spawn_blocking(move || Message::Report(save(&path, &bytes)))),
            Effect::PrepareSearch(tools) if tools.is_empty() => {}
            Effect::PrepareSearch(tools) => {
                drop(tokio::task::spawn_blocking(move || tools.iter().for_each(|tool| tool.prepare_search())))
            }
            Effect::Redraw => {
                self.terminal.forget_screen()?;
                self.resume(app)?;
            }
            Effect::Suspend => {
                self.events = None;
                self.terminal.lend(async { process::suspend_self() }).await??;
                self.resume(app)?;
            }
            Effect::Edit { text, extension } => {
                self.events = None;
                let editing = async {
                    tokio::select! {
                        edited = editor::edit(&text, extension) => Ok(edited),
                        code = self.signals.next_not_from_keyboard() => Err(code),
                    }
                };
                match self.terminal.lend(editing).await? {
                    Ok(edited) => app.update(Message::Edited(edited)),
                    Err(code) => return Ok(Some(code)),
                }
                self.resume(app)?;
            }
        }
        Ok(None)
    }

    /// Draws again on a terminal that may have changed meanwhile.
    fn resume(&mut self, app: &mut App) -> io::Result<()> {
        let screen = self.terminal.area()?;
        app.update(Message::Terminal(Event::Resize(screen.width, screen.height)));
        app.workspace.monitor.announce_change();
        Ok(())
    }
}

fn save(path: &Path, bytes: &[u8]) -> Result<String, String> {
    crate::files::write_new(path, bytes)
        .map(|()| format!("Saved {}", path.display()))
        .map_err(|error| format!("Cannot save {}: {error}", path.display()))
}
