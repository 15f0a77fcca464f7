//! From a finished call to what is stored of it, and back.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;

use super::{Status, Summary, Target, Withholding};
use crate::catalog::Tool;
use crate::diagnose::{Diagnosis, Failure, RpcError};
use crate::diff::Diff;
use crate::export::call::{self as spelling, Format};
use crate::form::Arguments;
use crate::json::{Index, ObjectWriter};
use crate::mcp::{Block, ToolResult};
use crate::styled::{Styled, Tone};
use crate::transport::Pairs;
use crate::wire::{self, Exchange, Secrets};
use crate::{diff, limits, text};

const PREVIEW_CHARS: usize = 100;
const SEARCHED_ARGUMENT_CHARS: usize = 500;
const SEARCHED_RESULT_CHARS: usize = 200;
/// A row's share of the file beyond its texts.
const ROW_BYTES: usize = 300;

/// A call as it happened, credentials and all.
pub struct Finished {
    pub via: &'static str,
    pub target: Arc<Target>,
    /// The credentials of the server's own definition, by name.
    pub settings: Arc<Pairs>,
    pub tool: Arc<Tool>,
    pub arguments: Arguments,
    pub at: SystemTime,
    pub duration: Duration,
    pub result: Result<ToolResult, Failure>,
    pub exchanges: Vec<Exchange>,
}

/// A call as it is stored, without credentials.
#[derive(Clone, Debug)]
pub struct Record {
    pub summary: Summary,
    /// The tool's name on the wire.
    pub source_name: String,
    pub target: Target,
    /// This and the ending are absent if they were too large.
    pub arguments: Option<Withholding>,
    /// As JSON: the result, the error object, or the diagnosis of why neither came.
    pub ending: Option<Bytes>,
    /// As JSON Lines.
    pub wire: Bytes,
}

impl Finished {
    pub fn record(self, secrets: Arc<Secrets>) -> Record {
        let mut secrets = Arc::unwrap_or_clone(secrets).for_keeping();
        let credentials = self.arguments.credentials();
        self.arguments.add_credentials_to(&mut secrets);
        let arguments = Withholding::new(self.arguments.json(), credentials, &secrets, &self.settings);
        let ending = secrets.mask(&match &self.result {
            Ok(result) => result.raw.clone(),
            Err(failure) if let Failure::Rpc(error) = failure.cause() => error.raw.clone(),
            Err(failure) => serde_json::json!(failure.diagnosis()).to_string().into(),
        });
        let mut wire = Vec::new();
        let _ = wire::write_json_lines(&self.exchanges, &secrets, limits::HISTORY_FRAME_BYTES, &mut wire);

        let (status, via, server) = (Status::of(&self.result), self.via, &self.target.name);
        let (tool, source_name) = (&self.tool.name, &self.tool.source().name);
        let said = match &self.result {
            Ok(result) => result
                .texts()
                .next()
                .or(result.structured.as_ref())
                .map(|text| secrets.mask(&text.slice(..text.len().min(64 << 10)))),
            Err(_) => Some(ending.clone()),
        };
        let words = format!(
            "{server}/{tool} {} {} {via} {} {}",
            if source_name == tool { "" } else { source_name },
            status.name(),
            text::excerpt(&arguments.json, SEARCHED_ARGUMENT_CHARS),
            text::excerpt_bytes(&said.unwrap_or_default(), SEARCHED_RESULT_CHARS),
        );
        let summary = Summary {
            id: 0,
            at: jiff::Timestamp::try_from(self.at).unwrap_or_default().as_millisecond(),
            via: via.into(),
            server: server.clone(),
            tool: tool.clone(),
            status,
            duration: self.duration,
            preview: text::excerpt(&arguments.json, PREVIEW_CHARS).into(),
            words: words.to_lowercase(),
            pin: None,
        };
        Record {
            summary,
            source_name: source_name.clone(),
            target: (*self.target).clone(),
            arguments: Some(arguments).filter(|arguments| arguments.json.len() <= limits::HISTORY_VALUE_BYTES),
            ending: Some(ending).filter(|ending| ending.len() <= limits::HISTORY_VALUE_BYTES),
            wire: if wire.len() <= limits::HISTORY_VALUE_BYTES { wire.into() } else { ends_of(&wire) },
        }
    }
}

/// The first and last lines of a long recording, which hold the request and the answer.
fn ends_of(wire: &[u8]) -> Bytes {
    let half = limits::HISTORY_VALUE_BYTES / 2;
    let (start, end) = (&wire[..half], &wire[wire.len() - half..]);
    let start = &start[..memchr::memrchr(b'\n', start).unwrap_or(0)];
    [start, &end[memchr::memchr(b'\n', end).unwrap_or(half)..]].concat().into()
}

impl Record {
    pub fn size(&self) -> usize {
        let arguments = self.arguments.as_ref().map_or(0, |arguments| arguments.json.len());
        ROW_BYTES + self.summary.words.len() + arguments + self.ending.as_ref().map_or(0, Bytes::len) + self.wire.len()
    }

    pub fn subject(&self) -> String {
        self.target.subject(&self.source_name)
    }

    fn too_large(&self, what: &str) -> Diagnosis {
        let why = format!("The history keeps up to {} MiB.", limits::HISTORY_VALUE_BYTES >> 20);
        Diagnosis::new(format!("#{} was stored without its {what}", self.summary.id), why, "")
    }

    pub fn stored_arguments(&self) -> Result<&Withholding, Diagnosis> {
        self.arguments.as_ref().ok_or_else(|| self.too_large("arguments"))
    }

    /// How the call ended, or why that is not known.
    pub fn result(&self) -> Result<Result<ToolResult, Failure>, Diagnosis> {
        let ending = self.ending.clone().ok_or_else(|| self.too_large("result"))?;
        Ok(match (self.summary.status, Index::shallow(ending.clone(), 3)) {
            (Status::Cancelled, _) => Err(Failure::Cancelled),
            (Status::Failed, _) => Err(Failure::protocol(serde_json::from_slice(&ending).unwrap_or_default())),
            (Status::RpcError, Ok(error)) => Err(Failure::Rpc(RpcError::read(error.root()))),
            (_, Ok(result)) => Ok(ToolResult::read(result.root())),
            // A mask in place of a number has left it no longer JSON.
            (status, Err(_)) => {
                let blocks = vec![Block::Unknown(ending.clone())];
                Ok(ToolResult { raw: ending, is_error: status == Status::ToolError, blocks, ..ToolResult::default() })
            }
        })
    }

    pub fn exchanges(&self) -> Vec<Exchange> {
        wire::Playback::exchanges(&self.wire)
    }

    /// "#12 shop/refund at 2027-01-02 10:15:00".
    pub fn label(&self) -> String {
        let Summary { id, server, tool, .. } = &self.summary;
        format!("#{id} {server}/{tool} at {}", self.summary.full_time())
    }

    /// Its labels also show the arguments, if those differ.
    pub fn compared_with(&self, after: &Record) -> Result<Diff, Diagnosis> {
        let json = |call: &Record| call.arguments.as_ref().map(|arguments| arguments.json.clone());
        let label = |call: &Record| {
            if json(self) == json(after) {
                call.label()
            } else {
                format!("{} with {}", call.label(), call.summary.preview)
            }
        };
        let (old, new) = (diff::comparable_result(&self.result()?), diff::comparable_result(&after.result()?));
        Ok(Diff::of((&label(self), &old), (&label(after), &new)))
    }

    /// The call in a format that needs no connection to its server. `here` is where a command would be run.
    pub fn spelled(&self, format: Format, here: &std::path::Path) -> Result<Option<String>, Diagnosis> {
        let arguments = self.stored_arguments()?;
        Ok(match format {
            Format::Json => Some(spelling::json(&self.source_name, arguments)),
            // The server may have been given them unchecked, and must get them so again.
            Format::Command => Some(spelling::command(
                &self.target,
                &self.summary.tool,
                arguments,
                !matches!(self.summary.status, Status::Ok | Status::NotCurrent),
                here,
            )),
            Format::Curl => None,
        })
    }

    /// All but the wire, as JSON.
    pub fn json(&self) -> String {
        let ending = self.ending.as_ref().map(|ending| match Index::shallow(ending.clone(), 0) {
            Ok(_) => crate::json::compact(ending),
            Err(_) => crate::json::quote(&String::from_utf8_lossy(ending)),
        });
        let is_result = matches!(self.summary.status, Status::Ok | Status::NotCurrent | Status::ToolError);
        let object = self.summary.json(self.arguments.as_ref().map(|arguments| &*arguments.json));
        object.raw(if is_result { "result" } else { "error" }, ending.as_deref().unwrap_or("null")).finish()
    }
}

impl Summary {
    pub fn heading(&self) -> Vec<Styled> {
        let Summary { id, server, tool, status, duration, via, pin, .. } = self;
        let ((tone, mark), pin) = (status.look(), pin.as_ref().map(|pin| format!("  @{pin}")).unwrap_or_default());
        let facts = format!(" · {} · {} · {via}", text::duration(*duration), self.full_time());
        vec![
            Styled::new(Tone::Muted, format!("#{id} "))
                .then(Tone::Key, format!("{server}/{tool}"))
                .then(Tone::Accent, pin),
            Styled::new(tone, format!("{mark} {}", status.name())).then(Tone::Muted, facts),
        ]
    }

    pub fn json(&self, arguments: Option<&str>) -> ObjectWriter {
        ObjectWriter::default()
            .raw("id", &self.id.to_string())
            .text("time", &self.time().to_string())
            .text("via", &self.via)
            .text("server", &self.server)
            .text("tool", &self.tool)
            .raw("arguments", &crate::json::compact(arguments.unwrap_or("null").as_bytes()))
            .text("status", self.status.name())
            .raw("ms", &(self.duration.as_micros() as f64 / 1e3).to_string())
            .raw("pin", &serde_json::json!(self.pin).to_string())
    }
}

#[cfg(test)]
impl Record {
    pub fn sample(tool: &str, arguments: &str) -> Record {
        let target = Target { name: "s".into(), folder: "/".into(), whence: super::Whence::Demo, protocol: None };
        let finished = Finished {
            via: "cli",
            target: target.into(),
            settings: Arc::default(),
            tool: Tool::unlisted(&"s".into(), tool),
            arguments: Arguments::exact(b"", arguments),
            at: SystemTime::UNIX_EPOCH,
            duration: Duration::ZERO,
            result: Err(Failure::Cancelled),
            exchanges: Vec::new(),
        };
        finished.record(Arc::default())
    }
}
