//! Getting a caller a token.

use std::{sync::Arc, time::Duration};

use ledger::{Actor, Generation, Token};

use super::{Refresher, Stored};
use crate::{
    Refusal,
    decide::{Response, Want},
    provider,
};

impl Refresher {
    /// The connection with a token that is good for `min_ttl`, if one can be had within `patience`.
    pub async fn token(
        self: &Arc<Self>,
        record: Stored,
        min_ttl: Duration,
        by: Actor,
        patience: Duration,
    ) -> Result<Stored, Refusal> {
        let want = Want { min_ttl, ..self.want(record.state.generation, patience) };
        self.satisfy(record, want, by).await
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
            return Err(Refusal::Invalid(format!("generation: this connection's run from 1 to {current}")));
        }
        let want = Want { forced: true, ..self.want(rejected.unwrap_or(current), patience) };
        self.satisfy(record, want, by).await
    }

    /// A DPoP proof for one request with the connection's access token.
    pub fn proof(record: &Stored, method: &str, url: &str, nonce: Option<&str>) -> Result<String, Refusal> {
        let held = |token: Option<_>| -> Option<&Token> { record.secrets.token(token?) };
        let key = held(record.state.authorization.proof_key);
        let key = key.ok_or_else(|| Refusal::Invalid("This connection has no dpop_key.".to_owned()))?;
        provider::dpop_proof(key, method, url, held(record.state.tokens.access), nonce)
            .map_err(Refusal::Invalid)
    }

    fn want(&self, seen: Generation, patience: Duration) -> Want {
        let waits_until = self.ledger.now() + patience;
        Want { seen, forced: false, min_ttl: Duration::ZERO, has_exchanged: false, waits_until }
    }

    async fn satisfy(
        self: &Arc<Self>,
        mut record: Stored,
        mut want: Want,
        by: Actor,
    ) -> Result<Stored, Refusal> {
        loop {
            let situation = self.situation(&record.state);
            let why = match situation.respond(&want) {
                Response::Serve => {
                    self.in_use.note(record.id, record.state.generation, || situation.ahead_at());
                    return Ok(record);
                }
                Response::Refuse(refusal) => return Err(refusal),
                Response::Send(why) => Some(why),
                Response::Wait => None,
            };
            let patience = want.waits_until.since(situation.now);
            let step = async {
                match why {
                    Some(why) => {
                        want.has_exchanged |= self.send_for_caller(&record, why, by, patience).await?
                    }
                    None => drop(self.ledger.next_version(&record).await?),
                }
                Ok(self.ledger.reread(record.id).await?)
            };
            // Boxed, since most requests never come this far and should not carry the room for it.
            match tokio::time::timeout(patience, Box::pin(step)).await.unwrap_or(Err(Refusal::IN_PROGRESS)) {
                Ok(newer) => record = newer,
                Err(Refusal::Store(error)) => return Err(error.into()),
                Err(_) if self.situation(&record.state).can_make_do(&want) => return Ok(record),
                Err(refusal) => return Err(refusal),
            }
        }
    }
}
