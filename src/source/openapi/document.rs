//! An OpenAPI document, kept as its text with an index, and its references.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::json::{Index, Json, Type};
use crate::{limits, text};

/// Members whose content is data, in which `$ref` refers to nothing.
const DATA: [&str; 5] = ["example", "examples", "default", "enum", "const"];

pub struct Document {
    index: Index,
    /// By the id of an object that references lead through, its members. Some have thousands.
    members: Mutex<HashMap<usize, HashMap<String, usize>>>,
}

/// By the id of each schema that references have led to, why it cannot be used, if it cannot.
pub type Checked = HashMap<usize, Option<String>>;

impl Document {
    pub fn parse(text: String) -> Result<Document, String> {
        let json = if text.trim_start().starts_with('{') { text } else { super::yaml::as_json(&text)? };
        let index = Index::parse(json).map_err(|error| format!("it is not valid JSON: {error}"))?;
        match (index.root().get("openapi").map(Json::text_or_raw), index.root().get("swagger")) {
            (Some(version), _) if version.starts_with("3.") => {}
            (_, Some(_)) => return Err("it is Swagger 2.0, and must be converted to OpenAPI 3 first".into()),
            _ => return Err("it does not say openapi: 3.x".into()),
        }
        Ok(Document { index, members: Mutex::default() })
    }

    pub fn root(&self) -> Json<'_> {
        self.index.root()
    }

    pub fn node(&self, id: usize) -> Json<'_> {
        self.index.node(id).unwrap_or(self.root())
    }

    pub fn target(&self, reference: &str) -> Result<Json<'_>, String> {
        let shown = text::excerpt(reference, 200);
        let pointer =
            reference.strip_prefix("#/").ok_or_else(|| format!("it refers to {shown}, outside the document"))?;
        let (pointer, mut members) =
            (percent_encoding::percent_decode_str(pointer).decode_utf8_lossy(), self.members.lock());
        let step = |within: usize, key: &str| {
            let named =
                |member: Json| (member.key().map_or_else(|| member.position().to_string(), String::from), member.id());
            let members = members.entry(within).or_insert_with(|| self.node(within).children().map(named).collect());
            members.get(&key.replace("~1", "/").replace("~0", "~")).copied()
        };
        let found = pointer.split('/').try_fold(0, step);
        found.map(|id| self.node(id)).ok_or_else(|| format!("it refers to {shown}, which is not there"))
    }

    /// `value`, or what it refers to.
    pub fn followed<'a>(&'a self, mut value: Json<'a>) -> Result<Json<'a>, String> {
        for _ in 0..limits::NESTING {
            let Some(reference) = value.text_of("$ref") else { return Ok(value) };
            value = self.target(&reference)?;
        }
        Err("its references go round in a circle".into())
    }

    /// Where the references within `schema` lead, without following them further.
    fn targets_within(&self, schema: usize) -> Result<Vec<usize>, String> {
        let (mut open, mut targets) = (vec![schema], Vec::new());
        while let Some(value) = open.pop().map(|id| self.node(id)) {
            let holds_names = value.key().is_some_and(|key| key == "properties");
            for member in value.children() {
                match (member.key(), member.kind()) {
                    (Some(key), Type::String) if key == "$ref" && !holds_names => {
                        targets.push(self.target(&member.text_or_raw())?.id());
                    }
                    (Some(key), _) if !holds_names && (DATA.contains(&&*key) || key.starts_with("x-")) => {}
                    (_, Type::Object | Type::Array) => open.push(member.id()),
                    _ => {}
                }
            }
        }
        Ok(targets)
    }

    /// Follows every reference that can be reached from `schema`, and converts nothing. No schema is read twice.
    pub fn check_references(&self, schema: Json, checked: &mut Checked) -> Result<(), String> {
        let (mut open, mut referrers, mut broken) = (vec![schema.id()], HashMap::<_, Vec<_>>::new(), Vec::new());
        while let Some(id) = open.pop() {
            let fault = checked.entry(id).or_insert_with(|| {
                let targets = self.targets_within(id);
                targets.iter().flatten().for_each(|target| referrers.entry(*target).or_default().push(id));
                targets.map(|targets| open.extend(targets)).err()
            });
            broken.extend(fault.clone().map(|why| (id, why)));
        }
        while let Some((id, why)) = broken.pop() {
            broken.extend(referrers.remove(&id).into_iter().flatten().map(|referrer| (referrer, why.clone())));
            checked.insert(id, Some(why));
        }
        checked.get(&schema.id()).cloned().flatten().map_or(Ok(()), Err)
    }
}
