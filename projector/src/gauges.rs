//! The metrics that describe the whole ledger. They are read from the database, so every node reports the same.

use std::time::Duration;

use ledger::{Ledger, StoreError};
use metrics::{Label, gauge};
use tokio::time::{Instant, sleep};

use crate::{
    model::projection::{Progress, ProjectionName},
    store::{counts, cursors},
};

const INTERVAL: Duration = Duration::from_secs(1);
/// However many rows there are to count, counting takes no more than one part in this of the time.
const PAUSE_FACTOR: u32 = 200;

pub(crate) async fn keep_current(ledger: Ledger, names: Vec<ProjectionName>) {
    let mut shown = Vec::new();
    loop {
        let started = Instant::now();
        match measure(&ledger, &names).await {
            Ok(readings) => show(&mut shown, readings),
            Err(error) => tracing::debug!(%error, "cannot update the gauges"),
        }
        sleep((started.elapsed() * PAUSE_FACTOR).clamp(INTERVAL, INTERVAL * 15)).await;
    }
}

/// A metric's name and labels.
type Series = (&'static str, Vec<Label>);

async fn measure(ledger: &Ledger, names: &[ProjectionName]) -> Result<Vec<(Series, f64)>, StoreError> {
    let mut readings = Vec::new();
    for Progress { name, position, head, lag_seconds, .. } in cursors::progress(ledger, names).await? {
        let series = |metric| (metric, vec![Label::new("projection", name.as_str())]);
        readings.push((series("token_ledger_projection_lag_events"), (head.0 - position.0) as f64));
        readings.push((series("token_ledger_projection_lag_seconds"), lag_seconds));
    }
    for gauge in counts::GAUGES {
        let series = gauge.read(ledger).await?.into_iter();
        readings.extend(series.map(|(labels, count)| ((gauge.name, labels), count as f64)));
    }
    Ok(readings)
}

/// A series whose rows are gone drops to zero, or it would keep its last value for good.
fn show(shown: &mut Vec<Series>, readings: Vec<(Series, f64)>) {
    for (name, labels) in shown.drain(..).filter(|old| readings.iter().all(|(series, _)| series != old)) {
        gauge!(name, labels).set(0);
    }
    for ((name, labels), value) in readings {
        gauge!(name, labels.clone()).set(value);
        shown.push((name, labels));
    }
}
