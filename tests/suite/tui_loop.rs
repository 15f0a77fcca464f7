//! An author's loop in the TUI: restarting, replaying, comparing, drafts, raw messages and taking a call along.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::support::http::{Mock, legacy, modern};
use crate::support::script::{ECHO, server};
use crate::support::terminal::{DOWN, ESC, SMALL, Tui, UP, WIDE, ctrl, paste};
use crate::support::{Home, wait_until};

/// The server's code, with `greeting` in its answer and `more` among its properties.
fn write_code(home: &Home, greeting: &str, more: &str) -> &'static str {
    let schema = format!(r#"{{"type":"object","properties":{{"who":{{"type":"string"}}{more}}}}}"#);
    let cases = format!(
        r#"*tools/list*) answer '{{"tools":[{{"name":"greet","inputSchema":{schema}}}]}}';;
*tools/call*) who=${{line#*\"who\":\"}}; say "{greeting} ${{who%%\"*}}";;"#
    );
    server(home, "", &cases)
}

fn sent_calls(home: &Home) -> usize {
    home.read("received").matches("tools/call").count()
}

#[test]
fn edit_restart_repeat_and_diff() {
    for size in [WIDE, SMALL] {
        let home = Home::new();
        let mut tui = Tui::start(&home, size, write_code(&home, "Hello", ""));
        tui.sees("3 greet").press("\rAda\r").is_answered("Hello Ada").press(ESC);

        write_code(&home, "Goodbye", r#","loud":{"type":"boolean"}"#);
        tui.press("R").sees("server restarted: changed greet").sees("loud");
        tui.press("r")
            .is_answered("Goodbye Ada")
            .sees("differs")
            .press("d")
            .sees("-Hello Ada")
            .sees("+Goodbye Ada")
            .press(ESC);
        tui.press("D").sees("/inputSchema/properties/loud it was added").sees(r#"+ "loud": {"#).press(ESC);

        // The same with one key, from inside the form.
        write_code(&home, "Welcome", "");
        tui.press("\r\x1b[20~").is_answered("Welcome Ada").press("\x1bd").sees("-Goodbye Ada").press(ESC);
        tui.press("\x1b5/tools/call\r").sees("/tools/call · 3");
        assert_eq!(sent_calls(&home), 3);
    }
}

#[test]
fn a_saved_file_restarts_and_repeats_only_if_asked() {
    let home = Home::new();
    home.write(".gitignore", "received\n");
    let mut tui = Tui::start(&home, WIDE, &format!("--watch . {}", write_code(&home, "One", "")));
    tui.sees("3 greet").press("\rAda\r").is_answered("One Ada").press(ESC);
    write_code(&home, "Two", r#","b":{}"#);
    tui.sees("restarted: changed greet").press("W").sees("watch+repeat");
    assert_eq!(sent_calls(&home), 1);

    write_code(&home, "Three", "");
    tui.sees("Three Ada");
    home.write("new/folder/notes.log", "");
    home.write("new/folder/module.sh", "");
    tui.press("5]").sees("new/folder/module.sh has changed");
    assert!(!tui.text().contains("received has") && !tui.text().contains("notes.log"));
    home.run("--watch absent --demo").exits(2).says("Cannot watch absent");
}

#[test]
fn a_list_change_is_told_like_a_restart() {
    let home = Home::new();
    let mut tui = Tui::demo(&home, WIDE);
    tui.open("grow")
        .press("\r")
        .sees("lab has a new list: added grown.1 · D shows")
        .press("\x1bD")
        .sees(r#"+ "name": "grown.1""#);
}

#[test]
fn the_history_tab_finds_replays_reopens_pins_and_compares() {
    let home = Home::new();
    home.run("call sum a=1 b=2 --demo -s lab").exits(0);
    let mut tui = Tui::demo(&home, WIDE);
    tui.press("H").sees("1 + 2 = 3");
    home.run("call echo text=elsewhere --demo -s lab").exits(0);
    tui.sees("▸#2 ✓ echo").press("/sum\r").loses("#2 ✓ echo").press("r").sees("▸#3 ✓ sum").is_answered("Result sum");
    tui.press("d").sees("The results are the same").press(ESC);
    tui.press("\r").sees("enter send").press("0\r").is_answered("10 + 2 = 12").sees("▸#4 ✓ sum");
    tui.press("\x1b5g ").sees("◆#1").press("Gd").sees("Diff of #1 and #4").sees("+10 + 2 = 12").press(ESC);
    tui.press("pten\r").sees("@ten sum").press(UP).press("xy").sees("Erased #3").loses("#3 ✓");
    home.run("replay ten").prints("10 + 2 = 12");
}

#[test]
fn drafts_come_back_without_their_credentials() {
    let home = Home::new();
    let flags = write_code(&home, "Hi", r#","password":{"type":"string"},"extra":{}"#);
    let mut tui = Tui::start(&home, WIDE, flags);
    tui.sees("3 greet")
        .press("\rAda\tpw-secret\t")
        .press(&paste(r#"{"token": "half-secret"#))
        .press(&ctrl('u'))
        .press("7\r")
        .is_answered("Hi Ada");
    tui.press("\x1bh").sees("#1 ✓").press("r").is_answered("#2 ✓").press("q").exit_code();
    assert_eq!(home.read("received").matches("pw-secret").count(), 2);
    assert!(!home.stores("-secret"));

    let mut tui = Tui::start(&home, WIDE, flags);
    tui.sees("Draft from an earlier run").sees("who string Ada").sees("password string unset").sees("any JSON 7");
    tui.press("H")
        .is_answered("#2 ✓")
        .press("r")
        .sees("Credentials are not stored; fill in password")
        .press("new\r")
        .sees("#3 ✓");
    assert!(home.read("received").contains(r#"{"who":"Ada","password":"new","extra":7}"#));
    tui.press(&ctrl('o')).press("c").sees("who string unset").press(ESC).press("q").exit_code();
    let store = mcp_loupe::store::Database::at(&home.path().join(crate::support::DATA)).drafts();
    assert!(store.unwrap().is_empty());
}

#[test]
fn a_raw_message_is_composed_and_an_old_one_edited() {
    let home = Home::new();
    let mut tui = Tui::start(
        &home,
        WIDE,
        server(&home, "", r#"oops*) id=null; refuse '{"code":-32700,"message":"Unreadable"}';;"#),
    );
    tui.sees("3 t ").press("m").sees(r#""method": "tools/list""#).press(&ctrl('s')).sees("Answered with");
    tui.press("m")
        .sees(r#""id": 5"#)
        .press("oops")
        .press(ESC)
        .loses("Raw message")
        .press("m")
        .sees("oops{")
        .press(&ctrl('s'));
    tui.sees("→ raw text").sees("Unreadable");

    let mock = Mock::start(|request, _| modern(request));
    let mut tui = Tui::start(&home, WIDE, &format!("{} -H 'Authorization: Bearer zzzzzzzz'", mock.url));
    tui.sees("3 t ").press("\reu\r").is_answered("│ done").press("\x1b5e").sees("Raw message to");
    tui.sees("io.modelcontextprotocol/protocolVersion")
        .press("\t\t\t\t")
        .sees("mcp-method")
        .press("-x")
        .press(&ctrl('s'));
    wait_until(|| mock.seen("tools/call").len() == 2, || tui.text());
    let [first, second] = &mock.seen("tools/call")[..] else { unreachable!() };
    assert_eq!(first.body["params"]["arguments"], second.body["params"]["arguments"]);
    assert_ne!(first.body["id"], second.body["id"]);
    assert_eq!(
        (second.header("mcp-method"), second.header("authorization")),
        (Some("tools/call-x"), Some("Bearer zzzzzzzz"))
    );
    assert!(!tui.raw().contains("zzz"));
}

#[test]
fn a_call_is_copied_with_variables_for_its_credentials() {
    let (home, mock) = (Home::new(), Mock::start(|request, _| legacy(request)));
    let mut tui = Tui::start(&home, WIDE, &format!("{} --name web -H 'Authorization: Bearer zzzzzzzz'", mock.url));
    tui.sees("3 t ").press("\reu\r").sees("│ done").press(ESC);
    let copies = |tui: &Tui| -> Vec<String> {
        let encoded = regex::Regex::new(r"\x1b\]52;c;([\w+/=]+)[\x07\x1b]").unwrap();
        encoded
            .captures_iter(&tui.raw())
            .map(|found| String::from_utf8(BASE64_STANDARD.decode(&found[1]).unwrap()).unwrap())
            .collect()
    };
    tui.press("CcCmCjH").sees("#1 ✓").press("yc").until("four copies", |tui| copies(tui).len() == 4);
    let [curl, command, json, from_history] = &copies(&tui)[..] else { unreachable!() };
    assert!(
        curl.contains(r#"-H 'authorization: Bearer '"${WEB_TOKEN:?}""#) && !curl.contains("session-0001"),
        "{curl}"
    );
    assert_eq!(
        command,
        &format!(
            r#"mcp-loupe call t --args '{{"zone":"eu"}}' --name web --url {} -H 'Authorization: Bearer '"${{WEB_TOKEN:?}}""#,
            mock.url
        )
    );
    assert_eq!(serde_json::from_str::<serde_json::Value>(json).unwrap()["params"]["arguments"]["zone"], "eu");
    assert_eq!(from_history, curl);
}

#[test]
fn a_path_narrows_the_result_and_stays_for_the_next() {
    let home = Home::new();
    let mut tui = Tui::start(&home, WIDE, server(&home, "", ECHO));
    tui.sees("3 t ")
        .press("\r\r")
        .sees(r#"method: "tools/call""#)
        .press(ESC)
        .press("$.id[\r")
        .sees("The path is not valid");
    tui.press("\x7f\r")
        .sees("Result t $.id")
        .loses("method: ")
        .sees("│ 4 │")
        .press("r")
        .sees("│ 5 │")
        .press(ESC)
        .sees("id: 5");
}

#[test]
fn checks_show_beside_the_tool_and_for_the_list() {
    let home = Home::new();
    let mut tui = Tui::start(&home, WIDE, "--demo -s lab");
    tui.open("form.broken").press(&ctrl('t')).sees("error[schema]").sees("/inputSchema/properties/misspelt/type");
    tui.press("2").press(ESC).press(DOWN).press("L").sees("Check of 18 tools").sees("2 errors");
}

#[test]
fn an_image_is_drawn_in_cells_and_a_broken_one_says_why() {
    let mut png = std::io::Cursor::new(Vec::new());
    image::RgbImage::from_pixel(6, 4, image::Rgb([200, 10, 30])).write_to(&mut png, image::ImageFormat::Png).unwrap();
    let block =
        |data: &[u8]| format!(r#"{{"type":"image","mimeType":"image/png","data":"{}"}}"#, BASE64_STANDARD.encode(data));
    let home = Home::new();
    let flags = server(
        &home,
        "",
        &format!(r#"*tools/call*) answer '{{"content":[{},{}]}}';;"#, block(png.get_ref()), block(b"junk")),
    );
    let mut tui = Tui::start(&home, WIDE, flags);
    tui.sees("3 t ").press("\r\r").sees("· 6×4").sees("not drawn").until("twelve red cells", |tui| {
        let is_red =
            |(y, x)| tui.screen(|screen| screen.cell(y, x).unwrap().bgcolor() == vt100::Color::Rgb(200, 10, 30));
        (0..10).flat_map(|y| (100..160).map(move |x| (y, x))).filter(|cell| is_red(*cell)).count() == 12
    });
    for (variable, start) in [
        (("TERM", "xterm-kitty"), "\x1b_G"),
        (("TERM_PROGRAM", "iTerm.app"), "\x1b]1337;File="),
        (("TERM", "foot"), "\x1bP"),
    ] {
        let mut tui = Tui::with_env(&home, WIDE, flags, &[variable]);
        tui.sees("3 t ").press("\r\r").until("graphics", |tui| tui.raw().contains(start));
    }
}

#[test]
fn a_replay_asks_before_it_uses_a_server_with_other_settings() {
    let home = Home::new();
    let flags = server(&home, "", r#"*tools/call*) say "ran on $STAGE";;"#);
    home.run(&format!("call t -e STAGE=dev {flags}")).exits(0);
    let mut tui = Tui::start(&home, WIDE, &format!("-e STAGE=prod {flags}"));
    tui.sees("3 t ")
        .press("H")
        .sees("#1 ✓")
        .press("r")
        .sees("Start server-2?")
        .sees("STAGE=dev")
        .press("y")
        .is_answered("#2 ✓");
    home.run("history diff 1 2").exits(0);
}
