//! What a run measured.

use std::{thread, time::Instant};

use anyhow::Result;
use comfy_table::{CellAlignment, Table};
use serde::Serialize;
use serde_json::json;

use crate::{
    figure::{Figure, Target, number},
    options::Options,
};

#[derive(Default)]
pub struct Report {
    pub rows: Vec<Measured>,
}

#[derive(Serialize)]
pub struct Measured {
    pub row: String,
    pub store: String,
    pub figures: Vec<Figure>,
    pub failure: Option<String>,
}

impl Report {
    /// A row that fails is noted, and stops no other.
    pub async fn add(
        &mut self,
        row: &str,
        store: &str,
        measuring: impl Future<Output = Result<Vec<Figure>>>,
    ) {
        eprint!("{row} on {store}: ");
        let started = Instant::now();
        let (figures, failure) = match measuring.await {
            Ok(figures) => (figures, None),
            Err(error) => (Vec::new(), Some(format!("{error:#}"))),
        };
        eprintln!("{} ({:.0?})", failure.as_deref().unwrap_or("done"), started.elapsed());
        self.rows.push(Measured { row: row.into(), store: store.into(), figures, failure });
    }

    pub fn has_failures(&self) -> bool {
        self.rows.iter().any(|row| row.failure.is_some())
    }

    pub fn json(&self, options: &Options) -> Result<String> {
        let document = json!({
            "cores": thread::available_parallelism()?,
            "seconds": options.seconds,
            "callers": options.callers,
            "connections": options.connections,
            "size": options.size,
            "history": options.history,
            "rows": self.rows,
        });
        Ok(format!("{document:#}\n"))
    }

    pub fn table(&self) -> Table {
        let mut table = Table::new();
        table.load_style(comfy_table::presets::ASCII_MARKDOWN);
        table.set_header(["Row", "Store", "Figure", "Measured", "Unit", "Target", "Result"]);
        for Measured { row, store, figures, failure } in &self.rows {
            for Figure { name, value, unit, target, met } in figures {
                let target = match *target {
                    Some(Target::AtLeast(least)) => format!("at least {}", number(least)),
                    Some(Target::Under(limit)) => format!("under {}", number(limit)),
                    None => String::new(),
                };
                let result = met.map_or("", |met| if met { "met" } else { "MISSED" });
                table.add_row([row, store, name, &number(*value), *unit, &target, result]);
            }
            if failure.is_some() {
                table.add_row([row, store, "", "", "", "", "FAILED"]);
            }
        }
        if let Some(values) = table.column_mut(3) {
            values.set_cell_alignment(CellAlignment::Right);
        }
        table
    }
}
