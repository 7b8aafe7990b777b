//! A stream as of its newest event, a change to one, and the rows that both are stored as.

use std::fmt;

use serde::{Serialize, de::DeserializeOwned};
use uuid::Uuid;

use crate::{
    Event, Fingerprint, Generation, Keyring, Name, Row, Secrets, Standing, Status, StoreError, Tenant,
    Timestamp, Version,
    event::SCHEMA,
    keyring::{Mac, framed},
    secrets::to_json,
    store::{Append, EventRow, StreamRow},
};

/// The state that one kind of stream folds its events into.
pub trait Aggregate: Clone + Default + Serialize + DeserializeOwned + Send + Sync + 'static {
    const KIND: &'static str;
    type Id: Copy + From<Uuid> + Into<Uuid> + fmt::Display + Send + Sync;

    fn apply(&mut self, event: &Event, version: Version, at: Timestamp);

    fn standing(&self) -> Option<(Generation, Status)> {
        None
    }

    /// Destroys whatever this state has no further use for.
    fn forget(&self, _name: &mut Option<Name>, _secrets: &mut Secrets) {}
}

#[derive(Clone)]
pub struct Record<A: Aggregate> {
    pub id: A::Id,
    pub tenant: Tenant,
    pub name: Option<Name>,
    pub version: Version,
    pub state: A,
    pub secrets: Secrets,
    mac: Mac,
}

/// A condition on a commit: that this refresh token has still been seen just this often in the ledger.
/// It keeps two requests from bringing one token into two connections at once.
#[derive(Clone, Copy, Debug)]
pub struct Claim {
    pub token: Fingerprint,
    pub sightings: usize,
}

/// Events on their way into a stream, and the record as it will be if they get there.
pub struct Draft<A: Aggregate> {
    next: Record<A>,
    at: Timestamp,
    events: Vec<(Event, Option<Standing>)>,
    /// When the sweep should next look at this stream.
    pub due: Option<Timestamp>,
    pub claim: Option<Claim>,
}

impl<A: Aggregate> Record<A> {
    /// The columns of `streams` that [`Self::from_row`] reads.
    pub(crate) const COLUMNS: &'static str = "id, tenant, name, version, mac, snapshot, sealed";

    /// A stream with no events yet.
    pub fn new(id: A::Id, tenant: Tenant, name: Option<Name>) -> Self {
        let (version, state, secrets, mac) = Default::default();
        Self { id, tenant, name, version, state, secrets, mac }
    }

    pub fn draft(&self, at: Timestamp) -> Draft<A> {
        Draft { next: self.clone(), at, events: Vec::new(), due: None, claim: None }
    }

    /// Also returns the row's size, as a measure of the memory that the record takes.
    pub(crate) fn from_row(row: &Row, keyring: &Keyring) -> Result<(Self, usize), StoreError> {
        let id: Uuid = row.get(0)?;
        let damaged = || StoreError::Damaged(format!("the row of {} fails its check", A::Id::from(id)));
        let (snapshot, sealed): (&str, &[u8]) = (row.get(5)?, row.get(6)?);
        let mut record = Self {
            version: Version(row.get(3)?),
            mac: row.get::<&[u8]>(4)?.try_into().map_err(|_| damaged())?,
            state: serde_json::from_str(snapshot).map_err(|_| damaged())?,
            ..Self::new(id.into(), row.parse(1)?, row.parse_optional(2)?)
        };
        record.secrets =
            keyring.unseal(id.as_bytes(), &record.context(snapshot), sealed).ok_or_else(damaged)?;
        Ok((record, snapshot.len() + sealed.len()))
    }

    /// The rest of the row. Sealing against it binds the tokens to their tenant, connection and generation,
    /// and means that someone who can write the database cannot edit a snapshot to, say, lift a doubt.
    fn context(&self, snapshot: &str) -> Vec<u8> {
        let name = self.name.as_ref().map_or("", Name::as_str);
        let text = [A::KIND, self.tenant.as_str(), name, snapshot].map(str::as_bytes);
        framed(text.into_iter().chain([&self.version.0.to_be_bytes()[..], &self.mac]))
    }
}

impl<A: Aggregate> Draft<A> {
    pub fn push(&mut self, event: Event) {
        let before = self.next.state.standing().filter(|_| self.next.version > Version(0));
        self.next.version = self.next.version.next();
        self.next.state.apply(&event, self.next.version, self.at);
        let standing = self.next.state.standing().map(|(generation, status)| Standing {
            generation,
            status,
            prior: before.map(|(_, prior)| prior).filter(|prior| *prior != status),
        });
        self.events.push((event, standing));
    }

    /// The note is sealed beside the event and not in it, so that it can be erased.
    pub fn push_noted(&mut self, event: Event, note: Option<&str>) {
        self.push(event);
        self.next.secrets.details.notes.extend(note.map(|note| (self.next.version, note.to_owned())));
    }

    pub fn extend(&mut self, events: impl IntoIterator<Item = Event>) {
        events.into_iter().for_each(|event| self.push(event));
    }

    pub fn with(mut self, events: impl IntoIterator<Item = Event>) -> Self {
        self.extend(events);
        self
    }

    pub fn state(&self) -> &A {
        &self.next.state
    }

    pub fn version(&self) -> Version {
        self.next.version
    }

    pub fn secrets(&mut self) -> &mut Secrets {
        &mut self.next.secrets
    }

    /// Chains the events and seals the secrets.
    pub(crate) fn finish(self, keyring: &Keyring) -> (Record<A>, Append) {
        let Self { mut next, at, events, due, claim } = self;
        let stream: Uuid = next.id.into();
        let expected = Version(next.version.0 - events.len() as i64);
        let events = (expected.0 + 1..).zip(events).map(|(version, (event, standing))| {
            let mut row = EventRow {
                id: Uuid::now_v7(),
                stream,
                version: Version(version),
                at,
                schema: SCHEMA,
                standing,
                tenant: next.tenant.clone(),
                kind: event.name(),
                body: to_json(&event),
                access: event.tokens().and_then(|tokens| tokens.access),
                refresh: event.tokens().and_then(|tokens| tokens.refresh),
                mac: Mac::default(),
            };
            row.mac = row.chained_to(&next.mac, keyring);
            next.mac = row.mac;
            row
        });
        let events = events.collect();

        next.state.forget(&mut next.name, &mut next.secrets);
        let snapshot = to_json(&next.state);
        let row = StreamRow {
            id: stream,
            version: next.version,
            due,
            kind: A::KIND,
            tenant: next.tenant.clone(),
            name: next.name.clone(),
            mac: next.mac,
            sealed: keyring.seal(stream.as_bytes(), &next.context(&snapshot), &next.secrets),
            snapshot,
        };
        (next, Append { expected, claim, stream: row, events })
    }
}
