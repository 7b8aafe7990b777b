//! Why there is no token, whether that may have spent one, and whose fault it is.

use crate::{RevokeReason, words};

words!(
    /// Why there is no token: a fixed list, because providers' own messages may quote the token.
    Cause {
        Unreachable = "unreachable",
        /// A page that a request with no token gets too, as from a firewall.
        Blocked = "blocked",
        Skipped = "skipped",
        RateLimited = "rate_limited",
        TemporarilyUnavailable = "temporarily_unavailable",
        NonceRequired = "use_dpop_nonce",
        InvalidClient = "invalid_client",
        InvalidRequest = "invalid_request",
        InvalidScope = "invalid_scope",
        InvalidProof = "invalid_dpop_proof",
        UnauthorizedClient = "unauthorized_client",
        UnsupportedGrantType = "unsupported_grant_type",
        /// An OAuth-style error that no rule matches.
        Refused = "refused",
        DeadGrant = "dead_grant",
        Reused = "reused",
        Deadline = "deadline",
        NoAnswer = "no_answer",
        ConnectionLost = "connection_lost",
        ServerError = "server_error",
        Concurrent = "concurrent_request",
        /// A 4xx page that only this token got. A firewall can put one in place of a good reply.
        ErrorPage = "error_page",
        Unreadable = "unreadable_reply",
        Internal = "internal_error",
        /// The grant was called dead while the provider was saying so of every grant.
        SuspectVerdict = "suspect_verdict",
        // The rest end no attempt. They only explain what a connection needs.
        ReplyLost = "reply_lost",
        /// The provider will not say whether the token in doubt is spent.
        CheckRefused = "check_refused",
        Rewound = "ledger_rewound",
        Expired = "expired",
        Standby = "standby",
        HandedOver = "handed_over",
        Logout = "logout",
        Compromised = "compromised",
        Deleted = "deleted",
        Probed = "probed",
        Replay = "replay",
        LostRotation = "lost_rotation",
        AccountRevoked = "account_revoked",
        ProviderMissing = "provider_missing",
        ClientChanged = "client_changed",
        /// Its stored row does not open.
        Damaged = "damaged",
    }
);

/// Who is to blame for an attempt that brought no token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The provider's server, or the way to it.
    Endpoint,
    /// The settings that all of the provider's connections share.
    Client,
    Connection,
    Nobody,
}

impl Cause {
    /// Whether an attempt that ends so may have spent its token.
    pub fn casts_doubt(self) -> bool {
        use Cause::*;
        matches!(
            self,
            Deadline
                | NoAnswer
                | ConnectionLost
                | ServerError
                | Concurrent
                | ErrorPage
                | Unreadable
                | Internal
        )
    }

    pub fn fault(self) -> Fault {
        use Cause::*;
        match self {
            Unreachable
            | Blocked
            | RateLimited
            | TemporarilyUnavailable
            | Deadline
            | NoAnswer
            | ConnectionLost
            | ServerError
            | Unreadable => Fault::Endpoint,
            InvalidClient | UnsupportedGrantType => Fault::Client,
            InvalidRequest | InvalidScope | InvalidProof | UnauthorizedClient | Refused | DeadGrant
            | Reused | ErrorPage => Fault::Connection,
            _ => Fault::Nobody,
        }
    }

    /// Whether settings are at fault, the provider's or the connection's, rather than its health or the grant.
    pub fn is_misconfiguration(self) -> bool {
        use Cause::*;
        matches!(
            self,
            InvalidClient
                | InvalidRequest
                | InvalidScope
                | InvalidProof
                | UnauthorizedClient
                | UnsupportedGrantType
                | ProviderMissing
                | ClientChanged
        )
    }

    /// Whether the provider looked at the request and said no, as it would again. An outage, a rate limit and a
    /// call for a nonce pass by themselves.
    pub fn is_rejection(self) -> bool {
        self == Self::Refused || self.is_misconfiguration()
    }
}

impl From<RevokeReason> for Cause {
    fn from(reason: RevokeReason) -> Self {
        match reason {
            RevokeReason::Logout => Self::Logout,
            RevokeReason::Compromised => Self::Compromised,
            RevokeReason::Deleted => Self::Deleted,
            RevokeReason::DeadGrant => Self::DeadGrant,
            RevokeReason::Probed => Self::Probed,
            RevokeReason::AccountRevoked => Self::AccountRevoked,
            RevokeReason::Replay => Self::Replay,
            RevokeReason::LostRotation => Self::LostRotation,
        }
    }
}
