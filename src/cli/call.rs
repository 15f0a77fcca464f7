//! `call`.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Read};
use std::path::Path;

use super::args::CallArgs;
use super::output::Output;
use super::session::{Connected, Session};
use super::{Cli, Exit, Fault};
use crate::catalog::{Confirmations, Tool};
use crate::diagnose::{Diagnosis, Failure};
use crate::form::{self, Arguments, Draft, Entry, Schema};
use crate::mcp::{Block, Control, Progress, ToolResult};
use crate::monitor::Monitor;
use crate::styled::Tone;

use crate::{json, limits, wire};

pub async fn run(args: CallArgs, cli: &Cli) -> Result<(), Fault> {
    // Whatever can be refused without a server is refused before one starts.
    let draft = draft(&args)?;
    let wire_file =
        args.wire.as_deref().map(|path| open_wire_file(path).map_err(|error| wire_fault(path, &error))).transpose()?;
    let mut session = Session::start(cli, Some(&args.tool))?;
    let outcome = session.run(async |session| call(session, &args, &draft).await).await;
    let saved = args.wire.as_deref().zip(wire_file).map(|(path, file)| {
        save_wire(&session.workspace.monitor, file)
            .map_err(|error| Fault { exit: Exit::Refused as u8, ..wire_fault(path, &error) })
    });
    saved.unwrap_or(Ok(())).and(outcome)
}

fn draft(args: &CallArgs) -> Result<Draft, Fault> {
    let mut draft = Draft::default();
    if let Some(source) = &args.args {
        let text =
            read_source(source).map_err(|error| Fault::usage(format!("Cannot read --args {source}: {error}"), ""))?;
        draft = Draft::from_json(&text).map_err(|problem| Fault::usage(format!("--args {problem}"), ""))?;
        if args.force && args.pairs.is_empty() {
            // Exactly as given: no defaults added, no order changed.
            return Ok(Entry::Json(text.into()).into());
        }
        if !matches!(draft.entry, Entry::Object(_)) {
            return Err(Fault::usage("--args must be a JSON object", r#"For example: --args '{"a": 2}'"#));
        }
    }
    for (position, pair) in args.pairs.iter().enumerate() {
        let malformed = |problem| {
            Fault::usage(format!("Pair {} is not PATH=TEXT: {problem}", position + 1), "For example: rows[0].qty=40")
        };
        let (path, text) = form::split_pair(pair).map_err(malformed)?;
        draft.type_at(&path, text);
    }
    Ok(draft)
}

fn read_source(source: &str) -> io::Result<String> {
    let reader: Box<dyn Read> = match source.strip_prefix('@') {
        Some(path) => Box::new(File::open(path)?),
        None if source == "-" => Box::new(io::stdin()),
        None => return Ok(source.to_owned()),
    };
    crate::files::read_text(reader, limits::MESSAGE_BYTES)
}

fn arguments(tool: &Tool, draft: &Draft, force: bool, output: &Output) -> Result<Arguments, Fault> {
    let schema = Schema::of_arguments(&tool.input_schema);
    let reading = schema.read(draft);
    let warnings = reading.issues.iter().filter(|issue| force || !issue.is_error()).map(ToString::to_string);
    schema.flaws().iter().cloned().chain(warnings).for_each(|warning| output.note(Tone::Warning, "warning", &warning));
    reading.arguments().or_else(|| force.then(|| reading.arguments_anyway())).ok_or_else(|| {
        let errors: Vec<_> = reading.errors().take(50).map(ToString::to_string).collect();
        let fix = "describe shows the schema; --force sends the arguments anyway.";
        let diagnosis =
            Diagnosis::new(format!("The arguments for {} are invalid, so nothing was sent", tool.name), "", fix);
        Fault::new(Exit::Usage, diagnosis.with_evidence(errors.join("\n")))
    })
}

async fn call(session: &Connected<'_>, args: &CallArgs, draft: &Draft) -> Result<(), Fault> {
    let (tool, output) = (session.tool(&args.tool)?, session.output);
    let arguments = arguments(&tool, draft, args.force, output)?;
    if args.dry_run {
        arguments.disclose(&session.workspace.monitor);
        let request = session.workspace.preview(&tool, &arguments).map_err(|failure| Fault::from(&failure))?;
        return output.data(json::pretty(request.as_bytes()).as_bytes());
    }
    if let Some(question) = Confirmations::default().question(&tool, session.workspace.curation()).filter(|_| !args.yes)
    {
        confirm(&question, session).await?;
    }
    let progress_output = output.clone();
    let on_progress =
        Box::new(move |progress: Progress| progress_output.note(Tone::Muted, "progress", &progress.to_string()));
    let control = Control { cancel: session.interrupted.clone(), on_progress, ..Control::default() };
    match session.workspace.call(tool.clone(), arguments, control).await.result {
        Ok(result) => {
            if args.json { output.data(&result.raw) } else { print_result(&result, output) }?;
            let failed = Diagnosis::new(format!("{} reported an error", tool.name), "", "");
            if result.is_error { Err(Fault::new(Exit::Refused, failed)) } else { Ok(()) }
        }
        Err(failure) => {
            if let (Failure::Rpc(error), true) = (&failure, args.json) {
                output.data(&[b"{\"error\":", &error.raw[..], b"}"].concat())?;
            }
            Err(Fault::from(&failure))
        }
    }
}

async fn confirm(question: &str, session: &Connected<'_>) -> Result<(), Fault> {
    let refused = |fix| Fault::usage(format!("Not confirmed, so nothing was sent: {question}"), fix);
    if !io::stdin().is_terminal() {
        return Err(refused("--yes confirms it."));
    }
    session.output.note(Tone::Warning, "confirm", &format!("{question} [y/N]"));
    let typed =
        session.interrupted.run_until_cancelled(tokio::task::spawn_blocking(|| io::stdin().lines().next())).await;
    let is_yes = matches!(typed, Some(Ok(Some(Ok(line)))) if matches!(line.trim(), "y" | "Y" | "yes"));
    if is_yes { Ok(()) } else { Err(refused("")) }
}

fn print_result(result: &ToolResult, output: &Output) -> Result<(), Fault> {
    for block in &result.blocks {
        match block {
            Block::Text(text) if io::stdout().is_terminal() && json::Index::shallow(text.clone(), 0).is_ok() => {
                output.data(json::pretty(text).as_bytes())
            }
            Block::Text(text) | Block::Resource { text, .. } => output.data(text),
            Block::Binary(binary) => output.data(format!("[{}]", binary.summary()).as_bytes()),
            Block::Link { uri, .. } => output.data(uri.as_bytes()),
            Block::Unknown(block) => output.data(json::pretty(block).as_bytes()),
        }?;
    }
    match &result.structured {
        Some(structured) if !result.structured_repeats_text() => output.data(json::pretty(structured).as_bytes())?,
        None if result.blocks.is_empty() => output.note(Tone::Muted, "done", "the result has no content"),
        _ => {}
    }
    Ok(())
}

/// Not emptied yet: a run that is refused must not cost an earlier recording.
fn open_wire_file(path: &Path) -> io::Result<File> {
    crate::files::private().create(true).truncate(false).open(path)
}

fn save_wire(monitor: &Monitor, file: File) -> io::Result<()> {
    if file.metadata()?.is_file() {
        file.set_len(0)?;
    }
    let exchanges: Vec<_> = monitor.wire.lock().iter().cloned().collect();
    wire::write_json_lines(&exchanges, &monitor.secrets(), &mut BufWriter::new(file))
}

fn wire_fault(path: &Path, error: &io::Error) -> Fault {
    Fault::usage(format!("Cannot write {}: {error}", path.display()), "")
}
