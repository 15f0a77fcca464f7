//! Where tools come from. Everything above this module sees a server only as a [`Source`].

mod mcp;

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;

use crate::catalog::Tool;
use crate::diagnose::Failure;
use crate::json::Json;
use crate::mcp::{Client, Control, Front, Raw, Recipe, ServerInfo, Settings, ToolResult};
use crate::monitor::Reporter;
use crate::transport::{Endpoint, Pairs};

pub trait Source: Send + Sync {
    fn info(&self) -> &ServerInfo;
    fn list(&self) -> BoxFuture<'_, Result<Vec<Arc<Tool>>, Failure>>;
    /// The request that [`Source::call`] would send.
    fn preview(&self, tool: &Tool, arguments: &str) -> String;
    fn call<'a>(
        &'a self,
        tool: &'a Tool,
        arguments: &'a str,
        control: &'a Control,
    ) -> BoxFuture<'a, Result<ToolResult, Failure>>;
    /// A request as it would be sent next, for the user to edit.
    fn compose(&self, method: &str, params: Json) -> String;

    /// An earlier request, made fit to be sent again.
    fn renumbered(&self, request: &Bytes) -> String;

    /// The HTTP headers that `message` would have. `tool` is the one that it calls, here and below.
    fn headers_for(&self, message: &Bytes, tool: Option<&Tool>) -> Option<Pairs>;

    /// Gives the result, or none for a message that expects no answer.
    fn send_raw<'a>(
        &'a self,
        raw: Raw,
        tool: Option<&'a Tool>,
        control: &'a Control,
    ) -> BoxFuture<'a, Result<Option<Bytes>, Failure>>;

    /// How another HTTP client can make a call, or why it cannot.
    fn recipe(&self, tool: &Tool, arguments: &str) -> Result<Recipe, &'static str>;

    /// Waits until the list may have changed, or fails when the connection has ended.
    fn changed(&self) -> BoxFuture<'_, Result<(), Failure>>;
    fn close(&self) -> BoxFuture<'_, ()>;
}

pub async fn connect(
    endpoint: &Endpoint,
    settings: &Settings,
    front: &Front,
    reporter: &Reporter,
) -> Result<Arc<dyn Source>, Failure> {
    Ok(Arc::new(Client::connect(endpoint, settings, front, reporter).await?))
}
