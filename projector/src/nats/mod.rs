//! The feed and the view on NATS JetStream. The database is the truth and these are copies, which nothing
//! waits for.

mod bucket;
mod client;
mod drift;
mod guard;
mod headers;
mod last_send;
mod names;
mod owner;
mod peers;
mod pipelining;
mod probe;
mod publisher;
mod stream;
mod witness;
mod writer;

use ledger::Ledger;

use self::{bucket::Bucket, guard::PublishGuard, publisher::Publisher, writer::StreamWriter};
pub use self::{
    client::{NatsCredentials, NatsSettings},
    names::NatsNames,
    peers::Served,
    probe::NatsProbe,
};
use crate::error::Error;

/// Returns at once. The client connects, and reconnects, in the background. The future tells copies of the ledger
/// that this node is running.
pub(crate) async fn connect(
    mut settings: NatsSettings,
    ledger: Ledger,
) -> Result<(Publisher, Bucket, impl Future<Output = ()>), Error> {
    let (servers, options) = client::options(&mut settings)?;
    let client = options.retry_on_initial_connect().connect(servers).await.map_err(Error::nats)?;
    let jetstream = client::context(client.clone());
    let stream = || StreamWriter::new(jetstream.clone(), publisher::stream_config(&settings));
    let guard = PublishGuard::new(client.clone(), settings.names.clone(), stream());
    let publisher = Publisher::new(stream(), settings.names.clone(), guard.clone());
    Ok((publisher, Bucket::new(jetstream, &settings, guard), peers::run(client, ledger)))
}
