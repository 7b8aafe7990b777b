//! Clients that know only OAuth, and the examples of clients.

mod examples;
mod token_endpoint;

use crate::support::{Cluster, text};

/// A new key's id and secret.
async fn credentials(cluster: &Cluster, tenant: &str, role: &str) -> (String, String) {
    let key = cluster.api().make_key(tenant, role).await.expect(201);
    (text(&key["id"]).into(), text(&key["key"]).into())
}
