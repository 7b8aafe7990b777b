//! Carries a consent from the provider's answer through its confirmation to its outcome.

use std::{sync::Arc, time::Duration};

use ledger::{ConnectionId, Name, Token};
use tokio::time::{Instant, sleep};

use crate::{
    Exchanged, Refresher, Refusal,
    consent::{Browser, Callback, ConsentFailure, Findings, Granted, Link, LinkId, LinkStatus},
    decide::Succession,
    provider::Provider,
};

/// Unlike a rotated token, a new grant can be had again by asking the user, so it is not spooled.
const STORE_PATIENCE: Duration = Duration::from_secs(20);
const STORE_RETRY_PAUSE: Duration = Duration::from_millis(250);
/// Long enough for the user to sign in to the application first.
const CONFIRM_WITHIN: Duration = Duration::from_mins(10);

impl Refresher {
    /// Acts on a callback that a usable link [awaits](Link::awaits). What came of it is then on the link.
    /// The exchange goes on if the caller leaves, and shutdown waits for it.
    pub async fn redeem(
        self: &Arc<Self>,
        mut link: Link,
        browser: Browser,
        callback: Callback,
    ) -> Result<(), Refusal> {
        let provider = self.ready_for_consent(&link).await?;
        let code = match provider.is_issuer(callback.get("iss"), &link.terms) {
            true => callback.code(),
            false => Err(ConsentFailure::WrongIssuer),
        };
        let code = match code {
            Ok(code) => code,
            Err(failure) => return self.note_refusal(&link, failure).await,
        };
        let this = self.clone();
        let task = self.attempts.spawn(async move {
            let settle_by = this.ledger.now() + provider.contract().timeout * 3 + STORE_PATIENCE;
            (link.used_by, link.failure) = (Some(link.use_by(&callback, &browser)), None);
            if !this.links().take(&link, settle_by).await? {
                return Ok(());
            }
            let verifier = link.verifier(&browser);
            link.failure = this.exchange_code(&provider, &mut link, &code, &verifier, &callback).await.err();
            this.settle(link).await.map(drop)
        });
        task.await.unwrap_or(Err(Refusal::IN_PROGRESS))
    }

    /// For a visit that brought no code.
    pub async fn note_refusal(&self, link: &Link, failure: ConsentFailure) -> Result<(), Refusal> {
        report(link, Err(failure));
        Ok(self.links().note(link.id, failure).await?)
    }

    /// Stores what waits in a link, if the user who came back with `code` may have the connection `name`.
    pub async fn confirm_link(
        self: &Arc<Self>,
        mut link: Link,
        code: &str,
        name: &Name,
    ) -> Result<Link, Refusal> {
        if link.status(self.ledger.now()) != LinkStatus::Unconfirmed {
            return Err(Refusal::NotUnconfirmed);
        }
        if !link.is_confirmed_by(code) {
            return Err(Refusal::WrongCode);
        }
        // The account is known by its token origin too, which this node may have yet to discover.
        self.ready_for_consent(&link).await?;
        let (this, is_theirs) = (self.clone(), *name == link.terms.name);
        let task = self.attempts.spawn(async move {
            if !this.links().take_unconfirmed(&link, this.ledger.now() + STORE_PATIENCE * 3).await? {
                return Err(Refusal::NotUnconfirmed);
            }
            // The code has reached someone for whom the link was not made, so it must not work a second time.
            link.failure = match is_theirs {
                true => this.store(&mut link).await.err(),
                false => Some(ConsentFailure::NameMismatch),
            };
            this.settle(link).await
        });
        let link = task.await.unwrap_or(Err(Refusal::IN_PROGRESS))?;
        if is_theirs { Ok(link) } else { Err(Refusal::NameMismatch) }
    }

    /// Leaves the link connected, or with grants that wait for a confirmation.
    async fn exchange_code(
        &self,
        provider: &Provider,
        link: &mut Link,
        code: &Token,
        verifier: &Token,
        callback: &Callback,
    ) -> Result<(), ConsentFailure> {
        let (sent_at, proof_key) = (self.ledger.now(), provider.new_proof_key());
        let exchanged =
            provider.exchange_code(&link.terms, code, verifier, proof_key.as_ref(), callback).await;
        let Exchanged { issued, user, params } = exchanged.map_err(ConsentFailure::of_exchange)?;
        let granted = |issued| Granted::new(&link.terms, issued, params.clone(), proof_key.clone(), sent_at);
        let (granted, user) = (granted(issued), user.map(granted));
        let scopes = granted.facts.scopes.to_vec();
        let mut findings = Findings {
            account: granted.facts.account.clone(),
            missing_scopes: provider.missing_scopes(&link.terms.scopes, &scopes),
            scopes,
            ..Findings::default()
        };
        link.findings = Some(findings.clone());
        link.grants = [granted].into_iter().chain(user).collect();

        let successions = self
            .patiently(|| self.check_accounts(link))
            .await
            .map_err(|refusal| failure(link.id, &refusal))?;
        // Whoever is at the browser can then give the connection nothing that is not its user's already.
        let is_own_account = !provider.has_shared_accounts()
            && successions.iter().all(|next| *next == Succession::SameAccount);
        if link.terms.return_url.is_none() || is_own_account {
            return self.store(link).await;
        }
        findings.confirm_by = Some(self.ledger.now() + CONFIRM_WITHIN);
        link.findings = Some(findings);
        Ok(())
    }

    async fn store(&self, link: &mut Link) -> Result<(), ConsentFailure> {
        let ids =
            self.patiently(|| self.store_grants(link)).await.map_err(|refusal| failure(link.id, &refusal))?;
        link.connection = ids.first().copied();
        if let Some(findings) = &mut link.findings {
            findings.user_connection = ids.get(1).copied();
        }
        Ok(())
    }

    /// Records what came of a link. It keeps its grants only while they wait for a confirmation.
    async fn settle(&self, mut link: Link) -> Result<Link, Refusal> {
        let with_grants = link.clone();
        let outcome = link.connection.map(Ok).or(link.failure.map(Err));
        if let Some(outcome) = outcome {
            report(&link, outcome);
            link.grants.clear();
        }
        let is_kept = self.patiently(|| async { Ok(self.links().settle(&link).await?) }).await?;
        if link.failure.is_some() || (outcome.is_none() && !is_kept) {
            self.discard_grants([with_grants]).await;
        }
        Ok(link)
    }

    /// Tries again for a while if the database is away.
    async fn patiently<T, F>(&self, work: impl Fn() -> F) -> Result<T, Refusal>
    where
        F: Future<Output = Result<T, Refusal>>,
    {
        let deadline = Instant::now() + STORE_PATIENCE;
        let tries = async {
            loop {
                match work().await {
                    Err(Refusal::Store(_)) if Instant::now() < deadline => sleep(STORE_RETRY_PAUSE).await,
                    result => return result,
                }
            }
        };
        // A commit of unknown fate has no deadline, and would hold up a stop for good.
        tokio::select! {
            biased;
            result = tries => result,
            () = self.shutdown_deadline() => Err(Refusal::IN_PROGRESS),
        }
    }
}

fn failure(link: LinkId, refusal: &Refusal) -> ConsentFailure {
    tracing::warn!(%link, %refusal, "cannot store a consent");
    ConsentFailure::of_refusal(refusal)
}

fn report(link: &Link, outcome: Result<ConnectionId, ConsentFailure>) {
    let (provider, link) = (&link.terms.provider, link.id);
    match outcome {
        Ok(connection) => tracing::info!(%provider, %link, %connection, "a user consented"),
        Err(failure) => tracing::warn!(%provider, %link, %failure, "a consent failed: {}", failure.advice()),
    }
    let outcome = outcome.map_or_else(ConsentFailure::as_str, |_| "connected");
    metrics::counter!("token_ledger_consents_total", "provider" => provider.to_string(), "outcome" => outcome)
        .increment(1);
}
