//! A provider that calls every grant dead may be wrong, so its verdicts wait for a second one (G8).

use std::time::Duration;

use ledger::{ConnectionId, ProviderHealth, Timestamp};

use super::sender::{Demand, Sender};
use crate::decide::SUSPICION_LASTS;

const VERDICTS_TO_SUSPECT: usize = 10;
/// Between two refreshes that no caller waits for, while the provider is suspect.
const BACKGROUND_SPACING: Duration = Duration::from_secs(2);
/// If every connection has had a verdict, only one of them can show that the provider is well again. It is tried
/// after this long with no answer at all, doubling each time; or after the longest, if no caller is asking.
const FIRST_SILENCE: Duration = Duration::from_secs(10);
const LONGEST_SILENCE: Duration = Duration::from_mins(5);

/// What it means if the provider calls this attempt's grant dead.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Finality {
    /// That depends on the verdicts before it.
    #[default]
    Open,
    Final,
    Provisional,
}

#[derive(Debug, Default)]
pub struct Suspicion {
    /// On connections that had worked, since the last success, each with the time of its send.
    verdicts: Vec<(ConnectionId, Timestamp)>,
    episode: Option<Episode>,
    /// When the success that ended the last episode was sent.
    ended_at: Timestamp,
    /// When the newest success was sent.
    proven_at: Timestamp,
    worked_at: Timestamp,
    /// When a verdict last came, or a token left to get one.
    heard_at: Timestamp,
    trials: u32,
    background_at: Timestamp,
}

#[derive(Clone, Copy, Debug)]
struct Episode {
    /// When the first of its verdicts was asked for.
    since: Timestamp,
    began_at: Timestamp,
}

impl Suspicion {
    /// When the verdicts began, if the provider is suspect.
    pub fn since(&self, now: Timestamp) -> Option<Timestamp> {
        self.episode.filter(|episode| now < episode.began_at + SUSPICION_LASTS).map(|episode| episode.since)
    }

    /// Verdicts count from the last success. None do while the provider is suspect already.
    pub fn counts_since(&self, now: Timestamp) -> Option<Timestamp> {
        self.since(now).is_none().then_some(self.worked_at)
    }

    /// Whether this verdict is provisional. If not, it counts towards the next being so.
    pub fn judge(&mut self, sender: &Sender, finality: Finality, sent_at: Timestamp, now: Timestamp) -> bool {
        self.heard_at = now;
        let is_provisional = match finality {
            _ if sender.is_in_doubt => false,
            Finality::Open => self.since(now).is_some() || sent_at < self.ended_at,
            Finality::Final => false,
            Finality::Provisional => true,
        };
        if finality == Finality::Open && !is_provisional && !sender.is_in_doubt {
            self.count(sender, sent_at, now);
        }
        is_provisional
    }

    pub fn count(&mut self, sender: &Sender, sent_at: Timestamp, now: Timestamp) {
        let is_counted = self.verdicts.iter().any(|(connection, _)| *connection == sender.connection);
        if sender.has_worked && !is_counted && self.proven_at <= sent_at && self.since(now).is_none() {
            self.verdicts.push((sender.connection, sent_at));
        }
        if self.verdicts.len() >= VERDICTS_TO_SUSPECT {
            let since = self.verdicts.drain(..).map(|(_, sent_at)| sent_at).fold(now, Timestamp::min);
            self.episode = Some(Episode { since, began_at: now });
        }
    }

    pub fn worked(&mut self, sent_at: Timestamp, now: Timestamp) {
        self.proven_at = self.proven_at.max(sent_at);
        self.verdicts.retain(|(_, asked_at)| sent_at < *asked_at);
        if self.episode.take_if(|episode| episode.since <= sent_at).is_some() {
            self.ended_at = sent_at;
        }
        if self.episode.is_none() {
            (self.worked_at, self.trials) = (now, 0);
        }
    }

    pub fn merge(&mut self, recorded: &ProviderHealth, now: Timestamp) {
        match recorded.suspected_at {
            Some(at) if self.worked_at < at && self.since(now).is_none() => {
                self.episode = Some(Episode { since: at, began_at: at });
            }
            None if recorded.down.is_none()
                && self.worked_at < recorded.since
                && self.episode.is_none_or(|episode| episode.began_at < recorded.since) =>
            {
                self.worked(recorded.since, recorded.since)
            }
            _ => {}
        }
    }

    /// Whether a token whose verdict was provisional may be tried now, and what another would then mean. If it
    /// may not, the error says when to ask again.
    pub fn retry(
        &mut self,
        verdict_at: Timestamp,
        demand: Demand,
        now: Timestamp,
    ) -> Result<Finality, Timestamp> {
        if self.since(now).is_none() && verdict_at <= self.proven_at {
            return Ok(Finality::Final);
        }
        let silence = match demand {
            Demand::Caller { .. } => FIRST_SILENCE * (1 << self.trials.min(10)),
            Demand::Background => LONGEST_SILENCE,
        };
        if now < self.heard_at.max(verdict_at) + silence.min(LONGEST_SILENCE) {
            return Err(now + BACKGROUND_SPACING);
        }
        (self.heard_at, self.trials) = (now, self.trials + 1);
        Ok(Finality::Provisional)
    }

    /// Whether a refresh that no caller waits for may go now. If it may not, the error says when to ask again.
    pub fn pace(&mut self, now: Timestamp) -> Result<(), Timestamp> {
        if self.since(now).is_some() {
            if now < self.background_at {
                return Err(now + BACKGROUND_SPACING);
            }
            self.background_at = now + BACKGROUND_SPACING;
        }
        Ok(())
    }
}

pub fn is_recorded(recorded: &ProviderHealth, now: Timestamp) -> bool {
    recorded.suspected_at.is_some_and(|at| now < at + SUSPICION_LASTS)
}
