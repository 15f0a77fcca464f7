//! Standing between a host and a stdio server: passing everything on, recording it, and showing such recordings.

mod following;
mod recorder;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

pub use following::{Following, Recorded, play_file};
pub use recorder::Recorder;

use crate::diagnose::Failure;
use crate::transport::{Launch, command_of};
pub use crate::unix::relay::{Stream, end_like};

pub async fn relay(launch: &Launch, intake: &recorder::Intake) -> Result<std::process::ExitStatus, Failure> {
    let intake = intake.clone();
    let relaying = crate::unix::relay::relay(command_of(launch)?, move |stream, chunk| intake.observe(stream, chunk));
    relaying.await.map_err(|error| Failure::spawning(launch, &error))
}

fn folder(data_folder: &Path) -> PathBuf {
    data_folder.join("taps")
}

/// Marks a recording that is made with the history off, and is there only to be watched.
const PASSING: &str = ".passing.jsonl";

/// Deletes the oldest recordings past the limit, and passing ones that a killed tap has left.
fn sweep(data_folder: &Path) {
    for (newer, path) in recordings(data_folder).into_iter().rev().enumerate() {
        let is_due = newer >= crate::limits::TAP_FILES || path.to_string_lossy().ends_with(PASSING);
        if is_due && File::open(&path).is_ok_and(|file| !is_being_written(&file)) {
            let _ = fs::remove_file(path);
        }
    }
}

/// The oldest first.
pub fn recordings(data_folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder(data_folder)).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> = entries.filter(|path| path.extension().is_some_and(|ending| ending == "jsonl")).collect();
    files.sort();
    files
}

/// A tap holds a lock on its file for as long as it writes to it.
fn is_being_written(recording: &File) -> bool {
    recording.try_lock_shared().is_err()
}

/// Gives the number of recordings erased.
pub fn erase_recordings(data_folder: &Path) -> io::Result<usize> {
    let all = recordings(data_folder);
    // Emptied first, since a running tap keeps its file alive.
    all.iter().try_for_each(|path| File::create(path).and_then(|_| fs::remove_file(path))).map(|()| all.len())
}
