use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use sqlx::{Connection, PgConnection};

use crate::support::{Home, Nats, Node, Postgres, Setup, Store, text};

struct Report(Vec<Value>);

impl Report {
    /// Also asserts that the exit status tells of any fault, and that each has a fix.
    async fn of(home: &Home) -> Self {
        let output = home.run(&["doctor", "--json"]).await;
        let report = Self(serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output:?}")));
        assert_eq!(output.status.success(), report.faults().is_empty(), "{output:?}");
        assert!(report.0.iter().all(|finding| (finding["verdict"] == "ok") == finding["fix"].is_null()));
        report
    }

    fn faults(&self) -> Vec<&str> {
        let faults = self.0.iter().filter(|finding| finding["verdict"] == "fault");
        faults.map(|finding| text(&finding["check"])).collect()
    }

    fn on(&self, check: &str) -> &Value {
        self.0.iter().find(|finding| finding["check"] == check).unwrap_or_else(|| panic!("{:#?}", self.0))
    }
}

#[tokio::test]
async fn before_the_first_start_it_makes_nothing() {
    let home = Home::empty();

    let report = Report::of(&home).await;

    assert_eq!(report.faults(), [""; 0]);
    assert!(text(&report.on("disk")["detail"]).contains("MB are free"));
    assert_eq!(fs::read_dir(home.path("")).unwrap().count(), 0);
}

#[tokio::test]
async fn beside_a_server_it_probes_its_peers_and_spends_no_token() {
    let mut nats = Nats::start().await;
    let cluster = Setup::on(Store::Sqlite).nats(&nats).start().await;
    let (mail, home) = (cluster.connect("mail").await, &cluster.nodes[0].home);

    let report = Report::of(home).await;
    assert_eq!(report.faults(), [""; 0]);
    assert!(text(&report.on("master key")["detail"]).ends_with("opens the ledger"));
    mail.assert_survived(1).await;

    nats.stop().await;
    cluster.provider.stop().await.unwrap();
    assert_eq!(Report::of(home).await.faults(), ["NATS", "provider sandbox"]);
}

#[tokio::test]
async fn it_finds_every_fault_in_one_run() {
    let mut node = Node::start(Home::empty()).await;
    node.terminate().await;
    let mut home = node.home;
    home.write("token-ledger.toml", "caller_wiat = '1s'");
    fs::set_permissions(home.path("config/token-ledger/admin.key"), Permissions::from_mode(0o644)).unwrap();
    home.set("TOKEN_LEDGER_MASTER_KEY", &BASE64_STANDARD.encode([7; 32]));

    let report = Report::of(&home).await;

    assert_eq!(report.faults(), ["config", "key file", "master key"]);
    assert!(text(&report.on("key file")["fix"]).starts_with("chmod 600 "));
}

#[tokio::test]
async fn it_judges_postgres_without_migrating_it() {
    let (mut home, url) = (Home::empty(), Postgres::shared_database().await);
    home.set("TOKEN_LEDGER_DATABASE_URL", &url);

    let report = Report::of(&home).await;

    // The tests' server runs without fsync.
    assert_eq!(report.faults(), ["fsync", "master key"]);
    assert_eq!(report.on("replication")["verdict"], "warning");
    assert!(text(&report.on("database")["detail"]).contains("reached directly"));
    let tables = sqlx::query("SELECT FROM pg_tables WHERE schemaname = 'public'");
    assert!(tables.fetch_all(&mut PgConnection::connect(&url).await.unwrap()).await.unwrap().is_empty());
}

#[tokio::test]
async fn it_finds_that_postgres_is_a_standby() {
    let (mut home, mut postgres) = (Home::with_keys(), Postgres::start().await);
    home.set("TOKEN_LEDGER_DATABASE_URL", &postgres.url());
    assert_eq!(Report::of(&home).await.on("primary")["verdict"], "ok");

    postgres.crash().await;
    fs::write(postgres.dir().join("data/standby.signal"), "").unwrap();
    postgres.recover().await;

    assert_eq!(Report::of(&home).await.on("primary")["verdict"], "fault");
}

#[tokio::test]
async fn it_finds_what_would_stop_a_first_start() {
    let (mut home, url) = (Home::empty(), Postgres::shared_database().await);
    home.write("config", "a file where the keys' directory should be");
    assert_eq!(Report::of(&home).await.faults(), ["admin key", "master key"]);

    let role = format!("tenant_{:08x}", rand::random::<u32>());
    let create = format!("CREATE ROLE {role} LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC");
    let mut database = PgConnection::connect(&url).await.unwrap();
    sqlx::raw_sql(sqlx::AssertSqlSafe(create)).execute(&mut database).await.unwrap();
    let mut url = url::Url::parse(&url).unwrap();
    url.set_username(&role).unwrap();
    home.set("TOKEN_LEDGER_DATABASE_URL", url.as_str());
    assert_eq!(Report::of(&home).await.on("privileges")["verdict"], "fault");
}

#[tokio::test]
async fn it_finds_a_halted_ledger() {
    let mut node = Node::start(Home::with_keys()).await;
    node.home.run(&["backup", "backup.db"]).await.succeeded();
    node.terminate().await;
    fs::copy(node.home.path("backup.db"), node.home.sqlite_file("")).unwrap();
    node.restart().await;

    let report = Report::of(&node.home).await;

    assert_eq!(report.faults(), ["sending"]);
    assert!(text(&report.on("sending")["fix"]).contains("token-ledger recover"));
}
