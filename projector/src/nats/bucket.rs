//! The current token view, in a key-value bucket.
//!
//! An entry is written when a batch covers its connection's newest event. So a connection that changed many times
//! since the last batch is written once, and a rebuild writes each connection once.

use std::time::Duration;

use async_nats::jetstream::{
    self,
    message::PublishMessage,
    stream::{self, DiscardPolicy},
};
use ledger::{
    Aggregate, ConnectionId, Generation, Ledger, Need, Owner, Position, ProviderName, Snapshot, Status,
    Tenant, Timestamp, Version,
};
use serde::Serialize;
use uuid::Uuid;

use super::{
    client::NatsSettings,
    guard::PublishGuard,
    writer::{Outgoing, StreamWriter},
};
use crate::{
    error::Error,
    json::to_json,
    model::projection::{ProjectionCursor, ProjectionName},
    projection::{Batch, Output, Projection},
};

/// How often in a row a batch may be rejected before it fails.
const MAX_TRIES: u32 = 5;

pub(crate) struct Bucket {
    writer: StreamWriter,
    name: String,
    guard: PublishGuard,
}

impl Bucket {
    /// A bucket is a stream of this shape. It is written as one, since a client's `put` waits for each key.
    pub(super) fn new(jetstream: jetstream::Context, settings: &NatsSettings, guard: PublishGuard) -> Self {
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
        Self { writer: StreamWriter::new(jetstream, config), name, guard }
    }
}

impl Projection for Bucket {
    const NAME: ProjectionName = ProjectionName::NatsView;
    const LONGEST_PAUSE: Duration = Duration::from_secs(5);

    async fn prepare(&mut self, ledger: &Ledger) -> Result<(), Error> {
        self.guard.check(ledger).await
    }

    fn longest_batch(&self) -> i64 {
        self.writer.longest_batch()
    }

    async fn project(&mut self, ledger: &Ledger, batch: Batch) -> Result<Output, Error> {
        self.guard.confirm(ledger).await?;
        let mut sequence = batch.from.sequence;
        for _ in 0..MAX_TRIES {
            // Read anew for each try, since another writer's rows may be newer than the last ones.
            let snapshots = ledger.last_changed_in(batch.span).await?;
            let writes: Vec<_> = snapshots.into_iter().map(|snapshot| write(snapshot, &self.name)).collect();
            let stored = self.writer.send(&writes, sequence).await?;
            if stored.rejection.is_none() {
                let reached = batch.from.at(batch.span.through);
                return Ok(ProjectionCursor { sequence: stored.sequence, ..reached }.into());
            }
            sequence = self.writer.open().await?.last_sequence();
            if sequence < stored.sequence {
                return Err(Error::nats("the bucket has lost entries"));
            }
        }
        Err(Error::nats("the bucket keeps rejecting writes: it is full, or something else is writing to it"))
    }

    async fn is_out_of_step(&mut self, at: ProjectionCursor) -> Result<bool, Error> {
        Ok(self.writer.open().await?.last_sequence() < at.sequence)
    }

    async fn resume(&mut self, _: &Ledger, at: ProjectionCursor) -> Result<ProjectionCursor, Error> {
        let sequence = self.writer.open().await?.last_sequence();
        if sequence >= at.sequence {
            return Ok(ProjectionCursor { sequence, ..at });
        }
        tracing::warn!("the NATS bucket has lost entries; writing all of them again");
        Ok(ProjectionCursor { sequence, ..at.at(Position(0)) })
    }
}

#[derive(Serialize)]
struct Entry {
    tenant: Tenant,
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

fn write(Snapshot { id, tenant, version, position, state: connection }: Snapshot, bucket: &str) -> Outgoing {
    let entry = Entry {
        tenant,
        connection_id: id,
        status: connection.status(),
        need: connection.need(),
        provider: connection.provider,
        owner: connection.owner,
        generation: connection.generation,
        version,
        position,
        scopes: connection.tokens.scopes.unwrap_or_default(),
        expires_at: connection.tokens.expires_at,
        last_success_at: connection.last_success_at,
    };
    Outgoing {
        subject: format!("$KV.{bucket}.{}.{}", entry.tenant, entry.connection_id).into(),
        id: Uuid::new_v4().simple().to_string(),
        message: match connection.erased {
            false => PublishMessage::build().payload(to_json(&entry).into()),
            true => PublishMessage::build().header("KV-Operation", "DEL"),
        },
    }
}
