use std::fs;

use anyhow::{Context, Result, bail};
use clap::Args;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

use crate::{
    config::ConfigFile,
    credentials, logging,
    output::line,
    server::{Parts, Server},
    settings::{DEFAULT_ADDRESS, Storage},
};

#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    config: ConfigFile,
    /// The address to listen on
    #[arg(long, env = "TOKEN_LEDGER_LISTEN", value_name = "ADDR", default_value = DEFAULT_ADDRESS)]
    listen: String,
    #[command(flatten)]
    storage: Storage,
    /// Publish the feeds to this NATS server
    #[arg(long, env = "TOKEN_LEDGER_NATS_URL", value_name = "URL", hide_env_values = true)]
    nats_url: Option<String>,
}

impl Serve {
    pub async fn run(self) -> Result<()> {
        logging::start("info");
        let mut config = self.config.load()?;
        if let Some(url) = self.nats_url.filter(|url| !url.is_empty()) {
            config.nats.url = url.into();
        }
        let listener = TcpListener::bind(&self.listen).await;
        let listener = listener
            .with_context(|| format!("cannot listen on {}; choose another with --listen", self.listen))?;
        let ledger = self.storage.open().await?;

        // Before any token can be out, so that no signal finds its default action, which is to die.
        let mut hangup = signal(SignalKind::hangup())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let server = Server::start(Parts {
            listener,
            ledger,
            data_dir: &self.storage.data_dir.path()?,
            config,
            admin_key: credentials::admin_key()?,
        })
        .await?;
        let url_file = self.storage.data_dir.url_file()?;
        let announced = fs::write(&url_file, &server.url).map_err(Into::into);
        if let Err(error) = announced.and(line(format_args!("token-ledger listening on {}", server.url))) {
            tracing::warn!(%error, url = server.url, "cannot announce this server");
        }

        loop {
            tokio::select! {
                _ = interrupt.recv() => break,
                _ = terminate.recv() => break,
                _ = hangup.recv() => match self.config.load() {
                    Ok(config) => {
                        server.reload(config);
                        tracing::info!("reloaded the config");
                    }
                    Err(error) => tracing::error!("keeping the old config: {error:#}"),
                },
            }
        }
        tracing::info!("stopping once all that is in flight is saved");
        let _ = fs::remove_file(url_file);
        tokio::select! {
            () = server.stop() => Ok(()),
            _ = interrupt.recv() => bail!("interrupted; any attempt still in flight will be recorded as uncertain"),
        }
    }
}
