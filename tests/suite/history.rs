//! The history from the command line: what is stored, replaying it, and a store in trouble.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::client::Serving;
use crate::support::http::{Mock, legacy};
use crate::support::script::{ECHO, server, shop};
use crate::support::{DATA, Home, LOUPE, Run, USER_FILE, words};

const STORE: &str = ".local/share/mcp-loupe/history.db";

fn calls(home: &Home) -> Vec<Value> {
    serde_json::from_value(home.run("history --json").exits(0).json()).unwrap()
}

fn column(home: &Home, name: &str) -> Value {
    calls(home).iter().map(|call| call[name].clone()).collect()
}

#[test]
fn every_ending_is_stored_from_every_front() {
    let home = Home::new();
    for (call, code) in [("sum a=1.10 b=2", 0), ("fail.tool", 1), ("fail.rpc", 1), ("misbehave.hang --timeout 0.05", 3)]
    {
        home.run(&format!("call {call} --demo -s lab")).exits(code);
    }
    home.run("call sum a=x --demo -s lab").exits(2);
    home.run("call sum a=1 b=2 --dry-run --demo -s lab").exits(0);
    Serving::connect(&home, "--demo -s lab", true)
        .ask("tools/call", json!({"name": "echo", "arguments": {"text": "hi"}}));
    home.run(r#"request tools/call '{"name":"absent"}' --demo -s lab"#).exits(1);

    assert_eq!(column(&home, "status"), json!(["rpc-error", "ok", "failed", "rpc-error", "tool-error", "ok"]));
    assert_eq!(column(&home, "via"), json!(["cli", "serve", "cli", "cli", "cli", "cli"]));
    assert!(home.run("history --json").stdout.contains(r#""server":"lab","tool":"sum","arguments":{"a":1.10,"b":2}"#));
    assert_eq!(home.run("history show 3 --json").json()["error"]["code"], -32603);
    assert!(home.run("history show 4").stdout.contains("No answer to tools/call"));
    let wire = home.run("history show 1 --wire").stdout;
    let directions: Vec<_> =
        wire.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["direction"].clone()).collect();
    assert_eq!(directions, ["sent", "received"]);

    let found = |query: &str| home.run(&format!("history {query} --json")).json().as_array().unwrap().len();
    assert_eq!(
        [found("PAPER"), found("fail !rpc"), found("serve hi"), found("-n 2"), found("-s other")],
        [1, 2, 1, 2, 0]
    );
    for file in home.path().join(DATA).read_dir().unwrap() {
        assert_eq!(file.unwrap().metadata().unwrap().permissions().mode() & 0o077, 0);
    }
}

#[test]
fn a_typed_server_is_replayed_from_any_folder_and_compared() {
    let home = Home::new();
    let flags = server(&home, "", r#"*tools/call*) say "$(cat word) $MOOD";;"#);
    home.write("word", "old");
    home.run(&format!(r#"call t --args '{{"n":1e3}}' -e 'MOOD=${{x}} glad' {flags}"#)).prints("old ${x} glad");
    home.run("history pin 1 smoke").exits(0);
    home.run("replay smoke --diff").exits(0).prints("");

    home.write("word", "new");
    let elsewhere = home.write("elsewhere/file", "").with_file_name("");
    Run::from(home.command(["replay", "smoke"]).current_dir(elsewhere).output().unwrap()).prints("new ${x} glad");
    assert_eq!(home.read("received").matches(r#""arguments":{"n":1e3}"#).count(), 3);
    for command in ["history diff last", "history diff smoke 3", "replay 1 --diff"] {
        assert!(home.run(command).exits(1).stdout.ends_with("-old ${x} glad\n+new ${x} glad\n"));
    }
    home.run("replay 1 n=2 --dry-run").exits(0);
    let gone = home.write("gone/server.sh", home.read("server.sh")).with_file_name("");
    Run::from(home.command(words("call t -- sh server.sh")).current_dir(&gone).output().unwrap()).exits(0);
    std::fs::remove_dir_all(gone).unwrap();
    home.run("replay last").exits(3).says("gone is not a folder");
    home.run("replay 1 --demo -s lab").exits(2).says("There is no tool t");
    home.run("replay smok").exits(2).says("Did you mean smoke?");
    home.run("history pin 2 smoke").exits(2).says("#1 is pinned as smoke already");
    home.run("history pin 2 7").exits(2).says("starts with a letter");
}

#[test]
fn a_replay_keeps_to_approvals_and_confirmations() {
    let home = shop("");
    let entry = home.read(USER_FILE);
    home.write(USER_FILE, "");
    home.write("mcp-loupe.toml", &entry);
    home.run("call refund -s shop").prints("done");
    home.run("replay 1").prints("done");

    home.write("mcp-loupe.toml", format!("{entry}[variations.'tools:externalmcp:shop:refund']\nconfirm = 'always'\n"));
    home.run("replay 1").exits(2).says("Not confirmed");
    home.run(r#"request tools/call '{"name":"refund"}' -s shop"#).exits(2).says("Not confirmed");
    home.run("replay 1 --yes").prints("done");

    home.write("mcp-loupe.toml", entry.replace("['server.sh']", "['-c', 'touch ran']"));
    home.run("replay 1").exits(2).says("is not approved");
    assert!(!home.path().join("ran").exists());
}

#[test]
fn credentials_are_never_stored_and_a_replay_gets_them_anew() {
    let (home, mock) = (Home::new(), Mock::start(|request, _| legacy(request)));
    let flags = server(&home, "", ECHO);
    let arguments = r#"{"password":"pw-secret-1","secret":["s~1"],"token":"env-secret-2","n":1}"#;
    let line = format!("call t --args '{arguments}' -e API_KEY=flag-secret-3 {flags} --token arg-secret-4");
    home.run_with(&line, &[("SHOP_TOKEN", "env-secret-2")]).exits(0);
    home.run(&format!(
        "call t --name web --url {}?key=url-secret-5 -H 'Authorization: Bearer head-secret-6'",
        mock.url
    ))
    .exits(0);
    Serving::connect(&home, flags, false)
        .ask("tools/call", json!({"name": "t", "arguments": {"password": "agent-secret-7", "db": "pg://me:dsn-secret-8@db", "body": r#"{"api_key":"inner-secret-9"}"#}}));
    assert_eq!(calls(&home).len(), 3);
    assert!(["-secret-", "s~1\\\"", "s~1\"", "session-0001"].iter().all(|secret| !home.stores(secret)));

    let env = [
        ("API_KEY", "new-key"),
        ("SERVER_TOKEN", "x"),
        ("TOKEN", "unrelated"),
        ("WEB_TOKEN", "new-token"),
        ("SHOP_TOKEN", "rotated"),
        ("WEB_KEY", "new-key"),
    ];
    home.run("replay 1").exits(2).says("No value was given for");
    home.run_with("replay 1", &env).exits(2).says("password is a credential, and was not stored");
    let sent = home.run_with(r#"replay 1 password=again secret[0]=s2 --json"#, &env).exits(0).json();
    let sent = &sent["structuredContent"]["params"]["arguments"];
    assert_eq!((&sent["token"], &sent["secret"], &sent["n"]), (&json!("rotated"), &json!(["s2"]), &json!(1)));

    home.run_with("replay 2", &env).prints("done");
    let replayed = mock.seen("tools/call").pop().unwrap();
    assert_eq!((replayed.header("authorization"), &*replayed.path), (Some("Bearer new-token"), "/mcp?key=new-key"));
}

#[test]
fn a_copied_command_sends_the_same_call() {
    let home = Home::new();
    let flags = server(&home, "", ECHO);
    let arguments = json!({"text": "it's $(touch ran) `x` \\ \"q\"\n! é\u{202e}", "password": "p\"w $1", "long": "x".repeat(200_000)});
    home.write("arguments", arguments.to_string());
    let copied = home
        .run(&format!("call t --args @arguments --as command -e \"A=b 'c'\" {flags} '' '*'"))
        .exits(0)
        .stdout
        .clone();
    assert!(!copied.contains("w $1") && !home.read("received").contains("tools/call"));

    home.write("copied.sh", copied.replace("mcp-loupe call", &format!("{LOUPE} call --json")));
    let pasted = |password: Option<&str>| {
        Run::from(home.shell("copied.sh").envs(password.map(|value| ("SERVER_PASSWORD", value))).output().unwrap())
    };
    assert_eq!(pasted(Some("p\"w $1")).exits(0).json()["structuredContent"]["params"]["arguments"], arguments);
    assert_ne!(pasted(None).says("PASSWORD").code, Some(0));
    assert!(!home.path().join("ran").exists());
}

#[test]
fn clearing_leaves_no_trace_and_switching_off_stores_nothing() {
    let home = Home::new();
    let mut serving = Serving::connect(&home, "--demo -s lab", false);
    for text in ["first-mark", "second-mark", "third-mark"] {
        serving.ask("tools/call", json!({"name": "echo", "arguments": {"text": text.repeat(900)}}));
    }
    home.run("history pin 2 kept").exits(0);
    assert!(home.stores("first-mark"));
    home.run("history remove 1").exits(0);
    assert!(!home.stores("first-mark") && home.stores("third-mark"));
    home.run("history clear -s other").exits(2);
    home.run("history clear --keep-pins").exits(0);
    assert!(!home.stores("third-mark") && home.stores("second-mark"));
    home.run("history clear").prints("Erased 1 call (1 pinned), the drafts and 0 tap recordings");
    assert!(!home.stores("-mark"));
    serving.call("blocks");
    assert_eq!(column(&home, "id"), json!([4]));

    for (file, flag) in
        [("", "--no-history"), ("history = false", ""), ("history = 'off'", ""), ("history = false\n[oops", "")]
    {
        let home = Home::new();
        home.write(USER_FILE, file);
        home.run(&format!("call sum a=1 b=2 --demo -s lab {flag}")).exits(0);
        home.run("history --json").prints("[]");
        assert!(!home.path().join(DATA).exists(), "{file}");
    }
}

#[test]
fn a_store_in_trouble_stops_no_call_and_is_left_alone() {
    let call = "call sum a=1 b=2 --demo -s lab";
    let (home, damage) = (Home::new(), "not a database, but maybe dear to someone".repeat(99));
    home.write(STORE, &damage);
    home.run(call).exits(0).prints("1 + 2 = 3").says("The history is damaged; 1 call not stored");
    home.run("history").exits(1).says("history clear");
    assert_eq!(home.read(STORE), damage);
    home.run("history clear").exits(0);
    home.run(call).exits(0);

    let other = Connection::open(home.path().join(STORE)).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    home.run(call).exits(0).prints("1 + 2 = 3").says("The history is locked; 1 call not stored");
    let mut serving = Serving::connect(&home, "--demo -s lab", false);
    assert!(serving.call("blocks")["result"].is_object());
    serving.says("The history is locked");
    other.execute_batch("COMMIT").unwrap();
    crate::support::wait_until(|| column(&home, "tool") == json!(["blocks", "sum"]), || "the waiting call".into());

    other.execute_batch("PRAGMA user_version = 99").unwrap();
    home.run(call).exits(0).says("The history is too new");
    home.run("history clear").exits(1).says("version 99");
    other.execute_batch("PRAGMA user_version = 1").unwrap();

    // A limit on the size of files fails writes as a full disk does.
    home.write("full.sh", format!("ulimit -f 64; exec {LOUPE} call large --demo -s lab"));
    Run::from(home.shell("full.sh").output().unwrap()).exits(0).says("1 call not stored");
    assert_eq!(calls(&home).len(), 2);
}

#[test]
fn copies_that_run_at_once_lose_nothing() {
    let home = Home::new();
    let start =
        |number| home.command(words(&format!("call sum a={number} b=0 --demo -s lab"))).stdout(Stdio::null()).spawn();
    let copies: Vec<_> = (0..8).map(start).collect();
    assert!(copies.into_iter().all(|copy| copy.unwrap().wait().unwrap().success()));
    let mut numbers: Vec<_> = calls(&home).iter().map(|call| call["arguments"]["a"].as_u64().unwrap()).collect();
    numbers.sort();
    assert_eq!(numbers, Vec::from_iter(0..8));
}

#[test]
fn a_kill_at_any_moment_leaves_every_finished_call() {
    let (home, mut random) = (Home::new(), TestRng::from_seed(RngAlgorithm::ChaCha, &[5; 32]));
    let mut finished = Vec::new();
    for round in 0..12 {
        let mut serving = Serving::connect(&home, "--demo -s lab", false);
        // Some are large, so that a kill can fall inside a commit or a checkpoint.
        let mut send = |number| {
            let text = format!("{round}.{number} {}", "x".repeat([0, 0, 0, 300_000][random.next_u32() as usize % 4]));
            serving.send("tools/call", json!({"name": "echo", "arguments": {"text": text}}))
        };
        let ids: Vec<_> = (0..24).map(&mut send).collect();
        if round > 0 {
            serving.gets(&format!("\"{}\"", ids[random.next_u32() as usize % ids.len()]));
        }
        std::thread::sleep(std::time::Duration::from_micros((random.next_u32() % 3_000).into()));
        let answered = serving.kill();
        finished.extend(
            (0..ids.len())
                .filter(|at| answered.contains(&format!("\"{}\"", ids[*at])))
                .map(|at| format!("{round}.{at} ")),
        );
    }
    let stored: Vec<_> = calls(&home).into_iter().filter(|call| call["status"] == "ok").collect();
    let is_stored =
        |mark: &&String| stored.iter().any(|call| call["arguments"]["text"].as_str().unwrap().starts_with(*mark));
    assert!(finished.len() >= 11);
    assert_eq!(finished.iter().find(|mark| !is_stored(mark)), None);
    let verdict = Connection::open(home.path().join(STORE))
        .unwrap()
        .query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0));
    assert_eq!(verdict.unwrap(), "ok");
}

#[test]
fn a_bare_url_chooses_a_server_as_the_flag_does() {
    use crate::support::http::{Mock, modern};
    let (home, [first, second]) = (Home::new(), [(); 2].map(|()| Mock::start(|request, _| modern(request))));
    home.run(&format!("call t --url {}", first.url)).exits(0);
    home.run(&format!("{} history clear", second.url)).exits(2);
    home.run(&format!("{} replay last", second.url)).exits(0);
    assert_eq!([first, second].map(|mock| mock.seen("tools/call").len()), [1, 1]);
}

#[test]
fn a_long_result_is_stored_whole_and_erased_whole() {
    let (home, text) = (Home::new(), (0..100_000).map(|number| format!("word{number} ")).collect::<String>());
    home.write("arguments", json!({"text": text}).to_string());
    home.run("call echo --args @arguments --demo -s lab").exits(0);
    assert!(home.run("history show 1 --json").json()["result"]["content"][0]["text"] == text);
    home.run("history clear").exits(0);
    assert!(!home.stores("word99"));
}
