//! The dialog that adds, copies or edits a server. It is the ordinary form, over a schema of our own.

use serde_json::{Map, Value, json};
use tokio_util::sync::DropGuard;

use super::form::Form;
use crate::config::{Change, Connection, Definition, Destination, Entry, Extra, Kind, Shape};
use crate::mcp::Revision;
use crate::styled::{Styled, Tone};

const NAME: &str = "name";
const FILE: &str = "save_in";
const HINT: &str = "${NAME} is filled from the environment or from a .env beside the file.";

pub struct ServerForm {
    pub form: Form,
    /// The entry that is being edited.
    pub replaces: Option<Entry>,
    /// Where the form's values came from, for what the form does not show.
    start: Definition,
    destinations: Vec<Destination>,
    /// The connection test that is running, by its number. Dropping it ends the test.
    pub trial: Option<(u64, DropGuard)>,
    /// The save that is waiting for a choice about credentials is one without a test.
    pub skips_test: bool,
    /// Variables that stand for credentials which only this run knows.
    pub variables_to_set: Option<String>,
}

impl ServerForm {
    /// The first of `destinations` is the usual one.
    pub fn new(
        name: &str,
        definition: Definition,
        replaces: Option<Entry>,
        destinations: Vec<Destination>,
    ) -> ServerForm {
        let form = Form::new(schema(&definition, &destinations).to_string().as_bytes(), Vec::new());
        let mut server = ServerForm {
            form,
            replaces,
            start: definition.clone(),
            destinations,
            trial: None,
            skips_test: false,
            variables_to_set: None,
        };
        server.form.shows_variables = true;
        server.fill(name, &definition, 0);
        server.report(Vec::new());
        server
    }

    fn fill(&mut self, name: &str, definition: &Definition, destination: usize) {
        let mut values = definition.clone().rebased(&self.start.base).fields();
        values.shift_remove("kind");
        values.retain(|_, value| value != "");
        values.insert(NAME.into(), name.into());
        values.insert(FILE.into(), self.destinations.get(destination).map(|file| file.shown.as_str()).into());
        self.form.fill(&Value::from(values).to_string());
    }

    /// Shows `change` in the form, as the user has just agreed to it.
    pub fn adopt(&mut self, change: &Change) {
        self.fill(
            &change.name,
            &change.definition,
            self.destinations.iter().position(|file| *file == change.destination).unwrap_or(0),
        );
    }

    /// Puts `lines` above the fields, in place of the hint.
    pub fn report(&mut self, lines: Vec<Styled>) {
        self.form.introduction = if lines.is_empty() { vec![Styled::new(Tone::Muted, HINT)] } else { Vec::new() };
        self.form.notice = lines;
    }

    pub fn title(&self) -> String {
        let kind = if self.start.kind == Kind::Mcp { String::new() } else { format!("{} ", self.start.kind) };
        self.replaces
            .as_ref()
            .map_or(format!("Add a{} {kind}server", if self.start.kind == Kind::OpenApi { "n" } else { "" }), |old| {
                format!("Edit {}", old.name)
            })
    }

    pub fn users_file(&self) -> Option<&Destination> {
        self.destinations.iter().find(|file| file.is_users)
    }

    /// What saving would do.
    pub fn change(&self) -> Result<Change, String> {
        let mut values: Map<String, Value> =
            serde_json::from_str(&self.form.reading().json).map_err(|error| error.to_string())?;
        let name = values
            .shift_remove(NAME)
            .and_then(|name| name.as_str().map(|name| name.trim().to_owned()))
            .unwrap_or_default();
        values.insert("kind".into(), self.start.kind.name().into());
        let file = values.shift_remove(FILE).unwrap_or_default();
        let destination =
            self.destinations.iter().find(|known| file == known.shown).ok_or("Choose a file to save it in")?;
        let read = Definition::from_fields(&Value::from(values).to_string(), &self.start.base)?;
        let definition = Definition { inputs: self.start.inputs.clone(), ..read };
        let definition = if self.replaces.is_none() { definition.anchored(&self.start.base) } else { definition };
        Ok(Change::new(destination.clone(), &name, definition, self.replaces.clone()))
    }
}

fn schema(definition: &Definition, destinations: &[Destination]) -> Value {
    let text = |description: &str| json!({"type": "string", "description": description});
    let map = |description: &str| json!({"type": "object", "additionalProperties": {"type": "string"}, "description": description});
    let seconds = |description: &str| json!({"type": "number", "exclusiveMinimum": 0, "description": description});
    let (required, connection) = match definition.connection {
        Connection::Stdio(_) => (
            "command",
            json!({
                "command": text("The program alone. No shell reads it."),
                "args": {"type": "array", "items": {"type": "string"}, "description": "One item for each argument, without quotes."},
                "env": map("Beside PATH, HOME and a few more, it gets only these."),
                "cwd": text("The folder to run it in."),
                "env_file": text("A file of further variables."),
            }),
        ),
        Connection::Remote(_) => (
            "url",
            json!({
                "url": text(if matches!(definition.kind, Kind::Jarvis | Kind::Hive) { "The base address." } else if definition.kind == Kind::OpenApi { "Where calls go, if not to the document's server." } else if definition.kind == Kind::Gram { "Gram's address, if it is not the hosted one." } else { "The MCP endpoint." }),
                "headers": map("Sent with every request, such as Authorization: Bearer ${TOKEN}."),
                "query": map("Added to the URL."),
                "ca_file": text("PEM certificates to trust, beside the system's."),
                "transport": {"enum": ["http", "sse"], "default": "http", "description": "http falls back to sse by itself."},
            }),
        ),
    };
    let files: Vec<_> = destinations.iter().map(|file| &file.shown).collect();
    let first =
        json!({NAME: {"type": "string", "minLength": 1, "description": "What it is called here and in commands."}});
    let extra = |extra: &Extra| {
        let mut field = match extra.shape {
            Shape::Text => text(extra.about),
            Shape::Switch => json!({"type": "boolean"}),
            Shape::Choice(choices) => json!({"enum": choices}),
            Shape::Table([]) => map(extra.about),
            Shape::Table(keys) => {
                json!({"type": "object", "additionalProperties": false, "properties": keys.iter().map(|key| (*key, json!({"type": "string"}))).collect::<Value>()})
            }
        };
        field["description"] = extra.about.into();
        (extra.key, field)
    };
    // A gateway's own settings stand next to its address. The general ones are seldom needed.
    let extras = definition.possible_extras();
    let own = extras.iter().take_while(|extra| definition.kind != Kind::Mcp && extra.key != "token_url").count();
    let [own, general] = [&extras[..own], &extras[own..]].map(|extras| extras.iter().map(extra).collect::<Value>());
    let (mut address, mut connection) = (json!({}), connection);
    address[required] = connection.as_object_mut().and_then(|fields| fields.shift_remove(required)).unwrap_or_default();
    if definition.kind.needs_url() {
        connection.as_object_mut().map(|fields| fields.shift_remove("transport"));
    }
    let last = json!({ "description": text("For people."),
        FILE: {"enum": files, "description": "A project's file is made to be committed; your own is private."},
        "timeout": seconds("Seconds that a call may go without an answer or progress."),
        "connect_timeout": seconds("Seconds that each step of connecting may take."),
        "protocol": {"enum": Revision::ALL.map(Revision::as_str), "description": "Skips era detection."},
        "log_level": {"enum": crate::mcp::LOG_LEVELS, "description": "The least that the server should log."},
    "disabled": {"type": "boolean", "description": "Listed, and never started."},
    });
    let parts = match definition.kind {
        Kind::Custom => vec![first, own, last],
        kind if kind.may_lack_url() => vec![first, own, address, connection, last, general],
        _ => vec![first, address, own, connection, last, general],
    };
    let required = definition.kind.main_setting().unwrap_or(required);
    let properties: Map<_, _> =
        parts.iter().filter_map(Value::as_object).flatten().map(|(key, field)| (key.clone(), field.clone())).collect();
    json!({"type": "object", "properties": properties, "required": [NAME, required, FILE], "additionalProperties": false})
}
