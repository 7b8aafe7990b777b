//! The counts behind the gauges.

use ledger::{Ledger, Sql, StoreError};
use metrics::Label;

use super::database::database;

/// A gauge whose query gives its labels and then its value.
pub(crate) struct CountGauge {
    pub name: &'static str,
    labels: &'static [&'static str],
    query: &'static str,
}

pub(crate) const GAUGES: [CountGauge; 4] = [
    CountGauge {
        name: "token_ledger_connections_held",
        labels: &["provider"],
        query: "SELECT provider, count(*) FROM token_view
                WHERE edition = (SELECT edition FROM checkpoints WHERE name = 'view') AND status = 'uncertain'
                GROUP BY provider",
    },
    CountGauge {
        name: "token_ledger_incidents_unresolved",
        labels: &["kind", "severity", "status"],
        query: "SELECT kind, severity, status, count(*) FROM incidents
                WHERE edition = (SELECT edition FROM checkpoints WHERE name = 'incidents') AND status <> 'resolved'
                GROUP BY kind, severity, status",
    },
    CountGauge {
        name: "token_ledger_breaker_open",
        labels: &["provider"],
        query: "SELECT provider, max(is_down) FROM provider_health
                WHERE edition = (SELECT edition FROM checkpoints WHERE name = 'incidents') GROUP BY provider",
    },
    CountGauge {
        name: "token_ledger_alerts_pending",
        labels: &["owner"],
        query: "SELECT recipient, count(*) FROM alerts GROUP BY recipient",
    },
];

impl CountGauge {
    pub async fn read(&self, ledger: &Ledger) -> Result<Vec<(Vec<Label>, i64)>, StoreError> {
        let mut series = Vec::new();
        for row in database(ledger).fetch(Sql::new(self.query)).await? {
            let label =
                |(column, key): (usize, &&'static str)| Ok(Label::new(*key, row.get::<String>(column)?));
            let labels = self.labels.iter().enumerate().map(label).collect::<Result<_, StoreError>>()?;
            series.push((labels, row.get(self.labels.len())?));
        }
        Ok(series)
    }
}
