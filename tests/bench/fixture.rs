//! A server with generated tools and answers of any size. The benchmark runs itself as this.

use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use serde_json::{Value, json};

const NOUNS: [&str; 9] = ["issue", "invoice", "branch", "page", "cluster", "ticket", "comment", "channel", "record"];
const VERBS: [&str; 7] = ["create", "get", "list", "search", "update", "delete", "export"];
/// Starts every result. It is escaped, so that the wire view does not show it before the result is read.
const READY: &str = r"\u0052EADY";

/// About 1.3 kB, like the average tool of a public server.
fn tool(number: usize) -> Value {
    let (noun, verb) = (NOUNS[number % 9], VERBS[number % 7]);
    let about =
        |what: &str| format!("The {what} of the {noun} to {verb}, as the service with number {number} knows it. ");
    let properties: serde_json::Map<_, _> = NOUNS[..6]
        .iter()
        .map(|name| (name.to_string(), json!({"type": "string", "description": about(name)})))
        .collect();
    let name = format!("svc{:03}_{:02}_{verb}_{noun}_{}", number / 100, number % 100, NOUNS[number / 9 % 9]);
    json!({"name": name, "description": about("state").repeat(6), "inputSchema": {"type": "object", "properties": properties}})
}

/// Each group has a choice, a list of objects and a union.
fn form(groups: usize) -> Value {
    let branch =
        |kind: &str| json!({"type": "object", "properties": {"kind": {"const": kind}, "value": {"type": "integer"}}});
    let group = json!({"type": "object", "description": "A group of settings.", "properties": {
        "name": {"type": "string", "pattern": "^[a-z]*$"},
        "mode": {"enum": NOUNS},
        "items": {"type": "array", "items": branch("item")},
        "target": {"oneOf": VERBS.map(branch)},
    }});
    let groups = (0..groups).map(|number| (format!("group{number}"), group.clone()));
    let properties: serde_json::Map<_, _> =
        [("title".to_owned(), json!({"type": "string"}))].into_iter().chain(groups).collect();
    json!({"name": "form", "inputSchema": {"type": "object", "properties": properties}})
}

pub struct Fixture {
    list: String,
}

impl Fixture {
    pub fn new(tools: usize, groups: usize) -> Fixture {
        let sized = |name| json!({"name": name, "inputSchema": {"type": "object", "properties": {"size": {"type": "integer"}}}});
        let own = ["text", "line", "tree", "flood"].map(sized).into_iter().chain([form(groups)]);
        let list: Vec<_> = own.chain((0..tools).map(tool)).map(|tool| tool.to_string()).collect();
        Fixture { list: format!(r#"{{"tools":[{}]}}"#, list.join(",")) }
    }

    fn answer(&self, request: &Value, mut send: impl FnMut(&[&str])) {
        let size = request["params"]["arguments"]["size"].as_u64().unwrap_or(0) as usize;
        let text = |text: String| format!(r#"{{"content":[{{"type":"text","text":"{READY} {text}"}}]}}"#);
        let filled = |unit: &str| unit.repeat((size << 20) / unit.len());
        let made;
        let result = match (request["method"].as_str(), request["params"]["name"].as_str()) {
            _ if request["id"].is_null() => return,
            (Some("server/discover"), _) => r#"{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}"#,
            (Some("tools/list"), _) => &self.list,
            (_, name) => {
                made = match name {
                    Some("text") => text(filled(r"A line of a log, with its time 12:00:01 and its outcome.\n")),
                    Some("line") => text(filled("no line break ")),
                    Some("tree") => {
                        let items =
                            filled(r#",{"id":1234,"state":"open","labels":["disk","urgent"],"owner":{"team":"ops"}}"#);
                        format!(r#"{{"content":[],"structuredContent":{{"items":["{READY}"{items}]}}}}"#)
                    }
                    _ => {
                        let start = r#"{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"step "#;
                        (0..size).for_each(|step| send(&[start, &step.to_string(), r#""}}"#]));
                        text(String::new())
                    }
                };
                &made
            }
        };
        send(&[r#"{"jsonrpc":"2.0","id":"#, &request["id"].to_string(), r#","result":"#, result, "}"]);
    }

    fn answer_into(&self, request: &[u8], out: &mut impl Write, [before, after]: [&str; 2]) {
        self.answer(&serde_json::from_slice(request).unwrap_or_default(), |parts| {
            [&[before], parts, &[after]].concat().iter().for_each(|part| _ = out.write_all(part.as_bytes()));
        });
        let _ = out.flush();
    }

    fn converse(&self, from: impl Read, to: impl Write) {
        let mut to = BufWriter::new(to);
        for line in BufReader::new(from).lines().map_while(Result::ok) {
            self.answer_into(line.as_bytes(), &mut to, ["", "\n"]);
        }
    }

    fn answer_http(&self, stream: &TcpStream) {
        let (mut from, mut to) = (BufReader::new(stream), BufWriter::new(stream));
        let head: Vec<_> = from.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        from.read_exact(&mut body).unwrap();
        to.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: text/event-stream\r\n\r\n").unwrap();
        self.answer_into(&body, &mut to, ["data: ", "\n\n"]);
    }

    /// Serves on loopback for as long as this process lives, and gives the URL.
    pub fn listen(self) -> String {
        let (listener, fixture) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(self));
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let fixture = fixture.clone();
                std::thread::spawn(move || fixture.answer_http(&stream));
            }
        });
        url
    }

    /// Writes the list to `file`, so that [`serve`] spends no time on making it.
    pub fn save(&self, file: &std::path::Path) {
        std::fs::write(file, &self.list).unwrap();
    }
}

pub fn serve(file: &str) {
    Fixture { list: std::fs::read_to_string(file).unwrap() }.converse(std::io::stdin(), std::io::stdout());
}
