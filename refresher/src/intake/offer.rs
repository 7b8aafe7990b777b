//! An authorization as a caller or a consent brings it.

use std::collections::BTreeMap;

use ledger::{
    Account, Connection, Consent, Details, Extra, Fingerprint, Labels, Owner, ProviderName, Record, Scopes,
    Timestamp, Token, Version,
};

use crate::{
    Refusal,
    decide::{self, Succession},
};

/// Settings that are left out stay as the connection has them.
#[derive(Clone, Default)]
pub struct Offer {
    pub provider: ProviderName,
    pub refresh_token: Option<Token>,
    pub access_token: Option<Token>,
    pub expires_at: Option<Timestamp>,
    pub refresh_expires_at: Option<Timestamp>,
    pub authorized_at: Option<Timestamp>,
    pub scopes: Option<Scopes>,
    pub owner: Option<Owner>,
    pub params: Option<BTreeMap<String, String>>,
    pub refresh_params: Option<BTreeMap<String, String>>,
    pub extra: Extra,
    pub proof_key: Option<Token>,
    /// The access token works only with a proof by that key.
    pub bound: bool,
    pub standby: bool,
    pub labels: Option<Labels>,
    /// Only the provider can say this, so no caller's offer has it.
    pub consented: Option<Consented>,
}

/// What is known of an authorization that came through a link.
#[derive(Clone)]
pub struct Consented {
    pub(crate) consent: Consent,
    pub(crate) account: Option<Account>,
    pub(crate) succession: Succession,
}

impl Offer {
    /// With all that it leaves out taken from the authorization that it amends.
    pub(super) fn completed_from(mut self, record: &Record<Connection>) -> Self {
        let (Connection { tokens, authorization, standby, .. }, secrets) = (&record.state, &record.secrets);
        let stored = |token: Option<Fingerprint>| secrets.token(token?).cloned();
        let access = stored(tokens.access);
        if self
            .access_token
            .as_ref()
            .is_none_or(|given| Some(given.expose()) == access.as_ref().map(Token::expose))
        {
            self.access_token = access;
            self.expires_at = self.expires_at.or(tokens.expires_at);
            self.bound |= tokens.bound;
        }
        if self.extra.is_empty() {
            self.extra = secrets.details.extra.clone();
        }
        Self {
            refresh_expires_at: self.refresh_expires_at.or(tokens.refresh_expires_at),
            authorized_at: self.authorized_at.or(Some(authorization.at)),
            scopes: self.scopes.or_else(|| tokens.scopes.clone()),
            proof_key: self.proof_key.or_else(|| stored(authorization.proof_key)),
            standby: self.standby || *standby,
            ..self
        }
    }

    /// The details that the connection would have after it.
    pub(super) fn details(&self, record: &Record<Connection>, is_same_grant: bool) -> Details {
        let old = &record.secrets.details;
        let is_same_provider = self.provider == record.state.provider;
        let given_or_kept = |given: &Option<BTreeMap<_, _>>, old: &BTreeMap<_, _>| {
            given.clone().or_else(|| is_same_provider.then(|| old.clone())).unwrap_or_default()
        };
        let named = self.consented.as_ref().and_then(|consented| consented.account.clone());
        Details {
            extra: self.extra.clone(),
            params: given_or_kept(&self.params, &old.params),
            refresh_params: given_or_kept(&self.refresh_params, &old.refresh_params),
            account: named.or_else(|| old.account.clone().filter(|_| is_same_grant)),
            labels: self.labels.clone().unwrap_or_else(|| old.labels.clone()),
            replaced_params: old.replaced_params.clone(),
            label: None,
            notes: old.notes.clone(),
        }
    }

    /// Whether its refresh token is what a program writes for a value that it lacks, or took from a reply of ours.
    pub(super) fn has_placeholder(&self, record: &Record<Connection>) -> bool {
        let Some(text) = self.refresh_token.as_ref().map(Token::expose) else { return false };
        let access = record.state.tokens.access.and_then(|token| record.secrets.token(token));
        decide::is_placeholder(text)
            || record.name.as_ref().is_some_and(|name| name.as_str() == text)
            || text.parse().ok() == Some(record.id)
            || access.is_some_and(|access| access.expose() == text)
    }
}

pub enum Precondition {
    None,
    Absent,
    Present,
    OneOf(Vec<Version>),
}

impl Precondition {
    pub(crate) fn check(&self, version: Option<Version>) -> Result<(), Refusal> {
        let holds = match self {
            Self::None => true,
            Self::Absent => version.is_none(),
            Self::Present => version.is_some(),
            Self::OneOf(versions) => version.is_some_and(|version| versions.contains(&version)),
        };
        if holds { Ok(()) } else { Err(Refusal::PreconditionFailed) }
    }
}
