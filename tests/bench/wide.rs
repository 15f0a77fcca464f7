//! Every feature through the TUI, the commands and `serve`, over stdio and HTTP, at a usual size and at ten times that.

use std::io::{BufRead, BufReader, Write};
use std::time::Instant;

use serde_json::json;
use tempfile::TempDir;

use crate::driving::{ESC, Screen, command, median, millis, peak_megabytes, time_command};
use crate::fixture::Fixture;

const DOWN: &str = "\x1b[B";
const PAGE_DOWN: &str = "\x1b[6~";

type Figures = Vec<(String, f64)>;
type Work<'a> = &'a dyn Fn(&Setting) -> Figures;

struct Setting {
    scale: usize,
    over_http: bool,
}

impl Setting {
    /// A home whose config has `servers` servers, the first of them named `s0`.
    fn home(&self, servers: usize, fixture: Fixture) -> TempDir {
        let home = tempfile::tempdir().unwrap();
        let (list, folder) = (home.path().join("list"), home.path().join(".config/mcp-loupe"));
        fixture.save(&list);
        let url = self.over_http.then(|| fixture.listen());
        let entry = |number| match &url {
            Some(url) => format!("[servers.s{number}]\nurl = '{url}{number}'\n"),
            None => format!(
                "[servers.s{number}]\ncommand = {:?}\nargs = ['fixture', {list:?}, '{number}']\n",
                std::env::current_exe().unwrap()
            ),
        };
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("config.toml"), (0..servers).map(entry).collect::<String>()).unwrap();
        home
    }
}

fn figures<const N: usize>(named: [(&str, f64); N]) -> Figures {
    named.map(|(name, figure)| (name.to_owned(), figure)).into()
}

fn letters(text: &str) -> Vec<&str> {
    text.split_inclusive(|_| true).collect()
}

fn commands(home: &TempDir, lines: &[&str]) -> Figures {
    lines.iter().map(|line| (format!("`{line}`"), time_command(home.path(), line))).collect()
}

/// From the start of `serve` until it has answered one request.
fn served(home: &TempDir, method: &str, mut params: serde_json::Value) -> Figures {
    params["_meta"] = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    let (started, mut child) =
        (Instant::now(), command(home.path(), "serve").stderr(std::process::Stdio::null()).spawn().unwrap());
    writeln!(
        child.stdin.as_mut().unwrap(),
        "{}",
        json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    )
    .unwrap();
    let answer = BufReader::new(child.stdout.as_mut().unwrap()).split(b'\n').next().unwrap().unwrap();
    let (time, memory) = (millis(started.elapsed()), peak_megabytes(child.id()).unwrap_or(f64::NAN));
    assert!(String::from_utf8_lossy(&answer[..40]).contains("result"), "{}", String::from_utf8_lossy(&answer));
    child.wait().unwrap();
    figures([(&format!("`serve`: start and {method}"), time), ("`serve`: memory, MB", memory)])
}

/// The TUI with the form of `tool` open.
fn on_form(home: &TempDir, tool: &str) -> Screen {
    let mut screen = Screen::start(home.path());
    screen.until("3 text");
    screen.press(&format!("/{tool}\r")).until("enter send");
    screen.settle();
    screen
}

fn catalog(setting: &Setting, servers: usize, tools: usize) -> Figures {
    let home = setting.home(servers, Fixture::new(tools - 5, 1));
    let listed = format!(" {} ╮", servers * tools);
    let start = Screen::start(home.path()).until(&listed);
    let mut screen = Screen::start(home.path());
    screen.until("2 Tools");
    let mut found = figures([
        ("start", start),
        ("key: while loading", screen.slowest_until(&listed)),
        (
            "key: move, tabs, group",
            screen.slowest(&[DOWN, PAGE_DOWN, "G", "g", "]", "]", "]", "o", "c", "e", "o", "c", "o"]),
        ),
        ("key: search", screen.slowest(&letters("/create tckt\x7f\x7f/service know"))),
        ("key: toolset", screen.slowest(&[ESC, " ", DOWN, " ", "O", "O"])),
        ("key: variation", screen.slowest(&["v", "x", "y", "\x13", ESC])),
        ("key: while restarting", screen.slowest(&["R"]).max(screen.slowest_until("● s0"))),
        ("memory, MB", screen.peak_megabytes()),
        ("key: check, export", screen.slowest(&["L", DOWN, "G", ESC, "E", "\r", ESC])),
        ("add all to a toolset", screen.settle().press("A").until("Added")),
        ("key: with all in a toolset", screen.slowest(&[DOWN, " ", " ", "O", DOWN, "O"])),
    ]);
    drop(screen);
    found.extend(commands(
        &home,
        &[
            "tools",
            "call s0/text size=0",
            "check",
            "export raw",
            "export markdown",
            "toolsets",
            "vary s0/text --rename words",
        ],
    ));
    found.extend(served(&home, "tools/list", json!({})));
    found
}

fn result(setting: &Setting, tool: &str, size: usize, keys: &[&str]) -> Figures {
    let (home, size) = (setting.home(1, Fixture::new(10, 1)), size * setting.scale);
    let mut screen = on_form(&home, tool);
    let mut found = figures([
        ("send to result", screen.press(&format!("{size}\r")).until("READY")),
        ("memory, MB", screen.settle().peak_megabytes()),
        ("key: move, fold, find, wire", screen.slowest(keys)),
    ]);
    // A new home, where no draft fills in the form.
    let home = setting.home(1, Fixture::new(10, 1));
    found.extend(figures([(
        "key: while loading",
        on_form(&home, tool).press(&format!("{size}\r")).slowest_until("READY"),
    )]));
    found.push(("`call`".into(), time_command(home.path(), &format!("call {tool} size={size}"))));
    found.extend(served(&home, "tools/call", json!({"name": tool, "arguments": {"size": size}})));
    found
}

fn form(setting: &Setting) -> Figures {
    let home = setting.home(1, Fixture::new(10, 50 * setting.scale));
    let mut screen = on_form(&home, "text");
    let keys = ["a", "b", "\t", "\r", "x", "\t", "\x1b[C", PAGE_DOWN, "\x12", "\x12", "\x10", ESC];
    let mut found = figures([
        ("key: open", screen.slowest(&[ESC, "/", "f", "o", "r", "m", "\r"])),
        ("key: fill in, preview", screen.slowest(&keys)),
        ("send to result", screen.settle().press("\x13").until("READY")),
    ]);
    found.extend(commands(&home, &["call form group0.name=x", "describe form"]));
    found
}

pub fn run(wanted: &[String]) {
    let runs = std::env::var("LOUPE_RUNS").map_or(3, |runs| runs.parse().unwrap());
    let reading = [
        "\x1b4", DOWN, PAGE_DOWN, "G", "g", "c", "e", "/", "z", "q", "\r", "n", "t", "t", "\x1b5", "\r", "G", "t", "t",
    ];
    let filtering = ["\x1b5", "g", "G", "/", "s", "t", "z", ESC, "]", "g", PAGE_DOWN, "/", "9", "9", "\r"];
    let works: [(&str, Work); 7] = [
        ("tools: 5,000 and 50,000", &|setting| catalog(setting, 1, 5_000 * setting.scale)),
        ("servers: 3 and 30, of 100 tools each", &|setting| catalog(setting, 3 * setting.scale, 100)),
        ("text: a result of 8 and 80 MB", &|setting| result(setting, "text", 8, &reading)),
        ("tree: a JSON result of 8 and 80 MB", &|setting| result(setting, "tree", 8, &reading)),
        ("line: one line of 1 and 10 MB", &|setting| result(setting, "line", 1, &reading)),
        ("flood: 10,000 and 100,000 log notifications", &|setting| result(setting, "flood", 10_000, &filtering)),
        ("form: a schema of 40 and 400 kB", &form),
    ];
    println!("\n| Medians of {runs} runs, in ms | stdio | ×10 | HTTP | ×10 |\n|---|--:|--:|--:|--:|");
    for (title, work) in works {
        if !wanted.is_empty() && !wanted.iter().any(|wanted| wanted == "wide" || title.starts_with(wanted)) {
            continue;
        }
        let settings =
            [(1, false), (10, false), (1, true), (10, true)].map(|(scale, over_http)| Setting { scale, over_http });
        let columns = settings.map(|setting| (0..runs).map(|_| work(&setting)).collect::<Vec<_>>());
        println!("| **{title}** | | | | |");
        for (row, (name, _)) in columns[0][0].iter().enumerate() {
            let cell =
                |runs: &Vec<Figures>| format!("{:.0}", median(runs.iter().map(|run| run[row].1).collect()).max(1.0));
            println!("| {name} | {} |", columns.each_ref().map(cell).join(" | "));
        }
    }
}
