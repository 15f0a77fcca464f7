//! What kind of JSON-RPC message some bytes are, for traffic that we did not take part in.

use bytes::Bytes;

use super::Status;
use crate::json::{self, Index, Json};

#[derive(Debug, Default)]
pub struct Gist {
    pub is_json: bool,
    /// As JSON text, unless it is absent or null.
    pub id: Option<String>,
    pub method: Option<String>,
    /// The tool or resource that a request is about.
    pub subject: Option<String>,
    /// Present for an answer.
    pub outcome: Option<Status>,
}

impl Gist {
    pub fn of(message: &Bytes) -> Gist {
        let Ok(message) = Index::shallow(message.clone(), 2) else { return Gist::default() };
        let root = message.root();
        let outcome = match (root.present("error"), root.get("result")) {
            (Some(_), _) => Some(Status::RpcError),
            (_, Some(result)) if crate::mcp::says_error(result) => Some(Status::ToolError),
            (_, result) => result.map(|_| Status::Answered),
        };
        // A REST gateway's invocation is a call too, though no JSON-RPC.
        let has_its_members = || root.get("input").is_some() || root.child_count() <= 2;
        if let Some(tool) = root.text_of("tool").filter(|_| root.get("method").is_none() && has_its_members()) {
            return Gist {
                is_json: true,
                method: Some("tools/call".into()),
                subject: Some(tool.into()),
                ..Gist::default()
            };
        }
        let method = root.text_of("method").map(String::from);
        let subject = root
            .get("params")
            .and_then(|params| params.text_of("name").or(params.text_of("uri")).or(params.text_of("taskId")));
        Gist {
            is_json: true,
            id: root.present("id").map(Gist::id_text),
            subject: subject.map(String::from),
            outcome: outcome.filter(|_| method.is_none()),
            method,
        }
    }

    /// An id in one spelling, however its sender escaped it.
    pub fn id_text(id: Json) -> String {
        id.text().map_or(id.raw_text().into(), |text| json::quote(&text))
    }

    /// The status of an exchange that this message opens.
    pub fn opening_status(&self) -> Status {
        match (self.method.as_deref(), &self.id) {
            (Some("subscriptions/listen"), Some(_)) => Status::Listening,
            (Some(_), Some(_)) => Status::Pending,
            (Some(_), None) => Status::Notice,
            (None, _) => Status::Junk,
        }
    }
}
