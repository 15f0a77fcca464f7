//! `pull`, `push` and `register`.

use std::io::IsTerminal;
use std::path::Path;

use super::args::SyncArgs;
use super::selection::load;
use super::session::Session;
use super::{Cli, Exit, Fault, asking};
use crate::config::{Config, Entry, Kind, ToolFile};
use crate::diagnose::Diagnosis;
use crate::source::Direction;
use crate::styled::Tone;
use crate::text;
use crate::workspace::Listings;

fn only_of_kind(kind: Kind, config: &Config, cli: &Cli) -> Result<Entry, Fault> {
    let mut config = config.clone();
    config.entries.retain(|entry| {
        entry.definition.as_ref().is_ok_and(|definition| definition.kind == kind) || entry.definition.is_err()
    });
    if config.entries.is_empty() {
        return Err(Fault::usage(
            format!("No {kind} server was given or configured"),
            format!("That needs kind = \"{kind}\"."),
        ));
    }
    cli.only_server(&config)
}

pub async fn sync(direction: Direction, args: SyncArgs, is_confirmed: bool, cli: &Cli) -> Result<(), Fault> {
    let mut loader = cli.loader()?;
    let config = load(&mut loader)?;
    let (entry, curation) = (only_of_kind(Kind::Gram, &config, cli)?, &config.curation);
    let mut session = Session::with(cli, &config, vec![entry], Listings::Never, None)?;
    let syncing = session.run(async |session| {
        session.all_connected()?;
        let (server, output) = (&session.workspace.servers[0], session.output);
        let planning = session.interrupted.run_until_cancelled(server.plan(direction, curation, args.force));
        let plan = planning.await.ok_or(Fault::reported(crate::unix::process::EndSignals::INTERRUPT))??;
        output.lines(&plan.lines())?;
        let changes = text::counted(plan.changes(), "change");
        let done = match direction {
            _ if args.dry_run => Ok("would be made"),
            Direction::Pull => server.pull(&plan, &mut loader, curation).map(|()| "pulled"),
            Direction::Push => {
                let question =
                    format!("Push {changes} to {}? Variations apply to every server of the project.", server.name());
                let asking = async { std::io::stdin().is_terminal() && asking::agrees(output, &question).await };
                if plan.changes() > 0
                    && !is_confirmed
                    && session.interrupted.run_until_cancelled(asking).await != Some(true)
                {
                    return Err(Fault::usage("Not confirmed, so nothing was pushed", "--yes confirms it."));
                }
                server.push(&plan, curation).await.map(|()| "pushed")
            }
        };
        output.note(Tone::Success, "done", &format!("{changes} {}", done?));
        let left = format!("{} left as it is on both sides", text::counted(plan.conflicts(), "conflict"));
        let fix = "pull --force takes Gram's value, and push --force ours.";
        if plan.conflicts() == 0 { Ok(()) } else { Err(Fault::new(Exit::Refused, Diagnosis::new(left, "", fix))) }
    });
    syncing.await
}

pub async fn register(path: &Path, cli: &Cli) -> Result<(), Fault> {
    let (file, config) = (ToolFile::read(path), load(&mut cli.loader()?)?);
    file.usable()?;
    let mut session =
        Session::with(cli, &config, vec![only_of_kind(Kind::Jarvis, &config, cli)?], Listings::Never, None)?;
    let registering = session.run(async |session| {
        session.all_connected()?;
        let done = session.workspace.servers[0].clone().register(file).await;
        session.output.done(done?)
    });
    registering.await
}
