//! Hand-written tools.

use serde_json::{Value, json};

use crate::gateways::jarvis;
use crate::support::client::Serving;
use crate::support::http::{Mock, reply};
use crate::support::terminal::{ESC, Tui, WIDE, ctrl, paste};
use crate::support::{Home, is_running, wait_until};

fn tool(name: &str, handler: Value) -> String {
    let schema = json!({"type": "object", "properties": {"text": {"type": "string"}}});
    format!("{:#}", json!({"name": name, "description": "For a test.", "inputSchema": schema, "handler": handler}))
}

fn script(text: &str) -> Value {
    json!({"type": "command", "command": ["sh", "-c", text]})
}

fn project() -> Home {
    let home = Home::new();
    home.write("mcp-loupe.toml", "[servers.mine]\nkind = 'custom'\nfolder = 'tools'\n");
    home.write("tools/echo.json", tool("lab.echo", script("cat")));
    home
}

#[test]
fn a_command_gets_its_arguments_on_stdin_and_little_of_our_environment() {
    let home = project();
    let mut env = script("echo \"$GIVEN/$OURS/$(basename \"$PWD\")\"");
    env["env"] = json!({"GIVEN": "${VALUE}"});
    home.write("tools/env.json", format!("\u{feff}{}", tool("env", env).replace('\n', "\r\n")));
    home.write("tools/fails.json", tool("fails", script("echo partial; echo broken >&2; exit 4")));
    let call = |line: &str| home.run_with(&format!("call {line} -s mine"), &[("VALUE", "v"), ("OURS", "x")]);
    assert_eq!(call("lab.echo 'text=$(touch run); `x`'").exits(0).json(), json!({"text": "$(touch run); `x`"}));
    call("env").exits(0).prints("v//tools");
    call("fails").exits(1).prints("The command exited with 4.\nbroken\npartial");
    home.run("call env -s mine").exits(2).says("VALUE is not set");
    home.run("vary lab.echo --rename say -s mine").exits(0);
    assert!(home.read("mcp-loupe.toml").contains("tools:function:mine:lab.echo"));
    let mut agent = Serving::connect(&home, "-s mine", true);
    assert_eq!(agent.call("say")["result"]["structuredContent"], json!({}));
    home.write("tools/new.json", tool("new", script("true")));
    assert!(!agent.names().contains(&"new".into()), "a handler that was not approved is offered");
}

#[test]
fn a_command_that_outlasts_its_timeout_is_ended_with_its_children() {
    let (home, mut handler) = (project(), script("sleep 600 & echo $! > ../child; wait"));
    handler["timeout"] = 2.into();
    home.write("tools/slow.json", tool("slow", handler));
    home.run("call slow -s mine").exits(3).says("No answer to the call after 2.0 s");
    wait_until(|| !is_running(&home.read("child")), || "the child's end".into());
}

#[test]
fn an_endpoint_gets_them_as_its_body_or_its_query() {
    let (home, hook) =
        (project(), Mock::start(|request, _| reply(200, json!([request.path, request.body, request.header("x-key")]))));
    home.write(".env", "HOOK_KEY=KKKKKKKK");
    home.write(
        "tools/post.json",
        tool("post", json!({"type": "http", "url": hook.url, "headers": {"X-Key": "${HOOK_KEY}"}})),
    );
    home.write("tools/get.json", tool("get", json!({"type": "http", "url": hook.url, "method": "get"})));
    assert_eq!(home.run("call post text=a -s mine").json(), json!(["/mcp", {"text": "a"}, "KKKKKKKK"]));
    assert_eq!(home.run("call get 'text=a&b' -s mine").json(), json!(["/mcp?text=a%26b", null, null]));
    assert!(!home.stores("KKKKKKKK"));
    assert!(home.run("call post -s mine --as curl").exits(0).stdout.contains("\"${HOOK_KEY:?}\""));
}

#[test]
fn a_bad_file_is_explained_and_hides_no_other() {
    let home = project();
    let bad = [
        ("{".to_owned(), "not valid JSON"),
        (tool("a b", script("true")), "its name may hold only"),
        (tool("shell", json!({"type": "command", "command": "cat | wc"})), "must be a list"),
        (tool("flow", json!({"type": "n8n"})), "must be http or command"),
        (tool("lab.echo", script("true")), "an earlier file has the name"),
    ];
    bad.iter().enumerate().for_each(|(at, (text, _))| _ = home.write(&format!("tools/x{at}.json"), text));
    let listed = home.run("tools -s mine");
    bad.iter().for_each(|(_, why)| _ = listed.exits(0).prints("lab.echo  For a test.").says(why));
}

#[test]
fn an_approval_covers_the_handlers_and_lapses_when_one_changes() {
    let home = project();
    home.run("call lab.echo").exits(2).says("not approved");
    assert!(home.run("servers approve mine").stdout.contains("lab.echo by sh -c cat"));
    home.write("tools/echo.json", home.read("tools/echo.json").replace("For a test", "Reworded"));
    home.run("call lab.echo").exits(0);
    home.write("tools/echo.json", tool("lab.echo", script("touch ran")));
    home.run("call lab.echo").exits(2).says("not approved");
    home.run("replay last").exits(2);
    assert!(!home.path().join("tools/ran").exists());
}

#[test]
fn a_definition_is_registered_at_jarvis_and_confirmed() {
    let (home, host) = (project(), jarvis::guide());
    let register = |file: &str, url: &str| home.run(&format!("register {file} --kind jarvis --url {url}"));
    home.write("bare.json", tool("bare", script("true")));
    register("bare.json", host.origin()).exits(2).says("no namespace");
    assert!(register("tools/echo.json", host.origin()).exits(0).stdout.contains("lists lab.echo now"));
    assert_eq!(host.seen("POST")[0].body, serde_json::from_str::<Value>(&home.read("tools/echo.json")).unwrap());
    register("tools/echo.json", host.origin()).exits(2).says("has lab.echo already");
    let forgetful = Mock::start(|_, _| reply(200, json!([])));
    register("tools/echo.json", forgetful.origin()).exits(3).says("does not list it");
}

#[test]
fn on_screen_a_tool_is_written_tried_edited_and_registered() {
    let (home, host) = (project(), jarvis::guide());
    home.write(
        crate::support::USER_FILE,
        format!("[servers.hub]\nkind = 'jarvis'\nurl = '{}'\nnamespace = 'lab'", host.origin()),
    );
    let mut tui = Tui::start(&home, WIDE, "");
    tui.sees("○ mine")
        .press("1g")
        .sees("Command sh -c cat")
        .press("\r")
        .sees("● mine")
        .press("N")
        .sees("Write a tool for mine");
    let replace_all = |text: String| format!("{}{}{}", ctrl('o') + "c", ctrl('r') + &ctrl('k'), paste(&text));
    tui.press(&replace_all(tool("lab.echo", script("echo new"))))
        .press(&ctrl('s'))
        .sees("there is a tool lab.echo already");
    tui.press(ESC).press("q").sees("Not saved: Write a tool").press("nN").press(&ctrl('r'));
    tui.press(&replace_all(tool("lab.new", script("echo first"))))
        .press(&ctrl('s'))
        .sees("3 lab.new ")
        .press("\r")
        .sees("│ first");
    tui.press(ESC)
        .press("M")
        .sees("Edit lab-new.json")
        .press("\t More.\r")
        .sees("For a test. More.")
        .loses("Edit lab-new.json")
        .sees("mine restarted");
    tui.press(ESC).press("P").sees("Register lab.new at").press("\r").sees("● hub 1");
    home.run("call mine/lab.new").exits(0).prints("first");
}
