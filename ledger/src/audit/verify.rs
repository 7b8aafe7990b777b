//! The check of a whole ledger: its events in order, its checkpoints and the rows of its streams.

use std::sync::Arc;

use tokio::task::JoinSet;

use super::{
    checkpoint::{Checkpoint, PublicKey},
    digest_check::DigestCheck,
    fault::{CheckError, Fault, Problem},
    snapshots,
    stored_event::StoredEvent,
    walk::Walk,
};
use crate::{Cursor, Database, Keyring, MasterKey, Position, Sql, StoreError};

/// A ledger as of one moment, opened only to be read. A [`crate::Ledger`] would record a rewind on meeting an
/// altered head, and so change the evidence.
pub struct Audit {
    pub(super) database: Database,
    pub(super) keyring: Arc<Keyring>,
    pub(super) head: Cursor,
    /// The lowest and the highest position in use.
    span: Option<(i64, i64)>,
}

/// The counts are of what was checked before a fault, if any, ended the check.
#[derive(Debug, Default)]
pub struct Report {
    pub events: u64,
    pub streams: u64,
    pub checkpoints: u64,
    /// The ledger's own checkpoints vouch for the events up to here.
    pub checkpointed_through: Position,
    /// The first bad event alone; or, if the events are sound, the first few streams whose rows are not.
    pub faults: Vec<Fault>,
}

impl Audit {
    pub async fn open(database: Database, master: &MasterKey) -> Result<Self, StoreError> {
        if !Keyring::exists(&database).await? {
            return Err(StoreError::Setup("there is no ledger in this database".to_owned()));
        }
        let keyring = Arc::new(Keyring::open(&database, master).await?);
        // By column number, since an older schema names the head's columns otherwise.
        let sql = Sql::new(
            "SELECT (SELECT min(position) FROM events), (SELECT max(position) FROM events), head.* FROM head",
        );
        let row = database.fetch_optional(sql).await?;
        let row = row.ok_or_else(|| StoreError::Damaged("the row of `head` is missing".to_owned()))?;
        let (position, event_id) = row.get(3)?;
        Ok(Self {
            database,
            keyring,
            head: Cursor { position, event_id },
            span: row.get::<Option<i64>>(0)?.zip(row.get(1)?),
        })
    }

    /// How many events there are to check.
    pub fn size(&self) -> u64 {
        self.head.position.0.try_into().unwrap_or(0)
    }

    pub fn public_key(&self) -> PublicKey {
        PublicKey::of(&self.keyring)
    }

    /// Checks everything, also against checkpoints that were `kept` outside before this was opened. Tells
    /// `progress` of each page of events.
    pub async fn verify(
        &self,
        kept: Vec<Checkpoint>,
        mut progress: impl FnMut(u64),
    ) -> Result<Report, StoreError> {
        self.check(kept, |page| {
            progress(page.len() as u64);
            Ok(())
        })
        .await
    }

    /// Gives `visit` each page of events that has passed.
    pub(super) async fn check<E: From<StoreError>>(
        &self,
        kept: Vec<Checkpoint>,
        mut visit: impl FnMut(&[StoredEvent]) -> Result<(), E>,
    ) -> Result<Report, E> {
        let mut rows_check = JoinSet::new();
        rows_check.spawn(snapshots::check(self.database.clone(), self.keyring.clone(), self.head.position));

        let mut report = Report::default();
        let mut walk = Walk::new(&self.database, &self.keyring, Position(0), self.head.position);
        let mut digests = DigestCheck::new(&self.database, &self.keyring, kept, self.head.position);
        let ending = loop {
            match next_page(&mut walk, &mut digests).await {
                Ok(page) if page.is_empty() => break self.check_ends(walk.last()).and(digests.finish()),
                Ok(page) => {
                    report.events += page.len() as u64;
                    visit(&page)?;
                }
                Err(CheckError::Fault(fault)) => break Err(fault),
                Err(CheckError::Store(error)) => return Err(error.into()),
            }
        };
        (report.checkpoints, report.checkpointed_through) = (digests.passed, digests.agreed_through);
        match ending {
            Err(fault) => report.faults.push(fault),
            Ok(()) => {
                if let Some(checked) = rows_check.join_next().await {
                    (report.streams, report.faults) = checked.map_err(StoreError::from)??;
                }
            }
        }
        Ok(report)
    }

    /// The walk went from position 1 to the head. Nothing may lie outside that.
    fn check_ends(&self, last: Cursor) -> Result<(), Fault> {
        match self.span {
            Some((lowest, _)) if lowest < 1 => Err(Problem::Stray.at(Position(lowest))),
            Some((_, highest)) if highest > last.position.0 => Err(Problem::Stray.at(last.position.next())),
            _ if last != self.head => Err(Problem::Head.at(self.head.position)),
            _ => Ok(()),
        }
    }
}

async fn next_page(
    walk: &mut Walk<'_>,
    digests: &mut DigestCheck<'_>,
) -> Result<Vec<StoredEvent>, CheckError> {
    let page = walk.next_page().await?;
    for event in &page {
        digests.advance(event).await?;
    }
    Ok(page)
}
