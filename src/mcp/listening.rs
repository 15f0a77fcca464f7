//! `subscriptions/listen`, by which a 2026-07-28 server tells of changes.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::Revision;
use super::peer::{Peer, Request};
use crate::diagnose::{Diagnosis, Failure};
use crate::json::ObjectWriter;

const DELAY: Duration = Duration::from_secs(1);
const TRIES: u32 = 5;

/// Keeps a subscription to `notifications` open until the server ends or refuses it. After a break, something may have
/// been `missed`.
pub async fn listen(peer: &Peer, notifications: &str, missed: impl Fn()) -> Result<(), Failure> {
    let mut tries = 0;
    loop {
        let (params, opened) = (ObjectWriter::default().raw("notifications", notifications), Instant::now());
        match peer.request(Request::new(Revision::MODERN, "subscriptions/listen", params, None)).await {
            Ok(_) | Err(Failure::Cancelled) => return Ok(()),
            Err(failure) => {
                tries = if opened.elapsed() > 10 * DELAY { 1 } else { tries + 1 };
                if tries > TRIES || matches!(failure, Failure::Exited { .. } | Failure::Disconnected | Failure::Rpc(_))
                {
                    return Err(failure);
                }
            }
        }
        tokio::time::sleep(DELAY * (1 << tries) / 2).await;
        missed();
    }
}

pub async fn follow_lists(peer: Arc<Peer>, notifications: String) {
    match listen(&peer, &notifications, || peer.inbox.tools_changed.notify_one()).await {
        Ok(()) => peer.reporter.remark("the server ended its notices of list changes"),
        Err(Failure::Exited { .. } | Failure::Disconnected) => {}
        Err(failure) => {
            let why = format!("subscriptions/listen failed: {}.", failure.diagnosis().what);
            peer.reporter.warn(Diagnosis::new(
                "Changes to the tool list will be missed",
                why,
                "Refresh the list by hand.",
            ));
        }
    }
}
