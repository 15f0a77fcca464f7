//! An operation's name as Gram makes it, so that a variation tried here has the same URN there.

use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

const LONGEST: usize = 60;
const KEPT_OF_LONGER: usize = 52;

/// Words end at `_`, `-`, `.` and spaces, before a capital after a small letter, and before the last capital of a run.
fn snake_case(text: &str) -> String {
    let is_delimiter = |c: char| "_-.".contains(c) || c.is_whitespace();
    let (letters, mut out): (Vec<char>, _) = (text.trim_matches(is_delimiter).chars().collect(), String::new());
    for (at, &c) in letters.iter().enumerate() {
        let (before, next) = (letters[..at].last(), letters.get(at + 1));
        let after_word =
            before.is_some_and(|before| !before.is_uppercase() || next.is_some_and(|next| next.is_lowercase()));
        out.extend((is_delimiter(c) || (c.is_uppercase() && after_word)).then_some('_'));
        out.extend(c.to_lowercase().filter(|c| !is_delimiter(*c)));
    }
    out
}

fn sanitized(text: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c.to_ascii_lowercase() } else { '_' };
    let mut letters: Vec<_> = text.nfd().filter(|c| !is_combining_mark(*c)).map(plain).collect();
    letters.dedup_by(|next, last| (*next, *last) == ('_', '_'));
    letters.into_iter().collect()
}

pub fn of_operation(slug: &str, operation_id: &str) -> String {
    let name = sanitized(&format!("{}_{}", slug.replace('-', "_"), snake_case(operation_id)));
    if name.len() <= LONGEST {
        return name;
    }
    Sha256::digest(&name)[..4].iter().fold(name[..KEPT_OF_LONGER].to_owned(), |name, byte| format!("{name}{byte:02x}"))
}

/// What Gram makes of a name in `x-gram`.
pub fn of_extension(name: &str) -> String {
    sanitized(&snake_case(&name.to_lowercase()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_follow_grams_rules() {
        for (id, name) in [
            ("listOrders", "pet_shop_list_orders"),
            ("getHTTPStatusV2", "pet_shop_get_http_status_v2"),
            ("repos/get-content", "pet_shop_repos_get_content"),
            ("GET_/pets/{id}", "pet_shop_get_pets_id_"),
            ("créer  Café", "pet_shop_creer_cafe"),
        ] {
            assert_eq!(of_operation("pet-shop", id), name);
        }
        let [one, other] = ["a", "b"].map(|end| of_operation("s", &("x".repeat(70) + end)));
        assert!(one.len() == 60 && one[..52] == other[..52] && one != other);
        assert_eq!(["findOrder", "find-order"].map(of_extension), ["findorder", "find_order"]);
    }
}
