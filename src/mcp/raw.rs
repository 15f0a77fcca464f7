//! Messages that the user has written, which go out as they are, and calls spelled out for other HTTP clients.

use std::time::Duration;

use bytes::Bytes;

use super::peer::{Request, Verbatim};
use super::{Client, Control, handshake, headers};
use crate::catalog::Tool;
use crate::diagnose::{Diagnosis, Failure, RpcError};
use crate::json::{self, Index, Json, ObjectWriter, Type};
use crate::transport::{Address, Fetch, Overrides, Pairs, Web};
use crate::wire::Gist;

/// Most servers say nothing to text that they cannot read.
const PATIENCE_WITH_MALFORMED: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default)]
pub struct Raw {
    pub message: Bytes,
    /// Laid over the headers that the message would have.
    pub overrides: Overrides,
}

/// A request to `address`, which has all of its headers.
pub struct Post {
    pub method: reqwest::Method,
    pub address: Address,
    pub body: Option<String>,
}

/// The HTTP requests that make one call from scratch.
pub struct Recipe {
    /// The request that gets a bearer token, and the member of its answer that holds it.
    pub token: Option<(Post, String)>,
    /// `initialize` and its notification, if the server needs a session. The later requests lack its header.
    pub session: Option<[Post; 2]>,
    pub call: Post,
}

impl Post {
    pub fn of(web: &Web, fetch: &Fetch) -> Post {
        let mut headers = web.all_headers(fetch);
        headers.retain(|(name, _)| name != "user-agent" || web.address.has_header(name));
        let url = if fetch.url == web.address.url { web.landed() } else { fetch.url.clone() };
        let body = fetch.body.as_ref().map(|body| String::from_utf8_lossy(body).into());
        Post { method: fetch.method.clone(), address: Address { url, headers, ..web.address.clone() }, body }
    }
}

impl Recipe {
    pub fn of(web: &Web, call: Post) -> Recipe {
        let token = web.address.key_exchange.as_ref().map(|exchange| {
            let Fetch { method, headers, body, .. } = exchange.request();
            let body = body.map(|body| String::from_utf8_lossy(&body).into());
            (
                Post { method, address: Address { headers, ..exchange.address(&web.address) }, body },
                exchange.token_field.clone(),
            )
        });
        Recipe { token, session: None, call }
    }
}

/// The `arguments` of a `tools/call` request, or the input of a REST gateway's invocation, under whatever name.
pub fn arguments_of(request: &Bytes) -> String {
    let request = Index::shallow(request.clone(), 2).ok();
    let arguments = request.as_ref().and_then(|request| {
        let root = request.root();
        let input = || root.get("input").or_else(|| root.children().find(|member| member.kind() == Type::Object));
        root.get("params").map_or_else(input, |params| params.present("arguments"))
    });
    arguments.map_or("{}".into(), |arguments| json::compact(arguments.raw()))
}

fn rpc_error_in(body: &Bytes) -> Option<RpcError> {
    let message = Index::shallow(body.clone(), 2).ok()?;
    message.root().get("jsonrpc").and(message.root().present("error")).map(RpcError::read)
}

impl Client {
    /// A request as we would send it next. What `params` has in its own `_meta` wins over ours.
    pub fn compose(&self, method: &str, params: Json) -> String {
        let mut request =
            Request::new(self.info.revision, method, ObjectWriter::copy_of(Some(params), &["_meta"]), None);
        request.meta = ObjectWriter::copy_of(params.get("_meta"), &[]);
        self.peer.preview(request)
    }

    /// `request` with an id that has not been used, in its progress token too.
    pub fn renumbered(&self, request: &Bytes) -> String {
        let Ok(index) = Index::shallow(request.clone(), 3) else { return String::from_utf8_lossy(request).into() };
        let id = index.root().present("id").filter(|_| index.root().get("method").is_some());
        let token = index.root().get("params").and_then(|params| params.get("_meta")?.get("progressToken"));
        let mut places: Vec<_> = id.into_iter().chain(token.filter(|_| id.is_some())).collect();
        places.sort_by_key(|place| place.id());
        index.spliced(places.into_iter().map(|place| (place, self.peer.next_id().to_string())))
    }

    /// The headers that follow from a message. `tool` is the one that it calls, if any.
    fn derived_headers<'a>(&self, gist: &'a Gist, message: &Bytes, tool: Option<&Tool>) -> Request<'a> {
        let mirrors =
            tool.filter(|_| self.mirrors_headers()).and_then(|tool| headers::mirrors(&tool.input_schema).ok());
        let method = gist.method.as_deref().unwrap_or("raw text");
        let is_named = crate::catalog::Sort::asked_by(method).is_some() || method.starts_with("tasks/");
        Request {
            name: gist.subject.clone().filter(|_| is_named),
            mirrored: headers::mirrored(&mirrors.unwrap_or_default(), &arguments_of(message)),
            ..Request::new(self.info.revision, method, ObjectWriter::default(), Some(PATIENCE_WITH_MALFORMED))
        }
    }

    /// All that `message` would be posted with, or none on stdio.
    pub fn headers_for(&self, message: &Bytes, tool: Option<&Tool>) -> Option<Pairs> {
        let http = self.peer.transport.http()?;
        Some(http.web.all_headers(
            &http.posting(self.derived_headers(&Gist::of(message), message, tool).headers(), message.clone()),
        ))
    }

    /// Gives the result, or none for a message that expects no answer.
    pub async fn send_raw(&self, raw: Raw, tool: Option<&Tool>, control: &Control) -> Result<Option<Bytes>, Failure> {
        let gist = Gist::of(&raw.message);
        // On stdio a line break ends the message. In JSON it is only layout; in other text it may be the point.
        let is_laid_out = gist.is_json && self.peer.transport.http().is_none() && raw.message.contains(&b'\n');
        let bytes = if is_laid_out { json::compact(&raw.message).into() } else { raw.message };
        let mut request = self.derived_headers(&gist, &bytes, tool);
        let is_request = gist.method.is_some() && gist.id.is_some();
        request.control = Some(control);
        request.timeout = if is_request { Some(self.settings.call_timeout) } else { request.timeout };
        request.verbatim = Some(Verbatim { bytes, overrides: raw.overrides, id: gist.id.clone() });
        if gist.outcome.is_some() || (gist.method.is_some() && !is_request) {
            return self.peer.tell(request).await.map(|()| None);
        }
        match self.peer.request(request).await {
            Ok(answer) => Ok(Some(answer.result().shared())),
            Err(Failure::TimedOut { after, .. }) if !is_request => {
                let what = format!("No answer after {}", crate::text::duration(after));
                Err(Failure::protocol(Diagnosis::new(
                    what,
                    "Most servers pass over text that is no request.",
                    "Read the server's log.",
                )))
            }
            // Without a usable id, an error cannot name the request that it is about.
            Err(Failure::Http { status: 400, body, .. }) if let Some(error) = rpc_error_in(&body) => {
                Err(Failure::Rpc(error))
            }
            Err(failure) => Err(failure),
        }
    }

    pub fn recipe(&self, tool: &Tool, arguments: &str) -> Result<Recipe, String> {
        let http = self.peer.transport.http().ok_or("curl cannot reach a stdio server")?;
        if http.is_event_source() {
            return Err("curl cannot make a call over HTTP+SSE, whose answers come on another connection".into());
        }
        let post = |headers: Pairs, left_out: &[&str], body: String| {
            let mut fetch = http.posting(headers, body.into());
            fetch.headers.retain(|(name, _)| !left_out.contains(&name.as_str()));
            Post::of(&http.web, &fetch)
        };
        let (control, ours) = (Control::default(), ["mcp-session-id", "mcp-protocol-version"]);
        let mut call = Request {
            control: None,
            ..self.call_request(tool, arguments, &control).map_err(|failure| failure.diagnosis().what)?()
        };
        let session = http.session_id().map(|_| {
            let greeting = handshake::greeting(self.info.revision, "{}");
            let initialize = Request::new(self.info.revision, "initialize", greeting, None).text(1, None);
            let initialized = super::envelope().text("method", "notifications/initialized").finish();
            [post(Vec::new(), &ours, initialize), post(Vec::new(), &ours[..1], initialized)]
        });
        Ok(Recipe { session, ..Recipe::of(&http.web, post(call.headers(), &ours[..1], call.text(2, None))) })
    }
}
