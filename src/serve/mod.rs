//! The curated tools as an MCP server, for clients of both eras.

mod calling;
mod gateway;
mod http;
mod offer;
mod relaying;
mod session;
mod snippet;
mod stdio;

pub use gateway::Gateway;
pub use http::{listen, serve_http};
pub use snippet::snippet;
pub use stdio::serve_stdio;

use crate::diagnose::RpcError;
use crate::json::ObjectWriter;
use crate::mcp::envelope;

/// A message for the client.
enum Outgoing {
    /// A notification or a request of ours.
    Aside(String),
    /// The answer, with its JSON-RPC error code if it is an error.
    Answer(String, Option<i64>),
}

type Sink = tokio::sync::mpsc::UnboundedSender<Outgoing>;

/// A JSON-RPC error object.
struct Refusal {
    code: i64,
    json: String,
}

impl Refusal {
    fn new(code: i64, message: &str) -> Refusal {
        Refusal { code, json: ObjectWriter::default().raw("code", &code.to_string()).text("message", message).finish() }
    }
}

fn answer(id: &str, outcome: Result<String, Refusal>) -> Outgoing {
    let message = envelope().raw("id", id);
    match outcome {
        Ok(result) => Outgoing::Answer(message.raw("result", &result).finish(), None),
        Err(refusal) => Outgoing::Answer(message.raw("error", &refusal.json).finish(), Some(refusal.code)),
    }
}

fn notification(method: &str, params: ObjectWriter) -> Outgoing {
    Outgoing::Aside(envelope().text("method", method).raw("params", &params.finish()).finish())
}

/// Unguessable, for a session or a pending confirmation.
fn random_id() -> Result<String, Refusal> {
    let half = || {
        getrandom::u64().map_err(|error| Refusal::new(RpcError::INTERNAL_ERROR, &format!("No random numbers: {error}")))
    };
    Ok(format!("{:016x}{:016x}", half()?, half()?))
}
