//! Reading variations and toolsets, and deciding whose apply.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use serde_json::{Map, Value as Json};

use super::node::{Mistake, Node, Value, suggestion};
use super::trust::{self, Approval};
use super::{Entry, Loader};
use crate::catalog::variation::name_fault;
use crate::catalog::{Curation, Filed, Variation, is_urn, name_within};
use crate::diagnose::Diagnosis;
use crate::text;

fn check_urn(urn: &str, node: &Node) -> Result<(), Mistake> {
    if is_urn(urn) {
        Ok(())
    } else {
        Err(node.mistake(format!("{urn} is not a URN"), "Write tools:externalmcp:SERVER:TOOL, in quotes."))
    }
}

/// A mistake costs only its field.
pub fn variations(section: &Node, mistakes: &mut Vec<Mistake>) -> BTreeMap<String, Variation> {
    let mut variations = BTreeMap::new();
    for (urn, entry) in section.members() {
        if let Err(mistake) = check_urn(urn, entry) {
            mistakes.push(mistake);
            continue;
        }
        let mut fields = Map::new();
        if !entry.is_map() {
            mistakes.push(entry.mistake(
                format!("the variation of {urn} is not a table, so its tool asks before each call"),
                format!("Write [variations.\"{urn}\"]."),
            ));
            fields.insert("confirm".into(), "always".into());
        }
        for (key, node) in entry.members() {
            match field(key, node) {
                Ok(value) => _ = fields.insert(key.clone(), value),
                Err(mistake) => {
                    // Whoever mistypes a confirmation wanted one.
                    let is_near = key.contains("confirm") || !text::nearest(key, ["confirm"].into_iter()).is_empty();
                    if is_near && !key.contains("prompt") {
                        fields.insert("confirm".into(), "always".into());
                    }
                    mistakes.push(mistake);
                }
            }
        }
        variations.insert(urn.clone(), Variation::from_fields(fields).unwrap_or_default());
    }
    variations
}

fn field(key: &str, node: &Node) -> Result<Json, Mistake> {
    let wrong = |wanted: &str| Err(node.mistake(format!("{key} {wanted}"), ""));
    match (key, &node.value) {
        _ if !Variation::FIELDS.contains(&key) => {
            Err(node.mistake(format!("a variation has no {key}"), suggestion(key, &Variation::FIELDS)))
        }
        ("tags", Value::List(tags)) if tags.iter().all(|tag| tag.text().is_some()) => {
            Ok(tags.iter().filter_map(Node::text).collect())
        }
        ("tags", _) => wrong("must be a list of text"),
        ("confirm", Value::Text(mode)) if matches!(&**mode, "always" | "session" | "never") => Ok(mode.as_str().into()),
        ("confirm", _) => wrong("must be always, session or never; always is used"),
        (_, Value::Boolean(hint)) if key.ends_with("_hint") => Ok((*hint).into()),
        _ if key.ends_with("_hint") => wrong("must be true or false"),
        ("name", Value::Text(name)) if !name.is_empty() => {
            name_fault(name).map_or(Ok(name.as_str().into()), |fault| wrong(&fault))
        }
        // The file's line endings are not part of the text.
        (_, Value::Text(text)) => Ok(text.replace("\r\n", "\n").into()),
        _ => wrong("must be text"),
    }
}

pub fn toolsets(section: &Node, mistakes: &mut Vec<Mistake>) -> BTreeMap<String, Vec<String>> {
    let mut toolsets = BTreeMap::new();
    for (name, entry) in section.members() {
        let strays = entry.members().iter().filter(|(key, _)| key != "tools");
        mistakes.extend(
            strays.map(|(key, node)| node.mistake(format!("a toolset has no {key}"), suggestion(key, &["tools"]))),
        );
        if !entry.is_map() || entry.get("tools").is_some_and(|tools| !tools.is_list()) {
            mistakes.push(entry.mistake(
                format!("the toolset {name} needs a list of URNs"),
                format!("Write [toolsets.{name}] and below it: tools = [\"…\"]"),
            ));
        }
        let urn = |node: &Node| {
            let urn = node.scalar().unwrap_or_default();
            check_urn(urn, node).map_err(|mistake| mistakes.push(mistake)).ok().map(|()| urn.to_owned())
        };
        toolsets.insert(name.clone(), entry.items_of("tools").iter().filter_map(urn).collect());
    }
    toolsets
}

impl Loader {
    /// The files that may hold variations, the user's first, each with whether it is trusted as a whole.
    pub(super) fn curating_files(&self) -> Vec<(PathBuf, bool)> {
        match self
            .selection
            .file
            .as_ref()
            .filter(|given| self.last_good.get(*given).is_some_and(|source| source.is_ours))
        {
            Some(given) => vec![(given.clone(), true)],
            None => vec![(self.places.user_file(), true), (self.places.project_file(), false)],
        }
    }

    /// As the files were last read or written. `entries` are the servers in force.
    pub fn curation(&self, entries: &[Entry]) -> Curation {
        let mut curation = Curation::default();
        for (file, is_trusted) in self.curating_files() {
            let Some(source) = self.last_good.get(&file) else { continue };
            let approvals = std::cell::LazyCell::new(|| {
                trust::read(&self.places.trust_file()).unwrap_or_default().into_iter().collect::<HashSet<_>>()
            });
            let defines = |entry: &&Entry| {
                entry.origin().file.as_ref() == Some(&file) && source.entries.iter().any(|own| own.name == entry.name)
            };
            let own_servers: Vec<_> = entries.iter().filter(defines).map(|entry| entry.name.as_str()).collect();
            for (urn, variation) in &source.variations {
                let is_own_affair = !curation.variations.contains_key(urn)
                    && own_servers.iter().any(|server| name_within(urn, server).is_some())
                    && entries.iter().all(|other| defines(&other) || !other.owns(urn));
                let applies =
                    is_trusted || is_own_affair || approvals.contains(&Approval::of_variation(&file, urn, variation));
                let filed = Filed { value: variation.clone(), file: file.clone() };
                if applies {
                    curation.variations.insert(urn.clone(), filed);
                } else if entries.iter().any(|entry| entry.owns(urn)) {
                    curation.awaiting.insert(urn.clone(), filed);
                }
            }
            // A project's toolset never replaces the user's: it could hand an agent more than they chose.
            for (name, tools) in &source.toolsets {
                curation
                    .toolsets
                    .entry(name.clone())
                    .or_insert_with(|| Filed { value: tools.clone(), file: file.clone() });
            }
        }
        curation
    }

    pub(super) fn hidden_toolsets(&self, curation: &Curation) -> Vec<Diagnosis> {
        let mut warnings = Vec::new();
        for (file, _) in self.curating_files() {
            let toolsets = self.last_good.get(&file).into_iter().flat_map(|source| &source.toolsets);
            let hidden = toolsets.filter(|(name, tools)| curation.toolset(name).is_ok_and(|used| used != *tools));
            warnings.extend(hidden.map(|(name, _)| {
                let what = format!("The toolset {name} in {} is not used", self.places.short(&file));
                Diagnosis::new(what, "Your own has the same name.", "Rename one of them, or give that file with -c.")
            }));
        }
        warnings
    }

    pub fn awaiting_warning(&self, curation: &Curation) -> Option<Diagnosis> {
        let (_, first) = curation.awaiting.first_key_value()?;
        let what = format!(
            "{} in {} not applied",
            text::counted(curation.awaiting.len(), "variation"),
            self.places.short(&first.file)
        );
        let fix = "Press Enter on this in Problems, or read them with vary and then run: vary --approve.";
        Some(Diagnosis::new(what, "A project may not change your own tools until you approve.", fix))
    }
}
