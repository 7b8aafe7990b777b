//! Pieces for another crate's statement on its own tables, where that must see the ledger in the same snapshot.

use crate::{Cursor, Sql, values};

impl Sql {
    /// Adds the ledger's newest position, as an expression.
    pub fn head_position(self) -> Self {
        self.push("(SELECT position FROM head)")
    }

    /// Adds the time of the event at `position`, in milliseconds. It is null if there is no such event.
    pub fn event_time(self, position: &'static str) -> Self {
        self.push("(SELECT at_ms FROM events WHERE position =").push(position).push(")")
    }

    /// Adds the condition that the ledger still holds that very event. The default cursor always passes.
    pub fn and_ledger_holds(self, Cursor { position, event_id }: Cursor) -> Self {
        self.push("AND (? = 0 OR EXISTS (SELECT 1 FROM events e WHERE e.position = ? AND e.id = ?))")
            .bind_all(values![position, position, event_id])
    }
}
