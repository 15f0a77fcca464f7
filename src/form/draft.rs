//! What the user has typed, kept as typed. It knows no schema, so it outlives a change of schema.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Path, Step};
use crate::json::{Index, Json, Type};
use crate::limits;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Entry {
    #[default]
    Unset,
    Null,
    /// Typed text, which the field's schema reads.
    Text(Arc<str>),
    /// A valid JSON scalar, sent as it is.
    Literal(Arc<str>),
    /// Text that is being edited as JSON, valid or not.
    Json(Arc<str>),
    Object(Vec<(String, Draft)>),
    List(Vec<Draft>),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Draft {
    pub entry: Entry,
    /// An object or list that is sent even with nothing in it.
    pub explicit: bool,
    /// The union branch that the user picked.
    pub branch: Option<usize>,
    /// What was typed under the other branches.
    #[serde(skip)]
    pub(super) parked: Vec<(usize, Entry)>,
    /// Whether the user folded or unfolded it.
    pub open: Option<bool>,
    /// While it is edited as JSON: the text first shown, and the draft that it was made from.
    #[serde(skip)]
    before_json: Option<(Arc<str>, Box<Draft>)>,
}

pub(super) static UNSET: Draft =
    Draft { entry: Entry::Unset, explicit: false, branch: None, parked: Vec::new(), open: None, before_json: None };

impl From<Entry> for Draft {
    fn from(entry: Entry) -> Draft {
        Draft { entry, ..Draft::default() }
    }
}

impl Draft {
    pub fn from_json(text: &str) -> Result<Draft, String> {
        let index = Index::parse(text.to_owned()).map_err(|error| format!("is not valid JSON: {error}"))?;
        Draft::adopt(index.root(), 0).ok_or_else(|| format!("is nested over {} levels deep", limits::NESTING))
    }

    /// As the store keeps it: without what was typed under other branches.
    pub fn stored(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub fn from_stored(text: &str) -> Draft {
        serde_json::from_str(text).unwrap_or_default()
    }

    /// The text of an untyped field, valid or not.
    pub fn as_typed(&self) -> String {
        match &self.entry {
            Entry::Json(text) | Entry::Text(text) => text.to_string(),
            _ => super::json_of(super::Field::any(), self, false).unwrap_or_default(),
        }
    }

    pub fn is_blank(&self) -> bool {
        match &self.entry {
            _ if self.explicit || self.branch.is_some() => false,
            Entry::Object(members) => members.iter().all(|(_, member)| member.is_blank()),
            entry => *entry == Entry::Unset,
        }
    }

    fn adopt(json: Json, depth: usize) -> Option<Draft> {
        let child = |child| Draft::adopt(child, depth + 1);
        let entry = match json.kind() {
            Type::Object | Type::Array if depth >= limits::NESTING => return None,
            Type::Object => {
                let mut members = Vec::new();
                let mut seen = std::collections::HashMap::new();
                for member in json.children() {
                    let (key, value) = (member.key()?.into_owned(), child(member)?);
                    match *seen.entry(key.clone()).or_insert(members.len()) {
                        place if place == members.len() => members.push((key, value)),
                        place => members[place] = (key, value),
                    }
                }
                Entry::Object(members)
            }
            Type::Array => Entry::List(json.children().map(child).collect::<Option<_>>()?),
            Type::Null => Entry::Null,
            _ => Entry::Literal(json.raw_text().into()),
        };
        Some(Draft {
            explicit: matches!(json.kind(), Type::Object | Type::Array) && !json.has_children(),
            ..entry.into()
        })
    }

    pub fn members(&self) -> &[(String, Draft)] {
        if let Entry::Object(members) = &self.entry { members } else { &[] }
    }

    pub fn items(&self) -> &[Draft] {
        if let Entry::List(items) = &self.entry { items } else { &[] }
    }

    pub fn member(&self, key: &str) -> &Draft {
        self.members().iter().find(|(name, _)| name == key).map_or(&UNSET, |(_, member)| member)
    }

    pub fn item(&self, position: usize) -> &Draft {
        self.items().get(position).unwrap_or(&UNSET)
    }

    pub fn at(&self, path: &Path) -> &Draft {
        path.0.iter().fold(self, |draft, step| match step {
            Step::Key(key) => draft.member(key),
            Step::Index(position) => draft.item(*position),
        })
    }

    /// The draft at `path`, making the objects and lists on the way. They count for nothing until they hold a value.
    pub fn reach(&mut self, path: &Path) -> &mut Draft {
        path.0.iter().fold(self, |draft, step| {
            if let Entry::Text(text) | Entry::Json(text) = &draft.entry {
                *draft = Draft::from_json(text).unwrap_or_default();
            }
            match step {
                Step::Key(key) => {
                    let members = draft.members_mut();
                    let place = members.iter().position(|(name, _)| name == key).unwrap_or_else(|| {
                        members.push((key.clone(), Draft::default()));
                        members.len() - 1
                    });
                    &mut members[place].1
                }
                Step::Index(position) => {
                    let items = draft.items_mut();
                    items.resize(items.len().max(position + 1), Draft::default());
                    &mut items[*position]
                }
            }
        })
    }

    pub fn members_mut(&mut self) -> &mut Vec<(String, Draft)> {
        match self.entry {
            Entry::Object(ref mut members) => members,
            _ => {
                self.entry = Entry::Object(Vec::new());
                self.members_mut()
            }
        }
    }

    pub fn items_mut(&mut self) -> &mut Vec<Draft> {
        match self.entry {
            Entry::List(ref mut items) => items,
            _ => {
                self.entry = Entry::List(Vec::new());
                self.items_mut()
            }
        }
    }

    /// Replaces whatever is at `path` with typed text.
    pub fn type_at(&mut self, path: &Path, text: &str) {
        *self.reach(path) = Entry::Text(text.into()).into();
    }

    /// Starts editing this draft as the JSON text `json`.
    pub fn show_as_json(&mut self, json: &str) {
        let json: Arc<str> = json.into();
        let before = Box::new(std::mem::take(self));
        *self = Draft { before_json: Some((json.clone(), before)), ..Entry::Json(json).into() };
    }

    /// Ends editing as JSON. Unchanged text gives back the very draft, with what JSON cannot hold.
    pub fn show_as_fields(&mut self) -> Result<(), String> {
        let Entry::Json(text) = &self.entry else { return Ok(()) };
        *self = match &self.before_json {
            Some((first_shown, before)) if first_shown == text => (**before).clone(),
            _ if text.trim().is_empty() => Draft::default(),
            _ => Draft::from_json(text)?,
        };
        Ok(())
    }
}
