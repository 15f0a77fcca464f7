//! A full history: opening it and searching it key by key in a pseudo-terminal, and the commands that read it.

use std::path::Path;
use std::time::Duration;

use mcp_loupe::history::Filter;
use mcp_loupe::store::Database;

use crate::driving::{ESC, Screen, median, time_command};

const CALLS: usize = 100_000;
const WORDS: [&str; 8] = ["disk", "printer", "network", "login", "invoice", "backup", "laptop", "certificate"];
/// Common words, a rare one, an exclusion, and one that nothing has: each key means a pass over all calls.
const QUERIES: [&str; 4] = ["incident printer", "node-77123", "!disk !login create", "zzzz"];

/// Copies of one real call, each with texts of its own. Gives the store.
fn fill(home: &Path) -> Database {
    time_command(home, "call incident.create summary=SUMMARY caller.email=ops@example.com --demo -s helpdesk");
    let mut store = Database::at(&home.join(".local/share/mcp-loupe"));
    let real = store.find("1").unwrap();
    let copy = |number: usize| {
        let text =
            format!("{} and {} ", WORDS[number % 8], WORDS[number / 8 % 8]).repeat(8) + &format!("on node-{number}");
        let mut copy = real.clone();
        copy.summary.words = copy.summary.words.replacen("summary\":\"summary", &text, 1);
        copy
    };
    for start in (1..CALLS).step_by(1_000) {
        store.insert(&(start..(start + 1_000).min(CALLS)).map(copy).collect::<Vec<_>>(), Duration::ZERO).unwrap();
    }
    store
}

pub fn run() {
    let home = tempfile::tempdir().unwrap();
    let mut store = fill(home.path());
    time_command(home.path(), "call sum a=1 b=2 --demo -s lab");
    let all = store.newest(usize::MAX, |_| true).unwrap();
    assert_eq!(all.len(), CALLS);

    let mut screen = Screen::start(home.path());
    screen.until("Welcome");
    println!("\nHistory of {CALLS} calls, ms\n{:8.1}  opening the tab", screen.press("H").until("▸#100001"));
    let mut keys = Vec::new();
    for query in QUERIES {
        screen.press("/").until("filter (");
        for end in 1..=query.len() {
            let filter = Filter::new(&query[..end]);
            let shown = format!("/{} · {}", &query[..end], all.iter().filter(|call| filter.passes(call)).count());
            keys.push(screen.press(&query[end - 1..end]).until(&shown));
        }
        screen.press(ESC).until("enter edit");
    }
    drop(screen);
    let (count, slowest) = (keys.len(), keys.iter().copied().fold(0.0, f64::max));
    println!("{:8.1}  a search key, median of {count}\n{slowest:8.1}  the slowest key", median(keys));

    let call = "call sum a=1 b=2 --demo -s lab";
    for line in
        [&format!("{call} --no-history"), call, "replay last", "history", "history node-77123", "history --json"]
    {
        println!("{:8.1}  {line}", median((0..7).map(|_| time_command(home.path(), line)).collect()));
    }
}
