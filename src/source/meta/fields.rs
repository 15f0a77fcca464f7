//! Finding the fields of a meta-tool's answer, by the entry's `names` or else by a short table of likely spellings.

use bytes::Bytes;

use super::roles::MetaTool;
use crate::config::Extras;
use crate::diagnose::{Diagnosis, Failure};
use crate::json::{self, Index, Json, Type};
use crate::mcp::ToolResult;
use crate::text;

const DEPTH: usize = 5;

pub struct Field {
    /// Its key in `names`.
    pub setting: &'static str,
    about: &'static str,
    /// In lower case and without separators, the likeliest first.
    spellings: &'static [&'static str],
    /// The objects that it may be inside of. An operation's own data must not be taken for the job's.
    within: &'static [&'static str],
}

const JOB: &[&str] = &["job", "run", "execution"];
const ABOUT_RESULT: &[&str] = &[
    "job",
    "run",
    "execution",
    "meta",
    "metadata",
    "observation",
    "provenance",
    "evidence",
    "freshness",
    "snapshot",
    "result",
];
const CONTRACT: &[&str] = &["tool", "contract", "operation", "definition", "data"];

macro_rules! fields {
    ($($name:ident $setting:literal $about:literal $within:expr, $spellings:expr;)*) => {
        $(pub const $name: Field = Field { setting: $setting, about: $about, spellings: &$spellings, within: $within };)*
    };
}

fields! {
    WORKSPACE "workspace_field" "the workspace" &["context", "data"], ["workspace", "workspacename", "workspaceid", "tenant", "organization"];
    PERMISSIONS "permissions_field" "the permissions" &["context", "data", "grant"], ["permissions", "scopes", "grants"];
    TOOLS "tools_field" "the list of operations" &["data", "result"], ["tools", "operations", "results", "items", "matches", "data"];
    TOTAL "total_field" "the number of operations" &["data", "meta"], ["total", "totalcount"];
    CURSOR "cursor_field" "the next page" &["data", "meta"], ["nextcursor", "nextpagetoken", "cursor"];
    NAME "name_field" "an operation's name" CONTRACT, ["toolname", "toolid", "name", "tool", "operation", "operationid", "id", "key"];
    DESCRIPTION "description_field" "the description" CONTRACT, ["description", "summary"];
    SCHEMA "schema_field" "the input schema" CONTRACT, ["inputschema", "schema", "parameters", "argumentsschema", "inputs"];
    JOB_ID "job_field" "the job's id" JOB, ["jobid", "runid", "executionid", "job", "id"];
    STATUS "status_field" "the job's state" JOB, ["status", "state", "jobstatus"];
    ERROR "error_field" "the error" JOB, ["error", "errormessage", "failure"];
    FRESHNESS "freshness_field" "the freshness" ABOUT_RESULT, ["freshness", "freshnessstatus", "cachestatus"];
    OBSERVED "observed_field" "the time of observation" ABOUT_RESULT, ["observedat", "observationtime", "observedtime", "asof"];
    SNAPSHOT "snapshot_field" "the snapshot's status" ABOUT_RESULT, ["snapshotstatus", "snapshot"];
    WARNINGS "warnings_field" "the warning codes" ABOUT_RESULT, ["warnings", "warningcodes"];
    CONNECTOR_DIGEST "connector_digest_field" "the connector's digest" ABOUT_RESULT, ["connectordigest"];
    CONTRACT_DIGEST "contract_digest_field" "the contract's digest" ABOUT_RESULT, ["contractdigest"];
}

/// `job_id`, `jobId` and `Job-ID` alike.
pub fn plain(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn spelled<'a>(object: Json<'a>, spelling: &str) -> Option<Json<'a>> {
    object
        .children()
        .find(|member| member.kind() != Type::Null && member.key().is_some_and(|key| plain(&key) == spelling))
}

/// All that `fit`, the outermost first. A name in the entry may be a path with dots.
pub fn find_all<'a>(root: Json<'a>, field: &Field, extras: &Extras, fits: impl Fn(Json) -> bool) -> Vec<Json<'a>> {
    if let Some(path) = extras.name(field.setting) {
        return root.present(path).or_else(|| path.split('.').try_fold(root, Json::present)).into_iter().collect();
    }
    let (mut level, mut found) = (vec![root], Vec::new());
    while !level.is_empty() {
        for spelling in field.spellings {
            found.extend(level.iter().filter_map(|object| spelled(*object, spelling).filter(|value| fits(*value))));
        }
        level = level.iter().flat_map(|object| field.within.iter().filter_map(|name| spelled(*object, name))).collect();
    }
    found
}

pub fn find<'a>(root: Json<'a>, field: &Field, extras: &Extras, fits: impl Fn(Json) -> bool) -> Option<Json<'a>> {
    find_all(root, field, extras, fits).into_iter().next()
}

pub fn is_scalar(value: Json) -> bool {
    matches!(value.kind(), Type::String | Type::Number)
}

/// A value for people: an object by its name, code or status, and a list as its items.
pub fn in_words(value: Json) -> String {
    let telling = ["name", "code", "status", "state", "message", "id"]
        .into_iter()
        .filter_map(|key| value.present(key))
        .filter(|part| is_scalar(*part));
    match (value.kind(), telling.map(Json::text_or_raw).take(2).collect::<Vec<_>>()) {
        (Type::Array, _) if value.has_children() => value.items().take(50).map(in_words).collect::<Vec<_>>().join(", "),
        (Type::Array, _) if json::compact(value.raw()) == "[]" => "none".into(),
        (_, parts) if parts.len() == 2 => format!("{} ({})", parts[0], parts[1]),
        (_, parts) if parts.len() == 1 => parts.concat(),
        _ => text::excerpt(&value.text_or_raw(), 500).into(),
    }
}

/// What a meta-tool has answered.
pub struct Reply {
    /// The meta-tool's name.
    from: String,
    pub result: ToolResult,
    data: Option<Index>,
}

impl Reply {
    pub fn of(tool: &MetaTool, result: ToolResult) -> Reply {
        let data = Some(result.data())
            .filter(|data| **data != result.raw)
            .and_then(|data| Index::shallow(data.clone(), DEPTH).ok());
        Reply { from: tool.tool.name.clone(), result, data }
    }

    /// One entry of the answer, on its own.
    pub fn part(&self, entry: Json) -> Reply {
        let result = ToolResult { raw: entry.shared(), ..ToolResult::default() };
        Reply { from: self.from.clone(), result, data: Index::shallow(entry.shared(), DEPTH).ok() }
    }

    pub fn root(&self) -> Option<Json<'_>> {
        self.data.as_ref().map(Index::root)
    }

    /// Its data, or if it has none, all of it.
    pub fn json(&self) -> &Bytes {
        self.data.as_ref().map_or(&self.result.raw, Index::bytes)
    }

    pub fn accepted(self) -> Result<Reply, Failure> {
        if !self.result.is_error {
            return Ok(self);
        }
        let said = text::excerpt_bytes(self.result.texts().next().unwrap_or(&self.result.raw), 2_000);
        Err(Failure::protocol(
            Diagnosis::new(format!("{} reported an error", self.from), "", "Read its message.").with_evidence(said),
        ))
    }

    pub fn find(&self, field: &Field, extras: &Extras, fits: impl Fn(Json) -> bool) -> Option<Json<'_>> {
        find(self.root()?, field, extras, fits)
    }

    pub fn text(&self, field: &Field, extras: &Extras) -> Option<String> {
        self.find(field, extras, is_scalar).map(|value| value.text_or_raw().into())
    }

    pub fn words(&self, field: &Field, extras: &Extras) -> Option<String> {
        self.find(field, extras, |_| true).map(in_words)
    }

    /// What stays the same while the rest of the field may change.
    pub fn identity(&self, field: &Field, extras: &Extras) -> Option<String> {
        let value = self.find(field, extras, |_| true)?;
        [value.present("id"), value.present("name"), Some(value)]
            .into_iter()
            .flatten()
            .find(|part| is_scalar(*part))
            .map(|part| part.text_or_raw().into())
    }

    /// As JSON, a value that is spelled like the argument `name`: `workspace_id`, or `id` inside `workspace`.
    pub fn scalar_named(&self, name: &str) -> Option<String> {
        let (root, wanted) = (self.root()?, plain(name));
        let holders = [root].into_iter().chain(CONTRACT.iter().filter_map(|name| spelled(root, name)));
        let nested = |holder: Json<'_>| {
            let inner = holder.children().find_map(|outer| spelled(outer, wanted.strip_prefix(&plain(&outer.key()?))?));
            spelled(holder, &wanted)
                .or(inner)
                .filter(|value| is_scalar(*value))
                .map(|value| value.raw_text().into_owned())
        };
        holders.into_iter().find_map(nested)
    }

    /// Shows the raw answer, and names the setting to fill in.
    pub fn unrecognised(&self, field: &Field) -> Diagnosis {
        let what = format!("No field in the answer of {} is recognised as {}", self.from, field.about);
        self.puzzling(what, field.setting)
    }

    pub fn puzzling(&self, what: String, setting: &str) -> Diagnosis {
        Diagnosis::new(what, "The answer is below.", format!("Set names.{setting} in the server's entry."))
            .with_evidence(text::excerpt_bytes(self.json(), 4_000))
    }
}
