//! What commands ask NATS. They sign in once, make nothing, and need no more rights than a server.

use async_nats::jetstream;
use ledger::Ledger;

use super::{
    client::{NatsSettings, context, options},
    owner,
    peers::{self, Served},
    pipelining,
    stream::Stream,
    witness,
};
use crate::error::Error;

pub struct NatsProbe {
    jetstream: jetstream::Context,
    settings: NatsSettings,
    stream: Option<Stream>,
}

impl NatsProbe {
    /// Fails unless JetStream answers.
    pub async fn connect(mut settings: NatsSettings) -> Result<Self, Error> {
        let (servers, options) = options(&mut settings)?;
        let jetstream = context(options.connect(servers).await.map_err(Error::nats)?);
        let stream = Stream::find(&jetstream, &settings.names.stream()).await?;
        Ok(Self { jetstream, settings, stream })
    }

    /// Fails as publishing would, if the stream is not this ledger's. `None` is a ledger that is yet to be made.
    pub async fn check_owner(&self, ledger: Option<&Ledger>) -> Result<(), Error> {
        let names = &self.settings.names;
        if let Some(ledger) = ledger
            && owner::are_inherited(ledger, names).await?
        {
            return Err(Error::StreamInherited { stream: names.stream() });
        }
        match &self.stream {
            Some(stream) => owner::check(ledger, stream).await,
            None => Ok(()),
        }
    }

    /// The streams that are written one message at a time, for want of atomic batches.
    pub async fn streams_without_batches(&self) -> Result<Vec<String>, Error> {
        let bucket = Stream::find(&self.jetstream, &format!("KV_{}", self.settings.names.bucket())).await?;
        let infos = self.stream.iter().chain(&bucket).map(|stream| &stream.info);
        Ok(infos
            .filter(|info| pipelining::lacks_batches(info))
            .map(|info| info.config.name.clone())
            .collect())
    }

    /// Asking also halts any other database of this ledger that lacks this one's newest send.
    pub async fn where_served(&self, ledger: &Ledger) -> Result<Served, Error> {
        let served = peers::ask(&self.jetstream.client(), ledger).await?;
        if served != Served::Nowhere {
            return Ok(served);
        }
        // Nodes that cannot answer, being older or lacking the right, still show by what they published meanwhile.
        let before = self.stream.as_ref().map_or(0, Stream::last_sequence);
        let Some(stream) = Stream::find(&self.jetstream, &self.settings.names.stream()).await? else {
            return Ok(served);
        };
        Ok(witness::unknown_events(ledger, &stream, before).await?.map_or(served, |_| Served::Elsewhere))
    }
}
