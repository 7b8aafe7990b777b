//! The grants, the rules of rotation, and the provider's record of what it was sent.

use std::time::Instant;

use crate::behaviour::{Behaviour, Grace, Reuse, Rotation};
use crate::fault::Faults;
use crate::token::{GrantId, Kind, Mint, Token, Tokens};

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
struct Sightings {
    presented: u32,
    surrendered: bool,
}

struct GrantState {
    /// One entry for each refresh token issued. The last is the live one.
    refresh_tokens: Vec<Sightings>,
    access_serial: usize,
    access_issued_at: Instant,
    last_spent: Option<(usize, Instant)>,
    exchanges: u32,
    replays: u32,
    revoked: bool,
    fields: Fields,
}

impl GrantState {
    fn live_serial(&self, kind: Kind) -> usize {
        match kind {
            Kind::Access => self.access_serial,
            Kind::Refresh => self.refresh_tokens.len() - 1,
        }
    }

    fn issue(&mut self, rotation: Rotation) {
        self.access_serial += 1;
        self.access_issued_at = Instant::now();
        if rotation == Rotation::On {
            self.refresh_tokens.push(Sightings::default());
        }
    }
}

#[derive(Default)]
pub(crate) struct Registry {
    pub behaviour: Behaviour,
    pub faults: Faults,
    pub totals: Totals,
    mint: Mint,
    grants: Vec<GrantState>,
}

impl Registry {
    pub fn new(behaviour: Behaviour) -> Self {
        Self { behaviour, ..Self::default() }
    }

    pub fn authorize(&mut self) -> GrantId {
        self.grants.push(GrantState {
            refresh_tokens: vec![Sightings::default()],
            access_serial: 0,
            access_issued_at: Instant::now(),
            last_spent: None,
            exchanges: 0,
            replays: 0,
            revoked: false,
            fields: Fields::new(),
        });
        GrantId(self.grants.len() - 1)
    }

    /// Notes a request's arrival, before any fault or check, and gives its token if that is known.
    pub fn present(&mut self, refresh_token: &str, fields: Fields) -> Option<Token> {
        self.totals.requests += 1;
        let token = self.mint.read(refresh_token).filter(|token| token.kind == Kind::Refresh)?;
        let grant = &mut self.grants[token.grant.0];
        grant.refresh_tokens[token.serial].presented += 1;
        grant.fields = fields;
        Some(token)
    }

    pub fn exchange(&mut self, token: Token) -> Result<Tokens, Refusal> {
        let Behaviour { rotation, reuse, grace, .. } = self.behaviour;
        let grant = &mut self.grants[token.grant.0];
        let spent = token.serial != grant.live_serial(Kind::Refresh);
        grant.replays += u32::from(spent);
        self.totals.replays += u64::from(spent);
        if grant.revoked {
            return Err(Refusal::InvalidGrant);
        }

        let last_spent = grant.last_spent;
        let within =
            |window| last_spent.is_some_and(|(serial, at)| serial == token.serial && at.elapsed() < window);
        match (grace, reuse) {
            _ if !spent => {
                grant.last_spent = Some((token.serial, Instant::now()));
                grant.issue(rotation);
            }
            (Grace::SamePair(window), _) if within(window) => {}
            (Grace::NewPair(window), _) if within(window) => grant.issue(rotation),
            (_, Reuse::Harmless) => grant.issue(rotation),
            (_, Reuse::Refused) => return Err(Refusal::InvalidGrant),
            (_, Reuse::Revokes | Reuse::RevokesAndTells) => {
                self.revoke(token.grant);
                return Err(if reuse == Reuse::Revokes { Refusal::InvalidGrant } else { Refusal::Reused });
            }
        }
        grant.exchanges += 1;
        self.totals.exchanges += 1;
        Ok(self.live_tokens(token.grant))
    }

    pub fn revoke(&mut self, grant: GrantId) {
        let was_revoked = std::mem::replace(&mut self.grants[grant.0].revoked, true);
        self.totals.revoked_grants += u64::from(!was_revoked);
    }

    pub fn surrender(&mut self, token: &str) {
        let Some(token) = self.mint.read(token) else { return };
        if token.kind == Kind::Refresh {
            self.grants[token.grant.0].refresh_tokens[token.serial].surrendered = true;
        }
        self.revoke(token.grant);
    }

    pub fn is_active(&self, token: &str) -> bool {
        self.mint.read(token).is_some_and(|token| {
            let grant = &self.grants[token.grant.0];
            let expired = token.kind == Kind::Access
                && self
                    .behaviour
                    .lifetime
                    .is_some_and(|lifetime| grant.access_issued_at.elapsed() >= lifetime);
            !grant.revoked && !expired && token.serial == grant.live_serial(token.kind)
        })
    }

    pub fn live_token(&self, grant: GrantId, kind: Kind) -> Token {
        Token { kind, grant, serial: self.grants[grant.0].live_serial(kind) }
    }

    pub fn live_tokens(&self, grant: GrantId) -> Tokens {
        let write = |kind| self.mint.write(self.live_token(grant, kind));
        Tokens { access_token: write(Kind::Access), refresh_token: write(Kind::Refresh) }
    }

    pub fn issued_tokens(&self) -> Vec<String> {
        let grants = (0..self.grants.len()).map(GrantId);
        grants
            .flat_map(|grant| [Kind::Access, Kind::Refresh].map(|kind| self.live_token(grant, kind)))
            .flat_map(|live| (0..=live.serial).map(move |serial| self.mint.write(Token { serial, ..live })))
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
