//! Streamable HTTP in both eras.

use std::io::{Read, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use serde_json::json;

use crate::support::http::{EVENTS, Mock, Request, json_response, legacy, modern, response};
use crate::support::{Home, Run, run, wait_until};

fn call(mock: &Mock, rest: &str) -> Run {
    run(&format!("call t {rest} --url {}", mock.url))
}

/// `base`, except for `method`.
fn except(
    base: fn(&Request) -> String,
    method: &'static str,
    odd: impl Fn(&Request) -> String + Send + Sync + 'static,
) -> Mock {
    Mock::start(move |request, _| if request.method() == method { odd(request) } else { base(request) })
}

#[test]
fn a_modern_call_mirrors_its_method_name_and_marked_arguments() {
    let mock = Mock::start(|request, _| modern(request));
    call(&mock, "zone=Zürich").exits(0).prints("done").says("bad was left out");
    call(&mock, r#"--args '{"zone": "eu"}' --force"#).exits(0);
    let calls = mock.seen("tools/call");
    let mirrored =
        ["mcp-protocol-version", "mcp-method", "mcp-name", "mcp-param-zone"].map(|name| calls[0].header(name).unwrap());
    assert_eq!(mirrored, ["2026-07-28", "tools/call", "t", "=?base64?WsO8cmljaA==?="]);
    assert_eq!(calls[1].header("mcp-param-zone"), Some("eu"));
    assert!(mock.seen("").iter().all(|request| request.verb == "POST"));
}

#[test]
fn an_older_server_gets_its_session_version_and_our_headers_on_everything() {
    let (mock, home) = (Mock::start(|request, _| legacy(request)), Home::new());
    home.run(&format!("call t -H 'Authorization: Bearer s3cret-token' --wire w --url {}", mock.url))
        .exits(0)
        .prints("done");
    let seen = mock.seen("");
    assert!(seen.iter().all(|request| request.header("authorization") == Some("Bearer s3cret-token")));
    assert!(seen.iter().all(
        |request| request.verb != "POST" || request.header("accept") == Some("application/json, text/event-stream")
    ));
    for request in &seen[2..] {
        assert_eq!(
            (request.header("mcp-session-id"), request.header("mcp-protocol-version")),
            (Some("session-0001"), Some("2025-06-18"))
        );
    }
    assert_eq!(mock.seen("DELETE").len(), 1);
    let wire = home.read("w");
    assert!(wire.contains("authorization: Bearer ••••••") && wire.contains("HTTP/1.1 200"));
    assert!(!wire.contains("s3cret") && !wire.contains("session-0001"));
}

#[test]
fn an_event_stream_carries_progress_and_the_answer() {
    let mock = except(legacy, "tools/call", |request| {
        let progress = json!({"jsonrpc": "2.0", "method": "notifications/progress",
            "params": {"progressToken": request.body["params"]["_meta"]["progressToken"], "progress": 0.5}});
        let answer = request.said("né").replacen(',', ",\r\ndata:", 1);
        response(
            200,
            EVENTS,
            &format!(": hello\r\n\r\nid: 1\r\ndata:\r\n\r\ndata: {progress}\r\n\r\ndata: {answer}\r\n\r\n"),
        )
    });
    call(&mock, "").exits(0).prints("né").says("progress: 0.5");
}

#[test]
fn any_success_will_do_for_a_notification() {
    for (status, body) in [(204, ""), (200, ""), (200, "null")] {
        let mock = except(legacy, "notifications/initialized", move |_| response(status, "", body));
        call(&mock, "").exits(0).prints("done").says(&format!("A notification got HTTP {status}"));
    }
}

#[test]
fn an_expired_session_is_renewed_once() {
    let calls = AtomicUsize::new(0);
    let once = except(legacy, "tools/call", move |request| {
        if calls.fetch_add(1, Ordering::SeqCst) == 0 { response(404, "", "") } else { legacy(request) }
    });
    call(&once, "").exits(0).prints("done").says("The session had expired");
    assert_eq!(once.seen("initialize")[1].header("mcp-session-id"), None);
    let always = except(legacy, "tools/call", |_| response(404, "", ""));
    call(&always, "").exits(3).says("HTTP 404");
    assert_eq!(always.seen("tools/call").len(), 2);
}

#[test]
fn a_failed_call_shows_its_evidence_and_is_not_repeated() {
    for (answer, said) in [
        (response(500, "", "<h1>Oops</h1>"), "<h1>Oops</h1>"),
        (response(401, "www-authenticate: Bearer realm=x\r\n", ""), "WWW-Authenticate: Bearer realm=x"),
        (response(200, "content-type: text/html\r\n", "<html>Log in</html>"), "<html>Log in</html>"),
        (response(200, EVENTS, "data: {\"jsonrpc\":"), "ended without an answer"),
        (response(200, "content-length: 999999999\r\n", ""), "over 256 MiB"),
        (String::new(), "may have run"),
    ] {
        let mock = except(modern, "tools/call", move |_| answer.clone());
        call(&mock, "").exits(3).says(said);
        assert_eq!(mock.seen("tools/call").len(), 1);
    }
}

#[test]
fn an_error_status_with_a_json_rpc_error_is_that_error() {
    let error = r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32020,"message":"Header mismatch"}}"#;
    call(&except(modern, "tools/call", move |_| response(400, "", error)), "").exits(1).says("-32020: Header mismatch");
}

#[test]
fn a_refused_connection_or_login_gives_no_verdict_on_the_era() {
    let mock = Mock::start(|_, _| response(401, "", ""));
    call(&mock, "").exits(3).says("HTTP 401").says("Authorization");
    assert_eq!(mock.seen("").len(), 1);
    let (unused, _held) = crate::support::http::closed_port();
    run(&format!("tools --url http://{unused}/mcp")).exits(3).says("Start the server");
}

#[test]
fn credentials_follow_a_redirect_only_within_the_origin() {
    let slashed =
        Mock::start(
            |request, _| {
                if request.path == "/mcp" { response(307, "location: /mcp/\r\n", "") } else { modern(request) }
            },
        );
    call(&slashed, "-H 'X-Api-Key: abcdefgh'").exits(0).prints("done");
    assert!(slashed.seen("").iter().all(|request| request.header("x-api-key") == Some("abcdefgh")));

    let elsewhere = Mock::start(|request, _| modern(request));
    let location = format!("location: {}\r\n", elsewhere.url);
    call(&Mock::start(move |_, _| response(307, &location, "")), "-H 'X-Api-Key: abcdefgh'")
        .exits(3)
        .says(&elsewhere.url);
    assert!(elsewhere.seen("").is_empty());
}

#[test]
fn a_modern_call_is_cancelled_by_closing_its_response() {
    let closed = Arc::new(AtomicUsize::new(0));
    let count = closed.clone();
    let mock = Mock::start(move |request, stream| {
        if request.method() == "tools/call" {
            stream.write_all(response(200, EVENTS, "").as_bytes()).unwrap();
            let _ = stream.read(&mut [0]);
            count.fetch_add(1, Ordering::SeqCst);
        }
        modern(request)
    });
    call(&mock, "--timeout 3").exits(3);
    wait_until(|| closed.load(Ordering::SeqCst) == 1, || "the response to be closed".into());
    assert!(mock.seen("notifications/cancelled").is_empty());
}

#[test]
fn a_question_on_the_get_stream_is_answered_by_post() {
    let (replied, reply) = mpsc::channel();
    let reply = Mutex::new(reply);
    let mock = Mock::start(move |request, _| match request.method() {
        "GET" => response(
            200,
            EVENTS,
            "data: {\"jsonrpc\":\"2.0\",\"id\":9,\"method\":\"elicitation/create\",\"params\":{\"message\":\"Sure?\"}}\n\n",
        ),
        "POST" => replied.send(request.body["result"]["action"].to_string()).map(|()| legacy(request)).unwrap(),
        "tools/call" => json_response(&request.said(&reply.lock().unwrap().recv().unwrap())),
        _ => legacy(request),
    });
    call(&mock, "").exits(0).prints("\"decline\"");
}

#[test]
fn a_404_that_answers_the_call_is_no_expired_session() {
    let error = |request: &Request| json!({"jsonrpc": "2.0", "id": request.body["id"], "error": {"code": -32602, "message": "No such row"}});
    let mock = except(legacy, "tools/call", move |request| response(404, "", &error(request).to_string()));
    call(&mock, "").exits(1).says("No such row");
    assert_eq!(mock.seen("tools/call").len(), 1);
}
