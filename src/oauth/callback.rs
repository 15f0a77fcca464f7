//! Where the browser comes back to: a listener on loopback.

use std::collections::HashMap;
use std::io;

use axum::Router;
use axum::http::{StatusCode, Uri};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::transport::is_loopback;

pub type Parameters = HashMap<String, String>;

/// The parameters of a callback's query, if it answers the request that was sent with `state`.
pub fn answering(query: &str, state: &str) -> Option<Parameters> {
    let parameters: Parameters = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
    (parameters.get("state")? == state).then_some(parameters)
}

pub struct Callback {
    pub redirect_uri: String,
    /// None for an address elsewhere, from which the callback can only be pasted.
    listener: Option<TcpListener>,
}

impl Callback {
    pub async fn on_free_port() -> io::Result<Callback> {
        let listener = TcpListener::bind(("127.0.0.1", 0)).await?;
        Ok(Callback { redirect_uri: format!("http://{}/callback", listener.local_addr()?), listener: Some(listener) })
    }

    pub async fn at(redirect_uri: &str) -> io::Result<Callback> {
        let url = Url::parse(redirect_uri).map_err(io::Error::other)?;
        let host = url.host_str().filter(|host| !host.ends_with("localhost")).unwrap_or("127.0.0.1");
        let listener = match url.port_or_known_default().filter(|_| url.scheme() == "http" && is_loopback(&url)) {
            Some(port) => Some(TcpListener::bind(format!("{host}:{port}")).await?),
            None => None,
        };
        Ok(Callback { redirect_uri: redirect_uri.into(), listener })
    }

    /// Waits for the callback with this `state`. Any other request is turned away, and ends nothing.
    pub async fn arrival(self, state: String) -> Parameters {
        let ((arrived, mut arrivals), done) = (mpsc::unbounded_channel(), CancellationToken::new());
        let _until_dropped = done.clone().drop_guard();
        let page = move |uri: Uri| {
            let is_ours = answering(uri.query().unwrap_or_default(), &state)
                .is_some_and(|parameters| arrived.send(parameters).is_ok());
            std::future::ready(match is_ours {
                true => (StatusCode::OK, "mcp-loupe has the answer. Go back to the terminal."),
                false => (StatusCode::BAD_REQUEST, "This does not answer the login that mcp-loupe is waiting for."),
            })
        };
        if let Some(listener) = self.listener {
            let serving =
                axum::serve(listener, Router::new().fallback(page)).with_graceful_shutdown(done.cancelled_owned());
            tokio::spawn(serving.into_future());
        }
        match arrivals.recv().await {
            Some(parameters) => parameters,
            None => std::future::pending().await,
        }
    }
}
