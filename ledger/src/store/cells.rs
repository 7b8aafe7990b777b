//! Values on their way into and out of SQLite.

use std::ops::Range;

use rusqlite::{
    ToSql,
    types::{ToSqlOutput, ValueRef},
};

use super::sql::Value;

/// A row that outlives its statement. All its text and bytes share one allocation.
pub struct Cells {
    bytes: Vec<u8>,
    cells: Vec<Cell>,
}

enum Cell {
    Plain(ValueRef<'static>),
    Text(Range<usize>),
    Blob(Range<usize>),
}

impl Cells {
    /// `scratch` gathers the bytes, so that the row takes just the room that it needs.
    pub(super) fn copy(row: &rusqlite::Row, scratch: &mut Vec<u8>) -> rusqlite::Result<Self> {
        scratch.clear();
        let mut keep = |bytes: &[u8]| {
            scratch.extend_from_slice(bytes);
            scratch.len() - bytes.len()..scratch.len()
        };
        let columns = row.as_ref().column_count();
        let mut cells = Vec::with_capacity(columns);
        for column in 0..columns {
            cells.push(match row.get_ref(column)? {
                ValueRef::Null => Cell::Plain(ValueRef::Null),
                ValueRef::Integer(number) => Cell::Plain(ValueRef::Integer(number)),
                ValueRef::Real(number) => Cell::Plain(ValueRef::Real(number)),
                ValueRef::Text(bytes) => Cell::Text(keep(bytes)),
                ValueRef::Blob(bytes) => Cell::Blob(keep(bytes)),
            });
        }
        Ok(Self { bytes: scratch.clone(), cells })
    }

    pub(super) fn get(&self, column: usize) -> Option<ValueRef<'_>> {
        Some(match self.cells.get(column)? {
            Cell::Plain(value) => *value,
            Cell::Text(range) => ValueRef::Text(&self.bytes[range.clone()]),
            Cell::Blob(range) => ValueRef::Blob(&self.bytes[range.clone()]),
        })
    }
}

impl ToSql for Value {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        Ok(ToSqlOutput::Borrowed(match self {
            Self::Integer(Some(number)) => ValueRef::Integer(*number),
            Self::Text(Some(text)) => ValueRef::Text(text.as_bytes()),
            Self::Bytes(Some(bytes)) => ValueRef::Blob(bytes),
            Self::Id(Some(id)) => ValueRef::Blob(id.as_bytes()),
            _ => ValueRef::Null,
        }))
    }
}
