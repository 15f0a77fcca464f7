//! A whole schema: parsed, and also as written, for the numbers that a float would round.

use std::collections::HashMap;
use std::sync::OnceLock;

use serde_json::Value;

use super::Choice;
use crate::json::{self, Index, Json, Type};

#[derive(Debug, Default)]
pub(super) struct Root {
    /// `Null` if it could not be read.
    pub value: Value,
    text: Vec<u8>,
    /// By pointer, the JSON text of each value that holds a number.
    written: OnceLock<HashMap<String, bytes::Bytes>>,
}

impl Root {
    pub fn new(value: Value, text: &[u8]) -> Root {
        Root { value, text: text.into(), written: OnceLock::new() }
    }

    pub fn choice_at(&self, pointer: &str) -> Option<Choice> {
        let choice = Choice::of(self.value.pointer(pointer)?.clone());
        let written =
            holds_float(&choice.value).then(|| self.written.get_or_init(|| self.find_numbers()).get(pointer)).flatten();
        Some(Choice { json: written.map_or(choice.json, |written| json::compact(written)), ..choice })
    }

    fn find_numbers(&self) -> HashMap<String, bytes::Bytes> {
        fn visit(value: Json, pointer: String, found: &mut HashMap<String, bytes::Bytes>) {
            let before = found.len();
            for child in value.children() {
                let step = child.key().map_or(child.position().to_string(), |key| escape(&key));
                visit(child, format!("{pointer}/{step}"), found);
            }
            if value.kind() == Type::Number || found.len() > before {
                found.insert(pointer, value.shared());
            }
        }
        let mut found = HashMap::new();
        Index::parse(self.text.clone()).iter().for_each(|index| visit(index.root(), String::new(), &mut found));
        found
    }
}

/// A key as a step of a JSON pointer.
pub fn escape(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

fn holds_float(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(holds_float),
        Value::Object(members) => members.values().any(holds_float),
        _ => value.is_f64(),
    }
}
