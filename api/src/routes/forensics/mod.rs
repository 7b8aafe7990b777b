//! What an analyst asks: a connection's whole sheet, events across connections, and one token's story.

mod search;
mod sheet;
mod trace;

use utoipa_axum::routes;

pub(crate) use self::sheet::Sheet;

pub(super) fn routes() -> super::Routes {
    super::Routes::new().routes(routes!(search::search)).routes(routes!(trace::trace))
}
