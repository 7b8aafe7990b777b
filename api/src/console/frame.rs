//! What surrounds every signed-in page, and how pages spell times, numbers and listed words.

use std::fmt::Display;

use askama::{Template, filters::HtmlSafe};
use ledger::Timestamp;

use super::session::Session;
use crate::{access::AllowResends, app::App, problem::Problem};

pub(super) struct Frame {
    pub session: Session,
    /// The entry of the navigation that the page is under.
    section: &'static str,
    pub is_halted: bool,
    now: Timestamp,
}

impl Frame {
    pub async fn new(app: &App, session: Session, section: &'static str) -> Result<Self, Problem> {
        Ok(Self { session, section, is_halted: app.ledger.is_halted().await?, now: app.ledger.now() })
    }

    pub fn is_under(&self, section: &str) -> bool {
        self.section == section
    }

    pub fn may_decide(&self) -> bool {
        self.session.caller.can::<AllowResends>()
    }

    pub fn when(&self, at: &Timestamp) -> When {
        When { at: *at, relative: relative(*at, self.now) }
    }
}

#[derive(Template)]
#[template(ext = "html", source = r#"<time datetime="{{ at }}" title="{{ at }}">{{ relative }}</time>"#)]
pub(super) struct When {
    at: Timestamp,
    relative: String,
}

impl HtmlSafe for When {}

fn relative(at: Timestamp, now: Timestamp) -> String {
    let span = match at.ms().abs_diff(now.ms()) / 1000 {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ 60..7200 => format!("{} min", seconds / 60),
        seconds @ 7200..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    };
    if at > now { format!("in {span}") } else { format!("{span} ago") }
}

/// The date, and the time of day to the millisecond, in UTC.
pub(super) fn date_and_time(at: Timestamp) -> (String, String) {
    let text = at.to_string();
    let (date, time) = text.trim_end_matches('Z').split_once('T').unwrap_or_default();
    (date.into(), time.into())
}

/// `replay_detected` and `ReplayDetected` both read "Replay detected".
pub(super) fn label(word: impl Display) -> String {
    let mut label = String::new();
    for letter in word.to_string().chars() {
        match letter {
            _ if label.is_empty() => label.push(letter.to_ascii_uppercase()),
            '_' => label.push(' '),
            'A'..='Z' => label.extend([' ', letter.to_ascii_lowercase()]),
            _ => label.push(letter),
        }
    }
    label
}

/// With commas between the thousands.
pub(super) fn grouped(count: i64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_numbers_and_words_read_plainly() {
        let from_now = |seconds: i64| {
            relative(Timestamp::from_ms((1_000_000 + seconds) * 1000), Timestamp::from_ms(1_000_000_000))
        };
        assert_eq!(
            [-59, -60, 7200, -172_800].map(from_now),
            ["59 s ago", "1 min ago", "in 2 h", "2 days ago"]
        );
        assert_eq!([0, 999, 1000, 12_000_345].map(grouped), ["0", "999", "1,000", "12,000,345"]);
        assert_eq!(["replay_detected", "ReplayDetected"].map(label), ["Replay detected"; 2]);
    }
}
