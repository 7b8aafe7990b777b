//! What the spool holds. A record is one line of JSON facts, then the secrets, sealed against that line.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use ledger::{Keyring, Secrets, Timestamp};
use serde::{Serialize, de::DeserializeOwned};

use super::disk::{Disk, Filled, Slot};
use crate::{Refusal, outcome::Outcome};

const OUTCOME: &[u8] = b"spool";
const MARKER: &[u8] = b"unrecorded deliveries";

pub struct Spool {
    disk: Arc<dyn Disk>,
    outcomes: AtomicUsize,
}

/// What earlier runs left in the spool.
#[derive(Default)]
pub struct Leftovers {
    pub outcomes: Vec<(Slot, Outcome)>,
    /// Each says since when tokens were served with no record in the ledger.
    pub markers: Vec<(Slot, Timestamp)>,
}

impl Spool {
    pub fn new(disk: Arc<dyn Disk>) -> Self {
        Self { disk, outcomes: AtomicUsize::new(0) }
    }

    /// Opens the records that earlier runs left.
    pub fn read(&self, records: Vec<Filled>, keyring: &Keyring) -> Leftovers {
        let mut left = Leftovers::default();
        for (slot, record) in records {
            if let Some((result, secrets)) = unseal(OUTCOME, &record, keyring) {
                left.outcomes.push((slot, Outcome { result, secrets }));
            } else if let Some((since, _)) = unseal(MARKER, &record, keyring) {
                left.markers.push((slot, since));
            } else {
                tracing::warn!(path = %slot, "this spool file is cut short or is another ledger's");
            }
        }
        metrics::gauge!("token_ledger_spooled_replies").increment(left.outcomes.len() as f64);
        self.outcomes.fetch_add(left.outcomes.len(), Ordering::Relaxed);
        left
    }

    pub async fn reserve(&self) -> Result<Slot, Refusal> {
        self.disk.reserve().await.map_err(|error| {
            tracing::warn!(%error, "cannot reserve room in the spool");
            metrics::counter!("token_ledger_spool_refusals_total").increment(1);
            Refusal::SpoolFull
        })
    }

    pub async fn write(&self, slot: &mut Slot, outcome: &Outcome, keyring: &Keyring) -> io::Result<()> {
        let record = |outcome: &Outcome| seal(OUTCOME, &outcome.result, &outcome.secrets, keyring);
        if let Err(error) = slot.write(record(outcome)?).await {
            // The reply may be larger than the slot, on a disk that has no more to give.
            slot.write(record(&outcome.refresh_token_only().ok_or(error)?)?).await?;
        }
        self.outcomes.fetch_add(1, Ordering::Relaxed);
        metrics::gauge!("token_ledger_spooled_replies").increment(1);
        Ok(())
    }

    /// Frees the slot of a spooled outcome that the ledger now has.
    pub async fn remove(&self, mut slot: Slot) {
        slot.clear().await;
        self.outcomes.fetch_sub(1, Ordering::Relaxed);
        metrics::gauge!("token_ledger_spooled_replies").decrement(1);
    }

    /// How many outcomes are in the spool and not in the ledger.
    pub fn unsaved(&self) -> usize {
        self.outcomes.load(Ordering::Relaxed)
    }
}

pub async fn write_marker(slot: &mut Slot, since: Timestamp, keyring: &Keyring) -> io::Result<()> {
    slot.write(seal(MARKER, &since, &Secrets::default(), keyring)?).await
}

fn seal(kind: &[u8], facts: &impl Serialize, secrets: &Secrets, keyring: &Keyring) -> io::Result<Vec<u8>> {
    let facts = serde_json::to_vec(facts)?;
    let sealed = keyring.seal(kind, &facts, secrets);
    Ok([facts, sealed].join(&b'\n'))
}

fn unseal<T: DeserializeOwned>(kind: &[u8], record: &[u8], keyring: &Keyring) -> Option<(T, Secrets)> {
    let mut parts = record.splitn(2, |byte| *byte == b'\n');
    let (facts, sealed) = (parts.next()?, parts.next()?);
    let secrets = keyring.unseal(kind, facts, sealed)?;
    Some((serde_json::from_slice(facts).ok()?, secrets))
}
