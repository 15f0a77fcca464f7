//! A server as the fronts see it: its name, its definition, where that came from, and whether it may start.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use super::dotenv::DotEnv;
use super::{Connection, Definition, HandWritten, Kind, Part, ToolFile};
use crate::diagnose::Diagnosis;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The command line or the demo. It inherits our environment.
    Typed,
    User,
    /// `mcp-loupe.toml`, or one of our files given with `-c`.
    Project,
    /// Another host's file, which is never written.
    Host,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    pub scope: Scope,
    /// "user", "project", or the host's name.
    pub label: String,
    /// Tells two entries of one host apart.
    pub detail: String,
    pub file: Option<PathBuf>,
    pub line: usize,
    /// What the file calls the server.
    pub name: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub name: String,
    pub definition: Result<Definition, Diagnosis>,
    /// Several if files agree on it. The first is the one in force.
    pub origins: Vec<Origin>,
    /// It is the user's own, or has been picked.
    pub approved: bool,
    pub(super) dotenv: Arc<DotEnv>,
    /// Its own `env_file`, as it was when the entry was loaded and approved.
    pub(super) env_file: Option<DotEnv>,
    pub tool_files: Arc<[ToolFile]>,
}

impl Entry {
    pub fn typed(name: &str, label: &str, definition: Definition) -> Entry {
        let origin = Origin {
            scope: Scope::Typed,
            label: label.into(),
            detail: String::new(),
            file: None,
            line: 0,
            name: name.into(),
        };
        Entry { approved: true, ..Entry::new(origin, Ok(definition), Arc::default()) }
    }

    pub(super) fn new(origin: Origin, definition: Result<Definition, Diagnosis>, dotenv: Arc<DotEnv>) -> Entry {
        let mut entry = Entry {
            name: origin.name.clone(),
            definition,
            origins: vec![origin],
            approved: false,
            dotenv,
            env_file: None,
            tool_files: Arc::default(),
        };
        entry.read_tool_files();
        entry.env_file = entry.env_file_path().map(|path| DotEnv::read(&path));
        entry
    }

    pub(super) fn read_tool_files(&mut self) {
        self.tool_files = self.tool_folder().map(|folder| ToolFile::all_in(&folder).into()).unwrap_or_default();
    }

    /// One of its tools' handlers as if it were the server, with this entry's variables and trust.
    pub fn of_handler(&self, tool: &HandWritten) -> Entry {
        Entry { definition: Ok(tool.handler.clone()), tool_files: Arc::default(), ..self.clone() }
    }

    pub fn origin(&self) -> &Origin {
        &self.origins[0]
    }

    /// "Cursor, VS Code".
    pub fn origin_labels(&self) -> String {
        let mut labels: Vec<_> = self.origins.iter().map(|origin| origin.label.as_str()).collect();
        labels.dedup();
        labels.join(", ")
    }

    /// Given by `--url` or after `--`, as opposed to by a file or the demo.
    pub fn is_from_command_line(&self) -> bool {
        self.origin().scope == Scope::Typed && self.origin().label != crate::demo::LABEL
    }

    /// Whether `tool`, a URN or `server/name`, is of this server.
    pub fn owns(&self, tool: &str) -> bool {
        // Only Gram knows which URNs its toolset has.
        crate::catalog::name_within(tool, &self.name).is_some()
            || (self.is_gram() && tool.starts_with("tools:") && !tool.starts_with("tools:externalmcp:"))
    }

    pub fn is_gram(&self) -> bool {
        self.definition.as_ref().is_ok_and(|definition| definition.kind == Kind::Gram)
    }

    pub fn is_disabled(&self) -> bool {
        self.definition.as_ref().is_ok_and(|definition| definition.disabled)
    }

    /// Whether it is connected without being asked for.
    pub fn starts(&self) -> bool {
        self.approved && self.definition.is_ok() && !self.is_disabled()
    }

    /// "ready", "not approved", "disabled" or "invalid".
    pub fn standing(&self) -> &'static str {
        match &self.definition {
            Err(_) => "invalid",
            Ok(definition) if definition.disabled => "disabled",
            Ok(_) => {
                if self.approved {
                    "ready"
                } else {
                    "not approved"
                }
            }
        }
    }

    /// Everything that decides what is run or reached, the `.env` values that it uses included.
    pub(super) fn essence(&self, working_folder: Option<&std::path::Path>) -> Option<Value> {
        let mut definition = self.definition.clone().ok()?;
        if let (Connection::Stdio(stdio), Some(folder)) = (&mut definition.connection, working_folder) {
            stdio.cwd.get_or_insert_with(|| super::Template::literal(&folder.to_string_lossy()));
        }
        let used = definition.placeholders().into_iter().filter_map(|part| match part {
            Part::Variable { name, .. } => Some((name.clone(), self.dotenv.values.get(&name)?.as_str().into())),
            // A default is what runs if the user just confirms the prompt.
            Part::Input(id) => Some((
                format!("input:{id}"),
                definition.inputs.iter().find(|input| input.id == id)?.default.clone()?.into(),
            )),
            Part::File(path) => Some((format!("file:{path}"), definition.read_file(&path).ok()?.into())),
            Part::Text(_) => None,
        });
        let mut essence = Value::from_iter([("variables", used.collect::<serde_json::Map<_, _>>())]);
        essence["env_file"] = self.env_file.iter().flat_map(|file| file.values.clone()).collect();
        for (key, value) in definition.rebased(std::path::Path::new("/")).fields() {
            if !matches!(&*key, "description" | "timeout" | "connect_timeout" | "protocol" | "log_level" | "disabled") {
                essence[key] = value;
            }
        }
        for tool in self.tool_files.iter().flat_map(|file| &file.tool) {
            essence["handlers"][&tool.name] = serde_json::json!([tool.method, self.of_handler(tool).essence(None)]);
        }
        essence.sort_all_objects();
        Some(essence)
    }

    /// Changes whenever an approval should lapse.
    pub fn fingerprint(&self) -> Option<String> {
        Some(super::trust::digest(&self.essence(None)?))
    }

    /// Whether a value would be masked in every place of `variable`. One that is also part of the command stays in view.
    fn only_fills_credentials(&self, variable: &str) -> bool {
        const STAND_IN: &str = "valueOfTheVariable";
        let fill = |part: &Part| match part {
            Part::Variable { name, .. } if name == variable => Part::Text(STAND_IN.into()),
            _ => part.clone(),
        };
        let shown =
            |definition: &Definition| Value::from(definition.clone().map_parts(fill).masked().fields()).to_string();
        self.definition.iter().all(|definition| !shown(definition).contains(STAND_IN))
    }

    /// Where each variable that it uses would come from, in words.
    pub fn variable_sources(&self) -> Vec<(String, String)> {
        let source = |part: Part| match &part {
            Part::Variable { name, .. } if std::env::var_os(name).is_some() => {
                (name.clone(), "from your environment".into())
            }
            Part::Variable { name, default } => match (self.dotenv.values.get(name), default) {
                (Some(_), _) if self.only_fills_credentials(name) => {
                    (name.clone(), format!("from .env: {}", crate::wire::MASK))
                }
                (Some(value), _) => (name.clone(), format!("from .env: {}", crate::wire::mask_in_place(name, value))),
                (None, Some(_)) => (name.clone(), "not set; its default is used".into()),
                (None, None) => (name.clone(), "not set".into()),
            },
            Part::File(path) => (path.clone(), "the content of this file".into()),
            Part::Input(id) | Part::Text(id) => (id.clone(), "you will be asked".into()),
        };
        let of_file = self.env_file.iter().flat_map(|file| &file.values);
        let of_file = of_file
            .map(|(name, value)| (name.clone(), format!("from env_file: {}", crate::wire::mask_in_place(name, value))));
        self.definition.iter().flat_map(Definition::placeholders).map(source).chain(of_file).collect()
    }
}

/// For a name that the user gives. Other hosts' names are taken as they are.
pub fn check_name(name: &str) -> Result<(), String> {
    if name.trim().is_empty() || name.trim() != name || name.contains(|c: char| c.is_control() || "/:@".contains(c)) {
        return Err("A server's name cannot be empty, start or end with a space, or hold / : or @".into());
    }
    Ok(())
}
