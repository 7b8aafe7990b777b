//! A row of a result, read the same way whichever database gave it.

use std::str::FromStr;

use rusqlite::types::ValueRef;
use sqlx::{Column, Decode, Postgres, Row as _, Type, ValueRef as _, postgres::PgRow};
use uuid::Uuid;

use super::cells::Cells;
use crate::{
    ConnectionId, Fingerprint, Generation, Name, Owner, Position, ProviderName, Status, StoreError, Tenant,
    Timestamp, Version,
};

pub enum Row {
    Postgres(PgRow),
    /// A row in text format, with its `bytea` columns decoded from hex so that they can be borrowed.
    PostgresText(PgRow, Vec<Option<Vec<u8>>>),
    Sqlite(Cells),
}

/// What a column can be read as. A tuple or a struct takes several columns in a row.
pub trait Field<'r>: Sized {
    fn read(row: &'r Row, column: usize) -> Result<Self, StoreError>;
}

macro_rules! fields {
    (|$row:ident, $column:ident| $($($field:ty),+ => $read:expr;)+) => {$($(
        impl<'r> Field<'r> for $field {
            fn read($row: &'r Row, $column: usize) -> Result<Self, StoreError> {
                $read
            }
        }
    )+)+};
}

fields! { |row, column|
    bool => row.decode(column, |value| Some(value.as_i64().ok()? != 0));
    i64 => row.decode(column, |value| value.as_i64().ok());
    &'r str => row.decode(column, |value| value.as_str().ok());
    &'r [u8] => row.decode(column, |value| value.as_blob().ok());
    String => row.get(column).map(str::to_owned);
    Vec<u8> => row.get(column).map(<[u8]>::to_vec);
    Uuid => row.decode(column, |value| Uuid::from_slice(value.as_blob().ok()?).ok());
    [u8; 16] => row.get::<&[u8]>(column)?.try_into().map_err(|_| wrong_type::<Self>(column));
    Position, Version, Generation, Fingerprint => row.get(column).map(Self);
    Timestamp => row.get(column).map(Self::from_ms);
    ConnectionId => row.get::<Uuid>(column).map(Self::from);
    Tenant, Name, ProviderName, Owner, Status => row.parse(column);
}

impl<'r, T: Field<'r>> Field<'r> for Option<T> {
    fn read(row: &'r Row, column: usize) -> Result<Self, StoreError> {
        let is_null = match row {
            Row::Sqlite(cells) => cells.get(column) == Some(ValueRef::Null),
            Row::Postgres(row) | Row::PostgresText(row, _) => row.try_get_raw(column)?.is_null(),
        };
        if is_null { Ok(None) } else { row.get(column).map(Some) }
    }
}

/// Each member of a tuple takes one column.
macro_rules! tuples {
    ($(($($member:ident $offset:literal),+))+) => {$(
        impl<'r, $($member: Field<'r>),+> Field<'r> for ($($member),+) {
            fn read(row: &'r Row, column: usize) -> Result<Self, StoreError> {
                Ok(($(row.get::<$member>(column + $offset)?),+))
            }
        }
    )+};
}

tuples! { (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) }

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
        T::read(self, column)
    }

    pub fn parse<T: FromStr>(&self, column: usize) -> Result<T, StoreError> {
        self.get::<&str>(column)?.parse().map_err(|_| wrong_type::<T>(column))
    }

    pub fn parse_optional<T: FromStr>(&self, column: usize) -> Result<Option<T>, StoreError> {
        self.get::<Option<&str>>(column)?.map(|_| self.parse(column)).transpose()
    }

    fn decode<'r, T: Decode<'r, Postgres> + Type<Postgres>>(
        &'r self,
        column: usize,
        from_sqlite: impl FnOnce(ValueRef<'r>) -> Option<T>,
    ) -> Result<T, StoreError> {
        let value = match self {
            Self::Sqlite(cells) => cells.get(column),
            Self::PostgresText(_, bytes) if let Some(Some(bytes)) = bytes.get(column) => {
                Some(ValueRef::Blob(bytes))
            }
            Self::Postgres(row) | Self::PostgresText(row, _) => return Ok(row.try_get(column)?),
        };
        value.and_then(from_sqlite).ok_or_else(|| wrong_type::<T>(column))
    }
}

fn wrong_type<T>(column: usize) -> StoreError {
    StoreError::Damaged(format!("column {column} is no {}", std::any::type_name::<T>()))
}
