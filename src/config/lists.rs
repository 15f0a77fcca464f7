//! Changing a TOML list item by item, so that its layout and comments stay.

use toml_edit::Array;

fn lead(item: &toml_edit::Value) -> &str {
    item.decor().prefix().and_then(|prefix| prefix.as_str()).unwrap_or_default()
}

/// Splits the text between two items into the rest of the earlier one's line, and what leads the later one.
fn at_line_end(between: &str) -> (&str, &str) {
    between.split_at(between.find(['\r', '\n']).unwrap_or(0))
}

/// A comment at the end of an item's line is stored with the next item, so it has to be moved by hand.
pub fn remove_items(items: &mut Array, unwanted: impl Fn(usize, &str) -> bool) {
    for at in (0..items.len()).rev() {
        if items.get(at).is_some_and(|item| unwanted(at, item.as_str().unwrap_or_default())) {
            let removed = items.remove(at);
            // Comments on lines of their own stay too.
            let earlier = lead(&removed).rsplit_once('\n').map_or("", |(earlier, _)| earlier.trim_end());
            match items.get_mut(at) {
                Some(next) if !lead(next).contains('\n') => next.decor_mut().set_prefix(lead(&removed)),
                Some(next) => {
                    let own = at_line_end(lead(next)).1.to_owned();
                    next.decor_mut().set_prefix(format!("{earlier}{own}"));
                }
                None => {
                    let after =
                        removed.decor().suffix().and_then(|suffix| suffix.as_str()).unwrap_or_default().to_owned()
                            + items.trailing().as_str().unwrap_or_default();
                    items.set_trailing(if items.is_empty() && !after.contains('#') && earlier.is_empty() {
                        String::new()
                    } else {
                        let ending = at_line_end(&after).1;
                        format!("{earlier}{}", if earlier.is_empty() || ending.contains('\n') { ending } else { "\n" })
                    });
                }
            }
        }
    }
}

/// One item a line, unless the list was written on one line.
pub fn append_item(items: &mut Array, text: &str) {
    let last = items.len().checked_sub(1).and_then(|last| items.get_mut(last));
    let (indent, mut after) = match last {
        None => ("  ".to_owned(), String::new()),
        Some(last) => {
            let Some((_, indent)) = lead(last).rsplit_once('\n') else { return items.push(text) };
            let found = (
                indent.to_owned(),
                last.decor().suffix().and_then(|suffix| suffix.as_str()).unwrap_or_default().to_owned(),
            );
            last.decor_mut().set_suffix("");
            found
        }
    };
    after += items.trailing().as_str().unwrap_or_default();
    let (of_previous, ending) = at_line_end(&after);
    items.push_formatted(toml_edit::Value::from(text).decorated(format!("{of_previous}\n{indent}"), ""));
    items.set_trailing(if ending.contains('\n') { ending } else { "\n" });
    items.set_trailing_comma(true);
}

fn insert_item(items: &mut Array, at: usize, text: &str) {
    let Some(next) = items.get_mut(at) else { return append_item(items, text) };
    let before = lead(next).to_owned();
    let (of_previous, own) = at_line_end(&before);
    let (new_lead, next_lead) = match before.rsplit_once('\n') {
        Some((_, indent)) => (format!("{of_previous}\n{indent}"), own),
        None => (before.clone(), " "),
    };
    next.decor_mut().set_prefix(next_lead);
    items.insert_formatted(at, toml_edit::Value::from(text).decorated(new_lead, ""));
}

/// Leaves the items at either end that are the same untouched.
pub fn set_items(items: &mut Array, wanted: &[&str]) {
    let old: Vec<_> = items.iter().map(|item| item.as_str()).collect();
    let same = |(old, new): &(&Option<&str>, &&str)| **old == Some(**new);
    let start = old.iter().zip(wanted).take_while(same).count();
    let end = old[start..].iter().rev().zip(wanted[start..].iter().rev()).take_while(same).count();
    let (old_end, new_end) = (old.len() - end, wanted.len() - end);
    remove_items(items, |at, _| (new_end..old_end).contains(&at));
    for (at, text) in wanted.iter().enumerate().take(new_end).skip(start) {
        match items.get(at).filter(|_| at < old_end) {
            Some(item) if item.as_str() == Some(text) => {}
            Some(_) => _ = items.replace(at, *text),
            None => insert_item(items, at, text),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]
        #[test]
        fn a_changed_list_reads_as_wanted_and_keeps_the_comments_of_its_ends(
            old in prop::collection::vec("[a-c]", 0..4),
            new in prop::collection::vec("[a-c]", 0..4),
        ) {
            let middle: String = old.iter().map(|item| format!("  '{item}', # on {item}\n")).collect();
            let mut list: toml_edit::Value = format!("[\n  'x', # on x\n{middle}  'z', # on z\n]").parse().unwrap();
            let wanted: Vec<_> = ["x"].into_iter().chain(new.iter().map(String::as_str)).chain(["z"]).collect();
            set_items(list.as_array_mut().unwrap(), &wanted);
            let text = list.to_string();
            let read: toml_edit::Value = text.parse().unwrap();
            prop_assert_eq!(read.as_array().unwrap().iter().filter_map(|item| item.as_str()).collect::<Vec<_>>(), wanted);
            prop_assert!(text.starts_with("[\n  'x', # on x\n") && text.ends_with("\n  'z', # on z\n]"), "{text}");
        }
    }
}
