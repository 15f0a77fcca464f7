//! Reducing JSON Schema to one [`Field`]: following `$ref`, merging `allOf`, spreading unions.

use std::sync::Arc;

use fancy_regex::Regex;
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use super::field::{Choice, Field, Kind, List, Object, Others, Property, Slot};
use super::root::{Root, escape};

/// Unions multiply under `allOf`, so the work for one field is capped.
const SUBSCHEMA_BUDGET: usize = 5_000;
const DEEPEST_COMBINATION: usize = 64;

/// A branch with none of these only constrains its siblings (`anyOf: [{required: [a]}, …]`).
const SHAPING: [&str; 11] = [
    "type",
    "$ref",
    "properties",
    "items",
    "prefixItems",
    "const",
    "enum",
    "anyOf",
    "oneOf",
    "allOf",
    "additionalProperties",
];
const IMPLYING: [(&str, &[&str]); 4] = [
    ("object", &["properties", "additionalProperties", "patternProperties", "required"]),
    ("array", &["items", "prefixItems"]),
    ("string", &["minLength", "maxLength", "pattern"]),
    ("number", &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"]),
];
const LIMITS: [(&str, &str, &str); 12] = [
    ("minimum", "≥ ", ""),
    ("exclusiveMinimum", "> ", ""),
    ("maximum", "≤ ", ""),
    ("exclusiveMaximum", "< ", ""),
    ("multipleOf", "multiple of ", ""),
    ("minLength", "length ≥ ", ""),
    ("maxLength", "length ≤ ", ""),
    ("minItems", "≥ ", " items"),
    ("maxItems", "≤ ", " items"),
    ("minProperties", "≥ ", " keys"),
    ("maxProperties", "≤ ", " keys"),
    ("pattern", "matches ", ""),
];

pub(super) fn root(schema: &Arc<Root>) -> Field {
    resolve(schema, &[String::new()])
}

pub(super) fn resolve(root: &Arc<Root>, pointers: &[String]) -> Field {
    let mut resolver = Resolver { root, budget: SUBSCHEMA_BUDGET };
    let mut parts = Vec::new();
    let gathered = pointers.iter().try_for_each(|pointer| resolver.gather(pointer.clone(), &mut parts, 0));
    let field = match gathered.and_then(|()| resolver.alternatives(&parts, parts.len(), &[])) {
        Ok(alternatives) => combine(alternatives),
        Err(Stop::Never) => Field::of(Kind::Never),
        Err(Stop::Beyond(why)) => Field::fallback(why),
    };
    annotate(field, &parts, root)
}

enum Stop {
    Never,
    Beyond(String),
}

/// One of the schema objects that apply to a value together.
#[derive(Clone)]
struct Part<'a> {
    pointer: String,
    keywords: &'a Map<String, Value>,
}

impl Part<'_> {
    fn below(&self, keyword: &str, key: &str) -> String {
        format!("{}/{keyword}/{}", self.pointer, escape(key))
    }

    fn at(&self, keyword: &str) -> String {
        format!("{}/{keyword}", self.pointer)
    }

    fn listed(&self, keyword: &str) -> Vec<String> {
        let count = self.keywords.get(keyword).and_then(Value::as_array).map_or(0, Vec::len);
        (0..count).map(|position| self.below(keyword, &position.to_string())).collect()
    }

    fn named(&self, keyword: &str) -> impl Iterator<Item = (&String, String)> {
        let names = self.keywords.get(keyword).and_then(Value::as_object).into_iter().flat_map(Map::keys);
        names.map(move |name| (name, self.below(keyword, name)))
    }
}

fn values<'a>(parts: &[Part<'a>], keyword: &str) -> impl Iterator<Item = &'a Value> {
    parts.iter().filter_map(move |part| part.keywords.get(keyword))
}

struct Resolver<'a> {
    root: &'a Arc<Root>,
    budget: usize,
}

impl<'a> Resolver<'a> {
    /// Adds the schema at `pointer` to `parts`, with all that it takes in by `$ref` and `allOf`.
    fn gather(&mut self, pointer: String, parts: &mut Vec<Part<'a>>, depth: usize) -> Result<(), Stop> {
        self.budget = self.budget.saturating_sub(1);
        if self.budget == 0 || depth > DEEPEST_COMBINATION {
            return Err(Stop::Beyond("its schema has too many combinations for a form".into()));
        }
        let keywords = match self.root.value.pointer(&pointer) {
            Some(Value::Object(keywords)) => keywords,
            Some(Value::Bool(true)) => return Ok(()),
            Some(Value::Bool(false)) => return Err(Stop::Never),
            _ => return Err(Stop::Beyond("its schema is not an object".into())),
        };
        if parts.iter().any(|part| part.pointer == pointer) {
            return Ok(());
        }
        if keywords.get("not").is_some_and(|not| *not == true || not.as_object().is_some_and(Map::is_empty)) {
            return Err(Stop::Never);
        }
        let part = Part { pointer, keywords };
        let mut included = part.listed("allOf");
        parts.push(part);
        if let Some(reference) = ["$ref", "$dynamicRef"].iter().find_map(|keyword| keywords.get(*keyword)?.as_str()) {
            included.insert(0, target(&self.root.value, reference).map_err(Stop::Beyond)?);
        }
        included.into_iter().try_for_each(|pointer| self.gather(pointer, parts, depth + 1))
    }

    /// The plain fields of which a value must fit one. `parts[own..]` belong to the innermost branch alone.
    fn alternatives(&mut self, parts: &[Part<'a>], own: usize, spread: &[String]) -> Result<Vec<Field>, Stop> {
        let shapes = |branch: &Value| SHAPING.iter().any(|keyword| branch.get(keyword).is_some());
        let union = parts.iter().flat_map(|part| [(part, "anyOf"), (part, "oneOf")]).find(|(part, keyword)| {
            let branches = part.keywords.get(*keyword).and_then(Value::as_array);
            branches.is_some_and(|branches| branches.iter().any(shapes)) && !spread.contains(&part.at(keyword))
        });
        let Some((part, keyword)) = union else {
            return Ok(self.plain(parts)?.into_iter().map(|field| annotate(field, &parts[own..], self.root)).collect());
        };
        let spread = [spread, &[part.at(keyword)]].concat();
        let mut alternatives = Vec::new();
        for branch in part.listed(keyword) {
            let mut together = parts.to_vec();
            let gathered = self.gather(branch, &mut together, spread.len());
            match gathered.and_then(|()| self.alternatives(&together, parts.len(), &spread)) {
                Ok(fields) => alternatives.extend(fields),
                Err(Stop::Never) => {}
                Err(Stop::Beyond(why)) if self.budget > 0 => alternatives.push(Field::fallback(why)),
                Err(beyond) => return Err(beyond),
            }
        }
        Ok(alternatives)
    }

    /// One field for each type that `parts` allow.
    fn plain(&self, parts: &[Part<'a>]) -> Result<Vec<Field>, Stop> {
        let types = types(parts)?;
        let kinds = match (members(parts, types.as_deref(), self.root), types) {
            (Some(members), _) => {
                let (nulls, members): (Vec<_>, Vec<_>) = members.into_iter().partition(|member| member.value.is_null());
                let choice = (!members.is_empty()).then_some(Kind::Choice(members));
                choice.into_iter().chain(nulls.first().map(|_| Kind::Null)).collect()
            }
            (None, Some(types)) => types.into_iter().map(|name| self.kind(name, parts)).collect(),
            (None, None) => {
                let used = |keywords: &[&str]| keywords.iter().any(|keyword| values(parts, keyword).next().is_some());
                vec![
                    IMPLYING
                        .iter()
                        .find(|(_, keywords)| used(keywords))
                        .map_or(Kind::Any, |(name, _)| self.kind(name, parts)),
                ]
            }
        };
        let field = |kind| Field {
            format: values(parts, "format").find_map(Value::as_str).map(String::from),
            limits: limits(parts),
            ..Field::of(kind)
        };
        Ok(kinds.into_iter().map(field).collect())
    }

    fn kind(&self, name: &str, parts: &[Part<'a>]) -> Kind {
        match name {
            "string" => Kind::String,
            "integer" => Kind::Integer,
            "number" => Kind::Number,
            "boolean" => Kind::Boolean,
            "object" => Kind::Object(self.object(parts)),
            "array" => Kind::List(self.list(parts)),
            _ => Kind::Null,
        }
    }

    fn object(&self, parts: &[Part<'a>]) -> Object {
        let mut declared: Vec<(String, Vec<String>)> = Vec::new();
        let mut places = std::collections::HashMap::new();
        let mut declare = |name: &str, pointers: Vec<String>, only_if_new: bool| match places.get(name) {
            None => {
                places.insert(name.to_owned(), declared.len());
                declared.push((name.to_owned(), pointers));
            }
            Some(_) if only_if_new => {}
            Some(&place) => declared[place].1.extend(pointers),
        };
        parts
            .iter()
            .flat_map(|part| part.named("properties"))
            .for_each(|(name, pointer)| declare(name, vec![pointer], false));
        for part in self.conditional(parts) {
            part.named("properties").for_each(|(name, pointer)| declare(name, vec![pointer], true));
        }
        let mut others = Vec::new();
        let mut forbidden = false;
        for (part, keyword) in
            parts.iter().flat_map(|part| [(part, "additionalProperties"), (part, "unevaluatedProperties")])
        {
            match part.keywords.get(keyword) {
                Some(Value::Bool(false)) => forbidden = true,
                Some(Value::Object(schema)) if !schema.is_empty() => others.push(part.at(keyword)),
                _ => {}
            }
        }
        let required: Vec<_> =
            values(parts, "required").filter_map(Value::as_array).flatten().filter_map(Value::as_str).collect();
        required.iter().for_each(|name| declare(name, others.clone(), true));

        let required: std::collections::HashSet<_> = required.into_iter().collect();
        let property = |(name, pointers): (String, _)| Property {
            required: required.contains(&*name),
            name,
            slot: Slot::new(self.root, pointers),
        };
        let pattern =
            |(source, pointer): (&String, _)| Some((Regex::new(source).ok()?, Slot::new(self.root, vec![pointer])));
        Object {
            properties: declared.into_iter().map(property).collect(),
            patterns: parts.iter().flat_map(|part| part.named("patternProperties")).filter_map(pattern).collect(),
            others: match others.is_empty() {
                _ if forbidden => Others::Forbidden,
                true => Others::Unmentioned,
                false => Others::Described(Slot::new(self.root, others)),
            },
        }
    }

    /// Schemas that apply only sometimes. Their properties are offered as optional; validation decides the rest.
    fn conditional(&self, parts: &[Part<'a>]) -> Vec<Part<'a>> {
        let mut found = Vec::new();
        let mut resolver = Resolver { root: self.root, budget: self.budget };
        for part in parts {
            let branches = ["then", "else"].into_iter().filter(|keyword| part.keywords.contains_key(*keyword));
            let dependent =
                part.named("dependentSchemas").chain(part.named("dependencies")).map(|(_, pointer)| pointer);
            for pointer in branches.map(|keyword| part.at(keyword)).chain(dependent) {
                let _ = resolver.gather(pointer, &mut found, 0);
            }
        }
        found
    }

    fn list(&self, parts: &[Part<'a>]) -> List {
        let (mut prefix, mut rest) = (Vec::<Vec<String>>::new(), Vec::new());
        let mut closed = false;
        for part in parts {
            let is_old_tuple = part.keywords.get("items").is_some_and(Value::is_array);
            let (tuple, following) = if is_old_tuple { ("items", "additionalItems") } else { ("prefixItems", "items") };
            for (position, pointer) in part.listed(tuple).into_iter().enumerate() {
                prefix.resize(prefix.len().max(position + 1), Vec::new());
                prefix[position].push(pointer);
            }
            closed |= part.keywords.get(following).is_some_and(|schema| *schema == false);
            rest.extend(part.keywords.get(following).map(|_| part.at(following)));
        }
        closed |= values(parts, "maxItems").filter_map(Value::as_u64).any(|most| most <= prefix.len() as u64);
        List {
            prefix: prefix.into_iter().map(|pointers| Slot::new(self.root, pointers)).collect(),
            rest: (!closed).then(|| Slot::new(self.root, rest)),
            min_items: values(parts, "minItems").filter_map(Value::as_u64).max().unwrap_or(0) as usize,
        }
    }
}

/// The pointer that a `$ref` leads to within `root`, or why it leads nowhere.
pub fn target(root: &Value, reference: &str) -> Result<String, String> {
    let (address, fragment) = reference.split_once('#').unwrap_or((reference, ""));
    let base = match address {
        "" => Some(String::new()),
        _ => find(root, &|schema| {
            schema["$id"].as_str().is_some_and(|id| id == address || id.ends_with(&format!("/{address}")))
        }),
    };
    let base = base.ok_or_else(|| format!("{reference} is outside the schema and is never fetched"))?;
    let fragment = percent_decode_str(fragment).decode_utf8_lossy();
    let pointer = if fragment.is_empty() || fragment.starts_with('/') {
        Some(base + &fragment).filter(|pointer| root.pointer(pointer).is_some())
    } else {
        find(root, &|schema| {
            schema["$anchor"] == *fragment
                || schema["$dynamicAnchor"] == *fragment
                || schema["$id"] == format!("#{fragment}")
        })
    };
    pointer.ok_or_else(|| format!("{reference} leads nowhere"))
}

fn find(value: &Value, wanted: &dyn Fn(&Value) -> bool) -> Option<String> {
    let below = |key: &str, inner| Some(format!("/{}{}", escape(key), find(inner, wanted)?));
    match value {
        Value::Object(_) if wanted(value) => Some(String::new()),
        Value::Object(members) => members.iter().find_map(|(key, inner)| below(key, inner)),
        Value::Array(items) => {
            items.iter().enumerate().find_map(|(position, inner)| below(&position.to_string(), inner))
        }
        _ => None,
    }
}

/// The types that every part allows; `None` if no part names any.
fn types<'a>(parts: &[Part<'a>]) -> Result<Option<Vec<&'a str>>, Stop> {
    let mut allowed: Option<Vec<&str>> = None;
    for declared in values(parts, "type") {
        let name = |name: &'a Value| match name.as_str() {
            Some(name @ ("string" | "integer" | "number" | "boolean" | "object" | "array" | "null")) => Ok(name),
            _ => Err(Stop::Beyond(format!("{name} is not a JSON Schema type"))),
        };
        let names = declared.as_array().map_or(std::slice::from_ref(declared), Vec::as_slice);
        let names = names.iter().map(name).collect::<Result<Vec<_>, _>>()?;
        let shared = |earlier: &'a str| match earlier {
            _ if names.contains(&earlier) => Some(earlier),
            "integer" | "number" if names.contains(&"integer") || names.contains(&"number") => Some("integer"),
            _ => None,
        };
        allowed =
            Some(allowed.map_or_else(|| names.clone(), |earlier| earlier.into_iter().filter_map(shared).collect()));
    }
    Ok(allowed)
}

/// The values that every `enum` and `const` allows; `None` if there is neither.
fn members(parts: &[Part], types: Option<&[&str]>, root: &Root) -> Option<Vec<Choice>> {
    let constants = parts.iter().filter(|part| part.keywords.contains_key("const")).map(|part| vec![part.at("const")]);
    let enums = parts
        .iter()
        .filter(|part| part.keywords.get("enum").is_some_and(Value::is_array))
        .map(|part| part.listed("enum"));
    let lists: Vec<Vec<_>> = constants
        .chain(enums)
        .map(|list| list.iter().filter_map(|pointer| root.choice_at(pointer)).collect())
        .collect();
    let (first, others) = lists.split_first()?;
    let names = values(parts, "enumNames").next();
    let admits_null = types.is_none_or(|types| types.contains(&"null"));
    let only_null = types == Some(&["null"]);
    let choice = |(position, member): (usize, &Choice)| {
        let fits = if member.value.is_null() { admits_null } else { !only_null };
        let title = names.and_then(|names| names[position].as_str()).map(String::from);
        (fits && others.iter().all(|list| list.iter().any(|other| other.value == member.value)))
            .then(|| Choice { title, ..member.clone() })
    };
    Some(first.iter().enumerate().filter_map(choice).collect())
}

fn limits(parts: &[Part]) -> Vec<String> {
    let phrase = |&(keyword, before, after): &(&str, &str, &str)| {
        let limit = values(parts, keyword).next()?;
        // Zod writes JavaScript's safe range on every integer.
        let says_nothing =
            limit.is_boolean() || limit.as_i64().is_some_and(|limit| limit.unsigned_abs() == (1 << 53) - 1);
        let limit = limit.as_str().map_or_else(|| limit.to_string(), String::from);
        (!says_nothing)
            .then(|| format!("{before}{limit}{}", if limit == "1" { after.trim_end_matches('s') } else { after }))
    };
    let unique = values(parts, "uniqueItems").any(|unique| *unique == true).then(|| "no repeats".into());
    LIMITS.iter().filter_map(phrase).chain(unique).collect()
}

/// One field for all the alternatives: null becomes a flag, and constants become one choice.
fn combine(alternatives: Vec<Field>) -> Field {
    let nullable = alternatives.iter().any(|field| field.nullable);
    let mut kept: Vec<Field> = Vec::new();
    for mut field in alternatives {
        if let (Kind::Choice(choices), Some(title)) = (&mut field.kind, &field.title)
            && let [only] = &mut choices[..]
        {
            only.title = Some(title.clone());
        }
        let earlier = kept.iter_mut().find(|earlier| matches!(earlier.kind, Kind::Choice(_)));
        match (&mut field.kind, earlier) {
            (Kind::Null, _) => {}
            (Kind::Choice(more), Some(Field { kind: Kind::Choice(choices), title, description, .. })) => {
                choices.append(more);
                (*title, *description) = (None, None);
            }
            _ => kept.push(field),
        }
    }
    let field = match kept.len() {
        0 => Field::of(if nullable { Kind::Null } else { Kind::Never }),
        1 => kept.remove(0),
        _ => {
            let secret = kept.iter().any(|branch| branch.secret);
            Field { secret, ..Field::of(Kind::Union(kept.into_iter().map(Arc::new).collect())) }
        }
    };
    Field { nullable, ..field }
}

/// Lays the annotations of `parts` over `field`'s. The outermost part wins, being the most specific.
fn annotate(field: Field, parts: &[Part], root: &Root) -> Field {
    let text = |keyword| {
        values(parts, keyword).filter_map(Value::as_str).find(|text| !text.trim().is_empty()).map(String::from)
    };
    let marked = |keyword| values(parts, keyword).any(|mark| *mark == true);
    Field {
        title: text("title").or(field.title),
        description: text("description").or(field.description),
        // Pydantic writes `default: null` for "none", also on fields that refuse null.
        default: parts
            .iter()
            .find_map(|part| root.choice_at(&part.at("default")))
            .or(field.default)
            .filter(|default| field.nullable || !default.value.is_null()),
        secret: field.secret || marked("writeOnly") || field.format.as_deref() == Some("password"),
        deprecated: field.deprecated || marked("deprecated"),
        ..field
    }
}
