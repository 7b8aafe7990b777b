//! A ledger for simulations: the shipping schema and SQL in memory, on virtual time, with keys that never vary.

use std::{pin::Pin, sync::Arc};

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::time::Instant;

pub use crate::store::memory::{Access, Link, Statement};
use crate::{
    Aggregate, Database, Keyring, MasterKey, Position, Record, Recorded, Sql, StoreError, Timestamp,
    crypto::sealed_row::SealedRow,
    queries::events::recorded,
    store::{Clock, Row, memory::Memory, sqlite},
};

/// Making one is slow, so a simulation resets it between runs.
pub struct SimulatedStore {
    connection: Arc<Mutex<Connection>>,
    origin: Mutex<Instant>,
    pub master: MasterKey,
    pub keyring: Keyring,
}

/// A link on which nothing goes wrong.
pub struct Direct;

impl Link for Direct {
    fn carry(
        &self,
        _: Access,
        statement: Statement,
    ) -> Pin<Box<dyn Future<Output = Result<(), StoreError>> + Send>> {
        statement();
        Box::pin(std::future::ready(Ok(())))
    }
}

impl SimulatedStore {
    pub async fn new() -> Result<Self, StoreError> {
        let connection = Connection::open_in_memory()?;
        connection.set_prepared_statement_cache_capacity(64);
        migrations::STEPS.iter().try_for_each(|step| connection.execute_batch(step.sqlite))?;
        let (connection, origin, master) =
            (Arc::new(Mutex::new(connection)), Instant::now(), MasterKey::generate());
        let database =
            Database::in_memory(Memory { connection: connection.clone(), link: Arc::new(Direct), origin });
        Keyring::create(&database, &master, |id| [id as u8; 32]).await?;
        let keyring = Keyring::open(&database, &master).await?;
        connection.lock().execute_batch("BEGIN")?;
        Ok(Self { connection, origin: origin.into(), master, keyring })
    }

    /// Empties the ledger, and sets its clock back.
    pub fn reset(&self) {
        *self.origin.lock() = Instant::now();
        self.execute("ROLLBACK; BEGIN");
    }

    pub fn back_up(&self) {
        self.execute("SAVEPOINT backup");
    }

    pub fn restore(&self) {
        self.execute("ROLLBACK TO backup");
    }

    pub fn connect(&self, link: Arc<dyn Link>) -> Database {
        Database::in_memory(Memory { connection: self.connection.clone(), link, origin: *self.origin.lock() })
    }

    pub fn now(&self) -> Timestamp {
        Clock::Virtual(*self.origin.lock()).now()
    }

    pub fn events_after(&self, position: Position) -> Vec<Recorded> {
        let rows = self.fetch(recorded("position > ? ORDER BY position").bind(position));
        rows.iter().map(|row| row.get(0).expect("the event opens")).collect()
    }

    /// The stored row, whatever any node has cached.
    pub fn record<A: Aggregate>(&self, id: A::Id) -> Option<Record<A>> {
        let sql =
            Sql::new("SELECT").push(SealedRow::COLUMNS).push("FROM streams WHERE id = ?").bind(id.into());
        let open = |row| Record::from_row(&SealedRow::new(row)?, &self.keyring);
        self.fetch(sql).first().map(|row| open(row).expect("the row opens"))
    }

    /// When a sweep will next find a connection.
    pub fn next_due(&self) -> Option<Timestamp> {
        let rows = self.fetch(Sql::new("SELECT min(due_ms), min(put_off_ms) FROM streams"));
        let time = |column| rows[0].get::<Option<i64>>(column).expect("it is a time");
        time(0).into_iter().chain(time(1)).min().map(Timestamp::from_ms)
    }

    fn fetch(&self, sql: Sql) -> Vec<Row> {
        sqlite::run(&self.connection.lock(), &sql).expect("the query is valid")
    }

    fn execute(&self, statement: &str) {
        self.connection.lock().execute_batch(statement).expect("a transaction is open");
    }
}
