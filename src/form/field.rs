//! What a schema asks for at one place, reduced to what a form needs.

use std::sync::{Arc, LazyLock, OnceLock};

use fancy_regex::Regex;
use serde_json::Value;

use super::root::Root;
use super::shape;
use crate::json::Type;

#[derive(Clone, Debug, Default)]
pub struct Field {
    pub kind: Kind,
    pub nullable: bool,
    pub title: Option<String>,
    pub description: Option<String>,
    pub default: Option<Choice>,
    pub format: Option<String>,
    /// In words: "≥ 1", "at most 5 items".
    pub limits: Vec<String>,
    /// The schema marks it as a credential.
    pub secret: bool,
    pub deprecated: bool,
    /// Why this part is typed as JSON although it has a schema.
    pub fallback: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub enum Kind {
    String,
    Integer,
    Number,
    Boolean,
    Null,
    /// An `enum`, or with one member a `const`.
    Choice(Vec<Choice>),
    Object(Object),
    List(List),
    Union(Vec<Arc<Field>>),
    #[default]
    Any,
    /// No value is allowed.
    Never,
}

/// A value that the schema names: a member, a constant or a default.
#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    pub value: Value,
    /// The value with the digits that the schema has.
    pub json: String,
    pub title: Option<String>,
}

impl Choice {
    pub(super) fn of(value: Value) -> Choice {
        Choice { json: value.to_string(), value, title: None }
    }

    /// What one types to choose it.
    pub fn text(&self) -> String {
        self.value.as_str().map_or_else(|| self.json.clone(), String::from)
    }

    pub fn label(&self) -> String {
        let text = Some(self.text()).filter(|text| !text.is_empty()).unwrap_or_else(|| "\"\"".into());
        self.title
            .as_ref()
            .filter(|title| **title != text)
            .map_or_else(|| text.clone(), |title| format!("{text} ({title})"))
    }
}

/// A field that is worked out when it is first needed, so that recursive schemas cost nothing up front.
#[derive(Clone, Debug)]
pub struct Slot {
    root: Arc<Root>,
    /// Schemas that all apply.
    pub(super) pointers: Vec<String>,
    field: OnceLock<Arc<Field>>,
}

impl Slot {
    pub(super) fn new(root: &Arc<Root>, pointers: Vec<String>) -> Slot {
        Slot { root: root.clone(), pointers, field: OnceLock::new() }
    }

    pub fn field(&self) -> &Arc<Field> {
        self.field.get_or_init(|| Arc::new(shape::resolve(&self.root, &self.pointers)))
    }
}

#[derive(Clone, Debug)]
pub struct Property {
    pub name: String,
    pub required: bool,
    pub slot: Slot,
}

#[derive(Clone, Debug)]
pub struct Object {
    pub properties: Vec<Property>,
    pub patterns: Vec<(Regex, Slot)>,
    pub others: Others,
}

/// What the schema says about keys that it does not name.
#[derive(Clone, Debug)]
pub enum Others {
    Unmentioned,
    Forbidden,
    Described(Slot),
}

impl Others {
    pub fn slot(&self) -> Option<&Slot> {
        if let Others::Described(slot) = self { Some(slot) } else { None }
    }
}

impl Object {
    pub(super) fn free_form() -> Object {
        Object { properties: Vec::new(), patterns: Vec::new(), others: Others::Unmentioned }
    }

    pub fn property(&self, key: &str) -> Option<&Property> {
        self.properties.iter().find(|property| property.name == key)
    }

    /// The field that the schema gives for `key`, by name, pattern or `additionalProperties`.
    pub fn described(&self, key: &str) -> Option<&Arc<Field>> {
        let by_pattern = || self.patterns.iter().find(|(pattern, _)| pattern.is_match(key).unwrap_or(false));
        let slot = self.property(key).map(|property| &property.slot).or_else(|| by_pattern().map(|(_, slot)| slot));
        slot.or(self.others.slot()).map(Slot::field)
    }

    pub fn member(&self, key: &str) -> &Arc<Field> {
        self.described(key).unwrap_or(Field::any())
    }

    pub fn allows_other_keys(&self) -> bool {
        !matches!(self.others, Others::Forbidden) || !self.patterns.is_empty()
    }

    /// Whether the user is meant to invent keys.
    pub fn is_map(&self) -> bool {
        match self.others {
            Others::Described(_) => true,
            Others::Unmentioned if self.properties.is_empty() => true,
            _ => !self.patterns.is_empty(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct List {
    /// The positions of a tuple.
    pub prefix: Vec<Slot>,
    /// `None` if nothing may follow the tuple.
    pub rest: Option<Slot>,
    pub min_items: usize,
}

impl List {
    pub fn item(&self, position: usize) -> &Arc<Field> {
        self.prefix.get(position).or(self.rest.as_ref()).map_or(Field::any(), Slot::field)
    }

    /// The members to tick, if this is a list of choices.
    pub fn options(&self) -> Option<&[Choice]> {
        match &self.rest.as_ref().filter(|_| self.prefix.is_empty())?.field().kind {
            Kind::Choice(choices) => Some(choices),
            _ => None,
        }
    }
}

impl Field {
    pub fn any() -> &'static Arc<Field> {
        static ANY: LazyLock<Arc<Field>> = LazyLock::new(|| Arc::new(Field::of(Kind::Any)));
        &ANY
    }

    pub(super) fn of(kind: Kind) -> Field {
        Field { nullable: matches!(kind, Kind::Any | Kind::Null), kind, ..Field::default() }
    }

    pub(super) fn fallback(why: String) -> Field {
        Field { fallback: Some(why), ..Field::of(Kind::Any) }
    }

    pub fn object(&self) -> Option<&Object> {
        if let Kind::Object(object) = &self.kind { Some(object) } else { None }
    }

    pub fn list(&self) -> Option<&List> {
        if let Kind::List(list) = &self.kind { Some(list) } else { None }
    }

    /// The field of the member `key`, which is any JSON if this is no object.
    pub(super) fn member(&self, key: &str) -> &Arc<Field> {
        self.object().map_or(Field::any(), |object| object.member(key))
    }

    pub(super) fn item(&self, position: usize) -> &Arc<Field> {
        self.list().map_or(Field::any(), |list| list.item(position))
    }

    pub fn branches(&self) -> &[Arc<Field>] {
        if let Kind::Union(branches) = &self.kind { branches } else { &[] }
    }

    pub fn constant(&self) -> Option<&Choice> {
        match &self.kind {
            Kind::Choice(choices) if choices.len() == 1 => Some(&choices[0]),
            _ => None,
        }
    }

    /// What is sent for it if it is required and untouched.
    pub fn implied(&self) -> Option<&Choice> {
        self.constant().or(self.default.as_ref())
    }

    /// What Left and Right step through.
    pub fn choices(&self) -> Vec<Choice> {
        match &self.kind {
            Kind::Choice(choices) => choices.clone(),
            Kind::Boolean => [true, false].map(|value| Choice::of(value.into())).into(),
            _ => Vec::new(),
        }
    }

    /// Whether one line of text can give any of its values.
    pub fn is_scalar(&self) -> bool {
        match &self.kind {
            Kind::Object(_) | Kind::List(_) | Kind::Any | Kind::Never => false,
            Kind::Union(branches) => branches.iter().all(|branch| branch.is_scalar()),
            _ => true,
        }
    }

    pub(super) fn allows(&self, kind: Type) -> bool {
        match &self.kind {
            _ if kind == Type::Null => self.nullable,
            Kind::String => kind == Type::String,
            Kind::Integer | Kind::Number => kind == Type::Number,
            Kind::Boolean => kind == Type::Boolean,
            Kind::Object(_) => kind == Type::Object,
            Kind::List(_) => kind == Type::Array,
            Kind::Choice(choices) => choices.iter().any(|choice| Type::of(choice.json.as_bytes()) == kind),
            Kind::Union(branches) => branches.iter().any(|branch| branch.allows(kind)),
            Kind::Any => true,
            Kind::Null | Kind::Never => false,
        }
    }

    /// "string", "list of integer", "email | null".
    pub fn type_label(&self) -> String {
        let plain = self.plain_label(2);
        if self.nullable && !matches!(self.kind, Kind::Any | Kind::Null) { plain + " | null" } else { plain }
    }

    fn plain_label(&self, depth: usize) -> String {
        let inner = |slot: &Slot| slot.field().plain_label(depth - 1);
        match &self.kind {
            Kind::String => match self.format.as_deref() {
                Some("json") => "JSON string".into(),
                format => format.unwrap_or("string").into(),
            },
            Kind::Integer => "integer".into(),
            Kind::Number => "number".into(),
            Kind::Boolean => "boolean".into(),
            Kind::Null => "null".into(),
            Kind::Choice(choices) => if choices.len() == 1 { "constant" } else { "choice" }.into(),
            Kind::Object(Object { properties, others: Others::Described(slot), .. })
                if properties.is_empty() && depth > 0 =>
            {
                format!("map of {}", inner(slot))
            }
            Kind::Object(_) => "object".into(),
            Kind::List(list) if !list.prefix.is_empty() => "tuple".into(),
            Kind::List(List { rest: Some(slot), .. }) if depth > 0 => format!("list of {}", inner(slot)),
            Kind::List(_) => "list".into(),
            Kind::Union(branches) => {
                let mut labels: Vec<String> = Vec::new();
                let label = |branch: &Arc<Field>| match &branch.kind {
                    Kind::Choice(choices) if choices.len() <= 3 => {
                        choices.iter().map(|choice| choice.json.as_str()).collect::<Vec<_>>().join(" | ")
                    }
                    _ => branch.plain_label(0),
                };
                for label in branches.iter().map(label) {
                    labels.extend((!labels.contains(&label)).then_some(label));
                }
                match depth {
                    2 if labels.len() < branches.len() => format!("one of {}", branches.len()),
                    1 if labels.len() > 1 => format!("({})", labels.join(" | ")),
                    0 if labels.len() > 1 => "values".into(),
                    _ => labels.join(" | "),
                }
            }
            Kind::Any => if self.fallback.is_some() { "JSON" } else { "any JSON" }.into(),
            Kind::Never => "not allowed".into(),
        }
    }

    /// What to call it among the branches of a union.
    pub fn branch_label(&self) -> String {
        let Some(object) = self.object().filter(|object| !object.properties.is_empty()) else {
            return self.constant().map_or_else(|| self.type_label(), |constant| constant.json.clone());
        };
        let tag = object.properties.iter().find_map(|property| property.slot.field().constant());
        let tag = tag.map(Choice::text);
        tag.or_else(|| self.title.clone()).unwrap_or_else(|| {
            let mut properties: Vec<_> = object.properties.iter().collect();
            properties.sort_by_key(|property| !property.required);
            let names: Vec<_> = properties.iter().take(3).map(|property| property.name.as_str()).collect();
            format!("{{{}{}}}", names.join(", "), if properties.len() > 3 { ", …" } else { "" })
        })
    }

    /// Default, limits and marks, as short phrases.
    pub fn facts(&self) -> Vec<String> {
        let default =
            self.default.as_ref().map(|default| format!("default {}", crate::text::excerpt(&default.json, 200)));
        let fallback = self.fallback.as_ref().map(|why| format!("typed as JSON: {why}"));
        let deprecated = self.deprecated.then(|| "deprecated".into());
        default.into_iter().chain(self.limits.iter().cloned()).chain(deprecated).chain(fallback).collect()
    }
}
