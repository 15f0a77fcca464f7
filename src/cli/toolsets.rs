//! `toolsets`.

use serde_json::{Value, json};

use super::args::ToolsetsCommand;
use super::output::Output;
use super::selection::load;
use super::session::Session;
use super::vary::save_typed_servers;
use super::{Cli, Fault};
use crate::catalog::{Filter, Search, is_urn, name_within, resolve, summary, tokens};
use crate::config::Entry;
use crate::styled::{Styled, Tone};
use crate::text;

/// The cost of a toolset is in its tools' definitions, so their servers are started.
pub async fn list(cli: &Cli, json: bool) -> Result<(), Fault> {
    let config = load(&mut cli.loader()?)?;
    let is_needed = |entry: &&Entry| {
        config.curation.toolsets.values().flat_map(|toolset| &toolset.value).any(|urn| entry.owns(urn))
    };
    let entries = config.entries.iter().filter(is_needed).cloned().collect();
    let mut session = Session::with(cli, &config, entries, crate::workspace::Listings::Once, None)?;
    let listing = session.run(async |session| {
        let _still_listed = session.all_connected();
        let (mut objects, mut lines) = (Vec::new(), Vec::new());
        for (name, toolset) in &config.curation.toolsets {
            let tools = config.curation.select(&session.workspace.catalog().tools, &Filter { toolset: Some(name.clone()), tags: Vec::new() });
            let (cost, missing) = (tools.iter().map(|tool| tool.tokens()).sum(), toolset.value.len().saturating_sub(tools.len()));
            objects.push(json!({"name": name, "tools": toolset.value, "tokens": cost, "unavailable": missing, "file": toolset.file.to_string_lossy()}));
            let line = Styled::new(Tone::Key, name).then(Tone::Plain, format!("  {} · {}", text::counted(toolset.value.len(), "tool"), tokens::label(cost)));
            lines.push(line.then(Tone::Warning, if missing > 0 { format!(" · {missing} unavailable") } else { String::new() }));
        }
        if json { session.output.data(format!("{:#}", Value::from(objects)).as_bytes()) } else { session.output.lines(&lines) }
    });
    listing.await
}

pub async fn change(command: ToolsetsCommand, cli: &Cli) -> Result<(), Fault> {
    let mut loader = cli.loader()?;
    let (config, output) = (load(&mut loader)?, Output::default());
    let curation = &config.curation;
    match command {
        ToolsetsCommand::Add { toolset, tools, matching } => {
            let mut session = Session::of(cli, &config, None)?;
            let adding = session.run(async |session| {
                session.workspace.search_gateways(matching.as_deref().unwrap_or_default()).await;
                let listed = session.workspace.catalog();
                // Gram lists only the tools that are chosen already, so another can be named only by its URN.
                let is_unlisted = |wanted: &String| {
                    let is_grams = |entry: &Entry| entry.name == toolset && entry.is_gram() && entry.owns(wanted);
                    is_urn(wanted) && config.entries.iter().any(is_grams) && resolve(&listed.tools, wanted).is_err()
                };
                let (unlisted, named): (Vec<_>, Vec<_>) = tools.iter().cloned().partition(is_unlisted);
                // Looking up a name may add to a gateway's list.
                let (mut tools, all) = (session.tools(&named).await?, session.workspace.catalog().tools.clone());
                tools.extend(
                    matching.iter().flat_map(|query| Search::new(&all, query).matches).map(|at| all[at].clone()),
                );
                if tools.is_empty() && unlisted.is_empty() {
                    return session.all_connected().and(Err(Fault::usage("No tool matches", "")));
                }
                save_typed_servers(&tools, session, cli, &mut loader)?;
                let file = loader.change_toolset(
                    &toolset,
                    &tools.iter().map(|tool| tool.urn()).chain(unlisted.clone()).collect::<Vec<_>>(),
                    &[],
                    curation,
                )?;
                let added: Vec<_> = (!tools.is_empty()).then(|| summary(&tools)).into_iter().chain(unlisted).collect();
                output.done(format!("Added {} to {toolset} in {}", added.join(" and "), file.shown))
            });
            adding.await
        }
        ToolsetsCommand::Remove { toolset, tools } => {
            let members = curation.toolset(&toolset).map_err(|unknown| Fault::usage(unknown, ""))?;
            if tools.is_empty() {
                return output.done(format!(
                    "Removed the toolset {toolset} from {}",
                    loader.delete_toolset(&toolset, curation)?.shown
                ));
            }
            // By the URNs alone, so that a tool can be dropped while its server is down or gone.
            let member = |wanted: &String| {
                let names = |urn: &&String| {
                    let (server, name) =
                        urn.splitn(3, ':').nth(2).and_then(|rest| rest.split_once(':')).unwrap_or_default();
                    let renamed = curation.variations.get(*urn).and_then(|filed| filed.value.name.as_deref());
                    *urn == wanted
                        || [name]
                            .into_iter()
                            .chain(renamed)
                            .any(|name| name == wanted || name_within(wanted, server) == Some(name))
                };
                match &members.iter().filter(names).map(String::as_str).collect::<Vec<_>>()[..] {
                    [urn] => Ok(urn.to_string()),
                    [] => Err(Fault::usage(format!("{wanted} is not in {toolset}"), "")),
                    several => Err(Fault::usage(
                        format!("{wanted} is ambiguous"),
                        format!("Name one of: {}", several.join(", ")),
                    )),
                }
            };
            let urns = tools.iter().map(member).collect::<Result<Vec<_>, _>>()?;
            let file = loader.change_toolset(&toolset, &[], &urns, curation)?;
            output.done(format!("Removed {} from {toolset} in {}", text::counted(urns.len(), "tool"), file.shown))
        }
    }
}
