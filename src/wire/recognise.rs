//! Recognising a credential by its name, its place or its look.

use std::ops::Range;

/// How some services' tokens start, so that they are known without a name.
const TOKEN_PREFIXES: [&str; 11] =
    ["sk-", "sk_live_", "sk_test_", "ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "xoxb-", "xoxp-", "eyJ"];
const SCRIPT_OPERATORS: [char; 11] = [';', '&', '|', '$', '(', ')', '<', '>', '`', '\n', '\t'];
const SHORTEST_TOKEN: usize = 20;
const CREDENTIAL_ENDINGS: [&str; 11] = [
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "sessionid",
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
    if words.ends_with(&["session".into(), "id".into()])
        || matches!(last, "auth" | "pat" | "pass" | "jwt")
        || (last == "pwd" && words.len() > 1)
    {
        return true;
    }
    let qualified = |at: usize| at > 0 && PLAIN_QUALIFIERS.contains(&words[at - 1].as_str());
    let says_so = |(at, word): (usize, &String)| match word.as_str() {
        "key" | "token" => !qualified(at),
        _ => CREDENTIAL_ENDINGS.iter().any(|ending| word.ends_with(ending)),
    };
    !is_describing_name(name) && words.iter().enumerate().any(says_so)
}

/// Whether a member of a credential only describes it, as `type` does in `auth`.
pub fn is_describing_name(name: &str) -> bool {
    words(name).last().is_some_and(|last| DESCRIBING_ENDINGS.contains(&last.as_str()))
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

/// Where a text stands.
#[derive(Clone, Copy)]
pub enum Place<'a> {
    /// The value of an environment variable or query parameter of this name.
    Value(&'a str),
    Header(&'a str),
    /// A command's argument, with the one before it.
    Argument(&'a str),
}

/// The credentials within `text`, in order, each with the name that it goes by.
pub fn credentials_in<'a>(place: Place<'a>, text: &'a str) -> Vec<(&'a str, Range<usize>)> {
    let shifted = |place, start: usize| {
        credentials_in(place, &text[start..])
            .into_iter()
            .map(move |(name, span)| (name, start + span.start..start + span.end))
    };
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    match place {
        _ if text.is_empty() => Vec::new(),
        Place::Header(name) if is_credential_name(name) => {
            let scheme = text.split_once(' ').filter(|(scheme, _)| {
                name.to_lowercase().ends_with("authorization") || scheme.eq_ignore_ascii_case("bearer")
            });
            vec![(name, scheme.map_or(0, |(scheme, _)| scheme.len() + 1)..text.len())]
        }
        Place::Value(name) if is_credential_name(name) => vec![(name, 0..text.len())],

        Place::Argument(header) if is_name(header) && is_header_name(header) && !text.starts_with('-') => {
            shifted(Place::Header(header), 0).collect()
        }
        Place::Argument(flag)
            if flag.starts_with('-') && is_name(flag) && is_credential_name(flag) && !text.starts_with('-') =>
        {
            vec![(flag, 0..text.len())]
        }
        Place::Argument(before) if is_script(before, text) => embedded(text, true),
        Place::Argument(_) => match (text.split_once('=').filter(|(name, _)| is_name(name)), text.split_once(':')) {
            (Some((name, _)), _) if is_credential_name(name) => shifted(Place::Value(name), name.len() + 1).collect(),
            (Some((name, _)), _) if name.starts_with('-') && text.matches('=').count() < 8 => {
                shifted(Place::Argument(""), name.len() + 1).collect()
            }
            (_, Some((name, value))) if is_name(name) && is_credential_name(name) => {
                shifted(Place::Header(name), text.len() - value.trim_start().len()).collect()
            }
            _ => embedded(text, false),
        },
        Place::Header(_) | Place::Value(_) => embedded(text, false),
    }
}

/// Whether an argument is code for a shell or an interpreter, of which a mask must hide nothing but a value.
fn is_script(before: &str, text: &str) -> bool {
    let is_shell_flag = before.len() <= 4 && before.starts_with(['-', '/']) && before.ends_with(['c', 'C']);
    is_shell_flag
        || ["-command", "--eval"].contains(&&*before.to_lowercase())
        || (before == "-e" && text.contains('(') && text.contains(')'))
        || (!text.to_lowercase().starts_with("cookie") && text.contains("; "))
        || [" && ", " | ", "$(", "`"].iter().any(|operator| text.contains(operator))
}

/// A header's name may be an argument of its own, with the value as the next.
fn is_header_name(name: &str) -> bool {
    let lower = name.to_lowercase();
    (lower == "authorization" || lower.starts_with("x-")) && is_credential_name(name)
}

/// The value of the variable `name`, without the credentials that its name and look give away.
pub fn mask_in_place(name: &str, value: &str) -> String {
    let mut masked = value.to_owned();
    credentials_in(Place::Value(name), value)
        .into_iter()
        .rev()
        .for_each(|(_, span)| masked.replace_range(span, super::MASK));
    masked
}

/// Credentials inside a longer text: a URL's password, `name=value` and `"name": "value"` pairs, known tokens.
fn embedded(text: &str, in_script: bool) -> Vec<(&str, Range<usize>)> {
    let word_end = |from: usize, stops: &[char]| text[from..].find(stops).map_or(text.len(), |length| from + length);
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let mut found = Vec::new();
    let mut at = 0;
    while let Some(start) = text[at..].find(is_word).map(|skipped| at + skipped) {
        at = text[start..].find(|c| !is_word(c)).map_or(text.len(), |length| start + length);
        let (word, rest) = (&text[start..at], &text[at..]);
        let separator = if word.starts_with('-') { "\"," } else { "\":" };
        let in_json = rest
            .strip_prefix(separator)
            .and_then(|rest| rest.trim_start().strip_prefix('"'))
            .filter(|value| !value.starts_with("--"));
        let is_followed_by_one = word == "Bearer" || (word.starts_with("--") && is_credential_name(word));
        let credential = if rest.starts_with("://") {
            let authority = &text[at + 3..word_end(at + 3, &['/', '?', ' '])];
            let user = authority.rsplit_once('@').and_then(|(user, _)| Some((user.find(':')?, user.len())));
            user.map(|(colon, end)| ("password", at + 4 + colon..at + 3 + end))
        } else if rest.starts_with('=') && is_credential_name(word) {
            Some((word, at + 1..word_end(at, &['&', ';', '#', ' '])))
        } else if let Some(value) = in_json.filter(|_| word != "key" && is_credential_name(word)) {
            Some((word, text.len() - value.len()..word_end(text.len() - value.len(), &['"'])))
        } else if in_script && is_followed_by_one && rest.starts_with(' ') && !rest.starts_with(" -") {
            let start = text.len() - rest[1..].trim_start_matches(['\'', '"']).len();
            Some((if word == "Bearer" { "Authorization" } else { word }, start..word_end(start, &[' ', '\'', '"'])))
        } else if word.len() >= SHORTEST_TOKEN && TOKEN_PREFIXES.iter().any(|prefix| word.starts_with(prefix)) {
            Some((
                "token",
                start..text[start..].find(|c| !is_word(c) && c != '.').map_or(text.len(), |length| start + length),
            ))
        } else {
            None
        };
        let credential = credential.map(|(name, span)| match text[span.clone()].find(SCRIPT_OPERATORS) {
            Some(operator) if in_script => (name, span.start..span.start + operator),
            _ => (name, span),
        });
        if let Some((name, span)) = credential.filter(|(_, span)| !span.is_empty()) {
            at = span.end;
            found.push((name, span));
        }
    }
    found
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
    fn credentials_are_found_in_every_place() {
        for (place, text, wanted) in [
            (Place::Header("Authorization"), "Bearer abc", &["abc"][..]),
            (Place::Value("DATABASE_URL"), "postgres://app:p@ss@db/main?sslkey=a&api_key=k1&x=1", &["p@ss", "k1"]),
            (Place::Value("HEADERS"), r#"{"Authorization": "Bearer abc", "Version": "1"}"#, &["Bearer abc"]),
            (Place::Value("CONNECTION"), "Server=db;Password=pw;Pooling=true", &["pw"]),
            (Place::Argument("--api-key"), "abc", &["abc"]),
            (Place::Argument("--no-auth"), "--verbose", &[]),
            (Place::Argument("-e"), "API_TOKEN=a b", &["a b"]),
            (Place::Argument(""), "--header=X-Api-Key:abc", &["abc"]),
            (Place::Argument(""), "https://h.example/ghp_0123456789abcdefghij/mcp", &["ghp_0123456789abcdefghij"]),
            (Place::Argument("--port"), "8080", &[]),
            (Place::Argument("--password"), "a`b; $(c", &["a`b; $(c"]),
            (Place::Argument("-c"), "API_KEY=abc true; touch ran", &["abc"]),
            (Place::Argument("-lc"), "API_KEY=$(touch${IFS}ran)|x --token t1", &["t1"]),
            (Place::Argument("-e"), "API_KEY=run()", &["run"]),
            (Place::Argument("-c"), "Authorization: x; curl -H 'Authorization: Bearer abc'", &["abc"]),
            (Place::Argument("Authorization"), "Bearer abc", &["abc"]),
            (Place::Value("MYSQL_PWD"), "abc", &["abc"]),
            (Place::Value(""), "[\"--token\",\n \"abc\", \"--no-auth\", \"--quiet\"]", &["abc"]),
        ] {
            let found: Vec<_> = credentials_in(place, text).into_iter().map(|(_, span)| &text[span]).collect();
            assert_eq!(found, wanted, "{text}");
        }
    }
}
