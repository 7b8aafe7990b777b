//! G1, G2 and G5: when a refresh token may leave a node. And G8 and G9: how few a provider's trouble may reach.

use std::time::Duration;

use ledger::{AttemptId, Cause, RevokeReason, Timestamp};

use super::{
    Judge,
    history::{Attempt, History},
};
use crate::{
    OnHold, Reuse,
    simulation::{
        clock::SHORTEST_JUMP,
        provider::{Answer, Fault, Provider, TokenId, tenant_of},
        wire::Call,
    },
};

const SAVING_TIME: Duration = Duration::from_secs(1);
const MAX_SENDS_WHERE_REFUSED: usize = 5;
const FAILURES_TO_OPEN_A_BREAKER: usize = 3;
const VERDICTS_TO_SUSPECT: usize = 10;

/// A refresh token that left a node.
#[derive(Debug)]
pub struct Send {
    pub user: usize,
    pub machine: usize,
    /// `None` once a restore has taken it out of the ledger.
    pub attempt: Option<AttemptId>,
    pub token: TokenId,
    at: Timestamp,
    deadline: Timestamp,
    /// Nothing but `on_hold` allowed it.
    was_last_resort: bool,
    /// What the provider made of it, whether or not the sender heard.
    pub answer: Option<Answer>,
    sender_is_done: bool,
    /// When the reply reached its sender, unless a crash or a restore has since excused its loss.
    pub heard_at: Option<Timestamp>,
}

impl Send {
    pub fn successor(&self) -> Option<TokenId> {
        if let Answer::Tokens { refresh, .. } = self.answer? { refresh } else { None }
    }

    /// The refresh token that its sender was given, and so must keep.
    pub fn brought(&self) -> Option<TokenId> {
        self.heard_at.and(self.successor())
    }

    pub fn met(&self, fault: Fault) -> bool {
        self.answer == Some(Answer::Fault(fault))
    }

    /// A token is safe once it has had time to reach the spool. Another reply may wait for a probe first.
    pub fn sender_crashes(&mut self, loses_disk: bool, now: Timestamp) {
        self.sender_is_done = true;
        let has_token = matches!(self.answer, Some(Answer::Tokens { .. }));
        self.heard_at.take_if(|at| loses_disk || !has_token || now <= *at + SHORTEST_JUMP * 2);
    }

    /// A reply that had left the spool for the ledger is lost with it.
    pub fn ledger_rewinds(&mut self, lost: &History, kept: &History) {
        let [before, after] =
            [lost, kept].map(|history| history.users[&self.user].attempts.get(&self.attempt?));
        let is_saved = |attempt: Option<&Attempt>| attempt.is_some_and(|attempt| attempt.answer.is_some());
        self.heard_at.take_if(|_| is_saved(before) && !is_saved(after));
        self.attempt.take_if(|_| after.is_none());
    }
}

impl Judge {
    /// Gives the number of the send, if the request is a refresh.
    pub fn request_leaves(
        &mut self,
        call: &Call,
        machine: usize,
        provider: &Provider,
        now: Timestamp,
    ) -> Option<usize> {
        let &Call::Refresh(token) = call else { return None };
        let (user, grant) = (provider.user_of(token), provider.token(token).grant);
        let node = self.runs.iter().rfind(|(its_machine, _)| *its_machine == machine).unwrap().1;
        let is_unused = |id| self.sends.iter().all(|send| (send.user, send.attempt) != (user, Some(id)));
        let mut attempts = self.history.users[&user].attempts.iter();
        let (&attempt, recorded) = attempts
            .rfind(|(id, attempt)| {
                (attempt.node, attempt.token) == (node, token) && attempt.answer.is_none() && is_unused(**id)
            })
            .unwrap_or_else(|| panic!("G5: token {token} left before its attempt was in the ledger"));

        let rival = self.sends.iter().find(|send| {
            !send.sender_is_done && now < send.deadline && provider.token(send.token).grant == grant
        });
        assert!(rival.is_none(), "G2: token {token} left during the lease of {rival:?}");
        assert!(now < recorded.deadline, "G2: attempt {attempt} left after its lease");
        let was_last_resort = !self.may_send(user, token, now);
        assert!(
            !was_last_resort || self.is_last_resort(user, token, now),
            "G1: attempt {attempt} resent token {token}"
        );

        let (attempt, deadline, answer, heard_at) = (Some(attempt), recorded.deadline, None, None);
        self.sends.push(Send {
            user,
            machine,
            attempt,
            token,
            at: now,
            deadline,
            was_last_resort,
            answer,
            sender_is_done: false,
            heard_at,
        });
        Some(self.sends.len() - 1)
    }

    pub fn provider_answers(&mut self, call: Call, send: Option<usize>, answer: Answer, now: Timestamp) {
        match (call, send) {
            (Call::Introspect(token), _) if answer == Answer::Active(true) => {
                self.vouched_for.push((token, now))
            }
            (_, Some(send)) => self.sends[send].answer = Some(answer),
            _ => {}
        }
    }

    pub fn sender_hears(&mut self, send: usize, has_reply: bool, now: Timestamp) {
        (self.sends[send].sender_is_done, self.sends[send].heard_at) = (true, has_reply.then_some(now));
    }

    /// The sends that may have spent the token: those not refused, since the provider last handed it back.
    fn risks(&self, token: TokenId) -> Vec<&Send> {
        let mut risks = Vec::new();
        for send in self.sends.iter().filter(|send| send.token == token) {
            let recorded = || self.history.users[&send.user].attempts.get(&send.attempt?)?.answer?;
            match send.answer {
                Some(Answer::Fault(Fault::RateLimit | Fault::BadScope | Fault::UnknownError)) => {}
                Some(Answer::Tokens { refresh, .. }) if refresh.is_none_or(|next| next == token) => {
                    risks.clear()
                }
                _ if recorded() == Some(Cause::SuspectVerdict) => {}
                _ => risks.push(send),
            }
        }
        risks
    }

    fn may_send(&self, user: usize, token: TokenId, now: Timestamp) -> bool {
        let (contract, risks) = (self.contract, self.risks(token));
        let (Some(first), Some(last)) = (risks.first(), risks.last()) else { return true };
        let is_inside_grace = contract.grace.is_some_and(|grace| now < first.at + grace)
            && risks.len() <= contract.grace_resends as usize;
        let settled_at = last.at + contract.late_answer_wait + contract.grace.unwrap_or(Duration::ZERO);
        let counted = risks.iter().filter(|send| send.attempt.is_some()).count();
        is_inside_grace
            || contract.reuse == Reuse::Harmless
            || (contract.reuse == Reuse::Refused && counted < MAX_SENDS_WHERE_REFUSED)
            || self.vouched_for.iter().any(|&(active, at)| active == token && settled_at <= at)
            || self.history.users[&user]
                .resend_allowed_at
                .is_some_and(|at| last.at <= at || last.attempt.is_none())
    }

    fn is_last_resort(&self, user: usize, token: TokenId, now: Timestamp) -> bool {
        self.contract.on_hold == OnHold::ResendAfterExpiry
            && self.history.users[&user].access_expires_at.is_none_or(|at| at <= now)
            && !self.risks(token).iter().any(|send| send.was_last_resort && send.attempt.is_some())
    }

    pub(super) fn check_every_attempt_has_an_outcome(&self, now: Timestamp) {
        for (id, attempt) in self.history.users.values().flat_map(|stored| &stored.attempts) {
            let has_outcome = attempt.has_lapsed || attempt.answer.is_some();
            assert!(has_outcome || now < attempt.deadline, "G5: attempt {id} has no outcome");
        }
        for send in self.sends.iter().filter(|send| send.heard_at.is_some_and(|at| at + SAVING_TIME < now)) {
            let attempt = send.attempt.map(|id| &self.history.users[&send.user].attempts[&id]);
            assert!(
                attempt.is_none_or(|attempt| attempt.answer.is_some()),
                "G5: the reply to {send:?} was not recorded"
            );
        }
    }

    /// After a fault that struck all users, who asked one after another.
    pub fn provider_recovers(&self, fault: Fault) {
        if fault == Fault::FalseVerdict {
            let ended = self
                .history
                .users
                .values()
                .filter(|stored| stored.ended == Some(RevokeReason::DeadGrant))
                .count();
            assert!(ended <= VERDICTS_TO_SUSPECT, "G8: {ended} false verdicts were believed");
        } else if self.contract.reuse != Reuse::Harmless {
            let mut reached: Vec<_> =
                self.sends.iter().filter(|send| send.met(fault)).map(|send| send.user).collect();
            reached.sort_unstable();
            reached.dedup();
            reached.retain(|user| tenant_of(*user) == tenant_of(0));
            // A node counts the others' failures only after one of its own, and hears of an outage tenant by tenant.
            let most = FAILURES_TO_OPEN_A_BREAKER + self.runs.len() - 2;
            assert!(reached.len() <= most, "G9: an outage put {reached:?} in doubt");
        }
    }
}
