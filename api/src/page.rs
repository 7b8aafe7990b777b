use std::{fmt::Display, str::FromStr};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::problem::{Problem, invalid};

#[derive(Serialize, ToSchema)]
pub(crate) struct Page<T> {
    pub items: Vec<T>,
    /// Pass it as `cursor` for the next page. Null on the last.
    pub next: Option<String>,
}

/// How many items a page has at most: 1 to 1000, and 100 unless given.
#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(try_from = "u32")]
pub(crate) struct Limit(u32);

impl Limit {
    pub const MAX: Self = Self(1000);

    /// Reading one more than is shown tells whether there is a next page.
    pub fn and_one_more(self) -> u32 {
        self.0 + 1
    }

    pub fn page<T, C: Display>(self, mut items: Vec<T>, cursor_of: impl FnOnce(&T) -> C) -> Page<T> {
        let has_more = items.len() > self.0 as usize;
        items.truncate(self.0 as usize);
        Page { next: items.last().filter(|_| has_more).map(|last| cursor_of(last).to_string()), items }
    }
}

impl Default for Limit {
    fn default() -> Self {
        Self(100)
    }
}

impl TryFrom<u32> for Limit {
    type Error = &'static str;

    fn try_from(limit: u32) -> Result<Self, Self::Error> {
        if (1..=Self::MAX.0).contains(&limit) { Ok(Self(limit)) } else { Err("must be from 1 to 1000") }
    }
}

impl<T> Page<T> {
    /// The cursor stays, so a page can end up short or empty and yet have a next.
    pub fn filter(mut self, keep: impl FnMut(&T) -> bool) -> Self {
        self.items.retain(keep);
        self
    }

    pub fn map<U>(self, show: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(show).collect(), next: self.next }
    }
}

pub(crate) fn cursor<C: FromStr>(text: Option<&str>) -> Result<Option<C>, Problem> {
    text.map(str::parse)
        .transpose()
        .map_err(|_| invalid("cursor: pass the `next` of the page before, unchanged"))
}
