//! Reading typed text by a field. The schema decides the type, never the look of the text.

use serde_json::Value;

use super::{Choice, Field, Kind};
use crate::json::{self, Type};

/// The JSON for `text`; `None` where empty text means unset; or what is wrong with it.
pub(super) fn read(field: &Field, text: &str) -> Result<Option<String>, String> {
    let trimmed = text.trim();
    let token = || Ok(Some(json::compact(trimmed.as_bytes())));
    match &field.kind {
        Kind::String => return Ok(Some(json::quote(text))),
        Kind::Union(branches) if branches.iter().any(|branch| matches!(branch.kind, Kind::String)) => {
            let as_another_type = |branch: &Field| {
                read(branch, text)
                    .ok()
                    .flatten()
                    .filter(|json| !matches!(Type::of(json.as_bytes()), Type::String | Type::Null))
            };
            return Ok(Some(
                branches.iter().find_map(|branch| as_another_type(branch)).unwrap_or_else(|| json::quote(text)),
            ));
        }
        Kind::Choice(choices) => {
            if let Some(choice) = choices.iter().find(|choice| choice.value == text) {
                return Ok(Some(choice.json.clone()));
            }
        }
        Kind::Union(branches) => {
            if let Some(json) = branches.iter().find_map(|branch| read(branch, text).ok().flatten()) {
                return Ok(Some(json));
            }
        }
        _ => {}
    }
    if trimmed.is_empty() {
        return Ok(None);
    }
    match (&field.kind, json::check(trimmed)) {
        (_, Ok(Type::Null)) if field.nullable => token(),
        (Kind::Choice(choices), parsed) => match find_choice(choices, trimmed) {
            Some(_) if parsed != Ok(Type::String) => token(),
            _ => Err(expected_one_of(choices.iter().map(|choice| &choice.value))),
        },
        (Kind::Integer, Ok(Type::Number)) if is_whole(trimmed) => token(),
        (Kind::Integer, _) => Err("must be a whole number".into()),
        (Kind::Number, Ok(Type::Number)) | (Kind::Boolean, Ok(Type::Boolean)) | (Kind::Any, Ok(_)) => token(),
        (Kind::Object(_), Ok(Type::Object)) | (Kind::List(_), Ok(Type::Array)) => token(),
        (Kind::Number, _) => Err("must be a number, such as 12 or -0.5".into()),
        (Kind::Boolean, _) => Err("must be true or false".into()),
        (Kind::Never, _) => Err("is not allowed by the schema".into()),
        (Kind::Any | Kind::Object(_) | Kind::List(_) | Kind::Union(_), Err(error))
            if trimmed.starts_with(['{', '[', '"']) =>
        {
            Err(format!("is not valid JSON: {error}"))
        }
        (Kind::Any, _) => Err("must be JSON; put text in double quotes".into()),
        (Kind::Object(_), _) => Err("must be a JSON object, or be set field by field".into()),
        (Kind::List(_), _) => Err("must be a JSON list, or be set item by item".into()),
        _ => Err(format!("must be {}", field.type_label())),
    }
}

/// Like [`read`], but text that cannot be read becomes what it most plainly is, for "send anyway".
pub(super) fn read_anyway(field: &Field, text: &str) -> Option<String> {
    read(field, text).unwrap_or_else(|_| {
        let as_json = json::check(text).is_ok() && !field.allows(Type::String);
        Some(if as_json { json::compact(text.as_bytes()) } else { json::quote(text) })
    })
}

/// The position of the choice that the JSON text `json` equals.
pub(super) fn find_choice(choices: &[Choice], json: &str) -> Option<usize> {
    let value: Value = serde_json::from_str(json).ok()?;
    // 1 and 1.0 are one number to JSON Schema, but two 64-bit integers must not meet as floats.
    let same =
        |member: &Value| *member == value || ((member.is_f64() || value.is_f64()) && member.as_f64() == value.as_f64());
    choices
        .iter()
        .position(|choice| choice.json == json)
        .or_else(|| choices.iter().position(|choice| same(&choice.value)))
}

pub(super) fn expected_one_of<'a>(members: impl ExactSizeIterator<Item = &'a Value>) -> String {
    const SHOWN: usize = 12;
    let count = members.len();
    let shown: Vec<_> = members.take(SHOWN).map(|value| Choice::of(value.clone()).label()).collect();
    let more = if count > SHOWN { format!(" or {} more", count - SHOWN) } else { String::new() };
    format!("must be {}{}{more}", if count > 1 { "one of " } else { "" }, shown.join(", "))
}

/// Whether the JSON number `token` has no fraction, decided on its digits.
fn is_whole(token: &str) -> bool {
    let (mantissa, exponent) = token.split_once(['e', 'E']).unwrap_or((token, "0"));
    let (whole, fraction) =
        mantissa.trim_start_matches('-').split_once('.').unwrap_or((mantissa.trim_start_matches('-'), ""));
    let significant = [whole, fraction].concat().trim_end_matches('0').len() as i64;
    significant == 0
        || exponent.parse::<i32>().is_ok_and(|exponent| significant <= whole.len() as i64 + i64::from(exponent))
}

#[cfg(test)]
mod tests {
    #[test]
    fn wholeness_is_decided_without_a_float() {
        for (token, whole) in [
            ("10", true),
            ("-2.0", true),
            ("1.5e1", true),
            ("100e-2", true),
            ("0.0", true),
            ("1e-1", false),
            ("9007199254740993.5", false),
        ] {
            assert_eq!(super::is_whole(token), whole, "{token}");
        }
    }
}
