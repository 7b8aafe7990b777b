//! The messages that every feed carries. They follow from the events alone, so any range can be sent again.

use std::collections::BTreeMap;

use ledger::{
    ConnectionId, Cursor, Event, EventFilter, EventSet, Generation, Ledger, Name, Need, Position,
    ProviderName, Recorded, RevokeReason, Span, Status, StoreError, Tenant, Timestamp, audit, words,
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    incidents::{self, Incident},
    model::{incident::RELEVANT, projection::ProjectionName},
    store::{self, StoredCursor},
};

/// A CloudEvents 1.0 document.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Message {
    pub specversion: &'static str,
    pub id: String,
    pub source: &'static str,
    #[serde(rename = "type")]
    pub kind: String,
    /// The NATS subject.
    pub subject: String,
    pub time: Timestamp,
    pub datacontenttype: &'static str,
    pub data: Data,
    #[serde(skip)]
    pub(crate) event_id: uuid::Uuid,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Data {
    pub tenant: Tenant,
    /// Null in a checkpoint, and in a message about a whole provider.
    pub connection_id: Option<ConnectionId>,
    /// The connection's name. Only the HTTP feed adds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<Name>,
    pub generation: Option<Generation>,
    pub position: Position,
    /// Counts from 0 the messages of one position, since an event can make several.
    pub part: u32,
    #[serde(flatten)]
    pub content: Content,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
#[serde(untagged)]
#[schema(as = News)]
pub enum Content {
    Status {
        change: Change,
        status: Status,
        reason: Option<RevokeReason>,
        /// The connection's own. One that covers its provider comes as a `provider` message.
        #[serde(flatten)]
        need: Need,
    },
    /// What all of a provider's connections now need, over and above their own.
    Provider {
        provider: ProviderName,
        #[serde(flatten)]
        need: Need,
    },
    Incident {
        incident: Box<Incident>,
    },
    Checkpoint(audit::Checkpoint),
    Rotated {
        // Always present, which is what tells this kind from the others in the schema.
        #[schema(required)]
        expires_at: Option<Timestamp>,
    },
}

words!(Change {
    Connected = "connected",
    AccountChanged = "account_changed",
    Activated = "activated",
    HandedOver = "handed_over",
    /// It is on standby, since the ledger was made a copy.
    Copied = "copied",
    Uncertain = "uncertain",
    Recovered = "recovered",
    Revoked = "revoked",
    Erased = "erased",
    /// Only what it needs has changed.
    Needs = "needs",
});

words!(Topic {
    Rotated = "rotated",
    Status = "status",
    Provider = "provider",
    Incident = "incident",
    Checkpoint = "checkpoint",
});

/// Which messages to read. By default, all.
pub struct Selection {
    pub tenant: Option<Tenant>,
    pub connection: Option<ConnectionId>,
    pub topics: Vec<Topic>,
    /// A page ends early rather than read more events than this.
    pub most_events: u32,
}

impl Default for Selection {
    fn default() -> Self {
        let topics = vec![Topic::Rotated, Topic::Status, Topic::Provider, Topic::Incident, Topic::Checkpoint];
        Self { tenant: None, connection: None, topics, most_events: u32::MAX }
    }
}

impl Selection {
    /// Holds at least the events behind the wanted messages.
    fn events(&self) -> EventSet {
        if self.topics.contains(&Topic::Rotated) {
            EventSet::WithoutSends
        } else if self.topics == [Topic::Incident] {
            RELEVANT
        } else {
            EventSet::WithoutRoutine
        }
    }

    pub fn includes(&self, message: &Message) -> bool {
        self.topics.contains(&message.data.content.topic())
            && self.connection.is_none_or(|id| message.data.connection_id == Some(id))
    }
}

pub struct Page {
    pub messages: Vec<Message>,
    /// Every message up to this position is in this page or before it.
    pub through: Position,
}

/// The messages after one position, up to another at most. A page ends before an event whose incidents have
/// not been worked out yet; routine rotations never wait for that.
pub async fn read(
    ledger: &Ledger,
    after: Position,
    mut through: Position,
    selection: &Selection,
) -> Result<Page, StoreError> {
    let filter = EventFilter {
        tenant: selection.tenant.as_ref(),
        stream: selection.connection.map(Into::into),
        ..EventFilter::within(Span { after, through }, selection.events())
    };
    let mut events = ledger.find_events(filter, selection.most_events).await?;
    if let Some(last) = events.last().filter(|_| events.len() == selection.most_events as usize) {
        through = last.position;
    }

    let mut changes = BTreeMap::new();
    let may_change_incidents = |recorded: &Recorded| !incidents::effects(recorded).is_empty();
    if selection.topics.contains(&Topic::Incident) && events.iter().any(may_change_incidents) {
        let projected = StoredCursor::named(ledger, ProjectionName::Incidents).read().await?.position;
        let mut unprojected = events.iter().filter(|recorded| recorded.position > projected);
        if let Some(pending) = unprojected.find(|recorded| may_change_incidents(recorded)) {
            through = Position(pending.position.0 - 1);
            events.retain(|recorded| recorded.position <= through);
        }
        changes = store::incidents::changes(ledger, Span { after, through }).await?;
    }

    let mut messages = Vec::with_capacity(events.len());
    for recorded in &events {
        let incidents = changes.remove(&recorded.position).into_iter().flatten();
        let incidents = incidents.map(|incident| Content::Incident { incident: incident.into() });
        let checkpoint = audit::Checkpoint::of(&recorded.event).map(Content::Checkpoint);
        let contents = status(recorded)
            .into_iter()
            .chain(rotation(recorded))
            .chain(checkpoint)
            .chain(incidents)
            .chain(provider(recorded));
        let all = (0..).zip(contents).map(|(part, content)| Message::new(recorded, part, content));
        messages.extend(all.filter(|message| selection.includes(message)));
    }
    Ok(Page { messages, through })
}

/// The id of a message that was published, and the event that it came from.
pub(crate) fn id_and_cursor(json: &[u8]) -> Option<(String, Cursor)> {
    let message: serde_json::Value = serde_json::from_slice(json).ok()?;
    let (id, position) = (message["id"].as_str()?, Position(message["data"]["position"].as_i64()?));
    Some((id.to_owned(), Cursor { position, event_id: id.split_once('.')?.0.parse().ok()? }))
}

/// Adds the connections' names as they are now. An erased connection has none.
pub async fn add_names(ledger: &Ledger, messages: &mut [Message]) -> Result<(), StoreError> {
    let names =
        ledger.names_of(messages.iter().filter_map(|message| message.data.connection_id).collect()).await?;
    for Message { data, .. } in messages {
        data.name = data.connection_id.and_then(|id| names.get(&id).cloned());
    }
    Ok(())
}

fn rotation(recorded: &Recorded) -> Option<Content> {
    match &recorded.event {
        Event::Connected { tokens, .. } | Event::Succeeded { tokens, .. }
            if recorded.standing?.generation.0 > 1 =>
        {
            Some(Content::Rotated { expires_at: tokens.expires_at })
        }
        _ => None,
    }
}

fn status(recorded: &Recorded) -> Option<Content> {
    let standing = recorded.standing?;
    let (change, reason) = match (&recorded.event, standing.prior, standing.status) {
        (Event::Connected { .. }, ..) => (Change::Connected, None),
        (Event::Identified { changed: true, .. }, ..) => (Change::AccountChanged, None),
        (Event::Activated { .. }, ..) => (Change::Activated, None),
        (Event::HandedOver { .. }, ..) => (Change::HandedOver, None),
        (Event::Copied, ..) => (Change::Copied, None),
        (Event::Revoked { reason, .. }, ..) => (Change::Revoked, Some(*reason)),
        (Event::Erased { .. }, ..) => (Change::Erased, None),
        (_, Some(_), Status::Uncertain) => (Change::Uncertain, None),
        (_, Some(Status::Uncertain | Status::Revoked), _) => (Change::Recovered, None),
        _ if recorded.new_need().is_some() => (Change::Needs, None),
        _ => return None,
    };
    Some(Content::Status { change, status: standing.status, reason, need: recorded.need()? })
}

fn provider(recorded: &Recorded) -> Option<Content> {
    let (provider, cause) = match recorded.event {
        Event::ProviderDown { ref provider, cause, again: false } => (provider, Some(cause)),
        Event::ProviderUp { ref provider, remaining } => (provider, remaining),
        Event::ProviderReconfigured { ref provider, cause, remaining } => (provider, cause.or(remaining)),
        _ => return None,
    };
    Some(Content::Provider { provider: provider.clone(), need: cause.map_or(Need::NOTHING, Need::after) })
}

impl Content {
    fn topic(&self) -> Topic {
        match self {
            Self::Rotated { .. } => Topic::Rotated,
            Self::Status { .. } => Topic::Status,
            Self::Provider { .. } => Topic::Provider,
            Self::Incident { .. } => Topic::Incident,
            Self::Checkpoint(_) => Topic::Checkpoint,
        }
    }
}

impl Message {
    fn new(recorded: &Recorded, part: u32, content: Content) -> Self {
        let (tenant, topic) = (recorded.tenant.clone(), content.topic());
        let connection = ConnectionId::from(recorded.stream);
        let (subject, connection_id) = match &content {
            Content::Incident { incident } => {
                (format!("token-ledger.{tenant}.{topic}.{}", incident.kind), incident.connection_id)
            }
            Content::Checkpoint(_) | Content::Provider { .. } => {
                (format!("token-ledger.{tenant}.{topic}"), None)
            }
            _ => (format!("token-ledger.{tenant}.{topic}.{connection}"), Some(connection)),
        };
        let generation = connection_id.and(recorded.standing).map(|standing| standing.generation);
        Self {
            specversion: "1.0",
            // Not the position, which a restored backup would use again for another event.
            id: format!("{}.{part}", recorded.id),
            source: "token-ledger",
            kind: format!("token-ledger.{topic}"),
            subject,
            time: recorded.at,
            event_id: recorded.id,
            datacontenttype: "application/json",
            data: Data {
                tenant,
                connection_id,
                name: None,
                generation,
                position: recorded.position,
                part,
                content,
            },
        }
    }
}
