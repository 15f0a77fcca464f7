//! Tools for other programs and for people.

use std::sync::Arc;

use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::json;

use crate::catalog::Tool;
use crate::form::{self, Schema};
use crate::{json, text};

const MARKDOWN_START: &str = "# Tools\n<!-- Exported by mcp-loupe -->\n";

/// Each server with its tools, in the order in which they first appear.
fn by_server(tools: &[Arc<Tool>]) -> Vec<(&str, Vec<&Tool>)> {
    let groups = crate::catalog::group(tools, &(0..tools.len()).collect::<Vec<_>>(), crate::catalog::Grouping::Server);
    groups
        .into_iter()
        .map(|group| (tools[group.members[0]].group(), group.members.iter().map(|at| &*tools[*at]).collect()))
        .collect()
}

fn source_names<'a>(tools: &[&'a Tool]) -> Vec<&'a str> {
    tools.iter().map(|tool| tool.source().name.as_str()).collect()
}

/// The registration block of an agent catalog. It names the source's tools, since no variation reaches that gateway.
pub fn catalog(tools: &[Arc<Tool>]) -> String {
    let servers: Vec<_> = by_server(tools)
        .iter()
        .map(|(server, tools)| json!({"name": server, "operations": source_names(tools)}))
        .collect();
    format!("{:#}\n", json!({"tools": servers}))
}

/// `registration` with only its `tools` block changed. Comments stay with the operations that stay.
pub fn update_catalog(registration: &str, tools: &[Arc<Tool>]) -> Result<String, String> {
    let root =
        CstRootNode::parse(registration, &Default::default()).map_err(|error| format!("it is not JSON: {error}"))?;
    if is_earlier_export(registration.as_bytes()) {
        return Err("it holds an export in another format".into());
    }
    let list_in = |object: CstObject, key| object.array_value_or_create(key).ok_or(format!("its {key} is not a list"));
    let block = list_in(root.object_value().ok_or("it is not a JSON object")?, "tools")?;
    let text_of = |node: &CstNode| node.as_string_lit()?.decoded_value().ok();
    let name_of = |entry: &CstNode| text_of(&entry.as_object()?.get("name")?.value()?);
    let keep_only = |list: &CstArray, names: &[&str], name_of: &dyn Fn(&CstNode) -> Option<String>| {
        let is_wanted = |item: &CstNode| name_of(item).is_some_and(|name| names.contains(&name.as_str()));
        list.elements().into_iter().filter(|item| !is_wanted(item)).for_each(CstNode::remove);
    };
    let servers = by_server(tools);
    keep_only(&block, &servers.iter().map(|(server, _)| *server).collect::<Vec<_>>(), &name_of);
    for (server, tools) in servers {
        let entry = block.elements().into_iter().find(|entry| name_of(entry).as_deref() == Some(server));
        let entry = entry.unwrap_or_else(|| block.append(CstInputValue::Object(vec![("name".into(), server.into())])));
        let operations = list_in(entry.as_object().ok_or("an entry of tools is not an object")?, "operations")?;
        let wanted = source_names(&tools);
        keep_only(&operations, &wanted, &text_of);
        let present: Vec<_> = operations.elements().iter().filter_map(text_of).collect();
        wanted
            .into_iter()
            .filter(|name| !present.iter().any(|had| had == name))
            .for_each(|name| _ = operations.append(name.into()));
    }
    Ok(root.to_string())
}

/// Full definitions, as `tools --json` gives them.
pub fn raw(tools: &[Arc<Tool>]) -> String {
    let objects: Vec<_> = tools.iter().map(|tool| tool.exported()).collect();
    json::pretty(format!(r#"{{"tools":[{}]}}"#, objects.join(",")).as_bytes()) + "\n"
}

/// Whether `file` came from [`raw`] or [`markdown`], and so may be replaced.
pub fn is_earlier_export(file: &[u8]) -> bool {
    let is_raw = |document: serde_json::Map<_, _>| {
        (document.len() == 1 && document.get("tools").is_some_and(|tools| tools[0]["urn"].is_string()))
            || document.get("info").is_some_and(|info| info["title"] == super::overlay::TITLE)
    };
    file.starts_with(MARKDOWN_START.as_bytes()) || serde_json::from_slice(file).is_ok_and(is_raw)
}

/// A server's text, on one line, that Markdown shows as it is.
fn escaped(text: &str) -> String {
    let text = text::flowing(text, usize::MAX);
    let mut out = String::new();
    for (at, c) in text::visible(&text).char_indices() {
        let starts_block = matches!(c, '-' | '+' | '=' | '.' | ')')
            && text.get(..at).is_some_and(|before| before.bytes().all(|byte| byte.is_ascii_digit()));
        out.extend((starts_block || "\\`*_[]<>|#&~!$".contains(c)).then_some('\\').into_iter().chain([c]));
    }
    out
}

pub fn markdown(tools: &[Arc<Tool>]) -> String {
    let mut page = String::from(MARKDOWN_START);
    for (server, tools) in by_server(tools) {
        page += &format!("\n## {}\n", escaped(server));
        for tool in tools {
            page += &format!("\n### {}\n", escaped(&tool.name));
            page.extend(tool.title().map(|title| format!("\n**{}**\n", escaped(&title))));
            page.extend(
                tool.description()
                    .lines()
                    .filter(|line| !line.trim().is_empty())
                    .map(|line| format!("\n{}\n", escaped(line))),
            );
            let tags = tool.tags().into_iter().map(|tag| format!("#{tag}"));
            let marks: Vec<_> = tool.hints().words().into_iter().map(String::from).chain(tags).collect();
            page.extend((!marks.is_empty()).then(|| format!("\n*{}*\n", escaped(&marks.join(" · ")))));
            page += &table("Argument", &Schema::of_arguments(&tool.input_schema));
            page.extend(tool.output_schema.as_ref().map(|schema| table("Result", &Schema::of_value(schema))));
        }
    }
    page
}

fn table(heading: &str, schema: &Schema) -> String {
    let row = |row: form::OutlineRow| {
        let notes: Vec<_> = row.description.into_iter().chain(row.facts).collect();
        let name = "&emsp;".repeat(row.depth) + &escaped(&row.label);
        format!(
            "| {name} | {} | {} | {} |\n",
            escaped(&row.kind),
            if row.required { "yes" } else { "" },
            escaped(&notes.join(" · "))
        )
    };
    let rows: String = form::outline(schema.field()).into_iter().map(row).collect();
    if rows.is_empty() { rows } else { format!("\n| {heading} | Type | Required | Notes |\n|---|---|---|---|\n{rows}") }
}
