//! The feed, on the stream `TOKEN_LEDGER`.

use std::time::Duration;

use async_nats::jetstream::{
    self,
    message::PublishMessage,
    stream::{self, Stream},
};
use ledger::{Ledger, Position, Sql, StoreError, Timestamp};
use tokio::time::timeout;

use super::{
    NatsSettings, failed, message_at,
    outlet::{Outgoing, Outlet},
    witness,
};
use crate::{
    Error, ProjectionName,
    checkpoint::Checkpoint,
    feed::{self, Message, Selection},
    runner::{Output, Projection},
    to_json,
};

/// How often in a row another writer may come between before the pass is given up.
const MAX_COLLISIONS: u32 = 5;
const START_PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Publisher {
    outlet: Outlet,
    /// The id of the last message that the stream was found to hold. Its position may have further parts.
    found: Option<String>,
}

impl Publisher {
    pub(super) fn new(jetstream: jetstream::Context, settings: &NatsSettings) -> Self {
        let config = stream::Config {
            name: "TOKEN_LEDGER".to_owned(),
            subjects: vec!["token-ledger.>".to_owned()],
            num_replicas: settings.replicas,
            max_age: settings.retention,
            max_bytes: settings.max_bytes.unwrap_or(-1),
            ..Default::default()
        };
        Self { outlet: Outlet::new(jetstream, config), found: None }
    }

    /// For a starting node, which must send no token before it has heard this witness. If NATS is away, the node
    /// starts all the same, and the stream is heard before it is next published to.
    pub async fn consult(&self, ledger: &Ledger) {
        let consulting = async { witness::examine(ledger, &self.outlet.open().await?).await };
        // A rewind that takes longer to record has halted the ledger by then, and is taken up again later.
        if let Err(error) =
            timeout(START_PATIENCE, consulting).await.unwrap_or_else(|_| Err(failed("no answer")))
        {
            tracing::warn!(%error, "starting without the stream's word on whether the ledger was rewound");
        }
    }

    /// Returns the stream's last sequence.
    async fn publish(&self, mut messages: &[Outgoing], mut sequence: i64) -> Result<i64, Error> {
        let mut collisions = 0;
        loop {
            let sent = self.outlet.send(messages, sequence).await?;
            messages = &messages[sent.count..];
            if messages.is_empty() {
                return Ok(sent.sequence);
            }
            sequence = self.outlet.last_sequence().await?;
            collisions = if sent.count == 0 { collisions + 1 } else { 0 };
            if sequence < sent.sequence {
                return Err(failed("the stream has lost messages"));
            } else if collisions == MAX_COLLISIONS {
                return Err(failed("something else keeps writing to the stream"));
            }
        }
    }
}

impl Projection for Publisher {
    const NAME: ProjectionName = ProjectionName::Nats;
    const LONGEST_REST: Duration = Duration::from_millis(15);
    const GIVES_WAY_TO_BULK: bool = true;

    async fn project(
        &mut self,
        ledger: &Ledger,
        from: Checkpoint,
        through: Position,
    ) -> Result<Output, Error> {
        let page = feed::read(ledger, from.position, through, &Selection::default()).await?;
        let found = self.found.take();
        let held = page.messages.iter().position(|message| Some(&message.id) == found.as_ref());
        let new = &page.messages[held.map_or(0, |last| last + 1)..];
        let outgoing: Vec<_> = new.iter().map(|message| outgoing(message, from, ledger)).collect();
        let sequence = self.publish(&outgoing, from.sequence).await?;
        Ok(Output::new(Checkpoint { sequence, ..from.at(page.through) }, Vec::new()))
    }

    async fn has_lost(&mut self, at: Checkpoint) -> Result<bool, Error> {
        Ok(self.outlet.last_sequence().await? < at.sequence)
    }

    /// The stream is ahead of the checkpoint after a publisher's death or a restore of the database, and behind
    /// it after a loss. Either way, the place to go on from is the last message that both have.
    async fn resume(&mut self, ledger: &Ledger, at: Checkpoint) -> Result<Checkpoint, Error> {
        self.found = None;
        let stream = self.outlet.open().await?;
        let sequence = stream.cached_info().state.last_sequence.cast_signed();
        let (has_lost, is_repeating) = (sequence < at.sequence, at.position < at.repeat_through);
        if sequence == at.sequence || (is_repeating && !has_lost) {
            return Ok(Checkpoint { sequence, ..at });
        }
        witness::examine(ledger, &stream).await?;
        let position = match last_shared(ledger, &stream, if has_lost { 0 } else { at.sequence }).await? {
            Some((id, position)) if !is_repeating && (has_lost || position > at.position) => {
                self.found = Some(id);
                Position(position.0 - 1)
            }
            _ if has_lost => at.position.min(horizon(ledger, stream.cached_info().config.max_age).await?),
            _ => at.position,
        };
        if has_lost {
            tracing::warn!(after = position.0, "the NATS stream has lost messages; publishing them again");
        }
        Ok(Checkpoint { sequence, ..at.at(position) })
    }
}

fn outgoing(message: &Message, at: Checkpoint, ledger: &Ledger) -> Outgoing {
    // A stream remembers ids for minutes even when it is purged, and would drop what it was asked to take again.
    let id = match message.data.position <= at.repeat_through {
        true => format!("{}/{}", message.id, at.edition),
        false => message.id.clone(),
    };
    Outgoing {
        subject: message.subject.as_str().into(),
        id,
        message: PublishMessage::build()
            .header(witness::HEADER, witness::of(message, ledger))
            .payload(to_json(message).into()),
    }
}

/// The id and position of the last message past a sequence whose event this ledger holds.
async fn last_shared(
    ledger: &Ledger,
    stream: &Stream,
    after: i64,
) -> Result<Option<(String, Position)>, Error> {
    let state = &stream.cached_info().state;
    let (mut low, mut high) = ((after.cast_unsigned() + 1).max(state.first_sequence), state.last_sequence);
    let (mut probe, mut last) = (high, None);
    while low <= high {
        match message_at(stream, probe).await?.and_then(|stored| feed::place_of(&stored.payload)) {
            Some((id, at)) if ledger.holds(at).await? => (low, last) = (probe + 1, Some((id, at.position))),
            _ => high = probe - 1,
        }
        probe = low.midpoint(high);
    }
    Ok(last)
}

/// The last position whose messages a stream with this retention would have dropped by now anyway.
async fn horizon(ledger: &Ledger, retention: Duration) -> Result<Position, StoreError> {
    let cutoff = if retention.is_zero() { Timestamp::default() } else { ledger.now() - retention };
    let (mut old, mut young) = (0, ledger.head().borrow().0 + 1);
    while old + 1 < young {
        let middle = i64::midpoint(old, young);
        let sql = Sql::new("SELECT 1 FROM events WHERE position = ? AND at_ms < ?").bind(middle).bind(cutoff);
        match ledger.database().fetch_optional(sql).await? {
            Some(_) => old = middle,
            None => young = middle,
        }
    }
    Ok(Position(old))
}
