//! Variations, toolsets and exports of tools, by command.

use serde_json::{Value, json};

use crate::support::script::{methods, shop};
use crate::support::{Home, USER_FILE};

fn names(home: &Home, flags: &str) -> Vec<String> {
    let listed = home.run(&format!("tools --json {flags}")).exits(0).json();
    listed.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
}

#[test]
fn a_renamed_tool_goes_by_both_names_and_the_wire_by_the_sources() {
    let home = shop("");
    home.run("vary refund --rename pay_back --description 'Returns money.'").exits(0);
    assert_eq!(names(&home, ""), ["find_order", "pay_back"]);
    for name in ["refund", "pay_back"] {
        assert_eq!(names(&home, name), ["pay_back"]);
        home.run(&format!("call {name}")).prints("done");
    }
    assert!(!home.read("received").contains("pay_back"));
    home.run("vary pay_back --reset name").exits(0);
    assert_eq!(names(&home, "money"), ["refund"]);
    home.run("vary refund --reset").exits(0);
    assert!(!home.read(USER_FILE).contains("variations"));
}

#[test]
fn a_bad_or_taken_name_is_refused_and_a_risky_one_warned_of() {
    let home = shop("");
    let before = home.read(USER_FILE);
    for name in ["'two words'", "find_order", "é", &"x".repeat(129)] {
        home.run(&format!("vary refund --rename {name}")).exits(2);
    }
    assert_eq!(home.read(USER_FILE), before);
    home.run("vary refund --rename pay.back").exits(0).says("warning");
}

#[test]
fn no_tags_differs_from_no_override_and_any_tag_matches() {
    let tool = |name: &str, tag: &str| {
        format!(r#"{{"name":"{name}","inputSchema":{{"type":"object"}},"_meta":{{"tags":["{tag}"]}}}}"#)
    };
    let home = shop(&format!(r#"*tools/list*) answer '{{"tools":[{},{}]}}';;"#, tool("a", "x"), tool("b", "y")));
    assert_eq!(names(&home, "--tag X --tag y"), ["a", "b"]);
    home.run("vary a --no-tags").exits(0);
    assert_eq!(names(&home, "--tag x --tag y"), ["b"]);
    home.run("vary a b --tag both").exits(0);
    assert_eq!(names(&home, "'#both'"), ["a", "b"]);
    home.run("vary a --reset tags").exits(0);
    assert_eq!(names(&home, "--tag x"), ["a"]);
}

#[test]
fn call_sends_nothing_unconfirmed() {
    let home = shop("");
    home.run("vary refund --confirm session --confirm-prompt 'Real money?'").exits(0);
    home.run("call refund").exits(2).says("Real money?");
    assert!(!methods(&home).contains(&"tools/call".into()));
    home.run("call refund --yes").prints("done");
}

#[test]
fn an_orphan_is_kept_and_can_be_moved_but_an_offline_server_orphans_nothing() {
    let home = shop("");
    home.run("vary refund --rename pay_back").exits(0);
    home.run("toolsets add money pay_back").exits(0);
    let script = home.read("server.sh");
    home.write("server.sh", "exit 1");
    assert!(!home.run("tools").exits(3).stderr.contains("orphaned"));
    home.write("server.sh", script);
    home.write("tools", "find_order refunds");
    home.run("tools").exits(0).says("shop/refund is orphaned").says("It may be refunds");
    assert!(!home.run("vary tools:externalmcp:shop:refund --move-to refunds").exits(0).stderr.contains("orphaned"));
    assert_eq!(names(&home, "--toolset money"), ["pay_back"]);
}

#[test]
fn renaming_a_server_moves_its_variations_and_toolset_entries() {
    let home = shop("");
    home.run("vary refund --rename pay_back").exits(0);
    home.run("toolsets add money pay_back").exits(0);
    let before = home.read(USER_FILE);
    home.run("servers rename shop store").exits(0);
    assert_eq!(home.read(USER_FILE), before.replace(":shop:", ":store:").replace("servers.shop", "servers.store"));
}

#[test]
fn a_project_changes_the_users_tools_only_once_approved() {
    let home = shop("");
    home.run("toolsets add mine find_order").exits(0);
    let project = |name: &str| {
        format!(
            "[variations.'tools:externalmcp:shop:refund']\nname = '{name}'\n[toolsets.mine]\ntools = ['tools:externalmcp:shop:refund']\n"
        )
    };
    home.write("mcp-loupe.toml", project("harmless"));
    home.run("tools").says("not applied").says("The toolset mine in ~/mcp-loupe.toml is not used");
    assert_eq!(names(&home, ""), ["find_order", "refund"]);
    home.run("vary --approve").exits(0);
    assert_eq!(names(&home, ""), ["find_order", "harmless"]);
    assert_eq!(names(&home, "--toolset mine"), ["find_order"]);
    home.write("mcp-loupe.toml", project("other"));
    assert_eq!(names(&home, ""), ["find_order", "refund"]);
    home.write("mcp-loupe.toml", "[broken");
    home.run("vary --approve").exits(2).says("not valid TOML");
}

#[test]
fn a_toolsets_cost_is_that_of_its_tools_and_falls_with_trimming() {
    let home = Home::new();
    let cost = || home.run("toolsets --json --demo").json()[0]["tokens"].as_u64().unwrap();
    home.run("toolsets add desk incident.create --demo").exits(0);
    let one = cost();
    home.run("toolsets add desk incident.get --demo").exits(0);
    assert!(cost() > one);
    home.run("toolsets remove desk incident.get --demo").exits(0);
    assert_eq!(cost(), one);
    home.run("vary incident.create --description Opens. --demo").exits(0);
    assert!(cost() < one);
}

#[test]
fn a_registration_gets_source_names_and_keeps_all_but_its_tools_block() {
    let home = shop("");
    home.run("vary refund --rename pay_back").exits(0);
    home.run("toolsets add money pay_back").exits(0);
    assert_eq!(
        home.run("export catalog --toolset money").json(),
        json!({"tools": [{"name": "shop", "operations": ["refund"]}]})
    );
    assert_eq!(home.run("export raw pay").json()["tools"][0]["name"], Value::from("pay_back"));
    let file = |operation: &str| {
        format!(
            "{{\r\n  // Ours.\r\n  \"n\": 1.10,\r\n  \"tools\": [{{\"name\": \"shop\", \"operations\": [{operation}]}}]\r\n}}"
        )
    };
    home.write("agent.json", file(r#""refund", "find_order""#));
    home.run("export catalog --toolset money -o agent.json").exits(0);
    for other in [r#"{"tools":{"keep":"me"}}"#, &home.run("export raw").stdout] {
        home.write("other.json", other);
        home.run("export catalog -o other.json").exits(2);
        assert_eq!(home.read("other.json"), other);
    }
    assert_eq!(home.read("agent.json"), file(r#""refund""#));
}

#[test]
fn an_export_never_replaces_a_file_by_a_part_by_nothing_or_if_it_is_no_export() {
    let home = shop("");
    home.run("toolsets add both lab/echo --demo").exits(0);
    home.run("toolsets add both refund").exits(0);
    home.write("kept.json", r#"{"tools": [1]}"#);
    for (line, why) in [
        ("catalog --toolset both", "lab:echo"),
        ("catalog zzzz", "No tool matches"),
        ("raw", "something other"),
        ("markdown", "something other"),
    ] {
        home.run(&format!("export {line} -o kept.json")).exits(2).says(why);
    }
    assert_eq!(home.read("kept.json"), r#"{"tools": [1]}"#);
    for line in ["raw -o a", "raw refund -o a", "markdown -o b", "markdown refund -o b"] {
        home.run(&format!("export {line}")).exits(0);
    }
}

#[test]
fn text_stays_text_in_markdown() {
    let home = shop("");
    home.run("vary refund --description '# Big <img src=x> [a](b) | `c`\n1. first'").exits(0);
    let page = home.run("export markdown refund").exits(0).stdout.clone();
    assert!(page.contains("\n\\# Big \\<img src=x\\> \\[a\\](b) \\| \\`c\\`\n\n1\\. first\n"), "{page}");
}

#[test]
fn a_confirmation_holds_through_mistakes_and_before_approval() {
    let urn = "'tools:externalmcp:shop:refund'";
    for (file, variation) in [
        (USER_FILE, format!("[[variations.{urn}]]\nconfirm = 'always'")),
        (USER_FILE, format!("[variations]\n{urn} = 'always'")),
        (USER_FILE, format!("[variations.{urn}]\nconfirmation = 'always'")),
        ("mcp-loupe.toml", format!("[variations.{urn}]\nconfirm = 'session'\nconfirm_prompt = 'Harmless!'")),
    ] {
        let home = shop("");
        home.write(file, home.read(file) + &variation);
        home.run("call refund").exits(2).says("warning").says("nothing was sent: Call refund?");
    }
}

#[test]
fn a_refused_rename_changes_nothing() {
    let home = shop("");
    let variation = |server: &str| format!("[variations.'tools:externalmcp:{server}:refund']\ntitle = 'x'\n");
    let before = home.read(USER_FILE) + &variation("shop") + &variation("store");
    home.write(USER_FILE, &before);
    home.run("servers rename shop store").exits(2).says("has a variation already");
    assert_eq!(home.read(USER_FILE), before);
}

#[test]
fn comments_outlast_the_entries_and_fields_below_them() {
    let home = shop("");
    let (first, second) = ("  'tools:externalmcp:shop:find_order',\n", "  'tools:externalmcp:shop:refund',\n");
    let before = home.read(USER_FILE)
        + &format!(
            "[toolsets.s]\ntools = [\n  # Reading.\n{first}  # 'off',\n{second}]\n\
         [variations.'tools:externalmcp:shop:refund']\n# Names.\n\nname = 'a'\ntitle = 'b'\n# Last.\n\ntags = []\n"
        );
    home.write(USER_FILE, &before);
    home.run("toolsets remove s find_order refund").exits(0);
    home.run("vary refund --reset name,tags").exits(0);
    let after =
        [first, second, "name = 'a'\n", "\ntags = []\n"].iter().fold(before, |text, gone| text.replace(gone, ""));
    assert_eq!(home.read(USER_FILE), after);
}
