//! One run of one node, and the faults on its ways to the database and to the provider.
//!
//! A task cannot be killed from outside. So a crash cuts the run off instead: nothing that it does from then on
//! reaches the database, the provider or its disk. A pause holds its messages back, in both directions.

use std::{future::pending, sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use ledger::{
    Cause, StoreError, Timestamp,
    simulation::{Access, Link, Statement},
};
use parking_lot::Mutex;
use reqwest::Request;
use tokio_util::sync::CancellationToken;

use super::{
    wire::{self, Call},
    world::World,
};
use crate::{
    Socket,
    provider::{Http, Reply},
};

const LONGEST_PAUSE: Duration = Duration::from_mins(4);
const DATABASE_STALL: Duration = Duration::from_secs(40);

pub struct Process {
    pub world: Arc<World>,
    pub machine: usize,
    pub crashed: CancellationToken,
    paused_until: Mutex<Timestamp>,
}

/// What the node is given in place of its database and its HTTP client.
pub struct Network(pub Arc<Process>);

impl Link for Network {
    fn carry(&self, access: Access, statement: Statement) -> BoxFuture<'static, Result<(), StoreError>> {
        let process = self.0.clone();
        match access {
            Access::Read => Box::pin(process.read(statement)),
            Access::Write => Box::pin(process.write(statement)),
        }
    }
}

impl Http for Network {
    fn send(&self, request: Request, _: Socket, patience: Duration) -> BoxFuture<'_, Result<Reply, Cause>> {
        Box::pin(self.0.ask_provider(wire::read(&request), patience))
    }
}

impl Process {
    pub fn new(world: Arc<World>, machine: usize) -> Arc<Self> {
        Arc::new(Self { world, machine, crashed: CancellationToken::new(), paused_until: Mutex::default() })
    }

    pub async fn unless_crashed(&self) {
        if self.crashed.is_cancelled() {
            pending().await
        }
    }

    async fn when_running(&self) {
        let until = *self.paused_until.lock();
        self.world.clock.sleep_until(until).await;
        self.unless_crashed().await;
    }

    /// A moment at which the node may crash or pause.
    async fn risk_mishap(&self) {
        self.when_running().await;
        let world = &self.world;
        if world.goes_wrong(60) {
            world.crash(self.machine, world.delay(LONGEST_PAUSE));
        } else if world.goes_wrong(60) {
            *self.paused_until.lock() = world.clock.now() + world.delay(LONGEST_PAUSE);
        }
        self.when_running().await;
    }

    async fn read(self: Arc<Self>, statement: Statement) -> Result<(), StoreError> {
        self.when_running().await;
        let world = &self.world;
        if world.goes_wrong(400) {
            return Err(StoreError::Unreachable("simulated".into()));
        }
        statement();
        if world.goes_wrong(100) {
            world.clock.sleep(world.dice.up_to(Duration::from_secs(2))).await;
            self.when_running().await;
        }
        Ok(())
    }

    async fn write(self: Arc<Self>, statement: Statement) -> Result<(), StoreError> {
        self.risk_mishap().await;
        let world = self.world.clone();
        if world.refuses_writes() {
            return Err(StoreError::Unwritable("simulated".into()));
        }
        let lost = Err(StoreError::Interrupted("simulated".into()));
        if world.goes_wrong(40) {
            return lost;
        }
        // Once on its way, a statement lands even if its node has crashed or given up.
        let landing = tokio::spawn(world.clone().write_after(world.latency(25, DATABASE_STALL), statement));
        if world.goes_wrong(40) {
            return lost;
        }
        landing.await.unwrap();
        if world.goes_wrong(20) {
            world.clock.sleep(world.delay(DATABASE_STALL)).await;
        }
        self.risk_mishap().await;
        if world.goes_wrong(40) { lost } else { Ok(()) }
    }

    /// Either direction may be slow or lost. A sender that hears nothing may give up before its request arrives.
    async fn ask_provider(&self, call: Call, patience: Duration) -> Result<Reply, Cause> {
        let world = &self.world;
        self.unless_crashed().await;
        if world.goes_wrong(16) {
            return Err(Cause::Unreachable);
        }
        let gives_up_at = world.clock.now() + patience;
        let send =
            world.judge.lock().request_leaves(&call, self.machine, &world.provider.lock(), world.clock.now());
        // The guarantees assume that no request is on its way for longer than `late_answer_wait`.
        let there = world.latency(5, world.contract.late_answer_wait);
        let arrival =
            (!world.goes_wrong(12)).then(|| tokio::spawn(world.clone().answer_after(there, call, send)));
        let hearing = async {
            if world.goes_wrong(8) {
                world.clock.sleep(world.latency(2, patience)).await;
                return Err(Cause::ConnectionLost);
            }
            let Some(reply) = async { arrival?.await.unwrap() }.await else { return pending().await };
            world.clock.sleep(world.latency(3, patience)).await;
            Ok(reply)
        };
        let heard = tokio::select! {
            biased;
            heard = hearing => heard,
            () = world.clock.sleep_until(gives_up_at) => Err(Cause::NoAnswer),
        };
        self.risk_mishap().await;
        if let Some(send) = send {
            world.judge.lock().sender_hears(send, heard.is_ok(), world.clock.now());
        }
        heard
    }
}
