//! A form on screen: the draft, the row that has the cursor, the text being typed, and undo.

mod draw;
mod restructure;
mod suggestions;

use std::collections::HashMap;
use std::sync::Arc;

use ratatui::layout::Rect;

use super::action::{Action, Context, Edit, FormAction, Motion};
use super::input::Input;
use crate::form::{self, Choice, Control, Draft, Entry, Issue, Kind, Path, Reading, Row, Schema};
use crate::json;
use crate::styled::Styled;

const UNDO_STEPS: usize = 200;

/// Something that the form cannot do by itself.
pub enum Need {
    /// A name for a new key of the map at `map`, or for its key `old`.
    Key {
        map: Path,
        old: Option<String>,
    },
    Editor {
        text: String,
        extension: &'static str,
    },
    /// The current row's text, to be edited as JSON.
    Json(String),
}

/// Which row has the cursor, in a way that outlasts a rebuild of the rows.
#[derive(Clone, Debug, Default, PartialEq)]
struct Anchor {
    path: Path,
    /// Rows of one path follow each other: a union and its value, a list and its options or its add row.
    among_same_path: usize,
}

pub struct Form {
    schema: Schema,
    /// Shown above the fields.
    pub introduction: Vec<Styled>,
    /// Shown below the introduction, and given more room.
    pub notice: Vec<Styled>,
    /// Its text may hold `${VARIABLES}`, which are no credentials.
    pub shows_variables: bool,
    /// If it overrides something: by field, the value that an unset field inherits.
    pub inherited: HashMap<String, String>,
    /// Issues that its owner has found, beyond the schema.
    remarks: Vec<Issue>,
    draft: Draft,
    rows: Vec<Row>,
    cursor: usize,
    top: usize,
    area: Rect,
    input: Input,
    /// Typed on a choice row.
    filter: String,
    suggestions: suggestions::Suggestions,
    issues: Vec<Issue>,
    /// Missing fields are marked only once sending has been tried.
    tried_to_send: bool,
    checked: bool,
    undo: Vec<(Draft, Anchor)>,
    redo: Vec<(Draft, Anchor)>,
    /// The last change was typing on this row, so more of the same word joins its undo step.
    typing: bool,
    pub revealed: bool,
    /// The most lines that the text being typed may take.
    pub editor_lines: usize,
    /// Hidden in JSON text, beyond what its schema and names give away.
    pub known_secrets: Arc<crate::wire::Secrets>,
}

impl Form {
    pub fn new(schema: &[u8], introduction: Vec<Styled>) -> Form {
        let mut form = Form {
            schema: Schema::of_arguments(schema),
            introduction,
            notice: Vec::new(),
            shows_variables: false,
            inherited: HashMap::new(),
            remarks: Vec::new(),
            draft: Draft::default(),
            rows: Vec::new(),
            cursor: 0,
            top: 0,
            area: Rect::ZERO,
            input: Input::default(),
            filter: String::new(),
            suggestions: Default::default(),
            issues: Vec::new(),
            tried_to_send: false,
            checked: false,
            undo: Vec::new(),
            redo: Vec::new(),
            typing: false,
            revealed: false,
            editor_lines: 12,
            known_secrets: Arc::default(),
        };
        form.rows = form::rows(form.schema.field(), &form.draft);
        form.go_to_first_field();
        form
    }

    /// A form in which each default is a value already, as elicitation asks.
    pub fn prefilled(schema: &[u8], introduction: Vec<Styled>) -> Form {
        let mut form = Form::new(schema, introduction);
        form.restore(form.schema.defaults());
        form
    }

    /// Makes the JSON object `values` the draft.
    pub fn fill(&mut self, values: &str) {
        self.restore(Draft::from_json(values).unwrap_or_default());
    }

    pub fn draft(&self) -> &Draft {
        &self.draft
    }

    /// Starts from `draft`, as if nothing had been typed.
    pub fn restore(&mut self, draft: Draft) {
        self.draft = draft;
        self.rebuild(&self.anchor());
    }

    /// As one undo step.
    pub fn replace_draft(&mut self, draft: Draft) {
        self.change(&Path::default(), |whole| *whole = draft);
        self.go_to_first_field();
    }

    pub fn go_to_path(&mut self, path: &Path) {
        self.go_to(self.row_for(path).unwrap_or(self.cursor));
    }

    pub fn go_to_start_of_text(&mut self) {
        self.input.go_to_start();
    }

    pub fn has_fields(&self) -> bool {
        !self.rows.is_empty()
    }

    /// Keeps the draft under a tool's new schema.
    pub fn change_schema(&mut self, schema: &[u8]) {
        self.schema = Schema::of_arguments(schema);
        self.rebuild(&self.anchor());
    }

    pub fn is_touched(&self) -> bool {
        !self.undo.is_empty() || !self.redo.is_empty()
    }

    /// Compiles the schema, which browsing past a tool need not do.
    pub fn open(&mut self) {
        if !std::mem::replace(&mut self.checked, true) {
            self.issues = self.reading().issues;
        }
    }

    pub fn flaws(&self) -> &[String] {
        if self.checked { self.schema.flaws() } else { &[] }
    }

    pub fn reading(&self) -> Reading {
        let mut reading = self.schema.read(&self.draft);
        reading.issues.extend_from_slice(&self.remarks);
        reading
    }

    pub fn set_remarks(&mut self, remarks: Vec<Issue>) {
        self.remarks = remarks;
        self.issues = self.reading().issues;
    }

    /// The text that the current row inherits, if it is unset.
    fn inherited_text(&self) -> Option<&String> {
        self.inherited.get(&self.row().filter(|row| !row.is_set)?.label).filter(|text| !text.is_empty())
    }

    /// Marks every error, missing fields too, and goes to the first. Gives the errors' number.
    pub fn point_out_errors(&mut self) -> usize {
        self.tried_to_send = true;
        self.issues = self.reading().issues;
        let errors: Vec<_> =
            self.issues.iter().filter(|issue| issue.is_error()).map(|issue| issue.path.clone()).collect();
        if !matches!(self.draft.entry, Entry::Json(_)) {
            let hiding = |row: &&Row| {
                matches!(
                    row.control,
                    Control::Group { open: false, .. } | Control::Branch { open: false, chosen: Some(_) }
                ) && errors.iter().any(|path| path.is_within(&row.path) && *path != row.path)
            };
            while let Some(path) = self.rows.iter().find(hiding).map(|row| row.path.clone()) {
                self.draft.reach(&path).open = Some(true);
                self.rows = form::rows(self.schema.field(), &self.draft);
            }
            self.go_to(errors.iter().filter_map(|path| self.row_for(path)).min().unwrap_or(self.cursor));
        }
        errors.len()
    }

    /// The row that stands for `path`: its own, or that of the nearest value around it.
    fn row_for(&self, path: &Path) -> Option<usize> {
        let holds =
            |row: &Row| path.is_within(&row.path) && !matches!(row.control, Control::Add | Control::Tick { .. });
        self.rows.iter().rposition(holds)
    }

    fn row(&self) -> Option<&Row> {
        self.rows.get(self.cursor)
    }

    fn anchor(&self) -> Anchor {
        let path = self.row().map(|row| row.path.clone()).unwrap_or_default();
        Anchor { among_same_path: self.rows.iter().take(self.cursor).filter(|row| row.path == path).count(), path }
    }

    /// Makes rows and issues agree with the draft, and puts the cursor on `anchor` or near it.
    fn rebuild(&mut self, anchor: &Anchor) {
        self.refresh();
        let same_path = self.rows.iter().enumerate().filter(|(_, row)| row.path == anchor.path).map(|(at, _)| at);
        let found = same_path.take(anchor.among_same_path + 1).last().or_else(|| self.row_for(&anchor.path));
        self.go_to(found.unwrap_or(self.cursor));
    }

    fn refresh(&mut self) {
        self.rows = form::rows(self.schema.field(), &self.draft);
        if self.checked {
            self.issues = self.reading().issues;
        }
    }

    fn go_to(&mut self, row: usize) {
        self.cursor = row.min(self.rows.len().saturating_sub(1));
        (self.filter, self.typing) = (String::new(), false);
        self.input = match self.row().map(|row| &row.control) {
            Some(Control::Text(Some(text)) | Control::Json(Some(text))) => Input::new(text),
            _ => Input::default(),
        };
    }

    /// Tab passes over rows that have nothing to fill in.
    fn is_stop(row: &Row) -> bool {
        !matches!(row.control, Control::Group { open: true, .. })
            && !(row.field.constant().is_some() && (row.required || row.is_set))
    }

    fn next_field(&mut self, by: isize) {
        let count = self.rows.len();
        let mut ahead =
            (1..=count).map(|step| if by > 0 { self.cursor + step } else { self.cursor + count - step } % count);
        self.go_to(ahead.find(|at| Form::is_stop(&self.rows[*at])).unwrap_or(self.cursor));
    }

    fn go_to_first_field(&mut self) {
        self.go_to(self.rows.iter().position(Form::is_stop).unwrap_or(0));
    }

    pub fn contexts(&self) -> Vec<Context> {
        let of_row: &[Context] = match self.row().map(|row| (&row.control, row.path.is_root())) {
            Some((Control::Json(_), is_root)) if is_root || self.input.is_multi_line() => {
                &[Context::JsonRow, Context::Text]
            }
            Some((Control::Text(_), _)) if !self.inherited.is_empty() && self.current_name() == "description" => {
                &[Context::JsonRow, Context::Text]
            }
            Some((Control::Text(_) | Control::Json(_), _)) => &[Context::ValueRow, Context::Text],
            Some((Control::Choice(_), _)) => &[Context::ValueRow, Context::ChoiceRow],
            Some((Control::Branch { .. }, _)) => &[Context::ChoiceRow, Context::GroupRow],
            Some((Control::Group { .. } | Control::Tick { .. }, _)) => &[Context::GroupRow],
            Some((Control::Add, _)) => &[Context::AddRow],
            None => &[Context::ValueRow],
        };
        [self.suggestions().map_or(&[][..], |_| &[Context::Suggesting]), of_row, &[Context::Form]].concat()
    }

    /// Whether `c` is text on this row, and no command.
    pub fn takes(&self, c: char) -> bool {
        match self.row().map(|row| &row.control) {
            Some(Control::Text(_) | Control::Json(_)) => true,
            Some(Control::Choice(_)) => c != ' ' || !self.filter.is_empty(),
            _ => false,
        }
    }

    fn checkpoint(&mut self) {
        self.undo.push((self.draft.clone(), self.anchor()));
        self.undo.drain(..self.undo.len().saturating_sub(UNDO_STEPS));
        self.redo.clear();
    }

    /// Fixes the branches around `path`, so that typing cannot make the form jump to another.
    fn pin_branches(&mut self, path: &Path) {
        for row in self.rows.iter().filter(|row| path.is_within(&row.path)) {
            if let Control::Branch { chosen: chosen @ Some(_), .. } = row.control
                && self.draft.at(&row.path).branch.is_none()
            {
                form::choose_branch(&row.field, self.draft.reach(&row.path), chosen, chosen);
            }
        }
    }

    /// Changes the draft at `path` as one undo step, and keeps the cursor on its row.
    fn change(&mut self, path: &Path, change: impl FnOnce(&mut Draft)) {
        self.checkpoint();
        self.pin_branches(path);
        change(self.draft.reach(path));
        self.rebuild(&self.anchor());
    }

    /// Stores what is being typed on the current row, leaving the text cursor where it is.
    fn store(&mut self, entry: Entry, ends_word: bool) {
        let Some(path) = self.row().map(|row| row.path.clone()) else { return };
        if !self.typing {
            self.checkpoint();
        }
        self.typing = !ends_word;
        self.pin_branches(&path);
        self.draft.reach(&path).entry = entry;
        self.refresh();
    }

    fn store_input(&mut self, ends_word: bool) {
        let text: Arc<str> = self.input.text().into();
        let is_json = matches!(self.row().map(|row| &row.control), Some(Control::Json(_)));
        self.store(if is_json { Entry::Json(text) } else { Entry::Text(text) }, ends_word);
    }

    /// Typed or pasted text.
    pub fn insert(&mut self, text: &str) -> Result<(), &'static str> {
        match self.row().map(|row| &row.control) {
            Some(Control::Text(_) | Control::Json(_)) => {
                let is_paste = text.chars().nth(1).is_some();
                self.typing &= !is_paste;
                self.input.insert(text);
                self.store_input(is_paste || text.trim().is_empty());
            }
            Some(Control::Choice(_)) => {
                self.filter.push_str(text.trim_matches('\n'));
                self.choose_by_filter();
            }
            _ => return Err("This row takes no text; esc leaves the form"),
        }
        Ok(())
    }

    /// The positions of the current row's choices that the filter leaves, the best first.
    fn filtered(&self, choices: &[Choice]) -> Vec<usize> {
        let wanted = self.filter.to_lowercase();
        let rank = |choice: &Choice| match choice.label().to_lowercase().find(&wanted)? {
            _ if wanted.is_empty() || choice.text() == self.filter => Some(0),
            at => Some(1 + usize::from(at > 0) + usize::from(choice.text().to_lowercase() != wanted)),
        };
        let mut ranked: Vec<_> =
            choices.iter().enumerate().filter_map(|(at, choice)| Some((rank(choice)?, at))).collect();
        ranked.sort_unstable();
        ranked.into_iter().map(|(_, at)| at).collect()
    }

    fn choose_by_filter(&mut self) {
        let choices = self.row().map(|row| row.field.choices()).unwrap_or_default();
        let entry = match self.filtered(&choices).first() {
            _ if self.filter.is_empty() => Entry::Unset,
            Some(best) => literal(&choices[*best]),
            // Kept, to be shown as wrong or sent anyway.
            None => Entry::Text(self.filter.as_str().into()),
        };
        self.store(entry, false);
    }

    fn step(&mut self, row: &Row, by: isize) {
        // An optional field has one more position in its cycle: unset.
        let next = |count: usize, at: Option<usize>| {
            let cycle = count + usize::from(!row.required);
            let from = at.map_or(if by > 0 && row.required { -1 } else { count as isize }, |at| at as isize);
            Some((from + by).rem_euclid(cycle.max(1) as isize) as usize).filter(|next| *next < count)
        };
        match &row.control {
            Control::Choice(chosen) => {
                let choices = row.field.choices();
                let among = self.filtered(&choices);
                let at = among.iter().position(|at| Ok(Some(*at)) == *chosen);
                self.store(next(among.len(), at).map_or(Entry::Unset, |next| literal(&choices[among[next]])), false);
            }
            Control::Branch { chosen, .. } => self.change(&row.path, |draft| {
                form::choose_branch(&row.field, draft, *chosen, next(row.field.branches().len(), *chosen));
                draft.open = None;
            }),
            _ => {}
        }
    }

    fn fold(&mut self, row: &Row, action: Action) {
        match (&row.control, action) {
            (Control::Tick { option, position }, Action::ToggleFold) => {
                let option = row.field.list().and_then(|list| list.options()?.get(*option));
                self.change(&row.path, |draft| {
                    match position {
                        Some(position) => drop(draft.items_mut().remove(*position)),
                        None => draft.items_mut().extend(option.map(|option| literal(option).into())),
                    }
                    draft.open = Some(true);
                });
            }
            (Control::Branch { chosen: None, .. }, _) => self.step(row, 1),
            (Control::Group { open: false, .. } | Control::Tick { .. }, Action::Fold) => {
                self.go_to(
                    self.rows[..self.cursor].iter().rposition(|above| above.depth < row.depth).unwrap_or(self.cursor),
                );
            }
            (Control::Group { open, .. } | Control::Branch { open, .. }, _) => {
                let opens = action == Action::Unfold || !open;
                self.draft.reach(&row.path).open = Some(opens);
                self.rebuild(&self.anchor());
                if opens
                    && action == Action::ToggleFold
                    && self.rows.get(self.cursor + 1).is_some_and(|next| next.depth > row.depth)
                {
                    self.next_field(1);
                }
            }
            _ => {}
        }
    }

    fn edit(&mut self, row: &Row, edit: Edit) {
        if let Some(inherited) = self.inherited_text().filter(|_| matches!(edit, Edit::Right | Edit::End)).cloned() {
            let _ = self.insert(&inherited);
        } else if self.input.is_empty() && matches!(edit, Edit::Backspace | Edit::Delete) {
            if row.is_set && !row.path.is_root() {
                self.store(Entry::Unset, true);
            }
        } else if self.input.edit(edit) {
            self.store_input(!matches!(edit, Edit::Backspace | Edit::Delete));
        }
    }

    fn travel(&mut self, back: bool) {
        let now = (self.draft.clone(), self.anchor());
        let (from, to) = if back { (&mut self.undo, &mut self.redo) } else { (&mut self.redo, &mut self.undo) };
        if let Some((draft, anchor)) = from.pop() {
            to.push(now);
            self.draft = draft;
            self.rebuild(&anchor);
        }
    }

    fn toggle_raw(&mut self) -> Result<(), String> {
        if matches!(self.draft.entry, Entry::Json(_)) {
            let mut draft = self.draft.clone();
            draft.show_as_fields().map_err(|problem| format!("The text {problem}"))?;
            if !matches!(draft.entry, Entry::Unset | Entry::Object(_)) {
                return Err("The arguments must be a JSON object to fit the form".into());
            }
            self.checkpoint();
            self.draft = draft;
            self.refresh();
            self.go_to_first_field();
        } else {
            let json = json::pretty(self.reading().json.as_bytes());
            self.checkpoint();
            self.draft.show_as_json(&json);
            self.rebuild(&Anchor::default());
            self.input.go_to_start();
        }
        Ok(())
    }

    pub fn apply(&mut self, action: Action) -> Result<Option<Need>, String> {
        match (action, self.row().cloned()) {
            (Action::ToggleRaw, _) => self.toggle_raw()?,
            (Action::Form(FormAction::Suggestion), _) => self.take_next_suggestion(),
            (Action::Form(FormAction::Undo), _) => self.travel(true),
            (Action::Form(FormAction::Redo), _) => self.travel(false),
            (Action::Form(FormAction::NextField(by)), _) => self.next_field(by),
            (Action::Form(FormAction::Step(by)), Some(row)) => self.step(&row, by),
            (Action::Form(FormAction::Newline), Some(row)) if row.field.is_scalar() && !accepts_lines(&row) => {
                return Err("This field takes one line".into());
            }
            (Action::Form(FormAction::Newline), _) => self.insert("\n")?,
            (Action::Form(FormAction::Unset), _) if self.filter.pop().is_some() => self.choose_by_filter(),
            (Action::Form(action), _) => return self.restructure(action).map_err(String::from),
            (Action::Move(motion), _) => self.travel_rows(motion),
            (Action::Fold | Action::Unfold | Action::ToggleFold, Some(row)) => self.fold(&row, action),
            (Action::Edit(edit), Some(row)) => self.edit(&row, edit),
            _ => {}
        }
        Ok(None)
    }

    fn travel_rows(&mut self, motion: Motion) {
        let by = motion.rows(self.area.height);
        let target = self.cursor.saturating_add_signed(by).min(self.rows.len().saturating_sub(1));
        if !self.input.move_lines(by) && target != self.cursor {
            self.go_to(target);
        }
    }
}

fn accepts_lines(row: &Row) -> bool {
    let is_string = |field: &Arc<form::Field>| matches!(field.kind, Kind::String);
    matches!(row.control, Control::Json(_)) || is_string(&row.field) || row.field.branches().iter().any(is_string)
}

fn literal(choice: &Choice) -> Entry {
    Entry::Literal(choice.json.as_str().into())
}
