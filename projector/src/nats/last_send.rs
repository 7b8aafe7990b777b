//! Finding the ledger's newest `Sent`.
//!
//! No index serves that, and it may lie behind millions of imports, or not exist. So a long search leaves its result
//! in a cursor, and no node reads those positions again.

use std::time::Duration;

use ledger::{EventFilter, Ledger, Position, StoreError, Witness};
use tokio::time::timeout;

use crate::{
    model::projection::ProjectionCursor,
    store::{StoredCursor, Writes},
};

/// Its `position` is how far the ledger has been searched, and its `sequence` the position of the newest send there.
const CURSOR: &str = "last-send";
/// A search of more positions than this is worth a write.
const LONG_SEARCH: i64 = 5000;
const SAVE_TIMEOUT: Duration = Duration::from_millis(500);

pub(super) async fn of_all(ledger: &Ledger) -> Result<Option<Witness>, StoreError> {
    let cursor = StoredCursor::named(ledger, CURSOR);
    let (head, searched) = (ledger.confirmed_head().await?, cursor.read().await?);
    let mut newest = between(ledger, searched.position, head.position).await?;
    let stopped_at = newest.map_or(searched.position, |sent| sent.cursor.position);
    if newest.is_none() && searched.sequence > 0 {
        newest = between(ledger, Position(searched.sequence - 1), Position(searched.sequence)).await?;
    }
    if head.position.0 - stopped_at.0 > LONG_SEARCH {
        let sequence = newest.map_or(0, |sent| sent.cursor.position.0);
        let found = ProjectionCursor { sequence, ..searched.at(head.position) };
        let save = async {
            cursor.create().await?;
            cursor.advance(searched, found, head, Writes::default()).await
        };
        // The answer is needed even while the database takes no writes.
        let _ = timeout(SAVE_TIMEOUT, save).await;
    }
    Ok(newest)
}

pub(super) async fn between(
    ledger: &Ledger,
    after: Position,
    through: Position,
) -> Result<Option<Witness>, StoreError> {
    let sends = EventFilter { after, through: Some(through), kind: Some("Sent"), ..EventFilter::default() };
    Ok(ledger.newest_event(sends).await?.map(|(cursor, at)| Witness { cursor, at }))
}

#[cfg(test)]
mod tests {
    use ledger::{Actor, Event, Fingerprint, Why};

    use super::*;
    use crate::testing::{append, empty_ledger};

    #[tokio::test]
    async fn a_long_search_is_remembered_and_gives_the_same_answer_afterwards() {
        let (ledger, _dir) = empty_ledger().await;
        let (node, token, at) = (ledger.node(), Fingerprint::default(), ledger.now());
        let requested = Event::Requested { by: Actor::System, why: Why::Ahead };
        let send = vec![requested, Event::Sent { node, token, deadline: at, listen_until: at }];
        let newest = async || of_all(&ledger).await.unwrap().map(|sent| sent.cursor);
        let search_past_many = async |expected| {
            for _ in 0..=LONG_SEARCH / 500 {
                append(&ledger, vec![Event::Reassessed; 500]).await;
            }
            let head = *ledger.head().borrow();
            // A save that is slow is given up, and made by a later search.
            for _ in 0..20 {
                assert_eq!(newest().await, expected);
            }
            assert_eq!(StoredCursor::named(&ledger, CURSOR).read().await.unwrap().position, head);
        };

        search_past_many(None).await;
        let first = append(&ledger, send.clone()).await;
        search_past_many(Some(first)).await;
        let second = append(&ledger, send).await;
        assert_eq!(newest().await, Some(second));
    }
}
