//! `tools` and `describe`.

use std::sync::Arc;

use unicode_width::UnicodeWidthStr;

use super::args::{DescribeArgs, ToolsArgs};
use super::session::Session;
use super::{Cli, Fault};
use crate::catalog::Tool;
use crate::styled::{Styled, Tone};
use crate::text;

const WIDEST_NAME_COLUMN: usize = 48;
const SUMMARY_CHARS: usize = 100;

pub async fn list(args: ToolsArgs, cli: &Cli) -> Result<(), Fault> {
    let (mut session, filter, _) = Session::filtered(cli, &args.filter)?;
    let listing = session.run(async |session| {
        let connected = session.all_connected();
        let (found, all) = (session.found(&filter, &args.query).await, session.workspace.catalog().tools.clone());
        session.print_facts();
        if args.json && (connected.is_ok() || !all.is_empty()) {
            let objects: Vec<_> = found.iter().map(|tool| tool.exported()).collect();
            session.output.data(format!("[{}]", objects.join(",\n")).as_bytes())?;
        } else if found.is_empty() && connected.is_ok() {
            session.output.note(Tone::Muted, "no match", &format!("searched {}", text::counted(all.len(), "tool")));
            session.workspace.why_missing().inspect(|why| session.output.note(Tone::Muted, "why", why));
        } else {
            session.output.lines(&table(&found, session.workspace.servers.len() > 1))?;
        }
        connected
    });
    listing.await
}

pub(super) fn table(tools: &[Arc<Tool>], with_server: bool) -> Vec<Styled> {
    let own = |tool: &Tool| if tool.sort == crate::catalog::Sort::Tool { tool.name.clone() } else { tool.id().into() };
    let name = |tool: &Tool| if with_server { format!("{}/{}", tool.server, own(tool)) } else { own(tool) };
    let width = tools.iter().map(|tool| name(tool).width()).max().unwrap_or(0).min(WIDEST_NAME_COLUMN);
    let row = |tool: &Arc<Tool>| {
        let (name, description) = (name(tool), tool.description());
        let summary = text::excerpt(text::first_line(&description), SUMMARY_CHARS).into_owned()
            + if tool.variation().is_some() { " (varied)" } else { "" };
        let gap = if summary.is_empty() { 0 } else { width.saturating_sub(name.width()) + 2 };
        Styled::new(Tone::Key, name).then(Tone::Plain, " ".repeat(gap) + &summary)
    };
    tools.iter().map(row).collect()
}

pub async fn describe(args: DescribeArgs, cli: &Cli) -> Result<(), Fault> {
    let mut session = Session::start(cli, Some(&args.tool))?;
    let describing = session.run(async |session| {
        let tool = session.tool(&args.tool).await?;
        if args.json {
            return session.output.data(crate::json::pretty(tool.exported().as_bytes()).as_bytes());
        }
        let heading = Styled::new(Tone::Accent, &tool.name).then(Tone::Muted, format!("  {}", tool.urn()));
        session.output.lines(&[vec![heading], tool.describe(Vec::new())].concat())
    });
    describing.await
}
