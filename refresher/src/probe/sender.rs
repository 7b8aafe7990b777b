//! Carries a trial's steps out. The tokens that they bring live only here, in memory.

use std::time::Duration;

use ledger::{Cause, Token};
use tokio::time::{Instant, sleep};

use super::{
    test_connection::TestConnection,
    trial::{Check, Exchange, Outcome, Step, Trial},
};
use crate::{Answer, Issued, RevocationAnswer, Socket, provider::Provider};

/// Some providers call a spent token by these names.
const MAY_MEAN_SPENT: [Cause; 3] = [Cause::InvalidRequest, Cause::UnauthorizedClient, Cause::Refused];

/// How to see whether an access token works.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AccessCheck {
    Api,
    Introspection,
}

pub struct Sender<'a> {
    provider: &'a Provider,
    connection: &'a TestConnection,
    access_check: Option<AccessCheck>,
    started: Instant,
    newest: Token,
    /// The token of the last refresh.
    spent: Token,
    /// Every refresh token of the grant, oldest first.
    known: Vec<Token>,
    new_access_token: Option<Token>,
    old_access_token: Option<Token>,
}

impl<'a> Sender<'a> {
    pub fn new(
        provider: &'a Provider,
        connection: &'a TestConnection,
        access_check: Option<AccessCheck>,
    ) -> Self {
        let token = connection.refresh_token();
        Self {
            provider,
            connection,
            access_check,
            started: Instant::now(),
            newest: token.clone(),
            spent: token.clone(),
            known: vec![token.clone()],
            new_access_token: None,
            old_access_token: None,
        }
    }

    /// `announce` is called with each exchange, and the wait before it. If this is cancelled, the trial keeps all
    /// that was observed.
    pub async fn run(&mut self, trial: &mut Trial, announce: impl Fn(Step, Duration)) {
        while let Some(step) = trial.next_step() {
            if let Step::Refresh { at } | Step::Resend { at } = step {
                let wait = at.saturating_sub(self.started.elapsed());
                announce(step, wait);
                sleep(wait).await;
            }
            match step {
                Step::Refresh { .. } => {
                    self.spent = self.newest.clone();
                    trial.observe_refresh(self.exchange().await);
                }
                Step::Resend { .. } => trial.observe_resend(self.exchange().await),
                Step::CheckNewAccessToken => trial.observe_check(self.check(&self.new_access_token).await),
                Step::CheckOldAccessToken => trial.observe_check(self.check(&self.old_access_token).await),
            }
        }
    }

    /// Revokes every refresh token, since a provider may keep them all alive. The answer is the newest one's:
    /// once that has ended the grant, some providers call the others an error.
    pub async fn revoke(&self) -> RevocationAnswer {
        let revoke = |token| self.provider.revoke(self.connection.grant(token), true);
        let answer = revoke(&self.newest).await;
        if answer == RevocationAnswer::Confirmed {
            for token in self.known.iter().filter(|token| token.expose() != self.newest.expose()) {
                revoke(token).await;
            }
        }
        answer
    }

    async fn exchange(&mut self) -> Exchange {
        let send = || self.provider.refresh(self.connection.grant(&self.spent), Socket::Fresh);
        let sent_at = self.started.elapsed();
        let answer = match send().await {
            // A DPoP challenge spends nothing, and the provider's nonce is now known.
            Answer::Refused { cause: Cause::NonceRequired, .. } => send().await,
            answer => answer,
        };
        let answered_at = self.started.elapsed();
        let (outcome, expires_in) = match answer {
            Answer::Tokens(issued) => (self.keep(&issued), issued.expires_in),
            Answer::Dead { reused: true } => (Outcome::Rejected(Cause::Reused), None),
            Answer::Dead { reused: false } | Answer::Suspect => (Outcome::Rejected(Cause::DeadGrant), None),
            Answer::Refused { cause, .. } if MAY_MEAN_SPENT.contains(&cause) => {
                (Outcome::Rejected(cause), None)
            }
            Answer::Refused { cause, .. } | Answer::Unknown { cause, .. } => (Outcome::Unclear(cause), None),
        };
        Exchange { outcome, sent_at, answered_at, expires_in }
    }

    /// A resend's successor takes the place of the first, which a server that lost that reply would not have.
    fn keep(&mut self, issued: &Issued) -> Outcome {
        self.old_access_token = std::mem::replace(&mut self.new_access_token, issued.access_token.clone());
        let successor = issued.refresh_token.as_ref().filter(|token| token.expose() != self.spent.expose());
        let Some(successor) = successor else { return Outcome::NoSuccessor };
        self.newest = successor.clone();
        if self.known.iter().any(|token| token.expose() == successor.expose()) {
            return Outcome::SameSuccessor;
        }
        self.known.push(successor.clone());
        Outcome::NewSuccessor
    }

    async fn check(&self, token: &Option<Token>) -> Check {
        let works = match self.access_check.zip(token.as_ref().map(|token| self.connection.grant(token))) {
            Some((AccessCheck::Api, grant)) => self.provider.check_access(grant).await.ok(),
            Some((AccessCheck::Introspection, grant)) => self.provider.introspect(grant).await.ok(),
            None => None,
        };
        Check { works, answered_at: self.started.elapsed() }
    }
}
