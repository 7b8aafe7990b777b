//! The settings that say how a provider's revocation endpoint departs from RFC 7009.

use crate::provider::{
    credentials::{Credentials, Method},
    reply::{Rule, read_rules},
    request::Encoding,
    table::{Keys, one_of},
};

pub struct Revocation {
    /// The secret may go another way than it does to the token endpoint.
    pub credentials: Credentials,
    pub encoding: Encoding,
    pub rules: Vec<Rule>,
}

impl Revocation {
    pub(super) fn read(keys: &mut Keys, client: &Credentials) -> Self {
        let methods = [("basic", Method::Basic as fn(_) -> _), ("post", Method::Post)];
        let mut credentials = client.clone();
        if let (Some(method), Some(secret)) = (keys.get("revocation_auth", one_of(&methods)), client.secret())
        {
            credentials.method = method(secret.clone());
        }
        let encoding = keys.get("revocation_encoding", one_of(&Encoding::NAMES)).unwrap_or_default();
        Self { credentials, encoding, rules: read_rules(keys, "revocation_errors") }
    }
}
