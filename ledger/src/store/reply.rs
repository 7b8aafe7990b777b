//! A row of a reply, read the same way whichever database gave it.

use std::str::FromStr;

use sqlx::{Column, Decode, Postgres, Row as _, Sqlite, Type, postgres::PgRow, sqlite::SqliteRow};
use uuid::Uuid;

use crate::StoreError;

pub enum Row {
    Postgres(PgRow),
    /// With its `bytea` columns decoded, since there is nothing to borrow in their hexadecimal.
    PostgresText(PgRow, Vec<Option<Vec<u8>>>),
    Sqlite(SqliteRow),
}

/// What a column can be read as.
pub trait Field<'r>: Decode<'r, Postgres> + Type<Postgres> + Decode<'r, Sqlite> + Type<Sqlite> {
    fn borrow_from(_bytes: &'r [u8]) -> Option<Self> {
        None
    }
}

impl Field<'_> for bool {}
impl Field<'_> for i64 {}
impl Field<'_> for String {}
impl Field<'_> for Uuid {}
impl Field<'_> for Vec<u8> {}
impl<'r> Field<'r> for &'r str {}

impl<'r> Field<'r> for &'r [u8] {
    fn borrow_from(bytes: &'r [u8]) -> Option<Self> {
        Some(bytes)
    }
}

impl<'r, T: Field<'r>> Field<'r> for Option<T> {
    fn borrow_from(bytes: &'r [u8]) -> Option<Self> {
        T::borrow_from(bytes).map(Some)
    }
}

impl Row {
    pub(super) fn from_text(row: PgRow) -> Result<Self, StoreError> {
        let bytes = row.columns().iter().map(|column| {
            let is_bytes = <[u8] as Type<Postgres>>::compatible(column.type_info());
            if is_bytes { row.try_get(column.ordinal()) } else { Ok(None) }
        });
        let bytes = bytes.collect::<Result<_, _>>()?;
        Ok(Self::PostgresText(row, bytes))
    }

    pub fn get<'r, T: Field<'r>>(&'r self, column: usize) -> Result<T, StoreError> {
        Ok(match self {
            Self::Postgres(row) => row.try_get(column)?,
            Self::PostgresText(row, bytes) => {
                let borrowed = bytes.get(column).and_then(Option::as_deref).and_then(T::borrow_from);
                borrowed.map_or_else(|| row.try_get(column), Ok)?
            }
            Self::Sqlite(row) => row.try_get(column)?,
        })
    }

    pub fn parse<T: FromStr>(&self, column: usize) -> Result<T, StoreError> {
        parsed(self.get(column)?, column)
    }

    pub fn parse_optional<T: FromStr>(&self, column: usize) -> Result<Option<T>, StoreError> {
        self.get::<Option<&str>>(column)?.map(|text| parsed(text, column)).transpose()
    }
}

fn parsed<T: FromStr>(text: &str, column: usize) -> Result<T, StoreError> {
    text.parse()
        .map_err(|_| StoreError::Damaged(format!("column {column} is no {}", std::any::type_name::<T>())))
}
