//! One run: a contract, three nodes, a few minutes of trouble, and then a calm in which to recover.

use std::{
    cell::{Cell, RefCell},
    fmt::Write,
    rc::Rc,
    time::Duration,
};

use ledger::{AttemptId, Timestamp, TokenSet};

use super::{
    dice::Dice,
    judge::Judge,
    node::Node,
    provider::Provider,
    scheduler::{Scheduler, Task},
    store::Store,
};
use crate::{Answer, Contract, OnHold, Reuse};

const NODES: usize = 3;
const TROUBLE: Duration = Duration::from_mins(3);
const LAST_CALL: Duration = Duration::from_mins(25);
const END: Duration = Duration::from_mins(30);
const LONGEST_PAUSE: Duration = Duration::from_mins(4);
const HOP: Duration = Duration::from_millis(20);
/// How long a sweep hides a connection from the others.
const HIDE_FOR: Duration = Duration::from_secs(1);
const MAX_STEPS: usize = 50_000;

#[derive(Default)]
pub struct Machine {
    /// Until then it is paused or down.
    away_until: Cell<Timestamp>,
    pub spool: RefCell<Vec<(AttemptId, Answer<TokenSet>)>>,
}

pub struct World {
    pub contract: Contract,
    pub dice: Dice,
    pub clock: Scheduler,
    pub store: RefCell<Store>,
    pub provider: RefCell<Provider>,
    pub judge: RefCell<Judge>,
    pub machines: [Machine; NODES],
    /// Serde is slow in a debug build, so only some runs pay for it.
    pub uses_snapshots: bool,
    /// Stretches all odds, so that some runs are stormy and others get far between two mishaps.
    mildness: u64,
}

impl World {
    pub fn new(seed: u64) -> Rc<Self> {
        let dice = Dice::new(seed);
        let contract = Contract {
            reuse: dice.pick(&[Reuse::Revokes, Reuse::Revokes, Reuse::Refused, Reuse::Harmless]),
            grace: dice.pick(&[None, None, Some(30), Some(120)]).map(Duration::from_secs),
            grace_resends: dice.pick(&[0, 1, 1, 3]),
            on_hold: dice.pick(&[OnHold::Wait, OnHold::Wait, OnHold::ResendAfterExpiry]),
            timeout: Duration::from_secs(dice.pick(&[5, 30])),
            late_answer_wait: Duration::from_secs(dice.pick(&[20, 120])),
            keep_alive: dice.one_in(4).then_some(Duration::from_mins(15)),
            max_lifetime: dice.one_in(8).then_some(Duration::from_mins(3)),
            can_introspect: dice.one_in(2),
            can_revoke: !dice.one_in(4),
            ..Contract::default()
        };
        Rc::new(Self {
            contract,
            clock: Scheduler::default(),
            store: RefCell::default(),
            provider: Provider::new(contract, Dice::new(dice.below(u64::MAX))).into(),
            judge: Judge::new(contract).into(),
            machines: Default::default(),
            uses_snapshots: dice.one_in(32),
            mildness: dice.pick(&[1, 1, 2]),
            dice,
        })
    }

    pub fn run(self: &Rc<Self>) {
        self.plan();
        for _ in 0..MAX_STEPS {
            let Some(task) = self.clock.advance() else {
                return self.judge.borrow().ends(&self.store.borrow(), &self.provider.borrow());
            };
            self.step(task);
        }
        panic!("it never comes to rest");
    }

    fn plan(self: &Rc<Self>) {
        let (start, dice) = (self.now(), &self.dice);
        // Some runs crowd their requests together, and others let tokens expire between them.
        let span = dice.pick(&[TROUBLE / 6, TROUBLE]);
        self.spawn(start, Node::authorize);
        for _ in 0..3 + dice.below(6) {
            let at = start + Duration::from_secs(1) + dice.up_to(span);
            match dice.below(32) {
                0 => self.outside(at, |world| world.provider.borrow_mut().end_grants()),
                1 | 2 => self.spawn(at, Node::log_out),
                3 | 4 => self.spawn(at, Node::authorize),
                5 => self.spawn(at, Node::amend),
                6..10 => self.spawn(at, Node::allow_resend),
                10..15 => self.spawn(at, |node| node.call(false)),
                _ => self.spawn(at, |node| node.call(true)),
            }
        }
        self.spawn(start + LAST_CALL, |node| node.call(true));
    }

    /// A node can crash or pause wherever one of its tasks waits.
    fn step(self: &Rc<Self>, task: Task) {
        let Some(node) = task.node else { return self.clock.resume(task) };
        let machine = &self.machines[node];
        if machine.away_until.get() <= self.now() {
            if self.goes_wrong(40) {
                return self.crash(node);
            }
            if !self.goes_wrong(25) {
                return self.clock.resume(task);
            }
            machine.away_until.set(self.now() + self.delay(LONGEST_PAUSE));
        }
        self.clock.queue(machine.away_until.get(), task);
    }

    fn crash(self: &Rc<Self>, node: usize) {
        let machine = &self.machines[node];
        self.clock.kill(node);
        if self.dice.one_in(3) {
            machine.spool.take();
        }
        machine.away_until.set(self.now() + self.delay(LONGEST_PAUSE));
        self.spawn_on(node, machine.away_until.get(), Node::save_spooled);
    }

    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// Never before the connection is stored, nor once the calm has begun.
    pub fn goes_wrong(&self, odds: u64) -> bool {
        (1000..TROUBLE.as_millis() as i64).contains(&self.now().ms())
            && self.dice.one_in(odds * self.mildness)
    }

    /// As often near the lease, where the races are, as anywhere up to `longest`.
    fn delay(&self, longest: Duration) -> Duration {
        self.dice.up_to(self.dice.pick(&[longest, longest.min(self.contract.lease() * 3)]))
    }

    /// How long a message takes: once in `odds`, up to `longest`.
    pub fn latency(&self, odds: u64, longest: Duration) -> Duration {
        if self.goes_wrong(odds) { self.delay(longest) } else { self.dice.up_to(HOP) }
    }

    /// Something that happens whatever becomes of the nodes.
    pub fn outside(self: &Rc<Self>, at: Timestamp, act: impl FnOnce(&Rc<Self>) + 'static) {
        let world = self.clone();
        self.clock.queue(at, Task { node: None, work: Box::pin(async move { act(&world) }) });
    }

    /// Gives work to a node that is there at that time, if one is.
    fn spawn<F: Future<Output = ()> + 'static>(
        self: &Rc<Self>,
        at: Timestamp,
        work: impl FnOnce(Node) -> F + 'static,
    ) {
        self.outside(at, |world| world.spawn_on(world.pick_node(), world.now(), work));
    }

    pub fn spawn_on<F: Future<Output = ()> + 'static>(
        self: &Rc<Self>,
        node: usize,
        at: Timestamp,
        work: impl FnOnce(Node) -> F,
    ) {
        self.clock.queue(at, Task { node: Some(node), work: Box::pin(work(Node::new(self.clone(), node))) });
    }

    /// One that is there, or else the first to come back.
    fn pick_node(&self) -> usize {
        let first = self.dice.below(NODES as u64) as usize;
        let nodes = (first..first + NODES).map(|node| node % NODES);
        nodes.min_by_key(|node| self.machines[*node].away_until.get().max(self.now())).unwrap()
    }

    /// Sets when a sweep finds the connection. Nothing else ever makes a node look at it unasked.
    pub fn set_due(self: &Rc<Self>, due: Option<Timestamp>) {
        self.store.borrow_mut().due = due;
        let Some(at) = due.filter(|at| *at < Timestamp::default() + END) else { return };
        self.outside(at.max(self.now()) + self.dice.up_to(HOP * 5), move |world| {
            if world.store.borrow().due == due {
                let node = world.pick_node();
                let at = world.machines[node].away_until.get().max(world.now());
                world.set_due(Some(at + HIDE_FOR));
                world.spawn_on(node, at, Node::attend);
            }
        });
    }

    /// All that is needed to understand a failure.
    pub fn story(&self) -> String {
        let mut story = format!("{:?}\n{:?}\n", self.contract, self.provider.borrow().habits);
        for (version, (at, event)) in (1..).zip(&self.store.borrow().events) {
            writeln!(story, "{version:>3} at {:>7} {}", at.ms(), serde_json::to_string(event).unwrap())
                .unwrap();
        }
        for send in &self.judge.borrow().sends {
            writeln!(story, "{send:?}").unwrap();
        }
        story
    }
}
