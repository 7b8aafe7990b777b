//! A stream as of its newest event, a change to one, and the rows that both are stored as.

use std::sync::Arc;

use uuid::Uuid;

use crate::{
    Aggregate, Assessment, Cursor, Event, Fingerprint, Keyring, Name, Need, Secrets, Standing, StoreError,
    Tenant, Timestamp, Version,
    crypto::keyring::{Mac, sealing_key_of},
    crypto::sealed_row::SealedRow,
    model::event::SCHEMA,
    model::json::to_json,
    model::need::write_body,
    store::{Append, EventRow, StreamRow},
};

#[derive(Clone)]
pub struct Record<A: Aggregate> {
    pub id: A::Id,
    pub tenant: Tenant,
    pub name: Option<Name>,
    pub version: Version,
    pub state: A,
    pub secrets: Secrets,
    /// The id of the sealing key, as of when the record was read.
    pub sealed_by: u32,
    pub(crate) mac: Mac,
    /// Set in a stand-in for a row that does not open.
    pub(crate) damage: Option<Box<Damage>>,
}

/// What a stand-in remembers of the row that it stands for.
#[derive(Clone, Default)]
pub(crate) struct Damage {
    /// A write to the row must find these, or it has changed since.
    pub row_version: Version,
    pub row_sealed: Vec<u8>,
    /// The row names another tenant than the events do.
    pub is_misplaced: bool,
    /// The version and MAC of the newest event. `None` if there is none, or the events fail their check too.
    pub tail: Option<(Version, Mac)>,
}

/// A condition on a commit: that this refresh token has still been seen just this often in the ledger.
/// It keeps two requests from bringing one token into two connections at once.
#[derive(Clone, Copy, Debug)]
pub struct Claim {
    pub token: Fingerprint,
    pub sightings: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Priority {
    #[default]
    Prompt,
    /// One of very many commits: others do not queue behind it, and its record is not cached.
    Bulk,
}

/// Events on their way into a stream, and the record as it will be if they get there.
pub struct Draft<A: Aggregate> {
    /// Boxed, since a draft is moved through several futures.
    next: Box<Record<A>>,
    at: Timestamp,
    events: Vec<(Event, Option<Standing>)>,
    need_before: Need,
    assessment: Option<Assessment>,
    /// When the sweep should next look at this stream.
    pub due: Option<Timestamp>,
    pub claim: Option<Claim>,
    pub priority: Priority,
}

impl<A: Aggregate> Record<A> {
    /// A stream with no events yet.
    pub fn new(id: A::Id, tenant: Tenant, name: Option<Name>) -> Self {
        let (version, state, secrets, mac) = Default::default();
        Self { id, tenant, name, version, state, secrets, sealed_by: 0, mac, damage: None }
    }

    /// Whether this stands in for a row that does not open. It then has no secrets, and its name is not vouched for.
    pub fn is_damaged(&self) -> bool {
        self.damage.is_some()
    }

    pub fn draft(&self, at: Timestamp) -> Draft<A> {
        Draft {
            next: Box::new(self.clone()),
            at,
            events: Vec::new(),
            need_before: self.state.need(),
            assessment: None,
            due: None,
            claim: None,
            priority: Priority::Prompt,
        }
    }

    pub(crate) fn from_row(row: &SealedRow, keyring: &Keyring) -> Result<Self, StoreError> {
        let damaged = || StoreError::Damaged(format!("the row of {} fails its check", A::Id::from(row.id)));
        let name = row.name.map(str::parse).transpose().map_err(|_| damaged())?;
        Ok(Self {
            secrets: row.unseal(keyring).ok_or_else(damaged)?,
            version: row.version,
            state: serde_json::from_str(row.snapshot).map_err(|_| damaged())?,
            sealed_by: sealing_key_of(row.sealed),
            mac: row.mac.try_into().map_err(|_| damaged())?,
            ..Self::new(row.id.into(), row.tenant.parse().map_err(|_| damaged())?, name)
        })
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

    pub fn in_bulk(self) -> Self {
        Self { priority: Priority::Bulk, ..self }
    }

    /// Says what the events leave the stream in need of. The last of them will carry that.
    pub fn assess(&mut self, need: Need) {
        self.assessment = Assessment::between(self.need_before, need);
        self.next.state.set_need(need);
    }

    pub(crate) fn record(&self) -> &Record<A> {
        &self.next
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

    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    pub(crate) fn ends_stream(&self) -> bool {
        self.events.iter().any(|(event, _)| matches!(event, Event::Erased { .. } | Event::KeyRemoved { .. }))
    }

    pub fn lets_a_token_leave(&self) -> bool {
        self.events.iter().any(|(event, _)| matches!(event, Event::Sent { .. }))
    }

    /// Chains the events and seals the secrets.
    pub(crate) fn finish(self, anchor: Cursor, keyring: &Keyring) -> (Arc<Record<A>>, Arc<Append>) {
        let Self { mut next, at, events, assessment, due, claim, .. } = self;
        let (stream, expected_mac): (Uuid, _) = (next.id.into(), next.mac);
        let expected = Version(next.version.0 - events.len() as i64);
        let events = (expected.0 + 1..).zip(events).map(|(version, (event, standing))| {
            let (access, refresh) = event.fingerprints();
            let mut row = EventRow {
                id: Uuid::now_v7(),
                stream,
                version: Version(version),
                at,
                schema: SCHEMA,
                anchor: anchor.position,
                anchor_tag: anchor.tag(),
                standing,
                tenant: next.tenant.clone(),
                kind: event.name(),
                body: write_body(&event, assessment.filter(|_| version == next.version.0)),
                access,
                refresh,
                mac: Mac::default(),
            };
            row.mac = row.chained_to(&next.mac, keyring);
            next.mac = row.mac;
            row
        });
        let events = events.collect();

        if let Some(damage) = &next.damage {
            // The name is the row's own word, so it is never sealed. A row that is still needed stays damaged.
            next.name.take_if(|_| damage.is_misplaced || !next.state.needs_its_row());
            next.damage.take_if(|_| !next.state.needs_its_row());
        }
        next.state.forget(&mut next.name, &mut next.secrets);
        let snapshot = to_json(&next.state);
        let (tenant, name) = (next.tenant.as_str(), next.name.as_ref().map(Name::as_str));
        let (version, mac) = (next.version, &next.mac);
        let unsealed = SealedRow {
            id: stream,
            kind: A::KIND,
            tenant,
            name,
            version,
            mac,
            snapshot: &snapshot,
            sealed: &[],
        };
        let sealed = if next.is_damaged() { Vec::new() } else { unsealed.seal(&next.secrets, keyring) };
        next.sealed_by = sealing_key_of(&sealed);
        let row = StreamRow {
            id: stream,
            version: next.version,
            due,
            kind: A::KIND,
            tenant: next.tenant.clone(),
            name: next.name.clone(),
            mac: next.mac,
            sealed,
            snapshot,
        };
        (next.into(), Arc::new(Append { expected, expected_mac, anchor, claim, stream: row, events }))
    }
}
