//! JSONPath (RFC 9535). It is evaluated on a parsed copy, and gives the matches as the bytes that were received.

use std::collections::HashMap;

use bytes::Bytes;
use serde_json::Value;
use serde_json_path::JsonPath;

use super::{Index, Json};

/// The parser's time doubles with each level of brackets.
const DEEPEST: usize = 6;

#[derive(Clone, Debug)]
pub struct Query(JsonPath);

impl std::str::FromStr for Query {
    type Err = String;

    /// The `$` may be left out, so that a path which was copied from a result works too.
    fn from_str(text: &str) -> Result<Query, String> {
        let step = |depth: &mut usize, c| {
            *depth = (*depth + usize::from("[(".contains(c))).saturating_sub(usize::from("])".contains(c)));
            Some(*depth)
        };
        if text.chars().scan(0, step).any(|depth| depth > DEEPEST) {
            return Err(format!("its brackets are nested over {DEEPEST} deep"));
        }
        let rest = text.trim().strip_prefix('$').unwrap_or(text).trim();
        // The parser panics on these.
        if ["\\u", "\\ud", "\\uD"].iter().any(|escape| rest.ends_with(escape)) {
            return Err("it ends inside an escape".into());
        }
        let root = if rest.is_empty() || rest.starts_with(['.', '[']) { "$" } else { "$." };
        JsonPath::parse(&format!("{root}{rest}")).map(Query).map_err(|error| error.to_string())
    }
}

impl Query {
    pub fn matches(&self, index: &Index) -> Vec<Bytes> {
        let copy = index.root().to_value();
        let found = self.0.query(&copy).all();
        let mut originals = found.iter().map(|value| (std::ptr::from_ref(*value), Bytes::new())).collect();
        pair_up(&copy, index.root(), &mut originals);
        found.into_iter().filter_map(|value| originals.get(&std::ptr::from_ref(value)).cloned()).collect()
    }
}

/// Of members with one name the last is visited last, and it is the one that the copy holds.
fn pair_up(copy: &Value, original: Json, originals: &mut HashMap<*const Value, Bytes>) {
    originals.entry(copy).and_modify(|bytes| *bytes = original.shared());
    for child in original.children() {
        let twin = child.key().map_or_else(|| copy.get(child.position()), |key| copy.get(&*key));
        twin.into_iter().for_each(|twin| pair_up(twin, child, originals));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_that_ends_anywhere_in_an_escape_is_refused() {
        for whole in [r#"["\n\u00e9\uD83D\uDE00\ud7ff"]"#, r"[?@=='\'\uD83D\ude00']"] {
            assert!(whole.parse::<Query>().is_ok());
            (1..whole.len()).for_each(|end| assert!(whole[..end].parse::<Query>().is_err(), "{}", &whole[..end]));
        }
    }

    #[test]
    fn matches_keep_their_spelling() {
        let index = Index::parse(r#"{"a":[1],"a":[{"n":1.10},{"n":18446744073709551617}],"b c":null}"#).unwrap();
        let found = |path: &str| path.parse::<Query>().unwrap().matches(&index);
        assert_eq!(found("$..n"), ["1.10", "18446744073709551617"]);
        assert_eq!(found("a[?@.n < 2]"), [r#"{"n":1.10}"#]);
        assert_eq!(found(r#"["b c"]"#), ["null"]);
        assert_eq!(found("$a[0].n"), ["1.10"]);
        assert!(found(".nothing").is_empty());
        assert!("$[?".repeat(40).parse::<Query>().is_err());
    }
}
