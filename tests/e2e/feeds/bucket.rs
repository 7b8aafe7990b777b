//! The key-value view.

use serde_json::json;

use super::{await_quiet, lose_a_reply};
use crate::support::{Nats, Setup, Store};

on_both_stores!(the_bucket_follows_a_connection_until_it_is_erased);

async fn the_bucket_follows_a_connection_until_it_is_erased(store: Store) {
    let nats = Nats::start().await;
    let cluster = Setup::on(store).nodes(2).nats(&nats).start().await;
    let mail =
        cluster.authorize("mail:user@example.com").with("owner", "payments").with("scopes", json!(["read"]));
    let mail = mail.create().await;

    mail.assert_survived(1).await;
    let entry = nats.entry(&mail.id, |entry| entry["generation"] == 2).await;
    let shown = mail.show().await;
    for field in ["provider", "owner", "status", "version", "scopes", "expires_at", "last_success_at"] {
        assert_eq!(entry[field], shown[field], "{field}");
    }
    assert!(!entry.to_string().contains("example.com"), "a name is personal data: {entry}");

    lose_a_reply(&mail).await;
    let held = nats.entry(&mail.id, |entry| entry["status"] == "uncertain").await;
    await_quiet(&cluster).await;
    nats.jetstream().await.get_stream("KV_token-ledger-view").await.unwrap().purge().await.unwrap();
    cluster.api().post("/v1/projections/nats-view/rebuild").await.expect(202);
    assert_eq!(nats.entry(&mail.id, |_| true).await, held);

    mail.delete("").await.expect(204);
    nats.entry(&mail.id, |entry| entry == "DEL").await;
}
