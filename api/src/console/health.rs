//! How things stand: refresh outcomes, the providers, and the incidents that nobody has taken up.

use askama::Template;
use axum::{extract::State, response::Response};
use projector::{
    incidents::{Filter, IncidentStatus},
    outcomes::Period,
};
use serde::Deserialize;

use super::{
    chart::Chart,
    frame::{Frame, label},
    html::render,
    incidents::{Named, with_names},
    session::Session,
};
use crate::{
    app::Shared,
    input::Query,
    operations::providers::{self, ProviderView},
    problem::Problem,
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
    let tally = app.outcomes(&session.caller.require()?, period).await?;
    let open = Filter { status: Some(IncidentStatus::Open), ..Filter::default() };
    let open = app.incidents(&session.caller.require()?, &open, None, NEWEST_INCIDENTS).await?;
    let providers = providers::list(&app, &session.caller.require()?).await?;
    Ok(render(&Overview {
        frame: Frame::new(&app, session, "overview").await?,
        period,
        chart: Chart::new(&tally.series(None), period),
        rows: with_names(&app, open).await?,
        providers,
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
    let tally = app.outcomes(&session.caller.require()?, period).await?;
    let providers = providers::list(&app, &session.caller.require()?).await?;
    let providers = providers
        .into_iter()
        .map(|provider| (Chart::new(&tally.series(Some(&provider.name)), period), provider))
        .collect();
    Ok(render(&Providers { frame: Frame::new(&app, session, "providers").await?, period, providers }))
}
