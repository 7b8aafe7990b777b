//! Queues an alert for each incident message.

use std::{sync::Arc, time::Duration};

use ledger::Ledger;
use tokio::sync::{Notify, watch};

use super::recipients::Recipients;
use crate::{
    error::Error,
    feed::{self, Content, Message, Selection, Topic},
    json::to_json,
    model::projection::ProjectionName,
    projection::{Batch, Output, Projection},
    store::{
        Writes,
        alerts::{self, NewAlert},
    },
};

pub(crate) struct Outbox {
    pub recipients: watch::Receiver<Recipients>,
    pub queued: Arc<Notify>,
}

impl Projection for Outbox {
    const NAME: ProjectionName = ProjectionName::Webhooks;
    const LONGEST_PAUSE: Duration = Duration::from_millis(250);

    async fn project(&mut self, ledger: &Ledger, batch: Batch) -> Result<Output, Error> {
        let recipients = self.recipients.borrow().clone();
        if recipients.endpoints.is_empty() || ledger.is_copy().await? {
            return Ok(batch.done(Writes::default()));
        }
        let selection = Selection { topics: vec![Topic::Incident], ..Selection::default() };
        let page = feed::read(ledger, batch.span.after, batch.span.through, &selection).await?;
        let alerts = page.messages.iter().filter_map(|message| alert(message, &recipients));
        let writes = alerts::add(alerts, ledger.now());
        if !writes.is_empty() {
            self.queued.notify_one();
        }
        Ok(Output { writes, ..batch.from.at(page.through).into() })
    }
}

fn alert<'a>(message: &'a Message, recipients: &'a Recipients) -> Option<NewAlert<'a>> {
    let Content::Incident { incident } = &message.data.content else { return None };
    Some(NewAlert {
        // A signature covers `id.timestamp.body`, so the scheme allows no dot in an id.
        id: message.id.replace('.', "_"),
        position: message.data.position,
        incident: incident.id,
        recipient: recipients.of(incident)?,
        body: to_json(message),
    })
}
