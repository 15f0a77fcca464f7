//! The lab: hard forms, progress, questions, errors, and the ways in which real servers misbehave.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::server::{Call, Demo, Stop, error_result, structured_result, text_result, write_line};

#[derive(Deserialize)]
pub struct Lab {
    tools: Vec<Value>,
    question: Value,
    blocks: Value,
    #[serde(skip)]
    grown: AtomicUsize,
}

impl Lab {
    pub fn load() -> io::Result<Lab> {
        Ok(serde_json::from_str(include_str!("../../assets/lab.json"))?)
    }
}

impl Demo for Lab {
    const NAME: &str = "lab";
    const INSTRUCTIONS: &str = "The form.* tools return their arguments, so that you can see what a form sends. \
        The fail.* and misbehave.* tools go wrong on purpose.";

    fn tool_count(&self) -> usize {
        self.tools.len() + self.grown.load(Ordering::Relaxed)
    }

    fn tool(&self, position: usize) -> Value {
        self.tools.get(position).cloned().unwrap_or_else(|| {
            let name = format!("grown.{}", position + 1 - self.tools.len());
            json!({"name": name, "description": "Added while the server was running.", "inputSchema": {"type": "object"}})
        })
    }

    fn call(&self, call: &Call) -> Result<Value, Stop> {
        let arguments = call.arguments();
        let count = |name: &str, usual: u64, most: u64| arguments[name].as_u64().unwrap_or(usual).min(most);
        Ok(match call.name() {
            "echo" => arguments["text"].as_str().map_or_else(|| error_result("text must be a string"), text_result),
            "sum" => match arguments["a"].as_f64().zip(arguments["b"].as_f64()) {
                Some((a, b)) => text_result(&format!("{a} + {b} = {}", a + b)),
                None => error_result("a and b must be numbers"),
            },
            name if name.starts_with("form.") || name.starts_with("grown.") => text_result(&call.raw_arguments),
            "slow" => {
                let steps = count("steps", 10, 1_000);
                for step in 1..=steps {
                    call.wait(Duration::from_millis(count("pause_ms", 500, 60_000)))?;
                    call.progress(step, steps, &format!("step {step} is done"));
                }
                text_result(&format!("Finished {steps} steps."))
            }
            "ask" => structured_result(call.ask("Where should the order go?", &self.question)?),
            "blocks" => json!({"content": self.blocks, "structuredContent": {"temperature": 21.5, "unit": "C"}}),
            "large" => {
                let row = |number| json!({"number": number, "square": number * number, "even": number % 2 == 0});
                text_result(
                    &json!({"rows": (1..=count("rows", 20_000, 2_000_000)).map(row).collect::<Value>()}).to_string(),
                )
            }
            "grow" => {
                let number = self.grown.fetch_add(1, Ordering::Relaxed) + 1;
                call.announce_new_tools();
                text_result(&format!("Added grown.{number}."))
            }
            "fail.tool" => error_result("The printer is out of paper."),
            "fail.rpc" => {
                return Err(Stop::Error(
                    json!({"code": -32603, "message": "The database is locked", "data": {"retry_after": 5}}),
                ));
            }
            "misbehave.junk" => {
                write_line(b"DEBUG connected to the database");
                text_result("The answer came all the same. The stray line is in Wire and Problems.")
            }
            "misbehave.damaged" => {
                write_line(
                    format!(r#"{{"jsonrpc":"2.0","id":{},"result":{{"content":[{{"type":"te"#, call.id).as_bytes(),
                );
                return Err(Stop::Unanswered);
            }
            "misbehave.escapes" => text_result("\x1b[2J\x1b[31mred\x1b[0m \x1b]0;a new title\x07 \u{202e}reversed"),
            "misbehave.flood" => {
                let lines = count("lines", 20_000, 1_000_000);
                for number in 1..=lines {
                    eprintln!("stderr line {number}");
                    call.log("info", &format!("log line {number}"));
                }
                text_result(&format!("Wrote {lines} lines to each."))
            }
            "misbehave.hang" => return call.wait(Duration::from_secs(86_400)).and(Err(Stop::Unanswered)),
            "misbehave.crash" => {
                eprintln!("fatal: the lab is on fire");
                std::process::exit(1)
            }
            name => return Err(Stop::unknown_tool(name)),
        })
    }
}
