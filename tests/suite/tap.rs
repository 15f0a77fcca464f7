//! `tap`: that neither side can tell, what it records, and recordings in the TUI.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Output, Stdio};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::script::{ECHO, server};
use crate::support::terminal::{SMALL, Tui, UP, WIDE, ctrl};
use crate::support::{DATA, Home, words};

fn start(home: &Home, line: &str) -> Child {
    home.command(words(&format!("tap {line}")))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn feed(mut tap: Child, chunks: Vec<Vec<u8>>) -> Output {
    let mut stdin = tap.stdin.take().unwrap();
    std::thread::spawn(move || chunks.iter().try_for_each(|chunk| stdin.write_all(chunk)));
    tap.wait_with_output().unwrap()
}

fn ask(tap: &mut Child, id: u8, method: &str, params: serde_json::Value) {
    writeln!(
        tap.stdin.as_mut().unwrap(),
        "{}",
        json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
    )
    .unwrap();
    assert!(BufReader::new(tap.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap() > 0);
}

fn chunks() -> impl Strategy<Value = Vec<Vec<u8>>> {
    let call =
        br#"{"jsonrpc":"2.0", "id":1,"method":"tools/call","params":{"name":"t","arguments":{"token":"abcdefgh"}}}"#;
    let pieces =
        [&call[..], br#"{"id":1,"result":{"content":[1.10]}}"#, b"\n", b"\r\n", b"\xef\xbb\xbf", b"\x1b[31m\0"];
    let chunk = prop_oneof![
        4 => prop::sample::select(pieces.map(<[u8]>::to_vec).to_vec()),
        4 => prop::collection::vec(any::<u8>(), 0..200),
        1 => (any::<u8>(), 60_000..200_000usize).prop_map(|(byte, length)| vec![byte; length]),
    ];
    prop::collection::vec(chunk, 0..12)
}

proptest! {
    #![proptest_config(Config { cases: 32, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_byte_and_the_exit_status_pass_unchanged(input in chunks(), output in chunks(), errors in chunks(), code: u8) {
        let (home, output, errors) = (Home::new(), output.concat(), errors.concat());
        home.write("output", &output);
        home.write("errors", &errors);
        let tap = start(&home, &format!("-- sh -c 'tee arrived; cat errors >&2; cat output; exit {code}'"));
        let ended = feed(tap, input.clone());
        prop_assert!(std::fs::read(home.path().join("arrived")).unwrap() == input.concat());
        prop_assert!(ended.stdout == [input.concat(), output].concat());
        prop_assert!(ended.stderr == errors);
        prop_assert_eq!(ended.status.code(), Some(code.into()));
    }
}

#[test]
fn signals_and_closed_pipes_pass_too() {
    let home = Home::new();
    assert_eq!(feed(start(&home, "-- sh -c 'kill -USR1 $$'"), Vec::new()).status.signal(), Some(Signal::USR1.as_raw()));

    let mut tap = start(&home, r#"-- sh -c 'trap "exit 7" TERM; exec >&-; while :; do sleep 0.05; done'"#);
    assert_eq!(std::io::read_to_string(tap.stdout.take().unwrap()).unwrap(), "");
    kill_process(Pid::from_child(&tap), Signal::TERM).unwrap();
    assert_eq!(tap.wait().unwrap().code(), Some(7));
    let mut tap = start(&home, "-- sh -c '(until [ -e go ]; do sleep 0.05; done; echo late) & echo early; exit 3'");
    assert_eq!(tap.wait().unwrap().code(), Some(3));
    home.write("go", "");
    assert_eq!(std::io::read_to_string(tap.stdout.take().unwrap()).unwrap(), "early\nlate\n");
    home.run("tap -- ./missing").exits(3).says("Could not start");
    home.run("tap --demo").exits(2);
}

#[test]
fn a_broken_store_or_config_does_not_stop_the_server() {
    let home = Home::new();
    home.write(DATA, "a file where the folder should be");
    home.write("mcp-loupe.toml", "[oops confirm");
    let ended = feed(start(&home, "-- cat"), vec![b"hello".into()]);
    assert_eq!((&*ended.stdout, ended.status.code()), (&b"hello"[..], Some(0)));
    assert!(String::from_utf8_lossy(&ended.stderr).contains("recording is incomplete"));
}

#[test]
fn calls_are_stored_without_credentials_and_can_be_replayed() {
    let home = Home::new();
    let list =
        r#"*tools/list*) answer '{"tools":[{"name":"t","inputSchema":{"properties":{"pin":{"writeOnly":true}}}}]}';;"#;
    let flags =
        server(&home, "", &format!("{list}\n{}", ECHO.replace("answer", r#"echo "$line $API_KEY" >&2; answer"#)));
    let mut tap = start(&home, &format!("--wire saved.jsonl -e API_KEY=env-secret-1 {flags}"));
    ask(&mut tap, 1, "tools/list", json!({}));
    ask(&mut tap, 2, "tools/call", json!({"name": "t", "arguments": {"pin": "pin-secret-2", "n": 1}}));
    assert!(feed(tap, Vec::new()).status.success());
    assert!(home.stores(r#"\"n\":1"#) && !home.stores("-secret-"));
    assert!(home.read("saved.jsonl").contains(r#""kind":"stderr""#) && !home.read("saved.jsonl").contains("-secret-"));

    let call = &home.run("history --json").json()[0];
    assert_eq!((&call["via"], &call["status"], &call["arguments"]["n"]), (&json!("tap"), &json!("ok"), &json!(1)));
    home.run_with("replay 1 pin=again --path params.arguments.n", &[("API_KEY", "x")]).prints("1");
    home.run("history clear").exits(0);
    assert!(!home.stores("tools/call"));
}

#[test]
fn a_running_tui_shows_a_tap_and_reopens_its_call() {
    let home = Home::new();
    let flags = server(&home, "", ECHO);
    let mut early = start(&home, "--name early -- sh server.sh x");
    ask(&mut early, 1, "ping", json!({}));
    let mut tui = Tui::start(&home, WIDE, "");
    tui.sees("→ ping tap:early");

    let mut tap = start(&home, flags);
    ask(&mut tap, 1, "tools/call", json!({"name": "t", "arguments": {"city": "Oslo"}}));
    tui.sees("tools/call t tap:server ✓")
        .sees("A tap of server is running")
        .press("5f")
        .sees("Start server?")
        .press("y")
        .sees(r#"city any JSON "Oslo""#);
    tui.press(&ctrl('s')).sees("Result t ").sees(r#"city: "Oslo""#);
    tui.press("\x1bh").sees("#2 ✓ t").press(UP).sees("· tap");
    assert!([early, tap].into_iter().all(|tap| feed(tap, Vec::new()).status.success()));
}

#[test]
fn a_saved_wire_file_opens_in_the_same_view() {
    let home = Home::new();
    home.run("call sum a=2 b=3 --wire saved.jsonl --demo -s lab --no-history").exits(0);
    home.write("saved.jsonl", format!("\u{feff}{}{{\"cut", home.read("saved.jsonl").replace('\n', "\r\n")));
    let mut tui = Tui::start(&home, SMALL, "--open saved.jsonl --demo -s lab");
    tui.sees("skipped 1 damaged line").press("/file: sum a\r").sees("tools/call sum file:lab ✓");
    tui.press("f").sees("3 sum").press("\r").sees("2 + 3 = 5");
    home.write("other.txt", "words");
    Tui::start(&home, WIDE, "--open other.txt").sees("it holds no line as --wire and tap write them");
}
