//! One node that holds one user's grant from a real server.

use serde_json::{Value, json};

use super::reasons;
use crate::support::{Cluster, Request, Setup, Store, until};

const PATH: &str = "/v1/connections/user";

pub struct User {
    pub cluster: Cluster,
}

impl User {
    /// `settings` are the keys of the provider's table.
    pub async fn connect(settings: &str, grant: &Value) -> Self {
        let cluster =
            Setup::on(Store::Sqlite).provider(&format!("[providers.real]\n{settings}")).start().await;
        let authorization = json!({ "provider": "real", "refresh_token": grant["refresh_token"], "dpop_key": grant["dpop_key"] });
        cluster.api().put(PATH).json(&authorization).await.expect(201);
        Self { cluster }
    }

    pub fn post(&self, rest: &str) -> Request {
        self.cluster.api().post(&format!("{PATH}{rest}"))
    }

    pub async fn reasons(&self) -> Vec<String> {
        reasons(self.cluster.api(), "user").await
    }

    pub async fn await_field(&self, field: &str, value: impl Into<Value>) {
        let value = value.into();
        let shows_it = async || self.cluster.api().get(PATH).await.expect(200)[field] == value;
        until(&format!("{field} to be {value}"), shows_it).await;
    }
}
