//! Finding the operations, and making a tool of each one's contract.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures_util::{StreamExt, stream};

use super::fields::{self, Reply};
use super::running::MODE_ARGUMENT;
use super::{Meta, roles};
use crate::catalog::Tool;
use crate::diagnose::{Diagnosis, Failure};
use crate::json::{self, Index, Json, ObjectWriter, Type};
use crate::mcp::Control;
use crate::source::{Sought, Tools};
use crate::{limits, text};

const DESCRIBED_AT_ONCE: usize = 8;
/// For a describe tool that takes a list.
const DESCRIBED_TOGETHER: usize = 20;
/// For a search whose schema states no maximum, and which might refuse a larger number.
const USUAL_PAGE: u64 = 50;
/// Each costs a request for its contract.
const LISTED_OPERATIONS: usize = 2_000;

/// A search's entry for one operation.
struct Hit {
    name: String,
    entry: Arc<Reply>,
}

#[derive(Default)]
pub struct Known {
    /// By name, with the contract that each was made from.
    operations: HashMap<String, (Arc<Tool>, Arc<Reply>)>,
    /// What was found while connecting, for the first list.
    first: Option<Tools>,
}

impl Known {
    pub fn contract(&self, name: &str) -> Option<Arc<Reply>> {
        self.operations.get(name).map(|(_, contract)| contract.clone())
    }
}

impl Meta {
    /// The list's entries with their names. A bare name is an entry too.
    fn hits_in(&self, reply: &Reply) -> Result<Vec<Hit>, Diagnosis> {
        let is_list = |value: Json| value.kind() == Type::Array;
        let list =
            reply.root().filter(|root| is_list(*root)).or_else(|| reply.find(&fields::TOOLS, &self.extras, is_list));
        let hit = |entry: Json| {
            let name = Some(entry)
                .filter(|entry| fields::is_scalar(*entry))
                .or_else(|| fields::find(entry, &fields::NAME, &self.extras, fields::is_scalar));
            Ok(Hit {
                name: name.ok_or_else(|| reply.unrecognised(&fields::NAME))?.text_or_raw().into(),
                entry: reply.part(entry).into(),
            })
        };
        list.ok_or_else(|| reply.unrecognised(&fields::TOOLS))?.items().map(hit).collect()
    }

    /// Gives the hits, and whether the gateway says that they are all. Only a search for everything is paged.
    async fn search_for(&self, words: &str) -> Result<(Vec<Hit>, bool), Failure> {
        let (search, extras) = (&self.search, &self.extras);
        let find = |role| search.find(role, extras, &[]);
        let query = find(&roles::QUERY).filter(|query| query.is_required || !words.is_empty());
        if query.is_none() && !words.is_empty() {
            return Err(search.unrecognised(&roles::QUERY, ""));
        }
        let limit = find(&roles::LIMIT).map(|limit| {
            let most = limit
                .keyword("maximum")
                .and_then(|most| most.as_f64())
                .map_or(USUAL_PAGE, |most| (most as u64).min(500));
            (limit.name, if words.is_empty() { most } else { most.min(USUAL_PAGE) }.to_string())
        });
        let (mut hits, mut names, mut page) = (Vec::new(), HashSet::new(), None);
        for _ in 0..limits::PAGES {
            let given =
                query.iter().map(|query| query.with_text(words)).chain(limit.clone()).chain(page.take()).collect();
            let reply = self.ask(search, given, None, &Control::default()).await?.accepted()?;
            let (found, known) = (self.hits_in(&reply).map_err(Failure::config)?, hits.len());
            hits.extend(found.into_iter().filter(|hit| names.insert(hit.name.clone())));
            let total = reply.find(&fields::TOTAL, extras, fields::is_scalar).and_then(Json::number::<usize>);
            let next = reply.find(&fields::CURSOR, extras, fields::is_scalar).filter(|next| next.raw() != b"\"\"");
            // An empty answer to an empty query says nothing about the catalog.
            if total == Some(hits.len()) && !hits.is_empty() {
                return Ok((hits, true));
            }
            page = match (next, find(&roles::CURSOR), find(&roles::OFFSET)) {
                (Some(next), Some(cursor), _) => Some((cursor.name, next.raw_text().into())),
                (_, _, Some(offset)) => Some((offset.name, hits.len().to_string())),
                _ => None,
            };
            if page.is_none() || hits.len() == known || !words.is_empty() || hits.len() >= LISTED_OPERATIONS {
                break;
            }
        }
        Ok((hits, false))
    }

    fn schema_in(&self, reply: &Reply) -> Option<String> {
        let is_schema = |value: Json| {
            value.kind() == Type::Object || value.text().is_some_and(|text| json::check(&text) == Ok(Type::Object))
        };
        reply.find(&fields::SCHEMA, &self.extras, is_schema).map(|schema| schema.text_or_raw().into())
    }

    /// The contracts of `names`. A gateway leaves out, or refuses, those that it does not know.
    async fn contracts(&self, names: Vec<String>) -> Result<Vec<Hit>, Failure> {
        let Some(describe) = &self.describe else { return Ok(Vec::new()) };
        let argument = describe.need(&roles::DESCRIBED, &self.extras, &[])?;
        let value =
            if argument.is("array") { serde_json::json!(names).to_string() } else { json::quote(&names.concat()) };
        let reply =
            self.ask(describe, vec![(argument.name.clone(), value)], None, &Control::default()).await?.accepted()?;
        match self.hits_in(&reply) {
            Ok(hits) if argument.is("array") => Ok(hits),
            Err(unrecognised) if names.len() > 1 => Err(Failure::config(unrecognised)),
            listed => {
                let only = listed
                    .ok()
                    .filter(|_| self.schema_in(&reply).is_none())
                    .and_then(|hits| hits.into_iter().find(|hit| names.contains(&hit.name)));
                Ok(vec![only.unwrap_or_else(|| Hit { name: names.concat(), entry: reply.into() })])
            }
        }
    }

    /// Reads the contracts of `names`, several at a time. Gives each one's failure beside them.
    async fn described(&self, names: Vec<String>) -> (HashMap<String, Arc<Reply>>, Vec<Failure>) {
        let takes_lists = self
            .describe
            .as_ref()
            .and_then(|tool| tool.find(&roles::DESCRIBED, &self.extras, &[]))
            .filter(|names| names.is("array"));
        let most = takes_lists.map_or(1, |names| {
            names
                .keyword("maxItems")
                .and_then(|most| most.as_u64())
                .map_or(DESCRIBED_TOGETHER, |most| most.max(1) as usize)
        });
        let batches: Vec<_> = names.chunks(most).map(<[String]>::to_vec).collect();
        let answers: Vec<_> =
            stream::iter(batches).map(|names| self.contracts(names)).buffered(DESCRIBED_AT_ONCE).collect().await;
        let (mut contracts, mut failures) = (HashMap::new(), Vec::new());
        for answer in answers {
            match answer {
                Ok(hits) => contracts.extend(hits.into_iter().map(|hit| (hit.name, hit.entry))),
                Err(failure) => failures.push(failure),
            }
        }
        (contracts, failures)
    }

    /// The contract's schema, with the choice between policy and live as one more field where the gateway offers it.
    fn form_of(&self, schema: String) -> String {
        let (Some(_), Ok(index)) = (self.mode_argument(), Index::shallow(schema.clone(), 2)) else { return schema };
        let about = "policy follows the cache's rules; live skips the warm cache where that is supported. It is not part of the input.";
        let choice = serde_json::json!({"type": "string", "enum": ["policy", "live"], "default": self.usual_mode(), "description": about});
        let properties = ObjectWriter::copy_of(index.root().get("properties"), &[MODE_ARGUMENT])
            .raw(MODE_ARGUMENT, &choice.to_string());
        ObjectWriter::copy_of(Some(index.root()), &["properties"]).raw("properties", &properties.finish()).finish()
    }

    fn tool_of(&self, name: &str, hit: Option<&Reply>, contract: Option<&Arc<Reply>>) -> Option<Arc<Tool>> {
        let sources = || contract.map(|contract| &**contract).into_iter().chain(hit);
        let schema = sources().find_map(|reply| self.schema_in(reply));
        if let Some(contract) = contract.filter(|_| schema.is_none()) {
            let diagnosis = contract.unrecognised(&fields::SCHEMA);
            self.reporter.warn(Diagnosis {
                why: format!("Arguments are typed as JSON meanwhile. {}", diagnosis.why),
                ..diagnosis
            });
        }
        let description = sources().find_map(|reply| reply.text(&fields::DESCRIPTION, &self.extras));
        let mut definition = ObjectWriter::default()
            .text("name", name)
            .optional("description", description.as_deref().map(json::quote).as_deref());
        definition.push("inputSchema", &self.form_of(schema.unwrap_or(r#"{"type":"object"}"#.into())));
        // These are MCP's own, and mean what they do there.
        for key in ["title", "annotations", "tags", "_meta"] {
            let value = sources().find_map(|reply| reply.root()?.present(key)).map(Json::raw_text);
            definition = definition.optional(key, value.as_deref());
        }
        let tool = Arc::new(Tool::of_definition(&self.reporter.server, definition.finish())?);
        contract.inspect(|contract| {
            _ = self.known.lock().operations.insert(name.into(), (tool.clone(), (*contract).clone()))
        });
        Some(tool)
    }

    /// An operation whose contract cannot be read is still listed, and takes JSON.
    async fn tools_of(&self, hits: Vec<Hit>) -> Tools {
        let known = |hit: &Hit| self.known.lock().operations.get(&hit.name).map(|(tool, _)| tool.clone());
        let needs_contract = |hit: &&Hit| known(hit).is_none() && self.describe.is_some();
        let (mut contracts, failures) =
            self.described(hits.iter().filter(needs_contract).map(|hit| hit.name.clone()).collect()).await;
        failures.iter().for_each(|failure| self.reporter.warn(failure.diagnosis()));
        if self.describe.is_none() {
            contracts.extend(hits.iter().map(|hit| (hit.name.clone(), hit.entry.clone())));
        }
        hits.iter()
            .filter_map(|hit| {
                known(hit).or_else(|| self.tool_of(&hit.name, Some(&hit.entry), contracts.get(&hit.name)))
            })
            .collect()
    }

    /// All that the gateway will list. One that refuses a search for everything lists none.
    async fn everything(&self) -> Result<(Vec<Hit>, bool), Failure> {
        match self.search_for("").await {
            Err(refusal @ (Failure::Rpc(_) | Failure::Protocol(_))) => {
                let diagnosis = refusal.diagnosis();
                self.reporter.remark(&format!(
                    "no list without words to search for: {} {}",
                    diagnosis.what,
                    text::flowing(&diagnosis.evidence, 200)
                ));
                Ok((Vec::new(), false))
            }
            outcome => outcome,
        }
    }

    /// Makes the first list, of only the `wanted` operations if any is among them. Tells whether it is the whole catalog.
    pub(super) async fn survey(&self, wanted: &[String]) -> Result<bool, Failure> {
        let (mut hits, mut is_whole) = self.everything().await?;
        if hits.iter().any(|hit| wanted.contains(&hit.name)) {
            hits.retain(|hit| wanted.contains(&hit.name));
            is_whole = false;
        }
        let tools = self.tools_of(hits).await;
        self.known.lock().first = Some(tools);
        Ok(is_whole)
    }

    pub(super) async fn list_operations(&self) -> Result<Tools, Failure> {
        if let Some(first) = self.known.lock().first.take() {
            return Ok(first);
        }
        let (hits, _) = self.everything().await?;
        self.known.lock().operations.clear();
        Ok(self.tools_of(hits).await)
    }

    pub(super) async fn seek_operations(&self, sought: Sought<'_>) -> Result<Tools, Failure> {
        let names = match sought {
            Sought::Words(words) => return Ok(self.tools_of(self.search_for(words).await?.0).await),
            Sought::Names(names) => names,
        };
        if self.describe.is_none() {
            let mut hits = Vec::new();
            for name in names {
                hits.extend(self.search_for(name).await?.0.into_iter().filter(|hit| hit.name == *name));
            }
            return Ok(self.tools_of(hits).await);
        }
        let (contracts, failures) = self.described(names.to_vec()).await;
        // A refusal means that there is no such operation. Anything else leaves that open.
        failures
            .into_iter()
            .find(|failure| !matches!(failure, Failure::Rpc(_) | Failure::Protocol(_)))
            .map_or(Ok(()), Err)?;
        let is_contract = |contract: &&Arc<Reply>| {
            self.schema_in(contract).is_some() || contract.text(&fields::NAME, &self.extras).is_some()
        };
        Ok(names
            .iter()
            .filter_map(|name| self.tool_of(name, None, Some(contracts.get(name).filter(is_contract)?)))
            .collect())
    }
}
