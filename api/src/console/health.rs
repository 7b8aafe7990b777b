//! How things stand: refresh outcomes, the providers, and the incidents that nobody has taken up.

use askama::Template;
use axum::{Json, extract::State, response::Response};
use projector::{
    incidents::{self, Filter, IncidentStatus},
    outcomes::{Period, Tally},
};
use serde::Deserialize;

use super::{
    chart::Chart,
    frame::{Frame, label},
    incidents::{Named, with_names},
    render,
    session::Session,
};
use crate::{
    Shared,
    input::Query,
    problem::Problem,
    routes::providers::{self, ProviderView},
};

const NEWEST_INCIDENTS: u32 = 5;
const PERIODS: [(Period, &str); 3] =
    [(Period::Hour, "1 hour"), (Period::Day, "24 hours"), (Period::Month, "30 days")];

#[derive(Deserialize)]
pub(super) struct Span {
    #[serde(default)]
    period: Period,
}

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview {
    frame: Frame,
    period: Period,
    chart: Chart,
    rows: Vec<Named>,
    providers: Vec<ProviderView>,
}

pub(super) async fn overview(
    State(app): Shared,
    session: Session,
    Query(Span { period }): Query<Span>,
) -> Result<Response, Problem> {
    let tally = Tally::read(&app.ledger, &session.tenant, period).await?;
    let open = Filter { status: Some(IncidentStatus::Open), ..Filter::default() };
    let open = incidents::list(&app.ledger, &session.tenant, &open, None, NEWEST_INCIDENTS).await?;
    let Json(providers) = providers::list(State(app.clone()), session.caller()?).await?;
    Ok(render(&Overview {
        frame: Frame::new(&app, session, "overview").await?,
        period,
        chart: Chart::new(&tally.series(None), period),
        rows: with_names(&app, open).await?,
        providers: providers.items,
    }))
}

#[derive(Template)]
#[template(path = "providers.html")]
struct Providers {
    frame: Frame,
    period: Period,
    providers: Vec<(Chart, ProviderView)>,
}

pub(super) async fn providers(
    State(app): Shared,
    session: Session,
    Query(Span { period }): Query<Span>,
) -> Result<Response, Problem> {
    let tally = Tally::read(&app.ledger, &session.tenant, period).await?;
    let Json(page) = providers::list(State(app.clone()), session.caller()?).await?;
    let providers =
        page.map(|provider| (Chart::new(&tally.series(Some(&provider.name)), period), provider)).items;
    Ok(render(&Providers { frame: Frame::new(&app, session, "providers").await?, period, providers }))
}
