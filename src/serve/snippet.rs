//! What to paste into a host's config to reach the gateway.

use serde_json::json;

use crate::catalog::Curation;
use crate::config::{Entry, Loader};

/// The snippet, and what would keep it from working. Paths are absolute, since a host starts us in a folder of its own.
pub fn snippet(
    toolset: Option<&str>,
    loader: &Loader,
    entries: &[Entry],
    curation: &Curation,
) -> (String, Vec<String>) {
    let filed = toolset.and_then(|name| curation.toolsets.get(name));
    let file = filed.map_or_else(|| loader.destination().path, |filed| filed.file.clone());
    let is_needed = |urn: &str| filed.is_none_or(|filed| filed.value.iter().any(|member| member == urn));
    let serves = |entry: &&Entry| filed.map_or(entry.starts(), |filed| filed.value.iter().any(|urn| entry.owns(urn)));
    let (demo, others): (Vec<_>, Vec<_>) =
        entries.iter().filter(serves).partition(|entry| entry.origin().label == crate::demo::LABEL);

    let mut args = vec!["serve".to_owned(), "-c".into(), file.to_string_lossy().into_owned()];
    args.extend(toolset.into_iter().flat_map(|name| ["--toolset".into(), name.into()]));
    args.extend((!demo.is_empty()).then(|| "--demo".into()));
    let program =
        std::env::current_exe().map_or(env!("CARGO_PKG_NAME").into(), |program| program.to_string_lossy().into_owned());
    let text = format!("{:#}", json!({"mcpServers": {toolset.unwrap_or("loupe"): {"command": program, "args": args}}}));

    let shown = loader.places.short(&file);
    let elsewhere =
        others.iter().filter(|entry| entry.origins.iter().all(|origin| origin.file.as_ref() != Some(&file)));
    let mut warnings: Vec<_> =
        elsewhere.map(|entry| format!("{} is not in {shown}, so copy it there first.", entry.name)).collect();
    let unseen = curation.variations.iter().filter(|(urn, variation)| variation.file != file && is_needed(urn));
    warnings.extend(unseen.map(|(urn, _)| format!("The variation of {urn} is not in {shown}, and would not apply.")));
    warnings.extend((!file.exists()).then(|| format!("{shown} does not exist yet.")));
    (text, warnings)
}
