//! Grouping a list of tools by server or by namespace.

use std::collections::HashMap;
use std::sync::Arc;

use memchr::{memchr2, memmem, memrchr2};

use super::Tool;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Grouping {
    #[default]
    Flat,
    Server,
    Namespace,
}

impl Grouping {
    pub fn next(self) -> Grouping {
        match self {
            Grouping::Flat => Grouping::Server,
            Grouping::Server => Grouping::Namespace,
            Grouping::Namespace => Grouping::Flat,
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Group {
    pub label: String,
    pub members: Vec<usize>,
}

const NO_NAMESPACE: &str = "(no namespace)";

/// Sorts the positions `chosen` into groups, in the order in which each group first appears.
pub fn group(tools: &[Arc<Tool>], chosen: &[usize], grouping: Grouping) -> Vec<Group> {
    let mut sharing: HashMap<&str, usize> = HashMap::new();
    if grouping == Grouping::Namespace {
        tools.iter().filter_map(|tool| first_word(&tool.name)).for_each(|word| *sharing.entry(word).or_default() += 1);
    }
    let (mut places, double) = (HashMap::new(), memmem::FinderRev::new("__"));
    let mut groups: Vec<Group> = Vec::new();
    for &at in chosen {
        let name = &tools[at].name;
        let label = match grouping {
            Grouping::Flat | Grouping::Server => tools[at].group(),
            Grouping::Namespace if tools[at].sort != super::Sort::Tool => tools[at].sort.listing()[0],
            // A dot is meant as a namespace. An underscore is one only if other names start alike.
            Grouping::Namespace => match memrchr2(b'.', b'/', name.as_bytes()).or_else(|| double.rfind(name)) {
                Some(end @ 1..) => &name[..end],
                _ => first_word(name).filter(|word| sharing.get(word) > Some(&1)).unwrap_or(NO_NAMESPACE),
            },
        };
        // Neighbours are mostly of one group.
        if let Some(last) = groups.last_mut().filter(|last| last.label == label) {
            last.members.push(at);
            continue;
        }
        let place = *places.entry(label).or_insert_with(|| {
            groups.push(Group { label: label.to_owned(), members: Vec::new() });
            groups.len() - 1
        });
        groups[place].members.push(at);
    }
    groups
}

fn first_word(name: &str) -> Option<&str> {
    memchr2(b'_', b'-', name.as_bytes()).map(|end| &name[..end]).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dots_always_group_and_underscores_only_when_shared() {
        let names = ["servicenow.incident.create", "bridge_list_tables", "read_file", "bridge_query", "echo"];
        let tools: Vec<_> = names.iter().map(|name| Tool::sample("s", serde_json::json!({"name": name}))).collect();
        let groups = group(&tools, &[0, 1, 2, 3, 4], Grouping::Namespace);
        let groups: Vec<_> = groups.iter().map(|group| (group.label.as_str(), &group.members[..])).collect();
        assert_eq!(groups, [("servicenow.incident", &[0][..]), ("bridge", &[1, 3]), (NO_NAMESPACE, &[2, 4])]);
    }
}
