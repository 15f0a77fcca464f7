//! Drawing text into cells. All text passes through here, and is made safe on the way.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::symbols::border;
use ratatui::widgets::{Block, BorderType, Borders, Widget};
use ratatui_image::protocol::Protocol;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::theme::Theme;
use crate::styled::{Styled, Tone};
use crate::text::{self, is_plain};

/// The cells that `text` takes once it has been made safe.
pub fn width(text: &str) -> usize {
    if is_plain(text) { text.len() } else { text::visible(text).graphemes(true).map(UnicodeWidthStr::width).sum() }
}

pub fn line_width(line: &Styled) -> usize {
    width(&line.margin) + line.spans.iter().map(|(_, text)| width(text)).sum::<usize>()
}

/// `text` cut or padded to exactly `cells`.
pub fn fitted(text: &str, cells: usize) -> String {
    let text = text::visible(&text::excerpt(text, cells * 4)).into_owned();
    let kept =
        if width(&text) <= cells { text } else { format!("{}…", &text[..row_end(&text, cells.saturating_sub(1))]) };
    let padding = cells.saturating_sub(width(&kept));
    kept + &" ".repeat(padding)
}

/// How many bytes of `text` fit in `cells`.
pub fn row_end(text: &str, cells: usize) -> usize {
    if text.get(..text.len().min(cells + 1)).is_some_and(is_plain) {
        return text.len().min(cells);
    }
    let mut used = 0;
    let overflows = |(_, grapheme): &(usize, &str)| {
        used += width(grapheme);
        used > cells
    };
    text.grapheme_indices(true).find(overflows).map_or(text.len(), |(at, _)| at)
}

/// Breaks a paragraph into rows, between words, or else after a comma if one is near the edge.
pub fn wrap(line: &Styled, cells: usize, by_words: bool) -> Vec<Styled> {
    let mut margin = line.margin[..row_end(&line.margin, cells / 2)].to_owned();
    let mut text = String::new();
    let mut spans = Vec::with_capacity(line.spans.len());
    for (tone, part) in &line.spans {
        let start = text.len();
        text.push_str(&text::visible(part));
        spans.push((*tone, start..text.len()));
    }
    let (mut rows, mut start, mut first_span) = (Vec::new(), 0, 0);
    loop {
        if rows.len() == 1 && line.hang <= cells / 2 {
            margin += &" ".repeat(line.hang);
        }
        let (rest, room) = (&text[start..], cells.saturating_sub(width(&margin)).max(1));
        let mut length = row_end(rest, room).max(rest.chars().next().map_or(0, char::len_utf8));
        if length < rest.len() {
            let (mark, earliest) = if by_words { (' ', length / 3) } else { (',', length / 2) };
            let last =
                if by_words && rest[length..].starts_with(' ') { Some(length) } else { rest[..length].rfind(mark) };
            length = last.filter(|at| *at > earliest).map_or(length, |at| at + 1);
        }
        let end = start + length;
        first_span += spans[first_span..].iter().take_while(|(_, span)| span.end <= start).count();
        let within = spans[first_span..].iter().take_while(|(_, span)| span.start < end);
        let within = within.map(|(tone, span)| (*tone, text[span.start.max(start)..span.end.min(end)].to_owned()));
        rows.push(Styled { margin: margin.clone(), hang: 0, spans: within.collect() });
        start = end;
        if start == text.len() {
            return rows;
        }
    }
}

pub fn row(area: Rect, offset: usize) -> Rect {
    if offset < area.height as usize { Rect { y: area.y + offset as u16, height: 1, ..area } } else { Rect::ZERO }
}

/// The first `rows` of `area`, and the rest.
pub fn split_top(area: Rect, rows: u16) -> (Rect, Rect) {
    let rows = rows.min(area.height);
    (Rect { height: rows, ..area }, Rect { y: area.y + rows, height: area.height - rows, ..area })
}

pub fn split_bottom(area: Rect, rows: u16) -> (Rect, Rect) {
    split_top(area, area.height.saturating_sub(rows))
}

pub fn split_left(area: Rect, columns: u16) -> (Rect, Rect) {
    let columns = columns.min(area.width);
    (Rect { width: columns, ..area }, Rect { x: area.x + columns, width: area.width - columns, ..area })
}

/// What is inside a panel's border.
pub fn inside(panel: Rect) -> Rect {
    panel.inner(ratatui::layout::Margin::new(1, 1))
}

pub struct Canvas<'a> {
    pub buffer: &'a mut Buffer,
    pub theme: &'a Theme,
    /// Where the terminal's cursor goes, if text is being typed.
    pub cursor: Option<Position>,
    /// A dialog lies over the panels, and a terminal's own graphics would show through it.
    pub is_covered: bool,
}

impl Canvas<'_> {
    /// Draws on the first row of `area`, and gives what is left of that row.
    fn text(&mut self, area: Rect, text: &str, style: Style) -> Rect {
        let area = area.intersection(self.buffer.area);
        if area.is_empty() {
            return Rect::ZERO;
        }
        let text = &text[..text.floor_char_boundary(area.width as usize * 16)];
        let used = if is_plain(text) {
            let start = self.buffer.index_of(area.x, area.y);
            for (at, cell) in self.buffer.content[start..][..text.len().min(area.width.into())].iter_mut().enumerate() {
                cell.set_symbol(&text[at..=at]).set_style(style);
            }
            text.len().min(area.width.into()) as u16
        } else {
            self.buffer.set_stringn(area.x, area.y, text::visible(text), area.width.into(), style).0 - area.x
        };
        split_left(area, used).1
    }

    /// Draws one row, with an ellipsis if it does not fit.
    pub fn line(&mut self, area: Rect, line: &Styled) {
        let margin = (Tone::Muted, &line.margin);
        let mut rest = area;
        for (tone, text) in [margin].into_iter().chain(line.spans.iter().map(|(tone, text)| (*tone, text))) {
            let (room, style) = (rest.width as usize, self.theme.style(tone));
            let shown = text.trim_end_matches(' ');
            if row_end(shown, room) < shown.len() {
                let (before, last) = split_left(rest, rest.width.saturating_sub(1));
                self.text(before, text, style);
                self.text(
                    if last.is_empty() { split_left(area, area.width.saturating_sub(1)).1 } else { last },
                    "…",
                    style,
                );
                return;
            }
            rest = self.text(rest, text, style);
        }
    }

    pub fn lines(&mut self, area: Rect, lines: &[Styled]) {
        lines.iter().take(area.height.into()).enumerate().for_each(|(offset, line)| self.line(row(area, offset), line));
    }

    /// Draws `left`, and `right` at the far end in the room that is left, if that is worth it.
    pub fn line_with_tail(&mut self, area: Rect, left: &Styled, right: &Styled) {
        self.line(area, left);
        let room = usize::from(area.width).saturating_sub(line_width(left) + 1);
        let tail = line_width(right).min(room);
        if tail == line_width(right) || tail >= 4 {
            self.line(split_left(area, area.width - tail as u16).1, right);
        }
    }

    /// Advice in a panel that has nothing to show.
    pub fn hint(&mut self, area: Rect, text: &str) {
        let rows: Vec<_> =
            Styled::lines(Tone::Muted, " ", text).flat_map(|line| wrap(&line, area.width.into(), true)).collect();
        self.lines(area, &rows);
    }

    pub fn picture(&mut self, area: Rect, row: &Protocol) {
        if !self.is_covered || matches!(row, Protocol::Halfblocks(_)) {
            ratatui_image::Image::new(row).render(area.intersection(self.buffer.area), self.buffer);
        }
    }

    pub fn select(&mut self, area: Rect) {
        self.buffer.set_style(area, self.theme.selection);
    }

    /// Marks the current row of a list, which must leave its first column free.
    pub fn mark_current(&mut self, area: Rect, focused: bool) {
        self.text(area, "▸", self.theme.style(Tone::Accent));
        if focused { self.select(area) } else { self.buffer.set_style(area, self.theme.style(Tone::Strong)) }
    }

    pub fn clear(&mut self, area: Rect) {
        // A wide character just outside would cover the first column.
        for y in (area.y..area.bottom()).filter(|_| area.x > 0 && !area.is_empty()) {
            self.buffer
                .cell_mut((area.x - 1, y))
                .filter(|cell| cell.symbol().width() > 1)
                .map(|cell| cell.set_char(' '));
        }
        for position in area.intersection(self.buffer.area).positions() {
            self.buffer[position].reset();
            self.buffer[position].set_style(self.theme.base);
        }
    }

    /// Draws a border with a title and a note in it, and gives the area inside.
    pub fn panel(&mut self, area: Rect, title: &Styled, note: &Styled, focused: bool) -> Rect {
        let style = if focused { self.theme.style(Tone::Accent) } else { self.theme.border };
        // Without colour, the weight of the line tells the focus.
        let kind = if focused && self.theme.is_colourless() { BorderType::Thick } else { BorderType::Rounded };
        self.border(area, kind.to_border_set(), style);
        let top = row(Rect { x: area.x + 1, width: area.width.saturating_sub(2), ..area }, 0);
        let note_width =
            if note.spans.is_empty() { 0 } else { (line_width(note) + 2).min(top.width as usize * 2 / 3) as u16 };
        let (left, right) = split_left(top, top.width - note_width);
        self.label(left, title, "");
        self.label(right, note, " ");
        inside(area)
    }

    /// Only the top line where there is one row. A `Block` would also visit every cell inside, in every frame.
    fn border(&mut self, area: Rect, lines: border::Set, style: Style) {
        let mut put =
            |x, y, symbol| _ = self.buffer.cell_mut((x, y)).map(|cell| cell.set_symbol(symbol).set_style(style));
        for (y, is_top) in (area.y..area.bottom()).map(|y| (y, y == area.y)).filter(|_| !area.is_empty()) {
            let (left, middle, right) = match area.height {
                1 => (lines.horizontal_top, Some(lines.horizontal_top), lines.horizontal_top),
                _ if is_top => (lines.top_left, Some(lines.horizontal_top), lines.top_right),
                _ if y + 1 == area.bottom() => (lines.bottom_left, Some(lines.horizontal_bottom), lines.bottom_right),
                _ => (lines.vertical_left, None, lines.vertical_right),
            };
            middle.inspect(|middle| (area.x..area.right()).for_each(|x| put(x, y, middle)));
            put(area.x, y, left);
            put(area.right() - 1, y, right);
        }
    }

    /// Writes into a border.
    pub fn label(&mut self, area: Rect, label: &Styled, lead: &str) {
        let area = split_left(area, (line_width(label) + lead.len() + 1).min(area.width.into()) as u16).0;
        self.clear(area);
        self.line(split_left(area, lead.len() as u16).1, label);
    }

    /// A thumb on the right border of the panel around `area`.
    pub fn scroll_mark(&mut self, area: Rect, fraction: f64) {
        let offset = (fraction.clamp(0.0, 1.0) * f64::from(area.height.saturating_sub(1))).round() as usize;
        self.text(row(Rect { x: area.right(), width: 1, ..area }, offset), "┃", self.theme.style(Tone::Accent));
    }

    pub fn divider(&mut self, area: Rect, side: Borders) {
        Block::new().borders(side).border_style(self.theme.border).render(area, self.buffer);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wrapped(text: &str, cells: usize, by_words: bool) -> Vec<String> {
        wrap(&Styled::new(Tone::Plain, text), cells, by_words).iter().map(Styled::plain).collect()
    }

    #[test]
    fn a_wide_character_does_not_reach_into_a_cleared_area() {
        let (mut buffer, theme) = (Buffer::with_lines(["木木"]), Theme::default());
        Canvas { buffer: &mut buffer, theme: &theme, cursor: None, is_covered: false }.clear(Rect::new(3, 0, 1, 1));
        assert_eq!([0, 2].map(|x| buffer[(x, 0)].symbol()), ["木", " "]);
    }

    #[test]
    fn rows_break_between_words_or_at_the_edge() {
        assert_eq!(wrapped("one two three", 8, true), ["one two ", "three"]);
        assert_eq!(wrapped("one two three", 5, false), ["one t", "wo th", "ree"]);
        assert_eq!(wrapped("", 5, true), [""]);
    }

    #[test]
    fn wide_combining_and_hidden_characters_take_their_real_room() {
        assert_eq!(wrapped("木木e\u{301}木\x1b", 5, false), ["木木e\u{301}", "木\\u0", "01b"]);
        assert_eq!(fitted("木木木", 4), "木… ");
    }
}
