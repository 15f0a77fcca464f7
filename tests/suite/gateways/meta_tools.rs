//! Finding a catalog behind meta-tools, whatever its spellings.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::home_with;
use crate::support::client::Serving;
use crate::support::http::{Mock, Request, json_response, modern};
use crate::support::terminal::{Tui, WIDE};
use crate::support::{Home, USER_FILE};

#[derive(Default)]
pub struct State {
    /// Each with the arguments that began it.
    pub jobs: Vec<Value>,
    pub is_pending: bool,
    /// A run is accepted, and then the connection is closed.
    pub drops_runs: bool,
    pub wants_words: bool,
    /// The next answers of the job tool, in place of the truth.
    pub polls: Vec<Value>,
    /// Each of our names with the one that this gateway has for it.
    pub spellings: Vec<(&'static str, &'static str)>,
}

/// ConvergeSense's five tools.
pub struct Gateway {
    pub mock: Mock,
    pub state: Arc<Mutex<State>>,
}

const OPERATIONS: [&str; 4] = ["fresh.read", "cached.read", "stale.read", "failing.read"];

fn meta_tool(name: &str, properties: Value) -> Value {
    let required: Vec<_> = properties.as_object().unwrap().keys().filter(|key| *key != "query").collect();
    json!({"name": name, "inputSchema": {"type": "object", "properties": properties, "required": required}})
}

pub fn data(value: Value) -> Value {
    json!({"content": [{"type": "text", "text": value.to_string()}]})
}

fn refusal(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}], "isError": true})
}

impl State {
    fn job(&self, at: usize) -> Value {
        let (id, began) = (format!("job-{at}"), &self.jobs[at]);
        let freshness = if began["mode"] == "live" {
            "fresh"
        } else {
            began["tool_name"].as_str().unwrap().trim_end_matches(".read")
        };
        data(match freshness {
            _ if self.is_pending => json!({"job_id": id, "status": "pending"}),
            "failing" => json!({"job_id": id, "status": "failed", "error": {"code": "connector_down"}}),
            _ => json!({
                "job_id": id, "status": "completed", "result": {"asked": began["input"]}, "freshness": freshness,
                "observed_at": "2020-01-01T00:00:00Z", "snapshot_status": "partial", "warnings": ["W_LATE"],
                "connector_digest": "sha256:c0", "contract_digest": "sha256:d1",
            }),
        })
    }

    fn call(&mut self, tool: &str, arguments: &Value) -> Value {
        let is_known = OPERATIONS.iter().any(|name| arguments["tool_name"] == *name);
        match (tool, arguments["query"].as_str().unwrap_or_default()) {
            ("get_context", _) => data(json!({"workspace": {"name": "north"}, "permissions": ["devices:read"]})),
            ("search_tools", "") if self.wants_words => refusal("Say what you are looking for"),
            ("search_tools", words) => {
                let fits = |name: &&&str| name.contains(words) || (words == "outdated" && name.starts_with("stale"));
                let hits: Vec<_> = OPERATIONS.iter().filter(fits).map(|name| json!({"name": name})).collect();
                data(json!({"tools": hits, "total": hits.len()}))
            }
            ("get_job", _) if !self.polls.is_empty() => self.polls.remove(0),
            ("get_job", _) => self.job(arguments["job_id"].as_str().unwrap()[4..].parse().unwrap()),
            _ if !is_known => refusal("Tool not found"),
            ("describe_tool", _) => {
                let schema = json!({"type": "object", "properties": {"port": {"type": "integer"}}, "additionalProperties": false});
                data(json!({"name": arguments["tool_name"], "description": "Reads a port.", "input_schema": schema}))
            }
            _ if arguments["input"].as_object().unwrap().keys().any(|key| key != "port") => {
                refusal("Not in the contract")
            }
            _ if !arguments["idempotency_key"].is_string() => refusal("No key"),
            _ => match self.jobs.iter().position(|job| job["idempotency_key"] == arguments["idempotency_key"]) {
                Some(at) if self.jobs[at] == *arguments => self.job(at),
                Some(_) => refusal("The key belongs to another request"),
                None => {
                    self.jobs.push(arguments.clone());
                    self.job(self.jobs.len() - 1)
                }
            },
        }
    }

    fn respond(&mut self, request: &Request) -> String {
        let (text, params) = (json!({"type": "string"}), &request.body["params"]);
        let result = match request.method() {
            "tools/list" => json!({"tools": [
                meta_tool("convergesense_get_context", json!({})),
                meta_tool("convergesense_search_tools", json!({"query": text})),
                meta_tool("convergesense_describe_tool", json!({"tool_name": text})),
                meta_tool("convergesense_run_tool", json!({
                    "tool_name": text, "input": {"type": "object"}, "idempotency_key": text, "mode": {"enum": ["policy", "live"]},
                })),
                meta_tool("convergesense_get_job", json!({"job_id": text})),
            ]}),
            "tools/call" => {
                let ours = self
                    .spellings
                    .iter()
                    .fold(params["arguments"].to_string(), |json, (ours, theirs)| json.replace(theirs, ours));
                let tool = params["name"].as_str().unwrap().trim_start_matches("convergesense_");
                let result = self.call(tool, &serde_json::from_str(&ours).unwrap());
                if tool == "run_tool" && self.drops_runs {
                    return String::new();
                }
                result
            }
            _ => return modern(request),
        };
        json_response(
            &self.spellings.iter().fold(request.result(result), |json, (ours, theirs)| json.replace(ours, theirs)),
        )
    }
}

impl Gateway {
    pub fn start(state: State) -> (Gateway, Home) {
        let state = Arc::new(Mutex::new(state));
        let shared = state.clone();
        let mock = Mock::start(move |request, _| shared.lock().respond(request));
        let home = home_with(&format!("kind = 'convergesense'\nurl = '{}'", mock.url));
        (Gateway { mock, state }, home)
    }

    pub fn jobs(&self) -> usize {
        self.state.lock().jobs.len()
    }

    pub fn calls_of(&self, tool: &str) -> Vec<Value> {
        let calls = self.mock.seen("tools/call").into_iter().map(|call| call.body["params"].clone());
        calls
            .filter(|call| call["name"].as_str().unwrap().ends_with(tool))
            .map(|call| call["arguments"].clone())
            .collect()
    }
}

#[test]
fn the_operations_are_tools_with_their_contracts_as_forms() {
    let (gateway, home) = Gateway::start(State::default());
    let listed = home.run("tools --json");
    let tools = listed.exits(0).says("workspace: north").says("permissions: devices:read").json();
    assert_eq!(tools.as_array().unwrap().iter().map(|tool| &tool["name"]).collect::<Vec<_>>(), OPERATIONS);
    home.run("call fresh.read port=x").exits(2).says("port");
    assert_eq!(home.run("call fresh.read port=7").exits(0).json()["result"], json!({"asked": {"port": 7}}));
    assert_eq!(gateway.calls_of("run_tool")[0]["mode"], "policy");
    home.run("call gone.read").exits(2).says("binding is not ready").says("policy disables it");
    home.run("tools zzz").says("binding is not ready");
}

#[test]
fn search_goes_to_a_gateway_that_will_not_list() {
    let (_gateway, home) = Gateway::start(State { wants_words: true, ..State::default() });
    home.run("tools").exits(0).prints("").says("may have more tools");
    home.run("tools outdated").exits(0).prints("stale.read  Reads a port.");
    home.run("vary fresh.read --rename port_now").exits(0);
    home.run("call port_now").exits(0);
    home.run("replay last").exits(0);
    assert_eq!(Serving::connect(&home, "", true).names(), ["port_now"]);
    let mut tui = Tui::start(&home, WIDE, "");
    tui.sees("● gate").press("/outdated").sees("3 stale.read ").press("\r\r").sees("STALE");
}

#[test]
fn roles_are_recognised_from_the_schemas_and_fields_by_their_spelling() {
    let spellings = vec![
        ("tool_name", "binding"),
        ("\"input\"", "\"values\""),
        ("idempotency_key", "onceForIdempotence"),
        ("\"mode\"", "\"cache\""),
        ("job_id", "jobId"),
        ("input_schema", "inputSchema"),
        ("observed_at", "observedAt"),
    ];
    let (gateway, home) = Gateway::start(State { spellings, ..State::default() });
    home.run("call cached.read port=1 _mode=live").exits(0).says("freshness: fresh").says("observed: 2020");
    let sent = &gateway.calls_of("run_tool")[0];
    assert_eq!(
        (&sent["binding"], &sent["values"], &sent["cache"]),
        (&json!("cached.read"), &json!({"port": 1}), &json!("live"))
    );
}

#[test]
fn what_is_not_recognised_shows_the_answer_and_names_its_setting() {
    for (ours, theirs, setting, evidence) in [
        ("idempotency_key", "nonce", "key_argument", r#""nonce":{"type""#),
        (r#"\"status\""#, r#"\"phase\""#, "status_field", r#""phase":"completed""#),
        ("completed", "settled", "done_states", r#""status":"settled""#),
        (r#"\"tools\""#, r#"\"catalog\""#, "tools_field", r#""catalog":[{"#),
        ("input_schema", "accepts", "schema_field", r#""accepts":{"#),
        ("freshness", "recency", "freshness_field", "freshness unknown"),
    ] {
        let (gateway, home) = Gateway::start(State { spellings: vec![(ours, theirs)], ..State::default() });
        home.run("call fresh.read").says(&format!("names.{setting}")).says(evidence);
        let jobs = gateway.jobs();
        home.write(
            USER_FILE,
            format!("{}names.{setting} = '{}'", home.read(USER_FILE), theirs.trim_matches(['\\', '"'])),
        );
        assert!(!home.run("call fresh.read").exits(0).stderr.contains("names."), "{setting}");
        // A run whose end was not understood is not repeated.
        let had_ended = matches!(setting, "schema_field" | "freshness_field");
        assert_eq!(gateway.jobs(), if had_ended { jobs + 1 } else { 1 }, "{setting}");
    }
}

#[test]
fn grams_dynamic_mode_is_a_second_preset() {
    let mock = Mock::start(|request, _| {
        let (arguments, text) = (&request.body["params"]["arguments"], json!({"type": "string"}));
        let result = match (request.method(), request.body["params"]["name"].as_str()) {
            _ if request.header("gram-mode") != Some("dynamic") => return modern(request),
            ("tools/list", _) => json!({"tools": [
                {"name": "search_tools", "inputSchema": {"type": "object", "required": ["query"],
                    "properties": {"query": text, "tags": {"type": "array"}, "num_results": {"type": "integer", "maximum": 10}}}},
                meta_tool("describe_tools", json!({"tool_names": {"type": "array"}})),
                meta_tool("execute_tool", json!({"name": text, "arguments": {"type": "object"}})),
            ]}),
            (_, Some("search_tools")) if arguments["query"] == "" || arguments["num_results"].as_u64() > Some(10) => {
                refusal("invalid")
            }
            (_, Some("search_tools")) => data(json!({"tools": [{"name": "list_orders", "_meta": {"tags": ["shop"]}}]})),
            (_, Some("describe_tools")) => {
                let known = arguments["tool_names"].as_array().unwrap().iter().filter(|name| *name == "list_orders");
                let schema = json!({"type": "object", "properties": {"page": {"type": "integer"}}});
                data(
                    json!({"tools": known.map(|name| json!({"name": name, "inputSchema": schema})).collect::<Value>()}),
                )
            }
            (_, Some("execute_tool")) => data(arguments.clone()),
            _ => return modern(request),
        };
        json_response(&request.result(result))
    });
    let home = home_with(&format!("kind = 'gram-dynamic'\nurl = '{}'", mock.url));
    home.run("tools purchases --tag shop").exits(0).prints("list_orders");
    assert_eq!(
        home.run("call list_orders page=2").exits(0).json(),
        json!({"name": "list_orders", "arguments": {"page": 2}})
    );
    home.run("call other").exits(2).says("no tool other");
}

#[test]
fn it_is_added_on_screen() {
    let ((gateway, _), home) = (Gateway::start(State::default()), Home::new());
    let mut tui = Tui::start(&home, WIDE, "");
    tui.sees("Welcome").press(&format!("aconvergesense {}\r", gateway.mock.url)).sees("mode").press("\r");
    tui.sees("4 tools").press("1").sees("Workspace north").sees("Permissions devices:read");
}
