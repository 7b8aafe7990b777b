//! What storing an offer would do to its connection, by the rules that concern that connection alone.

use ledger::{Actor, Connection, Details, Draft, Event, Fingerprint, Retagging, TokenSet};

use super::{account::account_fingerprint, amendment::Amendment, offer::Offer, target::Target};
use crate::{
    Refusal,
    decide::{self, Channel, Intake, Offered, Settings},
    provider::Provider,
};

pub struct Proposal {
    pub draft: Draft<Connection>,
    pub intake: Intake,
}

impl Proposal {
    /// The refresh token that must be claimed before the draft is committed.
    pub fn new_token(&self) -> Option<Fingerprint> {
        self.draft.state().tokens.refresh.filter(|_| self.intake == Intake::Authorize)
    }

    /// The access token, where no new refresh token tells this offer from an earlier one.
    pub fn telling_access_token(&self) -> Option<Fingerprint> {
        self.draft.state().tokens.access.filter(|_| self.new_token().is_none())
    }
}

/// An offer with all that it leaves out filled in, and its secrets' fingerprints.
struct Resolved<'a> {
    offer: &'a Offer,
    provider: &'a Provider,
    details: Details,
    refresh: Option<Fingerprint>,
    access: Option<Fingerprint>,
    proof_key: Option<Fingerprint>,
    client: Fingerprint,
    /// It brings the connection's current token, or the one that the authorization began with.
    is_known: bool,
}

impl Target<'_> {
    /// There is no proposal if the offer only repeats what the connection has.
    pub fn propose(
        &self,
        given: &Offer,
        provider: &Provider,
        channel: Channel,
        by: Actor,
    ) -> Result<Option<Proposal>, Refusal> {
        let (record, before) = (self.record, &self.record.state);
        let (refresh, access) =
            (self.fingerprint(&given.refresh_token), self.fingerprint(&given.access_token));
        let is_known = decide::is_known(before, refresh, access);
        let offer = if is_known { &given.clone().completed_from(record) } else { given };
        let client = self.keyring.fingerprint(&record.tenant, provider.client_id());
        let resolved = Resolved {
            offer,
            provider,
            details: offer.details(record, before.is_same_grant(refresh, client)),
            refresh,
            access: access.or_else(|| self.fingerprint(&offer.access_token)),
            proof_key: self.fingerprint(&offer.proof_key),
            client,
            is_known,
        };
        let settings = self.compare_settings(&resolved, refresh.or(access));
        let is_placeholder = refresh != before.tokens.refresh && offer.has_placeholder(record);
        let offered =
            Offered { refresh, access, expires_at: given.expires_at, settings, is_placeholder, channel };
        let intake = decide::intake(before, &offered)?;
        provider.check(&resolved.details, offer.proof_key.as_ref()).map_err(Refusal::Invalid)?;
        let draft = match intake {
            Intake::Repeat => None,
            Intake::Amend => self.amend(&Amendment::of(given), Ok(provider), by)?,
            Intake::Authorize | Intake::Restate => Some(self.authorize(resolved, by)),
        };
        Ok(draft.map(|draft| Proposal { draft, intake }))
    }

    fn compare_settings(&self, new: &Resolved<'_>, token: Option<Fingerprint>) -> Settings {
        let (before, old) = (&self.record.state, &self.record.secrets.details);
        let (authorization, Resolved { offer, details, .. }) = (&before.authorization, new);
        let began_so = authorization.began_on_standby && authorization.origin == token;
        let keeps_custody = (&offer.provider, new.client, new.proof_key)
            == (&before.provider, authorization.client, authorization.proof_key)
            && (!offer.standby || before.standby || began_so)
            && new.provider.has_same_hosts(details, old);
        let keeps_details = (offer.owner.is_none() || offer.owner == before.owner)
            && (&details.params, &details.refresh_params, &details.labels)
                == (&old.params, &old.refresh_params, &old.labels);
        match (keeps_custody, keeps_details) {
            (true, true) => Settings::Same,
            (true, false) => Settings::Details,
            (false, _) => Settings::Custody,
        }
    }

    fn authorize(&self, new: Resolved<'_>, by: Actor) -> Draft<Connection> {
        let (record, now) = (self.record, self.situation.now);
        let (before, old, tokens) = (&record.state, &record.secrets.details, self.token_set(&new));
        let Resolved { offer, provider, details, client, proof_key, .. } = new;
        let consented = offer.consented.as_ref();
        let identified = consented.and_then(|consented| {
            let account = account_fingerprint(provider, &details, self.keyring);
            let changed = consented.succession.is_change();
            (account.is_some() || changed).then(|| Event::Identified {
                account,
                changed,
                tags: Retagging::default(),
            })
        });
        let replaced = consented
            .filter(|_| !before.is_same_grant(tokens.refresh, client))
            .and_then(|consented| self.situation.replace_grant(consented.succession));
        let tags = Retagging::between(old, &details, self.keyring, &record.tenant);

        let mut draft = record.draft(now).with(replaced);
        // The old tokens are destroyed by the commit, but for those that are still to be revoked.
        let secrets = draft.secrets();
        secrets.details = details;
        secrets.details.replaced_params.insert(before.authorization.generation, old.params.clone());
        let held = [
            (tokens.access, &offer.access_token),
            (tokens.refresh, &offer.refresh_token),
            (proof_key, &offer.proof_key),
        ];
        for (name, token) in held.into_iter().filter_map(|(name, token)| name.zip(token.clone())) {
            secrets.hold(name, token);
        }
        draft.push(Event::Connected {
            provider: offer.provider.clone(),
            owner: offer.owner.clone().or_else(|| before.owner.clone()),
            client,
            tokens,
            proof_key,
            authorized_at: offer.authorized_at.unwrap_or(now),
            standby: offer.standby,
            by,
            consent: consented.map(|consented| consented.consent.clone()),
            tags,
        });
        draft.with(identified)
    }

    fn token_set(
        &self,
        &Resolved { offer, provider, access, refresh, is_known, .. }: &Resolved<'_>,
    ) -> TokenSet {
        let (before, now) = (&self.record.state.tokens, self.situation.now);
        // An access token that cannot be refreshed is served until it is said to have expired.
        let assumed_expiry = refresh.map(|_| now + provider.contract().default_lifetime);
        TokenSet {
            access,
            refresh,
            issued_at: if is_known && access == before.access { before.issued_at } else { now },
            expires_at: access.and(offer.expires_at.or(assumed_expiry)),
            refresh_expires_at: offer.refresh_expires_at,
            refresh_expiry_fixed_at: before.refresh_expiry_fixed_at.filter(|_| is_known),
            scopes: offer.scopes.clone(),
            bound: offer.bound,
        }
    }
}
