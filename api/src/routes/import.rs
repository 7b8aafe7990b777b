//! Moving in: creating connections by the batch, and ending their standby.

use std::{collections::BTreeMap, fmt, sync::Arc};

use axum::{Extension, Json, extract::State};
use futures_util::future::try_join_all;
use ledger::{Name, Owner, ProviderName, Record, Status, Tenant, Timestamp};
use refresher::{Arrival, ImportMode, Imported, Refusal};
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{Error, SeqAccess, Visitor},
};
use serde_json::value::RawValue;
use tokio::sync::Semaphore;
use utoipa::ToSchema;

use super::authorizations::Authorization;
use crate::{
    access::{Caller, ChangeConnections, May},
    app::{App, Shared},
    input::{Body, part},
    page::cursor,
    problem::{Code, Problem, invalid, require},
};

const MAX_ITEMS: usize = 1000;
/// Of the items that are being stored, in which time they take many times their size. Other batches wait as text.
const WORKING_BYTES: usize = 4 << 20;

pub(super) fn budget() -> Arc<Semaphore> {
    Arc::new(Semaphore::new(WORKING_BYTES))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ImportBatch {
    /// Each is the body of a PUT, with its `name` and, for the server's admin key, perhaps a `tenant`.
    #[schema(value_type = Vec<Object>, max_items = 1000)]
    #[serde(deserialize_with = "items")]
    items: Vec<Box<RawValue>>,
    /// Only say what would happen.
    #[serde(default)]
    dry_run: bool,
    /// Give newer tokens to connections that are on standby. They stay on standby.
    #[serde(default)]
    update_standby: bool,
}

/// Stops at the first item too many, since a body can hold a million.
fn items<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Box<RawValue>>, D::Error> {
    struct Items;

    impl<'de> Visitor<'de> for Items {
        type Value = Vec<Box<RawValue>>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list of objects")
        }

        fn visit_seq<S: SeqAccess<'de>>(self, mut list: S) -> Result<Self::Value, S::Error> {
            let mut items = Vec::new();
            while let Some(item) = list.next_element::<Box<RawValue>>()? {
                if items.len() == MAX_ITEMS {
                    return Err(Error::custom(format!("a batch has {MAX_ITEMS} at most")));
                }
                if !item.get().starts_with('{') {
                    return Err(Error::custom("expected a list of objects"));
                }
                items.push(item);
            }
            Ok(items)
        }
    }

    deserializer.deserialize_seq(Items)
}

#[derive(Deserialize)]
struct Address {
    name: Name,
    tenant: Option<Tenant>,
}

#[derive(Default, Serialize, ToSchema)]
pub(super) struct ImportReport {
    created: usize,
    updated: usize,
    /// Their connections have those tokens, or had them once.
    unchanged: usize,
    failed: Vec<FailedItem>,
}

#[derive(Serialize, ToSchema)]
struct FailedItem {
    /// Its place in `items`, from 0.
    index: usize,
    code: Code,
    detail: String,
}

impl ImportReport {
    fn fail(&mut self, index: usize, Problem { code, detail, .. }: Problem) {
        self.failed.push(FailedItem { index, code, detail });
    }
}

fn arrival(item: &RawValue, caller: &Caller, now: Timestamp) -> Result<Arrival, Problem> {
    let mut fields: BTreeMap<String, &RawValue> =
        serde_json::from_str(item.get()).map_err(|_| invalid("A field's name is not valid Unicode."))?;
    let Address { name, tenant } =
        part(["name", "tenant"].into_iter().filter_map(|field| fields.remove_entry(field)))?;
    let offer = part::<Authorization>(fields)?.into_offer(now)?;
    let caller = caller.acting_for(tenant)?;
    caller.check_name(&name)?;
    Ok(Arrival { tenant: caller.tenant().clone(), name, offer })
}

/// Create up to 1000 connections
///
/// Each item succeeds or fails by itself. No provider is called, and repeating the request changes nothing.
#[utoipa::path(post, path = "/v1/import", operation_id = "import_connections", request_body = ImportBatch,
    responses((status = 200, body = ImportReport)))]
pub(super) async fn import(
    State(app): Shared,
    Extension(budget): Extension<Arc<Semaphore>>,
    caller: May<ChangeConnections>,
    Body(batch): Body<ImportBatch>,
) -> Result<Json<ImportReport>, Problem> {
    let bytes: usize = batch.items.iter().map(|item| item.get().len()).sum();
    let _permit = budget.acquire_many(bytes.min(WORKING_BYTES) as u32).await;
    app.worker.run(store_batch(app.clone(), caller, batch)).await.map(Json)
}

async fn store_batch(
    app: Arc<App>,
    caller: May<ChangeConnections>,
    batch: ImportBatch,
) -> Result<ImportReport, Problem> {
    let ImportBatch { items, dry_run, update_standby } = batch;
    let (mut report, now) = (ImportReport::default(), app.ledger.now());
    let (mut indexes, mut arrivals) = (Vec::new(), Vec::with_capacity(items.len()));
    for (index, item) in items.into_iter().enumerate() {
        match arrival(&item, &caller, now) {
            Ok(arrival) => {
                indexes.push(index);
                arrivals.push(arrival);
            }
            Err(problem) => report.fail(index, problem),
        }
    }
    let outcomes =
        app.refresher.import(arrivals, ImportMode { dry_run, update_standby }, caller.actor()).await?;
    for (index, outcome) in indexes.into_iter().zip(outcomes) {
        match outcome {
            Ok(Imported::Created) => report.created += 1,
            Ok(Imported::Updated) => report.updated += 1,
            Ok(Imported::Unchanged) => report.unchanged += 1,
            Err(refusal) => report.fail(index, item_problem(refusal)),
        }
    }
    report.failed.sort_by_key(|item| item.index);
    Ok(report)
}

/// Some refusals need other advice in an import than in a PUT.
fn item_problem(refusal: Refusal) -> Problem {
    match refusal {
        Refusal::PreconditionFailed => Code::PreconditionFailed.because(
            "A connection of this name has other tokens. PUT these if they are newer; or, if it is on standby, \
             import them with --update-standby.",
        ),
        Refusal::WouldLoseToken => invalid("refresh_token: this is missing, and the connection would lose the one it has"),
        refusal => refusal.into(),
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Activation {
    /// Needed if there is no `provider` or `owner`.
    #[serde(default)]
    all: bool,
    provider: Option<ProviderName>,
    owner: Option<Owner>,
    /// Also those that `handover` gave away. If their new home has used their tokens, that can revoke the grants.
    #[serde(default)]
    handed_over: bool,
    /// Only count them.
    #[serde(default)]
    dry_run: bool,
    cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct ActivationReport {
    activated: usize,
    /// Left on standby, because they were handed over.
    skipped: usize,
    /// Pass it as `cursor` to go on. Null at the end.
    next: Option<String>,
}

/// End the standby of many connections
///
/// Each call looks at up to 1000 connections. Repeat it with `cursor` until `next` is null.
#[utoipa::path(post, path = "/v1/activate", operation_id = "activate_connections", request_body = Activation,
    responses((status = 200, body = ActivationReport)))]
pub(super) async fn activate(
    State(app): Shared,
    caller: May<ChangeConnections>,
    Body(activation): Body<Activation>,
) -> Result<Json<ActivationReport>, Problem> {
    let Activation { all, provider, owner, handed_over, dry_run, cursor: after } = activation;
    let is_chosen = all || provider.is_some() || owner.is_some();
    require(is_chosen, "Say which connections: give `provider`, `owner` or `all`.")?;
    let mut page = app.all_connections(&caller, cursor(after.as_deref())?).await?;
    page.items.retain(|record @ Record { state, .. }| {
        !record.is_damaged()
            && state.status() == Status::Standby
            && provider.as_ref().is_none_or(|provider| *provider == state.provider)
            && (owner.is_none() || owner == state.owner)
    });
    let skipped = page.items.extract_if(.., |record| record.state.handed_over && !handed_over).count();
    let activated = if dry_run {
        page.items.len()
    } else {
        let records = page.items.into_iter().map(Arc::new);
        let activated =
            try_join_all(records.map(|record| app.refresher.activate_in_bulk(record, caller.actor())));
        activated.await?.into_iter().flatten().count()
    };
    Ok(Json(ActivationReport { activated, skipped, next: page.next }))
}
