//! Checking JSON against the whole schema, in its dialect, and putting each error on its field.

use std::collections::HashSet;

use jsonschema::error::{TypeKind, ValidationErrorKind as Broken};
use jsonschema::{ValidationError, Validator};
use serde_json::Value;

use super::read::expected_one_of;
use super::{Issue, Path, Step, shape};
use crate::json::Index;
use crate::text;

const REPAIRS: usize = 50;
const REPORTED_ERRORS: usize = 200;
/// To explain an error the validator tries every way through every union, so past this it is only asked for a verdict.
const EXPLAINED_WAYS: usize = 500;

pub(super) struct Checker {
    /// Decides what is refused. `format` is left to `with_formats`, as the dialects make it advice.
    rules: Option<Validator>,
    with_formats: Option<Validator>,
    pub flaws: Vec<String>,
}

impl Checker {
    /// An invalid part of the schema is taken out, so that the rest is still checked.
    pub fn new(schema: &Value) -> Checker {
        let build =
            |schema: &Value, formats| jsonschema::options().offline().should_validate_formats(formats).build(schema);
        let mut checker = Checker { rules: None, with_formats: None, flaws: Vec::new() };
        let mut schema = std::borrow::Cow::Borrowed(schema);
        while !schema.is_null() {
            let error = match build(&schema, false) {
                Ok(rules) => {
                    checker.rules = Some(rules);
                    checker.with_formats = mentions_format(&schema).then(|| build(&schema, true).ok()).flatten();
                    break;
                }
                Err(error) => error,
            };
            match repair(schema.to_mut(), &error).filter(|_| checker.flaws.len() < REPAIRS) {
                Some(flaw) => checker.flaws.push(flaw),
                None => {
                    checker.flaws = vec![format!("the schema is invalid, so nothing is checked: {}", brief(&error))];
                    break;
                }
            }
        }
        checker
    }

    /// The issues of `json` at places of which `known` says nothing yet.
    pub fn check(&self, json: &str, known: &[Issue], ways_through_unions: usize) -> Vec<Issue> {
        let Some(rules) = &self.rules else { return Vec::new() };
        let instance = Index::parse(json.to_owned()).map(|index| index.root().to_value()).unwrap_or_default();
        if ways_through_unions > EXPLAINED_WAYS {
            let unexplained = !known.iter().any(Issue::is_error) && !rules.is_valid(&instance);
            return unexplained
                .then(|| Issue::error(Path::default(), "do not fit the schema, somewhere in their nested unions"))
                .into_iter()
                .collect();
        }
        let errors: Vec<_> =
            known.iter().filter(|issue| issue.is_error()).map(|issue| &issue.path).take(REPORTED_ERRORS).collect();
        let mut report = Report { instance: &instance, known: &errors, issues: Vec::new() };
        rules.iter_errors(&instance).take(REPORTED_ERRORS).for_each(|error| report.add(&error));
        let refusals = report.issues.len();
        for advice in
            self.with_formats.iter().flat_map(|validator| validator.iter_errors(&instance)).take(REPORTED_ERRORS)
        {
            report.add(&advice);
        }
        let mut issues = report.issues;
        let advice = issues.split_off(refusals);
        issues.extend(advice.into_iter().filter(|issue| !issue.is_error()));
        let mut seen = HashSet::new();
        issues
            .retain(|issue| !errors.iter().any(|known| issue.path.is_within(known)) && seen.insert(issue.path.clone()));
        issues
    }
}

fn mentions_format(schema: &Value) -> bool {
    match schema {
        Value::Object(members) => {
            members.get("format").is_some_and(Value::is_string) || members.values().any(mentions_format)
        }
        Value::Array(items) => items.iter().any(mentions_format),
        _ => false,
    }
}

fn brief(error: &ValidationError) -> String {
    text::excerpt(&error.to_string(), 160).into_owned()
}

/// Takes out of `schema` what `error` complains of, and says what that was.
fn repair(schema: &mut Value, error: &ValidationError) -> Option<String> {
    if matches!(error.kind(), Broken::Referencing(_)) {
        let mut flaws = Vec::new();
        drop_dead_references(&schema.clone(), schema, &mut flaws);
        flaws.dedup();
        if !flaws.is_empty() {
            return Some(format!("{}, so that part is not checked", flaws.join("; ")));
        }
        let dialect = schema.as_object_mut()?.shift_remove("$schema")?;
        return Some(format!("the dialect {dialect} is not supported, so it is checked as 2020-12"));
    }
    let pointer = error.instance_path().as_str();
    let (parent, key) = pointer.rsplit_once('/')?;
    let key = unescape(key);
    match schema.pointer_mut(parent)? {
        // Removing a property would make it an unknown one.
        Value::Object(members)
            if parent.ends_with("/properties")
                && members.get(&key).is_some_and(|inner| !inner.is_object() && !inner.is_boolean()) =>
        {
            members.insert(key, Value::Object(Default::default()))
        }
        Value::Object(members) => members.shift_remove(&key),
        Value::Array(items) => key.parse().ok().filter(|at| *at < items.len()).map(|at| items.remove(at)),
        _ => None,
    }?;
    Some(format!("{pointer} is invalid and is not checked: {}", brief(error)))
}

fn drop_dead_references(root: &Value, schema: &mut Value, flaws: &mut Vec<String>) {
    match schema {
        Value::Object(members) => {
            if let Some(Err(why)) =
                members.get("$ref").and_then(Value::as_str).map(|reference| shape::target(root, reference))
            {
                members.shift_remove("$ref");
                flaws.push(why);
            }
            members.values_mut().for_each(|inner| drop_dead_references(root, inner, flaws));
        }
        Value::Array(items) => items.iter_mut().for_each(|inner| drop_dead_references(root, inner, flaws)),
        _ => {}
    }
}

fn unescape(segment: &str) -> String {
    segment.replace("~1", "/").replace("~0", "~")
}

struct Report<'a> {
    instance: &'a Value,
    /// Where the form itself has found errors.
    known: &'a [&'a Path],
    issues: Vec<Issue>,
}

impl Report<'_> {
    fn add(&mut self, error: &ValidationError) {
        let path = self.path_of(error);
        match error.kind() {
            Broken::AnyOf { context } | Broken::OneOfNotValid { context } => {
                // The form knows which branch the user is in, so its own findings there say it better.
                if !self.known.iter().any(|known| known.is_within(&path)) {
                    self.add_union(path, error, context);
                }
            }
            Broken::Required { property } => {
                self.issues.push(Issue::error(path.key(property.as_str().unwrap_or_default()), Issue::MISSING));
            }
            Broken::AdditionalProperties { unexpected } | Broken::UnevaluatedProperties { unexpected } => {
                self.issues
                    .extend(unexpected.iter().map(|key| Issue::error(path.key(key), "is not a field of the schema")));
            }
            Broken::Format { format } => self.issues.push(Issue::warning(path, format!("is not a valid {format}"))),
            Broken::BacktrackLimitExceeded { .. } => {
                self.issues.push(Issue::warning(path, "its pattern is too slow to check"))
            }
            _ => self.issues.push(Issue::error(path, message(error))),
        }
    }

    /// Reports the errors of the branch that the value comes closest to.
    fn add_union(&mut self, path: Path, union: &ValidationError, branches: &[Vec<ValidationError<'static>>]) {
        let depth = |error: &ValidationError| error.instance_path().as_str().matches('/').count();
        let weight = |error: &ValidationError| match (error.kind(), depth(error).saturating_sub(depth(union))) {
            (Broken::Type { .. } | Broken::FalseSchema | Broken::Not { .. }, 0) => 10_000,
            (Broken::Constant { .. } | Broken::Enum { .. }, 0 | 1) => 100,
            (Broken::AdditionalProperties { .. }, 0) => 10,
            (Broken::Format { .. }, _) => 1,
            _ => 2,
        };
        let distance = |errors: &&Vec<ValidationError>| errors.iter().map(weight).sum::<usize>();
        let only = |errors: &'_ Vec<ValidationError<'static>>| -> Option<String> {
            match errors[..] {
                [ref error] if depth(error) == depth(union) => match error.kind() {
                    Broken::Required { property } => property.as_str().map(String::from),
                    _ => None,
                },
                _ => None,
            }
        };
        match (branches.iter().map(only).collect::<Option<Vec<_>>>(), branches.iter().min_by_key(distance)) {
            (Some(names), _) if names.len() > 1 => {
                self.issues.push(Issue::error(path, format!("needs {}", names.join(" or "))))
            }
            (_, Some(closest)) if (1..10_000).contains(&distance(&closest)) => {
                closest.iter().for_each(|error| self.add(error))
            }
            _ => self.issues.push(Issue::error(path, "is not of any type that is allowed here")),
        }
    }

    fn path_of(&self, error: &ValidationError) -> Path {
        let mut value = self.instance;
        let step = |segment: &str| match segment.parse::<usize>() {
            Ok(position) if value.is_array() => {
                value = &value[position];
                Step::Index(position)
            }
            _ => {
                let key = unescape(segment);
                value = &value[&key];
                Step::Key(key)
            }
        };
        Path(error.instance_path().as_str().split('/').skip(1).map(step).collect())
    }
}

/// Says what the value must be, and never repeats it: it may be a credential, or very long.
fn message(error: &ValidationError) -> String {
    let count = |limit: &u64, noun| text::counted(*limit as usize, noun);
    match error.kind() {
        Broken::Type { kind: TypeKind::Single(kind) } => format!("must be of type {kind}"),
        Broken::Type { kind: TypeKind::Multiple(kinds) } => {
            format!("must be of type {}", kinds.iter().map(|kind| kind.to_string()).collect::<Vec<_>>().join(" or "))
        }
        Broken::Enum { options } => expected_one_of(options.as_array().map_or(&[][..], Vec::as_slice).iter()),
        Broken::Constant { expected_value } => format!("must be {expected_value}"),
        Broken::Minimum { limit } => format!("must be at least {limit}"),
        Broken::Maximum { limit } => format!("must be at most {limit}"),
        Broken::ExclusiveMinimum { limit } => format!("must be more than {limit}"),
        Broken::ExclusiveMaximum { limit } => format!("must be less than {limit}"),
        Broken::MultipleOf { multiple_of } => format!("must be a multiple of {multiple_of}"),
        Broken::MinLength { limit } => format!("needs at least {}", count(limit, "character")),
        Broken::MaxLength { limit } => format!("may have at most {}", count(limit, "character")),
        Broken::MinItems { limit } => format!("needs at least {}", count(limit, "item")),
        Broken::MaxItems { limit } => format!("may have at most {}", count(limit, "item")),
        Broken::MinProperties { limit } => format!("needs at least {}", count(limit, "key")),
        Broken::MaxProperties { limit } => format!("may have at most {}", count(limit, "key")),
        Broken::Pattern { pattern } => format!("must match {pattern}"),
        Broken::UniqueItems => "has the same item twice".into(),
        Broken::FalseSchema => "is not allowed by the schema".into(),
        Broken::OneOfMultipleValid { .. } => "fits several branches of a oneOf, and must fit just one".into(),
        _ => text::excerpt(&error.masked_with("it").to_string(), 300).into_owned(),
    }
}
