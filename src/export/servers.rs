//! Server definitions for other hosts. Variables stay variables, and literal credentials become variables.

use std::path::Path;

use serde_json::{Map, Value, json};
use url::form_urlencoded::byte_serialize;

use super::Export;
use crate::config::{Connection, Definition, Entry, Kind, Part, Template, variable_name};

/// Hive's `mcp_servers.json`, in its list shape.
pub fn hive(entries: &[Entry]) -> Export {
    let mut notes = Vec::new();
    let mut servers = Vec::new();
    for (name, definition) in shareable(entries, Kind::Hive, &mut notes) {
        let mut server =
            Map::from_iter([("name".into(), json!(name)), ("transport".into(), json!(definition.transport()))]);
        server.extend(connection(&definition));
        server.extend(definition.description.as_ref().map(|description| ("description".into(), json!(description))));
        servers.push(server);
        if !definition.placeholders().is_empty() {
            notes.push(format!("{name}: Hive does not fill variables, so fill them in before it reads the file"));
        }
        if definition.transport() == "http" && definition.kind != Kind::Hive {
            notes.push(format!("{name}: Hive posts to <url>/mcp/v1 with no handshake, and will probably not reach a Streamable HTTP server"));
        }
    }
    finish("servers", json!(servers), notes)
}

/// The `mcpServers` shape that most hosts read.
pub fn mcp_json(entries: &[Entry]) -> Export {
    let mut notes = Vec::new();
    let server = |(name, definition): (String, Definition)| {
        (
            name,
            [("type".to_owned(), json!(definition.transport()))]
                .into_iter()
                .chain(connection(&definition))
                .collect::<Value>(),
        )
    };
    let servers = shareable(entries, Kind::Mcp, &mut notes).into_iter().map(server).collect();
    finish("mcpServers", servers, notes)
}

fn finish(top_key: &'static str, servers: Value, notes: Vec<String>) -> Export {
    Export { text: format!("{:#}\n", json!({top_key: servers})), notes, top_key }
}

/// `native` is the kind that the format can hold beside plain MCP.
fn shareable(entries: &[Entry], native: Kind, notes: &mut Vec<String>) -> Vec<(String, Definition)> {
    let (mut shared, mut taken) = (Vec::new(), Vec::new());
    for (name, definition) in entries.iter().filter_map(|entry| Some((&entry.name, entry.definition.as_ref().ok()?))) {
        // Hive's files often name a server that is plain MCP after all.
        let (optional, needed): (Vec<_>, Vec<_>) = definition
            .extras
            .iter()
            .partition(|(key, _)| ["oauth.", "roots.", "prefer_tasks"].iter().any(|start| key.starts_with(start)));
        if !needed.is_empty() || ![Kind::Mcp, Kind::Hive].contains(&definition.kind) {
            notes.push(format!(
                "{name} is left out, as the format cannot say how to reach it; mcp-loupe serve can stand in front"
            ));
            continue;
        }
        notes.extend(
            (![Kind::Mcp, native].contains(&definition.kind))
                .then(|| format!("{name}: other hosts reach it only if its url is that of a Streamable HTTP server")),
        );
        notes.extend(optional.iter().map(|(key, _)| format!("{name}: the format has no {key}")));
        let (definition, literals) = Definition { extras: Vec::new(), ..definition.clone() }
            .rebased(Path::new("/"))
            .without_credentials(name, &taken);
        taken.extend(literals.clone());
        notes.extend(
            literals.iter().map(|literal| {
                format!("{name}: the credential in {} became ${{{}}}", literal.holder, literal.variable)
            }),
        );
        let definition = definition.map_parts(|part| {
            let variable = match part {
                Part::Input(id) => variable_name(id),
                Part::File(path) => variable_name(path.rsplit('/').next().unwrap_or(path)),
                _ => return part.clone(),
            };
            notes.push(format!("{name}: {part} became ${{{variable}}}"));
            Part::variable(&variable)
        });
        let fields = definition.fields();
        notes.extend(
            ["env_file", "ca_file"]
                .iter()
                .filter(|key| fields.contains_key(**key))
                .map(|key| format!("{name}: the format has no {key}")),
        );
        shared.push((name.clone(), definition));
    }
    shared
}

fn connection(definition: &Definition) -> Map<String, Value> {
    let text = |template: &Template| json!(template.to_string());
    let named = |named: &[(String, Template)]| {
        (!named.is_empty()).then(|| named.iter().map(|(name, value)| (name.clone(), text(value))).collect())
    };
    let fields = match &definition.connection {
        Connection::Stdio(stdio) => {
            vec![
                ("command", Some(text(&stdio.command))),
                ("args", Some(stdio.args.iter().map(text).collect())),
                ("env", named(&stdio.env)),
                ("cwd", stdio.cwd.as_ref().map(text)),
            ]
        }
        Connection::Remote(remote) => {
            let encoded = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
            let mut url = remote.url.to_string();
            for (name, value) in &remote.query {
                let value = value
                    .map(|part| if let Part::Text(text) = part { Part::Text(encoded(text)) } else { part.clone() });
                url += &format!("{}{}={value}", if url.contains('?') { '&' } else { '?' }, encoded(name));
            }
            vec![("url", Some(json!(url))), ("headers", named(&remote.headers))]
        }
    };
    fields.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}
