//! The grants, the rules of rotation, and the provider's record of what it was sent.

use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::behaviour::{Behaviour, Grace, OldAccessToken, RefreshLifetime, Reuse, Rotation};
use crate::fault::Faults;
use crate::token::{GrantId, Kind, Token, TokenCodec, Tokens};

pub(crate) const DEFAULT_ACCOUNT: &str = "user";

pub(crate) type Fields = Vec<(String, String)>;

/// What the provider saw of one grant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// How often each refresh token reached the token endpoint, oldest first. After two clean
    /// rotations it is `[1, 1, 0]`.
    pub presented: Vec<u32>,
    /// The places in `presented` of the tokens that reached the revocation endpoint.
    pub surrendered: Vec<usize>,
    /// Requests that were granted tokens, whether or not the reply got through.
    pub exchanges: u32,
    /// Requests that brought a spent token, whether or not that was forgiven.
    pub replays: u32,
    pub revoked: bool,
    /// The form of the last refresh request, less `grant_type` and `refresh_token`.
    pub fields: Vec<(String, String)>,
}

/// What the provider saw of all grants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// Requests to the token endpoint, whatever came of them.
    pub requests: u64,
    pub exchanges: u64,
    pub replays: u64,
    pub revoked_grants: u64,
}

pub(crate) enum Refusal {
    InvalidGrant,
    Reused,
}

#[derive(Clone, Copy, Default)]
struct TokenUse {
    presented: u32,
    surrendered: bool,
}

struct GrantState {
    account: String,
    /// One entry for each refresh token issued. The last is the live one.
    refresh_tokens: Vec<TokenUse>,
    /// When each access token was issued. The first came with consent.
    access_tokens: Vec<Instant>,
    last_spent: Option<Spent>,
    exchanges: u32,
    replays: u32,
    revoked: bool,
    /// A revoked grant's tokens work until then.
    lingers_until: Option<Instant>,
    fields: Fields,
}

#[derive(Clone, Copy)]
struct Spent {
    serial: usize,
    at: Instant,
    resends: u32,
}

impl GrantState {
    fn live_serial(&self, kind: Kind) -> usize {
        match kind {
            Kind::Access => self.access_tokens.len() - 1,
            Kind::Refresh => self.refresh_tokens.len() - 1,
        }
    }

    fn has_ended(&self) -> bool {
        self.revoked && self.lingers_until.is_none_or(|until| until <= Instant::now())
    }

    fn issue(&mut self, rotation: Rotation) {
        self.access_tokens.push(Instant::now());
        if rotation == Rotation::On {
            self.refresh_tokens.push(TokenUse::default());
        }
    }
}

#[derive(Default)]
pub(crate) struct Registry {
    pub behaviour: Behaviour,
    pub faults: Faults,
    pub totals: Totals,
    codec: TokenCodec,
    delays_drawn: u64,
    grants: Vec<GrantState>,
}

impl Registry {
    pub fn new(behaviour: Behaviour) -> Self {
        Self { behaviour, ..Self::default() }
    }

    pub fn authorize(&mut self, account: &str) -> GrantId {
        self.grants.push(GrantState {
            account: account.into(),
            refresh_tokens: vec![TokenUse::default()],
            access_tokens: vec![Instant::now()],
            last_spent: None,
            exchanges: 0,
            replays: 0,
            revoked: false,
            lingers_until: None,
            fields: Fields::new(),
        });
        GrantId(self.grants.len() - 1)
    }

    /// Notes a request's arrival, before any fault or check, and gives its token if that is known.
    pub fn present(&mut self, refresh_token: &str, fields: Fields) -> Option<Token> {
        self.totals.requests += 1;
        let token = self.codec.read(refresh_token).filter(|token| token.kind == Kind::Refresh)?;
        let grant = &mut self.grants[token.grant.0];
        grant.refresh_tokens[token.serial].presented += 1;
        grant.fields = fields;
        Some(token)
    }

    /// The next token request's delay.
    pub fn delay(&mut self) -> Option<Duration> {
        let range = self.behaviour.latency.clone().filter(|range| !range.is_empty())?;
        self.delays_drawn += 1;
        let seed = self.behaviour.seed.rotate_left(32) ^ self.delays_drawn;
        Some(StdRng::seed_from_u64(seed).random_range(range))
    }

    pub fn exchange(&mut self, token: Token) -> Result<(), Refusal> {
        let Behaviour { rotation, reuse, grace, grace_resends, revocation_lag, .. } = self.behaviour;
        let has_expired = self.has_expired(token);
        let grant = &mut self.grants[token.grant.0];
        let spent = token.serial != grant.live_serial(Kind::Refresh);
        grant.replays += u32::from(spent);
        self.totals.replays += u64::from(spent);
        if grant.has_ended() || has_expired {
            return Err(Refusal::InvalidGrant);
        }

        let resent = grant.last_spent.as_mut().filter(|last| last.serial == token.serial).map(|last| {
            last.resends += 1;
            *last
        });
        let forgivable = resent.filter(|last| grace_resends.is_none_or(|limit| last.resends <= limit));
        let within = |window| forgivable.is_some_and(|last| last.at.elapsed() < window);
        match (grace, reuse) {
            _ if !spent => {
                grant.last_spent = Some(Spent { serial: token.serial, at: Instant::now(), resends: 0 });
                grant.issue(rotation);
            }
            (Grace::SamePair(window), _) if within(window) => {}
            (Grace::NewPair(window), _) if within(window) => grant.issue(rotation),
            (_, Reuse::Harmless) => grant.issue(rotation),
            (_, Reuse::Refused) => return Err(Refusal::InvalidGrant),
            (_, Reuse::Revokes | Reuse::RevokesAndTells) => {
                let lingers_until = grant.lingers_until.or(Some(Instant::now() + revocation_lag));
                self.revoke(token.grant);
                self.grants[token.grant.0].lingers_until = lingers_until;
                return Err(if reuse == Reuse::Revokes { Refusal::InvalidGrant } else { Refusal::Reused });
            }
        }
        grant.exchanges += 1;
        self.totals.exchanges += 1;
        Ok(())
    }

    pub fn revoke(&mut self, grant: GrantId) {
        self.grants[grant.0].lingers_until = None;
        let was_revoked = std::mem::replace(&mut self.grants[grant.0].revoked, true);
        self.totals.revoked_grants += u64::from(!was_revoked);
    }

    pub fn surrender(&mut self, token: &str) {
        let Some(token) = self.codec.read(token) else { return };
        if token.kind == Kind::Refresh {
            self.grants[token.grant.0].refresh_tokens[token.serial].surrendered = true;
        }
        if !self.behaviour.revokes_account || self.grants[token.grant.0].has_ended() {
            return self.revoke(token.grant);
        }
        for grant in (0..self.grants.len()).map(GrantId) {
            if self.account(grant) == self.account(token.grant) {
                self.revoke(grant);
            }
        }
    }

    pub fn account(&self, grant: GrantId) -> &str {
        &self.grants[grant.0].account
    }

    pub fn account_of(&self, token: &str) -> Option<&str> {
        Some(self.account(self.codec.read(token)?.grant))
    }

    /// What kind of token this is, if it works.
    pub fn active_kind(&self, token: &str) -> Option<Kind> {
        let token = self.codec.read(token)?;
        let grant = &self.grants[token.grant.0];
        let outlives_successor =
            token.kind == Kind::Access && self.behaviour.old_access_token == OldAccessToken::Lives;
        let is_current = outlives_successor || token.serial == grant.live_serial(token.kind);
        (is_current && !grant.has_ended() && !self.has_expired(token)).then_some(token.kind)
    }

    fn has_expired(&self, token: Token) -> bool {
        match token.kind {
            Kind::Access => {
                let issued_at = self.grants[token.grant.0].access_tokens[token.serial];
                self.behaviour.lifetime.is_some_and(|lifetime| issued_at.elapsed() >= lifetime)
            }
            Kind::Refresh => self.refresh_time_left(token.grant) == Some(Duration::ZERO),
        }
    }

    pub fn refresh_time_left(&self, grant: GrantId) -> Option<Duration> {
        let issues = &self.grants[grant.0].access_tokens;
        let (lifetime, since) = match self.behaviour.refresh_lifetime? {
            RefreshLifetime::Sliding(lifetime) => (lifetime, issues.last()?),
            RefreshLifetime::Fixed(lifetime) => (lifetime, issues.first()?),
        };
        Some(lifetime.saturating_sub(since.elapsed()))
    }

    pub fn live_token(&self, grant: GrantId, kind: Kind) -> Token {
        Token { kind, grant, serial: self.grants[grant.0].live_serial(kind) }
    }

    pub fn live_tokens(&self, grant: GrantId) -> Tokens {
        let write = |kind| self.codec.write(self.live_token(grant, kind));
        Tokens { access_token: write(Kind::Access), refresh_token: write(Kind::Refresh) }
    }

    pub fn issued_tokens(&self) -> Vec<String> {
        let grants = (0..self.grants.len()).map(GrantId);
        grants
            .flat_map(|grant| [Kind::Access, Kind::Refresh].map(|kind| self.live_token(grant, kind)))
            .flat_map(|live| (0..=live.serial).map(move |serial| self.codec.write(Token { serial, ..live })))
            .collect()
    }

    pub fn record(&self, grant: GrantId) -> Record {
        let grant = &self.grants[grant.0];
        let tokens = &grant.refresh_tokens;
        Record {
            presented: tokens.iter().map(|token| token.presented).collect(),
            surrendered: (0..tokens.len()).filter(|&serial| tokens[serial].surrendered).collect(),
            exchanges: grant.exchanges,
            replays: grant.replays,
            revoked: grant.revoked,
            fields: grant.fields.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_lie_in_their_range_and_follow_their_seed() {
        let range = Duration::from_millis(100)..=Duration::from_millis(800);
        let draw = |seed| {
            let mut registry =
                Registry::new(Behaviour { latency: Some(range.clone()), seed, ..Behaviour::default() });
            [(); 20].map(|()| registry.delay().unwrap())
        };
        assert!(draw(1).iter().all(|delay| range.contains(delay)));
        assert_ne!(draw(1)[0], draw(1)[1]);
        assert_eq!(draw(1), draw(1));
        assert_ne!(draw(1), draw(2));
        assert_eq!(Registry::default().delay(), None);
    }

    #[test]
    fn only_a_sliding_lifetime_starts_again_at_an_exchange() {
        let (lifetime, age) = (Duration::from_secs(3600), Duration::from_secs(60));
        for (kind, is_renewed) in
            [(RefreshLifetime::Sliding(lifetime), true), (RefreshLifetime::Fixed(lifetime), false)]
        {
            let mut registry =
                Registry::new(Behaviour { refresh_lifetime: Some(kind), ..Behaviour::default() });
            let grant = registry.authorize(DEFAULT_ACCOUNT);
            registry.grants[grant.0].access_tokens[0] -= age;

            assert!(registry.exchange(registry.live_token(grant, Kind::Refresh)).is_ok());

            assert_eq!(registry.refresh_time_left(grant).unwrap() > lifetime - age, is_renewed);
        }
    }
}
