use std::{
    fmt, ops,
    str::FromStr,
    time::{Duration, UNIX_EPOCH},
};

use chrono::DateTime;

use crate::{InvalidValue, as_text};

/// A moment on the database's clock, to the millisecond. Arithmetic saturates within the years 1970 to 9999,
/// so no lifetime that a provider states can overflow it or make it unprintable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Timestamp(i64);

impl Timestamp {
    const LAST_MS: i64 = 253_402_300_799_999;

    pub fn from_ms(ms: i64) -> Self {
        Self(ms.clamp(0, Self::LAST_MS))
    }

    pub fn ms(self) -> i64 {
        self.0
    }

    /// Zero if `earlier` is in fact later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis((self.0 - earlier.0).try_into().unwrap_or(0))
    }
}

fn whole_ms(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

impl ops::Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self::from_ms(self.0.saturating_add(whole_ms(duration)))
    }
}

impl ops::Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self::from_ms(self.0.saturating_sub(whole_ms(duration)))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_rfc3339_millis(UNIX_EPOCH + self.since(Self(0))).fmt(f)
    }
}

impl FromStr for Timestamp {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        DateTime::parse_from_rfc3339(text).map(|time| Self::from_ms(time.timestamp_millis())).map_err(|_| {
            InvalidValue("expected an RFC 3339 time with its zone, such as 2027-01-31T12:00:00Z")
        })
    }
}

as_text!(Timestamp, DateTime);
