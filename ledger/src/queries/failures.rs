//! Recent failed refreshes, by which one node learns what the others have met.

use crate::{Ledger, Recorded, Status, StoreError, Timestamp};

const RECENT_EVENTS: i64 = 2000;
const MOST_FAILURES: i64 = 16;

impl Ledger {
    /// The newest few events of one type that ended a refresh after `from`. They may include this node's own, and
    /// a ledger that has only one node gives none.
    pub async fn failures_on_other_nodes(
        &self,
        kind: &'static str,
        from: Timestamp,
    ) -> Result<Vec<Recorded>, StoreError> {
        if !self.store().is_shared() {
            return Ok(Vec::new());
        }
        let head = *self.head().borrow();
        let recent = self.events(|sql| {
            sql.push(
                "position > ? AND at_ms > ? AND type = ? AND prior_status = ? ORDER BY position DESC LIMIT ?",
            )
            .bind(head.0 - RECENT_EVENTS)
            .bind(from)
            .bind(kind)
            .bind(Status::Refreshing.as_str())
            .bind(MOST_FAILURES)
        });
        recent.await
    }
}
