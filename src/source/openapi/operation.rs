//! Reading an operation: all but its schemas, which wait until its tool is opened.

use super::document::{Checked, Document};
use super::naming;
use crate::catalog::Confirm;
use crate::json::{self, Json, ObjectWriter};
use crate::transport::Address;

pub const METHODS: [&str; 8] = ["get", "post", "put", "delete", "head", "patch", "options", "trace"];
/// Each place of a parameter, with the argument that groups them.
pub const GROUPS: [(&str, &str); 3] =
    [("path", "pathParameters"), ("header", "headerParameters"), ("query", "queryParameters")];

pub struct Parameter {
    pub name: String,
    /// One of the places in [`GROUPS`].
    pub place: String,
    pub is_required: bool,
    /// `json` for one that has a media type in place of a style.
    pub style: String,
    pub explodes: bool,
    pub description: Option<String>,
    /// As an id in the document.
    pub schema: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Json,
    Form,
    Multipart,
    Text,
}

pub struct Body {
    pub format: Format,
    pub media_type: String,
    pub is_required: bool,
    pub description: Option<String>,
    /// The media type's object, as an id in the document.
    pub media: usize,
}

pub struct Operation {
    pub name: String,
    pub method: &'static str,
    pub path: String,
    pub parameters: Vec<Parameter>,
    pub body: Option<Body>,
    /// The MCP tool object, but for its schema.
    pub definition: String,
    pub confirm: Option<Confirm>,
    pub confirm_prompt: Option<String>,
    pub hidden_by_gram: Vec<(&'static str, String)>,
}

pub struct Reader<'a> {
    pub document: &'a Document,
    pub slug: &'a str,
    /// A header or query parameter that the entry sets is no argument.
    pub address: &'a Address,
    pub checked: Checked,
}

fn string(object: Json, key: &str) -> Option<String> {
    object.present(key).map(|value| value.text_or_raw().into_owned()).filter(|text| !text.trim().is_empty())
}

fn says(object: Json, key: &str) -> Option<bool> {
    object.get(key)?.boolean()
}

/// With the defaults of a parameter in a query, or in a form.
pub fn style_of(object: Option<Json>, usual: &str) -> (String, bool) {
    let style = object.and_then(|object| string(object, "style")).unwrap_or(usual.into());
    let explodes = object.and_then(|object| says(object, "explode")).unwrap_or(style == "form");
    (style, explodes)
}

fn format_of(media_type: &str) -> Option<Format> {
    match media_type.split(';').next()?.trim().to_lowercase().as_str() {
        "application/x-www-form-urlencoded" => Some(Format::Form),
        "multipart/form-data" => Some(Format::Multipart),
        json if json == "application/json" || json.ends_with("+json") => Some(Format::Json),
        other => other.starts_with("text/").then_some(Format::Text),
    }
}

impl Reader<'_> {
    pub fn name(&self, method: &str, path: &str, operation: Json) -> String {
        let own = operation
            .present("x-gram")
            .or(operation.present("x-speakeasy-mcp"))
            .and_then(|extension| string(extension, "name"));
        let id = || string(operation, "operationId").unwrap_or_else(|| format!("{}_{path}", method.to_uppercase()));
        own.map_or_else(|| naming::of_operation(self.slug, &id()), |name| naming::of_extension(&name))
    }

    fn parameter(&mut self, listed: Json) -> Result<Parameter, String> {
        let document = self.document;
        let object = document.followed(document.node(listed.id()))?;
        let (name, place) =
            string(object, "name").zip(string(object, "in")).ok_or("a parameter lacks its name or its in")?;
        let media = object.get("content").and_then(|content| content.children().next());
        let schema = media.unwrap_or(object).present("schema");
        schema.map(|schema| document.check_references(schema, &mut self.checked)).transpose()?;
        let (style, explodes) = style_of(
            Some(object),
            if media.is_some() {
                "json"
            } else if place == "query" {
                "form"
            } else {
                "simple"
            },
        );
        let (is_required, description) =
            (place == "path" || says(object, "required") == Some(true), string(object, "description"));
        Ok(Parameter { name, place, is_required, style, explodes, description, schema: schema.map(Json::id) })
    }

    fn is_argument(&self, Parameter { name, place, .. }: &Parameter) -> bool {
        match place.as_str() {
            // OpenAPI has these three ignored.
            "header" => {
                !["accept", "content-type", "authorization"].contains(&&*name.to_lowercase())
                    && !self.address.has_header(name)
            }
            "query" => !self.address.has_query(name),
            other => other == "path",
        }
    }

    fn body(&mut self, listed: Json) -> Result<Option<Body>, String> {
        let document = self.document;
        let object = document.followed(document.node(listed.id()))?;
        let all: Vec<_> = object
            .get("content")
            .into_iter()
            .flat_map(Json::children)
            .filter_map(|media| Some((media.key()?, media)))
            .collect();
        let Some((format, media_type, media)) =
            all.iter().find_map(|(name, media)| Some((format_of(name)?, name.to_string(), *media)))
        else {
            let names: Vec<_> = all.iter().map(|(name, _)| &**name).collect();
            return if all.is_empty() {
                Ok(None)
            } else {
                Err(format!("its body is {}, and not JSON, a form or text", names.join(" or ")))
            };
        };
        media.present("schema").map(|schema| document.check_references(schema, &mut self.checked)).transpose()?;
        let (is_required, description) = (says(object, "required") == Some(true), string(object, "description"));
        Ok(Some(Body { format, media_type, is_required, description, media: media.id() }))
    }

    /// Many documents repeat their servers on each path, which changes nothing.
    fn is_served_elsewhere(&self, item: Json, operation: Json) -> bool {
        let urls = |object: Json| -> Vec<String> {
            let servers = object.get("servers").into_iter().flat_map(Json::items);
            servers.filter_map(|server| Some(server.text_of("url")?.trim_end_matches('/').into())).collect()
        };
        let Some(own) = [operation, item].map(urls).into_iter().find(|own| !own.is_empty()) else { return false };
        let (usual, given) = (urls(self.document.root()), &self.address.url[..url::Position::AfterPath]);
        !own.iter().any(|url| url == given.trim_end_matches('/'))
            && (usual.is_empty() || usual.iter().any(|url| !own.contains(url)))
    }

    /// Or the reason why it cannot be a tool.
    pub fn read(&mut self, method: &'static str, path: &str, item: Json, operation: Json) -> Result<Operation, String> {
        if matches!(method, "options" | "trace") {
            return Err("only GET, POST, PUT, DELETE, HEAD and PATCH become tools".into());
        }
        if self.is_served_elsewhere(item, operation) {
            return Err("it has servers of its own, to which the entry's headers must not go".into());
        }
        let mut parameters: Vec<Parameter> = Vec::new();
        for listed in [item, operation].into_iter().filter_map(|object| object.get("parameters")).flat_map(Json::items)
        {
            let parameter = self.parameter(listed)?;
            parameters.retain(|earlier| (&earlier.name, &earlier.place) != (&parameter.name, &parameter.place));
            parameters.extend(self.is_argument(&parameter).then_some(parameter));
        }
        let is_declared =
            |name: &&str| parameters.iter().any(|parameter| parameter.place == "path" && parameter.name == *name);
        if let Some(name) =
            path.split('{').skip(1).filter_map(|rest| rest.split('}').next()).find(|name| !is_declared(name))
        {
            return Err(format!("no parameter describes {{{name}}} in its path"));
        }
        let body = operation.present("requestBody").map(|body| self.body(body)).transpose()?.flatten();

        let (name, gram) = (self.name(method, path, operation), operation.present("x-gram"));
        let extension = gram.or(operation.present("x-speakeasy-mcp"));
        let worded = |key| extension.and_then(|extension| string(extension, key)).or_else(|| string(operation, key));
        let hints = serde_json::json!({
            "readOnlyHint": matches!(method, "get" | "head"),
            "destructiveHint": method == "delete",
            "idempotentHint": !matches!(method, "post" | "patch"),
            "openWorldHint": true,
        });
        let definition = ObjectWriter::default()
            .text("name", &name)
            .optional(
                "description",
                worded("description").or_else(|| worded("summary")).as_deref().map(json::quote).as_deref(),
            )
            .raw("annotations", &hints.to_string())
            .optional("tags", operation.present("tags").map(|tags| json::compact(tags.raw())).as_deref())
            .finish();
        let stated = gram.and_then(|gram| string(gram, "confirm")).map(|word| Confirm::named(&word));
        let (confirm, confirm_prompt) = (
            stated.or((method == "delete").then_some(Confirm::Always)),
            gram.and_then(|gram| string(gram, "confirmPrompt")),
        );
        let hidden = |key| Some((key, string(extension.filter(|_| gram.is_none())?, key)?));
        let hidden_by_gram = ["name", "description"].into_iter().filter_map(hidden).collect();
        Ok(Operation {
            name,
            method,
            path: path.into(),
            parameters,
            body,
            definition,
            confirm,
            confirm_prompt,
            hidden_by_gram,
        })
    }
}
