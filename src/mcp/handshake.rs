//! Finding out which era a server speaks, and opening the conversation in it.

use bytes::Bytes;
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::peer::{Answer, IDENTITY, Peer, Request};
use super::{META, Revision, Settings};
use crate::diagnose::{Breach, Diagnosis, Failure, RpcError, Snag};
use crate::json::{Index, Json, ObjectWriter};
use crate::{limits, text};

/// What a server says about itself. It is for display; nothing is decided by the name.
#[derive(Clone, Debug)]
pub struct ServerInfo {
    pub revision: Revision,
    pub name: Option<String>,
    pub version: Option<String>,
    pub instructions: Option<String>,
    /// The whole result of `initialize` or `server/discover`.
    pub raw: Bytes,
    pub capabilities: Option<Bytes>,

    /// What a gateway's source has to say of it, each with a label.
    pub facts: Vec<(&'static str, String)>,
    /// There may be tools that only a search finds.
    pub lists_in_part: bool,
    /// An unfinished call is resumed when it is sent again, unless it is run as new.
    pub keeps_runs: bool,
    /// The documented reasons why a tool is not there.
    pub why_missing: Option<&'static str>,
}

impl ServerInfo {
    pub fn without_handshake(revision: Revision) -> ServerInfo {
        ServerInfo {
            revision,
            name: None,
            version: None,
            instructions: None,
            raw: Bytes::from_static(b"{}"),
            capabilities: None,
            facts: Vec::new(),
            lists_in_part: false,
            keeps_runs: false,
            why_missing: None,
        }
    }

    /// Whether the capability at `path` is there, and not false.
    pub fn declares(&self, path: &[&str]) -> bool {
        let all = self.capabilities.clone().and_then(|all| Index::shallow(all, path.len()).ok());
        all.is_some_and(|all| {
            path.iter()
                .try_fold(all.root(), |within, key| within.present(key))
                .is_some_and(|found| found.boolean() != Some(false))
        })
    }

    fn read(revision: Revision, result: Json) -> ServerInfo {
        let identity = result.get("serverInfo").or_else(|| result.get("_meta")?.get(&format!("{META}serverInfo")));
        let identity = |key| identity?.text_of(key).map(String::from);
        let capabilities = result.present("capabilities");

        ServerInfo {
            revision,
            name: identity("title").or_else(|| identity("name")),
            version: identity("version"),
            instructions: result.text_of("instructions").map(String::from),
            raw: result.shared(),
            capabilities: capabilities.map(Json::shared),
            ..ServerInfo::without_handshake(revision)
        }
    }
}

pub enum Opening {
    Open(Box<ServerInfo>),
    /// There is no handshake, and this is the first page of the list.
    Plain(Answer),
    /// Some older servers exit on any request before `initialize`; a fresh process needs no probe.
    DiedOfProbe,
}

impl Opening {
    fn of(info: ServerInfo) -> Opening {
        Opening::Open(Box::new(info))
    }
}

async fn plainly(peer: &Peer, settings: &Settings) -> Result<Opening, Failure> {
    let list = Request::new(Revision::PLAIN, "tools/list", ObjectWriter::default(), Some(settings.connect_timeout));
    peer.request(list).await.map(Opening::Plain)
}

/// A stream that must stay open afterwards is left running in `background`.
pub async fn open(peer: &Peer, settings: &Settings, background: &mut JoinSet<()>) -> Result<Opening, Failure> {
    if !settings.handshake {
        return plainly(peer, settings).await;
    }
    let refusal = match with_handshake(peer, settings, background).await {
        Err(refusal) if peer.transport.http().is_some() && settings.protocol.is_none() => refusal,
        outcome => return outcome,
    };
    // Some gateways take only the two methods about tools.
    if refusal.rpc_code() != Some(RpcError::METHOD_NOT_FOUND) && !matches!(refusal, Failure::Http { status: 422, .. }) {
        return Err(refusal);
    }
    let opening = plainly(peer, settings).await.map_err(|failure| {
        if matches!(failure, Failure::Http { status: 401 | 403, .. }) { failure } else { refusal }
    })?;
    let why = "It lists its tools without one, so plain JSON-RPC is used. MCP hosts cannot connect to it.";
    peer.reporter.breach(
        Breach::Protocol,
        Diagnosis::new("The server refuses the handshake", why, "Set handshake = false, or the gateway's kind."),
    );
    Ok(opening)
}

async fn with_handshake(peer: &Peer, settings: &Settings, background: &mut JoinSet<()>) -> Result<Opening, Failure> {
    let opening = match settings.protocol {
        Some(revision) if revision.is_modern() => return discover(peer, settings, true).await.map(Opening::of),
        Some(revision) => initialize(peer, revision, settings).await.map(Opening::of),
        None => detect(peer, settings).await,
    };
    let Err(refusal @ Failure::Http { status: 400 | 404 | 405, .. }) = opening else { return opening };
    peer.reporter.remark(&format!("initialize: {}; trying HTTP+SSE", refusal.summary()));
    let is_no_better = |failure: &Failure| {
        let connected = peer.transport.http().is_some_and(|http| http.is_event_source());
        !connected && !matches!(failure, Failure::Protocol(_) | Failure::Http { status: 401 | 403, .. })
    };
    over_event_source(peer, settings, background)
        .await
        .map_err(|failure| if is_no_better(&failure) { refusal } else { failure })
}

pub async fn over_event_source(
    peer: &Peer,
    settings: &Settings,
    background: &mut JoinSet<()>,
) -> Result<Opening, Failure> {
    let (opened, opening) = oneshot::channel();
    background.spawn(peer.transport.http().ok_or(Failure::Disconnected)?.clone().hold_event_source(opened));
    // The endpoint is the stream's first event, so a long wait means another kind of stream.
    let after = settings.connect_timeout.min(3 * limits::PROBE_TIMEOUT);
    let timed_out = Failure::TimedOut { method: "GET".into(), after, despite_progress: false };
    tokio::time::timeout(after, opening).await.map_err(|_| timed_out)?.map_err(|_| Failure::Disconnected)??;
    let offer = settings.protocol.filter(|pinned| !pinned.is_modern()).unwrap_or(Revision::NEWEST_LEGACY);
    initialize(peer, offer, settings).await.map(Opening::of)
}

async fn detect(peer: &Peer, settings: &Settings) -> Result<Opening, Failure> {
    // An HTTP server that is slow to answer is no likelier to be old.
    let refusal = match discover(peer, settings, peer.transport.http().is_some()).await {
        Ok(info) => return Ok(Opening::of(info)),
        Err(failure) => failure,
    };
    match &refusal {
        Failure::Exited { .. } => return Ok(Opening::DiedOfProbe),
        Failure::Http { status: 401 | 403, .. } | Failure::Redirected { .. } => return Err(refusal),
        Failure::Network { snag, .. } if *snag != Snag::Broken => return Err(refusal),
        Failure::Disconnected => return Err(refusal),
        Failure::TimedOut { .. } if peer.transport.http().is_some() => return Err(refusal),
        _ => {}
    }
    let offered = supported_versions(&refusal);
    let shared = Revision::ALL.into_iter().find(|known| !known.is_modern() && offered.contains(&known.to_string()));
    if shared.is_none() && !offered.is_empty() {
        return Err(no_shared_revision(&offered.join(", ")));
    }
    peer.reporter.remark(&format!("server/discover: {}; trying initialize", refusal.summary()));
    match initialize(peer, shared.unwrap_or(Revision::NEWEST_LEGACY), settings).await {
        Ok(info) => Ok(Opening::of(info)),
        // A slow starter may have taken the probe after we gave up on it, and is modern after all.
        Err(failure @ Failure::Rpc(_)) if matches!(refusal, Failure::TimedOut { .. }) => {
            discover(peer, settings, false).await.map(Opening::of).map_err(|_| failure)
        }
        Err(Failure::Exited { .. }) => Ok(Opening::DiedOfProbe),
        Err(_) if matches!(refusal.rpc_code(), Some(RpcError::HEADER_MISMATCH | RpcError::MISSING_CAPABILITY)) => {
            Err(refusal)
        }
        Err(failure) => Err(failure),
    }
}

async fn discover(peer: &Peer, settings: &Settings, patient: bool) -> Result<ServerInfo, Failure> {
    let timeout = if patient { settings.connect_timeout } else { limits::PROBE_TIMEOUT.min(settings.connect_timeout) };
    let ask =
        || peer.request(Request::new(Revision::MODERN, "server/discover", ObjectWriter::default(), Some(timeout)));
    let answer = match ask().await {
        Err(failure) if supported_versions(&failure).contains(&Revision::MODERN.to_string()) => ask().await?,
        outcome => outcome?,
    };
    let mut versions = answer.result().get("supportedVersions").into_iter().flat_map(Json::items);
    if versions.any(|version| version.text().as_deref() == Some(Revision::MODERN.as_str())) {
        return Ok(ServerInfo::read(Revision::MODERN, answer.result()));
    }
    let what = format!("The server does not offer revision {}", Revision::MODERN);
    let diagnosis = Diagnosis::new(what, "It is not among its supportedVersions.", "Leave out --protocol.");
    Err(Failure::protocol(diagnosis.with_evidence(text::excerpt_bytes(answer.result().raw(), 500))))
}

/// The params of `initialize`.
pub fn greeting(offer: Revision, capabilities: &str) -> ObjectWriter {
    ObjectWriter::default()
        .text("protocolVersion", offer.as_str())
        .raw("capabilities", capabilities)
        .raw("clientInfo", IDENTITY)
}

pub async fn initialize(peer: &Peer, offer: Revision, settings: &Settings) -> Result<ServerInfo, Failure> {
    peer.transport.http().inspect(|http| http.forget_session());
    let params = greeting(offer, &peer.offer.capabilities(false, None));
    let answer = peer.request(Request::new(offer, "initialize", params, Some(settings.connect_timeout))).await?;
    let named = answer.result().text_of("protocolVersion").unwrap_or("none".into());
    let revision = named.parse().ok().filter(|revision: &Revision| !revision.is_modern());
    let revision = revision.ok_or_else(|| no_shared_revision(&text::excerpt(&named, 100)))?;
    if settings.protocol.is_some_and(|pinned| pinned != revision) {
        let what = format!("The server chose revision {revision}, not {offer}");
        peer.reporter.warn(Diagnosis::new(what, "A server may answer initialize with another revision.", ""));
    }
    peer.transport.http().inspect(|http| http.set_version(revision.as_str()));
    if let Err(failure) = peer.notify("notifications/initialized", None).await {
        let diagnosis = failure.diagnosis();
        peer.reporter.warn(diagnosis.about("notifications/initialized failed"));
    }
    Ok(ServerInfo::read(revision, answer.result()))
}

/// The revisions that an "unsupported version" error lists.
fn supported_versions(failure: &Failure) -> Vec<String> {
    let Failure::Rpc(RpcError { code: Some(RpcError::UNSUPPORTED_VERSION), raw, .. }) = failure else {
        return Vec::new();
    };
    let Ok(error) = Index::shallow(raw.clone(), 3) else { return Vec::new() };
    let supported = error.root().get("data").and_then(|data| data.get("supported"));
    supported.into_iter().flat_map(Json::items).filter_map(|version| version.text().map(String::from)).collect()
}

fn no_shared_revision(offered: &str) -> Failure {
    let why = format!("The server offers {offered}; mcp-loupe speaks {}.", Revision::all_names());
    Failure::protocol(Diagnosis::new("No protocol revision in common", why, "Update whichever of the two is older."))
}
