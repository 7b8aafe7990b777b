//! Refresh decisions, provider contracts and their driver.

mod answer;
mod contract;
pub mod provider;

pub use crate::{answer::*, contract::*};
