//! Cases that need the crate's private parts. Tampering through SQL is tested end to end, on both stores.

use tempfile::TempDir;
use uuid::Uuid;

use super::{
    checkpointer::{Backlog, checkpoint},
    fault::CheckError,
    *,
};
use crate::{
    Actor, Aggregate, ApiKey, Cause, Database, Event, KeyId, Ledger, Location, MasterKey, Position, Record,
    Sql, Tenant, Timestamp, Version, crypto::sealed_row::SealedRow,
};

struct Fixture {
    ledger: Ledger,
    master: MasterKey,
    _dir: TempDir,
}

impl Fixture {
    async fn new() -> Self {
        let (dir, master) = (TempDir::new().unwrap(), MasterKey::generate());
        let database = Database::open(&Location::Sqlite(dir.path().join("ledger.db"))).await.unwrap();
        Self { ledger: Ledger::open(database, &master).await.unwrap(), master, _dir: dir }
    }

    /// A stream of its own with this many events, all of which have the same anchor.
    async fn append(&self, events: usize) {
        let record = Record::<ApiKey>::new(KeyId::generate(), Tenant::default(), None);
        let draft =
            record.draft(self.ledger.now()).with(vec![Event::KeyRemoved { by: Actor::Admin }; events]);
        self.ledger.commit(draft).await.unwrap().unwrap();
    }

    async fn run(&self, statements: &[&'static str]) {
        for statement in statements {
            self.ledger.store().write(Sql::new(statement)).await.unwrap();
        }
    }

    async fn audit(&self) -> Audit {
        Audit::open(self.ledger.store().clone(), &self.master).await.unwrap()
    }

    async fn verify(&self) -> Report {
        self.audit().await.verify(Vec::new(), drop).await.unwrap()
    }

    async fn problems(&self) -> Vec<(i64, Problem)> {
        self.verify().await.faults.iter().map(|fault| (fault.position.0, fault.problem)).collect()
    }

    /// Gives the only stream another snapshot, sealed as a server would.
    async fn store_snapshot(&self, snapshot: &str) {
        let database = self.ledger.store();
        let rows =
            database.fetch(Sql::new("SELECT").push(SealedRow::COLUMNS).push("FROM streams")).await.unwrap();
        let row = SealedRow { snapshot, ..SealedRow::new(&rows[0]).unwrap() };
        let sealed = row.seal(&Default::default(), self.ledger.keyring());
        database
            .write(Sql::new("UPDATE streams SET snapshot = ?, sealed = ?").bind(snapshot).bind(sealed))
            .await
            .unwrap();
    }
}

#[tokio::test]
async fn an_empty_ledger_is_intact_and_gets_no_checkpoint() {
    let fixture = Fixture::new().await;
    assert_eq!(checkpoint(&fixture.ledger).await.unwrap(), Backlog::Cleared);
    let report = fixture.verify().await;
    assert_eq!((report.events, report.faults), (0, vec![]));
}

#[tokio::test]
async fn every_page_of_events_and_of_streams_is_checked() {
    let fixture = Fixture::new().await;
    for events in [1500, 500].into_iter().chain([1; 600]) {
        fixture.append(events).await;
    }
    let report = fixture.verify().await;
    assert_eq!((report.events, report.streams, report.faults), (2600, 602, vec![]));

    fixture
        .run(&["DELETE FROM streams WHERE id IN (SELECT stream FROM events WHERE position IN (2498, 2600))"])
        .await;
    assert_eq!(fixture.problems().await, [(2498, Problem::RowMissing), (2600, Problem::RowMissing)]);
}

#[tokio::test]
async fn what_is_appended_after_the_start_is_no_fault() {
    let fixture = Fixture::new().await;
    let (ledger, provider) = (&fixture.ledger, "acme".parse().unwrap());
    let record = async |event| {
        let health = ledger.health(&Tenant::default(), &provider).await.unwrap();
        ledger.commit(health.draft(ledger.now()).with([event])).await.unwrap().unwrap();
    };
    record(Event::ProviderDown { provider: provider.clone(), cause: Cause::NoAnswer, again: false }).await;
    let audit = fixture.audit().await;
    record(Event::ProviderUp { provider: provider.clone(), remaining: None }).await;
    fixture.append(1).await;
    checkpoint(ledger).await.unwrap();

    let report = audit.verify(Vec::new(), drop).await.unwrap();
    assert_eq!((report.events, report.faults), (1, vec![]));
}

#[tokio::test]
async fn a_snapshot_may_lack_defaulted_fields_but_not_disagree() {
    let fixture = Fixture::new().await;
    fixture.append(1).await;
    fixture.store_snapshot(r#"{"role":null}"#).await;
    assert_eq!(fixture.problems().await, []);
    fixture.store_snapshot(r#"{"role":"admin"}"#).await;
    assert_eq!(fixture.problems().await, [(1, Problem::RowDiffers)]);
}

#[tokio::test]
async fn a_newer_kind_of_stream_is_not_called_tampering() {
    #[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
    struct Novel;

    impl Aggregate for Novel {
        const KIND: &'static str = "novel";
        type Id = Uuid;

        fn apply(&mut self, _: &Event, _: Version, _: Timestamp) {}
    }

    let fixture = Fixture::new().await;
    let draft = Record::<Novel>::new(Uuid::max(), Tenant::default(), None).draft(fixture.ledger.now());
    fixture.ledger.commit(draft.with([Event::Reassessed])).await.unwrap().unwrap();
    let error = fixture.audit().await.verify(Vec::new(), drop).await.unwrap_err();
    assert!(error.to_string().contains("newer token-ledger"), "{error}");
}

#[tokio::test]
async fn racing_nodes_sign_one_checkpoint_and_only_for_new_events() {
    let fixture = Fixture::new().await;
    for round in 1..=2 {
        fixture.append(3).await;
        let (one, other) = tokio::join!(checkpoint(&fixture.ledger), checkpoint(&fixture.ledger));
        assert!([one.unwrap(), other.unwrap()].contains(&Backlog::Cleared));
        checkpoint(&fixture.ledger).await.unwrap();

        let report = fixture.verify().await;
        assert_eq!((report.checkpoints, report.checkpointed_through.0), (round, round as i64 * 4 - 1));
        assert_eq!(report.faults, []);
    }
}

#[tokio::test]
async fn no_checkpoint_signs_an_altered_event() {
    let fixture = Fixture::new().await;
    fixture.append(3).await;
    fixture
        .run(&["DROP TRIGGER events_are_never_updated", "UPDATE events SET at_ms = 1 WHERE position = 2"])
        .await;

    let stop = checkpoint(&fixture.ledger).await.unwrap_err();
    assert!(matches!(stop, CheckError::Fault(Fault { position: Position(2), .. })), "{stop}");
    assert_eq!(fixture.audit().await.size(), 3);
}

#[tokio::test]
async fn a_checkpoint_fixes_the_order_of_commits_that_had_not_seen_each_other() {
    let fixture = Fixture::new().await;
    fixture.append(1).await;
    tokio::join!(fixture.append(1), fixture.append(1), fixture.append(1));
    checkpoint(&fixture.ledger).await.unwrap();
    let swap = [
        "DROP TRIGGER events_are_never_updated",
        "UPDATE events SET position = position - 5 WHERE position IN (2, 3)",
        "UPDATE events SET position = -position WHERE position < 0",
    ];
    fixture.run(&swap).await;
    assert_eq!(fixture.problems().await, [(1, Problem::Diverged)]);
}
