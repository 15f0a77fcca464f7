//! Changing variations and toolsets in our files.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use toml_edit::{Array, DocumentMut, Item};

use super::lists::{append_item, remove_items};
use super::merge::merge;
use super::rewrite::{keep_stranded, refusal, remove_entry, rename_entries, table_at};
use super::trust::Approval;
use super::{Destination, Loader};
use crate::catalog::{Curation, Tool, Variation, with_source};
use crate::diagnose::Diagnosis;
use crate::files;

#[derive(Clone, Debug)]
pub struct VariationEdit {
    pub urn: String,
    /// Only the fields in which `wanted` differs from this are written.
    pub began: Variation,
    pub wanted: Variation,
}

impl VariationEdit {
    pub fn of(tool: &Tool, wanted: Variation) -> VariationEdit {
        VariationEdit { urn: tool.urn(), began: tool.variation().cloned().unwrap_or_default(), wanted }
    }
}

impl Loader {
    /// Each goes to the file that holds it, or if new to the usual one. Gives the files that were written.
    pub fn save_variations(
        &mut self,
        edits: &[VariationEdit],
        curation: &Curation,
    ) -> Result<Vec<Destination>, Diagnosis> {
        let mut by_file: BTreeMap<PathBuf, Vec<&VariationEdit>> = BTreeMap::new();
        let usual = self.destination().path;
        for edit in edits.iter().filter(|edit| edit.began != edit.wanted) {
            // Writing into a variation that awaits approval would approve the rest of it unseen.
            let new_place =
                if curation.awaiting.contains_key(&edit.urn) { self.places.user_file() } else { usual.clone() };
            by_file
                .entry(curation.variations.get(&edit.urn).map_or(new_place, |filed| filed.file.clone()))
                .or_default()
                .push(edit);
        }
        let mut written = Vec::new();
        for (path, edits) in by_file {
            let file = self.destination_at(path);
            self.rewrite(&file, |document, present, told| {
                edits.iter().try_for_each(|edit| {
                    let now = present.variations.get(&edit.urn).map(Variation::fields);
                    let wanted = edit.wanted.fields();
                    let began =
                        told.settle(format!("{} in {}", edit.urn, file.shown), edit.began.fields(), now, &wanted)?;
                    let table = table_at(document, "variations", &edit.urn)?;
                    let (stranded, is_empty) = (merge(table, &began, &wanted), table.is_empty());
                    keep_stranded(document, "variations", &edit.urn, stranded);
                    if is_empty {
                        remove_entry(document, "variations", &edit.urn);
                    }
                    Ok(())
                })
            })?;
            self.approve_in(&file, edits.iter().map(|edit| (edit.urn.as_str(), &edit.wanted)))?;
            written.push(file);
        }
        Ok(written)
    }

    fn approve_in<'a>(
        &self,
        file: &Destination,
        variations: impl Iterator<Item = (&'a str, &'a Variation)>,
    ) -> Result<(), Diagnosis> {
        let approvals: Vec<_> =
            variations.map(|(urn, variation)| Approval::of_variation(&file.path, urn, variation)).collect();
        if file.is_users || approvals.is_empty() { Ok(()) } else { self.store_approvals(approvals, &[]) }
    }

    pub fn approve_variations(&self, curation: &Curation) -> Result<(), Diagnosis> {
        let file = self.destination_at(self.places.project_file());
        self.approve_in(&file, curation.awaiting.iter().map(|(urn, filed)| (urn.as_str(), &filed.value)))
    }

    /// Whether one of the files that hold variations has a server of this name.
    pub fn defines(&self, server: &str) -> bool {
        self.curating_files()
            .iter()
            .filter_map(|(path, _)| self.last_good.get(path))
            .flat_map(|source| &source.entries)
            .any(|entry| entry.name == server)
    }

    fn toolset_file(&self, name: &str, curation: &Curation) -> Destination {
        curation.toolsets.get(name).map_or_else(|| self.destination(), |filed| self.destination_at(filed.file.clone()))
    }

    /// Makes the toolset if there is none of that name.
    pub fn change_toolset(
        &mut self,
        name: &str,
        added: &[String],
        removed: &[String],
        curation: &Curation,
    ) -> Result<Destination, Diagnosis> {
        if name.is_empty() || name.contains(|c: char| c.is_whitespace() || c.is_control()) {
            return Err(refusal("A toolset's name cannot be empty or hold a space".into(), ""));
        }
        let file = self.toolset_file(name, curation);
        self.rewrite(&file, |document, _, _| {
            let tools =
                table_at(document, "toolsets", name)?.entry("tools").or_insert(Item::Value(Array::new().into()));
            let tools = tools
                .as_array_mut()
                .ok_or_else(|| refusal(format!("The tools of {name} are not a list"), "Mend it in the file."))?;
            let removed: HashSet<_> = removed.iter().map(String::as_str).collect();
            remove_items(tools, |_, urn| removed.contains(urn));
            let mut present: HashSet<_> = tools.iter().filter_map(|urn| urn.as_str().map(String::from)).collect();
            added.iter().filter(|urn| present.insert((*urn).clone())).for_each(|urn| append_item(tools, urn));
            Ok(())
        })?;
        Ok(file)
    }

    pub fn delete_toolset(&mut self, name: &str, curation: &Curation) -> Result<Destination, Diagnosis> {
        let file = self.toolset_file(name, curation);
        self.rewrite(&file, |document, _, _| {
            remove_entry(document, "toolsets", name);
            Ok(())
        })?;
        Ok(file)
    }

    /// Moves a variation and its toolset entries to another tool, or with `None` deletes them.
    pub fn reattach(&mut self, urn: &str, new_urn: Option<&str>) -> Result<(), Diagnosis> {
        self.rekey(|old| (old == urn).then(|| new_urn.map(String::from)), None)
    }

    /// Refuses a server's new name if its variations could not follow it.
    pub(super) fn check_renaming(&self, old: &str, new: &str) -> Result<(), Diagnosis> {
        for (path, _) in self.curating_files() {
            let variations = self.source_of(&path, &files::read_found(&path).unwrap_or_default())?.variations;
            if let Some(taken) =
                variations.keys().filter_map(|urn| with_source(urn, old, new)).find(|urn| variations.contains_key(urn))
            {
                return Err(has_variation(&taken));
            }
        }
        Ok(())
    }

    pub(super) fn follow_renamed_server(&mut self, old: &str, new: &str) -> Result<(), Diagnosis> {
        self.rekey(|urn| with_source(urn, old, new).map(Some), Some(old))
    }

    /// `moved` gives a URN's new key, if it is to change. A file that still defines the server `kept` is left alone.
    fn rekey(&mut self, moved: impl Fn(&str) -> Option<Option<String>>, kept: Option<&str>) -> Result<(), Diagnosis> {
        // With no servers in force, exactly the approved and the trusted ones apply.
        let approved = self.curation(&[]).variations;
        for (path, _) in self.curating_files() {
            let Some(source) = self
                .last_good
                .get(&path)
                .filter(|source| source.entries.iter().all(|entry| Some(&*entry.name) != kept))
            else {
                continue;
            };
            if !source.variations.keys().chain(source.toolsets.values().flatten()).any(|urn| moved(urn).is_some()) {
                continue;
            }
            let file = self.destination_at(path);
            self.rewrite(&file, |document, present, _| {
                for (urn, new) in present.variations.keys().filter_map(|urn| Some((urn, moved(urn)?))) {
                    match new {
                        Some(new) if present.variations.contains_key(&new) => {
                            return Err(has_variation(&new));
                        }
                        Some(_) => {}
                        None => _ = remove_entry(document, "variations", urn),
                    }
                }
                rename_entries(document, "variations", |urn| moved(urn)?);
                rekey_toolsets(document, &moved);
                Ok(())
            })?;
            let carried: Vec<_> = approved
                .iter()
                .filter(|(_, filed)| filed.file == file.path)
                .filter_map(|(urn, filed)| Some((moved(urn)??, &filed.value)))
                .collect();
            self.approve_in(&file, carried.iter().map(|(urn, variation)| (urn.as_str(), *variation)))?;
        }
        Ok(())
    }
}

fn has_variation(urn: &str) -> Diagnosis {
    refusal(format!("{urn} has a variation already"), "Delete it first, with vary URN --forget.")
}

fn rekey_toolsets(document: &mut DocumentMut, moved: &impl Fn(&str) -> Option<Option<String>>) {
    let toolsets = document.get_mut("toolsets").and_then(Item::as_table_like_mut);
    for tools in toolsets
        .into_iter()
        .flat_map(|toolsets| toolsets.iter_mut())
        .filter_map(|(_, toolset)| toolset.as_table_like_mut()?.get_mut("tools")?.as_array_mut())
    {
        let present: HashSet<_> = tools.iter().filter_map(|urn| urn.as_str().map(String::from)).collect();
        remove_items(tools, |_, urn| moved(urn).is_some_and(|new| new.is_none_or(|new| present.contains(&new))));
        for at in 0..tools.len() {
            tools.get(at).and_then(|urn| moved(urn.as_str()?)?).map(|new| tools.replace(at, new));
        }
    }
}
