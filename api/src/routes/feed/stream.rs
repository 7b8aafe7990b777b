//! The feed as server-sent events. The next page is read only when the client has taken the last, so a slow
//! reader costs one page of memory and misses nothing.

use std::{convert::Infallible, fmt::Write, sync::Arc, time::Duration};

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use ledger::{Actor, ApiKey, Position, StoreError};
use projector::feed::{Page, Selection};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{Instant, sleep, timeout_at},
};

use super::named_page;
use crate::{
    App,
    problem::{Code, Problem},
};

const MOST_STREAMS: usize = 256;
const PAGE_EVENTS: u32 = 500;
/// Between reads at the head, so that a busy ledger is read in batches.
const REST: Duration = Duration::from_millis(20);
/// Keeps proxies from closing a quiet stream.
const HEARTBEAT: Duration = Duration::from_secs(15);

static PLACES: Semaphore = Semaphore::const_new(MOST_STREAMS);

pub(super) fn open(
    app: Arc<App>,
    actor: Actor,
    selection: Selection,
    after: Position,
) -> Result<Response, Problem> {
    let place = PLACES.try_acquire().map_err(|_| {
        Code::TooManyStreams
            .because(format!("A node serves {MOST_STREAMS} streams at most. Read pages, or use NATS."))
    })?;
    let stopping = app.stopping.clone().cancelled_owned();
    let selection = Selection { most_events: PAGE_EVENTS, ..selection };
    let reader = Reader { app, actor, selection, after, _place: place };
    let frames = stream::unfold(reader, async |mut reader| {
        let frames = reader.next().await.inspect_err(|error| tracing::warn!(%error, "a feed stream ended"));
        Some((frames.ok()??, reader))
    });
    let frames = stream::iter([heartbeat(after)]).chain(frames).take_until(stopping);
    let headers = [("Content-Type", "text/event-stream"), ("X-Accel-Buffering", "no")];
    Ok((headers, Body::from_stream(frames.map(Ok::<_, Infallible>))).into_response())
}

struct Reader {
    app: Arc<App>,
    actor: Actor,
    selection: Selection,
    after: Position,
    _place: SemaphorePermit<'static>,
}

impl Reader {
    /// Nothing, once the key has been removed or has expired.
    async fn next(&mut self) -> Result<Option<String>, StoreError> {
        let (mut heads, heartbeat_at) = (self.app.ledger.head(), Instant::now() + HEARTBEAT);
        while Instant::now() < heartbeat_at
            && timeout_at(heartbeat_at, heads.wait_for(|head| *head > self.after)).await.is_ok()
        {
            if heads.borrow().0 - self.after.0 < i64::from(PAGE_EVENTS) {
                sleep(REST).await;
            }
            let head = self.app.ledger.confirmed_head().await?.position.max(self.after);
            if !self.is_still_allowed().await? {
                return Ok(None);
            }
            let page = named_page(&self.app, self.after, head, &self.selection).await?;
            if std::mem::replace(&mut self.after, page.through) == page.through {
                sleep(REST).await;
            } else if !page.messages.is_empty() {
                return Ok(Some(events(&page)));
            }
        }
        Ok(self.is_still_allowed().await?.then(|| heartbeat(self.after)))
    }

    async fn is_still_allowed(&self) -> Result<bool, StoreError> {
        let Actor::Key(id) = self.actor else { return Ok(true) };
        Ok(self.app.ledger.reread::<ApiKey>(id).await?.state.works_at(self.app.ledger.now()))
    }
}

/// An event's id is the last position that is complete with it, so a reader that breaks off between two
/// messages of one position gets both again.
fn events(page: &Page) -> String {
    let (mut text, mut messages) = (String::new(), page.messages.iter().peekable());
    while let Some(message) = messages.next() {
        let position = message.data.position;
        let has_more = messages.peek().is_some_and(|next| next.data.position == position);
        let json = serde_json::to_string(message).expect("messages serialize to JSON");
        let _ = write!(text, "id: {}\ndata: {json}\n\n", position.0 - i64::from(has_more));
    }
    text
}

/// With no data it is no event, but it still tells the reader where to resume.
fn heartbeat(position: Position) -> String {
    format!(": heartbeat\nid: {position}\n\n")
}
