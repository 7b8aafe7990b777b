//! What a provider's reply means. No I/O and no clock.
//!
//! Two mistakes cost a user's grant: dropping a rotated token, and calling a spent token unspent. So tokens
//! are looked for first, whatever else the reply says, and what no rule matches is unknown unless it is
//! plainly the OAuth server's own refusal.

mod account;
mod document;
mod evidence;
#[cfg(test)]
mod fuzz;
mod json;
mod page;
mod probe;
mod rule;
mod rule_table;
mod side_fields;
#[cfg(test)]
mod tests;
mod tokens;

use std::time::Duration;

use chrono::{DateTime, Utc};
use ledger::{Cause, Token};
use reqwest::header::{DATE, HeaderMap, RETRY_AFTER};

pub use self::{
    account::{AccountFields, AccountSource},
    rule::{Meaning, Rule},
    rule_table::read_rules,
    side_fields::scopes_in,
    tokens::is_token_field,
};
use self::{
    document::Document,
    rule_table::standard_rules,
    side_fields::SideFields,
    tokens::{Found, Pair},
};
use crate::{Answer, Issued, RevocationAnswer};

const MAX_RETRY_AFTER: Duration = Duration::from_hours(24);
/// A shorter client secret would turn up in scopes by chance.
const MIN_SECRET_BYTES: usize = 8;

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// Why the body stops short of its end, if it does.
    pub cut_by: Option<Cause>,
}

/// How one provider's replies differ from the standard.
#[derive(Default)]
pub struct Dialect {
    pub rules: Vec<Rule>,
    /// The fields to keep.
    pub extra: Vec<String>,
    pub account: AccountFields,
    /// An access token whose reply states no lifetime never expires.
    pub expires_only_if_stated: bool,
}

impl Dialect {
    /// Reads the reply to a refresh of `sent`. `now` is used only if the reply does not say the time.
    pub fn read(
        &self,
        reply: &Reply,
        sent: &Token,
        client_secret: Option<&Token>,
        now: DateTime<Utc>,
    ) -> Answer {
        let text = reply.text();
        let document = Document::parse(&text, reply.cut_by.is_some());
        let is_failure = !reply.is_success() || document.reports_failure();
        let meaning = || self.meaning(reply, &document);
        let now = reply.date().unwrap_or(now);

        let is_dead = || is_failure && matches!(meaning(), Meaning::Dead { .. });
        let meaning = match tokens::find(&document, sent, is_failure) {
            Found::Pair(pair) if pair.rotates(sent) || !is_dead() => {
                let user = tokens::find_user(&document, &pair);
                let secrets = secrets(sent, client_secret, user.as_ref());
                let side_fields = SideFields::new(&document, &pair, secrets);
                return Answer::Tokens(side_fields.issue(&pair, self, now));
            }
            Found::Remains => Meaning::Unknown(reply.cut_by.unwrap_or(Cause::Unreadable)),
            Found::Pair(_) | Found::Nothing => meaning(),
        };
        meaning.into_answer(reply.retry_after(now))
    }

    /// The user's own grant, in a reply whose first is a bot's.
    pub fn read_user_grant(
        &self,
        reply: &Reply,
        sent: &Token,
        client_secret: Option<&Token>,
        now: DateTime<Utc>,
    ) -> Option<Issued> {
        let text = reply.text();
        let document = Document::parse(&text, reply.cut_by.is_some());
        let Found::Pair(bot) = tokens::find(&document, sent, false) else { return None };
        let user = tokens::find_user(&document, &bot).filter(|_| document.is_whole)?;
        let side_fields = SideFields::new(&document, &user, secrets(sent, client_secret, Some(&bot)));
        Some(side_fields.of_second_grant().issue(&user, self, reply.date().unwrap_or(now)))
    }

    fn rule_for(&self, reply: &Reply, document: &Document<'_>) -> Option<Meaning> {
        let rule = self.rules.iter().chain(standard_rules()).find(|rule| rule.matches(reply, document));
        rule.map(|rule| rule.means)
    }

    fn meaning(&self, reply: &Reply, document: &Document<'_>) -> Meaning {
        self.rule_for(reply, document).unwrap_or_else(|| match (reply.status, reply.cut_by) {
            (408 | 500.., _) => Meaning::Unknown(Cause::ServerError),
            (409, _) => Meaning::Unknown(Cause::Concurrent),
            (_, Some(cause)) => Meaning::Unknown(cause),
            (400..=499, None) if document.is_oauth_error() => Meaning::Refused(Cause::Refused),
            // Until `explain_page` knows better.
            (400..=499, None) => Meaning::Unknown(Cause::ErrorPage),
            // The endpoint works, but a success status leaves open what it did.
            (200..=299, None) if document.is_oauth_error() => Meaning::Unknown(Cause::ErrorPage),
            _ => Meaning::Unknown(Cause::Unreadable),
        })
    }
}

impl Reply {
    pub fn is_outage(&self) -> bool {
        matches!(self.status, 408 | 429 | 500..)
    }

    pub fn is_client_error(&self) -> bool {
        (400..500).contains(&self.status)
    }

    pub fn as_revocation(&self, rules: &[Rule], now: DateTime<Utc>) -> RevocationAnswer {
        let text = self.text();
        let document = Document::parse(&text, self.cut_by.is_some());
        let says = |code: &str| document.codes().any(|said| said.eq_ignore_ascii_case(code));
        match self.status {
            200..=299 if !document.reports_failure() => RevocationAnswer::Confirmed,
            // RFC 7009 asks for a 200 when the token is already gone, but not every server gives one.
            200..=299 | 400 if says("invalid_token") || says("invalid_grant") => RevocationAnswer::Confirmed,
            200..=299 | 400 if says("unsupported_token_type") => RevocationAnswer::Unsupported,
            501 => RevocationAnswer::Unsupported,
            _ => match rules.iter().find(|rule| rule.matches(self, &document)).map(|rule| rule.means) {
                Some(Meaning::Dead { .. }) => RevocationAnswer::Confirmed,
                Some(Meaning::Refused(Cause::Refused)) => RevocationAnswer::Unsupported,
                _ => RevocationAnswer::TryAgain { retry_after: self.retry_after(self.date().unwrap_or(now)) },
            },
        }
    }

    fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }

    /// The provider's own clock, which is the one that its absolute times are by.
    fn date(&self) -> Option<DateTime<Utc>> {
        http_date(self.headers.get(DATE)?.to_str().ok()?)
    }

    fn retry_after(&self, now: DateTime<Utc>) -> Option<Duration> {
        let text = self.headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
        let seconds =
            text.parse().ok().or_else(|| Some((http_date(text)? - now).as_seconds_f64().max(0.0)))?;
        (seconds >= 0.0).then(|| Duration::from_secs_f64(seconds.min(MAX_RETRY_AFTER.as_secs_f64())))
    }
}

/// What a grant's side fields must not hold, besides its own tokens.
fn secrets<'a>(
    sent: &'a Token,
    client_secret: Option<&'a Token>,
    other_grant: Option<&'a Pair<'a>>,
) -> impl Iterator<Item = &'a str> {
    let others =
        client_secret.map(Token::expose).into_iter().chain(other_grant.into_iter().flat_map(Pair::tokens));
    others.filter(|secret| secret.len() >= MIN_SECRET_BYTES).chain([sent.expose()])
}

/// The three forms of RFC 9110 section 5.6.7, and the looser one of mail, which some servers send.
fn http_date(text: &str) -> Option<DateTime<Utc>> {
    let loose = || Some(DateTime::parse_from_rfc2822(text).ok()?.to_utc());
    httpdate::parse_http_date(text).ok().map(Into::into).or_else(loose)
}
