//! A tool's result, read leniently: a block that we do not understand is kept as its JSON.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::json::{self, Index, Json, ObjectWriter, Type};

#[derive(Clone, Debug)]
pub struct Binary {
    /// `image`, `audio` or `resource`.
    pub kind: &'static str,
    pub media_type: Option<String>,
    pub uri: Option<String>,
    base64: Bytes,
}

impl Binary {
    pub fn size(&self) -> usize {
        (self.base64.len() - self.base64.iter().rev().take_while(|byte| **byte == b'=').count()) * 3 / 4
    }

    pub fn decode(&self) -> Result<Vec<u8>, base64::DecodeError> {
        BASE64_STANDARD.decode(&self.base64)
    }

    pub fn is_image(&self) -> bool {
        self.kind == "image" || self.media_type.as_ref().is_some_and(|kind| kind.starts_with("image/"))
    }

    /// Enough of a hash to tell two contents apart.
    pub fn digest(&self) -> String {
        Sha256::digest(&self.base64)[..6].iter().map(|byte| format!("{byte:02x}")).collect()
    }

    /// Only for well-known types of data, so that a server cannot have a file saved that the system would run.
    pub fn extension(&self) -> &str {
        const KNOWN: [&str; 19] = [
            "png", "jpeg", "gif", "webp", "bmp", "tiff", "avif", "svg", "wav", "ogg", "flac", "mpeg", "mp3", "mp4",
            "webm", "pdf", "zip", "json", "csv",
        ];
        match self.media_type.as_deref().and_then(|kind| kind.split(['/', '+', ';']).nth(1)) {
            Some("mpeg") if self.kind == "audio" => "mp3",
            Some("plain") => "txt",
            subtype => {
                subtype.map(|name| name.trim_start_matches("x-")).filter(|name| KNOWN.contains(name)).unwrap_or("bin")
            }
        }
    }

    /// "image · image/png · 4.1 kB".
    pub fn summary(&self) -> String {
        let size = crate::text::size(self.size());
        let parts = [Some(self.kind), self.uri.as_deref(), self.media_type.as_deref(), Some(&size)];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
    }
}

#[derive(Clone, Debug)]
pub enum Block {
    Text(Bytes),
    Binary(Binary),
    Link {
        uri: String,
        name: Option<String>,
        description: Option<String>,
    },
    Resource {
        uri: String,
        text: Bytes,
    },
    /// In a prompt, who says the block that follows.
    Role(String),
    Unknown(Bytes),
}

/// Where a result's `_meta` has its [`Remarks`], so that they are stored and served with it.
const REMARKS: &str = "mcp-loupe/remarks";

/// What a gateway's source has to say about a result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Remarks {
    /// A word such as `stale`, which takes the place of the mark of success.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caveat: Option<String>,
    /// How long the server says that it took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server_ms: Option<f64>,
    /// Each with a label.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub facts: Vec<(String, String)>,
}

impl Remarks {
    pub fn server_time(&self) -> Option<String> {
        self.server_ms
            .and_then(|millis| std::time::Duration::try_from_secs_f64(millis / 1e3).ok())
            .map(crate::text::duration)
    }

    fn add_to(&self, result: ObjectWriter, meta: Option<Json>) -> ObjectWriter {
        let own = (*self != Remarks::default()).then(|| serde_json::json!(self).to_string());
        let meta = ObjectWriter::copy_of(meta, &[REMARKS]).optional(REMARKS, own.as_deref());
        if meta.is_empty() { result } else { result.raw("_meta", &meta.finish()) }
    }
}

#[derive(Clone, Debug, Default)]
pub struct ToolResult {
    /// The result object as received.
    pub raw: Bytes,
    pub is_error: bool,
    pub blocks: Vec<Block>,
    /// Present even if it is `null`, which 2026-07-28 allows.
    pub structured: Option<Bytes>,
    pub remarks: Remarks,
}

impl ToolResult {
    pub fn read(result: Json) -> ToolResult {
        let structured = result.get("structuredContent").map(Json::shared);
        let blocks = match result.present("content") {
            Some(content) if content.kind() == Type::Array => content
                .items()
                .map(|block| read_block(block).unwrap_or_else(|| Block::Unknown(block.shared())))
                .collect(),
            None if structured.is_some() => Vec::new(),
            None if let Some(contents) = result.get("contents").filter(|list| list.kind() == Type::Array) => contents
                .items()
                .map(|content| read_resource(content).unwrap_or_else(|| Block::Unknown(content.shared())))
                .collect(),
            None if let Some(messages) = result.get("messages").filter(|list| list.kind() == Type::Array) => {
                messages.items().flat_map(read_message).collect()
            }
            _ => vec![Block::Unknown(result.shared())],
        };

        let remarks = result
            .get("_meta")
            .and_then(|meta| serde_json::from_slice(meta.get(REMARKS)?.raw()).ok())
            .unwrap_or_default();
        ToolResult { raw: result.shared(), is_error: says_error(result), blocks, structured, remarks }
    }

    fn written(result: ObjectWriter) -> ToolResult {
        Index::shallow(result.finish(), 3).map(|result| ToolResult::read(result.root())).unwrap_or_default()
    }

    /// An MCP result for an answer that is none: `lead` as a first text, and `data` as text and as structured content.
    pub fn of_data(lead: Option<&str>, data: Option<Json>, is_error: bool, remarks: &Remarks) -> ToolResult {
        let json = data.map(|data| json::compact(data.raw()));
        let text = data.and_then(Json::text).or(json.as_deref().map(Into::into));
        ToolResult::of_blocks(
            lead,
            text.as_deref().map(text_block),
            json.as_deref().filter(|json| json.starts_with('{')),
            is_error,
            remarks,
        )
    }

    /// `block` and `structured` are JSON.
    pub fn of_blocks(
        lead: Option<&str>,
        block: Option<String>,
        structured: Option<&str>,
        is_error: bool,
        remarks: &Remarks,
    ) -> ToolResult {
        let blocks: Vec<_> = lead.map(text_block).into_iter().chain(block).collect();
        let result = ObjectWriter::default()
            .raw("content", &format!("[{}]", blocks.join(",")))
            .optional("structuredContent", structured)
            .optional("isError", is_error.then_some("true"));
        ToolResult::written(remarks.add_to(result, None))
    }

    pub fn with_remarks(&self, remarks: &Remarks) -> ToolResult {
        let Ok(old) = Index::shallow(self.raw.clone(), 2) else { return self.clone() };
        ToolResult::written(
            remarks.add_to(ObjectWriter::copy_of(Some(old.root()), &["_meta"]), old.root().get("_meta")),
        )
    }

    pub fn texts(&self) -> impl Iterator<Item = &Bytes> {
        self.blocks.iter().filter_map(|block| if let Block::Text(text) = block { Some(text) } else { None })
    }

    /// What a path is applied to: the structured content, or else the first text that is JSON, or else the whole.
    pub fn data(&self) -> &Bytes {
        let is_json = |text: &&Bytes| {
            matches!(Type::of(text.trim_ascii_start()), Type::Object | Type::Array)
                && Index::shallow((*text).clone(), 0).is_ok()
        };
        let read = if let [Block::Resource { text, .. }] = &self.blocks[..] { Some(text) } else { None };
        let text = self.texts().chain(read).find(is_json);
        // Where the screen shows the text alone, paths are those of the text.
        text.filter(|_| self.structured_repeats_text()).or(self.structured.as_ref()).or(text).unwrap_or(&self.raw)
    }

    /// Whether `structuredContent` only says again what a text block says, perhaps wrapped as the SDKs wrap a scalar.
    pub fn structured_repeats_text(&self) -> bool {
        let Some(Ok(structured)) = self.structured.clone().map(|json| Index::shallow(json, 1)) else { return false };
        let whole = structured.root();
        let wrapped = whole.children().next().filter(|only| only.key().is_some() && only.next_sibling().is_none());
        let says = |value: Json, text: &Bytes| {
            value.text().is_some_and(|string| string.as_bytes() == text)
                || (Index::shallow(text.clone(), 0).is_ok() && json::compact(value.raw()) == json::compact(text))
        };
        self.texts().take(2).any(|text| [Some(whole), wrapped].into_iter().flatten().any(|value| says(value, text)))
    }
}

/// Leniently, so that `"isError": "true"` does not pass for success.
pub fn says_error(result: Json) -> bool {
    result.present("isError").is_some_and(|flag| !matches!(flag.raw(), b"false" | b"0" | b"\"false\"" | b"\"\""))
}

fn text_block(text: &str) -> String {
    ObjectWriter::default().text("type", "text").text("text", text).finish()
}

fn string(holder: Json, key: &str) -> Option<String> {
    holder.text_of(key).map(String::from)
}

fn binary(kind: &'static str, holder: Json, key: &str) -> Option<Block> {
    let (media_type, uri) = (string(holder, "mimeType"), string(holder, "uri"));
    Some(Block::Binary(Binary { kind, media_type, uri, base64: text_bytes(holder.get(key)?)? }))
}

fn read_resource(resource: Json) -> Option<Block> {
    let resource = Index::shallow(resource.shared(), 1).ok()?;
    match resource.root().get("text").and_then(text_bytes) {
        Some(text) => Some(Block::Resource { uri: string(resource.root(), "uri")?, text }),
        None => binary("resource", resource.root(), "blob"),
    }
}

fn read_message(message: Json) -> [Block; 2] {
    let content =
        message.get("content").and_then(|content| read_block(Index::shallow(content.shared(), 1).ok()?.root()));
    [
        Block::Role(string(message, "role").unwrap_or_default()),
        content.unwrap_or_else(|| Block::Unknown(message.shared())),
    ]
}

fn read_block(block: Json) -> Option<Block> {
    match &*block.text_of("type")? {
        "text" => text_bytes(block.get("text")?).map(Block::Text),
        "image" => binary("image", block, "data"),
        "audio" => binary("audio", block, "data"),
        "resource_link" => {
            let name = string(block, "title").or_else(|| string(block, "name"));
            Some(Block::Link { uri: string(block, "uri")?, name, description: string(block, "description") })
        }
        "resource" => read_resource(block.get("resource")?),
        _ => None,
    }
}

/// A string's text, still in the message's buffer unless it had escapes.
fn text_bytes(value: Json) -> Option<Bytes> {
    Some(match value.text()? {
        std::borrow::Cow::Borrowed(text) => value.shared().slice_ref(text.as_bytes()),
        std::borrow::Cow::Owned(text) => text.into(),
    })
}
