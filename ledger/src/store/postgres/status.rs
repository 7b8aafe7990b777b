//! What a Postgres server says of its role and its durability, for `doctor`.

use std::sync::Arc;

use super::{pool::Pool, session::Route};
use crate::{StoreError, store::sql::Sql};

/// Writes turn `synchronous_commit` on for themselves, so its setting is left out.
pub struct PostgresStatus {
    pub is_standby: bool,
    pub fsync: bool,
    pub full_page_writes: bool,
    /// Whether `synchronous_standby_names` lists any.
    pub waits_for_standby: bool,
    pub has_standby: bool,
    /// `None` if no standby is connected, or if this role may not see their state.
    pub has_synchronous_standby: Option<bool>,
    pub may_create_tables: bool,
    pub is_read_only: bool,
    pub version: String,
    /// Whether a connection pooler, such as PgBouncer, stands before the server.
    pub is_pooled: bool,
    /// Whether the link leaves this machine without proof of who is at its other end.
    pub is_link_unverified: bool,
}

impl PostgresStatus {
    pub(in crate::store) async fn read(pool: &Arc<Pool>) -> Result<Self, StoreError> {
        let sql = Sql::new(
            "SELECT pg_is_in_recovery(), current_setting('fsync')::bool, current_setting('full_page_writes')::bool,
                    current_setting('synchronous_standby_names') <> '',
                    EXISTS (SELECT FROM pg_stat_replication),
                    (SELECT bool_or(sync_state IN ('sync', 'quorum')) FROM pg_stat_replication),
                    coalesce(has_schema_privilege(current_schema(), 'CREATE'), false),
                    current_setting('transaction_read_only')::bool, current_setting('server_version')",
        );
        let row = pool.read(sql).await?.pop().ok_or(sqlx::Error::RowNotFound)?;
        Ok(Self {
            is_standby: row.get(0)?,
            fsync: row.get(1)?,
            full_page_writes: row.get(2)?,
            waits_for_standby: row.get(3)?,
            has_standby: row.get(4)?,
            has_synchronous_standby: row.get(5)?,
            may_create_tables: row.get(6)?,
            is_read_only: row.get(7)?,
            version: row.get(8)?,
            is_pooled: pool.target.route == Route::Pooled,
            is_link_unverified: pool.target.options.is_unverified,
        })
    }
}
