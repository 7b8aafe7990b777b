//! Making links and ending them, and revoking the grants that they leave behind.

use std::{sync::Arc, time::Duration};

use ledger::{Actor, ApiKey, Details, StoreError, Tenant, Token};
use url::Url;

use crate::{
    Refresher, Refusal, Stored,
    consent::{Browser, Granted, Link, LinkId, Terms, store::Links},
    decide::{self, Succession},
    intake::account_fingerprint,
    provider::{Grant, Provider},
};

const CLEANING_INTERVAL: Duration = Duration::from_mins(1);
/// Follows a link's name, for the connection of a user's grant that comes beside a bot's.
pub(super) const USER_SUFFIX: &str = ":user";

impl Refresher {
    /// Gives the secret that opens the link, which is stored nowhere. Empty `scopes` mean the provider's defaults.
    pub async fn make_link(&self, tenant: &Tenant, mut terms: Terms) -> Result<(Link, Token), Refusal> {
        let provider = self.known_provider(&terms.provider)?;
        terms.scopes = provider.scopes_to_ask(terms.scopes);
        let secret = Token::random();
        let link = Link::new(self.link_id(secret.expose()), tenant.clone(), terms);
        // Whatever would stop the user later is said now, to a caller who can mend it.
        self.consent_url(&link, &Browser::generate()).await?;
        provider.check(&link.terms.details(), provider.new_proof_key().as_ref()).map_err(Refusal::Invalid)?;
        if let Some(old) = self.ledger.find(tenant, &link.terms.name).await? {
            let as_before = Details { account: old.secrets.details.account.clone(), ..link.terms.details() };
            if self.succession(&old, &provider, &as_before).is_change() && !link.terms.allow_account_change {
                return Err(Refusal::AccountMismatch);
            }
        }
        self.links().insert(&link).await?;
        Ok((link, secret))
    }

    pub fn link_id(&self, secret: &str) -> LinkId {
        self.ledger.keyring().fingerprint(&Tenant::default(), secret)
    }

    /// A link is gone once the key that asked for it is, or once its connection has come some other way.
    pub async fn link(&self, id: LinkId) -> Result<Option<Link>, StoreError> {
        let Some(link) = self.links().get(id).await? else { return Ok(None) };
        self.ledger.catch_up().await?;
        // Checked here, so that the many PUTs and imports of new names need not look for links.
        let may_be_overtaken = link.terms.is_for_new_name && link.is_waiting();
        if may_be_overtaken && self.ledger.find(&link.tenant, &link.terms.name).await?.is_some() {
            // It may have stored that connection itself since it was read.
            return Ok(self.links().get(id).await?.filter(|link| !link.is_waiting()));
        }
        let Actor::Key(key) = link.terms.by else { return Ok(Some(link)) };
        let key = self.ledger.reread::<ApiKey>(key).await?;
        Ok(decide::key::role(&key.state, self.ledger.now()).is_ok().then_some(link))
    }

    /// Where to send this browser.
    pub async fn consent_url(&self, link: &Link, browser: &Browser) -> Result<Url, Refusal> {
        let provider = self.ready_for_consent(link).await?;
        provider
            .consent_url(&link.terms, &link.state(browser), &link.verifier(browser))
            .map_err(Refusal::Invalid)
    }

    /// A name for people.
    pub fn provider_title(&self, name: &ledger::ProviderName) -> Option<String> {
        Some(self.upstream(name).ok()?.provider.title().to_owned())
    }

    pub(crate) async fn clean_links(self: Arc<Self>) {
        loop {
            match self.links().delete_old().await {
                Ok(deleted) => self.discard_grants(deleted).await,
                Err(error) => tracing::debug!(%error, "cannot delete expired links"),
            }
            tokio::time::sleep(CLEANING_INTERVAL).await;
        }
    }

    /// To be done before the connection is ended: a consent under way then either finds its link gone, or the
    /// connection changed, or is stored first and ended with it.
    pub(crate) async fn end_links(&self, record: &Stored) -> Result<(), StoreError> {
        let Some(name) = &record.name else { return Ok(()) };
        self.discard_grants(self.links().delete_for(&record.tenant, name).await?).await;
        self.end_unfinished_links(record, None).await
    }

    /// An older link must not undo a newer consent, or a logout.
    pub(crate) async fn end_unfinished_links(
        &self,
        record: &Stored,
        except: Option<LinkId>,
    ) -> Result<(), StoreError> {
        let Some(name) = &record.name else { return Ok(()) };
        let bots_name = name.as_str().strip_suffix(USER_SUFFIX).and_then(|name| name.parse().ok());
        for name in bots_name.iter().chain([name]) {
            self.discard_grants(self.links().delete_unfinished(&record.tenant, name, except).await?).await;
        }
        Ok(())
    }

    /// Asks the provider, once and in the background, to revoke grants that no connection got.
    pub(super) async fn discard_grants(&self, links: impl IntoIterator<Item = Link>) {
        for link in links {
            let Ok(upstream) = self.upstream(&link.terms.provider) else { continue };
            for granted in &link.grants {
                let (Granted { access_token, refresh_token, proof_key, .. }, details) =
                    (granted.clone(), granted.details());
                let (provider, is_refresh_token) = (upstream.provider.clone(), refresh_token.is_some());
                let Some(token) = refresh_token.or(access_token) else { continue };
                if self.is_safe_to_revoke(&link, &provider, &details, &token).await.unwrap_or(false) {
                    self.in_background(async move {
                        let grant = Grant {
                            token: &token,
                            details: &details,
                            scopes: None,
                            proof_key: proof_key.as_ref(),
                        };
                        provider.revoke(grant, is_refresh_token).await;
                    });
                }
            }
        }
    }

    /// A provider may give one grant, or one token, at each consent of an account. So this takes knowing the
    /// account, and that no connection may be its.
    async fn is_safe_to_revoke(
        &self,
        link: &Link,
        provider: &Provider,
        details: &Details,
        token: &Token,
    ) -> Result<bool, StoreError> {
        let contract = provider.contract();
        let account = account_fingerprint(provider, details, self.ledger.keyring())
            .filter(|_| contract.can_revoke && !contract.revokes_account);
        let Some(account) = account else { return Ok(false) };
        // A link that waits in a restored backup may since have been confirmed in the original.
        if self.ledger.is_copy().await? || self.ledger.is_halted().await? {
            return Ok(false);
        }
        let target = self.ledger.find(&link.tenant, &link.terms.name).await?;
        let token = self.ledger.keyring().fingerprint(&link.tenant, token.expose());
        Ok(target
            .is_none_or(|target| self.succession(&target, provider, details) == Succession::OtherAccount)
            && self.live_connections_of(Some(account)).await?.is_empty()
            && self.ledger.sightings(token).await?.is_empty())
    }

    pub(super) async fn ready_for_consent(&self, link: &Link) -> Result<Arc<Provider>, Refusal> {
        let provider = self.upstream(&link.terms.provider)?.provider.clone();
        provider.ready().await.map_err(|cause| {
            Refusal::misconfigured(cause, format!("The provider's `issuer` gives no metadata ({cause})."))
        })?;
        Ok(provider)
    }

    pub(super) fn links(&self) -> Links<'_> {
        Links(&self.ledger)
    }
}
