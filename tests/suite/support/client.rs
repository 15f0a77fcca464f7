//! Bare clients of `serve`, which see every byte that it sends.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::{Home, wait_until, words};

pub struct Serving {
    child: Child,
    stdout: Arc<Mutex<Vec<String>>>,
    stderr: Arc<Mutex<Vec<String>>>,
    last_id: u64,
    is_modern: bool,
}

fn collect(stream: impl Read + Send + 'static) -> Arc<Mutex<Vec<String>>> {
    let lines = Arc::new(Mutex::new(Vec::new()));
    let shared = lines.clone();
    std::thread::spawn(move || {
        BufReader::new(stream).lines().map_while(Result::ok).for_each(|line| shared.lock().unwrap().push(line))
    });
    lines
}

fn first(lines: &Mutex<Vec<String>>, text: &str) -> String {
    let found = || lines.lock().unwrap().iter().find(|line| line.contains(text)).cloned();
    wait_until(|| found().is_some(), || format!("{text} in {:#?}", lines.lock().unwrap()));
    found().unwrap()
}

pub fn modern_meta() -> Value {
    json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}}})
}

impl Serving {
    pub fn start(home: &Home, flags: &str, env: &[(&str, &str)]) -> Serving {
        let mut command = home.command(words(&format!("serve {flags}")));
        command.envs(env.iter().copied()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (stdout, stderr) = (collect(child.stdout.take().unwrap()), collect(child.stderr.take().unwrap()));
        Serving { child, stdout, stderr, last_id: 0, is_modern: false }
    }

    pub fn connect(home: &Home, flags: &str, is_modern: bool) -> Serving {
        let mut serving = Serving::start(home, flags, &[]);
        serving.is_modern = is_modern;
        if !is_modern {
            serving.ask("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}}));
            serving.write(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#);
        }
        serving
    }

    pub fn write(&mut self, line: &str) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    pub fn send(&mut self, method: &str, mut params: Value) -> String {
        self.last_id += 1;
        let id = format!("request-{}", self.last_id);
        if self.is_modern {
            modern_meta().as_object().unwrap().iter().for_each(|(key, value)| params["_meta"][key] = value.clone());
        }
        self.write(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string());
        id
    }

    /// The first line on stdout that holds `text`.
    pub fn gets(&self, text: &str) -> String {
        first(&self.stdout, text)
    }

    pub fn says(&self, text: &str) -> String {
        first(&self.stderr, text)
    }

    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        serde_json::from_str(&self.gets(&format!(r#""id":"{id}""#))).unwrap()
    }

    /// Kills it outright, and gives all that it had written by then.
    pub fn kill(mut self) -> String {
        self.child.kill().unwrap();
        // The reader lets go when the pipe has ended.
        wait_until(|| Arc::strong_count(&self.stdout) == 1, || "the end of stdout".into());
        self.stdout.lock().unwrap().concat()
    }

    pub fn with_capabilities(home: &Home, capabilities: Value) -> Serving {
        let mut serving = Serving::start(home, "", &[]);
        serving.ask("initialize", json!({"protocolVersion": "2025-11-25", "capabilities": capabilities}));
        serving
    }

    pub fn call(&mut self, name: &str) -> Value {
        self.ask("tools/call", json!({"name": name}))
    }

    pub fn names(&mut self) -> Vec<String> {
        let listed = self.ask("tools/list", json!({}));
        listed["result"]["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
    }

    /// The whole answer to one request to `--http`.
    pub fn post(&self, path: &str, headers: &[&str], body: &Value) -> String {
        let announced = self.says("http://");
        let address = announced.split("//").nth(1).unwrap().trim_end_matches("/mcp");
        let own_host = format!("Host: {address}");
        let host = (!headers.iter().any(|header| header.starts_with("Host"))).then_some(own_host.as_str());
        let usual =
            ["Connection: close", "Content-Type: application/json", "Accept: application/json, text/event-stream"];
        let head: String = host.iter().chain(&usual).chain(headers).map(|line| format!("{line}\r\n")).collect();
        let (mut stream, body, mut answer) = (TcpStream::connect(address).unwrap(), body.to_string(), String::new());
        stream
            .write_all(format!("POST {path} HTTP/1.1\r\n{head}Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes())
            .unwrap();
        stream.read_to_string(&mut answer).unwrap();
        answer
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        let _ =
            rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), rustix::process::Signal::TERM);
        let _ = self.child.wait();
    }
}
