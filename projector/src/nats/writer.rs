//! Writing to one JetStream stream, many messages at a time and yet strictly in order.

use std::{error::Error as _, time::Duration};

use async_nats::{
    Subject,
    client::traits::Publisher,
    connection::State,
    jetstream::{
        self, ErrorCode,
        context::{PublishError, PublishErrorKind},
        message::PublishMessage,
        publish::PublishAck,
        response::Response,
        stream,
    },
};
use serde::{Serialize, de::IgnoredAny};
use tokio::time::{Instant, sleep, timeout};
use uuid::Uuid;

use super::{
    client::ACK_TIMEOUT,
    drift::Drift,
    pipelining::Pipelining,
    stream::{Stream, release},
};
use crate::{error::Error, projection::BATCH_POSITIONS};

/// How many messages are on their way at once. It is also the largest atomic batch that a server takes by default.
const WINDOW: usize = 1000;
/// How long the choice of pipelining stands before the stream is looked at again.
const RECHECK_INTERVAL: Duration = Duration::from_secs(1);
/// One by one, a longer batch could outlast the lease.
const SLOW_BATCH: i64 = 200;

/// The server's error codes that this client has no names for.
const ID_IN_PROCESS: u64 = 10158;
const SEQUENCE_IN_PROCESS: u64 = 10164;
const BATCH_INCOMPLETE: u64 = 10176;
const BATCH_TOO_LARGE: u64 = 10199;
const BATCH_HAS_DUPLICATE: u64 = 10201;

pub(super) struct StreamWriter {
    jetstream: jetstream::Context,
    config: stream::Config,
    pipelining: Pipelining,
    chosen_at: Instant,
    window: usize,
    was_rejected: bool,
    drift: Drift,
}

pub(super) struct Outgoing {
    pub subject: Subject,
    pub id: String,
    pub message: PublishMessage,
}

/// How far a run of messages surely got.
pub(super) struct Stored {
    pub count: usize,
    /// The stream's last sequence after them.
    pub sequence: i64,
    /// Why it stopped short. Some of the next window may be stored all the same: its first few, with no gap.
    pub rejection: Option<Rejection>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Rejection {
    /// A message was lost, or another writer came between.
    OutOfOrder,
    /// The server has seen an id before, which does not mean that it stored that message.
    KnownId,
    TooMany,
}

impl StreamWriter {
    pub fn new(jetstream: jetstream::Context, config: stream::Config) -> Self {
        let (pipelining, chosen_at) = (Pipelining::OneByOne, Instant::now());
        Self {
            jetstream,
            config,
            pipelining,
            chosen_at,
            window: WINDOW,
            was_rejected: false,
            drift: Drift::default(),
        }
    }

    /// Applies only if the stream has to be made.
    pub fn describe_as(&mut self, description: String) {
        self.config.description = Some(description);
    }

    pub async fn find(&self) -> Result<Option<Stream>, Error> {
        // Or the client would queue the request, and every retry of it.
        timeout(ACK_TIMEOUT, self.connected()).await.map_err(|_| Error::nats("not connected"))?;
        Stream::find(&self.jetstream, &self.config.name).await
    }

    /// Makes the stream if it is missing, and never alters one that is there.
    pub async fn open(&mut self) -> Result<Stream, Error> {
        let stream = match self.find().await? {
            Some(stream) => stream,
            None => self.create().await?,
        };
        let connected = release(&self.jetstream.client().server_info().version);
        (self.pipelining, self.chosen_at) = (Pipelining::for_stream(&stream.info, connected), Instant::now());
        if stream.info.is_replicated() {
            self.drift = Drift::default();
        }
        Ok(stream)
    }

    /// How many positions one batch should cover at most.
    pub fn longest_batch(&self) -> i64 {
        if self.pipelining == Pipelining::OneByOne { SLOW_BATCH } else { BATCH_POSITIONS }
    }

    /// Appends to a stream that ends at `sequence`, and stops at the first rejection.
    pub async fn send(&mut self, messages: &[Outgoing], sequence: i64) -> Result<Stored, Error> {
        if messages.len() > 1 && self.chosen_at.elapsed() > RECHECK_INTERVAL {
            self.open().await?;
        }
        let mut stored = Stored { count: 0, sequence, rejection: None };
        while stored.count < messages.len() && stored.rejection.is_none() {
            let left = &messages[stored.count..];
            let window = &left[..left.len().min(self.next_window())];
            let answer = timeout(ACK_TIMEOUT * 2, self.send_window(window, stored.sequence)).await;
            let end = stored.sequence + window.len() as i64;
            stored.rejection = match answer.map_err(|_| Error::nats("no acknowledgement came"))? {
                Ok(ack) if ack.duplicate => Some(Rejection::KnownId),
                Ok(ack) => (ack.sequence.cast_signed() != end).then_some(Rejection::OutOfOrder),
                Err(error) => Some(self.classify(&error, stored.sequence).await?),
            };
            self.was_rejected = stored.rejection.is_some();
            match stored.rejection {
                None => (stored.count, stored.sequence) = (stored.count + window.len(), end),
                Some(Rejection::TooMany) => self.window = window.len().div_ceil(2),
                Some(_) => {}
            }
        }
        Ok(stored)
    }

    /// Only a window's last message is answered, so after a rejection the first goes alone to learn why.
    fn next_window(&self) -> usize {
        if self.was_rejected || self.pipelining == Pipelining::OneByOne { 1 } else { self.window }
    }

    /// Why the server refused a window that was to follow `sequence`. Fails unless sending again may help.
    async fn classify(&mut self, error: &PublishError, sequence: i64) -> Result<Rejection, Error> {
        if let Some(drift) = error.source().and_then(|cause| Drift::learn(&cause.to_string(), sequence)) {
            // Otherwise the server's count is ahead because messages were stored, or are about to be.
            let info = self.open().await?.info;
            if !info.is_replicated() && info.state.last_seq == sequence {
                self.drift = drift;
            }
        }
        rejection(error)
            .ok_or_else(|| Error::nats(format!("cannot publish to {}: {error}", self.config.name)))
    }

    async fn connected(&self) {
        while self.jetstream.client().connection_state() != State::Connected {
            sleep(Duration::from_millis(5)).await;
        }
    }

    async fn create(&self) -> Result<Stream, Error> {
        #[derive(Serialize)]
        struct Request<'a> {
            #[serde(flatten)]
            config: &'a stream::Config,
            #[serde(skip_serializing_if = "std::ops::Not::not")]
            allow_atomic: bool,
        }
        let (config, name) = (&self.config, &self.config.name);
        let cannot_make = |error: String| Error::nats(format!("cannot make the stream {name}: {error}"));
        // Also with one replica, since an operator may add more. An older server may refuse a field that it lacks.
        let request =
            Request { config, allow_atomic: self.jetstream.client().is_server_compatible(2, 12, 0) };
        match self.jetstream.request(format!("STREAM.CREATE.{name}"), &request).await {
            Ok(Response::Ok(IgnoredAny)) => {}
            Ok(Response::Err { error }) if error.error_code() == ErrorCode::STREAM_NAME_EXIST => {}
            Ok(Response::Err { error }) => return Err(cannot_make(error.to_string())),
            Err(error) => return Err(cannot_make(error.to_string())),
        }
        self.find().await?.ok_or_else(|| cannot_make("it is not there yet".to_owned()))
    }

    /// An acknowledgement costs a third as much as its message, so only the last asks for one. It is stored only
    /// if all the others were.
    async fn send_window(&self, window: &[Outgoing], sequence: i64) -> Result<PublishAck, PublishError> {
        let (client, mut messages) =
            (self.jetstream.client(), linked(window, sequence, self.pipelining, self.drift));
        let (last_subject, last) = messages.next_back().ok_or(PublishErrorKind::Other)?;
        for (subject, message) in messages {
            let published = client.publish_message(message.outbound_message(subject).into()).await;
            published.map_err(|error| PublishError::with_source(PublishErrorKind::Other, error))?;
        }
        self.jetstream.send_publish(last_subject, last).await?.await
    }
}

/// Adds the headers by which the server stores no message of a window after one that it did not.
fn linked(
    window: &[Outgoing],
    sequence: i64,
    pipelining: Pipelining,
    drift: Drift,
) -> impl DoubleEndedIterator<Item = (Subject, PublishMessage)> {
    let batch = (pipelining == Pipelining::AtomicBatch && window.len() > 1)
        .then(|| Uuid::new_v4().simple().to_string());
    window.iter().enumerate().map(move |(index, Outgoing { subject, id, message })| {
        let mut message = message.clone().message_id(id);
        match (&batch, window[..index].last()) {
            (_, None) => message = drift.place_after(sequence, message),
            (None, Some(previous)) => {
                if pipelining == Pipelining::NumberedChain {
                    message = drift.place_after(sequence + index as i64, message);
                }
                message = message.expected_last_message_id(&previous.id);
            }
            (Some(_), Some(_)) => {}
        }
        if let Some(batch) = &batch {
            message = message.header("Nats-Batch-Id", batch.as_str());
            message = message.header("Nats-Batch-Sequence", (index + 1).to_string());
            if index + 1 == window.len() {
                message = message.header("Nats-Batch-Commit", "1");
            }
        }
        (subject.clone(), message)
    })
}

/// `None` for a failure that sending again at once would not get past.
fn rejection(error: &PublishError) -> Option<Rejection> {
    if matches!(error.kind(), PublishErrorKind::WrongLastMessageId | PublishErrorKind::WrongLastSequence) {
        return Some(Rejection::OutOfOrder);
    }
    match error.source()?.downcast_ref::<jetstream::Error>()?.error_code().0 {
        SEQUENCE_IN_PROCESS | BATCH_INCOMPLETE => Some(Rejection::OutOfOrder),
        ID_IN_PROCESS | BATCH_HAS_DUPLICATE => Some(Rejection::KnownId),
        BATCH_TOO_LARGE => Some(Rejection::TooMany),
        _ => None,
    }
}
