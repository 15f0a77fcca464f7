//! A server as Hive's `http` transport reaches it: plain JSON-RPC at `<url>/mcp/v1`.

use super::Connecting;
use crate::diagnose::{Diagnosis, Failure};
use crate::mcp::Client;
use crate::transport::{Address, below};

/// Hive's own tool server has no such path, so Streamable HTTP is tried too: at the address, and then below it.
pub async fn connect(how: Connecting<'_>) -> Result<Client, Failure> {
    let base = how.address(None)?;
    let has = |ending: &str| base.url.path().trim_end_matches('/').ends_with(ending);
    let ways = [(if has("/mcp/v1") { "" } else { "/mcp/v1" }, false), ("", true), ("/mcp", true)];
    let mut tried = Vec::new();
    for (path, handshake) in ways.into_iter().filter(|(path, _)| *path != "/mcp" || !has("/mcp")) {
        let url = if path.is_empty() { base.url.clone() } else { below(&base.url, path) };
        let way = format!("{} at {}", if handshake { "Streamable HTTP" } else { "JSON-RPC" }, url.path());
        let failure = match how.client(Some(Address { url, ..base.clone() }), handshake).await {
            Ok(mut client) => {
                client.info.facts.push(("Reached by", way));
                return Ok(client);
            }
            Err(failure) => failure,
        };
        let is_wrong_place = matches!(
            failure,
            Failure::Http { status: 200..300 | 400 | 404..=406 | 415 | 422 | 501, .. }
                | Failure::Rpc(_)
                | Failure::NoAnswer
                | Failure::Protocol(_)
                | Failure::Damaged { .. }
                | Failure::Redirected { .. }
        );
        if !is_wrong_place {
            return Err(failure);
        }
        how.reporter.remark(&format!("{way}: {}", failure.summary()));
        tried.push(format!("{way}: {}", failure.diagnosis().what));
    }
    let fix = "Check that url is the server's base address, and that the server is up.";
    let diagnosis = Diagnosis::new("No MCP endpoint answers at or below this address", "Each way was tried.", fix);
    Err(Failure::protocol(diagnosis.with_evidence(tried.join("\n"))))
}
