//! The shared store: one primary, for any number of nodes.

mod append;
mod migrate;
mod options;
mod pool;
mod replication;
mod session;
mod statement;
mod status;

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use tokio::{sync::Mutex, time::timeout};

pub use self::status::PostgresStatus;
pub(super) use self::{migrate::migrate, session::Standby};
use self::{
    pool::{Access, Pool, Work},
    session::{Session, Target},
};
use super::{
    batch::{Append, Appended},
    row::Row,
    sql::Sql,
};
use crate::StoreError;

const FIRST_CONNECT_TIMEOUT: Duration = Duration::from_secs(16);
const STANDBY_LOCK_TIMEOUT: Duration = Duration::from_secs(8);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(super) struct Postgres {
    pub pool: Arc<Pool>,
    /// The pool's last epoch in which the standby is known to have answered.
    replicated_epoch: Arc<AtomicU64>,
    /// When the last write began that the standby has answered. It is locked while one is under way.
    standby_answered: Arc<Mutex<Option<Instant>>>,
}

impl Postgres {
    pub async fn connect(url: &str, standby: Standby) -> Result<Self, StoreError> {
        let target = timeout(FIRST_CONNECT_TIMEOUT, Target::detect(url, standby)).await;
        let target = target
            .map_err(|_| StoreError::unreachable(format!("no reply in {FIRST_CONNECT_TIMEOUT:?}")))??;
        Ok(Self {
            pool: Pool::new(target),
            replicated_epoch: Arc::default(),
            standby_answered: Arc::default(),
        })
    }

    pub async fn write(&self, sql: Sql) -> Result<Vec<Row>, StoreError> {
        self.check_standby_after_silence().await?;
        self.pool.write(sql).await
    }

    pub async fn write_guarded(&self, guard: Sql, statements: Vec<Sql>) -> Result<bool, StoreError> {
        self.check_standby_after_silence().await?;
        self.pool.run(Access::Write, |session| Box::pin(session.write_guarded(guard, statements))).await
    }

    /// The log is replicated in order, so a write that reaches the standby vouches for all that came before it.
    /// One such write serves all who asked before it began.
    pub async fn await_standby(&self) -> Result<(), StoreError> {
        let asked_at = Instant::now();
        let has_standby = Sql::new("SELECT 1 WHERE current_setting('synchronous_standby_names') <> ''");
        if self.pool.read(has_standby).await?.is_empty() {
            return Ok(());
        }
        let lock = timeout(STANDBY_LOCK_TIMEOUT, self.standby_answered.lock()).await;
        let mut answered =
            lock.map_err(|_| StoreError::unreachable("the synchronous standby does not answer"))?;
        if answered.is_none_or(|began_at| began_at < asked_at) {
            let (began_at, touch) = (Instant::now(), Sql::new("UPDATE schedule SET basis = basis"));
            self.pool.write(touch).await?;
            *answered = Some(began_at);
        }
        Ok(())
    }

    /// A backend that waits for the standby does not notice that its node has hung up, so each write would leave
    /// one behind, until Postgres had no connections left. These checks share a row, so only one of them stays.
    async fn check_standby_after_silence(&self) -> Result<(), StoreError> {
        let epoch = self.pool.epoch();
        if self.replicated_epoch.load(Ordering::Relaxed) < epoch {
            self.await_standby().await.map_err(StoreError::before_sending)?;
            self.replicated_epoch.fetch_max(epoch, Ordering::Relaxed);
        }
        Ok(())
    }

    pub async fn close(&self) {
        let _ = timeout(CLOSE_TIMEOUT, self.pool.close()).await;
    }
}

/// A session outside the pool, opened when it is first needed and again after any failure.
#[derive(Default)]
pub(super) struct DedicatedSession(Option<Session>);

impl DedicatedSession {
    pub async fn append(&mut self, pool: &Pool, batch: Vec<Arc<Append>>) -> Result<Appended, StoreError> {
        self.run(pool, Access::Write, |session| Box::pin(append::append(session, batch))).await
    }

    pub async fn read(&mut self, pool: &Pool, sql: Sql) -> Result<Vec<Row>, StoreError> {
        self.run(pool, Access::Read, |session| Box::pin(session.read(sql))).await
    }

    async fn run<T>(
        &mut self,
        pool: &Pool,
        access: Access,
        work: impl FnOnce(&mut Session) -> Work<'_, T>,
    ) -> Result<T, StoreError> {
        let session = match self.0.take().filter(|session| pool.is_usable(session, access)) {
            Some(session) => session,
            None => {
                let session = pool.open().await?;
                let lifted = pool.run_on(session, |session| Box::pin(session.lift_statement_timeout())).await;
                lifted.map_err(StoreError::unreachable)?.0
            }
        };
        let (session, result) = pool.run_on(session, work).await?;
        self.0 = Some(session);
        Ok(result)
    }
}
