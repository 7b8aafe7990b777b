//! Finding a tenant's events across streams. No index serves this, since every refresh would pay for it, so
//! each step reads a bounded run of positions and says where the next begins.

use std::time::Duration;

use ledger::{
    Actor, EventFilter, EventSet, Ledger, Position, ProviderName, Recorded, Span, StoreError, Tenant,
    Timestamp,
};

const POSITIONS_PER_STEP: i64 = 20_000;
/// An event is dated when it is decided and placed when it is committed, so times are only nearly in order.
const DISORDER: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Search {
    pub since: Option<Timestamp>,
    /// Exclusive.
    pub until: Option<Timestamp>,
    /// An event's type.
    pub kind: Option<String>,
    /// Events that name it, and all of the connections that are now with it.
    pub provider: Option<ProviderName>,
    /// What it did, received or may have received, and its own making and removal.
    pub key: Option<Actor>,
}

pub struct Found {
    /// In ledger order.
    pub events: Vec<Recorded>,
    /// Where this step's run ended, unless nothing after it can match. It was read only as far as the limit.
    pub more_after: Option<Position>,
}

impl Search {
    pub async fn step(
        &self,
        ledger: &Ledger,
        tenant: &Tenant,
        after: Option<Position>,
        limit: u32,
    ) -> Result<Found, StoreError> {
        let head = ledger.confirmed_head().await?.position;
        let after = match (after, self.since) {
            (Some(after), _) => after.clamp(Position(0), head),
            (None, Some(since)) => ledger.last_position_before(since - DISORDER, head).await?,
            (None, None) => Position(0),
        };
        let through = head.min(Position(after.0 + POSITIONS_PER_STEP));
        let set = if self.key.is_some() { EventSet::Attributable } else { EventSet::All };
        let filter = EventFilter {
            tenant: Some(tenant),
            kind: self.kind.as_deref(),
            since: self.since,
            until: self.until,
            ..EventFilter::within(Span { after, through }, set)
        };
        let events = ledger.search_events(filter, self.key, self.provider.as_ref(), limit).await?;
        let is_over = match self.until {
            _ if through == head => true,
            Some(until) => ledger.time_at(through).await? > until + DISORDER,
            None => false,
        };
        Ok(Found { events, more_after: (!is_over).then_some(through) })
    }
}
