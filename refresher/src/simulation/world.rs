//! One run: a database, a provider and the nodes between them, and the dice that decide what goes wrong.

use std::{ops::Range, path::Path, sync::Arc, time::Duration};

use ledger::{
    Ledger, Position, Timestamp,
    simulation::{Direct, SimulatedStore, Statement},
};
use parking_lot::Mutex;

use super::{
    clock::Clock,
    dice::Dice,
    disk::{Files, Mount},
    judge::Judge,
    process::{Network, Process},
    provider::{Answer, Fault, Provider},
    wire::{self, Call},
};
use crate::{
    Contract, Refresher,
    decide::Restoration,
    provider::{self, Reply, Settings},
    restore::restore_all,
};

const HOP: Duration = Duration::from_millis(8);
const LONGEST_FULL_DISK: Duration = Duration::from_secs(90);

/// A node that is up.
#[derive(Clone)]
pub struct Node {
    pub ledger: Ledger,
    pub refresher: Arc<Refresher>,
    pub process: Arc<Process>,
}

#[derive(Default)]
struct Machine {
    files: Arc<Mutex<Files>>,
    process: Option<Arc<Process>>,
    node: Option<Node>,
}

/// When faults strike at random, and how mildly.
#[derive(Default)]
pub struct Weather {
    pub storm: Range<Timestamp>,
    /// Stretches all odds, so that some runs are stormy and others get far between two mishaps.
    pub mildness: u64,
    /// A full disk is then mended by restoring this backup.
    has_backup: bool,
    refuses_writes_until: Timestamp,
    restores: u32,
}

pub struct World {
    pub contract: Contract,
    pub dice: Dice,
    pub clock: Clock,
    pub store: Arc<SimulatedStore>,
    pub provider: Mutex<Provider>,
    pub judge: Mutex<Judge>,
    pub weather: Mutex<Weather>,
    settings: toml::Table,
    machines: Mutex<Vec<Machine>>,
}

impl World {
    pub fn new(store: Arc<SimulatedStore>, dice: Dice, settings: toml::Table) -> Arc<Self> {
        store.reset();
        let contract = configure(&settings, Box::new(wire::Unplugged)).contract();
        Arc::new(Self {
            contract,
            clock: Clock::new(store.clone()),
            provider: Provider::new(contract, Dice::new(dice.below(u64::MAX)), store.clone()).into(),
            judge: Judge::new(contract).into(),
            weather: Mutex::default(),
            machines: Mutex::default(),
            settings,
            store,
            dice,
        })
    }

    pub fn goes_wrong(&self, odds: u64) -> bool {
        let weather = self.weather.lock();
        weather.storm.contains(&self.clock.now()) && self.dice.one_in(odds * weather.mildness)
    }

    /// As often near the lease, where the races are, as anywhere up to `longest`.
    pub fn delay(&self, longest: Duration) -> Duration {
        self.dice.up_to(self.dice.pick(&[longest, longest.min(self.contract.lease() * 3)]))
    }

    /// How long a message takes: once in `odds`, up to `longest`.
    pub fn latency(&self, odds: u64, longest: Duration) -> Duration {
        if self.goes_wrong(odds) { self.delay(longest) } else { self.dice.up_to(HOP) }
    }

    pub fn nodes(&self) -> Vec<Node> {
        self.machines.lock().iter().filter_map(|machine| machine.node.clone()).collect()
    }

    pub async fn add_node(self: &Arc<Self>) {
        self.machines.lock().push(Machine::default());
        let machine = self.machines.lock().len() - 1;
        self.start(machine, Duration::ZERO).await.unwrap();
    }

    /// Now and then the machine's disk is lost with it.
    pub fn crash(self: &Arc<Self>, machine: usize, down_for: Duration) {
        let loses_disk = self.dice.one_in(4);
        let mut machines = self.machines.lock();
        let Machine { files, process, node } = &mut machines[machine];
        process.take().inspect(|process| process.crashed.cancel());
        *node = None;
        if loses_disk {
            *files = Arc::default();
        }
        drop(machines);
        self.judge.lock().node_crashes(machine, loses_disk, self.clock.now());
        self.start(machine, down_for);
    }

    fn start(self: &Arc<Self>, machine: usize, after: Duration) -> tokio::task::JoinHandle<()> {
        let (world, process) = (self.clone(), Process::new(self.clone(), machine));
        self.machines.lock()[machine].process = Some(process.clone());
        tokio::spawn(async move {
            world.clock.sleep(after).await;
            let ledger = loop {
                let database = world.store.connect(Arc::new(Network(process.clone())));
                match Ledger::open(database, &world.store.master).await {
                    Ok(ledger) => break ledger,
                    Err(_) => world.clock.sleep(Duration::from_secs(1)).await,
                }
            };
            world.judge.lock().node_starts(machine, ledger.node());
            let disk =
                Mount { files: world.machines.lock()[machine].files.clone(), process: process.clone() };
            let (left, providers) =
                (disk.leftovers(), vec![configure(&world.settings, Box::new(Network(process.clone())))]);
            let refresher = Refresher::start_on(ledger.clone(), providers, Arc::new(disk), left).await;
            process.unless_crashed().await;
            world.machines.lock()[machine].node = Some(Node { ledger, refresher, process });
        })
    }

    /// The nodes and the world refer to each other.
    pub fn shut_down(&self) {
        self.machines.lock().clear();
    }

    pub fn refuses_writes(&self) -> bool {
        self.clock.now() < self.weather.lock().refuses_writes_until
    }

    pub async fn write_after(self: Arc<Self>, delay: Duration, statement: Statement) {
        let restores = self.weather.lock().restores;
        self.clock.sleep(delay).await;
        // The server that it was sent to is gone.
        if restores == self.weather.lock().restores {
            statement();
            self.note_write();
        }
    }

    fn note_write(&self) {
        self.judge.lock().read_ledger(&self.store, &self.provider.lock());
        self.clock.note_write();
    }

    pub async fn answer_after(
        self: Arc<Self>,
        delay: Duration,
        call: Call,
        send: Option<usize>,
    ) -> Option<Reply> {
        self.clock.sleep(delay).await;
        let (now, mut provider) = (self.clock.now(), self.provider.lock());
        let token = if let Call::Refresh(token) = call { Some(token) } else { None };
        let mut answer = match (call, provider.fault(token, now)) {
            (_, Some(fault)) => Answer::Fault(fault),
            _ if self.goes_wrong(12) => Answer::Fault(Fault::RateLimit),
            (Call::Probe, _) => Answer::NoToken,
            (Call::Refresh(token), _) => provider.exchange(token, now),
            (Call::Introspect(token), _) => provider.introspect(token, now),
            (Call::Revoke(token), _) => provider.revoke(token),
        };
        if let Answer::Tokens { access, refresh: Some(refresh) } = &mut answer
            && token != Some(*refresh)
        {
            access.take_if(|_| self.goes_wrong(30));
        }
        self.judge.lock().provider_answers(call, send, answer, now);
        // The worst moment for it: the reply cannot be saved.
        if token.is_some() && self.goes_wrong(if self.weather.lock().has_backup { 2 } else { 16 }) {
            tokio::spawn(self.clone().fill_database_disk());
        }
        wire::write(answer, &provider)
    }

    pub async fn fill_database_disk(self: Arc<Self>) {
        if self.refuses_writes() {
            return;
        }
        let until = self.clock.now() + self.delay(LONGEST_FULL_DISK);
        self.weather.lock().refuses_writes_until = until;
        self.clock.sleep_until(until - Duration::from_millis(1)).await;
        if std::mem::take(&mut self.weather.lock().has_backup) {
            self.restore().await;
        }
    }

    pub fn back_up(&self) {
        self.store.back_up();
        self.judge.lock().backs_up();
        self.weather.lock().has_backup = true;
    }

    /// Stops the nodes, restores the backup, and does what `token-ledger recover --restored` does.
    async fn restore(self: &Arc<Self>) {
        let machines = self.machines.lock().len();
        (0..machines).for_each(|machine| self.crash(machine, Duration::from_secs(1)));
        self.store.restore();
        self.weather.lock().restores += 1;
        self.judge.lock().restores();

        let ledger = Ledger::open(self.store.connect(Arc::new(Direct)), &self.store.master).await.unwrap();
        ledger.declare_rewind(Position(0)).await.unwrap();
        let halt = ledger.continuity().await.unwrap().state.halt.unwrap();
        let providers = [configure(&self.settings, Box::new(wire::Unplugged))];
        restore_all(&ledger, &providers, Restoration::Replacement(halt), drop).await.unwrap();
        assert!(ledger.end_halt(halt, true).await.unwrap());
        self.note_write();
    }

    /// All that is needed to understand a failure.
    pub fn story(&self) -> String {
        let provider = self.provider.lock();
        format!(
            "{:?}\n{:?}\n{:?}\n{}",
            self.contract,
            provider.habits,
            provider.troubles,
            self.judge.lock().story()
        )
    }
}

fn configure(settings: &toml::Table, http: Box<dyn provider::Http>) -> provider::Provider {
    let settings = Settings::read(settings.clone(), Path::new("")).unwrap();
    provider::Provider::over(http, "simulated".parse().unwrap(), settings)
}
