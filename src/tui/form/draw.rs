//! Laying a form out: an introduction, a line or more for each row, and notes on the current field.

use ratatui::layout::{Position, Rect};
use ratatui::widgets::Borders;

use super::Form;
use crate::form::{self, Choice, Control, Issue, Kind, Row, Step};
use crate::json::Type;
use crate::styled::{Styled, Tone};
use crate::text;
use crate::tui::canvas::{self, Canvas};
use crate::tui::input::dotted;
use crate::wire::{MASK, Place, credentials_in};

const NARROWEST_LABEL: usize = 12;
const WIDEST_TYPE: usize = 32;
const NARROWEST_FOR_TYPES: usize = 44;
const INTRODUCTION_LINES: usize = 7;

const OPTION_LINES: usize = 3;

struct Columns {
    label: usize,
    kind: usize,
    total: usize,
    /// Deep rows would leave no room for their names, so a level is one cell instead of two.
    cramped: bool,
}

impl Columns {
    fn value_start(&self) -> usize {
        self.label + self.kind
    }

    fn value(&self) -> usize {
        self.total.saturating_sub(self.value_start())
    }
}

/// The lines of one row, and where in them the text cursor is.
#[derive(Default)]
struct Lines {
    lines: Vec<Styled>,
    cursor: Option<(usize, usize)>,
}

struct Regions {
    introduction: (Rect, Vec<Styled>),
    fields: Rect,
    notes: (Rect, Vec<Styled>),
}

fn indent(row: &Row, columns: &Columns) -> usize {
    if columns.cramped { row.depth.min(columns.label.saturating_sub(NARROWEST_LABEL)) } else { row.depth * 2 }
}

fn wrapped(lines: impl IntoIterator<Item = Styled>, width: usize, most: usize) -> Vec<Styled> {
    let mut rows: Vec<_> = lines.into_iter().flat_map(|line| canvas::wrap(&line, width, true)).take(most + 1).collect();
    if rows.len() > most {
        rows.truncate(most);
        rows.last_mut().into_iter().for_each(|row| row.spans.push((Tone::Muted, "…".into())));
    }
    rows
}

impl Form {
    fn columns(&self, width: u16) -> Columns {
        let total = usize::from(width).saturating_sub(1);
        let named =
            || self.rows.iter().take(2_000).filter(|row| !matches!(row.control, Control::Tick { .. } | Control::Add));
        let label = named()
            .map(|row| row.depth * 2 + canvas::width(&row.label) + 4)
            .fold(NARROWEST_LABEL, usize::max)
            .min(total / 2);
        let kind = named().map(|row| canvas::width(&self.type_label(row)).min(WIDEST_TYPE) + 2).max().unwrap_or(0);
        let cramped = named().any(|row| row.depth * 2 + 4 + canvas::width(&row.label).min(NARROWEST_LABEL) > label);
        Columns {
            label,
            cramped,
            kind: if total < NARROWEST_FOR_TYPES {
                0
            } else {
                kind.min((total - label) * if self.inherited.is_empty() { 4 } else { 5 } / 10)
            },
            total,
        }
    }

    /// The middle column: the type, or in a form of overrides the source's value.
    fn type_label(&self, row: &Row) -> String {
        if let Some(inherited) = self.inherited.get(&row.label) {
            return if inherited.is_empty() { "-".into() } else { text::flowing(inherited, 200) };
        }
        match (&row.control, self.draft.at(&row.path).branch.and_then(|branch| row.field.branches().get(branch))) {
            (Control::Json(_), _) if !matches!(row.field.kind, Kind::Any) => "as JSON".into(),
            (Control::Text(_), Some(branch)) => format!("as {}", branch.type_label()),
            _ => row.field.type_label(),
        }
    }

    fn regions(&self, area: Rect) -> Regions {
        let (width, height) = (usize::from(area.width), usize::from(area.height));
        let flaws = self.flaws().iter().map(|flaw| Styled::new(Tone::Warning, format!("! {flaw}")));
        let room = (height / 4).min(INTRODUCTION_LINES);
        let part = |lines: &[Styled], most| {
            wrapped(lines.iter().map(|line| line.clone().with_margin(format!(" {}", line.margin))), width, most)
        };
        // The last line of the introduction holds the annotations, which must not be crowded out.
        let (prose, marks) =
            self.introduction.split_at(self.introduction.len().saturating_sub(1).max(self.introduction.len().min(1)));
        let marks = part(marks, room.saturating_sub(1).min(2));
        let mut introduction = [
            part(prose, room - marks.len()),
            marks,
            part(&self.notice.iter().cloned().chain(flaws).collect::<Vec<_>>(), height / 3),
        ]
        .concat();
        introduction.extend((!introduction.is_empty() && height >= 10).then(Styled::default));
        if !self.inherited.is_empty() {
            let Columns { label, kind, .. } = self.columns(area.width);
            let source = canvas::fitted("source", kind);
            introduction = vec![Styled::new(Tone::Accent, format!(" {:label$}{source}override", ""))];
        }
        let (above, rest) = canvas::split_top(area, introduction.len() as u16);

        let most = usize::from(rest.height).saturating_sub(self.rows.len() + 2).clamp((height / 6).min(3), height / 3);
        let notes = part(
            &self.row().filter(|_| self.inherited.is_empty()).map(|row| notes(row, most > 2)).unwrap_or_default(),
            most,
        );
        let (fields, below) = canvas::split_bottom(rest, if notes.is_empty() { 0 } else { notes.len() as u16 + 1 });
        Regions { introduction: (above, introduction), fields, notes: (below, notes) }
    }

    /// The height at which nothing would need to scroll, roughly.
    pub fn wanted_height(&self) -> usize {
        let editor = self
            .input
            .window(usize::from(self.area.width).saturating_sub(6).max(40), self.editor_lines.min(500), &str::to_owned)
            .rows
            .len();
        if self.rows.is_empty() {
            return self.introduction.len() + 2;
        }
        self.rows.len() + editor + self.shown_issues().count().min(10) + self.introduction.len() + self.notice.len() + 4
    }

    pub fn fit(&mut self, area: Rect, revealed: bool) {
        (self.area, self.revealed) = (area, revealed);
        let (fields, columns) = (self.regions(area).fields, self.columns(area.width));
        // The highest row from which `last` is still in view.
        let highest_for = |last: usize| {
            let mut used = 0;
            let fits = |at: &usize| {
                used += self.lines(*at, &columns, fields.height, true).lines.len();
                used <= fields.height.into()
            };
            (0..(last + 1).min(self.rows.len())).rev().take_while(fits).last().unwrap_or(last)
        };
        let last = self.rows.len().saturating_sub(1);
        let below = if self.cursor > self.top + 2 { (self.cursor + 1).min(last) } else { self.cursor };
        self.top = self.top.min(highest_for(last)).max(highest_for(below)).min(self.cursor);
    }

    /// Moves to the row at screen line `y`. Tells whether it was there already.
    pub fn click(&mut self, y: u16) -> bool {
        let (fields, columns) = (self.regions(self.area).fields, self.columns(self.area.width));
        let mut bottom = usize::from(fields.y);
        let clicked = (self.top..self.rows.len()).take(fields.height.into()).find(|at| {
            bottom += self.lines(*at, &columns, fields.height, true).lines.len();
            (fields.y..fields.bottom()).contains(&y) && usize::from(y) < bottom
        });
        let again = clicked == Some(self.cursor);
        clicked.filter(|_| !again).into_iter().for_each(|row| self.go_to(row));
        again
    }

    pub fn draw(&self, canvas: &mut Canvas, focused: bool) {
        let Regions { introduction, fields, notes } = self.regions(self.area);
        let columns = self.columns(self.area.width);
        canvas.lines(introduction.0, &introduction.1);
        if self.rows.is_empty() {
            canvas.hint(fields, if focused { "No fields. Enter sends it." } else { "No fields." });
        }
        let mut rest = fields;
        let mut drawn = self.top;
        while drawn < self.rows.len() && !rest.is_empty() {
            let Lines { lines, cursor } = self.lines(drawn, &columns, fields.height, focused);
            let (area, below) = canvas::split_top(rest, lines.len() as u16);
            let content = canvas::split_left(area, 1).1;
            canvas.lines(content, &lines);
            if focused && drawn == self.cursor {
                let whole = matches!(self.rows[drawn].control, Control::Add | Control::Tick { .. });
                let marked = if whole { canvas::line_width(&lines[0]) + 2 } else { columns.label };
                canvas.select(canvas::split_left(canvas::row(area, 0), marked as u16).0);
                let cursor = cursor.map(|(x, y)| Position::new(content.x + x as u16, content.y + y as u16));
                canvas.cursor = cursor.filter(|cursor| content.contains(*cursor));
            }
            (rest, drawn) = (below, drawn + 1);
        }
        if self.top > 0 || drawn < self.rows.len() {
            canvas.scroll_mark(fields, self.cursor as f64 / (self.rows.len() - 1).max(1) as f64);
        }
        if focused {
            canvas.divider(notes.0, Borders::TOP);
            canvas.lines(canvas::split_top(notes.0, 1).1, &notes.1);
        }
    }

    fn shown_issues(&self) -> impl Iterator<Item = &Issue> {
        self.issues.iter().filter(|issue| self.tried_to_send || !issue.is_missing())
    }

    fn lines(&self, at: usize, columns: &Columns, height: u16, focused: bool) -> Lines {
        let (row, is_current) = (&self.rows[at], focused && at == self.cursor);
        let mut lines = Lines { lines: vec![self.heading(row, columns)], cursor: None };
        let margin = " ".repeat(indent(row, columns) + 2);
        let issues = self.issue_lines(at, &margin, columns.total);
        let room = usize::from(height).saturating_sub(1 + issues.len()).max(1);
        match &row.control {
            Control::Text(_) | Control::Json(_) if is_current || row.path.is_root() => {
                self.editor(row, columns, room, &mut lines)
            }
            _ => lines.lines[0].spans.extend(self.value(row)),
        }
        if is_current {
            lines.lines.extend(self.options(row, &margin, columns.total).into_iter().take(room.saturating_sub(1)));
        }
        lines.lines.extend(issues);
        // A small form has the room to describe every field at once.
        if self.rows.len() * 2 + INTRODUCTION_LINES + 8 <= self.area.height.into()
            && !matches!(row.control, Control::Add | Control::Tick { .. })
        {
            lines.lines.extend(description(row).map(|text| Styled::new(Tone::Muted, text).with_margin(margin + "  ")));
        }
        lines
    }

    fn heading(&self, row: &Row, columns: &Columns) -> Styled {
        let line = Styled::new(Tone::Muted, " ".repeat(indent(row, columns)));
        let arrow = match row.control {
            Control::Add => return line.then(Tone::Accent, "  + ").then(Tone::Muted, &row.label),
            Control::Tick { position: Some(_), .. } => {
                return line.then(Tone::Success, "  [x] ").then(Tone::Plain, &row.label);
            }
            Control::Tick { .. } => return line.then(Tone::Muted, "  [ ] ").then(Tone::Plain, &row.label),
            Control::Group { open, .. } | Control::Branch { open, .. } => {
                if open {
                    "▾ "
                } else {
                    "▸ "
                }
            }
            _ => "  ",
        };
        let room = columns.label.saturating_sub(indent(row, columns) + 4);
        let label = canvas::fitted(&row.label, room.min(canvas::width(&row.label)));
        let mark = if row.required && row.role == form::Role::Property { "*" } else { " " };
        let padding = " ".repeat(room.saturating_sub(canvas::width(&label)) + 1);
        let kind = if columns.kind > 2 {
            canvas::fitted(&self.type_label(row), columns.kind - 2) + "  "
        } else {
            " ".repeat(columns.kind)
        };
        line.then(Tone::Muted, arrow)
            .then(if row.is_set { Tone::Strong } else { Tone::Plain }, label)
            .then(Tone::Warning, mark)
            .then(Tone::Muted, padding + &kind)
    }

    fn hides(&self, row: &Row) -> bool {
        let is_variable =
            self.shows_variables && matches!(&row.control, Control::Text(Some(text)) if text.contains("${"));
        row.secret && !self.revealed && !is_variable
    }

    /// Gives a line of the row's text with its credentials hidden, character for character.
    fn masker(&self, row: &Row) -> impl Fn(&str) -> String + use<> {
        let (hide_all, revealed) = (self.hides(row), self.revealed);
        let hidden: Vec<_> = match &row.control {
            Control::Json(Some(json)) if !revealed => {
                // A flag and its value may stand on different lines.
                let after_flags =
                    credentials_in(Place::Value(""), json).into_iter().filter(|(name, _)| name.starts_with('-'));
                let named = form::credentials(&row.field, json).into_iter().map(|found| found.json);
                let known = self.known_secrets.find(json.as_bytes()).into_iter().map(|(span, _)| json[span].to_owned());
                named.chain(known).chain(after_flags.map(|(_, span)| format!("\"{}\"", &json[span]))).collect()
            }
            _ => Vec::new(),
        };
        // In a list of arguments, the flag before a value says what it is.
        let before = match row.path.split_last() {
            Some((list, &Step::Index(position @ 1..))) => {
                form::json_of(&row.field, self.draft.at(&list).item(position - 1), false)
            }
            _ => None,
        };
        let before = before.unwrap_or_default().trim_matches('"').to_owned();
        move |line| {
            let dots =
                |text: &str| text.chars().map(|c| if c == '"' && !hide_all { c } else { '•' }).collect::<String>();
            match line {
                _ if revealed => line.to_owned(),
                _ if hide_all => dots(line),
                // While JSON is being typed it may not parse, so what names and looks give away counts too.
                _ => dotted(
                    Place::Argument(&before),
                    &hidden.iter().fold(line.to_owned(), |line, json: &String| line.replace(json, &dots(json))),
                ),
            }
        }
    }

    fn editor(&self, row: &Row, columns: &Columns, room: usize, out: &mut Lines) {
        let masker = self.masker(row);
        let inline = self.input.window(columns.value(), 2, &masker);
        if inline.rows.len() == 1 && !row.path.is_root() {
            out.cursor = Some((columns.value_start() + inline.cursor.0, 0));
            return out.lines[0].spans.extend(if self.input.is_empty() {
                self.value(row)
            } else {
                vec![(Tone::Plain, inline.rows.concat())]
            });
        }
        let margin = format!("{}│ ", " ".repeat(indent(row, columns) + 2));
        let start = canvas::width(&margin);
        let height = if row.path.is_root() { room } else { room.min(self.editor_lines) };
        let block = self.input.window(columns.total.saturating_sub(start), height, &masker);
        out.cursor = Some((start + block.cursor.0, 1 + block.cursor.1));
        out.lines.extend(block.rows.into_iter().map(|text| Styled::new(Tone::Plain, text).with_margin(&margin)));
    }

    fn value(&self, row: &Row) -> Vec<(Tone, String)> {
        let picked =
            |label: String| vec![(Tone::Muted, "‹ ".into()), (Tone::Keyword, label), (Tone::Muted, " ›".into())];
        let one = |tone, text: String| vec![(tone, text)];
        match &row.control {
            Control::Add | Control::Tick { .. } => Vec::new(),
            _ if row.is_null => one(Tone::Keyword, "null".into()),
            Control::Choice(Ok(Some(_))) if row.field.constant().is_some() => {
                one(Tone::Keyword, row.field.choices()[0].label())
            }
            Control::Choice(Ok(Some(chosen))) => {
                picked(row.field.choices().get(*chosen).map(Choice::label).unwrap_or_default())
            }
            Control::Choice(Err(text)) => one(Tone::Error, text.clone()),
            Control::Branch { chosen: Some(chosen), .. } => {
                let branches = row.field.branches();
                [
                    picked(branches[*chosen].branch_label()),
                    one(Tone::Muted, format!(" {}/{}", chosen + 1, branches.len())),
                ]
                .concat()
            }
            Control::Group { count: 0, open: true } if row.required && !row.is_set && row.field.implied().is_none() => {
                Vec::new()
            }
            Control::Text(_)
                if self.row().is_some_and(|current| current.path == row.path) && self.inherited_text().is_some() =>
            {
                one(Tone::Muted, "inherit (→ edit)".into())
            }
            _ if !row.is_set && !self.inherited.is_empty() => one(Tone::Muted, "inherit".into()),
            _ if !row.is_set => one(Tone::Muted, placeholder(row)),
            Control::Text(Some(text)) if text.is_empty() => one(Tone::String, "\"\"".into()),
            Control::Text(_) | Control::Json(_) if self.hides(row) => one(Tone::Plain, MASK.into()),
            Control::Text(Some(text)) => {
                let json =
                    (text.len() < 100).then(|| form::json_of(&row.field, self.draft.at(&row.path), false)).flatten();
                let tone = match json.map(|json| Type::of(json.as_bytes())) {
                    Some(Type::Number) => Tone::Number,
                    Some(Type::Boolean | Type::Null) => Tone::Keyword,
                    _ => Tone::String,
                };
                one(tone, self.masker(row)(&text::excerpt(text, 300)).replace('\n', "⏎"))
            }
            Control::Json(Some(json)) => {
                let masker = self.masker(row);
                one(Tone::Plain, json.lines().take(60).map(|line| masker(line.trim())).collect::<Vec<_>>().join(" "))
            }
            Control::Group { count, .. } => one(
                Tone::Muted,
                match (count, row.field.list()) {
                    (0, Some(_)) => "[]".into(),
                    (0, None) => "{}".into(),
                    (_, Some(_)) => text::counted(*count, "item"),
                    (_, None) => format!("{count} set"),
                },
            ),
            _ => Vec::new(),
        }
    }

    /// The choices or branches to pick from, around the present one.
    fn options(&self, row: &Row, margin: &str, width: usize) -> Vec<Styled> {
        let (labels, chosen): (Vec<_>, _) = match &row.control {
            Control::Choice(chosen) if Form::is_stop(row) => {
                let choices = row.field.choices();
                let among = self.filtered(&choices);
                (
                    among.iter().map(|at| choices[*at].label()).collect(),
                    among.iter().position(|at| Ok(Some(*at)) == *chosen),
                )
            }
            Control::Branch { chosen, .. } => {
                (row.field.branches().iter().map(|branch| branch.branch_label()).collect(), *chosen)
            }
            _ if let Some((values, held)) = self.suggestions() => (values.to_vec(), held),
            _ => return Vec::new(),
        };
        let mut line = Styled::default().with_margin(format!("{margin}  "));
        if !self.filter.is_empty() {
            line = line.then(Tone::Match, &self.filter).then(Tone::Muted, ": ");
        }
        for (at, label) in labels.iter().enumerate().skip(chosen.unwrap_or(0).saturating_sub(100)).take(200) {
            let tone = if Some(at) == chosen { Tone::Accent } else { Tone::Muted };
            line = line
                .then(tone, text::excerpt(label, 120))
                .then(Tone::Muted, if at + 1 < labels.len() { " · " } else { "" });
        }
        let rows = canvas::wrap(&line, width, true);
        let with_chosen =
            rows.iter().position(|row| row.spans.iter().any(|(tone, _)| *tone == Tone::Accent)).unwrap_or(0);
        let first = with_chosen.saturating_sub(1).min(rows.len().saturating_sub(OPTION_LINES));
        rows.into_iter().skip(first).take(OPTION_LINES).collect()
    }

    fn issue_lines(&self, at: usize, margin: &str, width: usize) -> Vec<Styled> {
        let row = &self.rows[at];
        // An issue of the whole goes on the first row.
        let is_here = |issue: &&Issue| {
            (at == 0 || issue.path.is_within(&row.path)) && self.row_for(&issue.path).unwrap_or(0) == at
        };
        let line = |issue: &Issue| {
            let (tone, mark) = if issue.is_error() { (Tone::Error, "✗") } else { (Tone::Warning, "!") };
            let text = match row.control {
                _ if issue.path != row.path => issue.to_string(),
                Control::Group { .. } if issue.is_missing() => {
                    format!("{}; the row's menu can set it to empty", issue.message)
                }
                _ => issue.message.clone(),
            };
            Styled::new(tone, format!("{mark} {text}")).with_margin(margin)
        };
        wrapped(self.shown_issues().take(200).filter(is_here).take(3).map(line), width, 4)
    }
}

/// What an unset row shows: that it is unset, and what happens then.
fn placeholder(row: &Row) -> String {
    let implied = row.field.implied().map(Choice::label);
    match implied.map(|label| if row.secret { MASK.into() } else { text::excerpt(&label, 200).into_owned() }) {
        Some(value) if row.required && row.field.constant().is_some() => value,
        Some(value) if row.required => format!("{value} (default)"),
        Some(value) if row.field.constant().is_none() && value != "null" => format!("unset (default {value})"),
        _ => "unset".into(),
    }
}

fn description(row: &Row) -> Option<String> {
    let title = row.field.title.as_ref().filter(|title| text::slug(title) != text::slug(&row.label));
    row.field.description.as_ref().or(title).map(|description| text::flowing(description, 2_000))
}

/// With little room, the description leads: the row itself shows the name and type.
fn notes(row: &Row, roomy: bool) -> Vec<Styled> {
    let mut facts = vec![row.field.type_label()];
    facts.extend(row.field.facts().into_iter().filter(|fact| !(row.secret && fact.starts_with("default"))));
    let name = Styled::new(Tone::Key, if row.path.is_root() { "arguments".into() } else { row.path.to_string() });
    let facts = format!("  {}", facts.join(" · "));
    match description(row) {
        Some(description) if roomy => vec![name.then(Tone::Muted, facts), Styled::new(Tone::Plain, description)],
        Some(description) => vec![Styled::new(Tone::Plain, description).then(Tone::Muted, facts)],
        None => vec![name.then(Tone::Muted, facts)],
    }
}
