//! Exchanging a key for a bearer token, which is kept in memory only.

use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use tokio::sync::Mutex;
use url::Url;

use super::web::{Fetch, JSON, Web};
use super::{Address, Errand};
use crate::diagnose::{Diagnosis, Failure};
use crate::json::{Index, ObjectWriter};
use crate::monitor::Reporter;
use crate::wire::Secrets;

const SHORTEST_TOKEN: usize = 16;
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
        let got = self.get().await;
        let explained = |failure: Failure| {
            let diagnosis = failure.diagnosis();
            let fix = match failure {
                Failure::Http { status: 400 | 401 | 403, .. } => {
                    "Check api_key. If the host spells the member otherwise, set api_key_field.".into()
                }
                Failure::Network { .. } => {
                    "Check the address that gives out tokens (host or token_url), and the network.".into()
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

    /// Boxed, as it is a request on the way to a request.
    fn get(&self) -> BoxFuture<'_, Result<String, Failure>> {
        Box::pin(async {
            let field = &self.exchange.token_field;
            let token_in = |body: &Bytes| {
                Some(
                    Index::shallow(body.clone(), 1)
                        .ok()?
                        .root()
                        .text_of(field)
                        .filter(|token| !token.is_empty())?
                        .into_owned(),
                )
            };
            // The answer may hold further tokens, or ours under another name.
            let learn = |secrets: &mut Secrets, body: &Bytes| {
                token_in(body).inspect(|token| secrets.add(crate::wire::ISSUED, token));
                let reply = Index::shallow(body.clone(), 3)
                    .ok()
                    .filter(|reply| reply.root().get("error").or(reply.root().get("detail")).is_none());
                let texts = reply.iter().flat_map(|reply| (0..100).filter_map(|id| reply.node(id)?.text()));
                texts
                    .filter(|text| text.len() >= SHORTEST_TOKEN && !text.contains(' '))
                    .for_each(|text| secrets.add("token", &text));
            };
            let errand = Errand { learn: Some(&learn), ..Errand::new("POST", "token", PATIENCE) };
            let body = self.web.exchange(&self.exchange.request(), errand).await?.accepted()?;
            let reply = Index::shallow(body.clone(), 1).ok();
            let members = reply.iter().flat_map(|reply| reply.root().children()).filter_map(|member| member.key());
            let lacking = Diagnosis::new(
                format!("Its answer has no {field}"),
                format!("It has: {}.", members.collect::<Vec<_>>().join(", ")),
                "Set token_field.",
            );
            token_in(&body).ok_or_else(|| Failure::protocol(lacking))
        })
    }
}
