//! A connection stays with one account (G11).

use ledger::{Account, Connection, Event, Fingerprint, ProviderName, RevocationStatus, Timestamp};

use super::Situation;

/// Whose a grant is, as far as we know.
pub struct Holder<'a> {
    pub provider: &'a ProviderName,
    /// Where its tokens go. Unknown if the config no longer has its provider.
    pub origin: Option<String>,
    pub account: Option<&'a Account>,
}

impl Holder<'_> {
    fn label(&self) -> Option<&String> {
        self.account?.label.as_ref()
    }
}

/// How the grant that a consent brings stands to the one that its connection has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Succession {
    /// There is none, or its account is not known.
    Open,
    SameAccount,
    /// Nothing shows that it is the same account, though it may be.
    Unproven,
    OtherAccount,
}

impl Succession {
    pub fn between(old: &Holder<'_>, new: &Holder<'_>) -> Self {
        let ids = (old.account.map(|account| &account.id), new.account.map(|account| &account.id));
        match ids {
            _ if old.origin.is_some() && old.origin != new.origin => Self::OtherAccount,
            // Another provider's table may take its ids from another field.
            _ if old.provider != new.provider => Self::Unproven,
            (None, _) => Self::Open,
            (Some(_), None) => Self::Unproven,
            (old, new) if old == new => Self::SameAccount,
            // So it looks when the settings have come to take ids from another field.
            _ if old.label().is_some() && old.label() == new.label() => Self::Unproven,
            _ => Self::OtherAccount,
        }
    }

    /// Whether it takes a link that allows a change of account.
    pub fn is_change(self) -> bool {
        matches!(self, Self::Unproven | Self::OtherAccount)
    }
}

impl Situation<'_> {
    /// The event that keeps the present grant for revoking. Only a grant that is surely another account's is
    /// revoked, since at some providers that would end the new one too.
    pub fn replace_grant(&self, succession: Succession) -> Option<Event> {
        let can_be_revoked = match self.connection.revoked {
            None => self.can_tell_provider(),
            Some(_) => self.connection.provider_revocation() == Some(RevocationStatus::Pending),
        };
        (succession == Succession::OtherAccount && can_be_revoked).then_some(Event::GrantReplaced)
    }
}

pub fn is_live_for(connection: &Connection, account: Fingerprint) -> bool {
    connection.revoked.is_none() && connection.authorization.account == Some(account)
}

/// Whether the provider has confirmed a revocation of this account's since then.
pub fn was_revoked_since(connection: &Connection, account: Fingerprint, since: Timestamp) -> bool {
    connection.authorization.account == Some(account)
        && connection.provider_revocation() == Some(RevocationStatus::Confirmed)
        && connection.revocation.as_ref().is_some_and(|revocation| since < revocation.next_at)
}

#[cfg(test)]
mod tests {
    use super::{Succession::*, *};

    #[test]
    fn only_the_same_id_at_the_same_provider_and_origin_is_the_same_account() {
        let cases = [
            (("acme", "a.example", Some("ada")), ("acme", "a.example", Some("ada")), SameAccount),
            (("acme", "a.example", Some("ada")), ("acme", "a.example", Some("bob")), OtherAccount),
            (("acme", "a.example", Some("ada")), ("acme", "b.example", Some("ada")), OtherAccount),
            (("acme", "a.example", None), ("acme", "b.example", None), OtherAccount),
            (("acme", "a.example", Some("ada")), ("acme", "a.example", None), Unproven),
            (("acme", "a.example", Some("ada")), ("other", "a.example", Some("bob")), Unproven),
            (("acme", "a.example", None), ("acme", "a.example", Some("bob")), Open),
        ];
        for (old, new, expected) in cases {
            let [old_parts, new_parts] =
                [old, new].map(|(provider, origin, id): (&str, &str, Option<&str>)| {
                    (
                        provider.parse().unwrap(),
                        origin.to_owned(),
                        id.map(|id| Account { id: id.into(), label: None }),
                    )
                });
            let [was, is] = [&old_parts, &new_parts].map(|(provider, origin, account)| Holder {
                provider,
                origin: Some(origin.clone()),
                account: account.as_ref(),
            });
            assert_eq!(Succession::between(&was, &is), expected, "{old:?} {new:?}");
        }
    }
}
