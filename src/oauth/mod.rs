//! OAuth for HTTP servers. A [`Keeper`] supplies and renews the token of one connection, and [`log_in`] gets the first
//! one with the user's browser. The grants themselves are the `oauth2` crate's.

mod callback;
mod discovery;
mod grant;
mod keeper;
mod login;
mod reach;
mod registration;
mod vault;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use url::Url;

pub use keeper::Keeper;
pub use login::log_in;
pub use vault::Vault;

use crate::config::Extras;
use crate::diagnose::{Diagnosis, Failure};

/// What an entry says about logging in to its server.
#[derive(Clone, Debug, PartialEq)]
pub struct Setup {
    server: Url,
    ca_file: Option<PathBuf>,
    pub vault: Vault,
    extras: Extras,
}

impl Setup {
    pub fn new(server: &crate::transport::Address, extras: &Extras, data_folder: &Path) -> Setup {
        let mut url = server.url.clone();
        url.set_fragment(None);
        let _ = url.set_username("").and(url.set_password(None));
        // Entries that would be someone else to the server share no login.
        let own_header = server
            .headers
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case("authorization"))
            .map(|(_, value)| value.as_str());
        let [client, issuer, grant] = ["oauth.client_id", "oauth.issuer", "oauth.grant"].map(|key| extras.get(key));
        let identity = [client, issuer, grant.filter(|grant| *grant != "authorization_code"), own_header];
        Setup {
            vault: Vault::of(&url, &identity, data_folder),
            server: url,
            ca_file: server.ca_file.clone(),
            extras: extras.clone(),
        }
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.extras.get(&format!("oauth.{key}"))
    }

    /// The client acts for itself, so no user and no browser are needed.
    pub fn is_machine(&self) -> bool {
        self.get("grant") == Some("client_credentials")
    }
}

/// The parameters of a `WWW-Authenticate` header that a login needs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Challenge {
    metadata_url: Option<String>,
    scopes: Vec<String>,
    pub lacks_scope: bool,
}

impl Challenge {
    pub fn read(header: &str) -> Challenge {
        static PARAMETER: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(r#"([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]+))"#).ok());
        let value = |name: &str| {
            let found = PARAMETER.as_ref()?.captures_iter(header).find(|found| found[1].eq_ignore_ascii_case(name))?;
            Some(found.get(2).or(found.get(3))?.as_str().replace('\\', ""))
        };
        Challenge {
            metadata_url: value("resource_metadata"),
            scopes: words(&value("scope").unwrap_or_default()),
            lacks_scope: value("error").as_deref() == Some("insufficient_scope"),
        }
    }
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(String::from).collect()
}

fn union(lists: &[&[String]]) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    lists.concat().into_iter().filter(|scope| seen.insert(scope.clone())).collect()
}

fn refusal(what: impl Into<String>, why: impl Into<String>, fix: impl Into<String>) -> Failure {
    Failure::protocol(Diagnosis::new(what, why, fix))
}

/// Names the step in a failure. It is no longer an HTTP status then, which would pass for the MCP server's.
fn at_step(step: &'static str) -> impl Fn(Failure) -> Failure {
    move |failure| {
        let diagnosis = failure.diagnosis();
        let named = diagnosis.about(format!("OAuth failed at {step}"));
        if let Failure::Config(_) = failure { Failure::config(named) } else { Failure::protocol(named) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_challenge_is_read_in_any_order_and_quoting() {
        let header = r#"Basic realm="a, scope=x", Bearer error_description="say \"scope=y\"", Scope="a  b",error=insufficient_scope, resource_metadata=https://h/m?a=1"#;
        let wanted =
            Challenge { metadata_url: Some("https://h/m?a=1".into()), scopes: words("a b"), lacks_scope: true };
        assert_eq!((Challenge::read(header), Challenge::read("Bearer")), (wanted, Challenge::default()));
    }
}
