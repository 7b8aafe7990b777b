//! The messages that every feed carries. They follow from the events alone, so any range can be told again.

use ledger::{
    ConnectionId, Event, Generation, Ledger, Position, Recorded, RevokeReason, Status, StoreError, Tenant,
    Timestamp, words,
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    checkpoint::Checkpoint,
    incidents::{self, Incident},
};

/// A CloudEvents 1.0 document.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Message {
    pub specversion: &'static str,
    pub id: String,
    pub source: &'static str,
    #[serde(rename = "type")]
    pub kind: &'static str,
    /// The NATS subject.
    pub subject: String,
    pub time: Timestamp,
    pub datacontenttype: &'static str,
    pub data: Data,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Data {
    pub tenant: Tenant,
    /// Null in an incident about a whole provider.
    pub connection_id: Option<ConnectionId>,
    pub generation: Option<Generation>,
    pub position: Position,
    /// Counts from 0 the messages of one position, since an event can make several.
    pub part: u32,
    #[serde(flatten)]
    pub news: News,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(untagged)]
pub enum News {
    Status { change: Change, status: Status, reason: Option<RevokeReason> },
    Incident { incident: Box<Incident> },
    Rotated { expires_at: Option<Timestamp> },
}

words!(Change {
    Connected = "connected",
    Activated = "activated",
    Uncertain = "uncertain",
    Recovered = "recovered",
    Revoked = "revoked",
    Erased = "erased",
});

pub struct Page {
    pub messages: Vec<Message>,
    /// Every message up to this position is in this page or before it.
    pub through: Position,
}

/// The messages after one position, up to another at most. A page ends before an event whose incidents have
/// not been worked out yet; routine rotations never wait for that.
pub async fn read(ledger: &Ledger, after: Position, mut through: Position) -> Result<Page, StoreError> {
    let wanted = "position > ? AND position <= ? AND type NOT IN ('Requested', 'Sent') ORDER BY position";
    let mut events = ledger.events(|sql| sql.push(wanted).bind(after).bind(through)).await?;

    let mut changes = Vec::new();
    let may_change_incidents = |recorded: &&Recorded| !incidents::effects(recorded).is_empty();
    if events.iter().any(|recorded| may_change_incidents(&recorded)) {
        let judged = Checkpoint::read(ledger, incidents::NAME).await?.position;
        if let Some(unjudged) =
            events.iter().filter(may_change_incidents).find(|recorded| recorded.position > judged)
        {
            through = Position(unjudged.position.0 - 1);
            events.retain(|recorded| recorded.position <= through);
        }
        changes = incidents::changes(ledger, after, through).await?;
    }

    let mut changes = changes.into_iter().peekable();
    let mut messages = Vec::with_capacity(events.len());
    for recorded in &events {
        let incidents =
            std::iter::from_fn(|| changes.next_if(|(position, _)| *position == recorded.position));
        let incidents = incidents.map(|(_, incident)| News::Incident { incident: incident.into() });
        let news = status(recorded).into_iter().chain(rotation(recorded)).chain(incidents);
        messages.extend((0..).zip(news).map(|(part, news)| Message::new(recorded, part, news)));
    }
    Ok(Page { messages, through })
}

fn rotation(recorded: &Recorded) -> Option<News> {
    match &recorded.event {
        Event::Connected { tokens, .. } | Event::Succeeded { tokens, .. }
            if recorded.standing?.generation.0 > 1 =>
        {
            Some(News::Rotated { expires_at: tokens.expires_at })
        }
        _ => None,
    }
}

fn status(recorded: &Recorded) -> Option<News> {
    let standing = recorded.standing?;
    let (change, reason) = match (&recorded.event, standing.prior, standing.status) {
        (Event::Connected { .. }, ..) => (Change::Connected, None),
        (Event::Activated { .. }, ..) => (Change::Activated, None),
        (Event::Revoked { reason, .. }, ..) => (Change::Revoked, Some(*reason)),
        (Event::Erased { .. }, ..) => (Change::Erased, None),
        (_, Some(_), Status::Uncertain) => (Change::Uncertain, None),
        (_, Some(Status::Uncertain | Status::Revoked), _) => (Change::Recovered, None),
        _ => return None,
    };
    Some(News::Status { change, status: standing.status, reason })
}

impl Message {
    fn new(recorded: &Recorded, part: u32, news: News) -> Self {
        let (tenant, connection) = (recorded.tenant.clone(), ConnectionId::from(recorded.stream));
        let (kind, subject, connection_id) = match &news {
            News::Rotated { .. } => (
                "token-ledger.rotated",
                format!("token-ledger.{tenant}.rotated.{connection}"),
                Some(connection),
            ),
            News::Status { .. } => (
                "token-ledger.status",
                format!("token-ledger.{tenant}.status.{connection}"),
                Some(connection),
            ),
            News::Incident { incident } => (
                "token-ledger.incident",
                format!("token-ledger.{tenant}.incident.{}", incident.kind),
                incident.connection_id,
            ),
        };
        let generation = connection_id.and(recorded.standing).map(|standing| standing.generation);
        Self {
            specversion: "1.0",
            // Not the position, which a restored backup would use again for other news.
            id: format!("{}.{part}", recorded.id),
            source: "token-ledger",
            kind,
            subject,
            time: recorded.at,
            datacontenttype: "application/json",
            data: Data { tenant, connection_id, generation, position: recorded.position, part, news },
        }
    }
}
