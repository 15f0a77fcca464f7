//! Panel 3: the selected tool's form or schema, or a page about a server.

use std::collections::HashMap;
use std::sync::Arc;

use ratatui::layout::Rect;

use super::{Surroundings, servers, tab_at, tabs, title};
use crate::catalog::Tool;
use crate::diagnose::Diagnosis;
use crate::styled::{Styled, Tone};
use crate::text;
use crate::tui::canvas::{self, Canvas};
use crate::tui::document::{Document, Viewer};
use crate::tui::form::Form;
use crate::tui::keymap::Keymap;
use crate::tui::variation_tab::VariationTab;
use crate::workspace::Server;

const TABS: [Tab; 3] = [Tab::Call, Tab::Schema, Tab::Variation];
const INTRODUCTION_CHARS: usize = 3_000;

#[derive(Clone, Default)]
pub enum Subject {
    #[default]
    Nothing,
    Welcome {
        found: usize,
        errors: Vec<Diagnosis>,
    },
    Server(Arc<Server>),
    Tool(Arc<Tool>),
    /// A title and a line of advice.
    Note(String, String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tab {
    #[default]
    Call,
    Schema,
    Variation,
}

#[derive(Default)]
pub struct Detail {
    pub subject: Subject,
    pub tab: Tab,
    pub raw: bool,
    pub viewer: Viewer,
    /// By URN: the form in view, and every form that has been typed in.
    forms: HashMap<String, (Arc<Tool>, Form)>,
    /// By URN: the variation in view, and every one with unsaved changes.
    variations: HashMap<String, VariationTab>,
}

fn introduction(tool: &Tool) -> Vec<Styled> {
    // The Schema tab has the rest.
    let description = tool.description();
    let description = match description.trim().split_once("\n\n") {
        Some((first, _)) => text::flowing(first, INTRODUCTION_CHARS) + " …",
        None => text::flowing(&description, INTRODUCTION_CHARS),
    };
    let title = tool
        .title()
        .filter(|title| text::slug(title) != text::slug(&tool.name) && !description.starts_with(title))
        .map(|title| Styled::new(Tone::Strong, title + "  "));
    let prose = title.unwrap_or_default().then(Tone::Plain, description);
    [prose].into_iter().filter(|line| !line.plain().is_empty()).chain([tool.marks()]).collect()
}

impl Detail {
    pub fn show(&mut self, subject: Subject, all: &[Arc<Tool>]) {
        if let Subject::Tool(tool) = &subject
            && self.tool().is_none_or(|shown| !Arc::ptr_eq(shown, tool))
        {
            let urn = tool.urn();
            self.forms.retain(|other, (_, form)| form.is_touched() || *other == urn);
            let (made_for, form) =
                self.forms.entry(urn).or_insert_with(|| (tool.clone(), Form::new(&tool.input_schema, Vec::new())));
            if made_for.input_schema != tool.input_schema {
                form.change_schema(&tool.input_schema);
            }
            (*made_for, form.introduction) = (tool.clone(), introduction(tool));
        }
        self.subject = subject;
        if self.tab as usize >= self.tab_names().len() {
            self.tab = Tab::Call;
        }
        if let Some(tool) = self.tool().filter(|_| self.tab == Tab::Variation).cloned() {
            let urn = tool.urn();
            self.variations.get_mut(&urn).into_iter().for_each(|tab| tab.review(all));
            self.variations.retain(|other, tab| tab.is_unsaved() || (*other == urn && tab.is_about(&tool)));
            self.variations.entry(urn).or_insert_with(|| VariationTab::new(&tool)).review(all);
        }
    }

    pub fn switch_tab(&mut self, by: isize) {
        self.tab = TABS[(self.tab as isize + by).rem_euclid(self.tab_names().len() as isize) as usize];
    }

    fn tab_names(&self) -> Vec<&'static str> {
        if self.tool().is_some_and(|tool| tool.sort != crate::catalog::Sort::Tool) {
            return vec!["Call", "Schema"];
        }
        let is_unsaved =
            self.tool().and_then(|tool| self.variations.get(&tool.urn())).is_some_and(VariationTab::is_unsaved);
        vec!["Call", "Schema", if is_unsaved { "Variation*" } else { "Variation" }]
    }

    pub fn variation(&self) -> Option<&VariationTab> {
        self.variations.get(&self.tool().filter(|_| self.tab == Tab::Variation)?.urn())
    }

    pub fn variation_mut(&mut self) -> Option<&mut VariationTab> {
        let urn = self.tool().filter(|_| self.tab == Tab::Variation)?.urn();
        self.variations.get_mut(&urn)
    }

    pub fn drop_variation_edit(&mut self) {
        self.tool()
            .filter(|_| self.tab == Tab::Variation)
            .map(|tool| tool.urn())
            .map(|urn| self.variations.remove(&urn));
    }

    pub fn unsaved_variations(&self) -> impl Iterator<Item = String> {
        self.variations.values().filter(|tab| tab.is_unsaved()).map(VariationTab::name)
    }

    pub fn tool(&self) -> Option<&Arc<Tool>> {
        if let Subject::Tool(tool) = &self.subject { Some(tool) } else { None }
    }

    /// The tool in view with the form that calls it, whichever tab is open.
    pub fn call_form(&self) -> Option<&(Arc<Tool>, Form)> {
        self.forms.get(&self.tool()?.urn())
    }

    pub fn call_form_mut(&mut self) -> Option<&mut (Arc<Tool>, Form)> {
        let urn = self.tool()?.urn();
        self.forms.get_mut(&urn)
    }

    /// The form, if that is what is in view.
    pub fn form(&self) -> Option<&Form> {
        let call = || self.forms.get(&self.tool().filter(|_| self.tab == Tab::Call)?.urn()).map(|(_, form)| form);
        self.variation().map(|tab| &tab.form).or_else(call)
    }

    pub fn form_mut(&mut self) -> Option<&mut Form> {
        let urn = self.tool()?.urn();
        match self.tab {
            Tab::Call => self.forms.get_mut(&urn).map(|(_, form)| form),
            Tab::Schema => None,
            Tab::Variation => self.variations.get_mut(&urn).map(|tab| &mut tab.form),
        }
    }

    pub fn click_title(&mut self, panel: Rect, x: u16) {
        let names = self.tab_names();
        let tabs_start = panel.right().saturating_sub(canvas::width(&names.join("  ")) as u16 + 4);
        self.tab =
            x.checked_sub(tabs_start).and_then(|offset| tab_at(&names, offset)).map_or(self.tab, |tab| TABS[tab]);
    }

    pub fn fit(&mut self, panel: Rect, around: Surroundings) {
        let (area, raw) = (canvas::inside(panel), self.raw);
        if let Some(tab) = self.variation_mut() {
            return tab.fit(area);
        }
        if let Some(form) = self.form_mut() {
            return form.fit(area, around.revealed);
        }
        let ready = |document: Document| (0, move || document);
        match &self.subject {
            Subject::Welcome { found, errors } => {
                let version = (found, errors.iter().map(|error| &error.what).collect::<Vec<_>>());
                self.viewer.show("welcome", version, around.monitor, || ready(welcome(*found, errors, around.keymap)));
            }
            Subject::Nothing | Subject::Note(..) => return,
            Subject::Server(server) => {
                let version = servers::page_version(server, around);
                self.viewer
                    .show((server.name(), raw), version, around.monitor, || ready(servers::page(server, raw, around)));
            }
            Subject::Tool(tool) => {
                self.viewer.show((tool.urn(), raw), (Arc::as_ptr(tool), around.revealed), around.monitor, || {
                    let (tool, mut document) = (tool.clone(), around.document());
                    (tool.raw.len(), move || {
                        if raw {
                            document.json(&if tool.provenance().is_some() {
                                tool.source().definition(&tool.source().name, &[]).finish().into()
                            } else {
                                tool.raw.clone()
                            })
                        } else {
                            document.lines(tool.describe(crate::check::report(
                                &crate::check::of_tool(&tool, &[]),
                                |_| String::new(),
                                true,
                            )))
                        }
                        document
                    })
                })
            }
        }
        self.viewer.fit(area);
    }

    pub fn draw(&self, canvas: &mut Canvas, panel: Rect, focused: bool) {
        let (name, note) = match &self.subject {
            Subject::Nothing | Subject::Welcome { .. } => ("Welcome", Styled::default()),
            Subject::Note(name, _) => (name.as_str(), Styled::default()),
            Subject::Server(server) => (server.name(), Styled::new(Tone::Muted, "server")),
            Subject::Tool(tool) => {
                (tool.name.as_str(), Styled { spans: tabs(&self.tab_names(), self.tab as usize), ..Styled::default() })
            }
        };
        let inner = canvas.panel(panel, &title(3, name, focused), &note, focused);
        if let Some(tab) = self.variation() {
            return tab.draw(canvas, inner, focused);
        }
        match (self.form(), &self.subject) {
            (Some(form), _) => form.draw(canvas, focused),
            (_, Subject::Note(_, advice)) => canvas.hint(inner, advice),
            _ => self.viewer.draw(canvas, focused),
        }
    }
}

fn welcome(found: usize, errors: &[Diagnosis], keymap: &Keymap) -> Document {
    let mut page = Document::default();
    page.lines(errors.iter().flat_map(|error| error.styled(Tone::Error)));
    page.gap();
    page.line(Styled::new(Tone::Strong, "mcp-loupe browses and calls the tools of MCP servers."));
    page.gap();
    let offer = |name, text: String| Styled::labelled(Tone::Accent, keymap.key_of(name), 5).then(Tone::Plain, text);
    page.lines(
        (found > 0).then(|| offer("servers", format!("picks from the {} found here", text::counted(found, "server")))),
    );
    page.line(offer("start_demo", "tries the built-in demo".into()));
    page.line(offer("add_first_server", "adds a server, from a command, a URL or pasted JSON".into()));
    for (purpose, command) in [
        ("To start a server without saving it:", "mcp-loupe -- python server.py"),
        ("To reach one over HTTP:", "mcp-loupe http://localhost:8000/mcp"),
        ("With a credential:", "mcp-loupe --url URL -H \"Authorization: Bearer $TOKEN\""),
    ] {
        page.gap();
        page.lines([Styled::new(Tone::Plain, purpose), Styled::new(Tone::String, command).with_margin("  ")]);
    }
    page
}
