//! Picking events from a range of positions.
//!
//! SQL narrows by the real columns. Whatever depends on an event's body is decided here, in Rust.

use uuid::Uuid;

use super::events::select;
use crate::{
    Cursor, Ledger, Position, Recorded, Row, Sql, StoreError, Tenant, Timestamp,
    model::need::carries_assessment,
};

/// Where rows are dropped after they are read, each page is this many times as long as the last.
const PAGE_GROWTH: u32 = 16;
const LONGEST_PAGE: u32 = 5000;

/// The positions after one, up to and including another.
#[derive(Clone, Copy)]
pub struct Span {
    pub after: Position,
    pub through: Position,
}

/// Which events to read. By default, all.
#[derive(Clone, Copy, Default)]
pub struct EventFilter<'a> {
    pub after: Position,
    /// Inclusive.
    pub through: Option<Position>,
    pub set: EventSet,
    /// An event's type, as [`crate::Event::name`] gives it.
    pub kind: Option<&'a str>,
    pub tenant: Option<&'a Tenant>,
    pub stream: Option<Uuid>,
    pub since: Option<Timestamp>,
    /// Exclusive.
    pub until: Option<Timestamp>,
}

/// Routine refreshes are nearly all of a ledger, and most readers can skip some or all of their events.
#[derive(Clone, Copy, Default)]
pub enum EventSet {
    #[default]
    All,
    /// All but `Requested` and `Sent`.
    WithoutSends,
    /// All but routine refreshes: the sends, and the `Succeeded` of a connection that needed nothing before or after.
    WithoutRoutine,
    /// All but routine refreshes and each connection's first `Connected`.
    WithoutRoutineOrNew,
    /// Those that may name who caused them.
    Attributable,
    /// Those that may change a connection's status, need, provider, owner or tags.
    ConnectionChanges,
    /// Those that may end a refresh.
    Outcomes,
    /// Those that take a connection out of doubt.
    EndsOfDoubt,
}

#[derive(Clone, Copy)]
pub(super) enum Order {
    OldestFirst,
    NewestFirst,
}

/// The columns that every filtered row begins with. A reader's own follow, from index 4.
pub(super) struct Common<'r> {
    pub position: Position,
    pub kind: &'r str,
    pub prior: Option<&'r str>,
    pub body: &'r str,
}

impl Common<'_> {
    /// Whether the body names a connection's provider, owner, tags or need.
    pub fn describes_connection(&self) -> bool {
        matches!(self.kind, "Connected" | "Amended" | "Identified") || carries_assessment(self.body)
    }

    fn is_routine_success(&self) -> bool {
        self.kind == "Succeeded"
            && matches!(self.prior, None | Some("refreshing"))
            && !carries_assessment(self.body)
    }
}

impl EventSet {
    /// Holds for at least the events of the set.
    fn condition(self) -> &'static str {
        match self {
            Self::All => "",
            Self::WithoutSends | Self::WithoutRoutine => "AND type NOT IN ('Requested', 'Sent')",
            Self::WithoutRoutineOrNew => {
                "AND type NOT IN ('Requested', 'Sent') AND (type <> 'Connected' OR version > 1)"
            }
            Self::Attributable => "AND type NOT IN ('Sent', 'Succeeded')",
            Self::ConnectionChanges => "AND status IS NOT NULL AND type <> 'Requested'",
            Self::Outcomes => "AND type IN ('Succeeded', 'Failed', 'Uncertain', 'Revoked')",
            Self::EndsOfDoubt => "AND prior_status = 'uncertain'",
        }
    }

    /// Decides what the condition leaves open.
    fn contains(self, row: &Common) -> bool {
        match self {
            Self::WithoutRoutine | Self::WithoutRoutineOrNew => !row.is_routine_success(),
            Self::ConnectionChanges => {
                row.prior.is_some() || row.kind == "Erased" || row.describes_connection()
            }
            Self::All | Self::WithoutSends | Self::Attributable | Self::Outcomes | Self::EndsOfDoubt => true,
        }
    }
}

impl EventFilter<'_> {
    pub fn within(Span { after, through }: Span, set: EventSet) -> Self {
        Self { after, through: Some(through), set, ..Self::default() }
    }

    fn page(&self, query: Sql, order: Order, limit: u32) -> Sql {
        query
            .and("position > ?", Some(self.after))
            .and("position <= ?", self.through)
            .and("tenant = ?", self.tenant)
            .push(self.set.condition())
            .and("type = ?", self.kind)
            .and("stream = ?", self.stream)
            .and("at_ms >= ?", self.since)
            .and("at_ms < ?", self.until)
            .push(match order {
                Order::OldestFirst => "ORDER BY position LIMIT ?",
                Order::NewestFirst => "ORDER BY position DESC LIMIT ?",
            })
            .bind(limit)
    }
}

impl Ledger {
    /// The first `limit` events that pass the filter, oldest first.
    pub async fn find_events(
        &self,
        filter: EventFilter<'_>,
        limit: u32,
    ) -> Result<Vec<Recorded>, StoreError> {
        let read = |row: &Row, _: Common| row.get(0).map(Some);
        self.read_filtered(select(&[Recorded::COLUMNS]), filter, Order::OldestFirst, limit, read).await
    }

    /// The place and time of the newest event that passes the filter. Its body need not be readable.
    pub async fn newest_event(
        &self,
        filter: EventFilter<'_>,
    ) -> Result<Option<(Cursor, Timestamp)>, StoreError> {
        let read = |row: &Row, _: Common| {
            Ok(Some((Cursor { position: row.get(0)?, event_id: row.get(4)? }, row.get(5)?)))
        };
        Ok(self.read_filtered(select(&["id, at_ms"]), filter, Order::NewestFirst, 1, read).await?.pop())
    }

    /// Reads pages of rows until `read` has kept `limit` of them, or there are no more.
    pub(super) async fn read_filtered<T>(
        &self,
        query: Sql,
        mut filter: EventFilter<'_>,
        order: Order,
        limit: u32,
        read: impl Fn(&Row, Common) -> Result<Option<T>, StoreError>,
    ) -> Result<Vec<T>, StoreError> {
        let (mut kept, mut page_length) = (Vec::new(), limit);
        while kept.len() < limit as usize {
            let page = self.store().fetch(filter.page(query.clone(), order, page_length)).await?;
            for row in &page {
                // Text that is damaged must not stop a reader that has no use for its row (G9).
                let (position, text) = (row.get(0)?, |column| row.get(column).unwrap_or_default());
                let common =
                    Common { position, kind: text(1), prior: row.get(2).unwrap_or_default(), body: text(3) };
                match order {
                    Order::OldestFirst => filter.after = position,
                    Order::NewestFirst => filter.through = Some(Position(position.0 - 1)),
                }
                if kept.len() < limit as usize && filter.set.contains(&common) {
                    kept.extend(read(row, common)?);
                }
            }
            if page.len() < page_length as usize {
                break;
            }
            page_length = page_length.saturating_mul(PAGE_GROWTH).min(limit.max(LONGEST_PAGE));
        }
        Ok(kept)
    }
}
