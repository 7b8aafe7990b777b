//! One reader of the feed's head, whose messages go to the streams of their tenants.

use std::{collections::HashMap, sync::Arc, time::Duration};

use ledger::{Ledger, Position, StoreError, Tenant};
use parking_lot::Mutex;
use projector::feed::{Message, Selection, Topic};
use tokio::{sync::broadcast, time::sleep};

use super::read::named_page;

const PAGE_EVENTS: u32 = 500;
/// A stream that is more batches behind than this reads for itself.
const BACKLOG_BATCHES: usize = 16;
/// Between reads at the head, so that a busy ledger is read in batches.
pub(super) const READ_INTERVAL: Duration = Duration::from_millis(20);
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// One tenant's messages since its previous batch, each with its JSON.
#[derive(Default)]
pub(super) struct Batch {
    pub messages: Vec<(Message, String)>,
    pub through: Position,
}

impl Batch {
    pub fn push(&mut self, message: Message) {
        let json = serde_json::to_string(&message).expect("messages serialize to JSON");
        self.messages.push((message, json));
    }
}

pub(super) struct Subscription {
    /// The batches hold every message of the tenant after this position.
    pub after: Position,
    pub batches: broadcast::Receiver<Arc<Batch>>,
}

pub(super) struct Fanout {
    ledger: Ledger,
    selection: Selection,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Every message up to here has been sent.
    position: Position,
    tenants: HashMap<Tenant, broadcast::Sender<Arc<Batch>>>,
}

impl Fanout {
    pub fn new(ledger: Ledger, topics: Vec<Topic>) -> Self {
        let selection = Selection { topics, most_events: PAGE_EVENTS, ..Selection::default() };
        Self { ledger, selection, state: Mutex::default() }
    }

    pub fn subscribe(&self, tenant: &Tenant) -> Subscription {
        let mut state = self.state.lock();
        if state.tenants.is_empty() {
            state.position = *self.ledger.head().borrow();
        }
        let sender =
            state.tenants.entry(tenant.clone()).or_insert_with(|| broadcast::Sender::new(BACKLOG_BATCHES));
        Subscription { batches: sender.subscribe(), after: state.position }
    }

    /// How far a subscription has got, if it has taken all that there is for it.
    pub fn reached_by(&self, Subscription { batches, .. }: &Subscription) -> Option<Position> {
        let state = self.state.lock();
        (batches.is_empty() && !batches.is_closed()).then_some(state.position)
    }

    pub async fn run(&self) {
        let mut heads = self.ledger.head();
        loop {
            let head = *heads.borrow_and_update();
            let Some(after) = self.position_if_wanted().filter(|position| *position < head) else {
                let _ = heads.changed().await;
                sleep(READ_INTERVAL).await;
                continue;
            };
            match self.read(after).await {
                Ok(through) if through > after && through.0 + i64::from(PAGE_EVENTS) < head.0 => {}
                Ok(_) => sleep(READ_INTERVAL).await,
                Err(error) => {
                    tracing::warn!(%error, "cannot read the feed for its streams");
                    // The fault may lie in one tenant's events. Each stream now reads for itself, and ends if it fails.
                    self.state.lock().tenants.clear();
                    sleep(RETRY_PAUSE).await;
                }
            }
        }
    }

    fn position_if_wanted(&self) -> Option<Position> {
        let mut state = self.state.lock();
        state.tenants.retain(|_, sender| sender.receiver_count() > 0);
        (!state.tenants.is_empty()).then_some(state.position)
    }

    async fn read(&self, after: Position) -> Result<Position, StoreError> {
        metrics::counter!("token_ledger_feed_reads_total", "reader" => "node").increment(1);
        let head = self.ledger.confirmed_head().await?.position.max(after);
        let page = named_page(&self.ledger, after, head, &self.selection).await?;
        let mut batches = HashMap::<Tenant, Batch>::new();
        for message in page.messages {
            batches.entry(message.data.tenant.clone()).or_default().push(message);
        }
        let mut state = self.state.lock();
        state.position = page.through;
        for (tenant, batch) in batches {
            if let Some(sender) = state.tenants.get(&tenant) {
                let _unheard = sender.send(Arc::new(Batch { through: page.through, ..batch }));
            }
        }
        Ok(page.through)
    }
}
