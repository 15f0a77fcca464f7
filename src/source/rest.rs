//! A call that is one plain HTTP request, and its response as a tool's result.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;

use crate::diagnose::Failure;
use crate::json::{Index, ObjectWriter};
use crate::mcp::{Control, Remarks, ToolResult};
use crate::transport::{Errand, Fetch, Web};

pub fn preview(fetch: &Fetch) -> String {
    let headers = fetch.headers.iter().fold(ObjectWriter::default(), |all, (name, value)| all.text(name, value));
    let as_json = |body: &Bytes| {
        Index::shallow(body.clone(), 0)
            .map_or_else(|_| crate::json::quote(&String::from_utf8_lossy(body)), |json| json.root().raw_text().into())
    };
    let request = ObjectWriter::default()
        .text("method", fetch.method.as_str())
        .text("url", fetch.url.as_str())
        .raw("headers", &headers.finish());
    request.optional("body", fetch.body.as_ref().map(as_json).as_deref()).finish()
}

/// JSON as data, other text as text, and anything else as a binary block.
pub fn result_of(
    lead: Option<&str>,
    body: &Bytes,
    media_type: Option<&str>,
    is_error: bool,
    remarks: &Remarks,
) -> ToolResult {
    let media_type = media_type.and_then(|kind| kind.split(';').next()).unwrap_or("application/octet-stream").trim();
    let block = match (Index::shallow(body.clone(), 0), std::str::from_utf8(body)) {
        _ if body.is_empty() => None,
        (Ok(json), _) => return ToolResult::of_data(lead, Some(json.root()), is_error, remarks),
        (_, Ok(text)) => Some(serde_json::json!({"type": "text", "text": text})),
        _ if media_type.starts_with("text/") => {
            Some(serde_json::json!({"type": "text", "text": String::from_utf8_lossy(body)}))
        }
        _ if media_type.starts_with("image/") => {
            Some(serde_json::json!({"type": "image", "mimeType": media_type, "data": BASE64_STANDARD.encode(body)}))
        }
        _ => Some(
            serde_json::json!({"type": "resource", "resource": {"uri": "response:body", "mimeType": media_type, "blob": BASE64_STANDARD.encode(body)}}),
        ),
    };
    ToolResult::of_blocks(lead, block.map(|block| block.to_string()), None, is_error, remarks)
}

/// Any status is the API's answer, and one that is no success is the tool's error.
pub async fn call(web: &Web, fetch: &Fetch, patience: Duration, control: &Control) -> Result<ToolResult, Failure> {
    let errand = Errand { control: Some(control), ..Errand::new(fetch.method.as_str(), fetch.url.path(), patience) };
    let worded = |status: u16| format!("HTTP {}", reqwest::StatusCode::from_u16(status).unwrap_or_default());
    let answer = match web.exchange(fetch, errand).await {
        Err(Failure::Redirected { status, location }) => {
            // A 302 or 303 may be the answer itself. The others say that the request is yet to be made.
            let is_error = !matches!(status, 302 | 303);
            return Ok(ToolResult::of_data(
                Some(&format!("{}: {location}", worded(status))),
                None,
                is_error,
                &Remarks::default(),
            ));
        }
        outcome => outcome?,
    };
    let lead = (!answer.is_success() || answer.body.is_empty()).then(|| worded(answer.status));
    Ok(result_of(
        lead.as_deref(),
        &answer.body,
        answer.media_type.as_deref(),
        !answer.is_success(),
        &Remarks::default(),
    ))
}
