//! What a provider's reply means. No I/O and no clock.
//!
//! Two mistakes cost a user's grant: dropping a rotated token, and calling a spent token unspent. So tokens
//! are looked for first, whatever else the reply says, and what no rule matches is unknown unless it is
//! plainly the OAuth server's own refusal.

mod account;
mod dialect;
mod document;
#[cfg(test)]
mod fuzz;
mod json;
mod metadata;
mod page;
mod probe;
mod raw;
mod rule;
mod rule_table;
#[cfg(test)]
mod tests;
mod token_status;
mod tokens;

pub use self::{
    account::{AccountFields, AccountSource},
    dialect::{Dialect, answer_for},
    metadata::scopes_in,
    raw::Reply,
    rule::Rule,
    rule_table::read_rules,
    tokens::is_token_field,
};
