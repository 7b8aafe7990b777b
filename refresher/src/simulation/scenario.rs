//! What a seed stands for: a contract, a few minutes of one kind of trouble, and then a calm in which to recover.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use ledger::{Timestamp, simulation::SimulatedStore};

use super::{
    dice::Dice,
    people::{Action, Stale, Visit},
    provider::{Fault, Trouble, tenant_of},
    world::World,
};

const TROUBLE: Duration = Duration::from_mins(3);
const CALM: Duration = Duration::from_mins(22);
const FLEET: usize = 15;
/// For what a call has set going to be recorded.
const SETTLING: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scenario {
    /// One connection, and random faults everywhere.
    Storm,
    /// A storm in which the database is restored from a backup.
    Restore,
    /// The rest have a fleet on sound infrastructure. Here some of its connections are broken.
    BrokenConnections,
    /// The provider calls every grant dead, and is wrong.
    FalseVerdicts,
    /// The provider's gateway answers 502 to all.
    Outage,
}

impl Scenario {
    pub fn pick(store: Arc<SimulatedStore>, seed: u64) -> (Arc<World>, Self) {
        let dice = Dice::new(seed);
        let scenario = match dice.below(100) {
            0 | 1 => Self::BrokenConnections,
            2 => Self::FalseVerdicts,
            3 => Self::Outage,
            4..12 => Self::Restore,
            _ => Self::Storm,
        };
        let settings = settings(&dice);
        (World::new(store, dice, settings), scenario)
    }

    pub async fn play(self, world: Arc<World>) {
        let is_fleet = !matches!(self, Self::Storm | Self::Restore);
        let users = if is_fleet { FLEET } else { 1 };
        for _ in 0..world.dice.pick(&[2, 2, 2, 3]) {
            world.add_node().await;
        }
        let authorized =
            join_all((0..users).map(|user| Visit::any_node(&world, user, Action::Authorize))).await;
        assert!(authorized.iter().all(|result| matches!(result, Some(Ok(())))));

        let start = world.clock.now() + Duration::from_secs(1);
        match self {
            Self::Storm | Self::Restore => self.storm(&world, start),
            Self::BrokenConnections => broken_connections(&world, start).await,
            Self::FalseVerdicts => provider_fails(&world, Fault::FalseVerdict, start).await,
            Self::Outage => provider_fails(&world, Fault::BadGateway, start).await,
        }
        world.clock.sleep_until(start + TROUBLE + CALM).await;
        for user in 0..users {
            last_call(&world, user).await;
        }
        world.judge.lock().run_ends(&world.store, &world.provider.lock());
    }

    fn storm(self, world: &Arc<World>, start: Timestamp) {
        let dice = &world.dice;
        {
            let mut weather = world.weather.lock();
            (weather.storm, weather.mildness) = (start..start + TROUBLE, dice.pick(&[1, 1, 2]));
        }
        // Some runs crowd their requests together, and others let tokens expire between them.
        let span = dice.pick(&[TROUBLE / 6, TROUBLE]);
        if self == Self::Restore {
            at(world, start + dice.up_to(span / 2), async |world| world.back_up());
        }
        for _ in 0..3 + dice.below(6) {
            let time = start + dice.up_to(span);
            let action = match dice.below(40) {
                0 => {
                    at(world, time, async |world| world.provider.lock().end_grants(0));
                    continue;
                }
                1 | 2 => {
                    let fault = dice.pick(&[
                        Fault::FalseVerdict,
                        Fault::FalseVerdict,
                        Fault::UnknownError,
                        Fault::ErrorPage,
                    ]);
                    world.provider.lock().troubles.push(Trouble {
                        fault,
                        during: time..time + span / 2,
                        user: Some(0),
                    });
                    Action::Refresh
                }
                3 => {
                    at(world, time, World::fill_database_disk);
                    Action::Read
                }
                // What a restore undoes of these is lost, and nothing promises otherwise.
                4..12 if self == Self::Restore => Action::Refresh,
                4 | 5 => Action::LogOut,
                6 | 7 => Action::Authorize,
                8..12 => {
                    Action::Put(dice.pick(&[Stale::FirstRefresh, Stale::LatestRefresh, Stale::AccessOnly]))
                }
                12..16 => Action::AllowResend,
                16..23 => Action::Read,
                _ => Action::Refresh,
            };
            at(world, time, async move |world| drop(Visit::any_node(&world, 0, action).await));
        }
    }
}

fn settings(dice: &Dice) -> toml::Table {
    let mut settings = toml::Table::new();
    let mut set =
        |name: &str, value: Option<&str>| settings.extend(value.map(|value| (name.into(), value.into())));
    set("token_url", Some("https://provider.example/token"));
    set("introspection_url", dice.one_in(2).then_some("https://provider.example/introspect"));
    set("revocation_url", (!dice.one_in(4)).then_some("https://provider.example/revoke"));
    set("client_id", Some("app"));
    set("client_secret", Some("hush-hush"));
    set("reuse", Some(dice.pick(&["revokes", "revokes", "refused", "harmless"])));
    set("grace", dice.pick(&[None, None, Some("30s"), Some("2m")]));
    set("on_hold", dice.one_in(3).then_some("resend_after_expiry"));
    set("timeout", dice.one_in(2).then_some("5s"));
    set("late_answer_wait", dice.one_in(2).then_some("20s"));
    set("keep_alive", dice.one_in(4).then_some("15m"));
    set("max_lifetime", dice.one_in(8).then_some("3m"));
    settings.insert("grace_resends".into(), dice.pick(&[0, 1, 1, 3]).into());
    settings
}

fn at<F: Future<Output = ()> + Send>(
    world: &Arc<World>,
    time: Timestamp,
    act: impl FnOnce(Arc<World>) -> F + Send + 'static,
) {
    let world = world.clone();
    tokio::spawn(async move {
        world.clock.sleep_until(time).await;
        act(world).await;
    });
}

/// G9. Four connections in a row that get a 5xx or no answer look like an outage, but only to their own tenant.
async fn broken_connections(world: &Arc<World>, start: Timestamp) {
    let dice = &world.dice;
    let (like_an_outage, broken) = (dice.pick(&[1, 2, 3, 3, 6]), 9);
    for user in 0..broken {
        let fault = match user < like_an_outage {
            true => dice.pick(&[Fault::BadGateway, Fault::Stall]),
            false => {
                dice.pick(&[Fault::BadScope, Fault::UnknownError, Fault::ErrorPage, Fault::FalseVerdict])
            }
        };
        world.provider.lock().troubles.push(Trouble {
            fault,
            during: start..start + TROUBLE / 4,
            user: Some(user),
        });
    }
    let calls = (0..30).map(async |_| {
        let user = dice.below(FLEET as u64) as usize;
        world.clock.sleep_until(start + dice.up_to(TROUBLE / 6)).await;
        let result = Visit::any_node(world, user, Action::Refresh).await.unwrap();
        let is_protected = user >= broken && (like_an_outage <= 3 || tenant_of(user) != tenant_of(0));
        assert!(result.is_ok() || !is_protected, "G9: broken connections stopped user {user}'s: {result:?}");
    });
    join_all(calls).await;
    let is_called_down = world.judge.lock().landmarks().contains(&"ProviderDown");
    assert!(
        !is_called_down || like_an_outage >= 3,
        "G9: a provider was called down for its connections' faults"
    );
}

/// Each user asks in turn while the provider fails for all, and few must come to harm.
async fn provider_fails(world: &Arc<World>, fault: Fault, start: Timestamp) {
    let during = start..start + Duration::from_secs(20);
    world.provider.lock().troubles.push(Trouble { fault, during: during.clone(), user: None });
    let calls = (0..FLEET).map(async |user| {
        world.clock.sleep_until(start + Duration::from_secs(user as u64)).await;
        Visit::any_node(world, user, Action::Refresh).await
    });
    join_all(calls).await;
    world.clock.sleep_until(during.end).await;
    world.judge.lock().provider_recovers(fault);
    // One success lets the others be tried again.
    world.clock.sleep(Duration::from_secs(30)).await;
    Visit::any_node(world, FLEET - 1, Action::Refresh).await;
}

/// A forced refresh shows what has become of a connection. A grant that was falsely called dead is then revived.
async fn last_call(world: &Arc<World>, user: usize) {
    let mut result = Visit::any_node(world, user, Action::Refresh).await.unwrap();
    if result.is_err() && world.judge.lock().is_falsely_dead(user, &world.provider.lock()) {
        Visit::any_node(world, user, Action::AllowResend).await.unwrap().expect("G8: the token is kept");
        world.clock.sleep(SETTLING).await;
        result = Visit::any_node(world, user, Action::Refresh).await.unwrap();
        assert!(result.is_ok(), "G8: a live grant could not be revived: {result:?}");
    }
    world.clock.sleep(SETTLING).await;
    for node in world.nodes() {
        let visit = Visit { world: world.clone(), node, user };
        let need = visit.node.refresher.need(&visit.find().await.unwrap()).await.unwrap();
        world.judge.lock().connection_ends(user, &result, need, &world.provider.lock());
    }
}
