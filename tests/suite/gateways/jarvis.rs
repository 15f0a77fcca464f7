use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{home_with, reply};
use crate::support::client::Serving;
use crate::support::http::{Mock, Request};
use crate::support::terminal::{Tui, WIDE};
use crate::support::{Home, run};

/// 526 of one namespace and five of another.
fn names() -> impl Iterator<Item = String> {
    let (incidents, mesh) =
        ((0..526).map(|at| format!("servicenow.incident.t{at}")), (0..5).map(|at| format!("jarvis.mesh.t{at}")));
    incidents.chain(mesh)
}

fn schema() -> Value {
    json!({"type": "object", "properties": {"urgency": {"type": "integer"}}})
}

/// The dialect of the guide: one list, dotted names, and errors inside a 200.
pub fn guide() -> Mock {
    let registered = Mutex::new(Vec::new());
    Mock::start(move |request, _| match (&*request.verb, request.route(), &request.body) {
        ("GET", "/api/tools", _) => {
            let prefix = request.query("namespace").map(|name| name + ".").unwrap_or_default();
            let tools =
                names().map(|name| json!({"name": name, "inputSchema": schema()})).chain(registered.lock().clone());
            reply(200, tools.filter(|tool| tool["name"].as_str().unwrap().starts_with(&prefix)).collect())
        }
        ("POST", "/api/tools", tool) => {
            let is_whole = ["name", "description", "inputSchema", "handler"].iter().all(|key| !tool[key].is_null());
            let is_taken = registered.lock().iter().any(|other: &Value| other["name"] == tool["name"]);
            if !is_whole || is_taken || !tool["name"].as_str().unwrap().contains('.') {
                return reply(400, json!({"error": "a tool needs a unique namespaced name and all its parts"}));
            }
            registered.lock().push(tool.clone());
            reply(201, json!({}))
        }
        ("POST", "/api/tools/invoke", body) if body["input"]["urgency"] == 9 => {
            reply(200, json!({"result": null, "duration_ms": 2, "error": "urgency is out of range"}))
        }
        ("POST", "/api/tools/invoke", body) if body["input"].is_object() => {
            reply(200, json!({"result": body, "duration_ms": 85, "error": null}))
        }
        _ => reply(404, json!({})),
    })
}

fn page(request: &Request) -> String {
    let number = |name, usual| request.query(name).map_or(usual, |text| text.parse().unwrap());
    if number("limit", 50) > 200 {
        return reply(400, json!({"error": {"code": "invalid", "message": "limit is at most 200", "status": 400}}));
    }
    let tool = |name: String| json!({"name": name.replace('.', "_"), "category": name.split('.').next(), "input_schema": schema()});
    let all: Vec<_> = names()
        .map(tool)
        .filter(|tool| request.query("category").is_none_or(|name| tool["category"] == name))
        .collect();
    let tools: Value = all.iter().skip(number("offset", 0)).take(number("limit", 50)).cloned().collect();
    reply(200, json!({"tools": tools, "total": all.len()}))
}

/// The dialect of the reference: a key, pages, and other spellings.
fn reference() -> Mock {
    Mock::start(|request, _| match (&*request.verb, request.route()) {
        (_, route) if route.starts_with("/api") => reply(404, json!({})),
        _ if request.header("authorization") != Some("Bearer jrv_QQQQQQ") => {
            reply(401, json!({"error": {"code": "unauthorized", "message": "No valid key", "status": 401}}))
        }
        ("GET", "/tools") => page(request),
        _ if request.body["input"]["urgency"] == 9 => reply(200, json!({"status": "error", "why": "out of range"})),
        _ => reply(200, json!({"status": "success", "output": request.body, "took": 85})),
    })
}

#[test]
fn both_dialects_list_every_tool_and_filter_at_the_host() {
    for (mock, filter) in [(guide(), "namespace"), (reference(), "category")] {
        let flags = format!("--kind jarvis --url {} --set api_key=jrv_QQQQQQ", mock.origin());
        let all = run(&format!("tools --json {flags}")).exits(0).json();
        assert_eq!((all.as_array().unwrap().len(), &all[530]["inputSchema"]), (531, &schema()));
        let some = run(&format!("tools {flags} --set namespace=servicenow"));
        assert_eq!((some.exits(0).stdout.lines().count(), some.stderr.contains("warning")), (526, false));
        assert_eq!(mock.seen("GET").last().unwrap().query(filter).unwrap(), "servicenow");
    }
}

#[test]
fn an_invocation_shows_the_hosts_time_and_an_error_inside_a_200_is_an_error() {
    let mock = guide();
    let home = home_with(&format!("kind = 'jarvis'\nurl = '{}'", mock.origin()));
    let called = home.run("call jarvis.mesh.t1 urgency=3 --wire wire.jsonl");
    assert_eq!(
        called.exits(0).says("server says 85 ms").json(),
        json!({"tool": "jarvis.mesh.t1", "input": {"urgency": 3}})
    );
    assert!(home.read("wire.jsonl").contains("/api/tools/invoke"));
    assert!(home.run("call jarvis.mesh.t1 urgency=9").exits(1).stdout.starts_with("urgency is out of range"));
    home.run("vary jarvis.mesh.t1 --rename health").exits(0);
    let mut agent = Serving::connect(&home, "", false);
    assert_eq!(agent.call("health")["result"]["structuredContent"]["tool"], "jarvis.mesh.t1");
    assert_eq!(home.run("history --json").json().as_array().unwrap().len(), 3);
}

#[test]
fn the_references_unknown_keys_can_be_named_and_its_refusals_are_explained() {
    let mock = reference();
    let flags = format!("--kind jarvis --url {}", mock.origin());
    run(&format!("tools {flags}")).exits(3).says("Set api_key");
    let call = format!("call jarvis_mesh_t1 {flags} --set api_key=jrv_QQQQQQ");
    assert_eq!(run(&call).exits(0).json()["status"], "success");
    let named = run(&format!("{call} --set names.result_field=output --set names.duration_field=took"));
    assert_eq!(named.says("server says 85 ms").json()["tool"], "jarvis_mesh_t1");
    assert_eq!(run(&format!("{call} urgency=9")).exits(1).json()["why"], "out of range");
    run(&format!("tools {flags} --set dialect=guide")).exits(3).says("No Jarvis tools API");
}

#[test]
fn it_is_added_and_called_on_screen() {
    let (mock, home) = (guide(), Home::new());
    let mut tui = Tui::start(&home, WIDE, "");
    tui.sees("Welcome").press(&format!("ajarvis {}\r", mock.origin())).sees("namespace").press("\r").sees("531 tools");
    tui.open("jarvis.mesh.t2").press("\r").sees("server 85 ms").sees("invoke jarvis.mesh.t2");
}

#[test]
fn a_raw_invocation_is_a_call_whatever_its_input_is_named() {
    let mock = Mock::start(|request, _| match &*request.verb {
        "GET" => reply(200, json!([{"name": "a.t", "inputSchema": schema()}])),
        _ => reply(200, json!({"result": request.body, "error": {}})),
    });
    let home = home_with(&format!("kind = 'jarvis'\nurl = '{}'\nnames.input_field = 'args'", mock.origin()));
    let request = r#"request tools/call '{"name":"a.t","arguments":{"urgency":1}}'"#;
    home.run("vary a.t --confirm always").exits(0);
    home.run(request).exits(2).says("Not confirmed");
    home.run(&format!("{request} --yes")).exits(0);
    assert_eq!(home.run("replay last --yes").exits(0).json(), json!({"tool": "a.t", "args": {"urgency": 1}}));
}
