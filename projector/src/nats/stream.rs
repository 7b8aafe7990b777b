//! A JetStream stream as its leader last described it, and reading its messages.

use std::{collections::HashMap, time::Duration};

use async_nats::jetstream::{
    self, ErrorCode, message::StreamMessage, response::Response, stream::RawMessageErrorKind,
};
use serde::Deserialize;

use crate::error::Error;

/// A release of nats-server, such as `[2, 10, 27]`.
pub(super) type Release = [u32; 3];

pub(super) struct Stream {
    pub info: Info,
    reader: jetstream::stream::Stream<()>,
}

/// The client's own type leaves out what newer servers say, or else cannot read older ones.
#[derive(Default, Deserialize)]
pub(super) struct Info {
    pub config: Config,
    pub state: State,
    #[serde(default)]
    pub cluster: Cluster,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Config {
    pub name: String,
    pub description: String,
    pub num_replicas: usize,
    pub allow_atomic: bool,
    pub metadata: HashMap<String, String>,
    /// In nanoseconds.
    pub max_age: u64,
}

#[derive(Default, Deserialize)]
pub(super) struct State {
    pub messages: u64,
    pub first_seq: i64,
    pub last_seq: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Cluster {
    pub leader: String,
    pub replicas: Vec<Replica>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Replica {
    pub offline: bool,
    /// Nanoseconds since the leader heard from it.
    pub active: u64,
    pub lag: u64,
}

impl Info {
    pub fn is_replicated(&self) -> bool {
        self.config.num_replicas > 1
    }

    pub fn retention(&self) -> Duration {
        Duration::from_nanos(self.config.max_age)
    }

    /// The leader's version. Servers before 2.11 do not say.
    pub fn server_version(&self) -> Option<Release> {
        release(self.config.metadata.get("_nats.ver")?)
    }
}

pub(super) fn release(version: &str) -> Option<Release> {
    let mut parts = version.split(['.', '-']);
    let mut number = || parts.next()?.parse().ok();
    Some([number()?, number()?, number()?])
}

impl Stream {
    /// `None` if the server has no stream of this name.
    pub async fn find(jetstream: &jetstream::Context, name: &str) -> Result<Option<Self>, Error> {
        let cannot_open = |error: &dyn ToString| {
            Error::nats(format!("cannot open the stream {name}: {}", error.to_string()))
        };
        let info: Info = match jetstream.request(format!("STREAM.INFO.{name}"), &()).await {
            Ok(Response::Ok(info)) => info,
            Ok(Response::Err { error }) if error.error_code() == ErrorCode::STREAM_NOT_FOUND => {
                return Ok(None);
            }
            Ok(Response::Err { error }) => return Err(cannot_open(&error)),
            Err(error) => return Err(cannot_open(&format!("JetStream does not answer: {error}"))),
        };
        // Then a replica has answered, and what it lacks would be taken for lost.
        if info.is_replicated() && info.cluster.leader.is_empty() {
            return Err(cannot_open(&"it has no leader"));
        }
        let reader = jetstream.get_stream_no_info(name).await.map_err(Error::nats)?;
        Ok(Some(Self { info, reader }))
    }

    pub fn last_sequence(&self) -> i64 {
        self.info.state.last_seq
    }

    /// The sequences after one that may still hold a message.
    pub fn sequences_after(&self, sequence: i64) -> std::ops::Range<i64> {
        let State { messages, first_seq, last_seq } = self.info.state;
        if messages == 0 { 0..0 } else { first_seq.max(sequence + 1)..last_seq + 1 }
    }

    /// `None` if the stream no longer has it.
    pub async fn message_at(&self, sequence: i64) -> Result<Option<StreamMessage>, Error> {
        match self.reader.get_raw_message(sequence.cast_unsigned()).await {
            Ok(message) => Ok(Some(message)),
            Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => Ok(None),
            Err(error) => Err(Error::nats(format!("cannot read the stream: {error}"))),
        }
    }
}
