//! A full history: opening it and searching it key by key in a pseudo-terminal, and the commands that read it.

use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use mcp_loupe::history::Filter;
use mcp_loupe::store::Database;
use portable_pty::{CommandBuilder, PtySize, native_pty_system};

use super::LOUPE;

const CALLS: usize = 100_000;
const WORDS: [&str; 8] = ["disk", "printer", "network", "login", "invoice", "backup", "laptop", "certificate"];
/// Common words, a rare one, an exclusion, and one that nothing has: each key means a pass over all calls.
const QUERIES: [&str; 4] = ["incident printer", "node-77123", "!disk !login create", "zzzz"];

fn run_command(home: &Path, line: &str) -> Duration {
    let (started, mut command) = (Instant::now(), Command::new(LOUPE));
    command
        .args(line.split(' '))
        .current_dir(home)
        .env_clear()
        .env("HOME", home)
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    assert!(command.status().unwrap().success(), "{line}");
    started.elapsed()
}

/// Copies of one real call, each with texts of its own. Gives the store.
fn fill(home: &Path) -> Database {
    run_command(home, "call incident.create summary=SUMMARY caller.email=ops@example.com --demo -s helpdesk");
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
    run_command(home.path(), "call sum a=1 b=2 --demo -s lab");
    let all = store.newest(usize::MAX, |_| true).unwrap();
    assert_eq!(all.len(), CALLS);

    let terminal = native_pty_system().openpty(PtySize { rows: 45, cols: 160, ..PtySize::default() }).unwrap();
    let mut command = CommandBuilder::new(LOUPE);
    command.cwd(home.path());
    command.env_clear();
    command.env("HOME", home.path());
    let mut child = terminal.slave.spawn_command(command).unwrap();
    let (mut keyboard, mut output) =
        (terminal.master.take_writer().unwrap(), terminal.master.try_clone_reader().unwrap());
    let (mut screen, mut chunk) =
        (vt100::Parser::new(45.try_into().unwrap(), 160.try_into().unwrap(), 0), vec![0; 1 << 16]);
    let mut time = |keys: &str, until: &str| {
        let started = Instant::now();
        keyboard.write_all(keys.as_bytes()).unwrap();
        while !screen.screen().contents().contains(until) {
            let length = output.read(&mut chunk).unwrap();
            screen.process(&chunk[..length]);
        }
        started.elapsed()
    };
    time("", "Welcome");
    let millis = |time: Duration| format!("{:8.1}", time.as_secs_f64() * 1e3);
    println!("\nHistory of {CALLS} calls, ms\n{}  opening the tab", millis(time("H", "▸#100001")));
    let mut keys = Vec::new();
    for query in QUERIES {
        time("/", "filter (");
        for end in 1..=query.len() {
            let filter = Filter::new(&query[..end]);
            let shown = format!("/{} · {}", &query[..end], all.iter().filter(|call| filter.passes(call)).count());
            keys.push(time(&query[end - 1..end], &shown));
        }
        time("\x1b[27u", "enter edit");
    }
    keys.sort();
    println!(
        "{}  a search key, median of {}\n{}  the slowest key",
        millis(keys[keys.len() / 2]),
        keys.len(),
        millis(keys[keys.len() - 1])
    );
    child.kill().unwrap();
    child.wait().unwrap();

    let call = "call sum a=1 b=2 --demo -s lab";
    for line in
        [&format!("{call} --no-history"), call, "replay last", "history", "history node-77123", "history --json"]
    {
        let mut times = [(); 7].map(|()| run_command(home.path(), line));
        println!("{}  {line}", millis(*times.select_nth_unstable(3).1));
    }
}
