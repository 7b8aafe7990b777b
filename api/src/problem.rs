//! Errors as RFC 9457 problem documents.

use std::{fmt::Display, time::Duration};

use axum::{
    Json,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use ledger::{Cause, Needs, StoreError, words};
use refresher::{Refusal, decide::key::Unusable};
use serde::Serialize;
use utoipa::ToSchema;

words!(
    /// Stable, for programs to act on.
    Code {
        InvalidRequest = "invalid_request",
        Unauthorized = "unauthorized",
        Forbidden = "forbidden",
        NotFound = "not_found",
        MethodNotAllowed = "method_not_allowed",
        RequestTimeout = "request_timeout",
        PreconditionFailed = "precondition_failed",
        TooLarge = "too_large",
        ReauthorizationRequired = "reauthorization_required",
        OutcomeUncertain = "outcome_uncertain",
        RefreshRefused = "refresh_refused",
        WouldLoseToken = "would_lose_token",
        AccountMismatch = "account_mismatch",
        NameMismatch = "name_mismatch",
        NotUnconfirmed = "not_unconfirmed",
        WrongConfirmation = "wrong_confirmation",
        TokenAlreadySpent = "token_already_spent",
        TokenInUse = "token_in_use",
        Standby = "standby",
        HandedOver = "handed_over",
        NotHeld = "not_held",
        IncidentStepTaken = "incident_step_taken",
        TooManyStreams = "too_many_streams",
        Overloaded = "overloaded",
        RefreshInProgress = "refresh_in_progress",
        ProviderUnavailable = "provider_unavailable",
        ProviderMisconfigured = "provider_misconfigured",
        StoreUnavailable = "store_unavailable",
    }
);

impl Code {
    fn status(self) -> StatusCode {
        use Code::*;
        match self {
            InvalidRequest => StatusCode::BAD_REQUEST,
            Unauthorized => StatusCode::UNAUTHORIZED,
            Forbidden | NameMismatch | WrongConfirmation => StatusCode::FORBIDDEN,
            NotFound => StatusCode::NOT_FOUND,
            MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            RequestTimeout => StatusCode::REQUEST_TIMEOUT,
            PreconditionFailed => StatusCode::PRECONDITION_FAILED,
            TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            ReauthorizationRequired
            | OutcomeUncertain
            | RefreshRefused
            | WouldLoseToken
            | AccountMismatch
            | NotUnconfirmed
            | TokenAlreadySpent
            | TokenInUse
            | Standby
            | HandedOver
            | NotHeld
            | IncidentStepTaken => StatusCode::CONFLICT,
            TooManyStreams
            | Overloaded
            | RefreshInProgress
            | ProviderUnavailable
            | ProviderMisconfigured
            | StoreUnavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    pub(crate) fn because(self, detail: impl Into<String>) -> Problem {
        let status = self.status();
        Problem {
            kind: "about:blank",
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            code: self,
            detail: detail.into(),
            needs: None,
            cause: None,
            retry_after: (status == StatusCode::SERVICE_UNAVAILABLE).then_some(Duration::ZERO),
        }
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub(crate) struct Problem {
    #[serde(rename = "type")]
    kind: &'static str,
    pub title: &'static str,
    status: u16,
    pub code: Code,
    /// What is wrong, and what to do.
    pub detail: String,
    /// Where a connection could not give a token: who must act.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub needs: Option<Needs>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    #[serde(skip)]
    pub retry_after: Option<Duration>,
}

pub(crate) fn invalid(detail: impl Into<String>) -> Problem {
    Code::InvalidRequest.because(detail)
}

/// Refuses the request as invalid unless a rule holds.
pub(crate) fn require(holds: bool, detail: impl Display) -> Result<(), Problem> {
    if holds { Ok(()) } else { Err(invalid(detail.to_string())) }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        let code = match refusal {
            Refusal::Store(error) => return error.into(),
            Refusal::Invalid(_) => Code::InvalidRequest,
            Refusal::NotFound => Code::NotFound,
            Refusal::PreconditionFailed => Code::PreconditionFailed,
            Refusal::ReauthorizationRequired => Code::ReauthorizationRequired,
            Refusal::OutcomeUncertain => Code::OutcomeUncertain,
            Refusal::RefreshRefused => Code::RefreshRefused,
            Refusal::AccountMismatch => Code::AccountMismatch,
            Refusal::NameMismatch => Code::NameMismatch,
            Refusal::NotUnconfirmed => Code::NotUnconfirmed,
            Refusal::WrongCode => Code::WrongConfirmation,
            Refusal::WouldLoseToken => Code::WouldLoseToken,
            Refusal::Standby => Code::Standby,
            Refusal::HandedOver => Code::HandedOver,
            Refusal::TokenAlreadySpent => Code::TokenAlreadySpent,
            Refusal::TokenInUse => Code::TokenInUse,
            Refusal::Halted | Refusal::SpoolFull | Refusal::Damaged(_) => Code::StoreUnavailable,
            Refusal::NotHeld => Code::NotHeld,
            Refusal::Overloaded => Code::Overloaded,
            Refusal::InProgress { .. } => Code::RefreshInProgress,
            Refusal::ProviderUnavailable { .. } => Code::ProviderUnavailable,
            Refusal::ProviderMisconfigured { .. } => Code::ProviderMisconfigured,
        };
        // Other refusals are explained from the connection's row.
        let (needs, cause) =
            matches!(refusal, Refusal::Damaged(_)).then_some((Needs::Operator, Cause::Damaged)).unzip();
        Self { retry_after: refusal.retry_after(), needs, cause, ..code.because(refusal.to_string()) }
    }
}

impl From<Unusable> for Problem {
    fn from(why: Unusable) -> Self {
        Code::Unauthorized.because(why.to_string())
    }
}

impl From<StoreError> for Problem {
    /// The database's own words may name hosts and users, so they go to the log only.
    fn from(error: StoreError) -> Self {
        tracing::warn!(%error, "a request failed");
        Code::StoreUnavailable.because(match error {
            StoreError::Unreachable(_) | StoreError::Interrupted(_) => {
                "The database is not answering. Try again shortly."
            }
            StoreError::Unwritable(_) => "The database takes no writes for now. Try again shortly.",
            _ => "The stored data cannot be used. An operator must look at the server's log.",
        })
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response = (self.code.status(), Json(&self)).into_response();
        let headers = response.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/problem+json"));
        if let Some(wait) = self.retry_after {
            headers.insert(header::RETRY_AFTER, retry_after(wait));
        }
        if self.code == Code::Overloaded {
            // Or callers who are turned away would keep the connections that others need.
            headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        if self.code == Code::Unauthorized {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        // The console shows it as a page instead.
        response.extensions_mut().insert(self);
        response
    }
}

/// In whole seconds, and never none.
pub(crate) fn retry_after(wait: Duration) -> HeaderValue {
    (wait.as_secs_f64().ceil() as u64).max(1).into()
}
