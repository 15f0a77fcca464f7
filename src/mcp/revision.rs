//! The protocol revisions that we speak: a known set, not sortable dates.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Revision(&'static str);

impl Revision {
    pub const MODERN: Revision = Revision("2026-07-28");
    pub const NEWEST_LEGACY: Revision = Revision("2025-11-25");
    /// The only revision with batches.
    pub const BATCHING: Revision = Revision("2025-03-26");
    pub const OLDEST: Revision = Revision("2024-11-05");
    /// These are no revisions of MCP, and cannot be pinned: they say how another kind of source is spoken to.
    pub const PLAIN: Revision = Revision("JSON-RPC");
    pub const REST: Revision = Revision("REST");
    pub const OPENAPI: Revision = Revision("OpenAPI");
    pub const CUSTOM: Revision = Revision("custom");
    pub const ALL: [Revision; 5] =
        [Self::MODERN, Self::NEWEST_LEGACY, Revision("2025-06-18"), Self::BATCHING, Self::OLDEST];

    pub fn as_str(self) -> &'static str {
        self.0
    }

    pub fn is_modern(self) -> bool {
        self == Self::MODERN
    }

    pub fn all_names() -> String {
        Self::ALL.map(Revision::as_str).join(", ")
    }
}

impl FromStr for Revision {
    type Err = String;

    fn from_str(text: &str) -> Result<Revision, String> {
        let known = Self::ALL.into_iter().find(|revision| revision.0 == text);
        known.ok_or_else(|| format!("the known revisions are {}", Self::all_names()))
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.0)
    }
}
