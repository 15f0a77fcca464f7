//! What editing, approving and exporting servers must not lose or hide.

use crate::support::script::{reporting, shop};
use crate::support::terminal::{Tui, WIDE, ctrl, paste};
use crate::support::{Home, USER_FILE};

#[test]
fn comments_stay_in_lists_and_around_inline_entries() {
    let (a, b) =
        ("# On a.\na = { command = 'x' }\n", "b.command = 'y'\nb.args = [\n  'p', # why p\n  # 'old',\n  'q',\n]\n");
    let start = format!(
        "[servers]\n# Mine.\n\n{a}{b}\n[servers.c]\ncommand = 'z'\n\n# [servers.old]\n\n[servers.c.env]\nA = '1'\n"
    );
    for (line, wanted) in [
        ("rename a first", start.replace("a = {", "first = {")),
        ("rename b second", start.replace("\nb.", "\nsecond.")),
        ("remove a", start.replace(a, "")),
        ("remove c", format!("[servers]\n# Mine.\n\n{a}{b}\n# [servers.old]\n")),
        ("add b --replace --force -- y p r", start.replace("'q'", "\"r\"")),
    ] {
        let home = Home::new();
        home.write(USER_FILE, &start);
        home.run(&format!("servers {line}")).exits(0);
        assert_eq!(home.read(USER_FILE), wanted, "{line}");
    }
}

#[test]
fn saving_again_replaces_only_the_change_that_was_reported() {
    let home = shop("");
    let start = home.read(USER_FILE);
    let mut tui = Tui::start(&home, WIDE, "");
    tui.sees("● shop").press("1e").sees("Edit shop").click("description ").press("Mine");
    home.write(USER_FILE, format!("{start}description = 'Theirs'\n"));
    tui.press("\r").sees("description of shop in");
    home.write(USER_FILE, "# Gone.\n");
    tui.press("\r").sees("was removed meanwhile");
    assert_eq!(home.read(USER_FILE), "# Gone.\n");
    tui.press("\r").sees("Saved shop");
}

#[test]
fn a_mask_hides_no_command_and_an_export_drops_none() {
    let home = Home::new();
    home.write(
        ".mcp.json",
        r#"{"mcpServers":{"a":{"command":"sh","args":["-c","API_KEY=abc123456 true; touch ran"]}}}"#,
    );
    home.run("servers approve a").prints("Approved a: sh -c 'API_KEY=•••••• true; touch ran'");
    assert_eq!(home.run("export mcp-json").json()["mcpServers"]["a"]["args"][1], "API_KEY=${API_KEY} true; touch ran");
}

#[test]
fn an_export_keeps_secrets_apart_and_leaves_another_form_of_a_server_alone() {
    let home = Home::new();
    let entry = |name: &str| format!("[servers.{name}]\ncommand = 'x'\nenv = {{ API_KEY = 'QQ${{{name}' }}\n");
    home.write(USER_FILE, entry("a") + &entry("b"));
    let servers = home.run("export mcp-json").json()["mcpServers"].clone();
    assert_eq!([&servers["a"]["env"]["API_KEY"], &servers["b"]["env"]["API_KEY"]], ["${API_KEY}", "${API_KEY_2}"]);
    let theirs = r#"{"mcpServers":{"a":{"command":"theirs"}}}"#;
    home.write("host.json", theirs);
    home.run("export mcp-json -o host.json").exits(2).says("would be lost");
    assert_eq!(home.read("host.json"), theirs);
}

#[test]
fn a_flags_credential_is_masked_in_json_too() {
    let home = Home::new();
    let mut tui = Tui::start(&home, WIDE, "");
    let snippet = r#"{"mcpServers":{"gh":{"command":"x","args":["--token","QQQQ"]}}}"#;
    tui.sees("Welcome").press(&paste(snippet)).sees("--token").press("\r").sees("name* string gh");
    tui.press(&ctrl('r')).sees("\"--token\",");
    assert!(!tui.raw().contains("QQ"));
}

#[test]
fn an_approval_holds_in_each_project_and_lapses_with_a_file_that_it_reads() {
    let home = Home::new();
    home.write(
        ".cursor/mcp.json",
        r#"{"mcpServers":{"a":{"command":"x","args":["${workspaceFolder}", "${file:arg}"]}}}"#,
    );
    home.write(".cursor/arg", "one");
    let run_in = |project: &str, line: &str| {
        let folder = home.write(&format!("{project}/mcp-loupe.toml"), "");
        let output = home.command(line.split(' ')).current_dir(folder.parent().unwrap()).output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    ["p", "q"].into_iter().for_each(|project| _ = run_in(project, "servers approve a"));
    assert!(run_in("p", "servers").contains("ready") && run_in("q", "servers").contains("ready"));
    home.write(".cursor/arg", "two");
    assert!(run_in("p", "servers").contains("not approved"));
}

#[test]
fn a_dollar_in_dotenv_is_plain_and_an_editors_variable_is_an_error() {
    let home = Home::new();
    reporting(&home, "$1 $2 $3");
    home.write(".env", "A=pa$word1\nB=\"${A}!\"\nC='$x'\n");
    home.write("mcp-loupe.toml", "[servers.a]\ncommand = 'sh'\nargs = ['server.sh', '${A}', '${B}', '${C}']\n");
    home.run("call t -s a").prints("pa$word1 pa$word1! $x");
    home.write(".vscode/mcp.json", r#"{"servers":{"b":{"command":"x","args":["${config:a.b}"]}}}"#);
    home.run("tools -s b").exits(2).says("${config:a.b}");
}
