//! `tools`, `describe` and `call` against the demo servers.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use serde_json::json;

use crate::support::{Home, Run, run, words};

#[test]
fn tools_lists_every_page_of_every_server() {
    let tools = run("tools --json --demo").exits(0).json();
    assert_eq!(tools.as_array().unwrap().len(), 549);
    assert_eq!(tools[0]["urn"], "tools:externalmcp:helpdesk:incident.create");
    assert_eq!((&tools[0]["server"], &tools[0]["tags"]), (&json!("helpdesk"), &json!(["itsm"])));
    assert_eq!(tools[0]["inputSchema"]["required"], json!(["summary"]));
}

#[test]
fn tools_searches_and_filters() {
    assert!(run("--demo tools inc cre").exits(0).stdout.starts_with("helpdesk/incident.create "));
    assert_eq!(run("tools --tag people --tag facilities --json --demo").json().as_array().unwrap().len(), 48);
    run("tools qqq --demo -s lab").exits(0).prints("").says("searched 18 tools");
}

#[test]
fn describe_shows_the_tree() {
    insta::assert_snapshot!(run("describe form.order --demo").exits(0).stdout);
    assert!(
        run("describe lab/form.outline --demo").stdout.contains("sections  list of object · recursive: like outline")
    );
}

#[test]
fn each_outcome_has_its_exit_code() {
    run("call sum a=2 b=3 --demo").exits(0).prints("2 + 3 = 5");
    run("call fail.tool --demo").exits(1).prints("The printer is out of paper.");
    run("call fail.rpc --demo").exits(1).says("-32603").says(r#""data":{"retry_after":5}"#);
    run("call sum a=2 --demo").exits(2).says("b: is required");
    run("call summ --demo").exits(2).says("Did you mean sum?");
    run("call misbehave.crash --demo").exits(3).says("exited with 1").says("the lab is on fire");
    run("call misbehave.hang --timeout 0.2 --demo").exits(3).says("No answer to tools/call");
}

#[test]
fn usage_mistakes_name_their_cause() {
    run("tools").exits(2).says("--demo");
    run("tols").exits(2).says("Did you mean the command tools?");
    run("tools --demo -s nope").exits(2).says("helpdesk, lab");
    run("tools --protocol 2020 --demo").exits(2).says("2026-07-28");
    run("call sum a --demo").exits(2).says("has no =");
    run("call sum --args '{\"a\": 1,}' --demo").exits(2).says("line 1, column 9");
    run("--demo").exits(2).says("needs a terminal");
}

#[test]
fn json_prints_the_result_as_received() {
    let result = run("call incident.get number=INC0000001 --json --demo").exits(0).json();
    assert_eq!(result["structuredContent"]["summary"], "Disk is full on node 7");
    assert_eq!(run("call fail.rpc --json --demo").exits(1).json()["error"]["code"], -32603);
}

#[test]
fn every_kind_of_block_is_printed() {
    let printed = run("call blocks --demo").exits(0).stdout.clone();
    for part in
        ["on two lines", "18446744073709551617", "[image · image/png · 74 B]", "lab://reports/1", "hologram", "21.5"]
    {
        assert!(printed.contains(part), "{part} in {printed}");
    }
}

#[test]
fn args_is_a_base_for_pairs_however_the_file_was_saved() {
    let (home, json) = (Home::new(), "{\r\n  \"a\": 1.10,\r\n  \"b\": 1\r\n}\r\n");
    let utf16: Vec<u8> = format!("\u{feff}{json}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [json.into(), format!("\u{feff}{json}").into_bytes(), utf16] {
        home.write("args.json", content);
        let request = home.run("call sum --args @args.json b=1e2 --dry-run --demo");
        assert!(
            mcp_loupe::json::compact(request.exits(0).stdout.as_bytes()).contains(r#""arguments":{"a":1.10,"b":1e2}"#)
        );
    }
}

#[test]
fn force_sends_what_the_schema_refuses() {
    run("call sum a=two b=3 --force --demo").exits(1).prints("a and b must be numbers").says("a: must be a number");
    run("call form.order --args '{\"z\": 1, \"lines\": [{}]}' --force --demo")
        .exits(0)
        .prints(r#"{"z":1,"lines":[{}]}"#);
}

#[test]
fn progress_keeps_a_call_alive_but_not_for_ever() {
    run("call slow steps=3 pause_ms=0 --demo").exits(0).says("3 of 3 · step 3 is done");
    run("call slow steps=50 pause_ms=100 --timeout 4 --demo").exits(0).prints("Finished 50 steps.");
    run("call slow steps=1000 pause_ms=20 --timeout 0.3 --demo").exits(3).says("No answer to tools/call");
}

#[test]
fn questions_are_declined_in_both_eras() {
    for protocol in ["2026-07-28", "2025-11-25"] {
        run(&format!("call ask --demo --protocol {protocol}"))
            .exits(0)
            .prints(r#"{"action":"decline"}"#)
            .says("declined: lab asked");
    }
}

#[test]
fn the_wire_file_is_private_exact_and_masked() {
    let home = Home::new();
    home.run(
        "call lab/form.order customer.email=a@b.example lines[0].item=x api_key=hunter2hunter2 --wire w.jsonl --demo",
    )
    .exits(0);
    let file = home.read("w.jsonl");
    let frames: Vec<serde_json::Value> = file.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let [.., request, answer] = &frames[..] else { panic!("{file}") };
    assert_eq!(
        (&request["direction"], &answer["direction"], &request["exchange"]),
        (&json!("sent"), &json!("received"), &answer["exchange"])
    );
    assert!(request["text"].as_str().unwrap().contains(r#""api_key":"••••••""#) && !file.contains("hunter2"));
    assert_eq!(home.path().join("w.jsonl").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_closed_pipe_ends_the_program_quietly() {
    let home = Home::new();
    let mut child = home
        .command(words("tools --json --demo -s helpdesk"))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    assert_eq!(Run::from(child.wait_with_output().unwrap()).exits(0).stderr, "");
}
