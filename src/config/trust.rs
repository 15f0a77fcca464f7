//! Which found servers the user has approved, each in the exact form that they saw.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Entry, Origin, VERSION};
use crate::catalog::Variation;
use crate::{files, text};

/// Kept for one entry, newest first. An entry in a file that all projects share has a form in each.
const FORMS: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Approval {
    file: PathBuf,
    server: String,
    fingerprint: String,
}

impl Approval {
    /// For a project's variation of a tool that is not its own. The URN stands in the server's place.
    pub fn of_variation(file: &Path, urn: &str, variation: &Variation) -> Approval {
        Approval { file: file.into(), server: urn.into(), fingerprint: digest(&variation.fields().into()) }
    }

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
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    Ok(files::parse_versioned::<Stored>(text.as_bytes(), VERSION)?.approved)
}

pub fn read(path: &Path) -> io::Result<Vec<Approval>> {
    match files::read_found(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        text => parse(&text?),
    }
}

pub fn digest(value: &serde_json::Value) -> String {
    Sha256::digest(value.to_string()).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Stores `new`, and drops whatever was stored for `revoked`.
pub fn store(path: &Path, new: Vec<Approval>, revoked: &[Origin]) -> io::Result<()> {
    files::update(path, true, |old| {
        let mut all = parse(&text::decode(old)?)?;
        all.retain(|old| {
            !revoked.iter().any(|origin| origin.file.as_ref() == Some(&old.file) && origin.name == old.server)
        });
        let (mut seen, mut forms) = (HashSet::new(), HashMap::new());
        let is_kept = |approval: &&Approval| {
            let count = forms.entry((approval.file.clone(), approval.server.clone())).or_insert(0);
            let is_new = seen.insert((*approval).clone());
            *count += usize::from(is_new);
            is_new && *count <= FORMS
        };
        let approved = new.iter().chain(&all).filter(is_kept).cloned().collect();
        Ok(serde_json::to_vec_pretty(&Stored { version: VERSION, approved })?)
    })
}
