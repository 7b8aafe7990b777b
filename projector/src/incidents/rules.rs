//! What each event does to the incidents of its connection or provider.

use ledger::{
    Actor, Cause, Event, Fault, IncidentId, Need, Needs, Recorded, ReplaySource, RevokeReason, Status,
    Version,
};

use crate::model::incident::{Evidence, Finding};

#[derive(Debug, PartialEq)]
pub(crate) enum Effect {
    /// Opens an incident, or adds to the one that is open for the same finding.
    Report(Evidence),
    /// The trouble is over. Signs of theft are never cleared so: a person must resolve those.
    Clear(Vec<Finding>),
    Acknowledge(IncidentId, Actor),
    Resolve(IncidentId, Actor),
}

pub(crate) fn effects(recorded: &Recorded) -> Vec<Effect> {
    let cleared = cleared(recorded);
    let step = match recorded.event {
        Event::IncidentAcknowledged { incident, by } => Some(Effect::Acknowledge(incident, by)),
        Event::IncidentResolved { incident, by } => Some(Effect::Resolve(incident, by)),
        _ => evidence(recorded).map(Effect::Report),
    };
    (!cleared.is_empty()).then_some(Effect::Clear(cleared)).into_iter().chain(step).collect()
}

fn cleared(recorded: &Recorded) -> Vec<Finding> {
    use Finding::*;
    const OF_TOKENS: [Finding; 5] =
        [ReplyLost, CheckRefused, RotationLost, ExpiredOrWithdrawn, EndedWithAccount];
    const OF_NEEDS: [Finding; 3] = [RequestRefused, KeepsRefusing, RanOut];
    let prior = recorded.standing.and_then(|standing| standing.prior);
    match recorded.event {
        Event::Connected { .. } if recorded.version == Version(1) => Vec::new(),
        Event::Connected { .. } | Event::Revoked { .. } | Event::Erased { .. } => {
            [&OF_TOKENS[..], &OF_NEEDS, &[AbsoluteLimit]].concat()
        }
        Event::ProviderUp { .. } => vec![ProviderFailing, SettingsRefused],
        Event::ProviderReconfigured { cause: None, .. } => vec![ConfigMismatch],
        // Standby hides a doubt, and does not end it.
        Event::HandedOver { .. } | Event::Copied => Vec::new(),
        _ if matches!(prior, Some(Status::Uncertain | Status::Revoked)) => {
            [&OF_TOKENS[..], &OF_NEEDS].concat()
        }
        _ if recorded.new_need() == Some(Need::NOTHING) => OF_NEEDS.to_vec(),
        _ => Vec::new(),
    }
}

/// The needs that nothing else opens an incident for.
fn finding_of(Need { needs, cause }: Need) -> Option<Finding> {
    match (needs, cause?) {
        (Needs::Operator, Cause::CheckRefused) => Some(Finding::CheckRefused),
        (Needs::Operator, Cause::Refused) => Some(Finding::KeepsRefusing),
        (Needs::Reauthorization, Cause::Expired) => Some(Finding::RanOut),
        (Needs::Settings, cause) if cause.fault() == Fault::Connection => Some(Finding::RequestRefused),
        _ => None,
    }
}

fn evidence(recorded: &Recorded) -> Option<Evidence> {
    use Finding::*;
    let of = |finding| Evidence {
        finding,
        position: recorded.position,
        version: recorded.version,
        generation: recorded.standing.map(|standing| standing.generation),
        attempt: None,
        cause: None,
        sends: None,
        by: None,
        ends_at: None,
        witness: None,
        since: None,
    };
    let became_uncertain = recorded
        .standing
        .is_some_and(|standing| standing.status == Status::Uncertain && standing.prior.is_some());
    Some(match recorded.event {
        Event::ReplayDetected { source, sends, by, .. } => {
            let finding = match source {
                ReplaySource::Caller => BroughtByCaller,
                ReplaySource::Provider if sends > 1 => ResentByUs,
                ReplaySource::Provider => UsedElsewhere,
            };
            Evidence { sends: Some(sends), by, ..of(finding) }
        }
        Event::Revoked { reason, attempt, by, .. } => {
            let finding = match reason {
                RevokeReason::DeadGrant => ExpiredOrWithdrawn,
                RevokeReason::LostRotation => RotationLost,
                RevokeReason::AccountRevoked => EndedWithAccount,
                RevokeReason::Compromised => ReportedCompromised,
                RevokeReason::Replay
                | RevokeReason::Logout
                | RevokeReason::Deleted
                | RevokeReason::Probed => return None,
            };
            Evidence { attempt, by, ..of(finding) }
        }
        Event::Uncertain { attempt, cause, .. } if became_uncertain => {
            Evidence { attempt: Some(attempt), cause: Some(cause), ..of(ReplyLost) }
        }
        Event::RewindDetected { witness, .. } => Evidence { witness: Some(witness), ..of(EventsLost) },
        // The rewind's one incident stands for every connection that it puts in doubt.
        Event::Doubted { .. } => return None,
        _ if became_uncertain => of(ReplyLost),
        Event::ExpiryNeared { ends_at } => Evidence { ends_at: Some(ends_at), ..of(AbsoluteLimit) },
        Event::ProviderDown { cause, .. } => {
            let finding = if cause.is_misconfiguration() { SettingsRefused } else { ProviderFailing };
            Evidence { cause: Some(cause), ..of(finding) }
        }
        Event::ProviderSuspected { since, .. } => Evidence { since: Some(since), ..of(ManyDeadGrants) },
        Event::ProviderReconfigured { cause: cause @ Some(_), .. } => {
            Evidence { cause, ..of(ConfigMismatch) }
        }
        // An import of tokens that expired long ago is no incident.
        Event::Connected { .. } | Event::Identified { .. } => return None,
        _ => {
            let need = recorded.new_need()?;
            Evidence { cause: need.cause, ..of(finding_of(need)?) }
        }
    })
}
