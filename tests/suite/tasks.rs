//! Long work: both designs of task, and streams that are taken up again.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::support::http::{EVENTS, Mock, json_response, legacy, modern, response};
use crate::support::script::{methods, server};
use crate::support::terminal::{Tui, WIDE, ctrl};
use crate::support::{Home, run, wait_until};

/// A 2026-07-28 server whose task goes through `states`, and stays in the last.
fn extension(states: Vec<Value>) -> Mock {
    let polls = AtomicUsize::new(0);
    Mock::start(move |request, _| {
        let declared = &request.body["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"]["extensions"];
        let mut task = match request.method() {
            method
                if method.starts_with("tasks/")
                    && (request.header("mcp-name") != Some("k1")
                        || declared["io.modelcontextprotocol/tasks"].is_null()) =>
            {
                return response(400, "", "");
            }
            "tools/call" => json!({"resultType": "task", "status": "working"}),
            "tasks/get" => states[polls.fetch_add(1, SeqCst).min(states.len() - 1)].clone(),
            "tasks/update" | "tasks/cancel" => json!({}),
            _ => return modern(request),
        };
        if task.is_null() {
            return response(503, "", "");
        }
        (task["taskId"], task["pollIntervalMs"]) = ("k1".into(), 1.into());
        json_response(&request.result(task))
    })
}

#[test]
fn a_task_of_the_extension_is_polled_and_each_question_answered_once() {
    let question =
        json!({"method": "elicitation/create", "params": {"message": "Sure?", "requestedSchema": {"type": "object"}}});
    let asking = json!({"status": "input_required", "inputRequests": {"q": question}});
    let done = json!({"status": "completed", "result": {"content": [{"type": "text", "text": "built"}]}});
    let mock = extension(vec![
        json!({"status": "working", "statusMessage": "linking"}),
        asking.clone(),
        Value::Null,
        asking,
        done,
    ]);
    run(&format!("call t --answer accept --url {}", mock.url))
        .exits(0)
        .prints("built")
        .says("task k1 is working: linking");
    let updates: Vec<_> =
        mock.seen("tasks/update").iter().map(|update| update.body["params"]["inputResponses"].clone()).collect();
    assert_eq!(updates, [json!({"q": {"action": "accept", "content": {}}})]);
    assert!(mock.seen("tasks/cancel").is_empty());

    let failed = extension(vec![json!({"status": "failed", "error": {"code": -32603, "message": "no disk"}})]);
    run(&format!("call t --url {}", failed.url)).exits(1).says("no disk");
    run(&format!("call t --url {}", extension(vec![json!({"status": "cancelled"})]).url))
        .exits(3)
        .says("cancelled at the server");
}

#[test]
fn a_task_is_cancelled_with_its_call() {
    let (mock, home) = (extension(vec![json!({"status": "working"})]), Home::new());
    let mut tui = Tui::start(&home, WIDE, &mock.url);
    tui.sees("3 t ").press("\r\r").sees("task k1 is working").press(&ctrl('c')).sees("- cancelled");
    wait_until(|| mock.seen("tasks/cancel").len() == 1, || "the cancellation".into());
}

#[test]
fn a_core_task_is_asked_for_where_it_must_be_and_brings_its_question_with_its_result() {
    let cases = r#"*'"initialize"'*) answer '{"protocolVersion":"2025-11-25","capabilities":{"tasks":{"requests":{"tools":{"call":{}}}}}}';;
*tools/list*) answer "{\"tools\":[{\"name\":\"t\",\"inputSchema\":{},\"execution\":{\"taskSupport\":\"$(cat support)\"}}]}";;
*tools/call*'"task":{}'*) answer '{"task":{"taskId":"k1","status":"working","pollInterval":1}}';;
*tasks/get*) answer '{"taskId":"k1","status":"input_required"}';;
*tasks/result*) waiting=$id; echo '{"jsonrpc":"2.0","id":"q","method":"elicitation/create","params":{"_meta":{"io.modelcontextprotocol/related-task":{"taskId":"k1"}}}}';;
*'"id":"q"'*related-task*k1*) id=$waiting; say 'as a task';;"#;
    for (support, setting, said) in
        [("required", "", "as a task"), ("optional", "", "done"), ("optional", "--set prefer_tasks=true", "as a task")]
    {
        let home = Home::new();
        home.write("support", support);
        home.run(&format!("call t {setting} {}", server(&home, "", cases))).exits(0).prints(said);
        assert_eq!(methods(&home).contains(&"tasks/get".into()), said != "done");
    }
}

#[test]
fn a_response_that_ends_early_is_taken_up_where_it_ended() {
    let call = parking_lot::Mutex::new(String::new());
    let mock = Mock::start(move |request, _| match (request.method(), request.header("last-event-id")) {
        ("tools/call", _) => {
            *call.lock() = request.said("resumed");
            response(200, EVENTS, "id: 1\nretry: 1\ndata:\n\nid: unfinished\ndata: {")
        }
        ("GET", Some("1")) => response(200, EVENTS, "id: 2\ndata:\n\n"),
        ("GET", Some("2")) => response(200, EVENTS, &format!("id: 3\ndata: {}\n\n", call.lock())),
        _ => legacy(request),
    });
    run(&format!("call t --url {}", mock.url)).exits(0).prints("resumed");
    let resumptions = mock.seen("GET").iter().filter(|get| get.header("last-event-id").is_some()).count();
    assert_eq!((mock.seen("tools/call").len(), resumptions), (1, 2));

    let forgetful = Mock::start(|request, _| match request.method() {
        "tools/call" => response(200, EVENTS, "id: 1\nretry: 1\ndata:\n\n"),
        "GET" => response(404, "", ""),
        _ => legacy(request),
    });
    run(&format!("call t --url {}", forgetful.url)).exits(3).says("may still have run");
    assert_eq!(forgetful.seen("tools/call").len(), 1);
}
