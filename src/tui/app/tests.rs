//! Seeded random input against the whole app: whatever is pressed, pasted, clicked or resized, it must draw.

use std::time::Duration;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use ratatui::backend::TestBackend;

use super::*;
use crate::config::{Connection, Definition, Entry, Places, Selection, Stdio, Template, Tuning};
use crate::tui::action::Action;

/// Lists the lab's tools. Calls get junk, and then by turns all kinds of content, an error, a torn answer, nothing, a
/// new list or the server's end.
const SERVER: &str = r#"while IFS= read -r line; do id=${line#*\"id\":}; id=${id%%,*}
  case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-11-25"}';;
    *tools/list*) result=$1;;
    *tools/call*) printf 'junk \033[2J\n'; echo called >&2; result=$2; echo >> "$3"; case $(($(wc -l < "$3") % 7)) in
  2) printf '{"jsonrpc":"2.0","id":%s,"error":{"code":"x"}}\n' "$id"; continue;;
  3) result='{"content":[';;
  4) continue;;
  5) echo '{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}'; result=null;;
  6) exit 1;;
esac;;
    *notifications/*) continue;;
    *) result='{}';;
  esac; printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$result"; done"#;

fn server(counter: &std::path::Path) -> Entry {
    let lab: serde_json::Value = serde_json::from_str(include_str!("../../../assets/lab.json")).unwrap();
    let result = serde_json::json!({"content": lab["blocks"], "structuredContent": lab["tools"][2]});
    let args = ["-c", SERVER, "sh", &lab.to_string(), &result.to_string(), &counter.to_string_lossy()]
        .map(Template::literal)
        .into();
    let stdio = Stdio { command: Template::literal("sh"), args, ..Stdio::default() };
    Entry::typed("lab", "test", Definition::new(Connection::Stdio(stdio), "/".as_ref()))
}

fn random_event(random: &mut TestRng, screen: Rect) -> Event {
    use KeyCode::*;
    let mut below = |limit: usize| random.next_u32() as usize % limit;
    let mut pick = |letters: &str| Char(letters.chars().nth(below(letters.chars().count())).unwrap());
    let (plain, control) =
        (pick("12345/[]+*:?aacdeeghijklmnNoorstuyzGJKYCDHL$fpx -0\"{}木é"), pick("ooonnrrspu_ykwjdxc"));
    let named = [
        Enter, Enter, Tab, Tab, Tab, BackTab, Esc, Up, Down, Down, Left, Right, Right, Backspace, Delete, PageDown, End,
    ];
    match below(100) {
        0 => Event::Resize([1, 2, 9, 30, 55, 80, 120, 160][below(8)], [1, 2, 3, 8, 15, 24, 45][below(7)]),
        1 => Event::Paste(
            ["a\rb\x1b[0m", "{\"a\": [1, null]}", "e\u{301}😀\t", "[]", ""][below(5)].repeat(1 + below(2) * 60),
        ),
        2..8 => Event::Mouse(MouseEvent {
            kind: [MouseEventKind::Down(MouseButton::Left), MouseEventKind::ScrollDown, MouseEventKind::ScrollUp]
                [below(3)],
            column: below(screen.width.into()) as u16,
            row: below(screen.height.into()) as u16,
            modifiers: KeyModifiers::NONE,
        }),
        8..10 => Event::Key(KeyEvent::new([Up, Down, Char('4'), Char('5')][below(4)], KeyModifiers::ALT)),
        10..22 => Event::Key(KeyEvent::new(control, KeyModifiers::CONTROL)),
        22..55 => Event::Key(plain.into()),
        _ => Event::Key(named[below(named.len())].into()),
    }
}

#[tokio::test]
async fn random_input_never_breaks_the_screen() {
    let seeds = std::env::var("LOUPE_SEEDS").map_or(8, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
        let home = tempfile::tempdir().unwrap();
        let counter = home.path().join("calls");
        std::fs::write(&counter, "\n".repeat(usize::from(seed) % 7)).unwrap();
        let mut loader = Loader::new(
            Places::within(home.path()),
            Selection { typed: vec![server(&counter)], ..Selection::default() },
        );
        let setup = crate::workspace::Setup {
            via: "tui",
            places: &loader.places,
            flags: Tuning { timeout: Some(Duration::from_millis(200)), ..Tuning::default() },
            listing: crate::workspace::Listings::OnEveryChange,
            environment: Vec::new(),
            tool: None,
        };
        let ((workspace, _questions), config) = (Workspace::new(setup), loader.load());
        let theme = Theme::load(Some("default")).unwrap();
        let mut app = App::new(workspace, (loader, config), Options::default(), theme, Rect::new(0, 0, 80, 24));
        app.workspace.settled().await;
        app.settle();
        app.update(Message::Terminal(Event::Paste(
            ["form.order", "form.outline", "blocks", "form.broken"][seed as usize % 4].into(),
        )));
        app.update(Message::Terminal(Event::Key(KeyCode::Enter.into())));
        for _ in 0..600 {
            app.settle();
            let mut terminal = ratatui::Terminal::new(TestBackend::new(app.screen.width, app.screen.height)).unwrap();
            let cells = &terminal.draw(|frame| app.draw(frame)).unwrap().buffer.content;
            assert!(cells.iter().all(|cell| !cell.symbol().contains(char::is_control)), "seed {seed}");
            // Random text must never be run as a command, nor this test program as the demo.
            app.keymap.bindings.retain(|binding| binding.action != Action::StartDemo);
            let event = random_event(&mut random, app.screen);
            if app.dialogs.pop_if(|dialog| matches!(dialog, Dialog::Server(_))).is_none() {
                app.update(Message::Terminal(event));
            }
            for effect in std::mem::take(&mut app.effects) {
                if let Effect::Task(task) = effect {
                    app.update(task.await);
                }
            }
        }
        // However deep it has led, Esc leads back to the list, from where a search can begin.
        for _ in 0..20 {
            app.update(Message::Terminal(Event::Key(KeyCode::Esc.into())));
            app.settle();
        }
        assert!(app.dialogs.is_empty() && app.focus == Panel::Tools && !app.tools.shows_query(), "seed {seed}");
        assert!(app.results.running().next().is_none(), "seed {seed}");
        futures_util::future::join_all(app.workspace.servers.iter().map(|server| server.stop())).await;
    }
}
