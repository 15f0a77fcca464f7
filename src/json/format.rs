//! Writing JSON text, and changing its white space without touching a token.

use std::collections::BTreeMap;

use super::scan::string_end;
use super::{Index, Json, Type};
use crate::limits;

pub fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Builds an object from members that are JSON text already.
#[derive(Clone, Default)]
pub struct ObjectWriter(String);

impl ObjectWriter {
    /// The members of `object`, if there is one, but for those that are `left_out`.
    pub fn copy_of(object: Option<Json>, left_out: &[&str]) -> ObjectWriter {
        let members = object.into_iter().flat_map(Json::children).filter_map(|member| Some((member.key()?, member)));
        let kept = members.filter(|(key, _)| !left_out.contains(&&**key));
        kept.fold(ObjectWriter::default(), |object, (key, member)| object.raw(&key, &compact(member.raw())))
    }

    pub fn push(&mut self, key: &str, json: &str) {
        self.0.push(if self.0.is_empty() { '{' } else { ',' });
        self.0.push_str(&quote(key));
        self.0.push(':');
        self.0.push_str(json);
    }

    pub fn raw(mut self, key: &str, json: &str) -> Self {
        self.push(key, json);
        self
    }

    pub fn optional(self, key: &str, json: Option<&str>) -> Self {
        json.into_iter().fold(self, |object, json| object.raw(key, json))
    }

    pub fn text(self, key: &str, text: &str) -> Self {
        self.raw(key, &quote(text))
    }

    /// Adds the member unless there is one of that name.
    pub fn unless_present(self, key: &str, json: &str) -> Self {
        let so_far = (!self.is_empty()).then(|| Index::shallow(self.0.clone() + "}", 1));
        if matches!(so_far, Some(Ok(object)) if object.root().get(key).is_some()) { self } else { self.raw(key, json) }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn finish(self) -> String {
        if self.is_empty() { "{}".into() } else { self.0 + "}" }
    }
}

/// Valid `json` on one line.
pub fn compact(json: &[u8]) -> String {
    reformat(json, false)
}

/// Valid `json`, indented by two spaces a level.
pub fn pretty(json: &[u8]) -> String {
    reformat(json, true)
}

/// `value` on one line, with the members of each object in the order of their names and one spelling for each string.
pub fn sorted(value: Json) -> String {
    match value.kind() {
        Type::Object if value.has_children() => {
            let members: BTreeMap<_, _> = value.children().filter_map(|member| Some((member.key()?, member))).collect();
            members
                .iter()
                .fold(ObjectWriter::default(), |object, (key, member)| object.raw(key, &sorted(*member)))
                .finish()
        }
        Type::Array if value.has_children() => {
            format!("[{}]", value.children().map(sorted).collect::<Vec<_>>().join(","))
        }
        _ => value.text().map_or_else(|| compact(value.raw()), |text| quote(&text)),
    }
}

fn reformat(json: &[u8], indented: bool) -> String {
    let mut out = Vec::with_capacity(json.len());
    let (mut at, mut depth, mut previous) = (0, 0usize, b' ');
    while let Some(&byte) = json.get(at) {
        let end = if byte == b'"' { string_end(json, at).unwrap_or(json.len()) } else { at + 1 };
        if !byte.is_ascii_whitespace() {
            let (opened, closes) = (matches!(previous, b'{' | b'['), matches!(byte, b'}' | b']'));
            depth = (depth + usize::from(opened)).saturating_sub(usize::from(closes));
            // Past the nesting limit, indentation would make the output grow with the square of the input.
            if indented && depth <= limits::NESTING && (opened != closes || previous == b',') {
                out.push(b'\n');
                out.resize(out.len() + 2 * depth, b' ');
            } else if indented && previous == b':' {
                out.push(b' ');
            }
            out.extend_from_slice(&json[at..end]);
            previous = byte;
        }
        at = end;
    }
    String::from_utf8_lossy(&out).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_white_space_changes() {
        let json = br#"{"a b":[1.10,{},[ ]],"c":"x, \" {"}"#;
        assert_eq!(pretty(json), "{\n  \"a b\": [\n    1.10,\n    {},\n    []\n  ],\n  \"c\": \"x, \\\" {\"\n}");
        assert_eq!(compact(pretty(json).as_bytes()), r#"{"a b":[1.10,{},[]],"c":"x, \" {"}"#);
    }
}
