//! Which server a call went to, in a form that holds no credential and still leads to that server later.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::config::{self, Connection, Definition, Entry, Loader, Part, Places, Scope, Selection, Template, Variables};
use crate::diagnose::Diagnosis;
use crate::mcp::Revision;
use crate::wire::{Piece, Secrets};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Whence {
    Demo,
    /// From the command line: its fields as in our file, with an input for each credential.
    Typed(Map<String, Value>),
    File {
        path: String,
        name: String,
        is_users: bool,
        fingerprint: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub name: String,
    /// Our working folder at the time.
    pub folder: String,
    pub whence: Whence,
    /// The revision that `--protocol` pinned.
    pub protocol: Option<String>,
}

/// The definition with an input for each credential, named after the variable that holds it now, if one does.
fn with_inputs(definition: &Definition, server: &str, secrets: &Secrets) -> Definition {
    let mut variables = Variables::of(server);
    let mut definition = definition.replace_credentials(|holder, value| Part::Input(variables.holding(holder, value)));
    let mut parts = |part: &Part| match part {
        Part::Text(text) => {
            let part = |piece| match piece {
                Piece::Text(text) => Part::Text(text.into()),
                Piece::Secret { name, value } => Part::Input(variables.holding(name, value)),
            };
            secrets.pieces(text).into_iter().map(part).collect()
        }
        _ => vec![part.clone()],
    };
    for template in definition.templates_mut() {
        *template = template.parts().iter().flat_map(&mut parts).collect::<Template>();
    }
    definition
}

impl Target {
    pub fn of(entry: &Entry, folder: &Path, protocol: Option<Revision>, secrets: &Secrets) -> Target {
        let origin = entry.origin();
        let whence = match (&origin.file, &entry.definition) {
            (Some(path), _) => Whence::File {
                path: path.to_string_lossy().into(),
                name: origin.name.clone(),
                is_users: origin.scope == Scope::User,
                fingerprint: entry.fingerprint().filter(|_| origin.scope != Scope::User),
            },
            (None, Ok(definition)) if entry.is_from_command_line() => {
                Whence::Typed(with_inputs(&definition.clone().rebased(folder), &entry.name, secrets).fields())
            }
            _ => Whence::Demo,
        };
        let protocol = protocol.map(|revision| revision.to_string());
        Target { name: entry.name.clone(), folder: folder.to_string_lossy().into(), whence, protocol }
    }

    /// The definition, if it was given on the command line.
    pub fn typed(&self) -> Option<Definition> {
        let Whence::Typed(fields) = &self.whence else { return None };
        Definition::from_fields(&Value::from(fields.clone()).to_string(), self.folder.as_ref()).ok()
    }

    /// The same for every run of one server. A name alone will not do: many are just `server`.
    pub fn identity(&self) -> Value {
        match &self.whence {
            Whence::Demo => [self.name.as_str()].into(),
            Whence::File { path, name, .. } => [path.as_str(), name].into(),
            Whence::Typed(fields) if let Some(typed) = self.typed().filter(|typed| typed.kind.may_lack_url()) => {
                serde_json::json!([typed.rebased(Path::new("/")).target(), fields.get("url")])
            }
            Whence::Typed(fields) if fields.contains_key("url") => {
                serde_json::json!([fields["url"], fields.get("kind")])
            }
            Whence::Typed(fields) => {
                let folder = Path::new(&self.folder).join(fields.get("cwd").and_then(Value::as_str).unwrap_or("."));
                let folder = folder.components().collect::<PathBuf>();
                serde_json::json!([folder.to_string_lossy(), fields.get("command"), fields.get("args")])
            }
        }
    }

    /// Whether a call to one goes where a call to the other does: also its environment and headers are the same.
    pub fn is_same_as(&self, other: &Target) -> bool {
        let settings = |target: &Target| {
            let mut fields = target
                .typed()
                .map(|typed| {
                    typed
                        .map_parts(|part| {
                            if let Part::Text(_) = part { part.clone() } else { Part::Text(crate::wire::MASK.into()) }
                        })
                        .fields()
                })
                .unwrap_or_default();
            fields.retain(|key, _| !["cwd", "protocol"].contains(&key.as_str()));
            fields
        };
        self.identity() == other.identity() && settings(self) == settings(other)
    }

    /// Its command or address, or its file.
    pub fn description(&self) -> String {
        match (&self.whence, self.typed()) {
            (Whence::File { path, name, .. }, _) => format!("{name} in {path}"),
            (_, Some(typed)) => {
                let named = match &typed.connection {
                    Connection::Stdio(stdio) => {
                        stdio.env.iter().map(|(name, value)| format!(" · {name}={value}")).collect()
                    }
                    Connection::Remote(remote) => {
                        remote.headers.iter().map(|(name, value)| format!(" · {name}: {value}")).collect::<String>()
                    }
                };
                format!("{}{named} · in {}", typed.target(), self.folder)
            }
            (_, None) => "the demo".into(),
        }
    }

    /// What all calls and the draft of one of its tools have in common.
    pub fn subject(&self, tool: &str) -> String {
        config::digest(&serde_json::json!([self.identity(), tool])).chars().take(24).collect()
    }

    /// The entry that starts it again. A found file's entry must be approved, or be as it was then.
    pub fn entry(&self, places: &Places) -> Result<Entry, Diagnosis> {
        let gone = |why: String| {
            let fix = "Name a server with -s, -c, --url or -- COMMAND.";
            Diagnosis::new(format!("The server {} of that call cannot be started", self.name), why, fix)
        };
        let mut entry = match &self.whence {
            Whence::Demo => {
                let demo = crate::demo::entries(self.protocol.is_some()).map_err(|error| gone(error.to_string()))?;
                demo.into_iter().find(|entry| entry.name == self.name).ok_or_else(|| gone(String::new()))?
            }
            Whence::Typed(_) => {
                let definition = self.typed().ok_or_else(|| gone("Its definition cannot be read.".into()))?;
                Entry::typed(&self.name, "history", definition)
            }
            Whence::File { path, name, fingerprint, .. } => {
                let is_it = |entry: &Entry| {
                    entry.origins.iter().any(|origin| origin.file == Some(path.into()) && origin.name == *name)
                };
                let load = |file| {
                    let places = places.clone().working_in(self.folder.as_ref());
                    Loader::new(places, Selection { file, ..Selection::default() })
                        .load()
                        .entries
                        .into_iter()
                        .find(is_it)
                };
                let is_unchanged = |entry: &Entry| fingerprint.is_some() && entry.fingerprint() == *fingerprint;
                let mut entry = match load(None).filter(|entry| entry.approved || is_unchanged(entry)) {
                    Some(entry) => entry,
                    None => Some(load(Some(path.into())).ok_or_else(|| gone(format!("It is no longer in {path}.")))?)
                        .filter(is_unchanged)
                        .ok_or_else(|| gone(format!("It has changed in {path} since, and is not approved.")))?,
                };
                entry.approved = true;
                entry
            }
        };
        entry.definition.as_ref().map_err(Clone::clone)?;
        if entry.is_disabled() {
            return Err(gone("It is disabled.".into()));
        }
        let pinned = self.protocol.as_ref().and_then(|revision| revision.parse().ok());
        entry.definition.iter_mut().for_each(|own| own.tuning.protocol = pinned.or(own.tuning.protocol));
        if let Ok(Definition { connection: Connection::Stdio(stdio), .. }) = &mut entry.definition
            && Path::new(&self.folder) != places.project
        {
            // Elsewhere the same words could start another project's server.
            let is_typed = matches!(self.whence, Whence::Typed(_));
            if Path::new(&self.folder).is_dir() || is_typed {
                stdio.cwd.get_or_insert_with(|| Template::literal(&self.folder));
            }
        }
        Ok(entry)
    }
}
