//! Gram's management API.

use std::time::Duration;

use reqwest::Method;
use serde_json::Value;

use crate::diagnose::{Diagnosis, Failure};
use crate::text;
use crate::transport::{Errand, Fetch, JSON, Web, below};

pub struct Api {
    pub web: Web,
    pub toolset: String,
    pub patience: Duration,
}

fn explained(failure: Failure, call: &str, writes: bool) -> Failure {
    let Failure::Http { status, body, .. } = &failure else { return failure };
    let said: Value = serde_json::from_slice(body).unwrap_or_default();
    let (why, fix) = match status {
        401 => ("The key is missing, wrong or expired.", "Check api_key, and project if there are several."),
        403 if writes => (
            "The key may read but not write. That takes the project:write scope (mcp:write in Gram's guide), which the Admin role has and Member lacks.",
            "Ask an admin for a producer key with that scope.",
        ),
        403 => {
            ("Reading a toolset takes a key with the producer scope and project:read.", "Check api_key and project.")
        }
        404 if call.starts_with("toolsets") => {
            ("The project has no such toolset.", "Check toolset, which is its slug, and project.")
        }
        _ => ("", "Read the response in the wire log."),
    };
    let what = format!(
        "Gram refused {call} with HTTP {status}: {}",
        text::excerpt(said["message"].as_str().unwrap_or("no reason given"), 300)
    );
    failure.explained(Diagnosis::new(what, why, fix))
}

impl Api {
    async fn send(
        &self,
        method: Method,
        call: &str,
        query: Option<(&str, &str)>,
        body: Option<Value>,
    ) -> Result<Value, Failure> {
        let mut url = below(&self.web.address.url, &format!("/rpc/{call}"));
        query.inspect(|(name, value)| _ = url.query_pairs_mut().append_pair(name, value));
        let (writes, errand) = (method != Method::GET, Errand::new(method.as_str(), call, self.patience));
        let fetch = body.map_or_else(
            || Fetch::get(url.clone(), JSON),
            |body| Fetch::post(url.clone(), JSON, body.to_string().into()),
        );
        let body = self
            .web
            .exchange(&Fetch { method, ..fetch }, errand)
            .await?
            .accepted()
            .map_err(|failure| explained(failure, call, writes))?;
        let not_gram = || {
            Diagnosis::new(format!("The answer to {call} is not Gram's"), "", "Check url.")
                .with_evidence(text::excerpt_bytes(&body, 300))
        };
        serde_json::from_slice(&body).ok().filter(Value::is_object).ok_or_else(|| Failure::protocol(not_gram()))
    }

    pub async fn toolset(&self) -> Result<Value, Failure> {
        self.send(Method::GET, "toolsets.get", Some(("slug", &self.toolset)), None).await
    }

    pub async fn filters(&self) -> Result<Value, Failure> {
        match self.send(Method::GET, "toolsets.listToolFilters", Some(("slug", &self.toolset)), None).await {
            Err(failure) if matches!(failure.cause(), Failure::Http { status: 404, .. }) => {
                Ok(serde_json::json!({"filtering_enabled": false}))
            }
            outcome => outcome,
        }
    }

    pub async fn select(&self, urns: &[String]) -> Result<Value, Failure> {
        self.send(
            Method::POST,
            "toolsets.update",
            Some(("slug", &self.toolset)),
            Some(serde_json::json!({"tool_urns": urns})),
        )
        .await
    }

    pub async fn variations(&self) -> Result<Value, Failure> {
        self.send(Method::GET, "variations.listGlobal", None, None).await
    }

    pub async fn upsert(&self, whole: Value) -> Result<Value, Failure> {
        self.send(Method::POST, "variations.upsertGlobal", None, Some(whole)).await
    }

    pub async fn delete(&self, id: &str) -> Result<Value, Failure> {
        self.send(Method::DELETE, "variations.deleteGlobal", Some(("variation_id", id)), None).await
    }
}
