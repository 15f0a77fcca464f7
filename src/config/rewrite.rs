//! Changing one of our files. Comments, order and every byte that was not meant stay.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use toml_edit::visit_mut::VisitMut;
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike};

use super::hosts::OURS;
use super::source::{File, Source};
use super::{Loader, VERSION};
use crate::diagnose::Diagnosis;
use crate::{files, text};

/// One of our files.
#[derive(Clone, Debug, PartialEq)]
pub struct Destination {
    pub path: PathBuf,
    pub shown: String,
    /// The user's own file, which is private and so may hold credentials.
    pub is_users: bool,
}

impl Destination {
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }
}

enum Refusal {
    Io(io::Error),
    Explained(Diagnosis),
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Refusal {
        Refusal::Io(error)
    }
}

pub(super) fn refusal(what: String, fix: &str) -> Diagnosis {
    Diagnosis::new(what, "", fix)
}

pub(super) fn changed_meanwhile(key: &str, subject: &str, file: &Destination) -> Diagnosis {
    refusal(format!("{key} of {subject} was changed in {} meanwhile", file.shown), "Save again to replace that change.")
}

impl Loader {
    pub(super) fn source_of(&self, path: &Path, text: &str) -> Result<Source, Diagnosis> {
        let source = File { path, text, host: Some(&OURS), places: &self.places }.read();
        source
            .map_err(|broken| Diagnosis { why: "Nothing was written, so that nothing in it is lost.".into(), ..broken })
    }

    /// `change` gets the file as it is now, both to edit and as read.
    pub(super) fn rewrite(
        &mut self,
        file: &Destination,
        change: impl FnOnce(&mut DocumentMut, &Source) -> Result<(), Diagnosis>,
    ) -> Result<(), Diagnosis> {
        let mut written = None;
        let outcome = files::update(&file.path, file.is_users, |old| {
            let text = text::decode(old)?;
            let present = self.source_of(&file.path, &text).map_err(Refusal::Explained)?;
            let start = if text.trim().is_empty() { format!("version = {VERSION}\n") } else { text.clone() };
            let mut document: DocumentMut = start.parse().map_err(io::Error::other)?;
            change(&mut document, &present).map_err(Refusal::Explained)?;
            let mut new = document.to_string();
            // Line ends stay as they were, and so does a missing last one.
            if !text.trim().is_empty() && !text.ends_with('\n') && new.trim_end().lines().last() == text.lines().last()
            {
                new.truncate(new.trim_end_matches(['\r', '\n']).len());
            }
            if text.matches("\r\n").count() * 2 > text.matches('\n').count() {
                new = new.replace("\r\n", "\n").replace('\n', "\r\n");
            }
            written = Some(self.source_of(&file.path, &new).map_err(Refusal::Explained)?);
            Ok([if old.starts_with("\u{feff}".as_bytes()) { "\u{feff}" } else { "" }, &new].concat().into_bytes())
        });
        self.last_good.extend(written.filter(|_| outcome.is_ok()).map(|source| (file.path.clone(), source)));
        outcome.map_err(|refused| match refused {
            Refusal::Io(error) => refusal(format!("Cannot write {}: {error}", file.shown), ""),
            Refusal::Explained(diagnosis) => diagnosis,
        })
    }
}

pub(super) type Fields = Map<String, Value>;

/// The table `[section.key]`, made at the end of the file if it is missing.
pub(super) fn table_at<'a>(
    document: &'a mut DocumentMut,
    section: &str,
    key: &str,
) -> Result<&'a mut dyn TableLike, Diagnosis> {
    let mut table = Table::new();
    let is_new = document.get(section).is_none_or(|section| section.is_table() && section.get(key).is_none());
    if let Some(ending) = document.trailing().as_str().filter(|ending| is_new && !ending.trim().is_empty()) {
        table.decor_mut().set_prefix(format!("{}\n\n", ending.trim_end()));
        document.set_trailing("");
    }
    // After every other table, so that it cannot come between a comment and what that is about.
    let mut last = LastTable(0);
    last.visit_document_mut(document);
    table.set_position(Some(last.0 + 1));
    let mut implicit = Table::new();
    implicit.set_implicit(true);
    let entries = document.entry(section).or_insert(Item::Table(implicit));
    let fresh = if entries.is_inline_table() { Item::Value(InlineTable::new().into()) } else { Item::Table(table) };
    let entry = entries.as_table_like_mut().and_then(|entries| entries.entry(key).or_insert(fresh).as_table_like_mut());
    entry.ok_or_else(|| refusal(format!("{section}.{key} is not a table"), "Mend it in the file."))
}

struct LastTable(isize);

impl VisitMut for LastTable {
    fn visit_table_mut(&mut self, table: &mut Table) {
        self.0 = self.0.max(table.position().unwrap_or(0));
        toml_edit::visit_mut::visit_table_mut(self, table);
    }
}

/// Gives an entry another key where it stands. One that has that key already stays, and so does this one.
pub(super) fn rename_entry(document: &mut DocumentMut, section: &str, old: &str, new: &str) {
    let Some(entries) =
        document.get_mut(section).and_then(Item::as_table_like_mut).filter(|entries| !entries.contains_key(new))
    else {
        return;
    };
    entries.remove(old).map(|entry| entries.insert(new, entry));
}

pub(super) fn remove_entry(document: &mut DocumentMut, section: &str, key: &str) {
    let removed = document.get_mut(section).and_then(Item::as_table_like_mut).and_then(|entries| entries.remove(key));
    removed.as_ref().and_then(Item::as_table).inspect(|table| keep_loose_comments(document, table));
}

/// Writes the keys that differ between `began` and `wanted`. The error is one that someone else changed too.
pub(super) fn merge(table: &mut dyn TableLike, began: &Fields, now: &Fields, wanted: &Fields) -> Result<(), String> {
    let empty = Fields::new();
    for key in wanted
        .keys()
        .chain(began.keys().filter(|key| !wanted.contains_key(*key)))
        .filter(|key| began.get(*key) != wanted.get(*key))
    {
        let [began_map, now_map, wanted_map] =
            [began, now, wanted].map(|fields| fields.get(key).and_then(Value::as_object).unwrap_or(&empty));
        match (table.get_mut(key), wanted.get(key)) {
            (Some(item), _) if item.is_table_like() => {
                item.as_table_like_mut().map_or(Ok(()), |inner| merge(inner, began_map, now_map, wanted_map))?;
                item.as_inline_table_mut()
                    .filter(|inline| !inline.to_string().contains(['\n', '#']))
                    .into_iter()
                    .for_each(InlineTable::fmt);
                if item.as_table_like().is_some_and(|inner| inner.is_empty()) {
                    table.remove(key);
                }
            }
            _ if now.get(key) != began.get(key) && now.get(key) != wanted.get(key) => return Err(key.clone()),
            (Some(Item::Value(old)), Some(new)) => {
                let comments = old.decor().clone();
                *old = to_toml(new);
                *old.decor_mut() = comments;
            }
            (_, Some(new)) => _ = table.insert(key, Item::Value(to_toml(new))),
            (_, None) => _ = table.remove(key),
        }
    }
    Ok(())
}

fn to_toml(value: &Value) -> toml_edit::Value {
    match value {
        Value::Array(items) => items.iter().map(to_toml).collect(),
        Value::Object(members) => members.iter().map(|(key, member)| (key, to_toml(member))).collect(),
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Into::into),
        // On one line, so that the file's line endings cannot get into the value.
        Value::String(text) if text.contains('\n') => value.to_string().parse().unwrap_or_else(|_| text.into()),
        _ => value.as_str().unwrap_or_default().into(),
    }
}

/// A comment right above a table goes with it. What a blank line sets apart moves to whatever follows.
fn keep_loose_comments(document: &mut DocumentMut, removed: &Table) {
    let above = removed.decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or_default().replace("\r\n", "\n");
    let Some((loose, _)) = above.rsplit_once("\n\n").filter(|(loose, _)| loose.contains('#')) else { return };
    let mut next = NextTable { after: removed.position(), found: None, comments: None };
    next.visit_document_mut(document);
    match next.found {
        Some(_) => NextTable { comments: Some(format!("{loose}\n")), ..next }.visit_document_mut(document),
        None => document.set_trailing(format!("{loose}\n{}", document.trailing().as_str().unwrap_or_default())),
    }
}

/// Finds the first table after a position, and on a second pass puts `comments` above it.
struct NextTable {
    after: Option<isize>,
    found: Option<isize>,
    comments: Option<String>,
}

impl VisitMut for NextTable {
    fn visit_table_mut(&mut self, table: &mut Table) {
        if let Some(position) = table.position().filter(|position| Some(*position) > self.after && !table.is_implicit())
        {
            self.found = Some(self.found.map_or(position, |found| found.min(position)));
            if let Some(comments) = self.comments.take_if(|_| self.found == Some(position)) {
                let own = table.decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or("\n").to_owned();
                table.decor_mut().set_prefix(comments + &own);
            }
        }
        toml_edit::visit_mut::visit_table_mut(self, table);
    }
}
