//! TOML and JSON as one kind of tree, in which each value knows where it stands.

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};
use toml_edit::Item;

/// Something wrong at a byte offset of a file.
#[derive(Clone, Debug)]
pub struct Mistake {
    pub at: usize,
    pub what: String,
    pub fix: String,
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub at: usize,
    pub value: Value,
}

#[derive(Clone, Debug, Default)]
pub enum Value {
    #[default]
    Null,
    Boolean(bool),
    /// As written, so that `1.10` in an environment variable stays `1.10`.
    Number(String),
    Text(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

impl Node {
    /// JSON with comments and trailing commas, and no other liberties.
    pub fn from_json(text: &str) -> Result<Node, Mistake> {
        let options = ParseOptions {
            allow_comments: true,
            allow_trailing_commas: true,
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_hexadecimal_numbers: false,
            allow_unary_plus_numbers: false,
            allow_bare_decimal_point_numbers: false,
            allow_non_finite_numbers: false,
            allow_extended_string_escapes: false,
        };
        match jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options) {
            Ok(parsed) => Ok(parsed.value.map(Node::of_json).unwrap_or_default()),
            Err(error) => Err(Mistake {
                at: error.range().start,
                what: format!("not valid JSON: {}", error.kind()),
                fix: String::new(),
            }),
        }
    }

    fn of_json(json: ast::Value) -> Node {
        let at = json.start();
        let value = match json {
            ast::Value::StringLit(text) => Value::Text(text.value.into_owned()),
            ast::Value::NumberLit(number) => Value::Number(number.value.into()),
            ast::Value::BooleanLit(flag) => Value::Boolean(flag.value),
            ast::Value::NullKeyword(_) => Value::Null,
            ast::Value::Array(list) => Value::List(list.elements.into_iter().map(Node::of_json).collect()),
            ast::Value::Object(map) => Value::Map(
                map.properties
                    .into_iter()
                    .map(|member| (member.name.into_string(), Node::of_json(member.value)))
                    .collect(),
            ),
        };
        Node { at, value }
    }

    pub fn from_toml(text: &str) -> Result<Node, Mistake> {
        match toml_edit::Document::parse(text) {
            Ok(document) => Ok(Node::of_toml(document.as_item(), 0, text)),
            Err(error) => Err(Mistake {
                at: error.span().map_or(0, |span| span.start),
                what: format!("not valid TOML: {}", error.message().trim()),
                fix: if error.message().contains("escape") {
                    "Put text with backslashes in 'single quotes'."
                } else {
                    ""
                }
                .into(),
            }),
        }
    }

    fn of_toml(item: &Item, at: usize, text: &str) -> Node {
        let start = |span: Option<std::ops::Range<usize>>| span.map_or(at, |span| span.start);
        let list = |items: Vec<Item>| {
            Value::List(items.iter().map(|item| Node::of_toml(item, start(item.span()), text)).collect())
        };
        let value = match (item.as_table_like(), item) {
            (Some(table), _) => {
                let member = |(key, inner): (&str, &Item)| {
                    (key.to_owned(), Node::of_toml(inner, start(table.key(key).and_then(|key| key.span())), text))
                };
                Value::Map(table.iter().map(member).collect())
            }
            (_, Item::ArrayOfTables(tables)) => list(tables.iter().cloned().map(Item::Table).collect()),
            (_, Item::Value(toml_edit::Value::Array(values))) => {
                list(values.iter().cloned().map(Item::Value).collect())
            }
            (_, Item::Value(toml_edit::Value::String(string))) => Value::Text(string.value().clone()),
            (_, Item::Value(toml_edit::Value::Boolean(flag))) => Value::Boolean(*flag.value()),
            _ => Value::Number(item.span().and_then(|span| text.get(span)).unwrap_or_default().into()),
        };
        Node { at, value }
    }

    pub fn mistake(&self, what: impl Into<String>, fix: impl Into<String>) -> Mistake {
        Mistake { at: self.at, what: what.into(), fix: fix.into() }
    }

    pub fn members(&self) -> &[(String, Node)] {
        if let Value::Map(members) = &self.value { members } else { &[] }
    }

    pub fn items(&self) -> &[Node] {
        if let Value::List(items) = &self.value { items } else { &[] }
    }

    pub fn items_of(&self, key: &str) -> &[Node] {
        self.get(key).map_or(&[], Node::items)
    }

    pub fn is_map(&self) -> bool {
        matches!(self.value, Value::Map(_))
    }

    pub fn is_list(&self) -> bool {
        matches!(self.value, Value::List(_))
    }

    /// A null counts as absent, and of two members with one key the last counts.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let member = self.members().iter().rev().find(|(name, _)| name == key);
        member.map(|(_, member)| member).filter(|member| !matches!(member.value, Value::Null))
    }

    /// The first of `keys` that is present.
    pub fn any(&self, keys: &[&str]) -> Option<&Node> {
        keys.iter().find_map(|key| self.get(key))
    }

    pub fn text(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text) } else { None }
    }

    pub fn text_of(&self, key: &str) -> Option<&str> {
        self.get(key)?.text()
    }

    /// Any single value as text.
    pub fn scalar(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) | Value::Number(text) => Some(text),
            Value::Boolean(flag) => Some(if *flag { "true" } else { "false" }),
            _ => None,
        }
    }

    /// People also write `"true"`.
    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key)?.scalar()?.to_lowercase().parse().ok()
    }
}

pub fn line_of(text: &str, at: usize) -> usize {
    memchr::memchr_iter(b'\n', &text.as_bytes()[..at.min(text.len())]).count() + 1
}

/// "Did you mean …?" if one of `known` is close to `word`, and otherwise the whole list.
pub fn suggestion(word: &str, known: &[&str]) -> String {
    match crate::text::nearest(word, known.iter().copied()).first() {
        Some(meant) => format!("Did you mean {meant}?"),
        None => format!("Use one of: {}.", known.join(", ")),
    }
}
