//! Whether a Postgres server is set up so that commits are durable.

use ledger::PostgresStatus;

use super::finding::Finding;

pub fn check_link(status: &PostgresStatus) -> Option<Finding> {
    status.is_link_unverified.then(|| {
        Finding::on("database link").warning(
            "it leaves this machine, and nothing proves that the server is the one named",
            "Add sslmode=verify-full to the URL, and sslrootcert=FILE for a private authority.",
        )
    })
}

pub fn check_primary(status: &PostgresStatus) -> Finding {
    let check = Finding::on("primary");
    match status.is_standby {
        false => check.ok(format_args!("this server is a primary, of version {}", status.version)),
        true => check.fault("this server is a standby", "Point --database-url at the primary."),
    }
}

pub fn check_read_only(status: &PostgresStatus) -> Option<Finding> {
    let fix = "Turn default_transaction_read_only off, for the server, the database and the role.";
    (status.is_read_only && !status.is_standby)
        .then(|| Finding::on("writes").fault("the database is read-only", fix))
}

pub fn check_privileges(status: &PostgresStatus) -> Option<Finding> {
    let fix = "Make it the database's owner, or run: GRANT CREATE ON SCHEMA public TO the role.";
    (!status.may_create_tables)
        .then(|| Finding::on("privileges").fault("this role may not create tables", fix))
}

pub fn check_fsync(status: &PostgresStatus) -> Finding {
    let check = Finding::on("fsync");
    match (status.fsync, status.full_page_writes) {
        (false, _) => check.fault(
            "off, so a power cut can lose tokens and let spent ones be sent again",
            "Set fsync = on in postgresql.conf.",
        ),
        (true, false) => check.warning(
            "on, but full_page_writes is off",
            "Set full_page_writes = on, unless the file system never tears a page.",
        ),
        (true, true) => check.ok("on"),
    }
}

pub fn check_replication(status: &PostgresStatus) -> Finding {
    let check = Finding::on("replication");
    match (status.waits_for_standby, status.has_standby) {
        (true, true) if status.has_synchronous_standby == Some(true) => check.ok("synchronous"),
        (true, true) if status.has_synchronous_standby.is_none() => check.warning(
            "commits wait for a standby, and this role may not see whether that one is connected",
            "Grant it pg_read_all_stats.",
        ),
        (true, _) => check.fault(
            "commits wait for a standby that is not connected",
            "Start the standby that synchronous_standby_names lists.",
        ),
        // What is connected may be a backup or a read replica that is never promoted.
        (false, true) => check.warning(
            "asynchronous, so a failover can lose tokens and let spent ones be sent again",
            "List each standby that may be promoted in synchronous_standby_names.",
        ),
        (false, false) => check.warning(
            "none, so losing this server loses every rotation since the last backup",
            "Add a synchronous standby, unless the storage itself is replicated.",
        ),
    }
}
