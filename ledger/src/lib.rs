//! Append-only event streams with version checks, and the secrets that are sealed beside them.
//!
//! [`Ledger::update`] changes a stream: it turns a [`Record`] into a [`Draft`] of [`Event`]s and commits that, and
//! decides again if someone else has appended to the stream first.
//!
//! To add an event, add a variant to [`Event`] and fold it in the [`Aggregate`] it belongs to. Stored events
//! and snapshots must keep opening, so a new field needs a serde default. They must also fold as they did, or
//! `verify` takes their snapshots for forged: new behaviour hangs on a new event, field or word.

pub mod audit;
mod crypto;
mod engine;
mod error;
mod model;
mod queries;
mod recovery;
#[cfg(feature = "simulation")]
pub mod simulation;
mod store;
#[cfg(test)]
mod tests;

pub use crate::{
    crypto::{
        keyring::Keyring,
        master_key::MasterKey,
        secrets::{Details, Fingerprint, Secrets, Token},
    },
    engine::witness::Witness,
    engine::{
        Ledger,
        commit::{Commit, Conflict, Updated},
        record::{Claim, Draft, Priority, Record},
    },
    error::StoreError,
    model::{
        account::Account,
        aggregate::Aggregate,
        cause::{Cause, Fault},
        connection::*,
        continuity::{Continuity, Halt},
        delivery_gaps::DeliveryGap,
        event::*,
        extra::{Extra, InvalidJson},
        health::ProviderHealth,
        ids::*,
        key::{ApiKey, Role},
        labels::{Labels, Retagging, Tag},
        names::{InvalidValue, Name, Owner, ProviderName, Tenant},
        need::{Assessment, Need, Needs},
        scopes::Scopes,
        time::Timestamp,
    },
    queries::changes::{Attributes, ConnectionChange, RefreshOutcome, RefreshResult, Snapshot},
    queries::events::{Cursor, Recorded},
    queries::filter::{EventFilter, EventSet, Span},
    queries::listing::{NamePage, Picks},
    store::{Database, Field, Location, PostgresStatus, Row, Schema, Sql, Value},
};
