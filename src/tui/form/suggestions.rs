//! A server's suggestions for the text of the current field.

use super::Form;
use crate::form::{Control, Entry, Path};
use crate::json::{Index, ObjectWriter};

#[derive(Default)]
pub struct Suggestions {
    /// The field that they are for, and its text when they were asked for.
    path: Path,
    typed: String,
    pub values: Vec<String>,
}

impl Form {
    /// The suggestions for the current field, and which of them it holds.
    pub(super) fn suggestions(&self) -> Option<(&[String], Option<usize>)> {
        let Suggestions { path, values, .. } = &self.suggestions;
        let text = self.row().filter(|row| row.path == *path && !values.is_empty()).map(|_| self.input.text())?;
        Some((values, values.iter().position(|value| *value == text)))
    }

    /// The current field, its text, and the other fields as JSON. Stepping through suggestions asks for no new ones.
    pub fn to_complete(&self) -> Option<(String, String, String)> {
        let row = self.row().filter(|row| matches!(row.control, Control::Text(_)) && row.depth == 0 && !row.secret)?;
        let typed = if let Some((_, Some(_))) = self.suggestions() {
            self.suggestions.typed.clone()
        } else {
            self.input.text()
        };
        let all = Index::shallow(self.reading().json, 1).ok()?;
        let secret =
            self.rows.iter().filter(|other| other.secret || other.path == row.path).map(|other| other.label.as_str());
        Some((row.label.clone(), typed, ObjectWriter::copy_of(Some(all.root()), &secret.collect::<Vec<_>>()).finish()))
    }

    pub fn suggest(&mut self, values: Vec<String>) {
        let path = self.row().map(|row| row.path.clone()).unwrap_or_default();
        self.suggestions = Suggestions { path, typed: self.input.text(), values };
    }

    pub(super) fn take_next_suggestion(&mut self) {
        let Some((values, held)) = self.suggestions() else { return };
        let (next, path) =
            (values[held.map_or(0, |at| (at + 1) % values.len())].clone(), self.suggestions.path.clone());
        self.change(&path, |draft| draft.entry = Entry::Text(next.into()));
    }
}
