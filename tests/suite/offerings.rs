//! Resources, templates and prompts.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use crate::support::script::{methods, server};
use crate::support::terminal::{ESC, Tui, WIDE, ctrl};
use crate::support::{Home, words};

/// The file `note` is the resource `file:///note`. The tool `t` says that it has changed.
const CASES: &str = r#"*server/discover*) if [ -f modern ]; then answer "{\"supportedVersions\":[\"2026-07-28\"],\"capabilities\":$offer}"; else refuse '{"code":-32601}'; fi;;
*'"initialize"'*) answer "{\"protocolVersion\":\"2025-11-25\",\"capabilities\":$offer}";;
*resources/list*) answer '{"resources":[{"name":"The note","uri":"file:///note"},{"name":"no uri"}]}';;
*templates/list*) answer '{"resourceTemplates":[{"name":"row","uriTemplate":"db://{table}/rows{?q}"}]}';;
*prompts/list*) answer '{"prompts":[{"name":"t","arguments":[{"name":"team","required":true},{"name":"who"}]}]}';;
*read*file:///note*) answer "{\"contents\":[{\"uri\":\"file:///note\",\"text\":\"$(cat note)\"}]}";;
*read*db://*) answer '{"contents":[{"uri":"db://x","mimeType":"image/png","blob":"AQI="}]}';;
*resources/read*) refuse '{"code":-32002,"message":"Not found"}';;
*prompts/get*) answer '{"messages":[{"role":"user","content":{"type":"text","text":"Hello"}}]}';;
*complete*'"who"'*'"team":"007"'*) answer '{"completion":{"values":["first one","second one"]}}';;
*completion/complete*) answer '{"completion":{"values":[]}}';;
*subscribe\"*|*setLevel*) answer '{}'; [ -f eager ] && updated;;
*subscriptions/listen*) [ -f eager ] && updated;;
*tools/call*) echo '{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"error","data":"logged"}}'; updated; say done;;"#;

fn library(is_modern: bool) -> (Home, &'static str) {
    let home = Home::new();
    home.write(if is_modern { "modern" } else { "legacy" }, "");
    home.write("note", "one");
    let prologue = r#"offer='{"tools":{},"prompts":{},"completions":{},"logging":{},"resources":{"subscribe":true}}'
updated() { echo '{"jsonrpc":"2.0","method":"notifications/resources/updated","params":{"uri":"file:///note"}}'; }"#;
    let flags = server(&home, prologue, CASES);
    (home, flags)
}

#[test]
fn they_are_listed_without_being_read_and_asked_for_like_a_tool() {
    for is_modern in [false, true] {
        let (home, flags) = library(is_modern);
        let run = |line: &str| home.run(&format!("{line} {flags}"));
        run("tools").exits(0).prints("t");
        assert!(!home.read("received").contains("resources/"));
        run("resources").exits(0).prints("file:///note\ndb://{table}/rows{?q}").says("Entry 2 of a resource list");
        assert_eq!(run("prompts --json").json()[0]["arguments"][1], json!({"name": "who"}));
        assert!(!methods(&home).iter().any(|method| method == "resources/read" || method == "prompts/get"));

        run("resources file:///note").exits(0).prints("one");
        run("resources file:///other").exits(1).says("no such resource");
        run("resources 'db://{table}/rows{?q}'").exits(2).says("table: is required");
        run("resources 'db://{table}/rows{?q}' 'table=a/b' 'q=x&y' --save out").exits(0);
        assert!(home.read("received").contains(r#""uri":"db://a%2Fb/rows?q=x%26y""#));
        assert_eq!(files_in(&home, "out"), [[1, 2]]);
        run("prompts t team=007").exits(0).prints("user:\nHello");
        assert!(home.read("received").contains(r#""prompts/get","params":{"name":"t","arguments":{"team":"007"}"#));
        run("prompts u").exits(2).says("no prompt u");
        home.run("replay last").exits(0).prints("user:\nHello");
        assert!(home.run("replay last --as command").stdout.starts_with("mcp-loupe prompts t --args"));
        home.write("note", "two");
        home.run("replay 1 --diff").exits(1).says("1 line removed");
    }
}

fn files_in(home: &Home, folder: &str) -> Vec<Vec<u8>> {
    crate::support::files(&home.path().join(folder)).iter().map(|file| std::fs::read(file).unwrap()).collect()
}

#[test]
fn a_followed_resource_is_printed_again() {
    for is_modern in [false, true] {
        let (home, flags) = library(is_modern);
        home.write("eager", "");
        let mut command = home.command(words(&format!("resources file:///note --follow {flags}")));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let lines: Vec<_> = BufReader::new(child.stdout.take().unwrap()).lines().take(2).map(Result::unwrap).collect();
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_eq!(lines, ["one", "one"]);
    }
}

#[test]
fn on_screen_a_subscription_reads_again_and_is_ended_in_good_order() {
    for (is_modern, farewell) in [(false, "resources/unsubscribe"), (true, "notifications/cancelled")] {
        let (home, flags) = library(is_modern);
        let mut tui = Tui::start(&home, WIDE, flags);
        tui.sees("prompt t")
            .press("/the note")
            .sees("3 resource file:///note")
            .press(ESC)
            .press("v")
            .sees("Only tools");
        assert!(!home.read("received").contains("resources/read"));
        tui.press("w").sees("followed The note").sees("one");
        home.write("note", "second text");
        tui.press("g").sees("3 t ").press("\r\r");
        home.wait_for_file("received", "tools/call");
        tui.press(ESC).press("j").sees("second text").press("w");
        home.wait_for_file("received", farewell);
    }
}

#[test]
fn an_argument_is_completed_from_the_others() {
    let (home, flags) = library(false);
    let mut tui = Tui::start(&home, WIDE, flags);
    tui.sees("prompt t").press("G").sees("3 prompt t").press("\r007\t").sees("first one · second one");
    tui.press(&ctrl('n')).press(&ctrl('n')).press("\r").sees("Hello");
    assert!(home.read("received").contains(r#""arguments":{"team":"007","who":"second one"}"#));
}

#[test]
fn the_log_level_is_set_in_each_eras_way() {
    for (is_modern, sent) in
        [(false, r#""logging/setLevel","params":{"level":"LEVEL"}"#), (true, r#"logLevel":"LEVEL""#)]
    {
        let (home, flags) = library(is_modern);
        home.run(&format!("call t --log-level error {flags}")).exits(0).says("server error: logged");
        assert!(home.read("received").contains(&sent.replace("LEVEL", "error")));
        let mut tui = Tui::start(&home, WIDE, flags);
        tui.sees("3 t ").press("Vj\r").sees("logs from info up").press("\r\r");
        home.wait_for_file("received", &sent.replace("LEVEL", "info"));
    }
}
