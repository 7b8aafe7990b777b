//! Who must act before a connection can give tokens again, and why (G10).
//!
//! That depends on the provider's contract, which no event holds. So the last event of a commit carries the need
//! in its body, and feeds can tell it without keeping any state.

use std::ops::Not;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Cause, Event, RevokeReason, Status, model::json::to_json, words};

words!(
    /// Who must act.
    Needs {
        Nothing = "nothing",
        /// It is recovering by itself.
        Waiting = "waiting",
        /// Its user must authorize again.
        Reauthorization = "reauthorization",
        Operator = "operator",
        /// The provider's settings, or the connection's, are wrong or missing.
        Settings = "settings",
    }
);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Need {
    pub needs: Needs,
    /// Null if it needs nothing.
    pub cause: Option<Cause>,
}

impl Needs {
    pub fn because(self, cause: Cause) -> Need {
        Need { needs: self, cause: Some(cause) }
    }
}

impl Need {
    pub const NOTHING: Self = Self { needs: Needs::Nothing, cause: None };

    /// Of those whom a failure with this cause keeps from their tokens.
    pub fn after(cause: Cause) -> Self {
        if cause.is_misconfiguration() { Needs::Settings } else { Needs::Waiting }.because(cause)
    }

    /// The best that can be said where none was recorded, as in event schema 1.
    pub fn implied_by(status: Status, ended: Option<RevokeReason>) -> Self {
        match status {
            Status::Revoked => Self { needs: Needs::Reauthorization, cause: ended.map(Cause::from) },
            Status::Uncertain => Needs::Waiting.because(Cause::ReplyLost),
            Status::Active | Status::Refreshing | Status::Standby => Self::NOTHING,
        }
    }
}

/// What a commit left its connection in need of. One that needed nothing before and after has none.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assessment {
    #[serde(flatten)]
    pub need: Need,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub changed: bool,
}

#[derive(Serialize, Deserialize)]
struct Body<E> {
    need: Assessment,
    #[serde(flatten)]
    event: E,
}

impl Assessment {
    pub(crate) fn between(before: Need, need: Need) -> Option<Self> {
        let changed = before != need;
        (changed || need != Need::NOTHING).then_some(Self { need, changed })
    }
}

pub(crate) fn write_body(event: &Event, assessment: Option<Assessment>) -> String {
    assessment.map_or_else(|| to_json(event), |need| to_json(&Body { need, event }))
}

/// Tells without parsing, since `write_body` puts the assessment first.
pub(crate) fn carries_assessment(body: &str) -> bool {
    body.starts_with(r#"{"need":"#)
}

pub(crate) fn read_body(body: &str) -> serde_json::Result<(Event, Option<Assessment>)> {
    if carries_assessment(body) {
        serde_json::from_str(body).map(|Body { need, event }| (event, Some(need)))
    } else {
        serde_json::from_str(body).map(|event| (event, None))
    }
}
