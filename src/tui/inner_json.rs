//! The dialog for a string that holds JSON, as Hive's builder takes lists and objects.

use super::form::Form;
use crate::form::{Draft, Entry, Path};
use crate::json;
use crate::styled::{Styled, Tone};

const FIELD: &str = "json";

pub struct InnerJson {
    pub form: Form,
    /// The string's field in the form beneath.
    pub name: String,
    original: String,
}

impl InnerJson {
    pub fn new(name: String, original: String) -> InnerJson {
        let schema = serde_json::json!({"type": "object", "additionalProperties": false, "properties": {FIELD: {}}});
        let hint = Styled::new(Tone::Muted, "It goes back into the field as one line of text.");
        let mut form = Form::new(schema.to_string().as_bytes(), vec![hint]);
        let laid_out =
            if json::check(&original).is_ok() { json::pretty(original.as_bytes()) } else { original.clone() };
        let mut draft = Draft::default();
        draft.reach(&Path::default().key(FIELD)).entry = Entry::Json(laid_out.into());
        form.editor_lines = usize::MAX;
        form.restore(draft);
        form.open();
        InnerJson { form, name, original }
    }

    /// The string's new text, if it has changed. What is not valid JSON stays as it was typed.
    pub fn text(&self) -> Option<String> {
        let typed = self.form.draft().member(FIELD).as_typed();
        let compact = |text: &str| if json::check(text).is_ok() { json::compact(text.as_bytes()) } else { text.into() };
        Some(compact(&typed)).filter(|text| *text != compact(&self.original))
    }
}
