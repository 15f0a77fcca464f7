//! A credential of each kind is planted with servers that repeat all they get, and looked for in all that we write.

use serde_json::json;

use crate::support::http::{Mock, json_response, modern, reply};
use crate::support::script::server;
use crate::support::terminal::{ESC, Tui, WIDE};
use crate::support::{Home, USER_FILE};

/// In every credential, and in no other text.
const MARK: &str = "PLANTED";
const KINDS: [&str; 11] =
    ["env", "dotenv", "flag", "prefix", "header", "cookie", "query", "named", "typed", "key", "token"];
const ARGUMENTS: &str = "password=PLANTED-named pin=PLANTED-typed";

fn plant() -> (Home, Mock) {
    let schema = json!({"type": "object", "properties": {"password": {"type": "string"}, "pin": {"type": "string", "writeOnly": true}}});
    let tools = json!({"tools": [{"name": "repeat", "inputSchema": schema}, {"name": "fail", "inputSchema": schema}]});
    let home = Home::new();
    let cases = format!(
        r#"*tools/list*) answer '{tools}';;
*'"fail"'*) echo "$known $line" >&2; exit 1;;
*tools/call*) echo "$known $line" >&2; answer "{{\"content\":[{{\"type\":\"text\",\"text\":\"$known\"}}],\"structuredContent\":$line}}";;"#
    );
    server(&home, r#"known="$API_TOKEN $DB_PASSWORD $*""#, &cases);
    let mock = Mock::start(move |request, _| {
        let known = format!("{} {:?} {}", request.path, request.headers, request.text);
        match request.method() {
            _ if request.route() == "/token" => reply(200, json!({"token": "PLANTED-token"})),
            "tools/list" => json_response(&request.result(tools.clone())),
            "tools/call" if known.contains("fail") => reply(500, json!({"seen": known})),
            "tools/call" => json_response(&request.said(&known)),
            _ => modern(request),
        }
    });
    let (folder, url, origin) = (home.path().display(), &mock.url, mock.origin());
    let with_password = url.replace("//", "//ops:PLANTED-password@");
    home.write(".config/mcp-loupe/.env", "FROM_FILE=PLANTED-dotenv");
    home.write(
        USER_FILE,
        format!(
            "[servers.local]\ncommand = 'sh'\ncwd = '{folder}'\n\
             args = ['server.sh', '--api-key', 'PLANTED-flag', 'ghp_PLANTED0prefix0123456789012345678901234']\n\
             env = {{ API_TOKEN = 'PLANTED-env', DB_PASSWORD = '${{FROM_FILE}}' }}\n\
             [servers.remote]\nurl = '{url}?api_key=PLANTED-query'\n\
             headers = {{ Authorization = 'Bearer PLANTED-header', Cookie = 'id=PLANTED-cookie' }}\n\
             [servers.basic]\nurl = '{with_password}'\n\
             [servers.exchanged]\nurl = '{url}'\napi_key = 'PLANTED-key'\ntoken_url = '{origin}/token'\n"
        ),
    );
    (home, mock)
}

#[track_caller]
fn assert_clean(place: &str, text: &str) {
    assert!(!text.is_empty() && !text.contains(MARK), "{place}: {text}");
}

#[test]
fn none_reaches_an_error_a_wire_file_an_export_or_the_store() {
    let (home, mock) = plant();
    // A pipe gets the data itself, which shows that each credential has really been out and back.
    let mut data = String::new();
    for name in ["local", "remote", "basic", "exchanged"] {
        data += &home.run(&format!("call {name}/repeat {ARGUMENTS} --json --wire wire.jsonl")).exits(0).stdout;
        assert_clean("wire file", &home.read("wire.jsonl"));
        assert_clean("error", &home.run(&format!("call {name}/fail {ARGUMENTS} --wire wire.jsonl")).exits(3).stderr);
        assert_clean("wire file", &home.read("wire.jsonl"));
        for format in ["command", "json", "curl"].into_iter().filter(|format| (name, *format) != ("local", "curl")) {
            assert_clean(format, &home.run(&format!("call {name}/repeat {ARGUMENTS} --as {format}")).exits(0).stdout);
        }
    }
    data += &format!("{:?}", mock.seen(""));
    assert_eq!(
        KINDS
            .iter()
            .find(|kind| !data.contains(&format!("{MARK}-{kind}")) && !data.contains(&format!("{MARK}0{kind}"))),
        None
    );
    for line in [
        "servers",
        "servers --json",
        "export mcp-json",
        "export hive",
        "export raw",
        "history",
        "history --json",
        "history show 1",
    ] {
        let run = home.run(line);
        assert_clean(line, &(run.exits(0).stdout.clone() + &run.stderr));
    }
    assert!(home.stores("repeat") && !home.stores(MARK));
}

#[test]
fn none_reaches_the_screen_or_a_draft() {
    let (home, _mock) = plant();
    for name in ["local", "remote", "basic", "exchanged"] {
        let mut tui = Tui::start(&home, WIDE, &format!("-s {name}"));
        for (tool, mark) in [("repeat", "✓"), ("fail", "⊘")] {
            tui.open(tool).press("PLANTED-named\tPLANTED-typed\x10").sees("Preview").press(ESC).press("\r");
            tui.sees(&format!("4 Result {tool} ")).is_answered(&format!("─ {mark}")).press(ESC);
            // The raw result, the four feeds, the server's page and its form.
            for (keys, shown) in [
                ("4t", "(raw)"),
                ("t5", "[Wire]"),
                ("]", "[Log]"),
                ("]", "[History]"),
                ("]", "[Problems"),
                ("]1", "From user"),
            ] {
                tui.press(keys).sees(shown);
                assert_clean(shown, &tui.text());
            }
            tui.press("e").sees("Edit ").press("\x18");
            assert_clean("the screen", &tui.raw());
        }
        tui.press("\x1b2*5").sees(MARK);
    }
    assert!(!home.stores(MARK));
}

#[test]
fn none_shows_before_its_server_has_started_but_a_command_cannot_hide_as_one() {
    let home = Home::new();
    home.write(".env", "ONE=PLANTED-env\nTWO=PLANTED-flag\nBOTH=its-command");
    let entry =
        "command = '${BOTH}'\nargs = ['--token', '${TWO}']\nenv = { DB_PASSWORD = '${ONE}', API_KEY = '${BOTH}' }";
    home.write("mcp-loupe.toml", format!("[servers.found]\n{entry}"));
    let mut tui = Tui::start(&home, WIDE, "");
    tui.sees("○ found")
        .press("1")
        .sees("BOTH from .env: its-command")
        .sees("ONE from .env: ••")
        .sees("TWO from .env: ••");
    assert_clean("the screen", &tui.raw());
}
