//! A toolset that Gram hosts: read through the management API, which alone has its URNs, tags and confirmations, and
//! called through its MCP endpoint.

mod api;
mod merge;
mod sync;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Map, Value, json};

pub use merge::Direction;
pub use sync::Plan;

use super::{Connecting, Later, Line, Source, Tools};
use crate::catalog::{Confirm, Provenance, Tool};
use crate::diagnose::{Diagnosis, Failure};
use crate::json::ObjectWriter;
use crate::mcp::{Client, Control, Recipe, Revision, ServerInfo, ToolResult};
use crate::monitor::Reporter;
use crate::transport::{Address, Endpoint, Web, below};
use crate::{config, json as text_json};
use api::Api;

const HOSTED: &str = "https://app.getgram.ai";
const HINTS: [(&str, &str); 5] = [
    ("title", "title"),
    ("read_only_hint", "readOnlyHint"),
    ("destructive_hint", "destructiveHint"),
    ("idempotent_hint", "idempotentHint"),
    ("open_world_hint", "openWorldHint"),
];

pub struct Gram {
    api: Api,
    /// Variations can be edited even where the endpoint is off, or refuses the key.
    client: Result<Client, Failure>,
    info: ServerInfo,
    reporter: Reporter,
    /// Holds what was last agreed with Gram.
    agreement_file: PathBuf,
    /// By a tool's source name, the name that it answers to now.
    wire_names: Mutex<HashMap<String, String>>,
    first: Mutex<Option<Value>>,
}

/// Each tool is wrapped in one key, which names its kind.
fn definitions(toolset: &Value) -> impl Iterator<Item = &Value> {
    let inner = toolset["tools"].as_array().into_iter().flatten().filter_map(Value::as_object).flat_map(Map::values);
    inner.filter(|definition| definition["tool_urn"].is_string())
}

/// As it was before Gram's variation.
fn source_value<'a>(definition: &'a Value, key: &str) -> Option<&'a str> {
    definition.get("canonical").filter(|values| values.is_object()).unwrap_or(definition)[key].as_str()
}

impl Gram {
    pub async fn connect(how: Connecting<'_>) -> Result<Gram, Failure> {
        let needed = |key: &str| {
            how.extras.get(key).ok_or_else(|| Failure::unusable(format!("There is no {key}"), "Set it in the entry."))
        };
        let (Endpoint::Http(own), Ok(hosted)) = (how.endpoint, HOSTED.parse()) else {
            return Err(Failure::Disconnected);
        };
        let (own, key) =
            (if own.has_url() { own.clone() } else { Address { url: hosted, ..own.clone() } }, needed("api_key")?);
        let mut managing = own.clone();
        managing.suggest_header("gram-key", key);
        how.extras.get("project").inspect(|project| managing.suggest_header("gram-project", project));
        let api = Api {
            web: Web::new(&managing, how.reporter)?,
            toolset: needed("toolset")?.into(),
            patience: how.settings.connect_timeout,
        };
        let toolset = api.toolset().await?;

        let slug = toolset["mcp_slug"].as_str().unwrap_or(&api.toolset);
        let url = how
            .url_in("mcp_url")?
            .unwrap_or_else(|| below(&own.url, &format!("/mcp/{}", crate::text::percent_encoded(slug))));
        let mut calling = Address { url, ..own.clone() };
        calling.suggest_header("authorization", &format!("Bearer {}", how.extras.get("mcp_key").unwrap_or(key)));
        how.extras.get("environment").inspect(|name| calling.suggest_header("gram-environment", name));
        let client = how.client(Some(calling), true).await.map_err(|failure| {
            let diagnosis = failure.diagnosis();
            let fix = "Check that its MCP server is on. A private one takes a key with the consumer or chat scope, as mcp_key.".into();
            failure.explained(Diagnosis { fix, ..diagnosis.about("The toolset cannot be called") })
        });
        client.as_ref().err().inspect(|failure| how.reporter.warn(failure.diagnosis()));

        let known = client.as_ref().map_or(ServerInfo::without_handshake(Revision::REST), |client| client.info.clone());
        let info =
            ServerInfo { facts: vec![("Toolset", toolset["name"].as_str().unwrap_or(&api.toolset).into())], ..known };
        let file = how.entry.origin().file.as_ref().map(|file| file.to_string_lossy());
        let place = config::digest(&json!([own.url.as_str(), how.extras.get("project"), api.toolset, file]));
        let agreement_file = how.data_folder.join("gram").join(format!("{place}.json"));
        Ok(Gram {
            api,
            client,
            info,
            reporter: how.reporter.clone(),
            agreement_file,
            wire_names: Mutex::default(),
            first: Some(toolset).into(),
        })
    }

    /// Gram's own, except for a proxied MCP tool: that kind of URN names one of our entries.
    fn local_urn(&self, urn: &str) -> String {
        let proxied = urn.strip_prefix("tools:externalmcp:");
        proxied
            .map_or(urn.into(), |rest| Tool::urn_of("externalmcp", &self.reporter.server, &rest.replacen(':', "--", 1)))
    }

    /// The reverse, and none for a tool of another of our MCP servers.
    fn true_urn(&self, urn: &str) -> Option<String> {
        if !urn.starts_with("tools:externalmcp:") {
            return Some(urn.into());
        }
        let (source, name) = crate::catalog::name_within(urn, &self.reporter.server)?.split_once("--")?;
        Some(Tool::urn_of("externalmcp", source, name))
    }

    fn tool(&self, definition: &Value) -> Option<Tool> {
        let urn = self.local_urn(definition["tool_urn"].as_str()?);
        let name = if urn.starts_with("tools:externalmcp:") {
            urn.splitn(4, ':').last()
        } else {
            source_value(definition, "name")
        }?;
        // Gram does not say what a varied hint was before.
        let is_source = |(theirs, _): &&(&str, &str)| {
            !definition["annotations"][theirs].is_null() && definition["variation"][theirs].is_null()
        };
        let hints: Map<_, _> = HINTS
            .iter()
            .filter(is_source)
            .map(|(theirs, ours)| (ours.to_string(), definition["annotations"][theirs].clone()))
            .collect();
        let schema = definition["schema"]
            .as_str()
            .filter(|schema| text_json::check(schema).is_ok())
            .unwrap_or(r#"{"type":"object"}"#);
        let object = ObjectWriter::default()
            .text("name", name)
            .optional("description", source_value(definition, "description").map(text_json::quote).as_deref())
            .raw("inputSchema", schema)
            .raw("annotations", &Value::from(hints).to_string())
            .optional("tags", definition.get("tags").map(Value::to_string).as_deref());
        let wire_name = definition["name"]
            .as_str()
            .filter(|_| !urn.starts_with("tools:externalmcp:") || definition["variation"]["name"].is_string());
        self.wire_names.lock().insert(name.into(), wire_name.unwrap_or(name).into());
        // Gram leaves asking to its client, so these hold whether or not they have been pulled.
        let confirm = definition["confirm"].as_str().filter(|word| !word.is_empty()).map(Confirm::named);
        let confirm_prompt = definition["confirm_prompt"].as_str().filter(|text| !text.is_empty()).map(String::from);
        let tool = Tool::of_definition(&self.reporter.server, object.finish())?;
        Some(tool.with_provenance(Provenance { urn, confirm, confirm_prompt, ..Provenance::default() }))
    }

    /// The client, and `tool` under the only name that Gram answers to.
    fn hosted(&self, tool: &Tool) -> Result<(&Client, Tool), Failure> {
        let mut hosted = tool.clone();
        hosted.name = self.wire_names.lock().get(&tool.name).cloned().unwrap_or(hosted.name);
        Ok((self.client.as_ref().map_err(Clone::clone)?, hosted))
    }
}

impl Source for Gram {
    fn info(&self) -> &ServerInfo {
        &self.info
    }

    fn list(&self) -> Later<'_, Tools> {
        Box::pin(async {
            let first = self.first.lock().take();
            let toolset = if let Some(first) = first { first } else { self.api.toolset().await? };
            let (proxies, plain): (Vec<_>, Vec<_>) =
                definitions(&toolset).partition(|definition| definition["type"] == "proxy");
            for urn in proxies.iter().filter_map(|proxy| proxy["tool_urn"].as_str()) {
                let why = "It stands for a whole server, whose tools only the MCP endpoint lists.";
                self.reporter.warn(Diagnosis::new(
                    format!("{urn} is left out"),
                    why,
                    "Add that endpoint as a server of its own.",
                ));
            }
            let (mut sources, mut served) = (HashSet::new(), HashSet::new());
            let is_first = |definition: &&Value| {
                // Of two with one served name, Gram would run the first.
                let is_first = served.insert(definition["name"].to_string())
                    && sources.insert(source_value(definition, "name").map(String::from));
                (!is_first).then(|| {
                    self.reporter.warn(Diagnosis::new(
                        format!("{} is left out", definition["tool_urn"]),
                        "An earlier tool has its name.",
                        "",
                    ))
                });
                is_first
            };
            Ok(plain
                .into_iter()
                .filter(is_first)
                .filter_map(|definition| self.tool(definition))
                .map(Arc::new)
                .collect())
        })
    }

    fn preview(&self, tool: &Tool, arguments: &str) -> Result<String, Failure> {
        self.hosted(tool).and_then(|(client, tool)| client.preview(&tool, arguments))
    }

    fn call<'a>(&'a self, tool: &'a Tool, arguments: &'a str, control: &'a Control) -> Later<'a, ToolResult> {
        Box::pin(async {
            let (client, tool) = self.hosted(tool)?;
            client.call_tool(&tool, arguments, control).await
        })
    }

    fn recipe(&self, tool: &Tool, arguments: &str) -> Result<Recipe, String> {
        self.hosted(tool)
            .map_err(|failure| failure.diagnosis().what)
            .and_then(|(client, tool)| client.recipe(&tool, arguments))
    }

    fn gram(&self) -> Option<&Gram> {
        Some(self)
    }

    fn line(&self) -> &dyn Line {
        self.client.as_ref().map_or(&super::NoLine, |client| client)
    }
}
