//! A statement in the two forms that Postgres is sent: with bound parameters, or with its values inlined.
//!
//! The second is for poolers. sqlx prepares a statement in one round trip and runs it in another, and PgBouncer
//! before 1.24 may by default give each to a different session. A transaction around the two would keep them
//! together, but a node that paused before its commit would then hold the lock on `head`.

use std::fmt::Write;

use sqlx::{AssertSqlSafe, Postgres, postgres::PgArguments, query::Query};

use crate::store::sql::{Sql, Value};

pub(super) fn bound<'q>(sql: Sql) -> Query<'q, Postgres, PgArguments> {
    let text = fill(&sql.text, (1..).map(|number| format!("${number}")));
    let query = sqlx::query(AssertSqlSafe(text)).persistent(sql.is_reused);
    sql.values.into_iter().fold(query, |query, value| match value {
        Value::Integer(value) => query.bind(value),
        Value::Text(value) => query.bind(value),
        Value::Bytes(value) => query.bind(value),
        Value::Id(value) => query.bind(value),
    })
}

pub(super) fn inlined(sql: &Sql) -> String {
    fill(&sql.text, sql.values.iter().map(literal))
}

/// An empty array has no type of its own, so it fits only where a type is expected.
pub(super) fn inlined_array(values: impl Iterator<Item = Value>) -> String {
    let elements: Vec<_> = values.map(|value| literal(&value)).collect();
    if elements.is_empty() { "'{}'".to_owned() } else { format!("ARRAY[{}]", elements.join(",")) }
}

/// Puts an argument in the place of each `?`.
fn fill(text: &str, arguments: impl Iterator<Item = String>) -> String {
    let mut parts = text.split('?');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.zip(arguments).fold(first, |text, (part, argument)| text + &argument + part)
}

fn literal(value: &Value) -> String {
    let (text, sql_type) = match value {
        Value::Integer(number) => (number.map(|number| number.to_string()), "bigint"),
        Value::Id(id) => (id.map(String::from), "uuid"),
        Value::Text(text) => (text.as_deref().map(escaped), "text"),
        Value::Bytes(bytes) => (bytes.as_deref().map(hex), "bytea"),
    };
    match text {
        // `E'…'` reads the same whatever `standard_conforming_strings` says.
        Some(text) => format!("(E'{text}'::{sql_type})"),
        None => format!("(NULL::{sql_type})"),
    }
}

/// A raw NUL would end the statement early. Postgres refuses an escaped one, as it does in a parameter.
fn escaped(text: &str) -> String {
    text.replace('\\', r"\\").replace('\'', "''").replace('\0', r"\000")
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(r"\\x".to_owned(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}
