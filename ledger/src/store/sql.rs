//! Statements that work on both databases, so that each query is written once.

use uuid::Uuid;

/// A parameter. A null keeps its type, which Postgres needs.
#[derive(Clone, Debug)]
pub enum Value {
    Integer(Option<i64>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
    Id(Option<Uuid>),
}

macro_rules! value_from {
    ($($source:ty => $variant:ident,)+) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Some(value).into()
            }
        }

        impl From<Option<$source>> for Value {
            fn from(value: Option<$source>) -> Self {
                Self::$variant(value.map(Into::into))
            }
        }
    )+};
}

value_from! {
    i64 => Integer,
    &str => Text,
    String => Text,
    Vec<u8> => Bytes,
    &[u8] => Bytes,
    [u8; 16] => Bytes,
    Uuid => Id,
}

/// A statement with `?` for each parameter. Its text can only come from literals, so data stays data.
#[derive(Clone, Debug)]
pub struct Sql {
    pub(super) text: String,
    pub(super) values: Vec<Value>,
    /// False where the text varies with the number of rows, which would crowd out statements worth keeping.
    pub(super) is_reused: bool,
}

impl Sql {
    /// How many rows a bulk statement takes, well within both databases' limits on parameters. One of just this
    /// size comes again and again, so it stays prepared.
    pub const FULL_ROWS: usize = 500;

    pub fn new(text: &'static str) -> Self {
        Self { text: text.to_owned(), values: Vec::new(), is_reused: true }
    }

    pub fn push(mut self, text: &'static str) -> Self {
        self.text.extend([" ", text]);
        self
    }

    pub fn bind(mut self, value: impl Into<Value>) -> Self {
        self.values.push(value.into());
        self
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
