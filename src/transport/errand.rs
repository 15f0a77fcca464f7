//! One HTTP request with its whole answer, as a row of the wire log: for all that is not an MCP message.

use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{CONTENT_TYPE, WWW_AUTHENTICATE};

use super::web::{Fetch, Web, header};
use crate::diagnose::Failure;
use crate::mcp::Control;
use crate::monitor::OpenExchange;
use crate::wire::{Direction, Frame, Heading, Secrets, Status};

type Learn<'a> = &'a (dyn Fn(&mut Secrets, &Bytes) + Sync);

pub struct Errand<'a> {
    pub heading: Heading,
    pub patience: Duration,
    /// The call that it is part of.
    pub control: Option<&'a Control>,
    /// Finds the credentials in the answer, before that can be shown.
    pub learn: Option<Learn<'a>>,
    /// How the wire log marks a success.
    pub judge: &'a (dyn Fn(&Bytes) -> Status + Sync),
}

impl Errand<'_> {
    pub fn new(method: &str, subject: &str, patience: Duration) -> Self {
        Errand {
            heading: Heading::new(Direction::Sent, method, Some(subject)),
            patience,
            control: None,
            learn: None,
            judge: &|_| Status::Answered,
        }
    }
}

pub struct Fetched {
    pub status: u16,
    pub media_type: Option<String>,
    pub body: Bytes,
    challenge: Option<String>,
}

impl Fetched {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// The body of a success.
    pub fn accepted(self) -> Result<Bytes, Failure> {
        if self.is_success() {
            Ok(self.body)
        } else {
            Err(Failure::Http { status: self.status, body: self.body, challenge: self.challenge })
        }
    }
}

impl Web {
    pub async fn exchange(&self, fetch: &Fetch, errand: Errand<'_>) -> Result<Fetched, Failure> {
        let timed_out = Failure::TimedOut {
            method: errand.control.map_or(errand.heading.method.clone(), |_| Failure::A_CALL.into()),
            after: errand.patience,
            despite_progress: false,
        };
        let mut open = OpenExchange::new(&self.reporter, errand.heading, Status::Pending, errand.control);
        let fetching = async {
            let response = self.fetch(fetch, open.id).await?;
            let [media_type, challenge] = [CONTENT_TYPE, WWW_AUTHENTICATE].map(|name| header(&response, name.as_str()));
            let (status, body) = (response.status().as_u16(), self.read_body(response).await?);
            errand.learn.inspect(|learn| self.reporter.monitor.learn_secrets(|secrets| learn(secrets, &body)));
            self.reporter.append(open.id, Frame::received(body.clone()));
            Ok(Fetched { status, media_type, body, challenge })
        };
        let cancel = errand.control.map(|control| control.cancel.clone()).unwrap_or_default();
        let outcome = cancel
            .run_until_cancelled(tokio::time::timeout(errand.patience, fetching))
            .await
            .ok_or(Failure::Cancelled)?;
        let outcome = outcome.unwrap_or(Err(timed_out));
        open.status = outcome
            .as_ref()
            .ok()
            .filter(|answer| answer.is_success())
            .map_or(Status::Failed, |answer| (errand.judge)(&answer.body));
        outcome
    }
}
