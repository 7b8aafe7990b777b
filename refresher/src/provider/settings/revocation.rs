//! The settings that say how a provider's revocation endpoint departs from RFC 7009.

use crate::provider::{
    credentials::{Credentials, Method},
    reply::{Rule, read_rules},
    request::Encoding,
    table::{Keys, SettingError, one_of},
};

pub struct Revocation {
    /// If the secret goes another way than it does to the token endpoint.
    pub credentials: Option<Credentials>,
    pub encoding: Encoding,
    pub rules: Vec<Rule>,
}

#[derive(Clone, Copy)]
enum Auth {
    Basic,
    Post,
}

impl Revocation {
    pub(super) fn read(keys: &Keys, client: &Credentials) -> Result<Self, SettingError> {
        let auth = keys.get("revocation_auth", one_of(&[("basic", Auth::Basic), ("post", Auth::Post)]))?;
        let method = auth.zip(client.secret().cloned()).map(|(auth, secret)| match auth {
            Auth::Basic => Method::basic(client.client_id(), secret),
            Auth::Post => Method::Post { secret },
        });
        Ok(Self {
            credentials: method.map(|method| Credentials::new(client.client_id().into(), method)),
            encoding: keys.get("revocation_encoding", one_of(&Encoding::NAMES))?.unwrap_or_default(),
            rules: read_rules(keys, "revocation_errors")?,
        })
    }
}
