//! Telling from a meta-tool's own schema what each of its arguments is for.

use std::sync::Arc;

use serde_json::Value;

use super::fields::{Reply, plain};
use crate::catalog::Tool;
use crate::config::Extras;
use crate::diagnose::{Diagnosis, Failure};
use crate::form::reference_target;
use crate::json::{self, ObjectWriter};
use crate::text;

/// Arguments by name, as JSON.
pub type Given = Vec<(String, String)>;

pub struct Role {
    /// Its key in `names`.
    pub setting: &'static str,
    about: &'static str,
    /// In lower case and without separators, the likeliest first.
    spellings: &'static [&'static str],
    /// What gives it away where no spelling fits. It counts only if just one argument shows it.
    sign: fn(&Argument) -> bool,
}

const TOOL_SPELLINGS: &[&str] = &[
    "toolname",
    "tool",
    "toolid",
    "operation",
    "operationid",
    "operationname",
    "toolnames",
    "tools",
    "name",
    "names",
    "toolkey",
    "id",
    "key",
];

macro_rules! roles {
    ($($name:ident $setting:literal $about:literal $spellings:expr, $sign:expr;)*) => {
        $(pub const $name: Role = Role { setting: $setting, about: $about, spellings: $spellings, sign: $sign };)*
    };
}

roles! {
    QUERY "query_argument" "the words to search for" &["query", "q", "search", "searchterm", "text", "term", "keywords"], |it| it.is("string") && it.is_required;
    LIMIT "limit_argument" "the number of results" &["limit", "numresults", "maxresults", "pagesize", "perpage", "topk", "count"], |_| false;
    CURSOR "cursor_argument" "the page" &["cursor", "pagetoken", "after", "nextcursor"], |_| false;
    OFFSET "offset_argument" "the page" &["offset", "skip", "start"], |_| false;
    DESCRIBED "describe_argument" "the operation's name" TOOL_SPELLINGS, |it| it.is_required && (it.is("string") || it.is("array"));
    KEY "key_argument" "the idempotency key" &["idempotencykey", "idempotencytoken", "idempotencyid", "requestkey", "dedupekey"], |it| it.words.contains("idempoten");
    MODE "mode_argument" "policy or live" &[], |it| it.choice("live").is_some();
    INPUT "input_argument" "the operation's input" &["input", "inputs", "arguments", "args", "parameters", "params", "payload"], |it| it.is("object");
    TOOL "tool_argument" "the operation's name" TOOL_SPELLINGS, |it| it.is_required && it.is("string");
    JOB "job_argument" "the job's id" &["jobid", "job", "runid", "executionid", "id"], |it| it.is_required;
}

#[derive(Clone, Debug)]
pub struct Argument {
    pub name: String,
    /// Its schema, and those of its branches and reference.
    schemas: Vec<Value>,
    pub is_required: bool,
    /// Its name and description in lower case.
    words: String,
}

impl Argument {
    pub fn is(&self, kind: &str) -> bool {
        self.schemas.iter().any(|schema| {
            schema["type"] == kind || schema["type"].as_array().is_some_and(|all| all.iter().any(|one| one == kind))
        })
    }

    pub fn keyword(&self, keyword: &str) -> Option<&Value> {
        self.schemas.iter().find_map(|schema| schema.get(keyword)).filter(|value| !value.is_null())
    }

    /// Its own spelling of a choice.
    pub fn choice(&self, wanted: &str) -> Option<&str> {
        let choices = self
            .schemas
            .iter()
            .flat_map(|schema| schema["enum"].as_array().into_iter().flatten().chain(schema.get("const")));
        choices.filter_map(Value::as_str).find(|choice| choice.eq_ignore_ascii_case(wanted))
    }

    pub fn with_text(&self, text: &str) -> (String, String) {
        (self.name.clone(), json::quote(text))
    }
}

pub struct MetaTool {
    pub tool: Arc<Tool>,
    arguments: Vec<Argument>,
}

impl MetaTool {
    pub fn new(tool: &Arc<Tool>) -> MetaTool {
        let root: Value = serde_json::from_slice(&tool.input_schema).unwrap_or_default();
        let argument = |(name, schema): (&String, &Value)| {
            let branches = ["anyOf", "oneOf", "allOf"]
                .into_iter()
                .flat_map(|union| schema[union].as_array().into_iter().flatten());
            let target =
                |schema: &Value| root.pointer(&reference_target(&root, schema["$ref"].as_str()?).ok()?).cloned();
            let schemas = [schema]
                .into_iter()
                .chain(branches)
                .flat_map(|schema| [Some(schema.clone()), target(schema)])
                .flatten();
            Argument {
                name: name.clone(),
                schemas: schemas.collect(),
                is_required: root["required"].as_array().is_some_and(|required| required.iter().any(|one| one == name)),
                words: format!("{name} {}", schema["description"].as_str().unwrap_or_default()).to_lowercase(),
            }
        };
        MetaTool {
            tool: tool.clone(),
            arguments: root["properties"].as_object().into_iter().flatten().map(argument).collect(),
        }
    }

    /// The argument that has `role`, which cannot be one of those that are `taken`.
    pub fn find(&self, role: &Role, extras: &Extras, taken: &[&Option<Argument>]) -> Option<Argument> {
        if let Some(name) = extras.name(role.setting) {
            let undeclared =
                || Argument { name: name.into(), schemas: Vec::new(), is_required: false, words: String::new() };
            return Some(
                self.arguments.iter().find(|argument| argument.name == name).cloned().unwrap_or_else(undeclared),
            );
        }
        let is_free = |argument: &&Argument| {
            taken.iter().copied().flatten().all(|other| other.name != argument.name)
                && extras.get(&format!("fixed.{}", argument.name)).is_none()
                && argument.keyword("const").is_none()
        };
        let free: Vec<_> = self.arguments.iter().filter(is_free).collect();
        let spelled =
            role.spellings.iter().find_map(|spelling| free.iter().find(|argument| plain(&argument.name) == *spelling));
        let mut showing = free.iter().filter(|argument| (role.sign)(argument));
        spelled.or(showing.next().filter(|_| showing.next().is_none())).map(|argument| (*argument).clone())
    }

    pub fn need(&self, role: &Role, extras: &Extras, taken: &[&Option<Argument>]) -> Result<Argument, Failure> {
        self.find(role, extras, taken).ok_or_else(|| self.unrecognised(role, ""))
    }

    /// `otherwise` is a further way to mend it.
    pub fn unrecognised(&self, role: &Role, otherwise: &str) -> Failure {
        let what = format!("No argument of {} is recognised as {}", self.tool.name, role.about);
        let fix = format!("Set names.{} in the server's entry{otherwise}.", role.setting);
        Failure::config(
            Diagnosis::new(what, "Its schema is below.", fix)
                .with_evidence(text::excerpt_bytes(&self.tool.input_schema, 2_000)),
        )
    }

    /// `given`, with the entry's fixed arguments. Another that is required comes from its schema, or from a field of its
    /// name in `known`, such as a contract's digest.
    pub fn arguments(&self, given: Given, extras: &Extras, known: &[&Reply]) -> String {
        let other = |argument: &Argument| {
            let fixed = extras.get(&format!("fixed.{}", argument.name)).map(|text| match json::check(text) {
                Ok(_) if !argument.is("string") => text.to_owned(),
                _ => json::quote(text),
            });
            let implied = || argument.keyword("const").map(Value::to_string);
            let found = || known.iter().find_map(|reply| reply.scalar_named(&argument.name));
            let usual = || argument.keyword("default").map(Value::to_string);
            Some((
                argument.name.clone(),
                fixed.or_else(|| argument.is_required.then(|| implied().or_else(found).or_else(usual)).flatten())?,
            ))
        };
        let others = self
            .arguments
            .iter()
            .filter(|argument| given.iter().all(|(name, _)| *name != argument.name))
            .filter_map(other);
        given
            .iter()
            .cloned()
            .chain(others)
            .fold(ObjectWriter::default(), |object, (name, json)| object.raw(&name, &json))
            .finish()
    }
}
