//! Classifying a reply that has no tokens.

use std::ops::RangeInclusive;

use ledger::Cause;
use reqwest::header::{HeaderMap, HeaderName};

use super::{document::Document, raw::Reply};

/// A reply fits if it meets every condition that is given.
pub struct Rule {
    pub statuses: Vec<RangeInclusive<u16>>,
    pub headers: Vec<(HeaderName, HeaderTest)>,
    pub codes: Vec<String>,
    /// Where the code is, if not in one of the usual places.
    pub field: Option<String>,
    /// In lowercase. Any one will do.
    pub phrases: Vec<String>,
    pub means: Cause,
}

pub enum HeaderTest {
    Present,
    Absent,
    /// A phrase in lowercase.
    Contains(String),
}

/// What the first rule that fits the reply says it means.
pub fn first_match(rules: &[Rule], reply: &Reply, document: &Document<'_>) -> Option<Cause> {
    let fits = |rule: &&Rule| {
        rule.fits_status(reply.status) && rule.fits_headers(&reply.headers) && rule.fits_body(reply, document)
    };
    rules.iter().find(fits).map(|rule| rule.means)
}

impl Rule {
    /// A timeout, a conflict, a redirect or a failing server overrides what the body says, unless a rule names it.
    fn fits_status(&self, status: u16) -> bool {
        if self.statuses.is_empty() {
            return matches!(status, 200..=299 | 400..=499) && !matches!(status, 408 | 409 | 429);
        }
        self.statuses.iter().any(|statuses| statuses.contains(&status))
    }

    fn fits_headers(&self, headers: &HeaderMap) -> bool {
        self.headers.iter().all(|(name, test)| match test {
            HeaderTest::Present => headers.contains_key(name),
            HeaderTest::Absent => !headers.contains_key(name),
            HeaderTest::Contains(phrase) => (headers.get_all(name).iter())
                .any(|value| String::from_utf8_lossy(value.as_bytes()).to_lowercase().contains(phrase)),
        })
    }

    fn fits_body(&self, reply: &Reply, document: &Document<'_>) -> bool {
        if self.codes.is_empty() && self.phrases.is_empty() {
            return true;
        }
        let is_listed = |said: &str| self.codes.iter().any(|code| code.eq_ignore_ascii_case(said));
        let has_code = || match &self.field {
            Some(path) => document.scalars_at(path).any(is_listed),
            None => document.codes().any(is_listed),
        };
        // A page is whole as text, whatever the JSON in its scripts looks like.
        let is_whole_page = self.codes.is_empty() && document.is_markup() && reply.cut_by.is_none();
        // The part that is missing could have changed the meaning of the rest.
        (document.is_whole || is_whole_page)
            && (self.codes.is_empty() || has_code())
            && (self.phrases.is_empty() || self.phrases.iter().any(|phrase| document.says(phrase)))
    }
}
