//! Finding what is wrong with tool definitions, without calling any.

mod compare;
mod definition;
mod report;
pub mod rules;
mod schema;

use std::sync::Arc;

pub use compare::{Baseline, ToolChange, changes};
pub use definition::{of_description, of_name, of_server, of_tool};
pub use report::{json, report, tally};
pub use rules::{Level, Mode, Rule};

use crate::catalog::Tool;
use crate::form::Schema;
use crate::mcp::ToolResult;

const SHOWN_MISMATCHES: usize = 5;

#[derive(Clone, Debug)]
pub struct Finding {
    pub rule: &'static Rule,
    pub server: Arc<str>,
    /// Empty if it is about the server.
    pub tool: String,
    /// A JSON pointer into the tool's definition.
    pub path: String,
    pub detail: String,
    /// Where the rule has no one fix for all its findings.
    pub own_fix: Option<String>,
}

impl Finding {
    /// The tool, with its server if `names_server`; or the server, if it is about no tool.
    pub fn subject(&self, names_server: bool) -> String {
        match &*self.tool {
            "" => self.server.to_string(),
            tool if names_server => format!("{}/{tool}", self.server),
            tool => tool.into(),
        }
    }

    fn new(rule: &'static Rule, tool: &Tool, path: &str, detail: impl Into<String>) -> Finding {
        let (server, tool) = (tool.server.clone(), tool.name.clone());
        Finding { rule, server, tool, path: path.into(), detail: detail.into(), own_fix: None }
    }
}

/// How a result breaks its tool's output schema. An error need not fit it.
pub fn result_warnings(tool: &Tool, result: &ToolResult) -> Vec<String> {
    let Some(schema) = tool.output_schema.as_ref().filter(|_| !result.is_error) else { return Vec::new() };
    let Some(structured) = &result.structured else {
        return vec!["The tool has an outputSchema, but the result has no structuredContent".into()];
    };
    let errors = Schema::of_value(schema).errors_in(&String::from_utf8_lossy(structured));
    let warning = |error: &crate::form::Issue| {
        let place = if error.path.is_root() { "structuredContent".into() } else { error.path.to_string() };
        format!("The result breaks its outputSchema: {place} {}", error.message)
    };
    let more = errors.len().checked_sub(SHOWN_MISMATCHES).filter(|more| *more > 0);
    errors.iter().take(SHOWN_MISMATCHES).map(warning).chain(more.map(|_| "It does so in more places".into())).collect()
}
