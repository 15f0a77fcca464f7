//! Just enough of a stdio MCP server, in both eras, for the demo.

use std::collections::HashMap;
use std::io::{self, BufRead, Write};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::diagnose::RpcError;
use crate::json::Index;
use crate::mcp::{META, Revision};

const PAGE: usize = 200;

pub trait Demo: Send + Sync + 'static {
    const NAME: &str;
    const INSTRUCTIONS: &str;
    fn tool_count(&self) -> usize;
    fn tool(&self, position: usize) -> Value;
    fn call(&self, call: &Call) -> Result<Value, Stop>;
}

/// How a call ends other than with a tool result.
pub enum Stop {
    Error(Value),
    InputRequired(Value),
    /// It was cancelled, or is meant never to be answered.
    Unanswered,
}

impl Stop {
    pub fn unknown_tool(name: &str) -> Stop {
        Stop::Error(json!({"code": RpcError::INVALID_PARAMS, "message": format!("Unknown tool: {name}")}))
    }
}

pub fn text_result(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

pub fn structured_result(value: Value) -> Value {
    json!({"content": [{"type": "text", "text": value.to_string()}], "structuredContent": value})
}

pub fn error_result(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}], "isError": true})
}

pub fn write_line(line: &[u8]) {
    // If the client has gone, stdin ends too and the server with it.
    let _ = io::stdout().lock().write_all(&[line, b"\n"].concat());
}

fn notify(method: &str, params: Value) {
    write_line(json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string().as_bytes());
}

#[derive(Default)]
struct Connection {
    /// By request id: where the user's answers go. Dropping one cancels its call.
    running: HashMap<String, mpsc::Sender<Value>>,
    subscription: Option<Value>,
}

pub struct Call {
    pub id: Value,
    pub params: Value,
    /// The arguments as they were sent, digit for digit.
    pub raw_arguments: String,
    answers: mpsc::Receiver<Value>,
    connection: Arc<Mutex<Connection>>,
}

fn is_modern(params: &Value) -> bool {
    params["_meta"][format!("{META}protocolVersion")].is_string()
}

impl Call {
    pub fn name(&self) -> &str {
        self.params["name"].as_str().unwrap_or_default()
    }

    pub fn arguments(&self) -> &Value {
        &self.params["arguments"]
    }

    /// Waits, unless the call is cancelled meanwhile.
    pub fn wait(&self, time: Duration) -> Result<(), Stop> {
        if self.answers.recv_timeout(time) == Err(mpsc::RecvTimeoutError::Disconnected) {
            eprintln!("{} was cancelled", self.name());
            return Err(Stop::Unanswered);
        }
        Ok(())
    }

    pub fn progress(&self, done: u64, total: u64, message: &str) {
        if let Some(token) = self.params["_meta"].get("progressToken") {
            notify(
                "notifications/progress",
                json!({"progressToken": token, "progress": done, "total": total, "message": message}),
            );
        }
    }

    pub fn log(&self, level: &str, text: &str) {
        if !is_modern(&self.params) || self.params["_meta"][format!("{META}logLevel")].is_string() {
            notify("notifications/message", json!({"level": level, "data": text}));
        }
    }

    pub fn announce_new_tools(&self) {
        let subscription = self.connection.lock().subscription.clone();
        match subscription {
            Some(id) => {
                notify("notifications/tools/list_changed", json!({"_meta": {format!("{META}subscriptionId"): id}}))
            }
            None if !is_modern(&self.params) => notify("notifications/tools/list_changed", json!({})),
            None => {}
        }
    }

    /// Asks the user: by an input round in the new era, and by a request of our own in the old.
    pub fn ask(&self, message: &str, schema: &Value) -> Result<Value, Stop> {
        let params = json!({"message": message, "requestedSchema": schema});
        if is_modern(&self.params) {
            let round = json!({"question": {"method": "elicitation/create", "params": params}});
            return self.params["inputResponses"].get("question").cloned().ok_or(Stop::InputRequired(round));
        }
        let id = format!("ask-{}", self.id);
        write_line(
            json!({"jsonrpc": "2.0", "id": id, "method": "elicitation/create", "params": params})
                .to_string()
                .as_bytes(),
        );
        self.answers.recv().map_err(|_| {
            notify("notifications/cancelled", json!({"requestId": id}));
            Stop::Unanswered
        })
    }
}

fn respond<D: Demo>(id: &Value, params: &Value, outcome: Result<Value, Stop>) {
    let (mut result, kind) = match outcome {
        Ok(result) => (result, "complete"),
        Err(Stop::InputRequired(requests)) => (json!({"inputRequests": requests}), "input_required"),
        Err(Stop::Error(error)) => {
            return write_line(json!({"jsonrpc": "2.0", "id": id, "error": error}).to_string().as_bytes());
        }
        Err(Stop::Unanswered) => return,
    };
    if is_modern(params) {
        result["resultType"] = kind.into();
        result["_meta"] = json!({format!("{META}serverInfo"): identity::<D>()});
    }
    write_line(format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#).as_bytes());
}

fn identity<D: Demo>() -> Value {
    json!({"name": D::NAME, "version": env!("CARGO_PKG_VERSION")})
}

pub fn serve<D: Demo>(demo: D, legacy_only: bool) -> io::Result<()> {
    let (demo, connection) = (Arc::new(demo), Arc::new(Mutex::new(Connection::default())));
    let capabilities = json!({"tools": {"listChanged": true}, "logging": {}});
    eprintln!("{} is ready with {} tools", D::NAME, demo.tool_count());
    for line in io::stdin().lock().lines() {
        let line = line?;
        let Ok(message) = serde_json::from_str::<Value>(&line) else {
            respond::<D>(
                &Value::Null,
                &Value::Null,
                Err(Stop::Error(json!({"code": -32700, "message": "Parse error"}))),
            );
            continue;
        };
        let (id, params) = (&message["id"], &message["params"]);
        let outcome = match message["method"].as_str() {
            None => {
                let asker = id.as_str().and_then(|id| connection.lock().running.get(id.strip_prefix("ask-")?).cloned());
                let _ = asker.map(|asker| asker.send(message["result"].clone()));
                continue;
            }
            Some("notifications/cancelled") => {
                connection.lock().running.remove(&params["requestId"].to_string());
                continue;
            }
            Some(_) if id.is_null() => continue,
            Some("server/discover") if !legacy_only => Ok(json!({
                "supportedVersions": Revision::ALL.map(Revision::as_str), "capabilities": capabilities,
                "instructions": D::INSTRUCTIONS, "ttlMs": 0, "cacheScope": "public",
            })),
            Some("initialize") => {
                let asked = params["protocolVersion"].as_str().and_then(|asked| asked.parse::<Revision>().ok());
                let revision = asked.filter(|asked| !asked.is_modern()).unwrap_or(Revision::NEWEST_LEGACY);
                Ok(json!({
                    "protocolVersion": revision.as_str(), "capabilities": capabilities,
                    "serverInfo": identity::<D>(), "instructions": D::INSTRUCTIONS,
                }))
            }
            Some("ping" | "logging/setLevel") => Ok(json!({})),
            Some("subscriptions/listen") if !legacy_only => {
                connection.lock().subscription = Some(id.clone());
                let granted = json!({"notifications": {"toolsListChanged": true}, "_meta": {format!("{META}subscriptionId"): id}});
                notify("notifications/subscriptions/acknowledged", granted);
                continue;
            }
            Some("tools/list") => Ok(page(&*demo, params)),
            Some("tools/call") => {
                start_call(&demo, &connection, &message, line);
                continue;
            }
            Some(_) => Err(Stop::Error(json!({"code": RpcError::METHOD_NOT_FOUND, "message": "Method not found"}))),
        };
        respond::<D>(id, params, outcome);
    }
    Ok(())
}

fn page(demo: &impl Demo, params: &Value) -> Value {
    let start: usize = params["cursor"].as_str().and_then(|cursor| cursor.parse().ok()).unwrap_or(0);
    let end = start.saturating_add(PAGE).min(demo.tool_count());
    let mut page = json!({});
    page["tools"] = (start..end).map(|position| demo.tool(position)).collect();
    if end < demo.tool_count() {
        page["nextCursor"] = end.to_string().into();
    }
    if is_modern(params) {
        (page["ttlMs"], page["cacheScope"]) = (0.into(), "public".into());
    }
    page
}

fn start_call<D: Demo>(demo: &Arc<D>, connection: &Arc<Mutex<Connection>>, message: &Value, line: String) {
    let (sender, answers) = mpsc::channel();
    let raw = Index::shallow(line, 2).ok();
    let raw = raw.as_ref().and_then(|line| line.root().get("params")?.get("arguments"));
    let raw_arguments = raw.map_or("{}".into(), |arguments| arguments.raw_text().into_owned());
    let call = Call {
        id: message["id"].clone(),
        params: message["params"].clone(),
        raw_arguments,
        answers,
        connection: connection.clone(),
    };
    connection.lock().running.insert(call.id.to_string(), sender);
    let demo = demo.clone();
    std::thread::spawn(move || {
        let outcome = demo.call(&call);
        call.connection.lock().running.remove(&call.id.to_string());
        respond::<D>(&call.id, &call.params, outcome);
    });
}
