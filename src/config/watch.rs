//! Noticing that a file has changed, without polling.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use parking_lot::Mutex;
use tokio::sync::Notify;

/// An editor may empty a file before it writes it.
const QUIET: Duration = Duration::from_millis(150);

pub struct Watcher {
    inner: RecommendedWatcher,
    folders: HashSet<PathBuf>,
    files: Arc<Mutex<Vec<PathBuf>>>,
    touched: Arc<Notify>,
    is_pending: bool,
}

impl Watcher {
    pub fn new() -> notify::Result<Watcher> {
        let (files, touched) = (Arc::new(Mutex::new(Vec::<PathBuf>::new())), Arc::new(Notify::new()));
        let handler = {
            let (files, touched) = (files.clone(), touched.clone());
            move |event: notify::Result<notify::Event>| {
                let concerns = |path: &PathBuf| files.lock().iter().any(|file| file.starts_with(path));
                if event.is_ok_and(|event| event.need_rescan() || event.paths.iter().any(concerns)) {
                    touched.notify_one();
                }
            }
        };
        let inner = RecommendedWatcher::new(handler, notify::Config::default().with_event_kinds(EventKindMask::CORE))?;
        Ok(Watcher { inner, folders: HashSet::new(), files, touched, is_pending: false })
    }

    /// Watches the files' folders, since editors save by renaming. For a missing folder, the nearest that exists.
    pub fn watch(&mut self, files: &[PathBuf]) {
        let files: Vec<_> =
            files.iter().flat_map(|file| [Some(file.clone()), file.canonicalize().ok()]).flatten().collect();
        let folders: HashSet<_> = files
            .iter()
            .filter_map(|file| file.ancestors().skip(1).find(|folder| folder.is_dir()))
            .map(Path::to_path_buf)
            .collect();
        *self.files.lock() = files;
        for gone in self.folders.difference(&folders) {
            let _ = self.inner.unwatch(gone);
        }
        for new in folders.difference(&self.folders) {
            let _ = self.inner.watch(new, RecursiveMode::NonRecursive);
            // It may have changed between being read and being watched.
            self.is_pending = true;
        }
        self.folders = folders;
    }

    /// Waits for a change and then for quiet. A change is not lost if this is dropped meanwhile.
    pub async fn changed(&mut self) {
        if !self.is_pending {
            self.touched.notified().await;
            self.is_pending = true;
        }
        while tokio::time::timeout(QUIET, self.touched.notified()).await.is_ok() {}
        self.is_pending = false;
    }
}
