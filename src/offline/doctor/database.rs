use std::path::Path;

use anyhow::{Context, Result};
use ledger::{Database, Keyring, Ledger, Location, PostgresStatus, Schema, StoreError};
use nix::sys::statvfs::statvfs;

use super::{
    files::{nearest_existing, try_writing_in},
    finding::{Finding, Verdict},
    keys, postgres,
};
use crate::{credentials, settings::Storage};

/// For SQLite's write-ahead log under load, and for the database to grow by as much at a WAL checkpoint.
const SQLITE_ROOM_MB: u64 = 1000;

pub async fn examine(storage: &Storage) -> Vec<Finding> {
    let mut findings = Vec::from_iter(storage.data_dir.path().ok().map(|dir| check_data_dir(&dir)));
    if let Err(error) = examine_database(storage, &mut findings).await {
        let fix = "Check --database-url or --data-dir, that the database is running, and that this user may use it.";
        findings.push(Finding::on("database").fault(error, fix));
    }
    findings
}

async fn examine_database(storage: &Storage, findings: &mut Vec<Finding>) -> Result<()> {
    let location = storage.location()?;
    if let Location::Sqlite(file) = &location {
        let disk = statvfs(nearest_existing(file))?;
        findings.push(check_room(disk.blocks_available() as u64 * disk.fragment_size() as u64));
    }
    let database = match location {
        Location::Sqlite(file) if !file.try_exists()? => {
            let found = format!("SQLite; the first start makes {}", file.display());
            findings.extend([Finding::on("database").ok(found), check_key_of_new_ledger(None).await]);
            return Ok(());
        }
        location => Database::open_as_found(&location).await?,
    };
    let schema = database.schema().await?;
    let status = database.postgres_status().await?;
    findings.push(check_schema(status.as_ref(), schema));
    let mut may_try_writing = schema == Schema::Current;
    if let Some(status) = &status {
        let replication = postgres::check_replication(status);
        // The write would only hang, or fail for a reason that has its own finding.
        may_try_writing &= !status.is_standby && replication.verdict != Verdict::Fault;
        findings.extend(postgres::check_link(status));
        findings.extend(postgres::check_read_only(status).filter(|_| !may_try_writing));
        findings.extend([postgres::check_primary(status), postgres::check_fsync(status), replication]);
        findings.extend(postgres::check_privileges(status).filter(|_| schema == Schema::Absent));
    }
    if may_try_writing {
        findings.push(check_writes(&database).await);
    }
    if schema == Schema::Absent || !Keyring::exists(&database).await? {
        findings.push(check_key_of_new_ledger(status.is_some().then_some(&database)).await);
    } else if schema == Schema::Current {
        let (finding, ledger) = check_key_of_ledger(&database).await;
        findings.push(finding);
        if let Some(ledger) = ledger {
            findings.push(check_halt(&ledger).await?);
        }
    }
    database.close().await;
    Ok(())
}

/// Tokens are spooled there while the database is away.
fn check_data_dir(dir: &Path) -> Finding {
    let check = Finding::on("data directory");
    match try_writing_in(dir) {
        Ok(()) => check.ok(format_args!("{} can be written", dir.display())),
        Err(error) => check
            .fault(error, "Give this user a directory that outlives restarts, and name it with --data-dir."),
    }
}

fn check_room(free_bytes: u64) -> Finding {
    let (check, free) = (Finding::on("disk"), free_bytes / 1_000_000);
    match free {
        SQLITE_ROOM_MB.. => check.ok(format_args!("{free} MB are free")),
        _ => check.warning(
            format_args!("only {free} MB are free, and a full disk stops all refreshes"),
            format!("Keep {SQLITE_ROOM_MB} MB free for the write-ahead log."),
        ),
    }
}

fn check_schema(postgres: Option<&PostgresStatus>, schema: Schema) -> Finding {
    let check = Finding::on("database");
    let kind = match postgres {
        None => "SQLite",
        Some(status) if status.is_pooled => "Postgres, reached through a pooler",
        Some(_) => "Postgres, reached directly",
    };
    match schema {
        Schema::Absent => check.ok(format_args!("{kind}; the first start makes the ledger")),
        Schema::Current => check.ok(format_args!("{kind}; its schema is current")),
        Schema::Older => check.warning(
            format_args!("{kind}; its schema is an older release's"),
            "Start the server, which migrates it. Then run this again to check the master key.",
        ),
        Schema::Newer => check.fault(
            format_args!("{kind}; a newer token-ledger wrote this ledger"),
            "Run that release or a later one.",
        ),
    }
}

async fn check_writes(database: &Database) -> Finding {
    let check = Finding::on("writes");
    match database.try_writing().await {
        Ok(()) => check.ok("the database takes them"),
        Err(error) => check.fault(
            format_args!("they fail, so no token can be refreshed: {error}"),
            "Check the space on the database's disk, and on Postgres default_transaction_read_only and the standby.",
        ),
    }
}

/// On Postgres no master key is ever made, so one must be given.
async fn check_key_of_new_ledger(postgres: Option<&Database>) -> Finding {
    let check = Finding::on("master key");
    let source = match postgres {
        Some(database) => credentials::master_key(database).await.map(|(_, source)| Some(source)),
        None => keys::existing_master_key(),
    };
    match source {
        Ok(Some(source)) => check.ok(format_args!("{source} is well formed")),
        Ok(None) => keys::check_can_be_made(check, "TOKEN_LEDGER_MASTER_KEY"),
        Err(error) => {
            check.fault(error, "Put the output of `openssl rand -base64 32` in TOKEN_LEDGER_MASTER_KEY.")
        }
    }
}

/// The ledger has its keyring, so nothing is made here.
async fn check_key_of_ledger(database: &Database) -> (Finding, Option<Ledger>) {
    let check = Finding::on("master key");
    let opened = async {
        let (key, source) = credentials::master_key(database).await?;
        anyhow::Ok((Ledger::open(database.clone(), &key).await.with_context(|| source.to_string())?, source))
    };
    match opened.await {
        Ok((ledger, source)) => (check.ok(format_args!("{source} opens the ledger")), Some(ledger)),
        Err(error) => {
            let fix = "Give this ledger's key in TOKEN_LEDGER_MASTER_KEY or TOKEN_LEDGER_MASTER_KEY_FILE.";
            (check.fault(error, fix), None)
        }
    }
}

async fn check_halt(ledger: &Ledger) -> Result<Finding, StoreError> {
    let check = Finding::on("sending");
    Ok(match ledger.is_halted().await? {
        false => check.ok("not halted"),
        true if ledger.continuity().await?.state.is_copying => check.fault(
            "halted: making this ledger a copy was interrupted",
            "Run `token-ledger recover --copy` again.",
        ),
        true => check.fault(
            "halted: the database was restored or rewound, or a copy of it has sent a token, so its tokens may be spent",
            "Run `token-ledger recover`.",
        ),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_disk_with_no_room_for_the_log_is_warned_of() {
        assert!(check_room(999_999_999).verdict == Verdict::Warning);
        assert!(check_room(1_000_000_000).verdict == Verdict::Ok);
    }
}
