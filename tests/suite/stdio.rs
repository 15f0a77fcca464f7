//! Stdio servers that are odd, broken or gone.

use rustix::process::{Pid, Signal, kill_process};

use crate::support::script::{methods, server};
use crate::support::{Home, Run, is_running, run, wait_until, words};

const DISCOVERED: &str = r#"answer '{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}'"#;

fn against(cases: &str, command: &str) -> (Run, Home) {
    let home = Home::new();
    (home.run(&format!("{command} {}", server(&home, "", cases))), home)
}

#[test]
fn a_command_that_cannot_start_is_explained() {
    run("tools -- no-such-command-here").exits(3).says("Could not start no-such-command-here").says("PATH");
    run("tools -- 'sh server.sh'").exits(3).says("separate words");
    run("tools --cwd missing -- sh").exits(3).says("missing is not a folder");
}

#[test]
fn a_server_that_dies_at_start_leaves_its_status_and_last_words() {
    let died = run(r#"tools -- sh -c 'printf "\033[31mno API key\033[0m" >&2; exit 7'"#);
    assert!(!died.exits(3).says("exited with 7").says("│ no API key").stderr.contains('\x1b'));
}

#[test]
fn arguments_and_environment_arrive_whole() {
    let home = Home::new();
    server(&home, "", r#"*tools/call*) say "$1|$GREETING|${HOME:+inherited}";;"#);
    home.run("call t -e 'GREETING=a=b c' -- sh server.sh 'two words; $x'").prints("two words; $x|a=b c|inherited");
}

#[test]
fn an_older_server_gets_the_handshake_however_it_takes_the_probe() {
    let without_id = r#"echo '{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"no"}}'"#;
    let only_older = r#"refuse '{"code":-32022,"message":"no","data":{"supported":["2025-06-18"]}}'"#;
    for reaction in
        [":", "exit 1", "answer '{}'", "refuse '{\"code\":-32602,\"message\":\"no\"}'", without_id, only_older]
    {
        let (called, home) = against(&format!("*server/discover*) {reaction};;"), "call t --connect-timeout 4");
        called.exits(0).prints("done");
        assert_eq!(
            methods(&home),
            ["server/discover", "initialize", "notifications/initialized", "tools/list", "tools/call"],
            "{reaction}"
        );
    }
}

#[test]
fn a_modern_server_gets_no_handshake_and_meta_on_every_request() {
    let (called, home) = against(&format!("*server/discover*) {DISCOVERED};;"), "call t");
    called.exits(0).prints("done");
    assert_eq!(methods(&home), ["server/discover", "tools/list", "tools/call"]);
    assert_eq!(home.read("received").matches(r#""io.modelcontextprotocol/protocolVersion":"2026-07-28""#).count(), 3);
}

#[test]
fn a_slow_modern_starter_is_probed_again() {
    let cases = format!(
        r#"*server/discover*) [ "$up" ] && {DISCOVERED};;
           *'"initialize"'*) up=1; refuse '{{"code":-32022,"message":"no","data":{{"supported":["2026-07-28"]}}}}';;"#
    );
    against(&cases, "call t --connect-timeout 4").0.exits(0).prints("done");
}

#[test]
fn a_pin_skips_the_probe_and_an_unknown_revision_is_refused() {
    let (called, home) = against("", "call t --protocol 2024-11-05");
    called.exits(0).says("chose revision 2025-06-18");
    assert!(
        home.read("received")
            .starts_with(r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2024-11-05""#)
    );
    against(r#"*'"initialize"'*) answer '{"protocolVersion":"1999-01-01"}';;"#, "tools")
        .0
        .exits(3)
        .says("offers 1999-01-01");
}

#[test]
fn paging_follows_an_empty_cursor_and_stops_at_a_loop() {
    let cases = r#"*'"cursor":""'*) answer "{\"tools\":[$(tool b)],\"nextCursor\":\"x\"}";;
                   *'"cursor":"x"'*) answer "{\"tools\":[$(tool c)],\"nextCursor\":\"x\"}";;
                   *tools/list*) answer "{\"tools\":[$(tool a)],\"nextCursor\":\"\"}";;"#;
    against(cases, "tools").0.exits(0).prints("a\nb\nc").says(r#"The cursor "x" came twice"#);
}

#[test]
fn one_bad_tool_hides_no_other() {
    let home = Home::new();
    let deep = format!("{}1{}", r#"{"a":"#.repeat(50_000), "}".repeat(50_000));
    let entries = format!(
        r#"7,{{"name":5}},{{"name":"loose","inputSchema":true,"description":[]}},{{"name":"deep","inputSchema":{deep}}},{{"name":"t","inputSchema":{{}}}},{{"name":"t"}}"#
    );
    home.write("list", format!(r#"{{"tools":[{entries}]}}"#));
    let command = server(&home, "", r#"*tools/list*) answer "$(cat list)";;"#);
    home.run(&format!("tools {command}")).exits(0).prints("loose\ndeep\nt").says("Entry 2").says("t is listed twice");
    home.run(&format!("call deep a=1 {command}")).exits(0).prints("done");
    assert!(home.run(&format!("describe deep {command}")).exits(0).stdout.contains("the schema cannot be read"));
}

#[test]
fn junk_floods_and_bad_bytes_are_survived() {
    let home = Home::new();
    let flood = r#"echo Starting up; echo '{"level":"info"}'; echo 42; yes noise | head -n 50000 >&2"#;
    let command = server(&home, flood, r#"*tools/call*) printf '\377\n'; say "$(printf 'caf\351')";;"#);
    let called = home.run(&format!("call t --wire w {command}"));
    called.exits(0).prints("caf\u{fffd}").says("not JSON (2 times)").says("not JSON-RPC").says("not valid UTF-8");
    assert!(home.read("w").contains(r#""base64":"/w==","flag":"Output that is not JSON""#));
}

#[test]
fn a_damaged_answer_ends_the_call_unless_a_sound_one_follows() {
    let broken = r#"printf 'sending {"jsonrpc":"2.0","id":%s,"result":{"cont\n' $id"#;
    against(&format!("*tools/call*) {broken};;"), "call t").0.exits(3).says("The answer is not valid JSON");
    against(&format!("*tools/call*) {broken}; say sound;;"), "call t").0.exits(0).prints("sound");
}

#[test]
fn a_batch_and_a_last_line_without_newline_are_read() {
    let answer = r#"{"jsonrpc":"2.0","id":%s,"result":{"content":[],"structuredContent":null}}"#;
    against(&format!("*tools/call*) printf '[{answer}]\\r\\n' $id;;"), "call t")
        .0
        .exits(0)
        .prints("null")
        .says("A batch");
    against(&format!("*tools/call*) printf '{answer}' $id; exit;;"), "call t").0.exits(0).prints("null");
}

#[test]
fn a_message_past_the_limit_is_refused() {
    against("*tools/call*) head -c 270000000 /dev/zero;;", "call t").0.exits(3).says("over 256 MiB");
}

#[test]
fn every_request_of_the_server_is_answered() {
    let cases = r#"*tools/call*) call=$id; echo '{"jsonrpc":"2.0","id":"p","method":"ping"}'; echo '{"jsonrpc":"2.0","id":4,"method":"odd"}';;
                   *'"error"'*) id=$call; say done;;"#;
    let (called, home) = against(cases, "call t");
    called.exits(0);
    assert!(home.read("received").contains(
        "{\"jsonrpc\":\"2.0\",\"id\":\"p\",\"result\":{}}\n{\"jsonrpc\":\"2.0\",\"id\":4,\"error\":{\"code\":-32601"
    ));
}

#[test]
fn input_rounds_return_the_state_and_have_an_end() {
    let cases = format!(
        r#"*server/discover*) {DISCOVERED};; *tools/call*) answer '{{"resultType":"input_required","requestState":"s\u0031"}}';;"#
    );
    let (called, home) = against(&cases, "call t");
    called.exits(3).says("after 10 rounds");
    assert_eq!(home.read("received").matches(r#""arguments":{},"requestState":"s\u0031","_meta""#).count(), 10);
}

#[test]
fn a_timeout_cancels_the_call_and_never_repeats_it() {
    let home = Home::new();
    home.run(&format!("call t --timeout 0.2 {}", server(&home, "trap '' TERM", "*tools/call*) ;;"))).exits(3);
    assert_eq!(methods(&home)[4..], ["tools/call", "notifications/cancelled"]);
    assert!(home.read("received").contains(r#""requestId":4"#));
}

#[test]
fn nothing_is_sent_for_a_dry_run_or_a_refusal() {
    for command in ["call t --dry-run", "call t a={"] {
        assert_eq!(methods(&against("", command).1).last().unwrap(), "tools/list");
    }
}

#[test]
fn a_signal_cancels_the_call_and_ends_even_a_stubborn_grandchild() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143), (Signal::HUP, 129)] {
        let home = Home::new();
        let command = server(&home, "trap '' TERM; sleep 600 & echo $! > grandchild", "*tools/call*) ;;");
        let mut child = home.command(words(&format!("call t {command}"))).spawn().unwrap();
        home.wait_for_file("received", "tools/call");
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(code));
        assert_eq!(methods(&home).last().unwrap(), "notifications/cancelled");
        wait_until(|| !is_running(&home.read("grandchild")), || "the grandchild to end".into());
    }
}

#[test]
fn a_credential_in_the_environment_stays_out_of_errors() {
    let died = run(r#"tools -e API_TOKEN=tok-123456 -- sh -c 'echo "bad token $API_TOKEN" >&2; exit 1'"#);
    assert!(!died.exits(3).says("bad token ••••••").stderr.contains("tok-123456"));
}

#[test]
fn a_malformed_result_never_passes_quietly_for_success() {
    let answered = |result: &str| against(&format!("*tools/call*) answer '{result}';;"), "call t").0;
    answered("null").exits(3).says("must be an object");
    answered(r#"{"content":[],"isError":"true"}"#).exits(1);
    answered(r#"{"value":3}"#).exits(0).says("has no content list");
}

#[test]
fn a_password_in_a_url_stays_out_of_errors() {
    run(r#"tools -e DB=postgres://u:pgsecret99@db/x -- sh -c 'echo "$DB" >&2; exit 1'"#).exits(3).says("u:••••••@db");
    run("tools --url htp://u:pgsecret99@db/x").exits(2).says("htp://u:••••••@db/x is not an http");
}
