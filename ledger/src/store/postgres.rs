use std::time::Duration;

use sqlx::{
    ConnectOptions, Connection, PgConnection, PgPool,
    postgres::{PgConnectOptions, PgPoolOptions},
};
use uuid::Uuid;

use super::{Append, Appended, EventRow, Row, Sql, cannot_migrate, in_time, migrator};
use crate::{Name, Position, StoreError, Timestamp};

/// The server ends a transaction whose node has stopped, so that its locks cannot stall the others.
pub(super) const BEGIN: &str = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '3s'";

pub(super) async fn connect(url: &str) -> Result<PgPool, StoreError> {
    let options = url
        .parse::<PgConnectOptions>()
        .map_err(|error| StoreError::Setup(format!("the database URL is not valid: {error}")))?
        .application_name("token-ledger")
        .disable_statement_logging();

    // The pool would retry, and then report only that it had timed out.
    in_time(async { options.connect().await.map_err(super::unreachable) }).await?.close().await?;
    Ok(PgPoolOptions::new()
        .max_connections(8)
        .acquire_timeout(Duration::from_secs(3))
        .test_before_acquire(false)
        .before_acquire(|connection, usage| {
            Box::pin(async move {
                Ok(usage.idle_for < Duration::from_millis(200) || connection.ping().await.is_ok())
            })
        })
        .connect_lazy_with(options))
}

pub(super) async fn migrate(pool: &PgPool) -> Result<(), StoreError> {
    // Nodes that start together take turns. The lock's number is arbitrary.
    let lock = "BEGIN; SET LOCAL client_min_messages = warning; SELECT pg_advisory_xact_lock(74207420)";
    let mut transaction = pool.begin_with(lock).await?;
    migrator(|step| step.postgres)
        .run_direct(None, &mut *transaction, false)
        .await
        .map_err(cannot_migrate)?;
    Ok(transaction.commit().await?)
}

pub(super) async fn fetch(connection: &mut PgConnection, sql: Sql) -> Result<Vec<Row>, StoreError> {
    let rows = in_time(async { Ok(sql.for_postgres().fetch_all(connection).await?) }).await?;
    Ok(rows.into_iter().map(Row::Postgres).collect())
}

/// One round trip: each column of the batch travels as an array.
pub(super) async fn append(connection: &mut PgConnection, batch: &[&Append]) -> Result<Appended, StoreError> {
    fn column<'a, R, T>(rows: &[&'a R], value: impl Fn(&'a R) -> T) -> Vec<T> {
        rows.iter().map(|row| value(row)).collect()
    }
    let events: Vec<&EventRow> = batch.iter().flat_map(|append| &append.events).collect();
    let call = sqlx::query_as::<_, (i64, Vec<Uuid>)>(
        "CALL append($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20,
                     $21, $22, $23, $24, $25, $26, $27, $28, $29, $30, $31, NULL, NULL)",
    )
    .bind(column(batch, |append| append.stream.id))
    .bind(column(batch, |append| append.expected.0))
    .bind(column(batch, |append| append.stream.version.0))
    .bind(column(batch, |append| append.stream.due.map(Timestamp::ms)))
    .bind(column(batch, |append| append.stream.kind))
    .bind(column(batch, |append| append.stream.tenant.as_str()))
    .bind(column(batch, |append| append.stream.name.as_ref().map(Name::as_str)))
    .bind(column(batch, |append| append.stream.mac))
    .bind(column(batch, |append| append.stream.snapshot.as_str()))
    .bind(column(batch, |append| append.stream.sealed.as_slice()))
    .bind(column(batch, |append| append.claim.map(|claim| claim.token.0)))
    .bind(column(batch, |append| append.claim.map(|claim| claim.sightings as i64)))
    .bind(column(batch, |append| append.expected_mac))
    .bind(column(batch, |append| append.anchor.position.0))
    .bind(column(batch, |append| append.anchor.event_id))
    .bind(column(&events, |event| event.id))
    .bind(column(&events, |event| event.stream))
    .bind(column(&events, |event| event.version.0))
    .bind(column(&events, |event| event.at.ms()))
    .bind(column(&events, |event| event.schema))
    .bind(column(&events, |event| event.anchor.0))
    .bind(column(&events, |event| event.anchor_tag))
    .bind(column(&events, EventRow::generation))
    .bind(column(&events, EventRow::status))
    .bind(column(&events, EventRow::prior_status))
    .bind(column(&events, |event| event.tenant.as_str()))
    .bind(column(&events, |event| event.kind))
    .bind(column(&events, |event| event.body.as_str()))
    .bind(column(&events, |event| event.access.map(|token| token.0)))
    .bind(column(&events, |event| event.refresh.map(|token| token.0)))
    .bind(column(&events, |event| event.mac));
    let (before, accepted) = in_time(async { Ok(call.fetch_one(connection).await?) }).await?;
    Ok(Appended { before: Position(before), accepted: accepted.into_iter().collect() })
}
