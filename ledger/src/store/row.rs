//! A row of a result, read the same way whichever database gave it.

use std::str::FromStr;

use rusqlite::types::ValueRef;
use serde::de::DeserializeOwned;
use sqlx::{Column, Decode, Postgres, Row as _, Type, postgres::PgRow};
use uuid::Uuid;

use super::cells::Cells;
use crate::StoreError;

pub enum Row {
    Postgres(PgRow),
    /// A row in text format, with its `bytea` columns decoded from hex so that they can be borrowed.
    PostgresText(PgRow, Vec<Option<Vec<u8>>>),
    Sqlite(Cells),
}

/// What a column can be read as.
pub trait Field<'r>: Decode<'r, Postgres> + Type<Postgres> {
    fn from_value(value: ValueRef<'r>) -> Option<Self>;
}

macro_rules! fields {
    ($($field:ty: $value:ident => $read:expr,)+) => {$(
        impl<'r> Field<'r> for $field {
            fn from_value($value: ValueRef<'r>) -> Option<Self> {
                $read
            }
        }
    )+};
}

fields! {
    bool: value => Some(value.as_i64().ok()? != 0),
    i64: value => value.as_i64().ok(),
    &'r str: value => value.as_str().ok(),
    String: value => value.as_str().ok().map(Into::into),
    &'r [u8]: value => value.as_blob().ok(),
    Vec<u8>: value => value.as_blob().ok().map(Into::into),
    Uuid: value => Uuid::from_slice(value.as_blob().ok()?).ok(),
}

impl<'r, T: Field<'r>> Field<'r> for Option<T> {
    fn from_value(value: ValueRef<'r>) -> Option<Self> {
        if value == ValueRef::Null { Some(None) } else { T::from_value(value).map(Some) }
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
        let value = match self {
            Self::Sqlite(cells) => cells.get(column),
            Self::PostgresText(_, bytes) if let Some(Some(bytes)) = bytes.get(column) => {
                Some(ValueRef::Blob(bytes))
            }
            Self::Postgres(row) | Self::PostgresText(row, _) => return Ok(row.try_get(column)?),
        };
        value.and_then(T::from_value).ok_or_else(|| wrong_type::<T>(column))
    }

    pub fn parse<T: FromStr>(&self, column: usize) -> Result<T, StoreError> {
        parsed(self.get(column)?, column)
    }

    /// Gives `None` for a null.
    pub fn json<T: DeserializeOwned>(&self, column: usize) -> Result<Option<T>, StoreError> {
        let text = self.get::<Option<&str>>(column)?;
        text.map(serde_json::from_str).transpose().map_err(|_| wrong_type::<T>(column))
    }

    pub fn parse_optional<T: FromStr>(&self, column: usize) -> Result<Option<T>, StoreError> {
        self.get::<Option<&str>>(column)?.map(|text| parsed(text, column)).transpose()
    }
}

fn parsed<T: FromStr>(text: &str, column: usize) -> Result<T, StoreError> {
    text.parse().map_err(|_| wrong_type::<T>(column))
}

fn wrong_type<T>(column: usize) -> StoreError {
    StoreError::Damaged(format!("column {column} is no {}", std::any::type_name::<T>()))
}
