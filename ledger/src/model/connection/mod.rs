//! A connection's state: all that its events imply and that a decision may need.

mod fold;

use std::ops::Not;

use serde::{Deserialize, Serialize};

use crate::{
    Actor, AttemptId, Cause, Fingerprint, Generation, Need, NodeId, Owner, ProviderName, RevocationStatus,
    RevokeReason, Scopes, Timestamp, TokenSet, Why, words,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Connection {
    pub provider: ProviderName,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<Owner>,
    pub generation: Generation,
    pub authorization: Authorization,
    pub tokens: TokenSet,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_success_at: Option<Timestamp>,
    /// Who has this generation's access token: whoever brought it or asked for it, and those it was delivered to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recipients: Vec<Actor>,
    /// Attempts whose senders have not had their last word, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<Attempt>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubt: Option<Doubt>,
    /// Other successors of the last token, from when several attempts on it succeeded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub spares: Vec<Fingerprint>,
    /// The refresh token is a former spare that has not been tried yet.
    #[serde(skip_serializing_if = "Not::not")]
    pub unproven: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backoff: Option<Backoff>,
    /// Refusals that no rule matches, since a refresh last worked.
    #[serde(skip_serializing_if = "is_zero")]
    pub refusals: u32,
    /// When the provider called the grant dead, if that verdict is provisional.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suspect_verdict_at: Option<Timestamp>,
    /// Its grant may have ended with another of its account, and no refresh has worked since.
    #[serde(skip_serializing_if = "Not::not")]
    pub implicated: bool,
    /// Tokens that gave way to a spare, or to a late token, on the provider's word alone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub called_dead: Vec<Fingerprint>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept: Option<Kept>,
    /// As the newest assessment has it. Read it through [`crate::Aggregate::need`].
    #[serde(skip_serializing_if = "Option::is_none")]
    need: Option<Need>,
    #[serde(skip_serializing_if = "Not::not")]
    pub standby: bool,
    /// Its tokens went elsewhere, and may be in use there.
    #[serde(skip_serializing_if = "Not::not")]
    pub handed_over: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revoked: Option<RevokeReason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revocation: Option<Revocation>,
    /// Other accounts' grants that it had before, until their providers have been told.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replaced: Vec<Replaced>,
    #[serde(skip_serializing_if = "Not::not")]
    pub erased: bool,
    /// Carries `Requested` to the `Sent` that is committed with it, so no snapshot holds it.
    #[serde(skip)]
    requested: Option<(Why, Actor)>,
}

/// One consent by the user, from which every later token descends.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Authorization {
    pub generation: Generation,
    pub at: Timestamp,
    /// The token that it began with, by which a repeated request is known.
    pub origin: Option<Fingerprint>,
    /// Tells a repeat of that request from one that asks for standby anew.
    #[serde(skip_serializing_if = "Not::not")]
    pub began_on_standby: bool,
    pub client: Fingerprint,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof_key: Option<Fingerprint>,
    #[serde(skip_serializing_if = "Not::not")]
    pub expiry_announced: bool,
    /// Of its token origin, its client and its account's id, in every tenant alike.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<Fingerprint>,
    /// What its link asked for, which the user may not have granted in full.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asked_scopes: Option<Scopes>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Replaced {
    pub provider: ProviderName,
    pub authorization: Authorization,
    pub revocation: Revocation,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub id: AttemptId,
    pub why: Why,
    pub by: Actor,
    pub node: NodeId,
    /// The one that it was sent in; or a later one, if that came of an earlier attempt and kept the token.
    pub generation: Generation,
    pub token: Fingerprint,
    pub sent_at: Timestamp,
    pub deadline: Timestamp,
    pub listen_until: Timestamp,
    /// Its deadline is recorded as passed, so it no longer holds the lease.
    pub lapsed: bool,
    /// Its token's successors that other attempts have brought. They may be spent by the time it answers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub known_successors: Vec<Fingerprint>,
}

/// The current refresh token may be spent. This belongs to the token and outlasts any one attempt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Doubt {
    /// The first send that may have landed. A grace window counts from here.
    pub since: Timestamp,
    /// When the last of those sends can no longer be on its way.
    pub quiet_at: Timestamp,
    /// How many sends may have landed.
    pub sends: u32,
    /// The newest attempt whose last word left it standing. No older attempt's answer can speak for that one.
    pub latest: AttemptId,
    /// The provider called the token dead while another attempt could still bring its successor.
    pub rejected: bool,
    /// Permission for one more send, and who gave it.
    pub permit: Option<Why>,
    /// Introspection did not find the token active.
    pub inactive: bool,
    /// The one resend after the access token's expiry has been used.
    pub resent_after_expiry: bool,
    /// How often the provider refused to say whether the token is spent.
    #[serde(skip_serializing_if = "is_zero")]
    pub refused_checks: u32,
    /// How often it could not be asked, or refused.
    #[serde(skip_serializing_if = "is_zero")]
    pub failed_checks: u32,
}

/// The provider called the grant dead. Its refresh token is kept for a while, since that may be false (G8).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Kept {
    pub since: Timestamp,
    pub until: Timestamp,
    /// An operator has allowed a send that is yet to be answered.
    pub may_resend: bool,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Backoff {
    /// Tries in a row that brought nothing.
    pub failures: u32,
    pub until: Timestamp,
    pub cause: Cause,
}

/// Telling the provider about a revocation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revocation {
    /// The tokens that it has still to be told of.
    pub pending: Vec<Fingerprint>,
    pub tries: u32,
    pub next_at: Timestamp,
    /// The worst final outcome so far.
    pub outcome: RevocationStatus,
    /// It waits for its account's other grants.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_deferred: bool,
}

words!(Status {
    Active = "active",
    Refreshing = "refreshing",
    Uncertain = "uncertain",
    Revoked = "revoked",
    Standby = "standby",
});

/// Where an event left its connection. It is stored with the event, so that feeds need no state of their own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Standing {
    pub generation: Generation,
    pub status: Status,
    /// The status before, if the event changed it.
    pub prior: Option<Status>,
}

impl Connection {
    pub fn status(&self) -> Status {
        match self {
            Self { revoked: Some(_), .. } => Status::Revoked,
            Self { standby: true, .. } => Status::Standby,
            Self { doubt: Some(_), .. } => Status::Uncertain,
            _ if self.lease().is_some() => Status::Refreshing,
            _ => Status::Active,
        }
    }

    /// The attempt that everyone else must wait for.
    pub fn lease(&self) -> Option<&Attempt> {
        self.attempts.iter().find(|attempt| !attempt.lapsed && self.is_of_this_authorization(attempt))
    }

    pub fn attempt(&self, id: AttemptId) -> Option<&Attempt> {
        self.attempts.iter().find(|attempt| attempt.id == id)
    }

    /// Storing the same token again with other settings leaves it the same grant.
    pub fn is_of_this_authorization(&self, attempt: &Attempt) -> bool {
        attempt.generation >= self.authorization.generation
            || Some(attempt.token) == self.authorization.origin
    }

    /// Whether the attempt's token is the one that would be sent next. Where a provider does not always rotate,
    /// that can be so across generations.
    pub fn still_holds_token_of(&self, attempt: &Attempt) -> bool {
        self.is_of_this_authorization(attempt) && Some(attempt.token) == self.tokens.refresh
    }

    /// Whether the tokens are no newer than what the attempt may bring.
    pub fn is_current(&self, attempt: &Attempt) -> bool {
        attempt.generation == self.generation && self.still_holds_token_of(attempt)
    }

    pub fn has_usable_access_token(&self, now: Timestamp) -> bool {
        self.revoked.is_none()
            && self.tokens.access.is_some()
            && self.tokens.expires_at.is_none_or(|expires_at| now < expires_at)
    }

    /// Whether the token is, or may yet be, of use. Any other is destroyed.
    pub fn has_use_for(&self, token: Fingerprint) -> bool {
        let to_revoke = self.revocations().any(|revocation| revocation.pending.contains(&token))
            || self.replaced.iter().any(|grant| grant.authorization.proof_key == Some(token));
        let may_be_live = self.tokens.refresh == Some(token)
            || self.spares.contains(&token)
            || self.called_dead.contains(&token);
        let is_served = self.tokens.access == Some(token) && self.revoked.is_none();
        // A late token can undo an end that nobody chose, and is of no use without the key.
        let is_key = self.authorization.proof_key == Some(token) && !self.was_ended_by_choice();
        to_revoke || is_key || is_served || (may_be_live && (self.revoked.is_none() || self.kept.is_some()))
    }

    pub fn revocations(&self) -> impl Iterator<Item = &Revocation> {
        self.revocation.iter().chain(self.replaced.iter().map(|grant| &grant.revocation))
    }

    /// The replaced grant whose revocation this token is pending for.
    pub fn replaced_grant(&self, token: Fingerprint) -> Option<&Replaced> {
        self.replaced.iter().find(|grant| grant.revocation.pending.contains(&token))
    }

    /// The provider and the authorization of a token that is to be revoked, or else the present ones.
    pub fn grant_of(&self, token: Option<Fingerprint>) -> (&ProviderName, &Authorization) {
        match token.and_then(|token| self.replaced_grant(token)) {
            Some(old) => (&old.provider, &old.authorization),
            None => (&self.provider, &self.authorization),
        }
    }

    /// Whether storing this refresh token, under this client, continues the present grant.
    pub fn is_same_grant(&self, refresh: Option<Fingerprint>, client: Fingerprint) -> bool {
        refresh.is_some() && (refresh, client) == (self.tokens.refresh, self.authorization.client)
    }

    /// Whether an operator is having a token tried that the provider called dead.
    pub fn is_being_revived(&self) -> bool {
        self.kept.is_some_and(|kept| kept.may_resend)
    }

    pub fn was_ended_by_choice(&self) -> bool {
        self.revoked.is_some_and(RevokeReason::is_chosen)
    }

    pub fn provider_revocation(&self) -> Option<RevocationStatus> {
        let revocation = self.revocation.as_ref()?;
        let token_may_arrive = revocation.outcome == RevocationStatus::Confirmed && self.lease().is_some();
        let is_open = token_may_arrive || !revocation.pending.is_empty();
        Some(if is_open { RevocationStatus::Pending } else { revocation.outcome })
    }
}
