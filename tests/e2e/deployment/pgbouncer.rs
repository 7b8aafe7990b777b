//! Through PgBouncer in transaction mode, with nothing set on either side for the other's sake.

use std::process::Command;

use futures_util::future::join_all;
use serde_json::json;
use sqlx::{Connection, PgConnection, Row};
use url::Url;

use crate::support::{Cluster, Home, Postgres, Process, Setup, Store, free_port};

/// Fewer than the nodes' connections, so that they must share.
const SESSIONS: usize = 3;

struct PgBouncer {
    _process: Process,
    url: String,
}

impl PgBouncer {
    async fn start() -> Self {
        let (database, port) = (Url::parse(&Postgres::shared_database().await).unwrap(), free_port());
        let home = Home::empty();
        home.write(
            "pgbouncer.ini",
            &format!(
                "[databases]\nledger = host=127.0.0.1 port={} dbname={} user=postgres\n\
                 [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n\
                 pool_mode = transaction\ndefault_pool_size = {SESSIONS}\nserver_round_robin = 1\n",
                database.port().unwrap(),
                &database.path()[1..],
            ),
        );
        let mut command = Command::new("pgbouncer");
        command.env("PATH", std::env::var("PATH").unwrap() + ":/usr/sbin").arg(home.path("pgbouncer.ini"));
        if nix::unistd::geteuid().is_root() {
            command.arg("--user=nobody");
        }
        let mut process = Process::spawn(&mut command);
        process.announced("process up").await;
        Self { _process: process, url: format!("postgres://postgres@127.0.0.1:{port}/ledger") }
    }

    async fn cluster(&self) -> Cluster {
        Setup::on(Store::Postgres).nodes(2).env("TOKEN_LEDGER_DATABASE_URL", &self.url).start().await
    }

    async fn prepared_statements(&self) -> i64 {
        let options = self.url.parse::<sqlx::postgres::PgConnectOptions>().unwrap().extra_float_digits(None);
        let mut connection = PgConnection::connect_with(&options).await.unwrap();
        let mut total = 0;
        for _ in 0..SESSIONS * 3 {
            let count =
                sqlx::raw_sql("SELECT count(*) FROM pg_prepared_statements").fetch_one(&mut connection);
            total += count.await.unwrap().get::<i64, _>(0);
        }
        total
    }
}

#[tokio::test]
async fn two_nodes_migrate_and_share_each_exchange() {
    let pgbouncer = PgBouncer::start().await;
    let cluster = &pgbouncer.cluster().await;

    join_all((0..10).map(async |number| {
        let mail = cluster.connect(&format!("mail-{number}")).await;
        for generation in 1..=3 {
            let callers =
                (0..6).map(|turn| mail.via(cluster.api_at(turn)).refresh_from(generation).into_future());
            join_all(callers).await.iter().for_each(|reply| mail.assert_live(reply, generation + 1));
        }
        mail.assert_survived(4).await;
        mail.revoke().await.expect(200);
        mail.via(cluster.api_at(1)).token().await.problem(409, "reauthorization_required");
    }))
    .await;

    cluster.api_at(1).list_of(10, "/v1/connections?status=revoked").await;
    let home = &cluster.nodes[0].home;
    home.run(&["verify"]).await.succeeded();
    assert!(home.run(&["doctor"]).await.stdout.contains("through a pooler"));
    assert_eq!(pgbouncer.prepared_statements().await, 0);
    for log in cluster.nodes.iter().map(|node| node.process.stderr()) {
        assert!(!log.contains("WARN") && !log.contains("ERROR"), "{log}");
    }
}

#[tokio::test]
async fn punctuation_in_names_stays_data() {
    let pgbouncer = PgBouncer::start().await;
    let cluster = pgbouncer.cluster().await;

    for name in ["o'brien", r"ends-in\", r"\'),('", "$1?--;{\"a\",NULL}", "zoë-日本"] {
        let escaped: String = url::form_urlencoded::byte_serialize(name.as_bytes()).collect();
        let mail = cluster.authorize(&escaped).with("scopes", json!(["it's"])).create().await;

        let elsewhere = mail.via(cluster.api_at(1));
        assert_eq!(elsewhere.show().await["name"], name);
        elsewhere.assert_survived(1).await;
    }
}
