//! Every lookup and list of a tenant's data. What a caller may not see does not exist.

#![expect(clippy::disallowed_methods, reason = "each of these reads is confined to its caller")]

use std::sync::Arc;

use ledger::{ApiKey, Connection, ConnectionId, KeyId, Name, Position, Record, StoreError};
use projector::{
    incidents::{self, Incident},
    outcomes::{Period, Tally},
    replay::{self, Found, Search, Trace},
    view::{self, Start},
};
use refresher::{Refusal, Stored, consent::Link};

use super::caller::{Caller, HandleIncidents, ManageKeys, May, ReadHistory};
use crate::{
    app::App,
    page::{Limit, Page},
    problem::{Code, Problem, invalid},
};

impl App {
    /// The connection that `target` names, by name or id.
    pub(crate) async fn connection(&self, caller: &Caller, target: &str) -> Result<Stored, Problem> {
        match self.connection_or_erased(caller, target).await? {
            erased if erased.state.erased => Err(Refusal::NotFound.into()),
            damaged if damaged.is_damaged() => Err(Refusal::Damaged(damaged.id).into()),
            record => Ok(record),
        }
    }

    /// For reading history, so a damaged row gives a stand-in.
    pub(crate) async fn connection_or_erased(
        &self,
        caller: &Caller,
        target: &str,
    ) -> Result<Stored, Problem> {
        let record = match target.parse::<ConnectionId>() {
            Ok(id) => self.ledger.get::<Connection>(id).await,
            Err(_) => self.ledger.find(caller.tenant(), &name(target)?).await,
        };
        match record {
            Err(StoreError::Damaged(_)) => Box::pin(self.inspect(caller, target)).await,
            record => visible(record?, caller),
        }
    }

    /// The connection as the database has it now, or a stand-in if its row is damaged.
    pub(crate) async fn inspect(&self, caller: &Caller, target: &str) -> Result<Stored, Problem> {
        let record = match target.parse::<ConnectionId>() {
            Ok(id) => self.ledger.inspect::<Connection>(id).await?,
            Err(_) => self.ledger.inspect_named(caller.tenant(), &name(target)?).await?,
        };
        visible(record, caller)
    }

    /// The connection that has this name, if the name is taken.
    pub(crate) async fn named(&self, caller: &Caller, name: &Name) -> Result<Option<Stored>, StoreError> {
        Ok(visible(self.ledger.find(caller.tenant(), name).await?, caller).ok())
    }

    /// A name may be new. An id must be that of a connection.
    pub(crate) async fn name_to_authorize(&self, caller: &Caller, target: &str) -> Result<Name, Problem> {
        let name = match target.parse::<ConnectionId>() {
            Ok(_) => self.connection(caller, target).await?.name.clone().ok_or(Refusal::NotFound)?,
            Err(_) => name(target)?,
        };
        caller.check_name(&name)?;
        Ok(name)
    }

    pub(crate) async fn connections(
        &self,
        caller: &Caller,
        filter: &view::Filter,
        start: Start<'_>,
        limit: Limit,
    ) -> Result<Page<Record<Connection>>, StoreError> {
        let is_by_name = matches!(start, Start::Named { .. });
        let records = view::list(&self.ledger, caller.tenant(), filter, start, limit.and_one_more()).await?;
        let page = limit.page(records, |last| match &last.name {
            Some(name) if is_by_name => name.to_string(),
            _ => last.id.to_string(),
        });
        Ok(page.filter(|record| caller.sees(&record.tenant, record.name.as_ref())))
    }

    /// Does not use the view, which can still be behind a large import and would then leave some out.
    pub(crate) async fn all_connections(
        &self,
        caller: &Caller,
        after: Option<Name>,
    ) -> Result<Page<Record<Connection>>, StoreError> {
        let records =
            self.ledger.named_after(caller.tenant(), after.as_ref(), Limit::MAX.and_one_more()).await?;
        let page =
            Limit::MAX.page(records, |last| last.name.as_ref().map(Name::to_string).unwrap_or_default());
        Ok(page.filter(|record| caller.sees(&record.tenant, record.name.as_ref())))
    }

    pub(crate) async fn link(&self, caller: &Caller, id: &str) -> Result<Link, Problem> {
        let unknown = || {
            Code::NotFound.because("There is no such link. It has expired, or its connection was authorized, revoked or deleted since. Make a new one.")
        };
        let link = self.refresher.link(id.parse().map_err(|_| unknown())?).await?;
        link.filter(|link| caller.sees(&link.tenant, Some(&link.terms.name))).ok_or_else(unknown)
    }

    pub(crate) async fn incident(
        &self,
        caller: &May<HandleIncidents>,
        id: &str,
    ) -> Result<Incident, Problem> {
        let missing = || Code::NotFound.because("There is no such incident.");
        incidents::get(&self.ledger, caller.tenant(), id.parse().map_err(|_| missing())?)
            .await?
            .ok_or_else(missing)
    }

    pub(crate) async fn incidents(
        &self,
        caller: &May<HandleIncidents>,
        filter: &incidents::Filter,
        before: Option<Position>,
        limit: u32,
    ) -> Result<Vec<Incident>, StoreError> {
        incidents::list(&self.ledger, caller.tenant(), filter, before, limit).await
    }

    pub(crate) async fn events(
        &self,
        caller: &May<ReadHistory>,
        search: &Search,
        after: Option<Position>,
        limit: u32,
    ) -> Result<Found, StoreError> {
        search.step(&self.ledger, caller.tenant(), after, limit).await
    }

    pub(crate) async fn traces(
        &self,
        caller: &May<ReadHistory>,
        token: &str,
    ) -> Result<Vec<Trace>, StoreError> {
        replay::trace(&self.ledger, caller.tenant(), token).await
    }

    pub(crate) async fn outcomes(
        &self,
        caller: &May<ReadHistory>,
        period: Period,
    ) -> Result<Tally, StoreError> {
        Tally::read(&self.ledger, caller.tenant(), period).await
    }

    /// A damaged row gives a stand-in, so that it can be removed.
    pub(crate) async fn key(
        &self,
        caller: &May<ManageKeys>,
        id: KeyId,
    ) -> Result<Option<Arc<Record<ApiKey>>>, StoreError> {
        Ok(self.ledger.inspect::<ApiKey>(id).await?.filter(|key| caller.reaches(&key.tenant)))
    }

    pub(crate) async fn keys(
        &self,
        caller: &May<ManageKeys>,
        after: Option<KeyId>,
        limit: Limit,
    ) -> Result<Page<Record<ApiKey>>, StoreError> {
        let keys = self.ledger.keys_after(caller.tenant(), after, limit.and_one_more()).await?;
        Ok(limit.page(keys, |last| last.id).filter(|key| key.tenant == *caller.tenant()))
    }
}

fn visible(record: Option<Stored>, caller: &Caller) -> Result<Stored, Problem> {
    Ok(record.filter(|record| caller.sees(&record.tenant, record.name.as_ref())).ok_or(Refusal::NotFound)?)
}

fn name(target: &str) -> Result<Name, Problem> {
    target.parse().map_err(|rule| invalid(format!("name: {rule}")))
}
