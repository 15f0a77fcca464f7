//! Comparing two versions of a schema. An input breaks callers by allowing less, and an output by allowing more.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Map, Value, json};

use crate::form::{pointer_step, reference_target};
use crate::text;

/// Unions are compared branch by branch, which can multiply without end.
const MOST_STEPS: usize = 50_000;
const LOWER_LIMITS: [&str; 5] = ["minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"];
const UPPER_LIMITS: [&str; 5] = ["maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"];
/// Of two values of these, neither can be said to allow more. `allOf` holds what could not be merged.
#[rustfmt::skip]
const OTHER_CONSTRAINTS: [&str; 21] = [
    "pattern", "format", "uniqueItems", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "minContains",
    "maxContains", "propertyNames", "patternProperties", "unevaluatedProperties", "dependentRequired", "dependentSchemas",
    "dependencies", "not", "if", "then", "else", "$dynamicRef", "allOf",
];
const WORDING: [&str; 6] = ["description", "title", "$comment", "default", "examples", "deprecated"];
const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];

type Keywords = Map<String, Value>;

pub struct Difference {
    pub path: String,
    pub what: String,
    pub is_breaking: bool,
}

struct Comparison<'a> {
    roots: [&'a Value; 2],
    is_input: bool,
    /// Pairs of references that are being compared further up, or were found to be alike.
    settled: HashSet<[String; 2]>,
    steps: usize,
    found: Vec<Difference>,
}

pub fn differences(old: &[u8], new: &[u8], path: &str, is_input: bool) -> Vec<Difference> {
    let [old, new] = [old, new].map(|text| serde_json::from_slice::<Value>(text).unwrap_or_default());
    let mut comparison =
        Comparison { roots: [&old, &new], is_input, settled: HashSet::new(), steps: 0, found: Vec::new() };
    match (old.is_null(), new.is_null()) {
        _ if old == new => {}
        (true, false) if !is_input => comparison.note(path, false, "it was added"),
        (false, true) if !is_input => comparison.note(path, true, "it was removed"),
        _ => comparison.compare([&old, &new], path, 0),
    }
    if comparison.steps > MOST_STEPS {
        comparison.found.clear();
        comparison.note(path, true, "it has changed, and is too intricate to tell how");
    }
    comparison.found
}

fn names(keywords: &Keywords, keyword: &str) -> BTreeSet<String> {
    let listed = keywords.get(keyword).map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    listed.into_iter().flatten().filter_map(Value::as_str).map(String::from).collect()
}

fn merge(into: &mut Keywords, from: Keywords) {
    for (keyword, value) in from {
        match (keyword.as_str(), into.get_mut(&keyword), value) {
            ("properties", Some(Value::Object(known)), Value::Object(more)) => {
                for (name, schema) in more {
                    let both = known.get(&name).map(|earlier| json!({"allOf": [earlier, schema]}));
                    known.insert(name, both.unwrap_or(schema));
                }
            }
            (name, Some(Value::Number(known)), Value::Number(limit))
                if LOWER_LIMITS.contains(&name) || UPPER_LIMITS.contains(&name) =>
            {
                if (limit.as_f64() > known.as_f64()) == LOWER_LIMITS.contains(&name) {
                    *known = limit;
                }
            }
            ("required" | "allOf", Some(Value::Array(known)), Value::Array(more)) => known.extend(more),
            (name, Some(known), value) if *known != value && !WORDING.contains(&name) => {
                merge(into, Keywords::from_iter([("allOf".into(), json!([{name: value}]))]))
            }
            (_, _, value) => _ = into.insert(keyword, value),
        }
    }
}

/// The keywords of `schema` together with those that its `$ref` and `allOf` bring.
fn flattened(schema: &Value, root: &Value, budget: &mut usize) -> Keywords {
    let mut own = match schema {
        Value::Bool(false) => Keywords::from_iter([("type".into(), Value::Array(Vec::new()))]),
        _ => schema
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(keyword, _)| !["$defs", "definitions"].contains(&keyword.as_str()))
            .map(|(keyword, value)| (keyword.clone(), value.clone()))
            .collect(),
    };
    let (reference, parts) = (own.shift_remove("$ref"), own.shift_remove("allOf").unwrap_or_default());
    let target = reference.and_then(|reference| root.pointer(&reference_target(root, reference.as_str()?).ok()?));
    let mut all = Keywords::new();
    for part in target.into_iter().chain(parts.as_array().into_iter().flatten()) {
        if let Some(left) = budget.checked_sub(1) {
            *budget = left;
            merge(&mut all, flattened(part, root, budget));
        }
    }
    merge(&mut all, own);
    // A union of constants is a list of choices with a label for each.
    for union in ["anyOf", "oneOf"] {
        let constants = all.get(union).and_then(Value::as_array).and_then(|branches| {
            branches.iter().map(|branch| branch.get("const").cloned()).collect::<Option<Vec<_>>>()
        });
        if let Some(constants) = constants.filter(|_| !all.contains_key("enum")) {
            all.shift_remove(union);
            all.insert("enum".into(), constants.into());
        }
    }
    all
}

/// A value without its wording, and with the targets of its references, to tell whether two mean the same.
fn essence(value: &Value, root: &Value, budget: &mut usize) -> Value {
    match value {
        Value::Array(items) => items.iter().map(|item| essence(item, root, budget)).collect(),
        Value::Object(members) => {
            let mut essential = Keywords::new();
            for (key, member) in
                members.iter().filter(|(key, member)| !(WORDING.contains(&key.as_str()) && member.is_string()))
            {
                let target = member
                    .as_str()
                    .filter(|_| key == "$ref" && *budget > 0)
                    .and_then(|reference| root.pointer(&reference_target(root, reference).ok()?));
                *budget -= usize::from(target.is_some());
                essential.insert(key.clone(), essence(target.unwrap_or(member), root, budget));
            }
            essential.into()
        }
        _ => value.clone(),
    }
}

fn choices(keywords: &Keywords) -> Option<&[Value]> {
    keywords
        .get("const")
        .map(std::slice::from_ref)
        .or(keywords.get("enum").and_then(Value::as_array).map(Vec::as_slice))
}

fn types(keywords: &Keywords) -> BTreeSet<String> {
    let of_choice = |choice: &Value| match choice {
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Bool(_) => "boolean",
        Value::Null => "null",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    let mut types = match choices(keywords) {
        _ if keywords.contains_key("type") => names(keywords, "type"),
        Some(choices) => choices.iter().map(|choice| of_choice(choice).into()).collect(),
        None => TYPES.map(String::from).into(),
    };
    types.extend(types.contains("number").then(|| "integer".into()));
    types
}

/// How tightly `name` and its exclusive twin bound a value: the larger, the tighter.
fn bound(keywords: &Keywords, name: &str) -> (f64, bool) {
    let sign = if name.starts_with("min") { 1.0 } else { -1.0 };
    let of = |name: &str| Some(keywords.get(name)?.as_f64()? * sign);
    let none = if sign > 0.0 && name != "minimum" { 0.0 } else { f64::MIN };
    let twin = format!("exclusiveM{}", &name[1..]);
    let inclusive = (of(name).unwrap_or(none), keywords.get(&twin) == Some(&Value::Bool(true)));
    of(&twin).map(|limit| (limit, true)).filter(|exclusive| *exclusive > inclusive).unwrap_or(inclusive)
}

/// One schema for each way to fit it. A list of types counts as a union if the other version has one.
fn branches(mut keywords: Keywords) -> Vec<Value> {
    let listed = keywords.shift_remove("anyOf").or_else(|| keywords.shift_remove("oneOf"));
    let typed = |kind| Value::from_iter([("type", kind)]);
    let listed = match listed {
        Some(Value::Array(listed)) => listed,
        _ if names(&keywords, "type").len() > 1 => {
            let types = names(&keywords, "type");
            keywords.shift_remove("type");
            types.into_iter().map(typed).collect()
        }
        _ => return vec![keywords.into()],
    };
    keywords.retain(|keyword, _| !WORDING.contains(&keyword.as_str()));
    let with_rest = |branch| if keywords.is_empty() { branch } else { json!({"allOf": [keywords, branch]}) };
    listed.into_iter().map(with_rest).collect()
}

fn shown(value: Option<&Value>) -> String {
    value.map_or("none".into(), |value| text::excerpt(&value.to_string(), 60).into())
}

impl Comparison<'_> {
    fn note(&mut self, path: &str, is_breaking: bool, what: impl Into<String>) {
        self.found.push(Difference { path: path.into(), what: what.into(), is_breaking });
    }

    fn shifted(&mut self, path: &str, (allows_less, allows_more): (bool, bool), what: impl FnOnce() -> String) {
        if allows_less || allows_more {
            self.note(path, if self.is_input { allows_less } else { allows_more }, what());
        }
    }

    fn compare(&mut self, pair: [&Value; 2], path: &str, depth: usize) {
        self.steps += if depth > crate::limits::NESTING { MOST_STEPS } else { 1 };
        let reference = |schema: &Value| schema.to_string();
        let has_reference = |schema: &&Value| schema.get("$ref").is_some() || schema.get("allOf").is_some();
        let references = pair.iter().any(has_reference).then(|| pair.map(reference));
        if self.steps > MOST_STEPS || references.as_ref().is_some_and(|pair| !self.settled.insert(pair.clone())) {
            return;
        }
        let known = self.found.len();
        let [old, new] = [0, 1].map(|side| flattened(pair[side], self.roots[side], &mut 100));
        if [&old, &new].iter().any(|keywords| keywords.contains_key("anyOf") || keywords.contains_key("oneOf")) {
            self.default(&old, &new, path);
            self.unions(&branches(old), &branches(new), path, depth + 1);
        } else {
            self.values(&old, &new, path);
            self.parts(&old, &new, path, depth + 1);
        }
        references.filter(|_| self.found.len() > known).inspect(|pair| _ = self.settled.remove(pair));
    }

    /// Each branch that must go on working is compared with the one of the other version that is most like it.
    fn unions(&mut self, old: &[Value], new: &[Value], path: &str, depth: usize) {
        let (needed, offered) = if self.is_input { (old, new) } else { (new, old) };
        let mut matched = HashSet::new();
        for (position, branch) in needed.iter().enumerate() {
            let mut best: Option<(_, usize, Vec<Difference>)> = None;
            for at in (0..offered.len()).map(|step| (position + step) % offered.len()) {
                let known = self.found.len();
                self.compare(if self.is_input { [branch, &offered[at]] } else { [&offered[at], branch] }, path, depth);
                let found = self.found.split_off(known);
                let is_other_kind =
                    found.iter().any(|found| found.is_breaking && found.path.strip_prefix(path) == Some("/type"));
                let distance = (is_other_kind, found.iter().filter(|found| found.is_breaking).count(), found.len());
                best = best.filter(|(closest, ..)| *closest <= distance).or(Some((distance, at, found)));
                if distance.2 == 0 {
                    break;
                }
            }
            match best {
                Some(((false, ..), at, found)) => {
                    matched.insert(at);
                    self.found.extend(found);
                }
                _ => {
                    let verb = if self.is_input { "no longer" } else { "now" };
                    self.note(path, true, format!("it {verb} allows {}", shown(Some(branch))));
                }
            }
        }
        for (_, branch) in offered.iter().enumerate().filter(|(at, _)| !matched.contains(at)) {
            let verb = if self.is_input { "now" } else { "no longer" };
            self.note(path, false, format!("it {verb} allows {}", shown(Some(branch))));
        }
    }

    fn default(&mut self, old: &Keywords, new: &Keywords, path: &str) {
        let (old, new) = (old.get("default"), new.get("default"));
        if old != new {
            self.note(&format!("{path}/default"), false, format!("was {}, is {}", shown(old), shown(new)));
        }
    }

    fn values(&mut self, old: &Keywords, new: &Keywords, path: &str) {
        self.default(old, new, path);
        let roots = self.roots;
        let mut keyword = |keyword: &str, shift| {
            let what = || format!("was {}, is {}", shown(old.get(keyword)), shown(new.get(keyword)));
            self.shifted(&format!("{path}/{keyword}"), shift, what);
        };
        let (old_types, new_types) = (types(old), types(new));
        keyword("type", (!old_types.is_subset(&new_types), !new_types.is_subset(&old_types)));
        for name in LOWER_LIMITS.into_iter().chain(UPPER_LIMITS).filter(|name| name.starts_with('m')) {
            let (was, is) = (bound(old, name), bound(new, name));
            let twin = format!("exclusiveM{}", &name[1..]);
            keyword(if old.get(&twin) == new.get(&twin) { name } else { &twin }, (is > was, is < was));
        }
        let [was, is] = [old, new].map(|keywords| keywords.get("multipleOf").and_then(Value::as_f64));
        let is_stricter = |one: Option<f64>, other: Option<f64>| {
            // In binary, 0.3 / 0.1 is not quite 3.
            let is_whole = |ratio: f64| (ratio - ratio.round()).abs() <= ratio.abs() * 1e-12;
            one.is_some_and(|one| other.is_none_or(|other| !is_whole(other / one)))
        };
        keyword("multipleOf", (is_stricter(is, was), is_stricter(was, is)));
        for name in OTHER_CONSTRAINTS {
            let [was, is] = [(old, roots[0]), (new, roots[1])].map(|(keywords, root)| {
                let value = keywords.get(name).filter(|value| name != "uniqueItems" || **value != false);
                value.map(|value| essence(value, root, &mut 50))
            });
            keyword(name, (was != is && is.is_some(), was != is && was.is_some()));
        }

        let [old_choices, new_choices] = [old, new].map(|keywords| {
            choices(keywords).map(|listed| listed.iter().map(Value::to_string).collect::<BTreeSet<_>>())
        });
        let path =
            format!("{path}/{}", if old.contains_key("const") || new.contains_key("const") { "const" } else { "enum" });
        let list = |choices: Vec<&String>| {
            text::excerpt(&choices.iter().map(|choice| choice.as_str()).collect::<Vec<_>>().join(", "), 100)
                .into_owned()
        };
        match (&old_choices, &new_choices) {
            (Some(old), Some(new)) => {
                self.shifted(&path, (!old.is_subset(new), false), || {
                    format!("it no longer allows {}", list(old.difference(new).collect()))
                });
                self.shifted(&path, (false, !new.is_subset(old)), || {
                    format!("it now allows {}", list(new.difference(old).collect()))
                });
            }
            (None, Some(new)) => {
                self.shifted(&path, (true, false), || format!("it now allows only {}", list(new.iter().collect())))
            }
            (Some(_), None) => self.shifted(&path, (false, true), || "it now allows other values".into()),
            (None, None) => {}
        }
    }

    fn parts(&mut self, old: &Keywords, new: &Keywords, path: &str, depth: usize) {
        let (anything, none) = (Value::Bool(true), Keywords::new());
        let [old_properties, new_properties] =
            [old, new].map(|keywords| keywords.get("properties").and_then(Value::as_object).unwrap_or(&none));
        let [was_required, is_required] = [old, new].map(|keywords| names(keywords, "required"));
        let all: BTreeSet<_> =
            old_properties.keys().chain(new_properties.keys()).chain(&was_required).chain(&is_required).collect();
        for name in all {
            let place = format!("{path}/properties/{}", pointer_step(name));
            let (was, is) = (was_required.contains(name), is_required.contains(name));
            match (old_properties.get(name), new_properties.get(name)) {
                (Some(_), None) => self.note(&place, true, "it was removed"),
                (None, Some(_)) if !was => {
                    self.note(
                        &place,
                        is && self.is_input,
                        if is { "it was added, and is required" } else { "it was added" },
                    );
                }
                (old, new) => {
                    let what = || if is { "it is now required" } else { "it is no longer required" }.into();
                    self.shifted(&place, (is && !was, was && !is), what);
                    self.compare([old, new].map(|schema| schema.unwrap_or(&anything)), &place, depth);
                }
            }
        }
        for keyword in ["items", "additionalProperties"] {
            let (pair, place) =
                ([old, new].map(|keywords| keywords.get(keyword).unwrap_or(&anything)), format!("{path}/{keyword}"));
            match pair {
                [Value::Bool(was), Value::Bool(is)] if was == is => {}
                // A reader of a result passes over what it does not know.
                [Value::Bool(false), _] => self.note(&place, false, "others are now allowed"),
                [_, Value::Bool(false)] => self.note(&place, self.is_input, "others are no longer allowed"),
                [Value::Array(_), _] | [_, Value::Array(_)] => {
                    let differs = essence(pair[0], self.roots[0], &mut 50) != essence(pair[1], self.roots[1], &mut 50);
                    self.shifted(&place, (differs, differs), || "it has changed".into())
                }
                _ => self.compare(pair, &place, depth),
            }
        }
    }
}

#[cfg(test)]
mod tests {

    use super::*;

    /// Whether the change of a property breaks an input, and whether it breaks an output.
    fn breaks(old: &Value, new: &Value) -> (bool, bool) {
        let whole = |schema: &Value| {
            json!({"type": "object", "properties": {"a": schema}, "$defs": schema["$defs"]}).to_string()
        };
        let judged = |is_input| {
            differences(whole(old).as_bytes(), whole(new).as_bytes(), "", is_input)
                .iter()
                .any(|found| found.is_breaking)
        };
        (judged(true), judged(false))
    }

    #[test]
    fn what_narrows_an_input_widens_an_output_the_other_way_round() {
        let tree = |leaf| json!({"$ref": "#/$defs/t", "$defs": {"t": {"properties": {"v": {"type": leaf}, "more": {"items": {"$ref": "#/$defs/t"}}}}}});
        let narrowings = [
            (json!({"type": "number"}), json!({"type": "integer"})),
            (json!({}), json!({"type": "string"})),
            (json!({"enum": [1, 2]}), json!({"const": 2})),
            (json!({"maxLength": 9}), json!({"maxLength": 8})),
            (json!({}), json!({"minimum": -5})),
            (json!({}), json!({"pattern": "a"})),
            (json!({"properties": {"b": {}}}), json!({"properties": {"b": {}}, "required": ["b"]})),
            (json!({"anyOf": [{"type": "null"}, {"type": "string"}]}), json!({"type": "string"})),
            (json!({"items": {"type": ["null", "string"]}}), json!({"items": {"type": "null"}})),
            (tree("number"), tree("integer")),
            (json!({"allOf": [{"maximum": 99}, {"maximum": 50}]}), json!({"allOf": [{"maximum": 5}, {"maximum": 50}]})),
            (
                json!({"allOf": [{"properties": {"b": {}}}, {"properties": {"b": {"minLength": 1}}}]}),
                json!({"allOf": [{"properties": {"b": {"type": "string"}}}, {"properties": {"b": {"minLength": 1}}}]}),
            ),
            (json!({}), json!({"unevaluatedProperties": false})),
            (json!({"minimum": 0}), json!({"exclusiveMinimum": 0})),
            (json!({"multipleOf": 5}), json!({"multipleOf": 10})),
            (json!({"multipleOf": 0.1}), json!({"multipleOf": 0.3})),
        ];
        for (wide, narrow) in narrowings {
            assert_eq!((breaks(&wide, &narrow), breaks(&narrow, &wide)), ((true, false), (false, true)), "{wide}");
        }
    }

    #[test]
    fn another_spelling_breaks_nothing() {
        let tuple = |kind, words| json!({"prefixItems": [{"$ref": "#/$defs/t", "description": words}], "$defs": {"t": {"type": kind}}});
        assert_eq!(breaks(&tuple("string", "a"), &tuple("integer", "a")), (true, true));
        let spellings = [
            (tuple("string", "a"), tuple("string", "b")),
            (
                json!({"enum": ["a", "b"]}),
                json!({"type": "string", "oneOf": [{"const": "b", "title": "B"}, {"const": "a"}]}),
            ),
            (json!({"type": ["string", "null"]}), json!({"anyOf": [{"type": "null"}, {"type": "string"}]})),
            (json!({"type": "string"}), json!({"$ref": "#/$defs/s", "$defs": {"s": {"type": "string"}}})),
            (json!({"type": "string", "minLength": 0}), json!({"allOf": [{"type": "string"}], "description": "x"})),
            (json!({"$ref": "#/$defs/s", "$defs": {"s": {"$ref": "#/$defs/s"}}}), json!({})),
        ];
        for (one, other) in spellings {
            assert_eq!((breaks(&one, &other), breaks(&other, &one)), ((false, false), (false, false)), "{one}");
        }
    }
}
