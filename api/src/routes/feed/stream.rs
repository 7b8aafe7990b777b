//! The feed as server-sent events.
//!
//! A stream at the head takes what the node's reader has read for all. One that is behind reads for itself, and only
//! when the client has taken the last page, so a slow reader costs one page of memory and misses nothing.

use std::{convert::Infallible, fmt::Write, sync::Arc, time::Duration};

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use ledger::{Ledger, Position, StoreError};
use projector::feed::{Selection, Topic};
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;

use super::{
    fanout::{Batch, Fanout, READ_INTERVAL, Subscription},
    read::named_page,
    slots::{Slot, Slots},
};
use crate::{
    access::{Caller, recheck},
    problem::{Code, Problem},
};

/// Small, like the chunks, since each of thousands of stuck streams may hold one.
const PAGE_EVENTS: u32 = 100;
const CHUNK_BYTES: usize = 8 << 10;
/// Keeps proxies from closing a quiet stream.
const HEARTBEAT: Duration = Duration::from_secs(15);
const KEY_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// A node's event streams.
pub(crate) struct Streams {
    ledger: Ledger,
    slots: Arc<Slots>,
    /// Two, since incidents wait for their projection, and a stream that wants none must not.
    with_incidents: Fanout,
    without_incidents: Fanout,
    stopping: CancellationToken,
}

impl Streams {
    pub fn start(ledger: Ledger, capacity: usize, stopping: CancellationToken) -> Arc<Self> {
        let all = Selection::default().topics;
        let others = all.iter().copied().filter(|topic| *topic != Topic::Incident).collect();
        let streams = Arc::new(Self {
            slots: Arc::new(Slots::new(capacity)),
            with_incidents: Fanout::new(ledger.clone(), all),
            without_incidents: Fanout::new(ledger.clone(), others),
            ledger,
            stopping: stopping.clone(),
        });
        let running = streams.clone();
        tokio::spawn(stopping.run_until_cancelled_owned(async move {
            tokio::join!(running.with_incidents.run(), running.without_incidents.run(), running.watch_keys())
        }));
        streams
    }

    pub(super) fn open(
        self: Arc<Self>,
        caller: &Caller,
        selection: Selection,
        after: Position,
    ) -> Result<Response, Problem> {
        let slot = self.slots.take(caller).ok_or_else(|| {
            Code::TooManyStreams.because(
                "This key or its tenant has its quota of this node's streams. Close one, read pages, or use NATS.",
            )
        })?;
        // Tokens of its own, since each poll of one takes its lock.
        let (stopping, ended) = (self.stopping.child_token(), slot.ended.clone());
        let reader = Reader {
            subscription: self.fanout(&selection).subscribe(caller.tenant()),
            selection: Selection { most_events: PAGE_EVENTS, ..selection },
            streams: self,
            slot,
            caller: caller.clone(),
            after,
            unsent: None,
        };
        let chunks = stream::unfold(reader, async |mut reader| {
            let chunk =
                reader.next().await.inspect_err(|error| tracing::warn!(%error, "a feed stream ended"));
            Some((chunk.ok()??, reader))
        });
        let chunks = stream::iter([heartbeat(after)]).chain(chunks);
        let chunks = chunks.take_until(stopping.cancelled_owned()).take_until(ended.cancelled_owned());
        let headers = [("Content-Type", "text/event-stream"), ("X-Accel-Buffering", "no")];
        Ok((headers, Body::from_stream(chunks.map(Ok::<_, Infallible>))).into_response())
    }

    fn fanout(&self, selection: &Selection) -> &Fanout {
        if selection.topics.contains(&Topic::Incident) {
            &self.with_incidents
        } else {
            &self.without_incidents
        }
    }

    /// Ends quiet streams too. One that has something to send checks its key itself.
    async fn watch_keys(&self) {
        loop {
            sleep(KEY_CHECK_INTERVAL).await;
            for (actor, streams) in self.slots.keys() {
                let caller = recheck(&self.ledger, actor).await;
                if matches!(caller, Ok(None) | Err(StoreError::Damaged(_))) {
                    streams.cancel();
                }
            }
        }
    }
}

struct Reader {
    streams: Arc<Streams>,
    slot: Slot,
    caller: Caller,
    selection: Selection,
    subscription: Subscription,
    /// Every message up to here has been sent.
    after: Position,
    /// A batch, and the index of its first message that is still to be looked at.
    unsent: Option<(Arc<Batch>, usize)>,
}

impl Reader {
    /// The next chunk of the response, or `None` once the key has been removed or has expired.
    async fn next(&mut self) -> Result<Option<String>, StoreError> {
        let heartbeat_at = Instant::now() + HEARTBEAT;
        let chunk = loop {
            let events = self.take_events();
            if !events.is_empty() {
                break events;
            }
            if Instant::now() >= heartbeat_at {
                break heartbeat(self.after);
            }
            // Boxed, so that a stream at the head does not pay for the size of a query's future.
            let batch = match self.after < self.subscription.after {
                true => Some(Box::pin(self.read_missed()).await?),
                false => self.receive(heartbeat_at).await,
            };
            self.unsent = batch.map(|batch| (batch, 0));
        };
        Ok(recheck(&self.streams.ledger, self.caller.actor()).await?.map(|_| chunk))
    }

    async fn receive(&mut self, until: Instant) -> Option<Arc<Batch>> {
        let fanout = self.streams.fanout(&self.selection);
        match timeout_at(until, self.subscription.batches.recv()).await {
            Ok(Ok(batch)) => return Some(batch),
            Ok(Err(_missed)) => self.subscription = fanout.subscribe(self.caller.tenant()),
            Err(_quiet) => self.after = self.after.max(fanout.reached_by(&self.subscription)?),
        }
        None
    }

    async fn read_missed(&self) -> Result<Arc<Batch>, StoreError> {
        let ledger = &self.streams.ledger;
        let read = async {
            metrics::counter!("token_ledger_feed_reads_total", "reader" => "stream").increment(1);
            let through = ledger.confirmed_head().await?.position.clamp(self.after, self.subscription.after);
            named_page(ledger, self.after, through, &self.selection).await
        };
        let page = self.slot.in_turn(read).await?;
        if page.through <= self.after {
            sleep(READ_INTERVAL).await;
        }
        let mut batch = Batch { through: page.through, ..Batch::default() };
        page.messages.into_iter().for_each(|message| batch.push(message));
        Ok(Arc::new(batch))
    }

    /// An event's id is the last position that is complete with it, so a reader that breaks off between two
    /// messages of one position gets both again.
    fn take_events(&mut self) -> String {
        let mut text = String::new();
        let Some((batch, first)) = self.unsent.take() else { return text };
        let after = self.after;
        let mut wanted = (batch.messages.iter().enumerate().skip(first))
            .filter(|(_, (message, _))| message.data.position > after && self.selection.includes(message))
            .filter(|(_, (message, _))| self.caller.receives(message))
            .map(|(index, (message, json))| (index, message.data.position, json))
            .peekable();
        while let Some((index, position, json)) = wanted.next() {
            if text.len() >= CHUNK_BYTES {
                self.unsent = Some((batch.clone(), index));
                return text;
            }
            let has_more = wanted.peek().is_some_and(|(_, next, _)| *next == position);
            let _ = write!(text, "id: {}\ndata: {json}\n\n", position.0 - i64::from(has_more));
        }
        self.after = after.max(batch.through);
        text
    }
}

/// With no data it is no event, but it still tells the reader where to resume.
fn heartbeat(position: Position) -> String {
    format!(": heartbeat\nid: {position}\n\n")
}
