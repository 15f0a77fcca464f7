//! The list of what went wrong. A repeat raises a count instead of adding a row.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{Diagnosis, Severity};
use crate::limits;

#[derive(Clone, Debug)]
pub struct Problem {
    pub id: u64,
    pub server: Arc<str>,
    pub severity: Severity,

    pub diagnosis: Diagnosis,
    pub count: usize,
}

#[derive(Default)]
pub struct Problems {
    pub list: VecDeque<Problem>,
    /// How many different problems there have been, dropped ones included.
    pub total: u64,
}

impl Problems {
    pub fn add(&mut self, server: &Arc<str>, severity: Severity, diagnosis: Diagnosis) {
        let same = |known: &&mut Problem| {
            known.server == *server && known.diagnosis.what == diagnosis.what && known.diagnosis.why == diagnosis.why
        };
        if let Some(known) = self.list.iter_mut().rev().find(same) {
            known.count += 1;
            // A server that failed twice may have said something new; junk lines are best shown from the first.
            if severity == Severity::Error {
                known.diagnosis = diagnosis;
            }
            return;
        }
        self.total += 1;
        self.list.push_back(Problem { id: self.total, server: server.clone(), severity, diagnosis, count: 1 });
        if self.list.len() > limits::PROBLEMS {
            self.list.pop_front();
        }
    }
}
