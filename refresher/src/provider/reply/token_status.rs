//! Replies that say whether a token still works, or has been revoked.
//!
//! "It works" lets a token in doubt be sent again, so that is read strictly.

use chrono::{DateTime, Utc};
use ledger::{Cause, Fault};
use reqwest::header::{AGE, RETRY_AFTER};

use super::{
    document::Document,
    raw::Reply,
    rule::{Rule, first_match},
    rule_table::STANDARD_RULES,
};
use crate::RevocationAnswer;

impl Reply {
    /// Whether the token is active (RFC 7662).
    pub fn as_introspection(&self) -> Result<bool, Cause> {
        let text = self.text();
        self.rule_out_outage(&Document::parse(&text, self.cut_by.is_some()))?;
        let active = || {
            let document: serde_json::Value =
                serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
            document.get("active")?.as_bool()
        };
        match self.status {
            200 => active().ok_or(Cause::Refused),
            401 | 403 => Err(Cause::InvalidClient),
            _ => Err(Cause::Refused),
        }
    }

    /// Whether an API accepted the access token that it was sent.
    pub fn as_access_check(&self) -> Result<bool, Cause> {
        let text = self.text();
        let document = Document::parse(&text, self.cut_by.is_some());
        self.rule_out_outage(&document)?;
        let says_no = document.reports_failure()
            || ["active", "valid", "authenticated"].into_iter().any(|name| document.is_false(name));
        match self.status {
            401 => Ok(false),
            // A sign-in page or a firewall's is not the API's answer.
            _ if document.is_markup() => Err(Cause::Refused),
            403 => Ok(false),
            200..=299 | 400 if says_no => Ok(false),
            200..=299 if self.cut_by.is_none() && document.is_whole && !self.is_from_cache() => Ok(true),
            _ => Err(Cause::Refused),
        }
    }

    pub fn as_revocation(&self, rules: &[Rule], now: DateTime<Utc>) -> RevocationAnswer {
        let text = self.text();
        let document = Document::parse(&text, self.cut_by.is_some());
        let says = |code: &str| document.codes().any(|said| said.eq_ignore_ascii_case(code));
        match self.status {
            200..=299 if !document.reports_failure() => RevocationAnswer::Confirmed,
            // RFC 7009 asks for a 200 when the token is already gone, but not every server gives one.
            200..=299 | 400 if says("invalid_token") || says("invalid_grant") => RevocationAnswer::Confirmed,
            200..=299 | 400 if says("unsupported_token_type") => RevocationAnswer::Unsupported,
            501 => RevocationAnswer::Unsupported,
            _ => match first_match(rules, self, &document) {
                Some(Cause::DeadGrant | Cause::Reused) => RevocationAnswer::Confirmed,
                Some(Cause::Refused) => RevocationAnswer::Unsupported,
                _ => RevocationAnswer::TryAgain { retry_after: self.retry_after(self.date().unwrap_or(now)) },
            },
        }
    }

    /// Fails if asking again later may bring an answer. A provider's own rules are for its token endpoint only.
    pub(super) fn rule_out_outage(&self, document: &Document<'_>) -> Result<(), Cause> {
        let is_throttled = self.headers.contains_key(RETRY_AFTER)
            || self.headers.get("x-ratelimit-remaining").is_some_and(|left| left == "0");
        match (first_match(&STANDARD_RULES, self, document), self.cut_by) {
            (Some(cause), _) if cause.fault() == Fault::Endpoint => Err(cause),
            _ if self.is_outage() => Err(Cause::ServerError),
            _ if self.status == 403 && is_throttled => Err(Cause::RateLimited),
            (_, Some(cause @ (Cause::ConnectionLost | Cause::NoAnswer))) => Err(cause),
            _ => Ok(()),
        }
    }

    fn is_from_cache(&self) -> bool {
        self.headers.get(AGE).is_some_and(|seconds| seconds != "0")
    }
}
