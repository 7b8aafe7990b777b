//! The handles through which a program steers the provider and reads its record.

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use crate::behaviour::Behaviour;
use crate::endpoints::{self, Shared};
use crate::fault::{Fault, Gate, Scope};
use crate::listener::Listener;
use crate::registry::{DEFAULT_ACCOUNT, Record, Registry, Totals};
use crate::token::{GrantId, Kind, Tokens};

/// A provider on a free loopback port. It serves until it is dropped.
pub struct Provider {
    registry: Shared,
    listener: Listener,
}

impl Provider {
    pub async fn start(behaviour: Behaviour) -> io::Result<Self> {
        let registry = Arc::new(Mutex::new(Registry::new(behaviour)));
        let listener = Listener::start(endpoints::router(registry.clone())).await?;
        Ok(Self { registry, listener })
    }

    /// The base of every route, such as `http://127.0.0.1:4321`.
    pub fn url(&self) -> String {
        format!("http://{}", self.listener.address)
    }

    pub fn token_url(&self) -> String {
        self.url() + "/token"
    }

    pub fn revocation_url(&self) -> String {
        self.url() + "/revoke"
    }

    pub fn introspection_url(&self) -> String {
        self.url() + "/introspect"
    }

    /// Answers 200 to a working Bearer token, and 401 to any other.
    pub fn api_url(&self) -> String {
        self.url() + "/me"
    }

    /// The table of `token-ledger.toml` that reaches this provider. Further keys can be appended.
    pub fn config(&self, name: &str) -> String {
        let Behaviour { client_id, client_secret, .. } = self.behaviour();
        let keys = [
            ("token_url", self.token_url()),
            ("revocation_url", self.revocation_url()),
            ("client_id", client_id),
            ("client_secret", client_secret),
        ];
        // A JSON string is a TOML string too.
        let lines = keys.map(|(key, value)| format!("{key} = {}\n", Value::from(value)));
        format!("[providers.{name}]\n{}", lines.concat())
    }

    pub fn behaviour(&self) -> Behaviour {
        self.registry.lock().behaviour.clone()
    }

    /// Changes how later requests are treated.
    pub fn behave(&self, change: impl FnOnce(&mut Behaviour)) {
        change(&mut self.registry.lock().behaviour);
    }

    /// A new grant, as if the account `user` had just consented.
    pub fn grant(&self) -> Grant {
        self.grant_for(DEFAULT_ACCOUNT)
    }

    /// An ID token gives the account as `sub`, and `ACCOUNT@example.com` as `email`.
    pub fn grant_for(&self, account: &str) -> Grant {
        Grant { id: self.registry.lock().authorize(account), registry: self.registry.clone() }
    }

    pub fn totals(&self) -> Totals {
        self.registry.lock().totals
    }

    /// Every access and refresh token issued so far, to search for where none should be.
    pub fn issued_tokens(&self) -> Vec<String> {
        self.registry.lock().issued_tokens()
    }

    /// Queues a fault for one refresh request, of any grant.
    pub fn fail_once(&self, fault: Fault) {
        self.registry.lock().faults.plan(Scope::All).once.push_back(fault);
    }

    /// Sets a fault for every refresh request until [`Self::heal`].
    pub fn fail_always(&self, fault: Fault) {
        self.registry.lock().faults.plan(Scope::All).always = Some(fault);
    }

    /// Clears the faults set here. Those set on a grant stay.
    pub fn heal(&self) {
        self.registry.lock().faults.clear(Scope::All);
    }

    /// Holds every request to the revocation endpoint, before it takes effect.
    pub fn hold_revocations(&self) -> Gate {
        self.registry.lock().faults.revocation_gate.insert(Gate::default()).clone()
    }

    /// Closes open connections and refuses new ones until [`Self::resume`].
    pub async fn stop(&self) -> io::Result<()> {
        self.listener.stop().await
    }

    pub async fn resume(&self) -> io::Result<()> {
        self.listener.resume().await
    }
}

/// One user's consent, and the chain of tokens that comes from it.
#[derive(Clone)]
pub struct Grant {
    id: GrantId,
    registry: Shared,
}

impl Grant {
    /// The newest pair, whether or not it reached the client.
    pub fn tokens(&self) -> Tokens {
        self.registry.lock().live_tokens(self.id)
    }

    /// What a token endpoint answers to this grant's code, for a test that serves its own.
    pub fn consent_reply(&self) -> Value {
        endpoints::token_reply(&self.registry.lock(), self.id, true).0
    }

    pub fn record(&self) -> Record {
        self.registry.lock().record(self.id)
    }

    /// Another program exchanges the live refresh token. That is not counted in [`Record::presented`].
    pub fn spend_elsewhere(&self) {
        let mut registry = self.registry.lock();
        let token = registry.live_token(self.id, Kind::Refresh);
        // Only a revoked grant refuses its newest token, and then there is nothing to spend.
        let _ = registry.exchange(token);
    }

    /// The user withdraws consent at the provider.
    pub fn revoke(&self) {
        self.registry.lock().revoke(self.id);
    }

    /// Queues a fault for one refresh request.
    pub fn fail_once(&self, fault: Fault) {
        self.registry.lock().faults.plan(Scope::Grant(self.id)).once.push_back(fault);
    }

    /// Sets a fault for every refresh request until [`Self::heal`].
    pub fn fail_always(&self, fault: Fault) {
        self.registry.lock().faults.plan(Scope::Grant(self.id)).always = Some(fault);
    }

    pub fn heal(&self) {
        self.registry.lock().faults.clear(Scope::Grant(self.id));
    }

    /// Holds the next refresh request before its token is spent.
    pub fn hold_request(&self) -> Gate {
        self.hold(Fault::HoldRequest)
    }

    /// Holds the next refresh request after its token is spent.
    pub fn hold_reply(&self) -> Gate {
        self.hold(Fault::HoldReply)
    }

    fn hold(&self, fault: fn(Gate) -> Fault) -> Gate {
        let gate = Gate::default();
        self.fail_once(fault(gate.clone()));
        gate
    }
}
