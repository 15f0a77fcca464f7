//! Where tools come from. Everything above this module sees a server only as a [`Source`].

mod mcp;

use std::sync::Arc;

use futures_util::future::BoxFuture;

use crate::catalog::Tool;
use crate::diagnose::Failure;
use crate::mcp::{Client, Control, Front, ServerInfo, Settings, ToolResult};
use crate::monitor::Reporter;
use crate::transport::Endpoint;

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
