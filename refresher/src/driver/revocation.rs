//! Telling a provider that a grant has ended, without ending its account's other grants.

use std::sync::Arc;

use ledger::{Connection, Details, Fingerprint, StoreError};

use super::{Refresher, Stored};
use crate::{
    Refusal, RevocationAnswer,
    decide::{self, Revoking, Surroundings},
    provider::{Grant, Provider},
};

impl Refresher {
    pub(super) async fn revoke_at_provider(
        &self,
        record: &Stored,
        token: Fingerprint,
    ) -> Result<(), Refusal> {
        let (is_copy, successor) = (self.ledger.is_copy().await?, self.successor(record).await?);
        let upstream = self.issuer_of(record, Some(token)).ok();
        let situation = || match &upstream {
            Some(upstream) => upstream.situation(&record.state),
            None => self.situation(&record.state),
        };
        let account = situation().shared_account(Some(token));
        let siblings = self.live_connections_of(account).await?;
        let successor = successor.as_ref().map(|successor| &successor.state);
        let (sent, implicated) = match situation()
            .revoking(token, &Surroundings { is_copy, successor, siblings: siblings.len() })
        {
            Revoking::Cancel(event) => return self.record_unless_changed(record, event).await,
            Revoking::Defer(event) => {
                return match self.commit_event(record, event).await? {
                    // The last of the siblings may have ended too late to find this one waiting.
                    Ok(deferred) if self.live_connections_of(account).await?.is_empty() => {
                        Box::pin(self.revoke_at_provider(&deferred, token)).await
                    }
                    _ => Ok(()),
                };
            }
            Revoking::Send(event) => (event, Vec::new()),
            Revoking::SendAndImplicateSiblings(event) => (event, siblings),
        };

        let _queued = upstream.as_ref().map(|upstream| upstream.join_backlog()).transpose()?;
        // Committed first, so that a new authorization on another node surely cancels it or comes after it.
        let Ok(sending) = self.commit_event(record, sent).await? else { return Ok(()) };
        let answer = self
            .send_revocation(upstream.as_ref().map(|upstream| &*upstream.provider), record, token)
            .await?;
        // Before the outcome is recorded, so that a crash leaves the revocation to be sent and acted on again.
        for sibling in implicated.into_iter().filter(|_| answer == RevocationAnswer::Confirmed) {
            self.append::<Refusal, _>(sibling.clone(), |situation| Ok(situation.implicate(&sibling.state)))
                .await?;
        }
        self.conclude_revocation(sending, token, answer).await
    }

    async fn send_revocation(
        &self,
        provider: Option<&Provider>,
        record: &Stored,
        token: Fingerprint,
    ) -> Result<RevocationAnswer, StoreError> {
        let (state, secrets) = (&record.state, &record.secrets);
        let Some((provider, secret)) = provider.zip(secrets.token(token)) else {
            return Ok(RevocationAnswer::TryAgain { retry_after: None });
        };
        let params = match state.replaced_grant(token) {
            Some(old) => secrets.details.replaced_params.get(&old.authorization.generation),
            None => Some(&secrets.details.params),
        };
        let details = Details { params: params.cloned().unwrap_or_default(), ..Details::default() };
        let proof_key = state.grant_of(Some(token)).1.proof_key.and_then(|key| secrets.token(key));
        let is_refresh_token =
            state.tokens.refresh == Some(token) || !self.ledger.sightings(token).await?.is_empty();
        Ok(provider
            .revoke(Grant { token: secret, details: &details, scopes: None, proof_key }, is_refresh_token)
            .await)
    }

    async fn conclude_revocation(
        &self,
        record: Stored,
        token: Fingerprint,
        answer: RevocationAnswer,
    ) -> Result<(), Refusal> {
        self.append(record, |situation| Ok(situation.conclude_revocation(token, answer))).await.map(drop)
    }

    /// The connection that now has the name of an erased one.
    async fn successor(&self, erased: &Stored) -> Result<Option<Stored>, StoreError> {
        match erased.secrets.details.label.as_ref().and_then(|name| name.parse().ok()) {
            Some(name) => self.ledger.inspect_named::<Connection>(&erased.tenant, &name).await,
            None => Ok(None),
        }
    }

    /// Sends the revocations that waited for this connection, if it was its account's last.
    pub(super) fn release_waiting_revocations(self: &Arc<Self>, ended: &Stored) {
        let Some(account) = self.situation(&ended.state).shared_account(None) else { return };
        let refresher = self.clone();
        self.in_background(async move {
            let released = async {
                if refresher.live_connections_of(Some(account)).await?.is_empty() {
                    for (waiting, token) in refresher.waiting_revocations(account).await? {
                        let waiting: Stored = refresher.ledger.reread(waiting.id).await?;
                        if waiting.state.revocations().any(|revocation| revocation.pending.contains(&token)) {
                            refresher.revoke_at_provider(&waiting, token).await?;
                        }
                    }
                }
                Ok::<_, Refusal>(())
            };
            if let Err(error) = released.await {
                tracing::warn!(%error, "cannot send the revocations that waited for a connection");
            }
        });
    }

    pub(super) async fn cancel_waiting_revocations(&self, leaving: &Stored) -> Result<(), Refusal> {
        let Some(account) = self.situation(&leaving.state).account_to_spare() else { return Ok(()) };
        while let Some((waiting, token)) = self.waiting_revocations(account).await?.pop() {
            self.conclude_revocation(waiting, token, RevocationAnswer::Unsupported).await?;
        }
        Ok(())
    }

    async fn waiting_revocations(
        &self,
        account: Fingerprint,
    ) -> Result<Vec<(Stored, Fingerprint)>, StoreError> {
        let connections = self.connections_ever_of(account).await?;
        let waiting = connections.iter().filter(|record| !record.is_damaged()).flat_map(|record| {
            decide::waiting_revocations(&record.state, account).map(|token| (record.clone(), token))
        });
        Ok(waiting.collect())
    }
}
