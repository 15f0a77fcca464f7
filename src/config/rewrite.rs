//! Changing one of our files. Comments, order and every byte that was not meant stay.

use std::io;
use std::path::{Path, PathBuf};

use toml_edit::visit_mut::VisitMut;
use toml_edit::{DocumentMut, InlineTable, Item, Key, Table, TableLike};

use super::hosts::OURS;
use super::merge::Told;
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
        change: impl FnOnce(&mut DocumentMut, &Source, &mut Told) -> Result<(), Diagnosis>,
    ) -> Result<(), Diagnosis> {
        let mut written = None;
        let outcome = files::update(&file.path, file.is_users, |old| {
            let text = text::decode(old)?;
            let present = self.source_of(&file.path, &text).map_err(Refusal::Explained)?;
            let start = if text.trim().is_empty() { format!("version = {VERSION}\n") } else { text.clone() };
            let mut document: DocumentMut = start.parse().map_err(io::Error::other)?;
            change(&mut document, &present, &mut self.told).map_err(Refusal::Explained)?;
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
            Ok(text::encode_like(old, &new))
        });
        self.last_good.extend(written.filter(|_| outcome.is_ok()).map(|source| (file.path.clone(), source)));
        outcome.map_err(|refused| match refused {
            Refusal::Io(error) => refusal(format!("Cannot write {}: {error}", file.shown), ""),
            Refusal::Explained(diagnosis) => diagnosis,
        })
    }
}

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
    if is_new {
        // After every other table, so that it cannot come between a comment and what that is about.
        let mut last = LastTable(0);
        last.visit_document_mut(document);
        table.set_position(Some(last.0 + 1));
    }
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

/// Gives entries other keys where they stand. The new keys must be free.
pub(super) fn rename_entries(document: &mut DocumentMut, section: &str, new_key: impl Fn(&str) -> Option<String>) {
    let Some(entries) = document.get_mut(section).and_then(Item::as_table_like_mut) else { return };
    let names: Vec<_> = entries.iter().map(|(name, _)| name.to_owned()).collect();
    // From the end, where removing shifts nothing.
    let taken: Vec<_> =
        names.iter().rev().filter_map(|name| entries.key(name).cloned().zip(entries.remove(name))).collect();
    for (key, entry) in taken.into_iter().rev() {
        let renamed = new_key(&key).map(|new| {
            Key::new(new).with_leaf_decor(key.leaf_decor().clone()).with_dotted_decor(key.dotted_decor().clone())
        });
        entries.entry_format(&renamed.unwrap_or(key)).or_insert(entry);
    }
}

/// A comment right above an entry goes with it. What a blank line sets apart moves to whatever follows.
/// Gives whether there was such an entry.
pub(super) fn remove_entry(document: &mut DocumentMut, section: &str, key: &str) -> bool {
    let position = document.get(section).and_then(Item::as_table).and_then(Table::position);
    let entries = document.get_mut(section).and_then(Item::as_table_like_mut);
    let Some((removed, stranded)) = entries.and_then(|entries| remove_key(entries, key)) else { return false };
    put_after(document, position, stranded);
    let mut tables: Vec<_> = removed.as_table().into_iter().collect();
    while let Some(table) = tables.pop() {
        tables.extend(table.iter().filter_map(|(_, item)| item.as_table()));
        loose_comments(table.decor()).into_iter().for_each(|loose| put_after(document, table.position(), loose));
    }
    true
}

/// Gives what was removed, and the comments that no later key could take.
pub(super) fn remove_key(table: &mut dyn TableLike, key: &str) -> Option<(Item, String)> {
    let lines = table.get_values().into_iter().map(|(path, _)| path.into_iter().cloned().collect::<Vec<_>>());
    let (own, later): (Vec<_>, Vec<_>) =
        lines.skip_while(|path| path[0].get() != key).partition(|path| path[0].get() == key);
    let removed = table.remove(key)?;
    let mut loose: String = own.iter().filter_map(|path| loose_comments(path.last()?.leaf_decor())).collect();
    if let Some(mut next) = later.first().filter(|_| !loose.is_empty()).and_then(|path| key_at(table, path)) {
        let own = prefix(next.leaf_decor());
        next.leaf_decor_mut().set_prefix(format!("{}\n{}", std::mem::take(&mut loose), own.trim_start_matches('\n')));
    }
    Some((removed, loose))
}

/// Puts comments that have lost their key at the end of `[section.key]`.
pub(super) fn keep_stranded(document: &mut DocumentMut, section: &str, key: &str, comments: String) {
    let position = |item: &Item| item.as_table()?.position();
    let section = document.get(section);
    put_after(
        document,
        section.and_then(|section| section.get(key).and_then(position).or(position(section))),
        comments,
    );
}

fn key_at<'a>(table: &'a mut dyn TableLike, path: &[Key]) -> Option<toml_edit::KeyMut<'a>> {
    match path.split_first()? {
        (last, []) => table.key_mut(last),
        (first, rest) => key_at(table.get_mut(first)?.as_table_like_mut()?, rest),
    }
}

fn prefix(decor: &toml_edit::Decor) -> String {
    decor.prefix().and_then(|prefix| prefix.as_str()).unwrap_or_default().replace("\r\n", "\n")
}

fn loose_comments(decor: &toml_edit::Decor) -> Option<String> {
    prefix(decor).rsplit_once("\n\n").filter(|(loose, _)| loose.contains('#')).map(|(loose, _)| format!("{loose}\n"))
}

fn put_after(document: &mut DocumentMut, after: Option<isize>, comments: String) {
    if comments.is_empty() {
        return;
    }
    let mut next = NextTable { after, found: None, comments: None };
    next.visit_document_mut(document);
    match next.found {
        Some(_) => NextTable { comments: Some(comments), ..next }.visit_document_mut(document),
        None => document.set_trailing(comments + document.trailing().as_str().unwrap_or_default()),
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
