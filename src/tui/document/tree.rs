//! A foldable JSON tree. An entry is a value's number in the index.

use std::collections::{HashMap, HashSet};

use bytes::Bytes;

use crate::json::{self, Index, Json, Type};
use crate::styled::{Styled, Tone};
use crate::text;

/// A longer value, Base64 say, shows only its start until it is opened.
const LONGEST_VALUE: usize = 1_000;
const START_OF_LONG_VALUE: usize = 160;
const PREVIEW: usize = 48;

pub struct Tree {
    pub index: Index,
    folds: HashMap<usize, bool>,
    /// Values whose children are all folded unless `folds` says otherwise.
    folded_families: HashSet<usize>,
}

impl Tree {
    pub fn new(index: Index) -> Tree {
        Tree { index, folds: HashMap::new(), folded_families: HashSet::new() }
    }

    pub fn value(&self, entry: usize) -> Json<'_> {
        self.index.node(entry).unwrap_or(self.index.root())
    }

    pub fn is_folded(&self, value: Json) -> bool {
        let by_family = || value.parent().is_some_and(|parent| self.folded_families.contains(&parent.id()));
        value.has_children() && self.folds.get(&value.id()).copied().unwrap_or_else(by_family)
    }

    pub fn fold(&mut self, entry: usize, folded: bool) {
        self.folds.insert(entry, folded);
    }

    /// Folds or unfolds a value and its siblings; at the root, its children.
    pub fn fold_family(&mut self, entry: usize, folded: bool) {
        let parent = self.value(entry).parent().map_or(0, Json::id);
        self.folds
            .retain(|id, _| *id != parent && self.index.node(*id).and_then(Json::parent).map(Json::id) != Some(parent));
        self.fold(parent, false);
        if folded {
            self.folded_families.insert(parent)
        } else {
            self.folded_families.remove(&parent)
        };
    }

    fn ancestors(&self, entry: usize) -> impl Iterator<Item = Json<'_>> {
        std::iter::successors(self.value(entry).parent(), |value| value.parent())
    }

    pub fn reveal(&mut self, entry: usize) {
        let hiding: Vec<_> = self.ancestors(entry).filter(|value| self.is_folded(*value)).map(Json::id).collect();
        hiding.into_iter().for_each(|id| self.fold(id, false));
    }

    pub fn entry_holding(&self, entry: usize) -> usize {
        let entry = entry.min(self.index.root().after() - 1);
        self.ancestors(entry).filter(|value| self.is_folded(*value)).last().map_or(entry, Json::id)
    }

    pub fn next(&self, entry: usize) -> Option<usize> {
        let value = self.value(entry);
        self.index.node(if self.is_folded(value) { value.after() } else { entry + 1 }).map(Json::id)
    }

    pub fn last(&self) -> usize {
        self.entry_holding(usize::MAX)
    }

    pub fn sibling(&self, entry: usize, forward: bool) -> Option<usize> {
        let value = self.value(entry);
        if forward {
            return value.next_sibling().map(Json::id);
        }
        let (parent, before) = (value.parent()?.id(), self.value(entry - 1));
        let is_sibling = |other: &Json| other.parent().is_some_and(|theirs| theirs.id() == parent);
        std::iter::successors(Some(before), |value| value.parent()).find(is_sibling).map(Json::id)
    }

    /// A string's text, or any other value as JSON.
    pub fn copy(&self, entry: usize) -> Result<Bytes, String> {
        let value = self.value(entry);
        Ok(match value.text() {
            Some(text) => text.into_owned().into(),
            None if value.raw().len() > crate::limits::CLIPBOARD_BYTES => value.shared(),
            None => json::pretty(value.raw()).into(),
        })
    }

    pub fn entry(&self, entry: usize) -> Styled {
        let value = self.value(entry);
        let folded = self.is_folded(value);
        let arrow = if !value.has_children() {
            "  "
        } else if folded {
            "▸ "
        } else {
            "▾ "
        };
        let line = Styled::default().with_margin("  ".repeat(self.ancestors(entry).count()) + arrow);
        let line = match value.raw_key() {
            Some(key) => line.then(Tone::Key, start_of(key, START_OF_LONG_VALUE)).then(Tone::Muted, ": "),
            None if entry > 0 => line.then(Tone::Muted, format!("{}: ", value.position())),
            None => line,
        };
        let raw = value.raw();
        let tone = match value.kind() {
            Type::Object | Type::Array if value.has_children() => {
                let count = value.child_count();
                let size = if value.kind() == Type::Object { format!("{{{count}}}") } else { format!("[{count}]") };
                let start = String::from_utf8_lossy(&raw[1..(raw.len() - 1).min(PREVIEW * 8)]);
                return line.then(
                    Tone::Muted,
                    if folded {
                        format!("{size} {}", text::excerpt(&text::flowing(&start, PREVIEW * 8), PREVIEW))
                    } else {
                        size
                    },
                );
            }
            Type::Object | Type::Array => Tone::Muted,
            Type::String => Tone::String,
            Type::Number => Tone::Number,
            Type::Boolean | Type::Null => Tone::Keyword,
        };
        let most = if raw.len() > LONGEST_VALUE { START_OF_LONG_VALUE } else { LONGEST_VALUE };
        let shown = if value.kind() == Type::String {
            format!("\"{}\"", start_of(raw, most))
        } else {
            text::excerpt_bytes(raw, most)
        };
        let line = line.then(tone, shown);
        if raw.len() > most { line.then(Tone::Muted, format!(" {}", text::size(raw.len()))) } else { line }
    }
}

/// The text of a string literal, or of about its first `most` bytes.
fn start_of(literal: &[u8], most: usize) -> String {
    if literal.len() <= most {
        return json::decode(literal).into_owned();
    }
    // A cut inside an escape decodes to nothing, so step back out of it.
    let cut_at = |end: usize| json::decode(&[&literal[..end], b"\""].concat()).into_owned();
    let start = (most - 12..most).rev().map(cut_at).find(|text| !text.is_empty()).unwrap_or_default();
    format!("{}…", start.trim_end_matches('\u{fffd}'))
}
