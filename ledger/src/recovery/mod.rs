//! Going on after a restore, a copy or a damaged row.

pub(crate) mod damage;
pub(crate) mod identity;
pub(crate) mod rewind;
