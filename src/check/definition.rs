//! Checking a tool's name and description, and a server as a whole.

use std::sync::Arc;

use super::{Finding, Mode, Rule, rules, schema};
use crate::catalog::Tool;
use crate::catalog::variation::name_fault;
use crate::diagnose::{Breach, Problem};
use crate::json::{Index, Json, Type};
use crate::mcp::ServerInfo;
use crate::text;

const MOST_TOOLS: usize = 80;
const MEMBER_TYPES: [(&str, Type, &str); 10] = [
    ("/title", Type::String, "a string"),
    ("/description", Type::String, "a string"),
    ("/icons", Type::Array, "a list"),
    ("/_meta", Type::Object, "an object"),
    ("/annotations", Type::Object, "an object"),
    ("/annotations/title", Type::String, "a string"),
    ("/annotations/readOnlyHint", Type::Boolean, "a boolean"),
    ("/annotations/destructiveHint", Type::Boolean, "a boolean"),
    ("/annotations/idempotentHint", Type::Boolean, "a boolean"),
    ("/annotations/openWorldHint", Type::Boolean, "a boolean"),
];

/// The hosts' rules that a well-formed name breaks. `server` is what the host calls the server.
pub fn of_name(name: &str, server: &str) -> impl Iterator<Item = &'static Rule> + use<> {
    let rules = [
        (name.contains('.'), &rules::NAME_DOT),
        (name.starts_with(|c: char| !c.is_ascii_alphabetic() && c != '_'), &rules::NAME_START),
        (name.len() > 64, &rules::NAME_LENGTH),
        (name.len() <= 64 && name.len() + server.len() + "mcp____".len() > 64, &rules::NAME_PREFIXED),
        (name.contains(|c: char| c.is_ascii_uppercase()), &rules::NAME_CAPITALS),
    ];
    rules.into_iter().filter(|(is_broken, _)| *is_broken).map(|(_, rule)| rule)
}

pub fn of_description(description: &str) -> Option<&'static Rule> {
    match description.chars().count() {
        2_049.. => Some(&rules::DESCRIPTION_CUT),
        1_025.. => Some(&rules::DESCRIPTION_LONG),
        _ => None,
    }
}

fn mistyped_members(tool: &Tool) -> Vec<Finding> {
    let Ok(definition) = Index::shallow(tool.raw.clone(), 2) else { return Vec::new() };
    let mistyped = |(path, wanted, words): (&str, Type, &str)| {
        let member = path.split('/').skip(1).try_fold(definition.root(), Json::get)?;
        let detail = format!("{} is not {words}", text::excerpt_bytes(member.raw(), 40));
        (member.kind() != wanted).then(|| Finding::new(&rules::MEMBER_TYPE, tool, path, detail))
    };
    MEMBER_TYPES.into_iter().filter_map(mistyped).collect()
}

/// With its variation applied, since that is what an agent is given.
pub fn of_tool(tool: &Tool, modes: &[Mode]) -> Vec<Finding> {
    if tool.sort != crate::catalog::Sort::Tool {
        return Vec::new();
    }
    let mut findings: Vec<_> = match name_fault(&tool.name) {
        Some(fault) => vec![Finding::new(&rules::NAME, tool, "/name", fault)],
        None => of_name(&tool.name, &tool.server).map(|rule| Finding::new(rule, tool, "/name", "")).collect(),
    };
    let description = tool.description();
    let length = || text::counted(description.chars().count(), "character");
    findings.extend(description.trim().is_empty().then(|| Finding::new(&rules::DESCRIPTION, tool, "/description", "")));
    findings.extend(of_description(&description).map(|rule| Finding::new(rule, tool, "/description", length())));
    findings.extend(mistyped_members(tool));
    findings.extend(schema::check(tool));
    findings.retain(|finding| finding.rule.mode.is_none_or(|mode| modes.contains(&mode)));
    findings
}

/// What concerns no one tool. `count` is the number of its tools, and `problems` are those seen on the wire.
pub fn of_server(server: &str, info: Option<&ServerInfo>, count: usize, problems: &[Problem]) -> Vec<Finding> {
    let server: Arc<str> = server.into();
    let finding = |rule, path: &str, detail: String| Finding {
        rule,
        server: server.clone(),
        tool: String::new(),
        path: path.into(),
        detail,
        own_fix: None,
    };
    let mut findings = Vec::new();
    for Problem { breach, diagnosis, count, .. } in problems.iter().filter(|problem| problem.server == server) {
        match breach {
            Some(Breach::RepeatedName) => {
                let repeated = |name: &str| Finding {
                    tool: name.into(),
                    ..finding(&rules::DUPLICATE_NAME, "/name", String::new())
                };
                findings.extend(diagnosis.evidence.split(", ").map(repeated));
            }
            Some(Breach::Protocol) => {
                let times = if *count > 1 { format!(" ({count} times)") } else { String::new() };
                let evidence = Some(text::flowing(&diagnosis.evidence, 100)).filter(|evidence| !evidence.is_empty());
                let detail = format!("{}{times}: {}", diagnosis.what, evidence.unwrap_or(diagnosis.why.clone()));
                findings
                    .push(Finding { own_fix: Some(diagnosis.fix.clone()), ..finding(&rules::PROTOCOL, "", detail) });
            }
            // The tool's own check says more.
            Some(Breach::Schema) | None => {}
        }
    }
    let instructions = info.and_then(|info| info.instructions.as_deref()).unwrap_or_default();
    if of_description(instructions) == Some(&rules::DESCRIPTION_CUT) {
        let length = text::counted(instructions.chars().count(), "character");
        findings.push(finding(&rules::DESCRIPTION_CUT, "/instructions", length));
    }
    findings.extend((count > MOST_TOOLS).then(|| finding(&rules::TOOL_COUNT, "", text::counted(count, "tool"))));
    findings
}
