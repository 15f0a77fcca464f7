//! From a schema to fields, and from typed text to JSON. There is no terminal code here.
//!
//! A [`Schema`] gives [`Field`]s on demand. A [`Draft`] holds what was typed and knows no schema. Reading one by
//! the other gives JSON text and [`Issue`]s, or the [`Row`]s to show.

mod draft;
mod emit;
mod field;
mod outline;
mod path;
mod read;
mod root;
mod rows;
mod secrecy;
mod shape;
mod union;
mod validate;

use std::sync::{Arc, OnceLock};

use serde_json::Value;

pub use draft::{Draft, Entry};
pub use emit::json_of;
pub use field::{Choice, Field, Kind};
pub use outline::{OutlineRow, outline};
pub use path::{Path, Step, split_pair};
pub use root::escape as pointer_step;
pub use rows::{Control, Role, Row, rows};
pub use secrecy::{Credential, credentials};
pub use shape::target as reference_target;
pub use union::choose_branch;

use crate::diagnose::Severity;
use crate::monitor::Monitor;
use crate::wire::Secrets;
use root::Root;
use validate::Checker;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Issue {
    pub path: Path,
    pub severity: Severity,
    pub message: String,
}

impl Issue {
    const MISSING: &str = "is required";

    fn error(path: Path, message: impl Into<String>) -> Issue {
        Issue { path, severity: Severity::Error, message: message.into() }
    }

    fn warning(path: Path, message: impl Into<String>) -> Issue {
        Issue { severity: Severity::Warning, ..Issue::error(path, message) }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Whether it only says that the user has not got to the field yet.
    pub fn is_missing(&self) -> bool {
        self.message == Issue::MISSING
    }
}

impl std::fmt::Display for Issue {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let subject = if self.path.is_root() { "the arguments".into() } else { self.path.to_string() };
        write!(out, "{subject}: {}", self.message)
    }
}

/// JSON that has passed the form, or that the user chose to send anyway.
#[derive(Clone, Debug)]
pub struct Arguments {
    json: Arc<str>,
    credentials: Vec<Credential>,
    /// They came from an agent.
    are_relayed: bool,
}

impl Arguments {
    /// An agent's arguments, which go on as they are: it is for their server to judge them.
    pub fn relayed(schema: &[u8], json: &str) -> Arguments {
        Arguments { are_relayed: true, ..Arguments::exact(schema, json) }
    }

    /// Arguments that go out as they once did, whatever the schema now says of them.
    pub fn exact(schema: &[u8], json: &str) -> Arguments {
        Arguments {
            json: json.into(),
            credentials: credentials(Schema::of_arguments(schema).field(), json),
            are_relayed: false,
        }
    }

    pub fn json(&self) -> &str {
        &self.json
    }

    pub fn credentials(&self) -> &[Credential] {
        &self.credentials
    }

    pub fn add_credentials_to(&self, secrets: &mut Secrets) {
        self.credentials.iter().for_each(|found| secrets.add_argument(&found.name, &found.json));
    }

    /// From now on its credentials are masked wherever they turn up.
    pub fn teach(&self, secrets: &mut Secrets) {
        match self.are_relayed {
            true => self.credentials.iter().for_each(|found| secrets.add_passing(&found.name, &found.json)),
            false => self.add_credentials_to(secrets),
        }
    }

    /// The JSON text, to be sent once `monitor` has been [taught](Arguments::teach) its credentials.
    pub fn disclose(&self, monitor: &Monitor) -> &str {
        if !self.credentials.is_empty() {
            monitor.learn_secrets(|secrets| self.teach(secrets));
        }
        &self.json
    }
}

/// What a draft comes to.
#[derive(Clone, Debug)]
pub struct Reading {
    /// Always valid JSON: text that its field cannot read is in it as a string.
    pub json: String,
    pub issues: Vec<Issue>,
    field: Arc<Field>,
}

impl Reading {
    pub fn errors(&self) -> impl Iterator<Item = &Issue> {
        self.issues.iter().filter(|issue| issue.is_error())
    }

    /// `None` if there are errors.
    pub fn arguments(&self) -> Option<Arguments> {
        self.errors().next().is_none().then(|| self.arguments_anyway())
    }

    pub fn arguments_anyway(&self) -> Arguments {
        Arguments {
            json: self.json.as_str().into(),
            credentials: credentials(&self.field, &self.json),
            are_relayed: false,
        }
    }
}

pub struct Schema {
    root: Arc<Root>,
    field: Arc<Field>,
    checker: OnceLock<Checker>,
}

impl Schema {
    /// The schema of a value of any type, such as a tool's output.
    pub fn of_value(json: &[u8]) -> Schema {
        let parsed = serde_json::from_str::<Value>(&String::from_utf8_lossy(json));
        let problem = match &parsed {
            Ok(Value::Object(_) | Value::Bool(_)) => None,
            Err(error) if !json.is_empty() => Some(format!("the schema cannot be read ({error})")),
            _ => Some("the schema is missing or not an object".to_owned()),
        };
        let root = Arc::new(Root::new(parsed.ok().filter(|_| problem.is_none()).unwrap_or_default(), json));
        let field = problem.map_or_else(|| shape::root(&root), Field::fallback);
        Schema { root, field: Arc::new(field), checker: OnceLock::new() }
    }

    /// The schema of arguments, which are an object whatever it says.
    pub fn of_arguments(json: &[u8]) -> Schema {
        let mut schema = Schema::of_value(json);
        match &schema.field.kind {
            Kind::Object(_) | Kind::Union(_) => {}
            Kind::Any if schema.field.fallback.is_some() => {}
            Kind::Any => schema.field = Arc::new(Field::of(Kind::Object(field::Object::free_form()))),
            _ => schema.field = Arc::new(Field::fallback("the schema does not describe an object".into())),
        }
        schema
    }

    pub fn field(&self) -> &Arc<Field> {
        &self.field
    }

    /// A draft in which each default is a value already, as elicitation asks.
    pub fn defaults(&self) -> Draft {
        let mut draft = Draft::default();
        for row in rows(&self.field, &draft) {
            if let Some(default) = row.field.default.as_ref().filter(|_| row.role == Role::Property) {
                *draft.reach(&row.path) = Draft::from_json(&default.json).unwrap_or_default();
            }
        }
        draft
    }

    fn checker(&self) -> &Checker {
        self.checker.get_or_init(|| Checker::new(&self.root.value))
    }

    /// The parts of the schema that are invalid and so go unchecked.
    pub fn flaws(&self) -> &[String] {
        &self.checker().flaws
    }

    /// What is wrong with a value that was not typed here, such as a result.
    pub fn errors_in(&self, json: &str) -> Vec<Issue> {
        let ways = union::ways_through(&self.field, &Draft::from_json(json).unwrap_or_default());
        self.checker().check(json, &[], ways).into_iter().filter(Issue::is_error).collect()
    }

    pub fn read(&self, draft: &Draft) -> Reading {
        let (json, mut issues) = emit::arguments(&self.field, draft);
        let found = match Draft::from_json(&json) {
            Ok(sent) => self.checker().check(&json, &issues, union::ways_through(&self.field, &sent)),
            Err(too_deep) => vec![Issue::error(Path::default(), too_deep)],
        };
        issues.extend(found);
        Reading { json, issues, field: self.field.clone() }
    }
}
