//! What the ledger records. No event holds a secret, a name or a provider's own words.

use std::{fmt, ops::Not, str::FromStr};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Cause, Fingerprint, IncidentId, InvalidValue, KeyId, LedgerId, NodeId, Owner, Position, ProviderName,
    Retagging, Role, Scopes, Timestamp, Version, as_text, words,
};

/// The format of the events that this release writes.
pub(crate) const SCHEMA: i64 = 2;

/// An attempt is known by the version of its `Sent` event.
pub type AttemptId = Version;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum Event {
    /// A caller brought an authorization, or a user consented: the first, or one that replaces all before it.
    Connected {
        provider: ProviderName,
        owner: Option<Owner>,
        /// Of the client id that the provider was configured with.
        client: Fingerprint,
        tokens: TokenSet,
        /// The DPoP key that the grant is bound to.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        proof_key: Option<Fingerprint>,
        /// When the user consented.
        authorized_at: Timestamp,
        standby: bool,
        /// Who brought the tokens; or, with a `consent`, who made the link and saw none of them.
        by: Actor,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        consent: Option<Consent>,
        #[serde(default, skip_serializing_if = "Retagging::is_empty")]
        tags: Retagging,
    },
    /// The provider has said whose grant it is, or the grant is now another account's.
    Identified {
        /// Of the token origin, the client and the account's id. Null if the provider named none.
        account: Option<Fingerprint>,
        #[serde(default, skip_serializing_if = "Not::not")]
        changed: bool,
        #[serde(default, skip_serializing_if = "Retagging::is_empty")]
        tags: Retagging,
    },
    /// Another account's grant is about to take this one's place, which is to be revoked.
    GrantReplaced,
    /// A caller changed what goes with the tokens, and no token.
    Amended {
        provider: ProviderName,
        owner: Option<Owner>,
        /// What is sent with a refresh has changed, so earlier refusals no longer count.
        #[serde(default, skip_serializing_if = "Not::not")]
        new_params: bool,
        by: Actor,
        #[serde(default, skip_serializing_if = "Retagging::is_empty")]
        tags: Retagging,
    },
    Activated {
        by: Actor,
    },
    Requested {
        by: Actor,
        why: Why,
    },
    /// Written before the token leaves. It is both the lock and the lease.
    Sent {
        node: NodeId,
        token: Fingerprint,
        deadline: Timestamp,
        listen_until: Timestamp,
    },
    Succeeded {
        attempt: Version,
        tokens: TokenSet,
        #[serde(default, skip_serializing_if = "Not::not")]
        late: bool,
        /// Set when the reply held no access token.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        retry_at: Option<Timestamp>,
        /// It replaces tokens that the provider called dead and that may be live, so they stay sealed.
        #[serde(default, skip_serializing_if = "Not::not")]
        keeps_dead: bool,
    },
    /// The attempt spent nothing.
    Failed {
        attempt: Version,
        cause: Cause,
        #[serde(default, skip_serializing_if = "Not::not")]
        late: bool,
        retry_at: Option<Timestamp>,
        /// It used up one of the resends that a contract or an operator allowed.
        #[serde(default, skip_serializing_if = "Not::not")]
        counts: bool,
    },
    /// The token may be spent. With the cause `deadline`, the sender may still answer.
    Uncertain {
        attempt: Version,
        cause: Cause,
        retry_at: Option<Timestamp>,
    },
    /// A sender's last word, which came too late to change the current token.
    LateAnswer {
        attempt: Version,
        /// What went wrong, if no tokens came.
        cause: Option<Cause>,
        tokens: Option<TokenSet>,
        fate: Option<Fate>,
    },
    /// The current refresh token was called dead, and the spare takes its place.
    SpareTaken {
        /// The token that it replaces is kept, in case that verdict was false.
        #[serde(default, skip_serializing_if = "Not::not")]
        kept: bool,
    },
    /// The provider was asked whether the token in doubt is unspent. No `active` means no usable answer.
    Introspected {
        active: Option<bool>,
        retry_at: Option<Timestamp>,
        /// Why there was no usable answer.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        cause: Option<Cause>,
        /// It was asked by trying the access token that a refresh would have ended.
        #[serde(default, skip_serializing_if = "Not::not")]
        by_access_token: bool,
    },
    /// An operator allowed one more send of a token that is in doubt, was refused or was called dead.
    ResendAllowed {
        by: Actor,
    },
    /// The ledger was rewound, so the token may have been sent in the part that was lost.
    Doubted {
        quiet_at: Timestamp,
    },
    /// A key got this generation's access token for the first time. The key that asked for the generation has
    /// no such event: it counts as having received it.
    Delivered {
        to: Actor,
    },
    /// A key got an access token for the first time while the database took no writes. The connection may have
    /// moved on since.
    LateDelivery {
        to: Actor,
        served_generation: crate::Generation,
        served_at: Timestamp,
    },
    /// Tokens were served in this period, and the records of who got them may be lost. It holds for all tenants.
    DeliveriesLost {
        since: Timestamp,
        until: Timestamp,
    },
    /// An operator took the tokens elsewhere. From here on the connection is on standby.
    HandedOver {
        by: Actor,
    },
    ReplayDetected {
        source: ReplaySource,
        token: Fingerprint,
        /// How many of our own attempts may have brought that token to the provider.
        sends: u32,
        by: Option<Actor>,
    },
    Revoked {
        reason: RevokeReason,
        attempt: Option<Version>,
        by: Option<Actor>,
        provider_revocation: Option<RevocationStatus>,
        /// Only the provider's word ended it, so the refresh token stays sealed until then.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        kept_until: Option<Timestamp>,
    },
    /// The refresh token of a dead grant was destroyed, having been kept for long enough.
    Discarded,
    /// A refresh was not sent, since the connection's own host is failing.
    Postponed {
        cause: Cause,
    },
    /// Time or a change of settings has changed what the connection needs.
    Reassessed,
    /// Another grant of its account was revoked as compromised, which should have ended this one too.
    Implicated,
    /// Revoking the token would end its account's other grants, so that waits for the last of them.
    RevocationDeferred {
        token: Fingerprint,
        until: Timestamp,
    },
    /// Written before a token leaves for the provider's revocation endpoint.
    RevocationSent {
        token: Fingerprint,
        deadline: Timestamp,
    },
    ProviderRevocation {
        token: Fingerprint,
        outcome: RevocationStatus,
        retry_at: Option<Timestamp>,
    },
    /// The provider's absolute limit on this authorization is near.
    ExpiryNeared {
        ends_at: Timestamp,
    },
    Erased {
        by: Actor,
    },
    /// The breaker stopped sending to a provider.
    ProviderDown {
        provider: ProviderName,
        cause: Cause,
        /// The same outage, told once more by the node that makes its next trial.
        #[serde(default, skip_serializing_if = "Not::not")]
        again: bool,
    },
    /// A refresh worked again, after an outage or a suspicion.
    ProviderUp {
        provider: ProviderName,
        /// Why the config still does not fit some of its grants.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        remaining: Option<Cause>,
    },
    /// The provider has called every grant dead since then, so its further verdicts are provisional.
    ProviderSuspected {
        provider: ProviderName,
        since: Timestamp,
    },
    /// The config no longer has the provider, or the client, that grants were stored under. With no `cause`, it
    /// has again.
    ProviderReconfigured {
        provider: ProviderName,
        cause: Option<Cause>,
        /// Why the provider is down all the same.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        remaining: Option<Cause>,
    },
    /// In the stream of the connection or provider that the incident is about.
    IncidentAcknowledged {
        incident: IncidentId,
        by: Actor,
    },
    IncidentResolved {
        incident: IncidentId,
        by: Actor,
    },
    KeyCreated {
        role: Role,
        fingerprint: Fingerprint,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        expires_at: Option<Timestamp>,
        by: Actor,
    },
    KeyRemoved {
        by: Actor,
    },
    /// Uses up a position that a lost event had, so that readers never meet one twice.
    Padding {
        halts: bool,
    },
    /// The database lacks events that it once had. Nothing is sent until an operator has dealt with that.
    RewindDetected {
        witness: WitnessKind,
        lost: Position,
        /// The same rewind, told once more because this witness saw further than the last.
        #[serde(default, skip_serializing_if = "Not::not")]
        again: bool,
    },
    /// Sending resumes. `doubted` is false if an operator vouched that nothing was lost.
    RewindRecovered {
        doubted: bool,
    },
    /// An operator made this database a ledger of its own. Nothing is sent until that is complete.
    CopyBegun {
        identity: LedgerId,
    },
    /// The connection came with a copy, and is on standby since the original still uses its grant.
    Copied,
    CopyCompleted,
    Rekeyed {
        sealing_key: u32,
    },
    /// A signed digest of every event up to `through`. Both texts are base64.
    Checkpointed {
        through: Position,
        digest: String,
        signature: String,
    },
}

impl Event {
    pub fn name(&self) -> &'static str {
        self.into()
    }

    /// The tokens that reached us with this event.
    pub fn tokens(&self) -> Option<&TokenSet> {
        match self {
            Self::Connected { tokens, .. } | Self::Succeeded { tokens, .. } => Some(tokens),
            Self::LateAnswer { tokens, .. } => tokens.as_ref(),
            _ => None,
        }
    }

    /// What it is found by: its access token or account, and its refresh token.
    pub(crate) fn fingerprints(&self) -> (Option<Fingerprint>, Option<Fingerprint>) {
        match (self, self.tokens()) {
            (Self::Identified { account, .. }, _) => (*account, None),
            (_, tokens) => tokens.map_or((None, None), |tokens| (tokens.access, tokens.refresh)),
        }
    }
}

/// The user authorized at the provider, through a link.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Consent {
    #[schema(value_type = Vec<String>)]
    pub asked_scopes: Scopes,
}

/// What may be known of a pair of tokens. In a refresh's outcome, no `refresh` or `scopes` means unchanged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct TokenSet {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access: Option<Fingerprint>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh: Option<Fingerprint>,
    /// The send, since the provider's clock started no earlier.
    pub issued_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh_expires_at: Option<Timestamp>,
    /// When that end was first stated, if refreshes since then have not moved it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh_expiry_fixed_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Vec<String>>)]
    pub scopes: Option<Scopes>,
    /// The access token works only with a DPoP proof.
    #[serde(skip_serializing_if = "Not::not")]
    pub bound: bool,
}

/// Who caused an event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Actor {
    /// The service, on its own schedule.
    #[default]
    System,
    /// Someone who ran a command with the master key.
    Operator,
    /// The admin key from the server's settings.
    Admin,
    Key(KeyId),
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::System => f.write_str("system"),
            Self::Admin => f.write_str("admin"),
            Self::Operator => f.write_str("operator"),
            Self::Key(id) => id.fmt(f),
        }
    }
}

impl FromStr for Actor {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        match text {
            "system" => Ok(Self::System),
            "admin" => Ok(Self::Admin),
            "operator" => Ok(Self::Operator),
            key => key.parse().map(Self::Key),
        }
    }
}

as_text!(Actor);

words!(
    /// Why a refresh token is sent. For a token in doubt, this is what allowed it.
    Why {
        Expiring = "expiring",
        Forced = "forced",
        Ahead = "ahead",
        KeepAlive = "keep_alive",
        /// The last try failed, and spent nothing.
        Retry = "retry",
        /// The verdict that the grant is dead was provisional.
        SuspectVerdict = "suspect_verdict",
        /// The grant may have ended with another of its account.
        Implicated = "implicated",
        Spare = "spare",
        ReuseHarmless = "reuse_harmless",
        InsideGrace = "inside_grace",
        ReuseRefused = "reuse_refused",
        StillActive = "still_active",
        Operator = "operator",
        AfterExpiry = "after_expiry",
    }
);

words!(
    /// What becomes of tokens that arrive too late to be current.
    Fate {
        Spare = "spare",
        Revoke = "revoke",
        Discard = "discard",
    }
);

words!(ReplaySource {
    Provider = "provider",
    Caller = "caller",
});

words!(RevokeReason {
    Logout = "logout",
    Compromised = "compromised",
    Deleted = "deleted",
    /// An operator spent it to learn its provider's contract.
    Probed = "probed",
    DeadGrant = "dead_grant",
    Replay = "replay",
    /// One of our own attempts spent the token, and its successor never reached us.
    LostRotation = "lost_rotation",
    /// Another connection of its account was revoked as compromised, at a provider that then ends them all.
    AccountRevoked = "account_revoked",
});

impl RevokeReason {
    /// Whether someone chose this end. Only then can no late token undo it.
    pub fn is_chosen(self) -> bool {
        matches!(self, Self::Logout | Self::Compromised | Self::Deleted | Self::Probed)
    }
}

words!(
    /// How far the provider has been told of a revocation.
    RevocationStatus {
        Pending = "pending",
        Confirmed = "confirmed",
        Unsupported = "unsupported",
        Failed = "failed",
    }
);

words!(
    /// What showed that the ledger was rewound.
    WitnessKind {
        RunningNode = "running_node",
        DataDirectory = "data_directory",
        Nats = "nats",
        /// The database is a copy that `backup` made. Whether anything came after it is not known.
        Backup = "backup",
        Operator = "operator",
    }
);

words!(TokenKind {
    Access = "access",
    Refresh = "refresh",
});
