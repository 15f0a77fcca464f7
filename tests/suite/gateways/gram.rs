use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{home_with, reply};
use crate::support::client::Serving;
use crate::support::http::{Mock, Request, json_response, legacy};
use crate::support::terminal::{ESC, Tui, WIDE};
use crate::support::{Home, USER_FILE};

const LIST: &str = "tools:http:shop:shop_list";
const DROP: &str = "tools:http:shop:shop_drop";
const SPARE: &str = "tools:function:extras:spare";

#[derive(Default)]
struct Project {
    variations: Vec<Value>,
    selection: Vec<String>,
    filters_fail: bool,
}

struct Gram {
    mock: Mock,
    project: Arc<Mutex<Project>>,
    home: Home,
}

fn error(status: u16, message: &str) -> String {
    reply(
        status,
        json!({"name": "error", "id": "e1", "message": message, "temporary": false, "timeout": false, "fault": false}),
    )
}

impl Project {
    fn variation(&self, urn: &str) -> Value {
        self.variations.iter().find(|variation| variation["src_tool_urn"] == urn).cloned().unwrap_or_default()
    }

    fn tool(&self, urn: &str) -> Value {
        let source = json!({"name": urn.rsplit(':').next(), "description": "From the source.", "confirm": if urn == DROP { "always" } else { "never" }});
        let (mut tool, variation) = (source.clone(), self.variation(urn));
        if !variation.is_null() {
            ["name", "description", "confirm"]
                .iter()
                .filter(|key| !variation[key].is_null())
                .for_each(|key| tool[key] = variation[key].clone());
            (tool["canonical"], tool["variation"]) = (source, variation);
        }
        (tool["tool_urn"], tool["tags"], tool["schema"]) = (urn.into(), json!(["shop"]), r#"{"type":"object"}"#.into());
        tool
    }

    fn manage(&mut self, request: &Request) -> String {
        let (body, is_ours) = (&request.body, request.query("slug").as_deref() == Some("support"));
        match (request.header("gram-key"), &*request.verb, &request.route()[5..]) {
            (key, ..) if !matches!(key, Some("producer-KKKK" | "reader-KKKK")) => error(401, "unauthorized"),
            (Some("reader-KKKK"), "POST" | "DELETE", _) => error(403, "permission denied"),
            (_, _, call) if call.starts_with("toolsets") && !is_ours => error(404, "toolset not found"),
            (_, "GET", "toolsets.get") => {
                let tools: Value =
                    self.selection.iter().map(|urn| json!({"http_tool_definition": self.tool(urn)})).collect();
                reply(
                    200,
                    json!({"name": "Support", "mcp_slug": "acme-support", "tool_urns": self.selection, "tools": tools}),
                )
            }
            (_, "GET", "toolsets.listToolFilters") if self.filters_fail => error(502, "down"),
            (_, "GET", "toolsets.listToolFilters") => {
                let untagged = self.selection.iter().filter(|urn| self.variation(urn)["tags"] == json!([]));
                reply(200, json!({"excluded": untagged.map(|urn| json!({"tool_urn": urn})).collect::<Value>()}))
            }
            (_, "POST", "toolsets.update") => {
                self.selection = serde_json::from_value(body["tool_urns"].clone()).unwrap();
                reply(200, json!({}))
            }
            (_, "GET", "variations.listGlobal") => {
                let mut shown = self.variations.clone();
                shown.iter_mut().for_each(|one| one.as_object_mut().unwrap().retain(|_, value| *value != json!([])));
                reply(200, json!({"variations": shown}))
            }
            (_, "POST", "variations.upsertGlobal") if body["src_tool_name"].is_string() && body.get("id").is_none() => {
                self.put(body.clone());
                reply(200, json!({"variation": body}))
            }
            (_, "DELETE", "variations.deleteGlobal")
                if request.query("variation_id").is_some_and(|id| id.starts_with("id of ")) =>
            {
                self.variations.retain(|variation| variation["id"] != request.query("variation_id").unwrap());
                reply(200, json!({}))
            }
            _ => error(422, "invalid"),
        }
    }

    /// Replaces the whole.
    fn put(&mut self, mut variation: Value) {
        self.variations.retain(|old| old["src_tool_urn"] != variation["src_tool_urn"]);
        variation["id"] = format!("id of {}", variation["src_tool_urn"].as_str().unwrap()).into();
        self.variations.push(variation);
    }

    fn serve(&self, request: &Request) -> String {
        let name = &request.body["params"]["name"];
        match request.method() {
            _ if request.route() != "/mcp/acme-support"
                || !request.header("authorization").is_some_and(|key| key.ends_with("-KKKK")) =>
            {
                error(401, "no")
            }
            "tools/call" if self.selection.iter().any(|urn| self.tool(urn)["name"] == *name) => {
                json_response(&request.said(&format!("ran {}", name.as_str().unwrap())))
            }
            "tools/call" => reply(
                200,
                json!({"jsonrpc": "2.0", "id": request.body["id"], "error": {"code": -32002, "message": "tool not found"}}),
            ),
            _ => legacy(request),
        }
    }
}

impl Gram {
    fn start() -> Gram {
        let project = Arc::new(Mutex::new(Project { selection: vec![LIST.into(), DROP.into()], ..Project::default() }));
        let shared = project.clone();
        let mock = Mock::start(move |request, _| {
            if request.path.starts_with("/rpc/") { shared.lock().manage(request) } else { shared.lock().serve(request) }
        });
        let home = home_with(&format!(
            "kind = 'gram'\ntoolset = 'support'\napi_key = '${{KEY:-producer-KKKK}}'\nurl = '{}'",
            mock.origin()
        ));
        let gram = Gram { mock, project, home };
        gram.edit(json!({"name": "find_orders", "summarizer": "keep me", "later_field": {"a": 1}}));
        gram
    }

    /// As someone would in the dashboard.
    fn edit(&self, fields: Value) {
        let mut project = self.project.lock();
        let mut variation = project.variation(LIST);
        (variation["src_tool_urn"], variation["src_tool_name"]) = (LIST.into(), "shop_list".into());
        fields.as_object().unwrap().iter().for_each(|(key, value)| variation[key] = value.clone());
        project.put(variation);
    }

    fn remote(&self, key: &str) -> Value {
        self.project.lock().variation(LIST)[key].clone()
    }

    fn writes(&self) -> usize {
        self.mock.seen("").iter().filter(|request| request.path.starts_with("/rpc/") && request.verb != "GET").count()
    }
}

#[test]
fn a_toolset_has_its_true_urns_source_values_and_confirmations() {
    let Gram { home, mock, .. } = Gram::start();
    let tools = home.run("tools --json").exits(0).json();
    assert_eq!([&tools[0]["name"], &tools[0]["urn"], &tools[0]["tags"][0]], ["shop_list", LIST, "shop"]);
    home.run(&format!("call {LIST}")).exits(0).prints("ran find_orders");
    home.run("call shop_drop").exits(2).says("Not confirmed");
    home.run("vary shop_list --rename mine").exits(0);
    home.run("toolsets add few mine").exits(0);
    assert_eq!(
        Serving::connect(&home, "--toolset few", true).call("mine")["result"]["content"][0]["text"],
        "ran find_orders"
    );
    assert!(mock.seen("POST").is_empty() && !home.stores("KKKK"));
    home.run_with("tools", &[("KEY", "wrong")]).exits(3).says("Check api_key");
}

#[test]
fn a_push_is_shown_and_asked_for_and_keeps_all_that_it_did_not_change() {
    let gram = Gram::start();
    gram.edit(json!({"tags": []}));
    let run = |line| gram.home.run(line);
    assert!(run("pull").exits(0).stdout.contains("+ name = \"find_orders\"\n+ tags = []"));
    run("vary find_orders --description Better").exits(0);
    gram.edit(json!({"title": "Theirs"}));
    run("push").exits(2).prints(&format!("{LIST}\n+ description = \"Better\"")).says("nothing was pushed");
    run("push --dry-run --yes").exits(0);
    assert_eq!(gram.writes(), 0);
    gram.home.run_with("push --yes", &[("KEY", "reader-KKKK")]).exits(3).says("project:write");
    run("push --yes").exits(0).says("1 change pushed");
    let kept = ["description", "name", "title", "summarizer", "later_field", "tags"].map(|key| gram.remote(key));
    assert_eq!(json!(kept), json!(["Better", "find_orders", "Theirs", "keep me", {"a": 1}, []]));
    run("push").exits(0).prints("");
    run("pull").exits(0).prints(&format!("{LIST}\n+ title = \"Theirs\""));

    run("vary shop_drop --confirm never").exits(0);
    run("push --yes").exits(0);
    assert_eq!(gram.project.lock().variations.len(), 2);
    run("vary shop_drop --reset").exits(0);
    run("push --yes").exits(0);
    assert_eq!(gram.project.lock().variations.len(), 1);
}

#[test]
fn a_change_on_both_sides_is_a_conflict_until_one_is_chosen() {
    let gram = Gram::start();
    let run = |line| gram.home.run(line);
    run("vary shop_list --rename mine").exits(0);
    for command in ["push --yes", "pull"] {
        assert!(run(command).exits(1).stdout.contains(r#"name is "mine" here, and "find_orders" at Gram"#));
    }
    assert!(gram.writes() == 0 && gram.home.read(USER_FILE).contains("mine"));
    run("push --force --yes").exits(0);
    run("call mine").exits(0).prints("ran mine");
    run("vary mine --rename ours").exits(0);
    gram.edit(json!({"name": "theirs"}));
    run("push --yes").exits(1);
    run("pull --force").exits(0);
    run("call theirs").exits(0);
}

#[test]
fn a_changed_selection_is_pushed_without_undoing_someone_elses() {
    let gram = Gram::start();
    gram.home.run("pull").exits(0);
    gram.home.run("toolsets remove gate shop_drop").exits(0);
    gram.project.lock().selection.push(SPARE.into());
    gram.home.run("push --yes").exits(0).prints(&format!("the tools of gate\n- {DROP}"));
    assert_eq!(gram.project.lock().selection, [LIST, SPARE]);
    gram.home.run("pull").exits(0).prints(&format!("the tools of gate\n+ {SPARE}"));

    gram.home.run(&format!("toolsets add gate {DROP}")).exits(0);
    gram.home
        .write(USER_FILE, gram.home.read(USER_FILE).replacen("tools = [", "tools = ['tools:externalmcp:other:t', ", 1));
    gram.home.run("push --yes").exits(0);
    assert_eq!(gram.project.lock().selection, [LIST, SPARE, DROP]);
}

#[test]
fn on_screen_only_the_diff_that_was_shown_is_pushed() {
    let gram = Gram::start();
    let mut tui = Tui::start(&gram.home, WIDE, "");
    tui.sees("3 shop_list ").press("<").sees("Pull 3 changes from gate?").press("y").sees("3 find_orders ");
    tui.press("v\tBetter\x13").sees("Saved 1 variation").press(ESC).press(">").sees("+ description = \"Better\"");
    gram.edit(json!({"description": "Meanwhile"}));
    tui.press("y").sees("Nothing was pushed").press(">").sees("conflict: description").press(ESC);
    gram.edit(json!({"description": null}));
    tui.press(">").sees("Push 1 change to gate?").press("y").sees("Pushed 1 change");
    assert_eq!((gram.remote("description"), gram.writes()), (json!("Better"), 1));
}

#[test]
fn a_pull_leaves_nothing_to_push_and_can_restore_what_was_lost() {
    let gram = Gram::start();
    let (run, entry) = (|line| gram.home.run(line), gram.home.read(USER_FILE));
    run("pull").exits(0);
    gram.edit(json!({"name": "find orders", "description": "One.\r\nTwo."}));
    run("pull").exits(0);
    run("push").exits(0).prints("");
    gram.home.write(USER_FILE, entry);
    run("pull --force").exits(0);
    assert!(gram.home.read(USER_FILE).contains("Two."));
    run("push").exits(0).prints("");
}

#[test]
fn an_empty_list_of_tags_is_neither_assumed_nor_dropped() {
    let gram = Gram::start();
    let run = |line| gram.home.run(line);
    gram.edit(json!({"tags": []}));
    run("pull").exits(0);
    run("vary shop_list --description Better").exits(0);
    gram.project.lock().filters_fail = true;
    run("push --yes").exits(3);
    gram.project.lock().filters_fail = false;
    gram.project.lock().variations[0].as_object_mut().unwrap().remove("tags");
    run("push --yes").exits(0);
    assert_eq!((gram.remote("tags"), gram.writes()), (Value::Null, 1));
}

#[test]
fn a_tool_whose_served_name_would_run_another_is_left_out() {
    let gram = Gram::start();
    gram.project.lock().selection.reverse();
    gram.edit(json!({"name": "shop_drop"}));
    gram.home.run("call shop_list").exits(2).says("An earlier tool has its name");
    assert!(gram.mock.seen("tools/call").is_empty());
}
