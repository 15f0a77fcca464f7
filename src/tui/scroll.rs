//! A cursor in a list, and the window that follows it.

use std::ops::Range;

use ratatui::layout::Rect;

use super::action::Motion;
use super::canvas::{self, Canvas};

#[derive(Clone, Copy, Debug, Default)]
pub struct Scroll {
    pub cursor: usize,
    top: usize,
    length: usize,
    height: u16,
}

impl Scroll {
    pub fn fit(&mut self, length: usize, height: u16) {
        (self.length, self.height) = (length, height);
        let height = usize::from(height.max(1));
        self.cursor = self.cursor.min(length.saturating_sub(1));
        self.top =
            self.top.clamp((self.cursor + 1).saturating_sub(height), self.cursor).min(length.saturating_sub(height));
    }

    pub fn apply(&mut self, motion: Motion) {
        self.cursor = self.cursor.saturating_add_signed(motion.rows(self.height)).min(self.length.saturating_sub(1));
    }

    /// Moves to the row `offset` below the window's top, if there is one. Tells whether it was there already.
    pub fn click(&mut self, offset: u16) -> bool {
        let clicked = self.top + usize::from(offset);
        clicked < self.length && std::mem::replace(&mut self.cursor, clicked) == clicked
    }

    fn visible(&self) -> Range<usize> {
        self.top..(self.top + usize::from(self.height)).min(self.length)
    }

    /// Draws the rows in view with `draw_row`, which gets each row's position and area.
    pub fn draw(
        &self,
        canvas: &mut Canvas,
        area: Rect,
        focused: bool,
        mut draw_row: impl FnMut(&mut Canvas, usize, Rect),
    ) {
        for (offset, position) in self.visible().enumerate() {
            let row = canvas::row(area, offset);
            draw_row(canvas, position, canvas::split_left(row, 1).1);
            if position == self.cursor {
                canvas.mark_current(row, focused);
            }
        }
        if self.length > self.height.into() {
            canvas.scroll_mark(area, self.cursor as f64 / (self.length - 1).max(1) as f64);
        }
    }
}
