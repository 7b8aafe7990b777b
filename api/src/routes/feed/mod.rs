//! The feed over HTTP, as pages or as server-sent events.

mod fanout;
mod quota;
mod read;
mod slots;
mod stream;

use std::sync::Arc;

use axum::{
    Extension, Json,
    extract::State,
    http::{HeaderMap, header},
    response::{IntoResponse, Response},
};
use ledger::{ConnectionId, Position};
use projector::{
    feed::{self, Message, Selection, Topic},
    incidents,
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use self::read::named_page;
pub(super) use self::stream::Streams;
use crate::{
    access::{Caller, May, ReadConnections},
    app::Shared,
    input::{Query, header_text},
    page::Limit,
    problem::{Code, Problem, invalid},
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Request {
    /// A position, or `now`. By default, 0. `cursor` is another name for it, and `Last-Event-ID` overrides it.
    #[serde(alias = "cursor")]
    after: Option<String>,
    /// Any of `rotated`, `status`, `provider`, `incident` and `checkpoint`, with commas between.
    /// By default, all that the role may see.
    #[serde(rename = "type")]
    topics: Option<String>,
    connection_id: Option<ConnectionId>,
    #[serde(default)]
    limit: Limit,
}

#[derive(Serialize, ToSchema)]
pub(super) struct FeedPage {
    items: Vec<Message>,
    /// Pass it as `after` for the next page, even if this one is empty. Null once there is no more for now.
    next: Option<String>,
    /// Every message up to here has been given. Pass it as `after` to go on later.
    position: Position,
}

/// Read the feed
///
/// With `Accept: text/event-stream`, it goes on as server-sent events. A service key sees only
/// rotations, statuses and providers.
#[utoipa::path(get, path = "/v1/feed", operation_id = "read_feed", params(Request),
    responses((status = 200, content((FeedPage = "application/json"), (Message = "text/event-stream")))))]
pub(super) async fn read(
    State(app): Shared,
    Extension(streams): Extension<Arc<Streams>>,
    caller: May<ReadConnections>,
    headers: HeaderMap,
    Query(request): Query<Request>,
) -> Result<Response, Problem> {
    let text = |name| header_text(&headers, name);
    let head = *app.ledger.head().borrow();
    let after = start(text("Last-Event-ID").or(request.after.as_deref()), head)?;
    let selection = Selection {
        tenant: Some(caller.tenant().clone()),
        connection: request.connection_id,
        topics: topics(request.topics.as_deref(), &caller)?,
        most_events: request.limit.and_one_more(),
    };
    if text(header::ACCEPT.as_str()).is_some_and(|accepted| accepted.contains("text/event-stream")) {
        return streams.open(&caller, selection, after);
    }
    if selection.topics.contains(&Topic::Incident) {
        incidents::catch_up(&app.ledger).await?;
    }
    let mut page = named_page(&app.ledger, after, head, &selection).await?;
    page.messages.retain(|message| caller.receives(message));
    shorten(&mut page, selection.most_events as usize - 1);
    let next = (page.through < head).then(|| page.through.to_string());
    Ok(Json(FeedPage { items: page.messages, next, position: page.through }).into_response())
}

fn start(text: Option<&str>, head: Position) -> Result<Position, Problem> {
    match text.map(|text| (text, text.parse().map(Position))) {
        None => Ok(Position(0)),
        Some(("now", _)) => Ok(head),
        Some((_, Ok(position))) if position > head => Err(invalid(format!(
            "after: the ledger ends at position {head}. If it was restored from a backup, start again from there."
        ))),
        Some((_, Ok(position))) if position.0 >= 0 => Ok(position),
        Some(_) => Err(invalid("after: expected a position or `now`")),
    }
}

fn topics(asked: Option<&str>, caller: &Caller) -> Result<Vec<Topic>, Problem> {
    let is_allowed = |topic: &Topic| caller.follows(*topic);
    let Some(asked) = asked else {
        return Ok(Selection::default().topics.into_iter().filter(is_allowed).collect());
    };
    let topics: Result<Vec<_>, _> = asked.split(',').map(str::parse).collect();
    match topics.map_err(|rule| invalid(format!("type: {rule}")))? {
        topics if topics.iter().all(is_allowed) => Ok(topics),
        _ => Err(Code::Forbidden.because("A service key may see only rotations, statuses and providers.")),
    }
}

/// A cursor is a position, so one position's messages stay together, even where they alone exceed the limit.
fn shorten(page: &mut feed::Page, limit: usize) {
    if let (Some(first), Some(excess)) = (page.messages.first(), page.messages.get(limit)) {
        page.through = first.data.position.max(Position(excess.data.position.0 - 1));
        page.messages.retain(|message| message.data.position <= page.through);
    }
}
