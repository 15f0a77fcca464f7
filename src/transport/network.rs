//! The HTTP client as this network needs it: trust, proxies, and what its failures mean.

use std::error::Error;
use std::io::ErrorKind;

use reqwest::{Certificate, Client};
use url::{Host, Url};

use super::Address;
use crate::diagnose::{Failure, Snag};

const PROXY_VARIABLES: [&str; 6] = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];

pub fn client(address: &Address) -> Result<Client, Failure> {
    let url = &address.url;
    // Redirects are followed by hand, so that each hop is in the wire log and stays within the origin.
    let mut builder = Client::builder().redirect(reqwest::redirect::Policy::none());
    if is_loopback(url) {
        builder = builder.no_proxy();
    }
    if url.scheme() == "http" && proxy_variable(url).is_none() {
        // Loading the system's roots takes longer than a local call.
        builder = builder.tls_certs_only([]);
    } else if let Some(path) = &address.ca_file {
        let pem = crate::files::read_found(path).map_err(|error| error.to_string());
        let roots = pem.and_then(|pem| {
            Certificate::from_pem_bundle(pem.as_bytes())
                .ok()
                .filter(|roots| !roots.is_empty())
                .ok_or("it holds no PEM certificate".into())
        });
        builder =
            builder.tls_certs_merge(roots.map_err(|why| {
                Failure::unusable(format!("The CA file {} cannot be used: {why}", path.display()), "")
            })?);
    }
    builder.build().map_err(|error| failure(url, error))
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// The variable that may be sending requests for `url` through a proxy.
fn proxy_variable(url: &Url) -> Option<&'static str> {
    let applies =
        |name: &str| ["all", url.scheme()].iter().any(|scheme| name.eq_ignore_ascii_case(&format!("{scheme}_proxy")));
    PROXY_VARIABLES.into_iter().find(|name| {
        applies(name) && !is_loopback(url) && std::env::var_os(name).is_some_and(|value| !value.is_empty())
    })
}

pub fn failure(url: &Url, error: reqwest::Error) -> Failure {
    let error = error.without_url();
    let causes: Vec<_> = std::iter::successors(Some(&error as &dyn Error), |&cause| cause.source()).collect();
    let innermost: Vec<_> = causes[causes.len().saturating_sub(2)..].iter().map(ToString::to_string).collect();
    let cause = innermost.join(": ");
    // The TLS library's errors arrive wrapped in ways that only their words survive.
    let snag = match causes.iter().find_map(|cause| cause.downcast_ref::<std::io::Error>()).map(std::io::Error::kind) {
        Some(ErrorKind::ConnectionRefused) => Snag::Refused,
        _ if cause.contains("certificate") => Snag::Certificate,
        _ if cause.contains("corrupt message") => Snag::NotTls,
        _ if error.is_connect() || error.is_builder() => Snag::Unreachable,
        _ => Snag::Broken,
    };
    Failure::Network { url: url.origin().ascii_serialization() + url.path(), cause, snag, proxy: proxy_variable(url) }
}
