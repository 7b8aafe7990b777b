//! A few connections, each used on a thread that may block.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::{sync::Semaphore, task::spawn_blocking};

use crate::StoreError;

type Open = fn(&Path) -> rusqlite::Result<Connection>;

pub(super) struct Pool {
    pub path: PathBuf,
    open: Open,
    size: u32,
    idle: Mutex<Vec<Connection>>,
    permits: Arc<Semaphore>,
}

impl Pool {
    pub fn new(path: &Path, size: u32, open: Open) -> Arc<Self> {
        let permits = Arc::new(Semaphore::new(size as usize));
        Arc::new(Self { path: path.to_owned(), open, size, idle: Mutex::default(), permits })
    }

    /// Work that has begun runs to its end, even if the caller goes away.
    pub async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&mut Connection) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (pool, permit) =
            (self.clone(), self.permits.clone().acquire_owned().await.map_err(StoreError::unreachable)?);
        let done = spawn_blocking(move || {
            let idle = pool.idle.lock().pop();
            let mut connection =
                idle.map_or_else(|| (pool.open)(&pool.path), Ok).map_err(StoreError::unreachable)?;
            let result = work(&mut connection);
            pool.idle.lock().push(connection);
            drop(permit);
            result
        });
        done.await?
    }

    pub async fn close(&self) {
        let _all = self.permits.acquire_many(self.size).await;
        self.permits.close();
        let connections = std::mem::take(&mut *self.idle.lock());
        let _ = spawn_blocking(|| drop(connections)).await;
    }
}
