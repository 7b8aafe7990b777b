//! Events made readable. Each carries its own standing, so a page costs the same anywhere in a history.

use std::collections::{BTreeSet, HashMap};

use ledger::{Event, Ledger, Recorded, StoreError, Version};
use uuid::Uuid;

use super::{
    describe,
    exchange::{Exchange, concluded},
};

pub struct Entry {
    pub recorded: Recorded,
    /// What happened, in plain words.
    pub summary: String,
    pub exchange: Option<Exchange>,
}

/// Events by stream and version.
type Known<'a> = HashMap<(Uuid, Version), &'a Recorded>;

/// The entries for these events, which may be of any streams. There may be a few thousand at most.
pub async fn timeline(ledger: &Ledger, events: Vec<Recorded>) -> Result<Vec<Entry>, StoreError> {
    let place = |recorded: &Recorded| (recorded.stream, recorded.version);
    let mut known: Known = events.iter().map(|recorded| (place(recorded), recorded)).collect();
    let missing: BTreeSet<_> =
        events.iter().filter_map(beginning).flatten().filter(|place| !known.contains_key(place)).collect();
    let earlier = ledger.events_at(missing).await?;
    known.extend(earlier.iter().map(|recorded| (place(recorded), recorded)));

    let exchanges: Vec<_> = events.iter().map(|recorded| exchange(recorded, &known)).collect();
    let entry = |(recorded, exchange): (Recorded, _)| Entry {
        summary: describe::event(&recorded.event, recorded.need(), exchange),
        recorded,
        exchange,
    };
    Ok(events.into_iter().zip(exchanges).map(entry).collect())
}

/// Where the `Requested` and the `Sent` of the event's attempt are. They are always committed together.
fn beginning(recorded: &Recorded) -> Option<[(Uuid, Version); 2]> {
    let is_send = matches!(recorded.event, Event::Sent { .. });
    let sent = concluded(&recorded.event).or(is_send.then_some(recorded.version))?;
    Some([Version(sent.0 - 1), sent].map(|version| (recorded.stream, version)))
}

fn exchange(recorded: &Recorded, known: &Known) -> Option<Exchange> {
    let [requested, sent] = beginning(recorded)?.map(|place| known.get(&place));
    let (requested, sent) = (requested?, sent?);
    let (&Event::Requested { by, .. }, &Event::Sent { node, .. }) = (&requested.event, &sent.event) else {
        return None;
    };
    let took_ms = concluded(&recorded.event).map(|_| recorded.at.since(sent.at).as_millis() as i64);
    Some(Exchange { asked_by: by, node, took_ms })
}
