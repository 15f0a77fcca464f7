//! An MCP server as a source.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::Source;
use crate::catalog::Tool;
use crate::diagnose::Failure;
use crate::mcp::{Client, Control, ServerInfo, ToolResult};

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

    fn changed(&self) -> BoxFuture<'_, Result<(), Failure>> {
        Box::pin(self.tools_changed())
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(Client::close(self))
    }
}
