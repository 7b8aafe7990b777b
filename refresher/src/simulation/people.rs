//! What callers and operators do, through the same functions that the API calls.

use std::{sync::Arc, time::Duration};

use ledger::{Actor, Name, RevokeReason, Token};

use super::{
    provider::{TokenId, tenant_of},
    world::{Node, World},
};
use crate::{Offer, Precondition, Refusal, Stored};

const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Read,
    Refresh,
    Authorize,
    /// An application stores what it has again: this much of the connection's tokens, under another owner.
    Put(Stale),
    LogOut,
    AllowResend,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stale {
    FirstRefresh,
    LatestRefresh,
    /// Any of them, with no refresh token.
    AccessOnly,
}

/// One user's connection, as one node serves it.
pub struct Visit {
    pub world: Arc<World>,
    pub node: Node,
    pub user: usize,
}

impl Visit {
    /// Goes to any node that is up. There is no result if none is, or if it crashes meanwhile.
    pub async fn any_node(world: &Arc<World>, user: usize, action: Action) -> Option<Result<(), Refusal>> {
        let nodes = world.nodes();
        let node = nodes.get(world.dice.below(nodes.len().max(1) as u64) as usize)?.clone();
        let crashed = node.process.crashed.clone();
        let visit = Self { world: world.clone(), node, user };
        tokio::select! {
            biased;
            () = crashed.cancelled() => None,
            result = visit.act(action) => Some(result),
        }
    }

    async fn act(&self, action: Action) -> Result<(), Refusal> {
        let (world, refresher) = (&self.world, &self.node.refresher);
        match action {
            Action::Read | Action::Refresh => self.get_token(action).await,
            Action::Authorize => {
                let (access, refresh) = world.provider.lock().authorize(self.user, world.clock.now());
                self.put(Some(access), Some(refresh)).await
            }
            Action::Put(stale) => {
                let (access, refresh) = world.judge.lock().known_tokens(self.user);
                match stale {
                    Stale::FirstRefresh => self.put(None, refresh.first().copied()).await,
                    Stale::LatestRefresh => self.put(None, refresh.last().copied()).await,
                    Stale::AccessOnly => self.put(Some(world.dice.pick(&access)), None).await,
                }
            }
            Action::LogOut => {
                refresher.revoke(self.find().await?, RevokeReason::Logout, Actor::Admin).await.map(drop)
            }
            Action::AllowResend => {
                refresher.allow_resend(self.find().await?, None, Actor::Admin).await.map(drop)
            }
        }
    }

    pub async fn find(&self) -> Result<Stored, Refusal> {
        self.node.ledger.catch_up().await?;
        self.node.ledger.find(&tenant_of(self.user), &self.name()).await?.ok_or(Refusal::NotFound)
    }

    async fn get_token(&self, action: Action) -> Result<(), Refusal> {
        let (world, refresher) = (&self.world, &self.node.refresher);
        let by = Actor::Key(format!("key_{:032}", world.dice.below(3)).parse().unwrap());
        let mut request = world.judge.lock().request_begins(self.user, by, self.node.process.machine);
        let record = self.find().await?;
        let served = if action == Action::Refresh {
            request.rejected = Some(record.state.generation);
            refresher.refresh(record, None, by, PATIENCE).await?
        } else {
            refresher.token(record, Duration::ZERO, by, PATIENCE).await?
        };
        world.judge.lock().token_is_served(request, &served, &world.provider.lock(), world.clock.now());
        Ok(())
    }

    async fn put(&self, access: Option<TokenId>, refresh: Option<TokenId>) -> Result<(), Refusal> {
        let offer = {
            let provider = self.world.provider.lock();
            let text = |token: Option<TokenId>| token.map(|token| Token::from(provider.text(token)));
            Offer {
                provider: "simulated".parse().unwrap(),
                access_token: text(access),
                refresh_token: text(refresh),
                expires_at: access.map(|token| provider.token(token).expires_at),
                owner: format!("team-{}", self.world.dice.below(4)).parse().ok(),
                ..Offer::default()
            }
        };
        self.node.ledger.catch_up().await?;
        let (tenant, name) = (tenant_of(self.user), self.name());
        self.node.refresher.connect(&tenant, &name, &offer, &Precondition::None, Actor::Admin).await.map(drop)
    }

    fn name(&self) -> Name {
        format!("user-{}", self.user).parse().unwrap()
    }
}
