//! A server's source files, for `--watch`: all below some paths but what is hidden, ignored by git, or not source.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::SystemTime;

use ignore::WalkBuilder;

use super::Watcher;
use crate::limits;

const NOT_SOURCE_FOLDERS: [&str; 4] = ["node_modules", "__pycache__", "target", "venv"];
/// What editors and running servers write. A restart for a server's own log would never end.
const NOT_SOURCE_ENDINGS: [&str; 14] = [
    "~", "#", ".swp", ".tmp", ".bak", ".pyc", ".log", ".pid", ".db", ".sqlite", ".sqlite3", "-wal", "-shm", "-journal",
];

pub struct Sources {
    roots: Vec<PathBuf>,
    watcher: Watcher,
    stamps: HashMap<PathBuf, (Option<SystemTime>, u64)>,
}

impl Sources {
    pub fn watch(roots: &[PathBuf]) -> Result<Sources, String> {
        let real = |root: &PathBuf| {
            let found = root.metadata().and_then(|_| std::path::absolute(root));
            found.map_err(|error| format!("Cannot watch {}: {error}", root.display()))
        };
        let roots = roots.iter().map(real).collect::<Result<_, _>>()?;
        let watcher = Watcher::new().map_err(|error| format!("Cannot watch for changes: {error}"))?;
        let mut sources = Sources { roots, watcher, stamps: HashMap::new() };
        sources.survey().map(|_| sources)
    }

    /// Gives the files that are new, changed or gone since the last time.
    fn survey(&mut self) -> Result<Vec<PathBuf>, String> {
        let is_source = |entry: &ignore::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            !NOT_SOURCE_FOLDERS.contains(&&*name) && !NOT_SOURCE_ENDINGS.iter().any(|ending| name.ends_with(ending))
        };
        // A root that is itself ignored, such as dist/, was named on purpose.
        let walk = |root| WalkBuilder::new(root).parents(false).require_git(false).filter_entry(is_source).build();
        let (mut stamps, mut folders) = (HashMap::new(), Vec::new());
        for (count, entry) in self.roots.iter().flat_map(walk).flatten().enumerate() {
            match entry.path().metadata() {
                _ if count >= limits::WATCHED_FILES => {
                    return Err(format!("--watch takes up to {} files; name a smaller folder", limits::WATCHED_FILES));
                }
                Ok(found) if found.is_dir() => folders.push(entry.into_path()),
                Ok(found) => _ = stamps.insert(entry.into_path(), (found.modified().ok(), found.len())),
                Err(_) => {}
            }
        }
        self.watcher.watch(&self.roots, &folders).map_err(|error| format!("Cannot watch for changes: {error}"))?;
        let old = std::mem::replace(&mut self.stamps, stamps);
        let gone = old.keys().filter(|file| !self.stamps.contains_key(*file));
        let touched = self.stamps.iter().filter(|(file, stamp)| old.get(*file) != Some(stamp)).map(|(file, _)| file);
        let mut changed: Vec<_> = touched.chain(gone).cloned().collect();
        changed.sort();
        Ok(changed)
    }

    pub async fn changed(&mut self) -> Result<Vec<PathBuf>, String> {
        loop {
            self.watcher.changed().await;
            let changed = tokio::task::block_in_place(|| self.survey())?;
            if !changed.is_empty() {
                return Ok(changed);
            }
        }
    }
}
