//! `django-oauth-toolkit` through its preset, behind a proxy that loses replies.

use serde_json::json;

use super::user::User;
use crate::support::{Django, Loss, Proxy, text};

async fn behind_a_proxy(grace_seconds: u32) -> (Django, Proxy, String) {
    let (django, proxy) = (Django::start(grace_seconds).await, Proxy::start().await);
    proxy.forward_to(&django.address);
    let settings = format!(
        "preset = 'django-oauth-toolkit'\nbase_url = '{}/o'\nclient_id = '{}'\nclient_secret = '{}'\n",
        proxy.url,
        Django::CLIENT_ID,
        Django::CLIENT_SECRET,
    );
    (django, proxy, settings)
}

#[tokio::test]
async fn lost_replies_are_recovered_inside_its_grace_period() {
    let (django, proxy, settings) = behind_a_proxy(30).await;
    let grant = django.authorize().await;
    let user = User::connect(&(settings + "grace = '30s'"), &grant).await;

    for generation in 2..=6 {
        proxy.lose(Loss::Reply);
        assert_eq!(user.post("/refresh").await.expect(200)["generation"], generation);
    }
    assert_eq!(user.reasons().await, ["forced", "inside_grace"].repeat(5));
    user.post("/refresh").await.expect(200);

    // Reuse protection is on, so any send that the grace period did not cover would have ended the grant.
    assert_eq!(django.refresh(text(&grant["refresh_token"])).await["error"], "invalid_grant");
    user.post("/refresh").await.problem(409, "reauthorization_required");
}

#[tokio::test]
async fn without_a_grace_period_a_lost_reply_is_held() {
    let (django, proxy, settings) = behind_a_proxy(0).await;
    let user = User::connect(&settings, &django.authorize().await).await;

    proxy.lose(Loss::Reply);
    user.post("/refresh").await.problem(409, "outcome_uncertain");
    user.post("/refresh").await.problem(409, "outcome_uncertain");
    assert_eq!(proxy.refreshes(), 1);
    user.post("/resolve").json(&json!({ "action": "resend" })).await.expect(200);
    user.await_field("revoked_reason", "lost_rotation").await;

    let grant = django.authorize().await;
    let leaving = User::connect(&settings, &grant).await;
    leaving.post("/revoke").await.expect(200);
    leaving.await_field("provider_revocation", "confirmed").await;
    assert_eq!(django.refresh(text(&grant["refresh_token"])).await["error"], "invalid_grant");
}
