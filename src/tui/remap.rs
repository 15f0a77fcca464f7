//! Laying the user's `[keys]` over the key table. A remapping that clashes is reported and left out.

use super::action::Context;
use super::keymap::{Binding, Keymap};
use crate::config::Setting;
use crate::diagnose::Diagnosis;
use crate::text;

const NAMED_KEYS: [&str; 15] = [
    "enter",
    "esc",
    "tab",
    "space",
    "backspace",
    "delete",
    "insert",
    "up",
    "down",
    "left",
    "right",
    "home",
    "end",
    "pageup",
    "pagedown",
];

impl Keymap {
    pub fn remapped(remaps: &[Setting<(String, Vec<String>)>]) -> (Keymap, Vec<Diagnosis>) {
        let (usual, mut keymap) = (Keymap::default(), Keymap::default());
        let (mut mistakes, mut changed) = (Vec::new(), Vec::new());
        for Setting { value: (name, keys), place } in remaps {
            let mistake = |what: String, fix: String| Diagnosis::new(format!("{place}: {what}"), "", fix);
            match (
                usual.bindings.iter().position(|binding| binding.name == name),
                keys.iter().map(|key| spelling(key).ok_or(key)).collect(),
            ) {
                (Some(at), Ok(keys)) => {
                    keymap.bindings[at].keys = keys;
                    changed.push((at, place));
                }
                (Some(_), Err(key)) => mistakes
                    .push(mistake(format!("{key} is not a key"), "Write keys like x, X, ctrl-x, alt-up or f5.".into())),
                (None, _) => {
                    let meant = text::nearest(name, usual.bindings.iter().map(|binding| binding.name));
                    let fix = meant
                        .first()
                        .map_or("The key reference lists the names.".into(), |meant| format!("Did you mean {meant}?"));
                    mistakes.push(mistake(format!("there is no action {name}"), fix));
                }
            }
        }
        // All are applied before any is judged, so that two actions can swap keys.
        while let Some((which, key, other)) = changed
            .iter()
            .enumerate()
            .rev()
            .find_map(|(which, (at, _))| keymap.clash(*at, &usual).map(|(key, other)| (which, key, other)))
        {
            let (at, place) = changed.remove(which);
            let name = usual.bindings[at].name;
            let what = format!("{place}: {key} for {name} clashes with {other}");
            mistakes.push(Diagnosis::new(
                what,
                format!("{name} keeps its usual keys."),
                format!("Choose another key, or remap {other} too."),
            ));
            keymap.bindings[at].keys.clone_from(&usual.bindings[at].keys);
        }
        (keymap, mistakes)
    }

    /// A key of binding `at` that another action also has in the same place, where the usual table does not mean that.
    fn clash(&self, at: usize, usual: &Keymap) -> Option<(String, &'static str)> {
        let ours = &self.bindings[at];
        let shared = |(other, usually): (&Binding, &Binding)| {
            let is_meant = |key: &String| usually.keys.contains(key) && usual.bindings[at].keys.contains(key);
            let key = ours.keys.iter().find(|key| other.keys.contains(key) && !is_meant(key))?;
            (other.action != ours.action && meet(ours.context, other.context)).then(|| (key.clone(), other.name))
        };
        self.bindings.iter().zip(&usual.bindings).find_map(shared)
    }
}

/// Whether keys of both places can be live at once.
fn meet(a: Context, b: Context) -> bool {
    use Context::*;
    const TOGETHER: [&[Context]; 17] = [
        &[Login, Picking, Text],
        &[Credential, Picking],
        &[Welcome, Panels],
        &[Servers, List, Panels],
        &[Tools, List, Panels],
        &[Feed, Wire, Traffic, List, Panels],
        &[History, Feed, Traffic, List, Panels],
        &[Document, Wire, Traffic, List, Panels],
        &[CopyMenu, Picking],
        &[Document, Reading, List],
        &[Suggesting, ValueRow, ChoiceRow, Text, Form, Question, ServerForm, Variation, Panels],
        &[JsonRow, Text, Form, Question, ServerForm, Variation, Panels],
        &[GroupRow, ChoiceRow, Form, Question, ServerForm, Variation, Panels],
        &[AddRow, Form, Question, ServerForm, Variation, Panels],
        &[Picking, Text, Panels],
        &[RowMenu, Picking],
        &[Confirming, List],
    ];
    a == b
        || a == Everywhere
        || b == Everywhere
        || TOGETHER.iter().any(|places| places.contains(&a) && places.contains(&b))
}

/// A key as the table writes it, from the ways in which people do: `Ctrl+S`, `shift-g`, `Escape`.
fn spelling(key: &str) -> Option<String> {
    let (mut rest, mut control, mut alt, mut shift) = (key, false, false, false);
    while let Some((modifier, after)) =
        rest.split_once(['-', '+']).filter(|(modifier, after)| !modifier.is_empty() && !after.is_empty())
    {
        match modifier.to_lowercase().as_str() {
            "ctrl" | "control" => control = true,
            "alt" | "meta" => alt = true,
            "shift" => shift = true,
            _ => return None,
        }
        rest = after;
    }
    let base = match rest.to_lowercase().as_str() {
        " " => "space".into(),
        letter if rest.chars().count() == 1 && control => letter.into(),
        _ if rest.chars().count() == 1 => {
            if shift {
                rest.to_uppercase()
            } else {
                rest.into()
            }
        }
        "tab" if shift => "shift-tab".into(),
        _ if shift => return None,
        "escape" => "esc".into(),
        "return" => "enter".into(),
        named
            if NAMED_KEYS.contains(&named)
                || named.strip_prefix('f').is_some_and(|number| matches!(number.parse(), Ok(1..=24u8))) =>
        {
            named.into()
        }
        _ => return None,
    };
    Some(format!("{}{}{base}", if control { "ctrl-" } else { "" }, if alt { "alt-" } else { "" }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn remapped(remaps: &[(&str, &str)]) -> (Keymap, Vec<String>) {
        let setting = |(name, key): &(&str, &str)| Setting {
            value: (name.to_string(), vec![key.to_string()]),
            place: "f:1".into(),
        };
        let (keymap, mistakes) = Keymap::remapped(&remaps.iter().map(setting).collect::<Vec<_>>());
        (keymap, mistakes.into_iter().map(|mistake| mistake.what).collect())
    }

    #[test]
    fn every_usual_key_can_be_written() {
        for key in Keymap::default().bindings.iter().flat_map(|binding| &binding.keys) {
            assert_eq!(spelling(key).as_ref(), Some(key));
        }
        assert_eq!(["Ctrl+S", "shift-g", "Escape"].map(|key| spelling(key).unwrap()), ["ctrl-s", "G", "esc"]);
    }

    #[test]
    fn keys_can_be_swapped_and_reused_in_another_place() {
        let (keymap, mistakes) = remapped(&[("quit", "i"), ("server_info", "q"), ("group", "n")]);
        assert_eq!((keymap.key_of("quit"), keymap.key_of("group"), mistakes), ("i", "n", Vec::new()));
    }

    #[test]
    fn a_clash_or_a_slip_is_reported_and_changes_nothing() {
        let (keymap, mistakes) = remapped(&[("group", "j"), ("qiut", "x"), ("zoom", "hyper-z")]);
        assert_eq!(
            mistakes,
            ["f:1: there is no action qiut", "f:1: hyper-z is not a key", "f:1: j for group clashes with down"]
        );
        assert_eq!(keymap.key_of("group"), "o");
    }
}
