//! Text being typed. The text area does the editing; the layout is ours, so that hidden characters show.

use ratatui::layout::{Position, Rect};
use tui_textarea::{CursorMove, DataCursor, TextArea};

use super::action::Edit;
use super::canvas::{self, Canvas};
use crate::styled::{Styled, Tone};
use crate::wire::{Place, credentials_in};

pub struct Input {
    area: TextArea<'static>,
}

impl Default for Input {
    fn default() -> Input {
        Input::new("")
    }
}

/// The rows around the cursor, and the cursor's column and row among them.
pub struct Window {
    pub rows: Vec<String>,
    pub cursor: (usize, usize),
}

impl Input {
    /// With the cursor at the end.
    pub fn new(text: &str) -> Input {
        let mut area = TextArea::new(text.split('\n').map(String::from).collect());
        area.set_max_histories(0);
        area.move_cursor(CursorMove::Bottom);
        area.move_cursor(CursorMove::End);
        Input { area }
    }

    pub fn text(&self) -> String {
        self.area.lines().join("\n")
    }

    pub fn is_empty(&self) -> bool {
        self.area.is_empty()
    }

    pub fn is_multi_line(&self) -> bool {
        self.area.lines().len() > 1
    }

    pub fn insert(&mut self, text: &str) {
        self.area.insert_str(text);
    }

    /// For a field of one line, where a pasted line break becomes a space.
    pub fn insert_line(&mut self, text: &str) {
        self.insert(&text.trim_matches('\n').replace('\n', " "));
    }

    pub fn go_to_start(&mut self) {
        self.area.move_cursor(CursorMove::Jump(0, 0));
    }

    /// Moves up or down by lines, unless it is on the outermost line already.
    pub fn move_lines(&mut self, by: isize) -> bool {
        let before = self.area.cursor().0;
        (0..by.unsigned_abs())
            .for_each(|_| self.area.move_cursor(if by < 0 { CursorMove::Up } else { CursorMove::Down }));
        self.area.cursor().0 != before
    }

    /// Whether the text has changed.
    pub fn edit(&mut self, edit: Edit) -> bool {
        let motion = match edit {
            Edit::Backspace => return self.area.delete_char(),
            Edit::Delete => return self.area.delete_next_char(),
            Edit::EraseWord => return self.area.delete_word(),
            Edit::EraseToStart => return self.area.delete_line_by_head(),
            Edit::EraseToEnd => return self.area.delete_line_by_end(),
            Edit::Left => CursorMove::Back,
            Edit::Right => CursorMove::Forward,
            Edit::WordLeft => CursorMove::WordBack,
            Edit::WordRight => CursorMove::WordForward,
            Edit::Start => CursorMove::Head,
            Edit::End => CursorMove::End,
        };
        self.area.move_cursor(motion);
        false
    }

    /// Lays out at most `height` rows. `shown` may replace a line with one of as many characters, to mask it.
    pub fn window(&self, width: usize, height: usize, shown: &dyn Fn(&str) -> String) -> Window {
        let (width, height) = (width.max(2), height.max(1));
        let (lines, DataCursor(line, column)) = (self.area.lines(), self.area.cursor());
        let first = line.saturating_sub(height);
        let mut window = Window { rows: Vec::new(), cursor: (0, 0) };
        for (number, text) in lines.iter().enumerate().skip(first).take(2 * height + 1) {
            let text = shown(text);
            let mut rest = text.as_str();
            let mut to_cursor =
                (number == line).then(|| text.char_indices().nth(column).map_or(text.len(), |(at, _)| at));
            loop {
                // The last column stays free for the cursor.
                let length = canvas::row_end(rest, width - 1).max(rest.chars().next().map_or(0, char::len_utf8));
                let length = rest[..length]
                    .rfind(' ')
                    .filter(|space| length < rest.len() && *space > length / 2)
                    .map_or(length, |space| space + 1);
                if let Some(at) = to_cursor.filter(|at| *at < length || length == rest.len()) {
                    window.cursor = (canvas::width(&rest[..at]), window.rows.len());
                }
                to_cursor = to_cursor.and_then(|at| at.checked_sub(length));
                window.rows.push(rest[..length].to_owned());
                rest = &rest[length..];
                if rest.is_empty()
                    || (number >= line && to_cursor.is_none() && window.rows.len() > window.cursor.1 + height)
                {
                    break;
                }
            }
        }
        let top = window.cursor.1.saturating_sub(height / 2).min(window.rows.len().saturating_sub(height));
        window.rows = window.rows.into_iter().skip(top).take(height).collect();
        window.cursor.1 -= top;
        window
    }

    /// Draws all of the text that fits, without the credentials that their names or look give away.
    pub fn draw_block(&self, canvas: &mut Canvas, area: Rect) {
        let Window { rows, cursor } = self.window(area.width.into(), area.height.into(), &dotted_line);
        canvas.lines(area, &rows.into_iter().map(|row| Styled::new(Tone::Plain, row)).collect::<Vec<_>>());
        canvas.cursor = Some(Position::new(area.x + cursor.0 as u16, area.y + cursor.1 as u16))
            .filter(|cursor| area.contains(*cursor));
    }

    /// Draws `lead` and the text on one row, with the cursor if `active`.
    pub fn draw_line(&self, canvas: &mut Canvas, area: Rect, lead: &str, active: bool) {
        let lead_width = canvas::width(lead);
        let Window { rows, cursor } = self.window((area.width as usize).saturating_sub(lead_width), 1, &str::to_owned);
        canvas.line(area, &Styled::new(Tone::Accent, lead).then(Tone::Plain, rows.concat()));
        if active && !area.is_empty() {
            canvas.cursor = Some(Position::new(area.x + (lead_width + cursor.0) as u16, area.y));
        }
    }
}

/// `text` with a dot for each character of the credentials that `place` gives away. Variables stay readable.
pub fn dotted(place: Place, text: &str) -> String {
    let mut shown = text.to_owned();
    for (_, span) in
        credentials_in(place, text).into_iter().rev().filter(|(_, span)| !text[span.clone()].contains("${"))
    {
        shown.replace_range(span.clone(), &"•".repeat(text[span].chars().count()));
    }
    shown
}

/// A line of JSON or of a command.
fn dotted_line(line: &str) -> String {
    let mut previous = "";
    let word = |word| {
        let bare = str::trim_matches(word, ['"', '\'', ',']);
        let place =
            if previous.eq_ignore_ascii_case("bearer") { Place::Value("token") } else { Place::Argument(previous) };
        previous = bare;
        str::replacen(word, bare, &dotted(place, bare), 1)
    };
    dotted(Place::Value(""), line).split(' ').map(word).collect::<Vec<_>>().join(" ")
}
