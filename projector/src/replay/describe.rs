//! Each event as a sentence. It holds ids, times and fixed words, and nothing that a provider wrote.

use ledger::{Actor, Cause, Event, Fate, Need, Needs, ReplaySource, RevocationStatus, RevokeReason, Why};

use super::exchange::Exchange;

pub(super) fn event(event: &Event, need: Option<Need>, exchange: Option<Exchange>) -> String {
    let after = exchange.and_then(|exchange| exchange.took_ms).map(|ms| format!(" after {}", span(ms)));
    let after = after.unwrap_or_default();
    let sentence = match *event {
        Event::Connected { ref provider, consent: Some(_), by, .. } => {
            format!("the user consented at {provider}, through a link that {} made", who(by))
        }
        Event::Identified { changed: true, .. } => "the connection now belongs to another account".into(),
        Event::Identified { .. } => "the provider said whose account it is".into(),
        Event::GrantReplaced => {
            "the grant is being replaced by another account's, and is to be revoked".into()
        }
        Event::Connected { ref provider, standby, by, .. } => {
            let standby = if standby { ", on standby" } else { "" };
            format!("{} stored an authorization for {provider}{standby}", who(by))
        }
        Event::Amended { by, .. } => {
            format!("{} changed its owner, labels, extra fields or parameters", who(by))
        }
        Event::Activated { by, .. } => format!("{} ended the standby", who(by)),
        Event::Requested { by, why, .. } => format!("{} asked for a refresh: {}", who(by), motive(why)),
        Event::Sent { node, deadline, .. } => {
            format!("{node} sent the refresh token, holding the lease until {deadline}")
        }
        Event::Succeeded { ref tokens, late, .. } => {
            let brought = match (tokens.access, tokens.refresh) {
                (Some(_), Some(_)) => "a new pair of tokens",
                (Some(_), None) => "an access token, and the refresh token stays",
                (None, Some(_)) => "a new refresh token, but no access token",
                (None, None) => "no new token",
            };
            format!("the provider answered{}{after} with {brought}", if late { " late" } else { "" })
        }
        Event::Failed { cause, counts: true, .. } => {
            format!("the resend was refused{after}: {}", fault(cause))
        }
        Event::Failed { cause, .. } => {
            format!("the attempt failed{after} and spent nothing: {}", fault(cause))
        }
        Event::Uncertain { cause, .. } => format!("the token is in doubt{after}: {}", fault(cause)),
        Event::LateAnswer { cause, fate, .. } => {
            let result = match fate {
                Some(Fate::Spare) => "its refresh token is kept as a spare",
                Some(Fate::Revoke) => "its tokens are to be revoked",
                Some(Fate::Discard) => "its tokens were discarded",
                None => cause.map_or("it brought nothing", fault),
            };
            format!("an earlier attempt ended{after}, too late to change the token: {result}")
        }
        Event::SpareTaken { .. } => "the refresh token was called dead, and a spare took its place".into(),
        Event::Introspected { active, cause, by_access_token, .. } => match (active, by_access_token) {
            (Some(true), false) => "the provider says that the token in doubt is still active".into(),
            (Some(false), false) => "the provider says that the token in doubt is not active".into(),
            (Some(true), true) => "the access token still works, so the token in doubt was not spent".into(),
            (Some(false), true) => {
                "the access token no longer works, so the token in doubt may be spent".into()
            }
            (None, _) => {
                let why = cause.map(|cause| format!(": {}", fault(cause))).unwrap_or_default();
                format!("the provider did not say whether the token in doubt is active{why}")
            }
        },
        Event::ResendAllowed { by, .. } => format!("{} allowed one more send of the refresh token", who(by)),
        Event::Doubted { .. } => "the ledger was rewound, so the token may have been spent".into(),
        Event::Delivered { to, .. } => format!("{} received this generation's access token", who(to)),
        Event::LateDelivery { to, served_generation, served_at } => format!(
            "{} received generation {served_generation}'s access token at {served_at}, when that could not be recorded",
            who(to)
        ),
        Event::DeliveriesLost { since, until } => format!(
            "records of deliveries from {since} to {until} may be lost, so any key may have read any token that it \
             could reach then"
        ),
        Event::HandedOver { by, .. } => format!("{} handed the tokens over to another system", who(by)),
        Event::ReplayDetected { source, sends, by, .. } => {
            let seen = match source {
                ReplaySource::Provider => "the provider says that the refresh token was used before".into(),
                ReplaySource::Caller => {
                    format!("{} brought a refresh token that was replaced", by.map_or("a caller".into(), who))
                }
            };
            format!("{seen} (sends from here: {sends})")
        }
        Event::Revoked { reason, by, .. } => match by {
            Some(by) => format!("{} revoked the connection: {}", who(by), ending(reason)),
            None => format!("the connection ended{after}: {}", ending(reason)),
        },
        Event::Discarded => "the dead grant's refresh token was destroyed".into(),
        Event::Postponed { cause } => format!("a refresh was put off: {}", fault(cause)),
        Event::Reassessed => match need.and_then(|need| Some((need.needs, need.cause?))) {
            Some((needs, cause)) => format!("it now needs {}: {}", remedy(needs), fault(cause)),
            None => "it needs nothing any more".into(),
        },
        Event::Implicated => {
            "another grant of its account was revoked as compromised, which may have ended this one".into()
        }
        Event::RevocationDeferred { .. } => {
            "the revocation waits, since it would end the account's other grants".into()
        }
        Event::RevocationSent { .. } => "the provider was asked to revoke a token".into(),
        Event::ProviderRevocation { outcome, .. } => at_provider(Some(outcome)).into(),
        Event::ExpiryNeared { ends_at, .. } => {
            format!("the provider will end this authorization at {ends_at}")
        }
        Event::Erased { by, .. } => format!("{} erased the name and the secrets", who(by)),
        Event::ProviderDown { ref provider, cause, .. } => {
            format!("sending to {provider} stopped: {}", fault(cause))
        }
        Event::ProviderUp { ref provider, .. } => format!("sending to {provider} resumed"),
        Event::ProviderSuspected { ref provider, since } => {
            format!(
                "{provider} has called every grant dead since {since}, so further verdicts are provisional"
            )
        }
        Event::ProviderReconfigured { ref provider, cause, .. } => match cause {
            Some(cause) => format!("grants at {provider} cannot be refreshed: {}", fault(cause)),
            None => format!("the config fits the grants at {provider} again"),
        },
        Event::IncidentAcknowledged { incident, by, .. } => format!("{} acknowledged {incident}", who(by)),
        Event::IncidentResolved { incident, by, .. } => format!("{} resolved {incident}", who(by)),
        Event::KeyCreated { role, expires_at, by, .. } => {
            let until = expires_at.map(|at| format!(", good until {at}")).unwrap_or_default();
            format!("{} made an API key with the role {role}{until}", who(by))
        }
        Event::KeyRemoved { by, .. } => format!("{} removed an API key", who(by)),
        Event::Padding { .. } => "this position was left empty, since a lost event had it".into(),
        Event::RewindDetected { lost, .. } => {
            format!("the ledger was found rewound, lacking position {lost}, and sending stopped")
        }
        Event::RewindRecovered { doubted, .. } => {
            let terms = if doubted { "with the tokens in doubt" } else { "on an operator's word" };
            format!("sending resumed after the rewind, {terms}")
        }
        Event::CopyBegun { identity } => format!("the ledger was made a copy, with the identity {identity}"),
        Event::Copied => "the ledger was made a copy, which put this connection on standby".into(),
        Event::CopyCompleted => "every connection of the copy was on standby, and sending resumed".into(),
        Event::Rekeyed { sealing_key, .. } => format!("sealing key {sealing_key} came into use"),
        Event::Checkpointed { through, .. } => format!("the events up to position {through} were signed"),
    };
    as_sentence(&sentence)
}

/// Ids keep their case, so that they can be copied.
pub(super) fn as_sentence(words: &str) -> String {
    let is_id = words.split(' ').next().is_some_and(|first| first.contains('_'));
    let mut sentence = format!("{words}.");
    if let Some(first) = sentence.get_mut(..1).filter(|_| !is_id) {
        first.make_ascii_uppercase();
    }
    sentence
}

pub(super) fn at_provider(status: Option<RevocationStatus>) -> &'static str {
    match status {
        Some(RevocationStatus::Confirmed) => "the provider confirmed the revocation",
        Some(RevocationStatus::Pending) => "the provider has not confirmed the revocation yet",
        Some(RevocationStatus::Failed) => "the provider never confirmed the revocation: end the grant there",
        Some(RevocationStatus::Unsupported) => "the grant could not be revoked at the provider: end it there",
        None => "the provider was not asked to revoke the grant",
    }
}

fn who(actor: Actor) -> String {
    match actor {
        Actor::System => "the service".into(),
        Actor::Operator => "an operator".into(),
        Actor::Admin => "the admin key".into(),
        Actor::Key(id) => id.to_string(),
    }
}

fn span(ms: i64) -> String {
    match ms {
        ..1000 => format!("{ms} ms"),
        1000..120_000 => format!("{:.1} s", ms as f64 / 1000.0),
        _ => format!("{} min", ms / 60_000),
    }
}

fn motive(why: Why) -> &'static str {
    match why {
        Why::Expiring => "the access token was missing, expired or about to expire",
        Why::Forced => "it wanted a newer token",
        Why::Ahead => "the token is in use and will soon expire",
        Why::KeepAlive => "the grant must not lie idle",
        Why::Retry => "the last try failed, and spent nothing",
        Why::SuspectVerdict => "the verdict that the grant is dead was provisional",
        Why::Implicated => "the grant may have ended with another of its account",
        Why::Spare => "the spare has to be tried",
        Why::ReuseHarmless => "a resend does no harm at this provider",
        Why::InsideGrace => "a resend is still inside the provider's grace window",
        Why::ReuseRefused => "at worst this provider refuses a resend",
        Why::StillActive => "the provider called the token in doubt active",
        Why::Operator => "an operator allowed a resend",
        Why::AfterExpiry => "the access token has expired, and the contract then allows one resend",
    }
}

fn fault(cause: Cause) -> &'static str {
    match cause {
        Cause::Unreachable => "the provider could not be reached",
        Cause::Blocked => "a page stood in the provider's place, for requests with no token too",
        Cause::Refused => "the provider refused with an error that no rule matches",
        Cause::ErrorPage => "an error page came in place of the reply",
        Cause::Skipped => "the token was never sent",
        Cause::RateLimited => "the provider's rate limit was reached",
        Cause::TemporarilyUnavailable => "the provider was unavailable",
        Cause::NonceRequired => "the provider wanted a new DPoP nonce",
        Cause::InvalidClient => "the provider rejected the client's credentials",
        Cause::InvalidRequest => "the provider rejected the request",
        Cause::InvalidScope => "the provider rejected the scopes",
        Cause::InvalidProof => "the provider rejected the DPoP proof",
        Cause::UnauthorizedClient => "the provider does not let this client refresh",
        Cause::UnsupportedGrantType => "the provider does not refresh at this endpoint",
        Cause::DeadGrant => "the provider called the token dead",
        Cause::Reused => "the provider called the token reused",
        Cause::Deadline => "no outcome was saved by the deadline",
        Cause::NoAnswer => "no answer came",
        Cause::ConnectionLost => "the connection to the provider broke",
        Cause::ServerError => "the provider answered with a server error",
        Cause::Concurrent => "the provider reported a concurrent request",
        Cause::Unreadable => "the reply could not be read",
        Cause::Internal => "the sending node had an internal error",
        Cause::SuspectVerdict => "the provider called the token dead, as it was calling every token",
        Cause::ReplyLost => "a reply was lost, so the token may be spent",
        Cause::CheckRefused => "the provider will not say whether the token in doubt is spent",
        Cause::Rewound => "the ledger was rewound, so the token may be spent",
        Cause::Expired => "the access token has expired, and nothing can replace it",
        Cause::Standby => "the access token has expired on standby",
        Cause::HandedOver => "the access token has expired since the handover",
        Cause::Logout => ending(RevokeReason::Logout),
        Cause::Compromised => ending(RevokeReason::Compromised),
        Cause::Deleted => ending(RevokeReason::Deleted),
        Cause::Probed => ending(RevokeReason::Probed),
        Cause::Replay => ending(RevokeReason::Replay),
        Cause::LostRotation => ending(RevokeReason::LostRotation),
        Cause::AccountRevoked => ending(RevokeReason::AccountRevoked),
        Cause::ProviderMissing => "the config has no such provider",
        Cause::Damaged => "its stored row is damaged, so it must be deleted and authorized again",
        Cause::ClientChanged => "the provider's client_id is not the one that the grant was stored under",
    }
}

fn remedy(needs: Needs) -> &'static str {
    match needs {
        Needs::Nothing => "nothing",
        Needs::Waiting => "time to recover",
        Needs::Reauthorization => "a new authorization",
        Needs::Operator => "an operator",
        Needs::Settings => "other settings",
    }
}

/// A connection's need as a sentence, unless it needs nothing.
pub fn need(need: Need) -> Option<String> {
    Some(as_sentence(&format!("it needs {}: {}", remedy(need.needs), fault(need.cause?))))
}

fn ending(reason: RevokeReason) -> &'static str {
    match reason {
        RevokeReason::Logout => "the user logged out",
        RevokeReason::Compromised => "a token is compromised",
        RevokeReason::Deleted => "it is being deleted",
        RevokeReason::Probed => "it was spent to learn the provider's contract",
        RevokeReason::AccountRevoked => {
            "another grant of its account was revoked as compromised, which ends them all"
        }
        RevokeReason::DeadGrant => "the provider no longer accepts the grant",
        RevokeReason::Replay => "someone else used the refresh token",
        RevokeReason::LostRotation => "a lost reply held the only live refresh token",
    }
}
