//! A grant that a code gave, on its way into a connection.

use std::collections::BTreeMap;

use ledger::{Account, Details, Extra, Fingerprint, Scopes, Timestamp, Token};
use serde::{Deserialize, Serialize};

use super::terms::Terms;
use crate::Issued;

/// `T` is a token; or its fingerprint, while the grant is sealed in its link.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Granted<T = Token> {
    pub access_token: Option<T>,
    pub refresh_token: Option<T>,
    pub proof_key: Option<T>,
    pub facts: Facts,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Facts {
    pub account: Option<Account>,
    pub authorized_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub refresh_expires_at: Option<Timestamp>,
    pub scopes: Scopes,
    pub params: BTreeMap<String, String>,
    pub extra: Extra,
    pub bound: bool,
}

impl Granted {
    pub fn new(
        terms: &Terms,
        issued: Issued,
        params: BTreeMap<String, String>,
        proof_key: Option<Token>,
        sent_at: Timestamp,
    ) -> Self {
        let facts = Facts {
            account: issued.account,
            authorized_at: sent_at,
            expires_at: issued.expires_in.map(|lifetime| sent_at + lifetime),
            refresh_expires_at: issued.refresh_expires_in.map(|lifetime| sent_at + lifetime),
            // RFC 6749 section 5.1: a reply need not repeat the scopes that were asked for.
            scopes: issued.scopes.unwrap_or_else(|| terms.scopes.clone()).into(),
            params,
            extra: issued.extra.into(),
            bound: issued.bound && proof_key.is_some(),
        };
        Self { access_token: issued.access_token, refresh_token: issued.refresh_token, proof_key, facts }
    }

    /// Where its tokens go, and whose they are.
    pub fn details(&self) -> Details {
        Details {
            params: self.facts.params.clone(),
            account: self.facts.account.clone(),
            ..Details::default()
        }
    }
}

pub(super) type Sealed = Granted<Fingerprint>;

impl<T> Granted<T> {
    pub(super) fn map<U>(self, mut convert: impl FnMut(T) -> Option<U>) -> Granted<U> {
        Granted {
            access_token: self.access_token.and_then(&mut convert),
            refresh_token: self.refresh_token.and_then(&mut convert),
            proof_key: self.proof_key.and_then(&mut convert),
            facts: self.facts,
        }
    }
}
