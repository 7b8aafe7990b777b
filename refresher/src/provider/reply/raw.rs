//! A reply as it came, and what its status and headers say.

use std::time::Duration;

use chrono::{DateTime, Utc};
use ledger::Cause;
use reqwest::header::{DATE, HeaderMap, RETRY_AFTER};

pub const MAX_RETRY_AFTER: Duration = Duration::from_hours(24);

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// Why the body stops short of its end, if it does. It is always a cause that casts doubt on the token.
    pub cut_by: Option<Cause>,
}

impl Reply {
    pub fn is_outage(&self) -> bool {
        matches!(self.status, 408 | 429 | 500..)
    }

    pub fn is_client_error(&self) -> bool {
        (400..500).contains(&self.status)
    }

    pub(super) fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub(super) fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }

    /// The provider's own clock, which is the one that its absolute times are by.
    pub(super) fn date(&self) -> Option<DateTime<Utc>> {
        http_date(self.headers.get(DATE)?.to_str().ok()?)
    }

    pub(super) fn retry_after(&self, now: DateTime<Utc>) -> Option<Duration> {
        let text = self.headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
        let seconds =
            text.parse().ok().or_else(|| Some((http_date(text)? - now).as_seconds_f64().max(0.0)))?;
        (seconds >= 0.0).then(|| Duration::from_secs_f64(seconds.min(MAX_RETRY_AFTER.as_secs_f64())))
    }
}

/// The three forms of RFC 9110 section 5.6.7, and the looser one of mail, which some servers send.
fn http_date(text: &str) -> Option<DateTime<Utc>> {
    let loose = || Some(DateTime::parse_from_rfc2822(text).ok()?.to_utc());
    httpdate::parse_http_date(text).ok().map(Into::into).or_else(loose)
}
