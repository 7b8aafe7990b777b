//! Writing to one JetStream stream, many messages at a time and yet strictly in order.

use std::time::Duration;

use async_nats::{
    Subject,
    client::traits::Publisher,
    connection::State,
    jetstream::{
        self,
        context::{PublishError, PublishErrorKind},
        message::PublishMessage,
        stream::{self, Stream},
    },
};
use tokio::time::{sleep, timeout};

use super::{ACK_TIMEOUT, failed};
use crate::Error;

/// How many messages are on their way at once.
const WINDOW: usize = 1000;

pub(super) struct Outlet {
    jetstream: jetstream::Context,
    config: stream::Config,
}

pub(super) struct Outgoing {
    pub subject: Subject,
    pub id: String,
    pub message: PublishMessage,
}

/// How far a run of messages got.
pub(super) struct Sent {
    pub count: usize,
    /// The stream's last sequence after them.
    pub sequence: i64,
}

impl Outlet {
    pub fn new(jetstream: jetstream::Context, config: stream::Config) -> Self {
        Self { jetstream, config }
    }

    /// Makes the stream if it is missing, and never alters one that is there.
    pub async fn open(&self) -> Result<Stream, Error> {
        // Or the client would queue the request, and every retry of it.
        timeout(ACK_TIMEOUT, self.connected()).await.map_err(|_| failed("not connected"))?;
        let stream = self.jetstream.get_or_create_stream(self.config.clone()).await;
        stream.map_err(|error| failed(format!("cannot open the stream {}: {error}", self.config.name)))
    }

    pub async fn last_sequence(&self) -> Result<i64, Error> {
        Ok(self.open().await?.cached_info().state.last_sequence.cast_signed())
    }

    /// Appends to a stream that ends at `sequence`. Stops short where the stream turns out to end otherwise:
    /// another writer came between, or a duplicate was not stored.
    pub async fn send(&self, messages: &[Outgoing], sequence: i64) -> Result<Sent, Error> {
        let mut sent = Sent { count: 0, sequence };
        for window in messages.chunks(WINDOW) {
            let result = timeout(ACK_TIMEOUT * 2, self.send_window(window, &mut sent)).await;
            match result.map_err(|_| failed("no acknowledgement came"))? {
                Ok(()) => {}
                Err(error) if is_broken_chain(&error) => break,
                Err(error) => return Err(failed(format!("cannot publish to {}: {error}", self.config.name))),
            }
        }
        Ok(sent)
    }

    async fn connected(&self) {
        while self.jetstream.client().connection_state() != State::Connected {
            sleep(Duration::from_millis(5)).await;
        }
    }

    /// An acknowledgement costs a third as much as its message, so at first only the last asks for one. Its
    /// sequence shows whether all were stored. If not, each is sent again and answers for itself.
    async fn send_window(&self, window: &[Outgoing], sent: &mut Sent) -> Result<(), PublishError> {
        let (client, mut messages) = (self.jetstream.client(), chained(window, sent.sequence));
        let Some((last_subject, last)) = messages.next_back() else { return Ok(()) };
        for (subject, message) in messages {
            let published = client.publish_message(message.outbound_message(subject).into()).await;
            published.map_err(|error| PublishError::with_source(PublishErrorKind::Other, error))?;
        }
        let whole = Sent { count: sent.count + window.len(), sequence: sent.sequence + window.len() as i64 };
        match self.jetstream.send_publish(last_subject, last).await?.await {
            Ok(ack) if !ack.duplicate && ack.sequence.cast_signed() == whole.sequence => *sent = whole,
            Err(error) if !is_broken_chain(&error) => return Err(error),
            _ => self.send_each(window, sent).await?,
        }
        Ok(())
    }

    async fn send_each(&self, window: &[Outgoing], sent: &mut Sent) -> Result<(), PublishError> {
        let mut acks = Vec::with_capacity(window.len());
        for (subject, message) in chained(window, sent.sequence) {
            acks.push(self.jetstream.send_publish(subject, message).await?);
        }
        for ack in acks {
            sent.sequence = sent.sequence.max(ack.await?.sequence.cast_signed());
            sent.count += 1;
        }
        Ok(())
    }
}

/// Each message names the one before it, or the server would store those that follow a rejected one.
fn chained(window: &[Outgoing], sequence: i64) -> impl DoubleEndedIterator<Item = (Subject, PublishMessage)> {
    window.iter().enumerate().map(move |(index, Outgoing { subject, id, message })| {
        let message = message.clone().message_id(id);
        let message = match window[..index].last() {
            Some(previous) => message.expected_last_message_id(&previous.id),
            None => message.expected_last_sequence(sequence.cast_unsigned()),
        };
        (subject.clone(), message)
    })
}

fn is_broken_chain(error: &PublishError) -> bool {
    matches!(error.kind(), PublishErrorKind::WrongLastMessageId | PublishErrorKind::WrongLastSequence)
}
