//! The feed, on the ledger's stream.

use std::time::Duration;

use async_nats::jetstream::{message::PublishMessage, stream::Config};
use ledger::{Cursor, Ledger, LedgerId, Position, StoreError, Timestamp};
use tokio::time::timeout;
use uuid::Uuid;

use super::{
    client::NatsSettings,
    drift,
    guard::PublishGuard,
    headers,
    names::NatsNames,
    owner,
    stream::Stream,
    witness::{self, NodeState},
    writer::{Outgoing, Rejection, StreamWriter},
};
use crate::{
    error::Error,
    feed::{self, Message, Selection},
    json::to_json,
    model::projection::{ProjectionCursor, ProjectionName},
    projection::{Batch, Output, Projection},
    store::StoredCursor,
};

/// How many tries in a row may store nothing before the batch is given up.
const MAX_EMPTY_TRIES: u32 = 8;
/// How many other writers' messages in a row the search for our last one looks past.
const MAX_FOREIGN: usize = 50;
const START_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Publisher {
    writer: StreamWriter,
    names: NatsNames,
    guard: PublishGuard,
    node: NodeState,
    /// The id of the last message that the stream was found to hold. Its position may have further parts.
    found: Option<String>,
}

/// What the messages of one batch have in common.
#[derive(Clone, Copy)]
struct Context<'a> {
    ledger: &'a Ledger,
    from: ProjectionCursor,
    identity: LedgerId,
    origin: LedgerId,
    is_halted: bool,
    /// Set once the server has called a message a duplicate that the stream does not hold. A replicated stream
    /// remembers the ids of messages that it rejected, and any stream those of messages that were purged.
    retry: Option<Uuid>,
}

pub(super) fn stream_config(settings: &NatsSettings) -> Config {
    Config {
        name: settings.names.stream(),
        subjects: vec![settings.names.all_subjects()],
        num_replicas: settings.replicas,
        max_age: settings.retention,
        max_bytes: settings.max_bytes.unwrap_or(-1),
        ..Default::default()
    }
}

impl Publisher {
    pub(super) fn new(writer: StreamWriter, names: NatsNames, guard: PublishGuard) -> Self {
        Self { writer, names, guard, node: NodeState::Starting, found: None }
    }

    /// A starting node must send no token before it has checked the stream's witnesses. If NATS is away, the node
    /// starts all the same, and the stream is checked before it is next published to.
    pub async fn check_witness_at_start(&mut self, ledger: &Ledger) {
        let checking = async {
            let at = StoredCursor::named(ledger, Self::NAME).read().await?;
            if let Some(stream) = self.writer.find().await? {
                self.check_witness(ledger, &stream, at.sequence).await?;
            }
            self.node = NodeState::Running;
            Ok(())
        };
        // A rewind that takes longer to record has halted the ledger by then, and is taken up again later.
        let result = timeout(START_TIMEOUT, checking).await.unwrap_or_else(|_| Err(Error::nats("no answer")));
        if let Err(error) = result {
            tracing::warn!(%error, "starting without checking on the NATS stream whether the ledger was rewound");
        }
    }

    /// Examines what the stream has past the sequence that this ledger left it at.
    async fn check_witness(&mut self, ledger: &Ledger, stream: &Stream, known: i64) -> Result<(), Error> {
        let after = if stream.last_sequence() < known { 0 } else { known };
        witness::examine(ledger, stream, after, self.node).await?;
        self.node = NodeState::Running;
        Ok(())
    }

    /// Returns the stream's last sequence. After a rejection only the stream itself can say what was stored.
    async fn publish(&mut self, mut messages: &[Message], mut context: Context<'_>) -> Result<i64, Error> {
        let (ledger, mut sequence) = (context.ledger, context.from.sequence);
        let mut empty_tries = 0;
        while !messages.is_empty() {
            let outgoing: Vec<_> = messages.iter().map(|message| outgoing(message, context)).collect();
            let sent = self.writer.send(&outgoing, sequence).await?;
            let mut stored = sent.count;
            sequence = sent.sequence;
            if let Some(rejection) = sent.rejection {
                let stream = self.writer.open().await?;
                stored += self.count_stored(ledger, &stream, sequence, &messages[stored..]).await?;
                sequence = stream.last_sequence();
                let is_id_refused = rejection == Rejection::KnownId && sequence == sent.sequence;
                if is_id_refused && ends_with(&stream, &messages[stored], context.from).await? {
                    stored += 1;
                } else if is_id_refused || context.retry.is_some() {
                    context.retry = Some(Uuid::new_v4());
                }
            }
            messages = &messages[stored..];

            empty_tries = if stored == 0 { empty_tries + 1 } else { 0 };
            if empty_tries == MAX_EMPTY_TRIES {
                return Err(Error::nats("something else keeps writing to the stream"));
            }
        }
        Ok(sequence)
    }

    /// How many of these messages the stream has after a sequence. It also looks at what others wrote there.
    async fn count_stored(
        &mut self,
        ledger: &Ledger,
        stream: &Stream,
        after: i64,
        messages: &[Message],
    ) -> Result<usize, Error> {
        if stream.last_sequence() < after {
            return Err(Error::nats("the stream has lost messages"));
        }
        owner::check(Some(ledger), stream).await?;
        self.check_witness(ledger, stream, after).await?;
        self.guard.confirm(ledger).await?;
        let Some((id, _)) = last_shared(ledger, stream, after).await? else { return Ok(0) };
        let index = messages.iter().position(|message| message.id == id);
        index.map(|index| index + 1).ok_or_else(|| Error::nats("another node is publishing"))
    }
}

impl Projection for Publisher {
    const NAME: ProjectionName = ProjectionName::Nats;
    const LONGEST_PAUSE: Duration = Duration::from_millis(15);

    async fn prepare(&mut self, ledger: &Ledger) -> Result<(), Error> {
        self.guard.check(ledger).await?;
        self.writer.describe_as(owner::description(ledger.identity().await?));
        Ok(())
    }

    fn longest_batch(&self) -> i64 {
        self.writer.longest_batch()
    }

    async fn project(&mut self, ledger: &Ledger, Batch { from, span }: Batch) -> Result<Output, Error> {
        let identity = self.guard.confirm(ledger).await?;
        let mut page = feed::read(ledger, span.after, span.through, &Selection::default()).await?;
        if self.names != NatsNames::default() {
            for message in &mut page.messages {
                message.subject = self.names.subject(&message.subject);
            }
        }
        let found = self.found.take();
        let held = page.messages.iter().position(|message| Some(&message.id) == found.as_ref());
        let (origin, is_halted) = (ledger.origin(), ledger.is_halted().await?);
        let context = Context { ledger, from, identity, origin, is_halted, retry: None };
        let sequence = self.publish(&page.messages[held.map_or(0, |last| last + 1)..], context).await?;
        Ok(ProjectionCursor { sequence, ..from.at(page.through) }.into())
    }

    /// A stream that has more counts too, so that an idle ledger learns of a copy's sends before it makes its own.
    async fn is_out_of_step(&mut self, at: ProjectionCursor) -> Result<bool, Error> {
        Ok(self.writer.open().await?.last_sequence() != at.sequence)
    }

    /// The stream is ahead of the cursor after a publisher's death or a restore of the database, and behind
    /// it after a loss. Either way, the place to go on from is the last message that both have.
    async fn resume(&mut self, ledger: &Ledger, at: ProjectionCursor) -> Result<ProjectionCursor, Error> {
        self.found = None;
        let stream = self.writer.open().await?;
        let sequence = stream.last_sequence();
        self.check_witness(ledger, &stream, at.sequence).await?;
        if sequence == at.sequence {
            return Ok(at);
        }
        owner::check(Some(ledger), &stream).await?;
        let (has_lost, is_repeating) = (sequence < at.sequence, at.position < at.repeat_through);
        if is_repeating && !has_lost {
            return Ok(ProjectionCursor { sequence, ..at });
        }
        let position = match last_shared(ledger, &stream, if has_lost { 0 } else { at.sequence }).await? {
            Some((id, Cursor { position, .. })) if !is_repeating && (has_lost || position > at.position) => {
                self.found = Some(id);
                Position(position.0 - 1)
            }
            _ if has_lost => at.position.min(last_expired(ledger, stream.info.retention()).await?),
            _ => at.position,
        };
        if has_lost {
            tracing::warn!(after = position.0, "the NATS stream has lost messages; publishing them again");
        }
        Ok(ProjectionCursor { sequence, ..at.at(position) })
    }
}

fn outgoing(message: &Message, context: Context) -> Outgoing {
    let id = match context.retry {
        Some(retry) => format!("{}/{}", message.id, retry.simple()),
        // A stream remembers ids for minutes even when it is purged, and would drop what it was asked to take again.
        None if message.data.position <= context.from.repeat_through => {
            format!("{}/{}", message.id, context.from.epoch)
        }
        None => message.id.clone(),
    };
    let payload = to_json(message);
    let mut built = PublishMessage::build();
    // A halted ledger may be a copy that cannot see the original, which only its sends may halt.
    let is_witness = !context.is_halted || witness::may_tell_of_a_send(payload.as_bytes());
    if is_witness {
        built = built.header(headers::WITNESS, witness::of(message, context.ledger));
    }
    if !is_witness || context.identity != context.origin {
        built = built.header(headers::LEDGER_ID, context.identity.to_string());
    }
    Outgoing { subject: message.subject.as_str().into(), id, message: built.payload(payload.into()) }
}

/// Whether the message is a true duplicate. A new lease begins with the stream's last position, in case it has more parts.
async fn ends_with(stream: &Stream, message: &Message, at: ProjectionCursor) -> Result<bool, Error> {
    let held = stream.sequences_after(0);
    let last = feed_message_through(stream, held.start, held.end - 1).await?;
    Ok(message.data.position > at.repeat_through && last.is_some_and(|(id, _)| id == message.id))
}

/// The id and event of the last message past a sequence whose event this ledger holds.
async fn last_shared(
    ledger: &Ledger,
    stream: &Stream,
    after: i64,
) -> Result<Option<(String, Cursor)>, Error> {
    let (mut left, mut last) = (stream.sequences_after(after), None);
    let mut probe = left.end - 1;
    while !left.is_empty() {
        match feed_message_through(stream, left.start, probe).await? {
            Some((id, at)) if ledger.holds(at).await? => (left.start, last) = (probe + 1, Some((id, at))),
            Some(_) => left.end = probe,
            None if probe - left.start < MAX_FOREIGN as i64 => left.start = probe + 1,
            None => left.end = probe,
        }
        probe = left.start + (left.end - left.start) / 2;
    }
    Ok(last)
}

/// The newest feed message between two sequences, if it is near the end.
async fn feed_message_through(
    stream: &Stream,
    first: i64,
    last: i64,
) -> Result<Option<(String, Cursor)>, Error> {
    for sequence in (first..=last).rev().take(MAX_FOREIGN) {
        let stored = stream.message_at(sequence).await?.filter(|stored| !drift::follows_a_gap(stored));
        if let Some(place) = stored.and_then(|stored| feed::id_and_cursor(&stored.payload)) {
            return Ok(Some(place));
        }
    }
    Ok(None)
}

/// The last position whose messages a stream with this retention would have dropped by now anyway.
async fn last_expired(ledger: &Ledger, retention: Duration) -> Result<Position, StoreError> {
    let cutoff = if retention.is_zero() { Timestamp::default() } else { ledger.now() - retention };
    ledger.last_position_before(cutoff, ledger.confirmed_head().await?.position).await
}
