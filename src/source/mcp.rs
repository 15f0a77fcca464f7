//! An MCP server as a source.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;

use super::Source;
use crate::catalog::Tool;
use crate::diagnose::Failure;
use crate::json::Json;
use crate::mcp::{Client, Control, Raw, Recipe, ServerInfo, ToolResult};
use crate::transport::Pairs;

impl Source for Client {
    fn info(&self) -> &ServerInfo {
        &self.info
    }

    fn list(&self) -> BoxFuture<'_, Result<Vec<Arc<Tool>>, Failure>> {
        Box::pin(self.list_tools())
    }

    fn preview(&self, tool: &Tool, arguments: &str) -> String {
        self.preview_call(tool, arguments)
    }

    fn call<'a>(
        &'a self,
        tool: &'a Tool,
        arguments: &'a str,
        control: &'a Control,
    ) -> BoxFuture<'a, Result<ToolResult, Failure>> {
        Box::pin(self.call_tool(tool, arguments, control))
    }

    fn compose(&self, method: &str, params: Json) -> String {
        Client::compose(self, method, params)
    }

    fn renumbered(&self, request: &Bytes) -> String {
        Client::renumbered(self, request)
    }

    fn headers_for(&self, message: &Bytes, tool: Option<&Tool>) -> Option<Pairs> {
        Client::headers_for(self, message, tool)
    }

    fn send_raw<'a>(
        &'a self,
        raw: Raw,
        tool: Option<&'a Tool>,
        control: &'a Control,
    ) -> BoxFuture<'a, Result<Option<Bytes>, Failure>> {
        Box::pin(Client::send_raw(self, raw, tool, control))
    }

    fn recipe(&self, tool: &Tool, arguments: &str) -> Result<Recipe, &'static str> {
        Client::recipe(self, tool, arguments)
    }

    fn changed(&self) -> BoxFuture<'_, Result<(), Failure>> {
        Box::pin(self.tools_changed())
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(Client::close(self))
    }
}
