//! Drawing the app. It only reads.

use ratatui::Frame;
use ratatui::layout::Rect;

use super::App;
use crate::styled::{Styled, Tone};
use crate::tui::action::Panel;
use crate::tui::canvas::{self, Canvas};
use crate::tui::panels::servers;
use crate::workspace::Phase;

impl App {
    pub fn draw(&self, frame: &mut Frame) {
        // A resize may have overtaken its event; the next frame will fit.
        if frame.area() != self.screen {
            return;
        }
        let mut canvas = Canvas {
            buffer: frame.buffer_mut(),
            theme: &self.theme,
            cursor: None,
            is_covered: self.dialogs.iter().any(|dialog| !dialog.takes_bar()),
        };
        if self.theme.base != Default::default() {
            canvas.buffer.set_style(self.screen, self.theme.base);
        }
        for (panel, area) in self.layout.shown() {
            self.draw_panel(&mut canvas, panel, area);
        }
        self.draw_bar(&mut canvas);
        for (at, dialog) in self.dialogs.iter().enumerate() {
            dialog.draw(&mut canvas, self.screen, at + 1 == self.dialogs.len(), &self.keymap);
        }
        // A prompt on the bottom line would hide why its text was refused.
        if let Some(toast) = self.toast.clone().filter(|_| self.dialogs.last().is_some_and(|dialog| dialog.takes_bar()))
        {
            let above = Rect { y: self.layout.bar.y.saturating_sub(1), ..self.layout.bar };
            canvas.clear(above);
            canvas.line(above, &toast.with_margin(" "));
        }
        canvas.cursor.into_iter().for_each(|cursor| frame.set_cursor_position(cursor));
    }

    fn draw_panel(&self, canvas: &mut Canvas, panel: Panel, area: Rect) {
        let (focused, around) = (self.focus == panel && self.holder().is_none(), self.around());
        let viewer = match panel {
            Panel::Servers => return servers::draw(canvas, area, &self.servers, &self.workspace, focused),
            Panel::Tools => return self.tools.draw(canvas, area, focused, self.why_no_tools(), around),
            Panel::Detail => {
                self.detail.draw(canvas, area, focused);
                self.detail.form().is_none().then_some(&self.detail.viewer)
            }
            Panel::Result => {
                self.results.draw(canvas, area, focused, around);
                Some(&self.results.viewer)
            }
            Panel::Activity => {
                self.activity.draw(canvas, area, focused, around);
                self.activity.reading.then_some(&self.activity.viewer)
            }
        };
        if let Some(path) = viewer.filter(|_| focused).and_then(|viewer| viewer.path()) {
            let border = Rect { y: area.bottom() - 1, height: 1, ..canvas::inside(area) };
            canvas.label(border, &Styled::new(Tone::Muted, path), " ");
        }
    }

    fn why_no_tools(&self) -> &'static str {
        let phases: Vec<_> = self.workspace.servers.iter().map(|server| server.state().phase).collect();
        match &phases[..] {
            _ if self.is_unstarted() => "A server's tools show here.",
            _ if phases.iter().any(|phase| matches!(phase, Phase::Connecting { .. })) => "Connecting…",
            _ if self.workspace.lists_in_part() => "The gateway lists nothing unasked. Search it with /.",
            _ if phases.iter().any(|phase| matches!(phase, Phase::Ready { .. })) => "No server lists a tool.",
            _ => "No server is connected.",
        }
    }

    fn draw_bar(&self, canvas: &mut Canvas) {
        let (tone, warning) = match (self.options.is_watching, self.options.repeats) {
            _ if self.revealed => (Tone::Error, "credentials shown "),
            (true, true) => (Tone::Keyword, " watch+repeat "),
            (true, false) => (Tone::Muted, " watch "),
            (false, _) => (Tone::Plain, ""),
        };
        let (left, right) =
            canvas::split_left(self.layout.bar, self.layout.bar.width.saturating_sub(warning.len() as u16));
        let waiting = self
            .awaiting_connection
            .as_ref()
            .map(|(server, _)| Styled::new(Tone::Muted, format!("Waiting for {}…", server.name())));
        let toast = self.toast.clone().or(waiting).map(|toast| toast.with_margin(" "));
        canvas.line(left, &toast.unwrap_or_else(|| self.key_bar(left.width.into())));
        canvas.line(right, &Styled::new(tone, warning));
    }
}
