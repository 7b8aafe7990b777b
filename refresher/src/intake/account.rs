//! Whose grant a connection holds.

use ledger::{Account, Connection, Details, Draft, Event, Fingerprint, Keyring, Record, Retagging, Tenant};

use super::target::Target;
use crate::{
    decide::{Holder, Succession},
    provider::Provider,
};

/// One revocation can end an account's grants in several tenants, so this is the same in all.
pub fn account_fingerprint(provider: &Provider, details: &Details, keyring: &Keyring) -> Option<Fingerprint> {
    let (id, origin) = (&details.account.as_ref()?.id, provider.token_origin(details)?);
    let holder = format!("holder\n{origin}\n{}\n{id}", provider.client_id());
    Some(keyring.fingerprint(&Tenant::default(), &holder))
}

/// How a new grant stands to the one in `old`, whose provider the config may no longer have.
pub fn succession(
    (old, old_provider): (&Record<Connection>, Option<&Provider>),
    (new, provider): (&Details, &Provider),
) -> Succession {
    let was = &old.secrets.details;
    let origin = old_provider.and_then(|provider| provider.token_origin(was));
    let old = Holder { provider: &old.state.provider, origin, account: was.account.as_ref() };
    let new = Holder {
        provider: provider.name(),
        origin: provider.token_origin(new),
        account: new.account.as_ref(),
    };
    Succession::between(&old, &new)
}

impl Target<'_> {
    /// Adds the account that a refresh's reply names to the draft that saves that reply.
    pub fn identify(&self, provider: &Provider, account: &Account, draft: &mut Draft<Connection>) {
        let Record { tenant, state, secrets, .. } = self.record;
        let (old, known) = (&secrets.details, secrets.details.account.as_ref());
        let is_known = known.is_some_and(|known| known.id == account.id);
        let is_recorded = is_known && state.authorization.account.is_some();
        // A refresh's ID token may say less than the consent's did.
        if is_recorded && (account.label.is_none() || known == Some(account)) {
            return;
        }
        let new = Details { account: Some(account.clone()), ..old.clone() };
        if !is_recorded {
            draft.push(Event::Identified {
                account: account_fingerprint(provider, &new, self.keyring),
                changed: known.is_some() && !is_known,
                tags: Retagging::between(old, &new, self.keyring, tenant),
            });
        }
        draft.secrets().details = new;
    }
}
