//! Noticing that a file has changed, without polling.

mod sources;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::timeout;

pub use sources::Sources;

/// An editor may empty a file before it writes it.
const QUIET_AFTER_EDIT: Duration = Duration::from_millis(150);
/// The system merges like events that wait, so a large file such as the history does not wake us for each page.
const PAUSE_ON_REPEAT: Duration = Duration::from_millis(2);
/// A file that never rests is reported after this many times the quiet.
const LONGEST_UNREST: u32 = 10;

#[derive(Default)]
struct Wanted {
    /// With the folders on the way to each.
    paths: HashSet<PathBuf>,
    /// Anything in these counts.
    folders: HashSet<PathBuf>,
}

pub struct Watcher {
    inner: RecommendedWatcher,
    watched: HashSet<PathBuf>,
    wanted: Arc<Mutex<Wanted>>,
    touched: Arc<Notify>,
    is_pending: bool,
    pub quiet: Duration,
}

impl Watcher {
    pub fn new() -> notify::Result<Watcher> {
        let (wanted, touched) = (Arc::new(Mutex::new(Wanted::default())), Arc::new(Notify::new()));
        let handler = {
            let (wanted, touched) = (wanted.clone(), touched.clone());
            let mut last_paths = Vec::new();
            move |event: notify::Result<notify::Event>| {
                let Ok(event) = event else { return };
                if event.paths == std::mem::replace(&mut last_paths, event.paths.clone()) {
                    std::thread::sleep(PAUSE_ON_REPEAT);
                }
                let wanted = wanted.lock();
                let concerns = |path: &PathBuf| {
                    wanted.paths.contains(path) || path.parent().is_some_and(|folder| wanted.folders.contains(folder))
                };
                if event.need_rescan() || event.paths.iter().any(concerns) {
                    touched.notify_one();
                }
            }
        };
        let inner = RecommendedWatcher::new(handler, notify::Config::default().with_event_kinds(EventKindMask::CORE))?;
        Ok(Watcher { inner, watched: HashSet::new(), wanted, touched, is_pending: false, quiet: QUIET_AFTER_EDIT })
    }

    /// Watches `folders`, and those of `files`, since editors save by renaming. For a missing one, the nearest that
    /// exists. What can be watched is, even if this fails.
    pub fn watch(&mut self, files: &[PathBuf], folders: &[PathBuf]) -> notify::Result<()> {
        let with_real = |paths: &[PathBuf]| -> HashSet<_> {
            paths.iter().flat_map(|path| [Some(path.clone()), path.canonicalize().ok()]).flatten().collect()
        };
        let (files, folders) = (with_real(files), with_real(folders));
        let holders = files.iter().filter_map(|file| file.parent()).chain(folders.iter().map(PathBuf::as_path));
        let watched: HashSet<_> = holders
            .filter_map(|folder| folder.ancestors().find(|above| above.is_dir()))
            .map(Path::to_path_buf)
            .collect();
        let paths = files.iter().chain(&folders).flat_map(|path| path.ancestors()).map(Path::to_path_buf).collect();
        *self.wanted.lock() = Wanted { paths, folders };
        for gone in self.watched.difference(&watched) {
            let _ = self.inner.unwatch(gone);
        }
        // A file may have changed between being read and being watched.
        self.is_pending |= !watched.is_subset(&self.watched);
        self.watched = watched;
        // All of them, as a folder that was deleted and made anew has lost its watch.
        let outcomes = self.watched.iter().map(|folder| self.inner.watch(folder, RecursiveMode::NonRecursive));
        let errors: Vec<_> = outcomes.filter_map(Result::err).collect();
        errors.into_iter().find(|error| matches!(error.kind, notify::ErrorKind::MaxFilesWatch)).map_or(Ok(()), Err)
    }

    /// Waits for a change and then for quiet. A change is not lost if this is dropped meanwhile.
    pub async fn changed(&mut self) {
        if !self.is_pending {
            self.touched.notified().await;
            self.is_pending = true;
        }
        // Not a second timer, which would wake the runtime once more even after it has been dropped.
        let latest = Instant::now() + self.quiet * LONGEST_UNREST;
        while timeout(self.quiet, self.touched.notified()).await.is_ok() && Instant::now() < latest {}
        self.is_pending = false;
    }
}
