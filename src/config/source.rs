//! One file, read: its servers, its settings and its mistakes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::dotenv::DotEnv;
use super::hosts::{self, Host, OURS, REGISTRY, Root, Switch};
use super::node::{Mistake, Node, line_of, suggestion};
use super::reader::{self, Reader};
use super::{Definition, Entry, Origin, Places, Scope, VERSION, curation, registry};
use crate::catalog::Variation;
use crate::diagnose::Diagnosis;

const TOP_KEYS: [&str; 7] = ["version", "history", "servers", "variations", "toolsets", "theme", "keys"];

/// A value with the file and line that set it.
#[derive(Clone, Debug, PartialEq)]
pub struct Setting<T> {
    pub value: T,
    pub place: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Look {
    /// A name or a path, and the folder from which a path starts.
    pub theme: Option<Setting<(String, PathBuf)>>,
    /// Actions with the keys that replace theirs.
    pub keys: Vec<Setting<(String, Vec<String>)>>,
}

/// Names that a host has switched off, or with `only` the only ones that it has on.
#[derive(Clone, Debug)]
pub struct Switched {
    pub only: bool,
    pub names: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Source {
    pub is_ours: bool,
    pub entries: Vec<Entry>,
    pub switched: Vec<Switched>,
    pub look: Look,
    pub forbids_history: bool,
    pub variations: BTreeMap<String, Variation>,
    pub toolsets: BTreeMap<String, Vec<String>>,
    pub warnings: Vec<Diagnosis>,
}

pub struct File<'a> {
    pub path: &'a Path,
    pub text: &'a str,
    /// `None` for a file that the user named, whose content says whose it is.
    pub host: Option<&'static Host>,
    pub places: &'a Places,
}

impl File<'_> {
    fn place(&self, at: usize) -> String {
        format!("{}:{}", self.places.short(self.path), line_of(self.text, at))
    }

    fn diagnosis(&self, subject: &str, mistake: Mistake) -> Diagnosis {
        Diagnosis::new(format!("{}: {subject}{}", self.place(mistake.at), mistake.what), "", mistake.fix)
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(self.path)
    }

    pub fn read(&self) -> Result<Source, Diagnosis> {
        let is_toml = match self.path.extension().and_then(|extension| extension.to_str()) {
            Some("toml") => true,
            Some("json" | "jsonc") => false,
            _ => !self.text.trim_start().starts_with(['{', '/']),
        };
        let root = if is_toml { Node::from_toml(self.text) } else { Node::from_json(self.text) };
        let root = root.map_err(|mistake| self.diagnosis("", mistake))?;
        let host = self.host.or_else(|| Host::of_file(self.path, &root, is_toml)).ok_or_else(|| {
            let fix = "It needs mcpServers, servers, context_servers, mcp, or a registry's packages or remotes.";
            self.diagnosis("", root.mistake("it holds no servers in a known format", fix))
        })?;
        let mut source = Source { is_ours: host.name == OURS.name, ..Source::default() };
        if source.is_ours {
            check_version(&root).map_err(|mistake| self.diagnosis("", mistake))?;
            self.read_settings(&root, &mut source);
        }
        self.read_servers(&root, host, &mut source);
        source.switched = host.switches.iter().flat_map(|switch| self.switched(&root, switch)).collect();
        Ok(source)
    }

    /// The project that a file belongs to: the folder around `.vscode` and the like, or else the working folder.
    fn project(&self) -> &Path {
        let holds_it = |(root, file): &(Root, &str)| {
            *root == Root::Project
                && Path::new(file)
                    .parent()
                    .is_some_and(|folder| folder.file_name().is_some() && self.folder().ends_with(folder))
        };
        let in_settings_folder = hosts::HOSTS.iter().flat_map(|host| host.files).any(holds_it);
        let around = self.folder().parent().filter(|around| in_settings_folder && *around != self.places.home);
        around.filter(|_| self.host.is_none()).unwrap_or(&self.places.project)
    }

    fn read_servers(&self, root: &Node, host: &'static Host, source: &mut Source) {
        let (scope, label) = match source.is_ours {
            true if self.path == self.places.user_file() => (Scope::User, "user"),
            true => (Scope::Project, "project"),
            false => (Scope::Host, host.name),
        };
        let dotenv = std::cell::LazyCell::new(|| Arc::new(DotEnv::read(&self.folder().join(".env"))));
        // Entries come in the file's order, so lines are counted on from the last one.
        let mut counted = (0, 1);
        let mut add = |name: &str, detail: &str, node: &Node, definition: Result<Definition, Mistake>| {
            counted = if node.at < counted.0 { (0, 1) } else { counted };
            counted = (node.at, counted.1 + line_of(&self.text[counted.0..], node.at - counted.0) - 1);
            let origin = Origin {
                scope,
                label: label.into(),
                detail: detail.into(),
                file: Some(self.path.into()),
                line: counted.1,
                name: name.into(),
            };
            let definition = definition.map_err(|mistake| self.diagnosis(&format!("server {name}: "), mistake));
            source.entries.push(Entry::new(origin, definition, Arc::clone(&dotenv)));
        };
        if host.name == REGISTRY.name {
            registry::ways(root, self.project())
                .into_iter()
                .for_each(|way| add(&way.name, &way.label, way.node, way.definition));
        }
        let inputs = reader::inputs(root);
        let in_project = self.path.starts_with(&self.places.project) && self.places.project != self.places.home;
        // A file that was merely found speaks for the working folder alone.
        for (servers, folder) in host.collections(root, self.host.map(|_| self.places.project.as_path())) {
            let project = folder.unwrap_or(self.project());
            // The working folder needs no saying, and would tie the approval of a user-wide server to one place.
            let runs_in_project = (host.runs_in_project || folder.is_some()) && project != self.places.project;
            let reader = Reader {
                host,
                folder: self.folder(),
                project,
                home: &self.places.home,
                runs_in_project,
                inputs: &inputs,
            };
            let detail = folder
                .and_then(Path::file_name)
                .map_or(if in_project { "project" } else { "user" }.into(), |name| name.to_string_lossy());
            let listed = servers.items().iter().map(|entry| (entry.text_of("name").unwrap_or("unnamed"), entry));
            let last_of_each = servers
                .members()
                .iter()
                .enumerate()
                .filter(|(at, (name, _))| !servers.members()[at + 1..].iter().any(|(later, _)| later == name));
            // JSON has no comments, so people write them as members.
            let mapped = last_of_each
                .map(|(_, (name, entry))| (name.as_str(), entry))
                .filter(|(_, entry)| source.is_ours || entry.is_map());
            for (name, entry) in listed.chain(mapped) {
                add(name, &detail, entry, reader.definition(entry));
            }
        }
    }

    fn switched(&self, root: &Node, switch: &Switch) -> Vec<Switched> {
        match *switch {
            Switch::Off(keys) | Switch::Only(keys) => {
                let lists = hosts::nodes_at(root, keys, Some(&self.places.project)).into_iter();
                let names = |list: &Node| list.items().iter().filter_map(Node::text).map(String::from).collect();
                lists
                    .map(|(list, _)| Switched { only: matches!(switch, Switch::Only(_)), names: names(list) })
                    .collect()
            }
            Switch::File(name) if self.path.ends_with(name) => {
                let off = root.members().iter().filter(|(_, state)| reader::is_switched_off(state));
                vec![Switched { only: false, names: off.map(|(name, _)| name.clone()).collect() }]
            }
            Switch::File(_) => Vec::new(),
        }
    }

    fn read_settings(&self, root: &Node, source: &mut Source) {
        let mut mistakes = Vec::new();
        for (key, node) in root.members() {
            match (key.as_str(), node.text()) {
                ("version", _) => {}
                ("history", _) => {
                    // Whoever writes "off" or "no" does not want it kept either.
                    source.forbids_history = node.scalar() != Some("true");
                    if !matches!(node.scalar(), Some("true" | "false")) {
                        mistakes.push(node.mistake("history must be true or false, and is off meanwhile", ""));
                    }
                }
                ("theme", Some(name)) => {
                    source.look.theme =
                        Some(Setting { value: (name.into(), self.folder().into()), place: self.place(node.at) })
                }
                ("theme", None) => {
                    mistakes.push(node.mistake("theme must be a name or a path", r#"For example: theme = "dark""#))
                }
                ("servers", _) if node.is_map() => {}
                ("variations", _) if node.is_map() => source.variations = curation::variations(node, &mut mistakes),
                ("toolsets", _) if node.is_map() => source.toolsets = curation::toolsets(node, &mut mistakes),
                ("keys", _) if node.is_map() => {
                    for (action, keys) in node.members() {
                        let listed = if keys.is_list() { keys.items() } else { std::slice::from_ref(keys) };
                        match listed.iter().map(|key| key.scalar().map(String::from)).collect() {
                            Some(names) => source
                                .look
                                .keys
                                .push(Setting { value: (action.clone(), names), place: self.place(keys.at) }),
                            None => {
                                mistakes.push(keys.mistake(format!("{action} must be a key or a list of keys"), ""))
                            }
                        }
                    }
                }
                ("servers" | "keys" | "variations" | "toolsets", _) => {
                    mistakes.push(node.mistake(format!("{key} must be a table"), format!("For example: [{key}.NAME]")))
                }
                _ => mistakes.push(node.mistake(format!("there is no setting {key}"), suggestion(key, &TOP_KEYS))),
            }
        }
        source.warnings = mistakes.into_iter().map(|mistake| self.diagnosis("", mistake)).collect();
    }
}

pub fn check_version(root: &Node) -> Result<(), Mistake> {
    let Some(node) = root.get("version") else { return Ok(()) };
    match node.scalar().and_then(|version| version.parse::<u64>().ok()) {
        Some(1..=VERSION) => Ok(()),
        Some(newer) if newer > VERSION => Err(node.mistake(
            format!("version {newer} is newer than this mcp-loupe, which reads version {VERSION}"),
            "Update mcp-loupe. The file is left as it is.",
        )),
        _ => Err(node.mistake("the version is not valid", format!("Write: version = {VERSION}"))),
    }
}
