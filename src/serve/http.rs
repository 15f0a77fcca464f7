//! Serving over Streamable HTTP: stateless for modern clients, with sessions for older ones.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_util::sync::DropGuard;
use url::Url;

use super::session::{self, Session};
use super::{Gateway, Outgoing, Refusal, answer, random_id};
use crate::diagnose::RpcError;
use crate::json::Json;
use crate::limits;
use crate::mcp::{META, Revision, headers};
use crate::transport::is_loopback;

const TOKEN_VARIABLE: &str = "MCP_LOUPE_TOKEN";
const SESSION: &str = "mcp-session-id";
/// Clients often leave without ending their session, so the least recently used ones give way.
const SESSIONS: usize = 1_000;

struct Site {
    gateway: Arc<Gateway>,
    token: Option<String>,
    is_loopback: bool,
    sessions: Mutex<VecDeque<(String, Arc<Session>)>>,
}

fn token() -> Option<String> {
    std::env::var(TOKEN_VARIABLE).ok().filter(|token| !token.is_empty())
}

/// `address` is a port, or a host and port. Anything but loopback needs a token.
pub async fn listen(address: &str) -> io::Result<TcpListener> {
    let address = match address.trim_start_matches(':').parse::<u16>() {
        Ok(port) => SocketAddr::from(([127, 0, 0, 1], port)),
        Err(_) => {
            tokio::net::lookup_host(address).await?.min_by_key(SocketAddr::is_ipv6).ok_or(io::ErrorKind::NotFound)?
        }
    };
    if !address.ip().is_loopback() && token().is_none() {
        return Err(io::Error::other(format!(
            "other machines could reach it, so set {TOKEN_VARIABLE} to a bearer token that clients must send"
        )));
    }
    TcpListener::bind(address).await
}

pub async fn serve_http(gateway: &Arc<Gateway>, listener: TcpListener) -> io::Result<()> {
    let site = Site {
        gateway: gateway.clone(),
        token: token(),
        is_loopback: listener.local_addr()?.ip().is_loopback(),
        sessions: Mutex::default(),
    };
    let handle =
        async |State(site): State<Arc<Site>>, request| site.handle(request).await.unwrap_or_else(|refused| *refused);
    axum::serve(
        listener.tap_io(|socket| _ = socket.set_nodelay(true)),
        Router::new().fallback(handle).with_state(Arc::new(site)),
    )
    .await
}

fn json_response(status: StatusCode, message: Outgoing) -> Response {
    let (Outgoing::Aside(body) | Outgoing::Answer(body, _)) = message;
    (status, [("content-type", "application/json")], body).into_response()
}

fn refuse(status: StatusCode, message: &str) -> Box<Response> {
    Box::new(json_response(status, answer("null", Err(Refusal::new(-32000, message)))))
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// `guard` cancels the request when the client closes the stream.
fn event_stream(
    first: Option<Outgoing>,
    rest: mpsc::UnboundedReceiver<Outgoing>,
    guard: Option<DropGuard>,
) -> Response {
    let rest = stream::unfold((rest, guard), async |(mut rest, guard)| Some((rest.recv().await?, (rest, guard))));
    let event =
        |(Outgoing::Aside(message) | Outgoing::Answer(message, _))| format!("event: message\ndata: {message}\n\n");
    let events = stream::iter([first.map_or(": open\n\n".into(), event)]).chain(rest.map(event));
    (
        [("content-type", "text/event-stream"), ("cache-control", "no-cache")],
        Body::from_stream(events.map(Ok::<_, Infallible>)),
    )
        .into_response()
}

impl Site {
    /// Host and Origin keep web pages out, also those that rebind their name to this machine.
    fn admit(&self, headers: &HeaderMap) -> Result<(), Box<Response>> {
        let host = header(headers, "host").and_then(|host| Url::parse(&format!("http://{host}")).ok());
        let is_ours = |url: &Url| {
            if self.is_loopback {
                is_loopback(url)
            } else {
                host.as_ref().is_some_and(|host| host.host() == url.host())
            }
        };
        let origin_is_ours =
            header(headers, "origin").is_none_or(|origin| Url::parse(origin).is_ok_and(|origin| is_ours(&origin)));
        if !host.as_ref().is_some_and(is_ours) || !origin_is_ours {
            return Err(refuse(StatusCode::FORBIDDEN, "This Host or Origin is not allowed"));
        }
        let sent = header(headers, "authorization")
            .and_then(|value| value.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        // Digests, so that the time of the comparison says nothing about the token.
        if self
            .token
            .as_ref()
            .is_some_and(|token| sent.is_none_or(|(_, sent)| Sha256::digest(sent) != Sha256::digest(token)))
        {
            let mut refusal = refuse(StatusCode::UNAUTHORIZED, "A bearer token is needed");
            refusal.headers_mut().insert("www-authenticate", HeaderValue::from_static("Bearer"));
            return Err(refusal);
        }
        Ok(())
    }

    fn session(&self, headers: &HeaderMap) -> Result<Arc<Session>, Box<Response>> {
        let id = header(headers, SESSION)
            .ok_or_else(|| refuse(StatusCode::BAD_REQUEST, "Mcp-Session-Id is missing; initialize first"))?;
        if header(headers, "mcp-protocol-version").is_some_and(|version| version.parse::<Revision>().is_err()) {
            return Err(refuse(StatusCode::BAD_REQUEST, "This MCP-Protocol-Version is not supported"));
        }
        let mut sessions = self.sessions.lock();
        let found = sessions
            .iter()
            .position(|(known, session)| known == id && !session.ended.is_cancelled())
            .and_then(|at| sessions.remove(at));
        let (id, session) = found.ok_or_else(|| refuse(StatusCode::NOT_FOUND, "The session has ended"))?;
        sessions.push_front((id, session.clone()));
        Ok(session)
    }

    async fn handle(&self, request: Request) -> Result<Response, Box<Response>> {
        let (head, body) = request.into_parts();
        self.admit(&head.headers)?;
        if !matches!(head.uri.path(), "/" | "/mcp" | "/mcp/") {
            return Err(refuse(StatusCode::NOT_FOUND, "The endpoint is /mcp"));
        }
        let (sink, mut outgoing) = mpsc::unbounded_channel();
        match head.method {
            Method::POST => {}
            Method::GET if head.headers.contains_key(SESSION) => {
                let session = self.session(&head.headers)?;
                // A message goes on one stream only, so the newest replaces the last.
                let announcing = tokio::spawn(session.announce_changes(sink, None)).abort_handle();
                session.announcing.lock().replace(announcing).inspect(|last| last.abort());
                return Ok(event_stream(None, outgoing, None));
            }
            Method::DELETE if head.headers.contains_key(SESSION) => {
                self.session(&head.headers)?.ended.cancel();
                return Ok(StatusCode::OK.into_response());
            }
            _ => return Err(refuse(StatusCode::METHOD_NOT_ALLOWED, "Send a POST")),
        }
        let body = axum::body::to_bytes(body, limits::MESSAGE_BYTES)
            .await
            .map_err(|_| refuse(StatusCode::PAYLOAD_TOO_LARGE, "The message is too large"))?;
        let message = session::parse(body).map_err(|refusal| json_response(StatusCode::BAD_REQUEST, refusal))?;
        let root = message.root();
        let is_modern = version_in(root).is_some() || root.text_of("method").as_deref() == Some("server/discover");
        let mut new_session = None;
        let session = if is_modern {
            let offer = if root.text_of("method").as_deref() == Some("tools/call") {
                self.gateway.settled_offer().await
            } else {
                Arc::default()
            };
            check_mirrored(root, &head.headers, &offer)?;
            Session::new(&self.gateway)
        } else if root.text_of("method").as_deref() == Some("initialize") {
            let id = random_id().map_err(|_| refuse(StatusCode::INTERNAL_SERVER_ERROR, "No session could be made"))?;
            new_session = HeaderValue::try_from(&id).ok();
            let (session, mut sessions) = (Session::new(&self.gateway), self.sessions.lock());
            sessions.push_front((id, session.clone()));
            let kept = SESSIONS.min(sessions.len());
            sessions.drain(kept..).for_each(|(_, old)| old.ended.cancel());
            session
        } else {
            self.session(&head.headers)?
        };
        let query = url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes())
            .filter(|(name, _)| name == "tags");
        let tags = query
            .flat_map(|(_, tags)| tags.split(',').map(|tag| tag.trim().to_owned()).collect::<Vec<_>>())
            .filter(|tag| !tag.is_empty())
            .collect();
        let Some(cancel) = session.receive(message, sink, tags) else {
            return Ok(StatusCode::ACCEPTED.into_response());
        };
        // Only in the modern era does a closed connection cancel.
        let guard = is_modern.then(|| cancel.drop_guard());
        let mut response = match outgoing.recv().await {
            Some(only @ Outgoing::Answer(_, code)) => {
                json_response(if is_modern { modern_status(code) } else { StatusCode::OK }, only)
            }
            first => event_stream(first, outgoing, guard),
        };
        response.headers_mut().extend(new_session.map(|id| (axum::http::HeaderName::from_static(SESSION), id)));
        Ok(response)
    }
}

fn version_in(message: Json) -> Option<Json> {
    message.get("params")?.get("_meta")?.present(&format!("{META}protocolVersion"))
}

fn modern_status(code: Option<i64>) -> StatusCode {
    match code {
        Some(RpcError::METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
        Some(RpcError::UNSUPPORTED_VERSION | RpcError::INVALID_PARAMS | RpcError::MISSING_CAPABILITY) => {
            StatusCode::BAD_REQUEST
        }
        _ => StatusCode::OK,
    }
}

/// A proxy may route by these headers, so they must say what the body says.
fn check_mirrored(message: Json, sent: &HeaderMap, offer: &super::offer::Offer) -> Result<(), Box<Response>> {
    let method = message.text_of("method").filter(|_| message.present("id").is_some());
    let name = message
        .get("params")
        .and_then(|params| params.text_of("name"))
        .filter(|_| method.as_deref() == Some("tools/call"));
    let mirrors =
        name.as_ref().and_then(|name| headers::mirrors(&offer.tool(name)?.input_schema).ok()).unwrap_or_default();
    let arguments = message.get("params").and_then(|params| params.get("arguments")).filter(|_| !mirrors.is_empty());
    let of_arguments = headers::mirrored(&mirrors, &arguments.map(Json::raw_text).unwrap_or_default());
    let of_message = [
        ("mcp-protocol-version", version_in(message).and_then(Json::text)),
        ("mcp-method", method),
        ("mcp-name", name),
    ];
    let mut mirrored = (of_message.into_iter().filter_map(|(name, body)| Some((name, body?.into_owned()))))
        .chain(of_arguments.iter().filter_map(|(name, value)| Some((name.as_str(), headers::decode(value)?))));
    let differs = |(name, body): &(&str, String)| header(sent, name).and_then(headers::decode).as_ref() != Some(body);
    let Some((name, _)) = mirrored.find(differs) else { return Ok(()) };
    let refusal =
        Refusal::new(RpcError::HEADER_MISMATCH, &format!("The header {name} is missing or disagrees with the body"));
    Err(Box::new(json_response(
        StatusCode::BAD_REQUEST,
        answer(&message.get("id").map_or("null".into(), Json::raw_text), Err(refusal)),
    )))
}
