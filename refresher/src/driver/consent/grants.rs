//! Storing the grants that a consent brought, each in a connection of the same account (G11).

use std::time::Duration;

use ledger::{ConnectionId, Consent, Details, Name};
use tokio::time::{Instant, timeout_at};

use super::links::USER_SUFFIX;
use crate::{
    Connected, Offer, Precondition, Refresher, Refusal, Stored,
    consent::{Granted, Link},
    decide::{Channel, Succession, may_still_stand, was_revoked_since},
    intake::{self, Consented, account_fingerprint, blank},
    provider::Provider,
};

/// How long a change of account waits for a refresh of the old grant.
const REFRESH_PATIENCE: Duration = Duration::from_secs(10);

impl Refresher {
    /// Refuses the link before any of its grants is stored, if one would change an account that it may not.
    pub(super) async fn check_accounts(&self, link: &Link) -> Result<Vec<Succession>, Refusal> {
        let mut successions = Vec::new();
        for (name, granted) in targets(link)? {
            successions.push(self.check_account(link, &name, granted).await?.1);
        }
        Ok(successions)
    }

    async fn check_account(
        &self,
        link: &Link,
        name: &Name,
        granted: &Granted,
    ) -> Result<(Option<Stored>, Succession), Refusal> {
        self.ledger.catch_up().await?;
        let old = self.ledger.find(&link.tenant, name).await?;
        let provider = self.known_provider(&link.terms.provider)?;
        let details = granted.details();
        let succession =
            old.as_ref().map_or(Succession::Open, |old| self.succession(old, &provider, &details));
        match succession.is_change() && !link.terms.allow_account_change {
            true => Err(Refusal::AccountMismatch),
            false => Ok((old, succession)),
        }
    }

    pub(super) fn succession(&self, old: &Stored, provider: &Provider, details: &Details) -> Succession {
        let old_upstream = self.upstream(&old.state.provider).ok();
        intake::succession(
            (old, old_upstream.as_ref().map(|upstream| &*upstream.provider)),
            (details, provider),
        )
    }

    pub(super) async fn store_grants(&self, link: &Link) -> Result<Vec<ConnectionId>, Refusal> {
        // Neither grant is stored if the other would be refused.
        for (name, granted) in targets(link)? {
            let (old, succession) = self.check_account(link, &name, granted).await?;
            let offer = offer(link, granted, old.as_ref(), succession);
            let target = old.unwrap_or_else(|| blank(&link.tenant, &name));
            self.propose(&target, &offer, Channel::Consent, link.terms.by)?;
            if self.has_ended_with_its_account(link, granted).await? {
                return Err(Refusal::Invalid(
                    "its account's grants were revoked after the consent".to_owned(),
                ));
            }
        }
        let mut ids = Vec::new();
        for (name, granted) in targets(link)? {
            ids.push(self.store_grant(link, &name, granted).await?);
        }
        Ok(ids)
    }

    /// A revocation waits for the account's connections, and a grant that is yet to be confirmed is none.
    async fn has_ended_with_its_account(&self, link: &Link, granted: &Granted) -> Result<bool, Refusal> {
        let provider = self.known_provider(&link.terms.provider)?;
        let account = account_fingerprint(&provider, &granted.details(), self.ledger.keyring())
            .filter(|_| provider.contract().revokes_account);
        let Some(account) = account else { return Ok(false) };
        let others = self.connections_ever_of(account).await?;
        Ok(others.iter().any(|other| was_revoked_since(&other.state, account, granted.facts.authorized_at)))
    }

    async fn store_grant(
        &self,
        link: &Link,
        name: &Name,
        granted: &Granted,
    ) -> Result<ConnectionId, Refusal> {
        let waits_until = Instant::now() + REFRESH_PATIENCE;
        loop {
            let (old, succession) = self.check_account(link, name, granted).await?;
            // A refresh in flight would bring a token of the old grant that nobody then revokes.
            let is_refreshing =
                |old: &&Stored| succession == Succession::OtherAccount && old.state.lease().is_some();
            if let Some(old) = old.as_ref().filter(is_refreshing)
                && timeout_at(waits_until, self.ledger.next_version(old)).await.is_ok()
            {
                continue;
            }
            if self.link(link.id).await?.is_none() {
                return Err(Refusal::Invalid("the link was ended during the exchange".to_owned()));
            }
            // The connection may have changed since the link was found to need no confirmation.
            if !link.is_vouched_for() && succession != Succession::SameAccount {
                return Err(Refusal::AccountMismatch);
            }
            let offer = offer(link, granted, old.as_ref(), succession);
            let as_read = old.map_or(Precondition::Absent, |old| Precondition::OneOf(vec![old.version]));
            match self.connect(&link.tenant, name, &offer, &as_read, link.terms.by).await {
                Ok(Connected::Created(record) | Connected::Existing(record)) => {
                    self.end_unfinished_links(&record, Some(link.id)).await?;
                    return Ok(record.id);
                }
                Err(Refusal::PreconditionFailed) => {}
                Err(refusal) => return Err(refusal),
            }
        }
    }
}

/// Each of a link's grants, with the name of its connection.
fn targets(link: &Link) -> Result<Vec<(Name, &Granted)>, Refusal> {
    let name = |suffix| format!("{}{suffix}", link.terms.name).parse();
    let targets = ["", USER_SUFFIX].into_iter().zip(&link.grants).map(|(suffix, granted)| {
        Ok((name(suffix).map_err(|rule| Refusal::Invalid(format!("name: {rule}")))?, granted))
    });
    targets.collect()
}

fn offer(link: &Link, granted: &Granted, old: Option<&Stored>, succession: Succession) -> Offer {
    let (terms, Granted { access_token, refresh_token, proof_key, facts }) = (&link.terms, granted.clone());
    // Some providers give a refresh token at an account's first consent only, and stand by that one.
    let earlier = old
        .filter(|old| {
            succession == Succession::SameAccount && proof_key.is_none() && may_still_stand(&old.state)
        })
        .and_then(|old| old.secrets.token(old.state.tokens.refresh?).cloned());
    let consent = Consent { asked_scopes: terms.scopes.clone().into() };
    Offer {
        provider: terms.provider.clone(),
        refresh_token: refresh_token.or(earlier),
        access_token,
        expires_at: facts.expires_at,
        refresh_expires_at: facts.refresh_expires_at,
        authorized_at: Some(facts.authorized_at),
        scopes: Some(facts.scopes),
        owner: terms.owner.clone(),
        params: Some(facts.params),
        refresh_params: None,
        extra: facts.extra,
        bound: facts.bound,
        proof_key,
        standby: false,
        labels: terms.labels.clone(),
        consented: Some(Consented { consent, account: facts.account, succession }),
    }
}
