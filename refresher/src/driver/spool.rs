//! Outcomes that the database has not taken yet, sealed on this node's disk so that they survive a crash.
//!
//! A file is one line of JSON facts, then the secrets, sealed against that line.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use ledger::Keyring;

use super::save::{Facts, Outcome};

const SEALED_FOR: &[u8] = b"spool";

pub(super) struct Spool(PathBuf);

impl Spool {
    pub fn open(dir: &Path) -> io::Result<Self> {
        fs::create_dir_all(dir)?;
        Ok(Self(dir.to_owned()))
    }

    pub async fn write(&self, outcome: &Outcome, keyring: &Keyring) -> io::Result<()> {
        let facts = serde_json::to_vec(&outcome.facts)?;
        let sealed = keyring.seal(SEALED_FOR, &facts, &outcome.secrets);
        let (dir, path) = (self.0.clone(), self.path(&outcome.facts));
        let write = move || {
            let mut file = File::create(path)?;
            file.write_all(&[facts, sealed].join(&b'\n'))?;
            file.sync_all()?;
            File::open(dir)?.sync_all()
        };
        tokio::task::spawn_blocking(write).await?
    }

    /// A file that stays behind does no harm: saving an outcome again changes nothing.
    pub async fn remove(&self, outcome: &Outcome) {
        let _ = tokio::fs::remove_file(self.path(&outcome.facts)).await;
    }

    pub fn read_all(&self, keyring: &Keyring) -> io::Result<Vec<Outcome>> {
        let mut outcomes = Vec::new();
        for entry in fs::read_dir(&self.0)? {
            let path = entry?.path();
            match fs::read(&path).ok().and_then(|bytes| open(&bytes, keyring)) {
                Some(outcome) => outcomes.push(outcome),
                None => {
                    tracing::warn!(path = %path.display(), "this spool file is cut short or is another ledger's")
                }
            }
        }
        Ok(outcomes)
    }

    fn path(&self, facts: &Facts) -> PathBuf {
        self.0.join(format!("{}-{}.sealed", facts.connection, facts.attempt))
    }
}

fn open(bytes: &[u8], keyring: &Keyring) -> Option<Outcome> {
    let mut parts = bytes.splitn(2, |byte| *byte == b'\n');
    let (facts, sealed) = (parts.next()?, parts.next()?);
    Some(Outcome {
        secrets: keyring.unseal(SEALED_FOR, facts, sealed)?,
        facts: serde_json::from_slice(facts).ok()?,
    })
}
