//! Which connections an incident covers, when an operator allows a resend for all of them.

use std::time::Duration;

use ledger::{Connection, RevokeReason, Status, Timestamp};

use super::Situation;

/// The lost replies that reveal an outage come before its incident opens: by up to this much.
const LEAD_TIME: Duration = Duration::from_secs(300);

/// What an incident says went wrong, and when.
pub struct Outage {
    pub symptom: Symptom,
    /// The first failure, if the evidence has it.
    pub began_at: Option<Timestamp>,
    pub opened_at: Timestamp,
    pub updated_at: Timestamp,
    pub resolved_at: Option<Timestamp>,
}

#[derive(Clone, Copy)]
pub enum Symptom {
    LostReplies,
    RefusedRefreshes,
    DeadGrant,
    DeadGrantBurst,
}

impl Outage {
    /// The status to search by, when the incident is about a whole provider.
    pub fn status_of_covered(&self) -> Status {
        match self.symptom {
            Symptom::DeadGrant | Symptom::DeadGrantBurst => Status::Revoked,
            Symptom::LostReplies | Symptom::RefusedRefreshes => Status::Uncertain,
        }
    }

    /// Whether this outage may be why the connection needs a resend. Trouble from another time is not covered,
    /// since the operator has not weighed it.
    pub fn covers(&self, situation: Situation<'_>) -> bool {
        let from = self.began_at.unwrap_or(self.opened_at - LEAD_TIME);
        let to = self.resolved_at.unwrap_or(situation.now);
        let Connection { doubt, kept, revoked, .. } = situation.connection;
        match self.symptom {
            Symptom::LostReplies => {
                situation.is_held()
                    && doubt.as_ref().is_some_and(|doubt| doubt.since <= to && from <= doubt.quiet_at)
            }
            Symptom::RefusedRefreshes => self.resolved_at.is_none() && situation.is_held(),
            Symptom::DeadGrant => kept.is_some_and(|kept| kept.since <= to),
            // Only those that ended on the provider's word alone, with no token in doubt.
            Symptom::DeadGrantBurst => {
                *revoked == Some(RevokeReason::DeadGrant)
                    && kept.is_some_and(|kept| (from..=self.updated_at).contains(&kept.since))
            }
        }
    }
}
