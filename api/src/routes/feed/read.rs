//! One read of the feed, for a page, a stream or the node's reader.

use ledger::{Ledger, Position, StoreError};
use projector::feed::{self, Selection};

/// How many positions one read covers at most, so that a filter that matches little still answers quickly.
const MAX_POSITIONS: i64 = 30_000;

#[expect(clippy::disallowed_methods, reason = "a caller gets only the messages that it `receives`")]
pub(super) async fn named_page(
    ledger: &Ledger,
    after: Position,
    head: Position,
    selection: &Selection,
) -> Result<feed::Page, StoreError> {
    let through = head.min(Position(after.0 + MAX_POSITIONS));
    let mut page = feed::read(ledger, after, through, selection).await?;
    feed::add_names(ledger, &mut page.messages).await?;
    Ok(page)
}
