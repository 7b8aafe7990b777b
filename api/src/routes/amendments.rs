//! `PATCH /v1/connections/{c}`: changing what goes with a user's tokens.

use std::collections::BTreeMap;

use axum::{extract::State, http::HeaderMap, response::Response};
use ledger::{Extra, Labels, Owner};
use refresher::{Amendment, Stored};
use serde::{Deserialize, Deserializer};
use serde_json::{json, value::RawValue};
use utoipa::ToSchema;

use super::{
    authorizations::{check_size, precondition},
    connections::view_with_etag,
};
use crate::{
    access::{ChangeConnections, May},
    app::Shared,
    input::{Body, Segment, object},
    operations::connections::ConnectionView,
    problem::{Problem, invalid},
};

/// Left out, null, or the keys to set; of which a null one is to be removed.
type Changes = Option<Option<BTreeMap<String, Option<String>>>>;
type Params = BTreeMap<String, String>;

/// What is left out stays, and null removes. In `labels`, `extra`, `params` and `refresh_params` that holds for each key.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = ConnectionPatch)]
pub(super) struct Patch {
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<Owner>)]
    owner: Option<Option<Owner>>,
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<Object>)]
    extra: Option<Option<Box<RawValue>>>,
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<BTreeMap<String, Option<String>>>)]
    labels: Changes,
    /// Not one that picks a host.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<BTreeMap<String, Option<String>>>)]
    params: Changes,
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<BTreeMap<String, Option<String>>>)]
    refresh_params: Changes,
}

/// Tells a null from a field that is left out.
fn given<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

impl Patch {
    fn applied_to(&self, record: &Stored) -> Result<Amendment, Problem> {
        let old = &record.secrets.details;
        let labels = merge("labels", old.labels.as_map(), &self.labels)?.map(Labels::try_from);
        let extra = self.extra.as_ref().map(|changes| patch_extra(&old.extra, changes.as_deref()));
        Ok(Amendment {
            labels: labels.transpose().map_err(|rule| invalid(format!("labels: {rule}")))?,
            owner: self.owner.clone(),
            extra: extra.transpose()?,
            params: merge("params", &old.params, &self.params)?,
            refresh_params: merge("refresh_params", &old.refresh_params, &self.refresh_params)?,
        })
    }
}

fn patch_extra(old: &Extra, changes: Option<&RawValue>) -> Result<Extra, Problem> {
    let Some(changes) = changes else { return Ok(Extra::default()) };
    let patched = old.patched(&object("extra", changes)?);
    check_size("extra", patched.as_str())?;
    Ok(patched)
}

fn merge(field: &str, old: &Params, changes: &Changes) -> Result<Option<Params>, Problem> {
    let Some(Some(changes)) = changes else { return Ok(changes.as_ref().map(|_| Params::new())) };
    let kept = old.clone().into_iter().filter(|(key, _)| !changes.contains_key(key));
    let set = changes.iter().filter_map(|(key, value)| Some((key.clone(), value.clone()?)));
    let merged: Params = kept.chain(set).collect();
    check_size(field, &json!(merged).to_string())?;
    Ok(Some(merged))
}

/// Change a connection's owner, labels, extra fields or parameters
///
/// No token changes, so this works in any state, and a refresh in flight is not disturbed.
#[utoipa::path(patch, path = "/v1/connections/{c}", operation_id = "patch_connection", request_body = Patch,
    params(("If-Match" = Option<String>, Header)), responses((status = 200, body = ConnectionView)))]
pub(super) async fn patch(
    State(app): Shared,
    caller: May<ChangeConnections>,
    Segment(target): Segment,
    headers: HeaderMap,
    Body(patch): Body<Patch>,
) -> Result<Response, Problem> {
    let (record, precondition) = (app.connection(&caller, &target).await?, precondition(&headers)?);
    let amended =
        app.refresher.amend(record, |record| patch.applied_to(record), &precondition, caller.actor()).await?;
    view_with_etag(&app, &caller, &amended).await
}
