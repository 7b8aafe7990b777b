//! An attempt's answer on its way to the ledger, or to the spool.

use ledger::{Attempt, Connection, Keyring, Record, Secrets, Token, TokenSet};

use crate::{
    Answer, Contract,
    decide::{AttemptResult, token_set},
};

pub(crate) struct Outcome {
    pub result: AttemptResult,
    /// The tokens, the account and the `extra` fields of the reply.
    pub secrets: Secrets,
}

impl Outcome {
    pub fn new(
        record: &Record<Connection>,
        attempt: &Attempt,
        answer: Answer,
        contract: &Contract,
        keyring: &Keyring,
    ) -> Self {
        let mut secrets = Secrets::default();
        let answer = answer.map(|issued| {
            let hold = |token: &Token| secrets.hold_new(keyring, &record.tenant, token.clone());
            let tokens = token_set(&issued, attempt.sent_at, contract, hold);
            (secrets.details.extra, secrets.details.account) = (issued.extra.into(), issued.account);
            tokens
        });
        let (connection, origin) = (record.id, record.state.authorization.origin);
        Self {
            result: AttemptResult { connection, attempt: attempt.id, node: attempt.node, origin, answer },
            secrets,
        }
    }

    /// The least that keeps the grant alive, if the reply had a refresh token.
    pub fn refresh_token_only(&self) -> Option<Self> {
        let Answer::Tokens(tokens) = &self.result.answer else { return None };
        let mut secrets = Secrets::default();
        secrets.hold(tokens.refresh?, self.secrets.token(tokens.refresh?)?.clone());
        let answer = Answer::Tokens(TokenSet { access: None, scopes: None, ..*tokens });
        Some(Self { result: AttemptResult { answer, ..self.result }, secrets })
    }
}
