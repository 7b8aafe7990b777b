use std::fmt::Display;

use rusqlite::{ErrorCode, ffi::SQLITE_IOERR_WRITE};
use sqlx::{
    error::ErrorKind,
    postgres::{PgDatabaseError, PgSeverity},
};
use tokio::task::JoinError;

/// Why the store could not answer. Losing a version check is not an error: see [`crate::Ledger::commit`].
#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    /// Nothing was sent.
    #[error("the database cannot be reached: {0}")]
    Unreachable(String),
    /// A write may or may not have been committed.
    #[error("the database did not answer: {0}")]
    Interrupted(String),
    /// Nothing was written, and nothing will be for now: the database is read-only, or its disk is full.
    #[error("the database takes no writes: {0}")]
    Unwritable(String),
    /// The database rejected the data, and would again.
    #[error("the database refused a statement: {0}")]
    Refused(String),
    #[error("stored data is damaged or was altered: {0}")]
    Damaged(String),
    #[error(
        "the ledger was rewound, as by a restore, so its tokens may be spent; run `token-ledger recover`"
    )]
    Rewound,
    #[error("this master key is not the one that the ledger was made with")]
    WrongMasterKey,
    #[error("{0}")]
    Setup(String),
}

impl StoreError {
    pub(crate) fn unreachable(cause: impl Display) -> Self {
        Self::Unreachable(cause.to_string())
    }

    /// For the failure of a step that comes before a write, which was therefore never sent.
    pub(crate) fn before_sending(self) -> Self {
        if let Self::Interrupted(cause) = self { Self::Unreachable(cause) } else { self }
    }
}

impl From<JoinError> for StoreError {
    fn from(error: JoinError) -> Self {
        Self::Interrupted(error.to_string())
    }
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        let text = error.to_string();
        match error {
            sqlx::Error::Database(cause) if cause.kind() != ErrorKind::Other || is_bad_data(&*cause) => {
                Self::Refused(text)
            }
            sqlx::Error::Database(cause) if is_unwritable(&*cause) => Self::Unwritable(text),
            sqlx::Error::Encode(_) => Self::Refused(text),
            sqlx::Error::ColumnDecode { .. } | sqlx::Error::Decode(_) => Self::Damaged(text),
            _ => Self::Interrupted(text),
        }
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::ConstraintViolation | ErrorCode::TooBig) => Self::Refused(error.to_string()),
            Some(ErrorCode::DiskFull | ErrorCode::ReadOnly) => Self::Unwritable(error.to_string()),
            // A quota gives this. The log then lacks the commit's last page, which a failed sync would not prove.
            _ if error.sqlite_error().is_some_and(|error| error.extended_code == SQLITE_IOERR_WRITE) => {
                Self::Unwritable(error.to_string())
            }
            None if error == rusqlite::Error::QueryReturnedNoRows => {
                Self::Damaged("a row is missing".to_owned())
            }
            _ => Self::Interrupted(error.to_string()),
        }
    }
}

/// SQLSTATE classes 22 (data exception) and 54 (a size limit).
fn is_bad_data(error: &dyn sqlx::error::DatabaseError) -> bool {
    error.code().is_some_and(|code| code.len() == 5 && (code.starts_with("22") || code.starts_with("54")))
}

/// SQLSTATEs 25006 (read-only) and 53100 (disk full). With no room for its log Postgres panics instead, and may
/// have committed.
fn is_unwritable(error: &dyn sqlx::error::DatabaseError) -> bool {
    error.try_downcast_ref::<PgDatabaseError>().is_some_and(|error| {
        error.severity() == PgSeverity::Error && matches!(error.code(), "25006" | "53100")
    })
}
