//! Writing only what an edit changed, and noticing what someone else changed meanwhile.

use serde_json::{Map, Value};
use toml_edit::{InlineTable, Item, TableLike};

use super::lists::set_items;
use super::rewrite::{refusal, remove_key};
use crate::diagnose::Diagnosis;

pub type Fields = Map<String, Value>;

/// The entry of the last refusal, as the file held it then. Saving again overrides that state, and no later one.
#[derive(Clone, Debug, Default)]
pub struct Told(Option<(String, Option<Fields>)>);

impl Told {
    /// Gives the fields that the edit is to be taken against. `now` is `None` if the entry is gone.
    pub fn settle(
        &mut self,
        subject: String,
        began: Fields,
        now: Option<Fields>,
        wanted: &Fields,
    ) -> Result<Fields, Diagnosis> {
        let clash = match &now {
            None if began.is_empty() || wanted.is_empty() => None,
            None => Some(format!("{subject} was removed meanwhile")),
            Some(now) => Some(clashes(&began, now, wanted).join(", "))
                .filter(|keys| !keys.is_empty())
                .map(|keys| format!("{keys} of {subject} was changed meanwhile")),
        };
        let base = if now.is_some() { began } else { Fields::new() };
        let state = Some((subject, now));
        match clash {
            Some(what) if self.0.take() != state => {
                self.0 = state;
                Err(refusal(what, "Save again to replace that change."))
            }
            _ => Ok(base),
        }
    }
}

fn changed_keys<'a>(began: &'a Fields, wanted: &'a Fields) -> impl Iterator<Item = &'a String> {
    let dropped = began.keys().filter(|key| !wanted.contains_key(*key));
    wanted.keys().chain(dropped).filter(|key| began.get(*key) != wanted.get(*key))
}

fn inner(fields: &Fields, key: &str) -> Fields {
    fields.get(key).and_then(Value::as_object).cloned().unwrap_or_default()
}

fn clashes(began: &Fields, now: &Fields, wanted: &Fields) -> Vec<String> {
    let in_key = |key: &String| match now.get(key) {
        Some(Value::Object(now)) => clashes(&inner(began, key), now, &inner(wanted, key)),
        now if now != began.get(key) && now != wanted.get(key) => vec![key.clone()],
        _ => Vec::new(),
    };
    changed_keys(began, wanted).flat_map(in_key).collect()
}

/// Writes the keys that differ between `began` and `wanted`. Gives the comments that have lost their place.
pub fn merge(table: &mut dyn TableLike, began: &Fields, wanted: &Fields) -> String {
    let mut stranded = String::new();
    for key in changed_keys(began, wanted) {
        match (table.get_mut(key), wanted.get(key)) {
            (Some(item), _) if item.is_table_like() => {
                if let Some(table) = item.as_table_like_mut() {
                    stranded += &merge(table, &inner(began, key), &inner(wanted, key));
                }
                tidy(item);
                if item.as_table_like().is_some_and(|inner| inner.is_empty()) {
                    stranded.extend(remove_key(table, key).map(|(_, comments)| comments));
                }
            }
            (Some(Item::Value(toml_edit::Value::Array(old))), Some(Value::Array(new))) if !old.is_empty() => {
                set_items(old, &new.iter().filter_map(Value::as_str).collect::<Vec<_>>());
            }
            (Some(Item::Value(old)), Some(new)) => {
                let comments = old.decor().clone();
                *old = to_toml(new);
                *old.decor_mut() = comments;
            }
            (_, Some(new)) => _ = table.insert(key, Item::Value(to_toml(new))),
            (_, None) => stranded.extend(remove_key(table, key).map(|(_, comments)| comments)),
        }
    }
    stranded
}

/// Evens the spaces of a table on one line, which adding a key upsets.
pub fn tidy(item: &mut Item) {
    let is_uneven = |inline: &&mut InlineTable| {
        let text = inline.to_string();
        text.contains(" ,") && !text.trim().contains('\n')
    };
    item.as_inline_table_mut().filter(is_uneven).into_iter().for_each(InlineTable::fmt);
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
