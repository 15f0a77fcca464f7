//! What goes with resources and prompts: completing their arguments, and following a resource's updates.

use std::sync::Arc;

use tokio::sync::broadcast::error::RecvError;

use super::peer::Request;
use super::{Client, Revision};
use crate::catalog::{Sort, Tool};
use crate::diagnose::{Diagnosis, Failure};
use crate::json::{self, Json, ObjectWriter};

impl Client {
    pub fn completes(&self) -> bool {
        // That revision has the method, but no capability for it.
        self.info.declares(&["completions"]) || self.info.revision == Revision::OLDEST
    }

    /// What the server suggests for `argument`, given the `others` as a JSON object.
    pub async fn complete(&self, of: &Tool, argument: &str, typed: &str, others: &str) -> Result<Vec<String>, Failure> {
        let (kind, key) = if of.sort == Sort::Prompt { ("ref/prompt", "name") } else { ("ref/resource", "uri") };
        let params = || {
            ObjectWriter::default()
                .raw("ref", &ObjectWriter::default().text("type", kind).text(key, of.id()).finish())
                .raw("argument", &ObjectWriter::default().text("name", argument).text("value", typed).finish())
                .raw("context", &ObjectWriter::default().raw("arguments", others).finish())
        };
        let answer = self.request("completion/complete", params).await?;
        let values = answer.result().get("completion").and_then(|completion| completion.get("values"));
        Ok(values.into_iter().flat_map(Json::items).filter_map(Json::text).take(100).map(String::from).collect())
    }

    /// Calls `on_update` whenever the server says that `uri` has changed, until this is dropped or fails.
    pub async fn follow(&self, uri: &str, on_update: impl Fn()) -> Failure {
        if !self.info.declares(&["resources", "subscribe"]) {
            return Failure::config(Diagnosis::new(
                "The server takes no subscriptions",
                "It does not declare resources.subscribe.",
                "",
            ));
        }
        let (mut updates, mut loss) = (self.peer.inbox.updated.subscribe(), self.peer.inbox.loss.subscribe());
        let mut holding = std::pin::pin!(self.hold_subscription(uri));
        loop {
            tokio::select! {
                failure = &mut holding => return failure,
                lost = async { loss.wait_for(Option::is_some).await.ok().and_then(|lost| lost.clone()) } => return lost.unwrap_or(Failure::Disconnected),
                update = updates.recv() => match update {
                    // The notice may name a part of the resource.
                    Ok(updated) if updated.strip_prefix(uri).is_none_or(|rest| !rest.is_empty() && !uri.ends_with('/') && !rest.starts_with(['/', '#', '?'])) => {}
                    Err(RecvError::Closed) => return Failure::Disconnected,
                    _ => on_update(),
                },
            }
        }
    }

    async fn hold_subscription(&self, uri: &str) -> Failure {
        if self.info.revision.is_modern() {
            let ended = Diagnosis::new("The server has ended the subscription", "", "");
            let wanted = format!(r#"{{"resourceSubscriptions":[{}]}}"#, json::quote(uri));
            return super::listening::listen(&self.peer, &wanted, || _ = self.peer.inbox.updated.send(uri.into()))
                .await
                .err()
                .unwrap_or(Failure::protocol(ended));
        }
        let mut renewals = self.renewals.subscribe();
        let _until_dropped = Unsubscribing { peer: self.peer.clone(), revision: self.info.revision, uri };
        loop {
            if let Err(failure) = self.request("resources/subscribe", || ObjectWriter::default().text("uri", uri)).await
            {
                return failure;
            }
            // A new session knows nothing of the old one's subscriptions.
            if renewals.changed().await.is_err() {
                return Failure::Disconnected;
            }
        }
    }
}

struct Unsubscribing<'a> {
    peer: Arc<super::peer::Peer>,
    revision: Revision,
    uri: &'a str,
}

impl Drop for Unsubscribing<'_> {
    fn drop(&mut self) {
        let (peer, params) = (self.peer.clone(), ObjectWriter::default().text("uri", self.uri));
        let request = Request::new(self.revision, "resources/unsubscribe", params, Some(crate::limits::PROBE_TIMEOUT));
        if peer.inbox.loss.borrow().is_none() {
            tokio::spawn(async move { peer.request(request).await.is_ok() });
        }
    }
}
