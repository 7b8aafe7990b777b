//! Against a server that we did not write: npm's `oidc-provider`, with rotation on.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::support::{Cluster, OidcProvider, Setup, Store, text, until};

const CONNECTION: &str = "/v1/connections/user";

/// Two nodes that hold a grant from a real authorization-code flow, and that flow's token reply.
async fn connect(provider: &OidcProvider) -> (Cluster, Value) {
    let cluster = Setup::on(Store::Postgres).nodes(2).provider(&provider.config()).start().await;
    let tokens = provider.authorize().await;
    let authorization = json!({
        "provider": "oidc",
        "refresh_token": tokens["refresh_token"],
        "access_token": tokens["access_token"],
        "expires_in": tokens["expires_in"],
    });
    cluster.api().put(CONNECTION).json(&authorization).await.expect(201);
    (cluster, tokens)
}

#[tokio::test]
async fn a_grant_survives_a_hundred_rotations_under_concurrent_callers_on_two_nodes() {
    let provider = OidcProvider::start().await;
    let (cluster, _) = connect(&provider).await;
    let refresh = format!("{CONNECTION}/refresh");

    for generation in 1..=100 {
        let rejected = json!({ "generation": generation });
        let callers =
            (0..8).map(async |turn| cluster.api_at(turn).post(&refresh).json(&rejected).await.expect(200));
        let tokens = join_all(callers).await;

        assert!(tokens.iter().all(|token| token == &tokens[0]), "{tokens:#?}");
        assert_eq!(tokens[0]["generation"], generation + 1);
        assert!(provider.is_active(text(&tokens[0]["access_token"])).await);
    }

    assert_eq!(provider.record().await, json!({ "exchanges": 100, "refusals": 0, "revoked_grants": 0 }));
}

/// This also shows that the test above would notice a token sent twice.
#[tokio::test]
async fn a_replay_by_another_program_ends_the_grant_and_the_connection() {
    let provider = OidcProvider::start().await;
    let (cluster, first) = connect(&provider).await;
    let refresh = || cluster.api().post(&format!("{CONNECTION}/refresh"));
    refresh().await.expect(200);

    assert_eq!(provider.refresh(text(&first["refresh_token"])).await["error"], "invalid_grant");

    refresh().await.problem(409, "reauthorization_required");
    refresh().await.problem(409, "reauthorization_required");
    assert_eq!(provider.record().await, json!({ "exchanges": 1, "refusals": 2, "revoked_grants": 1 }));
}

#[tokio::test]
async fn logout_revokes_the_grant() {
    let provider = OidcProvider::start().await;
    let (cluster, tokens) = connect(&provider).await;
    assert!(provider.is_active(text(&tokens["refresh_token"])).await);

    cluster.api().post(&format!("{CONNECTION}/revoke")).await.expect(200);

    let connection = async || cluster.api().get(CONNECTION).await.expect(200);
    until("the provider to confirm", async || connection().await["provider_revocation"] == "confirmed").await;
    assert!(!provider.is_active(text(&tokens["refresh_token"])).await);
}
