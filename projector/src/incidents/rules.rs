//! What each event does to the incidents of its connection or provider.

use ledger::{Actor, Event, IncidentId, Recorded, ReplaySource, RevokeReason, Status, Version};

use super::{Evidence, Finding, Kind};

#[derive(Debug, PartialEq)]
pub(crate) enum Effect {
    /// Opens an incident, or adds to the one that is open for the same finding.
    Report(Evidence),
    /// The trouble is over. Signs of theft are never cleared so: a person must resolve those.
    Clear(&'static [Kind]),
    Acknowledge(IncidentId, Actor),
    Resolve(IncidentId, Actor),
}

pub(crate) fn effects(recorded: &Recorded) -> Vec<Effect> {
    use Kind::*;
    let prior = recorded.standing.and_then(|standing| standing.prior);
    let cleared: &[Kind] = match recorded.event {
        Event::Connected { .. } if recorded.version == Version(1) => &[],
        Event::Connected { .. } | Event::Revoked { .. } | Event::Erased { .. } => {
            &[OutcomeUncertain, GrantRevoked, GrantExpiring]
        }
        Event::ProviderUp { .. } => &[ProviderUnavailable, ProviderMisconfigured],
        // Standby hides a doubt, and does not end it.
        Event::HandedOver { .. } => &[],
        _ if matches!(prior, Some(Status::Uncertain | Status::Revoked)) => &[OutcomeUncertain, GrantRevoked],
        _ => &[],
    };
    let step = match recorded.event {
        Event::IncidentAcknowledged { incident, by } => Some(Effect::Acknowledge(incident, by)),
        Event::IncidentResolved { incident, by } => Some(Effect::Resolve(incident, by)),
        _ => evidence(recorded).map(Effect::Report),
    };
    (!cleared.is_empty()).then_some(Effect::Clear(cleared)).into_iter().chain(step).collect()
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
                RevokeReason::Compromised => ReportedCompromised,
                RevokeReason::Replay | RevokeReason::Logout | RevokeReason::Deleted => return None,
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
        _ => return None,
    })
}
