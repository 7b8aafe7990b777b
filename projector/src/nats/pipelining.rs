//! How to have many messages on their way, and yet none stored after one that was not.
//!
//! Expected sequences alone do not ensure that. Another writer's message takes the sequence of one of ours, which
//! is rejected, and the next then finds just the sequence that it expects.

use std::time::Duration;

use super::{
    drift,
    stream::{Info, Release, Replica},
};

/// The first release whose atomic batches may hold message ids.
const BATCHES_SINCE: Release = [2, 12, 1];
/// From here on, a failed check of the last id can stop a replicated stream.
const CHAINS_UNTIL: Release = [2, 12, 0];
/// A leader hears from each replica every second.
const LONGEST_SILENCE: Duration = Duration::from_secs(2);
const LONGEST_LAG: u64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Pipelining {
    /// The server stores a whole window, or none of it.
    AtomicBatch,
    /// Each message names the id of the one before it.
    Chain,
    /// Each also names that one's sequence, which costs the server a sixth more.
    NumberedChain,
    /// Each message waits for the acknowledgement of the one before it.
    OneByOne,
}

impl Pipelining {
    /// `connected` is the release of the server that the client talks to.
    pub fn for_stream(info: &Info, connected: Option<Release>) -> Self {
        let can_drift =
            info.server_version().or(connected).is_none_or(|release| drift::RELEASES.contains(&release));
        match info.server_version() {
            _ if !info.is_replicated() && can_drift => Self::NumberedChain,
            _ if !info.is_replicated() => Self::Chain,
            Some(version) if version >= BATCHES_SINCE && info.config.allow_atomic => Self::AtomicBatch,
            Some(version) if version >= CHAINS_UNTIL => Self::OneByOne,
            // A replica that catches up from a snapshot does not learn the last id. In the midst of a chain, it
            // would reject what the others have stored.
            _ if info.cluster.replicas.iter().any(is_behind) => Self::OneByOne,
            _ => Self::NumberedChain,
        }
    }
}

/// Whether only a change to the stream's settings would make publishing fast.
pub(super) fn lacks_batches(info: &Info) -> bool {
    info.is_replicated() && !info.config.allow_atomic && info.server_version() >= Some(BATCHES_SINCE)
}

fn is_behind(replica: &Replica) -> bool {
    replica.offline || Duration::from_nanos(replica.active) > LONGEST_SILENCE || replica.lag > LONGEST_LAG
}

#[cfg(test)]
mod tests {
    use super::{Pipelining::*, *};

    fn stream(replicas: usize, version: Option<&str>) -> Info {
        let mut info = Info::default();
        info.config.num_replicas = replicas;
        info.config.metadata.extend(version.map(|version| ("_nats.ver".to_owned(), version.to_owned())));
        info
    }

    #[test]
    fn ids_are_chained_only_where_a_broken_chain_does_no_harm() {
        let versions = [None, Some("2.11.9"), Some("2.12.0"), Some("2.15.0-dev")];
        let choices = |replicas, allow_atomic| {
            versions.map(|version| {
                let mut info = stream(replicas, version);
                info.config.allow_atomic = allow_atomic;
                Pipelining::for_stream(&info, Some([2, 9, 10]))
            })
        };
        assert_eq!(choices(1, true), [Chain, NumberedChain, NumberedChain, Chain]);
        assert_eq!(choices(3, false), [NumberedChain, NumberedChain, OneByOne, OneByOne]);
        assert_eq!(choices(3, true), [NumberedChain, NumberedChain, OneByOne, AtomicBatch]);
    }

    #[test]
    fn no_chain_is_sent_while_a_replica_may_need_a_snapshot() {
        let choice = |replica| {
            let mut info = stream(3, None);
            info.cluster.replicas = vec![Replica::default(), replica];
            Pipelining::for_stream(&info, Some([2, 9, 10]))
        };
        assert_eq!(choice(Replica { lag: 3, active: 1_000_000, offline: false }), NumberedChain);
        assert_eq!(choice(Replica { offline: true, ..Replica::default() }), OneByOne);
        assert_eq!(choice(Replica { lag: 5000, ..Replica::default() }), OneByOne);
        assert_eq!(choice(Replica { active: 5_000_000_000, ..Replica::default() }), OneByOne);
    }
}
