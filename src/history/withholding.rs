//! Arguments without their credentials, and putting those back.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::form::{Credential, Path};
use crate::json::{self, Index, Json, Type};
use crate::wire::{MASK, Secrets};

/// A value that is not stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Withheld {
    pub path: String,
    /// How it can be made again, if all its credentials were in the server's own definition: text, and by turns the
    /// name of a variable or header.
    pub parts: Vec<String>,
    is_text: bool,
    /// Its place in the JSON, as an index numbers values.
    node: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Withholding {
    /// Valid JSON, with a masked string for each withheld value.
    pub json: String,
    pub withheld: Vec<Withheld>,
}

fn parts_of(text: &str, secrets: &Secrets, settings: &[(String, String)]) -> Option<Vec<String>> {
    let setting = |value: &str| settings.iter().find(|(_, own)| own == value).map(|(name, _)| name.clone());
    if let Some(name) = setting(text) {
        return Some(vec![String::new(), name]);
    }
    let (mut parts, mut copied) = (Vec::new(), 0);
    for (span, _) in secrets.find(text.as_bytes()) {
        parts.extend([text[copied..span.start].into(), setting(&text[span.clone()])?]);
        copied = span.end;
    }
    (copied > 0).then(|| parts.into_iter().chain([text[copied..].into()]).collect())
}

impl Withholding {
    /// Withholds the `credentials`, and any other value that holds one of `secrets`. `settings` are the server's own.
    pub fn new(json: &str, credentials: &[Credential], secrets: &Secrets, settings: &[(String, String)]) -> Self {
        let found = secrets.find(json.as_bytes());
        let index = (!found.is_empty() || !credentials.is_empty()).then(|| Index::parse(json.to_owned()).ok());
        let Some(index) = index.flatten() else {
            return Withholding { json: secrets.mask_text(json).into(), withheld: Vec::new() };
        };
        let holding = found.iter().map(|(span, _)| (index.node_at(span.end - 1), false));
        let named = credentials.iter().filter_map(|credential| Some((credential.path.find(index.root())?, true)));
        let leaves = holding.chain(named).filter(|(value, _)| !value.has_children() && value.raw() != b"\"\"");
        let leaves: BTreeMap<_, _> = leaves.map(|(value, is_whole)| (value.id(), (value, is_whole))).collect();

        let withheld = |&(value, is_whole): &(Json, bool)| Withheld {
            path: secrets.mask_text(&Path::of(value).to_string()).into(),
            parts: parts_of(&value.text_or_raw(), secrets, settings)
                .filter(|parts| !is_whole || parts.iter().step_by(2).all(String::is_empty))
                .unwrap_or_default(),
            is_text: value.kind() == Type::String,
            node: value.id(),
        };
        let masked = leaves.values().map(|&(value, is_whole)| {
            let text = value.text().filter(|_| !is_whole);
            let masked = text.as_ref().map(|text| secrets.mask_text(text)).filter(|text| text.contains(MASK));
            (value, json::quote(masked.as_deref().unwrap_or(MASK)))
        });
        // Once more for the keys.
        let json = secrets.mask_text(&index.spliced(masked)).into();
        Withholding { json, withheld: leaves.values().map(withheld).collect() }
    }

    /// The arguments with the text that `value_of` has for each withheld value, and the values that it has none for.
    pub fn restored(&self, mut value_of: impl FnMut(&Withheld) -> Option<String>) -> (String, Vec<&Withheld>) {
        let mut missing = Vec::new();
        let Some(Ok(index)) = (!self.withheld.is_empty()).then(|| Index::parse(self.json.clone())) else {
            return (self.json.clone(), self.withheld.iter().collect());
        };
        let given = self.withheld.iter().filter_map(|withheld| {
            let given = index.node(withheld.node).and_then(|value| Some((value, value_of(withheld)?)));
            missing.extend(given.is_none().then_some(withheld));
            let (value, text) = given?;
            Some((value, if withheld.is_text || json::check(&text).is_err() { json::quote(&text) } else { text }))
        });
        (index.spliced(given), missing)
    }
}

impl Withheld {
    pub fn place(&self) -> Path {
        crate::form::split_pair(&format!("{}=", self.path)).map(|(path, _)| path).unwrap_or_default()
    }

    /// Its value, made with what `value_of` gives for each of the server's own settings in it.
    pub fn made_with(&self, mut value_of: impl FnMut(&str) -> Option<String>) -> Option<String> {
        let part = |(at, part): (usize, &String)| if at % 2 == 0 { Some(part.clone()) } else { value_of(part) };
        self.parts.iter().enumerate().map(part).collect::<Option<String>>().filter(|_| !self.parts.is_empty())
    }

    pub fn within(&self, settings: &[(String, String)]) -> Option<String> {
        self.made_with(|wanted| settings.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::form::{Schema, credentials};

    #[test]
    fn credentials_go_out_and_come_back_exactly() {
        let json = r#"{"n":1.10,"pin":1234,"secret":["ab"],"url":"x?k=known-secret","copy":7654321,"key":""}"#;
        let schema = Schema::of_arguments(br#"{"properties":{"pin":{"type":"integer","writeOnly":true}}}"#);
        let mut secrets = Secrets::default();
        ["known-secret", "7654321"].iter().for_each(|value| secrets.add("KEY", value));
        let stored = Withholding::new(json, &credentials(schema.field(), json), &secrets, &[("T".into(), "ab".into())]);
        let masked = r#"{"n":1.10,"pin":"*","secret":["*"],"url":"x?k=*","copy":"*","key":""}"#;
        assert_eq!(stored.json, masked.replace('*', MASK));

        let (_, missing) = stored.restored(|withheld| withheld.within(&[("T".into(), "ab".into())]));
        assert_eq!(missing.iter().map(|withheld| &withheld.path).collect::<Vec<_>>(), ["pin", "url", "copy"]);
        let known = |value: &str| [("K".to_owned(), value.to_owned())];
        let partly = Withholding::new(r#"{"url":"x?k=known-secret&y"}"#, &[], &secrets, &known("known-secret"));
        assert_eq!(partly.restored(|withheld| withheld.within(&known("new"))).0, r#"{"url":"x?k=new&y"}"#);
        let mut values = ["1234", "ab", "x?k=known-secret", "7654321"].into_iter().map(String::from);
        assert_eq!(stored.restored(|_| values.next()), (json.into(), Vec::new()));
    }
}
