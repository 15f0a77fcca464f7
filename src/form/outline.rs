//! A schema as a readable tree, for the Schema tab and `describe`.

use std::sync::Arc;

use super::field::Slot;
use super::{Choice, Field, Kind};

/// Shared definitions are written out at each use, which can multiply without bound.
const MOST_ROWS: usize = 5_000;
const DEEPEST: usize = 40;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OutlineRow {
    pub depth: usize,
    pub label: String,
    pub required: bool,
    pub kind: String,
    /// Choices, default and limits.
    pub facts: Vec<String>,
    pub description: Option<String>,
}

pub fn outline(field: &Arc<Field>) -> Vec<OutlineRow> {
    let mut outline = Outline::default();
    if field.object().is_some() {
        outline.ancestors.push((origin(field), "the root".into()));
        outline.children(field, 0);
    } else {
        outline.add("value".into(), false, field, 0);
    }
    if outline.rows.len() >= MOST_ROWS {
        outline.rows.push(OutlineRow {
            label: "…".into(),
            kind: "the rest is in the raw schema".into(),
            ..OutlineRow::default()
        });
    }
    outline.rows
}

#[derive(Default)]
struct Outline {
    rows: Vec<OutlineRow>,
    ancestors: Vec<(Vec<String>, String)>,
}

impl Outline {
    fn add(&mut self, label: String, required: bool, field: &Arc<Field>, depth: usize) {
        if self.rows.len() >= MOST_ROWS {
            return;
        }
        // A list of objects shows their fields directly beneath it.
        let item =
            field.list().filter(|list| list.prefix.is_empty()).and_then(|list| list.rest.as_ref()).map(Slot::field);
        let shown = item.unwrap_or(field);
        let mut facts = field.facts();
        facts.extend(item.into_iter().flat_map(|item| item.facts()).map(|fact| format!("each: {fact}")));
        if let Kind::Choice(choices) = &shown.kind {
            facts.insert(0, choices.iter().map(Choice::label).collect::<Vec<_>>().join(" | "));
        }
        let origin = origin(shown);
        let repeated = self.ancestors.iter().find(|(earlier, _)| !origin.is_empty() && *earlier == origin);
        facts.extend(repeated.map(|(_, name)| format!("recursive: like {name}")));
        let expands = repeated.is_none() && depth < DEEPEST;
        let title = field
            .title
            .clone()
            .filter(|title| crate::text::slug(title).replace('-', "") != crate::text::slug(&label).replace('-', ""));
        let description = field.description.clone().or_else(|| shown.description.clone()).or(title);
        self.rows.push(OutlineRow {
            depth,
            label: label.clone(),
            required,
            kind: field.type_label(),
            facts,
            description,
        });
        if expands {
            self.ancestors.push((origin, label));
            self.children(shown, depth + 1);
            self.ancestors.pop();
        }
    }

    fn children(&mut self, field: &Arc<Field>, depth: usize) {
        match &field.kind {
            Kind::Object(object) => {
                for property in &object.properties {
                    self.add(property.name.clone(), property.required, property.slot.field(), depth);
                }
                for (pattern, slot) in &object.patterns {
                    self.add(format!("‹{}›", pattern.as_str()), false, slot.field(), depth);
                }
                if let Some(slot) = object.others.slot() {
                    self.add("‹any key›".into(), false, slot.field(), depth);
                }
            }
            Kind::List(list) => {
                for (position, slot) in list.prefix.iter().enumerate() {
                    self.add(format!("[{position}]"), position < list.min_items, slot.field(), depth);
                }
                list.rest.iter().for_each(|slot| self.add("[…]".into(), false, slot.field(), depth));
            }
            Kind::Union(branches) => {
                let says_more = |branch: &Arc<Field>| {
                    !branch.is_scalar() || !branch.facts().is_empty() || matches!(branch.kind, Kind::Choice(_))
                };
                if branches.iter().any(says_more) {
                    branches
                        .iter()
                        .for_each(|branch| self.add(format!("◇ {}", branch.branch_label()), false, branch, depth));
                }
            }
            _ => {}
        }
    }
}

/// The places in the schema that define what is inside `field`. They are the same however it was reached.
fn origin(field: &Field) -> Vec<String> {
    let slots: Vec<&Slot> = match &field.kind {
        Kind::Union(branches) => return branches.iter().flat_map(|branch| origin(branch)).collect(),
        Kind::Object(object) => {
            object.properties.iter().map(|property| &property.slot).chain(object.others.slot()).collect()
        }
        Kind::List(list) => list.prefix.iter().chain(&list.rest).collect(),
        _ => Vec::new(),
    };
    slots.into_iter().flat_map(|slot| slot.pointers.clone()).collect()
}
