//! How each event changes a connection. The fold records what was decided, and never decides.

use super::{Attempt, Authorization, Backoff, Connection, Doubt, Kept, Replaced, Revocation, Status};
use crate::{
    Actor, Aggregate, AttemptId, Cause, ConnectionId, Details, Event, Fate, Fingerprint, Generation, Name,
    Need, RevocationStatus, RevokeReason, Secrets, Timestamp, TokenSet, Version, Why,
};

/// A sender that died never has its last word, so only this many are remembered.
const MAX_UNANSWERED: usize = 32;

impl Aggregate for Connection {
    const KIND: &'static str = "connection";
    const HAS_DERIVED_ID: bool = false;
    type Id = ConnectionId;

    fn apply(&mut self, event: &Event, version: Version, at: Timestamp) {
        match *event {
            Event::Connected {
                ref provider,
                ref owner,
                client,
                ref tokens,
                proof_key,
                authorized_at,
                standby,
                by,
                ref consent,
                ..
            } => {
                let old = self.is_same_grant(tokens.refresh, client).then_some(&self.authorization);
                let asked_scopes = consent.as_ref().map(|consent| consent.asked_scopes.clone());
                let generation = self.generation.next();
                let origin = tokens.refresh.or(tokens.access);
                *self = Self {
                    provider: provider.clone(),
                    owner: owner.clone(),
                    generation,
                    authorization: Authorization {
                        generation,
                        at: authorized_at,
                        origin,
                        began_on_standby: standby,
                        client,
                        proof_key,
                        expiry_announced: false,
                        account: old.and_then(|old| old.account),
                        asked_scopes: asked_scopes.or_else(|| old?.asked_scopes.clone()),
                    },
                    tokens: tokens.clone(),
                    last_success_at: self.last_success_at,
                    recipients: consent.is_none().then_some(by).into_iter().collect(),
                    replaced: std::mem::take(&mut self.replaced),
                    attempts: std::mem::take(&mut self.attempts),
                    standby,
                    ..Self::default()
                };
            }
            Event::Identified { account, .. } => self.authorization.account = account,
            Event::GrantReplaced => self.set_grant_aside(at),
            Event::Amended { ref owner, new_params, .. } => {
                self.owner = owner.clone();
                if new_params {
                    (self.backoff, self.refusals) = (None, 0);
                }
            }
            Event::Activated { .. } => (self.standby, self.handed_over) = (false, false),
            Event::HandedOver { .. } => (self.standby, self.handed_over) = (true, true),
            Event::Copied => self.standby = true,
            Event::Delivered { to } => self.recipients.push(to),
            Event::LateDelivery { to, served_generation, .. }
                if served_generation == self.generation && !self.recipients.contains(&to) =>
            {
                self.recipients.push(to)
            }
            Event::Requested { why, by } => self.requested = Some((why, by)),
            Event::Sent { node, token, deadline, listen_until } => {
                if self.attempts.len() == MAX_UNANSWERED {
                    self.attempts.remove(0);
                }
                let (why, by) = self.requested.take().unwrap_or((Why::Forced, Actor::System));
                self.attempts.push(Attempt {
                    id: version,
                    why,
                    by,
                    node,
                    generation: self.generation,
                    token,
                    sent_at: at,
                    deadline,
                    listen_until,
                    lapsed: false,
                    known_successors: Vec::new(),
                });
            }
            Event::Succeeded { attempt, ref tokens, retry_at, keeps_dead, .. } => {
                let dead = keeps_dead
                    .then(|| [&self.spares[..], &self.called_dead, self.tokens.refresh.as_slice()].concat());
                self.note_successor(attempt, tokens);
                self.take_success(attempt, tokens, at);
                self.called_dead = dead.unwrap_or_default();
                self.back_off(retry_at, Cause::Unreadable);
            }
            Event::Failed { attempt, cause, retry_at, counts, .. } => {
                let was_current = self.attempt(attempt).is_some_and(|attempt| self.is_current(attempt));
                self.close_as_refused(attempt, counts);
                if was_current {
                    self.back_off(retry_at, cause);
                    self.note_refusal(cause, at);
                }
            }
            Event::Uncertain { attempt, cause, retry_at } => self.take_uncertain(attempt, cause, retry_at),
            Event::LateAnswer { attempt, ref tokens, fate, .. } => {
                if let Some(tokens) = tokens {
                    self.note_successor(attempt, tokens);
                }
                self.close_as_doubtful(attempt);
                match (fate, tokens) {
                    (Some(Fate::Spare), Some(tokens)) => self.spares.extend(tokens.refresh),
                    (Some(Fate::Revoke), Some(tokens)) => {
                        self.queue_revocation(tokens.refresh.or(tokens.access), at)
                    }
                    _ => {}
                }
            }
            Event::SpareTaken { kept } => {
                let replaced = std::mem::replace(&mut self.tokens.refresh, self.spares.pop());
                self.called_dead.extend(replaced.filter(|_| kept));
                (self.unproven, self.doubt, self.backoff, self.suspect_verdict_at) = (true, None, None, None);
                self.set_may_resend(true);
            }
            Event::Introspected { active, retry_at, cause, .. } => {
                self.back_off(retry_at, cause.unwrap_or(Cause::Unreachable));
                if let Some(doubt) = &mut self.doubt {
                    doubt.refused_checks += u32::from(cause.is_some_and(Cause::is_rejection));
                    doubt.failed_checks += u32::from(cause.is_some());
                    if let Some(active) = active {
                        doubt.permit = active.then_some(Why::StillActive);
                        doubt.inactive = !active;
                    }
                }
            }
            Event::ResendAllowed { .. } => {
                if self.kept.is_some() {
                    self.spares.append(&mut self.called_dead);
                }
                self.backoff = None;
                self.refusals = self.refusals.saturating_sub(1);
                self.set_may_resend(true);
                if let Some(doubt) = &mut self.doubt {
                    doubt.permit = Some(Why::Operator);
                }
            }
            Event::Doubted { quiet_at } => {
                // When it was first sent is lost too, so no grace window can be counted on.
                let earlier = self.doubt.take().unwrap_or_default();
                let (since, sends) = (Timestamp::default(), earlier.sends + 1);
                self.doubt = Some(Doubt { since, quiet_at, sends, latest: version, permit: None, ..earlier });
                self.suspect_verdict_at = None;
                self.set_may_resend(false);
            }
            Event::Revoked { reason, attempt, provider_revocation, kept_until, .. } => {
                if let Some(attempt) = attempt {
                    self.close_as_doubtful(attempt);
                }
                self.spares.append(&mut self.called_dead);
                self.kept = kept_until.map(|until| Kept { since: at, until, may_resend: false });
                self.revoke(reason, provider_revocation, at);
            }
            Event::Postponed { cause } => self.back_off(Some(at), cause),
            Event::Discarded => self.kept = None,
            Event::RevocationSent { token, deadline } => {
                if let Some(revocation) = self.revocation_of(token) {
                    revocation.tries += 1;
                    (revocation.next_at, revocation.is_deferred) = (deadline, false);
                }
            }
            Event::RevocationDeferred { token, until } => {
                if let Some(revocation) = self.revocation_of(token) {
                    (revocation.next_at, revocation.is_deferred) = (until, true);
                }
            }
            Event::Implicated => self.implicated = true,
            Event::ProviderRevocation { token, outcome, retry_at } => {
                // A probe revokes its own tokens, so none was pending here.
                let is_probes = self.revoked == Some(RevokeReason::Probed);
                if let Some(revocation) = self.revocation_of(token) {
                    revocation.take_outcome(token, outcome, retry_at.unwrap_or(at));
                    if is_probes {
                        revocation.outcome = outcome;
                    }
                }
                self.replaced.retain(|grant| !grant.revocation.pending.is_empty());
            }
            Event::ExpiryNeared { .. } => self.authorization.expiry_announced = true,
            Event::Erased { .. } => {
                if !self.was_ended_by_choice() {
                    self.revoked = Some(RevokeReason::Deleted);
                }
                (self.erased, self.kept) = (true, None);
            }
            // A replay is evidence and changes nothing. The rest belong to other kinds of stream.
            _ => {}
        }
    }

    fn standing(&self) -> Option<(Generation, Status)> {
        Some((self.generation, self.status()))
    }

    fn need(&self) -> Need {
        self.need.unwrap_or_else(|| Need::implied_by(self.status(), self.revoked))
    }

    fn set_need(&mut self, need: Need) {
        self.need = Some(need).filter(|need| *need != Need::NOTHING);
    }

    fn needs_its_row(&self) -> bool {
        !self.erased
    }

    fn forget(&self, name: &mut Option<Name>, secrets: &mut Secrets) {
        secrets.retain(|token| self.has_use_for(token));
        let is_pending = |began| self.replaced.iter().any(|grant| grant.authorization.generation == began);
        secrets.details.replaced_params.retain(|began, _| is_pending(*began));
        if self.erased {
            let Details { params, label, replaced_params, .. } = std::mem::take(&mut secrets.details);
            secrets.details.replaced_params = replaced_params;
            let label = name.take().map(|name| name.to_string()).or(label);
            // A revocation needs the URL's parts, and the name to see whether the user has come back.
            let may_revoke =
                |revocation: &Revocation| !revocation.pending.is_empty() || !self.attempts.is_empty();
            if self.revocation.as_ref().is_some_and(may_revoke) {
                (secrets.details.params, secrets.details.label) = (params, label);
            }
        }
    }
}

impl Connection {
    fn note_successor(&mut self, id: AttemptId, tokens: &TokenSet) {
        let spent = self.attempt(id).map(|attempt| attempt.token);
        for attempt in self.attempts.iter_mut().filter(|attempt| Some(attempt.token) == spent) {
            attempt.known_successors.extend(tokens.refresh);
        }
    }

    fn take_success(&mut self, id: AttemptId, tokens: &TokenSet, at: Timestamp) {
        self.recipients = self
            .attempt(id)
            .map(|attempt| attempt.by)
            .into_iter()
            .filter(|by| *by != Actor::System)
            .collect();
        self.close_as_harmless(id);
        let doubt = self.doubt.take();
        self.rotate(tokens, at);
        if tokens.refresh.is_none() {
            self.carry_over_sends_after(id, doubt);
        }
    }

    /// The token was still unspent after this attempt. That says nothing of those that were sent later.
    fn carry_over_sends_after(&mut self, id: AttemptId, doubt: Option<Doubt>) {
        let mut lapsed = 0;
        for later in self.attempts.iter_mut().filter(|attempt| attempt.id > id) {
            later.generation = self.generation;
            lapsed += u32::from(later.lapsed);
        }
        self.doubt = match doubt {
            Some(doubt) if doubt.latest > id => Some(doubt),
            Some(doubt) if lapsed > 0 => Some(Doubt { sends: lapsed, rejected: false, ..doubt }),
            _ => None,
        };
    }

    fn rotate(&mut self, new: &TokenSet, at: Timestamp) {
        let old = std::mem::take(&mut self.tokens);
        self.tokens = TokenSet {
            refresh: new.refresh.or(old.refresh),
            refresh_expires_at: new
                .refresh_expires_at
                .or(old.refresh_expires_at.filter(|_| new.refresh.is_none())),
            scopes: new.scopes.clone().or(old.scopes),
            ..*new
        };
        self.generation = self.generation.next();
        self.last_success_at = Some(at);
        (self.unproven, self.revoked, self.kept) = (false, None, None);
        (self.refusals, self.suspect_verdict_at, self.implicated) = (0, None, false);
        self.spares.clear();
        if new.access.is_some() {
            self.backoff = None;
        }
    }

    fn take_uncertain(&mut self, id: AttemptId, cause: Cause, retry_at: Option<Timestamp>) {
        if self.attempt(id).is_some_and(|attempt| self.is_current(attempt)) {
            self.back_off(retry_at, cause);
        }
        match cause {
            Cause::Deadline => {
                self.cast_doubt(id);
                self.attempts
                    .iter_mut()
                    .filter(|attempt| attempt.id == id)
                    .for_each(|attempt| attempt.lapsed = true);
            }
            Cause::DeadGrant => {
                let doubt = self.doubt.get_or_insert_default();
                (doubt.rejected, doubt.latest) = (true, doubt.latest.max(id));
                self.close_as_harmless(id);
            }
            _ => self.close_as_doubtful(id),
        }
    }

    fn close(&mut self, id: AttemptId) -> Option<Attempt> {
        let index = self.attempts.iter().position(|attempt| attempt.id == id)?;
        Some(self.attempts.remove(index))
    }

    fn close_as_doubtful(&mut self, id: AttemptId) {
        self.cast_doubt(id);
        self.close(id);
        if let Some(doubt) = &mut self.doubt {
            doubt.latest = doubt.latest.max(id);
        }
    }

    /// A refusal that counts leaves an earlier doubt standing, with one send more.
    fn close_as_refused(&mut self, id: AttemptId, counts: bool) {
        if counts && self.doubt.is_some() {
            self.close_as_doubtful(id)
        } else {
            self.close_as_harmless(id)
        }
        if counts {
            self.set_may_resend(false);
        }
    }

    /// Withdraws the doubt that this attempt cast, and no other.
    fn close_as_harmless(&mut self, id: AttemptId) {
        if let Some(attempt) = self.close(id).filter(|attempt| attempt.lapsed && self.is_current(attempt))
            && let Some(doubt) = &mut self.doubt
        {
            doubt.sends = doubt.sends.saturating_sub(1);
            doubt.resent_after_expiry &= attempt.why != Why::AfterExpiry;
            self.doubt.take_if(|doubt| doubt.sends == 0 && !doubt.rejected);
        }
    }

    fn note_refusal(&mut self, cause: Cause, at: Timestamp) {
        self.refusals += u32::from(cause == Cause::Refused);
        if cause == Cause::SuspectVerdict {
            self.suspect_verdict_at.get_or_insert(at);
        } else if cause.is_rejection() {
            self.suspect_verdict_at = None;
        }
    }

    fn set_may_resend(&mut self, may_resend: bool) {
        if let Some(kept) = &mut self.kept {
            kept.may_resend = may_resend;
        }
    }

    /// Counts the attempt against the current token, unless its lapse already has.
    fn cast_doubt(&mut self, id: AttemptId) {
        let uncounted =
            self.attempt(id).filter(|attempt| !attempt.lapsed && self.still_holds_token_of(attempt));
        let Some(&Attempt { why, sent_at, listen_until, .. }) = uncounted else { return };
        let doubt = self.doubt.get_or_insert(Doubt { since: sent_at, ..Doubt::default() });
        doubt.sends += 1;
        doubt.quiet_at = doubt.quiet_at.max(listen_until);
        doubt.permit = None;
        doubt.resent_after_expiry |= why == Why::AfterExpiry;
        self.suspect_verdict_at = None;
        self.set_may_resend(false);
    }

    fn back_off(&mut self, until: Option<Timestamp>, cause: Cause) {
        if let Some(until) = until {
            let failures = self.backoff.map_or(1, |backoff| backoff.failures.saturating_add(1));
            self.backoff = Some(Backoff { failures, until, cause });
        }
    }

    fn revoke(&mut self, reason: RevokeReason, at_provider: Option<RevocationStatus>, at: Timestamp) {
        self.revoked = Some(reason);
        if let Some(status) = at_provider {
            self.begin_revocation(status, at);
        }
    }

    fn set_grant_aside(&mut self, at: Timestamp) {
        if self.revoked.is_none() {
            self.begin_revocation(RevocationStatus::Pending, at);
        }
        if let Some(revocation) = self.revocation.take_if(|revocation| !revocation.pending.is_empty()) {
            let (provider, authorization) = (self.provider.clone(), self.authorization.clone());
            self.replaced.push(Replaced { provider, authorization, revocation });
        }
    }

    fn revocation_of(&mut self, token: Fingerprint) -> Option<&mut Revocation> {
        let mut replaced = self.replaced.iter_mut().map(|grant| &mut grant.revocation);
        replaced.find(|revocation| revocation.pending.contains(&token)).or(self.revocation.as_mut())
    }

    fn begin_revocation(&mut self, status: RevocationStatus, at: Timestamp) {
        let is_pending = status == RevocationStatus::Pending;
        let outcome = if is_pending { RevocationStatus::Confirmed } else { status };
        self.revocation =
            Some(Revocation { pending: Vec::new(), tries: 0, next_at: at, outcome, is_deferred: false });
        if is_pending {
            self.queue_revocation(self.tokens.refresh.or(self.tokens.access), at);
            for spare in self.spares.clone() {
                self.queue_revocation(Some(spare), at);
            }
        }
    }

    fn queue_revocation(&mut self, token: Option<Fingerprint>, at: Timestamp) {
        if let (Some(revocation), Some(token)) = (&mut self.revocation, token)
            && !revocation.pending.contains(&token)
        {
            if revocation.pending.is_empty() {
                revocation.next_at = at;
            }
            revocation.pending.push(token);
        }
    }
}

impl Revocation {
    fn take_outcome(&mut self, token: Fingerprint, outcome: RevocationStatus, next_at: Timestamp) {
        self.next_at = next_at;
        if outcome == RevocationStatus::Pending {
            return;
        }
        self.pending.retain(|pending| *pending != token);
        self.tries = 0;
        if outcome != RevocationStatus::Confirmed {
            self.outcome = outcome;
        }
    }
}
