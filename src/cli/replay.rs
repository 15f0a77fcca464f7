//! `replay`.

use std::sync::Arc;

use super::args::ReplayArgs;
use super::asking::ask_hidden;
use super::call::{self, Prepared};
use super::history::with_store;
use super::selection::{load, places};
use super::session::{Connected, Session};
use super::{Cli, Fault, results};
use crate::catalog::{Sort, Tool};
use crate::config::{Config, Entry, Loader, Selection};
use crate::diff::{Diff, comparable_result};
use crate::form::{Arguments, Draft, split_pair};
use crate::history::{Record, Whence};
use crate::workspace::Listings;

pub async fn run(args: ReplayArgs, cli: &Cli) -> Result<(), Fault> {
    let record = with_store(|store| store.find(&args.call))?;
    record.stored_arguments()?;
    if let Some(format) = args.sending.format.filter(|_| args.pairs.is_empty() && !cli.chooses_servers())
        && let Some(text) = record.spelled(format.into(), &places()?.project)?
    {
        return super::output::Output::default().data(text.as_bytes());
    }
    // What can be refused without a server is refused before one starts.
    call::type_pairs(&mut Draft::default(), &args.pairs)?;
    let before = args.diff.then(|| record.result()).transpose()?;
    let (config, entry) = server(&record, cli)?;
    let prepared = Prepared::new(&args.sending)?;
    if record.summary.via == "tap" && !cli.chooses_servers() && matches!(record.target.whence, Whence::Typed(_)) {
        super::output::Output::default().note(
            crate::styled::Tone::Muted,
            "note",
            "the server gets this shell's environment; its host's was not recorded",
        );
    }
    let listing = if Sort::of(&record.source_name).0 == Sort::Tool { Listings::Once } else { Listings::Offerings };
    let session = Session::with(cli, &config, vec![entry], listing, Some(&record.source_name))?;
    prepared
        .run(session, async |session| {
            session.all_connected()?;
            let server = &session.workspace.servers[0];
            server.seek_named(std::slice::from_ref(&record.source_name)).await;
            let tool = match session.workspace.tool(server.name(), &record.source_name) {
                Some(tool) => tool,
                // It gets the usual refusal, with its suggestions.
                None => session.tool(&record.source_name).await?,
            };
            if let Some(format) = args.sending.format.filter(|_| args.pairs.is_empty()) {
                let spelled = session.workspace.spell(format.into(), &tool, record.stored_arguments()?);
                return session.output.data(spelled.map_err(|why| Fault::usage(why, ""))?.as_bytes());
            }
            let arguments = arguments(&record, &tool, &args, session).await?;
            let Some(outcome) = call::send(&tool, arguments, &args.sending, session).await? else { return Ok(()) };
            match (&before, &outcome.result) {
                (Some(before), Ok(_) | Err(crate::diagnose::Failure::Rpc(_))) => {
                    // The stored result is masked, so the new one must be too.
                    let secrets = Arc::unwrap_or_clone(session.workspace.monitor.secrets()).for_keeping();
                    let (before, after) = (comparable_result(before), comparable_result(&outcome.result));
                    results::print_diff(
                        Diff::of((&record.label(), &before), ("now", &secrets.mask_text(&after))),
                        session.output,
                    )
                }
                _ => results::print(&tool, &outcome, &args.sending, session.output),
            }
        })
        .await
}

/// The server that the flags name, or with none, the one that the call went to.
fn server(record: &Record, cli: &Cli) -> Result<(Config, Entry), Fault> {
    let mut loader = cli.loader()?;
    if !cli.chooses_servers() {
        let (target, places) = (&record.target, places()?);
        let entry = target.entry(&places)?;
        // For the variations, with their confirmations, that applied where the call was made.
        let file = match &target.whence {
            Whence::File { path, is_users: false, .. } if path.ends_with(".toml") => Some(path.into()),
            _ => None,
        };
        let typed = file.is_none().then(|| entry.clone()).into_iter().collect();
        let selection = Selection { typed, file, ..loader.selection };
        let forbids_here = Loader::new(places.clone(), selection.clone()).load().forbids_history;
        let config = load(&mut Loader::new(places.working_in(target.folder.as_ref()), selection))?;
        return Ok((Config { forbids_history: config.forbids_history || forbids_here, ..config }, entry));
    }
    let config = load(&mut loader)?;
    let mut entries = cli.startable(&config)?;
    if entries.len() > 1 {
        entries.retain(|entry| entry.name == record.target.name);
    }
    let several =
        || Fault::usage(format!("None of these servers is called {}", record.target.name), "Choose one with -s.");
    Ok((config, entries.pop().ok_or_else(several)?))
}

/// As they were. A credential comes from a pair, from the server's own settings, or from the terminal.
async fn arguments(
    record: &Record,
    tool: &Arc<Tool>,
    args: &ReplayArgs,
    session: &Connected<'_>,
) -> Result<Arguments, Fault> {
    let (stored, settings) = (record.stored_arguments()?, session.workspace.servers[0].reached().1);
    let mut pairs = args.pairs.clone();
    let mut answers = Vec::new();
    for withheld in &stored.withheld {
        let place = withheld.place();
        // It is of the type that it had, whatever the schema says.
        let given = pairs.extract_if(.., |pair| split_pair(pair).is_ok_and(|(path, _)| path == place)).last();
        let given = given.and_then(|pair| Some(split_pair(&pair).ok()?.1.to_owned()));
        let is_replaced = pairs.iter().any(|pair| split_pair(pair).is_ok_and(|(path, _)| place.is_within(&path)));
        let answer = match given.or_else(|| withheld.within(&settings)) {
            None if is_replaced => Some(String::new()),
            None if args.sending.dry_run => Some(crate::wire::MASK.into()),
            None => {
                let prompt = format!("{} was not stored. Its value: ", withheld.path);
                let asking = tokio::task::spawn_blocking(move || ask_hidden(&prompt));
                session.interrupted.run_until_cancelled(asking).await.and_then(Result::ok).flatten()
            }
            known => known,
        };
        let fix = format!("Give it as a pair: replay {} {}=…", args.call, withheld.path);
        answers.push(
            answer
                .ok_or_else(|| Fault::usage(format!("{} is a credential, and was not stored", withheld.path), fix))?,
        );
    }
    let mut answers = answers.into_iter();
    let (json, _) = stored.restored(|_| answers.next());
    if pairs.is_empty() {
        return Ok(Arguments::exact(&tool.input_schema, &json));
    }
    let mut draft =
        Draft::from_json(&json).map_err(|problem| Fault::usage(format!("The stored text {problem}"), ""))?;
    call::type_pairs(&mut draft, &pairs)?;
    call::arguments(tool, &draft, args.sending.force, session.output)
}
