//! Resources, their templates and prompts. Each is listed, searched and called like a tool, under a name that says what
//! it is: `prompt greet`, `resource file:///a.txt`.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use crate::json::{Json, ObjectWriter};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sort {
    #[default]
    Tool,
    Resource,
    Template,
    Prompt,
}

/// How one is asked for.
pub struct Asking {
    pub method: &'static str,
    /// The name, or the URI with its variables filled.
    pub subject: String,
    pub params: ObjectWriter,
}

impl Sort {
    pub const OFFERINGS: [Sort; 3] = [Sort::Resource, Sort::Template, Sort::Prompt];

    pub fn word(self) -> &'static str {
        ["tool", "resource", "template", "prompt"][self as usize]
    }

    /// The capability that declares it, the method that lists it, and the member that holds the list.
    pub fn listing(self) -> [&'static str; 3] {
        match self {
            Sort::Tool => ["tools", "tools/list", "tools"],
            Sort::Resource => ["resources", "resources/list", "resources"],
            Sort::Template => ["resources", "resources/templates/list", "resourceTemplates"],
            Sort::Prompt => ["prompts", "prompts/list", "prompts"],
        }
    }

    /// The member of an entry by which its server knows it.
    pub fn key(self) -> &'static str {
        ["name", "uri", "uriTemplate", "name"][self as usize]
    }

    pub fn named(self, id: &str) -> String {
        if self == Sort::Tool { id.into() } else { format!("{} {id}", self.word()) }
    }

    /// Undoes [`Sort::named`].
    pub fn of(name: &str) -> (Sort, &str) {
        let fits = |sort: Sort| Some((sort, name.strip_prefix(sort.word())?.strip_prefix(' ')?));
        Sort::OFFERINGS.into_iter().find_map(fits).unwrap_or((Sort::Tool, name))
    }

    pub fn asked_by(method: &str) -> Option<Sort> {
        [("tools/call", Sort::Tool), ("resources/read", Sort::Resource), ("prompts/get", Sort::Prompt)]
            .into_iter()
            .find_map(|(known, sort)| (known == method).then_some(sort))
    }

    pub fn asking(self, id: &str, arguments: &str) -> Result<Asking, String> {
        let by_name = |method| Asking {
            method,
            subject: id.into(),
            params: ObjectWriter::default().text("name", id).raw("arguments", arguments),
        };
        let by_uri = |uri: String| Asking {
            method: "resources/read",
            params: ObjectWriter::default().text("uri", &uri),
            subject: uri,
        };
        Ok(match self {
            Sort::Tool => by_name("tools/call"),
            Sort::Prompt => by_name("prompts/get"),
            Sort::Resource => by_uri(id.into()),
            Sort::Template => by_uri(expanded(id, arguments)?),
        })
    }

    /// The form for a template's variables or a prompt's arguments.
    pub(super) fn schema(self, id: &str, entry: Option<Json>) -> Value {
        let of_prompt = |argument: Value| {
            let mut field = json!({"type": "string"});
            ["title", "description"]
                .into_iter()
                .filter(|key| argument[key].is_string())
                .for_each(|key| field[key] = argument[key].clone());
            Some((argument["name"].as_str()?.to_owned(), field, argument["required"] == true))
        };
        let arguments =
            entry.and_then(|entry| serde_json::from_slice::<Vec<Value>>(entry.get("arguments")?.raw()).ok());
        let fields: Vec<_> = match self {
            Sort::Template => variables(id),
            _ => arguments.into_iter().flatten().filter_map(of_prompt).collect(),
        };
        let required: Vec<_> =
            fields.iter().filter(|(.., is_required)| *is_required).map(|(name, ..)| name.clone()).collect();
        let properties: Map<_, _> = fields.into_iter().map(|(name, field, _)| (name, field)).collect();
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
    }
}

/// Each with its field, and whether the URI makes no sense without it.
fn variables(template: &str) -> Vec<(String, Value, bool)> {
    let mut found: Vec<(String, Value, bool)> = Vec::new();
    for expression in template.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)) {
        let is_required = !expression.starts_with(['?', '&', ';', '#']);
        for variable in expression.trim_start_matches(['+', '#', '.', '/', ';', '?', '&']).split(',') {
            let field = if variable.ends_with('*') {
                json!({"type": "array", "items": {"type": "string"}})
            } else {
                json!({"type": "string"})
            };
            let name = variable.split([':', '*']).next().unwrap_or_default();
            found.extend(found.iter().all(|(known, ..)| known != name).then(|| (name.into(), field, is_required)));
        }
    }
    found
}

fn expanded(template: &str, arguments: &str) -> Result<String, String> {
    use stduritemplate::Value as Variable;
    let text = |value: &Value| Variable::String(value.as_str().map_or_else(|| value.to_string(), String::from));
    let variable = |value: &Value| {
        value.as_array().map_or_else(|| text(value), |items| Variable::List(items.iter().map(text).collect()))
    };
    let given: Map<String, Value> =
        serde_json::from_str(arguments).map_err(|error| format!("The variables are no object: {error}"))?;
    let given: HashMap<_, _> = given.iter().map(|(name, value)| (name.clone(), variable(value))).collect();
    stduritemplate::expand(template, &given)
        .map_err(|error| format!("The template {template} cannot be filled: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_templates_variables_are_a_form_and_their_text_stays_text() {
        let template = "db://{table}{/path*}/{+rest}{?q,limit:3}";
        let schema = Sort::Template.schema(template, None);
        assert_eq!(
            (&schema["required"], &schema["properties"]["path"]["type"]),
            (&json!(["table", "path", "rest"]), &json!("array"))
        );
        let asking =
            Sort::Template.asking(template, r#"{"table":"a/b é","path":["x","y"],"rest":"c/d","q":"1&2=#"}"#).unwrap();
        assert_eq!(asking.subject, "db://a%2Fb%20%C3%A9/x/y/c/d?q=1%262%3D%23");
        assert!(Sort::Template.asking("db://{open", "{}").is_err());
    }
}
