//! Text for people: making foreign text safe to show, and wording sizes and times.

use std::borrow::Cow;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use unicode_normalization::UnicodeNormalization;

/// Characters that would steer a terminal, reorder a line or hide in it.
fn is_hidden(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}')
        || matches!(c, '\u{2060}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

/// Writes the JSON escape of `c`, so that text which was valid JSON stays valid.
fn push_escape(out: &mut String, c: char) {
    match c {
        '\n' => out.push_str("\\n"),
        '\r' => out.push_str("\\r"),
        '\t' => out.push_str("\\t"),
        _ => out.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}"))),
    }
}

/// `text` as one line, with every hidden character spelled out.
pub fn visible(text: &str) -> Cow<'_, str> {
    if is_plain(text) { text.into() } else { escape_where(text, |c, _| is_hidden(c)) }
}

/// Whether it is all printable ASCII, as nearly all text is. With no early exit, many bytes are checked at a time.
pub fn is_plain(text: &str) -> bool {
    text.bytes().fold(true, |is_plain, byte| is_plain & (b' '..=b'~').contains(&byte))
}

/// Like [`visible`], but line breaks and tabs keep their meaning.
pub fn visible_lines(text: &str) -> Cow<'_, str> {
    escape_where(text, |c, rest| is_hidden(c) && c != '\n' && c != '\t' && !rest.starts_with("\r\n"))
}

/// `text` with everything outside ASCII escaped, as Python writes JSON.
pub fn ascii_only(text: &str) -> String {
    escape_where(text, |c, _| !c.is_ascii()).into_owned()
}

fn escape_where(text: &str, wanted: impl Fn(char, &str) -> bool) -> Cow<'_, str> {
    let mut out = String::new();
    let mut copied = 0;
    for (at, c) in text.char_indices().filter(|&(at, c)| wanted(c, &text[at..])) {
        out.push_str(&text[copied..at]);
        push_escape(&mut out, c);
        copied = at + c.len_utf8();
    }
    if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(out + &text[copied..]) }
}

/// At most `most` characters, with an ellipsis where more followed.
pub fn excerpt(text: &str, most: usize) -> Cow<'_, str> {
    match text.char_indices().nth(most) {
        Some((end, _)) => Cow::Owned(format!("{}…", &text[..end])),
        None => Cow::Borrowed(text),
    }
}

pub fn excerpt_bytes(bytes: &[u8], most: usize) -> String {
    let head = &bytes[..bytes.len().min(most * 4 + 4)];
    excerpt(&String::from_utf8_lossy(head), most).into_owned()
}

/// The text of a file, by its byte-order mark or else as UTF-8.
pub fn decode(bytes: &[u8]) -> std::io::Result<String> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(std::io::Error::new(std::io::ErrorKind::InvalidData, "it is not UTF-8 text")),
    }
}

/// The first `most` characters as one paragraph.
pub fn flowing(text: &str, most: usize) -> String {
    excerpt(text, most).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Endings that tell namesakes apart: none, then `joint` and 2, 3 and so on.
pub fn numberings(joint: &str) -> impl Iterator<Item = String> {
    [String::new()].into_iter().chain((2..).map(move |number| format!("{joint}{number}")))
}

/// `text` as the new bytes of a file that held `old`, whose byte-order mark stays.
pub fn encode_like(old: &[u8], text: &str) -> Vec<u8> {
    let mark = "\u{feff}";
    [if old.starts_with(mark.as_bytes()) { mark } else { "" }, text].concat().into_bytes()
}

/// `text` as one value in a URL.
pub fn percent_encoded(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

pub fn first_line(text: &str) -> &str {
    text.trim_start().lines().next().unwrap_or_default().trim_end()
}

pub fn size(bytes: usize) -> String {
    match bytes {
        0..1_000 => format!("{bytes} B"),
        1_000..999_950 => format!("{:.1} kB", bytes as f64 / 1e3),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

pub fn duration(time: Duration) -> String {
    match time.as_millis() {
        0..10 => format!("{:.1} ms", time.as_secs_f64() * 1e3),
        millis @ 10..1_000 => format!("{millis} ms"),
        1_000..100_000 => format!("{:.1} s", time.as_secs_f64()),
        _ => format!("{} s", time.as_secs()),
    }
}

/// "1 tool", "2 tools".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Up to three candidates that look like a mistyped `wanted`, the closest first.
pub fn nearest<'a>(wanted: &str, candidates: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let wanted: String = wanted.to_lowercase().nfc().collect();
    let likeness = |candidate: &str| {
        let candidate: String = excerpt(candidate, 200).to_lowercase().nfc().collect();
        let part = if wanted.len() > 2 && candidate.contains(&wanted) { 0.5 } else { 0.0 };
        part + strsim::normalized_damerau_levenshtein(&wanted, &candidate)
    };
    let mut close: Vec<_> = candidates.map(|name| (likeness(name), name)).filter(|(score, _)| *score >= 0.6).collect();
    close.sort_by(|a, b| b.0.total_cmp(&a.0));
    close.dedup_by_key(|(_, name)| *name);
    close.into_iter().take(3).map(|(_, name)| name).collect()
}

/// Lower-case letters and digits, with one dash for each run of anything else.
pub fn slug(text: &str) -> String {
    let words: Vec<_> = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("-").to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_direction_overrides_are_spelled_out() {
        assert_eq!(visible("a\x1b[2J\n\u{9b}\u{202e}é"), r"a\u001b[2J\n\u009b\u202eé");
        assert_eq!(visible("\u{e0041}"), r"\udb40\udc41");
    }

    #[test]
    fn lines_survive_but_a_lone_return_cannot_overwrite_them() {
        assert_eq!(visible_lines("a\r\n\tb\rc\x07"), "a\r\n\tb\\rc\\u0007");
    }

    #[test]
    fn sizes_and_times_use_the_nearest_unit() {
        assert_eq!([size(96), size(1_500), size(999_999)], ["96 B", "1.5 kB", "1.0 MB"]);
        assert_eq!(
            [300, 12_000, 2_500_000].map(|us| duration(Duration::from_micros(us))),
            ["0.3 ms", "12 ms", "2.5 s"]
        );
    }

    #[test]
    fn suggestions_are_near_misses_only() {
        assert_eq!(nearest("ehco", ["echo", "get-sum"].into_iter()), ["echo"]);
        assert_eq!(nearest("sum", ["echo", "get-sum"].into_iter()), ["get-sum"]);
    }
}
