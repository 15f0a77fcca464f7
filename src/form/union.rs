//! Which branch of a union a draft is in, and moving it to another without losing what was typed.

use std::sync::Arc;

use super::field::Others;
use super::read::{find_choice, read};
use super::{Draft, Entry, Field, Kind};
use crate::json::Type;

/// Deep enough for any discriminator; unbounded, recursive unions would take exponential time.
const LOOKAHEAD: usize = 3;
const ITEMS_LOOKED_AT: usize = 8;

const WRONG_TYPE: usize = 1_000_000;
const WRONG_CONSTANT: usize = 100_000;
const FORBIDDEN_KEY: usize = 2_000;
const UNKNOWN_KEY: usize = 1_000;
const UNREADABLE: usize = 100;
const MISSING: usize = 1;

/// The branch that the user picked, or else the one that the draft fits best.
pub(super) fn branch_of(branches: &[Arc<Field>], draft: &Draft) -> usize {
    let best = || (0..branches.len()).min_by_key(|at| misfit(&branches[*at], draft, LOOKAHEAD)).unwrap_or(0);
    draft.branch.filter(|picked| *picked < branches.len()).unwrap_or_else(best)
}

/// The field that reads `draft`: for a union its branch, unless it is plain text that any branch may read.
pub(super) fn effective<'a>(field: &'a Arc<Field>, draft: &Draft) -> &'a Arc<Field> {
    match (&field.kind, &draft.entry, draft.branch) {
        (Kind::Union(_), Entry::Text(_), None) => field,
        (Kind::Union(branches), ..) => &branches[branch_of(branches, draft)],
        _ => field,
    }
}

fn misfit(field: &Field, draft: &Draft, depth: usize) -> usize {
    let wrong_value = if field.constant().is_some() { WRONG_CONSTANT } else { UNREADABLE };
    let inner =
        |field: &Field, draft: &Draft| if depth == 0 { 0 } else { misfit(field, draft, depth - 1).min(WRONG_CONSTANT) };
    match (&field.kind, &draft.entry) {
        (_, Entry::Unset | Entry::Json(_)) => 0,
        (Kind::Any, _) => UNREADABLE / 2,
        (_, Entry::Null) => {
            if field.nullable {
                0
            } else {
                UNREADABLE
            }
        }
        (_, Entry::Text(text)) => read(field, text).map_or(wrong_value, |_| 0),
        (Kind::Union(branches), _) => branches.iter().map(|branch| misfit(branch, draft, depth)).min().unwrap_or(0),
        (Kind::Choice(choices), Entry::Literal(json)) => find_choice(choices, json).map_or(wrong_value, |_| 0),
        (Kind::Integer, Entry::Literal(json)) => read(field, json).map_or(UNREADABLE, |_| 0),
        (_, Entry::Literal(json)) => {
            if field.allows(Type::of(json.as_bytes())) {
                0
            } else {
                UNREADABLE
            }
        }
        (Kind::Object(object), Entry::Object(members)) => {
            let unknown = if matches!(object.others, Others::Forbidden) { FORBIDDEN_KEY } else { UNKNOWN_KEY };
            let given = members.iter().filter(|(_, member)| member.entry != Entry::Unset);
            let given = given.map(|(key, member)| object.described(key).map_or(unknown, |field| inner(field, member)));
            let missing = object.properties.iter().filter(|property| {
                property.required
                    && draft.member(&property.name).entry == Entry::Unset
                    && property.slot.field().implied().is_none()
            });
            (given.sum::<usize>() + missing.count() * MISSING).min(WRONG_TYPE - 1)
        }
        (Kind::List(list), Entry::List(items)) => items
            .iter()
            .take(ITEMS_LOOKED_AT)
            .enumerate()
            .map(|(position, item)| inner(list.item(position), item))
            .sum(),
        _ => WRONG_TYPE,
    }
}

/// Moves `draft` from branch `from` to branch `to`, or to none. Choosing its present branch fixes that one.
pub fn choose_branch(field: &Field, draft: &mut Draft, from: Option<usize>, to: Option<usize>) {
    let target = to.and_then(|to| field.branches().get(to));
    if from != to {
        let left = std::mem::take(&mut draft.entry);
        let parked =
            draft.parked.iter().position(|(branch, _)| Some(*branch) == to).map(|at| draft.parked.remove(at).1);
        draft.entry = parked.or_else(|| target.map(|target| carried_over(&left, target))).unwrap_or_default();
        draft.parked.extend(from.filter(|_| left != Entry::Unset).map(|from| (from, left)));
        draft.explicit = false;
    }
    draft.branch = to;
    // Pydantic leaves a discriminator optional and then insists on it.
    for property in target.and_then(|target| target.object()).into_iter().flat_map(|object| &object.properties) {
        if let Some(tag) =
            property.slot.field().constant().filter(|_| draft.member(&property.name).entry == Entry::Unset)
        {
            let path = super::Path::default().key(&property.name);
            *draft.reach(&path) = Draft::from_json(&tag.json).unwrap_or_default();
        }
    }
}

/// What of `entry` also means something under `target`.
fn carried_over(entry: &Entry, target: &Field) -> Entry {
    match (entry, target.object()) {
        (Entry::Object(members), Some(object)) => {
            let shared = |(key, _): &&(String, Draft)| {
                object.property(key).is_some_and(|property| property.slot.field().constant().is_none())
            };
            Entry::Object(members.iter().filter(shared).cloned().collect())
        }
        (Entry::Text(text), _) if target.is_scalar() && read(target, text).is_ok() => entry.clone(),
        _ => Entry::Unset,
    }
}

/// How many ways a validator can go through the unions on the worst path of `draft`. It multiplies with each level.
pub(super) fn ways_through(field: &Arc<Field>, draft: &Draft) -> usize {
    let branch = effective(field, draft);
    let members = draft.members().iter().map(|(key, member)| ways_through(branch.member(key), member));
    let items = draft.items().iter().enumerate().map(|(position, item)| ways_through(branch.item(position), item));
    let containers = field.branches().iter().filter(|branch| !branch.is_scalar()).count();
    members.chain(items).max().unwrap_or(1).saturating_mul(containers.max(1))
}
