//! Keeping what is typed into a tool's form, and bringing it back in the next run.

use std::collections::HashMap;

use super::App;
use super::recalling::Fetched;
use crate::form::Draft;
use crate::styled::{Styled, Tone};

impl App {
    pub(super) fn load_drafts(&mut self) {
        if self.workspace.store.keeps() && self.workspace.store.exists() {
            self.fetch(|store| store.drafts().map(Fetched::Drafts));
        }
    }

    pub(super) fn take_drafts(&mut self, mut stored: HashMap<String, Draft>) {
        stored.extend(self.drafts.drain());
        self.drafts = stored;
    }

    /// Stores the form in view if it has changed, or fills it if nothing has been typed in it yet.
    pub(super) fn sync_draft(&mut self) {
        let Some((tool, form)) = self.detail.call_form_mut() else { return };
        let server = self.workspace.server(&tool.server).filter(|_| form.is_touched() || !self.drafts.is_empty());
        let Some(subject) = server.map(|server| server.reached().0.subject(&tool.source().name)) else { return };
        match self.drafts.get(&subject) {
            Some(known) if known == form.draft() => {}
            _ if form.is_touched() => {
                form.notice.clear();
                self.drafts.insert(subject.clone(), form.draft().clone());
                self.workspace.store.keep_draft(subject, tool.input_schema.bytes().clone(), form.draft().clone());
            }
            Some(stored) if form.draft().is_blank() && !stored.is_blank() => {
                form.restore(stored.clone());
                let keys = format!("{} {}", self.keymap.key_of("row_menu"), self.keymap.key_of("menu_clear"));
                form.notice = vec![Styled::new(Tone::Keyword, format!("Draft from an earlier run; {keys} clears it."))];
            }
            _ => {}
        }
    }
}
