//! What both databases share in migrating: the steps, and the errors.

use std::{borrow::Cow, fmt::Display};

use sqlx::{
    SqlSafeStr,
    migrate::{Migration, MigrationType},
};

use crate::StoreError;

pub(super) fn steps(dialect: fn(&migrations::Step) -> &'static str) -> impl Iterator<Item = Migration> {
    migrations::STEPS.iter().map(move |step| {
        let sql = dialect(step).into_sql_str();
        Migration::new(step.version, Cow::Borrowed(step.name), MigrationType::Simple, sql, false)
    })
}

pub(super) fn cannot_migrate(error: impl Display) -> StoreError {
    StoreError::Setup(format!("cannot migrate the database: {error}"))
}

pub(crate) fn too_new() -> StoreError {
    StoreError::Setup(
        "this ledger was written by a newer token-ledger; run that release or a later one".to_owned(),
    )
}
