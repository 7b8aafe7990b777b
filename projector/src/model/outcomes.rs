//! How refreshes ended, counted by tenant, provider and time.
//!
//! Each period has a ring of slots, in which a new bucket takes the place of the oldest. So nothing needs pruning,
//! and a chart costs the same however long the ledger is.

use std::{cmp::Ordering, iter::Sum, ops::Add};

use ledger::{ProviderName, RefreshOutcome, RefreshResult, Tenant, Timestamp, words};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const MINUTE_MS: i64 = 60_000;

words!(
    #[derive(Default)]
    Period {
        #[default]
        Hour = "hour",
        Day = "day",
        Month = "month",
    }
);

impl Period {
    pub(crate) const ALL: [Self; 3] = [Self::Hour, Self::Day, Self::Month];

    /// How many buckets it has, and how many milliseconds each covers.
    fn shape(self) -> (i64, i64) {
        match self {
            Self::Hour => (60, MINUTE_MS),
            Self::Day => (48, 30 * MINUTE_MS),
            Self::Month => (30, 24 * 60 * MINUTE_MS),
        }
    }

    /// The slot and the start of the bucket that a time falls in.
    pub(crate) fn place(self, ms: i64) -> (i64, i64) {
        let (slots, width_ms) = self.shape();
        (ms / width_ms % slots, ms - ms % width_ms)
    }

    /// When each bucket starts, up to the one that holds `now`.
    pub(crate) fn starts(self, now: Timestamp) -> impl Iterator<Item = Timestamp> {
        let ((slots, width_ms), (_, newest_ms)) = (self.shape(), self.place(now.ms()));
        (0..slots).rev().map(move |age| Timestamp::from_ms(newest_ms - age * width_ms))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub succeeded: i64,
    pub failed: i64,
    pub uncertain: i64,
    /// The provider ended the grant. A logout is no refresh, and is not counted.
    pub revoked: i64,
}

impl Counts {
    pub fn total(&self) -> i64 {
        self.succeeded + self.failed + self.uncertain + self.revoked
    }
}

impl Add for Counts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            succeeded: self.succeeded + other.succeeded,
            failed: self.failed + other.failed,
            uncertain: self.uncertain + other.uncertain,
            revoked: self.revoked + other.revoked,
        }
    }
}

impl Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), Add::add)
    }
}

impl From<RefreshResult> for Counts {
    fn from(result: RefreshResult) -> Self {
        let none = Self::default();
        match result {
            RefreshResult::Succeeded { .. } => Self { succeeded: 1, ..none },
            RefreshResult::Failed => Self { failed: 1, ..none },
            RefreshResult::Uncertain => Self { uncertain: 1, ..none },
            RefreshResult::Revoked => Self { revoked: 1, ..none },
        }
    }
}

/// Whose refreshes are counted.
pub(crate) type Source<'a> = (&'a Tenant, &'a ProviderName);

/// A source, a period's name, and a place in that period's ring.
pub(crate) type Slot<'a> = (Source<'a>, &'static str, i64);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Bucket {
    pub start_ms: i64,
    pub counts: Counts,
}

impl Bucket {
    /// Merges as the store does with a stored row, which one statement may touch only once.
    pub fn take(&mut self, other: Self) {
        match other.start_ms.cmp(&self.start_ms) {
            Ordering::Greater => *self = other,
            Ordering::Equal => self.counts = self.counts + other.counts,
            Ordering::Less => {}
        }
    }
}

// What a provider has done with a tenant's refresh tokens, since the ledger began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct TrackRecord {
    pub refreshes: i64,
    /// Those that brought a new refresh token.
    pub rotations: i64,
    /// Resends of a token in doubt that brought tokens.
    pub resends_recovered: i64,
    /// Those that found the grant dead.
    pub resends_lost: i64,
}

impl TrackRecord {
    pub(crate) fn count(&mut self, outcome: &RefreshOutcome) {
        match outcome.result {
            RefreshResult::Succeeded { rotated } => {
                self.refreshes += 1;
                self.rotations += i64::from(rotated);
                self.resends_recovered += i64::from(outcome.ends_resend);
            }
            RefreshResult::Revoked => self.resends_lost += i64::from(outcome.ends_resend),
            RefreshResult::Failed | RefreshResult::Uncertain => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_buckets_of_a_period_end_with_now_and_share_no_slot() {
        let now = "2027-03-01T10:47:13Z".parse().unwrap();
        for (period, newest) in Period::ALL.into_iter().zip(["10:47", "10:30", "00:00"]) {
            let starts: Vec<_> = period.starts(now).collect();
            let slots: BTreeSet<_> = starts.iter().map(|start| period.place(start.ms()).0).collect();
            assert_eq!(slots.len(), starts.len());
            assert_eq!(starts.last().unwrap().to_string(), format!("2027-03-01T{newest}:00.000Z"));
        }
    }

    #[test]
    fn a_slot_counts_only_its_newest_bucket() {
        let bucket = |start_ms, failed| Bucket { start_ms, counts: Counts { failed, ..Counts::default() } };
        let mut slot = Bucket::default();
        for next in [bucket(1, 100), bucket(2, 3), bucket(1, 100), bucket(2, 4)] {
            slot.take(next);
        }
        assert_eq!(slot, bucket(2, 7));
    }
}
