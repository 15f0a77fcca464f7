use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;

use super::{home_with, reply};
use crate::support::client::Serving;
use crate::support::http::{Mock, Request, json_response};
use crate::support::terminal::{Tui, WIDE};
use crate::support::{Home, USER_FILE, run};

const KEY: &str = "service-key-QQQQ";
const PATH: &str = "/kaif/v2/mcp/tools";
const TOOLS: [&str; 4] =
    ["servicenow_get_all_incidents", "bridge_list_tables", "servicenow_create_incident", "azure_keyvault"];

struct Bridge {
    mock: Mock,
    /// Tokens with a lower number have expired.
    oldest_valid: Arc<AtomicUsize>,
}

fn detail(status: u16, text: &str) -> String {
    reply(status, json!({"detail": text, "status_code": status}))
}

fn call(request: &Request) -> String {
    let name = request.body["params"]["name"].as_str().unwrap_or_default();
    match (request.header("x-route-version"), request.header("x-instance-id")) {
        (None, _) => detail(403, "Agent instance not found in default collection"),
        (_, Some("silent")) => json_response(&request.result(json!({"data": []}))),
        (Some("v3"), Some("triage-v1")) if name == "azure_keyvault" => {
            detail(403, "Tool not allowed for profile 'default'")
        }
        (Some("v3"), Some("triage-v1")) if request.query("tenant_id").and(request.query("account_id")).is_some() => {
            json_response(&request.result(json!({"data": [name, request.body["params"]["arguments"]]})))
        }
        _ => detail(403, "Forbidden"),
    }
}

impl Bridge {
    fn start() -> Bridge {
        let (issued, oldest_valid) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
        let oldest = oldest_valid.clone();
        let mock = Mock::start(move |request, _| {
            let token = request.header("authorization").and_then(|value| value.strip_prefix("Bearer ZZZZZZ-"));
            match (request.route(), request.method()) {
                ("/api/iam/v4/identity/token", _) if request.body == json!({"apikey": KEY}) => {
                    reply(200, json!({"token": format!("ZZZZZZ-{}", issued.fetch_add(1, SeqCst))}))
                }
                _ if token.is_none_or(|number| number.parse::<usize>().unwrap() < oldest.load(SeqCst)) => {
                    detail(401, "Unauthorized")
                }
                (PATH, "tools/list") => {
                    let schema = json!({"type": "object", "properties": {"limit": {"type": "integer"}}});
                    let tools = TOOLS.map(|name| json!({"name": name, "inputSchema": schema}));
                    json_response(&request.result(json!({"tools": tools})))
                }
                (PATH, "tools/call") if request.body["jsonrpc"] == "2.0" => call(request),
                _ => reply(422, json!({"detail": "Request body is not valid JSON-RPC 2.0"})),
            }
        });
        Bridge { mock, oldest_valid }
    }

    fn home(&self) -> Home {
        let home = home_with(
            "kind = 'bridge'\nurl = '${BRIDGE_MCP_SERVER_URL}'\nhost = '${KAIF_HOST}'\napi_key = '${SERVICE_API_KEY}'\n\
             account_id = 'acme & co'\ndeployment = '${DEPLOYMENT:-triage-v1}'\ngroups = { azure = 'azure-tools' }",
        );
        home.write(".config/mcp-loupe/.env", self.variables());
        home
    }

    fn variables(&self) -> String {
        let host = self.mock.origin();
        format!("KAIF_HOST={host}\nBRIDGE_MCP_SERVER_URL={host}{PATH}\nSERVICE_API_KEY={KEY}\n")
    }
}

#[test]
fn a_call_is_routed_with_a_token_and_no_handshake_and_no_credential_is_kept() {
    let bridge = Bridge::start();
    let home = bridge.home();
    let called = home.run("call bridge_list_tables limit=3 --wire wire.jsonl");
    assert_eq!(called.exits(0).json(), json!({"data": ["bridge_list_tables", {"limit": 3}]}));
    let seen = bridge.mock.seen("");
    assert_eq!(seen.iter().map(Request::method).collect::<Vec<_>>(), ["POST", "tools/list", "tools/call"]);
    assert_eq!(seen[2].path, format!("{PATH}?tenant_id=acme+%26+co&account_id=acme+%26+co"));
    assert_eq!(seen[2].body["params"], json!({"name": "bridge_list_tables", "arguments": {"limit": 3}}));
    assert_eq!((seen[0].header("x-instance-id"), seen[2].header("accept")), (None, Some("application/json")));
    let wire = home.read("wire.jsonl");
    assert!(wire.contains("identity/token") && wire.contains("Bearer ••••••"), "{wire}");
    assert!(!["QQQQ", "ZZZZ"].iter().any(|secret| wire.contains(secret) || home.stores(secret)), "{wire}");
    assert_eq!(home.run("replay last").exits(0).stdout, called.stdout);
}

#[test]
fn an_expired_token_is_renewed_once() {
    let bridge = Bridge::start();
    let home = bridge.home();
    let mut agent = Serving::connect(&home, "", true);
    assert_eq!(agent.names(), TOOLS);
    bridge.oldest_valid.store(1, SeqCst);
    assert_eq!(agent.call(TOOLS[0])["result"]["structuredContent"]["data"][0], TOOLS[0]);
    assert_eq!((bridge.mock.seen("POST").len(), bridge.mock.seen("tools/call").len()), (2, 2));
    bridge.oldest_valid.store(usize::MAX, SeqCst);
    assert_eq!(agent.call(TOOLS[0])["result"]["isError"], true);
    assert_eq!((bridge.mock.seen("POST").len(), bridge.mock.seen("tools/call").len()), (3, 4));
}

#[test]
fn every_row_of_the_error_table_has_its_cause_and_fix() {
    let bridge = Bridge::start();
    let home = bridge.home();
    let with = |name, value| home.run_with("call bridge_list_tables", &[(name, value)]);
    with("SERVICE_API_KEY", "wrong-key").exits(3).says("not exchanged for a token").says("make a new key");
    with("DEPLOYMENT", "other").exits(3).says("X-Instance-Id is missing or wrong");
    with("DEPLOYMENT", "silent").exits(0).says("X-Instance-Id is missing or wrong");
    home.run("call azure_keyvault").exits(3).says("under mcp_tools");
    home.run(r#"request --raw '{"tool_name":"x"}'"#).exits(3).says("only a JSON-RPC 2.0 envelope");
    let (address, _held) = crate::support::http::closed_port();
    let closed = format!("http://{address}{PATH}");
    home.run_with("tools", &[("BRIDGE_MCP_SERVER_URL", &closed)]).exits(3).says("needs the VPN");

    let url = format!("--url '{}{PATH}?tenant_id=a&account_id=a'", bridge.mock.origin());
    let plain =
        |tool: &str, headers: &str| run(&format!("call {tool} {url} -H 'Authorization: Bearer ZZZZZZ-0' {headers}"));
    let routed = "-H 'X-Route-Version: v3' -H 'X-Instance-Id: triage-v1'";
    run(&format!("tools {url}")).exits(3).says("make a new key");
    run(&format!("tools --url {closed}")).exits(3).says("needs the VPN");
    plain(TOOLS[0], "").exits(3).says("Without the header X-Route-Version");
    plain(TOOLS[0], "-H 'X-Route-Version: v3'").exits(3).says("X-Instance-Id is missing or wrong");
    plain(TOOLS[0], "--protocol 2025-06-18").exits(3).says("only a JSON-RPC 2.0 envelope");
    plain("azure_keyvault", routed).exits(3).says("under mcp_tools");
    plain(TOOLS[0], routed).exits(0).says("refuses the handshake");
}

#[test]
fn tools_are_listed_before_there_is_a_deployment_but_not_called() {
    let bridge = Bridge::start();
    let home = bridge.home();
    home.write(USER_FILE, home.read(USER_FILE).replace("deployment", "# deployment"));
    let groups = json!([
        {"name": "servicenow-mcp", "operations": [TOOLS[0], TOOLS[2]]},
        {"name": "bridge-mcp", "operations": [TOOLS[1]]},
        {"name": "azure-tools", "operations": [TOOLS[3]]},
    ]);
    assert_eq!(home.run("export catalog").exits(0).json()["tools"], groups);
    home.run("tools --tag bridge").prints(TOOLS[1]);
    home.run("call bridge_list_tables").exits(2).says("routes a call by deployment");
    assert!(bridge.mock.seen("tools/call").is_empty());
}

#[test]
fn any_http_entry_can_use_its_parts() {
    let bridge = Bridge::start();
    let host = bridge.mock.origin();
    let home = home_with(&format!(
        "url = '{host}{PATH}'\nhandshake = false\napi_key = '{KEY}'\ntoken_url = '{host}/api/iam/v4/identity/token'\n\
         query = {{ tenant_id = 't', account_id = 'a' }}\nheaders = {{ X-Route-Version = 'v3', X-Instance-Id = 'triage-v1' }}"
    ));
    assert_eq!(home.run("call bridge_list_tables").exits(0).stderr, "");
    home.write(USER_FILE, home.read(USER_FILE) + "token_field = 'access_token'");
    home.run("tools").exits(3).says("no access_token").says("It has: token");
}

#[test]
fn it_is_added_grouped_and_called_on_screen() {
    let (bridge, home) = (Bridge::start(), Home::new());
    home.write(".config/mcp-loupe/.env", bridge.variables() + "BRIDGE_ACCOUNT_ID=acme\n");
    let mut tui = Tui::start(&home, WIDE, "");
    tui.sees("Welcome").press("abridge\r").sees("${KAIF_HOST}").click("deployment ").press("triage-v1\r");
    tui.sees("Saved bridge").sees("● bridge").open("bridge_list_tables").press("\r").sees("\"bridge_list_tables\"");
    tui.sees("POST token");
    assert!(!tui.raw().contains("ZZZZ") && !home.read(USER_FILE).contains(KEY));
}
