//! Times as spreadsheets and database tools write them.

use chrono::{
    Datelike, FixedOffset, NaiveDate, NaiveTime,
    format::{Parsed, StrftimeItems, parse},
};
use clap::{Args, ValueEnum};
use ledger::Timestamp;

/// Unix times are taken from 2001 on. A smaller number is a lifetime or a spreadsheet's day count.
const UNIX_SECONDS: std::ops::Range<f64> = 1e9..1e11;

const PLAIN_DATES: [&str; 6] = ["%Y-%m-%d", "%d-%B-%Y", "%d %B %Y", "%B %d %Y", "%A %d %B %Y", "%A %B %d %Y"];
const CLOCKS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];

#[derive(Clone, Copy, ValueEnum)]
enum DateOrder {
    DayFirst,
    MonthFirst,
}

#[derive(Args, Default)]
pub struct TimeOptions {
    /// How to read a date such as 01/02/2027
    #[arg(long, value_name = "ORDER")]
    dates: Option<DateOrder>,
    /// For times that state no zone, such as +02:00 [default: UTC]
    #[arg(long, value_name = "OFFSET", allow_hyphen_values = true)]
    utc_offset: Option<FixedOffset>,
}

impl TimeOptions {
    /// An error quotes the text only when that is surely a date.
    pub fn read(&self, text: &str) -> Result<Timestamp, String> {
        if let Some(time) = text.parse().ok().or_else(|| unix_time(text)) {
            return Ok(time);
        }
        let unreadable = || "expected a time such as 2027-01-31 12:00:00, or Unix time".to_owned();
        let (date, time) = split(text);
        let (clock, offset) = clock(time).ok_or_else(unreadable)?;
        let date = match (readings(date), self.dates) {
            ([Some(one), Some(other)], None) if one != other => {
                return Err(format!("{date} is ambiguous; pass --dates day-first or --dates month-first"));
            }
            ([day_first, month_first], None) => day_first.or(month_first),
            ([day_first, _], Some(DateOrder::DayFirst)) => day_first,
            ([_, month_first], Some(DateOrder::MonthFirst)) => month_first,
        };
        let offset_s = offset.or(self.utc_offset).map_or(0, |offset| offset.local_minus_utc());
        let as_if_utc = date.ok_or_else(unreadable)?.and_time(clock).and_utc();
        Ok(Timestamp::from_ms(as_if_utc.timestamp_millis() - i64::from(offset_s) * 1000))
    }
}

/// Whether this could be a time, even if it is ambiguous or its zone is unknown.
pub fn resembles_time(text: &str) -> bool {
    let has_digits = text.bytes().filter(u8::is_ascii_digit).count() >= 3;
    has_digits && (unix_time(text).is_some() || readings(split(text).0) != [None; 2])
}

/// In seconds, milliseconds or microseconds, whose ranges do not overlap.
fn unix_time(text: &str) -> Option<Timestamp> {
    // A spreadsheet's `1.8E+09` has lost all but the year.
    let number: f64 = text.parse().ok().filter(|_| !text.contains(['e', 'E']))?;
    let seconds = [1.0, 1e3, 1e6]
        .map(|unit| number / unit)
        .into_iter()
        .find(|seconds| UNIX_SECONDS.contains(seconds))?;
    Some(Timestamp::from_ms((seconds * 1000.0).round() as i64))
}

/// The date, and the time of day with its zone.
fn split(text: &str) -> (&str, &str) {
    let Some(colon) = text.find(':') else { return (text, "00:00") };
    let date = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
    (date.trim_end_matches(['T', ',', ' ']), &text[date.len()..])
}

fn clock(text: &str) -> Option<(NaiveTime, Option<FixedOffset>)> {
    let (text, zone) = match text.strip_suffix("UTC").or(text.strip_suffix("GMT")) {
        Some(text) => (text.trim_end(), FixedOffset::east_opt(0)),
        None => (text, None),
    };
    CLOCKS.iter().flat_map(|clock| [(*clock).to_owned(), format!("{clock} %#z")]).find_map(|format| {
        let mut parsed = Parsed::new();
        parse(&mut parsed, text, StrftimeItems::new(&format)).ok()?;
        Some((parsed.to_naive_time().ok()?, parsed.to_fixed_offset().ok().or(zone)))
    })
}

/// The date with the day first, and with the month first. Most spellings mean the same either way.
fn readings(date: &str) -> [Option<NaiveDate>; 2] {
    let text = date.replace(['/', '.'], "-").replace(',', " ");
    let read = |format: &str| {
        let with_year = |year| NaiveDate::parse_from_str(&text, &format.replace("%Y", year)).ok();
        // `%Y` would take the 01 of 01/02/27 for a year.
        let full = with_year("%Y").filter(|date| date.year() >= 1000);
        full.or_else(|| with_year("%y").filter(|_| !format.starts_with("%Y")))
    };
    match PLAIN_DATES.into_iter().find_map(read) {
        None => ["%d-%m-%Y", "%m-%d-%Y"].map(read),
        plain => [plain; 2],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(times: &TimeOptions, text: &str) -> String {
        times.read(text).map_or_else(|rule| rule, |time| time.to_string())
    }

    #[test]
    fn the_usual_spellings_give_the_same_time() {
        let spellings = [
            "2027-01-31T14:30:00Z",
            "2027-01-31T14:30",
            "2027-01-31 14:30:00.000000",
            "2027-01-31 16:30:00+02",
            "2027-01-31 09:30:00 -0500",
            "2027-01-31 14:30:00 UTC",
            "2027/01/31 14:30",
            "31.01.2027 14:30",
            "1/31/27 2:30 PM",
            "1/31/2027, 2:30:00\u{202f}PM",
            "31-Jan-27 14:30",
            "January 31, 2027 2:30 pm",
            "Sun, 31 Jan 2027 14:30:00 GMT",
            "1801405800",
            "1801405800.0",
            "1801405800000",
        ];
        for text in spellings {
            assert_eq!(read(&TimeOptions::default(), text), "2027-01-31T14:30:00.000Z", "{text}");
        }
    }

    #[test]
    fn an_ambiguous_date_needs_its_order() {
        let times = |dates| TimeOptions { dates, utc_offset: FixedOffset::east_opt(3600) };
        assert!(read(&times(None), "01/02/27 10:00").starts_with("01/02/27 is ambiguous"));
        assert_eq!(read(&times(Some(DateOrder::DayFirst)), "01/02/27 10:00"), "2027-02-01T09:00:00.000Z");
        assert_eq!(read(&times(Some(DateOrder::MonthFirst)), "01/02/27 10:00"), "2027-01-02T09:00:00.000Z");
    }

    #[test]
    fn what_is_no_time_is_refused_unquoted() {
        for text in ["3600", "46418.6", "1.8E+09", "2027-02-30", "2027-01-31 14:30 EST", "rt_secret:1", "é:"]
        {
            assert!(read(&TimeOptions::default(), text).starts_with("expected a time"), "{text}");
        }
    }
}
