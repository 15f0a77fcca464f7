//! `request`, and what `call` does with a result: paths, saved blocks and the output schema.

use serde_json::json;

use crate::support::http::{Mock, json_response, modern};
use crate::support::script::{ECHO, methods, server};
use crate::support::{Home, run};

#[test]
fn any_message_goes_out_and_its_answer_comes_back() {
    let home = Home::new();
    let cases = r#"*tools/list*) exit 1;;
*'"mine"'*) answer '{"seen":1.10}';;
oops*) id=null; refuse '{"code":-32700,"message":"Parse error"}';;
mute*) ;;"#;
    let flags = server(&home, "trap '' TERM", cases);
    home.run(&format!(r#"request mine '{{"n": 1e3, "_meta": {{"k": 1}}}}' {flags}"#))
        .exits(0)
        .prints(r#"{"seen":1.10}"#);
    assert!(home.read("received").contains(r#""method":"mine","params":{"n":1e3,"_meta":{"k":1}}}"#));
    assert_eq!(home.run(&format!("request other {flags}")).exits(1).json()["error"]["code"], -32601);
    home.run(&format!("request notifications/x --notify {flags}")).exits(0).says("expects no answer");
    assert_eq!(methods(&home).last().unwrap(), "notifications/x");

    home.write("message", "\u{feff}{\r\n  \"id\": \"a b\",\r\n  \"method\": \"mine\"\r\n}\r\n");
    let answered = home.run(&format!("request --raw @message --path seen {flags}"));
    assert_eq!((&*answered.stdout, &*answered.stderr), ("1.10\n", ""));
    home.run(&format!("request --raw 'oops {{' {flags}")).exits(1).says("Parse error");
    assert!(home.read("received").ends_with("\noops {\n"));
    home.run(&format!("request --raw mute {flags}")).exits(3).says("No answer");
    home.run(&format!("request mine '[1]' {flags}")).exits(2).says("not an object");
    home.run("request ping --demo").exits(2).says("one server");
}

#[test]
fn over_http_the_headers_follow_the_message_and_the_users_meta_wins() {
    let mock = Mock::start(|request, _| match request.method() {
        "mine" => json_response(&request.result(json!({}))),
        _ => modern(request),
    });
    let version = "io.modelcontextprotocol/protocolVersion";
    run(&format!(r#"request mine '{{"_meta":{{"{version}":"1999"}}}}' --url {}"#, mock.url)).exits(0);
    let sent = &mock.seen("mine")[0];
    assert_eq!((sent.header("mcp-method"), &sent.body["params"]["_meta"][version]), (Some("mine"), &json!("1999")));
    assert!(sent.body["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"].is_object());

    run(&format!(r#"request tools/call '{{"name":"t","arguments":{{"zone":"eu"}}}}' --url {}"#, mock.url)).exits(0);
    let sent = &mock.seen("tools/call")[0];
    assert_eq!(
        (sent.header("mcp-name"), sent.header("mcp-param-Zone".to_lowercase().as_str())),
        (Some("t"), Some("eu"))
    );
}

#[test]
fn a_path_narrows_a_result_and_keeps_its_digits() {
    let home = Home::new();
    let call = format!(r#"call t --args '{{"rows":[{{"n":1.10}},{{"n":"two"}}]}}' PATH {}"#, server(&home, "", ECHO));
    home.run(&call.replace("PATH", "--path '$..n'")).exits(0).prints("1.10\ntwo");
    home.run(&call.replace("PATH", "--json --path '$.structuredContent.method'")).prints(r#"["tools/call"]"#);
    home.run(&call.replace("PATH", "--path absent")).prints("").says("no match");
    home.run(&call.replace("PATH", "--path '$['")).exits(2);
}

#[test]
fn binary_blocks_are_saved_under_names_that_the_server_cannot_choose() {
    let home = Home::new();
    let cases = r#"*tools/list*) answer "{\"tools\":[$(tool ../up)]}";;
*tools/call*) answer '{"content":[{"type":"image","mimeType":"image/png","data":"AQI="},{"type":"resource","resource":{"uri":"file:///../x.sh","mimeType":"application/sh","blob":"Aw=="}}]}';;"#;
    home.write("out/up.png", "mine");
    home.run(&format!("call ../up --save out {}", server(&home, "", cases))).exits(0);
    assert_eq!(
        ["out/up.png", "out/up-2.png", "out/up.bin"].map(|name| home.read(name)),
        ["mine", "\u{1}\u{2}", "\u{3}"]
    );
}

#[test]
fn a_result_that_breaks_its_output_schema_gets_a_warning_unless_it_is_an_error() {
    let cases = r#"*tools/list*) answer '{"tools":[{"name":"t","inputSchema":{"type":"object"},"outputSchema":{"properties":{"n":{"type":"integer"}}}}]}';;
*tools/call*) answer "$(cat result)";;"#;
    for (result, code, warning) in [
        (r#""structuredContent":{"n":1}"#, 0, None),
        (r#""structuredContent":{"n":"1"}"#, 0, Some("breaks its outputSchema: n must be of type integer")),
        (r#""isError":false"#, 0, Some("has no structuredContent")),
        (r#""isError":true"#, 1, None),
    ] {
        let home = Home::new();
        home.write("result", format!(r#"{{"content":[],{result}}}"#));
        let called = home.run(&format!("call t {}", server(&home, "", cases)));
        assert_eq!(called.exits(code).says(warning.unwrap_or_default()).stderr.contains("warning"), warning.is_some());
    }
}

#[test]
fn a_call_inside_a_batch_is_confirmed_like_any_other() {
    let home = crate::support::script::shop("");
    home.run("vary refund --confirm always").exits(0);
    let call = r#"{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"refund"}}"#;
    home.run(&format!("request --raw '[{},{call}]'", call.replace("refund", "find_order")))
        .exits(2)
        .says("Not confirmed");
    assert!(!home.read("received").contains("tools/call"));
}
