//! Merging three states of a variation or a selection: ours, Gram's, and the one that both last had.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

pub type Fields = Map<String, Value>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Pull,
    Push,
}

#[derive(Debug, Default, PartialEq)]
pub struct Merged {
    /// What the receiving side is to hold.
    pub fields: Fields,
    /// What both sides have in common once it does.
    pub agreed: Fields,
    /// The fields that each side has changed in its own way. The receiver keeps its own.
    pub conflicts: Vec<String>,
}

/// Takes each field that `sender` has changed since `base`. With `overrules`, also where `receiver` has changed it,
/// and each that `receiver` has dropped.
pub fn fields(base: &Fields, sender: &Fields, receiver: &Fields, overrules: bool) -> Merged {
    let mut merged = Merged::default();
    for key in [base, sender, receiver].into_iter().flat_map(Map::keys).collect::<BTreeSet<_>>() {
        let [was, sent, had] = [base, sender, receiver].map(|side| side.get(key));
        let is_taken = (sent != was && (had == was || overrules)) || (overrules && had.is_none());
        merged.conflicts.extend((sent != was && sent != had && !is_taken).then(|| key.clone()));
        let kept = if is_taken { sent } else { had };
        merged.fields.extend(kept.map(|value| (key.clone(), value.clone())));
        merged.agreed.extend(if kept == sent { sent } else { was }.map(|value| (key.clone(), value.clone())));
    }
    merged
}

/// A selection as fields, one for each URN. Those are there or not, so they cannot conflict.
pub fn of_urns(urns: &[String]) -> Fields {
    urns.iter().map(|urn| (urn.clone(), true.into())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every combination of three sides, each with one of two values or none.
    #[test]
    fn no_change_is_lost_and_a_second_merge_does_nothing() {
        let side = |value: usize| Fields::from_iter((value > 0).then(|| ("name".to_owned(), value.into())));
        for case in 0..27 {
            let [base, sender, receiver] = [case % 3, case / 3 % 3, case / 9].map(side);
            let merged = fields(&base, &sender, &receiver, false);
            let is_conflict = base != sender && base != receiver && sender != receiver;
            assert_eq!(!merged.conflicts.is_empty(), is_conflict);
            assert_eq!(merged.fields, if receiver == base { sender.clone() } else { receiver.clone() });
            assert_eq!(fields(&merged.agreed, &sender, &merged.fields, false), merged);
            let forced = fields(&base, &sender, &receiver, true).fields;
            assert_eq!(forced, if sender == base && !receiver.is_empty() { receiver } else { sender });
        }
    }
}
