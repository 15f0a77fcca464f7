//! `tools` and `describe`.

use std::sync::Arc;

use unicode_width::UnicodeWidthStr;

use super::args::{DescribeArgs, ToolsArgs};
use super::session::Session;
use super::{Cli, Fault};
use crate::catalog::{Search, Tool};
use crate::json::{Index, ObjectWriter};
use crate::styled::{Styled, Tone};
use crate::text;

const WIDEST_NAME_COLUMN: usize = 48;
const SUMMARY_CHARS: usize = 100;

pub async fn list(args: ToolsArgs, cli: &Cli) -> Result<(), Fault> {
    let mut session = Session::start(cli, None)?;
    let listing = session.run(async |session| {
        let connected = session.all_connected();
        let all = session.workspace.tools();
        let tagged = |tool: &&Arc<Tool>| {
            args.tags.is_empty()
                || tool.tags().iter().any(|tag| args.tags.iter().any(|wanted| wanted.eq_ignore_ascii_case(tag)))
        };
        let found: Vec<_> =
            Search::new(&all, &args.query.join(" ")).matches.into_iter().map(|at| &all[at]).filter(tagged).collect();
        if args.json && (connected.is_ok() || !all.is_empty()) {
            let objects: Vec<_> = found.iter().map(|tool| tool_object(tool)).collect();
            session.output.data(format!("[{}]", objects.join(",\n")).as_bytes())?;
        } else if found.is_empty() && connected.is_ok() {
            session.output.note(Tone::Muted, "no match", &format!("searched {}", text::counted(all.len(), "tool")));
        } else {
            session.output.lines(&table(&found, session.workspace.servers.len() > 1))?;
        }
        connected
    });
    listing.await
}

fn table(tools: &[&Arc<Tool>], with_server: bool) -> Vec<Styled> {
    let name = |tool: &Tool| if with_server { tool.full_name() } else { tool.name.clone() };
    let width = tools.iter().map(|tool| name(tool).width()).max().unwrap_or(0).min(WIDEST_NAME_COLUMN);
    let row = |tool: &&Arc<Tool>| {
        let (name, description) = (name(tool), tool.description());
        let summary = text::excerpt(text::first_line(&description), SUMMARY_CHARS);
        let gap = if summary.is_empty() { 0 } else { width.saturating_sub(name.width()) + 2 };
        Styled::new(Tone::Key, name).then(Tone::Plain, " ".repeat(gap) + &summary)
    };
    tools.iter().map(row).collect()
}

/// The tool as its server listed it, and where it comes from.
fn tool_object(tool: &Tool) -> String {
    let mut object = ObjectWriter::default();
    for member in Index::shallow(tool.raw.clone(), 1).iter().flat_map(|entry| entry.root().children()) {
        let key = member.key().filter(|key| !matches!(&**key, "server" | "urn" | "tags"));
        key.inspect(|key| object.push(key, &member.raw_text()));
    }
    let tags = serde_json::Value::from(tool.tags()).to_string();
    object.text("server", &tool.server).text("urn", &tool.urn()).raw("tags", &tags).finish()
}

pub async fn describe(args: DescribeArgs, cli: &Cli) -> Result<(), Fault> {
    let mut session = Session::start(cli, Some(&args.tool))?;
    let describing = session.run(async |session| {
        let tool = session.tool(&args.tool)?;
        if args.json {
            return session.output.data(crate::json::pretty(tool_object(&tool).as_bytes()).as_bytes());
        }
        let heading = Styled::new(Tone::Accent, &tool.name).then(Tone::Muted, format!("  {}", tool.urn()));
        session.output.lines(&[vec![heading], tool.describe()].concat())
    });
    describing.await
}
