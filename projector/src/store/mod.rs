//! The projector's own tables, and all of its SQL. The ledger's tables are read through its typed queries.
//!
//! Two stored names differ from the code's: cursors are in the table `checkpoints`, and an epoch is in a column
//! `edition`. A read of live rows names the epoch by a subquery, since a rebuild may switch it at any time.

pub(crate) mod alerts;
pub(crate) mod counts;
pub(crate) mod cursors;
mod database;
pub(crate) mod incidents;
pub(crate) mod old_epochs;
pub(crate) mod outcomes;
pub(crate) mod view;

pub(crate) use self::{
    cursors::StoredCursor,
    database::{Writes, try_writing},
};
