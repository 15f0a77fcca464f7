//! One connection's token: the stored one, renewed when it is due or refused.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use super::grant::{self, Grant};
use super::reach::Reach;
use super::vault::Login;
use super::{Challenge, Setup, at_step, discovery, registration, union};
use crate::diagnose::{Diagnosis, Failure};
use crate::monitor::Reporter;

pub struct Keeper {
    setup: Arc<Setup>,
    reporter: Reporter,
    current: Mutex<Option<Login>>,
}

impl Keeper {
    /// With `has_own_header`, the entry's Authorization header is used until the server refuses it.
    pub fn new(setup: &Arc<Setup>, has_own_header: bool, reporter: &Reporter) -> Arc<Keeper> {
        let keeper = Keeper { setup: setup.clone(), reporter: reporter.clone(), current: Mutex::default() };
        match setup.vault.read() {
            Ok(stored) => _ = keeper.adopt(stored.login.filter(|_| !has_own_header)),
            Err(failure) => reporter.warn(failure.diagnosis()),
        }
        Arc::new(keeper)
    }

    fn adopt(&self, login: Option<Login>) -> Option<String> {
        login.iter().for_each(|login| {
            self.reporter.monitor.learn_secrets(|secrets| secrets.add(crate::wire::ISSUED, &login.access_token))
        });
        *self.current.lock() = login;
        self.token_in_use()
    }

    pub fn token_in_use(&self) -> Option<String> {
        self.current.lock().as_ref().map(|login| login.access_token.clone())
    }

    /// "OAuth, from https://issuer, for read write".
    pub fn description(&self) -> Option<String> {
        let Login { issuer, scopes, .. } = self.current.lock().clone()?;
        Some(format!("OAuth, from {issuer}{}{}", if scopes.is_empty() { "" } else { ", for " }, scopes.join(" ")))
    }

    pub async fn token(self: &Arc<Self>) -> Option<String> {
        let is_due = |login: &Login| {
            login.renew_at.is_some_and(|due| due <= jiff::Timestamp::now().as_second()) && login.refresh_token.is_some()
        };
        let token = self.token_in_use();
        // A logout elsewhere counts here too.
        if token.is_some() && !self.setup.is_machine() && !self.setup.vault.exists() {
            return self.adopt(None);
        }
        if self.current.lock().as_ref().is_some_and(is_due) {
            // If that fails, the old one may still do. If it does not, the failure comes again and is reported.
            let _ = self.renewed(token, None).await;
        }
        self.token_in_use()
    }

    /// Another token than the one `refused`, if that can be had without the user.
    pub fn renewed(
        self: &Arc<Self>,
        refused: Option<String>,
        challenge: Option<Challenge>,
    ) -> BoxFuture<'static, Result<Option<String>, Failure>> {
        // On a task of its own: a rotated token must be stored even if the request that needed it is cancelled.
        let keeper = self.clone();
        Box::pin(async move {
            tokio::spawn(async move { keeper.renew(refused, challenge).await }).await.unwrap_or(Ok(None))
        })
    }

    /// Remembers what a refusal asks for, for the next login.
    pub async fn note(&self, challenge: &Challenge) {
        let Ok(mut turn) = self.setup.vault.take_turn().await else { return };
        let (before, stored) = (turn.stored.clone(), &mut turn.stored);
        if challenge.lacks_scope {
            stored.lacking_scopes = union(&[&stored.lacking_scopes, &challenge.scopes]);
        } else {
            stored.challenged_scopes.clone_from(&challenge.scopes);
        }
        stored.metadata_url =
            challenge.metadata_url.clone().or(stored.metadata_url.take().filter(|_| challenge.lacks_scope));
        if turn.stored != before {
            turn.save().unwrap_or_else(|failure| self.reporter.warn(failure.diagnosis()));
        }
    }

    async fn renew(&self, refused: Option<String>, challenge: Option<Challenge>) -> Result<Option<String>, Failure> {
        let reach = Reach { setup: &self.setup, reporter: &self.reporter };
        if !self.setup.is_machine() && self.setup.vault.access_token().is_none() {
            return Ok(self.adopt(None));
        }
        let mut turn = self.setup.vault.take_turn().await?;
        let stored = turn.stored.login.clone();
        let is_due = stored
            .as_ref()
            .and_then(|login| login.renew_at)
            .is_some_and(|due| due <= jiff::Timestamp::now().as_second());
        // Another copy, or another request of ours, has been first.
        if stored.as_ref().is_some_and(|login| {
            Some(&login.access_token) != refused.as_ref() && (!is_due || login.refresh_token.is_none())
        }) {
            return Ok(self.adopt(stored));
        }
        let lacks_scope = challenge.is_some_and(|challenge| challenge.lacks_scope);
        let login = match stored.and_then(|login| Some((login.refresh_token.clone()?, login))) {
            _ if self.setup.is_machine() => self.as_machine(reach, &turn.stored).await?,
            Some((token, login)) if !lacks_scope => match grant::redeem(reach, login, Grant::Refresh(token)).await {
                Ok(login) => login,
                Err(denied) if denied.is_final => {
                    self.reporter.warn(Diagnosis::new(
                        "The login has ended",
                        format!("At its refresh, {}.", denied.failure.diagnosis().what),
                        "",
                    ));
                    turn.stored.login = None;
                    return turn.save().map(|()| self.adopt(None));
                }
                // A new login would mend this too.
                Err(denied) => {
                    let diagnosis = at_step("the refresh")(denied.failure).diagnosis();
                    let refused = Failure::Http { status: 401, body: Default::default(), challenge: None };
                    return Err(refused
                        .explained(Diagnosis { fix: format!("{} Or log in again.", diagnosis.fix), ..diagnosis }));
                }
            },
            _ => return Ok(None),
        };
        turn.stored.login = Some(login.clone());
        turn.save().unwrap_or_else(|failure| self.reporter.warn(failure.diagnosis()));
        Ok(self.adopt(Some(login)))
    }

    async fn as_machine(&self, reach: Reach<'_>, stored: &super::vault::Stored) -> Result<Login, Failure> {
        let found = discovery::discover(reach, stored).await.map_err(at_step("discovery"))?;
        let client =
            registration::configured(reach, &found.issuer, stored.login.as_ref()).map_err(at_step("registration"))?;
        let client = client.ok_or_else(|| Failure::unusable("Client credentials need oauth.client_id", ""))?;
        let redeeming = grant::redeem(reach, found.login_of(client), Grant::ClientCredentials);
        redeeming.await.map_err(|denied| at_step("the token request")(denied.failure))
    }
}
