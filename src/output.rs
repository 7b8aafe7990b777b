//! Tables for people, JSON for scripts.

use std::io::{self, Write};

use anyhow::Result;
use clap::Args;
use comfy_table::{Table, presets};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::Value;

#[derive(Args, Clone, Copy, Default)]
pub struct Output {
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

impl Output {
    /// A table with a column for each of these fields.
    pub fn list(self, items: &[Value], fields: &[&str]) -> Result<()> {
        if self.json {
            return line(serde_json::to_string_pretty(items)?);
        }
        let headings = fields.iter().map(|field| field.to_uppercase().replace('_', " "));
        let rows = items.iter().map(|item| fields.iter().map(move |field| text(&item[field])));
        line(plain_table().set_header(headings).add_rows(rows.map(Vec::from_iter)).trim_fmt())
    }

    /// One item, a field on each line.
    pub fn details(self, item: &Value) -> Result<()> {
        if self.json {
            return line(serde_json::to_string_pretty(item)?);
        }
        let fields = item.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        line(
            plain_table()
                .add_rows(fields.map(|(field, value)| [field.replace('_', " "), text(value)]))
                .trim_fmt(),
        )
    }
}

/// A bar on standard error, shown only if that is a terminal.
pub fn progress(task: &'static str, total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} {wide_bar} {human_pos}/{human_len}, {eta} left");
    let bar = ProgressBar::new(total).with_prefix(task).with_finish(ProgressFinish::AndClear);
    bar.with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

/// Unlike `println!`, this does not panic when the reader has gone.
pub fn line(text: impl std::fmt::Display) -> Result<()> {
    Ok(writeln!(io::stdout(), "{text}")?)
}

/// A value as people read it. Control characters are replaced, so that stored text cannot drive a terminal.
pub fn text(value: &Value) -> String {
    match value {
        Value::Null => "-".to_owned(),
        Value::String(text) => text.replace(char::is_control, " "),
        Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(" "),
        Value::Object(fields) => {
            let fields = fields.iter().filter(|(_, value)| !value.is_null());
            fields.map(|(field, value)| format!("{field}={}", text(value))).collect::<Vec<_>>().join(" ")
        }
        other => other.to_string(),
    }
}

fn plain_table() -> Table {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table
}
