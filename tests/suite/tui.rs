//! The TUI in a pseudo-terminal: browsing, results, the wire, and leaving.

use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::process::Signal;

use crate::support::http::{Mock, legacy};
use crate::support::script::{methods, server};
use crate::support::terminal::{DOWN, ESC, SMALL, Tui, WIDE, ctrl};
use crate::support::{Home, is_running, wait_until};

#[test]
fn nine_keys_show_the_answer_and_the_raw_request() {
    for size in [WIDE, SMALL] {
        let home = Home::new();
        Tui::demo(&home, size)
            .press("/sum\r2\t3\r")
            .sees("2 + 3 = 5")
            .sees(r#""method":"tools/call""#)
            .sees(r#"{"a":2,"b":3}"#);
    }
}

#[test]
fn with_no_server_the_demo_is_offered() {
    let home = Home::new();
    Tui::start(&home, SMALL, "").sees("mcp-loupe -- python server.py").press("\r").sees("incident.create");
}

#[test]
fn the_three_kinds_of_failure_look_different() {
    let home = Home::new();
    let mut tui = Tui::demo(&home, WIDE);
    tui.open("fail.tool").press("\r").sees("! tool error").sees("out of paper");
    tui.open("fail.rpc").press("\r").sees("✗ JSON-RPC error -32603").sees("retry_after: 5");
    tui.open("misbehave.damaged").press("\r").sees("⊘ damaged answer").sees("⚑ A damaged message");
    tui.open("misbehave.junk").press("\r").sees("← junk DEBUG").sees("Problems (5)");
    tui.press("\x1b5[").sees("Try: Write logs and banners to stderr.");
}

#[test]
fn a_destructive_tool_asks_first_and_a_dead_server_can_be_restarted() {
    let home = Home::new();
    let mut tui = Tui::demo(&home, WIDE);
    tui.open("misbehave.crash")
        .press("\r")
        .sees("marks this tool as destructive")
        .press("\rn")
        .loses("marks this tool");
    assert!(!tui.text().contains("tools/call misbehave"));
    tui.press("\ry").sees("✗ lab exited with 1").sees("the lab is on fire");
    tui.open("echo").press("hi\r").sees("Not sent: lab is down");
    tui.press(ESC).press("R").sees("● lab").press("\r\r").sees("Result echo").sees("✓");
}

#[test]
fn both_eras_ask_cancel_and_announce_new_tools() {
    for protocol in ["2026-07-28", "2025-11-25"] {
        let home = Home::new();
        let mut tui = Tui::start(&home, WIDE, &format!("--demo -s lab --protocol {protocol}"));
        tui.sees("form.order").open("ask").press("\r").sees("lab asks").sees("‹ std (Standard) ›");
        tui.press("\r").sees("is required").press("Oslo\r").sees(r#"city: "Oslo""#).sees(r#"speed: "std""#);
        tui.press("\r").sees("lab asks").press(&ctrl('x')).sees(r#"action: "decline""#);
        tui.press("\r").sees("lab asks").press(&ctrl('c')).loses("lab asks").sees("- cancelled");
        tui.open("slow")
            .press("1000\t20\r")
            .sees("of 1000")
            .press("\r")
            .sees("still running")
            .press(&ctrl('c'))
            .sees("Cancelled");
        tui.press("\x1b5]").sees("slow was cancelled");
        tui.open("grow").press("\r").sees("grown.1 ").sees("/19");
    }
}

#[test]
fn an_open_form_stays_when_its_tool_leaves_the_list() {
    let home = Home::new();
    let cases = r#"*tools/call*) gone=1; say done; echo '{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}';;
                   *tools/list*) [ "$gone" ] && answer "{\"tools\":[$(tool other)]}" || answer "{\"tools\":[$(tool first)]}";;"#;
    let mut tui = Tui::start(&home, WIDE, server(&home, "", cases));
    tui.sees("3 first").press("\r\r").sees("│ done").sees("▸ other").press("\r");
    wait_until(
        || methods(&home).iter().filter(|method| *method == "tools/call").count() == 2,
        || home.read("received"),
    );
    assert!(!home.read("received").contains("other"));
}

#[test]
fn a_connecting_server_shows_its_time_and_stderr_and_holds_up_no_other() {
    let home = Home::new();
    let mut tui = Tui::start(&home, WIDE, "--demo -- sh -c 'echo downloading >&2; cat > /dev/null'");
    tui.sees("◌ sh connecting").sees(" 549 ╮").press("1g").sees("Connecting for").sees("│ downloading");
    tui.press(DOWN).sees("Instructions").sees("tools listChanged");
}

#[test]
fn a_result_can_be_searched_copied_and_saved() {
    let home = Home::new();
    let mut tui = Tui::demo(&home, WIDE);
    tui.open("large").press("\r").sees("rows: [20000]").press("\x1b4/399960001\r").sees("rows[19998].square");
    let copied = |text: &str| format!("\x1b]52;c;{}", BASE64_STANDARD.encode(text));
    tui.press("y").until("the value", |tui| tui.raw().contains(&copied("399960001")));
    tui.press("Y").until("the path", |tui| tui.raw().contains(&copied("rows[19998].square")));
    tui.press("hc").sees(r#"▸ 19997: {3} "number":19998"#).press("s\r").sees("Saved large.json");
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&home.read("large.json")).unwrap()["rows"][19_999]["number"],
        20_000
    );
    tui.press("s").sees("large-2.json").press(&ctrl('u')).press("large.json\r").sees("never overwritten").press(ESC);
    tui.open("blocks").press("\r").sees("hologram").press("\x1b4/image\rs\r").sees("Saved blocks.png");
    assert!(std::fs::read(home.path().join("blocks.png")).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn the_wire_is_filtered_and_survives_a_flood() {
    let home = Home::new();
    let mut tui = Tui::demo(&home, WIDE);
    tui.open("misbehave.flood")
        .press("6000\r")
        .sees("Wrote 6000 lines")
        .sees("oldest dropped")
        .sees("tools/call misbehave.flood");
    tui.press("\x1b5/lab initialize !notif\r").sees("· 1 ·").press("t").sees(r#"protocolVersion: "2025-11-25""#);
}

#[test]
fn escapes_from_a_server_never_reach_the_terminal() {
    let home = Home::new();
    let mut tui = Tui::demo(&home, WIDE);
    tui.open("misbehave.escapes").press("\r").sees(r"\u001b[2J\u001b[31mred").sees(r"\u202ereversed");
    let mut headless = Tui::start(&home, WIDE, "call misbehave.escapes --demo");
    assert_eq!(headless.sees(r"\u001b[2J").exit_code(), 0);
    assert!([tui.raw(), headless.raw()].iter().all(|raw| !raw.contains(['\x07', '\u{202e}'])));
}

#[test]
fn credentials_are_masked_until_revealed() {
    let (home, mock) = (Home::new(), Mock::start(|request, _| legacy(request)));
    let mut tui = Tui::start(&home, WIDE, &format!("{}?token=qqqqqqqq -H 'Authorization: Bearer zzzzzzzz'", mock.url));
    tui.sees("3 t ")
        .press("i")
        .sees("token=••••••")
        .press(ESC)
        .press("5+")
        .sees("authorization: Bearer ••••••")
        .sees("mcp-session-id: ••••••");
    assert!(["qqq", "zzz", "-0001"].iter().all(|secret| !tui.raw().contains(secret)));
    tui.press("*").sees("Bearer zzzzzzzz").sees("credentials shown");
}

#[test]
fn groups_the_palette_and_the_mouse_work() {
    let home = Home::new();
    let mut tui = Tui::demo(&home, WIDE);
    tui.press(":group by\r")
        .sees("- helpdesk 528")
        .press("oc")
        .sees("+ incident.note 2")
        .click("+ problem.task ")
        .click("+ problem.task ");
    tui.click("problem.task.close")
        .sees("3 problem.task.close")
        .click("Schema")
        .sees("Output")
        .press("t")
        .sees("▾ inputSchema");
}

#[test]
fn no_color_leaves_only_attributes() {
    let home = Home::new();
    let mut tui = Tui::with_env(&home, SMALL, "--demo -s lab", &[("NO_COLOR", "1")]);
    tui.sees("form.order").screen(|screen| {
        let cells: Vec<_> = (0..24).flat_map(|y| (0..80).map(move |x| screen.cell(y, x).unwrap())).collect();
        assert!(
            cells.iter().all(|cell| cell.fgcolor() == vt100::Color::Default && cell.bgcolor() == vt100::Color::Default)
        );
        assert!(cells.iter().any(|cell| cell.inverse()));
    });
}

#[test]
fn every_way_out_restores_the_terminal_and_ends_the_server() {
    for (keys, signal, code) in
        [("q", None, 0), ("\x03\x03", None, 0), ("", Some(Signal::TERM), 143), ("", Some(Signal::HUP), 129)]
    {
        let home = Home::new();
        let mut tui = Tui::start(&home, SMALL, server(&home, "sleep 600 & echo $! > grandchild", ""));
        tui.sees("3 t ").press(ESC).press(ESC).press(keys);
        signal.into_iter().for_each(|signal| tui.signal(signal));
        assert_eq!(tui.exit_code(), code);
        wait_until(|| !is_running(&home.read("grandchild")), || "the grandchild to end".into());
    }
}

#[test]
fn ctrl_z_gives_the_terminal_to_the_shell_until_fg() {
    let home = Home::new();
    home.write(
        "job.sh",
        format!(
            "'{}' --demo -s lab; echo the shell is back; read line; echo got $line; read line; fg",
            crate::support::LOUPE
        ),
    );
    let mut tui = Tui::of_program("sh", &home, SMALL, "-m job.sh", &[]);
    tui.open("echo").press("kept").sees("kept").press("\x1a").sees("the shell is back");
    assert!(tui.screen(|screen| !screen.alternate_screen() && !screen.hide_cursor()));
    tui.press("a line\r").sees("got a line").press("\r").sees("kept").press(" too\r").is_answered("│ kept too");
    assert_eq!(tui.press(ESC).press("q").exit_code(), 0);
}
