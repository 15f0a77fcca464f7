//! Every way in which a request can end without a result, and the diagnosis of each.

use std::time::Duration;

use bytes::Bytes;

use super::Diagnosis;
use crate::json::{self, Json};
use crate::{limits, text};

const EVIDENCE_CHARS: usize = 2_000;

/// A JSON-RPC error object, kept whole.
#[derive(Clone, Debug)]
pub struct RpcError {
    pub code: Option<i64>,
    pub message: String,
    pub raw: Bytes,
}

impl RpcError {
    pub const PARSE_ERROR: i64 = -32700;
    pub const INVALID_REQUEST: i64 = -32600;
    pub const INTERNAL_ERROR: i64 = -32603;
    pub const METHOD_NOT_FOUND: i64 = -32601;
    pub const INVALID_PARAMS: i64 = -32602;
    pub const HEADER_MISMATCH: i64 = -32020;
    pub const MISSING_CAPABILITY: i64 = -32021;
    pub const UNSUPPORTED_VERSION: i64 = -32022;
    pub const VISIT_FIRST: i64 = -32042;

    pub fn read(error: Json) -> RpcError {
        let message = error.get("message").unwrap_or(error).text_or_raw();
        let message = text::excerpt(&message, EVIDENCE_CHARS).into_owned();
        RpcError { code: error.get("code").and_then(Json::number), message, raw: error.shared() }
    }

    pub fn title(&self) -> String {
        self.code.map_or("JSON-RPC error".into(), |code| format!("JSON-RPC error {code}"))
    }

    fn diagnosis(&self) -> Diagnosis {
        let (why, fix) = match self.code {
            Some(Self::PARSE_ERROR | Self::INVALID_REQUEST) => {
                ("The server could not read the request.", "Check the protocol revision; --protocol pins one.")
            }
            Some(Self::METHOD_NOT_FOUND) => {
                ("The server does not know this method or tool.", "Check its capabilities and list its tools again.")
            }
            Some(Self::INVALID_PARAMS) => {
                ("The server refused the name, URI or arguments.", "Compare the request with what the server lists.")
            }
            Some(-32002) => ("The server has no such resource or tool.", "Check its URI or name, and list them again."),
            Some(Self::VISIT_FIRST) => {
                ("The server wants a web page visited first.", "Send the call again, and agree to open it.")
            }
            Some(Self::INTERNAL_ERROR) => ("Something failed inside the server.", "Look for a stack trace in its log."),
            Some(Self::HEADER_MISMATCH) => (
                "An Mcp-* header is missing or disagrees with the body.",
                "List the tools again, and check that no proxy drops headers.",
            ),
            Some(Self::MISSING_CAPABILITY) => {
                ("The server needs a client capability that was not offered.", "See requiredCapabilities in the data.")
            }
            Some(Self::UNSUPPORTED_VERSION) => {
                ("The server does not speak this protocol revision.", "Pin one that it lists, with --protocol.")
            }
            _ => ("The server refused the request with a code of its own.", "Read its message, data and log."),
        };
        let evidence = text::excerpt_bytes(&self.raw, EVIDENCE_CHARS);
        Diagnosis::new(format!("{}: {}", self.title(), self.message), why, fix).with_evidence(evidence)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Snag {
    Refused,
    Certificate,
    NotTls,
    Unreachable,
    /// The connection was made, so the request may have arrived.
    Broken,
}

#[derive(Clone, Debug)]
pub enum Failure {
    /// The server's definition cannot be used, so nothing was started.
    Config(Box<Diagnosis>),
    /// The one stream of HTTP+SSE has ended, and the session with it.
    StreamEnded,
    /// The server answered, with an error.
    Rpc(RpcError),
    Spawn {
        command: String,
        cause: std::io::ErrorKind,
        message: String,
    },
    /// `how` completes "The server …".
    Exited {
        how: String,
        stderr: String,
    },
    Network {
        url: String,
        cause: String,
        snag: Snag,
        /// The variable that may have sent the request through a proxy.
        proxy: Option<&'static str>,
    },
    Http {
        status: u16,
        body: Bytes,
        challenge: Option<String>,
    },
    Redirected {
        status: u16,
        location: String,
    },
    /// The connection ended in good order, but before the answer.
    NoAnswer,
    TimedOut {
        method: String,
        after: Duration,
        despite_progress: bool,
    },
    Damaged {
        error: json::SyntaxError,
        start: String,
    },
    TooLarge,
    /// The server answered in a way that the protocol does not allow.
    Protocol(Box<Diagnosis>),
    Cancelled,
    Disconnected,
    /// A failure that its source knows more about.
    Explained(Box<(Failure, Diagnosis)>),
}

impl Failure {
    /// Stands for the method where a tool is called by other means than JSON-RPC.
    pub const A_CALL: &str = "the call";

    /// For what cannot be done as it is set up or asked for.
    pub fn unusable(what: impl Into<String>, fix: impl Into<String>) -> Failure {
        Failure::config(Diagnosis::new(what, "", fix))
    }

    pub fn protocol(diagnosis: Diagnosis) -> Failure {
        Failure::Protocol(Box::new(diagnosis))
    }

    pub fn config(diagnosis: Diagnosis) -> Failure {
        Failure::Config(Box::new(diagnosis))
    }

    pub fn spawning(launch: &crate::transport::Launch, error: &std::io::Error) -> Failure {
        Failure::Spawn { command: launch.program.clone(), cause: error.kind(), message: format!("{error}.") }
    }

    pub fn explained(&self, diagnosis: Diagnosis) -> Failure {
        Failure::Explained(Box::new((self.cause().clone(), diagnosis)))
    }

    /// What it is, whoever has explained it.
    pub fn cause(&self) -> &Failure {
        if let Failure::Explained(both) = self { &both.0 } else { self }
    }

    /// Whether the server has refused us in a way that logging in could mend.
    pub fn wants_login(&self) -> bool {
        match self.cause() {
            Failure::Http { status: 401, challenge, .. } => {
                challenge.as_ref().is_none_or(|header| header.to_lowercase().contains("bearer"))
            }
            Failure::Http { status: 403, challenge: Some(header), .. } => {
                crate::oauth::Challenge::read(header).lacks_scope
            }
            _ => false,
        }
    }

    pub fn rpc_code(&self) -> Option<i64> {
        if let Failure::Rpc(error) = self { error.code } else { None }
    }

    /// A few words for a list row or a title.
    pub fn summary(&self) -> String {
        match self {
            Failure::Explained(both) => both.0.summary(),
            Failure::Rpc(error) => error.title(),
            Failure::Spawn { cause: std::io::ErrorKind::NotFound, .. } => "not found".into(),
            Failure::Spawn { .. } => "cannot start".into(),
            Failure::Exited { how, .. } => how.clone(),
            Failure::Config(_) => "config error".into(),
            Failure::StreamEnded => "stream ended".into(),
            Failure::Network { snag: Snag::Refused, .. } => "refused".into(),
            Failure::Network { snag: Snag::Certificate | Snag::NotTls, .. } => "TLS error".into(),
            Failure::Network { .. } => "network error".into(),
            Failure::Http { status, .. } | Failure::Redirected { status, .. } => format!("HTTP {status}"),
            Failure::NoAnswer => "no answer".into(),
            Failure::TimedOut { .. } => "timed out".into(),
            Failure::Damaged { .. } => "damaged answer".into(),
            Failure::TooLarge => "too large".into(),
            Failure::Protocol(_) => "protocol error".into(),
            Failure::Cancelled => "cancelled".into(),
            Failure::Disconnected => "disconnected".into(),
        }
    }

    pub fn diagnosis(&self) -> Diagnosis {
        match self {
            Failure::Explained(both) => both.1.clone(),
            Failure::Rpc(error) => error.diagnosis(),
            Failure::Spawn { command, cause, message } => {
                let fix = match cause {
                    std::io::ErrorKind::NotFound if command.contains(' ') => {
                        "Give the command and its arguments as separate words, without quotes around them all."
                    }
                    std::io::ErrorKind::NotFound => "Check the spelling and PATH, or give the command's full path.",
                    std::io::ErrorKind::PermissionDenied => "Make it executable, or name its interpreter first.",
                    std::io::ErrorKind::NotADirectory => "Check the folder that it is to run in.",
                    _ => "Run the same command in a shell.",
                };
                Diagnosis::new(format!("Could not start {command}"), message, fix)
            }
            Failure::Exited { how, stderr } => {
                let why = if stderr.is_empty() { "It wrote nothing to stderr." } else { "Its stderr ends as below." };
                let fix = "Look for the cause in its log, or run its command in a shell: it must keep running and read its stdin.";
                Diagnosis::new(format!("The server {how}"), why, fix).with_evidence(stderr)
            }
            Failure::Network { url, cause, snag, proxy } => {
                let fix = match snag {
                    Snag::Refused => "Start the server, and check the host and port.",
                    Snag::Certificate => {
                        "Check the host name. For a private CA, give its certificate as ca_file or --ca-file."
                    }
                    Snag::NotTls => "This port does not speak TLS; use http:// instead.",
                    Snag::Unreachable => "Check the address and the network.",
                    Snag::Broken => "Check the network and the server's log. A call that was sent may have run.",
                };
                let proxy =
                    proxy.map(|name| format!(" {name} is set, so check the proxy too; NO_PROXY exempts a host."));
                Diagnosis::new(
                    format!("The connection to {url} failed"),
                    cause,
                    fix.to_owned() + &proxy.unwrap_or_default(),
                )
            }
            Failure::StreamEnded => Diagnosis::new(
                "The server closed its event stream",
                "Under HTTP+SSE that ends the session.",
                "Reconnect.",
            ),
            Failure::Http { status, body, challenge } => http_diagnosis(*status, body, challenge.as_deref()),
            Failure::Redirected { status, location } => Diagnosis::new(
                format!("HTTP {status}: the server redirects to {location}"),
                "Only a few 307 or 308 redirects within one origin are followed, so that credentials stay there.",
                "If you trust that address, give it as the URL.",
            ),
            Failure::NoAnswer => Diagnosis::new(
                "The response ended without an answer",
                "The server, or a proxy, ended it with no JSON-RPC answer to this request. A call may still have run.",
                "Read the response in the wire log, and check that the URL is the MCP endpoint.",
            ),
            Failure::TimedOut { method, after, despite_progress } => Diagnosis::new(
                format!("No answer to {method} after {}", text::duration(*after)),
                if *despite_progress {
                    "The server kept reporting progress, but passed the overall limit."
                } else if method == Failure::A_CALL {
                    "It is busy or stuck."
                } else {
                    "The server is busy or stuck, or wrote its answer without a newline and a flush."
                },
                match method.as_str() {
                    "tools/call"
                    | Failure::A_CALL
                    | "resources/read"
                    | "prompts/get"
                    | "tasks/get"
                    | "tasks/result" => "Read the server's log, or wait longer with --timeout. The tool may have run.",
                    _ => "Check that this is an MCP server, or wait longer with --connect-timeout.",
                },
            ),
            Failure::Damaged { error, start } => Diagnosis::new(
                "The answer is not valid JSON",
                format!("Reading it failed: {error}."),
                "Make the server write each message whole; on stdio, as one line with nothing else in it.",
            )
            .with_evidence(start),
            Failure::TooLarge => Diagnosis::new(
                format!("The server sent a message of over {} MiB", limits::MESSAGE_BYTES >> 20),
                "That is the limit for one message, so it was discarded.",
                "Ask for less, or have the server return a link to the data.",
            ),
            Failure::Protocol(diagnosis) | Failure::Config(diagnosis) => (**diagnosis).clone(),
            Failure::Cancelled => Diagnosis::new("Cancelled", "The server was told to stop; part may have run.", ""),
            Failure::Disconnected => Diagnosis::new("The server is not connected", "", "Restart it."),
        }
    }
}

fn http_diagnosis(status: u16, body: &[u8], challenge: Option<&str>) -> Diagnosis {
    let (why, fix) = match status {
        _ if let Some(row) = super::bridge::by_words(body) => row,
        200..300 => (
            "The answer is a page or file, so this is no MCP endpoint.",
            "Check the path, and for a login in front of it.",
        ),
        401 => {
            ("Credentials are missing, wrong or expired.", "Send a valid token, such as -H 'Authorization: Bearer …'.")
        }
        403 if challenge.is_some_and(|header| crate::oauth::Challenge::read(header).lacks_scope) => {
            ("The token lacks a scope that this needs.", "Get a token that has it.")
        }
        403 => ("The server does not allow this for these credentials.", "Check the token's scopes and the host name."),
        404 | 405 => ("No MCP endpoint answers at this path.", "Check the path; it is often /mcp or /sse."),
        400 => ("The server refused the request or its session.", "Reconnect, or pin a revision with --protocol."),
        413 => ("The request is larger than the server accepts.", "Send less."),
        429 => ("The server limits how often it may be called.", "Wait, then send it again."),
        502..=504 => ("A proxy could not get an answer from the server behind it.", "Check that the server is up."),
        500.. => ("Something failed inside the server.", "Read its log. The request may have had effects."),
        _ => ("The server refused the request.", "Read the response in the wire log."),
    };
    let reason = reqwest::StatusCode::from_u16(status).ok().and_then(|code| code.canonical_reason());
    let challenge = challenge.map(|value| format!("WWW-Authenticate: {value}\n")).unwrap_or_default();
    Diagnosis::new(format!("HTTP {status} {}", reason.unwrap_or_default()).trim_end(), why, fix)
        .with_evidence(challenge + &text::excerpt_bytes(body, EVIDENCE_CHARS))
}
