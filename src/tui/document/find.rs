//! Finding text in a document, on its bytes and without laying anything out.

use regex::bytes::{Regex, RegexBuilder};

use super::{Document, Place, Section};
use crate::styled::{Styled, Tone};
use crate::{json, text};

const FIRST_WINDOW: usize = 64 << 10;

/// Literal text. It ignores case unless it has a capital.
#[derive(Clone)]
pub struct Pattern(Regex);

impl PartialEq for Pattern {
    fn eq(&self, other: &Pattern) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

impl Pattern {
    pub fn new(wanted: &str) -> Option<Pattern> {
        let quoted = json::quote(wanted);
        let in_json = &quoted[1..quoted.len() - 1];
        let spellings = [wanted, in_json, &text::ascii_only(in_json)].map(regex::escape).join("|");
        let regex = RegexBuilder::new(&spellings).case_insensitive(!wanted.chars().any(char::is_uppercase)).build();
        regex.ok().filter(|_| !wanted.is_empty()).map(Pattern)
    }

    pub fn is_in(&self, bytes: &[u8]) -> bool {
        self.0.is_match(bytes)
    }

    pub fn highlight(&self, line: Styled) -> Styled {
        let mut spans = Vec::new();
        for (tone, text) in line.spans {
            let mut shown = 0;
            for found in self.0.find_iter(text.as_bytes()) {
                spans.extend([
                    (tone, text[shown..found.start()].to_owned()),
                    (Tone::Match, text[found.range()].to_owned()),
                ]);
                shown = found.end();
            }
            spans.push((tone, text[shown..].to_owned()));
        }
        Styled { spans, ..line }
    }

    /// The first match from `offset` on, or the last that starts before it.
    fn nearest(&self, bytes: &[u8], offset: usize, forward: bool) -> Option<usize> {
        let offset = offset.min(bytes.len());
        if forward {
            return self.0.find_at(bytes, offset).map(|found| found.start());
        }
        let mut window = FIRST_WINDOW;
        loop {
            let from = offset.saturating_sub(window);
            let starts = self
                .0
                .find_iter(&bytes[from..(offset + FIRST_WINDOW).min(bytes.len())])
                .map(|found| from + found.start());
            match starts.take_while(|start| *start < offset).last() {
                None if from > 0 => window *= 4,
                last => return last,
            }
        }
    }
}

impl Document {
    /// The nearest other entry with a match, going round the ends, and last of all `from` itself.
    pub(super) fn find(&self, pattern: &Pattern, from: Place, forward: bool) -> Option<Place> {
        let count = self.sections.len();
        (0..=count).filter(|_| count > 0).find_map(|step| {
            let section = if forward { from.section + step } else { from.section + count - step } % count;
            let beyond = (step == 0).then_some(from.entry);
            let entry = self.sections[section].find(pattern, beyond, forward)?;
            Some(Place { section, entry })
        })
    }
}

impl Section {
    fn find(&self, pattern: &Pattern, beyond: Option<usize>, forward: bool) -> Option<usize> {
        let edge = if forward { 0 } else { usize::MAX };
        match self {
            Section::Paragraphs(lines) => {
                let ahead = |at: &usize| beyond.is_none_or(|entry| if forward { *at > entry } else { *at < entry });
                let mut found =
                    (0..lines.len()).filter(ahead).filter(|at| pattern.is_in(lines[*at].plain().as_bytes()));
                if forward { found.next() } else { found.next_back() }
            }
            Section::Attachment(line, _) => (beyond.is_none() && pattern.is_in(line.plain().as_bytes())).then_some(0),
            Section::Picture(..) => None,
            Section::Plain(plain) => {
                let offset =
                    beyond.map_or(edge, |entry| if forward { plain.next(entry).unwrap_or(usize::MAX) } else { entry });
                pattern.nearest(&plain.bytes, offset, forward).map(|found| plain.entry_holding(found))
            }
            Section::Tree(tree) => {
                let start_of = |entry| tree.index.node(entry).map_or(usize::MAX, |value| value.start_with_key());
                let offset = beyond.map_or(edge, |entry| start_of(entry + usize::from(forward)));
                pattern.nearest(tree.index.bytes(), offset, forward).map(|found| tree.index.node_at(found).id())
            }
        }
    }
}
