//! The rows of `streams`, each checked against its seal and against the fold of its events.
//!
//! This takes the events on trust. What it finds counts only once the walk has passed them.

use std::{collections::VecDeque, sync::Arc};

use uuid::Uuid;

use super::{
    checkpoint::Checkpoints,
    fault::{Fault, Problem},
};
use crate::{
    Aggregate, ApiKey, Connection, Continuity, Database, Keyring, Position, ProviderHealth, Row, Sql,
    StoreError, Version, crypto::sealed_row::SealedRow, crypto::sealed_row::any_kind,
    model::delivery_gaps::DeliveryGaps, model::json::to_json, model::need::read_body,
};

const MAX_FAULTS: usize = 20;

/// Returns the number of rows, and the faults with the lowest positions.
pub(super) async fn check(
    database: Database,
    keyring: Arc<Keyring>,
    head: Position,
) -> Result<(u64, Vec<Fault>), StoreError> {
    let mut pass = Pass { head, faults: Vec::new() };
    let (mut count, mut after, mut has_bad_id) = (0, None, false);
    loop {
        let rows = database.fetch(any_kind().and("id > ?", after).push("ORDER BY id LIMIT 500")).await?;
        has_bad_id |= rows.iter().any(|row| row.get::<Uuid>(0).is_err());
        let rows: Vec<_> = rows.iter().filter_map(|row| SealedRow::new(row).ok()).collect();
        if rows.iter().any(|row| keyring.is_behind(row.sealed)) {
            keyring.reload(&database).await?;
        }
        // Read after the rows, so they reach at least as far. After the last row come all that are left.
        let last = rows.last().map(|row| row.id);
        let mut events = Events::between(&database, after, last);
        for row in &rows {
            pass.report_missing_rows(&mut events, Some(row.id)).await?;
            let fault = pass.check_row(row, &mut events, &keyring).await?;
            pass.report(fault.map(|(problem, position)| problem.in_stream(row.id, position)));
        }
        if last.is_none() {
            pass.report_missing_rows(&mut events, None).await?;
            pass.report(has_bad_id.then(|| Problem::RowAltered.at(head.next())));
            return Ok((count, pass.faults));
        }
        (count, after) = (count + rows.len() as u64, last);
    }
}

/// An event past the head was appended after the check began, so a row may or may not show it yet.
struct Pass {
    head: Position,
    faults: Vec<Fault>,
}

impl Pass {
    async fn report_missing_rows(
        &mut self,
        events: &mut Events<'_>,
        before: Option<Uuid>,
    ) -> Result<(), StoreError> {
        while let Some(event) = events.next_if(|stream| before.is_none_or(|before| stream < before)).await? {
            let is_first = event.version == Version(1) && event.position <= self.head;
            self.report(is_first.then(|| Problem::RowMissing.in_stream(event.stream, event.position)));
        }
        Ok(())
    }

    async fn check_row(
        &self,
        row: &SealedRow<'_>,
        events: &mut Events<'_>,
        keyring: &Keyring,
    ) -> Result<Option<(Problem, Position)>, StoreError> {
        let mut state = blank_state(row.kind);
        let (mut newest, mut first_unapplied) = (None, None);
        while let Some(event) = events.next_if(|stream| stream == row.id).await? {
            if event.version <= row.version {
                state.as_mut().map(|state| state.fold(&event)).transpose()?;
                newest = Some(event);
            } else if event.position <= self.head {
                first_unapplied = first_unapplied.or(Some(event.position));
            }
        }
        let position = newest.as_ref().map_or(self.head.next(), |event| event.position);
        if row.unseal(keyring).is_none() {
            return Ok(Some((Problem::RowAltered, position)));
        }
        let unknown = || StoreError::Setup(format!("stream {} was written by a newer token-ledger", row.id));
        let state = state.ok_or_else(unknown)?;
        Ok(match (newest.filter(|event| event.version == row.version), first_unapplied) {
            (None, _) => Some((Problem::RowAhead, self.head.next())),
            (_, Some(unapplied)) => Some((Problem::RowBehind, unapplied)),
            (Some(newest), None) => {
                let agrees = newest.row.get::<&[u8]>(5)? == row.mac && state.is_in(row.snapshot);
                (!agrees).then_some((Problem::RowDiffers, position))
            }
        })
    }

    fn report(&mut self, fault: Option<Fault>) {
        if let Some(fault) = fault {
            self.faults.insert(self.faults.partition_point(|other| other.position <= fault.position), fault);
            self.faults.truncate(MAX_FAULTS);
        }
    }
}

fn blank_state(kind: &str) -> Option<Box<dyn State>> {
    Some(match kind {
        Connection::KIND => Box::<Connection>::default(),
        ApiKey::KIND => Box::<ApiKey>::default(),
        ProviderHealth::KIND => Box::<ProviderHealth>::default(),
        Continuity::KIND => Box::<Continuity>::default(),
        DeliveryGaps::KIND => Box::<DeliveryGaps>::default(),
        Checkpoints::KIND => Box::<Checkpoints>::default(),
        _ => return None,
    })
}

/// An [`Aggregate`] of any kind.
trait State: Send {
    fn fold(&mut self, event: &StreamEvent) -> Result<(), StoreError>;
    fn is_in(&self, snapshot: &str) -> bool;
}

impl<A: Aggregate> State for A {
    fn fold(&mut self, StreamEvent { position, version, row, .. }: &StreamEvent) -> Result<(), StoreError> {
        let (event, assessment) = read_body(row.get(4)?)
            .map_err(|_| StoreError::Damaged(format!("event {position} cannot be read")))?;
        self.apply(&event, *version, row.get(3)?);
        if let Some(assessment) = assessment {
            self.set_need(assessment.need);
        }
        Ok(())
    }

    /// An older release's snapshot is read and written again first, which fills in the fields that it lacks.
    fn is_in(&self, snapshot: &str) -> bool {
        let folded = to_json(self);
        folded == snapshot
            || serde_json::from_str::<A>(snapshot).is_ok_and(|stored| to_json(&stored) == folded)
    }
}

struct StreamEvent {
    position: Position,
    stream: Uuid,
    version: Version,
    row: Row,
}

impl StreamEvent {
    const SELECT: &'static str = "SELECT position, stream, version, at_ms, body, mac FROM events";

    fn new(row: Row) -> Result<Self, StoreError> {
        let (position, stream, version) = row.get(0)?;
        Ok(Self { position, stream, version, row })
    }
}

/// The events of a range of streams, by stream and version.
struct Events<'a> {
    database: &'a Database,
    page: VecDeque<StreamEvent>,
    /// `None` once the last page has been read.
    after: Option<(Uuid, Version)>,
    through: Uuid,
}

impl<'a> Events<'a> {
    const PAGE: usize = 1000;

    fn between(database: &'a Database, after: Option<Uuid>, through: Option<Uuid>) -> Self {
        let after = after.map_or((Uuid::nil(), Version(0)), |stream| (stream, Version(i64::MAX)));
        Self { database, page: VecDeque::new(), after: Some(after), through: through.unwrap_or(Uuid::max()) }
    }

    async fn next_if(&mut self, is_wanted: impl Fn(Uuid) -> bool) -> Result<Option<StreamEvent>, StoreError> {
        if let Some((stream, version)) = self.after.filter(|_| self.page.is_empty()) {
            let page = Sql::new(StreamEvent::SELECT)
                .push("WHERE (stream, version) > (?, ?) AND stream <= ? ORDER BY stream, version LIMIT ?");
            let page = page.bind(stream).bind(version).bind(self.through).bind(Self::PAGE as i64);
            let rows = self.database.fetch(page).await?;
            self.page = rows.into_iter().map(StreamEvent::new).collect::<Result<_, _>>()?;
            self.after = self.page.get(Self::PAGE - 1).map(|last| (last.stream, last.version));
        }
        Ok(self.page.pop_front_if(|event| is_wanted(event.stream)))
    }
}
