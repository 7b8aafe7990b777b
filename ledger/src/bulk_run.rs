//! Whether the ledger's newest events are all from bulk work, such as an import, that is still going on.

use std::time::{Duration, Instant};

use crate::Position;

/// Longer than the gap between an import's commits.
const OVER_AFTER: Duration = Duration::from_secs(1);

/// About a second of an import.
const LONG: i64 = 16_000;

/// The latest run of this node's bulk commits with no other event between them.
#[derive(Default)]
pub(crate) struct BulkRun {
    after: Position,
    through: Position,
    /// The events of a commit that is under way. The follower can see them before the writer has its answer.
    expected: i64,
    grew_at: Option<Instant>,
}

impl BulkRun {
    /// A commit with this many bulk events is about to follow `head`; or, with none, has been answered.
    pub fn expect(&mut self, events: usize, head: Position, now: Instant) {
        self.expected = if head <= self.through { events as i64 } else { 0 };
        if self.expected > 0 {
            self.grew_at = Some(now);
        }
    }

    pub fn add(&mut self, position: Position, now: Instant) {
        if position != self.through.next() {
            self.after = Position(position.0 - 1);
        }
        (self.through, self.grew_at) = (position, Some(now));
    }

    pub fn is_long(&self) -> bool {
        self.through.0 - self.after.0 >= LONG
    }

    pub fn covers(&self, after: Position, head: Position, now: Instant) -> bool {
        let is_going_on = self.grew_at.is_some_and(|at| now - at < OVER_AFTER);
        is_going_on && self.after <= after && head.0 <= self.through.0 + self.expected
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_event_or_a_pause_ends_the_run() {
        let (mut run, now) = (BulkRun::default(), Instant::now());
        [5, 6, 8, 9].into_iter().for_each(|position| run.add(Position(position), now));

        assert!(run.covers(Position(7), Position(9), now));
        assert!(!run.covers(Position(6), Position(9), now), "event 7 is waiting");
        assert!(!run.covers(Position(7), Position(10), now), "event 10 is waiting");
        assert!(!run.covers(Position(7), Position(9), now + OVER_AFTER));
    }

    #[test]
    fn a_commit_that_is_seen_before_its_answer_belongs_to_the_run() {
        let (mut run, now) = (BulkRun::default(), Instant::now());
        run.add(Position(1), now);
        let now = now + OVER_AFTER;
        run.expect(2, Position(1), now);

        assert!(run.covers(Position(0), Position(3), now));
        assert!(
            !run.covers(Position(0), Position(3), now + OVER_AFTER),
            "a stalled commit may be hiding another's"
        );
        assert!(!run.covers(Position(0), Position(4), now), "one of them is another's");

        run.expect(2, Position(2), now);
        assert!(!run.covers(Position(0), Position(2), now), "event 2 came before the commit");
    }
}
