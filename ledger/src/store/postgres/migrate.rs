//! Migrating, in one transaction that may take any time.

use std::{sync::Arc, time::Duration};

use sqlx::{Connection, PgConnection, Row as _, migrate::Migrator};
use tokio::time::{sleep, timeout};

use super::pool::Pool;
use crate::{
    StoreError,
    store::{
        migration::{cannot_migrate, steps},
        sql::Sql,
    },
};

/// The server ends the transaction if its node falls silent, since its locks stall the others.
const BEGIN: &str = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '8s';
                     SET LOCAL client_min_messages = warning; SET LOCAL lock_timeout = 0";
/// Nodes that start together take turns. The lock's number is arbitrary.
/// A change that waits for a table, as behind `pg_dump`, would hold up the running nodes' queries behind it.
const LOCK: &str = "SELECT pg_advisory_xact_lock(74207420); SET LOCAL lock_timeout = '2s'";
const BEGIN_TIMEOUT: Duration = Duration::from_secs(16);
const POLL_INTERVAL: Duration = Duration::from_secs(2);

pub(in crate::store) async fn migrate(pool: &Arc<Pool>) -> Result<(), StoreError> {
    let mut connection = pool.open().await?.connection;
    let beginning = async {
        let mut transaction = connection.begin_with(BEGIN).await?;
        let backend = sqlx::raw_sql("SELECT pg_backend_pid()::bigint").fetch_one(&mut *transaction).await?;
        Ok::<_, StoreError>((transaction, backend.try_get(0)?))
    };
    let (mut transaction, backend) = timeout(BEGIN_TIMEOUT, beginning).await.map_err(|_| fell_silent())??;
    let migrating = async {
        run_steps(&mut transaction).await?;
        Ok::<_, StoreError>(transaction.commit().await?)
    };
    tokio::select! {
        migrated = migrating => migrated?,
        () = transaction_ended(pool, backend) => return Err(fell_silent()),
    }
    Ok(connection.close().await?)
}

async fn run_steps(transaction: &mut PgConnection) -> Result<(), StoreError> {
    let mut migrator = Migrator::with_migrations(steps(|step| step.postgres).collect());
    // Its own lock is a session lock, which a connection pooler would break.
    migrator.set_locking(false);
    sqlx::raw_sql(LOCK).execute(&mut *transaction).await?;
    migrator.run_direct(None, transaction, false).await.map_err(cannot_migrate)
}

/// No timeout can tell a long migration from a silent link, but another connection can.
async fn transaction_ended(pool: &Arc<Pool>, backend: i64) {
    // Every open transaction holds a lock, on its own id.
    let locks = Sql::new("SELECT 1 FROM pg_locks WHERE pid = ? LIMIT 1").bind(backend);
    loop {
        sleep(POLL_INTERVAL).await;
        if pool.read(locks.clone()).await.is_ok_and(|rows| rows.is_empty()) {
            // The answer to its commit may be on its way.
            return sleep(POLL_INTERVAL).await;
        }
    }
}

fn fell_silent() -> StoreError {
    cannot_migrate("its connection fell silent; start again")
}
