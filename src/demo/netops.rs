//! A gateway that keeps its operations behind meta-tools and runs them as jobs. The flow is that of ConvergeSense's
//! guide, and every argument and field name is our own.

use std::collections::HashMap;
use std::io;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::server::{Call, Demo, Stop, error_result, structured_result};

#[derive(Deserialize)]
struct Operation {
    contract: Value,
    data: Value,
    seconds_to_run: f64,
    /// Under `policy`. A `live` run is fresh unless the source cannot be reached, and so has warnings.
    freshness: String,
    age_in_minutes: i64,
    warnings: Vec<String>,
}

#[derive(Deserialize)]
pub struct NetOps {
    tools: Vec<Value>,
    context: Value,
    operations: Vec<Operation>,
    /// By idempotency key: when the job ends, and its answer then.
    #[serde(skip)]
    jobs: Mutex<HashMap<String, (Instant, Value)>>,
}

impl NetOps {
    pub fn load() -> io::Result<NetOps> {
        Ok(serde_json::from_str(include_str!("../../assets/netops.json"))?)
    }

    fn operation(&self, name: &Value) -> Option<&Operation> {
        self.operations.iter().find(|operation| operation.contract["name"] == *name)
    }
}

impl Operation {
    fn job(&self, key: &str, arguments: &Value) -> (Instant, Value) {
        let is_fresh = self.freshness == "fresh" || (arguments["mode"] == "live" && self.warnings.is_empty());
        let running = Duration::from_secs_f64(self.seconds_to_run);
        let observed =
            Timestamp::now() + running - SignedDuration::from_mins(if is_fresh { 0 } else { self.age_in_minutes });
        let answer = json!({
            "job_id": format!("job-{}", crate::text::excerpt(key, 8).trim_end_matches('…')),
            "status": "completed",
            "result": {"asked": arguments["input"], "found": self.data},
            "freshness": if is_fresh { "fresh" } else { &self.freshness },
            "observed_at": observed.strftime("%FT%TZ").to_string(),
            "snapshot_status": if self.warnings.is_empty() { "complete" } else { "partial" },
            "warnings": self.warnings,
            "connector_digest": "sha256:4f1c09ab",
            "contract_digest": self.contract["contract_digest"],
        });
        (Instant::now() + running, answer)
    }
}

fn state_of((ends, answer): &(Instant, Value)) -> Value {
    structured_result(if Instant::now() < *ends {
        json!({"job_id": answer["job_id"], "status": "pending"})
    } else {
        answer.clone()
    })
}

impl Demo for NetOps {
    const NAME: &str = "netops";
    const INSTRUCTIONS: &str = "A gateway with made-up data. link.test stays pending for two seconds, port.status is \
        cached unless _mode is live, and rack.inventory is stale.";

    fn tool_count(&self) -> usize {
        self.tools.len()
    }

    fn tool(&self, position: usize) -> Value {
        self.tools.get(position).cloned().unwrap_or_default()
    }

    fn call(&self, call: &Call) -> Result<Value, Stop> {
        let arguments = call.arguments();
        let operation = self.operation(&arguments["tool"]);
        Ok(match (call.name().trim_start_matches("convergesense_"), operation) {
            ("get_context", _) => structured_result(self.context.clone()),
            ("search_tools", _) => {
                let words = arguments["query"].as_str().unwrap_or_default();
                let hits = self.operations.iter().map(|operation| json!({"name": operation.contract["name"], "description": operation.contract["description"]}));
                let hits: Vec<_> = hits.filter(|hit| hit.to_string().contains(words)).collect();
                structured_result(json!({"total": hits.len(), "tools": hits}))
            }
            ("describe_tool" | "run_tool", None) => error_result("Tool not found"),
            ("describe_tool", Some(operation)) => structured_result(operation.contract.clone()),
            ("run_tool", Some(operation)) => match arguments["idempotency_key"].as_str() {
                Some(key) => {
                    state_of(self.jobs.lock().entry(key.into()).or_insert_with(|| operation.job(key, arguments)))
                }
                None => error_result("idempotency_key is required"),
            },
            ("get_job", _) => {
                let jobs = self.jobs.lock();
                jobs.values()
                    .find(|(_, answer)| answer["job_id"] == arguments["job_id"])
                    .map_or_else(|| error_result("No such job"), state_of)
            }
            _ => return Err(Stop::unknown_tool(call.name())),
        })
    }
}
