//! Getting an attempt's outcome into the ledger, however long that takes. Only the save is ever retried.

use std::{io, time::Duration};

use ledger::{
    Attempt, AttemptId, ConnectionId, Event, Keyring, NodeId, Secrets, StoreError, Token, TokenSet,
};
use serde::{Deserialize, Serialize};

use super::{Refresher, Stored};
use crate::{Answer, Contract};

/// A save that takes longer than this is also written to the spool.
const SPOOL_AFTER: Duration = Duration::from_millis(100);
const RETRY_PAUSE: Duration = Duration::from_millis(250);

pub(super) struct Outcome {
    pub facts: Facts,
    /// The tokens and `extra` fields of the reply.
    pub secrets: Secrets,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Facts {
    pub connection: ConnectionId,
    pub attempt: AttemptId,
    pub node: NodeId,
    pub answer: Answer<TokenSet>,
}

impl Outcome {
    pub fn new(
        record: &Stored,
        attempt: &Attempt,
        answer: Answer,
        contract: &Contract,
        keyring: &Keyring,
    ) -> Self {
        let mut secrets = Secrets::default();
        let answer = answer.map(|issued| {
            secrets.details.extra = issued.extra;
            let mut hold = |token: Token| secrets.hold_new(keyring, &record.tenant, token);
            TokenSet {
                access: issued.access_token.map(&mut hold),
                refresh: issued.refresh_token.map(&mut hold),
                issued_at: attempt.sent_at,
                expires_at: Some(attempt.sent_at + issued.expires_in.unwrap_or(contract.default_lifetime)),
                refresh_expires_at: issued.refresh_expires_in.map(|lifetime| attempt.sent_at + lifetime),
                scopes: issued.scopes,
                bound: issued.bound,
            }
        });
        Self {
            facts: Facts { connection: record.id, attempt: attempt.id, node: attempt.node, answer },
            secrets,
        }
    }
}

impl Refresher {
    pub(super) async fn save(&self, outcome: Outcome) {
        let connection = outcome.facts.connection;
        let mut saving = std::pin::pin!(async {
            while let Err(error) = self.try_save(&outcome).await {
                tracing::warn!(%connection, %error, "cannot save an outcome yet");
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        });
        if tokio::time::timeout(SPOOL_AFTER, &mut saving).await.is_ok() {
            return;
        }
        let spooling = async {
            match self.spool.write(&outcome, self.ledger.keyring()).await {
                Ok(()) => tracing::info!(%connection, "spooled an outcome until the database takes it"),
                Err(error) => {
                    tracing::error!(%connection, %error, "cannot spool an outcome; it is only in memory")
                }
            }
        };
        tokio::join!(spooling, saving);
        self.spool.remove(&outcome).await;
    }

    /// Saves the outcomes that an earlier run could not.
    pub(super) async fn save_spooled(&self) -> io::Result<()> {
        for outcome in self.spool.read_all(self.ledger.keyring())? {
            let connection = outcome.facts.connection;
            match self.try_save(&outcome).await {
                Ok(()) => self.spool.remove(&outcome).await,
                Err(error @ (StoreError::Rewound | StoreError::Damaged(_))) => {
                    tracing::error!(%connection, %error, "a spooled outcome does not fit the ledger and stays spooled");
                }
                Err(error) => return Err(io::Error::other(error)),
            }
        }
        Ok(())
    }

    async fn try_save(&self, Outcome { facts, secrets }: &Outcome) -> Result<(), StoreError> {
        let record: Stored = self.ledger.reread(facts.connection).await?;
        let saved = self.update(record, |situation, draft| {
            let is_another_nodes = |attempt: &Attempt| attempt.node != facts.node;
            if draft.version() < facts.attempt
                || situation.connection.attempt(facts.attempt).is_some_and(is_another_nodes)
            {
                return Err(StoreError::Rewound);
            }
            for event in situation.conclude(facts.attempt, &facts.answer) {
                if matches!(event, Event::Succeeded { .. }) {
                    draft.secrets().details.extra.extend(secrets.details.extra.clone());
                }
                draft.push(event);
            }
            secrets
                .tokens()
                .for_each(|(fingerprint, token)| draft.secrets().hold(fingerprint, token.clone()));
            Ok(())
        });
        saved.await.map(drop)
    }
}
