//! Starts and stops the projections on one node.

use std::sync::Arc;

use ledger::{Ledger, Position, StoreError};
use tokio::sync::{Notify, watch};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    alerts::{self, Outbox, Recipients},
    error::Error,
    gauges,
    incidents::Incidents,
    model::projection::{Progress, ProjectionName},
    nats::{self, NatsSettings},
    outcomes::Outcomes,
    projection::Projection,
    rebuild,
    runner::Runner,
    store::cursors,
    view::View,
};

/// This node's share of the work. Every node offers to run every projection, and one at a time does.
pub struct Projector {
    ledger: Ledger,
    names: Vec<ProjectionName>,
    recipients: watch::Sender<Recipients>,
    rebuild_asked: Arc<Notify>,
    tasks: TaskTracker,
    stopping: CancellationToken,
}

impl Projector {
    pub async fn start(
        ledger: Ledger,
        nats: Option<NatsSettings>,
        recipients: Recipients,
    ) -> Result<Self, Error> {
        let mut projector = Self {
            ledger: ledger.clone(),
            names: Vec::new(),
            recipients: watch::Sender::new(recipients),
            rebuild_asked: Arc::default(),
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
        };
        let (recipients, queued) = (projector.recipients.subscribe(), Arc::new(Notify::new()));
        projector.run_table(View::default).await?;
        projector.run_table(|| Incidents).await?;
        projector.run_table(|| Outcomes).await?;
        projector.run(Outbox { recipients: recipients.clone(), queued: queued.clone() }).await?;
        if let Some(settings) = nats {
            let (mut publisher, bucket, peers) = nats::connect(settings, ledger.clone()).await?;
            projector.spawn(peers);
            publisher.check_witness_at_start(&ledger).await;
            projector.run(publisher).await?;
            projector.run(bucket).await?;
        }
        projector.spawn(alerts::dispatch(ledger.clone(), recipients, queued));
        projector.spawn(gauges::keep_current(ledger, projector.names.clone()));
        Ok(projector)
    }

    pub fn set_recipients(&self, recipients: Recipients) {
        self.recipients.send_replace(recipients);
    }

    /// How far each projection that this node runs has come.
    pub async fn progress(&self) -> Result<Vec<Progress>, StoreError> {
        cursors::progress(&self.ledger, &self.names).await
    }

    /// Has a projection made again, by whichever node gets to it. A feed sends its messages after a position
    /// once more. A table is built from the start, beside the live one, and takes no position.
    pub async fn rebuild(&self, name: ProjectionName, after: Position) -> Result<(), StoreError> {
        if name.is_table() {
            cursors::begin_rebuild(&self.ledger, name).await?;
            self.rebuild_asked.notify_waiters();
            Ok(())
        } else {
            cursors::rewind(&self.ledger, name, after).await
        }
    }

    /// Stops, and lets other nodes take over at once.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    async fn run<P: Projection>(&mut self, projection: P) -> Result<(), StoreError> {
        let runner = Runner::new(self.ledger.clone(), projection).await?;
        self.names.push(P::NAME);
        self.tasks.spawn(runner.run(self.stopping.clone()));
        Ok(())
    }

    /// A rebuild runs beside the live projection, on a second instance of it.
    async fn run_table<P: Projection>(&mut self, new: impl Fn() -> P) -> Result<(), StoreError> {
        self.run(new()).await?;
        self.spawn(rebuild::run(self.ledger.clone(), new(), self.rebuild_asked.clone()));
        Ok(())
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.stopping.clone().run_until_cancelled_owned(task));
    }
}
