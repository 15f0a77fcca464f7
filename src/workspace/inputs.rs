//! Asking the user for the values that a definition leaves open, as a form.

use serde_json::{Value, json};

use crate::config::{Answers, Input};
use crate::diagnose::Failure;
use crate::mcp::{Front, Reply, Topic};
use crate::monitor::Reporter;

pub async fn ask(inputs: Vec<Input>, front: &Front, reporter: &Reporter) -> Result<Answers, Failure> {
    let field = |input: &Input| {
        let mut field = json!({"type": "string", "description": input.description.as_deref().unwrap_or_default()});
        input.default.iter().for_each(|default| field["default"] = json!(default));
        match (input.options.is_empty(), input.secret) {
            (false, _) => field["enum"] = json!(input.options),
            (_, true) => field["format"] = json!("password"),
            _ => {}
        }
        (input.id.clone(), field)
    };
    let ids: Vec<_> = inputs.iter().map(|input| input.id.clone()).collect();
    let schema = json!({"type": "object", "properties": inputs.iter().map(field).collect::<Value>(), "required": ids});
    let message = "Its definition needs these to start. They are kept until you quit, and never stored.";
    let answers = match front.ask(reporter, message, Topic::Inputs(schema.to_string().into(), inputs)).await {
        Reply::Accept(answers) => serde_json::from_str(answers.json()).ok(),
        _ => None,
    };
    let fix = "Answer the prompt; in a script, set an environment variable of that name.";
    answers.ok_or_else(|| Failure::unusable(format!("No value was given for {}", ids.join(", ")), fix))
}
