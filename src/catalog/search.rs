//! Search as you type: names fuzzily, everything else by the start of its words.

use std::cmp::Reverse;
use std::sync::Arc;

use fuzzy_matcher::FuzzyMatcher;
use fuzzy_matcher::skim::SkimMatcherV2;
use memchr::memmem::Finder;

use super::Tool;
use super::tool::{SearchText, fold_case};

// Each kind of match outranks any number of weaker ones.
const EXACT_NAME: i64 = 1 << 40;
const IN_NAME: i64 = 1 << 30;
const WHOLE_WORD: i64 = 1 << 22;
const WORD_START: i64 = 1 << 21;
const UNBROKEN: i64 = 1 << 20;

/// So many tools are searched by two threads.
const SHARED_FROM: usize = 3_000;
/// Among so many, scattered letters are scored by their first fit in a name and not by their best.
const HASTY_FROM: usize = 20_000;

/// Terms that must all match, and `#tags` of which one must.
pub struct Query {
    text: String,
    terms: Vec<(String, Finder<'static>)>,
    tags: Vec<String>,
    matcher: SkimMatcherV2,
}

impl Query {
    pub fn new(text: &str) -> Query {
        let text = fold_case(text.trim());
        let (tags, terms): (Vec<_>, Vec<_>) = text.split_whitespace().partition(|word| word.starts_with('#'));
        let terms = terms.into_iter().map(|term| (term.to_owned(), Finder::new(term).into_owned())).collect();
        let tags = tags.into_iter().map(|tag| tag[1..].to_owned()).filter(|tag| !tag.is_empty()).collect();
        Query { text, terms, tags, matcher: SkimMatcherV2::default().respect_case() }
    }

    pub fn is_empty(&self) -> bool {
        self.terms.is_empty() && self.tags.is_empty()
    }

    fn score(&self, tool: &Tool) -> Option<i64> {
        let SearchText { name, old_name, tags, .. } = tool.search_text();
        if !self.tags.is_empty() && !tags.iter().any(|tag| self.tags.iter().any(|wanted| tag.starts_with(wanted))) {
            return None;
        }
        self.score_as(name, tool)
            .max(old_name.as_ref().and_then(|old_name| self.score_as(old_name, tool)).map(|score| score - 1))
    }

    fn score_as(&self, name: &str, tool: &Tool) -> Option<i64> {
        let words = &tool.search_text().words;
        let mut total = if *name == self.text { EXACT_NAME + i64::from(tool.name == self.text) } else { 0 };
        for (term, finder) in &self.terms {
            total += match best_place(name, finder) {
                Some((_, rank)) => IN_NAME + rank,
                None => match self.matcher.fuzzy_match(name, term) {
                    Some(score) => IN_NAME + score,
                    None => finder.find_iter(words.as_bytes()).any(|at| starts_word(words, at)).then_some(0)?,
                },
            };
        }
        Some(total)
    }

    /// The positions, in graphemes, of the letters of `tool`'s name that match.
    pub fn matched_letters(&self, tool: &Tool) -> Vec<usize> {
        let name = fold_case(tool.label());
        let letters = |(term, finder): &(String, Finder)| match best_place(&name, finder) {
            Some((at, _)) => (name[..at].chars().count()..).take(term.chars().count()).collect(),
            None => self.matcher.fuzzy_indices(&name, term).map(|(_, letters)| letters).unwrap_or_default(),
        };
        self.terms.iter().flat_map(letters).collect()
    }
}

fn starts_word(text: &str, at: usize) -> bool {
    // Scripts without spaces have no word starts to insist on.
    text.as_bytes()[..at].last().is_none_or(|before| !before.is_ascii_alphanumeric()) || !text.as_bytes()[at].is_ascii()
}

/// Where the term stands unbroken in `name`, and how good a place that is.
fn best_place(name: &str, term: &Finder) -> Option<(usize, i64)> {
    let rank = |at: usize| {
        let ends_word = name.as_bytes().get(at + term.needle().len()).is_none_or(|next| !next.is_ascii_alphanumeric());
        match (starts_word(name, at), ends_word) {
            (true, true) => WHOLE_WORD,
            (true, false) => WORD_START,
            (false, _) => UNBROKEN,
        }
    };
    term.find_iter(name.as_bytes()).map(|at| (at, rank(at))).min_by_key(|&(at, rank)| (Reverse(rank), at))
}

/// A query with its matches among one list of tools.
pub struct Search {
    pub query: Query,
    /// Positions in the list, the best first; for an empty query, all in order.
    pub matches: Vec<usize>,
}

impl Search {
    pub fn new(tools: &[Arc<Tool>], text: &str) -> Search {
        Search::among(tools, 0..tools.len(), Query::new(text))
    }

    /// The search for `text` in the same `tools`. If it only adds letters, only the present matches can still match.
    pub fn retyped(&self, tools: &[Arc<Tool>], text: &str) -> Search {
        let query = Query::new(text);
        if query.text.starts_with(&self.query.text) && query.tags.is_empty() {
            // In list order, which is also the order in memory.
            let mut candidates = self.matches.clone();
            candidates.sort_unstable();
            Search::among(tools, candidates.into_iter(), query)
        } else {
            Search::among(tools, 0..tools.len(), query)
        }
    }

    fn among(tools: &[Arc<Tool>], candidates: impl Iterator<Item = usize>, mut query: Query) -> Search {
        if tools.len() >= HASTY_FROM {
            query.matcher = query.matcher.element_limit(1);
        }
        if query.is_empty() {
            return Search { query, matches: candidates.collect() };
        }
        let rank = |at: usize| {
            let score = query.score(&tools[at])?;
            Some((Reverse(score), if score >= IN_NAME { tools[at].name.len() } else { 0 }, at))
        };
        let ranked = |share: &[usize]| {
            let mut ranked: Vec<_> = share.iter().copied().filter_map(rank).collect();
            ranked.sort_unstable();
            ranked
        };
        let candidates: Vec<_> = candidates.collect();
        let ranked = if candidates.len() < SHARED_FROM {
            ranked(&candidates)
        } else {
            let (ours, theirs) = candidates.split_at(candidates.len() / 2);
            let mut both = std::thread::scope(|scope| {
                let helper = scope.spawn(|| ranked(theirs));
                [ranked(ours), helper.join().unwrap_or_default()].concat()
            });
            // This sort merges the two runs in one pass.
            both.sort();
            both
        };
        Search { query, matches: ranked.into_iter().map(|(_, _, at)| at).collect() }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn tools() -> Vec<Arc<Tool>> {
        let entries = [
            json!({"name": "incident.task.create", "tags": ["itsm"]}),
            json!({"name": "consume", "description": "Reads a queue."}),
            json!({"name": "add", "description": "Returns the SUM of two numbers."}),
            json!({"name": "get-sum", "title": "Größe"}),
            json!({"name": "incident.create", "_meta": {"fastmcp": {"tags": ["urgent"]}}}),
            json!({"name": "sum"}),
            json!({"name": "resume", "description": "Presumably."}),
        ];
        entries.into_iter().map(|entry| Tool::sample("s", entry)).collect()
    }

    fn found(text: &str) -> Vec<String> {
        let tools = tools();
        Search::new(&tools, text).matches.iter().map(|at| tools[*at].name.clone()).collect()
    }

    #[test]
    fn the_exact_name_leads_and_descriptions_come_last() {
        assert_eq!(found("Sum"), ["sum", "get-sum", "resume", "consume", "add"]);
    }

    #[test]
    fn every_term_must_match_and_the_shorter_name_wins() {
        assert_eq!(found("inc cre"), ["incident.create", "incident.task.create"]);
        assert_eq!(found("inctskcr"), ["incident.task.create"]);
    }

    #[test]
    fn other_text_matches_by_word_starts_only() {
        assert_eq!(found("GRÖ"), ["get-sum"]);
        assert_eq!(found("ueue"), [""; 0]);
        assert_eq!(found("urgent"), ["incident.create"]);
        assert_eq!(found("#itsm #urg"), ["incident.task.create", "incident.create"]);
    }

    #[test]
    fn a_search_that_two_threads_share_ranks_alike() {
        let (few, text) = (tools(), "sum");
        let many: Vec<_> = few.iter().cycle().take(SHARED_FROM * few.len()).cloned().collect();
        let mut order: Vec<_> = Search::new(&many, text).matches.iter().map(|at| at % few.len()).collect();
        assert_eq!(order.len(), SHARED_FROM * 5);
        order.dedup();
        assert_eq!(order, Search::new(&few, text).matches);
    }

    #[test]
    fn typing_on_gives_what_a_fresh_search_gives() {
        let tools = tools();
        for text in ["sum", "inc  cre", "#itsm #urgent", "e q"] {
            let mut search = Search::new(&tools, "");
            for end in 1..=text.len() {
                search = search.retyped(&tools, &text[..end]);
                assert_eq!(search.matches, Search::new(&tools, &text[..end]).matches, "{}", &text[..end]);
            }
        }
    }

    #[test]
    fn an_accent_is_part_of_its_letter_however_it_is_written() {
        let tool = Tool::sample("s", json!({"name": "İe\u{301}.get_sum"}));
        assert_eq!(["ié", "ie"].map(|text| Query::new(text).matched_letters(&tool)), [[0, 1]; 2]);
        assert_eq!(Query::new("sum").matched_letters(&tool), [7, 8, 9]);
    }
}
