//! An operation's input schema, in Gram's layout and as JSON Schema 2020-12.

use serde_json::{Map, Value, json};

use super::document::Document;
use super::operation::{Format, GROUPS, Operation};
use crate::json::{Json, Type};

/// Inlining can grow without bound where schemas share parts. Past either of these, references go to `$defs`.
const INLINED_SCHEMAS: usize = 5_000;
const INLINED_DEPTH: usize = 8;

struct Converter<'a> {
    document: &'a Document,
    /// The references that are being inlined.
    within: Vec<String>,
    converted: usize,
    /// Those that go to `$defs`.
    kept: Vec<String>,
}

/// Without the characters that a pointer would have to escape.
fn name_in_defs(reference: &str, at: usize) -> String {
    format!(
        "{}_{at}",
        reference.rsplit('/').next().unwrap_or_default().replace(|c: char| !c.is_ascii_alphanumeric(), "_")
    )
}

impl Converter<'_> {
    fn referred(&mut self, reference: &str) -> Value {
        let Ok(target) = self.document.target(reference) else { return json!({}) };
        if self.within.iter().any(|outer| outer == reference)
            || self.within.len() >= INLINED_DEPTH
            || self.converted > INLINED_SCHEMAS
        {
            let at = self.kept.iter().position(|kept| kept == reference).unwrap_or_else(|| {
                self.kept.push(reference.into());
                self.kept.len() - 1
            });
            return json!({"$ref": format!("#/$defs/{}", name_in_defs(reference, at))});
        }
        self.within.push(reference.into());
        let schema = self.schema(target);
        self.within.pop();
        schema
    }

    fn schema(&mut self, source: Json) -> Value {
        if source.kind() != Type::Object {
            return source.boolean().map_or(json!({}), Value::from);
        }
        self.converted += 1;
        let referred = source.text_of("$ref").map(|reference| self.referred(&reference));
        let mut schema = if let Some(Value::Object(referred)) = referred { referred } else { Map::new() };
        for (key, member) in source.children().filter_map(|member| Some((member.key()?, member))) {
            let value = match &*key {
                "$ref" | "$id" | "$recursiveAnchor" | "$schema" | "$defs" | "xml" | "externalDocs"
                | "discriminator" => continue,
                _ if key.starts_with("x-") => continue,
                "properties" | "patternProperties" | "dependentSchemas" => Value::Object(
                    member
                        .children()
                        .filter_map(|inner| Some((inner.key()?.into_owned(), self.schema(inner))))
                        .collect(),
                ),
                "allOf" | "anyOf" | "oneOf" | "prefixItems" => member.items().map(|inner| self.schema(inner)).collect(),
                "items"
                | "not"
                | "if"
                | "then"
                | "else"
                | "contains"
                | "propertyNames"
                | "additionalProperties"
                | "unevaluatedProperties"
                | "unevaluatedItems" => self.schema(member),
                _ => member.to_value(),
            };
            match (schema.get_mut(&*key), value) {
                // Beside a reference, these add to what it has.
                (Some(Value::Object(had)), Value::Object(more)) if key == "properties" => had.extend(more),
                (Some(Value::Array(had)), Value::Array(more)) if key == "required" || key == "allOf" => {
                    had.extend(more)
                }
                (_, value) => _ = schema.insert(key.into(), value),
            }
        }
        modernised(schema)
    }
}

/// The schema, and all that it is made of by `allOf`.
fn for_each_part(schema: &mut Map<String, Value>, visit: &mut dyn FnMut(&mut Map<String, Value>)) {
    visit(schema);
    let parts = schema.get_mut("allOf").and_then(Value::as_array_mut).into_iter().flatten();
    parts.filter_map(Value::as_object_mut).for_each(|part| for_each_part(part, visit));
}

/// Turns what OpenAPI 3.0 says in its own way into JSON Schema.
fn modernised(mut schema: Map<String, Value>) -> Value {
    for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if let Some(is_exclusive) = schema.get(flag).and_then(Value::as_bool) {
            schema.shift_remove(flag);
            let limit = is_exclusive.then(|| schema.shift_remove(bound)).flatten();
            schema.extend(limit.map(|limit| (flag.into(), limit)));
        }
    }
    let example = schema.shift_remove("example");
    schema.extend(example.map(|example| ("examples".into(), json!([example]))));
    // A property that only responses have is not required of a request.
    if schema.contains_key("required") || schema.contains_key("allOf") {
        let mut names = Vec::new();
        for_each_part(&mut schema, &mut |part| {
            let properties = part.get("properties").and_then(Value::as_object).into_iter().flatten();
            names.extend(properties.filter(|(_, field)| field["readOnly"] == true).map(|(name, _)| json!(name)));
        });
        for_each_part(&mut schema, &mut |part| {
            if let Some(Value::Array(required)) = part.get_mut("required") {
                required.retain(|name| !names.contains(name));
            }
        });
    }
    let is_nullable = schema.shift_remove("nullable") == Some(true.into());
    if let Some(Value::Array(choices)) = schema.get_mut("enum").filter(|_| is_nullable) {
        choices.extend((!choices.contains(&Value::Null)).then_some(Value::Null));
    }
    let is_composed = ["allOf", "oneOf", "anyOf", "$ref"].iter().any(|key| schema.contains_key(*key));
    match schema.get_mut("type").filter(|_| is_nullable) {
        Some(kind @ Value::String(_)) => *kind = json!([kind, "null"]),
        None if is_nullable && is_composed => {
            let description = schema.shift_remove("description");
            return described(
                json!({"anyOf": [schema, {"type": "null"}]}),
                description.as_ref().and_then(Value::as_str),
            );
        }
        _ => {}
    }
    if schema.get("type").is_some_and(|kind| kind == "integer")
        && !schema.contains_key("anyOf")
        && let Some(Value::Array(choices)) = schema.shift_remove("enum")
    {
        schema.insert("anyOf".into(), choices.into_iter().map(|choice| json!({"const": choice})).collect());
    }
    schema.into()
}

fn described(mut schema: Value, description: Option<&str>) -> Value {
    schema.as_object_mut().zip(description).map(|(schema, text)| schema.insert("description".into(), text.into()));
    schema
}

/// Of these fields, each with whether it is required.
fn closed_object(fields: Vec<(String, Value, bool)>) -> Value {
    let required: Vec<_> =
        fields.iter().filter(|(.., is_required)| *is_required).map(|(name, ..)| name.clone()).collect();
    let mut object = json!({"type": "object", "properties": fields.into_iter().map(|(name, field, _)| (name, field)).collect::<Map<_, _>>()});
    if !required.is_empty() {
        object["required"] = required.into();
    }
    if object["properties"] != json!({}) {
        object["additionalProperties"] = false.into();
    }
    object
}

pub fn input_schema(document: &Document, operation: &Operation) -> String {
    let (mut converter, mut arguments) =
        (Converter { document, within: Vec::new(), converted: 0, kept: Vec::new() }, Vec::new());
    for (place, group) in GROUPS {
        let field = |parameter: &super::operation::Parameter| {
            let schema = parameter.schema.map_or(json!({"type": "string"}), |id| converter.schema(document.node(id)));
            (parameter.name.clone(), described(schema, parameter.description.as_deref()), parameter.is_required)
        };
        let fields: Vec<_> =
            operation.parameters.iter().filter(|parameter| parameter.place == place).map(field).collect();
        let is_required = fields.iter().any(|(.., is_required)| *is_required);
        arguments.extend((!fields.is_empty()).then(|| (group.to_owned(), closed_object(fields), is_required)));
    }
    if let Some(body) = &operation.body {
        let unstated = if body.format == Format::Text { json!({"type": "string"}) } else { json!({}) };
        let schema = document.node(body.media).present("schema").map_or(unstated, |schema| converter.schema(schema));
        arguments.push(("body".into(), described(schema, body.description.as_deref()), body.is_required));
    }
    let (mut schema, mut done) = (closed_object(arguments), 0);
    converter.converted = usize::MAX / 2;
    while let Some(reference) = converter.kept.get(done).cloned() {
        schema["$defs"][name_in_defs(&reference, done)] =
            document.target(&reference).map_or(json!({}), |target| converter.schema(target));
        done += 1;
    }
    schema.to_string()
}
