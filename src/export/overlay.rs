//! Variations as an OpenAPI Overlay that sets `x-gram`, so that they can live in the document itself.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use crate::catalog::Tool;
use crate::source::name_from_extension;

const KEYS: [(&str, &str); 4] =
    [("name", "name"), ("description", "description"), ("confirm", "confirm"), ("confirm_prompt", "confirmPrompt")];
pub const TITLE: &str = "Variations from mcp-loupe";

/// The varied tools that are operations, each with its method, its path and its variation's fields.
fn varied(tools: &[Arc<Tool>]) -> impl Iterator<Item = (&Tool, &(&'static str, String), Map<String, Value>)> {
    tools.iter().filter_map(|tool| Some((&**tool, tool.provenance()?.operation.as_ref()?, tool.variation()?.fields())))
}

pub fn overlay(tools: &[Arc<Tool>]) -> String {
    let action = |(tool, (method, path), fields): (&Tool, &(_, String), Map<String, Value>)| {
        let mut extension: Map<_, _> =
            KEYS.iter().filter_map(|(ours, theirs)| Some((theirs.to_string(), fields.get(*ours)?.clone()))).collect();
        let target = format!("$.paths[{}].{method}", crate::json::quote(path));
        (!extension.is_empty()).then(|| {
            for (key, value) in tool.provenance().iter().flat_map(|known| &known.hidden_by_gram) {
                extension.entry(*key).or_insert(value.as_str().into());
            }
            json!({"target": target, "update": {"x-gram": extension}})
        })
    };
    let actions: Vec<_> = varied(tools).filter_map(action).collect();
    format!("{:#}\n", json!({"overlay": "1.0.0", "info": {"title": TITLE, "version": "1"}, "actions": actions}))
}

/// What the overlay will not do as the variations do, or why there can be none.
pub fn remarks(tools: &[Arc<Tool>]) -> Result<Vec<String>, &'static str> {
    let first = varied(tools).find(|(_, _, fields)| KEYS.iter().any(|(ours, _)| fields.contains_key(*ours)));
    let (first, ..) = first.ok_or("No tool of an OpenAPI document has a varied name, description or confirmation")?;
    if varied(tools).any(|(tool, ..)| tool.server != first.server) {
        return Err("An overlay is for one document, and these tools are of several");
    }
    let remarks = |(tool, _, fields): (&Tool, _, Map<String, Value>)| {
        let renamed = fields
            .get("name")
            .and_then(Value::as_str)
            .map(name_from_extension)
            .filter(|name| *name != tool.source().name);
        let moved = renamed.map(|name| {
            format!(
                "{} will become {}, and variations keyed to the old URN will stop applying",
                tool.urn(),
                Tool::urn_of("http", &tool.server, &name)
            )
        });
        let lost: Vec<_> =
            fields.keys().map(String::as_str).filter(|key| KEYS.iter().all(|(ours, _)| ours != key)).collect();
        moved
            .into_iter()
            .chain((!lost.is_empty()).then(|| format!("{}: x-gram has no place for {}", tool.name, lost.join(", "))))
            .collect::<Vec<_>>()
    };
    Ok(varied(tools).flat_map(remarks).collect())
}
