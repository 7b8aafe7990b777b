//! The incident queue.

use std::collections::HashMap;

use askama::Template;
use axum::{
    Extension,
    extract::State,
    response::{Redirect, Response},
};
use ledger::{Name, StoreError};
use projector::incidents::{Incident, IncidentStatus, Step};

use super::{
    forms::{Fields, Filters, Submitted},
    frame::{Frame, label},
    html::render,
    session::Session,
};
use crate::{
    app::{App, Shared},
    input::Segment,
    operations::incidents::{self, IncidentView, Listing, StepNote},
    problem::Problem,
};

/// An incident, and its connection's name if it has one.
pub(super) type Named = (Incident, Option<Name>);

#[derive(Template)]
#[template(path = "incidents.html")]
struct Queue {
    frame: Frame,
    filters: Fields,
    rows: Vec<Named>,
    next: Option<String>,
}

pub(super) async fn list(
    State(app): Shared,
    session: Session,
    Filters(filters, listing): Filters<Listing>,
) -> Result<Response, Problem> {
    let page = incidents::list(&app, &session.caller.require()?, listing).await?;
    let (frame, rows) = (Frame::new(&app, session, "incidents").await?, with_names(&app, page.items).await?);
    Ok(render(&Queue { frame, filters, rows, next: page.next }))
}

pub(super) async fn with_names(app: &App, incidents: Vec<Incident>) -> Result<Vec<Named>, StoreError> {
    let ids: Vec<_> = incidents.iter().filter_map(|incident| incident.connection_id).collect();
    let records = app.ledger.get_all(&ids).await?;
    let names: HashMap<_, _> =
        records.into_iter().filter_map(|record| Some((record.id, record.name?))).collect();
    let named = |incident: Incident| {
        let name = incident.connection_id.and_then(|id| names.get(&id).cloned());
        (incident, name)
    };
    Ok(incidents.into_iter().map(named).collect())
}

#[derive(Template)]
#[template(path = "incident.html")]
struct Detail {
    frame: Frame,
    view: IncidentView,
}

impl Detail {
    fn steps(&self) -> [(&str, Option<Step>, Option<&str>); 2] {
        let IncidentView { incident, acknowledged_note, resolved_note, .. } = &self.view;
        [
            ("Acknowledged", incident.acknowledged, acknowledged_note.as_deref()),
            ("Resolved", incident.resolved, resolved_note.as_deref()),
        ]
    }
}

pub(super) async fn show(
    State(app): Shared,
    session: Session,
    Segment(id): Segment,
) -> Result<Response, Problem> {
    let view = incidents::show(&app, &session.caller.require()?, &id).await?;
    Ok(render(&Detail { frame: Frame::new(&app, session, "incidents").await?, view }))
}

pub(super) async fn take_step(
    State(app): Shared,
    Extension(to): Extension<IncidentStatus>,
    Segment(id): Segment,
    Submitted(session, note): Submitted<StepNote>,
) -> Result<Redirect, Problem> {
    let view = incidents::take_step(&app, &session.caller.require()?, &id, to, note).await?;
    Ok(Redirect::to(&format!("/console/incidents/{}", view.incident.id)))
}
