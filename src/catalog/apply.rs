//! Laying variations over what the servers list, and finding those whose tool has gone.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::{Curation, Tool, Variation, name_within};
use crate::diagnose::Diagnosis;
use crate::text;

/// A variation or toolset entry whose server is up and no longer lists the tool.
#[derive(Clone, Debug)]
pub struct Orphan {
    pub urn: String,
    /// Unvaried tools of the same server that it may have become.
    pub suggestions: Vec<Arc<Tool>>,
    pub diagnosis: Diagnosis,
}

#[derive(Default)]
pub struct Catalog {
    pub tools: Arc<[Arc<Tool>]>,
    pub orphans: Vec<Orphan>,
    /// Renames that could not be applied.
    pub clashes: Vec<Diagnosis>,
}

/// A server's tools, and whether that is what it lists now.
pub struct Listing<'a> {
    pub server: &'a str,
    pub tools: &'a [Arc<Tool>],
    pub is_current: bool,
}

impl Curation {
    pub fn apply(&self, listings: &[Listing]) -> Catalog {
        let (mut catalog, mut tools) = (Catalog::default(), Vec::new());
        for listing in listings {
            let of_server = |urn: &&String| name_within(urn, listing.server).is_some();
            let mentioned: BTreeSet<_> = self
                .variations
                .keys()
                .chain(self.toolsets.values().flat_map(|set| &set.value))
                .filter(of_server)
                .collect();
            // Gram's URNs need not name our entry, and those of the other sources are of another kind.
            let own_urns: HashSet<_> =
                listing.tools.iter().filter_map(|tool| Some(tool.provenance()?.urn.as_str())).collect();
            if mentioned.is_empty() && own_urns.is_empty() {
                tools.extend_from_slice(listing.tools);
                continue;
            }
            // Of a long list, only the few names that are mentioned or wanted matter.
            let wanted = self.variations.values().filter_map(|filed| filed.value.name.as_deref());
            let of_interest: BTreeSet<_> =
                mentioned.iter().filter_map(|urn| name_within(urn, listing.server)).chain(wanted).collect();
            let listed: HashSet<_> =
                listing.tools.iter().map(|tool| tool.name.as_str()).filter(|name| of_interest.contains(name)).collect();
            let variation_of = |tool: &Tool| {
                let may_have_one = !own_urns.is_empty() || of_interest.contains(tool.name.as_str());
                may_have_one.then(|| self.variations.get(&tool.urn()))?.map(|filed| &filed.value)
            };
            let mut taken = listed.clone();
            for tool in listing.tools {
                tools.push(match variation_of(tool) {
                    None => tool.clone(),
                    Some(variation)
                        if variation.name.as_ref().is_some_and(|name| *name != tool.name && !taken.insert(name)) =>
                    {
                        let what = format!(
                            "{} is not renamed to {}",
                            tool.full_name(),
                            variation.name.as_deref().unwrap_or_default()
                        );
                        catalog.clashes.push(Diagnosis::new(
                            what,
                            "Another tool of its server has that name.",
                            "Choose another name.",
                        ));
                        Tool::varied(tool, variation.clone(), false)
                    }
                    Some(variation) => Tool::varied(tool, variation.clone(), true),
                });
            }
            let gone = mentioned.into_iter().filter_map(|urn| Some((urn, name_within(urn, listing.server)?))).filter(
                |(urn, name)| {
                    listing.is_current
                        && !if own_urns.is_empty() {
                            listed.contains(name) && urn.starts_with("tools:externalmcp:")
                        } else {
                            own_urns.contains(urn.as_str())
                        }
                },
            );
            catalog
                .orphans
                .extend(gone.take(crate::limits::PROBLEMS).map(|(urn, name)| self.orphan(urn, name, listing)));
        }
        Catalog { tools: tools.into(), ..catalog }
    }

    fn orphan(&self, urn: &str, name: &str, listing: &Listing) -> Orphan {
        let variation: Option<&Variation> = self.variations.get(urn).map(|filed| &filed.value);
        // The source may have taken up the variation's own name.
        let names = [name].into_iter().chain(variation.and_then(|variation| variation.name.as_deref()));
        let near: Vec<_> =
            names.flat_map(|name| text::nearest(name, listing.tools.iter().map(|tool| tool.name.as_str()))).collect();
        let mut suggestions: Vec<_> = listing
            .tools
            .iter()
            .filter(|tool| near.contains(&tool.name.as_str()) && !self.variations.contains_key(&tool.urn()))
            .cloned()
            .collect();
        suggestions.sort_by_key(|tool| near.iter().position(|name| *name == tool.name));
        let what = format!(
            "The {} of {}/{name} is orphaned",
            if variation.is_some() { "variation" } else { "toolset entry" },
            listing.server
        );
        let now = suggestions.first().map(|tool| format!(" It may be {} now.", tool.name)).unwrap_or_default();
        let fix = format!("Press Enter on it in Problems, or run: vary {urn} --move-to TOOL (or --forget).");
        Orphan {
            urn: urn.into(),
            suggestions,
            diagnosis: Diagnosis::new(what, format!("The server no longer lists the tool.{now}"), fix),
        }
    }
}
