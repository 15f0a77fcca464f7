//! YAML as JSON text. `serde_json::Value` will not do as a step between: it refuses integers past 64 bits, which
//! generated documents have as bounds.

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::json::{self, ObjectWriter};
use crate::{limits, text};

struct JsonText(String);

struct Spelling;

impl<'de> Deserialize<'de> for JsonText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<JsonText, D::Error> {
        deserializer.deserialize_any(Spelling).map(JsonText)
    }
}

macro_rules! as_displayed {
    ($($method:ident: $kind:ty),*) => {
        $(fn $method<E>(self, value: $kind) -> Result<String, E> {
            Ok(value.to_string())
        })*
    };
}

impl<'de> Visitor<'de> for Spelling {
    type Value = String;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a value that JSON can hold")
    }

    as_displayed!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128);

    fn visit_f64<E>(self, value: f64) -> Result<String, E> {
        Ok(Value::from(value).to_string())
    }

    fn visit_str<E>(self, value: &str) -> Result<String, E> {
        Ok(json::quote(value))
    }

    fn visit_unit<E>(self) -> Result<String, E> {
        Ok("null".into())
    }

    fn visit_none<E>(self) -> Result<String, E> {
        Ok("null".into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<String, A::Error> {
        let mut items = Vec::new();
        while let Some(JsonText(item)) = list.next_element()? {
            items.push(item);
        }
        Ok(format!("[{}]", items.join(",")))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<String, A::Error> {
        let mut object = ObjectWriter::default();
        while let Some((key, JsonText(value))) = map.next_entry::<String, _>()? {
            object = object.raw(&key, &value);
        }
        Ok(object.finish())
    }
}

pub fn as_json(text: &str) -> Result<String, String> {
    let options = serde_saphyr::options! {
        // `on` and `no` are text in the YAML 1.2 that OpenAPI asks for.
        strict_booleans: true,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_depth: limits::NESTING,
            max_events: text.len() * 4 + 1_000_000,
            max_nodes: text.len() * 2 + 1_000_000,
        },
    };
    serde_saphyr::from_str_with_options(text, options)
        .map(|JsonText(json)| json)
        .map_err(|error| format!("it is not valid YAML: {}", text::excerpt(&error.to_string(), 300)))
}
