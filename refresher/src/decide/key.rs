//! The life of an API key: when it expires, whether it works, and what removing it takes.

use std::time::Duration;

use ledger::{Actor, ApiKey, Event, Record, Role, Timestamp};

/// More than this is a Unix time, given by mistake.
const LONGEST_LIFETIME: Duration = Duration::from_hours(30 * 365 * 24);

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadExpiry {
    #[error("Give `expires_in` or `expires_at`, not both.")]
    GivenTwice,
    #[error("expires_in: give from 1 second to 30 years, in seconds from now")]
    OutOfRange,
    #[error("expires_at: this time has passed")]
    Passed,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Unusable {
    /// A removed key gets the same answer as one that never existed.
    #[error("This API key is not known, or has been removed.")]
    Unknown,
    #[error("This API key expired at {0}.")]
    Expired(Timestamp),
}

/// When a new key expires. Given neither a lifetime nor a time, it never does.
pub fn expiry(
    lifetime: Option<Duration>,
    at: Option<Timestamp>,
    now: Timestamp,
) -> Result<Option<Timestamp>, BadExpiry> {
    match (lifetime, at) {
        (Some(_), Some(_)) => Err(BadExpiry::GivenTwice),
        (Some(lifetime), _) if lifetime.is_zero() || lifetime > LONGEST_LIFETIME => {
            Err(BadExpiry::OutOfRange)
        }
        (Some(lifetime), _) => Ok(Some(now + lifetime)),
        (_, Some(at)) if at <= now => Err(BadExpiry::Passed),
        (_, at) => Ok(at),
    }
}

/// The role that a key has now.
pub fn role(key: &ApiKey, now: Timestamp) -> Result<Role, Unusable> {
    let role = key.role.ok_or(Unusable::Unknown)?;
    key.expired_at(now).map_or(Ok(role), |at| Err(Unusable::Expired(at)))
}

/// The event that removes a key, if anything is left of it. An expired key is left, and so is a damaged row.
pub fn removal(key: &Record<ApiKey>, by: Actor) -> Option<Event> {
    (key.state.role.is_some() || key.is_damaged()).then_some(Event::KeyRemoved { by })
}

#[cfg(test)]
mod tests {
    use ledger::{Aggregate, KeyId, Tenant, Version};

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn an_expiry_is_one_time_in_the_future_or_none() {
        let now = Timestamp::from_ms(1_800_000_000_000);
        for (lifetime, at, expected) in [
            (None, None, Ok(None)),
            (Some(LONGEST_LIFETIME), None, Ok(Some(now + LONGEST_LIFETIME))),
            (None, Some(now + SECOND), Ok(Some(now + SECOND))),
            (Some(SECOND), Some(now + SECOND), Err(BadExpiry::GivenTwice)),
            (Some(Duration::ZERO), None, Err(BadExpiry::OutOfRange)),
            (Some(LONGEST_LIFETIME + SECOND), None, Err(BadExpiry::OutOfRange)),
            (None, Some(now), Err(BadExpiry::Passed)),
        ] {
            assert_eq!(expiry(lifetime, at, now), expected);
        }
    }

    #[test]
    fn a_key_works_until_it_expires_and_is_removed_once() {
        let end = Timestamp::from_ms(1_800_000_000_000);
        let mut key = Record::<ApiKey>::new(KeyId::generate(), Tenant::default(), None);
        key.state = ApiKey { role: Some(Role::Service), expires_at: Some(end), ..ApiKey::default() };
        assert_eq!(role(&key.state, end - SECOND), Ok(Role::Service));
        assert_eq!(role(&key.state, end), Err(Unusable::Expired(end)));

        key.state.apply(&removal(&key, Actor::Admin).unwrap(), Version(2), end);

        assert_eq!(
            [end - SECOND, end].map(|now| role(&key.state, now)),
            [const { Err(Unusable::Unknown) }; 2]
        );
        assert!(removal(&key, Actor::Admin).is_none());
    }
}
