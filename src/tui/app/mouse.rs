//! The mouse: a click selects, a second click opens, and the wheel scrolls what is under it.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::{Position, Rect};

use super::App;
use super::dispatch::Done;
use crate::tui::action::{Action, Motion, Panel};
use crate::tui::canvas;
use crate::tui::dialog::Dialog;

const WHEEL_ROWS: isize = 3;

impl App {
    pub(super) fn on_mouse(&mut self, mouse: MouseEvent) -> Done {
        let position = Position::new(mouse.column, mouse.row);
        match (mouse.kind, self.layout.panel_at(position).filter(|_| self.dialogs.is_empty())) {
            (MouseEventKind::ScrollDown, panel) => self.wheel(panel, position, WHEEL_ROWS),
            (MouseEventKind::ScrollUp, panel) => self.wheel(panel, position, -WHEEL_ROWS),
            (MouseEventKind::Down(MouseButton::Left), Some((panel, area))) => self.click_panel(panel, area, position),
            (MouseEventKind::Down(MouseButton::Left), None) => self.click_dialog(position),
            _ => Ok(()),
        }
    }

    fn wheel(&mut self, over: Option<(Panel, Rect)>, position: Position, rows: isize) -> Done {
        let step = Motion::Rows(rows.signum());
        match over.map(|(panel, _)| panel) {
            None if self.dialogs.is_empty() => {}
            None => return self.perform(Action::Move(Motion::Rows(rows))),
            Some(panel @ (Panel::Servers | Panel::Tools)) => {
                self.focus_on(panel);
                return self.perform(Action::Move(step));
            }
            Some(Panel::Detail) => match self.detail.form_mut() {
                Some(form) => drop(form.apply(Action::Move(step))?),
                None => self.detail.viewer.scroll(rows),
            },
            Some(Panel::Result) => self.results.viewer.scroll(rows),
            Some(Panel::Activity) if self.activity.is_over_detail(position) => self.activity.viewer.scroll(rows),
            Some(Panel::Activity) => self.activity.apply(step),
        }
        Ok(())
    }

    fn click_panel(&mut self, panel: Panel, area: Rect, position: Position) -> Done {
        let had_focus = self.focus == panel;
        self.toast = None;
        self.focus_on(panel);
        let inner = canvas::inside(area);
        let again = match panel {
            Panel::Activity => {
                self.activity.click(area, position, &self.workspace.monitor);
                false
            }
            Panel::Detail if position.y == area.y => {
                self.detail.click_title(area, position.x);
                false
            }
            _ if !inner.contains(position) => false,
            Panel::Servers => self.servers.click(position.y - inner.y),
            Panel::Tools => self.tools.click(area, position.y),
            Panel::Detail | Panel::Result => self.click_content(inner, position),
        };
        if again && had_focus { self.activate() } else { Ok(()) }
    }

    fn click_content(&mut self, inner: Rect, position: Position) -> bool {
        match self.form_mut() {
            Some(form) => form.click(position.y),
            None => self.viewer_mut().is_some_and(|viewer| viewer.click(position.y - inner.y)),
        }
    }

    /// What a second click does. In a form that is what Space does, since a click must never send.
    fn activate(&mut self) -> Done {
        let space = self.keymap.find(&self.contexts(), "space").map(|binding| binding.action);
        let action = if self.form().is_some() { space } else { Some(Action::Open) };
        action.map_or(Ok(()), |action| self.perform(action))
    }

    fn click_dialog(&mut self, position: Position) -> Done {
        let Some(dialog) = self.dialogs.last_mut() else { return Ok(()) };
        let area = dialog.area(self.screen);
        match dialog {
            Dialog::Menu(menu) if menu.list_area(area).contains(position) => {
                let offset = position.y - menu.list_area(area).y;
                if menu.scroll.click(offset) { self.perform(Action::Open) } else { Ok(()) }
            }
            Dialog::Menu(_) | Dialog::Reader { .. } if !area.contains(position) => self.perform(Action::Back),
            Dialog::Reader { .. }
            | Dialog::Question { .. }
            | Dialog::Server(_)
            | Dialog::Tool(_)
            | Dialog::Composer(_)
            | Dialog::InnerJson(_)
                if canvas::inside(area).contains(position) =>
            {
                if self.click_content(canvas::inside(area), position) {
                    self.activate()
                } else {
                    Ok(())
                }
            }
            _ => Ok(()),
        }
    }
}
