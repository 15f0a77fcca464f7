//! What was typed into forms, kept for the next run.

use std::collections::HashMap;

use rusqlite::{TransactionBehavior, params};

use super::{Database, StoreError};
use crate::form::Draft;
use crate::limits;

/// Short, since a call may be waiting behind a draft, and the next key tries again.
const PATIENCE: std::time::Duration = std::time::Duration::from_millis(100);

impl Database {
    /// By subject.
    pub fn drafts(&mut self) -> Result<HashMap<String, Draft>, StoreError> {
        let mut all = self.existing()?.prepare("SELECT subject, draft FROM drafts")?;
        let rows = all.query_map([], |row| Ok((row.get(0)?, Draft::from_stored(row.get_ref(1)?.as_str()?))))?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// `draft` must be free of credentials. An empty one is deleted.
    pub fn keep_draft(&mut self, subject: &str, draft: &Draft) -> Result<(), StoreError> {
        let text = draft.stored();
        let transaction = self.connect(true, PATIENCE)?.transaction_with_behavior(TransactionBehavior::Immediate)?;
        transaction.execute("DELETE FROM drafts WHERE subject = ?", [subject])?;
        if !draft.is_blank() && text.len() <= limits::DRAFT_BYTES {
            transaction.execute("INSERT INTO drafts VALUES (?, unixepoch(), ?)", params![subject, text])?;
            let beyond_limit = "SELECT rowid FROM drafts ORDER BY rowid DESC LIMIT -1 OFFSET ?";
            transaction.execute(&format!("DELETE FROM drafts WHERE rowid IN ({beyond_limit})"), [limits::DRAFTS])?;
        }
        transaction.commit()?;
        self.logged += text.len() as u64 + (12 << 10);
        if text.len() > limits::DRAFT_BYTES {
            let why = format!("A draft of over {} MiB is kept only until you quit", limits::DRAFT_BYTES >> 20);
            return Err(StoreError::Refused(why));
        }
        Ok(())
    }
}
