//! `providers probe`: its arguments, its confirmation and its progress.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Args;
use humantime_serde::re::humantime::{format_duration, parse_duration};
use ledger::{Ledger, Name, ProviderName, Tenant};
use refresher::{
    Contract, RevocationAnswer, Stored, handover,
    probe::{AccessCheck, Sender, Step, TestConnection, Trial, check_eligible},
    provider::Provider,
};
use tokio::signal::unix::{SignalKind, signal};

use super::report::Report;
use crate::{config::Config, output::Output, settings::Storage};

const SECOND: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct Probe {
    /// The name of a test connection, which is destroyed
    connection: Name,
    /// The connection's tenant
    #[arg(long, env = "TOKEN_LEDGER_TENANT", default_value = "default")]
    tenant: Tenant,
    /// The longest wait before a resend. A longer grace window is not found
    #[arg(long, default_value = "2m", value_name = "DURATION", value_parser = max_wait)]
    max_wait: Duration,
    /// A URL of the provider's API that answers a GET with 2xx only for a working access token
    #[arg(long, value_name = "URL")]
    api_url: Option<String>,
    /// Do not ask for confirmation
    #[arg(long)]
    yes: bool,
    /// The settings of providers
    #[arg(long, env = "TOKEN_LEDGER_CONFIG", default_value = "token-ledger.toml", value_name = "FILE")]
    config: PathBuf,
    #[command(flatten)]
    storage: Storage,
}

impl Probe {
    pub async fn run(self, output: Output) -> Result<()> {
        let ledger = self.storage.open_to_take_tokens().await?;
        let record = ledger.find(&self.tenant, &self.connection).await?;
        let record = record
            .with_context(|| format!("tenant {} has no connection {}", self.tenant, self.connection))?;
        let (provider, present) = self.provider(&record.state.provider)?;
        let mut trial = Trial::new(self.max_wait);
        let subject = self.take(&ledger, record, &provider, &trial).await;
        let subject = subject.with_context(|| format!("cannot probe {}", self.connection))?;

        let access_check = access_check(&provider.contract());
        let mut sender = Sender::new(&provider, &subject, access_check);
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        tokio::select! {
            () = sender.run(&mut trial, announce) => {}
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        eprintln!("Revoking the test grant.");
        let revocation = tokio::select! {
            answer = sender.revoke() => answer,
            _ = interrupt.recv() => RevocationAnswer::TryAgain { retry_after: None },
            _ = terminate.recv() => RevocationAnswer::TryAgain { retry_after: None },
        };
        // The findings cost a grant, so they are printed even if this fails.
        let recorded = match revocation {
            RevocationAnswer::Confirmed => subject.record_confirmation(&ledger).await,
            _ => Ok(()),
        };

        let findings = trial.findings();
        let (provider, api_url) = (provider.name(), self.api_url.as_deref());
        Report { provider, findings: &findings, present, access_check, api_url, revocation }.print(output)?;
        recorded.context("the provider confirmed the revocation, but that could not be recorded")?;
        match findings.stopped_by {
            Some(stop) => {
                bail!("the probe ended early, because {stop}; what it did not find is set strictly")
            }
            None => Ok(()),
        }
    }

    /// The provider with `--api-url` as its `access_check_url`, and its contract as it is configured.
    fn provider(&self, name: &ProviderName) -> Result<(Provider, Contract)> {
        let (path, dir) = (self.config.display(), self.config.parent().unwrap_or(Path::new("")));
        let text = fs::read_to_string(&self.config).with_context(|| format!("cannot read {path}"))?;
        let providers = Config::parse(&text, dir).with_context(|| path.to_string())?.providers;
        let missing = || format!("{path} has no [providers.{name}]");
        let configured =
            providers.into_iter().find(|provider| provider.name() == name).with_context(missing)?;
        let present = configured.contract();
        let Some(url) = &self.api_url else { return Ok((configured, present)) };

        let document: Option<toml::Table> = text.parse().ok();
        let table =
            document.and_then(|document| document.get("providers")?.get(name.as_str())?.as_table().cloned());
        let mut table = table.with_context(missing)?;
        table.insert("access_check_url".into(), url.as_str().into());
        let provider = Provider::new(name.clone(), table, dir);
        Ok((provider.map_err(|error| anyhow!("--api-url: {}", error.problem))?, present))
    }

    /// All that can be found wrong without a token shows before the connection is touched.
    async fn take(
        &self,
        ledger: &Ledger,
        record: Stored,
        provider: &Provider,
        trial: &Trial,
    ) -> Result<TestConnection> {
        let (state, secrets) = (&record.state, &record.secrets);
        check_eligible(ledger, &record, provider)?;
        let proof_key = state.authorization.proof_key.and_then(|key| secrets.token(key));
        provider.check(&secrets.details, proof_key).map_err(anyhow::Error::msg)?;
        self.confirm(provider, trial)?;
        if let Err(cause) = provider.probe(&secrets.details).await {
            bail!("a request with no token failed ({cause}); the connection is untouched");
        }

        let record = handover::read(ledger, record.id).await?;
        if let Some(until) = handover::awaited_until(&record.state, ledger.now()) {
            eprintln!("Waiting for a refresh in flight, until {until} at most.");
        }
        Ok(TestConnection::take(ledger, record, provider).await?)
    }

    fn confirm(&self, provider: &Provider, trial: &Trial) -> Result<()> {
        let name = &self.connection;
        eprintln!(
            "This destroys the connection {name}: it is revoked for good, here and at {}.\n\
             Its refresh tokens are sent more than once, on purpose. The provider may take that for theft:\n\
             it may end the account's other grants too, or raise an alarm. Use a test account.\n\
             The probe waits for up to {} in all.",
            provider.name(),
            whole_seconds(trial.longest_duration()),
        );
        if self.yes {
            return Ok(());
        }
        eprint!("Type the connection's name to go on: ");
        let mut typed = String::new();
        io::stdin().read_line(&mut typed)?;
        ensure!(
            typed.trim() == name.as_str(),
            "not confirmed, so nothing was sent; type its name, or give --yes"
        );
        Ok(())
    }
}

fn access_check(contract: &Contract) -> Option<AccessCheck> {
    let api = contract.can_check_access.then_some(AccessCheck::Api);
    api.or(contract.can_introspect.then_some(AccessCheck::Introspection))
}

fn announce(step: Step, wait: Duration) {
    let action = match step {
        Step::Resend { .. } => "Resending the spent token",
        _ => "Refreshing with the newest token",
    };
    if wait < SECOND / 2 {
        eprintln!("{action}.");
    } else {
        eprintln!("{action} in {}.", whole_seconds(wait));
    }
}

fn whole_seconds(duration: Duration) -> impl std::fmt::Display {
    format_duration(Duration::from_secs((duration + SECOND / 2).as_secs()))
}

fn max_wait(text: &str) -> Result<Duration, &'static str> {
    let wait = parse_duration(text).ok().filter(|wait| (SECOND..=Duration::from_hours(24)).contains(wait));
    wait.ok_or("give 1s to 24h, such as 90s or 10m")
}
