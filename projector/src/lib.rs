//! What is derived from the events: the current token view, the incidents and the feeds.
//!
//! Each is a `Projection` on the one runner, which commits its checkpoint together with its output. Refresh
//! decisions never read any of them, so a projection that lags or fails delays no token.
//!
//! To add one, implement `Projection` and start it in [`Projector::start`].

mod checkpoint;
pub mod feed;
pub mod incidents;
mod nats;
mod runner;
pub mod view;

use ledger::{Ledger, StoreError};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use self::nats::NatsSettings;
use self::runner::{Projection, Runner};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("NATS: {0}")]
    Nats(String),
}

/// This node's share of the work. Every node offers to run every projection, and one at a time does.
pub struct Projector {
    ledger: Ledger,
    runners: TaskTracker,
    stopping: CancellationToken,
}

impl Projector {
    pub async fn start(ledger: Ledger, nats: Option<NatsSettings>) -> Result<Self, Error> {
        let projector = Self { ledger, runners: TaskTracker::new(), stopping: CancellationToken::new() };
        projector.run(view::View).await?;
        projector.run(incidents::Incidents).await?;
        if let Some(settings) = nats {
            projector.run(nats::Publisher::connect(settings).await?).await?;
        }
        Ok(projector)
    }

    /// Stops, and lets other nodes take over at once.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.runners.close();
        self.runners.wait().await;
    }

    async fn run(&self, projection: impl Projection) -> Result<(), StoreError> {
        let runner = Runner::new(self.ledger.clone(), projection).await?;
        self.runners.spawn(runner.run(self.stopping.clone()));
        Ok(())
    }
}

/// For this crate's own types, all of whose map keys are text.
fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("projections serialize to JSON")
}
