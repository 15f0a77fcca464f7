//! Where tools come from. To be listed and called, a server need only be a [`Source`].

mod bridge;
mod custom;
mod gram;
mod hive;
mod jarvis;
mod mcp;
mod meta;
mod openapi;
mod rest;

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;

pub use gram::{Direction, Plan};
pub use openapi::name_from_extension;

use crate::catalog::Tool;
use crate::config::{Entry, Extras, Kind, Tuning};
use crate::diagnose::Failure;
use crate::json::Json;
use crate::mcp::{Client, Control, Front, Raw, Recipe, ServerInfo, Settings, ToolResult};
use crate::monitor::Reporter;
use crate::transport::{Address, Endpoint, KeyExchange, Pairs};

pub type Tools = Vec<Arc<Tool>>;
pub type Later<'a, T> = BoxFuture<'a, Result<T, Failure>>;

/// What to look for on a server that does not list all of its tools.
#[derive(Clone, Copy)]
pub enum Sought<'a> {
    Words(&'a str),
    Names(&'a [String]),
}

pub trait Source: Send + Sync {
    fn info(&self) -> &ServerInfo;

    fn list(&self) -> Later<'_, Tools>;

    /// More tools, if [`ServerInfo::lists_in_part`].
    fn seek<'a>(&'a self, _sought: Sought<'a>) -> Later<'a, Tools> {
        Box::pin(async { Ok(Vec::new()) })
    }

    /// The request that [`Source::call`] would send.
    fn preview(&self, tool: &Tool, arguments: &str) -> Result<String, Failure>;

    fn call<'a>(&'a self, tool: &'a Tool, arguments: &'a str, control: &'a Control) -> Later<'a, ToolResult>;

    /// How another HTTP client can make a call, or why it cannot.
    fn recipe(&self, tool: &Tool, arguments: &str) -> Result<Recipe, String>;

    /// For what only a plain MCP server has: resources, prompts and log levels.
    fn mcp(&self) -> Option<&Client> {
        None
    }

    fn gram(&self) -> Option<&gram::Gram> {
        None
    }

    fn jarvis(&self) -> Option<&jarvis::Jarvis> {
        None
    }

    fn line(&self) -> &dyn Line {
        &NoLine
    }
}

/// The connection beneath a source, which also takes messages that the user has written.
pub trait Line: Send + Sync {
    /// A request as it would be sent next, for the user to edit.
    fn compose(&self, _method: &str, _params: Json) -> Result<String, &'static str> {
        Err(NO_MESSAGES)
    }
    /// An earlier request, made fit to be sent again.
    fn renumbered(&self, request: &Bytes) -> String {
        String::from_utf8_lossy(request).into()
    }
    /// The HTTP headers that `message` would have. `tool` is the one that it calls, here and below.
    fn headers_for(&self, _message: &Bytes, _tool: Option<&Tool>) -> Option<Pairs> {
        None
    }
    /// Gives the result, or none for a message that expects no answer.
    fn send_raw<'a>(&'a self, _raw: Raw, _tool: Option<&'a Tool>, _control: &'a Control) -> Later<'a, Option<Bytes>> {
        Box::pin(async { Err(Failure::unusable(NO_MESSAGES, "")) })
    }
    /// Waits until the list may have changed, or fails when the connection has ended.
    fn changed(&self) -> Later<'_, ()> {
        Box::pin(std::future::pending())
    }
    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

const NO_MESSAGES: &str = "This kind of server takes no raw messages";

/// For a source that holds no connection.
struct NoLine;

impl Line for NoLine {}

/// All that it takes to connect.
#[derive(Clone, Copy)]
pub struct Connecting<'a> {
    pub kind: Kind,
    pub entry: &'a Entry,
    pub flags: Tuning,
    pub endpoint: &'a Endpoint,
    pub extras: &'a Extras,
    pub settings: &'a Settings,
    pub front: &'a Front,
    pub reporter: &'a Reporter,
    pub data_folder: &'a Path,
    /// If not empty, a command is about a tool of one of these names, and a costly list need have no other.
    pub wanted: &'a [String],
}

impl Connecting<'_> {
    /// The address with the entry's key: as a bearer token, or to be exchanged for one.
    fn address(&self, usual_token_url: Option<url::Url>) -> Result<Address, Failure> {
        let Endpoint::Http(address) = self.endpoint else {
            return Err(Failure::unusable("This kind of server needs a url", ""));
        };
        let (mut address, extras) = (address.clone(), self.extras);
        match (extras.get("api_key"), self.url_in("token_url")?.or(usual_token_url)) {
            (Some(key), Some(url)) => {
                let field = |name, usual: &str| extras.get(name).unwrap_or(usual).to_owned();
                let (key_field, token_field) = (field("api_key_field", "apikey"), field("token_field", "token"));
                address.key_exchange = Some(KeyExchange { url, key: key.into(), key_field, token_field }.into());
            }
            (Some(key), None) => address.suggest_header("authorization", &format!("Bearer {key}")),
            (None, Some(_)) => {
                return Err(Failure::unusable("There is no api_key to exchange for a token", "Set api_key."));
            }
            (None, None) => address.oauth = oauth_of(self.kind, self.endpoint, extras, self.data_folder),
        }
        Ok(address)
    }

    fn url_in(&self, key: &str) -> Result<Option<url::Url>, Failure> {
        let invalid = || Failure::unusable(format!("{key} is not an http or https address"), "");
        self.extras.get(key).map(|text| crate::config::http_url(text).ok_or_else(invalid)).transpose()
    }

    /// An MCP client, at `address` if that is given.
    async fn client(&self, address: Option<Address>, handshake: bool) -> Result<Client, Failure> {
        let endpoint = match (address, self.endpoint) {
            (Some(address), _) => Endpoint::Http(address),
            (None, Endpoint::Http(_)) => Endpoint::Http(self.address(None)?),
            (None, stdio) => stdio.clone(),
        };
        Client::connect(&endpoint, &Settings { handshake, ..self.settings.clone() }, self.front, self.reporter).await
    }
}

/// How to log in, for a server that can be logged in to.
pub fn oauth_of(
    kind: Kind,
    endpoint: &Endpoint,
    extras: &Extras,
    data_folder: &Path,
) -> Option<Arc<crate::oauth::Setup>> {
    let Endpoint::Http(address) = endpoint else { return None };
    let can = kind.speaks_mcp() && extras.get("api_key").is_none() && !bridge::is_likely(endpoint);
    can.then(|| Arc::new(crate::oauth::Setup::new(address, extras, data_folder)))
}

pub async fn connect(how: Connecting<'_>) -> Result<Arc<dyn Source>, Failure> {
    Ok(match how.kind {
        Kind::Bridge => Arc::new(bridge::Bridge::connect(how).await?),
        Kind::Mcp if bridge::is_likely(how.endpoint) => Arc::new(bridge::Bridge::by_plain_url(how).await?),
        Kind::Mcp => Arc::new(how.client(None, how.extras.get("handshake") != Some("false")).await?),
        Kind::Jarvis => Arc::new(jarvis::Jarvis::connect(how).await?),
        Kind::OpenApi => Arc::new(openapi::OpenApi::connect(how).await?),
        Kind::Custom => Arc::new(custom::Custom::connect(how)?),
        Kind::Gram => Arc::new(gram::Gram::connect(how).await?),
        Kind::Hive => Arc::new(hive::connect(how).await?),
        Kind::ConvergeSense | Kind::GramDynamic | Kind::MetaTools => Arc::new(meta::Meta::connect(how).await?),
    })
}
