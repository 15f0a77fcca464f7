//! What has changed between two lists of tools, and which of it can break a caller.

mod schema;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{Finding, rules};
use crate::catalog::Tool;
use crate::diff;
use crate::json::{Index, Json, Type};

pub enum ToolChange {
    Added(Arc<Tool>),
    Removed(Arc<Tool>),
    Changed { before: Arc<Tool>, after: Arc<Tool> },
}

/// With its variation, and without what `export raw` adds.
fn comparable(tool: &Tool) -> String {
    diff::comparable(&tool.definition(&tool.name, &["server", "urn", "tags"]).finish().into()) + "\n"
}

/// Both lists are of one server. The order of the tools, and of their keys, makes no difference.
pub fn changes(before: &[Arc<Tool>], after: &[Arc<Tool>]) -> Vec<ToolChange> {
    let mut old: HashMap<_, _> = before.iter().map(|tool| (tool.name.as_str(), tool)).collect();
    let changed = |after: &Arc<Tool>| match old.remove(after.name.as_str()) {
        None => Some(ToolChange::Added(after.clone())),
        Some(before) if after.is_unchanged_from(before) => None,
        Some(before) if comparable(before) == comparable(after) => None,
        Some(before) => Some(ToolChange::Changed { before: before.clone(), after: after.clone() }),
    };
    let mut changes: Vec<_> = after.iter().filter_map(changed).collect();
    changes.extend(before.iter().filter(|tool| old.contains_key(tool.name.as_str())).cloned().map(ToolChange::Removed));
    changes
}

impl ToolChange {
    pub fn tool(&self) -> &Arc<Tool> {
        let (ToolChange::Added(tool) | ToolChange::Removed(tool) | ToolChange::Changed { after: tool, .. }) = self;
        tool
    }

    pub fn verb(&self) -> &'static str {
        match self {
            ToolChange::Added(_) => "added",
            ToolChange::Removed(_) => "removed",
            ToolChange::Changed { .. } => "changed",
        }
    }

    /// Its definition before and after, ready for a diff.
    pub fn texts(&self) -> (String, String) {
        match self {
            ToolChange::Added(tool) => (String::new(), comparable(tool)),
            ToolChange::Removed(tool) => (comparable(tool), String::new()),
            ToolChange::Changed { before, after } => (comparable(before), comparable(after)),
        }
    }

    pub fn findings(&self) -> Vec<Finding> {
        let finding = |is_breaking, path: &str, detail: String| {
            Finding::new(if is_breaking { &rules::BREAKING } else { &rules::CHANGE }, self.tool(), path, detail)
        };
        let ToolChange::Changed { before, after } = self else {
            return vec![finding(matches!(self, ToolChange::Removed(_)), "", format!("the tool was {}", self.verb()))];
        };
        let mut findings = Vec::new();
        let output = |tool: &Tool| tool.output_schema.clone().unwrap_or_default();
        let schemas = [
            ("/inputSchema", before.input_schema.bytes().clone(), after.input_schema.bytes().clone()),
            ("/outputSchema", output(before), output(after)),
        ];
        for (path, old, new) in schemas {
            let differences = schema::differences(&old, &new, path, path == "/inputSchema");
            findings.extend(differences.into_iter().map(|found| finding(found.is_breaking, &found.path, found.what)));
        }
        // A host may run a tool unasked on the strength of these.
        let (old, new) = (before.hints(), after.hints());
        if old.read_only == Some(true) && new.read_only != Some(true) {
            findings.push(finding(true, "/annotations/readOnlyHint", "it is no longer read-only".into()));
        } else if old.destructive == Some(false) && new.destructive != Some(false) && new.read_only != Some(true) {
            findings.push(finding(true, "/annotations/destructiveHint", "it may now be destructive".into()));
        } else if old != new {
            findings.push(finding(false, "/annotations", "the hints have changed".into()));
        }
        let needs_task = |tool: &Tool| tool.task_support().as_deref() == Some("required");
        if needs_task(after) && !needs_task(before) {
            findings.push(finding(true, "/execution/taskSupport", "it must now be called as a task".into()));
        }
        if before.description() != after.description() {
            findings.push(finding(false, "/description", "it has changed".into()));
        }
        if findings.is_empty() {
            findings.push(finding(false, "", "its wording, layout or metadata has changed".into()));
        }
        findings
    }
}

/// The tools of a saved `export raw`.
pub struct Baseline(Vec<Arc<Tool>>);

impl Baseline {
    /// It also takes what `tools --json` prints, and the result of `tools/list`.
    pub fn read(text: String) -> Result<Baseline, String> {
        let index = Index::shallow(text, 4).map_err(|error| format!("it is not JSON: {error}"))?;
        let holder = index.root().get("result").unwrap_or(index.root());
        let list = Some(holder.get("tools").unwrap_or(holder)).filter(|list| list.kind() == Type::Array);
        let tool = |entry: Json| {
            let tool = Tool::read(&entry.text_of("server").unwrap_or_default().into(), entry);
            let tool = tool.filter(|_| entry.get("operations").is_none());
            tool.map(Arc::new).ok_or_else(|| format!("entry {} is not the definition of a tool", entry.position() + 1))
        };
        list.ok_or("it has no list of tools")?.items().map(tool).collect::<Result<_, _>>().map(Baseline)
    }

    pub fn with_any_tag(self, tags: &[String]) -> Baseline {
        Baseline(self.0.into_iter().filter(|tool| tool.has_any_tag(tags)).collect())
    }

    /// Compares with the tools of `servers`. If `is_partial`, the saved servers that are not among them are left out.
    pub fn compare(&self, servers: &[&str], now: &[Arc<Tool>], is_partial: bool) -> Vec<Finding> {
        let mut seen = HashSet::new();
        let saved: Vec<_> = self.0.iter().map(|tool| &*tool.server).filter(|server| seen.insert(*server)).collect();
        let of = |tools: &[Arc<Tool>], server: &str| {
            tools.iter().filter(|tool| *tool.server == *server).cloned().collect::<Vec<_>>()
        };
        // One server is the same one under any name, such as a build's path gives it.
        let changes = if saved.len() == 1 && servers.len() == 1 {
            changes(&self.0, now)
        } else {
            let gone = saved.iter().filter(|server| !is_partial && !servers.contains(server));
            servers.iter().chain(gone).flat_map(|server| changes(&of(&self.0, server), &of(now, server))).collect()
        };
        changes.iter().flat_map(ToolChange::findings).collect()
    }
}
