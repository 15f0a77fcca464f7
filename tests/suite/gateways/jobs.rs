//! A run behind meta-tools: it happens once, and its result never looks more current than it is.

use serde_json::json;

use super::meta_tools::{Gateway, State, data};
use crate::support::client::Serving;
use crate::support::terminal::{SMALL, Tui, WIDE, ctrl};
use crate::support::{DATA, Home, files, run, wait_until, words};

fn unfinished(home: &Home) -> usize {
    files(&home.path().join(DATA).join("journal")).len()
}

#[test]
fn a_connection_that_drops_after_a_run_was_accepted_leaves_exactly_one_job() {
    for flags in ["", "--no-history"] {
        let (gateway, home) = Gateway::start(State { drops_runs: true, ..State::default() });
        let call = format!("call fresh.read port=1 {flags}");
        home.run(&call).exits(3).says("uses the same key");
        home.run(&call).exits(3);
        gateway.state.lock().drops_runs = false;
        home.run(&call).exits(0).says("resumed from");
        assert_eq!((gateway.jobs(), gateway.calls_of("run_tool").len(), unfinished(&home)), (1, 3, 0));
        // Its end has been seen, so the same call is now another run.
        home.run(&call).exits(0);
        assert_eq!(gateway.jobs(), 2);
    }
}

#[test]
fn after_a_timeout_or_a_kill_the_original_job_is_fetched() {
    let (gateway, home) = Gateway::start(State { is_pending: true, ..State::default() });
    let mut killed = home.command(words("call fresh.read port=1")).stderr(std::process::Stdio::null()).spawn().unwrap();
    wait_until(|| !gateway.calls_of("get_job").is_empty(), || "a poll".into());
    killed.kill().and_then(|()| killed.wait()).unwrap();
    home.run("call fresh.read port=1 --timeout 2").exits(3).says("job-0 is pending").says("fetches that job");
    home.run("history clear").exits(0);
    gateway.state.lock().is_pending = false;
    home.run(r#"call fresh.read --args '{"port": 1}'"#).exits(0).says("job-0");
    assert_eq!((gateway.jobs(), gateway.calls_of("run_tool").len()), (1, 1));
}

#[test]
fn only_other_input_or_a_run_as_new_gets_a_new_key() {
    let (gateway, home) = Gateway::start(State { drops_runs: true, ..State::default() });
    for (command, jobs) in [
        ("call fresh.read port=1", 1),
        ("replay last", 1),
        ("call fresh.read port=1 _mode=live", 1),
        ("call fresh.read port=2", 2),
        ("call fresh.read port=1 --new", 3),
        ("call fresh.read port=1", 3),
    ] {
        home.run(command).exits(3);
        assert_eq!(gateway.jobs(), jobs, "{command}");
    }
}

#[test]
fn a_run_whose_key_cannot_be_written_down_is_refused() {
    let (gateway, home) = Gateway::start(State::default());
    home.write(&format!("{DATA}/journal"), "a file in the folder's place");
    home.run("call fresh.read").exits(2).says("journal cannot be kept");
    assert!(gateway.calls_of("run_tool").is_empty());
}

#[test]
fn a_cached_or_stale_result_says_so_wherever_it_goes() {
    let (_gateway, home) = Gateway::start(State::default());
    let fresh = home.run("call fresh.read");
    for fact in [
        "days before this call",
        "snapshot: partial",
        "warnings: W_LATE",
        "connector: sha256:c0",
        "contract: sha256:d1",
    ] {
        assert!(!fresh.exits(0).says(fact).stderr.contains("warning:"));
    }
    assert!(home.run("call cached.read").says("warning: cached").stdout.starts_with("CACHED"));
    home.run("call stale.read --path result").says("warning: stale");
    assert!(home.run("history show last").stdout.contains("STALE"));
    assert_eq!(home.run("history --json").json()[0]["status"], "not-current");
    assert!(home.run("call failing.read").exits(1).stdout.starts_with("The job failed: connector_down"));
    let served = Serving::connect(&home, "", false).call("stale.read");
    let lead = served["result"]["content"][0]["text"].as_str().unwrap();
    assert!(lead.starts_with("STALE") && lead.contains("2020-01-01") && lead.contains("W_LATE"), "{lead}");
    assert_eq!(home.run("call cached.read _mode=live").json()["result"]["asked"], json!({}));
}

#[test]
fn on_screen_a_job_is_watched_resumed_and_run_as_new() {
    let (gateway, home) = Gateway::start(State { is_pending: true, ..State::default() });
    let mut tui = Tui::start(&home, WIDE, "");
    tui.open("stale.read").press("\r").sees("job job-0 is pending");
    drop(tui);
    let mut tui = Tui::start(&home, WIDE, "");
    tui.open("stale.read").press("\r").sees("job job-0 is pending").press(&ctrl('c')).sees("stopped waiting");
    tui.press(&ctrl('o')).sees("as new").press("N").sees("job job-1 is pending");
    gateway.state.lock().is_pending = false;
    tui.sees("STALE").sees("W_LATE");
    assert!(!tui.text().lines().any(|row| row.contains("Result") && row.contains('✓')), "{}", tui.text());
    assert_eq!(gateway.jobs(), 2);
}

#[test]
fn the_demo_has_a_pending_job_and_a_stale_result() {
    run("call link.test --force --demo").exits(0).says("is pending").says("freshness: fresh");
    let home = Home::new();
    Tui::demo(&home, SMALL).open("rack.inventory").press("\r").sees("STALE");
}

#[test]
fn neither_a_failed_poll_nor_an_envelope_that_says_ok_ends_a_job() {
    let mut limited = data(json!({"status": "error", "error": "rate limited"}));
    limited["isError"] = true.into();
    let wrapped = data(json!({"status": "ok", "job": {"job_id": "job-0", "state": "pending"}}));
    let ended = data(json!({"job_id": "job-0", "status": "completed", "error": {"code": "SSH_TIMEOUT"}}));
    let (gateway, home) =
        Gateway::start(State { is_pending: true, polls: vec![limited, wrapped, ended], ..State::default() });
    home.run("call fresh.read port=9").exits(1).says("keeps it");
    assert!(
        home.run(r#"call fresh.read --force --args '{"port":9.0}'"#).exits(1).stdout.contains("failed: SSH_TIMEOUT")
    );
    assert_eq!((gateway.jobs(), unfinished(&home)), (1, 0));
}

#[test]
fn a_run_is_not_resumed_for_another_workspace_and_says_if_it_had_another_mode() {
    let (gateway, home) = Gateway::start(State { drops_runs: true, ..State::default() });
    let call = format!("call fresh.read --kind convergesense --url {}", gateway.mock.url);
    home.run(&format!("{call} -H 'X-Workspace: a' -H 'Authorization: Bearer one'")).exits(3);
    gateway.state.lock().drops_runs = false;
    home.run(&format!("{call} -H 'X-Workspace: b'")).exits(0).says("job-1");
    let resumed = home.run(&format!("{call} _mode=live -H 'X-Workspace: a' -H 'Authorization: Bearer two'"));
    assert!(resumed.says("job-0").stdout.starts_with("EARLIER RUN: this is the result of the policy run"));
}
