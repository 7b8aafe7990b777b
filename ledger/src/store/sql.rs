//! Statements that work on both databases, so that each query is written once.

use uuid::Uuid;

use crate::{
    ConnectionId, Fingerprint, Generation, IncidentId, KeyId, Name, NodeId, Owner, Position, ProviderName,
    Tenant, Timestamp, Version,
};

/// A parameter. A null keeps its type, which Postgres needs.
#[derive(Clone, Debug)]
pub enum Value {
    Integer(Option<i64>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
    Id(Option<Uuid>),
}

macro_rules! value_from {
    ($($($source:ty),+ => $variant:ident($convert:expr);)+) => {$($(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Some(value).into()
            }
        }

        impl From<Option<$source>> for Value {
            fn from(value: Option<$source>) -> Self {
                Self::$variant(value.map($convert))
            }
        }
    )+)+};
}

value_from! {
    i64, u32, bool => Integer(i64::from);
    &str, String => Text(String::from);
    &Tenant, &Name, &ProviderName, &Owner => Text(|text| text.as_str().to_owned());
    Vec<u8>, &[u8], [u8; 16] => Bytes(Vec::from);
    Fingerprint => Bytes(|fingerprint| fingerprint.0.to_vec());
    Uuid, ConnectionId, IncidentId, KeyId, NodeId => Id(Into::into);
    Generation, Position, Version => Integer(|count| count.0);
    Timestamp => Integer(Timestamp::ms);
}

/// An array of parameters, from values of different types.
#[macro_export]
macro_rules! values {
    ($($value:expr),+ $(,)?) => {
        [$($crate::Value::from($value)),+]
    };
}

/// A statement with `?` for each parameter. Its text can only come from literals, so data stays data.
#[derive(Clone, Debug)]
pub struct Sql {
    pub(super) text: String,
    pub(super) values: Vec<Value>,
    /// False where the text varies with the number of rows, which would crowd out statements worth keeping.
    pub(super) is_reused: bool,
    /// The query can give no row, so it is not sent.
    pub(super) matches_nothing: bool,
}

impl Sql {
    /// How many rows a bulk statement takes, well within both databases' limits on parameters. One of just this
    /// size comes again and again, so it stays prepared.
    pub const FULL_ROWS: usize = 500;

    pub fn new(text: &'static str) -> Self {
        Self { text: text.to_owned(), values: Vec::new(), is_reused: true, matches_nothing: false }
    }

    pub fn push(mut self, text: &'static str) -> Self {
        self.text.extend([" ", text]);
        self
    }

    pub fn bind(mut self, value: impl Into<Value>) -> Self {
        self.values.push(value.into());
        self
    }

    pub fn bind_all(mut self, values: impl IntoIterator<Item = Value>) -> Self {
        self.values.extend(values);
        self
    }

    /// Adds `AND column IN (…)` to a query's outermost `WHERE`. With an empty list, the query gives no rows.
    pub fn and_in(mut self, column: &'static str, list: impl IntoIterator<Item: Into<Value>>) -> Self {
        let mut rows = list.into_iter().map(|value| [value.into()]).peekable();
        self.matches_nothing |= rows.peek().is_none();
        self.push("AND").push(column).push("IN (").values(rows).push(")")
    }

    /// Adds `AND condition`, with its one parameter, if there is a value.
    pub fn and(self, condition: &'static str, value: Option<impl Into<Value>>) -> Self {
        match value {
            Some(value) => self.push("AND").push(condition).bind(value),
            None => self,
        }
    }

    /// Adds `VALUES (?, …), …`. There must be a row.
    pub fn values<const N: usize>(mut self, rows: impl IntoIterator<Item = [Value; N]>) -> Self {
        let placeholders = format!("({})", ["?"; N].join(","));
        let mut count = 0;
        for row in rows {
            self.text.extend([if count == 0 { " VALUES " } else { "," }, &placeholders]);
            self.values.extend(row);
            count += 1;
        }
        self.is_reused &= count <= 4 || count == Self::FULL_ROWS;
        self
    }
}
