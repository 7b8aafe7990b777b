//! A connection's details: all that is known of it, now or as of some moment.

use ledger::{Aggregate, Connection, Need, NodeId, Record, Timestamp, Version};
use projector::replay::{self, Exposure, Moment};
use refresher::{Refusal, decide::Situation, provider::after_lost_reply};
use serde::Serialize;
use utoipa::ToSchema;

use super::connections::{ConnectionView, Personal};
use crate::{
    access::Caller,
    app::App,
    problem::{Code, Problem},
};

#[derive(Serialize, ToSchema)]
#[schema(as = ConnectionSheet)]
pub(crate) struct ConnectionDetails {
    #[serde(flatten)]
    pub connection: ConnectionView,
    /// For details of the past: the moment that they describe.
    #[serde(skip_serializing_if = "Option::is_none")]
    as_of: Option<Timestamp>,
    /// When the user consented.
    authorized_at: Timestamp,
    lease: Option<Lease>,
    doubt: Option<Doubt>,
    /// The id of the key that seals its secrets. Null for the past.
    sealing_key: Option<u32>,
    /// The recovery contract as it is configured now, in plain words. Null if this node lacks the provider.
    after_lost_reply: Option<String>,
    #[serde(flatten)]
    exposure: Exposure,
}

/// The attempt that everyone else waits for.
#[derive(Serialize, ToSchema)]
struct Lease {
    node: NodeId,
    attempt: Version,
    sent_at: Timestamp,
    deadline: Timestamp,
}

/// The refresh token may be spent.
#[derive(Serialize, ToSchema)]
struct Doubt {
    /// The first send that may have landed. Null if a rewind lost it.
    since: Option<Timestamp>,
    /// How many may have.
    sends: u32,
    /// When the last of them can no longer be on its way.
    quiet_at: Timestamp,
}

impl ConnectionDetails {
    /// Reads the row afresh, since a key rotation seals it anew with no event to tell the cache.
    pub async fn current(app: &App, caller: &Caller, known: &Record<Connection>) -> Result<Self, Problem> {
        let row = app.ledger.get_all(&[known.id]).await?;
        let record = row.first().ok_or(Refusal::NotFound)?;
        let need = app.refresher.need(record).await?;
        let mut details = Self::new(app, record, need, app.ledger.now()).await?;
        details.connection.personal = Personal::of(record, caller);
        Ok(Self { sealing_key: Some(record.sealed_by), ..details })
    }

    pub async fn as_of(app: &App, record: &Record<Connection>, moment: Moment) -> Result<Self, Problem> {
        if matches!(moment, Moment::Version(version) if !(Version(1)..=record.version).contains(&version)) {
            return Err(Code::NotFound.because(format!("Its versions run from 1 to {}.", record.version)));
        }
        let past = replay::state_at(&app.ledger, record, moment).await?;
        let past =
            past.ok_or_else(|| Code::NotFound.because("The connection did not exist yet at that time."))?;
        let as_of = if let Moment::At(time) = moment { time.min(app.ledger.now()) } else { past.at };
        let mut then = record.clone();
        (then.state, then.version) = (past.state, past.version);
        Ok(Self { as_of: Some(as_of), ..Self::new(app, &then, then.state.need(), as_of).await? })
    }

    async fn new(
        app: &App,
        record: &Record<Connection>,
        need: Need,
        now: Timestamp,
    ) -> Result<Self, Problem> {
        let state = &record.state;
        let provider = app.refresher.providers().into_iter().find(|known| *known.name() == state.provider);
        let contract = provider.map(|provider| provider.contract());
        let situation = Situation { connection: state, contract: contract.unwrap_or_default(), now };
        let connection = ConnectionView::with_need(need, situation.is_held(), record);
        Ok(Self {
            connection,
            as_of: None,
            authorized_at: state.authorization.at,
            lease: state.lease().map(|attempt| Lease {
                node: attempt.node,
                attempt: attempt.id,
                sent_at: attempt.sent_at,
                deadline: attempt.deadline,
            }),
            doubt: state.doubt.as_ref().map(|doubt| Doubt {
                since: Some(doubt.since).filter(|since| *since != Timestamp::default()),
                sends: doubt.sends,
                quiet_at: doubt.quiet_at,
            }),
            sealing_key: None,
            after_lost_reply: contract.as_ref().map(after_lost_reply),
            exposure: Exposure::of(&app.ledger, record.id, state, record.version, now).await?,
        })
    }
}
