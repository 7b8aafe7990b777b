//! Asking a provider whether a token still works, or to revoke it.

use ledger::{Cause, Details, Fault};

use super::{
    address::Endpoint,
    client::{Grant, Provider},
    jwt,
    reply::Reply,
    request::{self, Encoding},
};
use crate::{RevocationAnswer, Socket};

impl Provider {
    /// RFC 7009.
    pub async fn revoke(&self, grant: Grant<'_>, is_refresh_token: bool) -> RevocationAnswer {
        let hint = if is_refresh_token { "refresh_token" } else { "access_token" };
        match self.post_token(Endpoint::Revocation, grant, hint).await {
            Ok(Some(reply)) => reply.as_revocation(&self.settings.revocation.rules, jwt::now()),
            Ok(None) => RevocationAnswer::Unsupported,
            Err(_) => RevocationAnswer::TryAgain { retry_after: None },
        }
    }

    /// Whether a refresh token is active (RFC 7662). The error is an outage's cause, `InvalidClient` or `Refused`.
    pub async fn introspect(&self, grant: Grant<'_>) -> Result<bool, Cause> {
        match self.post_token(Endpoint::Introspection, grant, "refresh_token").await {
            Ok(Some(reply)) => reply.as_introspection(),
            Ok(None) => Ok(false),
            Err(cause) if cause.fault() == Fault::Connection => Err(Cause::Refused),
            Err(cause) => Err(cause),
        }
    }

    /// Whether the grant's token, an access token, still works. The error is an outage's cause or `Refused`.
    pub async fn check_access(&self, grant: Grant<'_>) -> Result<bool, Cause> {
        if self.address(Endpoint::AccessCheck).is_none()
            || !self.accepts(grant.token.expose(), grant.details).await?
        {
            return Ok(false);
        }
        // A page that answers anyone says nothing about this token.
        let accepts_anyone = self.accepts(&jwt::unique_id(), grant.details).await?;
        if accepts_anyone { Err(Cause::Refused) } else { Ok(true) }
    }

    async fn accepts(&self, access_token: &str, details: &Details) -> Result<bool, Cause> {
        let url = self.url(Endpoint::AccessCheck, details).ok();
        let request = url.and_then(|url| request::bearer_get(url, access_token)).ok_or(Cause::Refused)?;
        self.http.send(request, Socket::Pooled, self.settings.contract.timeout).await?.as_access_check()
    }

    /// Revocation and introspection take the same request. `None` if the provider has no such endpoint.
    async fn post_token(&self, to: Endpoint, grant: Grant<'_>, hint: &str) -> Result<Option<Reply>, Cause> {
        self.ready().await?;
        if self.address(to).is_none() {
            return Ok(None);
        }
        let (credentials, encoding) = match to {
            Endpoint::Revocation => {
                (&self.settings.revocation.credentials, self.settings.revocation.encoding)
            }
            _ => (&self.settings.credentials, Encoding::Form),
        };
        let mut fields = vec![("token", grant.token.expose())];
        // An endpoint that takes JSON is not RFC 7009's, and may refuse a field that it does not know.
        fields.extend((encoding == Encoding::Form).then_some(("token_type_hint", hint)));
        let client = credentials.present(|| self.url(Endpoint::Token, grant.details))?;
        let request = request::post(self.url(to, grant.details)?, encoding, fields, client);
        self.http.send(request, Socket::Pooled, self.settings.contract.timeout).await.map(Some)
    }
}
