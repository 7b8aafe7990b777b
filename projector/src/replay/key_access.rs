//! Who could have read a token at a time whose deliveries may have gone unrecorded.

use std::{collections::BTreeMap, time::Duration};

use ledger::{Actor, DeliveryGap, Event, Ledger, Recorded, Role, StoreError, Tenant, Timestamp};

use crate::store;

/// A request that began before a token was replaced, or a key removed, can be answered this much later.
const REQUEST_TIME: Duration = Duration::from_secs(10);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

/// Whether the database takes no writes now. Another node may have met that while this one had nothing to write.
pub(super) async fn records_may_be_pending(ledger: &Ledger) -> bool {
    let probe = tokio::time::timeout(PROBE_TIMEOUT, store::try_writing(ledger));
    ledger.writes_fail() || !matches!(probe.await, Ok(Ok(())))
}

/// A span of time, which may not have ended yet.
#[derive(Clone, Copy)]
pub(super) struct Period {
    pub since: Timestamp,
    pub until: Option<Timestamp>,
}

impl Period {
    pub fn end_by(&mut self, end: Timestamp) {
        self.until = Some(self.until.map_or(end, |until| until.min(end)));
    }

    /// The part of the gap that falls in this period.
    fn part_of(self, gap: DeliveryGap) -> Option<DeliveryGap> {
        let since = self.since.max(gap.since);
        let until = self.until.map_or(gap.until, |until| gap.until.min(until + REQUEST_TIME));
        (since <= until).then_some(DeliveryGap { since, until })
    }
}

/// The ledger's gaps, and when each key could read one tenant's tokens.
#[derive(Default)]
pub(super) struct KeyAccess {
    gaps: Vec<DeliveryGap>,
    keys: Vec<(Actor, Period)>,
}

impl KeyAccess {
    pub async fn read(ledger: &Ledger, tenant: &Tenant) -> Result<Self, StoreError> {
        let gaps = ledger.delivery_gaps().await?;
        if gaps.is_empty() {
            return Ok(Self::default());
        }
        Ok(Self { gaps, keys: readers(&ledger.key_events(tenant).await?) })
    }

    /// The gaps that fall in the period in which a token was served.
    pub fn gaps_in(&self, served: Period) -> impl Iterator<Item = DeliveryGap> {
        self.gaps.iter().copied().filter(move |gap| served.part_of(*gap).is_some())
    }

    /// Each key that could have read that token unrecorded, and from when.
    pub fn readers_in(&self, served: Period) -> impl Iterator<Item = (Actor, Timestamp)> {
        self.gaps.iter().filter_map(move |gap| served.part_of(*gap)).flat_map(|exposed| {
            self.keys.iter().filter_map(move |(key, worked)| Some((*key, worked.part_of(exposed)?.since)))
        })
    }
}

/// The server's own admin key reaches every tenant at all times, and an auditor's key reaches no token.
fn readers(events: &[Recorded]) -> Vec<(Actor, Period)> {
    let mut keys = BTreeMap::new();
    for Recorded { stream, at, event, .. } in events {
        match *event {
            Event::KeyCreated { role, expires_at, .. } if role != Role::Auditor => {
                keys.insert(*stream, Period { since: *at, until: expires_at });
            }
            Event::KeyRemoved { .. } => keys.get_mut(stream).into_iter().for_each(|key| key.end_by(*at)),
            _ => {}
        }
    }
    let admin = (Actor::Admin, Period { since: Timestamp::default(), until: None });
    keys.into_iter().map(|(id, worked)| (Actor::Key(id.into()), worked)).chain([admin]).collect()
}

#[cfg(test)]
mod tests {
    use ledger::KeyId;

    use super::*;

    fn minute(minute: i64) -> Timestamp {
        Timestamp::from_ms(minute * 60_000)
    }

    fn period(since: i64, until: Option<i64>) -> Period {
        Period { since: minute(since), until: until.map(minute) }
    }

    #[test]
    fn a_key_is_named_only_if_it_worked_while_the_token_was_served_inside_a_gap() {
        let [removed_before, removed_during, made_during, made_after] =
            [(); 4].map(|()| Actor::Key(KeyId::generate()));
        let access = KeyAccess {
            gaps: vec![DeliveryGap { since: minute(10), until: minute(20) }],
            keys: vec![
                (removed_before, period(0, Some(9))),
                (removed_during, period(0, Some(12))),
                (made_during, period(15, None)),
                (made_after, period(21, None)),
            ],
        };
        let readers = |since, until| access.readers_in(period(since, until)).collect::<Vec<_>>();

        assert_eq!(readers(0, None), [(removed_during, minute(10)), (made_during, minute(15))]);
        assert_eq!(readers(16, None), [(made_during, minute(16))]);
        // A request in hand at the token's end can still be answered with it.
        assert_eq!(readers(0, Some(10)), [(removed_during, minute(10))]);
        assert_eq!(readers(0, Some(9)), []);
        assert_eq!(readers(21, None), []);
    }
}
