//! The tools under the names that clients see.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::catalog::Tool;
use crate::text;

/// A tool and the name under which it is served.
pub type Offered = (String, Arc<Tool>);

#[derive(Default)]
pub struct Offer {
    pub tools: Vec<Offered>,
    places: HashMap<String, usize>,
}

impl Offer {
    /// A tool keeps the name that it has in `known`, whatever namesakes come and go.
    pub fn new(tools: Vec<Arc<Tool>>, known: &[Offered]) -> Offer {
        let known: HashMap<_, _> = known.iter().map(|(name, tool)| ((tool.urn(), &tool.name), name)).collect();
        let kept_name = |tool: &Tool| known.get(&(tool.urn(), &tool.name)).map(|name| name.to_string());
        let kept: HashSet<_> = tools.iter().filter_map(|tool| kept_name(tool)).collect();
        let mut counts: HashMap<&str, usize> = HashMap::new();
        tools.iter().for_each(|tool| *counts.entry(&tool.name).or_default() += 1);
        let mut taken: HashSet<_> = counts.keys().map(|name| name.to_string()).chain(kept.clone()).collect();
        let named = |tool: &Arc<Tool>| {
            let prefixed = |number| format!("{}{number}_{}", text::slug(&tool.server), tool.name);
            let clashes = counts.get(&*tool.name) > Some(&1) || kept.contains(&tool.name);
            let name = kept_name(tool).or_else(|| {
                text::numberings("").take_while(|_| clashes).map(prefixed).find(|name| taken.insert(name.clone()))
            });
            (name.unwrap_or_else(|| tool.name.clone()), tool.clone())
        };
        let tools: Vec<_> = tools.iter().map(named).collect();
        Offer { places: tools.iter().enumerate().map(|(at, (name, _))| (name.clone(), at)).collect(), tools }
    }

    pub fn tool(&self, name: &str) -> Option<&Arc<Tool>> {
        self.places.get(name).map(|at| &self.tools[*at].1)
    }

    pub fn looks_like(&self, other: &Offer) -> bool {
        let same = |((name, tool), (other_name, other)): (&Offered, &Offered)| {
            name == other_name && tool.is_unchanged_from(other)
        };
        self.tools.len() == other.tools.len() && self.tools.iter().zip(&other.tools).all(same)
    }
}
