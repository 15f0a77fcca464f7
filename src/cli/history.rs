//! `history`.

use unicode_width::UnicodeWidthStr;

use super::args::{HistoryArgs, HistoryCommand};
use super::output::Output;
use super::selection::places;
use super::{Cli, Exit, Fault, results};
use crate::diagnose::Diagnosis;
use crate::history::{Filter, Record, Summary};
use crate::store::{Cleared, Database, StoreError};
use crate::styled::{Styled, Tone};
use crate::{json, tap, text};

const ROWS_BY_DEFAULT: usize = 30;

/// These commands have nothing else to do meanwhile, so they use the file directly.
pub(super) fn with_store<T>(work: impl FnOnce(&mut Database) -> Result<T, StoreError>) -> Result<T, Fault> {
    let mut database = Database::at(&places()?.data_folder());
    work(&mut database).map_err(|error| {
        let exit = if matches!(error, StoreError::Refused(_)) { Exit::Usage } else { Exit::Refused };
        Fault::new(exit, database.explain(&error))
    })
}

pub fn run(args: HistoryArgs, cli: &Cli) -> Result<(), Fault> {
    let output = Output::default();
    // Above all, clear must not seem to be about one server and erase them all.
    if args.command.is_some()
        && (cli.chooses_servers() || !args.query.is_empty() || args.pinned || args.limit.is_some())
    {
        return Err(Fault::usage(
            "This history command takes no server and no filter",
            "history remove erases one call.",
        ));
    }
    match args.command {
        None => list(&args, cli, &output),
        Some(HistoryCommand::Show { call, json, wire }) => {
            let record = with_store(|store| store.find(&call))?;
            match (json, wire) {
                (true, _) => output.data(json::pretty(record.json().as_bytes()).as_bytes()),
                (_, true) => output.data(&record.wire),
                _ => show(&record, &output),
            }
        }
        Some(HistoryCommand::Pin { call, pin }) => {
            output.done(format!("Pinned #{} as {pin}", with_store(|store| store.pin(&call, Some(&pin)))?))
        }
        Some(HistoryCommand::Unpin { call }) => {
            output.done(format!("Unpinned #{}", with_store(|store| store.pin(&call, None))?))
        }
        Some(HistoryCommand::Remove { call }) => output.done(with_store(|store| store.remove(&call))?),
        Some(HistoryCommand::Diff { first, second }) => {
            let (before, after) = with_store(|store| match (store.find(&first)?, second) {
                (first, Some(second)) => Ok((first, store.find(&second)?)),
                (only, None) => Ok((store.previous(&only)?, only)),
            })?;
            results::print_diff(before.compared_with(&after)?, &output)
        }
        Some(HistoryCommand::Clear { keep_pins }) => {
            let recordings = tap::erase_recordings(&places()?.data_folder()).map_err(|error| {
                Fault::new(
                    Exit::Refused,
                    Diagnosis::new(format!("Cannot erase the recordings of taps: {error}"), "", ""),
                )
            });
            let calls = match with_store(|store| store.clear(keep_pins))? {
                Cleared::Calls { all, pinned: 0 } => text::counted(all as usize, "call"),
                Cleared::Calls { all, pinned } => format!("{} ({pinned} pinned)", text::counted(all as usize, "call")),
                Cleared::DamagedFile => "the damaged history".into(),
            };
            output.done(format!("Erased {calls}, the drafts and {}", text::counted(recordings?, "tap recording")))
        }
    }
}

fn list(args: &HistoryArgs, cli: &Cli, output: &Output) -> Result<(), Fault> {
    let mut servers = cli.servers.selected.clone();
    if servers.is_empty() && cli.chooses_servers() {
        servers.extend(super::selection::load(&mut cli.loader()?)?.entries.into_iter().map(|entry| entry.name));
    }
    let filter = Filter::new(&args.query.join(" "));
    let passes = |call: &Summary| {
        filter.passes(call)
            && (servers.is_empty() || servers.contains(&call.server))
            && (!args.pinned || call.pin.is_some())
    };
    if args.json {
        let (calls, arguments) = with_store(|store| {
            let calls = store.newest(args.limit.unwrap_or(usize::MAX), passes)?;
            store.arguments(&calls).map(|arguments| (calls, arguments))
        })?;
        let objects: Vec<_> =
            calls.iter().zip(arguments).map(|(call, arguments)| call.json(arguments.as_deref()).finish()).collect();
        return output.data(format!("[{}]", objects.join(",\n")).as_bytes());
    }
    let most = args.limit.unwrap_or(ROWS_BY_DEFAULT);
    let mut calls = with_store(|store| store.newest(most.saturating_add(1), passes))?;
    let has_more = calls.drain(most.min(calls.len())..).next().is_some();
    output.lines(&table(&calls))?;
    if has_more && args.limit.is_none() {
        output.note(Tone::Muted, "more", &format!("these are the newest {most}; --limit N lists more"));
    } else if calls.is_empty() {
        output.note(
            Tone::Muted,
            "none",
            if args.query.is_empty() { "no such call is stored" } else { "no call matches" },
        );
    }
    Ok(())
}

fn table(calls: &[Summary]) -> Vec<Styled> {
    let cells = |call: &Summary| {
        let (tone, mark) = call.status.look();
        [
            (Tone::Muted, call.id.to_string()),
            (Tone::Muted, call.full_time()),
            (tone, format!("{mark} {}", call.status.name())),
            (Tone::Muted, text::duration(call.duration)),
            (Tone::Key, text::excerpt(&format!("{}/{}", call.server, call.tool), 60).into()),
        ]
    };
    let rows: Vec<_> = calls.iter().map(cells).collect();
    let widths: Vec<_> = (0..5).map(|column| rows.iter().map(|row| row[column].1.width()).max().unwrap_or(0)).collect();
    let line = |(row, call): ([(Tone, String); 5], &Summary)| {
        let padded = row.into_iter().zip(&widths).map(|((tone, text), width)| {
            let padding = " ".repeat(width + 2 - text.width());
            (tone, text + &padding)
        });
        let pin = call.pin.as_ref().map(|pin| format!("@{pin} ")).unwrap_or_default();
        Styled { spans: padded.collect(), ..Styled::default() }.then(Tone::Accent, pin).then(Tone::Plain, &call.preview)
    };
    rows.into_iter().zip(calls).map(line).collect()
}

fn show(record: &Record, output: &Output) -> Result<(), Fault> {
    let heading = |text: &str| output.lines(&[Styled::default(), Styled::new(Tone::Accent, text)]);
    output.lines(&record.summary.heading())?;
    output.lines(&[Styled::new(Tone::Muted, record.target.description())])?;
    heading("arguments")?;
    match record.stored_arguments() {
        Ok(arguments) => output.data(json::pretty(arguments.json.as_bytes()).as_bytes()),
        Err(why_not) => output.lines(&why_not.styled(Tone::Warning)),
    }?;
    heading("result")?;
    match record.result() {
        Ok(Ok(result)) => results::print_blocks(&result, output),
        Ok(Err(failure)) => output.lines(&failure.diagnosis().styled(Tone::Error)),
        Err(why_not) => output.lines(&why_not.styled(Tone::Warning)),
    }
}
