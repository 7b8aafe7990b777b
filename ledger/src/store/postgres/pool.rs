//! A few shared sessions, in which every wait has a limit.
//!
//! sqlx's own pool pings a connection when it comes back, with no limit, so each silent one takes up a slot for good.

use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use sqlx::Connection;
use tokio::{
    sync::{AcquireError, Semaphore},
    time::timeout,
};

use super::session::{Session, Target};
use crate::{
    StoreError,
    store::{row::Row, sql::Sql},
};

const SIZE: u32 = 8;
/// Writes hang while the standby is away, and must leave room for reads.
const MAX_WRITES: usize = 6;
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(3);
/// How long Postgres may take over one statement before its connection counts as lost.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(8);
const PING_AFTER: Duration = Duration::from_millis(200);
const PING_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) type Work<'a, T> = Pin<Box<dyn Future<Output = Result<T, StoreError>> + Send + 'a>>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    Read,
    Write,
}

pub(in crate::store) struct Pool {
    pub(super) target: Target,
    idle: Mutex<Vec<(Session, Instant)>>,
    permits: Arc<Semaphore>,
    write_permits: Arc<Semaphore>,
    /// Goes up when a session falls silent. Those opened before then took the same path, and are not tried.
    epoch: AtomicU64,
}

impl Pool {
    pub(super) fn new(target: Target) -> Arc<Self> {
        Arc::new(Self {
            target,
            idle: Mutex::default(),
            permits: Arc::new(Semaphore::new(SIZE as usize)),
            write_permits: Arc::new(Semaphore::new(MAX_WRITES)),
            epoch: AtomicU64::new(0),
        })
    }

    pub async fn read(self: &Arc<Self>, sql: Sql) -> Result<Vec<Row>, StoreError> {
        self.run(Access::Read, |session| Box::pin(session.read(sql))).await
    }

    pub(super) async fn write(self: &Arc<Self>, sql: Sql) -> Result<Vec<Row>, StoreError> {
        self.run(Access::Write, |session| Box::pin(session.write(sql))).await
    }

    /// Work that has begun runs to its end even if the caller goes away, which keeps its session usable.
    pub(super) async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        access: Access,
        work: impl FnOnce(&mut Session) -> Work<'_, T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let permit = timeout(ACQUIRE_TIMEOUT, self.acquire(access)).await;
        let permit = permit
            .map_err(|_| StoreError::unreachable("all connections are busy"))?
            .map_err(StoreError::unreachable)?;
        let pool = self.clone();
        let done = tokio::spawn(async move {
            let session = match pool.take_idle(access).await {
                Some(session) => session,
                None => pool.open().await?,
            };
            let (session, result) = pool.run_on(session, work).await?;
            pool.idle.lock().push((session, Instant::now()));
            drop(permit);
            Ok(result)
        });
        done.await?
    }

    /// A session that does not count against the size of the pool.
    pub(super) async fn open(&self) -> Result<Session, StoreError> {
        self.target.open(self.epoch()).await
    }

    /// A session that fails is dropped, since its state is not known.
    pub(super) async fn run_on<T>(
        &self,
        mut session: Session,
        work: impl FnOnce(&mut Session) -> Work<'_, T>,
    ) -> Result<(Session, T), StoreError> {
        let Ok(result) = timeout(STATEMENT_TIMEOUT, work(&mut session)).await else {
            self.retire_all_as_old_as(&session);
            return Err(StoreError::Interrupted(format!("no reply in {STATEMENT_TIMEOUT:?}")));
        };
        Ok((session, result?))
    }

    pub(super) fn epoch(&self) -> u64 {
        self.epoch.load(Ordering::Relaxed)
    }

    pub(super) fn is_usable(&self, session: &Session, access: Access) -> bool {
        session.epoch == self.epoch() && (access == Access::Read || !session.is_read_only)
    }

    pub(super) async fn close(&self) {
        let _all = self.permits.acquire_many(SIZE).await;
        self.permits.close();
        let idle = std::mem::take(&mut *self.idle.lock());
        for (session, _) in idle {
            let _ = session.connection.close().await;
        }
    }

    /// Waits for room in the pool, which is given back when the result is dropped.
    async fn acquire(&self, access: Access) -> Result<impl Send + use<>, AcquireError> {
        let write = match access {
            Access::Read => None,
            Access::Write => Some(self.write_permits.clone().acquire_owned().await?),
        };
        Ok((write, self.permits.clone().acquire_owned().await?))
    }

    async fn take_idle(&self, access: Access) -> Option<Session> {
        loop {
            let (mut session, since) = {
                let mut idle = self.idle.lock();
                // A write passes over a read-only session, and leaves it to the reads.
                idle.retain(|(session, _)| self.is_usable(session, Access::Read));
                let newest = idle.iter().rposition(|(session, _)| self.is_usable(session, access))?;
                idle.remove(newest)
            };
            if since.elapsed() < PING_AFTER {
                return Some(session);
            }
            match timeout(PING_TIMEOUT, session.connection.ping()).await {
                Ok(Ok(())) => return Some(session),
                Ok(Err(_closed)) => {}
                Err(_silent) => self.retire_all_as_old_as(&session),
            }
        }
    }

    fn retire_all_as_old_as(&self, silent: &Session) {
        self.epoch.fetch_max(silent.epoch + 1, Ordering::Relaxed);
    }
}
