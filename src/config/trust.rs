//! Which found servers the user has approved, each in the exact form that they saw.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Entry, VERSION};
use crate::{files, text};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    file: PathBuf,
    server: String,
    fingerprint: String,
}

impl Approval {
    pub fn of(entry: &Entry) -> Option<Approval> {
        Some(Approval {
            file: entry.origin().file.clone()?,
            server: entry.origin().name.clone(),
            fingerprint: entry.fingerprint()?,
        })
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    version: u64,
    approved: Vec<Approval>,
}

fn parse(text: &str) -> io::Result<Vec<Approval>> {
    let stored: serde_json::Value =
        if text.trim().is_empty() { return Ok(Vec::new()) } else { serde_json::from_str(text)? };
    if stored["version"].as_u64() > Some(VERSION) {
        return Err(io::Error::other("a newer mcp-loupe wrote it"));
    }
    Ok(serde_json::from_value::<Stored>(stored)?.approved)
}

pub fn read(path: &Path) -> io::Result<Vec<Approval>> {
    match files::read_found(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        text => parse(&text?),
    }
}

/// Replaces what is stored for the entry by an approval, or by none.
pub fn store(path: &Path, entry: &Entry, approved: bool) -> io::Result<()> {
    files::update(path, true, |old| {
        let mut all = parse(&text::decode(old)?)?;
        all.retain(|other| {
            !entry.origins.iter().any(|origin| origin.file.as_ref() == Some(&other.file) && origin.name == other.server)
        });
        all.extend(Approval::of(entry).filter(|_| approved));
        Ok(serde_json::to_vec_pretty(&Stored { version: VERSION, approved: all })?)
    })
}
