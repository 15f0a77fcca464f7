//! Searching calls as you type. Their texts lie side by side in memory, so that each key costs one quick pass.

use memchr::memmem::Finder;

use super::{CallId, Summary};
use crate::limits;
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
        self.passes_text(call.words.as_bytes(), call.pin.as_deref())
    }

    fn passes_text(&self, words: &[u8], pin: Option<&str>) -> bool {
        self.0.iter().all(|(wanted, term)| {
            let in_pin = |pin: &str| term.find(format!("@{}", pin.to_lowercase()).as_bytes()).is_some();
            *wanted == ((term.needle() != b"@" && term.find(words).is_some()) || pin.is_some_and(in_pin))
        })
    }
}

/// All that a search reads of a call beside its words.
struct Entry {
    id: CallId,
    words: std::ops::Range<usize>,
    is_pinned: bool,
}

/// A copy of the store's list, the oldest first.
#[derive(Default)]
pub struct List {
    /// Without their words.
    calls: Vec<Summary>,
    entries: Vec<Entry>,
    words: String,
    /// Older calls without a pin have been pruned, and stay here only until the list is read anew.
    oldest: CallId,
    pub seen: Seen,
}

impl List {
    pub fn catch_up(&mut self, mut listed: Listed) {
        if listed.is_whole {
            *self = List::default();
        }
        self.words.reserve(listed.calls.iter().map(|call| call.words.len()).sum());
        for call in &mut listed.calls {
            let start = self.words.len();
            self.words.push_str(&std::mem::take(&mut call.words));
            self.entries.push(Entry { id: call.id, words: start..self.words.len(), is_pinned: call.pin.is_some() });
        }
        self.calls.append(&mut listed.calls);
        let is_overgrown = !listed.is_whole && self.calls.len() > 2 * limits::HISTORY_CALLS as usize;
        (self.oldest, self.seen) = (listed.oldest, if is_overgrown { Seen::default() } else { listed.seen });
    }

    pub fn get(&self, id: CallId) -> Option<&Summary> {
        self.calls.get(self.entries.binary_search_by_key(&id, |entry| entry.id).ok()?)
    }

    pub fn search(&self, text: &str) -> impl Iterator<Item = CallId> {
        let filter = Filter::new(text);
        let passes = move |(entry, call): &(&Entry, &Summary)| {
            let pin = if entry.is_pinned { call.pin.as_deref() } else { None };
            (entry.is_pinned || entry.id >= self.oldest)
                && filter.passes_text(&self.words.as_bytes()[entry.words.clone()], pin)
        };
        self.entries.iter().zip(&self.calls).filter(passes).map(|(entry, _)| entry.id)
    }
}
