//! HTTP requests to one server: its headers and token, the record of each request, redirects and size limits.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue, LOCATION, WWW_AUTHENTICATE};
use reqwest::{Client, Method, Response, StatusCode};
use url::Url;

use super::token::Token;
use super::{Address, Overrides, Pairs, network};
use crate::diagnose::{Diagnosis, Failure};
use crate::limits;
use crate::monitor::Reporter;
use crate::oauth::{Challenge, Keeper};
use crate::wire::{Content, Direction, ExchangeId, Frame, is_credential_name};

pub const JSON: &str = "application/json";

pub struct Web {
    client: Client,
    pub address: Address,
    pub reporter: Reporter,
    token: Option<Box<Token>>,
    keeper: Option<Arc<Keeper>>,
    /// Where the last redirect led.
    landed: Mutex<Url>,
}

/// One request. The server's own headers replace `headers` of the same name, and `overrides` replace any.
pub struct Fetch {
    pub method: Method,
    pub url: Url,
    pub headers: Pairs,
    pub overrides: Overrides,
    pub body: Option<Bytes>,
}

impl Fetch {
    pub fn get(url: Url, accept: &str) -> Fetch {
        let headers = vec![("accept".into(), accept.into())];
        Fetch { method: Method::GET, url, headers, overrides: Vec::new(), body: None }
    }

    pub fn post(url: Url, accept: &str, json: Bytes) -> Fetch {
        let mut fetch = Fetch { method: Method::POST, body: Some(json), ..Fetch::get(url, accept) };
        fetch.headers.insert(0, ("content-type".into(), JSON.into()));
        fetch
    }
}

impl Web {
    pub fn new(address: &Address, reporter: &Reporter) -> Result<Web, Failure> {
        let token =
            address.key_exchange.as_ref().map(|exchange| Token::new(exchange, address, reporter)).transpose()?;
        let keeper =
            address.oauth.as_ref().map(|setup| Keeper::new(setup, address.has_header("authorization"), reporter));
        let (client, landed) = (network::client(address)?, address.url.clone().into());
        Ok(Web {
            client,
            address: address.clone(),
            reporter: reporter.clone(),
            token: token.map(Box::new),
            keeper,
            landed,
        })
    }

    /// The login that is in use, in words.
    pub fn login(&self) -> Option<String> {
        self.keeper.as_ref()?.description()
    }

    /// The address at which the server answers without a redirect.
    pub fn landed(&self) -> Url {
        self.landed.lock().clone()
    }

    /// All that `fetch` would have, but for a token that is still to be got.
    pub fn all_headers(&self, fetch: &Fetch) -> Pairs {
        let all = self
            .header_map(fetch, self.keeper.as_ref().and_then(|keeper| keeper.token_in_use()).as_deref())
            .unwrap_or_default();
        all.iter().map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into())).collect()
    }

    fn header_map(&self, fetch: &Fetch, token: Option<&str>) -> Result<HeaderMap, Failure> {
        let agent = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));
        let bearer = token.map(|token| format!("Bearer {token}"));
        let borrowed = |pairs: &Pairs| {
            pairs.iter().map(|(name, value)| header_entry(name, value)).collect::<Result<HeaderMap, _>>()
        };
        let mut headers = borrowed(&fetch.headers)?;
        headers.extend([header_entry("user-agent", agent)?]);
        headers.extend(borrowed(&self.address.headers)?);
        headers.extend(
            bearer.iter().map(|bearer| header_entry("authorization", bearer)).collect::<Result<HeaderMap, _>>()?,
        );
        for (name, value) in &fetch.overrides {
            headers.remove(name);
            headers.extend(value.as_ref().map(|value| header_entry(name, value)).transpose()?);
        }
        Ok(headers)
    }

    /// Gets the token now, if there is one to get, so that a wrong key shows as that.
    pub async fn authenticate(&self) -> Result<Option<String>, Failure> {
        match (&self.token, &self.keeper) {
            (Some(token), _) => token.other_than(None).await.map(Some),
            (_, Some(keeper)) => Ok(keeper.token().await),
            _ => Ok(None),
        }
    }

    /// What the response asks for, if it refuses our token. That is noted for a later login.
    async fn challenge_in(&self, response: &Response) -> Option<Challenge> {
        let header = header(response, WWW_AUTHENTICATE.as_str()).filter(|_| response.status().is_client_error());
        let challenge = header.as_deref().map(Challenge::read).unwrap_or_default();
        let is_refusal = response.status() == StatusCode::UNAUTHORIZED
            || (response.status() == StatusCode::FORBIDDEN && challenge.lacks_scope);
        if let Some(keeper) = self.keeper.as_ref().filter(|_| is_refusal && header.is_some()) {
            keeper.note(&challenge).await;
        }
        is_refusal.then_some(challenge)
    }

    /// Sends a request, and once more if its token is refused and another can be had: nothing has run then.
    pub async fn fetch(&self, fetch: &Fetch, exchange: ExchangeId) -> Result<Response, Failure> {
        let used = self.authenticate().await?;
        let response = self.follow(fetch, used.as_deref(), exchange).await?;
        let had_own = used.is_none() && self.address.has_header("authorization");
        let renewed = match (self.challenge_in(&response).await, &self.token, &self.keeper) {
            (Some(_), Some(token), _) => Some(token.other_than(used).await?),
            (Some(challenge), _, Some(keeper)) => keeper.renewed(used, Some(challenge)).await?,
            _ => None,
        };
        let Some(token) = renewed else { return Ok(response) };
        if had_own && self.keeper.is_some() {
            self.reporter.warn(Diagnosis::new(
                "The Authorization header was refused",
                "The stored login is used in its place.",
                "Remove the header.",
            ));
        }
        self.refusal(response, exchange).await;
        let response = self.follow(fetch, Some(&token), exchange).await?;
        self.challenge_in(&response).await;
        Ok(response)
    }

    /// Records the request and the head of its response, and follows harmless redirects.
    async fn follow(&self, fetch: &Fetch, token: Option<&str>, exchange: ExchangeId) -> Result<Response, Failure> {
        let (mut url, mut redirects) = (fetch.url.clone(), 0);
        loop {
            let failed = |error| network::failure(&url, error);
            let mut request =
                self.client.request(fetch.method.clone(), url.clone()).headers(self.header_map(fetch, token)?);
            if let Some(body) = &fetch.body {
                request = request.header("content-length", body.len()).body(body.clone());
            }
            let request = request.build().map_err(failed)?;
            self.record_head(
                exchange,
                Direction::Sent,
                format!("{} {}", fetch.method, request.url()),
                request.headers(),
            );
            fetch.body.iter().for_each(|body| self.reporter.append(exchange, Frame::sent(body.clone())));
            let response = self.client.execute(request).await.map_err(failed)?;
            let status = response.status();
            self.record_head(
                exchange,
                Direction::Received,
                format!("{:?} {status}", response.version()),
                response.headers(),
            );
            let Some(location) = header(&response, LOCATION.as_str()).filter(|_| status.is_redirection()) else {
                if redirects > 0 && fetch.url == self.address.url {
                    *self.landed.lock() = url;
                }
                return Ok(response);
            };
            redirects += 1;
            let keeps_method = matches!(status.as_u16(), 307 | 308) || fetch.method == Method::GET;
            match url.join(&location) {
                Ok(next) if keeps_method && redirects <= limits::REDIRECTS && next.origin() == url.origin() => {
                    url = next
                }
                _ => return Err(Failure::Redirected { status: status.as_u16(), location }),
            }
        }
    }

    fn record_head(&self, exchange: ExchangeId, direction: Direction, start_line: String, headers: &HeaderMap) {
        let mut head = (start_line + "\n").into_bytes();
        for (name, value) in headers {
            if is_credential_name(name.as_str()) {
                let text = String::from_utf8_lossy(value.as_bytes());
                self.reporter.monitor.learn_secrets(|secrets| secrets.add_header(name.as_str(), &text));
            }
            head.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\n"].concat());
        }
        self.reporter.append(exchange, Frame::new(direction, Content::HttpHead, head));
    }

    /// Records a response that is of no use, and makes it a failure.
    pub async fn refusal(&self, response: Response, exchange: ExchangeId) -> Failure {
        let (status, challenge) = (response.status().as_u16(), header(&response, WWW_AUTHENTICATE.as_str()));
        let body = self.read_body(response).await.unwrap_or_default();
        self.reporter.append(exchange, Frame::received(body.clone()));
        Failure::Http { status, body, challenge }
    }

    pub async fn next_chunk(&self, response: &mut Response) -> Result<Option<Bytes>, Failure> {
        response.chunk().await.map_err(|error| network::failure(&self.address.url, error))
    }

    pub async fn read_body(&self, mut response: Response) -> Result<Bytes, Failure> {
        if response.content_length().is_some_and(|length| length > limits::MESSAGE_BYTES as u64) {
            return Err(Failure::TooLarge);
        }
        let mut body = Vec::new();
        while let Some(chunk) = self.next_chunk(&mut response).await? {
            body.extend_from_slice(&chunk);
            if body.len() > limits::MESSAGE_BYTES {
                return Err(Failure::TooLarge);
            }
        }
        Ok(body.into_boxed_slice().into())
    }
}

fn header_entry(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), Failure> {
    let why = "Its name or value has characters that HTTP does not allow.";
    let invalid = || Failure::config(Diagnosis::new(format!("The header {name} cannot be sent"), why, ""));
    HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok()).ok_or_else(invalid)
}

pub fn header(response: &Response, name: &str) -> Option<String> {
    response.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
}

/// `base` with `path` after its own, and with its query.
pub fn below(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}{path}", base.path().trim_end_matches('/')));
    url
}
