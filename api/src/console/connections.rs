//! Finding a connection, seeing its history, and an admin's decisions about it.

use askama::Template;
use axum::{
    extract::State,
    response::{IntoResponse, Redirect, Response},
};
use ledger::{ConnectionId, Need, Version};
use projector::{
    incidents::Filter,
    replay::{Exposure, need_in_words},
};
use serde::Deserialize;

use super::{
    forms::{Fields, Filters, Submitted},
    frame::{Frame, date_and_time, label},
    html::render,
    incidents::Named,
    session::Session,
    timeline::{Timeline, new_generation, tone},
};
use crate::{
    access::ReadHistory,
    app::Shared,
    input::{Query, Segment},
    operations::{
        connections::{self, ConnectionView, Listing, Revocation},
        resends::{self, Decision},
    },
    page::Page,
    problem::Problem,
};

const NEWEST_INCIDENTS: u32 = 5;

#[derive(Template)]
#[template(path = "connections.html")]
struct List {
    frame: Frame,
    filters: Fields,
    page: Page<ConnectionView>,
    providers: Vec<String>,
}

pub(super) async fn list(
    State(app): Shared,
    session: Session,
    Filters(filters, listing): Filters<Listing>,
) -> Result<Response, Problem> {
    if let Ok(id) = filters.get("prefix").trim().parse() {
        return Ok(to_connection(id).into_response());
    }
    let page = connections::list(&app, &session.caller.require()?, listing).await?;
    let providers =
        app.refresher.providers().into_iter().map(|provider| provider.name().to_string()).collect();
    Ok(render(&List { frame: Frame::new(&app, session, "connections").await?, filters, page, providers }))
}

#[derive(Deserialize)]
pub(super) struct Range {
    /// The newest event to show.
    through: Option<Version>,
}

#[derive(Template)]
#[template(path = "connection.html")]
struct Detail {
    frame: Frame,
    connection: ConnectionView,
    need: Option<String>,
    is_erased: bool,
    exposure: Option<String>,
    rows: Vec<Named>,
    timeline: Timeline,
}

pub(super) async fn show(
    State(app): Shared,
    session: Session,
    Segment(target): Segment,
    Query(Range { through }): Query<Range>,
) -> Result<Response, Problem> {
    let caller = session.caller.require::<ReadHistory>()?;
    let (ledger, record) = (&app.ledger, app.connection_or_erased(&caller, &target).await?);
    let its_own = Filter { connection: Some(record.id), ..Filter::default() };
    let incidents = app.incidents(&caller.require()?, &its_own, None, NEWEST_INCIDENTS).await?;
    let connection = ConnectionView::new(&app, &record, &caller).await?;
    Ok(render(&Detail {
        frame: Frame::new(&app, session, "connections").await?,
        need: need_in_words(Need { needs: connection.needs, cause: connection.cause }),
        connection,
        is_erased: record.state.erased,
        exposure: Exposure::of(ledger, record.id, &record.state, record.version, ledger.now())
            .await?
            .exposure,
        rows: incidents.into_iter().map(|incident| (incident, None)).collect(),
        timeline: Timeline::read(ledger, &record, through).await?,
    }))
}

pub(super) async fn resend(
    State(app): Shared,
    Segment(target): Segment,
    Submitted(session, decision): Submitted<Decision>,
) -> Result<Redirect, Problem> {
    Ok(to_connection(resends::allow(&app, &session.caller.require()?, &target, decision).await?.id))
}

pub(super) async fn revoke(
    State(app): Shared,
    Segment(target): Segment,
    Submitted(session, revocation): Submitted<Revocation>,
) -> Result<Redirect, Problem> {
    Ok(to_connection(connections::revoke(&app, &session.caller.require()?, &target, revocation).await?.id))
}

fn to_connection(id: ConnectionId) -> Redirect {
    Redirect::to(&format!("/console/connections/{id}"))
}
