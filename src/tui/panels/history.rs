//! The History tab's own state: the list as last read, and the call that is shown in full.

use std::sync::Arc;

use super::{Surroundings, exchange, outcome};
use crate::diagnose::Diagnosis;
use crate::history::{CallId, List, Record};
use crate::styled::{Styled, Tone};
use crate::text;
use crate::tui::document::{Document, Viewer};

/// Something that is read from the store, one read at a time.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Freshness {
    #[default]
    Stale,
    Reading,
    /// It changed while it was being read.
    ReadingStale,
    Fresh,
}

#[derive(Default)]
pub struct History {
    pub list: List,
    pub freshness: Freshness,
    pub failure: Option<Diagnosis>,
    pub is_off: bool,
    /// The filter that the feed's entries were found with, unless the list has changed since.
    pub searched: Option<String>,
    /// The other side of a diff.
    pub marked: Option<CallId>,
    pub opened: Option<(CallId, Result<Arc<Record>, Diagnosis>)>,
    pub is_opening: bool,
}

impl History {
    pub fn note_change(&mut self) {
        let is_reading = matches!(self.freshness, Freshness::Reading | Freshness::ReadingStale);
        self.freshness = if is_reading { Freshness::ReadingStale } else { Freshness::Stale };
    }

    pub fn why_empty(&self) -> String {
        match &self.failure {
            Some(failure) => failure.styled(Tone::Plain).iter().map(Styled::plain).collect::<Vec<_>>().join("\n"),
            None if self.searched.is_none() || self.freshness == Freshness::Reading => "Reading…".into(),
            None if self.is_off => "The history is switched off.".into(),
            None => "Every call shows here: from this screen, from commands, from serve and from taps.".into(),
        }
    }

    pub fn row(&self, id: CallId, width: u16) -> Option<(Styled, Styled)> {
        let call = self.list.get(id)?;
        let (tone, mark) = call.status.look();
        let pin = call.pin.as_ref().map(|pin| format!("@{pin} ")).unwrap_or_default();
        let left = Styled::new(Tone::Warning, if self.marked == Some(id) { "◆" } else { "" })
            .then(Tone::Muted, format!("#{id} "))
            .then(tone, format!("{mark} "))
            .then(Tone::Accent, pin)
            .then(Tone::Key, &call.tool)
            .then(Tone::Plain, format!(" {}", call.preview));
        let facts =
            if width >= 70 { format!(" {:>7} {:5}", text::duration(call.duration), call.via) } else { String::new() };
        Some((left, Styled::new(Tone::Muted, format!("{facts} {}", call.short_time()))))
    }

    /// The call that was opened last stays until the selected one has been read.
    pub fn show(&self, viewer: &mut Viewer, pretty: bool, around: Surroundings) {
        let opened = self.opened.clone().filter(|(id, _)| self.list.get(*id).is_some());
        let pin = opened.as_ref().and_then(|(id, _)| self.list.get(*id)?.pin.clone());
        viewer.show(("history", opened.as_ref().map(|(id, _)| *id), pretty), pin.clone(), around.monitor, || {
            let record = opened.map(|(_, record)| record);
            (record.iter().flatten().map(|record| record.size()).sum(), move || match record {
                Some(Ok(record)) => page(&record, pin, pretty),
                Some(Err(why_not)) => Document::of(why_not.styled(Tone::Error)),
                None => Document::default(),
            })
        });
    }
}

fn page(record: &Record, pin: Option<String>, pretty: bool) -> Document {
    let mut page = Document::of(crate::history::Summary { pin, ..record.summary.clone() }.heading());
    page.line(Styled::new(Tone::Accent, "arguments"));
    match record.stored_arguments() {
        Ok(arguments) => page.json(&arguments.json.clone().into()),
        Err(why_not) => page.lines(why_not.styled(Tone::Warning)),
    }
    page.line(Styled::new(Tone::Accent, "result"));
    match record.result() {
        Ok(Ok(answer)) => outcome::add_result(&mut page, &answer),
        Ok(Err(failure)) => outcome::add_failure(&mut page, &failure),
        Err(why_not) => page.lines(why_not.styled(Tone::Warning)),
    }
    page.heading("server");
    page.line(Styled::new(Tone::Plain, record.target.description()));
    for exchange in record.exchanges() {
        page.heading("wire");
        exchange::add_to(&mut page, &exchange, pretty);
    }
    page
}
