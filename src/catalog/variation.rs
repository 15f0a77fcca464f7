//! Overriding a tool's metadata without touching its source, and choosing tools for an agent.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Tool;
use crate::styled::{Styled, Tone};

const LONGEST_NAME: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Confirm {
    Always,
    /// Before the first call only.
    Session,
    Never,
}

impl Confirm {
    /// As Gram reads it: any other word means always.
    pub fn named(word: &str) -> Confirm {
        serde_json::from_value(word.into()).unwrap_or(Confirm::Always)
    }
}

/// Each absent field is inherited from the source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Variation {
    pub name: Option<String>,
    pub description: Option<String>,
    /// Replaces the source's tags, so an empty list is not the same as none.
    pub tags: Option<Vec<String>>,
    pub title: Option<String>,
    pub read_only_hint: Option<bool>,
    pub destructive_hint: Option<bool>,
    pub idempotent_hint: Option<bool>,
    pub open_world_hint: Option<bool>,
    pub confirm: Option<Confirm>,
    pub confirm_prompt: Option<String>,
}

impl Variation {
    pub fn asks(&self) -> bool {
        self.confirm.is_some_and(|confirm| confirm != Confirm::Never)
    }

    pub const FIELDS: [&str; 10] = [
        "name",
        "description",
        "tags",
        "title",
        "read_only_hint",
        "destructive_hint",
        "idempotent_hint",
        "open_world_hint",
        "confirm",
        "confirm_prompt",
    ];

    /// The fields that are set, as our files hold them.
    pub fn fields(&self) -> Map<String, Value> {
        let Ok(Value::Object(mut fields)) = serde_json::to_value(self) else { return Map::new() };
        fields.retain(|_, value| !value.is_null());
        fields
    }

    /// One line for each field that is set.
    pub fn lines(&self) -> impl Iterator<Item = Styled> + use<> {
        self.fields().into_iter().map(|(key, value)| {
            Styled::new(Tone::Muted, format!("{key} = ")).then(Tone::Plain, value.to_string()).with_margin("  ")
        })
    }

    /// Empty text inherits, as in Gram.
    pub fn from_fields(mut fields: Map<String, Value>) -> Result<Variation, serde_json::Error> {
        fields.retain(|_, value| value.as_str().is_none_or(|text| !text.trim().is_empty()));
        serde_json::from_value(fields.into())
    }

    /// With `added` and without `removed`, starting from the tags that `tool` has now.
    pub fn retagged(mut self, tool: &Tool, added: &[String], removed: &[String]) -> Variation {
        let before = self.tags.clone().unwrap_or_else(|| tool.source().tags());
        let mut tags = before.clone();
        tags.retain(|tag| !removed.contains(tag));
        added.iter().for_each(|tag| tags.extend((!tags.contains(tag)).then(|| tag.clone())));
        if tags != before {
            self.tags = Some(tags);
        }
        self
    }
}

/// Why MCP does not allow `name` for a tool, if it does not.
pub fn name_fault(name: &str) -> Option<String> {
    match name.chars().find(|c| !c.is_ascii_alphanumeric() && !"_-.".contains(*c)) {
        Some(c) => Some(format!("may hold only ASCII letters, digits, _ - and . but has {c:?}")),
        None => {
            (name.is_empty() || name.len() > LONGEST_NAME).then(|| format!("must have 1 to {LONGEST_NAME} characters"))
        }
    }
}

/// Why `tool` cannot be given `name`, if it cannot.
pub fn rename_fault(tool: &Tool, name: &str, all: &[Arc<Tool>]) -> Option<String> {
    // Its own source's name is always free, or a reset could be refused.
    let clashes = |other: &&Arc<Tool>| {
        !other.is(tool)
            && ((other.name == name && name != tool.source().name)
                || (other.server == tool.server && other.source().name == name))
    };
    name_fault(name)
        .or_else(|| all.iter().find(clashes).map(|other| format!("is taken by {}", other.source().full_name())))
}

/// Tags are listed with commas and searched for as one word.
pub fn tag_fault(tag: &str) -> Option<String> {
    (tag.is_empty() || tag.contains(|c: char| c == ',' || c.is_whitespace() || c.is_control()))
        .then(|| format!("the tag {tag:?} is empty or holds a comma or space"))
}

/// Something of the user's, and the file that holds it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filed<T> {
    pub value: T,
    pub file: PathBuf,
}

/// The variations and toolsets that are in force.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Curation {
    /// By URN.
    pub variations: BTreeMap<String, Filed<Variation>>,
    /// By name, each a list of URNs.
    pub toolsets: BTreeMap<String, Filed<Vec<String>>>,
    /// A project's variations of tools that are not its own. They wait for approval.
    pub awaiting: BTreeMap<String, Filed<Variation>>,
}

/// The tools that a command or a client is about.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub toolset: Option<String>,
    /// Any of them will do.
    pub tags: Vec<String>,
}

impl Curation {
    pub fn toolset(&self, name: &str) -> Result<&[String], String> {
        self.toolsets.get(name).map(|toolset| &toolset.value[..]).ok_or_else(|| {
            let known: Vec<_> = self.toolsets.keys().map(String::as_str).collect();
            format!(
                "There is no toolset {name}{}",
                if known.is_empty() { String::new() } else { format!(". There are: {}", known.join(", ")) }
            )
        })
    }

    /// A toolset that does not exist has no tools.
    pub fn select(&self, tools: &[Arc<Tool>], filter: &Filter) -> Vec<Arc<Tool>> {
        let members: Option<HashSet<_>> =
            filter.toolset.as_ref().map(|name| self.toolset(name).unwrap_or_default().iter().collect());
        let passes = |tool: &&Arc<Tool>| {
            members.as_ref().is_none_or(|members| members.contains(&tool.urn())) && tool.has_any_tag(&filter.tags)
        };
        tools.iter().filter(passes).cloned().collect()
    }
}

/// The tools that one user or client has agreed to call for the rest of a session.
#[derive(Default)]
pub struct Confirmations(HashSet<String>);

impl Confirmations {
    /// The question to ask before calling `tool`, if its variation or its source wants one now.
    pub fn question(&self, tool: &Tool, curation: &Curation) -> Option<String> {
        let is_due = |confirm: Option<Confirm>| {
            confirm == Some(Confirm::Always) || (confirm == Some(Confirm::Session) && !self.0.contains(&tool.urn()))
        };
        // A question takes nothing away, so a project's holds even before approval; only its wording waits.
        let (is_awaited, (confirm, prompt)) =
            (curation.awaiting.get(&tool.urn()).is_some_and(|filed| is_due(filed.value.confirm)), tool.confirmation());
        (is_due(confirm) || is_awaited).then(|| prompt.map_or_else(|| format!("Call {}?", tool.name), String::from))
    }

    pub fn agree(&mut self, tool: &Tool) {
        self.0.insert(tool.urn());
    }
}
