//! Long runs, and input without end. Linux tells what a process holds, and can cap its memory.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;

use crate::support::client::modern_meta;
use crate::support::http::{EVENTS, Mock, modern, response};
use crate::support::script::server;
use crate::support::terminal::{SMALL, Tui};
use crate::support::{Home, LOUPE, Run, wait_until};

/// What the allocator may keep beyond what is in use.
const SLACK_KILOBYTES: usize = 4_000;
/// Twice the largest message, since a buffer grows by doubling, and some room to run in.
const CAP_KILOBYTES: usize = 800_000;

#[derive(Debug)]
struct Held {
    kilobytes: usize,
    files: usize,
    /// Those that have ended and were not reaped count too.
    children: usize,
}

impl Held {
    fn by(process: u32) -> Held {
        let figure = |status: &str, name: &str| status.split_once(name)?.1.split_whitespace().next()?.parse().ok();
        let statuses = std::fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .flat_map(|entry| std::fs::read_to_string(entry.path().join("status")));
        let own = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
        Held {
            kilobytes: figure(&own, "RssAnon:").or(figure(&own, "VmRSS:")).unwrap(),
            files: std::fs::read_dir(format!("/proc/{process}/fd")).unwrap().count(),
            children: statuses.filter(|status| figure(status, "PPid:") == Some(process as usize)).count(),
        }
    }

    fn stays_flat(&self, process: u32) {
        let is_flat = |now: Held| {
            now.kilobytes <= self.kilobytes + SLACK_KILOBYTES && now.files <= self.files && now.children == 1
        };
        wait_until(|| is_flat(Held::by(process)), || format!("{:?} to return to {self:?}", Held::by(process)));
    }
}

#[test]
fn ten_thousand_calls_leave_nothing_behind() {
    let home = Home::new();
    let mut command = home.command(["serve", "--demo", "-s", "lab"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let (mut requests, mut answers) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    let mut call = |id: usize| {
        let text = format!("call {id} ").repeat(100);
        let params = json!({"name": "echo", "arguments": {"text": text}, "_meta": modern_meta()});
        let request = json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params});
        requests.write_all(format!("{request}\n").as_bytes()).unwrap();
        assert!(answers.next().unwrap().unwrap().contains(&text));
    };
    // By then the wire log is full.
    (0..5_500).for_each(&mut call);
    let before = Held::by(child.id());
    (5_500..10_000).for_each(&mut call);
    before.stays_flat(child.id());
    drop(requests);
    assert!(child.wait().unwrap().success());
    assert!(home.run("history 'call 9999'").exits(0).stdout.contains("10000"));
}

#[test]
fn two_hundred_restarts_leave_nothing_behind() {
    let home = Home::new();
    let named_by_start = r#"*tools/list*) answer "{\"tools\":[$(tool start$(grep -c tools/list received))]}";;"#;
    let mut tui = Tui::start(&home, SMALL, server(&home, "", named_by_start));
    let (process, mut before) = (tui.process(), None);
    for start in 1..=200 {
        tui.sees(&format!("3 start{start} "));
        if start == 20 {
            before = Some(Held::by(process));
        }
        tui.press("R");
    }
    tui.sees("3 start201 ");
    before.unwrap().stays_flat(process);
}

/// With endless input, a program that did not stop at its limit would die of the cap.
fn capped(home: &Home, line: &str) -> Run {
    home.write("capped.sh", format!("ulimit -d {CAP_KILOBYTES} && exec '{LOUPE}' {line}"));
    home.shell("capped.sh").output().unwrap().into()
}

#[test]
fn an_endless_answer_is_refused_under_a_memory_cap() {
    let home = Home::new();
    capped(&home, &format!("call t {}", server(&home, "", "*tools/call*) cat /dev/zero;;"))).exits(3).says("256 MiB");
    for (kind, start) in [("content-type: application/json\r\n", ""), (EVENTS, "data: ")] {
        let mock = Mock::start(move |request, stream| {
            if request.method() == "tools/call" {
                let (mut written, more) =
                    (stream.write_all(response(200, kind, start).as_bytes()), vec![b'x'; 1 << 20]);
                while written.is_ok() {
                    written = stream.write_all(&more);
                }
            }
            modern(request)
        });
        capped(&home, &format!("call t --url {}", mock.url)).exits(3).says("256 MiB");
    }
    home.write("own/t.json", json!({"name": "t", "description": "Endless.", "inputSchema": {"type": "object"}, "handler": {"type": "command", "command": ["cat", "/dev/zero"]}}).to_string());
    capped(&home, "call t --kind custom --set folder=own").exits(3).says("256 MiB");
}

#[test]
fn an_endless_file_or_list_is_refused_under_a_memory_cap() {
    let home = Home::new();
    let aliases = (1..30).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1));
    home.write("aliases.yaml", format!("openapi: 3.0.0\na0: &a0 [x]\n{}", aliases.collect::<String>()));
    home.write("deep.json", format!("{{\"a\":{}{}}}", "[".repeat(1_000_000), "]".repeat(1_000_000)));
    let endless_pages = r#"*tools/list*) answer "{\"tools\":[],\"nextCursor\":\"$id\"}";;"#;
    for (line, code, reason) in [
        ("servers -c /dev/zero", 2, "64 MiB"),
        ("call echo --args @/dev/zero --demo -s lab", 2, "256 MiB"),
        ("call echo --args @deep.json --demo -s lab", 2, "120 levels"),
        ("call echo 'a[4000000000]=1' --demo -s lab", 2, "10000 at most"),
        ("call echo text=x --path '$[?((((((@))))))]' --demo -s lab", 2, "over 6 deep"),
        ("tools --kind openapi --set document=aliases.yaml", 2, "aliases.yaml"),
        (&format!("tools {}", server(&home, "", endless_pages)), 0, "10000 pages"),
    ] {
        capped(&home, line).exits(code).says(reason);
    }
}
