//! How a provider's rate and concurrency, and a node's room for waiting callers, are shared out.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use ledger::{ProviderName, Tenant};
use tokio::time::Instant;

use crate::{RateLimit, provider::Site};

/// Connections that would stall together.
pub type Party = (Tenant, Site);

/// When the latest sends left, or are to.
#[derive(Clone, Default)]
pub struct RateWindow(VecDeque<Instant>);

impl RateWindow {
    /// Books the earliest moment that keeps every period within the limit. The error is a wait beyond `patience`.
    pub fn book(&mut self, limit: RateLimit, patience: Duration, now: Instant) -> Result<Instant, Duration> {
        let expired = (self.0.len() + 1).saturating_sub(limit.requests as usize);
        let oldest = expired.checked_sub(1).and_then(|index| self.0.get(index));
        let at = oldest.map_or(now, |oldest| now.max(*oldest + limit.per));
        if at - now > patience {
            return Err(at - now);
        }
        self.0.drain(..expired);
        self.0.push_back(at);
        Ok(at)
    }
}

/// Whether one other tenant, or one other host, has most of a provider's concurrency (G9).
pub fn is_crowded_out((tenant, site): &Party, in_flight: &HashMap<Party, usize>, limit: usize) -> bool {
    let (mut by_tenant, mut by_site) = (HashMap::<_, usize>::new(), HashMap::<_, usize>::new());
    for ((its_tenant, its_site), count) in in_flight {
        *by_tenant.entry(its_tenant).or_default() += count;
        *by_site.entry(its_site).or_default() += count;
    }
    by_tenant.remove(tenant);
    by_site.remove(site);
    by_tenant.values().chain(by_site.values()).any(|count| *count > limit / 2)
}

/// A provider's callers take no more room than is left free: half for the first to stall, a quarter for the next,
/// and so on (G2).
pub fn has_room_to_wait(
    provider: &ProviderName,
    waiting: &HashMap<ProviderName, usize>,
    limit: usize,
) -> bool {
    waiting.get(provider).copied().unwrap_or(0) < limit.saturating_sub(waiting.values().sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lowered_rate_limit_counts_the_sends_before_it() {
        let (mut window, now, per) = (RateWindow::default(), Instant::now(), Duration::from_secs(10));
        let after = |seconds| now + Duration::from_secs(seconds);
        for second in 0..3 {
            assert_eq!(window.book(RateLimit { requests: 3, per }, per, after(second)), Ok(after(second)));
        }
        let lower = RateLimit { requests: 2, per };
        assert_eq!(window.book(lower, Duration::ZERO, after(3)), Err(Duration::from_secs(8)));
        assert_eq!(window.book(lower, per, after(3)), Ok(after(11)));
        assert_eq!(window.book(lower, per, after(3)), Ok(after(12)));
    }

    #[test]
    fn a_tenant_on_many_hosts_and_a_host_of_many_tenants_both_crowd_others_out() {
        let party = |tenant: &str, host: &str| (tenant.parse().unwrap(), Site::OwnHost(host.into()));
        let crowds = [
            (["a", "a", "a"], ["x", "y", "z"], true),
            (["a", "b", "c"], ["x", "x", "x"], true),
            (["a", "b", "c"], ["x", "y", "z"], false),
            (["mine"; 3], ["x", "y", "z"], false),
        ];
        for (tenants, hosts, expected) in crowds {
            let in_flight = tenants.into_iter().zip(hosts).map(|(tenant, host)| (party(tenant, host), 1));
            let is_out = is_crowded_out(&party("mine", "own"), &in_flight.collect(), 4);
            assert_eq!(is_out, expected, "{tenants:?} {hosts:?}");
        }
    }
}
