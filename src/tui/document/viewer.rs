//! Moving about in a document, and drawing the part in view.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use bytes::Bytes;
use ratatui::layout::Rect;
use tokio::sync::oneshot;

use super::tree::Tree;
use super::{Document, Export, Pattern, Place, Section};
use crate::json::{Json, Type};
use crate::monitor::Monitor;
use crate::styled::{Styled, Tone};
use crate::tui::action::{Action, Motion};
use crate::tui::canvas::{self, Canvas};

/// A document made from more bytes than this is built off the UI task.
const BUILT_IN_PLACE: usize = 256 << 10;

/// A row on screen: an entry, and which of the rows that it wraps to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Spot {
    place: Place,
    row: usize,
}

#[derive(Default)]
pub struct Viewer {
    document: Document,
    /// Hashes of what is shown and of which version of it.
    shown: Option<(u64, u64)>,
    building: Option<oneshot::Receiver<Document>>,
    is_large: bool,
    top: Spot,
    cursor: Spot,
    area: Rect,
    pub pattern: Option<Pattern>,
    /// Where the cursor was when the search began.
    search_origin: Spot,
    laid_out: Option<LaidOut>,
}

/// The rows in view and one more, kept while keys go to other panels.
struct LaidOut {
    from: (Spot, Rect, Option<Pattern>),
    rows: Vec<(Spot, Styled)>,
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Viewer {
    pub fn of(document: Document) -> Viewer {
        Viewer { document, ..Viewer::default() }
    }

    /// Shows this `version` of `subject`, calling `prepare` only if it is not shown already. A new version keeps the
    /// cursor. `prepare` gives the number of bytes involved and the function that builds the document.
    pub fn show<B>(
        &mut self,
        subject: impl Hash,
        version: impl Hash,
        monitor: &Arc<Monitor>,
        prepare: impl FnOnce() -> (usize, B),
    ) where
        B: FnOnce() -> Document + Send + 'static,
    {
        let wanted = (hash(subject), hash(version));
        let same_subject = self.shown.is_some_and(|(subject, _)| subject == wanted.0);
        // A newer version waits for the one being built, so that a busy subject does not pile up work.
        if self.shown == Some(wanted) || (same_subject && self.building.is_some() && !self.take_built()) {
            return;
        }
        if !same_subject {
            let old = std::mem::take(self);
            // Giving back hundreds of megabytes takes longer than a frame.
            if old.is_large {
                tokio::task::spawn_blocking(move || drop(old));
            }
        }
        self.shown = Some(wanted);
        let (bytes, build) = prepare();
        self.is_large = bytes > BUILT_IN_PLACE;
        if !self.is_large {
            (self.document, self.laid_out) = (build(), None);
            return;
        }
        let ((built, building), monitor) = (oneshot::channel(), monitor.clone());
        self.building = Some(building);
        tokio::task::spawn_blocking(move || {
            if !built.is_closed() {
                let _ = built.send(build());
                monitor.announce_change();
            }
        });
    }

    fn take_built(&mut self) -> bool {
        let Some(document) = self.building.as_mut().and_then(|building| building.try_recv().ok()) else { return false };
        (self.document, self.building, self.laid_out) = (document, None, None);
        true
    }

    /// Adapts to `area` and brings the cursor into view. Drawing relies on it.
    pub fn fit(&mut self, area: Rect) {
        self.take_built();
        self.area = area;
        (self.top, self.cursor) = (self.valid(self.top), self.valid(self.cursor));
        if self.cursor > self.top {
            self.top = self.top.max(self.moved(self.cursor, 1 - self.area.height.max(1) as isize));
        } else {
            self.top = self.cursor;
        }
        let from = (self.top, area, self.pattern.clone());
        if self.laid_out.as_ref().is_none_or(|laid_out| laid_out.from != from) {
            let places = std::iter::successors(Some(self.top.place), |place| self.document.next(*place));
            let rows_of =
                |place| self.rows(place).into_iter().enumerate().map(move |(row, line)| (Spot { place, row }, line));
            let rows = places.flat_map(rows_of).skip(self.top.row).take(usize::from(area.height) + 1).collect();
            self.laid_out = Some(LaidOut { from, rows });
        }
    }

    fn valid(&self, spot: Spot) -> Spot {
        let place = self.document.entry_holding(spot.place);
        let row = if spot.row > 0 && place == spot.place { spot.row.min(self.rows(place).len() - 1) } else { 0 };
        Spot { place, row }
    }

    fn rows(&self, place: Place) -> Vec<Styled> {
        let (line, by_words) = self.document.entry(place);
        let line = if let Some(pattern) = &self.pattern { pattern.highlight(line) } else { line };
        let mut rows = canvas::wrap(&line, usize::from(self.area.width).saturating_sub(1), by_words);
        match self.document.sections.get(place.section) {
            Some(Section::Plain(plain)) if place.entry == 0 => {
                if let Some((tone, lead)) = plain.lead {
                    rows[0].margin.clear();
                    rows[0].spans.insert(0, (tone, lead.into()));
                }
            }
            Some(Section::Tree(_)) => {
                rows[1..].iter_mut().for_each(|row| row.margin = " ".repeat(canvas::width(&row.margin)))
            }
            _ => {}
        }
        rows
    }

    fn moved(&self, mut spot: Spot, by: isize) -> Spot {
        let mut left = by.unsigned_abs();
        while left > 0 {
            let room = if by < 0 { spot.row } else { (self.rows(spot.place).len() - 1).saturating_sub(spot.row) };
            let step = room.min(left);
            (spot.row, left) = (if by < 0 { spot.row - step } else { spot.row + step }, left - step);
            let neighbour = if by < 0 { self.document.previous(spot.place) } else { self.document.next(spot.place) };
            let Some(place) = neighbour.filter(|_| left > 0) else { break };
            (spot, left) = (Spot { place, row: if by < 0 { self.rows(place).len() - 1 } else { 0 } }, left - 1);
        }
        spot
    }

    pub fn is_at_start(&self) -> bool {
        self.top == Spot::default()
    }

    fn end(&self) -> Spot {
        let place = self.document.last();
        Spot { place, row: self.rows(place).len() - 1 }
    }

    /// Moves the window, and the cursor with it.
    pub fn scroll(&mut self, by: isize) {
        let lowest_top = self.moved(self.end(), 1 - self.area.height.max(1) as isize);
        self.top = self.moved(self.top, by).min(lowest_top.max(self.top));
        self.cursor = self.moved(self.cursor, by).max(self.top);
    }

    /// Moves to the row `offset` below the window's top. Tells whether it was there already.
    pub fn click(&mut self, offset: u16) -> bool {
        let clicked = self.moved(self.top, offset as isize);
        std::mem::replace(&mut self.cursor, clicked) == clicked
    }

    fn tree(&self) -> Option<(&Tree, Json<'_>)> {
        let Section::Tree(tree) = self.document.sections.get(self.cursor.place.section)? else { return None };
        Some((tree, tree.value(self.cursor.place.entry)))
    }

    /// Moves or folds. Any other action is ignored.
    pub fn apply(&mut self, action: Action) {
        match action {
            Action::Move(Motion::First) => self.cursor = Spot::default(),
            Action::Move(Motion::Last) => self.cursor = self.end(),
            Action::Move(Motion::Rows(rows)) => self.cursor = self.moved(self.cursor, rows),
            Action::Move(pages) => self.scroll(pages.rows(self.area.height)),
            _ => self.apply_to_tree(action),
        }
    }

    fn apply_to_tree(&mut self, action: Action) {
        self.laid_out = None;
        let Place { section, entry } = self.cursor.place;
        let Some(Section::Tree(tree)) = self.document.sections.get_mut(section) else { return };
        let value = tree.value(entry);
        let is_open = value.has_children() && !tree.is_folded(value);
        let mut target = None;
        match action {
            Action::Fold if !is_open => target = value.parent().map(Json::id),
            Action::Unfold if is_open => target = Some(entry + 1),
            Action::Fold | Action::Unfold | Action::ToggleFold | Action::Open => tree.fold(entry, is_open),
            Action::FoldAll(folded) => tree.fold_family(entry, folded),
            Action::Sibling(by) => target = tree.sibling(entry, by > 0),
            _ => {}
        }
        self.cursor = target.map_or(self.cursor, |entry| Spot { place: Place { section, entry }, row: 0 });
    }

    pub fn begin_search(&mut self) {
        (self.pattern, self.search_origin) = (None, self.cursor);
    }

    /// Searches from where the search began. Tells whether there is a match.
    pub fn search(&mut self, text: &str) -> bool {
        (self.pattern, self.cursor) = (Pattern::new(text), self.valid(self.search_origin));
        text.is_empty() || self.matching_rows(self.cursor.place).contains(&self.cursor.row) || self.next_match(true)
    }

    fn matching_rows(&self, place: Place) -> Vec<usize> {
        let has_match = |row: &Styled| row.spans.iter().any(|(tone, _)| *tone == Tone::Match);
        self.rows(place).iter().enumerate().filter(|(_, row)| has_match(row)).map(|(at, _)| at).collect()
    }

    pub fn next_match(&mut self, forward: bool) -> bool {
        let nearest = |rows: Vec<usize>| if forward { rows.first().copied() } else { rows.last().copied() };
        let mut in_this_entry = self.matching_rows(self.cursor.place);
        in_this_entry.retain(|row| if forward { *row > self.cursor.row } else { *row < self.cursor.row });
        if let Some(row) = nearest(in_this_entry) {
            self.cursor.row = row;
            return true;
        }
        let found = self.pattern.as_ref().and_then(|pattern| self.document.find(pattern, self.cursor.place, forward));
        let Some(place) = found else { return false };
        if let Some(Section::Tree(tree)) = self.document.sections.get_mut(place.section) {
            tree.reveal(place.entry);
            self.laid_out = None;
        }
        self.cursor = Spot { place, row: nearest(self.matching_rows(place)).unwrap_or(0) };
        // Show what follows the match as well.
        self.top = self.top.max(self.moved(self.cursor, -(self.area.height as isize * 2 / 3)));
        true
    }

    /// The path of the JSON value under the cursor.
    pub fn path(&self) -> Option<String> {
        self.tree().map(|(_, value)| crate::form::Path::of(value).to_string()).filter(|path| !path.is_empty())
    }

    /// The value under the cursor, if it is a string or lies past the nesting limit: something to read on its own.
    pub fn leaf(&self) -> Option<Bytes> {
        let (_, value) = self.tree()?;
        let is_cut_off =
            matches!(value.kind(), Type::Object | Type::Array) && !value.has_children() && value.raw().len() > 8;
        (value.kind() == Type::String || is_cut_off).then(|| value.shared())
    }

    pub fn copy(&self) -> Result<Bytes, String> {
        self.document.copy(self.cursor.place)
    }

    pub fn export(&self) -> Result<Export, String> {
        self.document.export(self.cursor.place)
    }

    /// Roughly how far through the document the cursor is.
    fn fraction(&self) -> f64 {
        let size = |section: usize| match &self.document.sections[section] {
            Section::Plain(plain) => (plain.bytes.len(), 60.0),
            Section::Tree(tree) => (tree.index.root().after(), 1.0),
            _ => (self.document.last_of(section).entry + 1, 1.0),
        };
        let rows = |(entries, per_row): (usize, f64)| entries as f64 / per_row;
        let Place { section, entry } = self.cursor.place;
        let before: f64 = (0..section).map(size).map(rows).sum();
        let total = before + (section..self.document.sections.len()).map(size).map(rows).sum::<f64>();
        (before + rows((entry, size(section).1)) + self.cursor.row as f64) / total.max(1.0)
    }

    pub fn draw(&self, canvas: &mut Canvas, focused: bool) {
        if self.document.is_empty() {
            return canvas.hint(self.area, if self.building.is_some() { "…" } else { "" });
        }
        let mut rows = self.laid_out.iter().flat_map(|laid_out| &laid_out.rows);
        for (offset, (spot, line)) in rows.by_ref().take(self.area.height.into()).enumerate() {
            let area = canvas::row(self.area, offset);
            canvas.line(canvas::split_left(area, 1).1, line);
            if let Some(Section::Picture(rows, _)) = self.document.sections.get(spot.place.section) {
                canvas.picture(canvas::split_left(area, 1).1, &rows[spot.place.entry]);
                if focused && *spot == self.cursor {
                    canvas.select(canvas::split_left(area, 1).0);
                }
            } else if focused && *spot == self.cursor {
                canvas.select(area);
            }
        }
        if self.top != Spot::default() || rows.next().is_some() {
            canvas.scroll_mark(self.area, self.fraction());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn viewer(json: &'static str) -> Viewer {
        let mut document = Document::default();
        document.text(&json.into());
        let mut viewer = Viewer::of(document);
        viewer.fit(Rect::new(0, 0, 40, 5));
        viewer
    }

    const NESTED: &str = r#"{"a": {"b": [1, "caf\u00e9"]}, "c": [{"d": "Café"}], "e": 18446744073709551617}"#;

    #[test]
    fn moving_steps_over_what_is_folded() {
        let mut viewer = viewer(NESTED);
        let mut after = |action| {
            viewer.apply(action);
            viewer.path().unwrap_or_default()
        };
        let (down, up) = (Action::Move(Motion::Rows(1)), Action::Move(Motion::Rows(-1)));
        let actions =
            [down, Action::Fold, down, up, Action::Move(Motion::Last), up, Action::Fold, Action::Fold, Action::Fold];
        assert_eq!(actions.map(&mut after), ["a", "a", "c", "a", "e", "c[0].d", "c[0]", "c[0]", "c"]);
        assert_eq!([Action::Sibling(-1), Action::Sibling(1), Action::Sibling(1)].map(after), ["a", "c", "e"]);
        assert_eq!(viewer.copy().unwrap(), "18446744073709551617");
    }

    #[test]
    fn search_unfolds_finds_escaped_text_and_goes_round() {
        let mut viewer = viewer(NESTED);
        viewer.apply(Action::FoldAll(true));
        assert!(viewer.search("café"));
        let mut paths = vec![viewer.path().unwrap()];
        for forward in [true, true, false] {
            assert!(viewer.next_match(forward));
            viewer.fit(viewer.area);
            paths.push(viewer.path().unwrap());
        }
        assert_eq!(paths, ["a.b[1]", "c[0].d", "a.b[1]", "c[0].d"]);
        assert!(!viewer.search("tea"));
    }
}
