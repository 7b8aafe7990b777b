//! A stretch of a connection's history, newest first and divided into days.

use std::collections::BTreeMap;

use ledger::{Connection, Event, Generation, Ledger, Record, Recorded, StoreError, Version};
use projector::replay::{self, Entry};

use super::frame::date_and_time;

const EVENTS_PER_PAGE: i64 = 50;

pub(super) struct Timeline {
    entries: Vec<Entry>,
    pub notes: BTreeMap<Version, String>,
    /// The versions that the neighbouring pages end with.
    pub older: Option<i64>,
    pub newer: Option<i64>,
}

impl Timeline {
    pub async fn read(
        ledger: &Ledger,
        record: &Record<Connection>,
        through: Option<Version>,
    ) -> Result<Self, StoreError> {
        let through = through.unwrap_or(record.version).0.min(record.version.0).max(1);
        let after = (through - EVENTS_PER_PAGE).max(0);
        let events = ledger.history(record.id.into(), Version(after), (through - after) as u32).await?;
        let mut entries = replay::timeline(ledger, events).await?;
        entries.reverse();
        let newer = (through < record.version.0).then_some(through + EVENTS_PER_PAGE);
        Ok(Self {
            entries,
            notes: record.secrets.details.notes.clone(),
            older: (after > 0).then_some(after),
            newer,
        })
    }

    pub fn days(&self) -> impl Iterator<Item = (String, &[Entry])> {
        let date = |entry: &Entry| date_and_time(entry.recorded.at).0;
        self.entries.chunk_by(move |one, next| date(one) == date(next)).map(move |day| (date(&day[0]), day))
    }
}

/// The generation that an event began, if it began one.
pub(super) fn new_generation(Recorded { event, standing, .. }: &Recorded) -> Option<Generation> {
    let is_new =
        matches!(event, Event::Connected { .. } | Event::Succeeded { .. } | Event::SpareTaken { .. });
    standing.filter(|_| is_new).map(|standing| standing.generation)
}

/// A class of the style sheet. Outcomes have the colours that they have in the chart.
pub(super) fn tone(event: &Event) -> &'static str {
    match event {
        Event::Requested { .. }
        | Event::Sent { .. }
        | Event::Delivered { .. }
        | Event::LateDelivery { .. }
        | Event::RevocationSent { .. } => "routine",
        Event::Connected { .. } | Event::Succeeded { .. } => "succeeded",
        Event::Failed { .. } => "failed",
        Event::Uncertain { .. } | Event::Doubted { .. } | Event::ExpiryNeared { .. } => "uncertain",
        Event::ReplayDetected { .. } | Event::Revoked { .. } | Event::Erased { .. } => "revoked",
        _ => "notable",
    }
}
