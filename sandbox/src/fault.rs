//! The ways in which the token endpoint can be told to fail.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::watch;

use crate::token::GrantId;

/// What happens to a refresh request in place of a prompt, honest answer.
#[derive(Clone, Debug)]
pub enum Fault {
    /// Wait at the gate, then rotate, even if the client has left by then.
    HoldRequest(Gate),
    /// Rotate, then wait at the gate before answering.
    HoldReply(Gate),
    /// Rotate, then reset the socket.
    RotateThenReset,
    /// Rotate, then answer as a gateway that gave up would.
    RotateThen(Canned),
    /// Rotate, then alter the JSON of the reply.
    EditReply(fn(&mut Value)),
    /// Answer without rotating.
    Answer(Canned),
    /// Neither rotate nor ever answer.
    Swallow,
}

impl Fault {
    /// Whether the answer comes from a gateway, which does not share the provider's latency.
    pub(crate) fn is_from_gateway(&self) -> bool {
        matches!(self, Self::Answer(canned) | Self::RotateThen(canned) if canned.status >= 502)
    }
}

/// A fixed answer. `{refresh_token}` in its body stands for the token that was presented.
#[derive(Clone, Debug)]
pub struct Canned {
    pub(crate) status: u16,
    pub(crate) headers: Vec<(&'static str, String)>,
    pub(crate) body: String,
}

impl Canned {
    pub fn status(status: u16) -> Self {
        Self { status, headers: Vec::new(), body: String::new() }
    }

    /// An error in the form of RFC 6749, section 5.2.
    pub fn error(status: u16, code: &str, description: &str) -> Self {
        Self::status(status)
            .header("content-type", "application/json")
            .body(json!({ "error": code, "error_description": description }).to_string())
    }

    #[must_use]
    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    #[must_use]
    pub fn body(self, body: impl Into<String>) -> Self {
        Self { body: body.into(), ..self }
    }
}

/// Holds requests until it is released, and tells when they have arrived.
#[derive(Clone, Debug, Default)]
pub struct Gate(Arc<watch::Sender<Traffic>>);

#[derive(Debug, Default)]
struct Traffic {
    arrivals: usize,
    released: bool,
}

impl Gate {
    /// Waits until a request has reached the gate.
    pub async fn arrived(&self) {
        self.until(|traffic| traffic.arrivals > 0).await;
    }

    /// How many requests have reached the gate.
    pub fn arrivals(&self) -> usize {
        self.0.borrow().arrivals
    }

    /// Lets the waiting requests pass, and all later ones.
    pub fn release(&self) {
        self.0.send_modify(|traffic| traffic.released = true);
    }

    pub(crate) async fn pass(&self) {
        self.0.send_modify(|traffic| traffic.arrivals += 1);
        self.until(|traffic| traffic.released).await;
    }

    async fn until(&self, condition: impl FnMut(&Traffic) -> bool) {
        // The wait fails only when the sender is gone, and `self` holds it.
        let _ = self.0.subscribe().wait_for(condition).await;
    }
}

/// Whose requests a fault meets.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Scope {
    Grant(GrantId),
    All,
}

#[derive(Default)]
pub(crate) struct Plan {
    pub once: VecDeque<Fault>,
    pub always: Option<Fault>,
}

#[derive(Default)]
pub(crate) struct Faults {
    plans: HashMap<Scope, Plan>,
    pub revocation_gate: Option<Gate>,
}

impl Faults {
    pub fn plan(&mut self, scope: Scope) -> &mut Plan {
        self.plans.entry(scope).or_default()
    }

    pub fn clear(&mut self, scope: Scope) {
        self.plans.remove(&scope);
    }

    /// The fault for this request: a grant's own come before those for all.
    pub fn take(&mut self, grant: Option<GrantId>) -> Option<Fault> {
        grant.map(Scope::Grant).into_iter().chain([Scope::All]).find_map(|scope| {
            let plan = self.plans.get_mut(&scope)?;
            plan.once.pop_front().or_else(|| plan.always.clone())
        })
    }
}
