//! From a draft to JSON text. Numbers go out with the digits that were typed.

use std::sync::Arc;

use super::field::{List, Object, Others};
use super::read::{expected_one_of, find_choice, read, read_anyway};
use super::union::effective;
use super::{Draft, Entry, Field, Issue, Kind, Path, Step};
use crate::json::{ObjectWriter, Type};
use crate::text;

/// Required objects are made even if untouched, and a schema may require them without end.
const IMPLIED_OBJECTS: usize = 1_000;
const IMPLIED_DEPTH: usize = 24;

pub(super) fn arguments(field: &Arc<Field>, draft: &Draft) -> (String, Vec<Issue>) {
    let mut emitter = Emitter::default();
    let json = match &draft.entry {
        Entry::Json(_) | Entry::Text(_) => emitter.given(field, draft),
        _ => Some(emitter.members(field, draft)),
    };
    let json = json.unwrap_or_else(|| "{}".into());
    if Type::of(json.as_bytes()) != Type::Object && emitter.issues.is_empty() {
        emitter.refuse("must be a JSON object");
    }
    (json, emitter.issues)
}

/// The JSON that one part of a draft comes to, if any.
pub fn json_of(field: &Arc<Field>, draft: &Draft, required: bool) -> Option<String> {
    Emitter::default().value(field, draft, required)
}

/// Whether the user has given `draft` a value.
pub(super) fn is_set(field: &Arc<Field>, draft: &Draft) -> bool {
    let field = effective(field, draft);
    match &draft.entry {
        Entry::Unset => draft.branch.is_some(),
        Entry::Null | Entry::Literal(_) => true,
        Entry::Text(text) => !text.trim().is_empty() || read(field, text) != Ok(None),
        Entry::Json(text) => !text.trim().is_empty(),
        _ if draft.explicit || draft.branch.is_some() => true,
        Entry::Object(members) => members.iter().any(|(key, member)| is_set(field.member(key), member)),
        Entry::List(items) => match field.list() {
            // An item that was added counts, so that it is asked for instead of vanishing.
            Some(list) if items.len() <= list.prefix.len() => {
                items.iter().enumerate().any(|(position, item)| is_set(list.item(position), item))
            }
            _ => !items.is_empty(),
        },
    }
}

#[derive(Default)]
struct Emitter {
    path: Path,
    issues: Vec<Issue>,
    implied_objects: usize,
}

impl Emitter {
    fn refuse(&mut self, message: impl Into<String>) {
        self.issues.push(Issue::error(self.path.clone(), message));
    }

    fn within<T>(&mut self, step: Step, work: impl FnOnce(&mut Emitter) -> T) -> T {
        self.path.0.push(step);
        let outcome = work(self);
        self.path.0.pop();
        outcome
    }

    fn value(&mut self, field: &Arc<Field>, draft: &Draft, required: bool) -> Option<String> {
        let set = is_set(field, draft);
        let json = if set { self.given(field, draft) } else { required.then(|| self.untouched(field)).flatten() };
        if json.is_none() && (set || required) {
            self.refuse(Issue::MISSING);
        }
        json
    }

    fn untouched(&mut self, field: &Field) -> Option<String> {
        if let Some(implied) = field.implied() {
            return Some(implied.json.clone());
        }
        let has_room = self.implied_objects < IMPLIED_OBJECTS && self.path.0.len() < IMPLIED_DEPTH;
        match &field.kind {
            Kind::Null => Some("null".into()),
            Kind::Object(object) if !object.is_map() && has_room => {
                self.implied_objects += 1;
                Some(self.object(object, &[], &Draft::default()))
            }
            _ => None,
        }
    }

    fn given(&mut self, declared: &Arc<Field>, draft: &Draft) -> Option<String> {
        let field = effective(declared, draft);
        match &draft.entry {
            // A branch was picked, and nothing typed in it.
            Entry::Unset if field.object().is_some() => Some(self.members(declared, draft)),
            Entry::Unset if field.list().is_some() => Some("[]".into()),
            Entry::Unset => self.untouched(field),
            Entry::Null => Some("null".into()),
            Entry::Literal(json) => {
                if let Kind::Choice(choices) = &field.kind
                    && find_choice(choices, json).is_none()
                {
                    self.refuse(expected_one_of(choices.iter().map(|choice| &choice.value)));
                }
                Some(json.to_string())
            }
            Entry::Text(text) => self.text(field, text),
            Entry::Json(text) => self.text(Field::any(), text),
            Entry::Object(_) => Some(self.members(declared, draft)),
            Entry::List(items) => Some(self.list(field.list(), items)),
        }
    }

    fn text(&mut self, field: &Field, text: &str) -> Option<String> {
        read(field, text).unwrap_or_else(|problem| {
            self.refuse(problem);
            read_anyway(field, text)
        })
    }

    fn members(&mut self, declared: &Arc<Field>, draft: &Draft) -> String {
        let known = self.issues.len();
        let json = self.object(
            effective(declared, draft).object().unwrap_or(&Object::free_form()),
            declared.branches(),
            draft,
        );
        // A discriminator that fits no branch could have been any branch's.
        for issue in self.issues[known..]
            .iter_mut()
            .filter(|issue| !issue.is_missing() && issue.path.0.len() == self.path.0.len() + 1)
        {
            let Some(Step::Key(key)) = issue.path.0.last().filter(|_| draft.branch.is_none()) else { continue };
            let tags: Vec<_> = declared
                .branches()
                .iter()
                .filter_map(|branch| branch.member(key).constant())
                .map(|tag| &tag.value)
                .collect();
            if tags.len() > 1 {
                issue.message = expected_one_of(tags.into_iter());
            }
        }
        json
    }

    /// `branches` are those of the union that `object` is one of, if any.
    fn object(&mut self, object: &Object, branches: &[Arc<Field>], draft: &Draft) -> String {
        let mut json = ObjectWriter::default();
        let declared =
            object.properties.iter().map(|property| (&property.name, draft.member(&property.name), property.required));
        let others = draft.members().iter().filter(|(key, _)| object.property(key).is_none());
        for (key, member, required) in declared.chain(others.map(|(key, member)| (key, member, false))) {
            if required || member.entry != Entry::Unset || member.branch.is_some() {
                let value = self.within(Step::Key(key.clone()), |emitter| {
                    // Branches need not exclude each other, so another's field is no stranger. Validation has the last word.
                    let borrowed = branches
                        .iter()
                        .find_map(|branch| branch.object()?.property(key))
                        .filter(|_| object.described(key).is_none());
                    match borrowed {
                        Some(property) => emitter.value(property.slot.field(), member, false),
                        None => emitter.member(object, key, member, required),
                    }
                });
                value.inspect(|value| json.push(key, value));
            }
        }
        json.finish()
    }

    fn member(&mut self, object: &Object, key: &str, draft: &Draft, required: bool) -> Option<String> {
        let field = object.member(key);
        let forbidden = matches!(object.others, Others::Forbidden);
        if object.described(key).is_some() || (object.properties.is_empty() && !forbidden) || !is_set(field, draft) {
            return self.value(field, draft, required);
        }
        let meant = text::nearest(key, object.properties.iter().map(|property| property.name.as_str()));
        let hint = meant.first().map(|meant| format!("; did you mean {meant}?")).unwrap_or_default();
        let message = format!("is not a field of the schema{hint}");
        // The schema may allow any key, but a typed one that nearly names a field is a slip.
        if forbidden || (matches!(draft.entry, Entry::Text(_)) && !meant.is_empty()) {
            self.refuse(message);
            return json_of(field, draft, false);
        }
        self.issues.push(Issue::warning(self.path.clone(), message));
        self.value(field, draft, false)
    }

    fn list(&mut self, list: Option<&List>, items: &[Draft]) -> String {
        let field = |position| list.map_or(Field::any(), |list| list.item(position));
        let tuple_length = list.map_or(0, |list| list.prefix.len());
        let length = if items.len() > tuple_length {
            items.len()
        } else {
            let given = (0..items.len()).rfind(|at| is_set(field(*at), &items[*at])).map_or(0, |last| last + 1);
            if given == 0 { 0 } else { given.max(list.map_or(0, |list| list.min_items).min(tuple_length)) }
        };
        let item = |position| {
            let draft = items.get(position).unwrap_or(&super::draft::UNSET);
            // A null keeps the later items in their places if this is sent anyway.
            self.within(Step::Index(position), |emitter| emitter.value(field(position), draft, true))
                .unwrap_or("null".into())
        };
        format!("[{}]", (0..length).map(item).collect::<Vec<_>>().join(","))
    }
}
