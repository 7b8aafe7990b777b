//! The driver and the engine that ship, run on virtual time against everything that can go wrong around them.
//!
//! Only four things are replaced: the clock, the link to the database, the disk and the provider. A seed picks a
//! `scenario`, in which `people` use the nodes; `process` makes the faults, and `judge` checks the guarantees.

mod clock;
mod dice;
mod disk;
mod judge;
mod people;
mod process;
mod provider;
mod scenario;
mod wire;
mod world;

use std::{
    cell::RefCell,
    collections::BTreeSet,
    env,
    ops::Range,
    panic::{self, AssertUnwindSafe},
    sync::{Arc, Once},
    thread,
};

use futures_util::FutureExt;
use ledger::simulation::SimulatedStore;

use self::{scenario::Scenario, world::World};

const SEEDS: &str = "SIMULATION_SEEDS";
const USUAL_SEEDS: Range<u64> = 0..1500;

/// What the usual seeds must reach between them, or the simulation has stopped making trouble.
const LANDMARKS: &str = "expiring forced ahead keep_alive spare reuse_harmless inside_grace reuse_refused \
    still_active operator after_expiry suspect_verdict retry revoke discard logout dead_grant lost_rotation salvaged \
    SpareTaken ReplayDetected ProviderRevocation ProviderDown ProviderUp ProviderSuspected Delivered LateDelivery \
    DeliveriesLost Amended Doubted";

thread_local! {
    /// Tokio and the driver both catch panics, so a broken guarantee would otherwise pass unnoticed.
    static FIRST_PANIC: RefCell<Option<String>> = const { RefCell::new(None) };
}

#[test]
fn the_guarantees_hold_whatever_goes_wrong() {
    let seeds = env::var(SEEDS).map_or(USUAL_SEEDS, |text| {
        parse_seeds(&text).unwrap_or_else(|| panic!("{SEEDS} is one seed, or a range such as 0..1000000"))
    });
    if seeds.end - seeds.start == 1 {
        return println!("{}", run(&new_store(), seeds.start).story());
    }
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let reached: BTreeSet<_> = thread::scope(|scope| {
        let shares = (0..threads).map(|share| seeds.clone().skip(share).step_by(threads));
        let runs: Vec<_> = shares.map(|seeds| scope.spawn(|| run_all(seeds))).collect();
        runs.into_iter()
            .flat_map(|run| run.join().unwrap_or_else(|failure| panic::resume_unwind(failure)))
            .collect()
    });
    if seeds == USUAL_SEEDS {
        let missed: Vec<_> = LANDMARKS.split_whitespace().filter(|word| !reached.contains(word)).collect();
        assert!(missed.is_empty(), "no seed reached {missed:?}");
    }
}

#[test]
fn a_seed_always_tells_the_same_story() {
    let story = |seed| run(&new_store(), seed).story();
    (0..20).for_each(|seed| assert_eq!(story(seed), story(seed)));
    assert_ne!(story(1), story(2));
}

fn parse_seeds(text: &str) -> Option<Range<u64>> {
    let seeds = match text.split_once("..") {
        Some((start, end)) => start.parse().ok()?..end.parse().ok()?,
        None => text.parse().ok().map(|seed: u64| seed..seed.saturating_add(1))?,
    };
    (!seeds.is_empty()).then_some(seeds)
}

fn new_store() -> Arc<SimulatedStore> {
    Arc::new(SimulatedStore::new().now_or_never().unwrap().unwrap())
}

/// Returns the landmarks that the seeds reached.
fn run_all(seeds: impl Iterator<Item = u64>) -> BTreeSet<&'static str> {
    let store = new_store();
    seeds.flat_map(|seed| run(&store, seed).judge.lock().landmarks()).collect()
}

fn run(store: &Arc<SimulatedStore>, seed: u64) -> Arc<World> {
    note_panics();
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    let (world, scenario) = runtime.block_on(async { Scenario::pick(store.clone(), seed) });
    let playing = runtime.spawn(scenario.play(world.clone()));
    let is_over = || playing.is_finished() || FIRST_PANIC.with_borrow(Option::is_some);
    let _noted = panic::catch_unwind(AssertUnwindSafe(|| runtime.block_on(world.clock.run_until(is_over))));
    world.shut_down();
    if let Some(failure) = FIRST_PANIC.take() {
        panic!("{}\n{failure}\nTo run this again, set {SEEDS}={seed}", world.story());
    }
    world
}

fn note_panics() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            FIRST_PANIC.with_borrow_mut(|first| _ = first.get_or_insert_with(|| panic.to_string()));
            report(panic);
        }));
    });
}
