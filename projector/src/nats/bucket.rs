//! The current token view, in a key-value bucket.
//!
//! An entry is written when a pass covers its connection's newest event. So a connection that changed many times
//! since the last pass is written once, and a rebuild writes each connection once.

use std::time::Duration;

use async_nats::jetstream::{
    self,
    message::PublishMessage,
    stream::{self, DiscardPolicy},
};
use ledger::{
    Aggregate, Connection, ConnectionId, Generation, Ledger, Need, Owner, Position, ProviderName, Row, Sql,
    Status, StoreError, Timestamp, Version,
};
use serde::Serialize;
use uuid::Uuid;

use super::{
    NatsSettings, failed,
    outlet::{Outgoing, Outlet},
    permit::Permit,
};
use crate::{
    Error, ProjectionName,
    checkpoint::Checkpoint,
    runner::{Output, Projection},
    to_json,
};

/// How often in a row a pass is rejected before the turn is given up.
const MAX_TRIES: u32 = 9;

pub(crate) struct Bucket {
    outlet: Outlet,
    name: String,
    permit: Permit,
}

impl Bucket {
    /// A bucket is a stream of this shape. It is written as one, since a client's `put` waits for each key.
    pub(super) fn new(jetstream: jetstream::Context, settings: &NatsSettings, permit: Permit) -> Self {
        let name = settings.names.bucket();
        let config = stream::Config {
            name: format!("KV_{name}"),
            subjects: vec![format!("$KV.{name}.>")],
            num_replicas: settings.replicas,
            max_messages_per_subject: 1,
            discard: DiscardPolicy::New,
            allow_rollup: true,
            allow_direct: true,
            deny_delete: true,
            // Ids only chain the writes here, so the server need not remember them for long.
            duplicate_window: Duration::from_secs(10),
            ..Default::default()
        };
        Self { outlet: Outlet::new(jetstream, config), name, permit }
    }

    async fn writes(
        &self,
        ledger: &Ledger,
        after: Position,
        through: Position,
    ) -> Result<Vec<Outgoing>, StoreError> {
        let newest = Sql::new(
            "SELECT tenant, stream, version, position,
                    (SELECT snapshot FROM streams s WHERE s.id = e.stream AND s.version = e.version)
             FROM (SELECT tenant, stream, max(version) AS version, max(position) AS position FROM events
                   WHERE position > ? AND position <= ? AND status IS NOT NULL GROUP BY tenant, stream) e",
        );
        let rows = ledger.database().fetch(newest.bind(after).bind(through)).await?;
        rows.iter().filter_map(|row| write(row, &self.name).transpose()).collect()
    }
}

impl Projection for Bucket {
    const NAME: ProjectionName = ProjectionName::NatsView;
    const LONGEST_REST: Duration = Duration::from_secs(5);

    async fn prepare(&mut self, ledger: &Ledger) -> Result<(), Error> {
        self.permit.obtain(ledger).await
    }

    fn longest_pass(&self) -> Option<i64> {
        self.outlet.longest_pass()
    }

    async fn project(
        &mut self,
        ledger: &Ledger,
        from: Checkpoint,
        through: Position,
    ) -> Result<Output, Error> {
        self.permit.confirm(ledger).await?;
        let mut sequence = from.sequence;
        for turn in 0..MAX_TRIES {
            // Read anew for each try, since another writer's rows may be newer than the last ones.
            let writes = self.writes(ledger, from.position, through).await?;
            // Only a window's last message is answered, so after a rejection the first goes alone to learn why.
            let count = if turn % 2 == 1 { writes.len().min(1) } else { writes.len() };
            let sent = self.outlet.send(&writes[..count], sequence).await?;
            if sent.rejection.is_none() && sent.count == writes.len() {
                return Ok(Output::new(
                    Checkpoint { sequence: sent.sequence, ..from.at(through) },
                    Vec::new(),
                ));
            }
            sequence = self.outlet.open().await?.last_sequence();
            if sequence < sent.sequence {
                return Err(failed("the bucket has lost entries"));
            }
        }
        Err(failed("the bucket keeps rejecting writes: it is full, or something else is writing to it"))
    }

    async fn is_out_of_step(&mut self, at: Checkpoint) -> Result<bool, Error> {
        Ok(self.outlet.open().await?.last_sequence() < at.sequence)
    }

    async fn resume(&mut self, _: &Ledger, at: Checkpoint) -> Result<Checkpoint, Error> {
        let sequence = self.outlet.open().await?.last_sequence();
        if sequence >= at.sequence {
            return Ok(Checkpoint { sequence, ..at });
        }
        tracing::warn!("the NATS bucket has lost entries; writing all of them again");
        Ok(Checkpoint { sequence, ..at.at(Position(0)) })
    }
}

#[derive(Serialize)]
struct Entry<'a> {
    tenant: &'a str,
    connection_id: ConnectionId,
    status: Status,
    #[serde(flatten)]
    need: Need,
    provider: ProviderName,
    owner: Option<Owner>,
    generation: Generation,
    version: Version,
    position: Position,
    scopes: ledger::Scopes,
    expires_at: Option<Timestamp>,
    last_success_at: Option<Timestamp>,
}

/// `None` if the connection has moved on, or its row is damaged.
fn write(row: &Row, bucket: &str) -> Result<Option<Outgoing>, StoreError> {
    let Ok(Some(connection)) = row.json::<Connection>(4) else { return Ok(None) };
    let entry = Entry {
        tenant: row.get(0)?,
        connection_id: row.get::<Uuid>(1)?.into(),
        status: connection.status(),
        need: connection.need(),
        provider: connection.provider,
        owner: connection.owner,
        generation: connection.generation,
        version: Version(row.get(2)?),
        position: Position(row.get(3)?),
        scopes: connection.tokens.scopes.unwrap_or_default(),
        expires_at: connection.tokens.expires_at,
        last_success_at: connection.last_success_at,
    };
    Ok(Some(Outgoing {
        subject: format!("$KV.{bucket}.{}.{}", entry.tenant, entry.connection_id).into(),
        id: Uuid::new_v4().simple().to_string(),
        message: match connection.erased {
            false => PublishMessage::build().payload(to_json(&entry).into()),
            true => PublishMessage::build().header("KV-Operation", "DEL"),
        },
    }))
}
