//! Refresh outcomes as stacked bars. The drawing is one unit wide for each bar and 100 high, and stretches to fit.

use ledger::Timestamp;
use projector::outcomes::{Counts, Period};

use super::frame::{date_and_time, grouped};

const HEIGHT: f64 = 100.0;
/// One lost reply among a million refreshes must still be seen.
const THINNEST: f64 = 1.5;
const TIME_LABELS: usize = 6;

pub(super) struct Chart {
    pub bars: Vec<Bar>,
    /// Each outcome, with its count and what it means.
    pub totals: [(&'static str, String, &'static str); 4],
    /// From the top down.
    pub count_labels: [String; 3],
    pub time_labels: Vec<String>,
    pub is_empty: bool,
}

pub(super) struct Bar {
    pub start: String,
    /// Those of its outcomes that happened, from the bottom up.
    pub segments: Vec<Segment>,
}

pub(super) struct Segment {
    pub outcome: &'static str,
    pub count: String,
    pub top: f64,
    pub height: f64,
}

impl Chart {
    pub fn new(series: &[(Timestamp, Counts)], period: Period) -> Self {
        let tallest = series.iter().map(|(_, counts)| counts.total()).max().unwrap_or(0);
        let ceiling = round_up(tallest);
        let bar = |&(start, counts): &(Timestamp, Counts)| Bar {
            start: time_label(start, period),
            segments: stack(counts, ceiling),
        };
        let bars: Vec<_> = series.iter().map(bar).collect();
        let bars_per_label = bars.len().div_ceil(TIME_LABELS).max(1);
        let totals = outcomes(series.iter().map(|(_, counts)| *counts).sum());
        Self {
            totals: totals.map(|(outcome, count, meaning)| (outcome, grouped(count), meaning)),
            count_labels: [ceiling, ceiling / 2, 0].map(grouped),
            time_labels: bars.iter().step_by(bars_per_label).map(|bar| bar.start.clone()).collect(),
            is_empty: tallest == 0,
            bars,
        }
    }
}

fn outcomes(counts: Counts) -> [(&'static str, i64, &'static str); 4] {
    [
        ("succeeded", counts.succeeded, "New tokens were saved"),
        ("failed", counts.failed, "Nothing was spent"),
        ("uncertain", counts.uncertain, "The token may be spent"),
        ("revoked", counts.revoked, "The provider ended the grant"),
    ]
}

fn stack(counts: Counts, ceiling: i64) -> Vec<Segment> {
    let mut top = HEIGHT;
    let segment = |(outcome, count, _): (_, i64, _)| {
        let height = (HEIGHT * count as f64 / ceiling as f64).max(THINNEST);
        top -= height;
        Segment { outcome, count: grouped(count), top, height }
    };
    outcomes(counts).into_iter().filter(|(_, count, _)| *count > 0).map(segment).collect()
}

/// To a round number whose half is whole too.
fn round_up(count: i64) -> i64 {
    let step = 10_i64.pow(count.max(1).ilog10()).max(2);
    (count.max(1) + step - 1) / step * step
}

fn time_label(start: Timestamp, period: Period) -> String {
    let (date, time) = date_and_time(start);
    if period == Period::Month { date.chars().skip(5).collect() } else { time.chars().take(5).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scale_is_round_and_holds_the_tallest_bar() {
        assert_eq!([0, 1, 3, 9, 10, 11, 450, 1001].map(round_up), [2, 2, 4, 10, 10, 20, 500, 2000]);
    }

    #[test]
    fn a_rare_outcome_stays_visible_on_top_of_a_common_one() {
        let segments = stack(Counts { succeeded: 500_000, uncertain: 1, ..Counts::default() }, 1_000_000);
        let drawn: Vec<_> = segments.iter().map(|it| (it.outcome, it.top, it.height)).collect();
        assert_eq!(drawn, [("succeeded", 50.0, 50.0), ("uncertain", 48.5, THINNEST)]);
    }
}
