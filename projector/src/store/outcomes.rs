//! The tables `refresh_outcomes` and `track_records`.

use std::collections::BTreeMap;

use ledger::{Ledger, ProviderName, Sql, StoreError, Tenant, Timestamp};

use super::database::{Writes, database};
use crate::model::outcomes::{Bucket, Counts, Period, Slot, Source, TrackRecord};

/// Each bucket is added to its slot's, or replaces an older one.
pub(crate) fn add_buckets(epoch: i64, slots: BTreeMap<Slot, Bucket>) -> Writes {
    let rows = slots.into_iter().map(|(((tenant, provider), period, slot), Bucket { start_ms, counts })| {
        [
            epoch.into(),
            tenant.as_str().into(),
            period.into(),
            provider.as_str().into(),
            slot.into(),
            start_ms.into(),
            counts.succeeded.into(),
            counts.failed.into(),
            counts.uncertain.into(),
            counts.revoked.into(),
        ]
    });
    Writes::of_rows("INSERT INTO refresh_outcomes AS o", rows,
        "ON CONFLICT (edition, tenant, period, provider, slot) DO UPDATE SET start_ms = excluded.start_ms,
             succeeded = excluded.succeeded + CASE o.start_ms WHEN excluded.start_ms THEN o.succeeded ELSE 0 END,
             failed = excluded.failed + CASE o.start_ms WHEN excluded.start_ms THEN o.failed ELSE 0 END,
             uncertain = excluded.uncertain + CASE o.start_ms WHEN excluded.start_ms THEN o.uncertain ELSE 0 END,
             revoked = excluded.revoked + CASE o.start_ms WHEN excluded.start_ms THEN o.revoked ELSE 0 END
         WHERE o.start_ms <= excluded.start_ms",
    )
}

pub(crate) fn add_track_records(epoch: i64, records: BTreeMap<Source, TrackRecord>) -> Writes {
    let rows = records.into_iter().map(|((tenant, provider), record)| {
        [
            epoch.into(),
            tenant.as_str().into(),
            provider.as_str().into(),
            record.refreshes.into(),
            record.rotations.into(),
            record.resends_recovered.into(),
            record.resends_lost.into(),
        ]
    });
    Writes::of_rows(
        "INSERT INTO track_records AS t",
        rows,
        "ON CONFLICT (edition, tenant, provider) DO UPDATE SET
             refreshes = t.refreshes + excluded.refreshes, rotations = t.rotations + excluded.rotations,
             recovered = t.recovered + excluded.recovered, lost = t.lost + excluded.lost",
    )
}

/// Each provider's counts, by the start of their bucket.
pub(crate) async fn buckets(
    ledger: &Ledger,
    tenant: &Tenant,
    period: Period,
) -> Result<BTreeMap<ProviderName, BTreeMap<Timestamp, Counts>>, StoreError> {
    let sql = Sql::new(
        "SELECT provider, start_ms, succeeded, failed, uncertain, revoked FROM refresh_outcomes
         WHERE edition = (SELECT edition FROM checkpoints WHERE name = 'outcomes') AND tenant = ? AND period = ?",
    );
    let mut by_provider = BTreeMap::<_, BTreeMap<_, _>>::new();
    for row in database(ledger).fetch(sql.bind(tenant.as_str()).bind(period.as_str())).await? {
        let counts = Counts {
            succeeded: row.get(2)?,
            failed: row.get(3)?,
            uncertain: row.get(4)?,
            revoked: row.get(5)?,
        };
        by_provider.entry(row.parse(0)?).or_default().insert(Timestamp::from_ms(row.get(1)?), counts);
    }
    Ok(by_provider)
}

pub(crate) async fn track_records(
    ledger: &Ledger,
    tenant: &Tenant,
) -> Result<BTreeMap<ProviderName, TrackRecord>, StoreError> {
    let sql = Sql::new(
        "SELECT provider, refreshes, rotations, recovered, lost FROM track_records
         WHERE edition = (SELECT edition FROM checkpoints WHERE name = 'outcomes') AND tenant = ?",
    );
    let mut records = BTreeMap::new();
    for row in database(ledger).fetch(sql.bind(tenant.as_str())).await? {
        let (refreshes, rotations) = (row.get(1)?, row.get(2)?);
        let (resends_recovered, resends_lost) = (row.get(3)?, row.get(4)?);
        records.insert(row.parse(0)?, TrackRecord { refreshes, rotations, resends_recovered, resends_lost });
    }
    Ok(records)
}
