//! Exchanging a key for a bearer token, which is kept in memory only.

use std::time::Duration;

use tokio::sync::Mutex;
use url::Url;

use super::Address;
use super::web::{Fetch, JSON, Web};
use crate::diagnose::{Diagnosis, Failure};
use crate::json::{Index, ObjectWriter};
use crate::monitor::{OpenExchange, Reporter};
use crate::wire::{Direction, Frame, Heading, Status};

const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq)]
pub struct KeyExchange {
    pub url: Url,
    pub key: String,
    pub key_field: String,
    pub token_field: String,
}

impl KeyExchange {
    /// It may be another host's, so it gets none of the server's headers.
    pub fn address(&self, server: &Address) -> Address {
        Address { ca_file: server.ca_file.clone(), ..Address::of(self.url.clone()) }
    }

    pub fn request(&self) -> Fetch {
        Fetch::post(self.url.clone(), JSON, ObjectWriter::default().text(&self.key_field, &self.key).finish().into())
    }
}

pub struct Token {
    exchange: KeyExchange,
    web: Web,
    /// Held while a new one is got, so that requests which fail together renew it once.
    current: Mutex<Option<String>>,
}

impl Token {
    pub fn new(exchange: &KeyExchange, server: &Address, reporter: &Reporter) -> Result<Token, Failure> {
        Ok(Token {
            exchange: exchange.clone(),
            web: Web::new(&exchange.address(server), reporter)?,
            current: Mutex::default(),
        })
    }

    /// The token, which is got anew if there is none but the one that was `refused`.
    pub async fn other_than(&self, refused: Option<String>) -> Result<String, Failure> {
        let mut current = self.current.lock().await;
        if let Some(token) = current.clone().filter(|token| Some(token) != refused.as_ref()) {
            return Ok(token);
        }
        let timed_out = Failure::TimedOut { method: "POST".into(), after: PATIENCE, despite_progress: false };
        let got = tokio::time::timeout(PATIENCE, self.get()).await.unwrap_or(Err(timed_out));
        let explained = |failure: Failure| {
            let diagnosis = failure.diagnosis();
            let fix = match failure {
                Failure::Http { status: 400 | 401 | 403, .. } => {
                    "Check api_key. If the host spells the member otherwise, set api_key_field.".into()
                }
                Failure::Http { status: 404 | 405, .. } => {
                    format!("Check the address; it was {}.", self.exchange.url.path())
                }
                _ => diagnosis.fix.clone(),
            };
            failure.explained(Diagnosis {
                what: format!("The key was not exchanged for a token: {}", diagnosis.what),
                fix,
                ..diagnosis
            })
        };
        Ok(current.insert(got.map_err(explained)?).clone())
    }

    async fn get(&self) -> Result<String, Failure> {
        let (web, field) = (&self.web, &self.exchange.token_field);
        let mut open = OpenExchange::new(
            &web.reporter,
            Heading::new(Direction::Sent, "POST", Some("token")),
            Status::Pending,
            None,
        );
        open.status = Status::Failed;
        let response = web.follow(&self.exchange.request(), None, open.id).await?;
        if !response.status().is_success() {
            return Err(web.refusal(response, open.id).await);
        }
        let body = web.read_body(response).await?;
        let reply = Index::shallow(body.clone(), 1).ok();
        let token = reply.as_ref().and_then(|reply| reply.root().text_of(field)).filter(|token| !token.is_empty());
        // Before the answer can be shown. It may hold further tokens, or ours under another name.
        web.reporter.monitor.learn_secrets(|secrets| {
            token.iter().for_each(|token| secrets.add("token", token));
            secrets.add_telltales(&body);
        });
        web.reporter.append(open.id, Frame::received(body));
        let members = reply.iter().flat_map(|reply| reply.root().children()).filter_map(|member| member.key());
        let lacking = Diagnosis::new(
            format!("Its answer has no {field}"),
            format!("It has: {}.", members.collect::<Vec<_>>().join(", ")),
            "Set token_field.",
        );
        let token = token.ok_or_else(|| Failure::protocol(lacking))?;
        open.status = Status::Answered;
        Ok(token.into())
    }
}
