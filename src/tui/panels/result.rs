//! Panel 4: the calls that were made, and the result of the one in view.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use ratatui::layout::{Rect, Size};
use tokio_util::sync::CancellationToken;

use super::outcome::{add_failure, add_matches, add_result};
use super::{Surroundings, title};
use crate::catalog::Tool;
use crate::diagnose::Failure;
use crate::form::Arguments;
use crate::json::Query;
use crate::mcp::{Block, Progress, ToolResult};
use crate::styled::{Styled, Tone};
use crate::tui::canvas::{self, Canvas};
use crate::tui::document::{Easel, Viewer};
use crate::workspace::Outcome;
use crate::{check, diff, limits, text};

const COMPARED_AT_ONCE: usize = 128 << 10;

pub type CallId = u64;

pub struct Call {
    pub id: CallId,
    pub tool: Arc<Tool>,
    pub arguments: Arguments,
    pub cancel: CancellationToken,
    pub progress: Arc<Mutex<Option<Progress>>>,
    started: Instant,
    pub outcome: Option<Arc<Outcome>>,
    /// A result that can be read before the call has ended.
    pub early: Arc<Mutex<Option<Arc<Outcome>>>>,
    /// The tool's call before this one.
    pub previous: Option<(Arguments, Arc<Outcome>)>,
    /// Whether the same arguments gave the same result then.
    is_same: Option<bool>,
    /// As typed and as read. It stays for the tool's next call.
    pub path: Option<(String, Query)>,
}

impl Call {
    pub fn is_running(&self) -> bool {
        self.outcome.is_none()
    }

    fn to_show(&self) -> Option<Arc<Outcome>> {
        self.outcome.clone().or_else(|| self.early.lock().clone())
    }

    /// Each way to end has its own mark and words, so that none looks like success even without colour.
    pub fn status(&self) -> Styled {
        let Some(Outcome { result, duration, .. }) = self.outcome.as_deref() else {
            return Styled::new(Tone::Warning, format!("◌ {:.1} s", self.started.elapsed().as_secs_f64()));
        };
        let time = text::duration(*duration);
        let server_time = result.as_ref().ok().and_then(|result| result.remarks.server_time());
        let time = time + &server_time.map(|time| format!(" (server {time})")).unwrap_or_default();
        let status = match result.as_ref().map_err(Failure::cause) {
            Ok(result) if result.is_error => Styled::new(Tone::Warning, format!("! tool error · {time}")),
            Ok(result) if let Some(caveat) = &result.remarks.caveat => {
                Styled::new(Tone::Warning, format!("≈ {} · {time}", text::excerpt(caveat, 20)))
            }
            Ok(result) => Styled::new(Tone::Success, format!("✓ {time}"))
                .then(Tone::Muted, format!(" · {}", text::size(result.raw.len()))),
            Err(Failure::Cancelled) => Styled::new(Tone::Muted, format!("- cancelled · {time}")),
            Err(failure @ Failure::Rpc(_)) => Styled::new(Tone::Error, format!("✗ {} · {time}", failure.summary())),
            Err(failure) => Styled::new(Tone::Keyword, format!("⊘ {} · {time}", failure.summary())),
        };
        match self.is_same {
            Some(true) => status.then(Tone::Muted, " · same"),
            Some(false) => status.then(Tone::Warning, " · differs"),
            None => status,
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
        let last = self.calls.extract_if(.., |call| call.tool.is(&tool)).last();
        let (previous, path) =
            last.map(|last| (last.outcome.map(|outcome| (last.arguments, outcome)), last.path)).unwrap_or_default();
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
            early: Arc::default(),
            previous,
            is_same: None,
            path,
        })
    }

    pub fn finish(&mut self, id: CallId, outcome: Outcome) -> Option<&Call> {
        let call = self.calls.iter_mut().find(|call| call.id == id)?;
        let repeated = call.previous.as_ref().filter(|(arguments, _)| arguments.json() == call.arguments.json());
        call.is_same = repeated.and_then(|(_, before)| is_same(&before.result, &outcome.result));
        (call.outcome, call.early) = (Some(Arc::new(outcome)), Arc::default());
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

    pub fn newest(&self) -> Option<&Call> {
        self.calls.last()
    }

    /// Narrows the result in view, or with no more than `$` shows all of it. A mistake changes nothing.
    pub fn narrow(&mut self, text: &str) -> Result<(), String> {
        let path = (!matches!(text.trim(), "" | "$"))
            .then(|| text.parse().map(|query| (text.to_owned(), query)))
            .transpose()?;
        self.calls.iter_mut().find(|call| Some(call.id) == self.in_view).ok_or("There is no result")?.path = path;
        Ok(())
    }

    pub fn running(&self) -> impl Iterator<Item = &Call> {
        self.calls.iter().filter(|call| call.is_running())
    }

    pub fn fit(&mut self, panel: Rect, around: Surroundings) {
        let (area, raw) = (canvas::inside(panel), self.raw);
        let shown = self.in_view().and_then(|call| Some((call.tool.clone(), call.to_show()?, call.path.clone())));
        let result = shown.as_ref().and_then(|(_, outcome, _)| outcome.result.as_ref().ok());
        let has_image = result.is_some_and(|result| {
            result.blocks.iter().any(|block| matches!(block, Block::Binary(binary) if binary.is_image()))
        });
        let room = Size::new(area.width.saturating_sub(2), area.height.saturating_sub(1));
        let easel = (has_image && around.has_colour && !raw).then(|| Easel::within(room)).flatten();
        let path = shown.as_ref().and_then(|(_, _, path)| Some(path.as_ref()?.0.clone()));
        // A small file may be a huge image, and a path or an output schema means parsing all of the result.
        let is_parsed = path.is_some() || shown.as_ref().is_some_and(|(tool, ..)| tool.output_schema.is_some());
        let size = result.map_or(0, |result| {
            if easel.is_some() { usize::MAX } else { result.raw.len() * if is_parsed { 8 } else { 1 } }
        });
        self.viewer.show((self.in_view, shown.is_some(), raw), (around.revealed, easel, path), around.monitor, || {
            let mut document = around.document();
            document.easel = easel;
            (size, move || {
                let Some((tool, outcome, path)) = shown else { return document };
                match (&outcome.result, path) {
                    (Err(failure), _) => add_failure(&mut document, failure),
                    (Ok(result), Some((_, path))) if raw || !result.is_error => {
                        let lead = result.texts().next().filter(|_| result.remarks.caveat.is_some());
                        document.lines(lead.map(|lead| Styled::new(Tone::Warning, text::excerpt_bytes(lead, 500))));
                        add_matches(&mut document, if raw { &result.raw } else { result.data() }, &path)
                    }
                    (Ok(result), _) if raw => document.json(&result.raw),
                    (Ok(result), _) => {
                        let warnings = check::result_warnings(&tool, result);
                        document.lines(
                            warnings.into_iter().map(|warning| Styled {
                                hang: 2,
                                ..Styled::new(Tone::Warning, format!("! {warning}"))
                            }),
                        );
                        add_result(&mut document, result);
                    }
                }
                document
            })
        });
        self.viewer.fit(area);
    }

    pub fn draw(&self, canvas: &mut Canvas, panel: Rect, focused: bool, around: Surroundings) {
        let Some(call) = self.in_view() else {
            let inner = canvas.panel(panel, &title(4, "Result", focused), &Styled::default(), focused);
            return canvas
                .hint(inner, "Nothing has been called yet.\nEnter opens a tool's form, and Enter again sends it.");
        };
        let path = call.path.as_ref().map(|(text, _)| format!(" {text}")).unwrap_or_default();
        // A path hides part of the result, so it must not be what a narrow title drops.
        let (status, label) = (call.status(), format!(" {}", call.tool.label()));
        let needed = canvas::width(&format!("╭4 Result{label}{path}  ╮")) + canvas::line_width(&status) + 1;
        let label = if path.is_empty() || needed <= panel.width.into() { label } else { String::new() };
        let name = format!("{label}{}", if self.raw { " (raw)" } else { "" });
        let inner = canvas.panel(
            panel,
            &title(4, "Result", focused).then(Tone::Muted, name).then(Tone::Keyword, path),
            &status,
            focused,
        );
        if call.to_show().is_none() {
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

/// `None` where that cannot be told at once.
fn is_same(before: &Result<ToolResult, Failure>, after: &Result<ToolResult, Failure>) -> Option<bool> {
    match (before, after) {
        (_, Err(Failure::Cancelled)) | (Err(Failure::Cancelled), _) => None,
        (Ok(before), Ok(after)) if before.raw == after.raw => Some(true),
        _ if [before, after].into_iter().flatten().any(|result| result.raw.len() > COMPARED_AT_ONCE) => None,
        _ => Some(diff::comparable_result(before) == diff::comparable_result(after)),
    }
}
