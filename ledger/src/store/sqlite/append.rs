//! What the `append` procedure does on Postgres.

use std::{collections::HashSet, sync::Arc};

use rusqlite::{Connection, Result, Statement, params};

use crate::{
    Claim, Cursor, Name, Position, Timestamp, Version,
    store::batch::{Append, Appended, EventRow, StreamRow},
};

// With `OR ROLLBACK` and `OR IGNORE`, SQLite need not copy each page that a statement changes in order to undo it.
const INSERT_STREAM: &str =
    "INSERT OR IGNORE INTO streams (id, version, due_ms, mac, snapshot, sealed, kind, tenant, name)
     VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
const UPDATE_STREAM: &str =
    "UPDATE OR ROLLBACK streams SET version = ?2, due_ms = ?3, mac = ?4, snapshot = ?5, sealed = ?6
     WHERE id = ?1 AND version = ?7 AND mac = ?8";
/// A statement of its own, since setting a column rewrites its index even where the value stays the same.
const ERASE_NAME: &str = "UPDATE streams SET name = NULL WHERE id = ? AND name IS NOT NULL";
const INSERT_EVENT: &str =
    "INSERT OR ROLLBACK INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";

pub fn append(transaction: &Connection, batch: &[Arc<Append>]) -> Result<Appended> {
    let before = transaction.prepare_cached("SELECT position FROM head")?.query_one([], |row| row.get(0))?;
    let mut anchors = Vec::new();
    let mut accepted = Vec::with_capacity(batch.len());
    let (mut insert, mut update) =
        (transaction.prepare_cached(INSERT_STREAM)?, transaction.prepare_cached(UPDATE_STREAM)?);
    for append in batch {
        if !anchors.contains(&append.anchor) && has_anchor(transaction, append.anchor)? {
            anchors.push(append.anchor);
        }
        if anchors.contains(&append.anchor)
            && append.claim.map_or(Ok(true), |claim| claim_holds(transaction, claim))?
            && write_stream(&mut insert, &mut update, append)?
        {
            if append.stream.name.is_none() {
                transaction.prepare_cached(ERASE_NAME)?.execute([append.stream.id.as_bytes()])?;
            }
            accepted.push(append);
        }
    }

    let (mut add, mut last) = (transaction.prepare_cached(INSERT_EVENT)?, None);
    for (position, event) in (before + 1..).zip(accepted.iter().flat_map(|append| &append.events)) {
        write_event(&mut add, position, event)?;
        last = Some((position, event.id.as_bytes()));
    }
    if let Some(head) = last {
        transaction.prepare_cached("UPDATE head SET position = ?, last_event = ?")?.execute(head)?;
    }
    let accepted: HashSet<_> = accepted.iter().map(|append| append.stream.id).collect();
    Ok(Appended { before: Position(before), accepted })
}

fn has_anchor(transaction: &Connection, Cursor { position, event_id }: Cursor) -> Result<bool> {
    let mut stored = transaction.prepare_cached("SELECT 1 FROM events WHERE position = ? AND id = ?")?;
    Ok(position == Position(0) || stored.exists((position.0, event_id.as_bytes()))?)
}

fn claim_holds(transaction: &Connection, Claim { token, sightings }: Claim) -> Result<bool> {
    let mut count =
        transaction.prepare_cached("SELECT count(*) = ? FROM events WHERE refresh_fingerprint = ?")?;
    count.query_one((sightings as i64, token.0), |row| row.get(0))
}

/// False if the stream has moved on, or if a new one's name is taken.
fn write_stream(insert: &mut Statement, update: &mut Statement, append: &Append) -> Result<bool> {
    let StreamRow { id, version, due, kind, tenant, name, mac, snapshot, sealed } = &append.stream;
    let (id, version, due) = (id.as_bytes(), version.0, due.map(Timestamp::ms));
    let changed = if append.expected == Version(0) {
        let name = name.as_ref().map(Name::as_str);
        insert.execute((id, version, due, mac, snapshot, sealed, kind, tenant.as_str(), name))?
    } else {
        update.execute((id, version, due, mac, snapshot, sealed, append.expected.0, &append.expected_mac))?
    };
    Ok(changed == 1)
}

fn write_event(statement: &mut Statement, position: i64, event: &EventRow) -> Result<usize> {
    statement.execute(params![
        position,
        event.id.as_bytes(),
        event.stream.as_bytes(),
        event.version.0,
        event.at.ms(),
        event.schema,
        event.anchor.0,
        event.anchor_tag,
        event.generation(),
        event.status(),
        event.prior_status(),
        event.tenant.as_str(),
        event.kind,
        event.body,
        event.access.map(|token| token.0),
        event.refresh.map(|token| token.0),
        event.mac,
    ])
}
