//! The help desk's records, in memory.

use serde_json::{Map, Value, json};

pub struct Table {
    prefix: String,
    created: usize,
    records: Vec<Value>,
}

impl Table {
    pub fn new(prefix: &str, summaries: &[String]) -> Table {
        let mut table = Table { prefix: prefix.into(), created: 0, records: Vec::new() };
        for summary in summaries {
            table.create(Map::from_iter([("summary".to_owned(), summary.as_str().into())]));
        }
        table
    }

    fn create(&mut self, fields: Map<String, Value>) -> Value {
        self.created += 1;
        let mut record = json!({"number": format!("{}{:07}", self.prefix, self.created), "state": "open"});
        fields.into_iter().for_each(|(name, value)| record[name] = value);
        record["notes"] = json!([]);
        self.records.push(record.clone());
        record
    }

    /// Runs an operation on arguments that fit its schema.
    pub fn apply(&mut self, operation: &str, arguments: Map<String, Value>) -> Result<Value, String> {
        let text = |name: &str| arguments.get(name).and_then(Value::as_str);
        let words = text("query").unwrap_or_default().to_lowercase();
        let matching = self.records.iter().filter(|record| {
            let content = record.to_string().to_lowercase();
            text("state").is_none_or(|state| record["state"] == state)
                && words.split_whitespace().all(|word| content.contains(word))
        });
        let limit = arguments.get("limit").and_then(Value::as_u64).unwrap_or(20) as usize;
        match operation {
            "list" | "search" => Ok(json!({"records": matching.take(limit).collect::<Vec<_>>()})),
            "count" => Ok(json!({"count": matching.count()})),
            "create" => Ok(self.create(arguments)),
            _ => {
                let number = text("number").unwrap_or_default();
                let place = self.records.iter().position(|record| record["number"] == number);
                self.apply_to(place.ok_or_else(|| format!("There is no record {number}."))?, operation, arguments)
            }
        }
    }

    fn apply_to(&mut self, place: usize, operation: &str, mut arguments: Map<String, Value>) -> Result<Value, String> {
        arguments.shift_remove("number");
        let record = &mut self.records[place];
        let state = if operation == "close" { "closed" } else { "open" };
        match operation {
            "delete" => return Ok(self.records.remove(place)),
            "note.list" => return Ok(json!({"notes": record["notes"]})),
            "note.create" => {
                record["notes"].as_array_mut().into_iter().for_each(|notes| notes.push(arguments.clone().into()));
                return Ok(record.clone());
            }
            "close" | "reopen" if record["state"] == state => return Err(format!("It is {state} already.")),
            "close" | "reopen" => record["state"] = state.into(),
            _ => {}
        }
        arguments.into_iter().for_each(|(name, value)| record[name] = value);
        Ok(record.clone())
    }
}
