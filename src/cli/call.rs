//! `call`.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::sync::Arc;

use super::args::{CallArgs, Sending};
use super::output::Output;
use super::session::{Connected, Session};
use super::wire_file::WireFile;
use super::{Cli, Exit, Fault, results};
use crate::catalog::{Confirmations, Tool};
use crate::diagnose::Diagnosis;

use crate::form::{self, Arguments, Draft, Entry, Schema};
use crate::mcp::{Control, Progress};
use crate::styled::Tone;
use crate::workspace::Outcome;
use crate::{json, limits};

pub async fn run(args: CallArgs, cli: &Cli) -> Result<(), Fault> {
    // Whatever can be refused without a server is refused before one starts.
    let (draft, prepared) = (draft(&args)?, Prepared::new(&args.sending)?);
    let calling = prepared.run(Session::start(cli, Some(&args.tool))?, async |session| {
        let tool = session.tool(&args.tool).await?;
        let arguments = arguments(&tool, &draft, args.sending.force, session.output)?;
        let Some(outcome) = send(&tool, arguments, &args.sending, session).await? else { return Ok(()) };
        results::print(&tool, &outcome, &args.sending, session.output)
    });
    calling.await
}

/// The files that a call will write, made ready before it is sent.
pub(super) struct Prepared {
    pub wire: Option<WireFile>,
}

impl Prepared {
    pub fn new(flags: &Sending) -> Result<Prepared, Fault> {
        if let Some((folder, Err(error))) = flags.save.as_ref().map(|folder| (folder, std::fs::create_dir_all(folder)))
        {
            return Err(Fault::usage(format!("Cannot save into {}: {error}", folder.display()), ""));
        }
        Ok(Prepared { wire: WireFile::open(flags.wire.as_deref())? })
    }

    pub async fn run(
        self,
        mut session: Session,
        work: impl AsyncFnOnce(&Connected) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        session.workspace.store.prepare();
        // The first schema to be compiled costs milliseconds, which the server's start leaves room for.
        tokio::task::spawn_blocking(|| Schema::of_arguments(br#"{"type":"object"}"#).flaws().len());
        let outcome = session.run(work).await;
        self.wire.map_or(Ok(()), |file| file.save(&session.workspace.monitor)).and(outcome)
    }
}

pub(super) fn draft(args: &CallArgs) -> Result<Draft, Fault> {
    let mut draft = Draft::default();
    if let Some(source) = &args.args {
        let text =
            read_source(source).map_err(|error| Fault::usage(format!("Cannot read --args {source}: {error}"), ""))?;
        draft = Draft::from_json(&text).map_err(|problem| Fault::usage(format!("--args {problem}"), ""))?;
        if args.sending.force && args.pairs.is_empty() {
            // Exactly as given: no defaults added, no order changed.
            return Ok(Entry::Json(text.into()).into());
        }
        if !matches!(draft.entry, Entry::Object(_)) {
            return Err(Fault::usage("--args must be a JSON object", r#"For example: --args '{"a": 2}'"#));
        }
    }
    type_pairs(&mut draft, &args.pairs).map(|()| draft)
}

pub(super) fn type_pairs(draft: &mut Draft, pairs: &[String]) -> Result<(), Fault> {
    for (position, pair) in pairs.iter().enumerate() {
        let malformed = |problem| {
            Fault::usage(format!("Pair {} is not PATH=TEXT: {problem}", position + 1), "For example: rows[0].qty=40")
        };
        let (path, text) = form::split_pair(pair).map_err(malformed)?;
        draft.type_at(&path, text);
    }
    Ok(())
}

pub(super) fn read_source(source: &str) -> io::Result<String> {
    let reader: Box<dyn Read> = match source.strip_prefix('@') {
        Some(path) => Box::new(File::open(path)?),
        None if source == "-" => Box::new(io::stdin()),
        None => return Ok(source.to_owned()),
    };
    crate::files::read_text(reader, limits::MESSAGE_BYTES)
}

pub(super) fn arguments(tool: &Tool, draft: &Draft, force: bool, output: &Output) -> Result<Arguments, Fault> {
    let schema = Schema::of_arguments(&tool.input_schema);
    let reading = schema.read(draft);
    let warnings = reading.issues.iter().filter(|issue| force || !issue.is_error()).map(ToString::to_string);
    schema.flaws().iter().cloned().chain(warnings).for_each(|warning| output.note(Tone::Warning, "warning", &warning));
    reading.arguments().or_else(|| force.then(|| reading.arguments_anyway())).ok_or_else(|| {
        let errors: Vec<_> = reading.errors().take(50).map(ToString::to_string).collect();
        let fix = if tool.sort == crate::catalog::Sort::Tool {
            "describe shows the schema; --force sends the arguments anyway."
        } else {
            "--force sends them anyway."
        };
        let diagnosis =
            Diagnosis::new(format!("The arguments for {} are invalid, so nothing was sent", tool.name), "", fix);
        Fault::new(Exit::Usage, diagnosis.with_evidence(errors.join("\n")))
    })
}

/// Gives no outcome for a dry run, which it prints.
pub(super) async fn send(
    tool: &Arc<Tool>,
    arguments: Arguments,
    flags: &Sending,
    session: &Connected<'_>,
) -> Result<Option<Outcome>, Fault> {
    let workspace = session.workspace;
    if flags.dry_run || flags.format.is_some() {
        arguments.disclose(&workspace.monitor);
        let text = match flags.format {
            Some(format) => workspace
                .spell(format.into(), tool, &workspace.withholding(tool, &arguments))
                .map_err(|why| Fault::usage(why, ""))?,
            None => json::pretty(workspace.preview(tool, &arguments)?.as_bytes()),
        };
        return session.output.data(text.as_bytes()).map(|()| None);
    }
    if !flags.yes {
        confirm(tool, session).await?;
    }
    Ok(Some(workspace.call(tool.clone(), arguments, Control { as_new: flags.new, ..control(session) }).await))
}

pub(super) fn control(session: &Connected) -> Control {
    let output = session.output.clone();
    let on_progress = Arc::new(move |progress: Progress| output.note(Tone::Muted, "progress", &progress.to_string()));
    Control { cancel: session.interrupted.clone(), on_progress, ..Control::default() }
}

/// Asks the question of the tool's variation, if it has one.
pub(super) async fn confirm(tool: &Tool, session: &Connected<'_>) -> Result<(), Fault> {
    let Some(question) = Confirmations::default().question(tool, session.workspace.curation()) else { return Ok(()) };
    let refused = |fix| Fault::usage(format!("Not confirmed, so nothing was sent: {question}"), fix);
    if !io::stdin().is_terminal() {
        return Err(refused("--yes confirms it."));
    }
    let is_yes =
        session.interrupted.run_until_cancelled(super::asking::agrees(session.output, &question)).await == Some(true);
    if is_yes { Ok(()) } else { Err(refused("")) }
}
