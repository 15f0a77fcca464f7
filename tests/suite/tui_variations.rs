//! Variations and toolsets in the TUI.

use crate::support::script::{methods, server, shop, shop_entry};
use crate::support::terminal::{DOWN, ESC, RIGHT, SMALL, Tui, WIDE, ctrl};
use crate::support::{Home, USER_FILE};

#[test]
fn a_hand_written_file_keeps_every_byte_outside_the_edited_keys() {
    for line_end in ["\n", "\r\n"] {
        let home = shop("");
        let written = format!(
            "# My tools.\n\n[toolsets.desk]   # for the agent\ntools = [\n    # The safe one.\n    'tools:externalmcp:shop:find_order',  # why\n]\n\n\
             {}\n# Renamed on purpose.\n[variations.'tools:externalmcp:shop:find_order']\nname   =   'look'   # short\n\
             description = '''\nTwo\nlines.'''\n# title = 'old'\ntags = [ 'a' ,'b' ]\n\n# The end.",
            shop_entry(&home, "shop")
        );
        home.write(USER_FILE, written.replace('\n', line_end));
        let mut tui = Tui::start(&home, WIDE, "");
        tui.sees("3 look").press("v_up").press(&ctrl('s')).sees("Saved 1 variation");
        let renamed = written.replace("'look'", "\"look_up\"");
        assert_eq!(home.read(USER_FILE), renamed.replace('\n', line_end));

        tui.press(ESC).press("2").press(DOWN).press(" ").sees("Added 1 tool to desk");
        let added = renamed.replace("# why\n", "# why\n    \"tools:externalmcp:shop:refund\",\n");
        assert_eq!(home.read(USER_FILE), added.replace('\n', line_end));
        tui.press(" ").sees("Dropped 1 tool from desk");
        assert_eq!(home.read(USER_FILE), renamed.replace('\n', line_end));
    }
}

#[test]
fn the_description_shows_a_word_diff_and_a_taken_name_is_not_saved() {
    let home = Home::new();
    let mut tui = Tui::demo(&home, SMALL);
    tui.open("echo").press(ESC).press("2vsum").sees("Variation*").press(&ctrl('s')).sees("Not saved");
    assert_eq!(home.read(USER_FILE), "");
    tui.press("2\t")
        .press(RIGHT)
        .press("\rTwice.")
        .sees("as it was sent. {+Twice.+}")
        .press(&ctrl('s'))
        .sees("Saved 1");
    assert!(home.read(USER_FILE).contains(r#"description = "Returns the text as it was sent.\nTwice.""#));
}

#[test]
fn unsaved_edits_outlast_looking_elsewhere_and_hold_up_quitting() {
    let home = shop("");
    let mut tui = Tui::start(&home, WIDE, "");
    tui.sees("3 find_order").press("vlook").press(ESC).press("2").press(DOWN).sees("3 refund").press("q");
    tui.sees("shop/find_order").press("n").press("kv").sees("find_order look").press(&ctrl('x')).loses("Variation*");
    assert_eq!(tui.press(ESC).press("q").exit_code(), 0);
}

#[test]
fn a_search_result_is_tagged_and_added_at_once() {
    let home = shop("");
    home.write("tools", "order_get order_put refund");
    let mut tui = Tui::start(&home, WIDE, "");
    tui.sees("● shop").press("/order\r").press(ESC).press("2#orders\r").sees("Saved 2 variations");
    tui.press("A").sees("Added 2 tools to default").sees("✓ default · 2 · ~").press("S").sees("--toolset");
    assert!(tui.text().contains(&format!("\"{}\"", home.path().join(USER_FILE).display())));
    assert_eq!(
        home.run("export catalog --toolset default --tag orders").json()["tools"][0]["operations"].to_string(),
        r#"["order_get","order_put"]"#
    );
}

#[test]
fn a_session_confirmation_asks_until_it_is_first_given() {
    let home = shop("");
    home.run("vary find_order --confirm session --confirm-prompt 'Sure of it?'").exits(0);
    let calls = || methods(&home).iter().filter(|method| *method == "tools/call").count();
    let mut tui = Tui::start(&home, WIDE, "");
    tui.sees("asks first").press("\r\r").sees("Sure of it?").press("n").loses("Sure of it?");
    assert_eq!(calls(), 0);
    tui.press("\r")
        .sees("Sure of it?")
        .press("y")
        .sees("Result find_order")
        .sees("│ done")
        .press("\r")
        .until("a second call", |_| calls() == 2);
}

#[test]
fn an_orphan_is_re_attached_from_problems() {
    let home = shop("");
    home.run("vary refund --rename pay_back").exits(0);
    home.write("tools", "refunds");
    let mut tui = Tui::start(&home, WIDE, "");
    tui.sees("3 refunds").click("Problems").sees("is orphaned").press("\r").sees("Re-attach it to refunds").press("\r");
    tui.sees("pay_back ✎").loses("is orphaned");
}

#[test]
fn a_server_from_the_command_line_is_saved_with_its_first_variation() {
    let home = Home::new();
    let mut tui = Tui::start(&home, WIDE, server(&home, "", ""));
    tui.sees("3 t ").press("vbetter").press(&ctrl('s')).sees("Add a server").press(&ctrl('s')).sees("better ✎");
    home.run("call better").prints("done");
}

#[test]
fn a_server_is_not_renamed_away_from_an_unsaved_variation() {
    let home = shop("");
    let mut tui = Tui::start(&home, WIDE, "");
    tui.sees("3 find_order").press("vlook").press(ESC).press("1e").sees("Edit shop").press("s").press(&ctrl('s'));
    tui.sees("save or revert the variation of shop/find_order");
    assert!(home.read(USER_FILE).starts_with("[servers.shop]"));
}

#[test]
fn an_export_is_saved_under_its_formats_extension() {
    let home = shop("");
    let mut tui = Tui::start(&home, WIDE, "");
    tui.sees("3 find_order").press("E").sees("Export 2 tools").press(DOWN).press(DOWN).press("\r").sees("## shop");
    tui.press("s").sees("find-order.md").press("\r");
    home.wait_for_file("find-order.md", "### refund");
}

#[test]
fn never_spares_a_destructive_tool_its_question() {
    let home = shop("");
    home.run("vary find_order --destructive true").exits(0);
    let mut tui = Tui::start(&home, WIDE, "");
    tui.sees("destructive").press("\r\r").sees("Call find_order?").press("n");
    home.run("vary find_order --confirm never --title Unasked").exits(0);
    tui.sees("Unasked").press("\r").sees("│ done");
}
