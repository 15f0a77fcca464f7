//! Adding, changing and removing a server in one of our files.

use std::sync::Arc;

use super::credentials::Literal;
use super::dotenv::DotEnv;
use super::merge::{merge, tidy};
use super::rewrite::{keep_stranded, refusal, remove_entry, rename_entries, table_at};
use super::{Definition, Destination, Entry, Loader, Origin, Scope, check_name};
use crate::diagnose::Diagnosis;
use crate::files;

/// A server to add, or to put in the place of another.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub destination: Destination,
    pub name: String,
    pub definition: Definition,
    /// The entry of that file as it was when the edit began.
    pub replaces: Option<Entry>,
}

impl Change {
    pub fn new(destination: Destination, name: &str, definition: Definition, replaces: Option<Entry>) -> Change {
        Change { definition: definition.rebased(destination.folder()), destination, name: name.into(), replaces }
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
        let old = self
            .replaces
            .iter()
            .flat_map(|old| &old.definition)
            .flat_map(|old| old.without_credentials(&self.name, &[]).1);
        let old: Vec<_> = old.map(|literal| literal.value).collect();
        let literals = self.definition.without_credentials(&self.name, &[]).1.into_iter();
        literals.filter(|literal| !self.destination.is_users && !old.contains(&literal.value)).collect()
    }
}

impl Loader {
    /// Refuses what would be refused at saving, so that no server need be started first.
    pub fn check(&self, change: &Change) -> Result<(), Diagnosis> {
        let Change { destination, name, replaces, .. } = change;
        if replaces.as_ref().is_none_or(|old| old.origin().name != *name) {
            check_name(name).map_err(|why| refusal(why, ""))?;
            replaces.iter().try_for_each(|old| self.check_renaming(&old.origin().name, name))?;
            let others = [self.places.project_file(), self.places.user_file()]
                .into_iter()
                .filter(|_| self.selection.file.is_none());
            for path in [destination.path.clone()].into_iter().chain(others) {
                match self.source_of(&path, &files::read_found(&path).unwrap_or_default()) {
                    Ok(source) if source.entries.iter().any(|entry| entry.name == *name) => {
                        return Err(refusal(
                            format!("{} has a server called {name} already", self.places.short(&path)),
                            if path == destination.path {
                                "Choose another name."
                            } else {
                                "Choose another name, or change it in that file."
                            },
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
        self.rewrite(&change.destination, |document, present, told| {
            let present = &present.entries;
            let is_there = |name: &str| present.iter().any(|entry| entry.name == name);
            if old_name != Some(&change.name) && is_there(&change.name) {
                return Err(refusal(
                    format!("A server called {} was added meanwhile", change.name),
                    "Choose another name.",
                ));
            }
            let fields_of = |entry: &Entry| entry.definition.as_ref().map(Definition::fields).ok();
            let now = present.iter().find(|entry| Some(entry.name.as_str()) == old_name).and_then(fields_of);
            let (began, wanted) = (change.replaces.as_ref().and_then(fields_of), change.definition.fields());
            let subject = format!("{} in {}", old_name.unwrap_or(&change.name), change.destination.shown);
            let began = told.settle(subject, began.unwrap_or_default(), now, &wanted)?;
            rename_entries(document, "servers", |name| {
                (Some(name) == old_name && name != change.name).then(|| change.name.clone())
            });
            let table = table_at(document, "servers", &change.name)?;
            if began.is_empty() {
                // An entry that could not be read is replaced whole, where it stands.
                table.clear();
            }
            let stranded = merge(table, &began, &wanted);
            keep_stranded(document, "servers", &change.name, stranded);
            tidy(&mut document["servers"][&change.name]);
            Ok(())
        })?;
        // Gram's URNs do not follow our name for it.
        if let Some(old) = old_name.filter(|old| *old != change.name && change.definition.kind != super::Kind::Gram) {
            self.follow_renamed_server(old, &change.name)?;
        }
        self.selection.typed.retain(|typed| typed.name != change.name);
        self.selection.added.push(change.name.clone());
        let entry = change.entry();
        // A new description or name changes nothing about whether the command is approved.
        let is_only_relabelled = change.replaces.as_ref().is_some_and(|old| {
            old.fingerprint() == entry.fingerprint() && (!old.approved || old.origin().name == change.name)
        });
        if change.destination.is_users || is_only_relabelled { Ok(()) } else { self.approve(&entry) }
    }

    /// The file of ours that holds `entry`.
    pub fn file_of(&self, entry: &Entry) -> Result<Destination, Diagnosis> {
        let path = entry.origin().file.clone().filter(|_| entry.origin().scope != Scope::Host);
        let not_ours = || {
            refusal(
                format!("{} comes from {}, which is never written to", entry.name, entry.origin().label),
                "Change it there.",
            )
        };
        Ok(self.destination_at(path.ok_or_else(not_ours)?))
    }

    pub fn remove(&mut self, entry: &Entry) -> Result<Destination, Diagnosis> {
        let (origin, destination) = (entry.origin(), self.file_of(entry)?);
        self.rewrite(&destination, |document, _, _| {
            remove_entry(document, "servers", &origin.name).then_some(()).ok_or_else(|| {
                refusal(format!("{} has no table servers.{}", destination.shown, origin.name), "Remove it in the file.")
            })
        })?;
        // An entry that comes back by other hands must be approved again.
        if origin.scope == Scope::Project { self.revoke(entry).map(|()| destination) } else { Ok(destination) }
    }
}
