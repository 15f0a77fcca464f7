//! One tool. Only its name is read when it is listed; the rest stays bytes until it is looked at.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;
use unicode_segmentation::UnicodeSegmentation;

use super::input_schema::InputSchema;
use super::{Confirm, Sort, Variation};
use crate::json::{self, Index, Json, ObjectWriter, Type};

const HINT_KEYS: [&str; 4] = ["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"];

#[derive(Clone, Debug, Default)]
pub struct Tool {
    pub server: Arc<str>,
    /// With its variation applied, like everything that a method returns. The wire carries the [source](Tool::source)'s.
    pub name: String,
    pub sort: Sort,
    /// What a resource or prompt calls itself.
    label: Option<Box<str>>,
    /// Its entry in the list, as received.
    pub raw: Bytes,
    pub input_schema: InputSchema,
    pub output_schema: Option<Bytes>,
    title: Option<Bytes>,
    description: Option<Bytes>,
    annotations: Option<Bytes>,
    meta: Option<Bytes>,
    tags: Option<Bytes>,
    /// Behind a gateway, the server that really has it.
    group: Option<Arc<str>>,
    /// The searches that a gateway has answered with it, which it then matches here too.
    found_by: String,
    provenance: Option<Arc<Provenance>>,
    varied: Option<Box<(Arc<Tool>, Variation)>>,
    search_text: OnceLock<SearchText>,
    tokens: OnceLock<usize>,
}

/// What a source other than an MCP server knows of a tool, beyond its MCP object.
#[derive(Debug, Default)]
pub struct Provenance {
    pub urn: String,
    /// Both count unless a variation has its own.
    pub confirm: Option<Confirm>,
    pub confirm_prompt: Option<String>,
    /// Its method and path in an OpenAPI document.
    pub operation: Option<(&'static str, String)>,
    /// What the operation has in `x-speakeasy-mcp`, which stops counting once it has an `x-gram`.
    pub hidden_by_gram: Vec<(&'static str, String)>,
}

/// Lower-cased once for every search to come.
#[derive(Clone, Debug)]
pub(super) struct SearchText {
    pub name: String,
    /// Its source's name if it has been renamed, or a resource's URI.
    pub old_name: Option<String>,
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
            input_schema: InputSchema::Given(input_schema.unwrap_or_default()),
            output_schema,
            title,
            description,
            annotations,
            meta,
            tags,
            ..Tool::default()
        })
    }

    /// An entry of a list of resources, templates or prompts.
    pub fn offering(server: &Arc<str>, sort: Sort, entry: Json) -> Option<Tool> {
        let (id, read) = (entry.text_of(sort.key())?, Tool::read(server, entry).unwrap_or_default());
        let label = Some(if read.name.is_empty() { &*id } else { &read.name }.into());
        let input_schema = InputSchema::Given(sort.schema(&id, Some(entry)).to_string().into());
        Some(Tool {
            server: server.clone(),
            name: sort.named(&id),
            sort,
            label,
            raw: entry.shared(),
            input_schema,
            output_schema: None,
            annotations: None,
            ..read
        })
    }

    /// The name or URI by which its server knows it.
    pub fn id(&self) -> &str {
        if self.sort == Sort::Tool { &self.source().name } else { Sort::of(&self.name).1 }
    }

    /// What a list shows of it.
    pub fn label(&self) -> &str {
        self.label.as_deref().unwrap_or(&self.name)
    }

    /// The members of its entry, as received.
    pub fn entry(&self) -> ObjectWriter {
        ObjectWriter::copy_of(Index::shallow(self.raw.clone(), 1).ok().as_ref().map(Index::root), &[])
    }

    /// A member of its entry that is seldom needed.
    pub fn member(&self, path: &[&str]) -> Option<String> {
        let entry = Index::shallow(self.raw.clone(), path.len()).ok()?;
        path.iter().try_fold(entry.root(), |object, key| object.present(key)).map(|value| value.text_or_raw().into())
    }

    pub fn task_support(&self) -> Option<String> {
        self.member(&["execution", "taskSupport"])
    }

    /// From an MCP tool object that a source has written.
    pub fn of_definition(server: &Arc<str>, json: String) -> Option<Tool> {
        Tool::read(server, Index::shallow(json, 1).ok()?.root())
    }

    /// A tool that is known by its name alone, as when a call names one that was never listed.
    pub fn unlisted(server: &Arc<str>, name: &str) -> Arc<Tool> {
        let (sort, id) = Sort::of(name);
        let input_schema = InputSchema::Given(if sort == Sort::Tool {
            Bytes::new()
        } else {
            sort.schema(id, None).to_string().into()
        });
        Arc::new(Tool { server: server.clone(), name: name.into(), sort, input_schema, ..Tool::default() })
    }

    /// `tag` becomes its tag unless it has some.
    pub fn in_group(self, group: &str, tag: &str) -> Tool {
        let tags = self.tags().is_empty().then(|| format!("[{}]", json::quote(tag)).into()).or(self.tags.clone());
        Tool { group: Some(group.into()), tags, ..self }
    }

    /// The server that has it: behind a gateway the backing one, and otherwise its own.
    pub fn group(&self) -> &str {
        self.group.as_ref().unwrap_or(&self.server)
    }

    /// Also found by what `earlier` was found by.
    pub fn found_by(&self, words: &str, earlier: Option<&Tool>) -> Tool {
        let earlier = earlier.map_or("", |earlier| &earlier.found_by);
        let found_by = format!("{words} {}", crate::text::excerpt(earlier, 1_000));
        Tool { found_by, search_text: OnceLock::new(), ..self.clone() }
    }

    pub fn varied(source: &Arc<Tool>, variation: Variation, renames: bool) -> Arc<Tool> {
        let name = variation.name.clone().filter(|_| renames).unwrap_or_else(|| source.name.clone());
        let (search_text, tokens) = Default::default();
        Arc::new(Tool {
            name,
            varied: Some(Box::new((source.clone(), variation))),
            search_text,
            tokens,
            ..(**source).clone()
        })
    }

    /// The tool as its server lists it.
    pub fn source(&self) -> &Tool {
        self.varied.as_ref().map_or(self, |varied| &varied.0)
    }

    pub fn variation(&self) -> Option<&Variation> {
        self.varied.as_ref().map(|varied| &varied.1)
    }

    /// Whether both are the same tool, perhaps from different listings.
    pub fn is(&self, other: &Tool) -> bool {
        self.source().name == other.source().name && self.server == other.server
    }

    pub fn urn(&self) -> String {
        self.provenance
            .as_ref()
            .map_or_else(|| Tool::urn_of("externalmcp", &self.server, &self.source().name), |known| known.urn.clone())
    }

    pub fn urn_of(kind: &str, source: &str, name: &str) -> String {
        ["tools:", kind, ":", source, ":", name].concat()
    }

    pub fn provenance(&self) -> Option<&Provenance> {
        self.provenance.as_deref()
    }

    pub fn with_provenance(self, provenance: Provenance) -> Tool {
        Tool { provenance: Some(provenance.into()), ..self }
    }

    /// `version` changes whenever the schema may have.
    pub fn with_later_schema(self, version: u64, make: impl FnOnce() -> Bytes + Send + 'static) -> Tool {
        Tool { input_schema: InputSchema::Later(version, Arc::new(std::sync::LazyLock::new(Box::new(make)))), ..self }
    }

    /// Whether it has the same definition as `other`, which is another listing of it.
    pub fn is_unchanged_from(&self, other: &Tool) -> bool {
        self.raw == other.raw && self.variation() == other.variation() && self.input_schema == other.input_schema
    }

    /// When to ask before a call, and in what words.
    pub fn confirmation(&self) -> (Option<Confirm>, Option<&str>) {
        let (own, source) = (self.variation(), self.provenance());
        let confirm = own.and_then(|own| own.confirm).or(source.and_then(|source| source.confirm));
        (
            confirm,
            own.and_then(|own| own.confirm_prompt.as_deref())
                .or(source.and_then(|source| source.confirm_prompt.as_deref())),
        )
    }

    /// `server/name`.
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.server, self.name)
    }

    pub fn title(&self) -> Option<String> {
        let own = self.variation().and_then(|variation| variation.title.clone());
        let own = own.or_else(|| self.title.as_ref().map(|title| json::decode(title).into_owned()));
        own.or_else(|| parsed(self.annotations.as_ref())["title"].as_str().map(String::from))
    }

    pub fn description(&self) -> Cow<'_, str> {
        let varied = self.variation().and_then(|variation| variation.description.as_deref()).map(Cow::Borrowed);
        varied.or_else(|| self.description.as_ref().map(|description| json::decode(description))).unwrap_or_default()
    }

    /// The source's annotations with the variation's laid over them.
    fn annotations(&self) -> Value {
        let mut annotations = parsed(self.annotations.as_ref());
        let Some(variation) = self.variation() else { return annotations };
        let hints = [
            variation.read_only_hint,
            variation.destructive_hint,
            variation.idempotent_hint,
            variation.open_world_hint,
        ];
        let hints =
            HINT_KEYS.into_iter().zip(hints.map(Value::from)).chain([("title", variation.title.clone().into())]);
        for (key, value) in hints.filter(|(_, value)| !value.is_null()) {
            annotations = if annotations.is_object() { annotations } else { Value::Null };
            annotations[key] = value;
        }
        annotations
    }

    pub fn hints(&self) -> Hints {
        let annotations = self.annotations();
        let [read_only, destructive, idempotent, open_world] = HINT_KEYS.map(|key| annotations[key].as_bool());
        Hints { read_only, destructive, idempotent, open_world }
    }

    /// The MCP tool object under `name`, with its variation applied and every other member as it was received.
    pub fn definition(&self, name: &str, left_out: &[&str]) -> ObjectWriter {
        let quoted = |text: &Option<String>| text.as_deref().map(json::quote);
        let mut overrides = vec![("name", Some(json::quote(name)))];
        if let Some(variation) = self.variation() {
            let annotations =
                Some(self.annotations()).filter(|annotations| *annotations != parsed(self.annotations.as_ref()));
            overrides.extend([
                ("title", quoted(&variation.title)),
                ("description", quoted(&variation.description)),
                ("annotations", annotations.map(|annotations| annotations.to_string())),
            ]);
            if let Some(tags) = &variation.tags {
                let mut meta = Some(parsed(self.meta.as_ref())).filter(Value::is_object).unwrap_or_default();
                meta["tags"] = tags.clone().into();
                for place in ["/fastmcp/tags", "/_fastmcp/tags"] {
                    meta.pointer_mut(place).into_iter().for_each(|old| *old = tags.clone().into());
                }
                let beside_name =
                    self.tags.as_ref().filter(|_| !left_out.contains(&"tags")).map(|_| meta["tags"].to_string());
                overrides.extend([("tags", beside_name), ("_meta", Some(meta.to_string()))]);
            }
        }
        if let InputSchema::Later(..) = self.input_schema {
            overrides.push(("inputSchema", Some(String::from_utf8_lossy(&self.input_schema).into())));
        }
        let mut object = ObjectWriter::default();
        for member in Index::shallow(self.raw.clone(), 1).iter().flat_map(|entry| entry.root().children()) {
            let Some(key) = member.key().filter(|key| !left_out.contains(&&**key)) else { continue };
            let varied =
                overrides.iter_mut().find(|(overridden, _)| *overridden == key).and_then(|(_, json)| json.take());
            object.push(&key, &varied.unwrap_or_else(|| json::compact(member.raw())));
        }
        overrides.into_iter().fold(object, |object, (key, json)| object.optional(key, json.as_deref()))
    }

    /// Its [definition](Tool::definition), and where it comes from.
    pub fn exported(&self) -> String {
        let object = self
            .definition(&self.name, &["server", "urn", "tags"])
            .text("server", &self.server)
            .text("urn", &self.urn());
        object.raw("tags", &Value::from(self.tags()).to_string()).finish()
    }

    /// What a model is given of it: name, description and input schema.
    pub fn tokens(&self) -> usize {
        *self.tokens.get_or_init(|| {
            let object = ObjectWriter::default().text("name", &self.name).text("description", &self.description());
            super::tokens::estimate(&object.raw("input_schema", &json::compact(&self.input_schema)).finish())
        })
    }

    /// True also if none is wanted.
    pub fn has_any_tag(&self, wanted: &[String]) -> bool {
        wanted.is_empty() || self.tags().iter().any(|tag| wanted.iter().any(|wanted| wanted.eq_ignore_ascii_case(tag)))
    }

    /// MCP has no tags, so servers put them beside the name or, as FastMCP does, in `_meta`.
    pub fn tags(&self) -> Vec<String> {
        if let Some(tags) = self.variation().and_then(|variation| variation.tags.clone()) {
            return tags;
        }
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
            let words = format!(
                "{} {} {} {}",
                self.title().unwrap_or_default(),
                self.description(),
                tags.join(" "),
                self.found_by
            );
            let old_name = (self.source().name != self.label()).then(|| fold_case(&self.source().name));
            SearchText { name: fold_case(self.label()), old_name, words: fold_case(&words), tags }
        })
    }
}

/// Lower case without accents, with one character for each grapheme of `text`, so that match positions hold for the original.
pub(super) fn fold_case(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let folded = |grapheme: &str| {
        let bare = grapheme.nfd().next().filter(char::is_ascii);
        bare.or_else(|| grapheme.nfc().next())?.to_lowercase().next()
    };
    text.graphemes(true).filter_map(folded).collect()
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
