use std::time::Duration;

use futures_util::future::join_all;
use ledger::{Cause, Database, Details, Keyring, Ledger, Location, Schema};
use projector::{NatsProbe, NatsSettings};
use refresher::{Contract, Reuse, provider::Provider};
use tokio::time::timeout;

use super::finding::Finding;
use crate::{credentials, listening::Listening, settings::Storage};

const TIMEOUT: Duration = Duration::from_secs(10);

pub async fn examine_listener(listening: &Listening) -> [Finding; 2] {
    [check_address(listening).await, check_open_files(listening)]
}

pub async fn examine_peers(nats: NatsSettings, storage: &Storage, providers: &[Provider]) -> Vec<Finding> {
    let (nats, probed) =
        tokio::join!(check_nats(nats, storage), join_all(providers.iter().map(check_provider)));
    [nats].into_iter().chain(probed).chain(check_recovery(providers)).collect()
}

/// The address is not bound, since a running server may have it.
async fn check_address(listening: &Listening) -> Finding {
    let check = Finding::on("listener");
    match listening.plan().await {
        Ok((address, Some(_))) => check.ok(format_args!("HTTPS on {address}")),
        Ok((address, None)) => check.ok(format_args!("HTTP on {address}")),
        Err(error) => check.fault(error, "Correct --listen, --tls-cert or --tls-key."),
    }
}

fn check_open_files(listening: &Listening) -> Finding {
    let (check, wanted) = (Finding::on("open files"), listening.max_connections);
    let fix =
        "Raise the hard limit (`ulimit -Hn`, or LimitNOFILE= under systemd), or lower --max-connections.";
    match listening.raise_file_limit() {
        Ok(allowed) if allowed == wanted => check.ok(format_args!("enough for {wanted} connections")),
        Ok(allowed) => check.warning(format_args!("enough for {allowed} of {wanted} connections"), fix),
        Err(error) => check.fault(error, fix),
    }
}

async fn check_nats(settings: NatsSettings, storage: &Storage) -> Finding {
    let check = Finding::on("NATS");
    if !settings.is_set() {
        return check.ok("not used; feeds are served over HTTP only");
    }
    let fix = "Check --nats-url and the credentials in [nats], and that nats-server runs with --jetstream.";
    // The database's own checks report a ledger that does not open.
    let ledger = existing_ledger(storage).await;
    let probing = async {
        let probe = NatsProbe::connect(settings).await?;
        if let Ok(ledger) = &ledger {
            probe.check_owner(ledger.as_ref()).await?;
        }
        probe.streams_without_batches().await
    };
    let name_fix = "Set `name` in [nats] to something that no other ledger on this NATS uses.";
    match timeout(TIMEOUT, probing).await {
        Ok(Ok(slow)) if slow.is_empty() => check.ok("signed in, and JetStream is on"),
        Ok(Ok(slow)) => check.warning(
            format_args!("these replicated streams are written one message at a time: {}", slow.join(", ")),
            "Set `allow_atomic` in their configuration.",
        ),
        Ok(Err(error @ projector::Error::StreamInherited { .. })) => check.warning(error, name_fix),
        Ok(Err(error @ projector::Error::StreamTaken { .. })) => check.fault(error, name_fix),
        Ok(Err(error)) => check.fault(error, fix),
        Err(_) => check.fault(format_args!("no answer in {TIMEOUT:?}"), fix),
    }
}

/// `None` before the first start. Nothing is made.
async fn existing_ledger(storage: &Storage) -> anyhow::Result<Option<Ledger>> {
    let database = match storage.location()? {
        Location::Sqlite(file) if !file.try_exists()? => return Ok(None),
        location => Database::open_as_found(&location).await?,
    };
    let schema = database.schema().await?;
    if schema == Schema::Absent || !Keyring::exists(&database).await? {
        return Ok(None);
    }
    anyhow::ensure!(schema == Schema::Current, "the schema is another release's");
    let (key, _) = credentials::master_key(&database).await?;
    Ok(Some(Ledger::open(database, &key).await?))
}

async fn check_provider(provider: &Provider) -> Finding {
    let check = Finding::on(format!("provider {}", provider.name()));
    if provider.needs_params() {
        return check.ok("not probed, since each connection's params complete its token_url");
    }
    match timeout(TIMEOUT, provider.probe(&Details::default())).await {
        Ok(Ok(())) => check.ok("its token endpoint answers"),
        // Not a fault, since a provider may answer an empty request so whatever the credentials.
        Ok(Err(Cause::InvalidClient)) => {
            let secret = provider.secret_setting().map(|setting| format!("{setting}, ")).unwrap_or_default();
            check.warning(
                "its token endpoint answers, but does not accept this client",
                format!("Check {secret}`client_id` and `client_auth`, and any limit on addresses in the app's settings."),
            )
        }
        Ok(Err(Cause::Blocked)) => check.fault(
            "a challenge or an error page answers in place of its token endpoint",
            "Check token_url or issuer, and whether a firewall or the provider blocks this machine's address.",
        ),
        _ => check.fault(
            "its token endpoint cannot be reached, or reports an outage",
            "Check token_url or issuer, this machine's DNS, proxy and CA certificates, and the provider's status.",
        ),
    }
}

fn check_recovery(providers: &[Provider]) -> Option<Finding> {
    let check = Finding::on("lost replies");
    let holding = providers.iter().filter(|provider| can_only_hold(&provider.contract()));
    let names: Vec<_> = holding.map(|provider| provider.name().to_string()).collect();
    if names.is_empty() {
        return (!providers.is_empty()).then(|| check.ok("every provider has a way to recover from one"));
    }
    Some(check.warning(
        format_args!("these providers can only hold a connection after one: {}", names.join(", ")),
        "Run `token-ledger providers probe` with a test connection, to learn whether `reuse`, `grace`, \
         `introspection_url` or `access_check_url` can be set.",
    ))
}

fn can_only_hold(contract: &Contract) -> bool {
    let has_grace = contract.grace.is_some() && contract.grace_resends > 0;
    contract.reuse == Reuse::Revokes && !has_grace && !contract.can_introspect && !contract.can_check_access
}
