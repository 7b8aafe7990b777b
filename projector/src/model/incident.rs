//! An incident, and what each finding means.

use ledger::{
    Actor, Cause, ConnectionId, EventSet, Generation, IncidentId, Owner, Position, ProviderName, Tenant,
    Timestamp, Version, WitnessKind, words,
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::outcomes::TrackRecord;

/// The events that can bear on an incident. Routine refreshes and new connections are nearly all of a ledger.
pub(crate) const RELEVANT: EventSet = EventSet::WithoutRoutineOrNew;

/// It holds only random ids, versions and listed words, so it can be sent anywhere.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Incident {
    pub id: IncidentId,
    pub tenant: Tenant,
    pub kind: Kind,
    pub severity: Severity,
    pub status: IncidentStatus,
    /// Null for an incident about a whole provider, or the whole ledger.
    pub connection_id: Option<ConnectionId>,
    /// Null for an incident about the whole ledger.
    pub provider: Option<ProviderName>,
    pub owner: Option<Owner>,
    pub opened_at: Timestamp,
    pub updated_at: Timestamp,
    pub acknowledged: Option<Step>,
    pub resolved: Option<Step>,
    /// How often it has happened while this incident was open.
    pub occurrences: u64,
    pub evidence: Evidence,
    pub next_step: String,
    /// On a lost reply that is unresolved, what this provider has done with the tenant's tokens so far. Only the API
    /// adds it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub track_record: Option<TrackRecord>,
}

/// The event that moved an incident on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Step {
    pub at: Timestamp,
    pub by: Actor,
    pub version: Version,
}

/// From the event that opened the incident.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Evidence {
    pub finding: Finding,
    pub position: Position,
    pub version: Version,
    pub generation: Option<Generation>,
    /// The version of the `Sent` event concerned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempt: Option<Version>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// How many of our own attempts may have brought the token to the provider.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sends: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<Actor>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ends_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub witness: Option<WitnessKind>,
    /// When the run of dead grants began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
}

words!(Kind {
    ReplayDetected = "replay_detected",
    TokenCompromised = "token_compromised",
    OutcomeUncertain = "outcome_uncertain",
    RefreshRefused = "refresh_refused",
    GrantRevoked = "grant_revoked",
    GrantExpiring = "grant_expiring",
    DeadGrantBurst = "dead_grant_burst",
    ProviderUnavailable = "provider_unavailable",
    ProviderMisconfigured = "provider_misconfigured",
    LedgerRewound = "ledger_rewound",
});

words!(Severity {
    Critical = "critical",
    High = "high",
    Medium = "medium",
    Low = "low",
});

words!(IncidentStatus {
    Open = "open",
    Acknowledged = "acknowledged",
    Resolved = "resolved",
});

words!(
    /// What the evidence shows.
    Finding {
        /// We sent the token once, so someone else used it too.
        UsedElsewhere = "used_elsewhere",
        ResentByUs = "resent_by_us",
        BroughtByCaller = "brought_by_caller",
        ReportedCompromised = "reported_compromised",
        ReplyLost = "reply_lost",
        CheckRefused = "check_refused",
        RequestRefused = "request_refused",
        KeepsRefusing = "keeps_refusing",
        RanOut = "ran_out",
        RotationLost = "rotation_lost",
        ExpiredOrWithdrawn = "expired_or_withdrawn",
        EndedWithAccount = "ended_with_account",
        AbsoluteLimit = "absolute_limit",
        ManyDeadGrants = "many_dead_grants",
        ProviderFailing = "provider_failing",
        SettingsRefused = "settings_refused",
        ConfigMismatch = "config_mismatch",
        EventsLost = "events_lost",
    }
);

impl Finding {
    /// The kind and severity of incident that a finding makes, and what to do about it.
    pub(crate) fn assessment(self) -> (Kind, Severity, &'static str) {
        use {Finding::*, Kind::*, Severity::*};
        match self {
            UsedElsewhere => (
                ReplayDetected,
                Critical,
                "This token was sent from here once, so something else holds it too. Find that copy, review the \
                 account's activity at the provider, and have the user authorize again.",
            ),
            ResentByUs => (
                ReplayDetected,
                Medium,
                "This token was resent from here after a lost reply, which is no sign of theft. Check `reuse` and \
                 `grace` against the provider's real settings.",
            ),
            BroughtByCaller => (
                ReplayDetected,
                High,
                "A caller brought a token that had been replaced. The connection still works. Find where that key's \
                 service keeps old tokens, and make sure that it sends none to the provider.",
            ),
            ReportedCompromised => (
                TokenCompromised,
                Critical,
                "See that the connection's provider_revocation is confirmed, or else revoke the grant at the \
                 provider. Its access token may work until it expires.",
            ),
            ReplyLost => (
                OutcomeUncertain,
                High,
                "This resolves itself if the provider's contract allows a recovery. If it stays open, have the user \
                 authorize again, or allow one resend with `token-ledger connections resolve`. Where the provider \
                 forgives a resend, setting `grace` or `reuse` avoids such holds: `token-ledger providers probe` \
                 finds out.",
            ),
            EndedWithAccount => (
                GrantRevoked,
                Medium,
                "Another connection of this account was revoked as compromised, and the provider ends all of an \
                 account's grants together. Its user withdrew nothing. Have them authorize again.",
            ),
            CheckRefused => (
                OutcomeUncertain,
                High,
                "The provider will not say whether this token is spent, so it is held. Check `introspection_url` or \
                 `access_check_url`, and that the client may use it. Then have the user authorize again, or allow \
                 one resend with `token-ledger connections resolve`.",
            ),
            RequestRefused => (
                RefreshRefused,
                Medium,
                "The provider refuses this connection's refresh, and its token is kept. Correct its `refresh_params` \
                 with PATCH, or the provider's settings; or have the user authorize again.",
            ),
            KeepsRefusing => (
                RefreshRefused,
                Medium,
                "The provider keeps refusing this connection's refresh, with an error that no rule matches. Have the \
                 user authorize again, or allow another try with `token-ledger connections resolve`. A rule in the \
                 provider's `errors` says what such a reply means.",
            ),
            RanOut => (
                GrantRevoked,
                Low,
                "The access token has expired, and there is no live refresh token. Have the user authorize again.",
            ),
            ConfigMismatch => (
                ProviderMisconfigured,
                High,
                "The config no longer has the provider, or the `client_id`, that grants were stored under. Put it back \
                 and send SIGHUP, or have their users authorize again. No grant is lost. List them with \
                 `token-ledger connections list --needs settings`.",
            ),
            RotationLost => (
                GrantRevoked,
                Medium,
                "The provider rotated the token and its reply never arrived. Have the user authorize again.",
            ),
            ExpiredOrWithdrawn => (
                GrantRevoked,
                Low,
                "The grant expired or its user withdrew consent. Have the user authorize again. If the provider \
                 was wrong, `token-ledger connections resolve` tries its token, which is kept for 30 days.",
            ),
            AbsoluteLimit => {
                (GrantExpiring, Low, "Have the user authorize again before the provider ends this grant.")
            }
            ManyDeadGrants => (
                DeadGrantBurst,
                Critical,
                "Many grants died at once. Check whether the provider has suspended the client or reset its tokens. \
                 Their tokens are kept for 30 days: if the provider was wrong, try them again with \
                 `token-ledger connections resolve --incident` and this incident's id.",
            ),
            ProviderFailing => (
                ProviderUnavailable,
                High,
                "Tokens are kept back until the provider answers again, which resolves this. Check its status and \
                 the network path to it.",
            ),
            EventsLost => (
                LedgerRewound,
                Critical,
                "The database was restored or rewound, so its tokens may be spent and none is sent. Run \
                 `token-ledger recover`, deal with the connections that stay held, and then resolve this.",
            ),
            SettingsRefused => (
                ProviderMisconfigured,
                High,
                "Correct the provider's settings, most likely the client secret, and send SIGHUP. No grant is lost.",
            ),
        }
    }
}

/// Which incidents to list.
#[derive(Default)]
pub struct Filter {
    pub kind: Option<Kind>,
    pub status: Option<IncidentStatus>,
    pub connection: Option<ConnectionId>,
    pub provider: Option<ProviderName>,
    pub owner: Option<Owner>,
}
