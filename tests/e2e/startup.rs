//! Starting a server: keys, locks, migrations and config.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use base64::prelude::{BASE64_STANDARD, Engine};
use sandbox::{Behaviour, Provider};

use crate::support::{ADMIN_KEY, Cluster, Connection, Home, MASTER_KEY, Node, Postgres, Setup, Store};

on_both_stores!(a_wrong_or_missing_master_key_stops_the_start);

#[tokio::test]
async fn a_first_start_needs_no_settings_and_says_where_its_keys_are() {
    let mut node = Node::start(Home::empty()).await;

    assert_eq!(node.process.stdout(), format!("token-ledger listening on {}\n", node.url()));
    assert!(node.home.sqlite_file("").is_file());
    let files = ["master.key", "admin.key"].map(|name| node.home.path("config/token-ledger").join(name));
    let read_keys = || files.each_ref().map(|file| fs::read_to_string(file).unwrap().trim().to_owned());
    let (keys, log) = (read_keys(), node.process.stderr());
    for (file, key) in files.iter().zip(&keys) {
        assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
        assert!(log.contains(file.to_str().unwrap()) && !log.contains(key), "{log}");
    }

    node.terminate().await;
    node.restart().await;
    assert_eq!(read_keys(), keys);
    node.api().with_key(&keys[1]).get("/v1/keys").await.expect(200);
    let url = node.url();
    node.home.run(&["connections", "list", "--url", &url]).await.succeeded();
}

async fn a_wrong_or_missing_master_key_stops_the_start(store: Store) {
    let mut cluster = Cluster::start(store).await;
    let mail = cluster.connect("mail").await;
    let node = &mut cluster.nodes[0];
    node.terminate().await;

    for key in [&BASE64_STANDARD.encode([7; 32]), &BASE64_STANDARD.encode([7; 16]), "not base64"] {
        node.home.set("TOKEN_LEDGER_MASTER_KEY", key);
        node.home.serve().exit().await.failed_naming(&["master key"]);
    }
    node.home.unset("TOKEN_LEDGER_MASTER_KEY");
    node.home.serve().exit().await.failed_naming(&["TOKEN_LEDGER_MASTER_KEY"]);
    assert!(!node.home.path("config/token-ledger/master.key").exists());

    node.home.write("master", &(BASE64_STANDARD.encode(MASTER_KEY) + "\n"));
    node.home.set("TOKEN_LEDGER_MASTER_KEY_FILE", "master");
    node.restart().await;
    mail.assert_survived(1).await;
}

#[tokio::test]
async fn no_master_key_is_generated_for_postgres() {
    let mut home = Home::with_keys();
    home.unset("TOKEN_LEDGER_MASTER_KEY");
    home.set("TOKEN_LEDGER_DATABASE_URL", &Postgres::shared_database().await);

    home.serve().exit().await.failed_naming(&["TOKEN_LEDGER_MASTER_KEY"]);
}

#[tokio::test]
async fn a_short_admin_key_stops_the_start() {
    let mut home = Home::with_keys();
    home.set("TOKEN_LEDGER_ADMIN_KEY", &ADMIN_KEY[..31]);

    home.serve().exit().await.failed_naming(&["TOKEN_LEDGER_ADMIN_KEY", "32"]);
}

#[tokio::test]
async fn a_second_server_on_one_sqlite_file_is_refused() {
    let cluster = Cluster::start(Store::Sqlite).await;
    let mail = cluster.connect("mail").await;

    cluster.nodes[0].home.serve().exit().await.failed_naming(&["another"]);

    mail.assert_survived(1).await;
}

#[tokio::test]
async fn nodes_that_migrate_at_once_share_one_ledger() {
    let cluster = Setup::on(Store::Postgres).nodes(5).start().await;
    let mail = cluster.connect("mail").await;

    for (node, generation) in (0..5).zip(1..) {
        mail.via(cluster.api_at(node)).assert_survived(generation).await;
    }
}

#[tokio::test]
async fn a_bad_config_names_the_file_and_the_key() {
    let good = "[providers.acme]\ntoken_url = 'http://127.0.0.1/token'\nclient_id = 'id'\nclient_secret = 'hush-hush'\n";
    let plus = |line| format!("{good}{line}");
    let cases: [(String, &[&str]); 11] = [
        (format!("caler_wait = '1s'\n{good}"), &["caler_wait", "caller_wait"]),
        (plus("timeuot = '2s'"), &["acme", "timeuot", "timeout"]),
        (plus("timeout = 'soon'"), &["acme", "timeout"]),
        (plus("timeout = '1ms'"), &["acme", "timeout", "200ms"]),
        (plus("reuse = 'fine'"), &["acme", "reuse", "harmless"]),
        (plus("max_concurrency = 0"), &["acme", "max_concurrency"]),
        (plus("client_secret_env = 'ACME_SECRET'"), &["acme", "client_secret_env"]),
        (good.replace("client_secret = 'hush-hush'", "client_secret_env = 'UNSET'"), &["acme", "UNSET"]),
        (good.replace("127.0.0.1", "acme.example"), &["acme", "token_url", "https"]),
        (good.replace("client_id = 'id'", ""), &["acme", "client_id"]),
        (good.replace("hush-hush'", "hush-hush"), &["line 4"]),
    ];
    let mut home = Home::with_keys();
    home.set("TOKEN_LEDGER_CONFIG", "acme.toml");
    home.serve().exit().await.failed_naming(&["acme.toml"]);

    for (config, words) in cases {
        home.write("acme.toml", &config);
        let output = home.serve().exit().await;
        assert!(!output.stderr.contains("hush-hush"), "the secret is quoted: {}", output.stderr);
        output.failed_naming(&[words, &["acme.toml"]].concat());
    }
}

#[tokio::test]
async fn a_client_secret_can_come_from_the_environment_or_a_file() {
    let provider = Provider::start(Behaviour::default()).await.unwrap();
    let secret = provider.behaviour().client_secret;
    for source in ["client_secret_env = 'SECRET' #", "client_secret_file = 'secret' #"] {
        let mut home = Home::with_keys();
        home.set("SECRET", &secret);
        home.write("secret", &format!("{secret}\n"));
        home.write("token-ledger.toml", &provider.config("sandbox").replace("client_secret =", source));
        let node = Node::start(home).await;

        Connection::new(node.api(), "mail", provider.grant()).create().await.assert_survived(1).await;
    }
}
