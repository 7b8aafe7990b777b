//! The way to the database, and the writes that wait for a cursor's commit.

use ledger::{Database, Ledger, Sql, StoreError, Value};

#[expect(clippy::disallowed_methods, reason = "this module owns the projections' tables")]
pub(super) fn database(ledger: &Ledger) -> &Database {
    ledger.database()
}

/// Fails if the database takes no writes now.
pub(crate) async fn try_writing(ledger: &Ledger) -> Result<(), StoreError> {
    database(ledger).try_writing().await
}

/// A projection's output, to be committed together with its cursor.
#[derive(Default)]
#[must_use]
pub(crate) struct Writes(pub(super) Vec<Sql>);

impl Writes {
    /// As few statements `head VALUES … tail` as hold these rows.
    pub(super) fn of_rows<const N: usize>(
        head: &'static str,
        rows: impl IntoIterator<Item = [Value; N]>,
        tail: &'static str,
    ) -> Self {
        let (mut rows, mut statements) = (rows.into_iter().peekable(), Vec::new());
        while rows.peek().is_some() {
            statements.push(Sql::new(head).values(rows.by_ref().take(Sql::FULL_ROWS)).push(tail));
        }
        Self(statements)
    }

    pub fn and(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
