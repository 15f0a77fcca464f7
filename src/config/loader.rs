//! Reading the files that a run's flags call for, as often as they change.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use super::hosts::{HOSTS, Host, OURS};
use super::merge::Told;
use super::source::{File, Look, Source};
use super::trust::{self, Approval};
use super::{Destination, Entry, Origin, Places, Scope, layers};
use crate::catalog::{Curation, Variation};
use crate::diagnose::Diagnosis;
use crate::{files, limits, text};

/// Which servers a run is about. With nothing in it, all that can be found.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub typed: Vec<Entry>,
    /// `-c`.
    pub file: Option<PathBuf>,
    /// `-s`.
    pub names: Vec<String>,
    /// Saved during this run, and shown whatever else is selected.
    pub added: Vec<String>,
    /// `--no-history`.
    pub forbids_history: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Config {
    pub entries: Vec<Entry>,
    pub look: Look,
    pub curation: Curation,
    /// By the flag, or by any of our files.
    pub forbids_history: bool,
    /// One of our files, or the one given, cannot be used; or a selected server is not there.
    pub errors: Vec<Diagnosis>,
    pub warnings: Vec<Diagnosis>,
    /// The files whose change could change this.
    pub files: Vec<PathBuf>,
    /// Those of hand-written tools.
    pub folders: Vec<PathBuf>,
}

#[derive(Clone)]
pub struct Loader {
    pub places: Places,
    pub selection: Selection,
    /// A file caught in the middle of an edit must not take its running servers down.
    pub(super) last_good: HashMap<PathBuf, Source>,
    pub(super) told: Told,
    /// Approvals for this run alone. `None` until the first load has granted those of `-s`.
    granted: Option<Vec<Approval>>,
    /// Whether to look for files, as opposed to taking the servers from the flags alone.
    searches: bool,
}

impl Loader {
    pub fn new(places: Places, mut selection: Selection) -> Loader {
        selection.file = selection.file.map(|file| places.absolute(&file));
        let Selection { typed, file, names, .. } = &selection;
        let is_typed = |name: &String| typed.iter().any(|entry| entry.name == *name);
        let searches = file.is_none() && (typed.is_empty() || !names.iter().all(is_typed));
        Loader { places, selection, last_good: HashMap::new(), told: Told::default(), granted: None, searches }
    }

    /// Adds servers that are in no file, such as the demo's, for this run.
    pub fn add_typed(&mut self, entries: Vec<Entry>) {
        self.selection.typed.retain(|old| entries.iter().all(|new| new.name != old.name));
        self.selection.added.extend(entries.iter().map(|entry| entry.name.clone()));
        self.selection.typed.extend(entries);
    }

    pub fn load(&mut self) -> Config {
        let mut config = Config { forbids_history: self.selection.forbids_history, ..Config::default() };
        let searches = self.searches;
        config.files.push(self.places.trust_file());
        let mut found = self.selection.typed.clone();
        found.iter_mut().for_each(Entry::read_tool_files);
        let ours = [self.places.project_file(), self.places.user_file()];
        let given = self.selection.file.clone();
        for path in given.iter().chain(ours.iter().filter(|path| Some(*path) != given.as_ref())) {
            let is_given = Some(path) == given.as_ref();

            let Some(source) = self.read(path, (!is_given).then_some(&OURS), is_given || searches, &mut config) else {
                continue;
            };
            config.forbids_history |= source.forbids_history;
            config.add_look(source.look, is_given || *path == self.places.user_file());
            let wanted = source
                .entries
                .into_iter()
                .filter(|entry| is_given || searches || self.selection.added.contains(&entry.name));
            found.extend(
                wanted.map(|entry| Entry { approved: is_given || entry.origin().scope == Scope::User, ..entry }),
            );
        }
        for host in HOSTS.iter().filter(|_| searches) {
            found.extend(self.read_host(host, &mut config));
        }
        self.apply_approvals(&mut found, &mut config);
        config.entries = layers::combine(found, &self.places.project);
        config.curation = self.curation(&config.entries);
        config.warnings.extend(self.awaiting_warning(&config.curation));
        config.warnings.extend(self.hidden_toolsets(&config.curation));
        self.select(&mut config);
        config.folders = config.entries.iter().filter_map(Entry::tool_folder).collect();
        let env_files =
            config.entries.iter().flat_map(|entry| [Some(&*entry.dotenv), entry.env_file.as_ref()]).flatten();
        config
            .files
            .extend(env_files.map(|file| file.path.clone()).filter(|path| path.is_absolute()).collect::<Vec<_>>());
        config
    }

    /// `is_vital` makes an unusable file an error and not a warning.
    fn read(
        &mut self,
        path: &Path,
        host: Option<&'static Host>,
        is_vital: bool,
        config: &mut Config,
    ) -> Option<Source> {
        let text = match host {
            Some(_) => files::read_found(path),
            // A pipe can be read only once.
            None if !path.is_file() && path.exists() && self.last_good.contains_key(path) => {
                return self.last_good.get(path).cloned();
            }
            None => std::fs::File::open(path).and_then(|file| files::read_text(file, limits::CONFIG_BYTES)),
        };
        let is_missing = text
            .as_ref()
            .is_err_and(|error| matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory));
        if !is_missing || host.is_none_or(|host| host.name == OURS.name) {
            config.files.push(path.into());
        }
        let confirms = |source: &&Source| source.variations.values().any(Variation::asks);
        let is_blank = is_missing || text.as_ref().is_ok_and(|text| text.trim().is_empty());
        if let Some(source) = self.last_good.get(path).filter(|_| is_blank).filter(confirms) {
            let what = format!("{} is gone or empty", self.places.short(path));
            config.warnings.push(Diagnosis::new(what, "It held confirmations, so it still applies in this run.", ""));
            return Some(source.clone());
        }
        if is_missing && host.is_some() {
            self.last_good.remove(path);
            return None;
        }
        // Going on without a file that may hold confirmations would drop them.
        let may_confirm = || text.as_ref().map_or(true, |text| text.contains("confirm"));
        let is_vital = is_vital || (self.curating_files().iter().any(|(file, _)| file == path) && may_confirm());
        let sets_history =
            |text: &String| text.lines().any(|line| line.trim_start().starts_with("history") && !line.contains("true"));
        let may_forbid_history =
            path.extension().is_some_and(|extension| extension == "toml") && text.as_ref().is_ok_and(sets_history);
        let unreadable = |error| Diagnosis::new(format!("{} cannot be read: {error}", self.places.short(path)), "", "");
        match text.map_err(unreadable).and_then(|text| File { path, text: &text, host, places: &self.places }.read()) {
            Ok(mut source) => {
                if host.is_none() {
                    switch_off(&mut source.entries, &source.switched);
                }
                config.warnings.append(&mut source.warnings);
                self.last_good.insert(path.into(), source);
            }
            Err(diagnosis) => {
                config.forbids_history |= may_forbid_history;
                if is_vital { &mut config.errors } else { &mut config.warnings }.push(diagnosis);
            }
        }
        self.last_good.get(path).cloned()
    }

    fn read_host(&mut self, host: &'static Host, config: &mut Config) -> Vec<Entry> {
        let mut paths: Vec<PathBuf> = Vec::new();
        for path in host.files.iter().filter_map(|(root, path)| self.places.locate(*root, path)) {
            paths.extend((!paths.contains(&path)).then_some(path));
        }
        let sources: Vec<_> = paths.iter().filter_map(|path| self.read(path, Some(host), false, config)).collect();
        let switched: Vec<_> = sources.iter().flat_map(|source| source.switched.clone()).collect();
        let mut entries: Vec<_> = sources.into_iter().flat_map(|source| source.entries).collect();
        switch_off(&mut entries, &switched);
        entries
    }

    fn apply_approvals(&self, entries: &mut [Entry], config: &mut Config) {
        if entries.iter().all(|entry| entry.approved) {
            return;
        }
        let path = self.places.trust_file();
        let stored = trust::read(&path).unwrap_or_else(|error| {
            let what = format!("{} cannot be read: {error}", self.places.short(&path));
            config.warnings.push(Diagnosis::new(
                what,
                "No found server counts as approved.",
                "Delete it to approve them anew.",
            ));
            Vec::new()
        });
        for entry in entries.iter_mut().filter(|entry| !entry.approved) {
            entry.approved = Approval::of(entry).is_some_and(|approval| {
                stored.iter().chain(self.granted.iter().flatten()).any(|known| *known == approval)
            });
        }
    }

    fn select(&mut self, config: &mut Config) {
        let Selection { names, added, .. } = &self.selection;
        let is_first_load = self.granted.is_none();
        let granted = self.granted.get_or_insert_default();
        if names.is_empty() {
            return;
        }
        for name in
            names.iter().filter(|name| is_first_load && !config.entries.iter().any(|entry| entry.name == **name))
        {
            config.errors.push(unknown_server(name, &config.entries));
        }
        config
            .entries
            .retain(|entry| names.contains(&entry.name) || added.contains(&entry.name) || entry.is_from_command_line());
        for entry in config.entries.iter_mut().filter(|entry| is_first_load && !entry.approved) {
            granted.extend(Approval::of(entry));
            entry.approved = true;
        }
    }

    /// Lets a found server start, now and later. If that cannot be stored, it still holds for this run.
    pub fn approve(&mut self, entry: &Entry) -> Result<(), Diagnosis> {
        self.store_approval(entry, true)
            .inspect_err(|_| self.granted.get_or_insert_default().extend(Approval::of(entry)))
    }

    /// Keeps `entry` approved once it has `file`, which the user has written through us.
    pub fn approve_with(&mut self, entry: &Entry, file: &super::ToolFile) -> Result<(), Diagnosis> {
        let tool_files = entry.tool_files.iter().filter(|old| old.path != file.path).chain([file]).cloned().collect();
        if entry.origin().scope == Scope::Project {
            self.approve(&Entry { tool_files, ..entry.clone() })
        } else {
            Ok(())
        }
    }

    pub fn revoke(&mut self, entry: &Entry) -> Result<(), Diagnosis> {
        self.granted
            .iter_mut()
            .for_each(|granted| granted.retain(|approval| Some(approval) != Approval::of(entry).as_ref()));
        self.store_approval(entry, false)
    }

    fn store_approval(&self, entry: &Entry, approved: bool) -> Result<(), Diagnosis> {
        self.store_approvals(
            Approval::of(entry).filter(|_| approved).into_iter().collect(),
            if approved { &[] } else { &entry.origins },
        )
    }

    pub(super) fn store_approvals(&self, new: Vec<Approval>, revoked: &[Origin]) -> Result<(), Diagnosis> {
        let path = self.places.trust_file();
        trust::store(&path, new, revoked)
            .map_err(|error| Diagnosis::new(format!("Cannot write {}: {error}", self.places.short(&path)), "", ""))
    }

    /// Where something new goes: the `-c` file if it is ours, else the project's if it exists, else the user's.
    pub fn destination(&self) -> Destination {
        let is_ours = |path: &&PathBuf| {
            self.last_good
                .get(*path)
                .map_or(path.extension().is_some_and(|extension| extension == "toml"), |source| source.is_ours)
        };
        let project = Some(self.places.project_file()).filter(|path| path.exists());
        self.destination_at(
            self.selection
                .file
                .as_ref()
                .filter(is_ours)
                .cloned()
                .or(project)
                .unwrap_or_else(|| self.places.user_file()),
        )
    }

    pub fn destination_at(&self, path: PathBuf) -> Destination {
        Destination { is_users: path == self.places.user_file(), shown: self.places.short(&path), path }
    }
}

fn switch_off(entries: &mut [Entry], switched: &[super::source::Switched]) {
    for entry in entries {
        let is_off =
            switched.iter().any(|list| list.names.contains(&entry.name) != list.only && !list.names.is_empty());
        entry.definition.iter_mut().for_each(|definition| definition.disabled |= is_off);
    }
}

pub(super) fn unknown_server(name: &str, entries: &[Entry]) -> Diagnosis {
    let names = || entries.iter().map(|entry| entry.name.as_str());
    let rivals: Vec<_> =
        entries.iter().filter(|entry| entry.origin().name == name).map(|entry| entry.name.as_str()).collect();
    let fix = match text::nearest(name, names()).first() {
        _ if !rivals.is_empty() => {
            return Diagnosis::new(
                format!("Several different servers are called {name}"),
                "",
                format!("Name one of: {}.", rivals.join(", ")),
            );
        }
        Some(meant) => format!("Did you mean {meant}?"),
        None if entries.is_empty() => String::new(),
        None => format!("One of: {}.", names().take(30).collect::<Vec<_>>().join(", ")),
    };
    Diagnosis::new(format!("There is no server {name}"), "", fix)
}

impl Config {
    pub fn entry(&self, name: &str) -> Result<&Entry, Diagnosis> {
        self.entries.iter().find(|entry| entry.name == name).ok_or_else(|| unknown_server(name, &self.entries))
    }

    /// Files come with the weightiest first. A found file must not rebind keys, such as the one that approves it.
    fn add_look(&mut self, look: Look, is_trusted: bool) {
        self.look.theme = self.look.theme.take().or(look.theme);
        match look.keys.first() {
            Some(first) if !is_trusted => {
                let what = format!("{}: a project's keys are ignored", first.place);
                self.warnings.push(Diagnosis::new(what, "", "Put [keys] in your own file, or give this one with -c."));
            }
            _ => {
                let is_new =
                    |key: &super::Setting<(String, _)>| self.look.keys.iter().all(|set| set.value.0 != key.value.0);
                let new: Vec<_> = look.keys.into_iter().filter(is_new).collect();
                self.look.keys.extend(new);
            }
        }
    }
}
