//! `serve`, as its clients see it.

use serde_json::{Value, json};

use crate::support::client::{Serving, modern_meta};
use crate::support::script::{methods, shop, shop_entry};
use crate::support::terminal::{Tui, WIDE, ctrl};
use crate::support::{Home, LOUPE, USER_FILE};

fn text(answer: &Value) -> &str {
    answer["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{answer}"))
}

fn append(home: &Home, more: &str) {
    home.write(USER_FILE, home.read(USER_FILE) + more);
}

#[test]
fn unknown_members_and_exact_numbers_pass_both_ways_in_both_eras() {
    for is_modern in [false, true] {
        let home = shop(
            r#"*tools/list*) answer '{"tools":[{"name":"t","x-cost":1.10,"inputSchema":{"type":"object"},"_meta":{"tags":["old"],"a":1}}]}';;
               *tools/call*) answer '{"content":[],"x-trace":12345678901234567890.10}';;"#,
        );
        home.run("vary t --rename renamed --description New --no-tags --tag new --read-only true").exits(0);
        let mut client = Serving::connect(&home, "", is_modern);
        let tool = &client.ask("tools/list", json!({}))["result"]["tools"][0];
        assert_eq!((&tool["name"], &tool["description"]), (&json!("renamed"), &json!("New")));
        assert_eq!(
            (&tool["annotations"], &tool["_meta"]),
            (&json!({"readOnlyHint": true}), &json!({"tags": ["new"], "a": 1}))
        );
        client.gets(r#""x-cost":1.10,"#);
        let answer = client.ask(
            "tools/call",
            json!({"name": "renamed", "arguments": {"n": 1}, "x-more": 2, "_meta": {"trace": "t1"}}),
        );
        assert_eq!(answer["result"]["resultType"].is_string(), is_modern);
        client.gets(r#""x-trace":12345678901234567890.10"#);
        let sent: Value = serde_json::from_str(home.read("received").lines().last().unwrap()).unwrap();
        let passed = ["/name", "/arguments/n", "/x-more", "/_meta/trace"].map(|at| sent["params"].pointer(at).cloned());
        assert_eq!(json!(passed), json!(["t", 1, 2, "t1"]));
    }
}

#[test]
fn a_tool_outside_the_toolset_cannot_be_called_by_any_name() {
    let home = shop("");
    home.run("toolsets add safe find_order").exits(0);
    let mut client = Serving::connect(&home, "--toolset safe", false);
    assert_eq!(client.names(), ["find_order"]);
    for name in ["refund", "shop/refund", "shop_refund", "tools:externalmcp:shop:refund"] {
        assert_eq!(client.call(name)["error"]["code"], -32602);
    }
    home.run("toolsets remove safe").exits(0);
    client.gets("list_changed");
    assert!(client.names().is_empty());
    assert!(!methods(&home).contains(&"tools/call".into()));
}

#[test]
fn clashing_names_get_a_prefix_and_a_dead_server_takes_no_other_down() {
    let home = shop(r#"*tools/call*refund*) exit 1;;"#);
    append(&home, &(shop_entry(&home, "depot") + "[servers.gone]\ncommand = './missing'\n"));
    home.run("vary depot/refund --rename send_back").exits(0);
    let mut client = Serving::connect(&home, "", true);
    assert_eq!(client.names(), ["shop_find_order", "refund", "depot_find_order", "send_back"]);
    client.says("gone");
    assert_eq!(client.call("refund")["result"]["isError"], true);
    assert_eq!(text(&client.call("depot_find_order")), "done");
    assert_eq!(text(&client.call("shop_find_order")), "done");
    assert_eq!(home.read("received").matches(r#""name":"refund""#).count(), 1);
}

#[test]
fn progress_comes_back_and_a_cancellation_goes_on() {
    let home = shop(
        r#"*tools/call*) echo '{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":'$id',"progress":1,"total":2}}';;"#,
    );
    let mut client = Serving::connect(&home, "", false);
    let id = client.send("tools/call", json!({"name": "refund", "_meta": {"progressToken": "mine"}}));
    client.gets(r#""progressToken":"mine","progress":1,"total":2"#);
    client.write(
        &json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}).to_string(),
    );
    home.wait_for_file("received", "notifications/cancelled");
}

#[test]
fn a_confirmation_is_good_once_and_for_its_own_arguments() {
    let home = shop("");
    home.run("vary refund --confirm always --confirm-prompt 'Really?'").exits(0);
    assert!(text(&Serving::connect(&home, "", false).call("refund")).contains("does not support elicitation"));

    let mut client = Serving::connect(&home, "", true);
    let asked = client.ask("tools/call", json!({"name": "refund", "arguments": {"sum": 1}}))["result"].clone();
    assert!(asked["inputRequests"]["question"]["params"]["message"].as_str().unwrap().starts_with("Really?"));
    let agreed = |sum: u32| {
        let replies = json!({"question": {"action": "accept"}});
        json!({"name": "refund", "arguments": {"sum": sum}, "requestState": asked["requestState"], "inputResponses": replies})
    };
    assert_eq!(client.ask("tools/call", agreed(900))["result"]["resultType"], "input_required");
    assert_eq!(text(&client.ask("tools/call", agreed(1))), "done");
    assert_eq!(client.ask("tools/call", agreed(1))["result"]["resultType"], "input_required");
    assert_eq!(home.read("received").matches("tools/call").count(), 1);
}

#[test]
fn saving_in_the_tui_reaches_a_connected_client() {
    let home = shop("");
    let mut client = Serving::connect(&home, "", false);
    assert_eq!(client.names(), ["find_order", "refund"]);
    Tui::start(&home, WIDE, "").sees("3 find_order").press("vlook_up").press(&ctrl('s')).sees("Saved 1 variation");
    client.gets("notifications/tools/list_changed");
    assert_eq!(client.names(), ["look_up", "refund"]);
}

#[test]
fn bad_messages_are_refused_and_the_next_is_answered() {
    let mut client = Serving::connect(&shop(""), "", false);
    for (line, refusal) in [("{oops", "-32700"), ("[]", "Not a JSON-RPC message"), ("[[]]", "cannot be in a batch")] {
        client.write(line);
        client.gets(refusal);
    }
    assert_eq!(client.ask("prompts/list", json!({}))["error"]["code"], -32601);
    assert_eq!(client.ask("ping", json!({}))["result"], json!({}));
}

#[test]
fn http_checks_host_origin_and_token_and_filters_by_tag() {
    let home = shop("");
    home.run("vary refund --tag money").exits(0);
    let serving = Serving::start(&home, "--http 0", &[("MCP_LOUPE_TOKEN", "sesame")]);
    let list = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": {"_meta": modern_meta()}});
    let post = |path, more: &[&str]| {
        serving.post(path, &[&["MCP-Protocol-Version: 2026-07-28", "Mcp-Method: tools/list"], more].concat(), &list)
    };
    let token = "Authorization: Bearer sesame";
    for (headers, status) in [
        (&[token][..], 200),
        (&[], 401),
        (&["Authorization: Bearer sesam"], 401),
        (&[token, "Host: rebound.example"], 403),
        (&[token, "Origin: https://site.example"], 403),
        (&[token, "Origin: null"], 403),
        (&[token, "Origin: http://localhost:6274"], 200),
    ] {
        let answer = post("/mcp", headers);
        assert!(
            answer.starts_with(&format!("HTTP/1.1 {status}")) && answer.contains("find_order") == (status == 200),
            "{headers:?}: {answer}"
        );
    }
    let tagged = post("/mcp?tags=other,money", &[token]);
    assert!(tagged.contains("refund") && !tagged.contains("find_order"), "{tagged}");
    home.run("serve --http 0.0.0.0:0").exits(2).says("MCP_LOUPE_TOKEN");
}

#[test]
fn it_never_starts_itself() {
    let home = shop("");
    let file = home.path().join(USER_FILE).display().to_string();
    append(&home, &format!("[servers.me]\ncommand = '{LOUPE}'\nargs = ['serve', '-c', '{file}']\n"));
    append(&home, &format!("[servers.wrapped]\ncommand = 'sh'\nargs = ['-c', 'exec {LOUPE} serve -c {file}']\n"));
    let mut client = Serving::connect(&home, &format!("-c {file}"), false);
    assert_eq!(client.names(), ["find_order", "refund"]);
    client.says("me is left out");
    client.says("serve was started by itself");
}

#[test]
fn a_batch_is_answered_as_one() {
    let home = shop("");
    let mut client = Serving::connect(&home, "", false);
    let call = |id: u32| json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": "refund"}});
    client.write(&json!([call(1), {"jsonrpc": "2.0", "method": "notifications/other"}, call(2)]).to_string());
    let answers: Vec<Value> = serde_json::from_str(&client.gets("done")).unwrap();
    assert_eq!(answers.iter().map(text).collect::<Vec<_>>(), ["done", "done"]);
}

#[test]
fn a_served_name_stays_when_a_namesake_arrives() {
    let home = shop("");
    let mut client = Serving::connect(&home, "", false);
    assert_eq!(client.names(), ["find_order", "refund"]);
    append(&home, &shop_entry(&home, "depot"));
    client.gets("list_changed");
    assert_eq!(client.names(), ["find_order", "refund", "depot_find_order", "depot_refund"]);
}

#[test]
fn a_confirmation_outlasts_its_file_and_a_broken_file_stops_the_start() {
    let home = shop("");
    home.run("vary refund --confirm always").exits(0);
    let (flags, good) = ("--name shop -- sh server.sh", home.read(USER_FILE));
    let mut client = Serving::connect(&home, flags, false);
    client.names();
    std::fs::remove_file(home.path().join(USER_FILE)).unwrap();
    client.says("is gone or empty");
    assert!(text(&client.call("refund")).contains("needs the user's confirmation"));
    home.write(USER_FILE, good + "[broken");
    home.run(&format!("serve {flags}")).exits(2).says("config.toml");
}

#[test]
fn a_tool_withdrawn_during_its_confirmation_is_not_called() {
    let home = shop("");
    home.run("vary refund --confirm always").exits(0);
    home.run("toolsets add money refund").exits(0);
    let mut client = Serving::start(&home, "--toolset money", &[]);
    client.ask("initialize", json!({"protocolVersion": "2025-11-25", "capabilities": {"elicitation": {}}}));
    client.send("tools/call", json!({"name": "refund"}));
    let question: Value = serde_json::from_str(&client.gets("elicitation/create")).unwrap();
    home.run("toolsets remove money").exits(0);
    client.says("There is no toolset money");
    client.write(&json!({"jsonrpc": "2.0", "id": question["id"], "result": {"action": "accept"}}).to_string());
    client.gets("no longer offered");
    assert!(!methods(&home).contains(&"tools/call".into()));
}

#[test]
fn a_session_refuses_an_unknown_version() {
    let home = shop("");
    let serving = Serving::start(&home, "--http 0", &[]);
    let request = |method: &str| json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": {}});
    let greeting = serving.post("/mcp", &[], &request("initialize"));
    let session = greeting.lines().find(|line| line.starts_with("mcp-session-id")).unwrap();
    for (version, status) in [("2025-11-25", "200"), ("1999-01-01", "400")] {
        let answer = serving.post("/mcp", &[session, &format!("MCP-Protocol-Version: {version}")], &request("ping"));
        assert_eq!(answer.split(' ').nth(1), Some(status));
    }
}
