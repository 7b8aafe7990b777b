//! Waiting for conditions, with a limit that only a broken product reaches.

use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(45);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Awaits `future`, and fails the test rather than hang.
pub async fn in_time<T>(what: &str, future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

/// Polls until `probe` gives a value.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    in_time(what, async {
        loop {
            match probe().await {
                Some(value) => break value,
                None => tokio::time::sleep(POLL_INTERVAL).await,
            }
        }
    })
    .await
}

/// Polls until `condition` holds.
pub async fn until(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    eventually(what, async || condition().await.then_some(())).await;
}
