//! Exchanging an authorization code (RFC 6749 section 4.1.3), and learning whose grant it gave.

use std::iter;

use futures_util::{TryFutureExt, future::try_join_all};
use ledger::{Account, Cause, Details, Token};

use super::{
    address::{Endpoint, Params, REGION},
    client::{Grant, Provider},
    jwt, reply, request,
};
use crate::{
    Answer, Exchanged, Issued, Socket,
    consent::{Callback, Terms},
};

const MAX_CALLBACK_EXTRA_BYTES: usize = 256;

impl Provider {
    /// Sends the code once, or a second time if the first was turned away for want of a DPoP nonce.
    /// With a lookup of the account, it takes three times the contract's `timeout` at most.
    pub async fn exchange_code(
        &self,
        terms: &Terms,
        code: &Token,
        verifier: &Token,
        proof_key: Option<&Token>,
        callback: &Callback,
    ) -> Result<Exchanged, Cause> {
        let details = Details { params: self.params_after(terms, callback)?, ..Details::default() };
        let grant = Grant { token: code, details: &details, scopes: None, proof_key };
        let send = async || {
            let fields = self.code_fields(terms, code, verifier);
            self.exchange(grant, fields, Socket::Fresh, self.settings.contract.timeout).await
        };
        let mut sent = send().await;
        if sent.0.cause() == Some(Cause::NonceRequired) {
            sent = send().await;
        }
        let (mut issued, reply) = match sent {
            (Answer::Tokens(issued), Some(reply)) => (issued, reply),
            (answer, _) => return Err(answer.cause().unwrap_or(Cause::Internal)),
        };
        let mut user = self.settings.dialect.read_user_grant(&reply, code, jwt::now());

        let reported = || callback.get("scope").filter(|scopes| !code.is_in(scopes)).map(reply::scopes_in);
        issued.scopes = issued.scopes.or_else(reported);
        for (name, value) in self.callback_extra(callback).filter(|(_, value)| !code.is_in(value)) {
            issued.extra.entry(name).or_insert(value.into());
        }
        let grants = iter::once(&mut issued).chain(&mut user);
        try_join_all(grants.map(|issued| self.learn_account(issued, &details))).await?;
        Ok(Exchanged { issued, user, params: details.params })
    }

    fn code_fields<'a>(
        &'a self,
        terms: &'a Terms,
        code: &'a Token,
        verifier: &'a Token,
    ) -> Vec<(&'a str, &'a str)> {
        let consent = &self.settings.consent;
        let mut fields = vec![
            ("grant_type", "authorization_code"),
            ("code", code.expose()),
            ("redirect_uri", terms.redirect_uri.as_str()),
        ];
        fields.extend(consent.pkce.then_some(("code_verifier", verifier.expose())));
        fields.extend(consent.code_params.iter().map(|(name, value)| (&**name, &**value)));
        fields
    }

    /// The user can alter a callback, so it only chooses among the servers that the settings list.
    fn params_after(&self, terms: &Terms, callback: &Callback) -> Result<Params, Cause> {
        let mut params = terms.params.clone();
        let field = self.settings.consent.callback_region.as_ref();
        if let Some(server) = field.and_then(|field| callback.get(field)) {
            let Some(region) = self.settings.endpoints.region_at(server) else {
                tracing::warn!(provider = %self.name(), "a callback names a server that is not in `regions`");
                return Err(Cause::InvalidRequest);
            };
            params.insert(REGION.into(), region.into());
        }
        Ok(params)
    }

    /// The fields of a callback that are on the provider's list.
    fn callback_extra<'a>(&'a self, callback: &'a Callback) -> impl Iterator<Item = (&'a str, &'a str)> {
        let is_valid =
            |value: &&str| value.len() <= MAX_CALLBACK_EXTRA_BYTES && !value.contains(char::is_control);
        let names = self.settings.consent.callback_extra.iter();
        names.filter_map(move |name| Some((name.as_str(), callback.get(name).filter(is_valid)?)))
    }

    /// Asks `account_url`, if there is one. A token that is bound with DPoP would not pass there as a bearer's.
    async fn learn_account(&self, issued: &mut Issued, details: &Details) -> Result<(), Cause> {
        if self.address(Endpoint::Account).is_none() || issued.bound {
            return Ok(());
        }
        let account = self.look_up(issued, details).or_else(|_| self.look_up(issued, details)).await;
        if let Err(cause) = account {
            tracing::warn!(provider = %self.name(), %cause, "`account_url` named no account");
        }
        issued.account = Some(account?);
        Ok(())
    }

    async fn look_up(&self, issued: &Issued, details: &Details) -> Result<Account, Cause> {
        let access_token = issued.access_token.as_ref().ok_or(Cause::Unreadable)?;
        let request = request::bearer_get(self.url(Endpoint::Account, details)?, access_token.expose());
        let timeout = self.settings.contract.timeout / 2;
        let reply = self.http.send(request.ok_or(Cause::Unreadable)?, Socket::Fresh, timeout).await?;
        let secrets = [Some(access_token), issued.refresh_token.as_ref(), self.settings.credentials.secret()];
        self.settings.dialect.account.in_lookup(&reply, &secrets.into_iter().flatten().collect::<Vec<_>>())
    }
}
