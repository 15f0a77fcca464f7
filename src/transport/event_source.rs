//! HTTP+SSE, the transport of 2024-11-05: one event stream carries all that the server says, and names where to post.

use std::sync::Arc;

use tokio::sync::oneshot;
use url::Url;

use super::Event;
use super::http::{Http, is_event_stream};
use crate::diagnose::{Diagnosis, Failure};
use crate::text;
use crate::wire::{Direction, Heading, Place, Status};

impl Http {
    pub fn is_event_source(&self) -> bool {
        self.message_url.get().is_some()
    }

    /// Holds the stream for as long as it lasts. `opened` learns when messages can be posted, or why they cannot.
    pub async fn hold_event_source(self: Arc<Self>, opened: oneshot::Sender<Result<(), Failure>>) {
        let exchange =
            self.web.reporter.open(Heading::new(Direction::Sent, "GET", Some("HTTP+SSE")), Status::Listening);
        let mut opened = Some(opened);
        let holding = async {
            let response = self.get_stream(exchange, &Default::default()).await?;
            if !response.status().is_success() || !is_event_stream(&response) {
                return Err(self.web.refusal(response, exchange).await);
            }
            let on_endpoint = |event: &Event| {
                let Some(opened) = opened.take() else { return Ok(()) };
                let outcome = self.message_url_in(event).map(|url| _ = self.message_url.set(url));
                let _ = opened.send(outcome.clone());
                outcome
            };
            self.read_events(response, exchange, false, &mut Default::default(), on_endpoint).await
        };
        let failure = holding.await.err().unwrap_or(Failure::StreamEnded);
        self.web.reporter.close(exchange, Status::Failed);
        match opened {
            Some(opened) => _ = opened.send(Err(failure)),
            None => self.receiver.lost(failure),
        }
    }

    fn message_url_in(&self, event: &Event) -> Result<Url, Failure> {
        let named = String::from_utf8_lossy(&event.data);
        self.web.reporter.monitor.learn_secrets(|secrets| secrets.add_found(Place::Value(""), &named));
        let own = &self.web.address.url;
        let mut url = own.join(named.trim()).ok().filter(|url| url.origin() == own.origin()).ok_or_else(|| {
            let why = "Messages and credentials go only to the origin that was given.";
            let diagnosis = Diagnosis::new(
                "The server wants its messages posted to another origin",
                why,
                "Have it name a relative path.",
            );
            Failure::protocol(diagnosis.with_evidence(text::excerpt(&named, 300)))
        })?;
        let _ = url.set_username(own.username()).and(url.set_password(own.password()));
        Ok(url)
    }
}
