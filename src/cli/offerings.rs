//! `resources` and `prompts`.

use std::sync::Arc;

use super::args::{CallArgs, OfferingArgs};
use super::call::{self, Prepared};
use super::selection::load;
use super::session::{Connected, Session};
use super::{Cli, Fault, results, tools};
use crate::catalog::{Sort, Tool, name_within};
use crate::styled::Tone;
use crate::text;
use crate::workspace::Listings;

pub async fn run(
    sorts: &[Sort],
    OfferingArgs { name, pairs, args, sending }: OfferingArgs,
    follows: bool,
    cli: &Cli,
) -> Result<(), Fault> {
    let (is_listing, args) = (name.is_none(), CallArgs { tool: name.unwrap_or_default(), pairs, args, sending });
    let (draft, prepared, config) = (call::draft(&args)?, Prepared::new(&args.sending)?, load(&mut cli.loader()?)?);
    let session = Session::with(cli, &config, cli.startable(&config)?, Listings::Offerings, None)?;
    let asking = prepared.run(session, async |session| {
        let (connected, catalog) = (session.all_connected(), session.workspace.catalog());
        let listed: Vec<_> = catalog.tools.iter().filter(|tool| sorts.contains(&tool.sort)).cloned().collect();
        if is_listing {
            return list(&listed, sorts[0], args.sending.json, session).and(connected);
        }
        let wanted = chosen(&args.tool, sorts[0], &listed, session).or_else(|unknown| connected.and(Err(unknown)))?;
        let arguments = call::arguments(&wanted, &draft, args.sending.force, session.output)?;
        let updated = Arc::new(tokio::sync::Notify::new());
        let reading = async {
            while let Some(outcome) = call::send(&wanted, arguments.clone(), &args.sending, session).await? {
                results::print(&wanted, &outcome, &args.sending, session.output)?;
                if !follows || session.interrupted.run_until_cancelled(updated.notified()).await.is_none() {
                    break;
                }
                session.output.note(Tone::Muted, "updated", wanted.id());
            }
            Ok(())
        };
        let notice = updated.clone();
        tokio::select! {
            biased;
            failure = session.workspace.follow(&wanted, &arguments, move || notice.notify_one()), if follows => Err((&failure).into()),
            outcome = reading => outcome,
        }
    });
    asking.await
}

fn list(listed: &[Arc<Tool>], sort: Sort, as_json: bool, session: &Connected) -> Result<(), Fault> {
    if as_json {
        let object = |tool: &Arc<Tool>| tool.entry().text("server", &tool.server).finish();
        return session
            .output
            .data(format!("[{}]", listed.iter().map(object).collect::<Vec<_>>().join(",\n")).as_bytes());
    }
    if listed.is_empty() {
        session.output.note(Tone::Muted, "none", &format!("no server lists a {}", sort.word()));
    }
    session.output.lines(&tools::table(listed, session.workspace.servers.len() > 1))
}

/// A resource need not be listed: a link or a template may have given its URI.
fn chosen(wanted: &str, sort: Sort, listed: &[Arc<Tool>], session: &Connected) -> Result<Arc<Tool>, Fault> {
    let among = |fits: &dyn Fn(&Tool) -> bool| listed.iter().filter(|tool| fits(tool)).cloned().collect::<Vec<_>>();
    let mut found = among(&|tool| tool.id() == wanted || name_within(wanted, &tool.server) == Some(tool.id()));
    if found.is_empty() && sort == Sort::Resource && wanted.contains(':') {
        let could_give = |tool: &Tool| {
            tool.sort == Sort::Template && wanted.starts_with(tool.id().split('{').next().unwrap_or_default())
        };
        let mut servers: Vec<_> = among(&could_give).iter().map(|tool| tool.server.clone()).collect();
        if servers.is_empty() {
            let has_some = |server: &&Arc<crate::workspace::Server>| {
                server.state().info.is_some_and(|info| info.declares(&["resources"]))
            };
            servers.extend(session.workspace.servers.iter().filter(has_some).map(|server| server.name().into()));
        }
        servers.dedup();
        let name = if wanted.contains('{') { Sort::Template } else { sort }.named(wanted);
        found.extend(servers.iter().map(|server| Tool::unlisted(server, &name)));
    }
    match &found[..] {
        [only] => Ok(only.clone()),
        [] => {
            let meant = text::nearest(wanted, listed.iter().map(|tool| tool.id()));
            Err(Fault::usage(
                format!("There is no {} {wanted}", sort.word()),
                meant.first().map(|meant| format!("Did you mean {meant}?")).unwrap_or_default(),
            ))
        }
        several => {
            let servers: Vec<_> = several.iter().map(|tool| &*tool.server).collect();
            Err(Fault::usage(
                format!("Several servers may have {wanted}"),
                format!("Choose with -s among: {}.", servers.join(", ")),
            ))
        }
    }
}
