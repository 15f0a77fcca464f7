//! Which values are credentials, and hiding them wherever they turn up: in a request, an echo or a log line.

use std::borrow::Cow;
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use memchr::memmem;

use crate::json::quote;
use crate::text::ascii_only;

pub const MASK: &str = "••••••";

/// A shorter value would match innocent text, so it is hidden only where its name stands before it.
const SHORTEST_ALONE: usize = 6;

const CREDENTIAL_ENDINGS: [&str; 10] = [
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "apikey",
    "credential",
    "credentials",
    "authorization",
    "cookie",
];
/// Words that make a "key" or a "token" an identifier: `issue_key`, `page_token`.
const PLAIN_QUALIFIERS: [&str; 22] = [
    "issue",
    "project",
    "epic",
    "parent",
    "space",
    "page",
    "next",
    "continuation",
    "pagination",
    "progress",
    "sort",
    "cache",
    "primary",
    "foreign",
    "partition",
    "idempotency",
    "public",
    "object",
    "row",
    "field",
    "flag",
    "label",
];
/// Last words that make a name speak about a credential without holding one: `token_url`.
const DESCRIBING_ENDINGS: [&str; 9] = ["name", "type", "url", "uri", "path", "file", "dir", "id", "endpoint"];

/// Whether the name of a header, variable, flag or argument says that it holds a credential.
pub fn is_credential_name(name: &str) -> bool {
    let words = words(name);
    let last = words.last().map_or("", String::as_str);
    if words.ends_with(&["session".into(), "id".into()]) || matches!(last, "auth" | "pat" | "pass" | "jwt") {
        return true;
    }
    let qualified = |at: usize| at > 0 && PLAIN_QUALIFIERS.contains(&words[at - 1].as_str());
    let says_so = |(at, word): (usize, &String)| match word.as_str() {
        "key" | "token" => !qualified(at),
        _ => CREDENTIAL_ENDINGS.iter().any(|ending| word.ends_with(ending)),
    };
    !DESCRIBING_ENDINGS.contains(&last) && words.iter().enumerate().any(says_so)
}

fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower = false;
    for c in name.chars() {
        if after_lower && c.is_uppercase() {
            spaced.push(' ');
        }
        after_lower = c.is_lowercase();
        spaced.extend(c.to_lowercase());
    }
    spaced.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).map(String::from).collect()
}

#[derive(Clone, Debug, PartialEq)]
struct Needle {
    text: String,
    /// The part of `text` to hide; the rest is context.
    hidden: Range<usize>,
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
        let unquoted = |json: String| json[1..json.len() - 1].to_owned();
        let escaped = unquoted(quote(value));
        if value.len() < SHORTEST_ALONE {
            let key = quote(name);
            for (before, after) in [(format!("{key}:\""), "\""), (format!("{key}: \""), "\"")] {
                self.add_between(&before, &escaped, after);
                self.add_between(&unquoted(quote(&before)), &unquoted(quote(&escaped)), "\\\"");
            }
            self.add_between(&format!("{}: ", name.to_lowercase()), value, "\n");
            self.add_between(&format!("{name}="), value, "");
            return;
        }
        let in_url: String = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
        // JSON inside a text block is escaped twice, and Python escapes everything outside ASCII.
        let spellings = [unquoted(quote(&escaped)), ascii_only(&escaped), BASE64_STANDARD.encode(value), in_url];
        for spelling in spellings.iter().map(String::as_str).chain([value, &escaped]) {
            self.add_between("", spelling, "");
        }
    }

    pub fn add_if_credential(&mut self, name: &str, value: &str) {
        if is_credential_name(name) {
            self.add(name, value);
        }
    }

    /// Adds a credential header, leaving a scheme such as `Bearer` readable.
    pub fn add_header(&mut self, name: &str, value: &str) {
        if !is_credential_name(name) {
            return;
        }
        match value.split_once(' ').filter(|(scheme, _)| scheme.chars().all(|c| c.is_ascii_alphabetic())) {
            Some((scheme, token)) if token.len() < SHORTEST_ALONE => self.add_between(&format!("{scheme} "), token, ""),
            Some((_, token)) => self.add(name, token),
            None => self.add(name, value),
        }
    }

    /// Adds a value that is hidden only where it stands between `before` and `after`.
    pub fn add_between(&mut self, before: &str, value: &str, after: &str) {
        let needle = Needle { text: [before, value, after].concat(), hidden: before.len()..before.len() + value.len() };
        if !value.is_empty() && !self.needles.contains(&needle) {
            self.needles.push(needle);
        }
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
        for Needle { text, hidden } in &self.needles {
            spans.extend(memmem::find_iter(bytes, text).map(|at| at + hidden.start..at + hidden.end));
        }
        if spans.is_empty() {
            return None;
        }
        spans.sort_by_key(|span| span.start);
        let (mut out, mut copied) = (Vec::with_capacity(bytes.len()), 0);
        for span in spans {
            if span.start >= copied {
                out.extend_from_slice(&bytes[copied..span.start]);
                out.extend_from_slice(MASK.as_bytes());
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
    fn names_tell_credentials_from_identifiers() {
        let credentials = [
            "apiKey",
            "X-API-Key",
            "GITHUB_TOKEN",
            "PGPASSWORD",
            "client_secret",
            "Set-Cookie",
            "Mcp-Session-Id",
            "key",
        ];
        for name in credentials {
            assert!(is_credential_name(name), "{name}");
        }
        for name in ["issue_key", "pageToken", "keyword", "max_tokens", "token_url", "SSH_AUTH_SOCK", "author", "PWD"] {
            assert!(!is_credential_name(name), "{name}");
        }
    }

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
        secrets.add_header("Authorization", "Bearer abc");
        assert_eq!(secrets.mask_text(r#"{"id":12,"pin":"12"} abc"#), r#"{"id":12,"pin":"••••••"} abc"#);
        assert_eq!(secrets.mask_text("authorization: Bearer abc"), "authorization: Bearer ••••••");
    }

    #[test]
    fn overlapping_values_leave_no_tail() {
        let mut secrets = Secrets::default();
        secrets.add("a", "abcdef");
        secrets.add("b", "abcdefghij");
        assert_eq!(secrets.mask_text("abcdefghij!"), "••••••!");
    }
}
