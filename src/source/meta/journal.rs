//! The runs whose end has not been seen, one file each, so that a run keeps its key through a timeout or a crash.
//!
//! It is apart from the history, which may be off or cleared. A file holds no argument, only a digest of them.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::diagnose::{Diagnosis, Failure};
use crate::json::{self, Index, Json, Type};
use crate::{config, files};

const VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    version: u32,
    pub key: String,
    pub tool: String,
    pub mode: String,
    pub began: String,
    /// As JSON, once the gateway has named it.
    pub job: Option<String>,
}

impl Run {
    pub fn new(tool: &str, mode: &str) -> io::Result<Run> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
        // A version 4 UUID, which also fits where any string would.
        (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x40, bytes[8] & 0x3f | 0x80);
        let hex = format!("{:032x}", u128::from_be_bytes(bytes));
        let key = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-");
        let began = jiff::Timestamp::now().strftime("%FT%TZ").to_string();
        Ok(Run { version: VERSION, key, tool: tool.into(), mode: mode.into(), began, job: None })
    }
}

pub struct Journal {
    folder: PathBuf,
    /// Tells this gateway and workspace from others.
    place: String,
}

/// The file of one logical run: this operation, with this input, at this gateway.
#[derive(Clone)]
pub struct Page(PathBuf);

impl Journal {
    pub fn new(data_folder: &Path, place: String) -> Journal {
        Journal { folder: data_folder.join("journal"), place }
    }

    pub fn page(&self, tool: &str, input: &str) -> Page {
        // 9 and 9.0 are one number.
        let is_whole = |value: &Json| {
            value.kind() == Type::Number
                && value
                    .raw_text()
                    .split_once('.')
                    .is_some_and(|(_, fraction)| fraction.bytes().all(|digit| digit == b'0'))
        };
        let plain = |input: Index| {
            let numbers = (0..).map_while(|id| input.node(id)).filter(is_whole);
            Index::parse(input.spliced(
                numbers.map(|number| (number, number.raw_text().trim_end_matches('0').trim_end_matches('.').into())),
            ))
        };
        let sorted = Index::parse(input.to_owned())
            .and_then(plain)
            .map_or_else(|_| input.into(), |input| json::sorted(input.root()));
        Page(self.folder.join(format!("{}.json", config::digest(&serde_json::json!([self.place, tool, sorted])))))
    }
}

fn parse(bytes: &[u8]) -> io::Result<Run> {
    files::parse_versioned(bytes, VERSION)
}

impl Page {
    pub fn read(&self) -> Option<Run> {
        parse(&std::fs::read(&self.0).ok()?).ok()
    }

    /// Gives the unfinished run, or else `new`. Either is on the disk before this returns.
    pub async fn begin(
        &self,
        new: impl FnOnce() -> io::Result<Run> + Send + 'static,
        as_new: bool,
    ) -> Result<(Run, bool), Failure> {
        let path = self.0.clone();
        let writing = tokio::task::spawn_blocking(move || {
            let mut begun = None;
            files::update(&path, true, |old| {
                let is_resumed = !old.is_empty() && !as_new;
                let run = if is_resumed { parse(old) } else { new() }?;
                Ok::<_, io::Error>(serde_json::to_vec(&begun.insert((run, is_resumed)).0)?)
            })?;
            begun.ok_or_else(|| io::Error::other("nothing was written"))
        });
        writing.await.unwrap_or_else(|error| Err(error.into())).map_err(|error| {
            let why = format!(
                "{}: {error}. Without its key on record, a run could not be told from a second one.",
                self.0.display()
            );
            let fix = "Check the folder and its disk. If only this file is damaged, run the call as new.";
            Failure::config(Diagnosis::new("The journal cannot be kept, so nothing was run", why, fix))
        })
    }

    /// Notes the run's job, or with `has_ended` forgets the run. If this fails, its key is only sent once more.
    pub async fn settle(&self, run: &Run, has_ended: bool) {
        let (page, run) = (self.clone(), run.clone());
        let writing = move || {
            let turn = std::fs::File::open(page.0.parent()?).ok()?;
            turn.lock().ok()?;
            // Meanwhile another copy may have ended it, or begun a new one.
            page.read().filter(|current| current.key == run.key)?;
            match has_ended {
                true => std::fs::remove_file(&page.0).ok(),
                false => files::replace(&page.0, &serde_json::to_vec(&run).ok()?, None, true).ok(),
            }
        };
        let _ = tokio::task::spawn_blocking(writing).await;
    }
}
