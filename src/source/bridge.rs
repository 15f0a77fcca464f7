//! Kyndryl's Bridge gateway: an HTTP server with a key exchange, routing headers and no handshake, and its own errors.

use std::sync::Arc;

use super::{Connecting, Later, Line, Source, Tools};
use crate::catalog::Tool;
use crate::config::Extras;
use crate::diagnose::{Diagnosis, Failure, Snag, bridge};
use crate::json::{Index, Type};
use crate::mcp::{Block, Client, Control, Recipe, ServerInfo, ToolResult};
use crate::monitor::Reporter;
use crate::transport::{Endpoint, JSON, below};

const TOKEN_PATH: &str = "/api/iam/v4/identity/token";

pub struct Bridge {
    client: Client,
    extras: Extras,
    reporter: Reporter,
    /// Settings that calls need, though a list does not: tools are looked up before a deployment is registered.
    lacking: Vec<&'static str>,
}

/// Whether an address has the documented form.
pub fn is_likely(endpoint: &Endpoint) -> bool {
    let Endpoint::Http(address) = endpoint else { return false };
    let url = &address.url;
    url.host_str().is_some_and(|host| host.ends_with(".bridge.kyndryl.com"))
        || (url.path().contains("/kaif/") && url.path().contains("/mcp"))
}

/// The rows of the guide's error table that have no words of their own to be known by.
fn explained(failure: Failure) -> Failure {
    let (why, fix) = match failure.cause() {
        Failure::Http { body, .. } if bridge::by_words(body).is_some() => return failure,
        Failure::Http { status: 401, .. } => bridge::UNAUTHORIZED,
        Failure::Http { status: 403, .. } => bridge::WRONG_DEPLOYMENT,
        Failure::Network { snag: Snag::Refused | Snag::Unreachable, url, .. } if !url.ends_with(TOKEN_PATH) => {
            bridge::UNREACHABLE
        }
        _ => return failure,
    };
    let diagnosis = failure.diagnosis();
    let cause =
        if matches!(failure.cause(), Failure::Network { .. }) { format!("{}. ", diagnosis.why) } else { String::new() };
    failure.explained(Diagnosis { why: cause + why, fix: fix.into(), ..diagnosis })
}

fn is_empty(result: &ToolResult) -> bool {
    let is_void = |json: &bytes::Bytes| {
        let Ok(index) = Index::shallow(json.clone(), 1) else { return json.trim_ascii().is_empty() };
        let data = index.root().get("data").unwrap_or(index.root());
        data.kind() == Type::Null
            || matches!(&*crate::json::compact(&data.raw()[..data.raw().len().min(64)]), "[]" | "{}")
    };
    !result.is_error
        && result.structured.iter().all(is_void)
        && result.blocks.iter().all(|block| matches!(block, Block::Text(text) if is_void(text)))
}

impl Bridge {
    pub async fn connect(how: Connecting<'_>) -> Result<Bridge, Failure> {
        let extras = how.extras;
        let mut address = how.address(how.url_in("host")?.map(|host| below(&host, TOKEN_PATH)))?;
        if address.key_exchange.is_none() && extras.get("api_key").is_some() {
            let fix = "Set host to the platform's address, as in KAIF_HOST.";
            return Err(Failure::unusable("There is no host to exchange api_key at", fix));
        }
        address.suggest_header("accept", JSON);
        address.suggest_header("x-route-version", extras.get("route_version").unwrap_or("v3"));
        extras.get("deployment").inspect(|name| address.suggest_header("x-instance-id", name));
        extras.get("tenant_id").or(extras.get("account_id")).inspect(|id| address.suggest_query("tenant_id", id));
        extras.get("account_id").inspect(|id| address.suggest_query("account_id", id));
        let needs =
            [("deployment", address.has_header("x-instance-id")), ("account_id", address.has_query("account_id"))];
        let lacking = needs.into_iter().filter(|(_, is_there)| !is_there).map(|(setting, _)| setting).collect();
        let mut client = how.client(Some(address), false).await.map_err(explained)?;
        client.info.why_missing = Some(bridge::NOT_ALLOWED.1);
        client.info.facts.extend(extras.get("deployment").map(|name| ("Deployment", name.into())));
        Ok(Bridge { client, extras: extras.clone(), reporter: how.reporter.clone(), lacking })
    }

    /// Nothing is added to what the user gave. Only the errors and the groups are Bridge's.
    pub async fn by_plain_url(how: Connecting<'_>) -> Result<Bridge, Failure> {
        let client = how.client(None, how.extras.get("handshake") != Some("false")).await.map_err(explained)?;
        Ok(Bridge { client, extras: Extras::default(), reporter: how.reporter.clone(), lacking: Vec::new() })
    }

    /// A tool's name starts with its backing server's.
    fn grouped(&self, tool: Arc<Tool>) -> Arc<Tool> {
        let Some((prefix, _)) = tool.name.split_once('_').filter(|(prefix, _)| !prefix.is_empty()) else { return tool };
        let group = self.extras.get(&format!("groups.{prefix}")).map_or_else(|| format!("{prefix}-mcp"), String::from);
        Arc::new((*tool).clone().in_group(&group, prefix))
    }
}

impl Source for Bridge {
    fn info(&self) -> &ServerInfo {
        &self.client.info
    }

    fn list(&self) -> Later<'_, Tools> {
        Box::pin(async {
            let tools = self.client.list_tools().await.map_err(explained)?;
            if tools.is_empty() {
                let (why, fix) = bridge::WRONG_DEPLOYMENT;
                self.reporter.warn(Diagnosis::new("Bridge lists no tool", why, fix));
            }
            Ok(tools.into_iter().map(|tool| self.grouped(tool)).collect())
        })
    }

    fn preview(&self, tool: &Tool, arguments: &str) -> Result<String, Failure> {
        self.client.preview(tool, arguments)
    }

    fn call<'a>(&'a self, tool: &'a Tool, arguments: &'a str, control: &'a Control) -> Later<'a, ToolResult> {
        Box::pin(async {
            if !self.lacking.is_empty() {
                let what = format!("Bridge routes a call by {}, so nothing was sent", self.lacking.join(" and "));
                return Err(Failure::unusable(what, "Set that in the server's entry."));
            }
            let mut result = self.client.call_tool(tool, arguments, control).await.map_err(explained)?;
            if is_empty(&result) {
                let mut remarks = result.remarks.clone();
                remarks.facts.push((
                    "empty".into(),
                    format!("If there should be data: {} {}", bridge::WRONG_DEPLOYMENT.0, bridge::WRONG_DEPLOYMENT.1),
                ));
                result = result.with_remarks(&remarks);
            }
            Ok(result)
        })
    }

    fn recipe(&self, tool: &Tool, arguments: &str) -> Result<Recipe, String> {
        Source::recipe(&self.client, tool, arguments)
    }

    fn line(&self) -> &dyn Line {
        &self.client
    }
}
