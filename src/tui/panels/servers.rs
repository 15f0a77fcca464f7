//! Panel 1, and the page about one server.

use ratatui::layout::Rect;

use super::{Surroundings, title};
use crate::json::{Index, Json, Type};
use crate::styled::{Styled, Tone};
use crate::text;
use crate::transport::Endpoint;
use crate::tui::canvas::{self, Canvas};
use crate::tui::document::Document;
use crate::tui::scroll::Scroll;
use crate::workspace::{Phase, Server, ServerState, Workspace};

const RECENT_LINES: usize = 15;

pub fn draw(canvas: &mut Canvas, area: Rect, scroll: &Scroll, workspace: &Workspace, focused: bool) {
    let inner = canvas.panel(area, &title(1, "Servers", focused), &Styled::default(), focused);
    if workspace.servers.is_empty() {
        canvas.hint(inner, "None yet.");
    }
    let longest_name = workspace.servers.iter().map(|server| canvas::width(&server.spec.name)).max().unwrap_or(0);
    scroll.draw(canvas, inner, focused, |canvas, at, row| {
        let (server, room) = (&workspace.servers[at], usize::from(row.width));
        let state = server.state();
        let (tone, mark, status) = match &state.phase {
            Phase::Connecting { since } => {
                (Tone::Warning, "◌ ", format!("connecting {:.1} s", since.elapsed().as_secs_f64()))
            }
            Phase::Failed(failure) => (Tone::Error, "✗ ", failure.summary()),
            Phase::Ready { source, .. } if room >= longest_name + 20 => {
                (Tone::Success, "● ", format!("{}  {}", state.tools.len(), source.info().revision))
            }
            Phase::Ready { .. } => (Tone::Success, "● ", state.tools.len().to_string()),
        };
        let name = canvas::fitted(&server.spec.name, room.saturating_sub(canvas::width(&status) + 4).max(8));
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
    (std::mem::discriminant(&phase), ticks, tools.len(), around.monitor.log.lock().total, around.revealed)
}

pub fn page(server: &Server, raw: bool, around: Surroundings) -> Document {
    let (state, mut page) = (server.state(), around.document());
    if let Some(info) = state.info.as_ref().filter(|_| raw) {
        page.json(&info.raw);
        return page;
    }
    let fact = |label: &str, value: String| Styled::new(Tone::Muted, format!("{label:12}")).then(Tone::Plain, value);
    match &state.phase {
        Phase::Connecting { since } => {
            page.line(Styled::new(Tone::Warning, format!("◌ Connecting for {:.1} s", since.elapsed().as_secs_f64())))
        }
        Phase::Ready { took, .. } => {
            page.line(Styled::new(Tone::Success, format!("● Connected in {}", text::duration(*took))))
        }
        Phase::Failed(failure) => {
            page.lines(failure.diagnosis().styled(Tone::Error));
            page.line(Styled::new(Tone::Muted, format!("{} tries again.", around.keymap.key_of("restart"))));
        }
    }
    page.gap();
    page.line(fact(
        if matches!(server.spec.endpoint, Endpoint::Stdio(_)) { "Command" } else { "URL" },
        server.spec.target(),
    ));
    if let Some(info) = &state.info {
        let identity: Vec<_> = [&info.name, &info.version].into_iter().flatten().map(String::as_str).collect();
        page.lines((!identity.is_empty()).then(|| fact("Says it is", identity.join(" "))));
        page.line(fact("Revision", info.revision.to_string()));
        page.line(fact("Tools", state.tools.len().to_string()));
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
        log.lines.iter().rev().filter(|line| *line.server == server.spec.name).take(RECENT_LINES).collect();
    if !matches!(state.phase, Phase::Failed(_)) && !recent.is_empty() {
        page.heading("Recent log");
        let tone = |level: &str| if level == "loupe" { Tone::Muted } else { Tone::Plain };
        page.lines(recent.iter().rev().map(|line| Styled::new(tone(&line.level), &line.text).with_margin("│ ")));
    }
    page
}

/// "tools  listChanged".
fn capability(capability: Json) -> Styled {
    let switched_on =
        capability.children().filter(|option| option.boolean() != Some(false) && option.kind() != Type::Null);
    let options: Vec<_> = switched_on.filter_map(Json::key).collect();
    Styled::new(Tone::Key, capability.key().unwrap_or_default()).then(Tone::Muted, format!("  {}", options.join(", ")))
}
