//! The events in the ledger's order: none missing, each genuine, and each after the one that its writer had seen.

use tokio::task::JoinSet;
use uuid::Uuid;

use super::{
    fault::{CheckError, Problem},
    stored_event::StoredEvent,
};
use crate::{Cursor, Database, Keyring, Position, Row, Sql, StoreError};

const PAGE: i64 = 1000;
/// An anchor is seldom further back than this. One that is costs a query.
const CACHED_TAGS: usize = 1 << 15;

pub(super) struct Walk<'a> {
    database: &'a Database,
    keyring: &'a Keyring,
    last: Cursor,
    through: Position,
    /// The next page, which is read while this one is checked.
    ahead: JoinSet<Result<Vec<Row>, StoreError>>,
    /// Positions and their tags. Each has one slot, where it replaces what was there.
    tags: Vec<(Position, i64)>,
    /// Held back until the events before it have been handed out, since they may show an earlier fault.
    error: Option<CheckError>,
}

impl<'a> Walk<'a> {
    pub fn new(database: &'a Database, keyring: &'a Keyring, after: Position, through: Position) -> Self {
        let last = Cursor { position: after, event_id: Uuid::nil() };
        let tags = vec![Default::default(); CACHED_TAGS];
        let mut walk = Self { database, keyring, last, through, ahead: JoinSet::new(), tags, error: None };
        walk.read_ahead(after);
        walk
    }

    pub fn last(&self) -> Cursor {
        self.last
    }

    /// Gives an empty page at the end.
    pub async fn next_page(&mut self) -> Result<Vec<StoredEvent>, CheckError> {
        let mut page = Vec::new();
        if self.error.is_none() {
            self.error = self.fill(&mut page).await.err();
        }
        self.error.take_if(|_| page.is_empty()).map_or(Ok(page), Err)
    }

    async fn fill(&mut self, page: &mut Vec<StoredEvent>) -> Result<(), CheckError> {
        let Some(rows) = self.ahead.join_next().await else { return Ok(()) };
        let end = self.end_of_page(self.last.position);
        self.read_ahead(end);
        for row in rows.map_err(StoreError::from)?? {
            let expected = self.last.position.next();
            if row.get::<i64>(0)? > expected.0 {
                break;
            }
            let event = StoredEvent::check(&row, self.keyring)?;
            if event.position != expected {
                return Err(Problem::Displaced.at(event.position).into());
            }
            self.check_anchor(&event).await?;
            self.last = event.cursor();
            self.tags[slot(event.position)] = (event.position, self.last.tag());
            page.push(event);
        }
        if self.last.position < end {
            return Err(Problem::Missing.at(self.last.position.next()).into());
        }
        Ok(())
    }

    async fn check_anchor(&mut self, event: &StoredEvent) -> Result<(), CheckError> {
        let StoredEvent { position, row, .. } = event;
        if row.anchor < *position && self.tag_at(row.anchor).await? == Some(row.anchor_tag) {
            return Ok(());
        }
        Err(Problem::Displaced.at(row.anchor.min(*position)).into())
    }

    async fn tag_at(&mut self, position: Position) -> Result<Option<i64>, StoreError> {
        if position == Position(0) {
            return Ok(Some(0));
        }
        if self.tags[slot(position)].0 != position {
            let Some(cursor) = cursor_at(self.database, position).await? else { return Ok(None) };
            self.tags[slot(position)] = (position, cursor.tag());
        }
        Ok(Some(self.tags[slot(position)].1))
    }

    fn read_ahead(&mut self, after: Position) {
        if after < self.through {
            let page =
                Sql::new(StoredEvent::SELECT).push("WHERE position > ? AND position <= ? ORDER BY position");
            let (database, page) = (self.database.clone(), page.bind(after).bind(self.end_of_page(after)));
            self.ahead.spawn(async move { database.fetch(page).await });
        }
    }

    fn end_of_page(&self, after: Position) -> Position {
        Position(after.0 + PAGE).min(self.through)
    }
}

pub(super) async fn cursor_at(database: &Database, position: Position) -> Result<Option<Cursor>, StoreError> {
    let id = database.first(Sql::new("SELECT id FROM events WHERE position = ?").bind(position)).await?;
    Ok(id.map(|event_id| Cursor { position, event_id }))
}

fn slot(position: Position) -> usize {
    position.0 as usize % CACHED_TAGS
}
