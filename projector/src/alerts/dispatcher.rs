//! Sends the alerts that are due. Each recipient has a task of its own, so a dead endpoint delays no other.

use std::{collections::HashMap, sync::Arc, time::Duration};

use ledger::{Ledger, Owner, StoreError, Timestamp};
use tokio::{
    sync::{Notify, watch},
    task::{AbortHandle, JoinSet},
    time::{sleep, timeout},
};

use super::{endpoint::TIMEOUT, recipients::Recipients};
use crate::store::alerts::{self, Alert};

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// If its node dies while sending, an alert is due again after this.
const CLAIM: Duration = TIMEOUT.saturating_add(Duration::from_secs(2));
/// The outbox notifies before it commits, and this leaves time for the commit.
const COMMIT_ALLOWANCE: Duration = Duration::from_millis(50);
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);
const GIVE_UP_AFTER: Duration = Duration::from_secs(3 * 24 * 3600);

/// `queued` says that the outbox has added alerts.
pub(crate) async fn dispatch(ledger: Ledger, recipients: watch::Receiver<Recipients>, queued: Arc<Notify>) {
    let (mut tasks, mut running) = (JoinSet::new(), HashMap::<Owner, AbortHandle>::new());
    loop {
        while tasks.try_join_next().is_some() {}
        running.retain(|_, task| !task.is_finished());
        // The runner reports a database that is away.
        for recipient in alerts::due(&ledger).await.unwrap_or_default() {
            running.entry(recipient).or_insert_with_key(|recipient| {
                tasks.spawn(deliver_due(ledger.clone(), recipients.clone(), recipient.clone()))
            });
        }
        if timeout(POLL_INTERVAL, queued.notified()).await.is_ok() {
            sleep(COMMIT_ALLOWANCE).await;
        }
    }
}

async fn deliver_due(ledger: Ledger, recipients: watch::Receiver<Recipients>, recipient: Owner) {
    let deliveries = async {
        while let Some(alert) = alerts::claim(&ledger, &recipient, CLAIM).await? {
            // What a copy finds queued is the original's to deliver.
            if ledger.is_copy().await? {
                alerts::remove(&ledger, &alert).await?;
                continue;
            }
            let endpoint = recipients.borrow().endpoints.get(&recipient).cloned();
            let result = match endpoint {
                Some(endpoint) => endpoint.deliver(&alert.id, &alert.body, ledger.now()).await,
                // It waits, since the owner may come back or be known to another node.
                None => Err("this owner is no longer in the config".to_owned()),
            };
            record_result(&ledger, &recipient, &alert, result).await?;
        }
        Ok::<_, StoreError>(())
    };
    if let Err(error) = deliveries.await {
        tracing::warn!(owner = %recipient, %error, "cannot work through the alerts");
    }
}

async fn record_result(
    ledger: &Ledger,
    owner: &Owner,
    alert: &Alert,
    result: Result<(), String>,
) -> Result<(), StoreError> {
    let retry_at = result.is_err().then(|| retry_at(alert, ledger.now())).flatten();
    let outcome = match (result, retry_at) {
        (Ok(()), _) => "delivered",
        (Err(problem), Some(_)) => {
            tracing::warn!(%owner, alert = alert.id, tries = alert.tries, problem, "an alert was not delivered");
            "failed"
        }
        (Err(problem), None) => {
            tracing::error!(%owner, alert = alert.id, problem, "giving up on an alert");
            "abandoned"
        }
    };
    metrics::counter!("token_ledger_alert_deliveries_total", "owner" => owner.to_string(), "outcome" => outcome)
        .increment(1);
    match retry_at {
        Some(time) => alerts::postpone(ledger, alert, time).await,
        None => alerts::remove(ledger, alert).await,
    }
}

fn retry_at(alert: &Alert, now: Timestamp) -> Option<Timestamp> {
    let backoff = Duration::from_secs(1 << (alert.tries - 1).clamp(0, 16)).min(LONGEST_BACKOFF);
    (now.since(alert.queued_at) < GIVE_UP_AFTER).then_some(now + backoff)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retries_back_off_to_five_minutes_and_end_after_three_days() {
        let queued_at = Timestamp::from_ms(1_000_000);
        let wait = |tries, age| {
            let alert = Alert { id: String::new(), body: String::new(), tries, queued_at };
            retry_at(&alert, queued_at + age).map(|time| time.since(queued_at + age).as_secs())
        };
        assert_eq!(
            [1, 2, 3, 10, 900].map(|tries| wait(tries, Duration::ZERO)),
            [1, 2, 4, 300, 300].map(Some)
        );
        assert_eq!(wait(900, GIVE_UP_AFTER), None);
    }
}
