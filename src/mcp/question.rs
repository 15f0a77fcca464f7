//! What is put to the user on a server's behalf. Each front has its own way to ask.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::Front;
use crate::config::Input;
use crate::form::Arguments;
use crate::monitor::Reporter;
use crate::styled::{Styled, Tone};

pub struct Question {
    pub server: Arc<str>,
    pub message: String,
    pub topic: Topic,
    /// Closed if the question has been withdrawn. Dropping it counts as dismissing the question.
    pub reply: oneshot::Sender<Reply>,
}

pub enum Topic {
    /// With its schema.
    Form(Bytes),
    /// It is the server's definition that asks, and not the server.
    Inputs(Bytes, Vec<Input>),
    /// The user stands in for a model. With the request's params.
    Sampling(Bytes),
    /// Consent to open this address.
    Visit(url::Url),
    /// Whether the user has finished at that address.
    Visited,
    /// It is withdrawn when the browser comes back. Until then the callback's address can be pasted.
    Login { url: String, is_repeat: bool },
}

pub enum Reply {
    /// A filled form.
    Accept(Arguments),
    Text(String),
    Consent,
    Decline,
    Cancel,
}

impl Front {
    pub async fn ask(&self, reporter: &Reporter, message: &str, topic: Topic) -> Reply {
        let (reply, replied) = oneshot::channel();
        let _ = self
            .questions
            .send(Question { server: reporter.server.clone(), message: message.into(), topic, reply })
            .await;
        reporter.monitor.announce_change();
        let _shown_to_be_withdrawn = Announcing(reporter);
        replied.await.unwrap_or(Reply::Cancel)
    }
}

struct Announcing<'a>(&'a Reporter);

impl Drop for Announcing<'_> {
    fn drop(&mut self) {
        self.0.monitor.announce_change();
    }
}

impl Topic {
    /// The form that answers it, if one does.
    pub fn schema(&self) -> Option<Bytes> {
        let sampling = || {
            json!({"type": "object", "additionalProperties": false, "required": ["text"], "properties": {
                "text": {"type": "string", "description": "What the model would have said."},
                "model": {"type": "string", "description": "The name that the server is given: human unless set."},
                "stopReason": {"enum": ["endTurn", "stopSequence", "maxTokens"], "description": "endTurn unless set."},
            }})
        };
        match self {
            Topic::Form(schema) | Topic::Inputs(schema, _) => Some(schema.clone()),
            Topic::Sampling(_) => Some(sampling().to_string().into()),
            Topic::Visit(_) | Topic::Visited | Topic::Login { .. } => None,
        }
    }

    /// What must be read before answering, beside the message.
    pub fn details(&self) -> Vec<Styled> {
        match self {
            Topic::Sampling(params) => conversation(&serde_json::from_slice(params).unwrap_or_default()),
            Topic::Visit(url) => {
                let host = url.host_str().unwrap_or_default();
                let disguise =
                    host.contains("xn--").then_some("Its host has letters outside ASCII, and may imitate another.");
                let insecure =
                    (url.scheme() == "http" && !crate::transport::is_loopback(url)).then_some("It is not encrypted.");
                let warnings = disguise.into_iter().chain(insecure).map(|warning| Styled::new(Tone::Warning, warning));
                [Styled::new(Tone::Plain, "At ").then(Tone::Accent, host)]
                    .into_iter()
                    .chain(warnings)
                    .chain([Styled::new(Tone::Key, url.as_str())])
                    .collect()
            }
            _ => Vec::new(),
        }
    }
}

fn conversation(params: &Value) -> Vec<Styled> {
    let turn = |role: &str, text: &str| {
        [Styled::new(Tone::Accent, role)].into_iter().chain(Styled::lines(Tone::Plain, "  ", text)).collect::<Vec<_>>()
    };
    let block = |block: &Value| {
        block["text"]
            .as_str()
            .map_or_else(|| format!("[{}]", crate::text::excerpt(&block.to_string(), 200)), String::from)
    };
    let message = |message: &Value| {
        let blocks = message["content"].as_array().map_or(std::slice::from_ref(&message["content"]), Vec::as_slice);
        turn(message["role"].as_str().unwrap_or("message"), &blocks.iter().map(block).collect::<Vec<_>>().join("\n"))
    };
    let others = params
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| !matches!(key.as_str(), "messages" | "systemPrompt" | "_meta"));
    let others: Vec<_> = others.map(|(key, value)| format!("{key} {value}")).collect();
    let system = params["systemPrompt"].as_str().into_iter().flat_map(|text| turn("system", text));
    system
        .chain(params["messages"].as_array().into_iter().flatten().flat_map(message))
        .chain([Styled::new(Tone::Muted, others.join(" · "))])
        .collect()
}
