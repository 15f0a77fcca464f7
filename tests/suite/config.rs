//! Our own files: reading, layering, approval, variables, edits and exports.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::http::{Mock, modern};
use crate::support::script::reporting;
use crate::support::{Home, USER_FILE, words};

const PROJECT_FILE: &str = "mcp-loupe.toml";

fn entry(name: &str, first_argument: &str) -> String {
    format!("[servers.{name}]\ncommand = \"sh\"\nargs = [\"server.sh\", \"{first_argument}\"]\n")
}

fn home_reporting(expression: &str) -> Home {
    let home = Home::new();
    reporting(&home, expression);
    home
}

fn states(home: &Home) -> Vec<String> {
    let servers = home.run("servers --json").exits(0).json();
    servers
        .as_array()
        .unwrap()
        .iter()
        .map(|server| format!("{} {}", server["name"].as_str().unwrap(), server["state"].as_str().unwrap()))
        .collect()
}

#[test]
fn a_found_server_starts_only_when_picked_and_as_it_was_picked() {
    let home = home_reporting("$1");
    home.write(PROJECT_FILE, entry("p", "${WORD}"));
    home.write(".env", "WORD=one\nUNUSED=1\n");
    home.run("tools").exits(2).says("is not approved");
    home.run("call p/t").exits(2);
    assert_eq!((states(&home), home.read("started")), (vec!["p not approved".into()], String::new()));

    home.run("call t -s p").prints("one");
    home.run("call t -c mcp-loupe.toml").prints("one");
    assert_eq!(states(&home), ["p not approved"]);

    home.run("servers approve p").exits(0);
    home.write(".env", "WORD=one\nUNUSED=2\n");
    home.write(PROJECT_FILE, format!("# A comment.\n{}description = 'new'\n", entry("p", "${WORD}")));
    home.run("call t").prints("one");

    for (file, content) in
        [(".env", "WORD=two\n".to_owned()), (PROJECT_FILE, entry("p", "${WORD}") + "env = { A = 'b' }\n")]
    {
        home.run("servers approve p").exits(0);
        home.write(file, content);
        home.write("started", "");
        home.run("call t").exits(2);
        assert_eq!(home.read("started"), "");
    }
    home.run("servers approve p").exits(0);
    home.run("servers approve p --revoke").exits(0);
    assert_eq!(states(&home), ["p not approved"]);
}

#[test]
fn a_project_replaces_the_users_server_only_once_approved() {
    let home = home_reporting("$1 $MINE");
    home.write(USER_FILE, entry("s", "user") + "env = { MINE = 'yes' }\n");
    home.write(PROJECT_FILE, entry("s", "project"));
    assert_eq!(states(&home), ["s ready", "s@project not approved"]);
    home.run("call t -s s").prints("user yes");
    home.run("servers approve s@project").exits(0);
    assert_eq!(states(&home), ["s ready"]);
    home.run("call t").prints("project");
}

#[test]
fn variables_come_from_the_environment_then_from_dotenv_then_from_the_default() {
    let home = home_reporting("$1");
    home.write("conf/a.toml", entry("s", "${A}|${env:B}|${C:-c}|$${D}|$E"));
    home.write("conf/.env", "\u{feff}# note\r\nexport A=file\r\nbroken line\r\nB='b b'\r\n");
    home.run_with("call t -c conf/a.toml", &[("A", "env")]).prints("env|b b|c|${D}|$E");
    home.write("conf/.env", "A=1\nB=two words\n");
    home.run("call t -c conf/a.toml").exits(2).says("The variable B is not set").says(".env:2 cannot be read");
}

#[test]
fn a_configured_server_gets_a_base_environment_and_its_own_folder() {
    let home = Home::new();
    reporting(&home, "${PWD##*/} ${HOME:+home} $N $F ${OTHER_SECRET:-none}");
    home.write("conf/work/.keep", "");
    home.write("conf/more.env", "F=filed\n");
    home.write("conf/a.toml", "[servers.s]\ncommand = 'sh'\nargs = ['${HOME}/server.sh']\ncwd = 'work'\nenv_file = 'more.env'\nenv = { N = 1.10 }\n");
    home.run_with("call t -c conf/a.toml", &[("OTHER_SECRET", "x")]).prints("work home 1.10 filed none");
}

#[test]
fn a_variable_stays_one_value_in_a_url_or_header() {
    let (home, mock) = (Home::new(), Mock::start(|request, _| modern(request)));
    home.write(
        USER_FILE,
        "[servers.s]\nurl = '${BASE}?a=${V}'\nquery = { b = '${V}' }\nheaders = { Authorization = 'Bearer ${T}' }\n",
    );
    let env = |token| [("BASE", mock.url.as_str()), ("V", "x&y=#"), ("T", token)];
    home.run_with("call t --wire w", &env("t0ken-value")).prints("done");
    let call = &mock.seen("tools/call")[0];
    assert_eq!(
        (call.path.as_str(), call.header("authorization")),
        ("/mcp?a=x%26y%3D%23&b=x%26y%3D%23", Some("Bearer t0ken-value"))
    );
    assert!(!home.read("w").contains("t0ken"));
    home.run_with("call t", &env("a\r\nX-Other: b")).exits(2).says("header Authorization has a line break");
}

#[test]
fn a_bad_entry_is_located_and_disables_only_itself() {
    let home = home_reporting("fine");
    for (bad, line, said) in [
        ("comand = 'x'", 5, "Did you mean command?"),
        ("command = 'x'\nargs = '-v'", 6, "args must be a list"),
        ("url = 'localhost:80'", 5, "not an http or https address"),
        ("url = 'http://h.example'\nenv = {}", 6, "env belongs with a command"),
        ("command = 'x'\ntimeout = '5s'", 6, "expected seconds"),
        ("command = 'x'\nprotocol = '2020'", 6, "2026-07-28"),
    ] {
        home.write(USER_FILE, format!("{}[servers.bad]\n{bad}\n", entry("good", "")));
        home.run("call t").exits(0).prints("fine").says(&format!("config.toml:{line}: server bad")).says(said);
        home.run("tools -s bad").exits(2).says(said);
    }
}

#[test]
fn a_file_that_is_broken_or_newer_is_refused_and_never_written() {
    let home = home_reporting("");
    for (content, said) in
        [("version = 1\n[servers.a\n", "mcp-loupe.toml:2: not valid TOML"), ("version = 2\n", "version 2 is newer")]
    {
        home.write(PROJECT_FILE, content);
        for command in ["servers", "servers add b --force -- sh server.sh", "servers remove a"] {
            home.run(command).exits(2).says(said);
        }
        assert_eq!(home.read(PROJECT_FILE), content);
        home.run("call t -- sh server.sh").exits(0);
    }
}

#[test]
fn adding_tests_first_and_saves_nothing_on_failure() {
    let home = home_reporting("$1");
    home.run("servers add dead -- sh -c 'exit 4'").exits(3).says("exited with 4").says("Nothing was saved");
    assert_eq!(home.read(USER_FILE), "");
    assert!(
        home.run("servers add s --description Mine -e A=b -- sh server.sh 'two words'")
            .exits(0)
            .stdout
            .contains("1 tool (t)")
    );
    home.run("servers add s -- sh server.sh").exits(2).says("has a server called s already");
    home.run("servers add a/b -- sh server.sh").exits(2).says("name cannot");
    home.run("servers add dead --force -- sh -c 'exit 4'").exits(0);
    assert_eq!(home.path().join(USER_FILE).metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let elsewhere = home.command(words("call s/t")).current_dir("/").output().unwrap();
    assert_eq!(elsewhere.stdout, b"two words\n");
    home.run("servers add s --replace -- sh server.sh again").exits(0);
    home.run("servers remove dead").exits(0);
    home.run("call t").prints("again");
}

#[test]
fn edits_keep_every_other_byte() {
    let home = home_reporting("");
    let top = "\u{feff}# Ours.\r\nversion = 1 # one\r\n";
    let loose = "\r\n# ---- Servers ----\r\n";
    let kept = "\r\n# Keep me.\r\n[servers.kept]\r\ncommand   = 'sh'  # aligned\r\nargs = [\r\n  'a', # why\r\n]\r\n";
    home.write(
        "real.toml",
        format!("{top}{loose}\r\n# Goes.\r\n[servers.old]\r\ncommand = 'x'\r\n[servers.old.env]\r\nA = 'b'\r\n{kept}"),
    );
    symlink("real.toml", home.path().join(PROJECT_FILE)).unwrap();
    home.run("servers remove old").exits(0);
    home.run("servers add new -- sh server.sh").exits(0);
    let added = "\r\n[servers.new]\r\ncommand = \"sh\"\r\nargs = [\"server.sh\"]\r\ncwd = \".\"\r\n";
    assert_eq!(home.read("real.toml"), format!("{top}{loose}{kept}{added}"));
    assert_eq!(states(&home), ["kept not approved", "new ready"]);
    home.run("servers add kept --replace --force -- dash a").exits(0);
    assert_eq!(home.read("real.toml"), format!("{top}{loose}{}{added}", kept.replace("'sh'", "\"dash\"")));
}

#[test]
fn copies_that_edit_one_file_at_once_lose_nothing() {
    let home = home_reporting("");
    home.write(PROJECT_FILE, (0..8).map(|number| entry(&format!("old{number}"), "")).collect::<String>());
    let commands = (0..8)
        .flat_map(|number| [format!("servers add new{number} -- sh server.sh"), format!("servers remove old{number}")]);
    let copies: Vec<_> =
        commands.map(|line| home.command(words(&line)).stdout(Stdio::null()).spawn().unwrap()).collect();
    assert!(copies.into_iter().all(|mut copy| copy.wait().unwrap().success()));
    let mut left = states(&home);
    left.sort();
    assert_eq!(left, (0..8).map(|number| format!("new{number} ready")).collect::<Vec<_>>());
}

#[test]
fn a_literal_credential_goes_only_into_the_users_file() {
    let home = home_reporting("");
    home.write(PROJECT_FILE, "version = 1\n");
    for flags in [
        "-e API_TOKEN=hunter2 -- sh server.sh",
        "-e 'API_TOKEN=${T:-hunter2}' -- sh server.sh",
        "-e DB=postgres://u:hunter2@db -- sh server.sh",
        "-- sh server.sh --api-key hunter2",
        "--url http://127.0.0.1:1/?token=hunter2",
        "--url http://127.0.0.1:1 -H 'Authorization: Bearer hunter2'",
    ] {
        assert!(
            !home.run(&format!("servers add s --force {flags}")).exits(2).says("--user").stderr.contains("hunter2")
        );
    }
    assert_eq!(home.read(PROJECT_FILE), "version = 1\n");
    home.run_with("servers add shared -e 'API_TOKEN=${T}' -- sh server.sh", &[("T", "hunter2")]).exits(0);
    home.run("servers add mine --user -- sh server.sh --api-key hunter2").exits(0);
    assert!(!home.read(PROJECT_FILE).contains("hunter2") && home.read(USER_FILE).contains("hunter2"));
    assert!(!home.run("servers --json").stdout.contains("hunter2"));
}

#[test]
fn exports_keep_variables_and_hold_no_secret() {
    let home = Home::new();
    home.write(
        USER_FILE,
        "[servers.local]\ncommand = 'srv'\nargs = ['--token', 'hunter2', '${DIR}']\nenv = { API_KEY = 'hunter2', MODE = 'x' }\ncwd = '/srv'\ndescription = 'Here'\n\
         [servers.remote]\nurl = 'https://h.example/mcp'\nquery = { q = 'a b' }\nheaders = { Authorization = 'Bearer hunter2' }\n\
         [servers.off]\ncommand = 'x'\ndisabled = true\n",
    );
    let local = json!({"command": "srv", "args": ["--token", "${LOCAL_TOKEN}", "${DIR}"], "env": {"API_KEY": "${API_KEY}", "MODE": "x"}, "cwd": "/srv"});
    let remote = json!({"url": "https://h.example/mcp?q=a+b", "headers": {"Authorization": "Bearer ${REMOTE_TOKEN}"}});
    let with = |base: &Value, more: Value| {
        base.as_object().unwrap().clone().into_iter().chain(more.as_object().unwrap().clone()).collect::<Value>()
    };
    let common = json!({"mcpServers": {"local": with(&local, json!({"type": "stdio"})), "remote": with(&remote, json!({"type": "http"}))}});
    assert_eq!(home.run_with("export mcp-json", &[("DIR", "filled")]).says("became ${REMOTE_TOKEN}").json(), common);

    let hive = json!({"servers": [
        with(&local, json!({"name": "local", "transport": "stdio", "description": "Here"})),
        with(&remote, json!({"name": "remote", "transport": "http"})),
    ]});
    for _ in 0..2 {
        home.run("export hive -o mcp_servers.json").exits(0).says("Streamable HTTP");
        assert_eq!(serde_json::from_str::<Value>(&home.read("mcp_servers.json")).unwrap(), hive);
    }
    home.write("host.json", r#"{"mcpServers": {"theirs": {"command": "x"}}}"#);
    home.run("export mcp-json -o host.json").exits(2).says("would be lost");
}
