//! Panel 1, and the page about one server.

use ratatui::layout::Rect;

use super::{Surroundings, title};
use crate::catalog::Sort;
use crate::config::{Connection, Entry, Template};
use crate::json::{Index, Json, Type};
use crate::styled::{Styled, Tone};
use crate::text;
use crate::tui::canvas::{self, Canvas};
use crate::tui::document::Document;
use crate::tui::scroll::Scroll;
use crate::workspace::{Phase, Server, ServerState, Workspace};

const RECENT_LINES: usize = 15;
/// On the page of a server that awaits approval.
pub const LINES_ABOVE_DEFINITION: usize = 3;

pub fn draw(canvas: &mut Canvas, area: Rect, scroll: &Scroll, workspace: &Workspace, focused: bool) {
    let inner = canvas.panel(area, &title(1, "Servers", focused), &Styled::default(), focused);
    if workspace.servers.is_empty() {
        canvas.hint(inner, "None yet.");
    }
    let longest_name = workspace
        .servers
        .iter()
        .filter(|server| server.state().info.is_some())
        .map(|server| canvas::width(server.name()))
        .max()
        .unwrap_or(0);
    scroll.draw(canvas, inner, focused, |canvas, at, row| {
        let (server, room) = (&workspace.servers[at], usize::from(row.width));
        let state = server.state();
        let entry = server.entry();
        let count = format!(
            "{}{}",
            state.tools.partition_point(|tool| tool.sort == Sort::Tool),
            if state.info.as_ref().is_some_and(|info| info.lists_in_part) { "+" } else { "" }
        );
        let (tone, mark, status) = match &state.phase {
            Phase::Idle if entry.definition.is_err() => (Tone::Warning, "! ", "invalid".into()),
            Phase::Idle if entry.is_disabled() => (Tone::Muted, "- ", "disabled".into()),
            Phase::Idle if entry.approved => (Tone::Muted, "○ ", "disconnected".into()),
            Phase::Idle => (Tone::Muted, "○ ", entry.origin().label.clone()),
            Phase::Connecting { since } => {
                (Tone::Warning, "◌ ", format!("connecting {:.1} s", since.elapsed().as_secs_f64()))
            }
            Phase::Failed(failure) if failure.wants_login() => (Tone::Warning, "! ", "needs a login".into()),
            Phase::Failed(failure) => (Tone::Error, "✗ ", failure.summary()),
            Phase::Ready { source, .. } if room >= longest_name + 20 => {
                (Tone::Success, "● ", format!("{count}  {:>10}", source.info().revision.as_str()))
            }
            Phase::Ready { .. } => (Tone::Success, "● ", count),
        };
        let name = canvas::fitted(server.name(), room.saturating_sub(canvas::width(&status) + 4).max(8));
        let status_tone = if tone == Tone::Success { Tone::Muted } else { tone };
        canvas.line(
            row,
            &Styled::new(tone, mark).then(Tone::Plain, name + " ").then(status_tone, status).with_margin(" "),
        );
    });
}

/// Changes whenever [`page`] would.
pub fn page_version(server: &Server, around: Surroundings) -> impl std::hash::Hash + use<> {
    let ServerState { phase, tools, .. } = server.state();
    let ticks = if let Phase::Connecting { since } = phase { since.elapsed().as_millis() / 100 } else { 0 };
    (
        server.entry_version(),
        std::mem::discriminant(&phase),
        ticks,
        tools.len(),
        around.monitor.log.lock().total,
        around.revealed,
    )
}

pub fn page(server: &Server, raw: bool, around: Surroundings) -> Document {
    let (state, entry) = (server.state(), server.entry());
    // Known credentials are not masked by value in what is to be approved: that could hide part of its command.
    let mut page = if entry.approved { around.document() } else { Document::default() };
    if let Some(info) = state.info.as_ref().filter(|_| raw) {
        page.json(&info.raw);
        return page;
    }
    match &state.phase {
        Phase::Idle => page.lines(match &entry.definition {
            Err(mistake) => mistake.styled(Tone::Error),
            Ok(_) if entry.is_disabled() => vec![Styled::new(Tone::Muted, "- Disabled in its file")],
            Ok(_) if entry.approved => vec![Styled::new(
                Tone::Plain,
                format!("○ Disconnected; {} connects", around.keymap.key_of("open_server")),
            )],
            Ok(_) => vec![Styled::new(
                Tone::Warning,
                format!("○ Not started; {} approves this:", around.keymap.key_of("open_server")),
            )],
        }),
        Phase::Connecting { since } => {
            page.line(Styled::new(Tone::Warning, format!("◌ Connecting for {:.1} s", since.elapsed().as_secs_f64())))
        }
        Phase::Ready { took, .. } => {
            page.line(Styled::new(Tone::Success, format!("● Connected in {}", text::duration(*took))))
        }
        Phase::Failed(failure) => {
            page.lines(
                failure
                    .wants_login()
                    .then(|| Styled::new(Tone::Accent, format!("{} logs in.", around.keymap.key_of("open_server")))),
            );
            page.lines(failure.diagnosis().styled(Tone::Error));
            page.line(Styled::new(Tone::Muted, format!("{} tries again.", around.keymap.key_of("restart"))));
        }
    }
    page.gap();
    page.lines(definition_lines(&entry, around));
    if let Some(info) = &state.info {
        let identity: Vec<_> = [&info.name, &info.version].into_iter().flatten().map(String::as_str).collect();
        page.lines((!identity.is_empty()).then(|| fact("Says it is", identity.join(" "))));
        page.line(fact("Revision", info.revision.to_string()));
        page.lines(info.facts.iter().map(|(label, text)| fact(label, text.clone())));
        let more = if info.lists_in_part { " so far; a search also goes to the gateway" } else { "" };
        let count = |sort| state.tools.iter().filter(|tool| tool.sort == sort).count();
        let others = Sort::OFFERINGS
            .into_iter()
            .filter(|sort| count(*sort) > 0)
            .map(|sort| format!(", {}", text::counted(count(sort), sort.word())));
        page.line(fact("Tools", format!("{}{more}{}", count(Sort::Tool), others.collect::<String>())));
        page.heading("Capabilities");
        let capabilities = info.capabilities.clone().and_then(|capabilities| Index::parse(capabilities).ok());
        let lines: Vec<_> = capabilities.iter().flat_map(|index| index.root().children()).map(capability).collect();
        page.lines(if lines.is_empty() { vec![Styled::new(Tone::Muted, "none declared")] } else { lines });
        if let Some(instructions) = &info.instructions {
            page.heading("Instructions");
            page.text(&instructions.trim().to_owned().into());
        }
    }
    let log = around.monitor.log.lock();
    let recent: Vec<_> =
        log.lines.iter().rev().filter(|line| *line.server == *server.name()).take(RECENT_LINES).collect();
    if entry.approved && !matches!(state.phase, Phase::Failed(_)) && !recent.is_empty() {
        page.heading("Recent log");
        let tone = |level: &str| if level == "loupe" { Tone::Muted } else { Tone::Plain };
        page.lines(recent.iter().rev().map(|line| Styled::new(tone(&line.level), &line.text).with_margin("│ ")));
    }
    page
}

fn fact(label: &str, value: String) -> Styled {
    Styled::labelled(Tone::Muted, label, 11).then(Tone::Plain, value)
}

/// All that an approval covers, and where it comes from.
pub fn definition_lines(entry: &Entry, around: Surroundings) -> Vec<Styled> {
    let mut lines = Vec::new();
    if let Ok(definition) = &entry.definition {
        let shown =
            if around.revealed { definition.clone() } else { definition.masked() }.rebased(&around.places.project);
        let named = |label, named: &[(String, Template)], joint| {
            named.iter().map(|(name, value)| fact(label, format!("{name}{joint}{value}"))).collect::<Vec<_>>()
        };
        let path =
            |label, path: &Option<Template>| path.iter().map(|path| fact(label, path.to_string())).collect::<Vec<_>>();
        let (label, details) = match &shown.connection {
            Connection::Stdio(stdio) => (
                "Command",
                [named("Env", &stdio.env, "="), path("Folder", &stdio.cwd), path("Env file", &stdio.env_file)],
            ),
            Connection::Remote(remote) => (
                "URL",
                [
                    named("Header", &remote.headers, ": "),
                    named("Query", &remote.query, "="),
                    path("CA file", &remote.ca_file),
                ],
            ),
        };
        let target =
            if let Connection::Remote(remote) = &shown.connection { remote.url.to_string() } else { shown.target() };
        lines.extend((!target.is_empty()).then(|| fact(label, String::new()).then(Tone::Strong, target)));
        lines.extend((shown.kind != crate::config::Kind::Mcp).then(|| fact("Kind", shown.kind.to_string())));
        lines.extend(details.concat());
        lines.extend(named("Setting", &shown.extras, " = "));
        for tool in entry.tool_files.iter().flat_map(|file| &file.tool) {
            let mut handler = entry.of_handler(tool);
            handler.origins.clear();
            lines.push(fact("Tool", String::new()).then(Tone::Key, &tool.name));
            lines.extend(definition_lines(&handler, around).into_iter().map(|line| line.with_margin("  ")));
        }
        lines.extend(
            entry
                .variable_sources()
                .into_iter()
                .map(|(name, source)| fact("Uses", name).then(Tone::Muted, format!("  {source}"))),
        );
        lines.extend(definition.description.as_ref().map(|text| fact("About", text::flowing(text, 500))));
    }
    let file = |origin: &crate::config::Origin| {
        origin.file.as_ref().map(|file| format!("  {}:{}", around.places.short(file), origin.line))
    };
    lines.extend(
        entry
            .origins
            .iter()
            .map(|origin| fact("From", origin.label.clone()).then(Tone::Muted, file(origin).unwrap_or_default())),
    );
    lines
}

/// "tools  listChanged".
fn capability(capability: Json) -> Styled {
    let switched_on =
        capability.children().filter(|option| option.boolean() != Some(false) && option.kind() != Type::Null);
    let options: Vec<_> = switched_on.filter_map(Json::key).collect();
    Styled::new(Tone::Key, capability.key().unwrap_or_default()).then(Tone::Muted, format!("  {}", options.join(", ")))
}
