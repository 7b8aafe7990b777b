//! Calling the `append` procedure.

use std::sync::Arc;

use sqlx::{
    Arguments, AssertSqlSafe, Encode, PgConnection, Postgres, Row as _, Type,
    postgres::{PgArguments, PgRow},
};
use uuid::Uuid;

use super::{
    replication::confirmed,
    session::{Route, Session},
    statement::inlined_array,
};
use crate::{
    Name, Position, StoreError, Timestamp,
    store::{
        batch::{Append, Appended, EventRow},
        sql::Value,
    },
};

/// One round trip: each column of the batch travels as an array.
pub(super) async fn append(session: &mut Session, batch: Vec<Arc<Append>>) -> Result<Appended, StoreError> {
    fn column<'a, R, T>(rows: &'a [R], value: impl Fn(&'a R) -> T) -> Vec<T> {
        rows.iter().map(value).collect()
    }
    let events: Vec<&EventRow> = batch.iter().flat_map(|append| &append.events).collect();
    let call = AppendCall::new(session.route)
        .with(column(&batch, |append| append.stream.id))?
        .with(column(&batch, |append| append.expected.0))?
        .with(column(&batch, |append| append.stream.version.0))?
        .with(column(&batch, |append| append.stream.due.map(Timestamp::ms)))?
        .with(column(&batch, |append| append.stream.kind))?
        .with(column(&batch, |append| append.stream.tenant.as_str()))?
        .with(column(&batch, |append| append.stream.name.as_ref().map(Name::as_str)))?
        .with(column(&batch, |append| append.stream.mac))?
        .with(column(&batch, |append| append.stream.snapshot.as_str()))?
        .with(column(&batch, |append| append.stream.sealed.as_slice()))?
        .with(column(&batch, |append| append.claim.map(|claim| claim.token.0)))?
        .with(column(&batch, |append| append.claim.map(|claim| claim.sightings as i64)))?
        .with(column(&batch, |append| append.expected_mac))?
        .with(column(&batch, |append| append.anchor.position.0))?
        .with(column(&batch, |append| append.anchor.event_id))?
        .with(column(&events, |event| event.id))?
        .with(column(&events, |event| event.stream))?
        .with(column(&events, |event| event.version.0))?
        .with(column(&events, |event| event.at.ms()))?
        .with(column(&events, |event| event.schema))?
        .with(column(&events, |event| event.anchor.0))?
        .with(column(&events, |event| event.anchor_tag))?
        .with(column(&events, |event| event.generation()))?
        .with(column(&events, |event| event.status()))?
        .with(column(&events, |event| event.prior_status()))?
        .with(column(&events, |event| event.tenant.as_str()))?
        .with(column(&events, |event| event.kind))?
        .with(column(&events, |event| event.body.as_str()))?
        .with(column(&events, |event| event.access.map(|token| token.0)))?
        .with(column(&events, |event| event.refresh.map(|token| token.0)))?
        .with(column(&events, |event| event.mac))?;
    let row = confirmed(call.run(&mut session.connection)).await?;
    let accepted: Vec<Uuid> = row.try_get(1)?;
    Ok(Appended { before: Position(row.try_get(0)?), accepted: accepted.into_iter().collect() })
}

/// The arguments of the `append` procedure, in the form that the route needs.
enum AppendCall {
    Bound(PgArguments),
    Inlined(Vec<String>),
}

impl AppendCall {
    fn new(route: Route) -> Self {
        match route {
            Route::Direct => Self::Bound(PgArguments::default()),
            Route::Pooled => Self::Inlined(Vec::new()),
        }
    }

    fn with<'q, T: Into<Value>>(mut self, column: Vec<T>) -> Result<Self, sqlx::Error>
    where
        Vec<T>: Encode<'q, Postgres> + Type<Postgres>,
    {
        match &mut self {
            Self::Bound(arguments) => arguments.add(column).map_err(sqlx::Error::Encode)?,
            Self::Inlined(arguments) => arguments.push(inlined_array(column.into_iter().map(Into::into))),
        }
        Ok(self)
    }

    async fn run(self, connection: &mut PgConnection) -> Result<PgRow, StoreError> {
        const CALL: &str =
            "CALL append($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20,
                         $21, $22, $23, $24, $25, $26, $27, $28, $29, $30, $31, NULL, NULL)";
        Ok(match self {
            Self::Bound(arguments) => sqlx::query_with(CALL, arguments).fetch_one(connection).await?,
            Self::Inlined(arguments) => {
                let call = format!("CALL append({}, NULL, NULL)", arguments.join(", "));
                sqlx::raw_sql(AssertSqlSafe(call)).fetch_one(connection).await?
            }
        })
    }
}
