//! The tables `refresh_outcomes` and `track_records`.

use std::collections::BTreeMap;

use ledger::{EventSet, Ledger, ProviderName, Sql, StoreError, Tenant, Timestamp, values};

use super::{
    cursors,
    database::{Writes, database},
};
use crate::model::{
    outcomes::{Bucket, Counts, Period, Slot, Source, TrackRecord},
    projection::ProjectionName,
};

/// Each bucket is added to its slot's, or replaces an older one.
pub(crate) fn add_buckets(epoch: i64, slots: BTreeMap<Slot, Bucket>) -> Writes {
    let rows = slots.into_iter().map(|(((tenant, provider), period, slot), Bucket { start_ms, counts })| {
        let Counts { succeeded, failed, uncertain, revoked } = counts;
        values![epoch, tenant, period, provider, slot, start_ms, succeeded, failed, uncertain, revoked]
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
        let TrackRecord { refreshes, rotations, resends_recovered, resends_lost } = record;
        values![epoch, tenant, provider, refreshes, rotations, resends_recovered, resends_lost]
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
    for row in database(ledger).fetch(sql.bind(tenant).bind(period.as_str())).await? {
        let (succeeded, failed, uncertain, revoked) = row.get(2)?;
        let counts = Counts { succeeded, failed, uncertain, revoked };
        by_provider.entry(row.get(0)?).or_default().insert(row.get(1)?, counts);
    }
    Ok(by_provider)
}

pub(crate) async fn track_records(
    ledger: &Ledger,
    tenant: &Tenant,
) -> Result<BTreeMap<ProviderName, TrackRecord>, StoreError> {
    // Under load the counts are a second old, and only a resend is worth waiting for.
    cursors::catch_up(ledger, ProjectionName::Outcomes, EventSet::EndsOfDoubt).await?;
    let sql = Sql::new(
        "SELECT provider, refreshes, rotations, recovered, lost FROM track_records
         WHERE edition = (SELECT edition FROM checkpoints WHERE name = 'outcomes') AND tenant = ?",
    );
    let mut records = BTreeMap::new();
    for row in database(ledger).fetch(sql.bind(tenant)).await? {
        let (provider, refreshes, rotations, resends_recovered, resends_lost) = row.get(0)?;
        records.insert(provider, TrackRecord { refreshes, rotations, resends_recovered, resends_lost });
    }
    Ok(records)
}
