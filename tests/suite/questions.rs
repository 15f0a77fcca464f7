//! What servers ask of us, in both eras: headless, on screen, and through `serve`.

use serde_json::{Value, json};

use crate::support::client::{Serving, modern_meta};
use crate::support::script::{server, shop_entry};
use crate::support::terminal::{Tui, WIDE};
use crate::support::{Home, USER_FILE};

fn form() -> Value {
    let schema = json!({"type": "object", "required": ["count"], "properties": {"count": {"type": "integer"}, "colour": {"type": "string", "default": "teal"}}});
    json!({"method": "elicitation/create", "params": {"message": "How many?", "requestedSchema": schema}})
}

fn sampling() -> Value {
    let message = json!({"role": "user", "content": {"type": "text", "text": "Name a fruit"}});
    json!({"method": "sampling/createMessage", "params": {"systemPrompt": "Be brief", "messages": [message], "maxTokens": 9}})
}

fn visit(url: &str) -> Value {
    json!({"method": "elicitation/create", "params": {"mode": "url", "message": "Pay here", "url": url}})
}

/// A server whose tool `t` asks `question`, and answers with what it was told.
fn asking(is_modern: bool, question: &Value) -> Home {
    let home = Home::new();
    let cases = match is_modern {
        true => {
            r#"*server/discover*) answer '{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}';;
*inputResponses*) told=${line#*\"q\":}; answer "{\"content\":[],\"structuredContent\":${told%%\},\"_meta*}}";;
*tools/call*) answer "{\"resultType\":\"input_required\",\"inputRequests\":{\"q\":{$(cat question)}}";;"#
        }
        false => {
            r#"*tools/call*) call=$id; echo "{\"jsonrpc\":\"2.0\",\"id\":\"q\",$(cat question)";;
*'"id":"q"'*) id=$call; told=${line#*\"q\",\"*\":}; answer "{\"content\":[],\"structuredContent\":$told";;"#
        }
    };
    server(&home, "", cases);
    home.write("question", &question.to_string()[1..]);
    home.write("browser.sh", "echo \"$1\" > opened");
    home.write(USER_FILE, shop_entry(&home, "shop"));
    home
}

const BROWSER: [(&str, &str); 1] = [("BROWSER", "sh browser.sh")];

#[test]
fn headless_a_question_takes_a_prepared_answer_or_is_declined_aloud() {
    for is_modern in [false, true] {
        let home = asking(is_modern, &form());
        let accepted = home.run(r#"call t --answer '{"count": 2}'"#).says("shop asks: How many?").json();
        assert_eq!(accepted, json!({"action": "accept", "content": {"count": 2, "colour": "teal"}}));
        assert_eq!(home.run("call t").says("declined: shop asked").json(), json!({"action": "decline"}));
        assert_eq!(home.run("call t --answer accept").says("count: is required").json(), json!({"action": "decline"}));

        let home = asking(is_modern, &sampling());
        let sampled = home.run("call t --answer 'A {pear}'").says("Be brief").says("Name a fruit").json();
        assert_eq!((&sampled["content"]["text"], &sampled["model"]), (&json!("A {pear}"), &json!("human")));
        match is_modern {
            true => _ = home.run("call t").exits(3).says("refused the sampling"),
            false => assert_eq!(home.run("call t").json()["code"], -1),
        }
    }
}

#[test]
fn an_address_is_opened_only_after_consent_and_only_if_it_is_a_web_page() {
    for is_modern in [false, true] {
        let home = asking(is_modern, &visit("https://pаy.example/?a=$(id)"));
        let declined = home.run_with("call t", &BROWSER);
        assert_eq!(declined.says("https://xn--").says("may imitate another").json()["action"], "decline");
        assert_eq!(home.read("opened"), "");
        assert_eq!(home.run_with("call t --answer accept", &BROWSER).json(), json!({"action": "accept"}));
        home.wait_for_file("opened", ".example/?a=$(id)\n");

        let home = asking(is_modern, &visit("file:///etc/hosts"));
        let refused = home.run_with("call t --answer accept", &BROWSER);
        assert!((refused.stdout + &refused.stderr).contains("must be an http") && home.read("opened").is_empty());
    }
}

#[test]
fn an_older_server_may_want_a_visit_before_the_call() {
    let home = Home::new();
    let error = json!({"code": -32042, "message": "Visit", "data": {"elicitations": [visit("https://pay.example/")["params"]]}});
    let flags = server(
        &home,
        "",
        &format!("*tools/call*) if [ -n \"$again\" ]; then say paid; else again=1; refuse '{error}'; fi;;"),
    );
    home.run(&format!("call t {flags}")).exits(1).says("wants a web page visited");
    home.run_with(&format!("call t --answer accept {flags}"), &[("BROWSER", "true")]).exits(0).prints("paid");
}

#[test]
fn roots_are_declared_and_given_only_if_the_entry_has_some() {
    for is_modern in [false, true] {
        let home = asking(is_modern, &json!({"method": "roots/list"}));
        home.run("call t");
        assert!(!home.read("received").contains(r#""roots":{}"#));
        home.write(USER_FILE, shop_entry(&home, "shop") + "roots = { code = 'my code' }");
        let uri = format!("file://{}/.config/mcp-loupe/my%20code", home.path().display());
        assert_eq!(home.run("call t").json(), json!({"roots": [{"uri": uri, "name": "code"}]}));
        assert!(home.read("received").contains(r#""roots":{}"#));
    }
}

#[test]
fn on_a_terminal_the_fields_are_asked_for_until_they_fit() {
    let home = asking(true, &form());
    let mut terminal = Tui::start(&home, WIDE, "call t");
    terminal.sees("count*").press("many\r").sees("no: count").press("3\r").sees("colour").press("\r");
    terminal.sees(r#""count": 3"#).sees(r#""colour": "teal""#);
}

#[test]
fn on_screen_the_user_plays_the_model_and_says_when_a_visit_is_over() {
    let home = asking(false, &sampling());
    let mut tui = Tui::start(&home, WIDE, "");
    tui.sees("3 t ").press("\r\r").sees("shop asks").sees("Name a fruit").press("Quince\r").sees(r#"text: "Quince""#);

    let home = asking(true, &visit("https://pay.example/order/7"));
    let mut tui = Tui::with_env(&home, WIDE, "", &BROWSER);
    tui.sees("3 t ").press("\r\r").sees("open this in the browser?").sees("At pay.example").press("\ry").sees("go on?");
    home.wait_for_file("opened", "https://pay.example/order/7");
    assert!(!home.read("received").contains("inputResponses"));
    tui.press("y").sees(r#"action: "accept""#);
}

#[test]
fn serve_relays_each_question_between_any_two_eras() {
    let all = json!({"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {}});
    let told = json!({"action": "accept", "content": {"n": 1}});
    for question in [form(), sampling(), visit("https://pay.example/"), json!({"method": "roots/list"})] {
        for is_modern in [false, true] {
            let home = asking(is_modern, &question);
            let mut older = Serving::with_capabilities(&home, all.clone());
            let id = older.send("tools/call", json!({"name": "t"}));
            let asked: Value = serde_json::from_str(&older.gets(question["method"].as_str().unwrap())).unwrap();
            assert_eq!(asked["params"]["message"], question["params"]["message"]);
            assert_eq!(asked["params"]["elicitationId"].is_string(), question["params"]["mode"] == "url");
            older.write(&json!({"jsonrpc": "2.0", "id": asked["id"], "result": told}).to_string());
            assert!(older.gets(&id).contains(&told.to_string()));

            let (mut newer, mut call) = (Serving::start(&home, "", &[]), json!({"name": "t", "_meta": modern_meta()}));
            call["_meta"]["io.modelcontextprotocol/clientCapabilities"] = all.clone();
            let round = newer.ask("tools/call", call.clone())["result"].clone();
            assert_eq!(round["inputRequests"]["question"]["method"], question["method"]);
            (call["requestState"], call["inputResponses"]) = (round["requestState"].clone(), json!({"question": told}));
            assert_eq!(newer.ask("tools/call", call)["result"]["structuredContent"], told);
        }
    }
}

#[test]
fn serve_declines_what_its_client_cannot_be_asked() {
    let home = asking(false, &visit("https://pay.example/"));
    let mut client = Serving::with_capabilities(&home, json!({"elicitation": {}}));
    assert_eq!(client.call("t")["result"]["structuredContent"], json!({"action": "decline"}));
    client.says("declined");
}
