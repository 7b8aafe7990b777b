//! Each preset against a mock that is written from the provider's sources, and never reads the preset.

mod facts;
mod mock;

use std::{fs, sync::Arc};

use toml::{Table, Value};

use self::{
    facts::Facts,
    mock::{DEAD, Mock, SECRET, UNREVOCABLE},
};
use super::*;
use crate::{Issued, provider::settings::Preset};

const FACTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/provider/tests/conformance/providers");

#[tokio::test]
async fn every_preset_works_with_its_provider() {
    assert_eq!(fs::read_dir(FACTS).unwrap().count(), presets().len());
    let mut failed = Vec::new();
    for PresetSummary { name, .. } in presets() {
        // A task of its own, so that one run names all that fail.
        if let Err(error) = tokio::spawn(Trial::new(name).run()).await {
            failed.push(format!("{name}: {error}"));
        }
    }
    assert!(failed.is_empty(), "{}", failed.join("\n"));
}

struct Trial {
    preset: Preset,
    facts: Arc<Facts>,
    mock: Mock,
}

impl Trial {
    fn new(name: &str) -> Self {
        let text = fs::read_to_string(format!("{FACTS}/{name}.toml")).expect(name);
        let facts: Arc<Facts> = Arc::new(toml::from_str(&text).expect(name));
        assert!(!facts.sources.is_empty(), "{name}");
        Self { preset: Preset::named(name).unwrap(), mock: Mock::start(facts.clone()), facts }
    }

    async fn run(self) {
        let provider = self.provider(SECRET);
        self.check_contract(provider.contract());
        let (mut held, first) = self.consent(&provider).await;
        self.refresh(&provider, &mut held, &first).await;
        self.dead_grants(&provider, &held).await;

        let answer = self.send(&self.provider("a-wrong-secret"), held.grant()).await;
        assert_eq!(answer.map(drop), Answer::refused(Cause::InvalidClient), "a wrong secret");

        self.revoke(&provider, &held).await;
        self.mock.assert_no_complaints();
    }

    /// The preset with each of its hosts moved to the mock, where the host stays in the path to be checked.
    fn provider(&self, secret: &str) -> Provider {
        let mut table = self.preset.under(self.facts.settings.clone());
        self.localize(&mut table, |key| key.ends_with("_url") || key == "regions");
        table.extend([("client_id".into(), "app".into()), ("client_secret".into(), secret.into())]);
        let provider = Provider::new("acme".parse().unwrap(), table, Path::new("")).unwrap();
        assert!(provider.settings.endpoints.called().all(is_loopback));
        provider
    }

    fn localize(&self, table: &mut Table, is_url: fn(&str) -> bool) {
        for (_, value) in table.iter_mut().filter(|(key, _)| is_url(key)) {
            match value {
                Value::String(url) => *url = self.mock.localize(url),
                Value::Table(urls) => self.localize(urls, |_| true),
                _ => {}
            }
        }
    }

    fn check_contract(&self, contract: Contract) {
        let Facts { idle_days, api, revocation, .. } = &*self.facts;
        if let Some(limit) = idle_days.map(|days| Duration::from_hours(24 * days)) {
            assert!(contract.keep_alive.is_some_and(|period| period < limit), "an idle grant would end");
        }
        assert_eq!(
            contract.can_check_access,
            api.as_ref().is_some_and(|api| api.refresh_ends_access),
            "access check"
        );
        assert_eq!(
            contract.revokes_account,
            revocation.as_ref().is_some_and(|it| it.ends_account),
            "revokes_account"
        );
    }

    async fn consent(&self, provider: &Provider) -> (Held, Issued) {
        let facts = &self.facts;
        let terms = terms(&provider.scopes_to_ask(facts.ask.clone()), &facts.params);
        self.mock.visit(&provider.consent_url(&terms, "state", &VERIFIER.into()).unwrap());
        let callback =
            facts.authorize.callback.iter().map(|(name, value)| (name.clone(), self.mock.localize(value)));
        let exchanged = redeem(provider, &terms, &callback.collect()).await;
        self.mock.assert_no_complaints();

        let Exchanged { issued, user, params } = exchanged.unwrap();
        self.check_lifetime(&issued);
        assert_eq!(account_of(&issued), facts.account);
        assert_eq!(user.map(|user| user.account.unwrap().id), facts.user_account);
        for (name, value) in &facts.extra {
            assert_eq!(issued.extra.get(name), Some(&value.as_str().into()), "extra.{name}");
        }
        let scopes = issued.scopes.clone().unwrap_or(terms.scopes.clone());
        assert_eq!(provider.missing_scopes(&terms.scopes, &scopes), facts.missing);
        let details = Details { params, ..Details::default() };
        assert_eq!(provider.check(&details, None), Ok(()));
        (
            Held {
                token: issued.refresh_token.clone().unwrap(),
                details,
                scopes: scopes.into(),
                proof_key: None,
            },
            issued,
        )
    }

    async fn refresh(&self, provider: &Provider, held: &mut Held, first: &Issued) {
        let access = first.access_token.as_ref().unwrap();
        let works = provider.check_access(Grant { token: access, ..held.grant() }).await;
        assert_eq!(works, Ok(provider.contract().can_check_access), "the access check before a refresh");

        // The second shows that the first left the right token in hand.
        for expected in ["access-2", "access-3"] {
            let issued = match self.send(provider, held.grant()).await {
                Answer::Tokens(issued) => issued,
                other => panic!("a refresh gave {:?}", other.cause()),
            };
            self.check_lifetime(&issued);
            assert_eq!(issued.access_token.unwrap().expose(), expected);
            assert!(issued.account.is_none() || issued.account == first.account, "the account changed");
            held.token = issued.refresh_token.unwrap_or(held.token.clone());
        }
        assert_eq!(provider.check_access(Grant { token: access, ..held.grant() }).await, Ok(false));
    }

    async fn dead_grants(&self, provider: &Provider, held: &Held) {
        for (kind, reply) in self.facts.token.dead.iter().enumerate() {
            let token = Token::from(format!("{DEAD}{kind}"));
            let answer = self.send(provider, Grant { token: &token, ..held.grant() }).await;
            assert!(matches!(answer, Answer::Dead { .. }), "{reply:?} gave {:?}", answer.cause());
        }
    }

    async fn revoke(&self, provider: &Provider, held: &Held) {
        let answer = provider.revoke(held.grant(), true).await;
        self.mock.assert_no_complaints();
        let Some(revocation) = &self.facts.revocation else {
            return assert_eq!(answer, RevocationAnswer::Unsupported);
        };
        assert_eq!(answer, RevocationAnswer::Confirmed);
        assert!(matches!(self.send(provider, held.grant()).await, Answer::Dead { .. }), "the grant lives on");
        assert_eq!(
            provider.revoke(held.grant(), true).await,
            RevocationAnswer::Confirmed,
            "a second revocation"
        );
        if revocation.refusal.is_some() {
            let answer = provider.revoke(Grant { token: &UNREVOCABLE.into(), ..held.grant() }, true).await;
            assert_eq!(answer, RevocationAnswer::Unsupported, "a final refusal");
        }
    }

    async fn send(&self, provider: &Provider, grant: Grant<'_>) -> Answer {
        let answer = provider.refresh(grant, Socket::Fresh).await;
        self.mock.assert_no_complaints();
        answer
    }

    fn check_lifetime(&self, issued: &Issued) {
        assert_eq!(
            issued.expires_in.unwrap_or_default().as_secs(),
            self.facts.token.lifetime,
            "the lifetime"
        );
    }
}
