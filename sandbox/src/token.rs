//! Tokens that say which grant they belong to, so that the provider need not store any.

use std::hash::{BuildHasher, RandomState};

/// An access token and the refresh token that goes with it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tokens {
    pub access_token: String,
    pub refresh_token: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct GrantId(pub usize);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Access,
    Refresh,
}

#[derive(Clone, Copy, Hash)]
pub(crate) struct Token {
    pub kind: Kind,
    pub grant: GrantId,
    /// Counts the grant's tokens of this kind, from 0.
    pub serial: usize,
}

/// Writes and reads tokens, with a tag that makes those of any other codec unknown.
#[derive(Default)]
pub(crate) struct TokenCodec(RandomState);

impl TokenCodec {
    pub fn write(&self, token: Token) -> String {
        let kind = match token.kind {
            Kind::Access => "at",
            Kind::Refresh => "rt",
        };
        format!("sandbox-{kind}-{}-{}-{:016x}", token.grant.0, token.serial, self.0.hash_one(token))
    }

    pub fn read(&self, text: &str) -> Option<Token> {
        let mut parts = text.split('-').skip(1);
        let token = Token {
            kind: if parts.next()? == "at" { Kind::Access } else { Kind::Refresh },
            grant: GrantId(parts.next()?.parse().ok()?),
            serial: parts.next()?.parse().ok()?,
        };
        (self.write(token) == text).then_some(token)
    }
}
