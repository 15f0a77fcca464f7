//! Asking a gateway for the tools that its list leaves out, and adding them to it.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Phase, Server};
use crate::catalog::{Tool, name_within};
use crate::diagnose::Severity;
use crate::source::{Sought, Source, Tools};

/// `listed` with `found` in the places of their namesakes, or at the end.
fn joined(listed: &[Arc<Tool>], found: Tools, words: &str) -> Tools {
    let places: HashMap<_, _> = listed.iter().enumerate().map(|(at, tool)| (tool.name.as_str(), at)).collect();
    let mut all = listed.to_vec();
    for tool in found {
        match places.get(tool.name.as_str()) {
            Some(&at) => all[at] = Arc::new(tool.found_by(words, Some(&listed[at]))),
            None => all.push(Arc::new(tool.found_by(words, None))),
        }
    }
    all
}

impl Server {
    /// The names that the gateway may have for tools that the user named: as typed, or before a variation renamed them.
    pub(super) fn source_names(&self, named: &[String]) -> Vec<String> {
        let curation = self.shared.curation.lock().clone();
        let names = |named: &String| {
            let name = name_within(named, self.name()).unwrap_or(named);
            let renamed = curation.variations.iter().filter(|(_, filed)| filed.value.name.as_deref() == Some(name));
            renamed
                .filter_map(|(urn, _)| name_within(urn, self.name()))
                .chain([name])
                .map(String::from)
                .collect::<Vec<_>>()
        };
        named.iter().flat_map(names).collect()
    }

    /// Those of its tools that a variation or a toolset names.
    fn curated_names(&self) -> Vec<String> {
        let curation = self.shared.curation.lock().clone();
        let urns = curation.variations.keys().chain(curation.toolsets.values().flat_map(|toolset| &toolset.value));
        urns.filter_map(|urn| name_within(urn, self.name())).map(String::from).collect()
    }

    async fn found(&self, source: &dyn Source, sought: Sought<'_>) -> Tools {
        if !source.info().lists_in_part || matches!(sought, Sought::Names([])) {
            return Vec::new();
        }
        source.seek(sought).await.unwrap_or_else(|failure| {
            let diagnosis = failure.diagnosis();
            let what = format!("The gateway could not be searched: {}", diagnosis.what);
            self.reporter.problem(Severity::Warning, crate::diagnose::Diagnosis { what, ..diagnosis });
            Vec::new()
        })
    }

    /// A new list, with the curated tools and those found before, if the gateway still has them.
    pub(super) async fn completed(&self, source: &dyn Source, listed: Tools) -> Tools {
        if !source.info().lists_in_part || self.shared.tool.is_some() {
            return listed;
        }
        let before = self.state().tools;
        let names =
            unlisted(self.curated_names().into_iter().chain(before.iter().map(|tool| tool.name.clone())), &listed);
        let found = joined(&listed, self.found(source, Sought::Names(&names)).await, "");
        let earlier: HashMap<_, _> = before.iter().map(|tool| (&tool.name, &**tool)).collect();
        found.iter().map(|tool| Arc::new(tool.found_by("", earlier.get(&tool.name).copied()))).collect()
    }

    pub(super) async fn seek(&self, sought: Sought<'_>) {
        let Ok(source) = self.source() else { return };
        let found = self.found(&*source, sought).await;
        if !found.is_empty() {
            self.update(|state| {
                if matches!(&state.phase, Phase::Ready { source: current, .. } if Arc::ptr_eq(current, &source)) {
                    state.tools =
                        joined(&state.tools, found, if let Sought::Words(words) = sought { words } else { "" }).into();
                    state.searches += 1;
                }
            });
        }
    }

    pub async fn seek_named(&self, named: &[String]) {
        self.seek(Sought::Names(&unlisted(self.source_names(named).into_iter(), &self.state().tools))).await;
    }

    pub(super) fn seek_curated_soon(self: &Arc<Self>) {
        if self.source().is_ok_and(|source| source.info().lists_in_part) {
            let server = self.clone();
            tokio::spawn(async move { server.seek_named(&server.curated_names()).await });
        }
    }
}

fn unlisted(names: impl Iterator<Item = String>, listed: &[Arc<Tool>]) -> Vec<String> {
    let mut known: std::collections::HashSet<_> = listed.iter().map(|tool| tool.name.clone()).collect();
    names.filter(|name| known.insert(name.clone())).collect()
}
