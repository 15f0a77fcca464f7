//! What can lie over the panels. Dialogs form one stack, and the top one gets the keys.

use ratatui::layout::{Margin, Rect};
use ratatui::widgets::Borders;
use std::sync::Arc;

use super::action::{Action, Context};
use super::app::Recalled;
use super::canvas::{self, Canvas};
use super::composer::Composer;
use super::document::{Document, Export, Viewer};
use super::form::Form;
use super::inner_json::InnerJson;
use super::input::Input;
use super::keymap::Keymap;
use super::layout::centred;
use super::scroll::Scroll;
use super::server_form::ServerForm;
use crate::catalog::{Curation, Tool};
use crate::config::Entry;
use crate::form::{Arguments, Path};
use crate::history::CallId;
use crate::mcp::{Question, Raw};
use crate::styled::{Styled, Tone};

const CONFIRM_WIDTH: u16 = 72;

pub struct MenuItem {
    pub key: String,
    pub label: String,
    /// Or why it cannot be done here.
    pub action: Result<Action, String>,
}

pub struct Menu {
    title: String,
    items: Vec<MenuItem>,
    /// A palette is filtered by typing; a row's menu takes its letters as keys.
    pub query: Option<Input>,
    letters: Option<Context>,
    shown: Vec<usize>,
    pub scroll: Scroll,
}

impl Menu {
    pub fn new(title: String, items: Vec<MenuItem>, letters: Option<Context>) -> Menu {
        Menu {
            title,
            shown: (0..items.len()).collect(),
            items,
            query: letters.is_none().then(Input::default),
            letters,
            scroll: Scroll::default(),
        }
    }

    pub fn filter(&mut self) {
        let query = self.query.as_ref().map(Input::text).unwrap_or_default().to_lowercase();
        let matches = |item: &MenuItem| query.split_whitespace().all(|word| item.label.to_lowercase().contains(word));
        self.shown = (0..self.items.len()).filter(|at| matches(&self.items[*at])).collect();
        self.scroll.cursor = 0;
    }

    pub fn selected(&self) -> Option<&MenuItem> {
        self.items.get(*self.shown.get(self.scroll.cursor)?)
    }

    pub fn list_area(&self, dialog: Rect) -> Rect {
        canvas::split_top(canvas::inside(dialog), self.query.is_some().into()).1
    }

    fn draw(&self, canvas: &mut Canvas, area: Rect) {
        self.query.iter().for_each(|query| query.draw_line(canvas, canvas::row(canvas::inside(area), 0), ": ", true));
        if self.shown.is_empty() {
            canvas.hint(self.list_area(area), "No action matches.");
        }
        self.scroll.draw(canvas, self.list_area(area), true, |canvas, at, row| {
            let item = &self.items[self.shown[at]];
            let tone = if item.action.is_ok() { Tone::Plain } else { Tone::Muted };
            match self.query {
                Some(_) => canvas.line_with_tail(
                    row,
                    &Styled::new(tone, &item.label).with_margin(" "),
                    &Styled::new(Tone::Key, format!("{} ", item.key)),
                ),
                None => {
                    let key = if item.key.is_empty() { " ".into() } else { format!(" {}  ", item.key) };
                    canvas.line(row, &Styled::new(Tone::Accent, key).then(tone, &item.label))
                }
            }
        });
    }
}

/// What a line of typed text is for.
pub enum Purpose {
    Find {
        missing: bool,
    },
    Filter,
    Key {
        map: Path,
        old: Option<String>,
    },
    Save(Export),
    /// A new server.
    Snippet,
    Tag(Vec<Arc<Tool>>),
    /// The name of a new one.
    Toolset,
    Pin(CallId),
    /// The address at which a login has ended.
    Login(Question),
    Recording,
    /// A JSONPath.
    Narrow {
        mistake: Option<String>,
    },
}

/// What a confirmation goes ahead with.
pub enum Deed {
    /// With whether it is to be run as new.
    Call(Arc<Tool>, Arguments, bool),
    Approve(Arc<Entry>),
    Remove(Arc<Entry>),
    DeleteToolset,
    Erase(CallId),
    Consent(Question),
    Sync(Box<super::app::Planned>),
    SendRaw(String, Raw),
    StartFor(Box<(Entry, Recalled)>),
    /// Those that it has waiting, as they were shown.
    ApproveVariations(Arc<Curation>),
    Quit,
}

pub enum Dialog {
    Menu(Menu),
    Prompt { purpose: Purpose, input: Input },
    Confirm { title: String, rows: usize, viewer: Viewer, deed: Deed },
    Server(Box<ServerForm>),
    Composer(Box<Composer>),
    Tool(Box<super::tool_form::ToolForm>),
    InnerJson(Box<InnerJson>),
    Reader { title: String, viewer: Viewer },
    Question { question: Question, form: Box<Form> },
}

impl Dialog {
    pub fn prompt(purpose: Purpose, text: &str) -> Dialog {
        Dialog::Prompt { purpose, input: Input::new(text) }
    }

    pub fn confirm(title: String, lines: Vec<Styled>, deed: Deed) -> Dialog {
        let rows = lines.iter().map(|line| canvas::wrap(line, usize::from(CONFIRM_WIDTH) - 3, true).len()).sum();
        Dialog::Confirm { title, rows, viewer: Viewer::of(Document::of(lines)), deed }
    }

    pub fn question(&self) -> Option<&Question> {
        let (Dialog::Question { question, .. }
        | Dialog::Prompt { purpose: Purpose::Login(question), .. }
        | Dialog::Confirm { deed: Deed::Consent(question), .. }) = self
        else {
            return None;
        };
        Some(question)
    }

    pub fn into_question(self) -> Option<Question> {
        let (Dialog::Question { question, .. }
        | Dialog::Prompt { purpose: Purpose::Login(question), .. }
        | Dialog::Confirm { deed: Deed::Consent(question), .. }) = self
        else {
            return None;
        };
        Some(question)
    }

    pub fn form(&self) -> Option<&Form> {
        match self {
            Dialog::Question { form, .. } => Some(form),
            Dialog::Server(server) => Some(&server.form),
            Dialog::Tool(tool) => Some(&tool.form),
            Dialog::Composer(composer) => Some(&composer.form),
            Dialog::InnerJson(inner) => Some(&inner.form),
            _ => None,
        }
    }

    pub fn form_mut(&mut self) -> Option<&mut Form> {
        match self {
            Dialog::Question { form, .. } => Some(form),
            Dialog::Server(server) => Some(&mut server.form),
            Dialog::Tool(tool) => Some(&mut tool.form),
            Dialog::Composer(composer) => Some(&mut composer.form),
            Dialog::InnerJson(inner) => Some(&mut inner.form),
            _ => None,
        }
    }

    pub fn contexts(&self) -> Vec<Context> {
        match self {
            Dialog::Menu(Menu { letters: Some(Context::Picking), .. }) => vec![Context::Picking, Context::List],
            Dialog::Menu(Menu { letters: Some(letters), .. }) => vec![*letters, Context::Picking],
            Dialog::Prompt { purpose: Purpose::Login(_), .. } => vec![Context::Login, Context::Picking, Context::Text],
            Dialog::Menu(_) | Dialog::Prompt { .. } => vec![Context::Picking, Context::Text],
            Dialog::Confirm { .. } => vec![Context::Confirming, Context::List],
            Dialog::Server(_) | Dialog::Tool(_) => {
                [self.form().map(Form::contexts).unwrap_or_default(), vec![Context::ServerForm]].concat()
            }
            Dialog::Composer(_) | Dialog::InnerJson(_) => self.form().map(Form::contexts).unwrap_or_default(),
            Dialog::Reader { .. } => vec![Context::Document, Context::List, Context::Reading],
            Dialog::Question { form, .. } => [form.contexts(), vec![Context::Question]].concat(),
        }
    }

    /// Finding and filtering happen on the bottom line, so as not to cover what they act on.
    pub fn takes_bar(&self) -> bool {
        matches!(self, Dialog::Prompt { purpose: Purpose::Find { .. } | Purpose::Filter | Purpose::Narrow { .. }, .. })
    }

    pub fn area(&self, screen: Rect) -> Rect {
        match self {
            _ if self.takes_bar() => canvas::split_bottom(screen, 1).1,
            Dialog::Menu(menu) if menu.query.is_some() => centred(screen, 84, 22),
            Dialog::Menu(menu) => centred(screen, 56, menu.items.len() as u16 + 2),
            Dialog::Prompt { purpose: Purpose::Snippet, .. } => centred(screen, 80, 14),
            Dialog::Prompt { purpose: Purpose::Recording, .. } => centred(screen, 80, 3),
            Dialog::Prompt { purpose: Purpose::Login(question), .. } => {
                let height = (invitation(question, screen.width).len() + 3)
                    .min(usize::from(screen.height).saturating_sub(1)) as u16;
                Rect { y: screen.height.saturating_sub(height + 1) / 2, height, ..screen }
            }
            Dialog::Prompt { .. } => centred(screen, 64, 3),
            Dialog::Confirm { rows, .. } => centred(screen, CONFIRM_WIDTH, (*rows).min(100) as u16 + 4),
            Dialog::Server(server) => centred(screen, 96, (server.form.wanted_height() + 2).clamp(24, 34) as u16),
            Dialog::InnerJson(_) => centred(screen, 84, 24),
            Dialog::Reader { .. } | Dialog::Composer(_) | Dialog::Tool(_) => centred(screen, 100, 38),
            Dialog::Question { form, .. } => centred(screen, 76, form.wanted_height().clamp(12, 30) as u16 + 4),
        }
    }

    pub fn fit(&mut self, screen: Rect, revealed: bool) {
        let area = self.area(screen);
        match self {
            Dialog::Menu(menu) => menu.scroll.fit(menu.shown.len(), menu.list_area(area).height),
            Dialog::Reader { viewer, .. } => viewer.fit(canvas::inside(area)),
            Dialog::Confirm { viewer, .. } => viewer.fit(canvas::split_bottom(canvas::inside(area), 2).0),
            _ => self.form_mut().into_iter().for_each(|form| form.fit(canvas::inside(area), revealed)),
        }
    }

    pub fn draw(&self, canvas: &mut Canvas, screen: Rect, focused: bool, keymap: &Keymap) {
        let area = self.area(screen);
        canvas.clear(area);
        canvas.cursor = None;
        let title = match self {
            Dialog::Prompt { purpose: Purpose::Find { missing }, input } => {
                return input.draw_line(canvas, area, if *missing { " no match: " } else { " find: " }, true);
            }
            Dialog::Prompt { purpose: Purpose::Filter, input } => {
                return input.draw_line(canvas, area, " filter (!word excludes): ", true);
            }
            Dialog::Prompt { purpose: Purpose::Narrow { mistake }, input } => {
                return input.draw_line(
                    canvas,
                    area,
                    if mistake.is_some() { " path (unfinished): " } else { " path: " },
                    true,
                );
            }
            // With no border at its sides, so that the address can be selected.
            Dialog::Prompt { purpose: Purpose::Login(question), input } => {
                canvas.divider(area, Borders::TOP | Borders::BOTTOM);
                canvas.label(
                    canvas::row(area, 0),
                    &Styled::new(Tone::Accent, format!("Log in to {}", question.server)),
                    " ",
                );
                let (above, last) = canvas::split_bottom(area.inner(Margin::new(0, 1)), 1);
                canvas.lines(above, &invitation(question, area.width));
                return input.draw_line(canvas, last, "> ", true);
            }
            Dialog::Prompt { purpose: Purpose::Pin(id), .. } => format!("Pin #{id} as (empty unpins)"),
            Dialog::Prompt { purpose: Purpose::Recording, .. } => "Open the recording".into(),
            Dialog::InnerJson(inner) => format!("The JSON inside {}", inner.name),
            Dialog::Composer(composer) => format!("Raw message to {}", composer.server),
            Dialog::Prompt { purpose: Purpose::Key { .. }, .. } => "Name of the key".into(),
            Dialog::Prompt { purpose: Purpose::Save(export), .. } => {
                format!("Save {} as", crate::text::size(export.bytes.len()))
            }
            Dialog::Menu(Menu { title, .. }) | Dialog::Reader { title, .. } | Dialog::Confirm { title, .. } => {
                title.clone()
            }
            Dialog::Prompt { purpose: Purpose::Snippet, .. } => "Add a server".into(),
            Dialog::Server(server) => server.title(),
            Dialog::Tool(tool) => tool.title(),
            Dialog::Prompt { purpose: Purpose::Toolset, .. } => "Name of the new toolset".into(),
            Dialog::Prompt { purpose: Purpose::Tag(tools), .. } => {
                format!("Tag {} (-tag removes one)", crate::text::counted(tools.len(), "tool"))
            }
            Dialog::Question { question, .. } => format!("{} asks", question.server),
        };
        let inner = canvas.panel(area, &Styled::new(Tone::Accent, format!(" {title}")), &Styled::default(), true);
        match self {
            Dialog::Menu(menu) => menu.draw(canvas, area),
            Dialog::Prompt { purpose: Purpose::Snippet, input } => {
                let (above, below) = canvas::split_top(inner, 4);
                let kinds = crate::config::Kind::other_than_mcp().join(", ");
                canvas.hint(
                    above,
                    &format!(
                        "Type or paste a command line, a URL, or JSON from a server's README.\nOr a kind, and then its URL, file or folder: {kinds}."
                    ),
                );
                input.draw_block(canvas, canvas::split_left(below, 1).1);
            }
            Dialog::Prompt { input, .. } => input.draw_line(canvas, inner, " ", true),
            Dialog::Reader { viewer, .. } => viewer.draw(canvas, true),
            Dialog::Question { .. }
            | Dialog::Server(_)
            | Dialog::Tool(_)
            | Dialog::Composer(_)
            | Dialog::InnerJson(_) => self.form().into_iter().for_each(|form| form.draw(canvas, focused)),
            Dialog::Confirm { viewer, .. } => {
                viewer.draw(canvas, false);
                let key = |name| format!(" {}", keymap.key_of(name));
                let keys = Styled::new(Tone::Accent, key("yes"))
                    .then(Tone::Plain, " yes  ")
                    .then(Tone::Accent, key("no"))
                    .then(Tone::Plain, " no");
                canvas.line(canvas::split_bottom(inner, 1).1, &keys);
            }
        }
    }
}

fn invitation(question: &Question, width: u16) -> Vec<Styled> {
    let crate::mcp::Topic::Login { url, .. } = &question.topic else { return Vec::new() };
    let lines = [
        Styled::new(Tone::Plain, "Finish in the browser, at:"),
        Styled::new(Tone::Key, url),
        Styled::new(Tone::Warning, &question.message),
        Styled::new(Tone::Plain, "If the browser is on another machine, paste the address at which it ends."),
    ];
    lines.iter().flat_map(|line| canvas::wrap(line, width.into(), true)).collect()
}
