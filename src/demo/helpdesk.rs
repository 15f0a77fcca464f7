//! The help desk: every operation on every kind of record is a tool.

use std::io;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::records::Table;
use super::server::{Call, Demo, Stop, error_result, structured_result};

#[derive(Deserialize)]
struct Operation {
    name: String,
    /// `{}` stands for the record's noun.
    description: String,
    /// Names of fields; `*` stands for those of the kind of record.
    takes: Vec<String>,
    requires: Vec<String>,
    annotations: Value,
    returns_record: bool,
}

#[derive(Deserialize)]
struct RecordKind {
    name: String,
    noun: String,
    prefix: String,
    tag: String,
    fields: Vec<String>,
    /// The summaries of the records that it starts with.
    samples: Vec<String>,
}

#[derive(Deserialize)]
pub struct Helpdesk {
    fields: Map<String, Value>,
    record: Value,
    operations: Vec<Operation>,
    kinds: Vec<RecordKind>,
    #[serde(skip)]
    tables: Mutex<Vec<Table>>,
}

impl Helpdesk {
    pub fn load() -> io::Result<Helpdesk> {
        let mut desk: Helpdesk = serde_json::from_str(include_str!("../../assets/helpdesk.json"))?;
        desk.tables = desk.kinds.iter().map(|kind| Table::new(&kind.prefix, &kind.samples)).collect::<Vec<_>>().into();
        Ok(desk)
    }

    fn parts(&self, position: usize) -> (usize, &Operation) {
        (position / self.operations.len(), &self.operations[position % self.operations.len()])
    }

    fn name(&self, position: usize) -> String {
        let (kind, operation) = self.parts(position);
        format!("{}.{}", self.kinds[kind].name, operation.name)
    }

    fn input_schema(&self, position: usize) -> Value {
        let (kind, operation) = self.parts(position);
        let kind = &self.kinds[kind];
        let names = operation
            .takes
            .iter()
            .flat_map(|name| if name == "*" { &kind.fields[..] } else { std::slice::from_ref(name) });
        let mut schema =
            json!({"type": "object", "properties": {}, "required": operation.requires, "additionalProperties": false});
        for name in names {
            schema["properties"][name] = self.fields.get(name).cloned().unwrap_or_default();
        }
        if let Some(number) = schema["properties"].get_mut("number") {
            number["description"] = format!("The {}'s number, such as {}0000001.", kind.noun, kind.prefix).into();
        }
        schema
    }
}

impl Demo for Helpdesk {
    const NAME: &str = "helpdesk";
    const INSTRUCTIONS: &str = "Tools are named KIND.OPERATION. Start with incident.list, then pass a record's \
        number to the other operations. Records live in memory until the server ends.";

    fn tool_count(&self) -> usize {
        self.kinds.len() * self.operations.len()
    }

    fn tool(&self, position: usize) -> Value {
        let (kind, operation) = self.parts(position);
        let kind = &self.kinds[kind];
        let mut tool = json!({
            "name": self.name(position),
            "description": operation.description.replace("{}", &kind.noun),
            "annotations": operation.annotations,
            "_meta": {"tags": [kind.tag]},
        });
        tool["inputSchema"] = self.input_schema(position);
        if operation.returns_record {
            tool["outputSchema"] = self.record.clone();
        }
        tool
    }

    fn call(&self, call: &Call) -> Result<Value, Stop> {
        let position = (0..self.tool_count()).find(|position| self.name(*position) == call.name());
        let position = position.ok_or_else(|| Stop::unknown_tool(call.name()))?;
        let (kind, operation) = self.parts(position);
        let arguments = call.arguments().as_object().cloned().unwrap_or_default();
        if let Err(error) = jsonschema::validate(&self.input_schema(position), &arguments.clone().into()) {
            return Ok(error_result(&format!("Invalid arguments: {error}")));
        }
        call.log("info", &format!("running {}", call.name()));
        let outcome = self.tables.lock()[kind].apply(&operation.name, arguments);
        Ok(outcome.map_or_else(|refusal| error_result(&refusal), structured_result))
    }
}
