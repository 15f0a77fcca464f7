//! Panel 2: the tools of all servers, searched or grouped.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use ratatui::layout::Rect;
use unicode_segmentation::UnicodeSegmentation;

use super::{Surroundings, title};
use crate::catalog::{self, Grouping, Search, Sort, Tool};
use crate::styled::{Styled, Tone};
use crate::tui::action::{Action, Motion};
use crate::tui::canvas::{self, Canvas};
use crate::tui::input::Input;
use crate::tui::scroll::Scroll;

enum Row {
    Group { label: String, count: usize },
    Tool(usize),
}

struct Toolset {
    urns: HashSet<String>,
    /// The positions of its tools in the list, in order.
    members: Vec<usize>,
    /// Its name, size and cost.
    summary: String,
}

pub struct ToolList {
    all: Arc<[Arc<Tool>]>,
    search: Search,
    pub query: Input,
    pub typing: bool,
    grouping: Grouping,
    folded: HashSet<String>,
    rows: Vec<Row>,
    scroll: Scroll,
    /// Until the user has chosen a tool, the cursor stays on the first row while servers arrive.
    pub chosen: bool,
    toolset: Option<Toolset>,
    only_toolset: bool,
    /// By full name. Dropping a guard unsubscribes.
    pub subscribed: HashMap<String, tokio_util::sync::DropGuard>,
}

impl Default for ToolList {
    fn default() -> ToolList {
        let (all, query, grouping, folded, rows, scroll) = Default::default();
        ToolList {
            all,
            search: Search::new(&[], ""),
            query,
            typing: false,
            grouping,
            folded,
            rows,
            scroll,
            chosen: false,
            toolset: None,
            only_toolset: false,
            subscribed: HashMap::new(),
        }
    }
}

impl ToolList {
    pub fn selected(&self) -> Option<&Arc<Tool>> {
        if let Row::Tool(at) = self.rows.get(self.scroll.cursor)? { self.all.get(*at) } else { None }
    }

    /// The label of the group at or above the cursor, and its row.
    fn current_group(&self) -> Option<(usize, &String)> {
        let above = self.rows.iter().enumerate().take(self.scroll.cursor + 1);
        above.rev().find_map(|(at, row)| if let Row::Group { label, .. } = row { Some((at, label)) } else { None })
    }

    pub fn selected_group(&self) -> Option<(&str, usize)> {
        if let Row::Group { label, count } = self.rows.get(self.scroll.cursor)? { Some((label, *count)) } else { None }
    }

    pub fn set_tools(&mut self, tools: Arc<[Arc<Tool>]>, toolset: Option<(String, HashSet<String>)>) {
        let selected = self.selected().filter(|_| self.chosen).cloned();
        (self.search, self.all) = (Search::new(&tools, &self.query.text()), tools);
        self.mark(toolset);
        self.arrange(selected);
    }

    pub fn set_toolset(&mut self, toolset: Option<(String, HashSet<String>)>) {
        self.mark(toolset);
        self.arrange(self.selected().cloned());
    }

    fn mark(&mut self, toolset: Option<(String, HashSet<String>)>) {
        self.toolset = toolset.map(|(name, urns)| {
            // Most tools are ruled out by their name, which is quicker than making their URN.
            let names: BTreeSet<_> = urns.iter().filter_map(|urn| urn.splitn(4, ':').last()).collect();
            let is_member = |tool: &Tool| {
                (tool.provenance().is_some() || names.contains(tool.source().name.as_str()))
                    && urns.contains(&tool.urn())
            };
            let members: Vec<_> = (0..self.all.len()).filter(|at| is_member(&self.all[*at])).collect();
            let cost = members.iter().map(|at| self.all[*at].tokens()).sum();
            Toolset { summary: format!("{name} · {} · {}", urns.len(), catalog::tokens::label(cost)), urns, members }
        });
        self.only_toolset &= self.toolset.is_some();
    }

    pub fn is_member(&self, tool: &Tool) -> bool {
        self.toolset.as_ref().is_some_and(|toolset| toolset.urns.contains(&tool.urn()))
    }

    pub fn toggle_only_toolset(&mut self) -> Result<(), &'static str> {
        self.toolset.as_ref().ok_or("There is no toolset yet")?;
        self.only_toolset = !self.only_toolset;
        self.arrange(self.selected().cloned());
        Ok(())
    }

    pub fn is_narrowed(&self) -> bool {
        self.only_toolset || !self.search.query.is_empty()
    }

    fn matches(&self) -> Cow<'_, [usize]> {
        let Some(toolset) = self.toolset.as_ref().filter(|_| self.only_toolset) else {
            return Cow::Borrowed(&self.search.matches);
        };
        self.search.matches.iter().copied().filter(|at| toolset.members.binary_search(at).is_ok()).collect()
    }

    /// The tools of the selected group, or else all that the list shows.
    pub fn in_view(&self) -> Vec<Arc<Tool>> {
        let of_group = |(label, _)| {
            catalog::group(&self.all, &self.matches(), self.grouping).into_iter().find(|group| group.label == label)
        };
        let positions =
            self.selected_group().and_then(of_group).map_or_else(|| self.matches().into_owned(), |group| group.members);
        positions.into_iter().map(|at| self.all[at].clone()).collect()
    }

    /// Makes the rows anew, and stays on `selected` if it is among them.
    fn arrange(&mut self, selected: Option<Arc<Tool>>) {
        let matches = self.matches().into_owned();
        self.rows.clear();
        // Matches are shown by rank, which groups would scatter.
        if self.grouping == Grouping::Flat || !self.search.query.is_empty() {
            self.rows.extend(matches.iter().map(|at| Row::Tool(*at)));
        } else {
            for group in catalog::group(&self.all, &matches, self.grouping) {
                let shown = if self.folded.contains(&group.label) { 0 } else { group.members.len() };
                self.rows.push(Row::Group { count: group.members.len(), label: group.label });
                self.rows.extend(group.members.into_iter().take(shown).map(Row::Tool));
            }
        }
        selected.inspect(|selected| {
            self.select(|tool| tool.is(selected));
        });
    }

    fn select(&mut self, wanted: impl Fn(&Tool) -> bool) -> bool {
        let found = self.rows.iter().position(|row| matches!(row, Row::Tool(at) if wanted(&self.all[*at])));
        self.scroll.cursor = found.unwrap_or(self.scroll.cursor);
        found.is_some()
    }

    pub fn go_to_server(&mut self, server: &str) -> bool {
        self.folded.clear();
        self.clear_search();
        self.chosen = true;
        self.select(|tool| *tool.server == *server)
    }

    /// Selects `tool`, and widens the list if that is hiding it.
    pub fn go_to(&mut self, tool: &Tool) {
        self.chosen = true;
        if !self.select(|listed| listed.is(tool)) {
            (self.folded, self.only_toolset) = (HashSet::new(), false);
            self.clear_search();
            self.select(|listed| listed.is(tool));
        }
    }

    pub fn begin_search(&mut self) {
        self.clear_search();
        self.typing = true;
    }

    pub fn query_changed(&mut self) {
        self.search = self.search.retyped(&self.all, &self.query.text());
        (self.scroll.cursor, self.chosen) = (0, false);
        self.arrange(None);
    }

    pub fn clear_search(&mut self) {
        (self.query, self.typing, self.search) = (Input::default(), false, Search::new(&self.all, ""));
        self.arrange(self.selected().cloned());
    }

    pub fn shows_query(&self) -> bool {
        self.typing || !self.query.is_empty()
    }

    pub fn apply(&mut self, action: Action) {
        self.chosen = true;
        let group = self.current_group().map(|(at, label)| (at, label.clone()));
        match (action, &group) {
            (Action::Move(motion), _) => return self.scroll.apply(motion),
            (Action::Group, _) => {
                (self.grouping, self.folded) = (self.grouping.next(), HashSet::new());
                self.clear_search();
                return;
            }
            (Action::Fold, Some((_, label))) => _ = self.folded.insert(label.clone()),
            (Action::Unfold | Action::Open, Some((_, label))) if self.folded.contains(label) => {
                _ = self.folded.remove(label)
            }
            (Action::Open, Some((_, label))) => _ = self.folded.insert(label.clone()),
            (Action::Unfold, _) if self.selected_group().is_some() => return self.scroll.apply(Motion::Rows(1)),
            (Action::FoldAll(true), Some(_)) => {
                let label = |row: &Row| if let Row::Group { label, .. } = row { Some(label.clone()) } else { None };
                self.folded = self.rows.iter().filter_map(label).collect();
            }
            (Action::FoldAll(false), Some(_)) => self.folded.clear(),
            _ => return,
        }
        self.arrange(None);
        let is_it =
            |row: &Row| matches!((row, &group), (Row::Group { label, .. }, Some((_, wanted))) if label == wanted);
        self.scroll.cursor = self.rows.iter().position(is_it).unwrap_or(0);
    }

    fn list_area(&self, panel: Rect) -> Rect {
        canvas::split_top(canvas::inside(panel), self.shows_query().into()).1
    }

    pub fn fit(&mut self, panel: Rect) {
        self.scroll.fit(self.rows.len(), self.list_area(panel).height);
    }

    /// Tells whether the row was selected already.
    pub fn click(&mut self, panel: Rect, y: u16) -> bool {
        self.chosen = true;
        y.checked_sub(self.list_area(panel).y).is_some_and(|offset| self.scroll.click(offset))
    }

    pub fn draw(&self, canvas: &mut Canvas, panel: Rect, focused: bool, empty: &str, around: Surroundings) {
        let count = if self.is_narrowed() {
            format!("{}/{}", self.matches().len(), self.all.len())
        } else {
            self.all.len().to_string()
        };
        let by = match self.grouping {
            Grouping::Server if self.search.query.is_empty() => " by server",
            Grouping::Namespace if self.search.query.is_empty() => " by namespace",
            _ => "",
        };
        let inner = canvas.panel(
            panel,
            &title(2, "Tools", focused).then(Tone::Muted, by),
            &Styled::new(Tone::Muted, count),
            focused,
        );
        if let Some(toolset) = &self.toolset {
            let summary = Styled::new(Tone::Success, "✓ ")
                .then(if self.only_toolset { Tone::Accent } else { Tone::Muted }, &toolset.summary);
            canvas.label(Rect { y: panel.bottom() - 1, height: 1, ..inner }, &summary, " ");
        }
        if self.shows_query() {
            self.query.draw_line(canvas, canvas::row(inner, 0), "/ ", self.typing && focused);
        }
        let area = self.list_area(panel);
        if self.rows.is_empty() {
            canvas.hint(area, if self.all.is_empty() { empty } else { "No tool matches." });
        }
        let grouped = matches!(self.rows.first(), Some(Row::Group { .. }));
        self.scroll.draw(canvas, area, focused, |canvas, at, area| match &self.rows[at] {
            Row::Group { label, count } => {
                let arrow = if self.folded.contains(label) { "+ " } else { "- " };
                canvas.line_with_tail(
                    area,
                    &Styled::new(Tone::Muted, arrow).then(Tone::Accent, label),
                    &Styled::new(Tone::Muted, count.to_string()),
                );
            }
            Row::Tool(at) => {
                let tool = &self.all[*at];
                let is_headed = grouped && self.grouping == Grouping::Server && *tool.group() == *tool.server;
                let server =
                    Styled::new(Tone::Muted, if around.several_servers && !is_headed { &tool.server } else { "" });
                canvas.line_with_tail(area, &self.name(tool).with_margin(if grouped { "  " } else { "" }), &server);
            }
        });
    }

    fn name(&self, tool: &Tool) -> Styled {
        let letters = self.search.query.matched_letters(tool);
        let mut name = Styled::new(Tone::Success, if self.is_member(tool) { "✓" } else { " " });
        let mut graphemes = tool.label().graphemes(true);
        for (at, letter) in graphemes.by_ref().take(letters.iter().max().map_or(0, |last| last + 1)).enumerate() {
            let tone = if letters.contains(&at) { Tone::Match } else { Tone::Plain };
            match name.spans.last_mut() {
                Some((last, text)) if *last == tone => text.push_str(letter),
                _ => name.spans.push((tone, letter.into())),
            }
        }
        name = name.then(Tone::Plain, crate::text::excerpt(graphemes.as_str(), 200));
        match tool.sort {
            Sort::Tool => name.then(Tone::Keyword, if tool.variation().is_some() { " ✎" } else { "" }),
            sort => {
                let is_subscribed = self.subscribed.contains_key(&tool.full_name());
                name.spans.insert(
                    1,
                    (
                        if is_subscribed { Tone::Success } else { Tone::Muted },
                        format!("{} ", if is_subscribed { "followed" } else { sort.word() }),
                    ),
                );
                name
            }
        }
    }
}
