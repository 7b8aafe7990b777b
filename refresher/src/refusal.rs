use std::time::Duration;

use ledger::{Cause, Need, Needs, StoreError};

/// Why a caller's request was not carried out. Each message says what to do next.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Invalid(String),
    #[error("There is no such connection. Create it with PUT /v1/connections/{{name}}.")]
    NotFound,
    #[error(
        "The stored row of {0} is damaged or was altered, so its tokens cannot be used. Delete the connection and \
         have its user authorize again."
    )]
    Damaged(ledger::ConnectionId),
    #[error("The connection is not in the state that If-Match or If-None-Match asked for. Read it again.")]
    PreconditionFailed,
    #[error("This authorization has ended. Have the user authorize again, then PUT the new tokens.")]
    ReauthorizationRequired,
    #[error(
        "A refresh's reply was lost, or did not show whether its token was spent, and resending that could revoke \
         the grant. Have the user authorize again, or have an admin allow one resend with POST /v1/connections/{{name}}/resolve."
    )]
    OutcomeUncertain,
    #[error(
        "The provider keeps refusing this connection's refresh, with an error that no rule matches. Have the user \
         authorize again, or have an admin allow another try with POST /v1/connections/{{name}}/resolve."
    )]
    RefreshRefused,
    #[error(
        "This would destroy the connection's refresh token. To change its owner, extra or parameters, use PATCH; \
         to replace it with an access token alone, DELETE it with ?revoke=false first."
    )]
    WouldLoseToken,
    #[error(
        "The connection belongs to another provider or account. To replace its grant, set `allow_account_change` (--allow-account-change)."
    )]
    AccountMismatch,
    #[error("This link is not waiting to be confirmed. Read its `status` with GET /v1/links/{{id}}.")]
    NotUnconfirmed,
    #[error("code: this is not the `code` that the user's browser brought to the link's return_url.")]
    WrongCode,
    #[error("name: the link was made for another connection than this user's, so its tokens were destroyed.")]
    NameMismatch,
    #[error(
        "The connection is on standby, so nothing is sent. End that with POST /v1/connections/{{name}}/activate."
    )]
    Standby,
    #[error(
        "The connection was handed over, so its token may be spent. Bring newer tokens; or, if its new home has \
         refreshed nothing, activate it with `handed_over` (--handed-over)."
    )]
    HandedOver,
    #[error(
        "This refresh token was already sent or replaced. Discard it: the connection has what came of it."
    )]
    TokenAlreadySpent,
    #[error(
        "Another connection holds this refresh token. Use that one, or delete it with ?revoke=false first."
    )]
    TokenInUse,
    #[error("The connection is not held, so there is nothing to resolve.")]
    NotHeld,
    #[error("A refresh is under way and has not finished. Try again shortly.")]
    InProgress { retry_after: Duration },
    #[error("Too many callers are already waiting for this provider. Try again shortly.")]
    Overloaded,
    #[error("The provider gives no token just now ({cause}). The refresh token is kept; try again later.")]
    ProviderUnavailable { cause: Cause, retry_after: Duration },
    #[error(
        "{problem} The refresh token is kept; an operator must check the provider's settings, or the connection's parameters."
    )]
    ProviderMisconfigured { cause: Cause, problem: String, retry_after: Duration },
    #[error(
        "The database was restored or rewound, or a copy of it has sent a token, so no token is sent until an operator runs `token-ledger recover`."
    )]
    Halted,
    #[error(
        "This node's disk is full or failing, so it could not keep what comes of this request. Nothing was sent. \
         An operator must make room in its data directory."
    )]
    SpoolFull,
    #[error(transparent)]
    Store(StoreError),
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Rewound => Self::Halted,
            error => Self::Store(error),
        }
    }
}

impl Refusal {
    pub(crate) const IN_PROGRESS: Self = Self::InProgress { retry_after: Duration::from_secs(1) };

    /// The provider gave no token for this cause, and is being left alone for a while.
    pub(crate) fn backing_off(cause: Cause, retry_after: Duration) -> Self {
        if cause.is_misconfiguration() {
            Self::ProviderMisconfigured {
                cause,
                problem: format!("The provider answers `{cause}`."),
                retry_after,
            }
        } else {
            Self::ProviderUnavailable { cause, retry_after }
        }
    }

    pub(crate) fn misconfigured(cause: Cause, problem: String) -> Self {
        Self::ProviderMisconfigured { cause, problem, retry_after: Duration::from_secs(10) }
    }

    /// What the provider did, if that is the reason.
    pub fn cause(&self) -> Option<Cause> {
        match *self {
            Self::ProviderUnavailable { cause, .. } | Self::ProviderMisconfigured { cause, .. } => {
                Some(cause)
            }
            _ => None,
        }
    }

    /// For a caller whose connection shows no need of its own, as when it was kept from an outage.
    pub fn need(&self) -> Need {
        match (self, self.cause()) {
            (_, Some(cause)) => Need::after(cause),
            (Self::Standby, _) => Needs::Operator.because(Cause::Standby),
            (Self::ReauthorizationRequired, _) => Need { needs: Needs::Reauthorization, cause: None },
            _ => Need { needs: Needs::Waiting, cause: None },
        }
    }

    pub(crate) fn retried_within(self, limit: Duration) -> Self {
        match (self.cause(), self.retry_after()) {
            (Some(cause), Some(retry_after)) => Self::backing_off(cause, retry_after.min(limit)),
            _ => self,
        }
    }

    /// When trying again may help, if it ever may.
    pub fn retry_after(&self) -> Option<Duration> {
        match *self {
            Self::InProgress { retry_after }
            | Self::ProviderUnavailable { retry_after, .. }
            | Self::ProviderMisconfigured { retry_after, .. } => Some(retry_after),
            Self::Halted => Some(Duration::from_secs(5)),
            Self::SpoolFull => Some(Duration::from_secs(1)),
            Self::Damaged(_) => Some(Duration::from_mins(1)),
            Self::Overloaded | Self::Store(_) => Some(Duration::from_secs(1)),
            _ => None,
        }
    }
}
