//! The list of what went wrong. A repeat raises a count instead of adding a row.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{Diagnosis, Severity};
use crate::limits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breach {
    Protocol,
    RepeatedName,
    Schema,
}

#[derive(Clone, Debug)]
pub struct Problem {
    pub id: u64,
    pub server: Arc<str>,
    pub severity: Severity,

    pub diagnosis: Diagnosis,
    pub count: usize,
    pub breach: Option<Breach>,
}

#[derive(Default)]
pub struct Problems {
    pub list: VecDeque<Problem>,
    last_id: u64,
    pub dropped: u64,
}

impl Problems {
    pub fn add(&mut self, server: &Arc<str>, severity: Severity, diagnosis: Diagnosis) -> &mut Problem {
        let same = |known: &Problem| {
            known.server == *server && known.diagnosis.what == diagnosis.what && known.diagnosis.why == diagnosis.why
        };
        if let Some(at) = self.list.iter().rposition(same) {
            let known = &mut self.list[at];
            known.count += 1;
            // A server that failed twice may have said something new; junk lines are best shown from the first.
            if severity == Severity::Error {
                known.diagnosis = diagnosis;
            }
            return known;
        }
        self.last_id += 1;
        if self.list.len() >= limits::PROBLEMS {
            self.list.pop_front();
            self.dropped += 1;
        }
        self.list.push_back_mut(Problem {
            id: self.last_id,
            server: server.clone(),
            severity,
            diagnosis,
            count: 1,
            breach: None,
        })
    }

    /// Makes `current` the only problems of `subject`, for things that are mended by editing a file.
    pub fn replace(&mut self, subject: &Arc<str>, mut current: Vec<(Severity, Diagnosis)>) {
        self.list.retain(|known| {
            let still = current.iter().position(|(_, diagnosis)| *diagnosis == known.diagnosis);
            known.server != *subject || still.map(|at| current.remove(at)).is_some()
        });
        current.into_iter().for_each(|(severity, diagnosis)| _ = self.add(subject, severity, diagnosis));
    }
}
