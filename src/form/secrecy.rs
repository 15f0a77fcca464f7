//! Which of a form's values are credentials: by their name, their schema, their label, or what they are inside of.

use std::sync::Arc;

use super::union::effective;
use super::{Draft, Entry, Field, Kind};
use crate::json::Type;
use crate::wire::{is_credential_name, is_describing_name};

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

/// The name and JSON text of each credential in `json`.
pub fn credentials(field: &Arc<Field>, json: &str) -> Vec<(String, String)> {
    let mut found = Vec::new();
    collect(field, &Draft::from_json(json).unwrap_or_default(), "", false, &mut found);
    found
}

fn collect(field: &Arc<Field>, draft: &Draft, name: &str, named_so: bool, found: &mut Vec<(String, String)>) {
    let secret = named_so || field.secret;
    let field = effective(field, draft);
    match &draft.entry {
        Entry::Literal(json) if secret && can_be_secret(field) && Type::of(json.as_bytes()) != Type::Boolean => {
            found.push((name.into(), json.to_string()))
        }
        Entry::Object(members) => {
            for (key, member) in members {
                collect(field.member(key), member, key, is_secret_member(field, draft, key, secret), found);
            }
        }
        Entry::List(items) => items
            .iter()
            .enumerate()
            .for_each(|(position, item)| collect(field.item(position), item, name, secret, found)),
        _ => {}
    }
}
