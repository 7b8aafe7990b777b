//! Given a connection's story so far, when something happens, then these events and this duty follow.

mod answers;
mod dead_grants;
mod intake;
mod late_answers;
mod lifecycle;
mod outages;
mod recovery;
mod refusals;
mod renewal;
mod serving;

use std::time::Duration;

use ledger::{
    Actor, Aggregate, AttemptId, Cause, Connection, Event, Fate, Fingerprint, Need, NodeId, RevocationStatus,
    RevokeReason, Status, Timestamp, TokenSet, Version, Why,
};

use super::{Check, Duty, Response, Situation, Want};
use crate::{Answer, Contract, Refusal, Reuse};

const R1: Fingerprint = Fingerprint([1; 16]);
const R2: Fingerprint = Fingerprint([2; 16]);
const R3: Fingerprint = Fingerprint([3; 16]);
const OTHER: Fingerprint = Fingerprint([9; 16]);
const DEAD: Answer<TokenSet> = Answer::Dead { reused: false };
const LOST: Answer<TokenSet> = Answer::Unknown { cause: Cause::ConnectionLost, retry_after: None };
const NEVER_SENT: Answer<TokenSet> = Answer::Refused { cause: Cause::Skipped, retry_after: None };
const LIFETIME: Duration = Duration::from_hours(1);

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn strict() -> Contract {
    Contract { can_revoke: true, ..Contract::default() }
}

fn with_grace() -> Contract {
    Contract { grace: Some(secs(30)), ..strict() }
}

fn with_reuse(reuse: Reuse) -> Contract {
    Contract { reuse, ..strict() }
}

struct Story {
    connection: Connection,
    version: Version,
    contract: Contract,
    now: Timestamp,
}

/// A connection that has just been stored with `R1`.
fn given(contract: Contract) -> Story {
    let now = Timestamp::from_ms(1_800_000_000_000);
    let mut story = Story { connection: Connection::default(), version: Version(0), contract, now };
    story.authorize(R1);
    story
}

impl Story {
    fn situation(&self) -> Situation<'_> {
        Situation { connection: &self.connection, contract: self.contract, now: self.now }
    }

    fn record(&mut self, events: impl IntoIterator<Item = Event>) {
        for event in events {
            self.version = self.version.next();
            self.connection.apply(&event, self.version, self.now);
        }
        if self.connection.lease().is_none() {
            self.connection.set_need(self.situation().need());
        }
    }

    fn wait(&mut self, duration: Duration) {
        self.now = self.now + duration;
    }

    fn tokens(&self, refresh: Option<Fingerprint>) -> TokenSet {
        let access = Some(Fingerprint([100 + self.version.0 as u8; 16]));
        TokenSet {
            access,
            refresh,
            issued_at: self.now,
            expires_at: Some(self.now + LIFETIME),
            ..TokenSet::default()
        }
    }

    fn authorize(&mut self, token: Fingerprint) {
        self.record([Event::Connected {
            consent: None,
            tags: Default::default(),
            provider: "acme".parse().unwrap(),
            owner: None,
            client: Fingerprint::default(),
            tokens: self.tokens(Some(token)),
            proof_key: None,
            authorized_at: self.now,
            standby: false,
            by: Actor::Admin,
        }]);
    }

    fn log_out(&mut self) {
        self.record(self.situation().revoke(RevokeReason::Logout, Actor::Admin));
    }

    fn allow_resend(&mut self) {
        self.record(self.situation().allow_resend(Actor::Admin).unwrap());
    }

    fn send(&mut self, why: Why) -> AttemptId {
        self.record(self.situation().begin(why, Actor::Admin, NodeId::generate()).unwrap());
        self.version
    }

    /// Returns the names of the events that the answer leads to.
    fn answer(&mut self, attempt: AttemptId, answer: Answer<TokenSet>) -> Vec<&'static str> {
        let events = self.situation().conclude(attempt, &answer);
        let names = events.iter().map(Event::name).collect();
        self.record(events);
        names
    }

    fn succeed(&mut self, attempt: AttemptId, refresh: impl Into<Option<Fingerprint>>) -> Vec<&'static str> {
        self.answer(attempt, Answer::Tokens(self.tokens(refresh.into())))
    }

    /// One refresh that is answered at once.
    fn refresh(&mut self, answer: Answer<TokenSet>) -> Vec<&'static str> {
        let attempt = self.send(Why::Forced);
        self.answer(attempt, answer)
    }

    fn rotate_to(&mut self, token: impl Into<Option<Fingerprint>>) {
        assert_eq!(self.refresh(Answer::Tokens(self.tokens(token.into()))), ["Succeeded"]);
    }

    /// A refresh that is still unanswered at its deadline.
    fn stall(&mut self) -> AttemptId {
        let attempt = self.send(Why::Forced);
        assert_eq!(self.sweep(), "Uncertain");
        attempt
    }

    fn duty(&self) -> Option<Duty> {
        self.situation().next_duty().map(|(_, duty)| duty)
    }

    fn due_in(&self) -> Duration {
        self.situation().next_duty().unwrap().0.since(self.now)
    }

    /// Waits for the next duty, which must be to record an event, and gives that event's name.
    fn sweep(&mut self) -> &'static str {
        self.wait(self.due_in());
        let Some(Duty::Record(event)) = self.duty() else { panic!("{:?} is due", self.duty()) };
        let name = event.name();
        self.record([event]);
        name
    }

    /// Waits for the next duty, which must be to send for this reason.
    fn resend(&mut self, why: Why) -> AttemptId {
        self.wait(self.due_in());
        assert_eq!(self.duty(), Some(Duty::Send(why)));
        self.send(why)
    }

    fn want(&self) -> Want {
        Want::new(Actor::Admin, self.connection.generation, self.now + secs(10))
    }

    fn read(&self) -> Response {
        self.situation().respond(&self.want())
    }

    fn force(&self) -> Response {
        self.situation().respond(&Want { forced: true, ..self.want() })
    }

    fn standing(&self) -> (Status, Fingerprint) {
        (self.connection.status(), self.connection.tokens.refresh.unwrap())
    }

    fn need(&self) -> String {
        let Need { needs, cause } = self.situation().need();
        cause.map_or(needs.to_string(), |cause| format!("{needs}: {cause}"))
    }

    fn is_held(&self) -> bool {
        self.situation().is_held()
    }
}
