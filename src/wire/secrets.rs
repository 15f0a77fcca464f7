//! Hiding credentials wherever they turn up: in a request, an echo or a log line.

use std::borrow::Cow;
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use memchr::memmem;

use super::recognise::{Place, credentials_in};
use crate::json::quote;
use crate::text::ascii_only;

pub const MASK: &str = "••••••";

/// A shorter value would match innocent text, so it is hidden only where its name stands before it.
const SHORTEST_ALONE: usize = 6;
const SHORTEST_UNMISTAKABLE: usize = 12;

#[derive(Clone, Debug, PartialEq)]
struct Needle {
    text: String,
    /// The part of `text` to hide; the rest is context.
    hidden: Range<usize>,
    mask: String,
}

impl Needle {
    /// Whether a short value at `at` is only a piece of a longer word or number, or is a member's name.
    fn is_coincidence(&self, bytes: &[u8], at: usize) -> bool {
        let (before, after) = (&bytes[..at], &bytes[at + self.text.len()..]);
        let joins = |ours: Option<&u8>, theirs: Option<&u8>| {
            ours.zip(theirs).is_some_and(|(a, b)| a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric())
        };
        // `\n` and `%20` end in a letter or digit, and still end a word.
        let after_escape = before.iter().rev().take(6).any(|byte| b"\\%".contains(byte));
        self.hidden.len() < SHORTEST_UNMISTAKABLE
            && ((joins(self.text.as_bytes().first(), before.last()) && !after_escape)
                || joins(self.text.as_bytes().last(), after.first())
                || after.starts_with(b"\":")
                || after.starts_with(b"\\\":"))
    }
}

fn inside_quotes(text: &str) -> String {
    let quoted = quote(text);
    quoted[1..quoted.len() - 1].to_owned()
}

/// The credentials seen so far.
#[derive(Clone, Default)]
pub struct Secrets {
    needles: Vec<Needle>,
}

impl Secrets {
    /// Adds a value in each spelling that it takes on the wire.
    pub fn add(&mut self, name: &str, value: &str) {
        if value.is_empty() {
            return;
        }

        if value.len() < SHORTEST_ALONE {
            self.add_member(name, &quote(value));
            self.add_between(": ", value, "\n");
            self.add_between(&format!("{name}="), value, "");
            return;
        }
        let escaped = inside_quotes(value);
        let in_url: String = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
        // JSON inside a text block is escaped twice, and Python escapes everything outside ASCII.
        let spellings = [inside_quotes(&escaped), ascii_only(&escaped), BASE64_STANDARD.encode(value), in_url];
        for spelling in spellings.iter().map(String::as_str).chain([value, &escaped]) {
            self.add_between("", spelling, "");
        }
    }

    /// Adds a tool's argument, given as JSON. A number is hidden only beside its name.
    pub fn add_argument(&mut self, name: &str, json: &str) {
        if json.starts_with('"') {
            self.add(name, &crate::json::decode(json.as_bytes()))
        } else {
            self.add_member(name, json)
        }
    }

    /// Hides the value of the member `"name": json`, also where that JSON is inside a string, and keeps the JSON valid.
    fn add_member(&mut self, name: &str, json: &str) {
        for before in [format!("{}:", quote(name)), format!("{}: ", quote(name))] {
            let (member, mask) = (format!("{before}{json}"), quote(MASK));
            self.push(Needle {
                hidden: inside_quotes(&before).len()..inside_quotes(&member).len(),
                text: inside_quotes(&member),
                mask: inside_quotes(&mask),
            });
            self.push(Needle { hidden: before.len()..member.len(), text: member, mask });
        }
    }

    fn push(&mut self, needle: Needle) {
        if !needle.hidden.is_empty() && !self.needles.contains(&needle) {
            self.needles.push(needle);
        }
    }

    /// Adds whatever credentials `text` holds, given where it stands.
    pub fn add_found(&mut self, place: Place, text: &str) {
        for (name, span) in credentials_in(place, text) {
            let value = &text[span.clone()];
            self.add(name, value);
            let cookies = value.split(';').take(if name.eq_ignore_ascii_case("cookie") {
                usize::MAX
            } else {
                name.eq_ignore_ascii_case("set-cookie").into()
            });
            cookies.filter_map(|cookie| cookie.trim().split_once('=')).for_each(|(name, value)| self.add(name, value));
            self.add(name, &percent_encoding::percent_decode_str(value).decode_utf8_lossy());
            if value.len() < SHORTEST_ALONE && span.start > 0 {
                self.add_between(&text[text.floor_char_boundary(span.start.saturating_sub(8))..span.start], value, "");
            }
        }
    }

    /// Adds a value that is hidden only where it stands between `before` and `after`.
    fn add_between(&mut self, before: &str, value: &str, after: &str) {
        let hidden = before.len()..before.len() + value.len();
        self.push(Needle { text: [before, value, after].concat(), hidden, mask: MASK.into() });
    }

    /// `bytes` with every credential hidden. Nothing is copied if there is none.
    pub fn mask(&self, bytes: &Bytes) -> Bytes {
        self.masked(bytes).map_or_else(|| bytes.clone(), Bytes::from)
    }

    pub fn mask_text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.masked(text.as_bytes()).map_or(text.into(), |masked| String::from_utf8_lossy(&masked).into_owned().into())
    }

    fn masked(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let mut spans = Vec::new();
        for needle in &self.needles {
            let found = memmem::find_iter(bytes, &needle.text).filter(|at| !needle.is_coincidence(bytes, *at));
            spans.extend(found.map(|at| (at + needle.hidden.start..at + needle.hidden.end, &needle.mask)));
        }
        if spans.is_empty() {
            return None;
        }
        spans.sort_by_key(|(span, _)| span.start);
        let (mut out, mut copied) = (Vec::with_capacity(bytes.len()), 0);
        for (span, mask) in spans {
            if span.start >= copied {
                out.extend_from_slice(&bytes[copied..span.start]);
                out.extend_from_slice(mask.as_bytes());
            }
            copied = copied.max(span.end);
        }
        out.extend_from_slice(&bytes[copied..]);
        Some(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_hidden_in_each_spelling() {
        let mut secrets = Secrets::default();
        secrets.add("password", "pa\"ss wörd");
        for spelling in
            ["pa\"ss wörd", r#"pa\"ss wörd"#, r#"pa\\\"ss wörd"#, r#"pa\"ss w\u00f6rd"#, "pa%22ss+w%C3%B6rd"]
        {
            assert_eq!(secrets.mask_text(&format!("<{spelling}>")), "<••••••>");
        }
    }

    #[test]
    fn a_short_value_is_hidden_only_beside_its_name() {
        let mut secrets = Secrets::default();
        secrets.add("pin", "12");
        secrets.add_found(Place::Header("Authorization"), "Bearer abc");
        assert_eq!(secrets.mask_text(r#"{"id":12,"pin":"12"} abc"#), r#"{"id":12,"pin":"••••••"} abc"#);
        assert_eq!(secrets.mask_text("authorization: Bearer abc"), "authorization: Bearer ••••••");
    }

    #[test]
    fn masking_leaves_json_valid_and_other_values_whole() {
        let mut secrets = Secrets::default();
        secrets.add("password", "123456");
        secrets.add("secret", "jsonrpc");
        secrets.add_argument("pin", "4321");
        let masked = secrets.mask_text(r#"{"jsonrpc":"2.0","n":91234567,"pin":4321,"t":"a\n123456 {\"pin\": 4321}"}"#);
        assert_eq!(masked, r#"{"jsonrpc":"2.0","n":91234567,"pin":"••••••","t":"a\n•••••• {\"pin\": \"••••••\"}"}"#);
    }

    #[test]
    fn each_cookie_and_a_whole_passphrase_are_hidden() {
        let mut secrets = Secrets::default();
        secrets.add_found(Place::Header("Cookie"), "a=first-one; b=second-one");
        secrets.add_found(Place::Header("X-Api-Key"), "correct horse");
        assert_eq!(secrets.mask_text("second-one, correct horse"), "••••••, ••••••");
    }

    #[test]
    fn overlapping_values_leave_no_tail() {
        let mut secrets = Secrets::default();
        secrets.add("a", "abcdef");
        secrets.add("b", "abcdefghij");
        assert_eq!(secrets.mask_text("abcdefghij!"), "••••••!");
    }
}
