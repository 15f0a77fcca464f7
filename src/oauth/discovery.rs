//! From a server's address to its authorization server's endpoints, and the scopes to ask for.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::reach::Reach;
use super::vault::{Client, Login, Stored};
use super::{refusal, union, words};
use crate::diagnose::{Diagnosis, Failure};
use crate::transport::{Fetch, JSON};

const OF_RESOURCE: &str = "/.well-known/oauth-protected-resource";
const OF_ISSUER: &str = "/.well-known/oauth-authorization-server";
const OF_OPENID: &str = "/.well-known/openid-configuration";

/// RFC 9728.
#[derive(Deserialize)]
struct Resource {
    resource: String,
    authorization_servers: Option<Vec<String>>,
    scopes_supported: Option<Vec<String>>,
}

/// RFC 8414.
#[derive(Default, Deserialize)]
pub struct Issuer {
    pub issuer: String,
    pub token_endpoint: String,
    pub authorization_endpoint: Option<String>,
    pub registration_endpoint: Option<String>,
    pub code_challenge_methods_supported: Option<Vec<String>>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub client_id_metadata_document_supported: Option<bool>,
    pub authorization_response_iss_parameter_supported: Option<bool>,
    scopes_supported: Option<Vec<String>>,
}

pub struct Discovered {
    pub issuer: Issuer,
    /// Exactly as the metadata has it: some servers refuse the slash that a URL parser adds.
    pub resource: String,
    pub scopes: Vec<String>,
    /// The server is of 2025-03-26, which had no resource metadata and did not ask for PKCE to be advertised.
    pub is_early: bool,
}

pub fn lists(list: &Option<Vec<String>>, wanted: &str) -> bool {
    list.iter().flatten().any(|item| item == wanted)
}

fn covers(resource: &str, server: &Url) -> bool {
    let path = |url: &Url| format!("{}/", url.path().trim_end_matches('/'));
    Url::parse(resource)
        .is_ok_and(|resource| resource.origin() == server.origin() && path(server).starts_with(&path(&resource)))
}

/// With no path, `https://a` and `https://a/` are one address, and large providers mix them up.
fn is_same_issuer(one: &str, other: &str) -> bool {
    let bare = |text: &str| Url::parse(text).is_ok_and(|url| url.path() == "/");
    one == other || (bare(one) && one.trim_end_matches('/') == other.trim_end_matches('/'))
}

fn split(url: &Url) -> (String, &str) {
    (url.origin().ascii_serialization(), url.path().trim_end_matches('/'))
}

struct Search<'a> {
    reach: Reach<'a>,
    tried: Vec<String>,
    /// An address failed in a way that does not show that it has no document.
    is_in_doubt: bool,
}

impl Search<'_> {
    async fn first<T: DeserializeOwned>(&mut self, step: &str, mut addresses: Vec<String>) -> Option<T> {
        addresses.dedup();
        for address in addresses {
            let getting = async { self.reach.send(step, Fetch::get(self.reach.admitted(&address).await?, JSON)).await };
            let (why_not, is_absent) = match getting.await {
                Ok(answer) if answer.is_success() => match serde_json::from_slice(&answer.body) {
                    Ok(document) => return Some(document),
                    Err(error) => (format!("not such a document: {error}"), true),
                },
                Ok(answer) => (format!("HTTP {}", answer.status), answer.status < 500),
                Err(failure) => {
                    let Diagnosis { what, why, fix, .. } = failure.diagnosis();
                    (format!("{what}. {why} {fix}"), matches!(failure, Failure::Redirected { .. }))
                }
            };
            self.is_in_doubt |= !is_absent;
            self.tried.push(format!("{address}: {why_not}"));
        }
        None
    }

    fn failure(&self, what: &str) -> Failure {
        let fix = "Check that the server uses OAuth. oauth.issuer names its authorization server by hand.";
        Failure::protocol(Diagnosis::new(what, "These addresses were tried.", fix).with_evidence(self.tried.join("\n")))
    }

    async fn issuer(&mut self, named: &str, is_early: bool) -> Result<Issuer, Failure> {
        let url = self.reach.admitted(named).await?;
        let (origin, path) = split(&url);
        let addresses = vec![
            format!("{origin}{OF_ISSUER}{path}"),
            format!("{origin}{OF_OPENID}{path}"),
            format!("{origin}{path}{OF_OPENID}"),
        ];
        match self.first::<Issuer>("server metadata", addresses).await {
            Some(found)
                if is_same_issuer(named, &found.issuer)
                    || (is_early && covers(named, &self.reach.admitted(&found.issuer).await?)) =>
            {
                Ok(found)
            }
            Some(found) => Err(refusal(
                format!("The metadata of {named} names another issuer"),
                format!("It names {}, so it may not be that server's own.", crate::text::excerpt(&found.issuer, 200)),
                "Correct authorization_servers or issuer at the server.",
            )),
            None if is_early && !self.is_in_doubt => Ok(Issuer {
                token_endpoint: format!("{origin}/token"),
                authorization_endpoint: Some(format!("{origin}/authorize")),
                registration_endpoint: Some(format!("{origin}/register")),
                issuer: origin,
                ..Issuer::default()
            }),
            None => Err(self.failure("No metadata of the authorization server was found")),
        }
    }
}

pub async fn discover(reach: Reach<'_>, stored: &Stored) -> Result<Discovered, Failure> {
    let (setup, mut search) = (reach.setup, Search { reach, tried: Vec::new(), is_in_doubt: false });
    let (origin, path) = split(&setup.server);
    let usual = [format!("{origin}{OF_RESOURCE}{path}"), format!("{origin}{OF_RESOURCE}")];
    let found: Option<Resource> =
        search.first("resource metadata", stored.metadata_url.iter().cloned().chain(usual).collect()).await;
    if let Some(other) = found.as_ref().filter(|found| !covers(&found.resource, &setup.server)) {
        let why = format!(
            "It is about {}, and a token for that must not go here.",
            crate::text::excerpt(&other.resource, 200)
        );
        return Err(refusal(
            "The resource metadata is another server's",
            why,
            "Check the URL, and resource in the metadata.",
        ));
    }
    let offered = found.as_ref().and_then(|found| found.authorization_servers.clone()).unwrap_or_default();
    let earlier = stored.login.as_ref().and_then(|login| offered.iter().find(|one| is_same_issuer(one, &login.issuer)));
    let named = match (setup.get("issuer"), earlier.or(offered.first())) {
        (Some(own), Some(_)) if !offered.iter().any(|one| is_same_issuer(one, own)) => {
            let why = format!("It names {}.", crate::text::excerpt(&offered.join(", "), 300));
            return Err(refusal(format!("The server does not name {own} as its issuer"), why, "Check oauth.issuer."));
        }
        (own, offered) => own.or(offered.map(String::as_str)),
    };
    if named.is_none() && (search.is_in_doubt || found.is_some() || stored.metadata_url.is_some()) {
        return Err(search.failure("No resource metadata names an authorization server"));
    }
    let issuer = search.issuer(named.unwrap_or(&origin), named.is_none()).await?;

    let held =
        stored.login.as_ref().filter(|login| login.issuer == issuer.issuer).map_or(&[][..], |login| &login.scopes);
    let supported = found.as_ref().and_then(|found| found.scopes_supported.clone());
    let is_told = !stored.challenged_scopes.is_empty() || !(stored.lacking_scopes.is_empty() || held.is_empty());
    let first = setup.get("scopes").map(words).or(supported.filter(|_| !is_told));
    let mut scopes = union(&[held, first.as_ref().unwrap_or(&stored.challenged_scopes), &stored.lacking_scopes]);
    let offline = "offline_access";
    if !scopes.is_empty() && !setup.is_machine() && setup.get("scopes").is_none() {
        scopes.retain(|scope| scope != offline);
        scopes.extend(lists(&issuer.scopes_supported, offline).then(|| offline.into()));
    }
    let resource = found.map_or_else(|| format!("{origin}{path}"), |found| found.resource);
    Ok(Discovered { issuer, resource, scopes, is_early: named.is_none() })
}

impl Discovered {
    /// A login that lacks only its tokens.
    pub fn login_of(&self, client: Client) -> Login {
        let (issuer, token_endpoint) = (self.issuer.issuer.clone(), self.issuer.token_endpoint.clone());
        Login {
            issuer,
            token_endpoint,
            resource: self.resource.clone(),
            scopes: self.scopes.clone(),
            client,
            ..Login::default()
        }
    }
}
