//! Seeded damage to sound inputs, against each parser of our own. `LOUPE_SEEDS` gives more than the usual rounds.

use std::panic::{AssertUnwindSafe, catch_unwind};

use mcp_loupe::config::{Loader, Places, Selection, read_snippet};
use mcp_loupe::form::{self, Draft, Schema};
use mcp_loupe::json::{self, Index, Query};
use mcp_loupe::mcp::ToolResult;
use mcp_loupe::transport::{EventParser, Line, LineSplitter};
use mcp_loupe::wire::{Gist, Playback};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use crate::support::Home;

const ROUNDS_PER_SEED: u64 = 100;
const SPLINTERS: &str = "{|}|[|]|\"|'|\\|:|,|.|=|\n|\r|\r\n| |\0|${|$|:-|\\u|\\ud800|é|\u{301}|😀|\u{feff}|-|0|1e999|\
                         18446744073709551616|null|true|//|/*|#|~|%|@|data:|\"\"\"|[[|..|*|?";

struct Dice(TestRng);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0.next_u32() as usize % limit.max(1)
    }

    fn pick<T: Clone>(&mut self, from: &[T]) -> T {
        from[self.below(from.len())].clone()
    }

    fn damaged(&mut self, samples: &[impl AsRef<[u8]> + Clone]) -> Vec<u8> {
        let (mut bytes, splinters) = (self.pick(samples).as_ref().to_vec(), SPLINTERS.split('|').collect::<Vec<_>>());
        for _ in 0..self.below(4) {
            let start = self.below(bytes.len() + 1);
            let span = start..(start + self.below(12)).min(bytes.len());
            let (span, put) = match self.below(5) {
                0 => (span, Vec::new()),
                1 => (span.clone(), bytes[span].repeat(2 + self.below(150))),
                2 => (start..start, vec![self.below(256) as u8]),
                3 => (start..start, self.pick(&splinters).into()),
                _ => (span, self.pick(&splinters).into()),
            };
            bytes.splice(span, put);
        }
        bytes
    }

    fn damaged_text(&mut self, samples: &[&str]) -> String {
        String::from_utf8_lossy(&self.damaged(samples)).into_owned()
    }

    /// Puts one of `parts` somewhere in `value`, as a value or under one of `keys`, so that it stays JSON.
    fn graft(&mut self, value: &mut Value, keys: &[&str], parts: &[Value]) {
        let is_object = value.is_object();
        let children: Vec<_> = match value {
            Value::Object(members) => members.values_mut().collect(),
            Value::Array(items) => items.iter_mut().collect(),
            _ => Vec::new(),
        };
        let chosen = self.below(children.len() * 4 / 3 + 1);
        match children.into_iter().nth(chosen) {
            Some(child) => self.graft(child, keys, parts),
            None if is_object => value[self.pick(keys)] = self.pick(parts),
            None => *value = self.pick(parts),
        }
    }
}

/// Names the input with which `check` has failed.
fn fuzz<T: std::fmt::Debug>(make: impl Fn(&mut Dice) -> T, check: impl Fn(&T)) {
    let seeds: u64 = std::env::var("LOUPE_SEEDS").map_or(8, |seeds| seeds.parse().unwrap());
    let mut dice = Dice(TestRng::from_seed(RngAlgorithm::ChaCha, &[9; 32]));
    for _ in 0..seeds * ROUNDS_PER_SEED {
        let input = make(&mut dice);
        assert!(catch_unwind(AssertUnwindSafe(|| check(&input))).is_ok(), "with {input:?}");
    }
}

fn lab() -> Value {
    serde_json::from_str(include_str!("../../assets/lab.json")).unwrap()
}

#[test]
fn framing_loses_no_byte_however_a_stream_is_cut() {
    let stream = "\u{feff}id: 1\r\nretry: 20\r\nevent: message\r\ndata: {\"a\":\r\ndata: 1}\r\n\r\n: note\n\ndata\n\n";
    fuzz(
        |dice| (dice.damaged(&[stream]), 1 + dice.below(9)),
        |(bytes, size)| {
            let events = |size: usize| {
                let (mut parser, mut found, mut raw) = (EventParser::default(), Vec::new(), Vec::new());
                bytes.chunks(size).for_each(|chunk| parser.push(chunk, |event| found.push(event)));
                found.iter().for_each(|event| raw.extend(&event.raw));
                assert_eq!([&raw, parser.unfinished()].concat(), *bytes);
                (found.into_iter().map(|event| (event.name, event.data)).collect::<Vec<_>>(), parser.place)
            };
            assert_eq!(events(*size), events(usize::MAX));

            let (mut splitter, mut lines) = (LineSplitter::new(usize::MAX), Vec::new());
            bytes.chunks(*size).for_each(|chunk| splitter.push(chunk, |line| lines.push(line)));
            lines.extend(splitter.finish());
            let wanted =
                bytes.split_inclusive(|byte| *byte == b'\n').map(|line| line.strip_suffix(b"\n").unwrap_or(line));
            assert_eq!(lines, wanted.map(|line| Line::Whole(line.to_vec().into())).collect::<Vec<_>>());
        },
    );
}

#[test]
fn a_message_is_indexed_exactly_if_it_is_json() {
    let answer = json!({"id": 1, "result": {"content": lab()["blocks"], "structuredContent": {"a": [-1.5e3, "\n"]}}});
    let samples = [answer.to_string(), r#"[{"a":"\u00e9\ud83d\ude00"},[],{},0,false]"#.into()];
    fuzz(
        |dice| dice.damaged(&samples),
        |bytes| {
            let (index, text) = (Index::parse(bytes.clone()), String::from_utf8_lossy(bytes));
            assert_eq!(index.is_ok(), serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok());
            assert_eq!(Gist::of(&bytes.clone().into()).is_json, index.is_ok());
            let Ok(index) = index else { return };
            assert_eq!(json::compact(json::pretty(bytes).as_bytes()), json::compact(bytes));
            for value in (0..).map_while(|id| index.node(id)) {
                assert!(json::check(&value.raw_text()).is_ok());
                assert_eq!(value.child_count(), value.children().count());
                assert_eq!(ToolResult::read(value).raw, value.raw());
            }
        },
    );
}

#[test]
fn any_schema_gives_a_form_that_gives_json() {
    let keys = "type $ref $defs $id $schema $anchor properties required items prefixItems oneOf anyOf allOf not if then else \
                enum const default additionalProperties patternProperties dependentSchemas minimum multipleOf pattern minItems";
    let keys: Vec<_> = keys.split_whitespace().collect();
    let schemas: Vec<_> = lab()["tools"].as_array().unwrap().iter().map(|tool| tool["inputSchema"].clone()).collect();
    let parts = json!([null, true, false, 0, -1, 1e300, 4e9, "", "#", "#/properties", "#/$defs/x", "(", "array", "object", [], {},
        ["string", "null"], [{"$ref": "#"}, {"$ref": "#"}], {"$ref": "#"}, {"x": {"$ref": "#/$defs/x"}}, [[]], {"x": {"type": "integer"}}]);
    fuzz(
        |dice| {
            let mut schema = dice.pick(&schemas);
            (0..=dice.below(5)).for_each(|_| dice.graft(&mut schema, &keys, parts.as_array().unwrap()));
            (schema.to_string(), dice.damaged_text(&["1", "[1]", "{}", "text"]), dice.below(50))
        },
        |(schema, typed, row)| {
            let schema = Schema::of_arguments(schema.as_bytes());
            let mut draft = schema.defaults();
            let rows = form::rows(schema.field(), &draft);
            rows.iter()
                .cycle()
                .nth(*row)
                .filter(|row| !row.path.is_root())
                .inspect(|row| draft.type_at(&row.path, typed));
            form::rows(schema.field(), &draft);
            form::outline(schema.field());
            assert!(json::check(&schema.read(&draft).json).is_ok());
        },
    );
}

#[test]
fn a_path_that_is_read_is_written_so_that_it_reads_the_same() {
    let samples = [r#"a.b[0]["c.d"][12]=text"#, r#"["\u00e9"].x=1=2"#, "$..a[?@.b > 1 && match(@.c, 'x+')][1:-1:2].*"];
    let document = Index::parse(r#"{"a":[{"b":2,"c":"xx"},[1,2,3]]}"#).unwrap();
    fuzz(
        |dice| dice.damaged_text(&samples),
        |text| {
            if let Ok((path, value)) = form::split_pair(text) {
                assert_eq!(form::split_pair(&format!("{path}={value}")), Ok((path.clone(), value)));
                Draft::default().type_at(&path, value);
            }
            for found in text.parse::<Query>().iter().flat_map(|query| query.matches(&document)) {
                assert!(Index::parse(found).is_ok());
            }
        },
    );
}

#[test]
fn a_damaged_config_gives_servers_or_a_reason() {
    let samples = [
        r#"{"mcpServers":{"a":{"command":"run","args":["--token=${T:-x}", 1],"env":{"K":"$V"},"timeout":5000}, /* off */
            "b":{"url":"https://u:p@host/mcp?key=${env:K}","headers":{"Authorization":"Bearer {env:T}"},"disabled":true,},}}"#,
        r#"{"inputs":[{"id":"k","password":true}],"servers":{"a":{"type":"stdio","command":"${workspaceFolder}/x ${input:k}"}}}"#,
        r#"{"mcp":{"a":{"type":"local","command":["x","{file:~/k}"]}},"context_servers":{"z":{"command":{"path":"x"}}}}"#,
        r#"{"name":"o/n","packages":[{"registryType":"npm","identifier":"p","version":"1","packageArguments":[{"type":"named",
            "name":"--a","value":"{v}","variables":{"v":{}}}]}],"remotes":[{"type":"sse","url":"https://h/{t}"}]}"#,
        "version = 1\n[servers.a]\nkind = 'bridge'\nurl = 'https://h'\napi_key = '${K}'\ntimeout = 1.5\n[keys]\nquit = ['q']\n\
         [variations.\"tools:externalmcp:a:t\"]\nname = 'u'\ntags = ['x']\n[toolsets.s]\ntools = ['tools:http:a:t']\n",
        "[mcp_servers.a]\ncommand = 'x'\nenv_vars = ['A']\ntool_timeout_sec = 20\n",
        "claude mcp add -e K=$V name -- npx -y 'a b' ~/c --api-key k",
    ];
    let home = Home::new();
    let places = Places::within(home.path());
    fuzz(
        |dice| dice.damaged_text(&samples),
        |text| {
            let file = Some(home.write("given", text));
            let config = Loader::new(places.clone(), Selection { file, ..Selection::default() }).load();
            assert!(config.errors.iter().all(|error| error.what.contains("given")), "{:?}", config.errors);
            let pasted = read_snippet(text, &places).into_iter().flatten().map(|(_, definition)| definition);
            for definition in config.entries.into_iter().flat_map(|entry| entry.definition).chain(pasted) {
                definition.masked().target();
                definition.without_credentials("name", &[]).0.fields();
            }
        },
    );
}

#[test]
fn a_damaged_recording_keeps_its_sound_lines() {
    let home = Home::new();
    home.run("call echo text=x --demo -s lab --wire wire.jsonl").exits(0);
    let recording = home.read("wire.jsonl");
    let frames = |bytes: &[u8]| Playback::exchanges(bytes).iter().map(|exchange| exchange.frames.len()).sum::<usize>();
    let lines: Vec<_> = recording.lines().filter(|line| line.len() < 2_000).collect();
    let sound = lines.join("\n");
    assert!(frames(sound.as_bytes()) > 2);
    fuzz(
        |dice| dice.damaged(&lines),
        |damaged| assert!(frames(&[damaged, &b"\n"[..], sound.as_bytes()].concat()) >= frames(sound.as_bytes())),
    );
}
