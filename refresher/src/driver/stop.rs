//! Stopping with nothing lost: every reply ends in the ledger, or else in the spool.

use std::time::Duration;

use super::Refresher;

/// What a database that is working still gets, once it is no longer waited for.
const LAST_TRY: Duration = Duration::from_secs(2);
const DELIVERIES_PATIENCE: Duration = Duration::from_secs(5);

impl Refresher {
    /// Starts nothing new, and returns when every attempt in flight has been answered and saved; or merely spooled,
    /// after [`Self::stop_waiting_for_the_database`]. Returns how many replies stay in the spool.
    pub async fn drain(&self) -> usize {
        self.stopping.cancel();
        self.attempts.close();
        if !self.attempts.is_empty() {
            tracing::info!(attempts = self.attempts.len(), "waiting for attempts in flight to be saved");
        }
        self.attempts.wait().await;
        // Their marker stands in for these, so a database that fails is not waited for.
        let is_recorded = tokio::select! {
            biased;
            recorded = tokio::time::timeout(DELIVERIES_PATIENCE, self.record_deliveries()) => matches!(recorded, Ok(Ok(()))),
            () = self.shutdown_deadline() => false,
        };
        if !is_recorded {
            tracing::warn!("stopping with deliveries unrecorded; the next start will say so in the ledger");
        }
        self.spool.unsaved()
    }

    /// What is spooled is then saved at the next start. A reply that is still to come, or only in memory, is
    /// waited for all the same.
    pub fn stop_waiting_for_the_database(&self) {
        self.out_of_time.cancel();
        tracing::warn!("shutdown_wait has passed; no longer waiting for the database");
    }

    /// Returns when a stop no longer waits for the database.
    pub(super) async fn shutdown_deadline(&self) {
        self.out_of_time.cancelled().await;
        tokio::time::sleep(LAST_TRY).await;
    }
}
