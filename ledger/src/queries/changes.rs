//! What a range of events did to connections. Projections read every refresh this way, so little is decoded.

use serde::Deserialize;

use super::{
    events::{select, unreadable},
    filter::{Common, Order},
    search::{Mentions, SNAPSHOT},
};
use crate::{
    Assessment, Connection, ConnectionId, Event, EventFilter, EventSet, Ledger, Owner, Position,
    ProviderName, Retagging, Row, Span, Sql, Status, StoreError, Tenant, Timestamp, Version,
    model::need::read_body,
};

/// One event of [`EventSet::ConnectionChanges`].
pub struct ConnectionChange {
    pub id: ConnectionId,
    pub tenant: Tenant,
    /// The status before, if the event changed it.
    pub prior: Option<Status>,
    pub status: Status,
    pub is_erased: bool,
    pub attributes: Attributes,
}

/// What an event says of its connection. Only `Connected` and `Amended` name a provider and an owner.
#[derive(Default, Deserialize)]
pub struct Attributes {
    pub provider: Option<ProviderName>,
    pub owner: Option<Owner>,
    pub need: Option<Assessment>,
    #[serde(default)]
    pub tags: Retagging,
}

/// How one refresh ended.
pub struct RefreshOutcome {
    pub tenant: Tenant,
    /// The connection's present one, since finding the `Connected` before the event would cost its whole history.
    pub provider: ProviderName,
    pub at: Timestamp,
    pub result: RefreshResult,
    /// It answers the resend of a token in doubt. A late success answers the first send, and so does not.
    pub ends_resend: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum RefreshResult {
    Succeeded {
        rotated: bool,
    },
    Failed,
    Uncertain,
    /// The provider ended the grant. A revocation that someone asked for is no refresh.
    Revoked,
}

/// A connection as of its newest event. Its snapshot is not checked against the seal.
pub struct Snapshot {
    pub id: ConnectionId,
    pub tenant: Tenant,
    pub version: Version,
    pub position: Position,
    pub state: Connection,
}

impl Ledger {
    /// Oldest first. An event whose columns are damaged is passed over.
    pub async fn connection_changes(&self, span: Span) -> Result<Vec<ConnectionChange>, StoreError> {
        let filter = EventFilter::within(span, EventSet::ConnectionChanges);
        self.read_filtered(select(&["stream, tenant, status"]), filter, Order::OldestFirst, u32::MAX, change)
            .await
    }

    /// Leaves out those of connections whose row is damaged or missing, and so names no provider.
    pub async fn refresh_outcomes(&self, span: Span) -> Result<Vec<RefreshOutcome>, StoreError> {
        let filter = EventFilter::within(span, EventSet::Outcomes);
        let query = select(&["tenant, at_ms, refresh_fingerprint IS NOT NULL", SNAPSHOT]);
        self.read_filtered(query, filter, Order::OldestFirst, u32::MAX, outcome).await
    }

    /// The connections whose newest event is in the span, except those whose row is damaged.
    pub async fn last_changed_in(&self, span: Span) -> Result<Vec<Snapshot>, StoreError> {
        let newest = Sql::new(
            "SELECT stream, tenant, version, position,
                    (SELECT snapshot FROM streams s WHERE s.id = e.stream AND s.version = e.version)
             FROM (SELECT tenant, stream, max(version) AS version, max(position) AS position FROM events
                   WHERE position > ? AND position <= ? AND status IS NOT NULL GROUP BY tenant, stream) e",
        );
        let mut snapshots = Vec::new();
        for row in self.store().fetch(newest.bind(span.after).bind(span.through)).await? {
            let Ok(Ok(state)) = row.get(4).map(serde_json::from_str) else { continue };
            let Ok((id, tenant, version, position)) = row.get(0) else { continue };
            snapshots.push(Snapshot { id, tenant, version, position, state });
        }
        Ok(snapshots)
    }
}

fn change(row: &Row, event: Common) -> Result<Option<ConnectionChange>, StoreError> {
    let attributes = match event.describes_connection() {
        true => serde_json::from_str(event.body).map_err(unreadable(event.position))?,
        false => Attributes::default(),
    };
    let (Ok(prior), Ok((id, tenant, status))) = (row.get(2), row.get(4)) else { return Ok(None) };
    Ok(Some(ConnectionChange { id, tenant, prior, status, is_erased: event.kind == "Erased", attributes }))
}

fn outcome(row: &Row, event: Common) -> Result<Option<RefreshOutcome>, StoreError> {
    let decoded = || read_body(event.body).ok().map(|(event, _)| event);
    let result = match event.kind {
        "Succeeded" => RefreshResult::Succeeded { rotated: row.get(6)? },
        "Failed" => RefreshResult::Failed,
        "Uncertain" => RefreshResult::Uncertain,
        _ if matches!(decoded(), Some(Event::Revoked { by: None, .. })) => RefreshResult::Revoked,
        _ => return Ok(None),
    };
    let provider = Mentions::of(row.get(7).unwrap_or_default()).provider;
    let (Some(provider), Ok((tenant, at))) = (provider, row.get(4)) else { return Ok(None) };
    let ends_resend = event.prior == Some(Status::Uncertain.as_str())
        && !matches!(decoded(), Some(Event::Succeeded { late: true, .. }));
    Ok(Some(RefreshOutcome { tenant, provider, at, result, ends_resend }))
}
