//! Picking and managing servers in the TUI.

use crate::support::script::reporting;
use crate::support::terminal::{ESC, SMALL, Tui, WIDE, ctrl, paste};
use crate::support::{Home, USER_FILE};

const PROJECT_FILE: &str = "mcp-loupe.toml";

fn entry(first_argument: &str) -> String {
    format!("[servers.shop]\ncommand = 'sh' # the shell\nargs = ['server.sh', '{first_argument}']\n")
}

fn home() -> Home {
    let home = Home::new();
    reporting(&home, "said $1 ${#API_TOKEN}");
    home
}

#[test]
fn a_projects_server_waits_to_be_picked_and_again_after_it_changes() {
    let home = home();
    home.write(PROJECT_FILE, entry("one"));
    let mut tui = Tui::start(&home, WIDE, "");
    tui.sees("○ shop project").press("1").sees("Command sh server.sh one").press("R").sees("shop is not approved");
    assert_eq!(home.read("started"), "");
    tui.press("\r").sees("● shop").press("q").exit_code();

    let mut tui = Tui::start(&home, WIDE, "");
    tui.sees("● shop");
    home.write(PROJECT_FILE, entry("two"));
    tui.sees("○ shop project").press("1").sees("Command sh server.sh two");
    assert_eq!(home.read("started"), "one\none\n");
    tui.press("\r").sees("● shop").press("x").sees("○ shop disconnected").press("\r").sees("● shop");
    assert_eq!(home.read("started"), "one\none\ntwo\ntwo\n");
}

#[test]
fn a_command_too_long_to_see_is_confirmed_apart() {
    let home = home();
    home.write(PROJECT_FILE, entry(&"word ".repeat(300)));
    let mut tui = Tui::start(&home, SMALL, "");
    tui.sees("○ shop").press("1\r").sees("Start shop?").press("\rn").loses("Start shop?");
    assert_eq!(home.read("started"), "");
    tui.press("\ry").sees("● shop");
}

#[test]
fn outside_edits_are_picked_up_and_a_broken_one_takes_nothing_down() {
    let home = home();
    let mut tui = Tui::start(&home, WIDE, "");
    tui.sees("None yet");
    home.write(USER_FILE, entry("one"));
    tui.sees("● shop");
    home.write(USER_FILE, entry("one") + "[broken");
    tui.sees("config.toml:4: not valid TOML").sees("Problems (1)").press("\r\r").sees("said one");
    home.write(
        USER_FILE,
        format!("theme = 'light'\n{}description = 'New'\n[keys]\nquit = 'Q'\ngroup = 'j'\n", entry("one")),
    );
    tui.press(ESC).sees("Q quit").press("5[").sees("j for group clashes with down").loses("not valid TOML");
    assert_ne!(tui.screen(|screen| screen.cell(0, 0).unwrap().bgcolor()), vt100::Color::Default);
    assert_eq!((tui.press("Q").exit_code(), home.read("started")), (0, "one\n".into()));
}

#[test]
fn a_failed_addition_keeps_what_was_typed() {
    let home = home();
    let mut tui = Tui::start(&home, SMALL, "");
    tui.sees("Welcome")
        .press("ashh server.sh 'a b'\r")
        .sees("command* string shh")
        .press("\r")
        .sees("Could not start shh")
        .sees("Nothing was saved");
    assert_eq!(home.read(USER_FILE), "");
    tui.press(ESC).press("q").sees("Quit?").press("na").sees("string shh").press(&ctrl('u')).press("mine\t\x7f\r");
    tui.sees("Saved mine in ~/.config/mcp-loupe/config.toml: 1 tool (t)")
        .sees("● mine")
        .sees(" 1 ╮")
        .press("\r\r\r")
        .sees("said a b");
}

#[test]
fn a_pasted_credential_becomes_a_variable_in_a_project() {
    let home = home();
    home.write(PROJECT_FILE, "# Shared.\n");
    let snippet = "{\"mcpServers\": {\"shop\": {\r  \"command\": \"sh\", \"args\": [\"server.sh\", \"--key\", \"ZZZZZZZZ\"],\r  \"env\": {\"API_TOKEN\": \"QQQQQQQ\"}}}}";
    let mut tui = Tui::start(&home, WIDE, "");
    tui.sees("Welcome").press(&paste(snippet)).sees("mcpServers").press("\r").sees("name* string shop").press("\r");
    tui.sees("Write ${SHOP_KEY}, ${API_TOKEN} instead").press("v").sees("Set SHOP_KEY, API_TOKEN before the next run");
    tui.sees("● shop").sees(" 1 ╮").press("\r\r\r").sees("said --key 7");
    let saved = home.read(PROJECT_FILE);
    assert!(saved.starts_with("# Shared.\n") && saved.contains(r#"env = { API_TOKEN = "${API_TOKEN}" }"#), "{saved}");
    assert!(![saved, tui.raw()].iter().any(|text| text.contains("QQ") || text.contains("ZZ")));
}

#[test]
fn two_copies_editing_one_entry_lose_neither_edit() {
    let home = home();
    home.write(USER_FILE, entry("one"));
    let [mut first, mut second, mut third] = [(); 3].map(|()| Tui::start(&home, WIDE, ""));
    for tui in [&mut first, &mut second, &mut third] {
        tui.sees("● shop").press("1e").sees("Edit shop");
    }
    first.press("\t\t\t2\r").sees("Saved shop");
    second.click("description ").press("Mine\r").sees("Saved shop");
    let both = "[servers.shop]\ncommand = 'sh' # the shell\nargs = ['server.sh', \"one2\"]\ndescription = \"Mine\"\n";
    assert_eq!(home.read(USER_FILE), both);
    third.press("\t\t\t3\r").sees("args of shop in ~/.config/mcp-loupe/config.toml was changed");
    assert_eq!(home.read(USER_FILE), both);
    third.press("\r").sees("Saved shop");
    assert_eq!(home.read(USER_FILE), both.replace("one2", "one3"));
}

#[test]
fn another_hosts_server_is_asked_for_its_inputs_copied_renamed_and_removed() {
    let home = home();
    let theirs = r#"{"inputs": [{"id": "pin", "description": "The shop's PIN", "password": true}],
        "servers": {"shop": {"command": "sh", "args": ["server.sh", "${input:pin}"]}}}"#;
    home.write(".vscode/mcp.json", theirs);
    let mut tui = Tui::start(&home, WIDE, "");
    tui.sees("○ shop VS Code")
        .press("1e")
        .sees("c copies it")
        .press("\r")
        .sees("The shop's PIN")
        .press("ZZZZZZ\r")
        .sees("● shop");
    assert!(home.read("started") == "ZZZZZZ\n" && !tui.raw().contains('Z'));
    tui.press("c")
        .sees("Add a server")
        .press("\r")
        .sees("shop asks")
        .press("ZZZZZZ\r")
        .sees("Saved shop")
        .sees("From user");
    tui.press("e").sees("Edit shop").press("2\r").sees("Saved shop2").sees("● shop2");
    tui.press("d").sees("Remove shop2?").press("y").sees("Removed shop2");
    assert_eq!((home.read(USER_FILE).trim(), home.read(".vscode/mcp.json").as_str()), ("version = 1", theirs));
}
