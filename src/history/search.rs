//! Searching calls as you type. All of them are in memory, so that each key costs one pass over short texts.

use memchr::memmem::Finder;

use super::{CallId, Summary};
use crate::store::{Listed, Seen};

/// Words that must all occur, and `!words` that must not. `@` finds the pinned calls.
pub struct Filter(Vec<(bool, Finder<'static>)>);

impl Filter {
    pub fn new(text: &str) -> Filter {
        let term = |word: &str| {
            let bare = word.trim_start_matches('!');
            (!bare.is_empty()).then(|| (bare.len() == word.len(), Finder::new(bare).into_owned()))
        };
        Filter(text.to_lowercase().split_whitespace().filter_map(term).collect())
    }

    pub fn passes(&self, call: &Summary) -> bool {
        self.0.iter().all(|(wanted, term)| {
            let in_pin = |pin: &String| term.find(format!("@{}", pin.to_lowercase()).as_bytes()).is_some();
            let in_words = term.needle() != b"@" && term.find(call.words.as_bytes()).is_some();
            *wanted == (in_words || call.pin.as_ref().is_some_and(in_pin))
        })
    }
}

/// A copy of the store's list, the oldest first.
#[derive(Default)]
pub struct List {
    calls: Vec<Summary>,
    pub seen: Seen,
}

impl List {
    pub fn catch_up(&mut self, listed: Listed) {
        if listed.is_whole {
            self.calls = listed.calls;
        } else {
            let old = self.calls.partition_point(|call| call.id < listed.oldest);
            self.calls.extract_if(..old, |call| call.pin.is_none()).for_each(drop);
            self.calls.extend(listed.calls);
        }
        self.seen = listed.seen;
    }

    pub fn get(&self, id: CallId) -> Option<&Summary> {
        self.calls.get(self.calls.binary_search_by_key(&id, |call| call.id).ok()?)
    }

    pub fn search(&self, text: &str) -> impl Iterator<Item = CallId> {
        let filter = Filter::new(text);
        self.calls.iter().filter(move |call| filter.passes(call)).map(|call| call.id)
    }
}
