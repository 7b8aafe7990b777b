//! What an analyst asks: events across connections, and one token's story.

mod search;
mod trace;

use utoipa_axum::routes;

use crate::app::Routes;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(search::search)).routes(routes!(trace::trace))
}
