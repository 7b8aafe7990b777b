use super::*;

on_both_stores!(
    a_row_that_was_edited_does_not_open,
    a_superseded_token_is_destroyed,
    only_its_master_key_opens_a_ledger
);

async fn a_row_that_was_edited_does_not_open(store: Store) {
    let ledger = store.open().await;
    connect(&ledger, "other").await;
    let edits = [
        "tenant = 'north'",
        "name = 'renamed'",
        "version = 7",
        "snapshot = replace(snapshot, '\"generation\":1', '\"generation\":2')",
        "sealed = (SELECT sealed FROM streams WHERE name = 'other')",
    ];
    for (number, edit) in edits.into_iter().enumerate() {
        let id = connect(&ledger, &number.to_string()).await.id;
        ledger
            .store()
            .write(Sql::new("UPDATE streams SET").push(edit).push("WHERE id = ?").bind(id))
            .await
            .unwrap();

        let read = store.afresh(&ledger).await.get::<Connection>(id).await;
        assert!(matches!(read, Err(StoreError::Damaged(_))), "{edit}");
    }
}

async fn a_superseded_token_is_destroyed(store: Store) {
    let ledger = store.open().await;
    let first = connect(&ledger, "mail").await;

    authorize(&ledger, &first, "successor").await.unwrap();

    assert_eq!(tokens(&store.afresh(&ledger).await.reread(first.id).await.unwrap()), ["successor"]);
    let fingerprint = first.state.tokens.refresh.unwrap();
    assert_eq!(ledger.sightings(fingerprint).await.unwrap(), [(first.id, Version(1))]);
}

async fn only_its_master_key_opens_a_ledger(store: Store) {
    let database = store.open().await.store().clone();

    let opened = Ledger::open(database, &MasterKey::generate()).await;

    assert!(matches!(opened, Err(StoreError::WrongMasterKey)));
}

#[tokio::test]
async fn tenants_cannot_compare_fingerprints() {
    let ledger = Store::sqlite().open().await;
    let of = |tenant: &str, token| ledger.keyring().fingerprint(&tenant.parse().unwrap(), token);

    assert_eq!(of("north", "token"), of("north", "token"));
    assert_ne!(of("north", "token"), of("south", "token"));
    assert_ne!(of("north", "token"), of("nort", "htoken"));
}
