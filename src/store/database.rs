//! The file itself: opening, migrating, erasing, and what its failures mean.

use std::fs::{self, File};
use std::io;

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use crate::diagnose::Diagnosis;
use crate::files;

/// The step at position n leads from schema version n to n + 1. A step that has been released never changes.
const MIGRATIONS: [&str; 1] = [include_str!("schema/1.sql")];
pub(super) const PATIENCE: Duration = Duration::from_secs(3);
const LONGEST_LOG: u64 = 8 << 20;
/// The next run reads the whole write-ahead log as it starts.
const LONGEST_LOG_BETWEEN_RUNS: u64 = 512 << 10;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    File(#[from] io::Error),
    #[error("its schema version {0} is newer than this mcp-loupe, which reads version {known}", known = MIGRATIONS.len())]
    Newer(u32),
    #[error("another program is reading it")]
    InUse,
    #[error("it is empty, but its write-ahead log is not")]
    Emptied,
    /// What was asked cannot be done; nothing is wrong with the file.
    #[error("{0}")]
    Refused(String),
}

impl StoreError {
    fn code(&self) -> Option<ErrorCode> {
        if let StoreError::Sqlite(error) = self { error.sqlite_error_code() } else { None }
    }

    pub(super) fn is_locked(&self) -> bool {
        matches!(self, StoreError::InUse)
            || matches!(self.code(), Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked))
    }

    pub(super) fn is_damage(&self) -> bool {
        matches!(self, StoreError::Emptied)
            || matches!(self.code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
    }
}

pub struct Database {
    folder: PathBuf,
    pub(super) path: PathBuf,
    /// With the file's inode, or with none for the empty stand-in that is read while there is no file.
    open: Option<(Connection, Option<u64>)>,
    /// Roughly what we have added to the write-ahead log since it was last folded into the file.
    pub(super) logged: u64,
}

impl Database {
    pub fn at(folder: &Path) -> Database {
        Database { folder: folder.into(), path: folder.join("history.db"), open: None, logged: 0 }
    }

    pub(super) fn change_marker(folder: &Path) -> PathBuf {
        folder.join("history.changed")
    }

    /// Writes to the database are no use as a signal: they are seen before they are committed.
    pub(super) fn mark_changed(&self) {
        let marker = files::private().create(true).truncate(false).open(Database::change_marker(&self.folder));
        let _ = marker.and_then(|marker: File| marker.set_modified(SystemTime::now()));
    }

    fn beside(&self, ending: &str) -> PathBuf {
        self.folder.join(format!("history.db{ending}"))
    }

    pub(super) fn prepare(&mut self) {
        // What fails here fails again, and is reported, when a call is stored.
        let _ = self.connect(true, Duration::ZERO);
    }

    /// For work that must not make the file if there is none.
    pub(super) fn existing(&mut self) -> Result<&mut Connection, StoreError> {
        self.connect(false, PATIENCE)
    }

    pub(super) fn connect(&mut self, create: bool, patience: Duration) -> Result<&mut Connection, StoreError> {
        let has_log = self.open.is_none() && self.beside("-wal").metadata().is_ok_and(|log| log.len() > 0);
        let inode = match self.path.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => create.then(|| self.create()).transpose()?,
            // SQLite would delete the log, with the calls that are still in it.
            Ok(found) if found.len() == 0 && has_log => return Err(StoreError::Emptied),
            found => Some(crate::unix::files::identity(&found?)),
        };
        // The file may have been deleted or replaced under us.
        let connection = match self.open.take().filter(|(_, opened)| *opened == inode) {
            Some((connection, _)) => connection,
            None if inode.is_some() => {
                let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
                set_up(Connection::open_with_flags(&self.path, flags)?, patience, &MIGRATIONS)?
            }
            None => set_up(Connection::open_in_memory()?, patience, &MIGRATIONS)?,
        };
        connection.busy_timeout(patience)?;
        // A newer program may have migrated it meanwhile.
        version(&connection, &MIGRATIONS)?;
        Ok(&mut self.open.insert((connection, inode)).0)
    }

    /// SQLite would make it readable by all. Its other files take this one's permissions.
    fn create(&self) -> io::Result<u64> {
        files::private_folder(&self.folder)?;
        match files::private().create_new(true).open(&self.path) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
            _ => Ok(crate::unix::files::identity(&self.path.metadata()?)),
        }
    }

    pub(super) fn shrink_log(&mut self) {
        if self.logged > LONGEST_LOG {
            let _ = self.fold_log("PASSIVE", Duration::ZERO);
        }
    }

    pub(super) fn shrink_log_for_next_run(&mut self) {
        if self.beside("-wal").metadata().is_ok_and(|log| log.len() > LONGEST_LOG_BETWEEN_RUNS) {
            let _ = self.fold_log("TRUNCATE", Duration::ZERO);
        }
    }

    fn fold_log(&mut self, mode: &str, patience: Duration) -> Result<(), StoreError> {
        self.logged = 0;
        let checkpoint = format!("PRAGMA wal_checkpoint({mode})");
        let was_blocked = self.connect(false, patience)?.query_row(&checkpoint, [], |row| row.get(0))?;
        if was_blocked { Err(StoreError::InUse) } else { Ok(()) }
    }

    /// Leaves no trace of deleted rows: they are overwritten in the file, but the log still holds their old pages.
    pub(super) fn erase_deleted(&mut self) -> Result<(), StoreError> {
        self.existing()?.execute_batch("VACUUM")?;
        self.fold_log("TRUNCATE", PATIENCE)
    }

    pub(super) fn delete_files(&mut self) -> io::Result<()> {
        self.open = None;
        let files = ["-wal", "-shm", ""].map(|ending| self.beside(ending));
        files.iter().filter(|file| file.exists()).try_for_each(fs::remove_file)
    }

    pub fn explain(&self, error: &StoreError) -> Diagnosis {
        let (state, fix) = match error {
            StoreError::Refused(why) => return Diagnosis::new(why, "", ""),
            StoreError::Newer(_) => ("is too new", "Update mcp-loupe. The file is left as it is."),
            _ if error.is_locked() => ("is locked", "Close the other program that has it open."),
            _ if error.is_damage() => {
                ("is damaged", "Move history.db* away to keep it, or run mcp-loupe history clear to start anew.")
            }
            _ if error.code() == Some(ErrorCode::DiskFull) => ("is on a full disk", "Free some space."),
            _ => ("cannot be used", "Check the file and its disk, or switch the history off with --no-history."),
        };
        Diagnosis::new(format!("The history {state}"), format!("{}: {error}.", self.path.display()), fix)
    }
}

fn version(connection: &Connection, migrations: &[&str]) -> Result<usize, StoreError> {
    let version: u32 = connection.prepare_cached("PRAGMA user_version")?.query_row([], |row| row.get(0))?;
    Some(version as usize).filter(|version| *version <= migrations.len()).ok_or(StoreError::Newer(version))
}

fn set_up(mut connection: Connection, patience: Duration, migrations: &[&str]) -> Result<Connection, StoreError> {
    connection.busy_timeout(patience)?;
    // Folding the log waits for the disk, so it is done between calls, and never by a commit or a close.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.execute_batch(
        "PRAGMA wal_autocheckpoint = 0; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = FAST;
         PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 16000000",
    )?;
    if version(&connection, migrations)? < migrations.len() {
        connection.execute_batch("PRAGMA journal_mode = WAL")?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Read again, since another copy may have been quicker.
        migrations[version(&transaction, migrations)?..].iter().try_for_each(|step| transaction.execute_batch(step))?;
        transaction.pragma_update(None, "user_version", migrations.len() as u32)?;
        transaction.commit()?;
    }
    Ok(connection)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_migration_keeps_the_rows_and_a_failed_one_changes_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let open = |steps: &[&str]| set_up(Connection::open(folder.path().join("db")).unwrap(), PATIENCE, steps);
        let (first, second) = ("CREATE TABLE t (a); INSERT INTO t VALUES (1)", "ALTER TABLE t ADD b DEFAULT 2");
        open(&[first]).unwrap();
        assert!(open(&[first, second, "not SQL"]).is_err());
        assert_eq!(version(&open(&[first]).unwrap(), &[first]).unwrap(), 1);

        let sum = open(&[first, second]).unwrap().query_row("SELECT sum(a + b) FROM t", [], |row| row.get::<_, u8>(0));
        assert_eq!(sum.unwrap(), 3);
        assert!(matches!(open(&[first]), Err(StoreError::Newer(2))));
    }
}
