//! Whole screens at both sizes. After a deliberate change, `INSTA_UPDATE=always cargo test` writes them anew.

use regex::{Captures, Regex};

use crate::support::Home;
use crate::support::terminal::{ESC, RIGHT, SMALL, Tui, WIDE, ctrl};

/// Times vary in width too, so each takes the filler before it and is redrawn at one width.
fn steady(screen: &str) -> String {
    let time = Regex::new(r"([ ─]+)(✓|-|!|✗|⊘) +[\d.]+ m?s").unwrap();
    let redrawn = time.replace_all(screen, |found: &Captures| {
        let filler = found[1].chars().next().unwrap().to_string();
        format!("{} {} TIME", filler.repeat(found[0].chars().count() - 7), &found[2])
    });
    redrawn.replace(env!("CARGO_PKG_VERSION"), "X.Y.Z")
}

/// A frame may arrive in pieces. A key that changes only the bar's last cells shows that all before it has come.
fn snapshot(tui: &mut Tui, name: &str) {
    tui.press("\x1b[17~").sees("credentials shown").press("\x1b[17~").loses("credentials shown");
    tui.press("\x1b[24~").until("the key bar", |tui| tui.text().ends_with(" help"));
    let (rows, columns) = tui.screen(vt100::Screen::size);
    insta::assert_snapshot!(format!("{name}_{columns}x{rows}"), steady(&tui.text()));
}

#[test]
fn the_main_screens() {
    for size in [WIDE, SMALL] {
        let home = Home::new();
        let mut tui = Tui::start(&home, size, "--demo -s lab --protocol 2025-11-25");
        snapshot(tui.sees("3 echo "), "start");
        snapshot(tui.press("/form.o").sees("3/18").press("\x14").sees("Input"), "schema");
        tui.press("\rops@\t\t\rbolts\t\t\t").press(RIGHT).press("\t\t12");
        snapshot(tui.sees("must match"), "form");
        snapshot(tui.press(&ctrl('o')).sees("Send anyway"), "row_menu");
        snapshot(tui.press(ESC).open("blocks").press("\r").is_answered(r#"json: "inside text""#), "result");
        snapshot(tui.press(ESC).press("?").sees("Keys"), "help");
    }
}

#[test]
fn the_screens_without_tools() {
    for size in [WIDE, SMALL] {
        let home = Home::new();
        snapshot(Tui::start(&home, size, "").sees("Welcome"), "welcome");
        snapshot(Tui::start(&home, size, "-- ./missing").sees("Could not start"), "failed");
    }
}
