//! Getting a caller a token.

use std::{sync::Arc, time::Duration};

use ledger::{Actor, Generation, StoreError, Token};

use super::{Refresher, Stored, deliveries::Delivered};
use crate::{
    Refusal,
    admission::Demand,
    decide::{Response, Want},
    provider,
};

const WRITES_POLL: Duration = Duration::from_millis(250);

impl Refresher {
    /// The connection with a token that is good for `min_ttl`, if one can be had within `patience`.
    pub async fn token(
        self: &Arc<Self>,
        record: Stored,
        min_ttl: Duration,
        by: Actor,
        patience: Duration,
    ) -> Result<Stored, Refusal> {
        let want = Want { min_ttl, ..Want::new(by, record.state.generation, self.ledger.now() + patience) };
        self.satisfy(record, want).await
    }

    /// The connection with a token that is newer than `rejected`, or else than the present one.
    pub async fn refresh(
        self: &Arc<Self>,
        record: Stored,
        rejected: Option<Generation>,
        by: Actor,
        patience: Duration,
    ) -> Result<Stored, Refusal> {
        let current = record.state.generation;
        if rejected.is_some_and(|rejected| !(Generation(0)..=current).contains(&rejected)) {
            // A rewind can take back generations that callers hold. They need the token that is current now.
            return match self.ledger.continuity().await?.state.rewound_at {
                Some(_) => self.token(record, Duration::ZERO, by, patience).await,
                None => {
                    Err(Refusal::Invalid(format!("generation: this connection's run from 1 to {current}")))
                }
            };
        }
        let want =
            Want { forced: true, ..Want::new(by, rejected.unwrap_or(current), self.ledger.now() + patience) };
        self.satisfy(record, want).await
    }

    /// A DPoP proof for one request with the connection's access token.
    pub fn proof(record: &Stored, method: &str, url: &str, nonce: Option<&str>) -> Result<String, Refusal> {
        let held = |token: Option<_>| -> Option<&Token> { record.secrets.token(token?) };
        let key = held(record.state.authorization.proof_key);
        let key = key.ok_or_else(|| Refusal::Invalid("This connection has no dpop_key.".to_owned()))?;
        provider::dpop_proof(key, method, url, held(record.state.tokens.access), nonce)
            .map_err(Refusal::Invalid)
    }

    /// Callers past this limit are refused at once, unless the token at hand will do.
    pub fn limit_waiting_callers(&self, limit: usize) {
        self.waiters.set_limit(limit);
    }

    pub(super) async fn satisfy(
        self: &Arc<Self>,
        mut record: Stored,
        mut want: Want,
    ) -> Result<Stored, Refusal> {
        let (mut obstacle, mut waiter) = (None::<Refusal>, None);
        loop {
            let situation = self.situation(&record.state);
            let response = match obstacle.clone() {
                Some(obstacle) => situation.respond_despite(&want, obstacle),
                None => situation.respond(&want),
            };
            // The slow paths are boxed, since most requests take none and should not carry the room for them.
            match response {
                Response::Serve => {
                    self.in_use.note(record.id, record.state.generation, || situation.ahead_at());
                    return Ok(record);
                }
                Response::RecordDelivery => {
                    let delivered = Box::pin(self.record_delivery(&record, want.by)).await?;
                    if delivered == Delivered::KeptHere {
                        // Decided again, since the token may have expired while a commit was being waited for.
                        want.kept_delivery = Some(record.state.generation);
                        continue;
                    }
                }
                Response::Refuse(refusal) => return Err(refusal),
                Response::Send(_) | Response::Wait if waiter.is_none() => {
                    match self.waiters.join(&record.state.provider) {
                        Ok(joined) => waiter = Some(joined),
                        Err(refusal) => obstacle = Some(refusal),
                    }
                    continue;
                }
                Response::Send(_) | Response::Wait => {
                    let patience = want.waits_until.since(situation.now);
                    let step = Box::pin(self.unless_writes_fail(async {
                        let (demand, lock) = (Demand::Caller { patience }, self.locks.lock(record.id));
                        match response {
                            Response::Send(why) => self.send(&record, why, want.by, demand, lock).await,
                            _ => Ok(self.ledger.next_version(&record).await.map(|_| false)?),
                        }
                    }));
                    match tokio::time::timeout(patience, step).await.unwrap_or(Err(Refusal::IN_PROGRESS)) {
                        Ok(has_begun) => want.has_exchanged |= has_begun,
                        Err(refusal @ Refusal::Store(StoreError::Unwritable(_))) => obstacle = Some(refusal),
                        Err(Refusal::Store(error)) => return Err(error.into()),
                        Err(refusal) => obstacle = Some(refusal),
                    }
                }
            }
            record = self.ledger.reread(record.id).await?;
        }
    }

    /// Gives up on work that needs a commit, once it is known that none can be made.
    pub(super) async fn unless_writes_fail<T, E: From<StoreError>>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        tokio::select! {
            biased;
            done = work => done,
            () = self.writes_failing() => Err(StoreError::Unwritable("its last commit failed".to_owned()).into()),
        }
    }

    /// Returns once the database takes no writes, when no event is worth waiting for. It pauses first, so that a
    /// commit can show that they work again.
    pub(super) async fn writes_failing(&self) {
        loop {
            tokio::time::sleep(WRITES_POLL).await;
            if self.ledger.writes_fail() {
                return;
            }
        }
    }
}
