//! A form as the flat list of rows that are in view, with folded parts left unexpanded.

use std::sync::Arc;

use super::emit::{is_set, json_of};
use super::field::{List, Object};
use super::read::{find_choice, read_anyway};
use super::secrecy::{can_be_secret, is_secret_member};
use super::union::{branch_of, effective};
use super::{Draft, Entry, Field, Kind, Path, Step};
use crate::json;

/// Required parts unfold by themselves down to here, which also ends a required recursion.
const SELF_OPENING_DEPTH: usize = 3;
const SELF_OPENING_ITEMS: usize = 100;

#[derive(Clone, Debug, PartialEq)]
pub enum Control {
    /// `None` while it is unset or null.
    Text(Option<Arc<str>>),
    Json(Option<Arc<str>>),
    /// The position among the field's choices, or the text that matches none.
    Choice(Result<Option<usize>, String>),
    /// An object or a list.
    Group {
        open: bool,
        count: usize,
    },
    Branch {
        open: bool,
        chosen: Option<usize>,
    },
    /// One option of a multi-select; the row's path is the list's.
    Tick {
        option: usize,
        position: Option<usize>,
    },
    /// Adds to the list or map at the row's path.
    Add,
}

/// What the row's value is to its parent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Property,
    /// Under a key that the user made up.
    MapEntry,
    Item,
    /// A position of a tuple, the value of a union's branch, or the whole.
    Fixed,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub path: Path,
    pub depth: usize,
    pub label: String,
    pub role: Role,
    pub required: bool,
    pub field: Arc<Field>,
    pub control: Control,
    pub is_set: bool,
    pub is_null: bool,
    /// Its text is a credential.
    pub secret: bool,
}

pub fn rows(field: &Arc<Field>, draft: &Draft) -> Vec<Row> {
    let mut builder = Builder { rows: Vec::new(), lone: false };
    let root = Place {
        path: Path::default(),
        depth: 0,
        label: "arguments".into(),
        role: Role::Fixed,
        required: true,
        secret: false,
    };
    match (&field.kind, &draft.entry) {
        (Kind::Object(object), Entry::Unset | Entry::Object(_)) => builder.members(field, object, draft, &root, 0),
        _ => builder.value(field, draft, root),
    }
    builder.rows
}

#[derive(Clone)]
struct Place {
    path: Path,
    depth: usize,
    label: String,
    role: Role,
    required: bool,
    secret: bool,
}

struct Builder {
    rows: Vec<Row>,
    /// The next value is the only field of its object.
    lone: bool,
}

impl Builder {
    fn push(&mut self, field: &Arc<Field>, draft: &Draft, place: &Place, control: Control) {
        let Place { path, depth, label, role, required, secret } = place.clone();
        let secret = (secret || field.secret) && can_be_secret(field);
        let (is_set, is_null) = (is_set(field, draft), draft.entry == Entry::Null);
        self.rows.push(Row {
            path,
            depth,
            label,
            role,
            required,
            field: field.clone(),
            control,
            is_set,
            is_null,
            secret,
        });
    }

    fn value(&mut self, field: &Arc<Field>, draft: &Draft, place: Place) {
        let lone = std::mem::take(&mut self.lone);
        let opens_itself = match draft.entry {
            Entry::Null => false,
            _ if is_set(field, draft) => draft.items().len().max(draft.members().len()) <= SELF_OPENING_ITEMS,
            _ => place.role == Role::Item || ((place.required || lone) && place.depth < SELF_OPENING_DEPTH),
        };
        let open = draft.open.unwrap_or(opens_itself);
        match (&field.kind, &draft.entry) {
            (_, Entry::Json(text)) => self.push(field, draft, &place, Control::Json(Some(text.clone()))),
            (Kind::Union(branches), _) if !field.is_scalar() => {
                let is_chosen = draft.entry != Entry::Null && (is_set(field, draft) || place.path.is_root());
                let chosen = is_chosen.then(|| branch_of(branches, draft));
                let open = is_chosen && draft.open != Some(false);
                self.push(field, draft, &place, Control::Branch { open, chosen });
                if let Some(branch) = chosen.map(|chosen| &branches[chosen]).filter(|_| open)
                    && !self.inside(branch, draft, &place)
                {
                    let value = Place {
                        depth: place.depth + 1,
                        label: "value".into(),
                        role: Role::Fixed,
                        required: true,
                        ..place
                    };
                    self.push(branch, draft, &value, leaf(branch, draft));
                }
            }
            (Kind::Object(_), Entry::Unset | Entry::Null | Entry::Object(_))
            | (Kind::List(_), Entry::Unset | Entry::Null | Entry::List(_)) => {
                let member_is_set = |(key, member): &&(String, Draft)| {
                    field.object().is_some_and(|object| is_set(object.member(key), member))
                };
                let count = draft.items().len() + draft.members().iter().filter(member_is_set).count();
                self.push(field, draft, &place, Control::Group { open, count });
                if open {
                    self.inside(field, draft, &place);
                }
            }
            (Kind::Never, Entry::Unset) if !place.required => {}
            _ => self.push(field, draft, &place, leaf(field, draft)),
        }
    }

    /// Adds the rows within an object or a list, if `field` and `draft` agree that it is one.
    fn inside(&mut self, field: &Arc<Field>, draft: &Draft, place: &Place) -> bool {
        let depth = place.depth + 1;
        match (&field.kind, &draft.entry) {
            (Kind::Object(object), Entry::Unset | Entry::Null | Entry::Object(_)) => {
                self.members(field, object, draft, place, depth)
            }
            (Kind::List(list), Entry::Unset | Entry::Null | Entry::List(_)) => {
                self.items(field, list, draft, place, depth)
            }
            _ => return false,
        }
        let grows = match &field.kind {
            Kind::List(list) => {
                list.rest.is_some()
                    && !matches!(self.rows.last().map(|row| &row.control), Some(Control::Tick { .. }) if list.options().is_some())
            }
            _ => field.object().is_some_and(Object::is_map),
        };
        if grows {
            let label = if field.list().is_some() { "add item" } else { "add key" }.into();
            self.push(
                field,
                draft,
                &Place { depth, label, role: Role::Fixed, required: false, ..place.clone() },
                Control::Add,
            );
        }
        true
    }

    fn members(&mut self, field: &Field, object: &Object, draft: &Draft, parent: &Place, depth: usize) {
        let declared = object
            .properties
            .iter()
            .map(|property| (&property.name, draft.member(&property.name), Role::Property, property.required));
        let others = draft.members().iter().filter(|(key, _)| object.property(key).is_none());
        for (key, member, role, required) in
            declared.chain(others.map(|(key, member)| (key, member, Role::MapEntry, false)))
        {
            let place = Place {
                path: parent.path.key(key),
                depth,
                label: key.clone(),
                role,
                required,
                secret: is_secret_member(field, draft, key, parent.secret || field.secret),
            };
            self.lone = object.properties.len() == 1 && depth == parent.path.0.len() && depth < 2;
            self.value(object.member(key), member, place);
        }
    }

    fn items(&mut self, field: &Arc<Field>, list: &List, draft: &Draft, parent: &Place, depth: usize) {
        if let Some((options, ticked)) = list.options().and_then(|options| Some((options, ticked(list, draft)?))) {
            for (option, choice) in options.iter().enumerate() {
                let place =
                    Place { depth, label: choice.label(), role: Role::Fixed, required: false, ..parent.clone() };
                let position = ticked.iter().position(|chosen| *chosen == option);
                self.push(field, draft, &place, Control::Tick { option, position });
            }
            return;
        }
        for position in 0..draft.items().len().max(list.prefix.len()) {
            let role = if position < list.prefix.len() { Role::Fixed } else { Role::Item };
            let (path, label) = (parent.path.child(Step::Index(position)), format!("[{position}]"));
            let required = role == Role::Item || position < list.min_items;
            self.value(
                list.item(position),
                draft.item(position),
                Place { path, depth, label, role, required, secret: parent.secret || field.secret },
            );
        }
    }
}

/// The option that each item is, if the items are options without repeats.
fn ticked(list: &List, draft: &Draft) -> Option<Vec<usize>> {
    let mut ticked = Vec::new();
    for item in draft.items() {
        let option = find_choice(list.options()?, &json_of(list.item(0), item, false)?)?;
        ticked.push(Some(option).filter(|option| !ticked.contains(option))?);
    }
    Some(ticked)
}

fn leaf(field: &Arc<Field>, draft: &Draft) -> Control {
    let as_json = || Control::Json(json_of(field, draft, false).map(|json| json::pretty(json.as_bytes()).into()));
    match (&field.kind, &draft.entry) {
        (_, Entry::Object(_) | Entry::List(_)) => as_json(),
        (Kind::Choice(_) | Kind::Boolean, Entry::Unset | Entry::Null) => Control::Choice(Ok(None)),
        (Kind::Choice(_) | Kind::Boolean, Entry::Text(text) | Entry::Literal(text)) => {
            let chosen = json_of(field, draft, false)
                .map(|json| find_choice(&field.choices(), &json).ok_or_else(|| text.to_string()));
            Control::Choice(chosen.transpose())
        }
        (_, Entry::Text(text)) if !field.is_scalar() => Control::Json(Some(text.clone())),
        _ if !field.is_scalar() => as_json(),
        (_, Entry::Text(text)) => Control::Text(Some(text.clone())),
        (_, Entry::Literal(json)) => {
            // As plain text only if typing that text gives the same value: "7" must not come back as 7.
            let is_string = json.starts_with('"');
            let text: Arc<str> = if is_string { json::decode(json.as_bytes()).into() } else { json.clone() };
            let mut typed = Draft::from(Entry::Text(text.clone()));
            typed.branch = draft.branch;
            let same =
                read_anyway(effective(field, &typed), &text).is_some_and(|again| again.starts_with('"') == is_string);
            if same { Control::Text(Some(text)) } else { as_json() }
        }
        _ => Control::Text(None),
    }
}
