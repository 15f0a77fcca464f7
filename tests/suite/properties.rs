//! Seeded property tests of the parsers and of the form's round trip.

use mcp_loupe::form::{self, Control, Draft, Entry, Path, Schema, Step};
use mcp_loupe::json::{self, Index};
use mcp_loupe::transport::{EventParser, Line, LineSplitter};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Map, Value, json};

fn seeded() -> ProptestConfig {
    ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() }
}

fn chunks<'a>(mut bytes: &'a [u8], sizes: &'a [usize]) -> impl Iterator<Item = &'a [u8]> {
    sizes
        .iter()
        .cycle()
        .map_while(move |size| bytes.split_off(..(*size).min(bytes.len())).filter(|chunk| !chunk.is_empty()))
}

fn text() -> impl Strategy<Value = String> {
    prop_oneof![
        "[a-c0-9 .=\\[\\]\"\\\\\n\té木😀-]{0,12}",
        Just("null".to_owned()),
        Just("007".to_owned()),
        Just("[1]".to_owned())
    ]
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        text().prop_map(Value::from)
    ];
    leaf.prop_recursive(4, 30, 5, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            btree_map(text(), inner, 0..4).prop_map(|map| map.into_iter().collect())
        ]
    })
}

/// A schema with a value that fits it.
fn fitting() -> impl Strategy<Value = (Value, Value)> {
    let leaf = prop_oneof![
        text().prop_map(|text| (json!({"type": "string"}), json!(text))),
        any::<u64>().prop_map(|number| (json!({"type": "integer"}), json!(number))),
        (-999..999).prop_map(|quarters| (json!({"type": "number"}), json!(f64::from(quarters) / 4.0))),
        any::<bool>().prop_map(|flag| (json!({"type": "boolean"}), json!(flag))),
        text().prop_map(|text| (json!({"enum": [5, text]}), json!(text))),
        Just((json!({"type": ["integer", "null"]}), Value::Null)),
    ];
    leaf.prop_recursive(4, 30, 4, |inner| {
        prop_oneof![
            object_of(inner.clone()),
            (inner.clone(), 0..3usize).prop_map(|((schema, value), count)| (json!({"type": "array", "items": schema}), vec![value; count].into())),
            vec(inner.clone(), 1..3).prop_map(|items| {
                let (schemas, values): (Vec<_>, Vec<_>) = items.into_iter().unzip();
                (json!({"type": "array", "prefixItems": schemas}), values.into())
            }),
            (text(), inner.clone()).prop_map(|(key, (schema, value))| (json!({"type": "object", "additionalProperties": schema}), json!({key: value}))),
            (inner.clone(), inner).prop_map(|((other, _), (schema, value))| {
                let branch = |tag, schema| json!({"type": "object", "properties": {"tag": {"const": tag}, "v": schema}, "required": ["tag", "v"]});
                (json!({"oneOf": [branch("a", other), branch("b", schema)]}), json!({"tag": "b", "v": value}))
            }),
        ]
    })
}

fn object_of(member: impl Strategy<Value = (Value, Value)>) -> impl Strategy<Value = (Value, Value)> {
    btree_map(text(), (member, any::<bool>()), 0..4).prop_map(|members| {
        let (mut properties, mut value) = (Map::new(), Map::new());
        for (key, ((schema, member), given)) in members {
            properties.insert(key.clone(), schema);
            value.extend(given.then_some((key, member)));
        }
        (json!({"type": "object", "properties": properties}), value.into())
    })
}

/// What a user would type for `value`, leaf by leaf.
fn pairs(value: &Value, path: Path) -> Vec<String> {
    match value {
        Value::Object(members) if !members.is_empty() || path.is_root() => {
            members.iter().flat_map(|(key, inner)| pairs(inner, path.key(key))).collect()
        }
        Value::Array(items) if !items.is_empty() => {
            items.iter().enumerate().flat_map(|(at, item)| pairs(item, path.child(Step::Index(at)))).collect()
        }
        Value::String(text) => vec![format!("{path}={text}")],
        _ => vec![format!("{path}={value}")],
    }
}

fn parsed(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn lines_are_the_same_at_any_chunk_boundary(lines in vec(vec(11..=255u8, 0..30), 0..8), sizes in vec(1..20usize, 1..6)) {
        let stream: Vec<u8> = lines.iter().flat_map(|line| [&line[..], b"\n"].concat()).collect();
        let (mut splitter, mut found) = (LineSplitter::new(20), Vec::new());
        chunks(&stream, &sizes).for_each(|chunk| splitter.push(chunk, |line| found.push(line)));
        let wanted = |line: Vec<u8>| if line.len() > 20 { Line::Overlong(line[..20].to_vec().into()) } else { Line::Whole(line.into()) };
        prop_assert_eq!(found, lines.into_iter().map(wanted).collect::<Vec<_>>());
        prop_assert_eq!(splitter.finish(), None);
    }

    #[test]
    fn events_are_the_same_at_any_chunk_boundary(
        events in vec(vec("[a-c: é😀]{0,8}", 1..4), 0..5),
        ending in prop::sample::select(vec!["\n", "\r\n", "\r"]),
        mark in prop::sample::select(vec!["", "\u{feff}"]),
        sizes in vec(1..9usize, 1..6),
    ) {
        let written = |lines: &Vec<String>| lines.iter().map(|line| format!("data: {line}{ending}: note{ending}")).collect::<String>() + "event:e" + ending + ending;
        let stream = mark.to_owned() + &events.iter().map(written).collect::<String>();
        let (mut parser, mut found) = (EventParser::default(), Vec::new());
        chunks(stream.as_bytes(), &sizes).for_each(|chunk| parser.push(chunk, |event| found.push(event)));
        let read: Vec<_> = found.iter().map(|event| (event.name.as_str(), String::from_utf8_lossy(&event.data).into_owned())).collect();
        prop_assert_eq!(read, events.iter().map(|lines| ("e", lines.join("\n"))).collect::<Vec<_>>());
        let raw: Vec<u8> = found.iter().flat_map(|event| event.raw.to_vec()).chain(parser.unfinished().to_vec()).collect();
        prop_assert_eq!(raw, stream.into_bytes());
    }

    #[test]
    fn the_index_reads_what_serde_reads(value in any_json()) {
        let pretty = serde_json::to_string_pretty(&value).unwrap();
        prop_assert_eq!(&Index::parse(pretty.clone()).unwrap().root().to_value(), &value);
        prop_assert_eq!(json::compact(pretty.as_bytes()), value.to_string());
        prop_assert_eq!(json::pretty(value.to_string().as_bytes()), pretty);
    }

    #[test]
    fn the_index_refuses_what_serde_refuses(value in any_json(), at in any::<prop::sample::Index>(), damage in "[\\[\\]{},:\"\\\\ 0.e\n-]?") {
        let mut text = value.to_string();
        let at = text.floor_char_boundary(at.index(text.len()));
        text.replace_range(at..text.ceil_char_boundary(at + 1), &damage);
        let valid = serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok();
        prop_assert_eq!((json::check(&text).is_ok(), Index::parse(text.clone()).is_ok()), (valid, valid), "{}", text);
    }

    #[test]
    fn typing_every_leaf_gives_the_value((schema, value) in object_of(fitting())) {
        let mut draft = Draft::default();
        for pair in pairs(&value, Path::default()) {
            let (path, text) = form::split_pair(&pair).unwrap();
            draft.type_at(&path, text);
        }
        let schema = Schema::of_arguments(schema.to_string().as_bytes());
        let reading = schema.read(&draft);
        prop_assert_eq!((parsed(&reading.json), reading.issues), (value, Vec::new()));

        let typed = draft.clone();
        draft.show_as_json(&json::pretty(reading.json.as_bytes()));
        prop_assert_eq!(schema.read(&draft).json, reading.json);
        draft.show_as_fields().unwrap();
        prop_assert_eq!(draft, typed);
    }

    #[test]
    fn any_json_survives_the_form_and_retyping_its_rows(
        (schema, fits) in object_of(fitting()),
        strays in btree_map(text(), any_json(), 0..3),
        misfit in any_json(),
    ) {
        let mut value = fits.as_object().unwrap().clone();
        value.values_mut().take(1).for_each(|first| *first = json!([misfit, first]).as_array().unwrap()[strays.len() % 2].clone());
        value.extend(strays.into_iter().map(|(key, stray)| (format!("stray {key}"), stray)));
        let (schema, value) = (Schema::of_arguments(schema.to_string().as_bytes()), Value::from(value));
        let mut draft = Draft::from_json(&value.to_string()).unwrap();
        let sent = parsed(&schema.read(&draft).json);
        // The form may add what is required and implied, such as a branch's constant, and nothing else may change.
        prop_assert!(pairs(&value, Path::default()).iter().all(|pair| pair.ends_with("={}") || pairs(&sent, Path::default()).contains(pair)), "{} became {}", value, sent);
        for row in form::rows(schema.field(), &draft.clone()) {
            match row.control {
                Control::Text(Some(text)) => draft.reach(&row.path).entry = Entry::Text(text),
                Control::Json(Some(text)) => draft.reach(&row.path).entry = Entry::Json(text),
                _ => {}
            }
        }
        prop_assert_eq!(parsed(&schema.read(&draft).json), sent);
    }
}
