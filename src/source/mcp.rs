//! An MCP server as a source.

use bytes::Bytes;
use futures_util::future::BoxFuture;

use super::{Later, Line, Source, Tools};
use crate::catalog::Tool;
use crate::diagnose::Failure;
use crate::json::Json;
use crate::mcp::{Client, Control, Raw, Recipe, ServerInfo, ToolResult};
use crate::transport::Pairs;

impl Source for Client {
    fn info(&self) -> &ServerInfo {
        &self.info
    }

    fn list(&self) -> Later<'_, Tools> {
        Box::pin(self.list_tools())
    }

    fn preview(&self, tool: &Tool, arguments: &str) -> Result<String, Failure> {
        self.preview_call(tool, arguments)
    }

    fn call<'a>(&'a self, tool: &'a Tool, arguments: &'a str, control: &'a Control) -> Later<'a, ToolResult> {
        Box::pin(self.call_tool(tool, arguments, control))
    }

    fn recipe(&self, tool: &Tool, arguments: &str) -> Result<Recipe, String> {
        Client::recipe(self, tool, arguments)
    }

    fn mcp(&self) -> Option<&Client> {
        Some(self)
    }

    fn line(&self) -> &dyn Line {
        self
    }
}

impl Line for Client {
    fn compose(&self, method: &str, params: Json) -> Result<String, &'static str> {
        Ok(Client::compose(self, method, params))
    }

    fn renumbered(&self, request: &Bytes) -> String {
        Client::renumbered(self, request)
    }

    fn headers_for(&self, message: &Bytes, tool: Option<&Tool>) -> Option<Pairs> {
        Client::headers_for(self, message, tool)
    }

    fn send_raw<'a>(&'a self, raw: Raw, tool: Option<&'a Tool>, control: &'a Control) -> Later<'a, Option<Bytes>> {
        Box::pin(Client::send_raw(self, raw, tool, control))
    }

    fn changed(&self) -> Later<'_, ()> {
        Box::pin(self.tools_changed())
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(Client::close(self))
    }
}
