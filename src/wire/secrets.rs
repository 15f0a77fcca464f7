//! Hiding credentials wherever they turn up: in a request, an echo or a log line.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use memchr::memmem;

use super::recognise::{Place, credentials_in};
use super::telltale;
use crate::json::quote;
use crate::text::ascii_only;

pub const MASK: &str = "••••••";

/// The name of a token that we have got for ourselves.
pub const ISSUED: &str = "access token";
/// A shorter value would match innocent text, so it is hidden only where its name stands before it.
const SHORTEST_ALONE: usize = 6;
const SHORTEST_UNMISTAKABLE: usize = 12;

const SET_COOKIE: &str = "\nset-cookie: ";

/// Agents may send any number of credentials, and each one makes masking slower.
const PASSING_NEEDLES: usize = 128;

/// A part of a text that may hold credentials.
pub enum Piece<'a> {
    Text(&'a str),
    Secret { name: &'a str, value: &'a str },
}

#[derive(Clone, Debug)]
struct Needle {
    /// What the credential was first known as.
    name: String,
    is_passing: bool,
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
    goes_by_look: bool,
    has_seen_cookie: bool,
}

static UNNAMED: LazyLock<Needle> = LazyLock::new(|| Needle {
    name: "secret".into(),
    is_passing: true,
    text: String::new(),
    hidden: 0..0,
    mask: MASK.into(),
});

impl Secrets {
    /// For what is written to a file or a clipboard: it also hides whatever [looks like](telltale) a credential.
    pub fn for_keeping(self) -> Secrets {
        Secrets { goes_by_look: true, ..self }
    }

    /// Adds a value in each spelling that it takes on the wire.
    pub fn add(&mut self, name: &str, value: &str) {
        if value.is_empty() {
            return;
        }

        if value.len() < SHORTEST_ALONE {
            self.add_member(name, &quote(value));
            self.add_between(name, ": ", value, "\n");
            self.add_between(name, &format!("{name}="), value, "");
            return;
        }
        let escaped = inside_quotes(value);
        let in_url: String = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
        // JSON inside a text block is escaped twice, and Python escapes everything outside ASCII.
        let spellings = [inside_quotes(&escaped), ascii_only(&escaped), BASE64_STANDARD.encode(value), in_url];
        for spelling in spellings.iter().map(String::as_str).chain([value, &escaped]) {
            self.add_between(name, "", spelling, "");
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

    /// Whether an argument, given as JSON, is hidden wherever it stands and not only beside its name.
    pub fn is_telling(json: &str) -> bool {
        json.starts_with('"') && crate::json::decode(json.as_bytes()).len() >= SHORTEST_ALONE
    }

    /// Adds what looks like a credential in a message that no schema describes.
    pub fn add_telltales(&mut self, message: &[u8]) {
        for span in telltale::find(message).into_iter().take(PASSING_NEEDLES) {
            self.add_passing(&UNNAMED.name, &quote(&String::from_utf8_lossy(&message[span])));
        }
    }

    /// Hides the value of the member `"name": json`, also where that JSON is inside a string, and keeps the JSON valid.
    fn add_member(&mut self, name: &str, json: &str) {
        for before in [format!("{}:", quote(name)), format!("{}: ", quote(name))] {
            let (member, mask) = (format!("{before}{json}"), quote(MASK));
            let escaped = inside_quotes(&member);
            self.push(name, escaped.clone(), inside_quotes(&before).len()..escaped.len(), inside_quotes(&mask));
            self.push(name, member.clone(), before.len()..member.len(), mask);
        }
    }

    fn push(&mut self, name: &str, text: String, hidden: Range<usize>, mask: String) {
        let is_new = |known: &Needle| known.is_passing || known.text != text || known.hidden != hidden;
        if !hidden.is_empty() && self.needles.iter().all(is_new) {
            self.needles.retain(|known| known.text != text || known.hidden != hidden);
            self.needles.push(Needle { name: name.into(), is_passing: false, text, hidden, mask });
        }
    }

    /// Adds an argument that an agent has sent. Only the latest few of these are remembered.
    pub fn add_passing(&mut self, name: &str, json: &str) {
        let mut new = Secrets::default();
        new.add_argument(name, json);
        self.take_as_passing(new);
    }

    fn take_as_passing(&mut self, mut new: Secrets) {
        let is_among = |needle: &Needle, others: &[Needle]| others.iter().any(|other| other.text == needle.text);
        self.needles.retain(|known| !known.is_passing || !is_among(known, &new.needles));
        new.needles.retain(|needle| !is_among(needle, &self.needles));
        self.needles.extend(new.needles.into_iter().map(|needle| Needle { is_passing: true, ..needle }));
        let surplus = self.needles.iter().filter(|known| known.is_passing).count().saturating_sub(PASSING_NEEDLES);
        self.needles.extract_if(.., |known| known.is_passing).take(surplus).for_each(drop);
    }

    /// Adds the value of a credential's header. A server may set a new cookie with every response, so those are hidden
    /// by their place, and only the latest few wherever else they stand.
    pub fn add_header(&mut self, name: &str, value: &str) {
        if name != "set-cookie" {
            return self.add_found(Place::Header(name), value);
        }
        let mut new = Secrets::default();
        new.add_found(Place::Header(name), value);
        self.take_as_passing(new);
        self.has_seen_cookie = true;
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
                self.add_between(
                    name,
                    &text[text.floor_char_boundary(span.start.saturating_sub(8))..span.start],
                    value,
                    "",
                );
            }
        }
    }

    /// Adds a value that is hidden only where it stands between `before` and `after`.
    fn add_between(&mut self, name: &str, before: &str, value: &str, after: &str) {
        let hidden = before.len()..before.len() + value.len();
        self.push(name, [before, value, after].concat(), hidden, MASK.into());
    }

    /// `bytes` with every credential hidden. Nothing is copied if there is none.
    pub fn mask(&self, bytes: &Bytes) -> Bytes {
        self.masked(bytes).map_or_else(|| bytes.clone(), Bytes::from)
    }

    /// Hides only the tokens that were issued to us. An agent that read one in an echo could go round the gateway.
    pub fn mask_issued(&self, bytes: &Bytes) -> Bytes {
        let needles = self.needles.iter().filter(|needle| needle.name == ISSUED).cloned().collect();
        Secrets { needles, ..Secrets::default() }.mask(bytes)
    }

    pub fn mask_text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.masked(text.as_bytes()).map_or(text.into(), |masked| String::from_utf8_lossy(&masked).into_owned().into())
    }

    /// Where credentials stand, in order and with overlapping ones joined.
    fn spans(&self, bytes: &[u8]) -> Vec<(Range<usize>, &Needle)> {
        let mut spans = Vec::new();
        for needle in &self.needles {
            let found = memmem::find_iter(bytes, &needle.text).filter(|at| !needle.is_coincidence(bytes, *at));
            spans.extend(found.map(|at| (at + needle.hidden.start..at + needle.hidden.end, needle)));
        }
        if self.has_seen_cookie {
            let starts = memmem::find_iter(bytes, SET_COOKIE).map(|at| at + SET_COOKIE.len());
            let value =
                |start| start..memchr::memchr(b'\n', &bytes[start..]).map_or(bytes.len(), |length| start + length);
            spans.extend(starts.map(|start| (value(start), &*UNNAMED)));
        }
        if self.goes_by_look {
            spans.extend(telltale::find(bytes).into_iter().map(|span| (span, &*UNNAMED)));
        }
        spans.sort_by_key(|(span, _)| (span.start, std::cmp::Reverse(span.end)));
        spans.dedup_by(|(later, _), (earlier, _)| {
            let overlaps = later.start < earlier.end;
            earlier.end = if overlaps { earlier.end.max(later.end) } else { earlier.end };
            overlaps
        });
        spans
    }

    /// The place and the name of each credential in `bytes`.
    pub fn find(&self, bytes: &[u8]) -> Vec<(Range<usize>, &str)> {
        self.spans(bytes).into_iter().map(|(span, needle)| (span, needle.name.as_str())).collect()
    }

    pub fn pieces<'a>(&'a self, text: &'a str) -> Vec<Piece<'a>> {
        let (mut pieces, mut copied) = (Vec::new(), 0);
        for (span, name) in self.find(text.as_bytes()) {
            pieces.extend((span.start > copied).then(|| Piece::Text(&text[copied..span.start])));
            copied = span.end;
            pieces.push(Piece::Secret { name, value: &text[span] });
        }
        pieces.extend((copied < text.len()).then(|| Piece::Text(&text[copied..])));
        pieces
    }

    fn masked(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let spans = Some(self.spans(bytes)).filter(|spans| !spans.is_empty())?;
        let (mut out, mut copied) = (Vec::with_capacity(bytes.len()), 0);
        for (span, needle) in spans {
            out.extend_from_slice(&bytes[copied..span.start]);
            out.extend_from_slice(needle.mask.as_bytes());
            copied = span.end;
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
    fn a_cookie_that_keeps_changing_stays_hidden_and_does_not_pile_up() {
        let mut secrets = Secrets::default();
        (0..500).for_each(|turn| secrets.add_header("set-cookie", &format!("lb=turn-{turn}-value; Path=/")));
        assert_eq!(secrets.mask_text("200\nset-cookie: lb=turn-0-value; Path=/\n"), "200\nset-cookie: ••••••\n");
        assert_eq!((secrets.mask_text("turn-499-value"), secrets.needles.len()), (MASK.into(), PASSING_NEEDLES));
    }

    #[test]
    fn overlapping_values_leave_no_tail() {
        let mut secrets = Secrets::default();
        secrets.add("a", "abcdef");
        secrets.add("b", "abcdefghij");
        assert_eq!(secrets.mask_text("abcdefghij!"), "••••••!");
    }
}
