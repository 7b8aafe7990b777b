//! Ending a connection, and operators' decisions about one.

use std::{sync::Arc, time::Duration};

use ledger::{Actor, Connection, Draft, Event, RevocationStatus, RevokeReason, StoreError, Updated};

use super::{Refresher, Stored};
use crate::Refusal;

/// How long a caller is kept for the provider's confirmation, which the sweep sees to in any case.
const CONFIRMATION_WAIT: Duration = Duration::from_millis(500);

impl Refresher {
    pub async fn revoke(
        self: &Arc<Self>,
        record: Stored,
        reason: RevokeReason,
        by: Actor,
    ) -> Result<Stored, Refusal> {
        if reason == RevokeReason::Compromised {
            self.end_links(&record).await?;
        } else {
            self.end_unfinished_links(&record, None).await?;
        }
        let revoked = self.append::<Refusal, _>(record, |situation| Ok(situation.revoke(reason, by))).await?;
        Ok(self.tell_provider(revoked).await)
    }

    pub async fn erase(
        self: &Arc<Self>,
        record: Stored,
        revoke_at_provider: bool,
        by: Actor,
    ) -> Result<(), Refusal> {
        self.end_links(&record).await?;
        if !revoke_at_provider {
            self.cancel_waiting_revocations(&record).await?;
        }
        let erased = self.update(record, |record| {
            let situation = self.situation(&record.state);
            let events = match record.is_damaged() {
                // Its tokens cannot be read, so the provider cannot be told.
                true => vec![Event::Erased { by }],
                false if record.state.erased => return Err(Refusal::NotFound),
                false => situation.erase(revoke_at_provider, by),
            };
            Ok(Some(record.draft(situation.now).with(events)))
        });
        self.tell_provider(erased.await?.record).await;
        Ok(())
    }

    pub async fn activate(
        &self,
        record: Stored,
        even_if_handed_over: bool,
        by: Actor,
    ) -> Result<Stored, Refusal> {
        // Or a connection that was just handed over would look active already.
        self.ledger.catch_up_with_commands().await?;
        let record = self.ledger.reread(record.id).await?;
        self.append(record, |situation| situation.activate(even_if_handed_over, by)).await
    }

    /// For one of very many. It passes over a connection that is no longer on standby, or has just been handed over.
    pub async fn activate_in_bulk(&self, record: Stored, by: Actor) -> Result<Option<Stored>, StoreError> {
        let was_handed_over = record.state.handed_over;
        let activated = self.ledger.update::<_, StoreError>(record, |record| {
            let event = self.situation(&record.state).activate(was_handed_over, by).ok().flatten();
            Ok(event.map(|event| self.completed(record.draft(self.ledger.now()).with([event]).in_bulk())))
        });
        let Updated { record, has_changed } = activated.await?;
        Ok(has_changed.then_some(record))
    }

    /// Allows one more send of a token in doubt. The sweep then makes it.
    pub async fn allow_resend(
        &self,
        record: Stored,
        note: Option<&str>,
        by: Actor,
    ) -> Result<Stored, Refusal> {
        let allowed = self.update::<Refusal>(record, |record| {
            let event = self.situation(&record.state).allow_resend(by)?;
            Ok(event.map(|event| self.noted(record, event, note)))
        });
        Ok(allowed.await?.record)
    }

    /// Records an event that changes nothing about the tokens, such as a step in an incident.
    pub async fn annotate(
        &self,
        record: Stored,
        event: Event,
        note: Option<&str>,
    ) -> Result<Stored, StoreError> {
        let annotated =
            self.update::<StoreError>(record, |record| Ok(Some(self.noted(record, event.clone(), note))));
        Ok(annotated.await?.record)
    }

    fn noted(&self, record: &Stored, event: Event, note: Option<&str>) -> Draft<Connection> {
        let mut draft = record.draft(self.ledger.now());
        draft.push_noted(event, note);
        draft
    }

    pub fn is_held(&self, connection: &Connection) -> bool {
        self.situation(connection).is_held()
    }

    async fn tell_provider(self: &Arc<Self>, record: Stored) -> Stored {
        if record.is_damaged() {
            return record;
        }
        self.release_waiting_revocations(&record);
        if record.state.provider_revocation() != Some(RevocationStatus::Pending) {
            return record;
        }
        let (refresher, id) = (self.clone(), record.id);
        let told = self.attempts.spawn(async move {
            tokio::select! {
                biased;
                done = refresher.do_next_duty(id) => done.ok()?,
                () = refresher.shutdown_deadline() => return None,
            }
            refresher.ledger.reread(id).await.ok()
        });
        match tokio::time::timeout(CONFIRMATION_WAIT, told).await {
            Ok(Ok(Some(newer))) => newer,
            _ => record,
        }
    }
}
