//! An operator's decision to send a token once more that is held or was called dead, knowing that it may cost the grant.

use std::sync::Arc;

use futures_util::future::join_all;
use ledger::{ConnectionId, IncidentId, Needs, ProviderName, words};
use projector::{
    incidents::{Incident, Kind},
    view::{Filter, Start},
};
use refresher::{
    Refusal, Stored,
    decide::{Outage, Symptom},
};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::{
    access::{AllowResends, Caller, May},
    app::App,
    input::Note,
    page::{Limit, Page, cursor},
    problem::{Problem, invalid, require},
};

words!(Action {
    Resend = "resend",
});

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Decision {
    action: Action,
    note: Option<Note>,
}

pub(crate) async fn allow(
    app: &App,
    caller: &May<AllowResends>,
    target: &str,
    decision: Decision,
) -> Result<Stored, Problem> {
    let Decision { action: Action::Resend, note } = decision;
    let note = note.as_ref().map(|note| note.0.as_str());
    Ok(app.refresher.allow_resend(app.connection(caller, target).await?, note, caller.actor()).await?)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct BulkDecision {
    action: Action,
    /// Every held connection of this provider.
    provider: Option<ProviderName>,
    /// This incident's connection; or, for a provider's outage, those that it put on hold; or, for a burst of dead
    /// grants, those grants.
    incident: Option<IncidentId>,
    /// Only list the connections.
    #[serde(default)]
    dry_run: bool,
    note: Option<Note>,
    cursor: Option<String>,
}

pub(crate) async fn allow_many(
    app: &App,
    caller: &May<AllowResends>,
    decision: BulkDecision,
) -> Result<Page<Stored>, Problem> {
    let BulkDecision { action: Action::Resend, provider, incident, dry_run, note, cursor: after } = decision;
    let after = cursor(after.as_deref())?;
    let mut page = match (provider, incident) {
        (Some(provider), None) => held(app, caller, provider, after).await?,
        (None, Some(incident)) => covered(app, caller, incident, after).await?,
        _ => return Err(invalid("Give either `provider` or `incident`.")),
    };
    if !dry_run {
        let note = note.as_ref().map(|note| note.0.as_str());
        let allowed =
            page.items.drain(..).map(|record| app.refresher.allow_resend(record, note, caller.actor()));
        for allowed in join_all(allowed).await {
            match allowed {
                Ok(record) => page.items.push(record),
                // It stopped being held meanwhile.
                Err(
                    Refusal::NotHeld
                    | Refusal::Standby
                    | Refusal::ReauthorizationRequired
                    | Refusal::InProgress { .. },
                ) => {}
                Err(refusal) => return Err(refusal.into()),
            }
        }
    }
    Ok(page)
}

async fn held(
    app: &App,
    caller: &Caller,
    provider: ProviderName,
    after: Option<ConnectionId>,
) -> Result<Page<Stored>, Problem> {
    // A mistyped name must not pass for a provider with nothing held.
    let is_known = app.refresher.providers().iter().any(|known| *known.name() == provider);
    require(is_known, format_args!("provider: the server's config has no [providers.{provider}]."))?;
    let filter =
        Filter { provider: Some(provider), needs: Some((Needs::Operator, Vec::new())), ..Filter::default() };
    let page = app.connections(caller, &filter, Start::After(after), Limit::MAX).await?.map(Arc::new);
    Ok(page.filter(|record| !record.is_damaged() && app.refresher.is_held(&record.state)))
}

async fn covered(
    app: &App,
    caller: &Caller,
    id: IncidentId,
    after: Option<ConnectionId>,
) -> Result<Page<Stored>, Problem> {
    let incident = app.incident(&caller.require()?, &id.to_string()).await?;
    let outage = outage(&incident);
    let page = match incident.connection_id {
        Some(id) => Page { items: vec![app.ledger.reread_or_stand_in(id).await?], next: None },
        None => {
            let filter = Filter {
                provider: incident.provider,
                status: Some(outage.status_of_covered()),
                ..Filter::default()
            };
            app.connections(caller, &filter, Start::After(after), Limit::MAX).await?.map(Arc::new)
        }
    };
    Ok(page.filter(|record| !record.is_damaged() && outage.covers(app.refresher.situation(&record.state))))
}

fn outage(incident: &Incident) -> Outage {
    Outage {
        symptom: match incident.kind {
            Kind::DeadGrantBurst => Symptom::DeadGrantBurst,
            Kind::GrantRevoked => Symptom::DeadGrant,
            Kind::RefreshRefused => Symptom::RefusedRefreshes,
            _ => Symptom::LostReplies,
        },
        began_at: incident.evidence.since,
        opened_at: incident.opened_at,
        updated_at: incident.updated_at,
        resolved_at: incident.resolved.map(|step| step.at),
    }
}
