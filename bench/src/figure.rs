//! One measured number, and what it should be.

use std::time::Duration;

use serde::Serialize;

#[derive(Serialize)]
pub struct Figure {
    pub name: String,
    pub value: f64,
    pub unit: &'static str,
    pub target: Option<Target>,
    pub met: Option<bool>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    AtLeast(f64),
    Under(f64),
}

impl Figure {
    pub fn new(name: impl Into<String>, value: f64, unit: &'static str) -> Self {
        Self { name: name.into(), value, unit, target: None, met: None }
    }

    pub fn millis(name: impl Into<String>, duration: Duration) -> Self {
        Self::new(name, duration.as_secs_f64() * 1e3, "ms")
    }

    pub fn at_least(self, least: f64) -> Self {
        Self { target: Some(Target::AtLeast(least)), met: Some(self.value >= least), ..self }
    }

    pub fn under(self, limit: f64) -> Self {
        Self { target: Some(Target::Under(limit)), met: Some(self.value < limit), ..self }
    }
}

/// With three significant digits at least, and thousands set apart.
pub fn number(value: f64) -> String {
    let decimals = match value {
        _ if value.fract() == 0.0 => 0,
        ..10.0 => 2,
        ..100.0 => 1,
        _ => 0,
    };
    let mut text = format!("{value:.decimals$}");
    if decimals == 0 {
        for place in (1..text.len().saturating_sub(2)).rev().step_by(3) {
            text.insert(place, ',');
        }
    }
    text
}
