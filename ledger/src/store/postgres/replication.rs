//! Knowing that a commit has reached the synchronous standby.
//!
//! When the wait for a standby is cancelled, Postgres cannot undo the commit. It reports success, and only a
//! warning tells the difference. sqlx passes warnings to `tracing` and nowhere else, so that is where we listen.

use std::{cell::Cell, sync::LazyLock};

use tracing::{
    Dispatch, Event, Level, Metadata, Subscriber,
    field::Field,
    instrument::WithSubscriber,
    level_filters::LevelFilter,
    span::{Attributes, Id, Record},
};

use crate::StoreError;

/// How far settings reach. Behind a pooler, a session's would pass to other clients.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    Session,
    Transaction,
}

/// A statement of no rows that makes commits wait for the standby, and lets the warning through. The lock timeout
/// ends a backend that its node has given up on, or they would pile up behind one that waits.
/// The `append` procedure has settings of its own for all three.
pub(super) fn durable_settings(scope: Scope) -> String {
    let is_local = scope == Scope::Transaction;
    format!(
        "SELECT WHERE set_config('synchronous_commit', CASE current_setting('synchronous_commit')
                                 WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, {is_local})
                   || set_config('client_min_messages', 'warning', {is_local})
                   || set_config('lock_timeout', '10s', {is_local}) IS NULL"
    )
}

/// While a process has only one subscriber, `tracing` decides for good whether an event is wanted by asking the
/// thread that first meets it. The second one here rules that out.
static LISTENERS: LazyLock<[Dispatch; 2]> = LazyLock::new(|| [Listener, Listener].map(Dispatch::new));

tokio::task_local! {
    static WARNING: Cell<Option<String>>;
}

/// Runs a commit. If it may not have reached the standby, its fate is as unknown as if its answer were lost.
pub(super) async fn confirmed<T>(
    commit: impl Future<Output = Result<T, StoreError>>,
) -> Result<T, StoreError> {
    let listening = async {
        let result = commit.with_subscriber(LISTENERS[0].clone()).await?;
        match WARNING.with(Cell::take) {
            None => Ok(result),
            Some(warning) => {
                Err(StoreError::Interrupted(format!("a commit may not be replicated: {warning}")))
            }
        }
    };
    WARNING.scope(Cell::new(None), listening).await
}

/// Warnings come in the server's language and without their code, so any that is not known to be harmless counts.
/// The one about transaction ids comes with every commit, for as long as a vacuum is overdue.
fn may_mean_unreplicated(warning: &str) -> bool {
    !warning.contains("must be vacuumed within")
}

struct Listener;

impl Subscriber for Listener {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target() == "sqlx::postgres::notice" && *metadata.level() <= Level::WARN
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(LevelFilter::WARN)
    }

    fn event(&self, event: &Event<'_>) {
        let mut warning = String::new();
        event.record(&mut |_: &Field, value: &dyn std::fmt::Debug| warning = format!("{value:?}"));
        if self.enabled(event.metadata()) && may_mean_unreplicated(&warning) {
            let _ = WARNING.try_with(|heard| heard.set(Some(warning)));
        }
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}
