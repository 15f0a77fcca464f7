//! Checking a tool's schemas: by their dialect, and for what hosts and providers refuse.

use serde_json::{Map, Value};

use super::{Finding, Rule, rules};
use crate::catalog::Tool;
use crate::form::{pointer_step, reference_target};
use crate::text;

const NAMED_SCHEMAS: [&str; 5] = ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];
#[rustfmt::skip]
const INNER_SCHEMAS: [&str; 15] = [
    "items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "additionalProperties",
    "unevaluatedProperties", "propertyNames", "anyOf", "oneOf", "allOf", "not", "if", "then", "else",
];
const SAYS_TYPE: [&str; 7] = ["type", "$ref", "anyOf", "oneOf", "allOf", "enum", "const"];
const STRICT_FORMATS: [&str; 9] =
    ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];
const LOOKAROUNDS: [&str; 4] = ["(?=", "(?!", "(?<=", "(?<!"];
const REPORTED_PER_SCHEMA: usize = 20;

type Keywords = Map<String, Value>;

struct Walk<'a> {
    tool: &'a Tool,
    root: &'a Value,
    /// Models are not given output schemas, so most of the hosts' rules are not for those.
    is_input: bool,
    has_pattern: bool,
    findings: Vec<Finding>,
}

pub fn check(tool: &Tool) -> Vec<Finding> {
    let output = tool.output_schema.iter().map(|schema| ("/outputSchema", schema));
    let mut findings = Vec::new();
    for (path, text) in [("/inputSchema", tool.input_schema.bytes())].into_iter().chain(output) {
        let root = match serde_json::from_slice(if text.is_empty() { b"null" } else { text }) {
            Ok(root) => root,
            Err(error) => {
                findings.push(Finding::new(&rules::UNCHECKABLE, tool, path, error.to_string()));
                continue;
            }
        };
        let mut walk = Walk { tool, root: &root, is_input: path == "/inputSchema", has_pattern: false, findings };
        walk.whole(path);
        findings = walk.findings;
    }
    findings
}

fn has_type(keywords: &Keywords, wanted: &str) -> bool {
    let declared = keywords.get("type").unwrap_or(&Value::Null);
    declared == wanted || declared.as_array().is_some_and(|types| types.iter().any(|kind| kind == wanted))
}

fn members(value: Option<&Value>) -> impl Iterator<Item = (&String, &Value)> {
    value.and_then(Value::as_object).into_iter().flatten()
}

fn required(keywords: &Keywords) -> impl Iterator<Item = &str> {
    keywords.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}

impl Walk<'_> {
    fn found(&mut self, rule: &'static Rule, path: &str, detail: impl Into<String>) {
        self.findings.push(Finding::new(rule, self.tool, path, detail));
    }

    fn whole(&mut self, path: &str) {
        let (root, known) = (self.root, self.findings.len());
        if self.is_input && root["type"] != "object" {
            let detail = match root {
                Value::Null => "it is missing".into(),
                Value::Object(keywords) => {
                    format!("its type is {}", keywords.get("type").map_or("not given".into(), Value::to_string))
                }
                _ => "it is not a JSON object".into(),
            };
            self.found(&rules::SCHEMA_ROOT, path, detail);
            if !root.is_object() {
                return;
            }
        }
        if !self.is_input && root["type"] != "object" {
            self.found(&rules::OUTPUT_ROOT, path, "");
        }
        self.validity(path);
        self.visit(root, path);
        if self.is_input {
            self.input_root(path);
        }
        // Only compiling shows a pattern that is none, and it fails on any other error as well.
        let is_sound = self.findings[known..].iter().all(|finding| finding.rule.level != super::Level::Error);
        if self.has_pattern
            && is_sound
            && let Err(error) = jsonschema::options().offline().build(root)
        {
            self.found(
                &rules::UNCHECKABLE,
                &format!("{path}{}", error.instance_path()),
                text::excerpt(&error.to_string(), 160),
            );
        }
    }

    fn validity(&mut self, path: &str) {
        if jsonschema::Draft::default().detect(self.root) == jsonschema::Draft::Unknown {
            self.has_pattern = false;
            return self.found(&rules::UNCHECKABLE, &format!("{path}/$schema"), self.root["$schema"].to_string());
        }
        let Ok(meta) = jsonschema::meta::validator_for(self.root) else { return };
        let mut places = std::collections::HashSet::new();
        for error in meta.iter_errors(self.root).take(REPORTED_PER_SCHEMA) {
            let place = format!("{path}{}", error.instance_path());
            if places.insert(place.clone()) {
                let detail = match error.kind() {
                    jsonschema::error::ValidationErrorKind::AnyOf { .. } => {
                        format!("{} is not allowed here", text::excerpt(&error.instance().to_string(), 100))
                    }
                    _ => text::excerpt(&error.to_string(), 160).into(),
                };
                self.found(&rules::SCHEMA, &place, detail);
            }
        }
    }

    fn input_root(&mut self, path: &str) {
        let root = self.root;
        for keyword in
            ["oneOf", "anyOf", "allOf", "enum", "not"].into_iter().filter(|keyword| root.get(keyword).is_some())
        {
            self.found(&rules::ROOT_UNION, &format!("{path}/{keyword}"), "");
        }
        if root["type"] == "object" && root.get("properties").is_none() {
            self.found(&rules::ROOT_PROPERTIES, path, "");
        }
        for (name, property) in members(root.get("properties")) {
            let place = format!("{path}/properties/{}", pointer_step(name));
            if !(1..=64).contains(&name.len())
                || name.contains(|c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c))
            {
                self.found(&rules::PROPERTY_NAME, &place, "");
            }
            if property.is_object() && SAYS_TYPE.iter().all(|keyword| property.get(keyword).is_none()) {
                self.found(&rules::UNTYPED, &place, "");
            }
        }
    }

    fn visit(&mut self, schema: &Value, path: &str) {
        let Some(keywords) = schema.as_object() else { return };
        self.for_all_hosts(keywords, path);
        if self.is_input {
            self.for_models(keywords, path);
            self.for_special_modes(keywords, path);
        }
        for (keyword, value) in keywords {
            let inner: Vec<_> = match value {
                _ if NAMED_SCHEMAS.contains(&&**keyword) => {
                    members(Some(value)).map(|(name, inner)| (format!("/{}", pointer_step(name)), inner)).collect()
                }
                _ if !INNER_SCHEMAS.contains(&&**keyword) => continue,
                Value::Array(schemas) => {
                    schemas.iter().enumerate().map(|(at, inner)| (format!("/{at}"), inner)).collect()
                }
                _ => vec![(String::new(), value)],
            };
            inner.into_iter().for_each(|(step, inner)| self.visit(inner, &format!("{path}/{keyword}{step}")));
        }
    }

    fn for_all_hosts(&mut self, keywords: &Keywords, path: &str) {
        self.has_pattern |= keywords.contains_key("pattern") || keywords.contains_key("patternProperties");
        let reference = keywords.get("$ref").and_then(Value::as_str);
        if let Some(Err(why)) = reference.map(|reference| reference_target(self.root, reference)) {
            self.found(&rules::REFERENCE, &format!("{path}/$ref"), why);
        }
        for (name, _) in members(keywords.get("properties")).filter(|(_, property)| property.is_boolean()) {
            self.found(&rules::BOOLEAN_SCHEMA, &format!("{path}/properties/{}", pointer_step(name)), "");
        }
        // A branch may require what the schema around it defines, and the reverse.
        let stands_alone = has_type(keywords, "object")
            && ["$ref", "allOf", "anyOf", "oneOf", "patternProperties"]
                .iter()
                .all(|keyword| !keywords.contains_key(*keyword))
            && !path
                .rsplit('/')
                .take(2)
                .any(|step| ["allOf", "anyOf", "oneOf", "if", "then", "else", "not"].contains(&step));
        if let Some(Value::Object(properties)) = keywords.get("properties").filter(|_| stands_alone) {
            for name in required(keywords).filter(|name| !properties.contains_key(*name)) {
                self.found(&rules::REQUIRED, &format!("{path}/required"), name);
            }
        }
    }

    fn for_models(&mut self, keywords: &Keywords, path: &str) {
        if has_type(keywords, "array") && !keywords.contains_key("items") {
            self.found(&rules::ARRAY_ITEMS, path, "");
        }
        for (keyword, value) in keywords {
            let rule = match (keyword.as_str(), value) {
                ("exclusiveMinimum" | "exclusiveMaximum", Value::Bool(_)) | ("items", Value::Array(_)) => {
                    &rules::OLD_KEYWORD
                }
                ("pattern", Value::String(pattern))
                    if LOOKAROUNDS
                        .iter()
                        .any(|start| pattern.replace(r"\\", "").replace(r"\(", "").contains(start)) =>
                {
                    &rules::LOOKAROUND
                }
                _ => continue,
            };
            let place = format!("{path}/{keyword}");
            // Under draft 2020-12 it is an error already.
            if !self.findings.iter().any(|finding| finding.rule == &rules::SCHEMA && finding.path == place) {
                self.found(rule, &place, "");
            }
        }
    }

    fn for_special_modes(&mut self, keywords: &Keywords, path: &str) {
        if has_type(keywords, "object") {
            let required: std::collections::HashSet<_> = required(keywords).collect();
            let optional = members(keywords.get("properties")).map(|(name, _)| name.as_str());
            let optional: Vec<_> = optional.filter(|name| !required.contains(name)).collect();
            if !optional.is_empty() {
                self.found(&rules::STRICT_REQUIRED, path, text::excerpt(&optional.join(", "), 100));
            }
            if keywords.get("additionalProperties") != Some(&Value::Bool(false)) {
                self.found(&rules::STRICT_CLOSED, path, "");
            }
        }
        for (keyword, value) in keywords {
            let format = value.as_str().filter(|_| keyword == "format");
            if keyword == "allOf" || format.is_some_and(|format| !STRICT_FORMATS.contains(&format)) {
                self.found(&rules::STRICT_KEYWORD, &format!("{path}/{keyword}"), format.unwrap_or_default());
            }
            let geminis_objection = match keyword.as_str() {
                "const" | "additionalProperties" | "$schema" | "$ref" => "it is unknown there",
                "type" | "items" if value.is_array() => "it cannot be a list",
                "enum" if !has_type(keywords, "string") => "it is for strings only",
                "properties" | "required" if !has_type(keywords, "object") => "it is for objects only",
                "format" if has_type(keywords, "string") && !matches!(format, Some("enum" | "date-time")) => {
                    "only enum and date-time are known"
                }
                _ => continue,
            };
            self.found(&rules::GEMINI_KEYWORD, &format!("{path}/{keyword}"), geminis_objection);
        }
    }
}
