//! Requests to addresses that a server has named. They get none of its headers, and cannot be steered inwards.

use std::net::IpAddr;
use std::time::Duration;

use url::Url;

use super::{Setup, refusal};
use crate::diagnose::Failure;
use crate::json::Index;
use crate::monitor::Reporter;
use crate::transport::{Address, Errand, Fetch, Fetched, Web, is_loopback};
use crate::wire::{ISSUED, Secrets};

const PATIENCE: Duration = Duration::from_secs(30);
const SECRET_MEMBERS: [&str; 8] = [
    "access_token",
    "refresh_token",
    "id_token",
    "client_secret",
    "registration_access_token",
    "client_assertion",
    "code",
    "code_verifier",
];

#[derive(Clone, Copy)]
pub struct Reach<'a> {
    pub setup: &'a Setup,
    pub reporter: &'a Reporter,
}

fn is_inward(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let is_shared = v4.octets()[0] == 100 && v4.octets()[1] & 0xc0 == 64;
            v4.is_private() || v4.is_loopback() || v4.is_link_local() || v4.octets()[0] == 0 || is_shared
        }
        IpAddr::V6(v6) => v6.is_loopback() || v6.is_unspecified() || v6.is_unique_local() || v6.is_unicast_link_local(),
    }
}

/// A name that does not resolve here may do so at a proxy, and counts as public.
async fn is_private(url: &Url) -> bool {
    let place = format!("{}:0", url.host_str().unwrap_or_default());
    is_loopback(url) || tokio::net::lookup_host(place).await.is_ok_and(|mut found| found.any(|one| is_inward(one.ip())))
}

/// `named` as an address that we may use on the word of `server`.
async fn admitted(named: &str, server: &Url, own_issuer: Option<&str>) -> Result<Url, Failure> {
    let refused = |why: &str, fix: &str| refusal(format!("{} is not used", crate::text::excerpt(named, 200)), why, fix);
    let url = crate::config::http_url(named).ok_or_else(|| refused("It is no http or https address.", ""))?;
    let is_own =
        own_issuer.and_then(|issuer| Url::parse(issuer).ok()).is_some_and(|issuer| issuer.origin() == url.origin());
    if url.scheme() != "https" && !is_loopback(&url) {
        return Err(refused("Beyond this machine, OAuth needs https.", ""));
    }
    let is_steered = match is_loopback(&url) {
        _ if is_own || url.origin() == server.origin() => false,
        true => !is_loopback(server),
        false => is_private(&url).await && !is_private(server).await,
    };
    if is_steered {
        return Err(refused(
            "A remote server must not send us to a private address.",
            "If you trust it, set oauth.issuer.",
        ));
    }
    Ok(url)
}

fn learn_from_answer(secrets: &mut Secrets, body: &bytes::Bytes) {
    let json = Index::shallow(body.clone(), 1);
    // In an answer, `code` names an error.
    for name in SECRET_MEMBERS.into_iter().filter(|name| *name != "code") {
        json.iter()
            .filter_map(|json| json.root().text_of(name))
            .for_each(|value| secrets.add(if name == "access_token" { ISSUED } else { name }, &value));
    }
}

impl Reach<'_> {
    pub async fn admitted(self, named: &str) -> Result<Url, Failure> {
        admitted(named, &self.setup.server, self.setup.get("issuer")).await
    }

    /// Each is a row of the wire log, named after its `step`.
    pub async fn send(self, step: &str, fetch: Fetch) -> Result<Fetched, Failure> {
        let form = url::form_urlencoded::parse(fetch.body.as_deref().unwrap_or_default());
        for (name, value) in form.filter(|(name, _)| SECRET_MEMBERS.contains(&&**name)) {
            self.reporter.monitor.learn_secrets(|secrets| secrets.add(&name, &value));
        }
        let web = Web::new(
            &Address { ca_file: self.setup.ca_file.clone(), ..Address::of(fetch.url.clone()) },
            self.reporter,
        )?;
        web.exchange(&fetch, Errand { learn: Some(&learn_from_answer), ..Errand::new("OAuth", step, PATIENCE) }).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// All are literal addresses, so nothing is looked up or reached.
    #[tokio::test]
    async fn a_remote_server_cannot_steer_us_inwards_or_off_https() {
        let (public, inner, local) = ("https://203.0.113.1/mcp", "https://10.0.0.1/mcp", "http://127.0.0.1:1/mcp");
        for (server, named, issuer, is_admitted) in [
            (public, "https://203.0.113.2/", None, true),
            (public, "http://203.0.113.2/", None, false),
            (public, "https://10.0.0.2/", None, false),
            (public, "https://[::ffff:10.0.0.2]/", None, false),
            (public, "https://10.0.0.2/token", Some("https://10.0.0.2"), true),
            (inner, "https://10.0.0.2/", None, true),
            (inner, "http://localhost:2/", None, false),
            (local, "http://localhost:2/", None, true),
            (local, "file:///etc/hosts", None, false),
        ] {
            assert_eq!(
                admitted(named, &server.parse().unwrap(), issuer).await.is_ok(),
                is_admitted,
                "{server} {named}"
            );
        }
    }
}
