//! Ending a connection, and operators' decisions about one.

use std::{sync::Arc, time::Duration};

use ledger::{Actor, Connection, Event, RevocationStatus, RevokeReason, StoreError};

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
        let revoked = self.update(record, |situation, draft| {
            draft.extend(situation.revoke(reason, by));
            Ok::<_, Refusal>(())
        });
        Ok(self.tell_provider(revoked.await?).await)
    }

    pub async fn erase(
        self: &Arc<Self>,
        mut record: Stored,
        revoke_at_provider: bool,
        by: Actor,
    ) -> Result<(), Refusal> {
        self.end_links(&record).await?;
        if !revoke_at_provider {
            self.cancel_waiting_revocations(&record).await?;
        }
        while record.is_damaged() {
            // Its tokens cannot be read, so the provider cannot be told.
            let draft = record.draft(self.ledger.now()).with([Event::Erased { by }]);
            if self.commit(draft).await?.is_some() {
                return Ok(());
            }
            record = self.ledger.inspect(record.id).await?.ok_or(Refusal::NotFound)?;
        }
        let erased = self.update(record, |situation, draft| {
            if situation.connection.erased {
                return Err(Refusal::NotFound);
            }
            draft.extend(situation.erase(revoke_at_provider, by));
            Ok(())
        });
        self.tell_provider(erased.await?).await;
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
        self.update(record, |situation, draft| {
            situation.activate(even_if_handed_over, by).map(|event| draft.extend(event))
        })
        .await
    }

    /// For one of very many. Nothing, if the connection is no longer on standby, or has just been handed over.
    pub async fn activate_in_bulk(
        &self,
        mut record: Stored,
        by: Actor,
    ) -> Result<Option<Stored>, StoreError> {
        let was_handed_over = record.state.handed_over;
        while let Ok(Some(event)) = self.situation(&record.state).activate(was_handed_over, by) {
            match self.commit_in_bulk(record.draft(self.ledger.now()).with([event])).await? {
                None => record = self.ledger.reread(record.id).await?,
                activated => return Ok(activated),
            }
        }
        Ok(None)
    }

    /// Allows one more send of a token in doubt. The sweep then makes it.
    pub async fn allow_resend(
        &self,
        record: Stored,
        note: Option<&str>,
        by: Actor,
    ) -> Result<Stored, Refusal> {
        let allowed = self.update(record, |situation, draft| {
            if let Some(event) = situation.allow_resend(by)? {
                draft.push_noted(event, note);
            }
            Ok(())
        });
        allowed.await
    }

    /// Records an event that changes nothing about the tokens, such as a step in an incident.
    pub async fn remark(
        &self,
        record: Stored,
        event: Event,
        note: Option<&str>,
    ) -> Result<Stored, StoreError> {
        let recorded = self.update(record, |_, draft| {
            draft.push_noted(event.clone(), note);
            Ok(())
        });
        recorded.await
    }

    pub fn is_held(&self, connection: &Connection) -> bool {
        self.situation(connection).is_held()
    }

    async fn tell_provider(self: &Arc<Self>, record: Stored) -> Stored {
        self.release_waiting_revocations(&record);
        if record.state.provider_revocation() != Some(RevocationStatus::Pending) {
            return record;
        }
        let (refresher, id) = (self.clone(), record.id);
        let told = self.attempts.spawn(async move {
            tokio::select! {
                attended = refresher.attend(id) => attended.ok()?,
                () = refresher.past_waiting_for_the_database() => return None,
            }
            refresher.ledger.reread(id).await.ok()
        });
        match tokio::time::timeout(CONFIRMATION_WAIT, told).await {
            Ok(Ok(Some(newer))) => newer,
            _ => record,
        }
    }
}
