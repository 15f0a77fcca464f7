//! A catalog behind meta-tools: a few MCP tools that search, describe and run the real operations, which are shown as
//! ordinary tools. No vendor's spelling is taken as known unless its source says so; `roles` and `fields` recognise them.

mod catalog;
mod fields;
mod journal;
mod report;
mod roles;
mod running;

use std::sync::Arc;

use super::{Connecting, Later, Line, Sought, Source, Tools};
use crate::catalog::Tool;
use crate::config::{Extras, Kind};
use crate::diagnose::{Diagnosis, Failure};
use crate::mcp::{Client, Control, Recipe, ServerInfo, Settings, ToolResult};
use crate::monitor::Reporter;
use crate::transport::{Address, Endpoint};
use crate::{config, text};
use fields::Reply;
use journal::Journal;
use roles::MetaTool;

const WHY_MISSING: &str = "ConvergeSense leaves a tool out if its binding is not ready, its contract has changed, \
    your grant lacks access, or the workspace's policy disables it. Its owner can see which.";

/// The names of the context, search, describe, run and job tools.
fn preset(kind: Kind) -> [&'static str; 5] {
    match kind {
        Kind::ConvergeSense => [
            "convergesense_get_context",
            "convergesense_search_tools",
            "convergesense_describe_tool",
            "convergesense_run_tool",
            "convergesense_get_job",
        ],
        Kind::GramDynamic => ["", "search_tools", "describe_tools", "execute_tool", ""],
        _ => ["get_context", "search_tools", "describe_tool", "run_tool", "get_job"],
    }
}

pub struct Meta {
    client: Arc<Client>,
    kind: Kind,
    info: ServerInfo,
    extras: Extras,
    settings: Settings,
    reporter: Reporter,
    search: MetaTool,
    describe: Option<MetaTool>,
    run: MetaTool,
    /// Without it, the run tool's answer is the operation's own.
    job: Option<MetaTool>,
    context: Option<Reply>,
    journal: Journal,
    known: parking_lot::Mutex<catalog::Known>,
}

/// What a key is good for: all that may choose a workspace. It leaves out credentials and the entry's name, which change
/// while the gateway stays.
fn place(endpoint: &Endpoint, extras: &Extras) -> serde_json::Value {
    let (mut settings, gateway) = match endpoint {
        Endpoint::Http(Address { url, headers, .. }) => {
            let host = url.host_str().filter(|_| !crate::transport::is_loopback(url));
            let settings: Vec<_> = url.query_pairs().into_owned().chain(headers.clone()).collect();
            (settings, serde_json::json!([host, url.port_or_known_default(), url.path().trim_end_matches('/')]))
        }
        Endpoint::Stdio(launch) => (
            Vec::new(),
            serde_json::json!([launch.program, launch.args, launch.cwd.as_ref().map(|cwd| cwd.to_string_lossy())]),
        ),
    };
    settings.extend(extras.0.iter().filter(|(key, _)| key.starts_with("fixed.")).cloned());
    settings.retain(|(name, _)| !crate::wire::is_credential_name(name));
    settings.sort();
    serde_json::json!([gateway, settings])
}

impl Meta {
    pub async fn connect(how: Connecting<'_>) -> Result<Meta, Failure> {
        let mut address = matches!(how.endpoint, Endpoint::Http(_)).then(|| how.address(None)).transpose()?;
        address
            .iter_mut()
            .filter(|_| how.kind == Kind::GramDynamic)
            .for_each(|address| address.suggest_header("gram-mode", "dynamic"));
        let client = Arc::new(how.client(address, true).await?);
        let outcome = Meta::set_up(client.clone(), how).await;
        if outcome.is_err() {
            client.close().await;
        }
        outcome
    }

    async fn set_up(client: Arc<Client>, how: Connecting<'_>) -> Result<Meta, Failure> {
        let (listed, [context, search, describe, run, job]) = (client.list_tools().await?, preset(how.kind));
        let needed = |role: &str, usual: &str| {
            let name = how.extras.name(role).unwrap_or(usual);
            listed.iter().find(|tool| tool.name == name).map(MetaTool::new).ok_or_else(|| missing(role, name, &listed))
        };
        let optional = |role: &str, usual: &str| match needed(role, usual) {
            Err(_) if how.kind != Kind::ConvergeSense && how.extras.name(role).is_none() => Ok(None),
            found => found.map(Some),
        };
        let (search, run) = (needed("search_tool", search)?, needed("run_tool", run)?);
        let (describe, job) = (optional("describe_tool", describe)?, optional("job_tool", job)?);
        let context = match optional("context_tool", context)? {
            Some(tool) => {
                let arguments = tool.arguments(Vec::new(), how.extras, &[]);
                Some(
                    Reply::of(&tool, client.call_tool(&tool.tool, &arguments, &Control::default()).await?)
                        .accepted()?,
                )
            }
            None => None,
        };
        // Not by `names`, since mending those must not cost a run its key.
        let workspace = context.as_ref().and_then(|context| context.identity(&fields::WORKSPACE, &Extras::default()));
        let facts = context.iter().flat_map(|context| facts_of(context, how.extras)).collect();
        let why_missing = (how.kind == Kind::ConvergeSense).then_some(WHY_MISSING);
        let mut meta = Meta {
            info: ServerInfo { facts, why_missing, ..client.info.clone() },
            journal: Journal::new(
                how.data_folder,
                config::digest(&serde_json::json!([place(how.endpoint, how.extras), workspace])),
            ),
            kind: how.kind,
            extras: how.extras.clone(),
            settings: how.settings.clone(),
            reporter: how.reporter.clone(),
            known: Default::default(),
            client,
            search,
            describe,
            run,
            job,
            context,
        };
        meta.info.keeps_runs = meta.takes_key().unwrap_or(false);
        meta.info.lists_in_part = !meta.survey(how.wanted).await?;
        Ok(meta)
    }

    /// Calls a meta-tool with these arguments, and with whatever else it needs that is known.
    async fn ask(
        &self,
        tool: &MetaTool,
        given: roles::Given,
        contract: Option<&Reply>,
        control: &Control,
    ) -> Result<Reply, Failure> {
        let arguments =
            tool.arguments(given, &self.extras, &contract.into_iter().chain(&self.context).collect::<Vec<_>>());
        Ok(Reply::of(tool, self.client.call_tool(&tool.tool, &arguments, control).await?))
    }
}

/// A field that is not recognised shows the whole answer in its place.
fn facts_of(context: &Reply, extras: &Extras) -> [(&'static str, String); 2] {
    [("Workspace", &fields::WORKSPACE), ("Permissions", &fields::PERMISSIONS)].map(|(label, field)| {
        let raw =
            || format!("not recognised in {}; set names.{}", text::excerpt_bytes(context.json(), 1_000), field.setting);
        (label, context.words(field, extras).unwrap_or_else(raw))
    })
}

fn missing(role: &str, name: &str, listed: &[Arc<Tool>]) -> Failure {
    let why = format!("It lists {}.", crate::catalog::summary(listed));
    let fix = format!("Set names.{role} to the right one, or leave out kind to use the listed tools as they are.");
    Failure::protocol(Diagnosis::new(format!("The server has no meta-tool {name}"), why, fix))
}

impl Source for Meta {
    fn info(&self) -> &ServerInfo {
        &self.info
    }

    fn list(&self) -> Later<'_, Tools> {
        Box::pin(self.list_operations())
    }

    fn seek<'a>(&'a self, sought: Sought<'a>) -> Later<'a, Tools> {
        Box::pin(self.seek_operations(sought))
    }

    fn preview(&self, tool: &Tool, arguments: &str) -> Result<String, Failure> {
        self.client.preview(&self.run.tool, &self.unsent_run(tool, arguments)?.0)
    }

    fn call<'a>(&'a self, tool: &'a Tool, arguments: &'a str, control: &'a Control) -> Later<'a, ToolResult> {
        Box::pin(self.run_operation(tool, arguments, control))
    }

    fn recipe(&self, tool: &Tool, arguments: &str) -> Result<Recipe, String> {
        let (arguments, header) = self.unsent_run(tool, arguments).map_err(|failure| failure.diagnosis().what)?;
        let mut recipe = Source::recipe(&*self.client, &self.run.tool, &arguments)?;
        recipe.call.address.headers.extend(header);
        Ok(recipe)
    }

    fn line(&self) -> &dyn Line {
        &*self.client
    }
}
