//! SQLite in memory, run on the caller's thread, behind a link that a simulation controls.

use std::{pin::Pin, sync::Arc};

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::time::Instant;

use super::{Append, Appended, Row, Sql, sqlite};
use crate::StoreError;

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
}

pub type Statement = Box<dyn FnOnce() + Send>;

/// The way between one node and its database.
pub trait Link: Send + Sync {
    /// May run the statement at any time, or never. It must have run if the result is `Ok`.
    fn carry(
        &self,
        access: Access,
        statement: Statement,
    ) -> Pin<Box<dyn Future<Output = Result<(), StoreError>> + Send>>;
}

#[derive(Clone)]
pub(crate) struct Memory {
    pub connection: Arc<Mutex<Connection>>,
    pub link: Arc<dyn Link>,
    /// When the database's clock was at its epoch.
    pub origin: Instant,
}

impl Memory {
    pub(super) async fn fetch(&self, sql: Sql) -> Result<Vec<Row>, StoreError> {
        self.run(Access::Read, move |connection| sqlite::run(connection, &sql)).await
    }

    pub(super) async fn write(&self, sql: Sql) -> Result<Vec<Row>, StoreError> {
        self.run(Access::Write, move |connection| sqlite::run(connection, &sql)).await
    }

    pub(super) async fn write_guarded(&self, guard: Sql, statements: Vec<Sql>) -> Result<bool, StoreError> {
        self.run(Access::Write, move |connection| sqlite::run_guarded(connection, &guard, &statements)).await
    }

    pub(super) async fn append(&self, batch: Vec<Arc<Append>>) -> Result<Appended, StoreError> {
        self.run(Access::Write, move |connection| sqlite::append::append(connection, &batch)).await
    }

    async fn run<T: Send + 'static>(
        &self,
        access: Access,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (connection, (reply, mut result)) = (self.connection.clone(), tokio::sync::oneshot::channel());
        // The simulation makes its own faults, so one of SQLite's is a bug.
        let statement = move || drop(reply.send(work(&connection.lock()).expect("the statement is valid")));
        self.link.carry(access, Box::new(statement)).await?;
        Ok(result.try_recv().expect("the link ran the statement"))
    }
}
