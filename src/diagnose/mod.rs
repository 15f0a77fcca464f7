//! From evidence to what happened, why, and what to try.

pub mod bridge;
mod failure;
mod problems;

pub use failure::{Failure, RpcError, Snag};
pub use problems::{Breach, Problem, Problems};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Diagnosis {
    pub what: String,
    pub why: String,
    pub fix: String,
    /// The server's own words: a stderr tail, an HTTP body, an error object.
    pub evidence: String,
}

impl Diagnosis {
    pub fn new(what: impl Into<String>, why: impl Into<String>, fix: impl Into<String>) -> Diagnosis {
        Diagnosis { what: what.into(), why: why.into(), fix: fix.into(), evidence: String::new() }
    }

    /// The same, said of `subject`.
    pub fn about(self, subject: impl std::fmt::Display) -> Diagnosis {
        Diagnosis { what: format!("{subject}: {}", self.what), ..self }
    }

    pub fn with_evidence(self, evidence: impl Into<String>) -> Diagnosis {
        Diagnosis { evidence: evidence.into(), ..self }
    }

    /// The labelled parts that follow `what`, without the empty ones.
    pub fn explanation(&self) -> impl Iterator<Item = (&'static str, &str)> {
        [("Why", self.why.as_str()), ("Try", self.fix.as_str())].into_iter().filter(|(_, text)| !text.is_empty())
    }
}
