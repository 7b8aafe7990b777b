//! Placing a reply that has no tokens.

use std::ops::RangeInclusive;

use ledger::Cause;

use super::document::Document;

/// What a reply says of the token that was sent. See [`crate::Answer`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    Dead { reused: bool },
    Refused(Cause),
    Unknown(Cause),
}

/// A reply fits if it meets every condition that is given.
pub struct Rule {
    pub statuses: Vec<RangeInclusive<u16>>,
    pub codes: Vec<String>,
    /// Where the code is, if not in one of the usual places.
    pub field: Option<String>,
    /// In lowercase.
    pub says: Option<String>,
    pub means: Meaning,
}

impl Rule {
    pub(super) fn matches(&self, status: u16, document: &Document<'_>) -> bool {
        self.fits_status(status) && self.fits_body(document)
    }

    /// A timeout, a conflict, a redirect or a failing server speaks louder than its body, unless a rule names it.
    fn fits_status(&self, status: u16) -> bool {
        if self.statuses.is_empty() {
            return matches!(status, 200..=299 | 400..=499) && !matches!(status, 408 | 409 | 429);
        }
        self.statuses.iter().any(|statuses| statuses.contains(&status))
    }

    fn fits_body(&self, document: &Document<'_>) -> bool {
        if self.codes.is_empty() && self.says.is_none() {
            return true;
        }
        let is_listed = |said: &str| self.codes.iter().any(|code| code.eq_ignore_ascii_case(said));
        let has_code = || match &self.field {
            Some(path) => document.scalars_at(path).any(is_listed),
            None => document.codes().any(is_listed),
        };
        // The part that is missing could have changed the meaning of the rest.
        document.is_whole
            && (self.codes.is_empty() || has_code())
            && self.says.as_ref().is_none_or(|phrase| document.says(phrase))
    }
}
