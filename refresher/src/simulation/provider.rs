//! A provider that does just what its contract says, and keeps a record of every token.

use std::time::Duration;

use ledger::{Fingerprint, Timestamp, TokenSet};

use super::dice::Dice;
use crate::{Answer, Contract, Reuse};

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

#[derive(Default)]
pub struct Token {
    pub grant: usize,
    /// For an access token.
    pub expires_at: Timestamp,
    parent: Option<Fingerprint>,
    spent_at: Option<Timestamp>,
    was_used: bool,
    is_void: bool,
}

pub struct Provider {
    contract: Contract,
    pub habits: Habits,
    dice: Dice,
    tokens: Vec<(Fingerprint, Token)>,
    /// Whether each grant is alive.
    grants: Vec<bool>,
}

impl Provider {
    pub fn new(contract: Contract, dice: Dice) -> Self {
        use Forgiveness::*;
        let habits = Habits {
            rotations: dice.pick(&[0, 1, 1, 2, 2, 2]),
            forgiveness: dice.pick(&[SameSuccessor, NewestSuccessorLives, FirstUsedSuccessorLives]),
            names_reuse: dice.one_in(2),
            access_lifetime: Duration::from_secs(dice.pick(&[40, 300])),
        };
        Self { contract, habits, dice, tokens: Vec::new(), grants: Vec::new() }
    }

    pub fn token(&self, token: Fingerprint) -> &Token {
        &self.tokens[index(token)].1
    }

    /// Whether a refresh token would be accepted with no need of forgiveness.
    pub fn is_live(&self, token: Fingerprint) -> bool {
        let token = self.token(token);
        self.grants[token.grant] && !token.is_void && token.spent_at.is_none()
    }

    pub fn authorize(&mut self, now: Timestamp) -> TokenSet {
        let grant = self.grants.len();
        self.grants.push(true);
        let refresh = self.mint(Token { grant, ..Token::default() });
        self.issue(grant, Some(refresh), now)
    }

    /// As when the user withdraws consent at the provider.
    pub fn end_grants(&mut self) {
        self.grants.fill(false);
    }

    /// Ends this token alone, which is the least that RFC 7009 allows.
    pub fn revoke(&mut self, token: Fingerprint) {
        self.tokens[index(token)].1.is_void = true;
    }

    pub fn introspect(&self, token: Fingerprint, now: Timestamp) -> bool {
        let &Token { grant, is_void, .. } = self.token(token);
        self.is_live(token) || (self.grants[grant] && !is_void && self.forgives(token, now))
    }

    pub fn exchange(&mut self, token: Fingerprint, now: Timestamp) -> Answer<TokenSet> {
        let &Token { grant, parent, spent_at, is_void, .. } = self.token(token);
        if is_void || !self.grants[grant] {
            return Answer::Dead { reused: false };
        }
        let successor = Token { grant, parent: Some(token), ..Token::default() };
        let refresh = if spent_at.is_none() {
            self.void_successors(parent, Some(token));
            let rotates = self.dice.below(2) < self.habits.rotations;
            let used = &mut self.tokens[index(token)].1;
            (used.was_used, used.spent_at) = (true, rotates.then_some(now));
            if rotates { Some(self.mint(successor)) } else { self.dice.pick(&[None, Some(token)]) }
        } else if !self.forgives(token, now) {
            self.grants[grant] = self.contract.reuse != Reuse::Revokes;
            return Answer::Dead { reused: self.habits.names_reuse };
        } else if self.habits.forgiveness == Forgiveness::SameSuccessor {
            self.successors(token).next()
        } else {
            if self.habits.forgiveness == Forgiveness::NewestSuccessorLives {
                self.void_successors(Some(token), None);
            }
            Some(self.mint(successor))
        };
        Answer::Tokens(self.issue(grant, refresh, now))
    }

    /// No provider forgives a token once its successor has been used.
    fn forgives(&self, token: Fingerprint, now: Timestamp) -> bool {
        let window = self.token(token).spent_at.zip(self.contract.grace);
        let is_inside_grace = window.is_some_and(|(spent_at, grace)| now <= spent_at + grace);
        (is_inside_grace || self.contract.reuse == Reuse::Harmless)
            && !self.successors(token).any(|successor| self.token(successor).was_used)
    }

    fn successors(&self, of: Fingerprint) -> impl Iterator<Item = Fingerprint> {
        self.tokens.iter().filter(move |(_, token)| token.parent == Some(of)).map(|(name, _)| *name)
    }

    fn void_successors(&mut self, of: Option<Fingerprint>, except: Option<Fingerprint>) {
        let Some(of) = of else { return };
        for (name, token) in &mut self.tokens[index(of)..] {
            token.is_void |= token.parent == Some(of) && Some(*name) != except;
        }
    }

    fn issue(&mut self, grant: usize, refresh: Option<Fingerprint>, now: Timestamp) -> TokenSet {
        let expires_at = now + self.habits.access_lifetime;
        let access = Some(self.mint(Token { grant, expires_at, ..Token::default() }));
        TokenSet { access, refresh, issued_at: now, expires_at: Some(expires_at), ..TokenSet::default() }
    }

    /// The first byte, from which jitter is drawn, is random. The last two are the token's place in the record.
    fn mint(&mut self, token: Token) -> Fingerprint {
        let name =
            Fingerprint((u128::from(self.dice.below(256)) << 120 | self.tokens.len() as u128).to_be_bytes());
        self.tokens.push((name, token));
        name
    }
}

fn index(token: Fingerprint) -> usize {
    u16::from_be_bytes([token.0[14], token.0[15]]).into()
}
