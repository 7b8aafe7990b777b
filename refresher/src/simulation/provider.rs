//! A provider that does just what its contract says, but for the faults that it is given, and keeps a record of
//! every token.

use std::{collections::HashMap, ops::Range, sync::Arc, time::Duration};

use ledger::{Fingerprint, Tenant, Timestamp, simulation::SimulatedStore};

use super::dice::Dice;
use crate::{Contract, Reuse};

/// A token's place in the provider's record.
pub type TokenId = usize;

/// What a spent token gets when it is forgiven. No contract says, so the decisions must suit all three.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Forgiveness {
    SameSuccessor,
    NewestSuccessorLives,
    FirstUsedSuccessorLives,
}

#[derive(Debug)]
pub struct Habits {
    /// Out of every two exchanges.
    rotations: u64,
    forgiveness: Forgiveness,
    names_reuse: bool,
    pub access_lifetime: Duration,
}

/// Each answers in place of the provider, and spends nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    RateLimit,
    BadScope,
    UnknownError,
    FalseVerdict,
    ErrorPage,
    BadGateway,
    Stall,
}

#[derive(Debug)]
pub struct Trouble {
    pub fault: Fault,
    pub during: Range<Timestamp>,
    /// With none, it is everyone's.
    pub user: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Answer {
    Tokens { access: Option<TokenId>, refresh: Option<TokenId> },
    Dead { reused: bool },
    NoToken,
    Active(bool),
    Revoked,
    Fault(Fault),
}

#[derive(Clone, Copy, Default)]
pub struct Token {
    pub grant: usize,
    /// For an access token.
    pub expires_at: Timestamp,
    parent: Option<TokenId>,
    spent_at: Option<Timestamp>,
    was_used: bool,
    is_void: bool,
}

struct Grant {
    user: usize,
    is_alive: bool,
}

pub struct Provider {
    contract: Contract,
    pub habits: Habits,
    pub troubles: Vec<Trouble>,
    dice: Dice,
    /// Varies the tokens' fingerprints, from which the nodes draw their jitter.
    salt: u64,
    tokens: Vec<Token>,
    grants: Vec<Grant>,
    store: Arc<SimulatedStore>,
    by_fingerprint: HashMap<Fingerprint, TokenId>,
}

/// Users from the thirteenth on belong to a second tenant.
pub fn tenant_of(user: usize) -> Tenant {
    if user < 12 { "north" } else { "south" }.parse().unwrap()
}

impl Provider {
    pub fn new(contract: Contract, dice: Dice, store: Arc<SimulatedStore>) -> Self {
        use Forgiveness::*;
        let habits = Habits {
            rotations: dice.pick(&[0, 1, 1, 2, 2, 2]),
            forgiveness: dice.pick(&[SameSuccessor, NewestSuccessorLives, FirstUsedSuccessorLives]),
            names_reuse: dice.one_in(2),
            access_lifetime: Duration::from_secs(dice.pick(&[40, 300])),
        };
        let (troubles, tokens, grants, by_fingerprint) = Default::default();
        let salt = dice.below(1 << 20);
        Self { contract, habits, troubles, dice, salt, tokens, grants, store, by_fingerprint }
    }

    pub fn text(&self, token: TokenId) -> String {
        format!("secret-{:06}-{token:04}", self.salt)
    }

    pub fn id_of(text: &str) -> TokenId {
        text.rsplit('-').next().and_then(|id| id.parse().ok()).expect("the provider issued this token")
    }

    pub fn find(&self, token: Fingerprint) -> TokenId {
        self.by_fingerprint[&token]
    }

    pub fn token(&self, token: TokenId) -> &Token {
        &self.tokens[token]
    }

    pub fn user_of(&self, token: TokenId) -> usize {
        self.grants[self.tokens[token].grant].user
    }

    /// Whether a refresh token would be accepted with no need of forgiveness.
    pub fn is_live(&self, token: TokenId) -> bool {
        let token = self.token(token);
        self.grants[token.grant].is_alive && !token.is_void && token.spent_at.is_none()
    }

    /// Gives an access token and a refresh token.
    pub fn authorize(&mut self, user: usize, now: Timestamp) -> (TokenId, TokenId) {
        let grant = self.grants.len();
        self.grants.push(Grant { user, is_alive: true });
        (self.mint_access(grant, now), self.mint(Token { grant, ..Token::default() }))
    }

    /// As when the user withdraws consent at the provider.
    pub fn end_grants(&mut self, user: usize) {
        self.grants.iter_mut().for_each(|grant| grant.is_alive &= grant.user != user);
    }

    pub fn fault(&self, token: Option<TokenId>, now: Timestamp) -> Option<Fault> {
        let is_for = |trouble: &Trouble| match token {
            Some(token) => trouble.user.is_none_or(|user| user == self.user_of(token)),
            None => trouble.user.is_none() && matches!(trouble.fault, Fault::BadGateway | Fault::Stall),
        };
        self.troubles
            .iter()
            .find(|trouble| trouble.during.contains(&now) && is_for(trouble))
            .map(|trouble| trouble.fault)
    }

    /// Ends this token alone, which is the least that RFC 7009 allows.
    pub fn revoke(&mut self, token: TokenId) -> Answer {
        self.tokens[token].is_void = true;
        Answer::Revoked
    }

    pub fn introspect(&self, token: TokenId, now: Timestamp) -> Answer {
        let Token { grant, is_void, .. } = self.tokens[token];
        Answer::Active(
            self.is_live(token) || (self.grants[grant].is_alive && !is_void && self.forgives(token, now)),
        )
    }

    pub fn exchange(&mut self, token: TokenId, now: Timestamp) -> Answer {
        let Token { grant, parent, spent_at, is_void, .. } = self.tokens[token];
        if is_void || !self.grants[grant].is_alive {
            return Answer::Dead { reused: false };
        }
        let successor = Token { grant, parent: Some(token), ..Token::default() };
        let refresh = if spent_at.is_none() {
            self.void_successors(parent, Some(token));
            let rotates = self.dice.below(2) < self.habits.rotations;
            (self.tokens[token].was_used, self.tokens[token].spent_at) = (true, rotates.then_some(now));
            if rotates { Some(self.mint(successor)) } else { self.dice.pick(&[None, Some(token)]) }
        } else if !self.forgives(token, now) {
            self.grants[grant].is_alive = self.contract.reuse != Reuse::Revokes;
            return Answer::Dead { reused: self.habits.names_reuse };
        } else if self.habits.forgiveness == Forgiveness::SameSuccessor {
            self.tokens.iter().position(|other| other.parent == Some(token))
        } else {
            if self.habits.forgiveness == Forgiveness::NewestSuccessorLives {
                self.void_successors(Some(token), None);
            }
            Some(self.mint(successor))
        };
        Answer::Tokens { access: Some(self.mint_access(grant, now)), refresh }
    }

    /// No provider forgives a token once its successor has been used.
    fn forgives(&self, token: TokenId, now: Timestamp) -> bool {
        let window = self.token(token).spent_at.zip(self.contract.grace);
        let is_inside_grace = window.is_some_and(|(spent_at, grace)| now <= spent_at + grace);
        (is_inside_grace || self.contract.reuse == Reuse::Harmless)
            && !self.tokens.iter().any(|other| other.parent == Some(token) && other.was_used)
    }

    fn void_successors(&mut self, of: Option<TokenId>, except: Option<TokenId>) {
        for (id, token) in self.tokens.iter_mut().enumerate() {
            token.is_void |= of.is_some() && token.parent == of && Some(id) != except;
        }
    }

    fn mint_access(&mut self, grant: usize, now: Timestamp) -> TokenId {
        self.mint(Token { grant, expires_at: now + self.habits.access_lifetime, ..Token::default() })
    }

    fn mint(&mut self, token: Token) -> TokenId {
        let id = self.tokens.len();
        self.tokens.push(token);
        self.by_fingerprint
            .insert(self.store.keyring.fingerprint(&tenant_of(self.user_of(id)), &self.text(id)), id);
        id
    }
}
