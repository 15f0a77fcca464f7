//! Mirroring arguments into `Mcp-Param-*` headers, as 2026-07-28 requires over HTTP.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::json::{Index, Json, Type};
use crate::transport::Pairs;

const KEYWORD: &str = "x-mcp-header";

/// An argument that goes into a header as well.
#[derive(Debug)]
pub struct Mirror {
    header: String,
    path: Vec<String>,
}

/// The mirrors that an input schema declares, or why one of them is invalid.
pub fn mirrors(schema: &[u8]) -> Result<Vec<Mirror>, String> {
    let mut found = Vec::new();
    if memchr::memmem::find(schema, KEYWORD.as_bytes()).is_some() {
        let schema = serde_json::from_slice(schema).map_err(|error| format!("its schema is unreadable: {error}"))?;
        collect(&schema, Some(Vec::new()), &mut found)?;
    }
    Ok(found)
}

/// `path` is `None` once the walk has passed through anything but `properties`.
fn collect(schema: &Value, path: Option<Vec<String>>, found: &mut Vec<Mirror>) -> Result<(), String> {
    if let Value::Array(schemas) = schema {
        return schemas.iter().try_for_each(|schema| collect(schema, None, found));
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match keyword.as_str() {
            KEYWORD => found.push(mirror(schema, value, path.clone(), found)?),
            "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions" => {
                for (name, inner) in value.as_object().into_iter().flatten() {
                    let path = path.as_ref().filter(|_| keyword == "properties");
                    collect(inner, path.map(|path| [&path[..], std::slice::from_ref(name)].concat()), found)?;
                }
            }
            "default" | "const" | "enum" | "examples" => {}
            _ => collect(value, None, found)?,
        }
    }
    Ok(())
}

fn mirror(schema: &Value, name: &Value, path: Option<Vec<String>>, earlier: &[Mirror]) -> Result<Mirror, String> {
    let invalid = |why: &str| format!("{KEYWORD} {name} {why}");
    let is_token = |name: &&str| reqwest::header::HeaderName::try_from(*name).is_ok();
    let header = name.as_str().filter(is_token).ok_or_else(|| invalid("is not a valid header name"))?;
    let path = path
        .filter(|path| !path.is_empty())
        .ok_or_else(|| invalid("is not on a property reached through properties alone"))?;
    let types = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    let is_allowed = |kind: &Value| matches!(kind.as_str(), Some("string" | "integer" | "boolean" | "null"));
    if !types.iter().all(is_allowed) || types.iter().all(|kind| kind == "null") {
        return Err(invalid("is not on a string, integer or boolean"));
    }
    if earlier.iter().any(|other| other.header.eq_ignore_ascii_case(header)) {
        return Err(invalid("is used twice"));
    }
    Ok(Mirror { header: header.into(), path })
}

pub fn mirrored(mirrors: &[Mirror], arguments: &str) -> Pairs {
    let Some(Ok(arguments)) = (!mirrors.is_empty()).then(|| Index::parse(arguments.to_owned())) else {
        return Vec::new();
    };
    let header = |mirror: &Mirror| {
        let value = mirror.path.iter().try_fold(arguments.root(), |object, key| object.present(key))?;
        Some((format!("mcp-param-{}", mirror.header), encode(&header_text(value)?)))
    };
    mirrors.iter().filter_map(header).collect()
}

fn header_text(value: Json) -> Option<String> {
    match value.kind() {
        Type::Object | Type::Array => None,
        // 1e3 and 1000.0 are integers too, and go out in plain decimal.
        Type::Number if value.number::<i128>().is_none() => value.number::<f64>().map(|number| number.to_string()),
        _ => Some(value.text_or_raw().into_owned()),
    }
}

/// `text` as a header value: itself where that is safe, and otherwise wrapped in Base64.
pub fn encode(text: &str) -> String {
    let looks_wrapped = text.starts_with("=?base64?") && text.ends_with("?=");
    if text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && text.trim() == text && !looks_wrapped {
        text.to_owned()
    } else {
        format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
    }
}

/// Undoes [`encode`]. `None` if the wrapping is broken.
pub fn decode(value: &str) -> Option<String> {
    match value.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(wrapped) => String::from_utf8(BASE64_STANDARD.decode(wrapped).ok()?).ok(),
        None => Some(value.into()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn declared(properties: Value) -> Result<Vec<Mirror>, String> {
        mirrors(json!({"type": "object", "properties": properties}).to_string().as_bytes())
    }

    #[test]
    fn unsafe_values_are_wrapped() {
        assert_eq!(["a b", "", "né", " a"].map(encode), ["a b", "", "=?base64?bsOp?=", "=?base64?IGE=?="]);
        assert_eq!(encode("a\r\nb: c"), "=?base64?YQ0KYjogYw==?=");
        assert_eq!(encode("=?base64?x?="), "=?base64?PT9iYXNlNjQ/eD89?=");
    }

    #[test]
    fn present_arguments_are_mirrored_at_any_depth() {
        let mirrors = declared(json!({
            "zone": {"type": "string", "x-mcp-header": "Zone"},
            "dry": {"type": "boolean", "x-mcp-header": "Dry"},
            "x-mcp-header": {"type": "string"},
            "page": {"properties": {"size": {"type": "integer", "x-mcp-header": "Size"}}},
        }));
        let headers = mirrored(&mirrors.unwrap(), r#"{"zone":"eu","dry":null,"page":{"size":1e2}}"#);
        assert_eq!(headers, [("mcp-param-Zone".into(), "eu".into()), ("mcp-param-Size".into(), "100".into())]);
    }

    #[test]
    fn invalid_annotations_are_named() {
        let on = |kind: &str, header: &str| json!({"type": kind, "x-mcp-header": header});
        for (properties, why) in [
            (json!({"a": on("string", "")}), "not a valid header name"),
            (json!({"a": on("string", "a b")}), "not a valid header name"),
            (json!({"a": on("number", "A")}), "not on a string"),
            (json!({"a": on("string", "A"), "b": on("string", "a")}), "used twice"),
            (json!({"a": {"items": on("string", "A")}}), "properties alone"),
            (json!({"a": {"anyOf": [on("string", "A")]}}), "properties alone"),
        ] {
            assert!(declared(properties).unwrap_err().contains(why), "{why}");
        }
    }
}
