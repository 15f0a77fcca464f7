//! `--wire FILE`.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use super::{Exit, Fault};
use crate::monitor::Monitor;
use crate::wire;

pub struct WireFile {
    path: PathBuf,
    file: File,
}

fn fault(path: &Path, error: &io::Error) -> Fault {
    Fault::usage(format!("Cannot write {}: {error}", path.display()), "")
}

impl WireFile {
    /// Not emptied yet: a run that is refused must not cost an earlier recording.
    pub fn open(path: Option<&Path>) -> Result<Option<WireFile>, Fault> {
        let open = |path: &Path| {
            let file = crate::files::private().create(true).truncate(false).open(path);
            Ok(WireFile { path: path.into(), file: file.map_err(|error| fault(path, &error))? })
        };
        path.map(open).transpose()
    }

    pub fn emptied(self) -> Result<File, Fault> {
        let emptying =
            self.file.metadata().and_then(|found| if found.is_file() { self.file.set_len(0) } else { Ok(()) });
        emptying.map(|()| self.file).map_err(|error| fault(&self.path, &error))
    }

    pub fn save(self, monitor: &Monitor) -> Result<(), Fault> {
        let (path, exchanges) = (self.path.clone(), monitor.wire.lock().iter().cloned().collect::<Vec<_>>());
        let written = self.emptied().and_then(|file| {
            wire::write_json_lines(&exchanges, &monitor.secrets(), usize::MAX, &mut BufWriter::new(file))
                .map_err(|error| fault(&path, &error))
        });
        written.map_err(|fault| Fault { exit: Exit::Refused as u8, ..fault })
    }
}
