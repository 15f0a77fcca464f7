//! The dialog that writes or edits a hand-written tool: the ordinary form, over the schema of its file.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::form::Form;
use crate::config::{Entry, HandWritten, ToolFile};
use crate::form::Schema;
use crate::styled::{Styled, Tone};
use crate::{files, json, text};

const NEW: &str = r#"{"inputSchema": {"type": "object", "properties": {}}, "handler": {"type": "command"}}"#;

pub struct ToolForm {
    pub form: Form,
    pub server: String,
    /// As it was when the edit began.
    pub replaces: Option<ToolFile>,
}

impl ToolForm {
    pub fn new(server: &str, replaces: Option<ToolFile>) -> ToolForm {
        let text = |about: &str| json!({"type": "string", "description": about});
        let map =
            |about: &str| json!({"type": "object", "additionalProperties": {"type": "string"}, "description": about});
        let timeout = json!({"type": "number", "exclusiveMinimum": 0, "description": "In seconds."});
        let command = json!({"title": "command", "type": "object", "required": ["type", "command"], "properties": {
            "type": {"const": "command"},
            "command": {"type": "array", "minItems": 1, "items": {"type": "string"}, "description": "The program and its arguments. It gets the input as JSON on stdin."},
            "env": map("Beside PATH, HOME and a few more, it gets only these."), "cwd": text("The folder of the tools unless given."), "timeout": timeout,
        }});
        let http = json!({"title": "http", "type": "object", "required": ["type", "url"], "properties": {
            "type": {"const": "http"}, "url": text("It gets the input as JSON, or with GET and DELETE as the query."),
            "method": {"enum": ["POST", "PUT", "PATCH", "GET", "DELETE"], "default": "POST"},
            "headers": map("Such as Authorization: Bearer ${TOKEN}."), "timeout": timeout,
        }});
        let schema = json!({"type": "object", "required": ["name", "description", "inputSchema", "handler"], "properties": {
            "name": {"type": "string", "pattern": "^[A-Za-z0-9_.-]{1,128}$", "description": "Jarvis wants a namespace, as in lab.cache.flush."},
            "description": {"type": "string", "minLength": 1, "description": "What it does, and when an agent should use it."},
            "inputSchema": {"description": "The JSON Schema of its arguments."},
            "handler": {"oneOf": [command, http]},
        }});
        let mut form = Form::new(
            schema.to_string().as_bytes(),
            vec![Styled::new(Tone::Muted, "Once it is saved, its own form opens to try it.")],
        );
        form.shows_variables = true;
        form.fill(replaces.as_ref().map_or(NEW, |file| &file.text));
        form.open();
        ToolForm { form, server: server.into(), replaces }
    }

    pub fn title(&self) -> String {
        let name = self.replaces.as_ref().and_then(|file| file.path.file_name()).map(|name| name.to_string_lossy());
        name.map_or(format!("Write a tool for {}", self.server), |name| format!("Edit {name}"))
    }

    /// Writes the file into `folder`, and gives it as it now is. `entry` is its server.
    pub fn save(&self, entry: &Entry, folder: &Path) -> Result<ToolFile, String> {
        let text = json::pretty(self.form.reading().json.as_bytes()) + "\n";
        let written = HandWritten::parse(&text, folder).map_err(|why| format!("Not saved: {why}"))?;
        let schema = serde_json::from_str::<serde_json::Value>(&text).unwrap_or_default()["inputSchema"].to_string();
        Schema::of_arguments(schema.as_bytes())
            .flaws()
            .first()
            .map_or(Ok(()), |flaw| Err(format!("Not saved: in inputSchema, {flaw}")))?;
        let path: PathBuf = self
            .replaces
            .as_ref()
            .map_or_else(|| folder.join(files::unused_name(folder, &written.name, "json")), |file| file.path.clone());
        if entry
            .tool_files
            .iter()
            .any(|other| other.path != path && other.tool.as_ref().is_ok_and(|other| other.name == written.name))
        {
            return Err(format!("Not saved: there is a tool {} already", written.name));
        }
        let literals = |tool: &HandWritten| tool.handler.without_credentials(&tool.name, &[]).1;
        let had = self.replaces.iter().flat_map(|file| &file.tool).flat_map(literals).collect::<Vec<_>>();
        if let Some(literal) =
            literals(&written).into_iter().find(|literal| had.iter().all(|old| old.value != literal.value))
        {
            return Err(format!(
                "Not saved: {} holds a credential; write ${{{}}} in its place",
                literal.holder, literal.variable
            ));
        }
        let began = self.replaces.as_ref().map_or("", |file| &file.text);
        let saving = files::update(&path, false, |old| match text::decode(old)? == began {
            true => Ok(text::encode_like(old, &text)),
            false => Err(io::Error::other("it has been changed meanwhile")),
        });
        saving.map(|()| ToolFile::read(&path)).map_err(|error| format!("Cannot write {}: {error}", path.display()))
    }
}
