//! Changing what goes with a connection's tokens, whatever state they are in.

use std::collections::BTreeMap;

use ledger::{Actor, Connection, Draft, Event, Extra, Labels, Owner, Record, Retagging};

use super::{offer::Offer, target::Target};
use crate::{Refusal, provider::Provider};

/// What is left out stays as it is.
#[derive(Default)]
pub struct Amendment {
    pub owner: Option<Option<Owner>>,
    pub extra: Option<Extra>,
    pub labels: Option<Labels>,
    pub params: Option<BTreeMap<String, String>>,
    pub refresh_params: Option<BTreeMap<String, String>>,
}

impl Amendment {
    pub(super) fn of(offer: &Offer) -> Self {
        Self {
            owner: offer.owner.clone().map(Some),
            extra: Some(offer.extra.clone()).filter(|extra| !extra.is_empty()),
            labels: offer.labels.clone(),
            params: offer.params.clone(),
            refresh_params: offer.refresh_params.clone(),
        }
    }
}

impl Target<'_> {
    /// There is no draft if the amendment changes nothing. Only new parameters need the provider to be configured.
    pub fn amend(
        &self,
        amendment: &Amendment,
        provider: Result<&Provider, Refusal>,
        by: Actor,
    ) -> Result<Option<Draft<Connection>>, Refusal> {
        let record = self.record;
        let (connection, old) = (&record.state, &record.secrets.details);
        let owner = amendment.owner.clone().unwrap_or_else(|| connection.owner.clone());
        let mut new = old.clone();
        new.extra = amendment.extra.clone().unwrap_or(new.extra);
        new.labels = amendment.labels.clone().unwrap_or(new.labels);
        new.params = amendment.params.clone().unwrap_or(new.params);
        new.refresh_params = amendment.refresh_params.clone().unwrap_or(new.refresh_params);
        if new == *old && owner == connection.owner {
            return Ok(None);
        }
        refuse_tokens_in(record, &owner, amendment)?;

        let new_params = (&new.params, &new.refresh_params) != (&old.params, &old.refresh_params);
        if new_params {
            let provider = provider?;
            let proof_key = connection.authorization.proof_key.and_then(|key| record.secrets.token(key));
            provider.check(&new, proof_key).map_err(Refusal::Invalid)?;
            // Whoever could change the host would be sent the refresh token.
            if !provider.has_same_hosts(&new, old) {
                let rule = "params: this would send the tokens to another host, which takes a PUT with the refresh token";
                return Err(Refusal::Invalid(rule.to_owned()));
            }
        }
        let provider = connection.provider.clone();
        let tags = Retagging::between(old, &new, self.keyring, &record.tenant);
        let mut draft =
            record.draft(self.situation.now).with([Event::Amended { provider, owner, new_params, by, tags }]);
        draft.secrets().details = new;
        Ok(Some(draft))
    }
}

/// A token among the details would be shown, or outlive its use.
fn refuse_tokens_in(
    record: &Record<Connection>,
    owner: &Option<Owner>,
    amendment: &Amendment,
) -> Result<(), Refusal> {
    let text = serde_json::json!([owner, amendment.labels, amendment.params, amendment.refresh_params])
        .to_string()
        + amendment.extra.as_ref().map_or("", Extra::as_str);
    match record.secrets.tokens().any(|(_, token)| token.is_in(&text)) {
        true => Err(Refusal::Invalid(
            "This holds one of the connection's tokens, which would then be shown or outlive it.".into(),
        )),
        false => Ok(()),
    }
}
