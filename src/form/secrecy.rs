//! Which of a form's values are credentials: by their name, their schema, their label, or what they are inside of.

use std::collections::HashSet;
use std::sync::Arc;

use super::union::effective;
use super::{Draft, Entry, Field, Kind, Path, Schema, Step};
use crate::json::Type;
use crate::wire::{Secrets, is_credential_name, is_describing_name};

/// Whether the member `key` of the object `draft` is one. `inside_secret` says that the object itself is.
pub(super) fn is_secret_member(field: &Field, draft: &Draft, key: &str, inside_secret: bool) -> bool {
    let has = |name: &str| {
        field.object().is_some_and(|object| object.property(name).is_some()) || draft.member(name).entry != Entry::Unset
    };
    let labels_secret = |name: &str| matches!(&draft.member(name).entry, Entry::Text(label) | Entry::Literal(label) if is_credential_name(label));
    match key {
        // In a pair such as {"key": "API_TOKEN", "value": "…"}, the one only labels the other.
        "key" if has("value") => false,
        "value" if labels_secret("key") || labels_secret("name") => true,
        _ => is_credential_name(key) || (inside_secret && !is_describing_name(key)),
    }
}

/// A choice or a switch gives nothing away.
pub(super) fn can_be_secret(field: &Field) -> bool {
    !matches!(field.kind, Kind::Choice(_) | Kind::Boolean)
}

#[derive(Clone, Debug)]
pub struct Credential {
    pub path: Path,
    pub name: String,
    pub json: String,
}

/// Calls `visit` for each value of `draft` that has no parts, with its field and whether it is a credential.
fn each_leaf(
    field: &Arc<Field>,
    draft: &mut Draft,
    path: &mut Path,
    named_so: bool,
    visit: &mut impl FnMut(&Path, &Arc<Field>, &mut Draft, bool),
) {
    let secret = named_so || field.secret;
    let field = effective(field, draft).clone();
    let parts: Vec<_> = match &draft.entry {
        Entry::Object(members) => members
            .iter()
            .map(|(key, _)| (Step::Key(key.clone()), field.member(key), is_secret_member(&field, draft, key, secret)))
            .collect(),
        Entry::List(items) => {
            (0..items.len()).map(|position| (Step::Index(position), field.item(position), secret)).collect()
        }
        _ => return visit(path, &field, draft, secret && can_be_secret(&field)),
    };
    for (at, (step, field, secret)) in parts.into_iter().enumerate() {
        let part =
            if let Entry::List(items) = &mut draft.entry { &mut items[at] } else { &mut draft.members_mut()[at].1 };
        path.0.push(step);
        each_leaf(field, part, path, secret, visit);
        path.0.pop();
    }
}

/// The credentials in the JSON text `json`.
pub fn credentials(field: &Arc<Field>, json: &str) -> Vec<Credential> {
    let (mut found, mut draft) = (Vec::new(), Draft::from_json(json).unwrap_or_default());
    each_leaf(field, &mut draft, &mut Path::default(), false, &mut |path, _, leaf, secret| {
        if let Entry::Literal(json) = &leaf.entry
            && secret
            && Type::of(json.as_bytes()) != Type::Boolean
        {
            let name =
                path.0.iter().rev().find_map(|step| if let Step::Key(key) = step { Some(key.clone()) } else { None });
            found.push(Credential { path: path.clone(), name: name.unwrap_or_default(), json: json.to_string() });
        }
    });
    // A short value is masked only beside its name, which for the items of a list stands before them all.
    let lists: HashSet<_> = found
        .iter()
        .filter_map(|found| match found.path.split_last()? {
            (list, Step::Index(_)) if !Secrets::is_telling(&found.json) => Some((list, found.name.clone())),
            _ => None,
        })
        .collect();
    for (path, name) in lists {
        found.extend(super::json_of(Field::any(), draft.at(&path), false).map(|json| Credential { path, name, json }));
    }
    found
}

impl Schema {
    /// `draft` as it may be stored: without its credentials, and without text that holds one of `secrets`.
    pub fn without_credentials(&self, draft: &Draft, secrets: &Secrets) -> Draft {
        let schema = self.root.value.to_string();
        let hides_some = schema.contains(r#""format":"password""#) || schema.contains(r#""writeOnly":true"#);
        let mut draft = draft.clone();
        each_leaf(&self.field, &mut draft, &mut Path::default(), false, &mut |_, field, leaf, secret| {
            let (Entry::Text(text) | Entry::Literal(text) | Entry::Json(text)) = &leaf.entry else { return };
            let may_be_json = matches!(leaf.entry, Entry::Json(_)) || text.trim_start().starts_with(['{', '[']);
            let holds_some = may_be_json
                && match crate::json::check(text) {
                    Ok(_) => !credentials(field, text).is_empty(),
                    // Unfinished JSON cannot be read by the schema, so any doubt counts.
                    Err(_) => hides_some || text.split(['"', ':']).any(is_credential_name),
                };
            if secret || holds_some || !secrets.find(text.as_bytes()).is_empty() {
                *leaf = Draft::default();
            }
        });
        draft
    }
}
