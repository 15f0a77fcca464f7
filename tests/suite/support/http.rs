//! An HTTP server on loopback that writes whatever bytes a test wants.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Request {
    pub verb: String,
    pub path: String,
    pub headers: HashMap<String, String>,
    pub body: Value,
    pub text: String,
}

impl Request {
    /// The JSON-RPC method, or the verb where there is none.
    pub fn method(&self) -> &str {
        self.body["method"].as_str().unwrap_or(&self.verb)
    }

    /// The path without its query.
    pub fn route(&self) -> &str {
        self.path.split('?').next().unwrap()
    }

    pub fn query(&self, name: &str) -> Option<String> {
        let mut pairs = url::form_urlencoded::parse(self.path.split_once('?')?.1.as_bytes());
        pairs.find(|(key, _)| key == name).map(|(_, value)| value.into())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(String::as_str)
    }

    pub fn result(&self, result: Value) -> String {
        json!({"jsonrpc": "2.0", "id": self.body["id"], "result": result}).to_string()
    }

    pub fn said(&self, text: &str) -> String {
        self.result(json!({"content": [{"type": "text", "text": text}]}))
    }
}

pub const EVENTS: &str = "content-type: text/event-stream\r\n";

/// A response that ends when the connection does.
pub fn response(status: u16, headers: &str, body: &str) -> String {
    format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}\r\n{body}")
}

pub fn reply(status: u16, body: Value) -> String {
    response(status, "content-type: application/json\r\n", &body.to_string())
}

pub fn json_response(body: &str) -> String {
    response(200, "content-type: application/json\r\n", body)
}

fn list(request: &Request) -> String {
    let zone = |kind| json!({"type": "object", "properties": {"zone": {"type": kind, "x-mcp-header": "Zone"}}});
    json_response(&request.result(json!({"tools": [{"name": "t", "inputSchema": zone("string")}, {"name": "bad", "inputSchema": zone("number")}]})))
}

/// A sound server of the `initialize` era, with a session.
pub fn legacy(request: &Request) -> String {
    match request.method() {
        "initialize" => {
            let result = request.result(json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}));
            response(200, "content-type: application/json\r\nmcp-session-id: session-0001\r\n", &result)
        }
        _ if request.header("mcp-session-id").is_none() => {
            response(400, "", r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"No session"}}"#)
        }
        "GET" | "DELETE" => response(405, "", ""),
        "tools/list" => list(request),
        "tools/call" => json_response(&request.said("done")),
        _ => response(202, "", ""),
    }
}

/// A sound server of 2026-07-28.
pub fn modern(request: &Request) -> String {
    match request.method() {
        "server/discover" => {
            json_response(&request.result(json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}})))
        }
        "tools/list" => list(request),
        "tools/call" => json_response(&request.said("done")),
        _ => response(405, "", ""),
    }
}

pub struct Mock {
    pub url: String,
    seen: Arc<Mutex<Vec<Request>>>,
}

impl Mock {
    /// `respond` may write to the stream itself; what it returns is written last.
    pub fn start(respond: impl Fn(&Request, &mut TcpStream) -> String + Send + Sync + 'static) -> Mock {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Mock { url: format!("http://{}/mcp", listener.local_addr().unwrap()), seen: Arc::default() };
        let (seen, respond) = (mock.seen.clone(), Arc::new(respond));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (seen, respond) = (seen.clone(), respond.clone());
                std::thread::spawn(move || {
                    let request = read_request(&mut stream)?;
                    seen.lock().unwrap().push(request.clone());
                    let response = respond(&request, &mut stream);
                    stream.write_all(response.as_bytes()).ok()
                });
            }
        });
        mock
    }

    pub fn origin(&self) -> &str {
        self.url.trim_end_matches("/mcp")
    }

    pub fn seen(&self, method: &str) -> Vec<Request> {
        self.seen
            .lock()
            .unwrap()
            .iter()
            .filter(|request| method.is_empty() || request.method() == method)
            .cloned()
            .collect()
    }
}

pub fn read_request(stream: &mut impl Read) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let mut start = head.first()?.split(' ').map(String::from);
    let headers: HashMap<_, _> = head
        .iter()
        .filter_map(|line| line.split_once(": "))
        .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        .collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    Some(Request {
        verb: start.next()?,
        path: start.next()?,
        headers,
        body: serde_json::from_slice(&body).unwrap_or_default(),
        text: String::from_utf8_lossy(&body).into(),
    })
}

/// An address that refuses connections for as long as the socket is held, which also keeps other tests from taking it.
pub fn closed_port() -> (std::net::SocketAddr, tokio::net::TcpSocket) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    (socket.local_addr().unwrap(), socket)
}
