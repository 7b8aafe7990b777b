//! Listing and showing incidents, and acknowledging and resolving them.

use std::sync::Arc;

use ledger::{
    Connection, ConnectionId, Event, Name, Owner, Position, ProviderHealth, ProviderName, Record, StoreError,
};
use projector::incidents::{self, Filter, Incident, IncidentStatus, Kind};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    access::{HandleIncidents, May},
    app::App,
    input::Note,
    page::{Limit, Page, cursor},
    problem::{Code, Problem, require},
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Listing {
    kind: Option<Kind>,
    status: Option<IncidentStatus>,
    connection_id: Option<ConnectionId>,
    provider: Option<ProviderName>,
    owner: Option<Owner>,
    cursor: Option<String>,
    #[serde(default)]
    limit: Limit,
}

pub(crate) async fn list(
    app: &App,
    caller: &May<HandleIncidents>,
    listing: Listing,
) -> Result<Page<Incident>, Problem> {
    let Listing { kind, status, connection_id: connection, provider, owner, cursor: before, limit } = listing;
    let filter = Filter { kind, status, connection, provider, owner };
    let before = cursor(before.as_deref())?.map(Position);
    let mut found = app.incidents(caller, &filter, before, limit.and_one_more()).await?;
    incidents::advise(&app.ledger, caller.tenant(), &mut found).await?;
    Ok(limit.page(found, |last| last.evidence.position))
}

#[derive(Serialize, ToSchema)]
pub(crate) struct IncidentView {
    #[serde(flatten)]
    pub incident: Incident,
    /// Null for an incident about a whole provider, and once the connection is erased.
    pub connection_name: Option<Name>,
    pub acknowledged_note: Option<String>,
    pub resolved_note: Option<String>,
}

pub(crate) async fn show(
    app: &App,
    caller: &May<HandleIncidents>,
    id: &str,
) -> Result<IncidentView, Problem> {
    let mut incident = app.incident(caller, id).await?;
    incidents::advise(&app.ledger, caller.tenant(), std::slice::from_mut(&mut incident)).await?;
    // Another node may have worked out a step that this one has not heard of, with its note.
    app.ledger.catch_up().await?;
    let (connection_name, mut notes) = match incident.connection_id {
        Some(id) => {
            let connection = app.ledger.reread_or_stand_in::<Connection>(id).await?;
            (connection.name.clone(), connection.secrets.details.notes.clone())
        }
        None => (None, subject(app, &incident).await?.secrets.details.notes.clone()),
    };
    let [acknowledged_note, resolved_note] =
        [incident.acknowledged, incident.resolved].map(|step| notes.remove(&step?.version));
    Ok(IncidentView { incident, connection_name, acknowledged_note, resolved_note })
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Remark)]
pub(crate) struct StepNote {
    note: Option<Note>,
}

/// A step is taken once. Repeating it changes nothing, and is refused if that would drop a different note.
pub(crate) async fn take_step(
    app: &App,
    caller: &May<HandleIncidents>,
    id: &str,
    to: IncidentStatus,
    StepNote { note }: StepNote,
) -> Result<IncidentView, Problem> {
    let note = note.map(|note| note.0);
    let mut shown = show(app, caller, id).await?;
    if ![to, IncidentStatus::Resolved].contains(&shown.incident.status) {
        let (incident, by) = (shown.incident.id, caller.actor());
        let event = match to {
            IncidentStatus::Resolved => Event::IncidentResolved { incident, by },
            _ => Event::IncidentAcknowledged { incident, by },
        };
        record(app, &shown.incident, event, note.as_deref()).await?;
        shown = show(app, caller, id).await?;
    }
    let (step, kept) = match to {
        IncidentStatus::Resolved => (shown.incident.resolved, &shown.resolved_note),
        _ => (shown.incident.acknowledged, &shown.acknowledged_note),
    };
    match shown.incident.status {
        _ if step.is_some() && (note.is_none() || note == *kept) => Ok(shown),
        status if step.is_some() || status == IncidentStatus::Resolved => {
            Err(Code::IncidentStepTaken.because(format!("This incident is already {status}.")))
        }
        _ => Err(Code::StoreUnavailable
            .because("The step is recorded, and will show once the incidents catch up.")),
    }
}

/// Appends to the stream of the connection or provider that the incident is about.
async fn record(app: &App, incident: &Incident, event: Event, note: Option<&str>) -> Result<(), Problem> {
    if let Some(id) = incident.connection_id {
        let connection = app.ledger.reread::<Connection>(id).await?;
        let is_storable = note.is_none() || !connection.state.erased;
        require(
            is_storable,
            "note: the connection is erased, so no note can be kept; repeat this without one",
        )?;
        app.refresher.annotate(connection, event, note).await?;
    } else {
        let noted = app.ledger.update(subject(app, incident).await?, |health| {
            let mut draft = health.draft(app.ledger.now());
            draft.push_noted(event.clone(), note);
            Ok::<_, StoreError>(Some(draft))
        });
        noted.await?;
    }
    // The head may still be short of this commit if other nodes' came just before.
    Ok(app.ledger.catch_up().await?)
}

/// The stream that keeps the steps of an incident with no connection. One about the whole ledger goes under the
/// empty name, which no provider can have.
async fn subject(app: &App, incident: &Incident) -> Result<Arc<Record<ProviderHealth>>, StoreError> {
    app.ledger.health(&incident.tenant, &incident.provider.clone().unwrap_or_default()).await
}
