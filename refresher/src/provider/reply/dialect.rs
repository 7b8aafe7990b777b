//! What a reply from the token endpoint means, by the standard and by one provider's departures from it.

use std::time::Duration;

use chrono::{DateTime, Utc};
use ledger::{Cause, Token};

use super::{
    account::AccountFields,
    document::Document,
    metadata::{ACCESS_EXPIRY, MAX_LIFETIME, Metadata, REFRESH_EXPIRY},
    raw::Reply,
    rule::{Rule, first_match},
    rule_table::STANDARD_RULES,
    tokens::{self, Found, Pair},
};
use crate::{Answer, Issued};

/// A shorter client secret would turn up in scopes by chance.
const MIN_SECRET_BYTES: usize = 8;

#[derive(Default)]
pub struct Dialect {
    pub rules: Vec<Rule>,
    /// The fields to keep.
    pub extra: Vec<String>,
    pub account: AccountFields,
    /// An access token whose reply states no lifetime never expires.
    pub expires_only_if_stated: bool,
    /// A field that echoes it is not kept.
    pub client_secret: Option<Token>,
}

impl Dialect {
    /// Reads the reply to a refresh of `sent`. `now` is used only if the reply does not say the time.
    pub fn read(&self, reply: &Reply, sent: &Token, now: DateTime<Utc>) -> Answer {
        let text = reply.text();
        let document = Document::parse(&text, reply.cut_by.is_some());
        let is_failure = !reply.is_success() || document.reports_failure();
        let now = reply.date().unwrap_or(now);

        let is_dead =
            || is_failure && matches!(self.cause(reply, &document), Cause::DeadGrant | Cause::Reused);
        let cause = match tokens::find(&document, sent, is_failure) {
            Found::Pair(pair) if pair.rotates(sent) || !is_dead() => {
                let user = tokens::find_user(&document, &pair);
                let metadata = Metadata::new(&document, &pair, self.secrets(sent, user.as_ref()));
                return Answer::Tokens(self.issued(&pair, &metadata, now));
            }
            Found::Unreadable => reply.cut_by.unwrap_or(Cause::Unreadable),
            Found::Pair(_) | Found::Nothing => self.cause(reply, &document),
        };
        answer_for(cause, reply.retry_after(now))
    }

    /// The user's own grant, in a reply whose first is a bot's.
    pub fn read_user_grant(&self, reply: &Reply, sent: &Token, now: DateTime<Utc>) -> Option<Issued> {
        let text = reply.text();
        let document = Document::parse(&text, reply.cut_by.is_some());
        let Found::Pair(bot) = tokens::find(&document, sent, false) else { return None };
        let user = tokens::find_user(&document, &bot).filter(|_| document.is_whole)?;
        let metadata = Metadata::new(&document, &user, self.secrets(sent, Some(&bot))).of_second_grant();
        Some(self.issued(&user, &metadata, reply.date().unwrap_or(now)))
    }

    pub(super) fn cause_by_rule(&self, reply: &Reply, document: &Document<'_>) -> Option<Cause> {
        first_match(&self.rules, reply, document).or_else(|| first_match(&STANDARD_RULES, reply, document))
    }

    fn cause(&self, reply: &Reply, document: &Document<'_>) -> Cause {
        self.cause_by_rule(reply, document).unwrap_or_else(|| match (reply.status, reply.cut_by) {
            (408 | 500.., _) => Cause::ServerError,
            (409, _) => Cause::Concurrent,
            (_, Some(cause)) => cause,
            (400..=499, None) if document.is_oauth_error() => Cause::Refused,
            // Until `explain_page` knows better.
            (400..=499, None) => Cause::ErrorPage,
            // The endpoint works, but a success status leaves open what it did.
            (200..=299, None) if document.is_oauth_error() => Cause::ErrorPage,
            _ => Cause::Unreadable,
        })
    }

    fn issued(&self, pair: &Pair<'_>, metadata: &Metadata<'_>, now: DateTime<Utc>) -> Issued {
        // Or else a lifetime would be assumed, and the refresh token rotated for nothing.
        let endless = (self.expires_only_if_stated && pair.refresh.is_some()).then_some(MAX_LIFETIME);
        Issued {
            access_token: pair.access.as_deref().map(Token::from),
            refresh_token: pair.refresh.as_deref().map(Token::from),
            expires_in: metadata.lifetime(&ACCESS_EXPIRY, now).or(endless),
            refresh_expires_in: metadata.lifetime(&REFRESH_EXPIRY, now),
            scopes: metadata.scopes(),
            bound: metadata.is_dpop(),
            extra: metadata.extra(&self.extra),
            account: self.account.in_token_reply(&metadata.objects, |text| metadata.is_safe_to_keep(text)),
        }
    }

    /// What a grant's metadata must not hold, besides its own tokens.
    fn secrets<'a>(&'a self, sent: &'a Token, other_grant: Option<&'a Pair<'a>>) -> Vec<&'a str> {
        let others = self
            .client_secret
            .iter()
            .map(Token::expose)
            .chain(other_grant.into_iter().flat_map(Pair::tokens));
        others.filter(|secret| secret.len() >= MIN_SECRET_BYTES).chain([sent.expose()]).collect()
    }
}

/// What a reply with no tokens says of the token that was sent.
pub fn answer_for(cause: Cause, retry_after: Option<Duration>) -> Answer {
    match cause {
        Cause::DeadGrant | Cause::Reused => Answer::Dead { reused: cause == Cause::Reused },
        _ if cause.casts_doubt() => Answer::Unknown { cause, retry_after },
        _ => Answer::Refused { cause, retry_after },
    }
}
