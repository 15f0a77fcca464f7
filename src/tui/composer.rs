//! The dialog for a raw message: the ordinary form, with the message as free text and the HTTP headers as a map.

use bytes::Bytes;
use serde_json::{Value, json};

use super::form::Form;
use crate::form::{self, Draft, Entry, Field, Path};
use crate::json;
use crate::mcp::Raw;
use crate::styled::{Styled, Tone};
use crate::transport::Pairs;
use crate::wire::{Gist, MASK};

const MESSAGE: &str = "message";
const HEADERS: &str = "headers";

pub struct Composer {
    pub server: String,
    pub form: Form,
    /// What we filled in. While the user leaves these alone, they follow the message and the session.
    offered_headers: Pairs,
    offered_id: Option<String>,
}

impl Composer {
    pub fn new(server: &str, has_headers: bool) -> Composer {
        let mut schema = json!({"type": "object", "additionalProperties": false, "properties": {MESSAGE: {}}});
        if has_headers {
            schema["properties"][HEADERS] = json!({"type": "object", "additionalProperties": {"type": "string"}});
        }
        let hint = if has_headers { " Headers that you leave alone follow the message." } else { "" };
        let introduction = vec![Styled::new(Tone::Muted, format!("It is sent as it is, valid or not.{hint}"))];
        let mut form = Form::new(schema.to_string().as_bytes(), introduction);
        form.editor_lines = usize::MAX;
        Composer { server: server.into(), form, offered_headers: Vec::new(), offered_id: None }
    }

    /// What was there before is one undo away.
    pub fn fill(&mut self, message: &str, headers: Pairs) {
        let laid_out = if json::check(message).is_ok() { json::pretty(message.as_bytes()) } else { message.into() };
        let mut draft = Draft::default();
        draft.reach(&Path::default().key(MESSAGE)).entry = Entry::Json(laid_out.into());
        headers.iter().for_each(|(name, value)| draft.type_at(&Path::default().key(HEADERS).key(name), value));
        (self.offered_headers, self.offered_id) = (headers, Gist::of(&message.to_owned().into()).id);
        self.form.replace_draft(draft);
        self.form.go_to_start_of_text();
    }

    /// After a send, so that the next has a new id, unless the user has chosen the id.
    pub fn renumber(&mut self, renumbered: impl FnOnce(&Bytes) -> String) {
        let message = self.message();
        if self.offered_id.is_some() && Gist::of(&message).id == self.offered_id {
            let (text, mut draft) = (renumbered(&message), self.form.draft().clone());
            self.offered_id = Gist::of(&text.clone().into()).id;
            draft.reach(&Path::default().key(MESSAGE)).entry = Entry::Json(text.into());
            self.form.replace_draft(draft);
            self.form.go_to_start_of_text();
        }
    }

    fn message(&self) -> Bytes {
        self.form.draft().member(MESSAGE).as_typed().into()
    }

    pub fn raw(&self) -> Result<Raw, String> {
        if memchr::memmem::find(&self.message(), MASK.as_bytes()).is_some() {
            return Err(format!("Not sent: the recording has {MASK} for a credential; type the value in its place"));
        }
        let reading = self.form.reading();
        let headers = Path::default().key(HEADERS);
        reading
            .errors()
            .find(|error| error.path.is_within(&headers))
            .map_or(Ok(()), |error| Err(format!("Not sent: {error}")))?;
        let typed = form::json_of(Field::any(), self.form.draft().member(HEADERS), false).map(|_| &reading.json);
        let typed: Value = typed.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        let typed = typed[HEADERS].as_object().into_iter().flatten();
        let typed: Pairs =
            typed.filter_map(|(name, value)| Some((name.to_lowercase(), value.as_str()?.into()))).collect();
        let removed = self.offered_headers.iter().filter(|(name, _)| typed.iter().all(|(kept, _)| kept != name));
        let changed = typed.iter().filter(|header| !self.offered_headers.contains(header));
        let overrides = removed.map(|(name, _)| (name.clone(), None));
        let overrides = overrides.chain(changed.map(|(name, value)| (name.clone(), Some(value.clone())))).collect();
        Ok(Raw { message: self.message(), overrides })
    }
}
