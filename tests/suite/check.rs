//! `check`: its rules, its exit codes, and comparing with a saved export.

use serde_json::{Value, json};

use crate::support::script::{methods, server};
use crate::support::{Home, Run};

fn tool(name: &str, properties: Value) -> Value {
    json!({"name": name, "description": "Does it.", "inputSchema": {"type": "object", "properties": properties}})
}

fn with(mut tool: Value, pointer: &str, key: &str, value: Value) -> Value {
    tool.pointer_mut(pointer).unwrap()[key] = value;
    tool
}

fn serving(home: &Home, tools: &[Value], command: &str) -> Run {
    home.write("tools", json!({"tools": tools}).to_string());
    home.run(&format!("{command} {}", server(home, "", r#"*tools/list*) answer "$(cat tools)";;"#)))
}

fn found(run: &Run) -> Vec<String> {
    let finding = |finding: &Value| ["rule", "tool", "path"].map(|key| finding[key].as_str().unwrap_or("-")).join(" ");
    run.json().as_array().unwrap().iter().map(finding).collect()
}

#[test]
fn each_rule_names_its_tool_and_path() {
    let (home, long) = (Home::new(), "x".repeat(65));
    let property = |name, schema| tool(name, json!({"p": schema}));
    let tools = [
        tool("sound", json!({"items": {"type": "string", "default": {"type": "array"}, "pattern": r"\(?=x"}})),
        tool("sound", json!({})),
        tool("a b", json!({})),
        with(tool("hint", json!({})), "", "annotations", json!({"readOnlyHint": "yes"})),
        json!({"name": "bare", "description": "Bare."}),
        property("typo", json!({"type": "strng"})),
        property("dead", json!({"$ref": "#/$defs/none"})),
        with(tool("mute", json!({})), "", "description", json!(" ")),
        with(tool("ghost", json!({})), "/inputSchema", "required", json!(["q"])),
        property("regex", json!({"type": "string", "pattern": "("})),
        tool("1.st", json!({})),
        tool(&long, json!({})),
        tool("key", json!({"a[]": {"type": "string"}})),
        with(tool("union", json!({})), "/inputSchema", "anyOf", json!([{"required": ["a"]}])),
        json!({"name": "empty", "description": "Empty.", "inputSchema": {"type": "object"}}),
        with(
            property("old", json!({"type": "number", "minimum": 0, "exclusiveMinimum": true})),
            "/inputSchema",
            "$schema",
            json!("http://json-schema.org/draft-04/schema#"),
        ),
        property("any", json!(true)),
        property("list", json!({"anyOf": [{"type": ["array", "null"]}]})),
        property("peek", json!({"type": "string", "pattern": "^(?!x)"})),
    ];
    let wanted = [
        "duplicate-name sound /name",
        "name a b /name",
        "member-type hint /annotations/readOnlyHint",
        "schema-root bare /inputSchema",
        "schema typo /inputSchema/properties/p/type",
        "reference dead /inputSchema/properties/p/$ref",
        "description mute /description",
        "required-unknown ghost /inputSchema/required",
        "uncheckable regex /inputSchema/properties/p/pattern",
        "name-dot 1.st /name",
        "name-start 1.st /name",
        &format!("name-length {long} /name"),
        "property-name key /inputSchema/properties/a[]",
        "root-union union /inputSchema/anyOf",
        "root-properties empty /inputSchema",
        "old-keyword old /inputSchema/properties/p/exclusiveMinimum",
        "boolean-schema any /inputSchema/properties/p",
        "array-items list /inputSchema/properties/p/anyOf/0",
        "lookaround peek /inputSchema/properties/p/pattern",
    ];
    let checked = serving(&home, &tools, "check --json");
    assert_eq!(found(checked.exits(1)), wanted);
    assert!(checked.json().as_array().unwrap().iter().all(|finding| finding["fix"] != ""));
    assert_eq!(checked.stderr, "");
    assert!(!methods(&home).contains(&"tools/call".into()));
}

#[test]
fn warnings_fail_only_when_strict_and_special_modes_only_when_asked_for() {
    let (home, dotted) = (Home::new(), [tool("a.b", json!({"u": {"type": "string", "format": "uri"}}))]);
    assert!(serving(&home, &dotted, "check").exits(0).stdout.ends_with("1 tool: 0 errors, 1 warning, 0 notes\n"));
    serving(&home, &dotted, "check --strict").exits(1);
    serving(&home, &dotted, "check --strict --ignore name-dot").exits(0);
    serving(&home, &dotted, "check --ignore name-dots").exits(2).says("Did you mean name-dot?");
    let in_mode =
        |mode: &str| found(&serving(&home, &dotted, &format!("check --json --ignore name-dot --mode {mode}")));
    let format = "a.b /inputSchema/properties/u/format";
    assert_eq!(in_mode("gemini-parameters"), [format!("gemini-keyword {format}")]);
    assert_eq!(
        in_mode("openai-strict"),
        ["strict-required a.b /inputSchema", "strict-closed a.b /inputSchema", &format!("strict-keyword {format}")]
    );
}

#[test]
fn what_the_wire_shows_is_an_error_and_a_dead_server_is_no_pass() {
    let home = Home::new();
    let checked = home.run(&format!("check {}", server(&home, "echo Listening", "")));
    assert!(checked.exits(1).stdout.contains("Output that is not JSON: Listening\n    Fix: Write logs"), "{checked:?}");
    home.run("check -- false").exits(3).prints("");
}

#[test]
fn only_a_breaking_change_fails_against_an_export() {
    let (home, string) = (Home::new(), json!({"type": "string"}));
    let (kept, gone) = (tool("kept", json!({"a": string})), tool("gone", json!({})));
    serving(&home, &[kept.clone(), gone.clone()], "export raw -o saved.json").exits(0);
    home.write("saved.json", format!("\u{feff}{}", home.read("saved.json").replace('\n', "\r\n")));
    let against = |tools: &[Value], code| {
        found(serving(&home, tools, "check --json --strict --against saved.json --name renamed").exits(code))
    };
    assert_eq!(against(&[gone.clone(), kept], 0), [""; 0]);

    let wider = tool("kept", json!({"a": string, "b": string}));
    let tools = [wider.clone(), gone, tool("new", json!({}))];
    assert_eq!(against(&tools, 0), ["change kept /inputSchema/properties/b", "change new "]);
    let stricter = [with(wider, "/inputSchema", "required", json!(["b"]))];
    assert_eq!(against(&stricter, 1), ["breaking-change kept /inputSchema/properties/b", "breaking-change gone "]);
    serving(&home, &[], "check --against server.sh").exits(2).says("it is not JSON");
}
