//! The production decisions and fold, run on virtual time against everything that can go wrong around them.
//!
//! A seed fixes one short life of one connection. `world` makes the trouble, `node` stands in for the driver,
//! `provider` plays the other side, and `judge` holds what happens against the guarantees.

mod dice;
mod judge;
mod node;
mod provider;
mod scheduler;
mod store;
mod world;

use std::{
    collections::BTreeSet,
    env,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
};

use ledger::Event;

use self::world::World;

const SEEDS: &str = "SIMULATION_SEEDS";
const USUAL_SEEDS: Range<u64> = 0..10_000;

/// What the usual seeds must reach between them, or the simulation has stopped making trouble.
const LANDMARKS: &str = "active uncertain revoked expiring forced ahead keep_alive spare reuse_harmless \
    inside_grace reuse_refused still_active operator after_expiry revoke discard logout dead_grant lost_rotation \
    SpareTaken ReplayDetected ProviderRevocation";

#[test]
fn the_guarantees_hold_whatever_goes_wrong() {
    let seeds = env::var(SEEDS).map_or(USUAL_SEEDS, |text| {
        parse_seeds(&text).unwrap_or_else(|| panic!("{SEEDS} is one seed, or a range such as 0..1000000"))
    });
    let mut reached = BTreeSet::new();
    for seed in seeds.clone() {
        let world = World::new(seed);
        if catch_unwind(AssertUnwindSafe(|| world.run())).is_err() {
            panic!("{}\nTo run this again, set {SEEDS}={seed}", world.story());
        }
        let store = world.store.borrow();
        reached.insert(store.row.state.status().as_str());
        reached.extend(store.events.iter().map(|(_, event)| landmark(event)));
    }
    if seeds == USUAL_SEEDS {
        let missed: Vec<_> = LANDMARKS.split_whitespace().filter(|word| !reached.contains(word)).collect();
        assert!(missed.is_empty(), "no seed reached {missed:?}");
    }
}

fn parse_seeds(text: &str) -> Option<Range<u64>> {
    let seeds = match text.split_once("..") {
        Some((start, end)) => start.parse().ok()?..end.parse().ok()?,
        None => text.parse().ok().map(|seed: u64| seed..seed.saturating_add(1))?,
    };
    (!seeds.is_empty()).then_some(seeds)
}

fn landmark(event: &Event) -> &'static str {
    match event {
        Event::Requested { why, .. } => why.as_str(),
        Event::LateAnswer { fate: Some(fate), .. } => fate.as_str(),
        Event::Revoked { reason, .. } => reason.as_str(),
        other => other.name(),
    }
}

#[test]
fn a_seed_always_tells_the_same_story() {
    let story = |seed| {
        let world = World::new(seed);
        world.run();
        world.story()
    };
    assert_eq!(story(1), story(1));
    assert_ne!(story(1), story(2));
}
