//! Folding a connection's events, a page at a time.

use std::ops::ControlFlow;

use ledger::{Aggregate, Connection, Ledger, Record, Recorded, StoreError, Timestamp, Version};

const PAGE_EVENTS: u32 = 2000;

/// A point in a connection's history.
#[derive(Clone, Copy)]
pub enum Moment {
    At(Timestamp),
    Version(Version),
}

/// A connection as one of its events left it.
#[derive(Default)]
pub struct Past {
    pub state: Connection,
    pub version: Version,
    /// When that event happened.
    pub at: Timestamp,
}

/// Gives `None` if the connection did not exist yet.
pub async fn state_at(
    ledger: &Ledger,
    record: &Record<Connection>,
    moment: Moment,
) -> Result<Option<Past>, StoreError> {
    let mut past = Past::default();
    let fold = |&Recorded { ref event, version, at, assessment, .. }: &Recorded| match moment {
        Moment::At(time) if at > time => ControlFlow::Break(()),
        Moment::Version(last) if version > last => ControlFlow::Break(()),
        _ => {
            past.state.apply(event, version, at);
            if let Some(assessment) = assessment {
                past.state.set_need(assessment.need);
            }
            (past.version, past.at) = (version, at);
            ControlFlow::Continue(())
        }
    };
    walk(ledger, record, fold).await?;
    Ok(Some(past).filter(|past| past.version > Version(0)))
}

/// Visits the events that made `record`, oldest first, holding one page at a time.
pub(super) async fn walk(
    ledger: &Ledger,
    record: &Record<Connection>,
    mut visit: impl FnMut(&Recorded) -> ControlFlow<()>,
) -> Result<(), StoreError> {
    let mut seen = Version(0);
    while seen < record.version {
        let page = ledger.history(record.id.into(), seen, PAGE_EVENTS).await?;
        let missing = || StoreError::Damaged(format!("{} lacks its events after version {seen}", record.id));
        seen = page.last().ok_or_else(missing)?.version;
        let mut events = page.iter().take_while(|recorded| recorded.version <= record.version);
        if events.try_for_each(&mut visit).is_break() {
            break;
        }
    }
    Ok(())
}
