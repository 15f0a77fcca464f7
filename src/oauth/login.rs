//! Logging in with the user's browser: the authorization code flow with PKCE.

use oauth2::basic::BasicClient;
use oauth2::{AuthUrl, ClientId, CsrfToken, PkceCodeChallenge, Scope};
use url::Url;

use super::callback::{self, Callback, Parameters};
use super::discovery::{self, Discovered, Issuer, lists};
use super::grant::{self, Grant};
use super::reach::Reach;
use super::vault::{Client, Stored};
use super::{Setup, at_step, refusal, registration};
use crate::diagnose::{Diagnosis, Failure};
use crate::mcp::{Front, Reply, Topic};
use crate::monitor::{OpenExchange, Reporter};
use crate::wire::{Content, Direction, Frame, Heading, Status};
use crate::{limits, text};

/// Gives the issuer.
pub async fn log_in(setup: &Setup, front: &Front, reporter: &Reporter) -> Result<String, Failure> {
    let (reach, stored) = (Reach { setup, reporter }, setup.vault.read()?);
    let found = discovery::discover(reach, &stored).await.map_err(at_step("discovery"))?;
    let endpoint = authorization_endpoint(reach, &found).await.map_err(at_step("discovery"))?;
    let (client, callback) = client(reach, &found, &stored).await.map_err(at_step("registration"))?;

    let ((challenge, verifier), redirect_uri) = (PkceCodeChallenge::new_random_sha256(), callback.redirect_uri.clone());
    let (url, state) = BasicClient::new(ClientId::new(client.id.clone()))
        .set_auth_uri(AuthUrl::from_url(endpoint))
        .authorize_url(CsrfToken::new_random)
        .set_pkce_challenge(challenge)
        .add_scopes(found.scopes.iter().cloned().map(Scope::new))
        .add_extra_param("redirect_uri", &redirect_uri)
        .add_extra_param("resource", &found.resource)
        .url();
    let code = authorize(&url, state.secret(), callback, &found.issuer, front, reporter)
        .await
        .map_err(at_step("authorization"))?;
    let redeeming = grant::redeem(reach, found.login_of(client), Grant::Code { code, verifier, redirect_uri });
    let login = redeeming.await.map_err(|denied| at_step("the token request")(denied.failure))?;
    setup.vault.take_turn().await?.keep(login)?;
    Ok(found.issuer.issuer)
}

async fn authorization_endpoint(reach: Reach<'_>, found: &Discovered) -> Result<Url, Failure> {
    let Issuer { issuer, code_challenge_methods_supported: methods, authorization_endpoint, .. } = &found.issuer;
    let may_have_pkce = lists(methods, "S256") || (found.is_early && methods.is_none());
    if !may_have_pkce {
        let why = "Its metadata has no S256 in code_challenge_methods_supported, and MCP requires that.";
        return Err(refusal(format!("{issuer} does not offer PKCE"), why, ""));
    }
    let no_endpoint =
        || refusal(format!("{issuer} has no authorization_endpoint"), "", "It may take only client credentials.");
    reach.admitted(authorization_endpoint.as_ref().ok_or_else(no_endpoint)?).await
}

/// Each login registers anew: a server that has forgotten a client says so only in the browser, and never calls back.
async fn client(reach: Reach<'_>, found: &Discovered, stored: &Stored) -> Result<(Client, Callback), Failure> {
    let configured = registration::configured(reach, &found.issuer, stored.login.as_ref())?;
    let callback = if let Some(uri) = reach.setup.get("redirect_uri") {
        Callback::at(uri).await
    } else {
        Callback::on_free_port().await
    };
    let unheard =
        |error| Diagnosis::new(format!("Cannot listen for the callback: {error}"), "", "Check oauth.redirect_uri.");
    let callback = callback.map_err(|error| Failure::config(unheard(error)))?;
    match configured {
        Some(client) => Ok((client, callback)),
        None => {
            Ok((registration::register(reach, &found.issuer, &callback.redirect_uri, &found.scopes).await?, callback))
        }
    }
}

/// Shows the address until its callback is pasted, which is how it comes back from a browser on another machine.
async fn pasted(url: &Url, state: &str, front: &Front, reporter: &Reporter) -> Result<Parameters, Failure> {
    let mut message = "";
    loop {
        let topic = Topic::Login { url: url.to_string(), is_repeat: !message.is_empty() };
        let Reply::Text(text) = front.ask(reporter, message, topic).await else {
            return Err(refusal("it was given up", "", ""));
        };
        let query = text.trim().split('#').next().and_then(|text| text.split_once('?'));
        match query.and_then(|(_, query)| callback::answering(query, state)) {
            Some(parameters) => return Ok(parameters),
            None => message = "That does not answer this login: its state is missing or another.",
        }
    }
}

async fn authorize(
    url: &Url,
    state: &str,
    callback: Callback,
    issuer: &Issuer,
    front: &Front,
    reporter: &Reporter,
) -> Result<String, Failure> {
    let mut open = OpenExchange::new(
        reporter,
        Heading::new(Direction::Sent, "OAuth", Some("authorization")),
        Status::Pending,
        None,
    );
    reporter.append(open.id, Frame::new(Direction::Sent, Content::HttpHead, format!("GET {url}\n")));
    let mut answer = tokio::select! {
        arrived = callback.arrival(state.into()) => arrived,
        pasted = pasted(url, state, front, reporter) => pasted?,
        () = tokio::time::sleep(limits::LOGIN_TIMEOUT) => {
            return Err(refusal(format!("no answer came in {}", text::duration(limits::LOGIN_TIMEOUT)), "", ""));
        }
    };
    open.status = Status::Failed;
    // Until this holds, the answer may be another server's, and none of it is shown.
    match answer.get("iss") {
        Some(named) if *named != issuer.issuer => {
            let why = format!("Its iss is {}, and not {}.", text::excerpt(named, 200), issuer.issuer);
            return Err(refusal("the answer comes from another issuer", why, ""));
        }
        None if issuer.authorization_response_iss_parameter_supported == Some(true) => {
            return Err(refusal(
                "the answer does not name its issuer",
                "The metadata promises that it has an iss.",
                "",
            ));
        }
        _ => {}
    }
    answer.get("code").inspect(|code| reporter.monitor.learn_secrets(|secrets| secrets.add("code", code)));
    reporter.append(open.id, Frame::received(serde_json::json!(answer).to_string()));
    let mut said = |name| answer.remove(name).map(|text| text::excerpt(&text, 500).into_owned());
    let (error, description) = (said("error"), said("error_description").unwrap_or_default());
    let refused =
        || refusal(format!("{} says {}", issuer.issuer, error.as_deref().unwrap_or("nothing")), description, "");
    answer.remove("code").filter(|_| error.is_none()).ok_or_else(refused).inspect(|_| open.status = Status::Answered)
}
