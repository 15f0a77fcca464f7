use serde_json::json;

use super::reply;
use crate::support::Home;
use crate::support::http::{Mock, Request, json_response, legacy};
use crate::support::terminal::{ESC, Tui, WIDE, ctrl, paste};

fn plain() -> Mock {
    Mock::start(|request, _| match (request.route(), request.method()) {
        ("/mcp/v1", "tools/list") => {
            let schema = json!({"type": "object", "properties": {"args": {"type": "string"}}});
            json_response(&request.result(json!({"tools": [{"name": "add_mcp_server", "inputSchema": schema}]})))
        }
        ("/mcp/v1", "tools/call") => json_response(&request.said("added")),
        _ => reply(404, json!({})),
    })
}

fn home_of(mock: &Mock) -> Home {
    let home = Home::new();
    home.write("mcp_servers.json", json!({"tools": {"transport": "http", "url": mock.origin()}}).to_string());
    home
}

#[test]
fn an_entry_of_hives_file_is_reached_as_hive_does_and_otherwise_as_mcp() {
    let mock = plain();
    home_of(&mock).run("call add_mcp_server -c mcp_servers.json").exits(0).prints("added");
    assert_eq!(mock.seen("").iter().map(Request::method).collect::<Vec<_>>(), ["tools/list", "tools/call"]);
    for path in ["/", "/mcp"] {
        let mock = Mock::start(
            move |request, _| if request.route() == path { legacy(request) } else { reply(404, json!({})) },
        );
        home_of(&mock).run("call t -c mcp_servers.json").exits(0).prints("done");
        assert_eq!(mock.seen("")[0].path, "/mcp/v1");
    }
    let nowhere = Mock::start(|_, _| reply(404, json!({})));
    home_of(&nowhere).run("tools -c mcp_servers.json").exits(3).says("JSON-RPC at /mcp/v1").says("HTTP at /mcp:");
}

#[test]
fn a_string_is_edited_as_json_and_sent_as_a_string() {
    let (mock, home) = (plain(), Home::new());
    let mut tui = Tui::start(&home, WIDE, "");
    tui.sees("Welcome")
        .press(&format!("ahive {}\r", mock.origin()))
        .sees("Add a hive server")
        .press("\r")
        .sees("Saved");
    tui.open("add_mcp_server").press(&ctrl('o')).sees("JSON inside this").press("J").sees("The JSON inside args");
    tui.press(&paste("[\n  \"srv.py\",\n  1.10\n"))
        .press(&ctrl('s'))
        .sees("not valid JSON")
        .press("]")
        .press(&ctrl('s'));
    tui.sees(r#"["srv.py",1.10]"#).press("\r").sees("added").press(ESC);
    assert_eq!(mock.seen("tools/call")[0].body["params"]["arguments"], json!({"args": r#"["srv.py",1.10]"#}));
}
