use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::Duration,
};

use rand::{RngExt, rngs::StdRng};
use sandbox::{Fault, Gate, Provider};

use super::Upstream;
use crate::support::{Api, Connection, Request, until};

const CONNECTIONS: usize = 48;
const LOST_REPLIES: f64 = 0.002;
const HELD_REPLIES: usize = 12;
/// Well inside an attempt's deadline.
const LONGEST_HOLD: Duration = Duration::from_millis(500);

pub struct Load<'a> {
    pub upstreams: &'a [Upstream],
    /// Every connection that was made.
    pub all: RefCell<Vec<Rc<Tracked>>>,
    /// Those being called. One that ends is replaced.
    places: Vec<RefCell<Option<Rc<Tracked>>>>,
    nodes: Vec<Api>,
}

pub struct Tracked {
    pub connection: Connection,
    pub upstream: &'static str,
    /// The highest generation that any caller has been given.
    pub acknowledged: Cell<u64>,
    pub lost_replies: Cell<usize>,
}

impl<'a> Load<'a> {
    pub fn new(nodes: Vec<Api>, upstreams: &'a [Upstream]) -> Self {
        Self { upstreams, all: RefCell::default(), places: vec![RefCell::default(); CONNECTIONS], nodes }
    }

    pub fn rotations(&self) -> u64 {
        self.upstreams.iter().map(|upstream| upstream.provider.totals().exchanges).sum()
    }

    /// Fails only if progress stops, however far the goal is.
    pub async fn await_rotations(&self, goal: u64) {
        loop {
            let done = self.rotations();
            until("the load to get on", async || self.rotations() > done).await;
            if self.rotations() >= goal {
                return;
            }
        }
    }

    /// Has the providers rotate some tokens and keep their replies at the gate, for a fault to meet.
    pub async fn hold_replies(&self) -> Gate {
        let gate = Gate::default();
        let providers = || self.upstreams.iter().map(|upstream| &upstream.provider);
        providers().for_each(|provider| provider.fail_always(Fault::HoldReply(gate.clone())));
        let enough = until("replies to hold", async || gate.arrivals() >= HELD_REPLIES);
        // Breakers that an earlier fault opened may let fewer through.
        let _ = tokio::time::timeout(LONGEST_HOLD, enough).await;
        providers().for_each(Provider::heal);
        gate
    }

    pub async fn call_until(&self, is_over: &Cell<bool>, mut random: StdRng) {
        while !is_over.get() {
            let (place, node) =
                (random.random_range(0..CONNECTIONS), random.random_range(0..self.nodes.len()));
            let tracked = self.places[place].borrow().clone();
            let Some(tracked) = tracked else {
                self.connect(place, &self.nodes[node]).await;
                continue;
            };
            if random.random_bool(LOST_REPLIES) {
                tracked.connection.grant.fail_once(Fault::RotateThenReset);
                tracked.lost_replies.update(|count| count + 1);
            }
            let connection = tracked.connection.via(&self.nodes[node]);
            let request = if random.random_bool(0.75) { connection.refresh() } else { connection.token() };
            if !tracked.lives_through(request).await {
                self.places[place].borrow_mut().take_if(|there| Rc::ptr_eq(there, &tracked));
            }
        }
    }

    async fn connect(&self, place: usize, node: &Api) {
        let upstream = &self.upstreams[place % self.upstreams.len()];
        let name = format!("{}-{:x}", upstream.name, rand::random::<u64>());
        let mut connection =
            Connection::new(node.clone(), &name, upstream.provider.grant()).with("provider", upstream.name);
        match connection.put().send().await {
            Ok(reply) if reply.status == 201 => {
                connection.id = reply.expect(201)["id"].as_str().unwrap().to_owned()
            }
            _ => return back_off().await,
        }
        let (acknowledged, lost_replies) = (Cell::new(1), Cell::new(0));
        let tracked = Rc::new(Tracked { connection, upstream: upstream.name, acknowledged, lost_replies });
        self.all.borrow_mut().push(tracked.clone());
        *self.places[place].borrow_mut() = Some(tracked);
    }
}

impl Tracked {
    async fn lives_through(&self, request: Request) -> bool {
        let before = self.acknowledged.get();
        match request.send().await {
            Ok(reply) if reply.status == 200 => {
                let generation = reply.expect(200)["generation"].as_u64().unwrap();
                assert!(
                    generation >= before,
                    "a stale read of {}: {generation} after {before}",
                    self.connection.id
                );
                self.acknowledged.update(|highest| highest.max(generation));
            }
            Ok(reply) if reply.status == 409 => return false,
            Ok(reply) if reply.status != 503 => panic!("{reply:?}"),
            _ => back_off().await,
        }
        true
    }
}

/// As a caller would, rather than spin on a node that is down.
async fn back_off() {
    tokio::time::sleep(Duration::from_millis(20)).await;
}
