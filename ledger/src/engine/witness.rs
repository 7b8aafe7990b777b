//! Proof, kept outside the database, of how far the ledger once reached.

use std::{fs::File, os::unix::fs::FileExt};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use parking_lot::Mutex;
use subtle::ConstantTimeEq;
use tokio::sync::Notify;
use uuid::Uuid;

use crate::{Cursor, Keyring, Position, Timestamp};

/// "At this time, the ledger had this event."
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Witness {
    pub cursor: Cursor,
    pub at: Timestamp,
}

impl Witness {
    /// Text of a fixed length with a MAC, so that neither another ledger's witness nor a forged one can halt this.
    pub fn to_text(self, keyring: &Keyring) -> String {
        let Cursor { position, event_id } = self.cursor;
        let facts =
            [&position.0.to_be_bytes()[..], &self.at.ms().to_be_bytes(), event_id.as_bytes()].concat();
        BASE64_URL_SAFE_NO_PAD.encode([&facts[..], &keyring.chain([b"witness", &facts[..]])].concat())
    }

    pub fn from_text(text: &str, keyring: &Keyring) -> Option<Self> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).ok()?;
        let (position, rest) = bytes.split_first_chunk()?;
        let (at, rest) = rest.split_first_chunk()?;
        let cursor = Cursor {
            position: Position(i64::from_be_bytes(*position)),
            event_id: Uuid::from_bytes(*rest.first_chunk()?),
        };
        let witness = Self { cursor, at: Timestamp::from_ms(i64::from_be_bytes(*at)) };
        bool::from(witness.to_text(keyring).as_bytes().ct_eq(text.as_bytes())).then_some(witness)
    }
}

/// This node as a witness.
#[derive(Default)]
pub(crate) struct NodeWitness {
    state: Mutex<State>,
    alarm: Notify,
}

#[derive(Default)]
struct State {
    latest: Witness,
    /// What the database was found to lack, until that is recorded in it.
    lost: Option<Witness>,
    file: Option<File>,
    is_file_failing: bool,
}

impl NodeWitness {
    /// A new file gets a byte at once, so that it has its block before the disk can fill.
    pub fn keep_in(&self, file: File) {
        if file.metadata().is_ok_and(|metadata| metadata.len() == 0) {
            let _ = file.write_all_at(b"\n", 0);
        }
        self.state.lock().file = Some(file);
    }

    /// The file is written before any commit is acknowledged, so a killed process has still left its evidence.
    /// It is not synced: a witness that lags says less, but nothing false.
    pub fn note(&self, witness: Witness, keyring: &Keyring) {
        let mut state = self.state.lock();
        if state.lost.is_none() && witness.cursor.position > state.latest.cursor.position {
            state.latest = witness;
            let write = |file: &File| file.write_all_at(witness.to_text(keyring).as_bytes(), 0).err();
            let error = state.file.as_ref().and_then(write);
            if let Some(error) = error.as_ref().filter(|_| !state.is_file_failing) {
                tracing::warn!(%error, "cannot write the witness file");
            }
            state.is_file_failing = error.is_some();
        }
    }

    pub fn report_lost(&self, cursor: Cursor) {
        let mut state = self.state.lock();
        let at = state.latest.at;
        state.lost.get_or_insert(Witness { cursor, at });
        self.alarm.notify_one();
    }

    pub fn lost(&self) -> Option<Witness> {
        self.state.lock().lost
    }

    pub fn clear_lost(&self) {
        let mut state = self.state.lock();
        (state.lost, state.latest) = Default::default();
    }

    pub async fn alarm(&self) {
        self.alarm.notified().await;
    }
}
