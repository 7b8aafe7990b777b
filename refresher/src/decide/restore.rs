//! What a restored backup, or a copy, does to a connection before anything may be sent.

use ledger::{Connection, Event, Halt, Timestamp};

use super::Situation;

/// What an operator has said that a restored database is.
#[derive(Clone, Copy)]
pub enum Restoration {
    /// It takes the original's place, so every token that may be spent is put in doubt.
    Replacement(Halt),
    /// It runs beside the original, so every connection is put on standby.
    Copy,
}

impl Restoration {
    pub fn affects(self, connection: &Connection) -> bool {
        let Connection { revoked, tokens, .. } = connection;
        match self {
            Self::Replacement(halt) => {
                let received_at = tokens.issued_at.max(connection.last_success_at.unwrap_or_default());
                (revoked.is_none() || connection.is_being_revived())
                    && tokens.refresh.is_some()
                    && received_at <= halt.since
            }
            // An ended grant can come back by an operator's resend, or by a late token.
            Self::Copy => revoked.is_none() || connection.kept.is_some() || !connection.attempts.is_empty(),
        }
    }
}

impl Situation<'_> {
    /// When a send that a rewind has lost can no longer be on its way.
    pub(super) fn quiet_after_rewind(&self, found_at: Timestamp) -> Timestamp {
        found_at + self.contract.lease() + self.contract.late_answer_wait
    }

    /// There is no event if an interrupted run has recorded it already.
    pub fn restore(&self, restoration: Restoration) -> Option<Event> {
        let connection = self.connection;
        let event = match restoration {
            Restoration::Replacement(halt) => {
                let quiet_at = self.quiet_after_rewind(halt.since);
                let is_done = connection.doubt.as_ref().is_some_and(|doubt| doubt.quiet_at == quiet_at);
                (!is_done).then_some(Event::Doubted { quiet_at })
            }
            Restoration::Copy => (!connection.standby).then_some(Event::Copied),
        };
        event.filter(|_| restoration.affects(connection))
    }
}
