//! Streamable HTTP: one POST a message, and the older revisions' session and GET stream.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, LOCATION, WWW_AUTHENTICATE};
use reqwest::{Client, Method, Response, StatusCode};
use url::Url;

use super::{Address, Event, EventParser, Outgoing, Overrides, Pairs, Receiver, network};
use crate::diagnose::{Breach, Diagnosis, Failure};
use crate::json::Index;
use crate::limits;
use crate::monitor::Reporter;
use crate::wire::{Content, Direction, ExchangeId, Frame, Heading, Place, Status, is_credential_name};

const SESSION: &str = "mcp-session-id";
const VERSION: &str = "mcp-protocol-version";
const EVENT_STREAM: &str = "text/event-stream";
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(1);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const STREAM_RETRIES: u32 = 5;

pub struct Http {
    client: Client,
    pub(super) address: Address,
    pub(super) receiver: Arc<dyn Receiver>,
    pub(super) reporter: Reporter,
    session: Mutex<Session>,
    /// Where messages are posted under HTTP+SSE.
    pub(super) message_url: OnceLock<Url>,
    /// Where the last redirect led.
    landed: Mutex<Url>,
}

#[derive(Clone, Default)]
struct Session {
    id: Option<String>,
    version: Option<&'static str>,
}

impl Http {
    pub(super) fn new(address: &Address, receiver: Arc<dyn Receiver>, reporter: Reporter) -> Result<Http, Failure> {
        let (client, session, message_url) = (network::client(address)?, Mutex::default(), OnceLock::new());
        Ok(Http {
            client,
            address: address.clone(),
            receiver,
            reporter,
            session,
            message_url,
            landed: address.url.clone().into(),
        })
    }

    pub fn session_id(&self) -> Option<String> {
        self.session.lock().id.clone()
    }

    pub fn forget_session(&self) {
        *self.session.lock() = Session::default();
    }

    /// Names the negotiated revision in every later request.
    pub fn set_version(&self, version: &'static str) {
        self.session.lock().version = Some(version);
    }

    /// The address at which the server answers without a redirect.
    pub fn landed(&self) -> Address {
        Address { url: self.landed.lock().clone(), ..self.address.clone() }
    }

    pub fn is_users_header(&self, name: &str) -> bool {
        self.address.headers.iter().any(|(own, _)| own.eq_ignore_ascii_case(name))
    }

    /// All headers of a message that has these of its own.
    pub fn post_headers(&self, own: Pairs) -> Pairs {
        let all = self.headers(&posting(own), &Vec::new()).unwrap_or_default();
        all.iter().map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into())).collect()
    }

    pub(super) async fn post(&self, message: Outgoing) -> Result<(), Failure> {
        let Outgoing { bytes, exchange, expects_answer, headers, overrides } = message;
        let had_session = self.session_id().is_some();
        let response =
            self.fetch(Method::POST, self.headers(&posting(headers), &overrides)?, Some(bytes), exchange).await?;
        let status = response.status();
        if self.is_event_source() {
            return if status.is_success() { Ok(()) } else { Err(self.refusal(response, exchange).await) };
        }
        if status.is_success() && is_event_stream(&response) && expects_answer {
            // Some HTTP+SSE servers open their stream for any verb; they mean what others say by 405.
            let wrong_transport =
                |event: &Event| Err(Failure::Http { status: 405, body: event.raw.clone(), challenge: None });
            self.read_events(response, exchange, true, wrong_transport).await?;
            return Err(Failure::NoAnswer);
        }
        let challenge = header(&response, WWW_AUTHENTICATE.as_str());
        let body = if is_event_stream(&response) && status.is_success() {
            Bytes::new()
        } else {
            self.read_body(response).await?
        };
        if expects_answer && status.is_success() && body.trim_ascii_start().starts_with(b"<") {
            self.reporter.append(exchange, Frame::received(body.clone()).flagged("a web page, not JSON-RPC"));
            return Err(Failure::Http { status: status.as_u16(), body, challenge });
        }
        if expects_answer && !body.is_empty() && (status.is_success() || is_rpc_error(status, &body, had_session)) {
            self.receiver.receive(Frame::received(body), Some(exchange));
            return Err(Failure::NoAnswer);
        }
        if !body.is_empty() {
            self.reporter.append(exchange, Frame::received(body.clone()));
        }
        match status {
            _ if !status.is_success() => Err(Failure::Http { status: status.as_u16(), body, challenge }),
            _ if expects_answer => Err(Failure::NoAnswer),
            StatusCode::ACCEPTED => Ok(()),
            _ => {
                let why = "The specification asks for 202 with no body. It was accepted, but some clients disconnect.";
                self.reporter.breach(
                    Breach::Protocol,
                    Diagnosis::new(format!("A notification got HTTP {status}"), why, "Answer with 202."),
                );
                Ok(())
            }
        }
    }

    /// Records a response that is of no use, and makes it a failure.
    pub(super) async fn refusal(&self, response: Response, exchange: ExchangeId) -> Failure {
        let (status, challenge) = (response.status().as_u16(), header(&response, WWW_AUTHENTICATE.as_str()));
        let body = self.read_body(response).await.unwrap_or_default();
        self.reporter.append(exchange, Frame::received(body.clone()));
        Failure::Http { status, body, challenge }
    }

    /// Holds the optional GET stream open. Whatever happens to it, POST keeps working.
    pub async fn listen(&self) {
        let mut retries = 0;
        while retries <= STREAM_RETRIES {
            let exchange = self.reporter.open(Heading::new(Direction::Sent, "GET", Some("stream")), Status::Listening);
            let opened = Instant::now();
            let status = match self.get_stream(exchange).await {
                Ok(response) if response.status().is_success() && is_event_stream(&response) => self
                    .read_events(response, exchange, false, |_| Ok(()))
                    .await
                    .map_or(Status::Failed, |()| Status::Answered),
                Ok(response) if !response.status().is_server_error() => {
                    return self.reporter.close(exchange, Status::Answered);
                }
                _ => Status::Failed,
            };
            self.reporter.close(exchange, status);
            retries = if opened.elapsed() > 10 * FIRST_RETRY { 0 } else { retries + 1 };
            tokio::time::sleep(FIRST_RETRY * (1 << retries) / 2).await;
        }
        let why = "It ended or failed several times in a row. Calls still work, but list changes will be missed.";
        self.reporter.warn(Diagnosis::new("The GET stream was given up", why, "Reconnect to open it again."));
    }

    pub(super) async fn get_stream(&self, exchange: ExchangeId) -> Result<Response, Failure> {
        let headers = self.headers(&vec![("accept".into(), EVENT_STREAM.into())], &Vec::new())?;
        self.fetch(Method::GET, headers, None, exchange).await
    }

    pub(super) async fn end_session(&self) {
        if let (Some(_), Ok(headers)) = (self.session_id(), self.headers(&Vec::new(), &Vec::new())) {
            let exchange =
                self.reporter.open(Heading::new(Direction::Sent, "DELETE", Some("session")), Status::Pending);
            let sent =
                tokio::time::timeout(FAREWELL_TIMEOUT, self.fetch(Method::DELETE, headers, None, exchange)).await;
            self.reporter.close(exchange, if matches!(sent, Ok(Ok(_))) { Status::Answered } else { Status::Failed });
        }
    }

    /// Sends a request, records it and the head of its response, and follows harmless redirects.
    async fn fetch(
        &self,
        method: Method,
        headers: HeaderMap,
        body: Option<Bytes>,
        exchange: ExchangeId,
    ) -> Result<Response, Failure> {
        let mut url = self.message_url.get().unwrap_or(&self.address.url).clone();
        let mut redirects = 0;
        loop {
            let failed = |error| network::failure(&url, error);
            let mut request = self.client.request(method.clone(), url.clone()).headers(headers.clone());
            if let Some(body) = &body {
                request = request.header("content-length", body.len()).body(body.clone());
            }
            let request = request.build().map_err(failed)?;
            self.record_head(exchange, Direction::Sent, format!("{method} {}", request.url()), request.headers());
            body.iter().for_each(|body| self.reporter.append(exchange, Frame::sent(body.clone())));

            let response = self.client.execute(request).await.map_err(failed)?;
            let status = response.status();
            self.record_head(
                exchange,
                Direction::Received,
                format!("{:?} {status}", response.version()),
                response.headers(),
            );
            let Some(location) = header(&response, LOCATION.as_str()).filter(|_| status.is_redirection()) else {
                if let Some(id) = header(&response, SESSION).filter(|_| status.is_success()) {
                    self.session.lock().id.get_or_insert(id);
                }
                if redirects > 0 {
                    *self.landed.lock() = url;
                }
                return Ok(response);
            };
            redirects += 1;
            let harmless = matches!(status.as_u16(), 307 | 308) && redirects <= limits::REDIRECTS;
            match url.join(&location) {
                Ok(next) if harmless && next.origin() == url.origin() => url = next,
                _ => return Err(Failure::Redirected { status: status.as_u16(), location }),
            }
        }
    }

    fn headers(&self, extra: &Pairs, overrides: &Overrides) -> Result<HeaderMap, Failure> {
        let Session { id, version } = self.session.lock().clone();
        let agent = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));
        let session = [("user-agent", Some(agent)), (SESSION, id.as_deref()), (VERSION, version)];
        let session = session.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let ours = extra.iter().map(|(name, value)| (name.as_str(), value.as_str())).chain(session);
        // The user's headers come last, to replace ours of the same name.
        let mut headers = header_map(ours)?;
        headers.extend(header_map(self.address.headers.iter().map(|(name, value)| (name.as_str(), value.as_str())))?);
        overrides.iter().for_each(|(name, _)| _ = headers.remove(name));
        headers
            .extend(header_map(overrides.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_deref()?))))?);
        Ok(headers)
    }

    fn record_head(&self, exchange: ExchangeId, direction: Direction, start_line: String, headers: &HeaderMap) {
        let mut head = (start_line + "\n").into_bytes();
        for (name, value) in headers {
            if is_credential_name(name.as_str()) {
                let text = String::from_utf8_lossy(value.as_bytes());
                self.reporter.monitor.learn_secrets(|secrets| secrets.add_found(Place::Header(name.as_str()), &text));
            }
            head.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\n"].concat());
        }
        self.reporter.append(exchange, Frame::new(direction, Content::HttpHead, head));
    }

    async fn next_chunk(&self, response: &mut Response) -> Result<Option<Bytes>, Failure> {
        response.chunk().await.map_err(|error| network::failure(&self.address.url, error))
    }

    async fn read_body(&self, mut response: Response) -> Result<Bytes, Failure> {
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

    /// `on_endpoint` gets HTTP+SSE's `endpoint` event, and may end the reading.
    pub(super) async fn read_events(
        &self,
        mut response: Response,
        exchange: ExchangeId,
        answers: bool,
        mut on_endpoint: impl FnMut(&Event) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let mut parser = EventParser::default();
        let outcome = loop {
            let chunk = match self.next_chunk(&mut response).await {
                Ok(Some(chunk)) => chunk,
                ended => break ended.map(drop),
            };
            let mut events = Vec::new();
            parser.push(&chunk, |event| events.push(event));
            for event in events {
                let verdict = if event.name == "endpoint" { on_endpoint(&event) } else { Ok(()) };
                let is_message = event.name == "message" && !event.data.trim_ascii().is_empty();
                let frame = Frame::new(Direction::Received, Content::Event { data: event.data }, event.raw);
                if is_message {
                    self.receiver.receive(frame, answers.then_some(exchange));
                } else {
                    self.reporter.append(exchange, frame);
                }
                verdict?;
            }
            if parser.unfinished().len() > limits::MESSAGE_BYTES {
                return Err(Failure::TooLarge);
            }
        };
        if !parser.unfinished().trim_ascii().is_empty() {
            let frame = Frame::received(Bytes::copy_from_slice(parser.unfinished()));
            self.reporter.append(exchange, frame.flagged("the stream ended before this event's blank line"));
        }
        outcome
    }
}

fn posting(own: Pairs) -> Pairs {
    let usual = [
        ("content-type".into(), "application/json".into()),
        ("accept".into(), format!("application/json, {EVENT_STREAM}")),
    ];
    usual.into_iter().chain(own).collect()
}

fn header_map<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> Result<HeaderMap, Failure> {
    let entry = |(name, value): (&str, &str)| {
        let why = "Its name or value has characters that HTTP does not allow.";
        let invalid = || Failure::protocol(Diagnosis::new(format!("The header {name} cannot be sent"), why, ""));
        HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok()).ok_or_else(invalid)
    };
    pairs.map(entry).collect()
}

fn header(response: &Response, name: &str) -> Option<String> {
    response.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
}

pub(super) fn is_event_stream(response: &Response) -> bool {
    header(response, CONTENT_TYPE.as_str()).is_some_and(|kind| kind.to_ascii_lowercase().starts_with(EVENT_STREAM))
}

/// Whether an error status is only the envelope of a JSON-RPC error, and not about credentials or the session.
fn is_rpc_error(status: StatusCode, body: &Bytes, had_session: bool) -> bool {
    let Ok(index) = Index::shallow(body.clone(), 1) else { return false };
    let names_request = index.root().get("id").is_some_and(|id| id.number::<u64>().is_some());
    let about_request = match status.as_u16() {
        401 | 403 => false,
        // An error about the request itself shows that it arrived, so it must not be sent again.
        404 if had_session => names_request && !String::from_utf8_lossy(body).to_lowercase().contains("session"),
        400 if !had_session => true,
        _ => names_request,
    };
    about_request && index.root().get("jsonrpc").is_some() && index.root().present("error").is_some()
}
