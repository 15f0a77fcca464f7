//! Logging in to a server and out of it.

use std::sync::Arc;

use super::Server;
use crate::config::Definition;
use crate::diagnose::{Diagnosis, Failure};
use crate::oauth::{self, Setup};

impl Server {
    pub async fn oauth(&self) -> Result<Arc<Setup>, Failure> {
        let entry = self.entry();
        let kind = entry.definition.as_ref().map_err(|mistake| Failure::config(mistake.clone()))?.kind;
        let (endpoint, extras) = self.endpoint(&entry).await?;
        let why = "That is for MCP servers with a url and no api_key.";
        crate::source::oauth_of(kind, &endpoint, &extras, &self.shared.store.folder)
            .ok_or_else(|| Failure::config(Diagnosis::new(format!("{} does not use OAuth", entry.name), why, "")))
    }

    /// Gives the issuer, and connects afresh.
    pub async fn log_in(self: &Arc<Self>) -> Result<String, Failure> {
        let issuer = oauth::log_in(&*self.oauth().await?, &self.shared.front, &self.reporter).await?;
        self.restart();
        Ok(issuer)
    }

    /// Gives whether there was a login.
    pub async fn log_out(&self) -> Result<bool, Failure> {
        self.oauth().await?.vault.erase().await
    }

    /// A refusal that a login would mend says how to log in.
    pub(super) fn with_way_in(&self, failure: Failure) -> Failure {
        let takes_login = |definition: &Definition| {
            definition.kind.speaks_mcp()
                && definition
                    .extras
                    .iter()
                    .all(|(key, value)| key != "api_key" && value.as_literal() != Some("client_credentials"))
        };
        let is_explained = matches!(failure, Failure::Explained(_));
        if !failure.wants_login() || is_explained || !self.entry().definition.as_ref().is_ok_and(takes_login) {
            return failure;
        }
        let flags = crate::export::call::server_flags(&self.reached().0, &self.shared.folder).join(" ");
        let diagnosis = failure.diagnosis();
        failure
            .explained(Diagnosis { fix: format!("{} Or log in: mcp-loupe login {flags}", diagnosis.fix), ..diagnosis })
    }
}
