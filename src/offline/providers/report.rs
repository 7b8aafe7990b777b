//! A probe's result. For people it is TOML with the findings as comments, so that all of it can be pasted.

use std::time::Duration;

use anyhow::Result;
use ledger::ProviderName;
use refresher::{
    Contract, Reuse, RevocationAnswer,
    probe::{AccessCheck, Findings, OldAccessToken, StopReason, Support},
};
use serde_json::{Map, Value, json};

use crate::output::{Output, line};

const WIDTH: usize = 100;

pub struct Report<'a> {
    pub provider: &'a ProviderName,
    pub findings: &'a Findings,
    /// The contract as it is configured.
    pub present: Contract,
    pub access_check: Option<AccessCheck>,
    pub api_url: Option<&'a str>,
    pub revocation: RevocationAnswer,
}

impl Report<'_> {
    pub fn print(&self, output: Output) -> Result<()> {
        if output.json { output.details(&self.json()) } else { line(self.toml().join("\n")) }
    }

    fn json(&self) -> Value {
        let (findings, accepted) = (self.findings, self.findings.accepted_resends);
        let settings: Map<_, _> =
            self.settings().into_iter().map(|(key, value)| (key.into(), value)).collect();
        json!({
            "provider": self.provider,
            "rotates": findings.rotates,
            "accepted_after_seconds": accepted.map(|seen| seconds(seen.after)),
            "accepted_resends": accepted.map(|seen| seen.resends),
            "repeats_successor": accepted.map(|seen| seen.repeats_successor),
            "rejected_after_seconds": findings.rejected_after.map(seconds),
            "reuse": findings.reuse,
            "old_access_token": findings.old_access_token,
            "access_checked_by": self.access_check,
            "stopped_because": findings.stopped_by.map(|stop| stop.to_string()),
            "revoked_at_provider": self.revocation == RevocationAnswer::Confirmed,
            "settings": settings,
            "may_be_harmless": findings.advice().may_be_harmless,
            "notes": self.notes(),
        })
    }

    fn toml(&self) -> Vec<String> {
        let mut lines = vec![
            format!("# Rotates:           {}", self.rotation()),
            format!("# Forgives a resend: {}", self.resends()),
            format!("# Reuse after that:  {}", self.reuse()),
            format!("# Old access token:  {}", self.old_access_token()),
            format!("# The test grant:    {}", self.test_grant()),
            String::new(),
            format!("# For [providers.{}], in place of any lines with these keys:", self.provider),
        ];
        // These values are written the same way in JSON and in TOML.
        lines.extend(self.settings().into_iter().map(|(key, value)| format!("{key} = {value}")));
        if self.findings.advice().may_be_harmless {
            lines.push(
                "# Only if the provider's documentation promises that a used token stays valid:".into(),
            );
            lines.push("# reuse = \"harmless\"".into());
        }
        for note in self.notes() {
            lines.push(String::new());
            lines.extend(comment(&note));
        }
        lines
    }

    /// Defaults are spelled out, so that they replace a preset's values.
    fn settings(&self) -> Vec<(&'static str, Value)> {
        let advice = self.findings.advice();
        let mut settings = vec![
            ("reuse", json!(advice.reuse)),
            ("grace", advice.grace.map_or(json!(false), |grace| json!(format!("{}s", grace.as_secs())))),
            ("grace_resends", json!(advice.grace_resends)),
        ];
        let access_check_url = match self.api_url {
            Some(url) if self.may_trust_api() => Some(json!(url)),
            None if self.may_trust_api() => None,
            _ => self.present.can_check_access.then_some(json!(false)),
        };
        settings.extend(access_check_url.map(|url| ("access_check_url", url)));
        settings
    }

    fn may_trust_api(&self) -> bool {
        self.findings.advice().can_check_access && self.access_check == Some(AccessCheck::Api)
    }

    fn rotation(&self) -> &'static str {
        match self.findings.rotates {
            Some(true) => "yes",
            Some(false) => "not in this trial",
            None => "unknown",
        }
    }

    fn resends(&self) -> String {
        let accepted = self.findings.accepted_resends.map(|seen| {
            let times = if seen.resends == 1 { "once".into() } else { format!("{} times", seen.resends) };
            let successor = if seen.repeats_successor { "the same" } else { "a new" };
            format!("{times} after {}s, with {successor} successor", seconds(seen.after))
        });
        match (accepted, self.findings.rejected_after.map(seconds)) {
            (Some(accepted), Some(after)) => format!("{accepted}; rejected after {after}s"),
            (Some(accepted), None) => accepted,
            (None, Some(after)) => format!("no; rejected after {after}s"),
            (None, None) => "unknown".into(),
        }
    }

    fn reuse(&self) -> &'static str {
        match self.findings.reuse {
            Some(Reuse::Revokes) => "revokes the grant",
            Some(Reuse::Refused) => "is refused, and the grant lives on",
            Some(Reuse::Harmless) | None => "unknown",
        }
    }

    fn old_access_token(&self) -> &'static str {
        match (self.findings.old_access_token, self.access_check) {
            (Some(OldAccessToken::Lives), _) => "still works after a refresh",
            (Some(OldAccessToken::Ends), Some(AccessCheck::Api)) => "ends at a refresh",
            (Some(OldAccessToken::Ends), _) => {
                "ends at a refresh, by introspection; --api-url asks the API itself"
            }
            (None, Some(AccessCheck::Api)) => "unknown: the API's answers did not show it",
            (None, _) => "unknown; --api-url finds out",
        }
    }

    fn test_grant(&self) -> &'static str {
        match self.revocation {
            RevocationAnswer::Confirmed => "revoked here and at the provider",
            RevocationAnswer::Unsupported => "revoked here only; remove it at the provider yourself",
            RevocationAnswer::TryAgain { .. } => {
                "revoked here; the provider did not confirm, so remove it there"
            }
        }
    }

    fn notes(&self) -> Vec<String> {
        let (findings, advice) = (self.findings, self.findings.advice());
        let review = findings.review(&self.present).into_iter().map(|(key, support)| match support {
            Support::Contradicted => format!("The trial contradicts your present `{key}`. Change it."),
            Support::Unconfirmed => format!(
                "Your present `{key}` promises more than this trial could show. Keep it only if the provider's \
                 documentation backs it."
            ),
        });
        let lease = Contract { grace: advice.grace, ..self.present }.lease();
        let short_lease = (lease < self.present.timeout).then(|| {
            format!("This `grace` cuts each refresh's deadline to a third of itself, {}s.", seconds(lease))
        });
        let misread = findings.misread_rejection.map(|cause| {
            format!(
                "The provider's answer to a spent token reads as `{cause}`, not as a dead grant. Add an `errors` \
                 rule for it, with `means = \"dead_grant\"`."
            )
        });
        let limits = self.limits().map(str::to_owned);
        review.chain(short_lease).chain(misread).chain(limits).collect()
    }

    /// What this trial cannot show.
    fn limits(&self) -> impl Iterator<Item = &'static str> {
        let findings = self.findings;
        let has_grace = findings.advice().grace.is_some();
        let limits = [
            (
                matches!(findings.stopped_by, Some(StopReason::Unclear(_) | StopReason::Interrupted)),
                "A reply that was lost may have held a token which the probe could not revoke. See at the \
                 provider that the test grant is gone.",
            ),
            (
                findings.rotates == Some(false),
                "A token that did not rotate now may rotate when it is older, and reuse may then revoke the grant. \
                 oidc-provider does so by default, after 70% of a token's life.",
            ),
            (
                has_grace && findings.rejected_after.is_none() && findings.stopped_by.is_none(),
                "The end of the window was not seen. A longer --max-wait may find a longer `grace`, and what reuse \
                 costs after it.",
            ),
            (
                has_grace && findings.rejected_after.is_some(),
                "Inside the window, each token was resent only once. To try more resends, probe another \
                 connection with a --max-wait just inside the window.",
            ),
            (
                findings.accepted_resends.is_some() && !has_grace,
                "A resend was forgiven, but no window was seen that is long enough to use.",
            ),
            (
                findings.reuse == Some(Reuse::Refused),
                "The grant outlived reuse for as long as --max-wait. A revocation that comes later, or only for \
                 an older token, would not have been seen.",
            ),
            (
                true,
                "This was one grant of one client, today. It cannot show rules that depend on a token's age, the \
                 account or the scopes, nor limits on a grant's life. Where the provider's documentation is \
                 stricter, follow it.",
            ),
        ];
        limits.into_iter().filter_map(|(applies, limit)| applies.then_some(limit))
    }
}

/// To a hundredth.
fn seconds(duration: Duration) -> f64 {
    (duration.as_secs_f64() * 100.0).round() / 100.0
}

fn comment(text: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ') {
        match lines.last_mut().filter(|line| line.len() + word.len() < WIDTH) {
            Some(line) => line.extend([" ", word]),
            None => lines.push(format!("# {word}")),
        }
    }
    lines
}
