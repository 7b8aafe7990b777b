//! The settings that a trial's findings support. Whatever they leave open gets the strict default.

use std::time::Duration;

use super::findings::{Findings, OldAccessToken};
use crate::{Contract, Reuse};

/// For a provider that counts in whole seconds.
const MIN_MARGIN: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Advice {
    pub reuse: Reuse,
    pub grace: Option<Duration>,
    pub grace_resends: u32,
    /// A refresh ended the previous access token at once.
    pub can_check_access: bool,
    /// Nothing spoke against `harmless`, which only the provider's word can establish.
    pub may_be_harmless: bool,
}

/// How a trial bears on a present setting that promises more than its advice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    Contradicted,
    Unconfirmed,
}

impl Findings {
    pub fn advice(&self) -> Advice {
        let strict = Contract::default();
        let grace = self.grace();
        Advice {
            reuse: self.reuse.unwrap_or(strict.reuse),
            grace,
            grace_resends: grace.and(self.accepted_resends).map_or(strict.grace_resends, |seen| seen.resends),
            can_check_access: self.old_access_token == Some(OldAccessToken::Ends),
            may_be_harmless: self.stopped_by.is_none() && !self.shows_harm(),
        }
    }

    /// The keys of `present` that promise more than the advice does.
    pub fn review(&self, present: &Contract) -> Vec<(&'static str, Support)> {
        let advice = self.advice();
        let is_reuse_riskier = present.reuse != advice.reuse && present.reuse != Reuse::Revokes;
        let is_reuse_wrong = match present.reuse {
            Reuse::Harmless => self.shows_harm(),
            _ => self.reuse == Some(Reuse::Revokes),
        };
        let keys = [
            ("reuse", is_reuse_riskier, is_reuse_wrong),
            (
                "grace",
                present.grace > advice.grace,
                self.rejected_after.is_some_and(|after| Some(after) <= present.grace),
            ),
            (
                "grace_resends",
                present.grace.is_some() && present.grace_resends > advice.grace_resends,
                self.resend_limit.is_some_and(|limit| limit < present.grace_resends),
            ),
            (
                "access_check_url",
                present.can_check_access && !advice.can_check_access,
                self.old_access_token == Some(OldAccessToken::Lives),
            ),
        ];
        let support = |is_wrong| if is_wrong { Support::Contradicted } else { Support::Unconfirmed };
        let riskier = keys.into_iter().filter(|(_, is_riskier, _)| *is_riskier);
        riskier.map(|(key, _, is_wrong)| (key, support(is_wrong))).collect()
    }

    fn grace(&self) -> Option<Duration> {
        let seen = self.accepted_resends?.after;
        let grace = Duration::from_secs(seen.saturating_sub(MIN_MARGIN.max(seen / 5)).as_secs());
        // A window shortens every attempt's lease, of which connecting gets half.
        let lease = Contract { grace: Some(grace), ..Contract::default() }.lease();
        (lease / 2 > self.quickest_answer).then_some(grace)
    }

    fn shows_harm(&self) -> bool {
        self.reuse.is_some() || self.rejected_after.is_some() || self.resend_limit.is_some()
    }
}
