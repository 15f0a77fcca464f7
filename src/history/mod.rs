//! A call as the history keeps it, and what is done with one: finding, repeating and comparing. `store` holds them.

mod record;
mod search;
mod target;
mod withholding;

use std::time::Duration;

pub use record::{Finished, Record};
pub use search::{Filter, List};
pub use target::{Target, Whence};
pub use withholding::{Withheld, Withholding};

use crate::diagnose::Failure;
use crate::mcp::ToolResult;
use crate::styled::Tone;

pub type CallId = i64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Ok,
    /// A gateway has answered with data that is cached or stale.
    NotCurrent,
    ToolError,
    RpcError,
    /// No answer came.
    Failed,
    Cancelled,
}

impl Status {
    pub fn of(result: &Result<ToolResult, Failure>) -> Status {
        match result {
            Ok(result) if result.is_error => Status::ToolError,
            Ok(result) if result.remarks.caveat.is_some() => Status::NotCurrent,
            Ok(_) => Status::Ok,
            Err(failure) => match failure.cause() {
                Failure::Rpc(_) => Status::RpcError,
                Failure::Cancelled => Status::Cancelled,
                _ => Status::Failed,
            },
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Status::Ok => "ok",
            Status::NotCurrent => "not-current",
            Status::ToolError => "tool-error",
            Status::RpcError => "rpc-error",
            Status::Failed => "failed",
            Status::Cancelled => "cancelled",
        }
    }

    pub fn named(name: &str) -> Status {
        let answered = [Status::Ok, Status::NotCurrent, Status::ToolError, Status::RpcError, Status::Cancelled];
        answered.into_iter().find(|status| status.name() == name).unwrap_or(Status::Failed)
    }

    /// Each has its own mark, so that none looks like success even without colour.
    pub fn look(self) -> (Tone, &'static str) {
        match self {
            Status::Ok => (Tone::Success, "✓"),
            Status::NotCurrent => (Tone::Warning, "≈"),
            Status::ToolError => (Tone::Warning, "!"),
            Status::RpcError => (Tone::Error, "✗"),
            Status::Failed => (Tone::Keyword, "⊘"),
            Status::Cancelled => (Tone::Muted, "-"),
        }
    }
}

/// What a list shows of a call.
#[derive(Clone, Debug)]
pub struct Summary {
    pub id: CallId,
    /// Milliseconds since 1970.
    pub at: i64,
    /// `tui`, `cli`, `serve` or `tap`.
    pub via: String,
    pub server: String,
    /// With its variation applied.
    pub tool: String,
    pub status: Status,
    pub duration: Duration,
    /// The start of the arguments.
    pub preview: String,
    /// What a search reads, in lower case.
    pub words: String,
    pub pin: Option<String>,
}

impl Summary {
    pub fn time(&self) -> jiff::Timestamp {
        jiff::Timestamp::from_millisecond(self.at).unwrap_or_default()
    }

    /// In the local zone: the time for today, and otherwise the day.
    pub fn short_time(&self) -> String {
        let (time, now) = (self.time().to_zoned_datetime(jiff::tz::TimeZone::system()), jiff::ZonedDateTime::now());
        time.strftime(if time.date() == now.date() { "%H:%M" } else { "%m-%d" }).to_string()
    }

    pub fn full_time(&self) -> String {
        self.time().to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %T").to_string()
    }
}
