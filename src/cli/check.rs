//! `check`.

use std::fs::File;

use super::args::{CheckArgs, CheckMode};
use super::session::Session;
use super::{Cli, Exit, Fault};
use crate::check::{self, Baseline, Finding, Level, Mode, rules};
use crate::styled::{Styled, Tone};
use crate::{files, limits, text};

pub async fn run(args: CheckArgs, cli: &Cli) -> Result<(), Fault> {
    if let Some(unknown) = args.ignored.iter().find(|id| rules::ALL.iter().all(|rule| rule.id != *id)) {
        let meant = text::nearest(unknown, rules::ALL.iter().map(|rule| rule.id));
        let fix = meant.first().map(|meant| format!("Did you mean {meant}?")).unwrap_or_default();
        return Err(Fault::usage(format!("There is no rule {unknown}"), fix));
    }
    let read = |path: &std::path::PathBuf| {
        let text = File::open(path).and_then(|file| files::read_text(file, limits::MESSAGE_BYTES));
        text.map_err(|error| error.to_string()).and_then(Baseline::read).map_err(|why| {
            Fault::usage(format!("Cannot compare with {}: {why}", path.display()), "Save one with: export raw -o FILE")
        })
    };
    let baseline = args.against.as_ref().map(read).transpose()?.map(|saved| saved.with_any_tag(&args.filter.tags));
    let mode =
        |mode: &CheckMode| if let CheckMode::OpenaiStrict = mode { Mode::OpenAiStrict } else { Mode::GeminiParameters };
    let modes: Vec<_> = args.modes.iter().map(mode).collect();

    let (mut session, filter, _) = Session::filtered(cli, &args.filter)?;
    let checking = session.run(async |session| {
        let (connected, workspace, tools) =
            (session.all_connected(), session.workspace, session.found(&filter, &[]).await);
        let mut findings = workspace.check(&tools, &modes)();
        // They are in the report, and need no warning beside it.
        workspace.monitor.problems.lock().list.retain(|problem| problem.breach.is_none());
        let listed = workspace.servers.iter().filter(|server| server.state().info.is_some());
        let listed: Vec<_> = listed.map(|server| server.name()).collect();
        let is_partial = connected.is_err() || !cli.servers.selected.is_empty();
        findings.extend(baseline.iter().flat_map(|baseline| baseline.compare(&listed, &tools, is_partial)));
        findings.retain(|finding| !args.ignored.iter().any(|id| id == finding.rule.id));

        if args.json {
            let report = format!("{:#}", check::json(&findings));
            session.output.data(workspace.monitor.secrets().mask_text(&report).as_bytes())?;
        } else if !listed.is_empty() || !findings.is_empty() {
            let names_servers =
                workspace.servers.len() > 1 || findings.iter().any(|found| !listed.contains(&&*found.server));
            let name = |finding: &Finding| finding.subject(names_servers);
            let mut lines = check::report(&findings, name, args.all);
            lines.extend((!lines.is_empty()).then(Styled::default));
            lines.push(Styled::new(
                Tone::Strong,
                format!("{}: {}", text::counted(tools.len(), "tool"), check::tally(&findings)),
            ));
            session.output.lines(&lines)?;
        }
        let failing = if args.strict { Level::Warning } else { Level::Error };
        let fails = findings.iter().any(|finding| finding.rule.level <= failing);
        connected.and(if fails { Err(Fault::reported(Exit::Refused as u8)) } else { Ok(()) })
    });
    checking.await
}
