//! Other hosts' files, each written here in that host's own way.

use serde_json::{Value, json};

use crate::support::http::{Mock, modern};
use crate::support::script::reporting;
use crate::support::{Home, USER_FILE};

const LOCAL: &str = r#""command": "sh", "args": ["server.sh", "a b"], "env": {"PORT": 80}"#;

/// Each has a stdio server `local` and an HTTP server `remote` with a bearer token from `TOKEN`.
fn files() -> Vec<(&'static str, &'static str, String)> {
    let common = |key: &str, remote: &str| {
        format!(r#"{{"other": 1, "{key}": {{"local": {{{LOCAL}}}, "remote": {{{remote}}}}}}}"#)
    };
    let remote =
        |lead: &str, token: &str| format!(r#"{lead}: "URL", "headers": {{"Authorization": "Bearer {token}"}}"#);
    let hive = remote(r#""transport": "http", "url""#, "t0ken");
    vec![
        (
            "Claude Desktop",
            ".config/Claude/claude_desktop_config.json",
            common("mcpServers", &remote(r#""url""#, "t0ken")),
        ),
        ("Claude Code", ".mcp.json", common("mcpServers", &remote(r#""type": "streamable-http", "url""#, "${TOKEN}"))),
        ("Cursor", ".cursor/mcp.json", common("mcpServers", &remote(r#""url""#, "${env:TOKEN}"))),
        ("VS Code", ".vscode/mcp.json", common("servers", &remote(r#""type": "http", "url""#, "${input:TOKEN}"))),
        (
            "VS Code",
            ".config/Code/User/settings.json",
            format!(r#"{{"mcp": {}}}"#, common("servers", &remote(r#""url""#, "${env:TOKEN}"))),
        ),
        (
            "Windsurf",
            ".codeium/windsurf/mcp_config.json",
            common("mcpServers", &remote(r#""serverUrl""#, "${file:~/token}")),
        ),
        ("Gemini CLI", ".gemini/settings.json", common("mcpServers", &remote(r#""httpUrl""#, "$TOKEN"))),
        ("Zed", ".config/zed/settings.json", common("context_servers", &remote(r#""url""#, "t0ken"))),
        (
            "Cline",
            ".cline/data/settings/cline_mcp_settings.json",
            common(
                "mcpServers",
                &format!(r#""transport": {{{}}}"#, remote(r#""type": "streamableHttp", "url""#, "${env:TOKEN}")),
            ),
        ),
        (
            "opencode",
            "opencode.jsonc",
            format!(
                r#"{{"mcp": {{"local": {{"type": "local", "command": ["sh", "server.sh", "a b"], "environment": {{"PORT": "80"}}}}, "remote": {{{}}}}}}}"#,
                remote(r#""type": "remote", "url""#, "{env:TOKEN}"),
            ),
        ),
        (
            "Hive",
            "mcp_servers.json",
            format!(r#"{{"local": {{"transport": "stdio", "cwd": ".", {LOCAL}}}, "remote": {{{hive}}}}}"#),
        ),
        (
            "Hive",
            "mcp_servers.json",
            format!(
                r#"{{"servers": [{{"name": "local", "transport": "stdio", {LOCAL}}}, {{"name": "remote", {hive}}}]}}"#
            ),
        ),
        (
            "Codex",
            ".codex/config.toml",
            "model = 'm'\n[mcp_servers.local]\ncommand = 'sh'\nargs = ['server.sh', 'a b']\nenv = { PORT = 80 }\n\
            [mcp_servers.remote]\nurl = 'URL'\nbearer_token_env_var = 'TOKEN'\n"
                .into(),
        ),
    ]
}

fn listed(home: &Home, flags: &str, keys: &[&str]) -> Value {
    let servers = home.run(&format!("servers --json {flags}")).exits(0).json();
    servers
        .as_array()
        .unwrap()
        .iter()
        .map(|server| keys.iter().map(|key| server[key].clone()).collect::<Value>())
        .collect()
}

#[test]
fn every_hosts_file_is_found_given_and_used() {
    for (host, path, content) in files() {
        let (home, mock) = (Home::new(), Mock::start(|request, _| modern(request)));
        reporting(&home, "$1 $PORT");
        home.write("token", "t0ken\n");
        home.write(path, content.replace("URL", &mock.url));
        let wanted = json!([["local", host, "sh", ["server.sh", "a b"], null], ["remote", host, null, [], mock.url]]);
        for flags in [String::new(), format!("-c {path}")] {
            assert_eq!(listed(&home, &flags, &["name", "origin", "command", "args", "url"]), wanted, "{path} {flags}");
        }
        home.run("tools").exits(2);
        assert!(home.read("started").is_empty() && mock.seen("").is_empty());
        home.run("call t -s local").prints("a b 80");
        home.run_with("call t -s remote", &[("TOKEN", "t0ken")]).prints("done");
        assert_eq!(mock.seen("tools/call")[0].header("authorization"), Some("Bearer t0ken"), "{path}");
        assert_eq!(home.read(path), content.replace("URL", &mock.url));
    }
}

#[test]
fn files_as_people_save_them_read_like_clean_ones() {
    for (_, path, clean) in files() {
        let (home, clean) = (Home::new(), clean.replace("URL", "http://h.example/mcp"));
        let read = |content: Vec<u8>| {
            listed(&home, &format!("-c {}", home.write(path, content).display()), &["name", "command", "args", "url"])
        };
        let untidy = if path.ends_with("toml") {
            clean.replace('\n', " # note\r\n")
        } else {
            format!("// top\r\n{} /* end */", clean.replace("\"]", "\",\r\n]").replace("}}", "},\r\n}"))
        };
        let utf16 = format!("\u{feff}{untidy}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let wanted = read(clean.into());
        assert_eq!([read(format!("\u{feff}{untidy}").into()), read(utf16)], [wanted.clone(), wanted], "{path}");
    }
}

#[test]
fn identical_entries_merge_and_differing_ones_stay_apart() {
    let home = Home::new();
    home.write(
        ".cursor/mcp.json",
        r#"{"mcpServers": {"same": {"url": "http://h.example/${env:P}"}, "db": {"command": "a"}}}"#,
    );
    home.write(
        ".gemini/settings.json",
        r#"{"mcpServers": {"same": {"httpUrl": "http://h.example/$P"}, "db": {"command": "b"}}}"#,
    );
    assert_eq!(listed(&home, "", &["name"]), json!([["same"], ["db@cursor"], ["db@gemini-cli"]]));
    assert!(home.run("servers").stdout.contains("Cursor, Gemini CLI"));
    home.run("tools -s db").exits(2).says("db@cursor, db@gemini-cli");
    home.run("servers approve db@gemini-cli").exits(0);
    assert_eq!(listed(&home, "-s db", &["command"]), json!([["b"]]));
    home.run("servers remove db").exits(2).says("never written");
}

#[test]
fn whatever_a_host_has_switched_off_stays_off() {
    let home = Home::new();
    reporting(&home, "");
    let entry = |name: &str, more: &str| format!(r#""{name}": {{{LOCAL}{more}}}"#);
    home.write(".cline/mcp.json", format!(r#"{{"mcpServers": {{{}}}}}"#, entry("a", r#", "disabled": true"#)));
    home.write(".codex/config.toml", "[mcp_servers.b]\ncommand = 'sh'\nenabled = false\n");
    home.write(
        ".gemini/settings.json",
        format!(r#"{{"mcp": {{"excluded": ["c"]}}, "mcpServers": {{{}, {}}}}}"#, entry("c", ""), entry("d", "")),
    );
    home.write(".gemini/mcp-server-enablement.json", r#"{"d": {"enabled": false}}"#);
    home.write(".mcp.json", format!(r#"{{"mcpServers": {{{}}}}}"#, entry("e", "")));
    let here = home.path().canonicalize().unwrap();
    home.write(".claude.json", json!({"projects": {here.to_str().unwrap(): {"disabledMcpjsonServers": ["e"]}, "/elsewhere": {"mcpServers": {"f": {"command": "x"}}}}}).to_string());
    assert_eq!(listed(&home, "", &["state"]), Value::from(vec![json!(["disabled"]); 5]));
    home.run("tools -s a").exits(2).says("a is disabled");
    home.run("tools -c .gemini/settings.json -s c").exits(2).says("c is disabled");
    assert_eq!(home.read("started"), "");
}

#[test]
fn one_bad_entry_or_file_hides_no_other() {
    let home = Home::new();
    home.write(".cursor/mcp.json", "{\"mcpServers\": {\n\"ws\": {\"type\": \"ws\", \"url\": \"ws://h.example\"},\n\"fine\": {\"command\": \"a\"}}}");
    home.write(".mcp.json", "{\"mcpServers\": {\n\"a\": {} \"b\": {}}}");
    home.run("servers")
        .exits(0)
        .says("mcp.json:2: server ws: the transport ws is not supported")
        .says(".mcp.json:2: not valid JSON");
    assert_eq!(listed(&home, "", &["name", "state"]), json!([["ws", "invalid"], ["fine", "not approved"]]));
    home.write("package.json", r#"{"name": "x", "scripts": {}}"#);
    home.run("servers -c package.json").exits(2).says("no servers in a known format");
    home.run("servers -c missing.json").exits(2).says("missing.json cannot be read");
}

#[test]
fn vs_code_has_its_workspace_env_file_and_inputs() {
    let home = Home::new();
    reporting(&home, "${PWD##*/} $FILED $1");
    home.write("shop/.env", "FILED=yes\n");
    home.write(
        "shop/.vscode/mcp.json",
        r#"{"inputs": [{"id": "api-key", "password": true}], "servers": {"s": {"command": "sh",
            "args": ["${userHome}${/}server.sh", "${input:api-key}"], "envFile": "${workspaceFolder}/.env", "env": {"GONE": null}}}}"#,
    );
    home.run("call t -c shop/.vscode/mcp.json").exits(2).says("No value was given for api-key");
    home.run_with("call t -c shop/.vscode/mcp.json", &[("API_KEY", "k")]).prints("shop yes k");
}

#[test]
fn a_copy_keeps_the_folder_and_what_is_no_variable() {
    let home = Home::new();
    reporting(&home, "${PWD##*/} $1");
    home.write("tools/.keep", "");
    let script = home.path().join("server.sh");
    home.write(
        "claude_desktop_config.json",
        json!({"mcpServers": {"s": {"command": "sh", "args": [script, "${NOT_OURS}"], "cwd": "tools"}}}).to_string(),
    );
    home.run("servers add mine -c claude_desktop_config.json -s s").exits(0);
    assert!(home.read(USER_FILE).contains("$${NOT_OURS}"));
    home.run("call t").prints("tools ${NOT_OURS}");
}

#[test]
fn a_registry_file_gives_a_server_for_each_way() {
    let home = Home::new();
    let file = json!({"name": "com.example/notes", "packages": [
        {"registryType": "npm", "identifier": "@example/notes", "version": "1.2.0", "transport": {"type": "stdio"},
         "packageArguments": [{"type": "named", "name": "--dir", "default": "/notes"}, {"type": "positional", "valueHint": "extra"}]},
        {"registry_type": "oci", "identifier": "example/notes", "version": "1.2.0", "environment_variables": [{"name": "KEY", "is_required": true}]},
    ], "remotes": [{"type": "sse", "url": "https://{tenant}.example/sse", "variables": {"tenant": {"isRequired": true}}}]});
    home.write("server.json", file.to_string());
    assert_eq!(
        listed(&home, "-c server.json", &["name", "transport", "command", "args", "url"]),
        json!([
            ["notes@npm", "stdio", "npx", ["-y", "@example/notes@1.2.0", "--dir=/notes"], null],
            ["notes@oci", "stdio", "docker", ["run", "-i", "--rm", "-e", "KEY", "example/notes:1.2.0"], null],
            ["notes@remote", "sse", null, [], "https://${input:tenant}.example/sse"],
        ])
    );
}

#[test]
fn what_readmes_show_can_be_pasted() {
    let places = mcp_loupe::config::Places::of_process().unwrap();
    let read = |text: &str| {
        let servers = mcp_loupe::config::read_snippet(text, &places)?;
        Ok::<Value, String>(
            servers.into_iter().map(|(name, definition)| (name, Value::from(definition.fields()))).collect(),
        )
    };
    let npx = json!({"command": "npx", "args": ["-y", "@scope/files@1", "a b"], "env": {"K": "v"}});
    for text in [
        "$ K=v npx -y \\\n  @scope/files@1 'a b'".to_owned(),
        "claude mcp add files -e K=v -- npx -y @scope/files@1 \"a b\"".into(),
        format!("```json\n{}\n```", json!({"mcpServers": {"files": npx}})),
        format!("\"files\": {npx},"),
        npx.to_string(),
        "[mcp_servers.files]\ncommand = 'npx'\nargs = ['-y', '@scope/files@1', 'a b']\nenv = { K = 'v' }".into(),
    ] {
        assert_eq!(read(&text), Ok(json!({"files": npx})), "{text}");
    }
    assert_eq!(
        read("http://localhost:3001/mcp?a=1#b"),
        Ok(json!({"localhost-3001": {"url": "http://localhost:3001/mcp?a=1#b"}}))
    );
    let remote = json!({"docs": {"url": "https://h.example/sse", "transport": "sse", "headers": {"X-Key": "${KEY}"}}});
    assert_eq!(read("claude mcp add --transport sse docs https://h.example/sse --header \"X-Key: $KEY\""), Ok(remote));
    assert_eq!(read("docker run -i -e TOKEN ghcr.io/acme/files:2").unwrap()["files"]["command"], "docker");
    assert!(["", "cd x && node y", "npx 'a", "{\"mcpServers\": "].iter().all(|text| read(text).is_err()));
}
