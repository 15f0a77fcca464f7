//! Credentials that nobody told us of, found by their look anywhere in a message: a token that a tool returns, a
//! password in a URL. They stay readable on screen, where they are what the user asked for, and out of every file.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use super::is_credential_name;

/// The first group is the credential. With `true`, the name that ends at the match's first letters must say so too.
const PATTERNS: [(&str, bool); 5] = [
    (r#"(?i:token|secret|passw(?:or)?d|api[_-]?key)\\*":\s?\\*"([^"\\]{6,})"#, true),
    (r#"(?i:token|secret|passw(?:or)?d|key)=([^&#\s"'\\]{6,})"#, true),
    (r#"://[^/\s:@"\\]*:([^/\s@"\\]+)@"#, false),
    (r"\b((?:sk-|sk_live_|sk_test_|gh[pos]_|github_pat_|glpat-|xox[bp]-)[\w-]{20,})", false),
    (r"(eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*)", false),
];
const LONGEST_NAME: usize = 64;

static COMPILED: LazyLock<Vec<(Regex, bool)>> = LazyLock::new(|| {
    let compile = |(pattern, is_named)| Some((RegexBuilder::new(pattern).unicode(false).build().ok()?, is_named));
    PATTERNS.into_iter().filter_map(compile).collect()
});

/// Compiles the patterns now, so that the first call need not wait for that.
pub fn prepare() {
    LazyLock::force(&COMPILED);
}

/// The name around `at`, if it is a member's or a query parameter's.
fn name_at(bytes: &[u8], at: usize) -> Option<&str> {
    let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    let start = at - bytes[..at].iter().rev().take(LONGEST_NAME).take_while(is_part).count();
    let end = at + bytes[at..].iter().take_while(is_part).count();
    let is_in_place = bytes[end] != b'=' || bytes[..start].last().is_some_and(|before| b"?&".contains(before));
    std::str::from_utf8(&bytes[start..end]).ok().filter(|_| is_in_place)
}

pub fn find(bytes: &[u8]) -> Vec<Range<usize>> {
    let of_pattern = |(pattern, is_named): &(Regex, bool)| {
        let found = pattern.captures_iter(bytes).filter_map(|found| Some((found.get(0)?.start(), found.get(1)?)));
        let is_credential = |(at, value): &(usize, regex::bytes::Match)| {
            !value.as_bytes().starts_with(super::MASK.as_bytes())
                && (!is_named || name_at(bytes, *at).is_some_and(is_credential_name))
        };
        found.filter(is_credential).map(|(_, value)| value.range()).collect::<Vec<_>>()
    };
    COMPILED.iter().flat_map(of_pattern).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_told_from_what_only_resembles_one() {
        let found =
            |text: &str| find(text.as_bytes()).into_iter().map(|span| text[span].to_owned()).collect::<Vec<_>>();
        let telling = [
            r#"{"access_token": "VALUE"}"#,
            r#""{\"clientSecret\":\"VALUE\"}""#,
            "postgres://me:VALUE@db/x",
            "https://h/x?a=1&api_key=VALUE#top",
        ];
        telling.iter().for_each(|text| assert_eq!(found(&text.replace("VALUE", "hunter22")), ["hunter22"], "{text}"));
        for token in ["ghp_abcdefghijklmnopqrstu", "eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.c2ln"] {
            assert_eq!(found(&format!("use {token} now")), [token]);
        }
        let innocent = r#"{"next_page_token":"abcdefgh","sql":"where key=customer_id","cursor":"eyJwYWdlIjoyLCJuIjo1MH0",
            "url":"http://h:80/a@b?issue_key=OPS-1234","title":"task-management-for-all-of-the-teams"}"#;
        assert_eq!(found(innocent), [""; 0]);
    }
}
