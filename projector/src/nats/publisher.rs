//! The feed, on the ledger's stream.

use std::time::Duration;

use async_nats::jetstream::{message::PublishMessage, stream::Config};
use ledger::{Cursor, Ledger, LedgerId, Position, Sql, StoreError, Timestamp};
use tokio::time::timeout;
use uuid::Uuid;

use super::{
    NatsNames, NatsSettings, drift, failed,
    outlet::{Outgoing, Outlet, Rejection},
    owner,
    permit::Permit,
    stream::Stream,
    witness::{self, Hearing},
};
use crate::{
    Error, ProjectionName,
    checkpoint::Checkpoint,
    feed::{self, Message, Selection},
    runner::{Output, Projection},
    to_json,
};

/// How many tries in a row may store nothing before the pass is given up.
const MAX_FRUITLESS_TRIES: u32 = 8;
/// How many other writers' messages in a row the search for our last one looks past.
const MOST_FOREIGN: usize = 50;
const START_PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Publisher {
    outlet: Outlet,
    names: NatsNames,
    permit: Permit,
    hearing: Hearing,
    /// The id of the last message that the stream was found to hold. Its position may have further parts.
    found: Option<String>,
}

/// What the messages of one pass have in common.
#[derive(Clone, Copy)]
struct Pass<'a> {
    ledger: &'a Ledger,
    from: Checkpoint,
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
    pub(super) fn new(outlet: Outlet, names: NatsNames, permit: Permit) -> Self {
        Self { outlet, names, permit, hearing: Hearing::First, found: None }
    }

    /// For a starting node, which must send no token before it has heard this witness. If NATS is away, the node
    /// starts all the same, and the stream is heard before it is next published to.
    pub async fn consult(&mut self, ledger: &Ledger) {
        let consulting = async {
            let at = Checkpoint::read(ledger, Self::NAME.as_str()).await?;
            if let Some(stream) = self.outlet.find().await? {
                self.hear(ledger, &stream, at.sequence).await?;
            }
            self.hearing = Hearing::Later;
            Ok(())
        };
        // A rewind that takes longer to record has halted the ledger by then, and is taken up again later.
        if let Err(error) =
            timeout(START_PATIENCE, consulting).await.unwrap_or_else(|_| Err(failed("no answer")))
        {
            tracing::warn!(%error, "starting without the stream's word on whether the ledger was rewound");
        }
    }

    /// Examines what the stream has past the sequence that this ledger left it at.
    async fn hear(&mut self, ledger: &Ledger, stream: &Stream, known: i64) -> Result<(), Error> {
        let after = if stream.last_sequence() < known { 0 } else { known };
        witness::examine(ledger, stream, after, self.hearing).await?;
        self.hearing = Hearing::Later;
        Ok(())
    }

    /// Returns the stream's last sequence. After a rejection only the stream itself can say what was stored.
    async fn publish(&mut self, mut messages: &[Message], mut pass: Pass<'_>) -> Result<i64, Error> {
        let (ledger, mut sequence) = (pass.ledger, pass.from.sequence);
        let mut fruitless = 0;
        while !messages.is_empty() {
            // Only a window's last message is answered, so the first goes alone to learn why it is refused.
            let next = if fruitless > 0 { &messages[..1] } else { messages };
            let outgoing: Vec<_> = next.iter().map(|message| outgoing(message, pass)).collect();
            let sent = self.outlet.send(&outgoing, sequence).await?;
            let mut stored = sent.count;
            sequence = sent.sequence;
            if let Some(rejection) = sent.rejection {
                let stream = self.outlet.open().await?;
                stored += self.count_stored(ledger, &stream, sequence, &messages[stored..]).await?;
                sequence = stream.last_sequence();
                let is_id_refused = rejection == Rejection::KnownId && sequence == sent.sequence;
                if is_id_refused && ends_with(&stream, &messages[stored], pass.from).await? {
                    stored += 1;
                } else if is_id_refused || pass.retry.is_some() {
                    pass.retry = Some(Uuid::new_v4());
                }
            }
            messages = &messages[stored..];

            fruitless = if stored == 0 { fruitless + 1 } else { 0 };
            if fruitless == MAX_FRUITLESS_TRIES {
                return Err(failed("something else keeps writing to the stream"));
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
            return Err(failed("the stream has lost messages"));
        }
        owner::check(Some(ledger), stream).await?;
        self.hear(ledger, stream, after).await?;
        self.permit.confirm(ledger).await?;
        let Some((id, _)) = last_shared(ledger, stream, after).await? else { return Ok(0) };
        let index = messages.iter().position(|message| message.id == id);
        index.map(|index| index + 1).ok_or_else(|| failed("another node is publishing"))
    }
}

impl Projection for Publisher {
    const NAME: ProjectionName = ProjectionName::Nats;
    const LONGEST_REST: Duration = Duration::from_millis(15);

    async fn prepare(&mut self, ledger: &Ledger) -> Result<(), Error> {
        self.permit.obtain(ledger).await?;
        self.outlet.describe_as(owner::description(ledger.identity().await?));
        Ok(())
    }

    fn longest_pass(&self) -> Option<i64> {
        self.outlet.longest_pass()
    }

    async fn project(
        &mut self,
        ledger: &Ledger,
        from: Checkpoint,
        through: Position,
    ) -> Result<Output, Error> {
        let identity = self.permit.confirm(ledger).await?;
        let mut page = feed::read(ledger, from.position, through, &Selection::default()).await?;
        if self.names != NatsNames::default() {
            page.messages
                .iter_mut()
                .for_each(|message| message.subject = self.names.subject(&message.subject));
        }
        let found = self.found.take();
        let held = page.messages.iter().position(|message| Some(&message.id) == found.as_ref());
        let (origin, is_halted) = (ledger.origin(), ledger.is_halted().await?);
        let pass = Pass { ledger, from, identity, origin, is_halted, retry: None };
        let sequence = self.publish(&page.messages[held.map_or(0, |last| last + 1)..], pass).await?;
        Ok(Output::new(Checkpoint { sequence, ..from.at(page.through) }, Vec::new()))
    }

    /// Also when the stream has more, so that an idle ledger learns of a copy's sends before it makes its own.
    async fn is_out_of_step(&mut self, at: Checkpoint) -> Result<bool, Error> {
        Ok(self.outlet.open().await?.last_sequence() != at.sequence)
    }

    /// The stream is ahead of the checkpoint after a publisher's death or a restore of the database, and behind
    /// it after a loss. Either way, the place to go on from is the last message that both have.
    async fn resume(&mut self, ledger: &Ledger, at: Checkpoint) -> Result<Checkpoint, Error> {
        self.found = None;
        let stream = self.outlet.open().await?;
        let sequence = stream.last_sequence();
        self.hear(ledger, &stream, at.sequence).await?;
        if sequence == at.sequence {
            return Ok(at);
        }
        owner::check(Some(ledger), &stream).await?;
        let (has_lost, is_repeating) = (sequence < at.sequence, at.position < at.repeat_through);
        if is_repeating && !has_lost {
            return Ok(Checkpoint { sequence, ..at });
        }
        let position = match last_shared(ledger, &stream, if has_lost { 0 } else { at.sequence }).await? {
            Some((id, Cursor { position, .. })) if !is_repeating && (has_lost || position > at.position) => {
                self.found = Some(id);
                Position(position.0 - 1)
            }
            _ if has_lost => at.position.min(horizon(ledger, stream.info.retention()).await?),
            _ => at.position,
        };
        if has_lost {
            tracing::warn!(after = position.0, "the NATS stream has lost messages; publishing them again");
        }
        Ok(Checkpoint { sequence, ..at.at(position) })
    }
}

fn outgoing(message: &Message, pass: Pass) -> Outgoing {
    let id = match pass.retry {
        Some(retry) => format!("{}/{}", message.id, retry.simple()),
        // A stream remembers ids for minutes even when it is purged, and would drop what it was asked to take again.
        None if message.data.position <= pass.from.repeat_through => {
            format!("{}/{}", message.id, pass.from.edition)
        }
        None => message.id.clone(),
    };
    let payload = to_json(message);
    let mut built = PublishMessage::build();
    // A halted ledger may be a copy that cannot see the original, which only its sends may halt.
    let is_witness = !pass.is_halted || witness::may_tell_of_a_send(payload.as_bytes());
    if is_witness {
        built = built.header(witness::HEADER, witness::of(message, pass.ledger));
    }
    if !is_witness || pass.identity != pass.origin {
        built = built.header(owner::HEADER, pass.identity.to_string());
    }
    Outgoing { subject: message.subject.as_str().into(), id, message: built.payload(payload.into()) }
}

/// Whether the message is a true duplicate. A turn begins with the stream's last position, in case it has more parts.
async fn ends_with(stream: &Stream, message: &Message, at: Checkpoint) -> Result<bool, Error> {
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
            None if probe - left.start < MOST_FOREIGN as i64 => left.start = probe + 1,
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
    for sequence in (first..=last).rev().take(MOST_FOREIGN) {
        let stored = stream.message_at(sequence).await?.filter(|stored| !drift::follows_a_gap(stored));
        if let Some(place) = stored.and_then(|stored| feed::place_of(&stored.payload)) {
            return Ok(Some(place));
        }
    }
    Ok(None)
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
