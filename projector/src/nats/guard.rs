//! Whether this ledger may write to the stream and the bucket at all.

use std::sync::Arc;

use async_nats::Client;
use ledger::{Halt, Ledger, LedgerId};
use tokio::sync::Mutex;

use super::{
    names::NatsNames,
    owner,
    peers::{self, Served},
    writer::StreamWriter,
};
use crate::error::Error;

/// The stream's and the bucket's projections share one. The bucket goes with the stream.
#[derive(Clone)]
pub(super) struct PublishGuard(Arc<Mutex<State>>);

struct State {
    client: Client,
    names: NatsNames,
    stream: StreamWriter,
    /// Under which identity, and up to which sequence, the stream was last found to be ours.
    checked: Option<(LedgerId, i64)>,
    /// A halt during which no original was found running.
    cleared: Option<Halt>,
}

impl PublishGuard {
    pub fn new(client: Client, names: NatsNames, stream: StreamWriter) -> Self {
        Self(Arc::new(Mutex::new(State { client, names, stream, checked: None, cleared: None })))
    }

    /// Runs before the lease is taken, since it can take seconds. Makes the stream if it is missing.
    pub async fn check(&self, ledger: &Ledger) -> Result<(), Error> {
        let mut state = self.0.lock().await;
        let continuity = ledger.continuity().await?;
        if continuity.state.is_copying || owner::are_inherited(ledger, &state.names).await? {
            return Err(Error::StreamInherited { stream: state.names.stream() });
        }
        let identity = ledger.identity().await?;
        state.stream.describe_as(owner::description(identity));
        let stream = state.stream.open().await?;
        let checked = state.checked.take();
        if checked != Some((identity, stream.last_sequence())) || stream.info.state.messages == 0 {
            owner::check(Some(ledger), &stream).await?;
        }
        if checked.is_none_or(|(earlier, _)| earlier != identity) {
            owner::note_names(ledger, &state.names).await?;
        }
        state.checked = Some((identity, stream.last_sequence()));

        // A restored backup halts itself. If it is a copy, its messages would mislead the original's subscribers.
        let halt = continuity.state.halt;
        if halt.is_some()
            && halt != state.cleared
            && peers::ask(&state.client, ledger).await? == Served::Elsewhere
        {
            return Err(Error::ServedElsewhere);
        }
        state.cleared = halt;
        Ok(())
    }

    /// Runs before each batch. Gives the identity to publish under, unless the whole check must be made again.
    pub async fn confirm(&self, ledger: &Ledger) -> Result<LedgerId, Error> {
        let (identity, halt) = (ledger.identity().await?, ledger.continuity().await?.state.halt);
        let state = self.0.lock().await;
        let is_checked = state.checked.is_some_and(|(checked, _)| checked == identity);
        match is_checked && (halt.is_none() || halt == state.cleared) {
            true => Ok(identity),
            false => Err(Error::nats("the stream's owner must be checked again")),
        }
    }
}
