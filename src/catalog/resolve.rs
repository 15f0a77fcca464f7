//! From a typed name, `server/name` or URN to one tool.

use std::sync::Arc;

use super::Tool;
use crate::text;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unresolved {
    #[error("There is no tool {wanted}{}", suggestion(.nearest))]
    Unknown { wanted: String, nearest: Vec<String> },
    #[error("Several servers have {wanted}. Name one of: {}", .candidates.join(", "))]
    Ambiguous { wanted: String, candidates: Vec<String> },
}

fn suggestion(nearest: &[String]) -> String {
    if nearest.is_empty() { ".".into() } else { format!(". Did you mean {}?", nearest.join(" or ")) }
}

pub fn is_urn(text: &str) -> bool {
    const KINDS: [&str; 6] = ["externalmcp", "http", "function", "prompt", "platform", "tunneledmcp"];
    let parts: Vec<_> = text.splitn(4, ':').filter(|part| !part.is_empty()).collect();
    matches!(parts[..], ["tools", kind, _, _] if KINDS.contains(&kind))
}

/// The tool's name in `wanted`, if that is `server/name` or a URN of this server.
pub fn name_within<'a>(wanted: &'a str, server: &str) -> Option<&'a str> {
    let in_urn =
        wanted.strip_prefix("tools:").and_then(|rest| rest.split_once(':')?.1.strip_prefix(server)?.strip_prefix(':'));
    in_urn.or_else(|| wanted.strip_prefix(server)?.strip_prefix('/'))
}

/// `urn` as it is once its server `old` is called `new`.
pub fn with_source(urn: &str, old: &str, new: &str) -> Option<String> {
    let kind = urn.strip_prefix("tools:")?.split(':').next()?;
    Some(Tool::urn_of(kind, new, name_within(urn, old)?))
}

pub fn resolve<'a>(tools: &'a [Arc<Tool>], wanted: &str) -> Result<&'a Arc<Tool>, Unresolved> {
    // A URN names the source. Any other name is the present one, or failing that the one before a rename.
    let is_named = |tool: &Tool, name: &str| name == wanted || name_within(wanted, &tool.server) == Some(name);
    let mut found: Vec<_> =
        tools.iter().filter(|tool| !wanted.starts_with("tools:") && is_named(tool, &tool.name)).collect();
    if found.is_empty() {
        found = tools
            .iter()
            .filter(|tool| {
                is_named(tool, &tool.source().name) || tool.provenance().is_some_and(|known| known.urn == wanted)
            })
            .collect();
    }
    if let Some(qualified) = found.iter().find(|tool| name_within(wanted, &tool.server).is_some()) {
        return Ok(qualified);
    }
    match &found[..] {
        [tool] => Ok(tool),
        [] => {
            let nearest = text::nearest(
                wanted.rsplit(['/', ':']).next().unwrap_or(wanted),
                tools.iter().map(|tool| tool.name.as_str()),
            );
            Err(Unresolved::Unknown { wanted: wanted.into(), nearest: nearest.into_iter().map(String::from).collect() })
        }
        several => {
            let candidates = several.iter().map(|tool| tool.full_name()).collect();
            Err(Unresolved::Ambiguous { wanted: wanted.into(), candidates })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_finds_the_tool_or_says_why_not() {
        let tools = [("a", "echo"), ("b", "echo"), ("b", "files/read")];
        let tools = tools.map(|(server, name)| Tool::sample(server, serde_json::json!({"name": name})));
        let find =
            |wanted| resolve(&tools, wanted).map(|tool| tool.full_name()).unwrap_or_else(|error| error.to_string());
        assert_eq!(find("b/echo"), "b/echo");
        assert_eq!(find("tools:externalmcp:a:echo"), "a/echo");
        assert_eq!(find("files/read"), "b/files/read");
        assert_eq!(find("echo"), "Several servers have echo. Name one of: a/echo, b/echo");
        assert_eq!(find("ecko"), "There is no tool ecko. Did you mean echo?");
    }
}
