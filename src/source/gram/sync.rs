//! Pulling and pushing a toolset's variations and its selection of tools: first as a plan that can be shown.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::merge::{self, Direction, Fields, Merged};
use super::{Gram, definitions, source_value};
use crate::catalog::variation::name_fault;
use crate::catalog::{Confirm, Curation, Variation};
use crate::config::VariationEdit;
use crate::diagnose::{Diagnosis, Failure};
use crate::files;
use crate::styled::{Styled, Tone};

const VERSION: u32 = 1;
/// Gram sets these itself.
const ITS_OWN: [&str; 6] = ["id", "group_id", "created_at", "updated_at", "src_tool_urn", "src_tool_name"];

/// What we and Gram last had in common, which tells whose a difference is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Agreement {
    version: u32,
    variations: BTreeMap<String, Fields>,
    selection: Option<Vec<String>>,
}

#[derive(Debug, PartialEq)]
struct Step {
    urn: String,
    /// Gram's whole variation, or for a new one, the members that name its tool.
    remote: Fields,
    theirs: Fields,
    ours: Fields,
    merged: Merged,
}

#[derive(Debug, PartialEq)]
pub struct Plan {
    pub direction: Direction,
    /// The name of our toolset that stands for Gram's selection.
    pub toolset: String,
    pub added: Vec<String>,
    pub removed: Vec<String>,
    overrules: bool,
    steps: Vec<Step>,
    /// As Gram names them.
    selection: Vec<String>,
    agreed_selection: Option<Vec<String>>,
    agreement: Agreement,
}

/// The fields that we know, as we would hold them.
fn known_fields(remote: &Fields) -> Fields {
    let mut known: Fields =
        remote.clone().into_iter().filter(|(key, _)| Variation::FIELDS.contains(&key.as_str())).collect();
    let confirm = known.get("confirm").and_then(Value::as_str).filter(|word| !word.is_empty()).map(Confirm::named);
    known.extend(confirm.map(|confirm| ("confirm".into(), serde_json::json!(confirm))));
    for value in known.values_mut() {
        *value = value.as_str().map_or(value.clone(), |text| text.replace("\r\n", "\n").into());
    }
    Variation::from_fields(known).unwrap_or_default().fields()
}

impl Step {
    fn before(&self, direction: Direction) -> &Fields {
        if direction == Direction::Pull { &self.ours } else { &self.theirs }
    }
}

impl Plan {
    fn changing(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.merged.fields != *step.before(self.direction))
    }

    /// How many variations and selected tools it changes.
    pub fn changes(&self) -> usize {
        self.changing().count() + self.added.len() + self.removed.len()
    }

    pub fn conflicts(&self) -> usize {
        self.steps.iter().map(|step| step.merged.conflicts.len()).sum()
    }

    /// What a pull writes to our files.
    pub fn edits(&self) -> Vec<VariationEdit> {
        let variation = |fields: &Fields| Variation::from_fields(fields.clone()).unwrap_or_default();
        let edit = |step: &Step| VariationEdit {
            urn: step.urn.clone(),
            began: variation(&step.ours),
            wanted: variation(&step.merged.fields),
        };
        self.changing().map(edit).collect()
    }

    pub fn lines(&self) -> Vec<Styled> {
        let line = |tone, text: String| Styled { hang: 2, ..Styled::new(tone, text) };
        let mut lines = Vec::new();
        for step in &self.steps {
            let (before, after, start) = (step.before(self.direction), &step.merged.fields, lines.len());
            for key in Variation::FIELDS.into_iter().filter(|key| before.get(*key) != after.get(*key)) {
                lines.extend(before.get(key).map(|old| line(Tone::Error, format!("- {key} = {old}"))));
                lines.extend(after.get(key).map(|new| line(Tone::Success, format!("+ {key} = {new}"))));
            }
            for key in &step.merged.conflicts {
                let [ours, theirs] =
                    [&step.ours, &step.theirs].map(|side| side.get(key).map_or("inherited".into(), Value::to_string));
                lines.push(line(Tone::Warning, format!("! conflict: {key} is {ours} here, and {theirs} at Gram")));
            }
            if lines.len() > start {
                lines.insert(start, Styled::new(Tone::Key, &step.urn));
            }
        }
        lines.extend(
            (self.added.len() + self.removed.len() > 0)
                .then(|| Styled::new(Tone::Key, format!("the tools of {}", self.toolset))),
        );
        lines.extend(self.removed.iter().map(|urn| line(Tone::Error, format!("- {urn}"))));
        lines.extend(self.added.iter().map(|urn| line(Tone::Success, format!("+ {urn}"))));
        lines
    }
}

impl Gram {
    fn agreement_failure(&self, why: impl std::fmt::Display) -> Failure {
        let what = format!("{} cannot be used: {why}", self.agreement_file.display());
        Failure::config(Diagnosis::new(
            what,
            "It holds what was last agreed with Gram.",
            "Without it, every difference is a conflict.",
        ))
    }

    fn agreement(&self) -> Result<Agreement, Failure> {
        match files::read_found(&self.agreement_file).and_then(|text| files::parse_versioned(text.as_bytes(), VERSION))
        {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Agreement::default()),
            read => read.map_err(|error| self.agreement_failure(error)),
        }
    }

    /// Reads Gram afresh, and changes nothing. With `overrules`, the sending side wins each conflict.
    pub async fn plan(&self, direction: Direction, curation: &Curation, overrules: bool) -> Result<Plan, Failure> {
        let (toolset, variations, filters) =
            tokio::join!(self.api.toolset(), self.api.variations(), self.api.filters());
        let (toolset, variations, filters, agreement) = (toolset?, variations?, filters?, self.agreement()?);
        let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
        let by_urn = |all: Vec<Value>, key: &str| -> BTreeMap<_, _> {
            all.into_iter().filter_map(|one| Some((one[key].as_str()?.to_owned(), one))).collect()
        };
        let (remote, untagged) =
            (by_urn(list(&variations["variations"]), "src_tool_urn"), by_urn(list(&filters["excluded"]), "tool_urn"));
        let merged = |base: &Fields, ours: &Fields, theirs: &Fields| match direction {
            Direction::Pull => merge::fields(base, theirs, ours, overrules),
            Direction::Push => merge::fields(base, ours, theirs, overrules),
        };
        let step = |definition: &Value| {
            let true_urn = definition["tool_urn"].as_str()?;
            let (urn, found) = (self.local_urn(true_urn), remote.get(true_urn).and_then(Value::as_object));
            let new = Fields::from_iter([
                ("src_tool_urn".into(), true_urn.into()),
                ("src_tool_name".into(), source_value(definition, "name").into()),
            ]);
            let (mut remote, base) =
                (found.cloned().unwrap_or(new), agreement.variations.get(&urn).cloned().unwrap_or_default());
            // Gram's replies leave out an empty list of tags, which is not the same as none.
            let filters_tell = filters["filtering_enabled"] != false && !list(&definition["tags"]).is_empty();
            let has_empty_list = match filters_tell {
                true => untagged.contains_key(true_urn),
                false => base.get("tags") == Some(&serde_json::json!([])),
            };
            if found.is_some() && has_empty_list {
                remote.entry("tags").or_insert(Value::Array(Vec::new()));
            }
            let (mut theirs, ours) = (
                known_fields(&remote),
                curation.variations.get(&urn).map(|filed| filed.value.fields()).unwrap_or_default(),
            );
            // Gram takes any name, but our files hold only those that MCP allows.
            if direction == Direction::Pull {
                theirs.retain(|key, value| key != "name" || value.as_str().and_then(name_fault).is_none());
            }
            Some(Step { merged: merged(&base, &ours, &theirs), urn, remote, theirs, ours })
        };
        let steps = definitions(&toolset).filter_map(step).collect();

        let selection: Vec<_> =
            list(&toolset["tool_urns"]).iter().filter_map(|urn| urn.as_str().map(String::from)).collect();
        let theirs = merge::of_urns(&selection.iter().map(|urn| self.local_urn(urn)).collect::<Vec<_>>());
        let own = curation.toolset(&self.reporter.server).ok();
        // Without a toolset of ours, nothing has been dropped from it.
        let (ours, base) = (
            merge::of_urns(
                &own.into_iter().flatten().filter(|urn| self.true_urn(urn).is_some()).cloned().collect::<Vec<_>>(),
            ),
            merge::of_urns(own.and(agreement.selection.as_deref()).unwrap_or_default()),
        );
        let (after, before) =
            (merged(&base, &ours, &theirs), if direction == Direction::Pull { &ours } else { &theirs });
        let beyond =
            |these: &Fields, those: &Fields| these.keys().filter(|urn| !those.contains_key(*urn)).cloned().collect();
        let (added, removed, toolset) =
            (beyond(&after.fields, before), beyond(before, &after.fields), self.reporter.server.to_string());
        let agreed_selection = Some(after.agreed.keys().cloned().collect());
        Ok(Plan { direction, toolset, added, removed, overrules, steps, selection, agreed_selection, agreement })
    }

    fn keep_agreement(&self, agreement: &Agreement) -> Result<(), Failure> {
        let json = serde_json::json!(Agreement { version: VERSION, ..agreement.clone() }).to_string();
        files::update(&self.agreement_file, true, |_| Ok(json.into_bytes()))
            .map_err(|error: std::io::Error| self.agreement_failure(error))
    }

    /// For once the receiving side has all of `plan`.
    pub fn note_agreed(&self, plan: &Plan) -> Result<(), Failure> {
        let mut agreement = Agreement { selection: plan.agreed_selection.clone(), ..plan.agreement.clone() };
        agreement.variations.extend(plan.steps.iter().map(|step| (step.urn.clone(), step.merged.agreed.clone())));
        agreement.variations.retain(|_, fields| !fields.is_empty());
        self.keep_agreement(&agreement)
    }

    /// Writes exactly what was shown. `curation` is the one that `shown` was made from.
    pub async fn push(&self, shown: &Plan, curation: &Curation) -> Result<(), Failure> {
        let plan = self.plan(Direction::Push, curation, shown.overrules).await?;
        if plan.lines() != shown.lines() {
            let why = "Someone has changed the toolset since the diff was shown.";
            return Err(Failure::protocol(Diagnosis::new(
                "Nothing was pushed",
                why,
                "Push again, to see how things stand now.",
            )));
        }
        let mut so_far = plan.agreement.clone();
        for step in plan.changing() {
            // An upsert replaces the whole variation, so all that has not changed goes back as it came.
            let mut whole = step.remote.clone();
            for key in Variation::FIELDS.into_iter().filter(|key| step.theirs.get(*key) != step.merged.fields.get(*key))
            {
                whole.insert(key.into(), step.merged.fields.get(key).cloned().unwrap_or_default());
            }
            whole.retain(|key, value| !value.is_null() && !ITS_OWN[..4].contains(&key.as_str()));
            match step
                .remote
                .get("id")
                .and_then(Value::as_str)
                .filter(|_| whole.keys().all(|key| ITS_OWN.contains(&key.as_str())))
            {
                Some(id) => self.api.delete(id).await?,
                None => self.api.upsert(whole.into()).await?,
            };
            so_far.variations.insert(step.urn.clone(), step.merged.agreed.clone());
            self.keep_agreement(&so_far)?;
        }
        if plan.added.len() + plan.removed.len() > 0 {
            let kept = plan.selection.iter().filter(|urn| !plan.removed.contains(&self.local_urn(urn)));
            let added = plan.added.iter().filter_map(|urn| self.true_urn(urn));
            self.api.select(&kept.cloned().chain(added).collect::<Vec<_>>()).await?;
        }
        self.note_agreed(&plan)
    }
}
