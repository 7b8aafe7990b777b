//! Signing in with a `.creds` file, to a server that trusts an operator's JWTs.

use async_nats::ConnectOptions;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use nkeys::KeyPair;
use serde_json::{Value, json};

use super::is_generation;
use crate::support::{Home, Nats, Setup, Store};

fn jwt(issuer: &KeyPair, subject: &KeyPair, mut nats: Value) -> String {
    nats["version"] = json!(2);
    let claims = json!({ "iat": 1, "iss": issuer.public_key(), "sub": subject.public_key(), "nats": nats });
    let signed = [json!({ "typ": "JWT", "alg": "ed25519-nkey" }), claims]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".");
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(issuer.sign(signed.as_bytes()).unwrap()))
}

/// A server's config in which this account has JetStream, with no limits.
fn config_trusting(account: &KeyPair) -> String {
    let (operator, system) = (KeyPair::new_operator(), KeyPair::new_account());
    let limits = json!({
        "subs": -1, "data": -1, "payload": -1, "conn": -1, "imports": -1, "exports": -1, "wildcards": true,
        "mem_storage": -1, "disk_storage": -1, "streams": -1, "consumer": -1,
    });
    format!(
        "operator: {:?}\nsystem_account: {system_key:?}\nresolver: MEMORY\n\
         resolver_preload {{ {system_key}: {:?}, {}: {:?} }}",
        jwt(&operator, &operator, json!({ "type": "operator" })),
        jwt(&operator, &system, json!({ "type": "account" })),
        account.public_key(),
        jwt(&operator, account, json!({ "type": "account", "limits": limits })),
        system_key = system.public_key(),
    )
}

/// The file of a new user of the account, as `nsc` writes it.
fn creds(account: &KeyPair) -> String {
    let user = KeyPair::new_user();
    let jwt = jwt(account, &user, json!({ "type": "user", "subs": -1, "data": -1, "payload": -1 }));
    [("NATS USER JWT", jwt), ("USER NKEY SEED", user.seed().unwrap())]
        .map(|(label, text)| format!("-----BEGIN {label}-----\n{text}\n------END {label}------\n"))
        .join("\n")
}

#[tokio::test]
async fn it_publishes_as_the_user_of_a_creds_file_and_not_as_one_of_an_unknown_account() {
    let (account, files) = (KeyPair::new_account(), Home::empty());
    let options = ConnectOptions::with_credentials(&creds(&account)).unwrap();
    let nats = Nats::start_with(&config_trusting(&account), options).await;
    files.write("user.creds", &creds(&KeyPair::new_account()));
    let setting = format!("nats.credentials_file = {:?}", files.path("user.creds"));
    let mut cluster = Setup::on(Store::Sqlite).setting(&setting).nats(&nats).start().await;
    cluster.connect("mail").await.assert_survived(1).await;
    cluster.nodes[0].process.announced("authorization violation").await;

    files.write("user.creds", &creds(&account));
    cluster.nodes[0].restart().await;

    nats.messages_through(is_generation(2)).await;
}
