//! Who is calling, and what they may see and do (G7).
//!
//! `caller` has the rules, which are pure. `authenticate` finds the [`Caller`] behind a key, and `lookups` reads
//! on a caller's behalf. `clippy.toml` keeps the rest of this crate from reading a tenant's data any other way.

mod authenticate;
mod caller;
mod lookups;

pub(crate) use self::{
    authenticate::{TENANT_HEADER, authenticate, new_key, recheck},
    caller::*,
};
