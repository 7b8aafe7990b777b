use std::fs;

use anyhow::{Result, bail};
use api::Tls;
use clap::Args;
use tokio::signal::unix::{SignalKind, signal};

use super::node::{Parts, Server};
use crate::{credentials, logging, output::line, settings::Settings};

#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    settings: Settings,
    /// How to write the log, which goes to standard error
    #[arg(long, env = "TOKEN_LEDGER_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    log_format: logging::Format,
}

impl Serve {
    pub async fn run(self) -> Result<()> {
        self.log_format.start("info");
        let Settings { listening, storage, .. } = &self.settings;
        let config = self.settings.config.load()?;
        let listener = listening.bind().await?;
        let tls = listener.tls.clone();
        let ledger = storage.open().await?;

        // Before any token can be out, so that no signal finds its default action, which is to die.
        let mut hangup = signal(SignalKind::hangup())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let mut server = Server::start(Parts {
            listener,
            ledger,
            data_dir: &storage.data_dir.path()?,
            config,
            admin_key: credentials::admin_key()?,
        })
        .await?;
        let url_file = storage.data_dir.url_file()?;
        let announced = fs::write(&url_file, &server.url).map_err(Into::into);
        if let Err(error) = announced.and(line(format_args!("token-ledger listening on {}", server.url))) {
            tracing::warn!(%error, url = server.url, "cannot announce this server");
        }

        loop {
            tokio::select! {
                _ = interrupt.recv() => break,
                _ = terminate.recv() => break,
                _ = hangup.recv() => self.reload(&mut server, tls.as_deref()),
            }
        }
        tracing::info!("stopping once all that is in flight is saved");
        let _ = fs::remove_file(url_file);
        tokio::select! {
            stopped = server.stop() => stopped,
            _ = interrupt.recv() => bail!("interrupted; any attempt still in flight will be recorded as uncertain"),
        }
    }

    /// A fault in the one does not hold back the other.
    fn reload(&self, server: &mut Server, tls: Option<&Tls>) {
        match tls.map(Tls::reload) {
            Some(Ok(())) => tracing::info!("reloaded the certificate"),
            Some(Err(error)) => tracing::error!("keeping the old certificate: {error}"),
            None => {}
        }
        match self.settings.config.load() {
            Ok(config) => {
                server.reload(config);
                tracing::info!("reloaded the config");
            }
            Err(error) => tracing::error!("keeping the old config: {error:#}"),
        }
    }
}
