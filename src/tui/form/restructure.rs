//! The row menu's actions: those that change the shape of a draft and not just its text.

use super::{Anchor, Form, Need};
use crate::form::{self, Control, Draft, Entry, Kind, Path, Role, Row, Step};
use crate::json;
use crate::tui::action::FormAction;

const NO_ROW: &str = "There is no field here";

impl Form {
    /// The row of the current value, which for an add row or an option is that of its list or map.
    fn subject(&self) -> Result<&Row, &'static str> {
        let row = self.row().ok_or(NO_ROW)?;
        let of_parent = matches!(row.control, Control::Add | Control::Tick { .. });
        Ok(self.rows.iter().find(|other| of_parent && other.path == row.path).unwrap_or(row))
    }

    /// The innermost row at or around the cursor that is `wanted`.
    fn enclosing(&self, wanted: impl Fn(&Row) -> bool) -> Option<&Row> {
        let path = &self.row()?.path;
        self.rows.iter().filter(|row| path.is_within(&row.path) && wanted(row)).max_by_key(|row| row.path.0.len())
    }

    /// The list or map that "add" adds to, and whether it is a list.
    fn container(&self) -> Option<(Path, bool)> {
        let grows = |row: &Row| match (&row.control, &row.field.kind) {
            (Control::Add, _) => true,
            (Control::Group { .. }, Kind::List(list)) => list.rest.is_some() && list.options().is_none(),
            (Control::Group { .. }, Kind::Object(object)) => object.is_map(),
            _ => false,
        };
        let root_is_open = self.schema.field().object().is_some_and(|object| object.allows_other_keys());
        let root = (root_is_open && !matches!(self.draft.entry, Entry::Json(_))).then(|| (Path::default(), false));
        self.enclosing(grows).map(|row| (row.path.clone(), row.field.list().is_some())).or(root)
    }

    /// The list and position of the item at or around the cursor, and where moving it `by` takes it.
    fn shifted(&self, by: isize) -> Result<(Path, usize, usize), &'static str> {
        let item = self.enclosing(|row| row.role == Role::Item).and_then(|row| row.path.split_last());
        let Some((list, &Step::Index(from))) = item else { return Err("This is not in a list") };
        let is_item =
            |to: &usize| self.rows.iter().any(|row| row.role == Role::Item && row.path == list.child(Step::Index(*to)));
        let to = from.checked_add_signed(by).filter(is_item).ok_or("It is at the end already")?;
        Ok((list, from, to))
    }

    /// Why `action` cannot be done here, if it cannot.
    pub fn check(&self, action: FormAction) -> Result<(), &'static str> {
        let require = |holds: bool, why_not| if holds { Ok(()) } else { Err(why_not) };
        match action {
            FormAction::Unset => require(self.subject()?.is_set, "It is unset already"),
            FormAction::Null => require(self.nullable()?, "The schema does not allow null here"),
            FormAction::Empty => {
                require(empty_of(self.subject()?).is_some(), "Only text, a list or an object can be empty")
            }
            FormAction::Add => require(self.container().is_some(), "There is no list or map here"),
            FormAction::Remove => require(self.removable().is_some(), "This is no list item or map key"),
            FormAction::Shift(by) => self.shifted(by).map(drop),
            FormAction::Rename => {
                require(self.enclosing(|row| row.role == Role::MapEntry).is_some(), "This is no map key")
            }
            FormAction::NextType => require(
                matches!(self.subject()?.control, Control::Text(_)) && !self.subject()?.field.branches().is_empty(),
                "It has one type",
            ),
            FormAction::AsJson => require(!matches!(self.subject()?.field.kind, Kind::Any), "It is always JSON"),
            FormAction::TextAsJson => {
                let row = self.subject()?;
                require(
                    matches!(row.control, Control::Text(_)) && super::accepts_lines(row) && !row.secret,
                    "This is no plain text field",
                )
            }
            FormAction::Undo => require(!self.undo.is_empty(), "There is nothing to undo"),
            FormAction::Redo => require(!self.redo.is_empty(), "There is nothing to redo"),
            _ => Ok(()),
        }
    }

    fn nullable(&self) -> Result<bool, &'static str> {
        let path = &self.subject()?.path;
        Ok(!path.is_root() && self.rows.iter().any(|row| row.path == *path && row.field.nullable))
    }

    fn removable(&self) -> Option<&Row> {
        self.enclosing(|row| matches!(row.role, Role::Item | Role::MapEntry))
    }

    /// The name of what "remove" and "move" would act on.
    pub fn item_name(&self) -> Option<String> {
        self.removable().map(|row| row.path.to_string())
    }

    /// What "add" would do, in words.
    pub fn addition(&self) -> Option<String> {
        self.container().map(|(path, is_list)| match is_list {
            true => format!("Add an item to {path}"),
            false if path.is_root() => "Add an argument that the schema does not name".into(),
            false => format!("Add a key to {path}"),
        })
    }

    pub fn current_name(&self) -> String {
        self.row().filter(|row| !row.path.is_root()).map_or("arguments".into(), |row| row.path.to_string())
    }

    pub(super) fn restructure(&mut self, action: FormAction) -> Result<Option<Need>, &'static str> {
        // Delete on an item that holds nothing takes the item away.
        let is_blank_item =
            self.row().is_some_and(|row| matches!(row.role, Role::Item | Role::MapEntry) && !row.is_set);
        let action = if action == FormAction::Unset && is_blank_item { FormAction::Remove } else { action };
        self.check(action)?;
        match action {
            FormAction::Add => match self.container().ok_or(NO_ROW)? {
                (list, true) => self.add_item(&list),
                (map, false) => return Ok(Some(Need::Key { map, old: None })),
            },
            FormAction::Rename => {
                let entry = self.enclosing(|row| row.role == Role::MapEntry).ok_or(NO_ROW)?;
                return Ok(entry.path.split_last().map(|(map, _)| Need::Key { map, old: Some(entry.label.clone()) }));
            }
            FormAction::Remove => self.remove(&self.removable().ok_or(NO_ROW)?.path.clone()),
            FormAction::Shift(by) => {
                let ((list, from, to), mut anchor) = (self.shifted(by)?, self.anchor());
                anchor.path.0[list.0.len()] = Step::Index(to);
                self.change(&list, |draft| draft.items_mut().swap(from, to));
                self.rebuild(&anchor);
            }
            FormAction::TextAsJson => return Ok(Some(Need::Json(self.input.text()))),
            FormAction::Editor => return Ok(Some(self.editor_text())),
            FormAction::Clear => {
                self.tried_to_send = false;
                self.change(&Path::default(), |draft| *draft = Draft::default());
                self.go_to_first_field();
            }
            _ => self.replace(&self.subject()?.clone(), action)?,
        }
        Ok(None)
    }

    fn replace(&mut self, row: &Row, action: FormAction) -> Result<(), &'static str> {
        let mut draft = self.draft.at(&row.path).clone();
        match action {
            FormAction::Unset => draft = Draft::default(),
            FormAction::Null => draft = Entry::Null.into(),
            FormAction::Empty => {
                let branch = draft.branch;
                draft = Draft::from_json(empty_of(row).ok_or(NO_ROW)?).unwrap_or_default();
                draft.branch = branch;
            }
            FormAction::NextType => {
                draft.branch =
                    Some(draft.branch.map_or(0, |branch| branch + 1)).filter(|next| *next < row.field.branches().len());
                draft.entry = Entry::Text(self.input.text().into());
            }
            FormAction::AsJson if matches!(draft.entry, Entry::Json(_)) => {
                draft.show_as_fields().map_err(|_| "The JSON must be valid before it can be shown as fields")?;
            }
            FormAction::AsJson => draft.show_as_json(&self.json_at(row)),
            _ => return Ok(()),
        }
        self.change(&row.path, |place| *place = draft);
        Ok(())
    }

    fn json_at(&self, row: &Row) -> String {
        // A union's value row has the branch for its field, but the draft belongs to the union.
        let field = self.rows.iter().find(|first| first.path == row.path).map_or(&row.field, |first| &first.field);
        form::json_of(field, self.draft.at(&row.path), row.required)
            .map(|json| json::pretty(json.as_bytes()))
            .unwrap_or_default()
    }

    fn add_item(&mut self, list: &Path) {
        let tuple = self
            .rows
            .iter()
            .rev()
            .filter(|row| row.path == *list)
            .find_map(|row| row.field.list())
            .map_or(0, |list| list.prefix.len());
        let item = list.child(Step::Index(self.draft.at(list).items().len().max(tuple)));
        self.change(&item, |_| {});
        self.enter(list, item);
    }

    /// Opens `parent` and goes to the first thing to fill in within `path`.
    fn enter(&mut self, parent: &Path, path: Path) {
        self.draft.reach(parent).open = Some(true);
        self.draft.reach(&path).open = Some(true);
        self.rebuild(&Anchor { path, among_same_path: 0 });
        if self.row().is_some_and(|row| !Form::is_stop(row)) {
            self.next_field(1);
        }
    }

    fn remove(&mut self, path: &Path) {
        let Some((parent, step)) = path.split_last() else { return };
        let first_row = self.rows.iter().position(|row| row.path == *path).unwrap_or(self.cursor);
        self.change(&parent, |draft| match step {
            Step::Index(position) => drop(draft.items_mut().remove(*position)),
            Step::Key(key) => draft.members_mut().retain(|(name, _)| name != key),
        });
        self.go_to(first_row);
    }

    /// Answers [`Need::Key`].
    pub fn name_key(&mut self, map: &Path, old: Option<&str>, name: &str) -> Result<(), String> {
        let path = map.key(name);
        if old != Some(name) && self.rows.iter().any(|row| row.path == path) {
            return Err(format!("There is a key {name} already"));
        }
        self.change(map, |draft| {
            let renamed = draft.members_mut().iter_mut().find(|(key, _)| Some(key.as_str()) == old);
            renamed.into_iter().for_each(|(key, _)| *key = name.into());
        });
        self.enter(map, path);
        Ok(())
    }

    fn editor_text(&self) -> Need {
        match self.subject() {
            Ok(Row { control: Control::Text(_), .. }) => Need::Editor {
                text: self.inherited_text().cloned().unwrap_or_else(|| self.input.text()),
                extension: "txt",
            },
            Ok(Row { control: Control::Json(_), .. }) => Need::Editor { text: self.input.text(), extension: "json" },
            Ok(row) => Need::Editor { text: self.json_at(row), extension: "json" },
            Err(_) => Need::Editor { text: json::pretty(self.reading().json.as_bytes()), extension: "json" },
        }
    }

    /// Answers [`Need::Editor`]. JSON that is not valid is kept as text, to be mended here.
    pub fn take_edited(&mut self, text: &str) {
        let (path, control) =
            self.subject().map_or((Path::default(), Control::Add), |row| (row.path.clone(), row.control.clone()));
        self.change(&path, |draft| {
            draft.entry =
                if matches!(control, Control::Text(_)) { Entry::Text(text.into()) } else { Entry::Json(text.into()) };
            if !matches!(control, Control::Text(_) | Control::Json(_)) {
                let _ = draft.show_as_fields();
            }
        });
    }
}

fn empty_of(row: &Row) -> Option<&'static str> {
    let field = match row.control {
        Control::Branch { chosen: Some(chosen), .. } => row.field.branches().get(chosen)?,
        _ => &row.field,
    };
    match &field.kind {
        Kind::Object(_) => Some("{}"),
        Kind::List(_) => Some("[]"),
        _ => (matches!(row.control, Control::Text(_)) && super::accepts_lines(row)).then_some("\"\""),
    }
}
