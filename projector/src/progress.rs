use ledger::{Ledger, Position, Sql, StoreError, Timestamp};
use serde::Serialize;
use utoipa::ToSchema;

use crate::ProjectionName;

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Progress {
    pub name: ProjectionName,
    pub position: Position,
    /// The ledger's newest position.
    pub head: Position,
    /// The age of the oldest event that it has not taken in.
    pub lag_seconds: f64,
    /// The position that a rebuild has reached. Null unless one is under way.
    pub rebuilding: Option<Position>,
}

impl Progress {
    pub(crate) async fn read(ledger: &Ledger, names: &[ProjectionName]) -> Result<Vec<Self>, StoreError> {
        let sql = Sql::new(
            "SELECT c.name, c.position, (SELECT position FROM head),
                 (SELECT at_ms FROM events WHERE position = c.position + 1),
                 CASE WHEN r.edition > c.edition THEN r.position WHEN c.position < c.repeat_through THEN c.position END
             FROM checkpoints c LEFT JOIN checkpoints r ON r.name = c.name || '/rebuild' ORDER BY c.name",
        );
        let mut all = Vec::new();
        for row in ledger.database().fetch(sql).await? {
            let Some(name) = row.parse(0).ok().filter(|name| names.contains(name)) else { continue };
            let oldest = row.get::<Option<i64>>(3)?.map(Timestamp::from_ms);
            all.push(Self {
                name,
                position: Position(row.get(1)?),
                head: Position(row.get(2)?),
                lag_seconds: oldest.map_or(0.0, |at| ledger.now().since(at).as_secs_f64()),
                rebuilding: row.get::<Option<i64>>(4)?.map(Position),
            });
        }
        Ok(all)
    }
}
