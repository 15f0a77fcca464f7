//! Reading and writing files.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

pub use crate::unix::files::private;
use crate::unix::files::{create_folders, for_new_file};
use crate::{limits, text};

pub fn private_folder(path: &Path) -> io::Result<()> {
    create_folders(path, true)
}

/// A file name that nothing in `folder` has. `stem` may be a server's text, and cannot steer where the file goes.
pub fn unused_name(folder: &Path, stem: &str, extension: &str) -> String {
    let stem = Some(text::slug(&text::excerpt(stem, 60))).filter(|stem| !stem.is_empty()).unwrap_or("mcp-loupe".into());
    let mut names = text::numberings("-").map(|number| format!("{stem}{number}.{extension}"));
    names.find(|name| folder.join(name).symlink_metadata().is_err()).unwrap_or_default()
}

pub fn write_new(path: &Path, bytes: &[u8]) -> io::Result<()> {
    private().create_new(true).open(path)?.write_all(bytes)
}

pub fn read_text(source: impl Read, limit: usize) -> io::Result<String> {
    let mut bytes = Vec::new();
    if source.take(limit as u64 + 1).read_to_end(&mut bytes)? > limit {
        return Err(io::Error::other(format!("it is over the limit of {} MiB", limit >> 20)));
    }
    text::decode(&bytes)
}

/// Reads a file that nobody named, and that must therefore not be a pipe to wait on.
pub fn read_found(path: &Path) -> io::Result<String> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    read_text(File::open(path)?, limits::CONFIG_BYTES)
}

/// One of our own JSON files. Its `version` is read first, since a newer one may have another shape.
pub fn parse_versioned<T: DeserializeOwned>(json: &[u8], newest: impl Into<u64>) -> io::Result<T> {
    // The parser's own words could quote a token.
    let damaged = |_| io::Error::other("it is damaged");
    let stored: serde_json::Value = serde_json::from_slice(json).map_err(damaged)?;
    if stored["version"].as_u64() > Some(newest.into()) {
        return Err(io::Error::other("a newer mcp-loupe wrote it"));
    }
    serde_json::from_value(stored).map_err(damaged)
}

/// A leading `~/` stands for the home folder.
pub fn expand_home(path: &str) -> PathBuf {
    let in_home = if path == "~" { Some("") } else { path.strip_prefix("~/") };
    in_home.zip(std::env::home_dir()).map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}

/// Replaces a file with what `change` makes of its bytes (none if it is missing). Copies of this program take turns,
/// and a reader or a crash sees the old file or the new one. A link stays a link.
pub fn update<E: From<io::Error>>(
    path: &Path,
    private: bool,
    change: impl FnOnce(&[u8]) -> Result<Vec<u8>, E>,
) -> Result<(), E> {
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    create_folders(folder, private)?;
    // The folder, because the file itself is replaced, and a lock file would litter the project.
    let turn = File::open(folder)?;
    turn.lock()?;
    let (old, permissions) = match path.metadata() {
        Ok(metadata) if !metadata.is_file() => return Err(io::Error::other("it is not a regular file").into()),
        Ok(metadata) if metadata.permissions().readonly() => return Err(io::Error::other("it is read-only").into()),
        Ok(metadata) => (fs::read(&path)?, Some(metadata.permissions()).filter(|_| !private)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => (Vec::new(), None),
        Err(error) => return Err(error.into()),
    };
    Ok(replace(&path, &change(&old)?, permissions, private)?)
}

/// Puts `bytes` in the file's place in one step, which has reached the disk when this returns.
pub fn replace(path: &Path, bytes: &[u8], permissions: Option<Permissions>, private: bool) -> io::Result<()> {
    let (folder, usual) = (path.parent().unwrap_or(path), for_new_file(private));
    let mut file = tempfile::Builder::new()
        .prefix(".mcp-loupe-")
        .permissions(permissions.clone().unwrap_or(usual))
        .tempfile_in(folder)?;
    permissions.into_iter().try_for_each(|permissions| file.as_file().set_permissions(permissions))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path).map_err(|failure| failure.error)?;
    // Not every file system can sync a folder.
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}
