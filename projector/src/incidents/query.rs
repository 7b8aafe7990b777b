//! Reading incidents. Each read waits for the projection, so callers see their own writes.

use ledger::{IncidentId, Ledger, Position, StoreError, Tenant};

use super::rules::RELEVANT;
use crate::{
    model::{
        incident::{Filter, Incident},
        projection::ProjectionName,
    },
    store::{self, cursors},
};

/// Newest first, from those that opened before a position.
pub async fn list(
    ledger: &Ledger,
    tenant: &Tenant,
    filter: &Filter,
    before: Option<Position>,
    limit: u32,
) -> Result<Vec<Incident>, StoreError> {
    catch_up(ledger).await?;
    store::incidents::list(ledger, tenant, filter, before, limit).await
}

pub async fn get(ledger: &Ledger, tenant: &Tenant, id: IncidentId) -> Result<Option<Incident>, StoreError> {
    catch_up(ledger).await?;
    store::incidents::get(ledger, tenant, id).await
}

/// Waits until the incidents reflect all that this node knows of.
pub async fn catch_up(ledger: &Ledger) -> Result<(), StoreError> {
    cursors::catch_up(ledger, ProjectionName::Incidents, RELEVANT).await
}
