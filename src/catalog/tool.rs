//! One tool. Only its name is read when it is listed; the rest stays bytes until it is looked at.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use serde_json::Value;

use crate::json::{self, Json, Type};

#[derive(Debug)]
pub struct Tool {
    pub server: Arc<str>,
    pub name: String,
    /// Its entry in the list, as received.
    pub raw: Bytes,
    /// Empty if it has none.
    pub input_schema: Bytes,
    pub output_schema: Option<Bytes>,
    title: Option<Bytes>,
    description: Option<Bytes>,
    annotations: Option<Bytes>,
    meta: Option<Bytes>,
    tags: Option<Bytes>,
    search_text: OnceLock<SearchText>,
}

/// Lower-cased once for every search to come.
#[derive(Debug)]
pub(super) struct SearchText {
    pub name: String,
    /// Title, description and tags.
    pub words: String,
    pub tags: Vec<String>,
}

/// The annotations that a tool states. They are the server's claims, not guarantees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hints {
    pub read_only: Option<bool>,
    pub destructive: Option<bool>,
    pub idempotent: Option<bool>,
    pub open_world: Option<bool>,
}

impl Hints {
    pub fn says_destructive(self) -> bool {
        self.destructive == Some(true)
    }

    pub fn words(self) -> Vec<&'static str> {
        let word = |hint: Option<bool>, yes, no| hint.map(|hint| if hint { yes } else { no });
        // These two mean nothing for a tool that only reads, unless it contradicts itself.
        let writes = self.read_only != Some(true);
        let words = [
            word(self.read_only, "read-only", "writes"),
            word(self.destructive.filter(|yes| writes || *yes), "destructive", "not destructive"),
            word(self.idempotent.filter(|_| writes), "idempotent", "not idempotent"),
            word(self.open_world, "open world", "closed world"),
        ];
        words.into_iter().flatten().collect()
    }
}

impl Tool {
    /// `None` unless `entry` is an object with a name.
    pub fn read(server: &Arc<str>, entry: Json) -> Option<Tool> {
        let (mut name, mut input_schema, mut output_schema) = (None, None, None);
        let (mut title, mut description, mut annotations, mut meta, mut tags) = (None, None, None, None, None);
        for member in entry.children().filter(|member| member.kind() != Type::Null) {
            let is_text = member.kind() == Type::String;
            let slot = match &*member.key()? {
                "name" if is_text => &mut name,
                "title" if is_text => &mut title,
                "description" if is_text => &mut description,
                "inputSchema" => &mut input_schema,
                "outputSchema" => &mut output_schema,
                "annotations" => &mut annotations,
                "_meta" => &mut meta,
                "tags" => &mut tags,
                _ => continue,
            };
            *slot = Some(member.shared());
        }
        Some(Tool {
            server: server.clone(),
            name: Some(json::decode(&name?).into_owned()).filter(|name| !name.is_empty())?,
            raw: entry.shared(),
            input_schema: input_schema.unwrap_or_default(),
            output_schema,
            title,
            description,
            annotations,
            meta,
            tags,
            search_text: OnceLock::new(),
        })
    }

    /// Whether both are the same tool, perhaps from different listings.
    pub fn is(&self, other: &Tool) -> bool {
        self.name == other.name && self.server == other.server
    }

    pub fn urn(&self) -> String {
        format!("tools:externalmcp:{}:{}", self.server, self.name)
    }

    /// `server/name`.
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.server, self.name)
    }

    pub fn title(&self) -> Option<String> {
        let own = self.title.as_ref().map(|title| json::decode(title).into_owned());
        own.or_else(|| parsed(self.annotations.as_ref())["title"].as_str().map(String::from))
    }

    pub fn description(&self) -> Cow<'_, str> {
        self.description.as_ref().map(|description| json::decode(description)).unwrap_or_default()
    }

    pub fn hints(&self) -> Hints {
        let annotations = parsed(self.annotations.as_ref());
        let hint = |name: &str| annotations[name].as_bool();
        Hints {
            read_only: hint("readOnlyHint"),
            destructive: hint("destructiveHint"),
            idempotent: hint("idempotentHint"),
            open_world: hint("openWorldHint"),
        }
    }

    /// MCP has no tags, so servers put them beside the name or, as FastMCP does, in `_meta`.
    pub fn tags(&self) -> Vec<String> {
        let (own, meta) = (parsed(self.tags.as_ref()), parsed(self.meta.as_ref()));
        let places = [&own, &meta["tags"], &meta["fastmcp"]["tags"], &meta["_fastmcp"]["tags"]];
        let tags = places.into_iter().find_map(Value::as_array);
        tags.into_iter().flatten().filter_map(Value::as_str).map(String::from).collect()
    }

    /// Does the lower-casing for search now, so that the first key need not.
    pub fn prepare_search(&self) {
        self.search_text();
    }

    pub(super) fn search_text(&self) -> &SearchText {
        self.search_text.get_or_init(|| {
            let tags: Vec<_> = self.tags().iter().map(|tag| tag.to_lowercase()).collect();
            let words = format!("{} {} {}", self.title().unwrap_or_default(), self.description(), tags.join(" "));
            SearchText { name: fold_case(&self.name), words: fold_case(&words), tags }
        })
    }
}

/// Lower case with one character for each of `text`, so that match positions hold for the original.
pub(super) fn fold_case(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.chars().map(|c| c.to_lowercase().next().unwrap_or(c)).collect()
}

fn parsed(json: Option<&Bytes>) -> Value {
    json.and_then(|json| serde_json::from_slice(json).ok()).unwrap_or_default()
}

#[cfg(test)]
impl Tool {
    pub(super) fn sample(server: &str, entry: Value) -> Arc<Tool> {
        let index = json::Index::parse(entry.to_string()).unwrap();
        Arc::new(Tool::read(&server.into(), index.root()).unwrap())
    }
}
