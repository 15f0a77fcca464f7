//! Filling in forms with real keys, judged by what reaches the server.

use serde_json::{Value, json};

use crate::support::script::server;
use crate::support::terminal::{BACK_TAB, ESC, LEFT, RIGHT, Tui, UP, WIDE, ctrl, paste};
use crate::support::{Home, wait_until};

struct Filling {
    tui: Tui,
    home: Home,
    calls: usize,
}

fn form(properties: Value) -> Filling {
    let home = Home::new();
    let tool = |name| json!({"name": name, "inputSchema": {"type": "object", "properties": properties}});
    home.write("list", json!({"tools": [tool("first"), tool("second")]}).to_string());
    home.write("editor.sh", r#"printf '%s, edited\n' "$(cat "$1")" > "$1.new"; mv "$1.new" "$1""#);
    let command = server(&home, "", r#"*tools/list*) answer "$(cat list)";; *tools/call*) say "answer $id";;"#);
    let mut tui = Tui::with_env(&home, WIDE, command, &[("EDITOR", "sh editor.sh")]);
    tui.sees("3 first").press("\r");
    Filling { tui, home, calls: 0 }
}

impl Filling {
    fn keys(&mut self, keys: &[&str]) -> &mut Filling {
        self.tui.press(&keys.concat());
        self
    }

    fn sees(&mut self, text: &str) -> &mut Filling {
        self.tui.sees(text);
        self
    }

    /// Checks that the keys so far have sent exactly one more call, with these arguments.
    #[track_caller]
    fn has_sent(&mut self, arguments: &str) -> &mut Filling {
        self.calls += 1;
        self.tui.sees(&format!("│ answer {} ", self.calls + 3));
        let calls = || {
            self.home
                .read("received")
                .lines()
                .filter(|line| line.contains("tools/call"))
                .map(String::from)
                .collect::<Vec<_>>()
        };
        wait_until(|| calls().len() == self.calls, || format!("{:?}", calls()));
        let last = calls().pop().unwrap();
        assert!(last.contains(&format!(r#""arguments":{arguments},"_meta""#)), "{last}");
        self
    }

    #[track_caller]
    fn sends(&mut self, arguments: &str) -> &mut Filling {
        self.keys(&[&ctrl('s')]).has_sent(arguments)
    }
}

fn menu(letter: char) -> String {
    format!("{}{letter}", ctrl('o'))
}

#[test]
fn unset_empty_and_null_are_three_states() {
    let mut form = form(json!({"s": {"type": ["string", "null"]}, "n": {"type": "number"}}));
    form.keys(&["x\x7f\t-0.50"]).sees(r#"s string | null """#).sends(r#"{"s":"","n":-0.50}"#);
    form.keys(&[&ctrl('u'), UP, &menu('n')]).sees("s string | null null").sends(r#"{"s":null}"#);
    form.keys(&["\x7f"]).sees("s string | null unset").sends("{}");
}

#[test]
fn list_items_are_added_moved_and_removed() {
    let mut form = form(json!({"rows": {"type": "array", "items": {"properties": {"name": {"type": "string"}}}}}));
    form.keys(&["\ra\t\rb", &ctrl('n'), "c"]).sends(r#"{"rows":[{"name":"a"},{"name":"b"},{"name":"c"}]}"#);
    form.keys(&[&menu('k'), "\x1b[1;3A", "!"]).sends(r#"{"rows":[{"name":"c!"},{"name":"a"},{"name":"b"}]}"#);
    form.keys(&[&menu('d')]).sends(r#"{"rows":[{"name":"a"},{"name":"b"}]}"#);
    form.keys(&[&menu('d'), &menu('d')]).sends("{}").keys(&[&menu('m')]).sends(r#"{"rows":[]}"#);
}

#[test]
fn map_keys_are_invented_and_renamed() {
    let mut form = form(json!({"stock": {"additionalProperties": {"type": "integer"}}}));
    form.keys(&["\ra.b\r6\t\ra.b\r"])
        .sees("There is a key a.b already")
        .keys(&["c\r7"])
        .sends(r#"{"stock":{"a.b":6,"a.bc":7}}"#);
    form.keys(&[&menu('r'), &ctrl('u'), "z\r"]).sends(r#"{"stock":{"a.b":6,"z":7}}"#);
}

#[test]
fn choices_are_stepped_filtered_and_ticked() {
    let mut form = form(json!({
        "baud": {"enum": [300, 9600]}, "on": {"type": "boolean"}, "city": {"enum": ["Oslo", "Lagos", "La Paz"]},
        "days": {"type": "array", "items": {"enum": ["mon", "tue", "wed"]}},
    }));
    form.keys(&[LEFT, "\t  \tla p\t\r\t\t ", BACK_TAB, BACK_TAB, " "])
        .sends(r#"{"baud":9600,"on":false,"city":"La Paz","days":["wed","mon"]}"#);
    form.keys(&[" \t\t \t", RIGHT, "\t\tla", RIGHT, "\r"]).has_sent(r#"{"on":false,"city":"La Paz"}"#);
}

#[test]
fn switching_branches_loses_nothing_and_sends_only_the_chosen_one() {
    let branch = |tag, key: &str| json!({"properties": {"kind": {"const": tag}, "note": {"type": "string"}, key: {"type": "integer"}}});
    let mut form = form(json!({"pay": {"oneOf": [branch("card", "digits"), branch("invoice", "days")]}}));
    form.keys(&[RIGHT, "\thi\t1234"]).sends(r#"{"pay":{"kind":"card","note":"hi","digits":1234}}"#);
    form.keys(&["\t", RIGHT, "\t\t30"]).sends(r#"{"pay":{"kind":"invoice","note":"hi","days":30}}"#);
    form.keys(&["\t", LEFT]).sends(r#"{"pay":{"kind":"card","note":"hi","digits":1234}}"#);
}

#[test]
fn text_can_be_forced_to_one_of_its_types() {
    form(json!({"id": {"type": ["string", "integer"]}}))
        .keys(&["42"])
        .sends(r#"{"id":42}"#)
        .keys(&[&menu('t')])
        .sends(r#"{"id":"42"}"#);
}

#[test]
fn newlines_typed_or_pasted_are_text_and_undo_takes_them_back() {
    let mut form = form(json!({"body": {"type": "string"}}));
    form.keys(&["one\x1b\rtwo\n", &paste("three\r\nfour\r")]).sends(r#"{"body":"one\ntwo\nthree\nfour\n"}"#);
    form.keys(&[&ctrl('_')])
        .sends(r#"{"body":"one\ntwo\n"}"#)
        .keys(&[&ctrl('_'), &ctrl('_'), &ctrl('y')])
        .sends(r#"{"body":"one\n"}"#);
}

#[test]
fn the_editor_gets_the_text_and_gives_it_back() {
    form(json!({"body": {"type": "string"}}))
        .keys(&["draft", &ctrl('g')])
        .sees("draft, edited")
        .sends(r#"{"body":"draft, edited"}"#);
}

#[test]
fn raw_json_and_the_form_are_two_views_of_one_draft() {
    let mut form = form(json!({"n": {"type": "integer"}, "s": {"type": "string"}}));
    form.keys(&["18446744073709551617", &ctrl('r')]).sees(r#""n": 18446744073709551617"#);
    form.keys(&[RIGHT, "\r\"s\": 5, \"extra\": [1.0]", &ctrl('r')]).sees("is not valid JSON");
    form.keys(&[",", &ctrl('r')]).sees("s as JSON 5").sees("must be of type string");
    form.keys(&[&menu('s')]).has_sent(r#"{"n":18446744073709551617,"s":5,"extra":[1.0]}"#);
}

#[test]
fn an_error_shows_on_its_field_and_stops_the_call() {
    let mut form = form(
        json!({"a": {"type": "string"}, "box": {"properties": {"w": {"maximum": 3}, "h": {"type": "integer"}}, "required": ["h"]}}),
    );
    form.keys(&["\t\r9"])
        .sees("✗ must be at most 3")
        .keys(&[UP, LEFT, UP, &ctrl('p')])
        .sees("Preview")
        .sees(r#""w": 9"#);
    form.keys(&[ESC, "\r"])
        .sees("Not sent: 2 errors")
        .sees("✗ is required")
        .keys(&["\x7f2\t1\r"])
        .has_sent(r#"{"box":{"w":2,"h":1}}"#);
}

#[test]
fn each_tool_keeps_its_own_draft() {
    let mut form = form(json!({"s": {"type": "string"}}));
    form.keys(&["mine", ESC, "j\r"]).sends("{}").keys(&[ESC, "k\r"]).sends(r#"{"s":"mine"}"#);
}

#[test]
fn a_credential_is_sent_but_never_shown() {
    let mut form = form(json!({"pin": {"type": "string", "format": "password"}, "api_key": {"type": "string"}}));
    form.keys(&["ZZZ\tQQQQQQQQ", &ctrl('p')]).sees("Preview").keys(&[ESC, &ctrl('r')]).sees("as JSON");
    form.sends(r#"{"pin":"ZZZ","api_key":"QQQQQQQQ"}"#).sees(r#""pin":"••••••""#);
    assert!(!form.tui.raw().contains(['Z', 'Q']));
}

#[test]
fn a_word_typed_on_a_row_without_text_does_nothing() {
    let mut form = form(json!({"title": {"type": "string"}, "labels": {"type": "array"}}));
    form.keys(&["a\r"])
        .has_sent(r#"{"title":"a"}"#)
        .keys(&["\tquarter 2R"])
        .sees("takes no text")
        .sends(r#"{"title":"a"}"#);
}

#[test]
fn a_picked_branch_with_nothing_in_it_is_sent_empty() {
    form(json!({"x": {"type": ["object", "string"]}})).keys(&[RIGHT]).sends(r#"{"x":{}}"#);
}
