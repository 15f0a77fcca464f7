//! From the entries of all files to one list with unique names.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::{Entry, Scope};
use crate::text::slug;

/// `entries` come with the project's first, then the user's, then other hosts'.
pub fn combine(entries: Vec<Entry>, working_folder: &Path) -> Vec<Entry> {
    let mut places = HashMap::new();
    let mut namesakes: Vec<Vec<Entry>> = Vec::new();
    for entry in entries {
        let place = *places.entry(entry.name.clone()).or_insert(namesakes.len());
        namesakes.resize_with(namesakes.len().max(place + 1), Vec::new);
        namesakes[place].push(entry);
    }
    let mut taken: HashSet<_> = places.into_keys().collect();
    let mut combined: Vec<_> =
        namesakes.into_iter().flat_map(|group| tell_apart(merge(group, working_folder), &mut taken)).collect();
    combined.sort_by_key(|entry| (entry.origin().scope != Scope::Typed, entry.origin().scope == Scope::Host));
    combined
}

fn merge(mut namesakes: Vec<Entry>, working_folder: &Path) -> Vec<Entry> {
    if namesakes.len() == 1 {
        return namesakes;
    }
    if namesakes.iter().any(|entry| entry.origin().scope == Scope::Project && entry.approved) {
        namesakes.retain(|entry| entry.origin().scope != Scope::User);
    }
    // The one in force leads: the user's choice, and among hosts one that is switched on.
    namesakes.sort_by_key(|entry| (!entry.approved, entry.origin().scope == Scope::Host, entry.is_disabled()));
    let mut merged: Vec<(Option<serde_json::Value>, Entry)> = Vec::new();
    for entry in namesakes {
        let essence = entry.essence(Some(working_folder));
        match merged.iter_mut().find(|(other, _)| essence.is_some() && *other == essence) {
            Some((_, same)) => same.origins.extend(entry.origins),
            None => merged.push((essence, entry)),
        }
    }
    merged.into_iter().map(|(_, entry)| entry).collect()
}

/// Only an entry that the user chose keeps a contested name, so that a found file cannot take one over.
fn tell_apart(mut rivals: Vec<Entry>, taken: &mut HashSet<String>) -> Vec<Entry> {
    let chosen = rivals.iter().filter(|entry| entry.approved).count();
    let first_keeps = rivals.len() == 1 || chosen == 1 || (chosen > 1 && rivals[0].origin().scope != Scope::Host);
    let labels: Vec<_> = rivals.iter().map(|entry| entry.origin().label.clone()).collect();
    for entry in rivals.iter_mut().skip(first_keeps.into()) {
        let origin = entry.origin();
        let suffix = match labels.iter().filter(|label| **label == origin.label).count() {
            1 => slug(&origin.label),
            all if all == labels.len() => slug(&origin.detail),
            _ => slug(&format!("{} {}", origin.label, origin.detail)),
        };
        let numbered = crate::text::numberings("-").map(|number| format!("{}@{suffix}{number}", entry.name));
        entry.name = numbered.into_iter().find(|name| taken.insert(name.clone())).unwrap_or_default();
    }
    rivals
}
