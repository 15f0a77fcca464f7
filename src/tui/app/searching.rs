//! Passing a search on to the gateways that do not list everything, once the typing has paused.

use std::time::Duration;

use tokio_util::sync::{CancellationToken, DropGuard};

use super::{App, Effect, Message};

const PAUSE_IN_TYPING: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct GatewaySearch {
    /// The last that was passed on.
    query: String,
    /// Dropping it ends the search.
    running: Option<DropGuard>,
}

impl GatewaySearch {
    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    pub fn note_end(&mut self, query: &str) {
        self.running.take_if(|_| self.query == query);
    }
}

impl App {
    pub(super) fn search_gateways(&mut self) {
        let query =
            if self.workspace.lists_in_part() { self.tools.query.text().trim().to_owned() } else { String::new() };
        if query == self.gateway_search.query {
            return;
        }
        let cancel = CancellationToken::new();
        self.gateway_search =
            GatewaySearch { query: query.clone(), running: (!query.is_empty()).then(|| cancel.clone().drop_guard()) };
        if !query.is_empty() {
            let searching = self.workspace.search_gateways(&query);
            self.effects.push(Effect::Task(Box::pin(async move {
                let after_pause = async {
                    tokio::time::sleep(PAUSE_IN_TYPING).await;
                    searching.await;
                };
                Message::Searched(cancel.run_until_cancelled(after_pause).await.map(|()| query).unwrap_or_default())
            })));
        }
    }

    /// What to say where no tool matches.
    pub(super) fn why_no_match(&self) -> String {
        match self.workspace.why_missing() {
            _ if self.gateway_search.is_running() => "Asking the gateway…".into(),
            why => format!(
                "Names match fuzzily; titles, descriptions and #tags by the start of a word.\n\n{}",
                why.unwrap_or_default()
            ),
        }
    }
}
