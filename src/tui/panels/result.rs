//! Panel 4: the calls that were made, and the result of the one in view.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use ratatui::layout::Rect;
use tokio_util::sync::CancellationToken;

use super::{Surroundings, title};
use crate::catalog::Tool;
use crate::diagnose::{Diagnosis, Failure};
use crate::form::Arguments;
use crate::mcp::{Block, Progress, ToolResult};
use crate::styled::{Styled, Tone};
use crate::tui::canvas::{self, Canvas};
use crate::tui::document::{Document, Viewer};
use crate::workspace::Outcome;
use crate::{limits, text};

pub type CallId = u64;

pub struct Call {
    pub id: CallId,
    pub tool: Arc<Tool>,
    pub arguments: Arguments,
    pub cancel: CancellationToken,
    pub progress: Arc<Mutex<Option<Progress>>>,
    started: Instant,
    outcome: Option<Arc<Outcome>>,
}

impl Call {
    pub fn is_running(&self) -> bool {
        self.outcome.is_none()
    }

    /// Each way to end has its own mark and words, so that none looks like success even without colour.
    pub fn status(&self) -> Styled {
        let Some(Outcome { result, duration }) = self.outcome.as_deref() else {
            return Styled::new(Tone::Warning, format!("◌ {:.1} s", self.started.elapsed().as_secs_f64()));
        };
        let time = text::duration(*duration);
        match result {
            Ok(result) if result.is_error => Styled::new(Tone::Warning, format!("! tool error · {time}")),
            Ok(result) => Styled::new(Tone::Success, format!("✓ {time}"))
                .then(Tone::Muted, format!(" · {}", text::size(result.raw.len()))),
            Err(Failure::Cancelled) => Styled::new(Tone::Muted, format!("- cancelled · {time}")),
            Err(failure @ Failure::Rpc(_)) => Styled::new(Tone::Error, format!("✗ {} · {time}", failure.summary())),
            Err(failure) => Styled::new(Tone::Keyword, format!("⊘ {} · {time}", failure.summary())),
        }
    }
}

#[derive(Default)]
pub struct Results {
    /// The last call of each tool, the oldest first.
    calls: Vec<Call>,
    last_id: CallId,
    in_view: Option<CallId>,
    pub raw: bool,
    pub viewer: Viewer,
}

impl Results {
    pub fn begin(&mut self, tool: Arc<Tool>, arguments: Arguments) -> &Call {
        self.calls.retain(|call| !call.tool.is(&tool));
        if let Some(oldest) =
            self.calls.iter().position(|call| !call.is_running()).filter(|_| self.calls.len() >= limits::KEPT_RESULTS)
        {
            self.calls.remove(oldest);
        }
        self.last_id += 1;
        let (cancel, progress) = Default::default();
        self.calls.push_mut(Call {
            id: self.last_id,
            tool,
            arguments,
            cancel,
            progress,
            started: Instant::now(),
            outcome: None,
        })
    }

    pub fn finish(&mut self, id: CallId, outcome: Outcome) -> Option<&Call> {
        let call = self.calls.iter_mut().find(|call| call.id == id)?;
        call.outcome = Some(Arc::new(outcome));
        Some(call)
    }

    pub fn last_call_of(&self, tool: &Tool) -> Option<&Call> {
        self.calls.iter().find(|call| call.tool.is(tool))
    }

    /// Shows the tool's own last call. Failing that the newest stays, as its values are often the next call's input.
    pub fn follow(&mut self, tool: Option<&Arc<Tool>>) {
        self.in_view = tool.and_then(|tool| self.last_call_of(tool)).or(self.calls.last()).map(|call| call.id);
    }

    pub fn in_view(&self) -> Option<&Call> {
        self.calls.iter().find(|call| Some(call.id) == self.in_view)
    }

    pub fn running(&self) -> impl Iterator<Item = &Call> {
        self.calls.iter().filter(|call| call.is_running())
    }

    pub fn fit(&mut self, panel: Rect, around: Surroundings) {
        let (outcome, raw) = (self.in_view().and_then(|call| call.outcome.clone()), self.raw);
        self.viewer.show((self.in_view, outcome.is_some(), raw), around.revealed, around.monitor, || {
            let size =
                outcome.as_ref().and_then(|outcome| outcome.result.as_ref().ok()).map_or(0, |result| result.raw.len());
            let mut document = around.document();
            (size, move || {
                match outcome.as_ref().map(|outcome| &outcome.result) {
                    Some(Ok(result)) if raw => document.json(&result.raw),
                    Some(Ok(result)) => add_result(&mut document, result),
                    Some(Err(failure)) => add_failure(&mut document, failure),
                    None => {}
                }
                document
            })
        });
        self.viewer.fit(canvas::inside(panel));
    }

    pub fn draw(&self, canvas: &mut Canvas, panel: Rect, focused: bool, around: Surroundings) {
        let Some(call) = self.in_view() else {
            let inner = canvas.panel(panel, &title(4, "Result", focused), &Styled::default(), focused);
            return canvas
                .hint(inner, "Nothing has been called yet.\nEnter opens a tool's form, and Enter again sends it.");
        };
        let name = format!(" {}{}", call.tool.name, if self.raw { " (raw)" } else { "" });
        let inner = canvas.panel(panel, &title(4, "Result", focused).then(Tone::Muted, name), &call.status(), focused);
        if call.is_running() {
            return draw_waiting(canvas, canvas::split_left(inner, 1).1, call, around);
        }
        self.viewer.draw(canvas, focused);
    }
}

fn draw_waiting(canvas: &mut Canvas, area: Rect, call: &Call, around: Surroundings) {
    let mut lines = vec![Styled::new(
        Tone::Muted,
        format!("Waiting for the answer. {} cancels.", around.keymap.key_of("interrupt")),
    )];
    if let Some(progress) = call.progress.lock().as_ref() {
        if let Some(total) = progress.total.filter(|total| *total > 0.0) {
            let width = usize::from(area.width).saturating_sub(1).min(50);
            let done = ((progress.done / total).clamp(0.0, 1.0) * width as f64) as usize;
            lines.push(Styled::new(Tone::Accent, "━".repeat(done)).then(Tone::Muted, "─".repeat(width - done)));
        }
        lines.extend(canvas::wrap(
            &Styled::new(Tone::Plain, around.masked(&progress.to_string())),
            area.width.into(),
            true,
        ));
    }
    canvas.lines(area, &lines);
}

fn add_result(document: &mut Document, result: &ToolResult) {
    if result.is_error {
        document.line(Styled::new(Tone::Warning, "! The tool reported an error (isError)"));
    }
    let repeated = result.structured_repeats_text();
    let structured = result.structured.as_ref().filter(|_| !repeated);
    let labelled = result.blocks.len() + usize::from(structured.is_some()) > 1;
    for block in &result.blocks {
        match block {
            Block::Text(text) => {
                if labelled {
                    document.heading("text");
                }
                document.text(text);
            }
            Block::Binary(binary) => {
                document.gap();
                document.binary(Styled::new(Tone::Accent, binary.summary()), binary);
            }
            Block::Link { uri, name, description } => {
                document.gap();
                let name = name.as_ref().map(|name| format!("{name} · ")).unwrap_or_default();
                document.link(Styled::new(Tone::Accent, "link · ").then(Tone::Plain, name).then(Tone::Key, uri), uri);
                document.lines(Styled::lines(Tone::Muted, "", description.as_deref().unwrap_or_default()));
            }
            Block::Resource { uri, text } => {
                document.heading(&format!("resource · {uri}"));
                document.text(text);
            }
            Block::Unknown(json) => {
                document.heading("unknown content");
                document.json(json);
            }
        }
    }
    if let Some(structured) = structured {
        document.heading("structuredContent");
        document.json(structured);
    } else if repeated {
        document.gap();
        document.line(Styled::new(Tone::Muted, "structuredContent says the same."));
    } else if result.blocks.is_empty() {
        document.line(Styled::new(Tone::Muted, "The result has no content."));
    }
}

fn add_failure(document: &mut Document, failure: &Failure) {
    let diagnosis = failure.diagnosis();
    match failure {
        Failure::Rpc(error) => {
            document.lines(Diagnosis { evidence: String::new(), ..diagnosis }.styled(Tone::Error));
            document.heading("error");
            document.json(&error.raw);
        }
        Failure::Cancelled => document.lines(diagnosis.styled(Tone::Strong)),
        _ => document.lines(diagnosis.styled(Tone::Keyword)),
    }
}
