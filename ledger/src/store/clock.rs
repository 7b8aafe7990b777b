//! The database's clock, readable without asking it.

use std::sync::atomic::{AtomicI64, Ordering};

use tokio::time::Instant;

use crate::Timestamp;

pub(crate) enum Clock {
    /// SQLite runs in this process.
    Local,
    /// This node's monotonic clock, plus an offset that each sample of the server's clock corrects.
    Remote { origin: Instant, offset_ms: AtomicI64 },
    /// Tokio's paused time, counted from this moment.
    #[cfg(feature = "simulation")]
    Virtual(Instant),
}

impl Clock {
    pub fn remote() -> Self {
        Self::Remote { origin: Instant::now(), offset_ms: AtomicI64::new(i64::MAX) }
    }

    pub fn now(&self) -> Timestamp {
        Timestamp::from_ms(match self {
            #[expect(clippy::disallowed_methods, reason = "here the machine's clock is the database's")]
            Self::Local => chrono::Utc::now().timestamp_millis(),
            #[cfg(feature = "simulation")]
            Self::Virtual(origin) => 1_000_000_000_000 + ms_between(*origin, Instant::now()),
            Self::Remote { origin, offset_ms } => {
                offset_ms.load(Ordering::Relaxed).saturating_add(ms_between(*origin, Instant::now()))
            }
        })
    }

    /// The server read `time` at some moment between `asked` and `answered`. The offset moves only as far as
    /// that proves it wrong, so a sample taken across a pause of this process changes nothing.
    pub fn observe(&self, time: Timestamp, asked: Instant, answered: Instant) {
        if let Self::Remote { origin, offset_ms } = self {
            let least = time.ms() - ms_between(*origin, answered) - 1;
            let most = time.ms() - ms_between(*origin, asked) + 1;
            offset_ms.store(offset_ms.load(Ordering::Relaxed).clamp(least, most), Ordering::Relaxed);
        }
    }
}

fn ms_between(earlier: Instant, later: Instant) -> i64 {
    later.saturating_duration_since(earlier).as_millis() as i64
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn follows_the_database_and_is_not_misled_by_a_slow_sample() {
        let origin = Instant::now();
        let clock = Clock::Remote { origin, offset_ms: AtomicI64::new(i64::MAX) };
        let Clock::Remote { offset_ms, .. } = &clock else { unreachable!() };
        let after = |seconds| origin + Duration::from_secs(seconds);

        clock.observe(Timestamp::from_ms(1_000_000), origin, origin);
        assert_eq!(offset_ms.load(Ordering::Relaxed), 1_000_001);
        clock.observe(Timestamp::from_ms(1_010_000), after(10), after(70));
        assert_eq!(offset_ms.load(Ordering::Relaxed), 1_000_001, "the answer was read a minute late");
        clock.observe(Timestamp::from_ms(1_680_000), after(80), after(80));
        assert_eq!(offset_ms.load(Ordering::Relaxed), 1_599_999, "the machine slept for ten minutes");
    }
}
