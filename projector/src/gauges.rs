//! The metrics that describe the whole ledger. They are read from the database, so every node reports the same.

use std::time::Duration;

use ledger::{Ledger, Sql, StoreError};
use metrics::{Gauge, Label, gauge};
use tokio::time::{Instant, sleep};

use crate::{Progress, ProjectionName};

const INTERVAL: Duration = Duration::from_secs(1);
/// However many rows there are to count, counting takes no more than one part in this of the time.
const REST_FACTOR: u32 = 200;

/// A gauge whose query gives its labels and then its value.
struct Census {
    name: &'static str,
    labels: &'static [&'static str],
    query: &'static str,
}

const CENSUSES: [Census; 4] = [
    Census {
        name: "token_ledger_connections_held",
        labels: &["provider"],
        query: "SELECT provider, count(*) FROM token_view
                WHERE edition = (SELECT edition FROM checkpoints WHERE name = 'view') AND status = 'uncertain'
                GROUP BY provider",
    },
    Census {
        name: "token_ledger_incidents_unresolved",
        labels: &["kind", "severity", "status"],
        query: "SELECT kind, severity, status, count(*) FROM incidents
                WHERE edition = (SELECT edition FROM checkpoints WHERE name = 'incidents') AND status <> 'resolved'
                GROUP BY kind, severity, status",
    },
    Census {
        name: "token_ledger_breaker_open",
        labels: &["provider"],
        query: "SELECT provider, max(is_down) FROM provider_health
                WHERE edition = (SELECT edition FROM checkpoints WHERE name = 'incidents') GROUP BY provider",
    },
    Census {
        name: "token_ledger_alerts_pending",
        labels: &["owner"],
        query: "SELECT recipient, count(*) FROM alerts GROUP BY recipient",
    },
];

pub(crate) async fn keep_current(ledger: Ledger, names: Vec<ProjectionName>) {
    let mut shown = Vec::new();
    loop {
        let started = Instant::now();
        match measure(&ledger, &names).await {
            Ok(readings) => show(&mut shown, readings),
            Err(error) => tracing::debug!(%error, "cannot update the gauges"),
        }
        sleep((started.elapsed() * REST_FACTOR).clamp(INTERVAL, INTERVAL * 15)).await;
    }
}

#[derive(PartialEq)]
struct Series(&'static str, Vec<Label>);

impl Series {
    fn gauge(&self) -> Gauge {
        gauge!(self.0, self.1.clone())
    }
}

async fn measure(ledger: &Ledger, names: &[ProjectionName]) -> Result<Vec<(Series, f64)>, StoreError> {
    let mut readings = Vec::new();
    for Progress { name, position, head, lag_seconds, .. } in Progress::read(ledger, names).await? {
        let series = |metric| Series(metric, vec![Label::new("projection", name.as_str())]);
        readings.push((series("token_ledger_projection_lag_events"), (head.0 - position.0) as f64));
        readings.push((series("token_ledger_projection_lag_seconds"), lag_seconds));
    }
    for Census { name, labels, query } in CENSUSES {
        for row in ledger.database().fetch(Sql::new(query)).await? {
            let label =
                |(column, key): (usize, &&'static str)| Ok(Label::new(*key, row.get::<String>(column)?));
            let values = labels.iter().enumerate().map(label).collect::<Result<_, StoreError>>()?;
            readings.push((Series(name, values), row.get::<i64>(labels.len())? as f64));
        }
    }
    Ok(readings)
}

/// A series whose rows are gone drops to zero, or it would keep its last value for good.
fn show(shown: &mut Vec<Series>, readings: Vec<(Series, f64)>) {
    for gone in shown.drain(..).filter(|old| readings.iter().all(|(series, _)| series != old)) {
        gone.gauge().set(0);
    }
    for (series, value) in readings {
        series.gauge().set(value);
        shown.push(series);
    }
}
