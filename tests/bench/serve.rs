//! What `serve` adds to a call: the same requests go to a server directly and through it, in turns.
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Child;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::driving::command;

/// Sends a request and gives the answer.
type Route = Box<dyn FnMut(&str) -> String>;

fn line(from: &mut impl BufRead) -> String {
    let mut line = String::new();
    assert!(from.read_line(&mut line).unwrap() > 0, "the server has ended");
    line
}

fn over_stdio(child: &mut Child) -> Route {
    let (mut input, mut output) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
    Box::new(move |request| {
        input.write_all(format!("{request}\n").as_bytes()).unwrap();
        line(&mut output)
    })
}

fn over_http(child: &mut Child) -> Route {
    let announced = line(&mut BufReader::new(child.stderr.as_mut().unwrap()));
    let address = announced.split('/').nth(2).unwrap().to_owned();
    let (mut stream, mut session) = (BufReader::new(TcpStream::connect(&address).unwrap()), String::new());
    stream.get_ref().set_nodelay(true).unwrap();
    Box::new(move |request| {
        let head = format!("POST /mcp HTTP/1.1\r\nHost: {address}\r\n{session}Content-Type: application/json");
        stream
            .get_mut()
            .write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{request}", request.len()).as_bytes())
            .unwrap();
        let mut body = Vec::new();
        for header in std::iter::repeat_with(|| line(&mut stream)).take_while(|header| header != "\r\n") {
            match header.split_once(": ") {
                Some(("content-length", length)) => body.resize(length.trim().parse().unwrap(), 0),
                Some(("mcp-session-id", _)) => session = header,
                _ => {}
            }
        }
        stream.read_exact(&mut body).unwrap();
        String::from_utf8(body).unwrap()
    })
}

pub fn run() {
    let home = tempfile::tempdir().unwrap();
    let mut children = ["demo-server lab", "serve --demo", "serve --demo --http 0"]
        .map(|line| command(home.path(), line).spawn().unwrap());
    let mut routes = [over_stdio(&mut children[0]), over_stdio(&mut children[1]), over_http(&mut children[2])];
    let request =
        |method: &str, params| json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string();
    let hello = request("initialize", json!({"protocolVersion": "2025-11-25", "capabilities": {}}));
    routes.iter_mut().for_each(|route| assert!(route(&hello).contains("serverInfo")));

    println!("Median ms      direct   stdio    added    HTTP     added");
    for (bytes, rounds) in [(16, 5_001), (1 << 20, 51)] {
        let text = "x".repeat(bytes);
        let call = request("tools/call", json!({"name": "echo", "arguments": {"text": text}}));
        let mut times: [Vec<Duration>; 3] = Default::default();
        for _ in 0..rounds {
            for (route, times) in routes.iter_mut().zip(&mut times) {
                let started = Instant::now();
                let answer = route(&call);
                times.push(started.elapsed());
                assert!(answer.contains(&text), "{answer}");
            }
        }
        let [direct, stdio, http] = times.map(|mut times| times.select_nth_unstable(rounds / 2).1.as_secs_f64() * 1e3);
        println!(
            "{bytes:>7} bytes  {direct:<8.3} {stdio:<8.3} {:<8.3} {http:<8.3} {:.3}",
            stdio - direct,
            http - direct
        );
    }
    for mut child in children {
        child.kill().unwrap();
        child.wait().unwrap();
    }
}
