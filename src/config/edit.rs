//! Changing one server in one of our files. Comments, order and everything that was not changed stay.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Map, Value};
use toml_edit::visit_mut::VisitMut;
use toml_edit::{DocumentMut, InlineTable, Item, Table, TableLike};

use super::credentials::Literal;
use super::dotenv::DotEnv;
use super::hosts::OURS;
use super::source::File;
use super::{Definition, Entry, Loader, Origin, Scope, VERSION, check_name};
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

/// A server to add, or to put in the place of another.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub destination: Destination,
    pub name: String,
    pub definition: Definition,
    /// The entry of that file as it was when the edit began.
    pub replaces: Option<Entry>,
    /// Where someone else has changed the same key meanwhile, this change wins.
    pub prevails: bool,
}

impl Change {
    pub fn new(destination: Destination, name: &str, definition: Definition, replaces: Option<Entry>) -> Change {
        Change {
            definition: definition.rebased(destination.folder()),
            destination,
            name: name.into(),
            replaces,
            prevails: false,
        }
    }

    /// The entry as it will be once it is saved, to try it out.
    pub fn entry(&self) -> Entry {
        let (scope, label) =
            if self.destination.is_users { (Scope::User, "user") } else { (Scope::Project, "project") };
        let file = Some(self.destination.path.clone());
        let origin =
            Origin { scope, label: label.into(), detail: label.into(), file, line: 0, name: self.name.clone() };
        let dotenv = Arc::new(DotEnv::read(&self.destination.folder().join(".env")));
        Entry { approved: true, ..Entry::new(origin, Ok(self.definition.clone()), dotenv) }
    }

    /// The credentials that this would newly write into a file that is made to be committed.
    pub fn exposed_credentials(&self) -> Vec<Literal> {
        let old =
            self.replaces.iter().flat_map(|old| &old.definition).flat_map(|old| old.without_credentials(&self.name).1);
        let old: Vec<_> = old.map(|literal| literal.value).collect();
        let literals = self.definition.without_credentials(&self.name).1.into_iter();
        literals.filter(|literal| !self.destination.is_users && !old.contains(&literal.value)).collect()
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

fn refusal(what: String, fix: &str) -> Diagnosis {
    Diagnosis::new(what, "", fix)
}

impl Loader {
    fn entries_in(&self, path: &Path, text: &str) -> Result<Vec<Entry>, Diagnosis> {
        let source = File { path, text, host: Some(&OURS), places: &self.places }.read();
        source
            .map(|source| source.entries)
            .map_err(|broken| Diagnosis { why: "Nothing was written, so that nothing in it is lost.".into(), ..broken })
    }

    /// Refuses what would be refused at saving, so that no server need be started first.
    pub fn check(&self, change: &Change) -> Result<(), Diagnosis> {
        let Change { destination, name, replaces, .. } = change;
        if replaces.as_ref().is_none_or(|old| old.origin().name != *name) {
            check_name(name).map_err(|why| refusal(why, ""))?;
            let others = [self.places.project_file(), self.places.user_file()]
                .into_iter()
                .filter(|_| self.selection.file.is_none());
            for path in [destination.path.clone()].into_iter().chain(others) {
                match self.entries_in(&path, &files::read_found(&path).unwrap_or_default()) {
                    Ok(entries) if entries.iter().any(|entry| entry.name == *name) => {
                        return Err(refusal(
                            format!("{} has a server called {name} already", self.places.short(&path)),
                            "Choose another name.",
                        ));
                    }
                    Err(broken) if path == destination.path => return Err(broken),
                    _ => {}
                }
            }
        }
        match change.exposed_credentials().first() {
            Some(Literal { holder, variable, .. }) => Err(Diagnosis::new(
                format!("{holder} holds a credential, which is not written into {}", destination.shown),
                "A project's file is made to be committed.",
                format!(
                    "Write ${{{variable}}} in its place and set that variable, or save to your own file with --user."
                ),
            )),
            None => Ok(()),
        }
    }

    /// Saves a server. What the user writes through us counts as approved.
    pub fn save(&mut self, change: &Change) -> Result<(), Diagnosis> {
        self.check(change)?;
        let old_name = change.replaces.as_ref().map(|old| old.origin().name.as_str());
        self.rewrite(&change.destination, |document, present| {
            let is_there = |name: &str| present.iter().any(|entry| entry.name == name);
            if old_name != Some(&change.name) && is_there(&change.name) {
                return Err(refusal(
                    format!("A server called {} was added meanwhile", change.name),
                    "Choose another name.",
                ));
            }
            let fields_of = |entry: &Entry| entry.definition.as_ref().map(Definition::fields).ok();
            let now = present.iter().find(|entry| Some(entry.name.as_str()) == old_name).and_then(fields_of);
            let began = change.replaces.as_ref().and_then(fields_of).filter(|_| now.is_some());
            put(document, change, old_name.filter(|name| is_there(name)), began.zip(now))
        })?;
        self.selection.typed.retain(|typed| typed.name != change.name);
        self.selection.added.push(change.name.clone());
        let entry = change.entry();
        // A new description or name changes nothing about whether the command is approved.
        let is_only_relabelled = change.replaces.as_ref().is_some_and(|old| {
            old.fingerprint() == entry.fingerprint() && (!old.approved || old.origin().name == change.name)
        });
        if change.destination.is_users || is_only_relabelled { Ok(()) } else { self.approve(&entry) }
    }

    pub fn remove(&mut self, entry: &Entry) -> Result<Destination, Diagnosis> {
        let origin = entry.origin();
        let path = origin.file.clone().filter(|_| origin.scope != Scope::Host);
        let path = path.ok_or_else(|| {
            refusal(
                format!("{} comes from {}, which is never written to", entry.name, origin.label),
                "Remove it there.",
            )
        })?;
        let destination = self.destination_at(path);
        self.rewrite(&destination, |document, _| {
            let removed = document
                .get_mut("servers")
                .and_then(Item::as_table_like_mut)
                .and_then(|servers| servers.remove(&origin.name));
            removed.as_ref().and_then(Item::as_table).inspect(|table| keep_loose_comments(document, table));
            Ok(())
        })?;
        // An entry that comes back by other hands must be approved again.
        if origin.scope == Scope::Project { self.revoke(entry).map(|()| destination) } else { Ok(destination) }
    }

    fn rewrite(
        &self,
        file: &Destination,
        change: impl FnOnce(&mut DocumentMut, &[Entry]) -> Result<(), Diagnosis>,
    ) -> Result<(), Diagnosis> {
        let outcome = files::update(&file.path, file.is_users, |old| {
            let text = text::decode(old)?;
            let present = self.entries_in(&file.path, &text).map_err(Refusal::Explained)?;
            let start = if text.trim().is_empty() { format!("version = {VERSION}\n") } else { text.clone() };
            let mut document: DocumentMut = start.parse().map_err(io::Error::other)?;
            change(&mut document, &present).map_err(Refusal::Explained)?;
            let mut new = document.to_string();
            if text.contains("\r\n") {
                new = new.replace("\r\n", "\n").replace('\n', "\r\n");
            }
            self.entries_in(&file.path, &new).map_err(Refusal::Explained)?;
            Ok([if old.starts_with("\u{feff}".as_bytes()) { "\u{feff}" } else { "" }, &new].concat().into_bytes())
        });
        outcome.map_err(|refused| match refused {
            Refusal::Io(error) => refusal(format!("Cannot write {}: {error}", file.shown), ""),
            Refusal::Explained(diagnosis) => diagnosis,
        })
    }
}

type Fields = Map<String, Value>;

/// `versions` are the entry when the edit began and as it is now, if both can be read.
fn put(
    document: &mut DocumentMut,
    change: &Change,
    old_name: Option<&str>,
    versions: Option<(Fields, Fields)>,
) -> Result<(), Diagnosis> {
    // A new table goes last, below the comments that end the file.
    let mut table = Table::new();
    if let Some(ending) = document.trailing().as_str().filter(|ending| old_name.is_none() && !ending.trim().is_empty())
        && document.get("servers").is_none_or(Item::is_table)
    {
        table.decor_mut().set_prefix(format!("{}\n\n", ending.trim_end()));
        document.set_trailing("");
    }
    let is_new_table = !document.contains_key("servers");
    let servers = document.entry("servers").or_insert_with(toml_edit::table);
    servers.as_table_mut().filter(|_| is_new_table).into_iter().for_each(|servers| servers.set_implicit(true));
    let fresh = if servers.is_inline_table() { Item::Value(InlineTable::new().into()) } else { Item::Table(table) };
    let servers = servers
        .as_table_like_mut()
        .ok_or_else(|| refusal(format!("In {}, servers is not a table", change.destination.shown), ""))?;
    if let Some(renamed) = old_name.filter(|old| *old != change.name).and_then(|old| servers.remove(old)) {
        servers.insert(&change.name, renamed);
    }
    let entry = servers.entry(&change.name).or_insert(fresh.clone());
    if versions.is_none() {
        // An entry that could not be read is replaced whole, where it stands.
        match entry.as_table_like_mut() {
            Some(table) => table.clear(),
            None => *entry = fresh,
        }
    }
    let (began, now) = versions.unwrap_or_default();
    let now = if change.prevails { began.clone() } else { now };
    let clash =
        entry.as_table_like_mut().map_or(Ok(()), |table| merge(table, &began, &now, &change.definition.fields()));
    clash.map_err(|key| {
        refusal(
            format!("{key} of {} was changed in {} meanwhile", change.name, change.destination.shown),
            "Save again to replace that change.",
        )
    })
}

/// Writes the keys that differ between `began` and `wanted`. The error is one that someone else changed too.
fn merge(table: &mut dyn TableLike, began: &Fields, now: &Fields, wanted: &Fields) -> Result<(), String> {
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
