//! The settings that say what a provider promises, and how much may be asked of it.

use std::time::Duration;

use toml::Value;

use crate::{
    Contract, Limits, OnHold, RateLimit, Reuse,
    provider::table::{Keys, duration, flag, number, one_of, optional_duration},
};

const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_hours(1);
const DAY: Duration = Duration::from_hours(24);
const TEN_YEARS: Duration = Duration::from_hours(24 * 3650);
/// Less leaves no time to commit `Sent` and connect. A lease is a third of the grace window at most.
const MIN_LEASE: Duration = Duration::from_millis(200);
const DEFAULT_CONCURRENCY: u32 = 32;

pub fn contract(keys: &mut Keys) -> Contract {
    let safe = Contract::default();
    let reuses = [("revokes", Reuse::Revokes), ("refused", Reuse::Refused), ("harmless", Reuse::Harmless)];
    let holds = [("wait", OnHold::Wait), ("resend_after_expiry", OnHold::ResendAfterExpiry)];
    Contract {
        reuse: keys.get("reuse", one_of(&reuses)).unwrap_or(safe.reuse),
        grace: keys.get("grace", optional_duration(MIN_LEASE * 3..=DAY * 365)).flatten(),
        grace_resends: keys.get("grace_resends", number(0..=100)).unwrap_or(safe.grace_resends),
        on_hold: keys.get("on_hold", one_of(&holds)).unwrap_or(safe.on_hold),
        timeout: keys.get("timeout", duration(MIN_LEASE..=HOUR)).unwrap_or(safe.timeout),
        late_answer_wait: keys
            .get("late_answer_wait", duration(Duration::ZERO..=HOUR))
            .unwrap_or(safe.late_answer_wait),
        default_lifetime: keys
            .get("default_lifetime", duration(SECOND..=TEN_YEARS))
            .unwrap_or(safe.default_lifetime),
        keep_alive: keys.get("keep_alive", optional_duration(SECOND..=TEN_YEARS)).flatten(),
        max_lifetime: keys.get("max_lifetime", optional_duration(SECOND..=TEN_YEARS)).flatten(),
        revokes_account: keys.get("revokes_account", flag).unwrap_or_default(),
        ..safe
    }
}

pub fn limits(keys: &mut Keys) -> Limits {
    let max_concurrency = keys.get("max_concurrency", number(1..=10_000)).unwrap_or(DEFAULT_CONCURRENCY);
    Limits { max_concurrency: max_concurrency as usize, rate_limit: keys.get("rate_limit", rate_limit) }
}

fn rate_limit(value: &Value) -> Result<RateLimit, String> {
    let read = || {
        let (requests, per) = value.as_str()?.split_once('/')?;
        let requests = requests.trim().parse().ok().filter(|requests| (1..=1_000_000).contains(requests))?;
        let per = humantime::parse_duration(per).or_else(|_| humantime::parse_duration(&format!("1{per}")));
        Some(RateLimit {
            requests,
            per: per.ok().filter(|per| (Duration::from_millis(1)..=DAY).contains(per))?,
        })
    };
    read().ok_or_else(|| r#"expected 1 to 1000000 requests per 1ms to 1d, such as "10/1m""#.into())
}
