//! Requests to the token endpoint: a refresh, and a probe that carries no token.

use std::time::Duration;

use ledger::{Cause, Details, Fault, Scopes, Token};
use reqwest::Request;

use super::{
    address::Endpoint,
    client::{Grant, Provider},
    jwt,
    reply::{Reply, answer_for},
    request, scopes,
    settings::Settings,
};
use crate::{Answer, Socket};

/// How long a refresh waits to learn whether a request with no token gets the same error page.
const BASELINE_TIMEOUT: Duration = Duration::from_secs(3);

impl Provider {
    /// Sends the refresh token once, and listens until `late_answer_wait` after the lease has ended.
    pub async fn refresh(&self, grant: Grant<'_>, socket: Socket) -> Answer {
        let Settings { refresh_params, refresh_scopes, contract, dialect, .. } = &self.settings;
        let granted =
            grant.scopes.filter(|_| !refresh_scopes.is_empty()).map(Scopes::to_vec).unwrap_or_default();
        let scope = scopes::to_repeat(refresh_scopes, &granted, &self.settings.consent.required_scopes);
        let mut fields = request::refresh_fields(grant.token, &grant.details.refresh_params, refresh_params);
        if let Some(scope) = scope.as_deref().filter(|_| fields.iter().all(|(name, _)| *name != "scope")) {
            fields.push(("scope", scope));
        }
        let (answer, reply) =
            self.exchange(grant, fields, socket, contract.lease() + contract.late_answer_wait).await;
        let page = reply.filter(Reply::is_client_error);
        let (Answer::Unknown { cause: Cause::ErrorPage, retry_after }, Some(page)) = (&answer, page) else {
            return answer;
        };
        let baseline = self.send_no_token(grant.details, BASELINE_TIMEOUT.min(contract.lease() / 2)).await;
        answer_for(dialect.explain_page(&page, baseline.ok().as_ref()), *retry_after)
    }

    /// One request to the token endpoint, whose fields present the grant's token, and its reply if one came.
    pub(super) async fn exchange(
        &self,
        grant: Grant<'_>,
        fields: Vec<(&str, &str)>,
        socket: Socket,
        wait: Duration,
    ) -> (Answer, Option<Reply>) {
        let request = match self.token_request(grant.details, grant.proof_key, fields) {
            Ok(request) => request,
            Err(cause) => return (Answer::refused(cause), None),
        };
        let proved_to = grant.proof_key.map(|_| request.url().origin());
        let reply = match self.http.send(request, socket, wait).await {
            Ok(reply) => reply,
            Err(cause @ Cause::Unreachable) => return (Answer::refused(cause), None),
            Err(cause) => return (Answer::unknown(cause), None),
        };
        let has_nonce = proved_to.is_some_and(|origin| self.nonces.remember(origin, &reply.headers));
        let answer = match self.settings.dialect.read(&reply, grant.token, jwt::now()) {
            // Sending again at once would change nothing.
            Answer::Refused { cause: Cause::NonceRequired, .. } if !has_nonce => {
                Answer::refused(Cause::InvalidProof)
            }
            answer => answer,
        };
        (answer, Some(reply))
    }

    /// Asks the token endpoint without risking a token. The error is the endpoint's fault or the client's.
    pub async fn probe(&self, details: &Details) -> Result<(), Cause> {
        let sent = async {
            self.ready().await?;
            self.send_no_token(details, self.settings.contract.lease()).await
        };
        match sent.await {
            Ok(reply) => self.settings.dialect.read_probe(&reply),
            // Discovery or the params gave no address to ask.
            Err(cause) if cause.fault() == Fault::Connection => Err(Cause::Unreachable),
            Err(cause) => Err(cause),
        }
    }

    /// An empty request with the client's credentials. An idle connection's close must not pass for its answer.
    async fn send_no_token(&self, details: &Details, wait: Duration) -> Result<Reply, Cause> {
        self.http.send(self.token_request(details, None, Vec::new())?, Socket::Fresh, wait).await
    }

    fn token_request(
        &self,
        details: &Details,
        proof_key: Option<&Token>,
        fields: Vec<(&str, &str)>,
    ) -> Result<Request, Cause> {
        let url = self.url(Endpoint::Token, details)?;
        let client = self.settings.credentials.present(|| Ok(url.clone()))?;
        let mut request = request::post(url, self.settings.encoding, fields, client);
        if let Some(key) = proof_key {
            self.nonces.prove(&mut request, key).ok_or(Cause::InvalidProof)?;
        }
        Ok(request)
    }
}
