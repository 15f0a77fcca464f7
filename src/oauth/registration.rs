//! Getting a client id: the configured one, a metadata document's address, or one that we register.

use serde_json::{Value, json};

use super::discovery::{Issuer, lists};
use super::reach::Reach;
use super::refusal;
use super::vault::{Client, Login};
use crate::diagnose::{Diagnosis, Failure};
use crate::transport::{Fetch, JSON};

const BASIC: &str = "client_secret_basic";
const POST: &str = "client_secret_post";

/// The client that the entry names, if it names one that `issuer` can know.
pub fn configured(reach: Reach, issuer: &Issuer, earlier: Option<&Login>) -> Result<Option<Client>, Failure> {
    let (setup, methods) = (reach.setup, &issuer.token_endpoint_auth_methods_supported);
    let moved =
        earlier.filter(|login| login.issuer != issuer.issuer && Some(&*login.client.id) == setup.get("client_id"));
    if let Some(login) = moved.filter(|_| setup.get("issuer").is_none()) {
        let why = format!("oauth.client_id is known to {}, and is sent to no other.", login.issuer);
        let what = format!("The server now names another issuer, {}", issuer.issuer);
        return Err(refusal(what, why, "Register there, and set oauth.issuer."));
    }
    let document =
        setup.get("client_metadata_url").filter(|_| issuer.client_id_metadata_document_supported == Some(true));
    let posts_secret = lists(methods, POST) && !lists(methods, BASIC);
    Ok(setup.get("client_id").or(document).map(|id| Client { id: id.into(), posts_secret, ..Client::default() }))
}

pub async fn register(
    reach: Reach<'_>,
    issuer: &Issuer,
    redirect_uri: &str,
    scopes: &[String],
) -> Result<Client, Failure> {
    let by_hand = "Register a client there by hand, and set oauth.client_id, with oauth.client_secret and oauth.redirect_uri if it has them.";
    let endpoint = issuer.registration_endpoint.as_ref();
    let endpoint =
        endpoint.ok_or_else(|| refusal(format!("{} registers no clients by itself", issuer.issuer), "", by_hand))?;
    let method =
        ["none", BASIC, POST].into_iter().find(|method| lists(&issuer.token_endpoint_auth_methods_supported, method));
    let mut request = json!({
        "client_name": env!("CARGO_PKG_NAME"),
        "application_type": "native",
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": method.unwrap_or("none"),
    });
    if !scopes.is_empty() {
        request["scope"] = scopes.join(" ").into();
    }
    let answer = reach
        .send("registration", Fetch::post(reach.admitted(endpoint).await?, JSON, request.to_string().into()))
        .await?;
    let issued: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
    let id = issued["client_id"].as_str().filter(|_| answer.is_success()).ok_or_else(|| {
        let diagnosis = Diagnosis::new(format!("{endpoint} gave HTTP {} and no client id", answer.status), "", by_hand);
        Failure::protocol(diagnosis.with_evidence(crate::text::excerpt_bytes(&answer.body, 500)))
    })?;
    let method = issued["token_endpoint_auth_method"].as_str().or(method);
    Ok(Client {
        id: id.into(),
        secret: issued["client_secret"]
            .as_str()
            .filter(|secret| !secret.is_empty() && method != Some("none"))
            .map(String::from),
        posts_secret: method == Some(POST),
        is_ours: true,
    })
}
