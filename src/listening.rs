//! Where the server listens, with what protection, and for how many.

use std::{io, net::SocketAddr, path::PathBuf, sync::Arc};

use anyhow::{Context, Result, ensure};
use api::{Listener, Tls};
use clap::{Args, builder::BoolishValueParser, value_parser};
use tokio::net::{TcpListener, TcpSocket, lookup_host};

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7420";

/// For providers, the database, NATS, webhooks and files. Without them, a token could be neither saved nor spooled.
const RESERVED_DESCRIPTORS: u64 = 2048;
const BACKLOG: u32 = 4096;

#[derive(Args)]
pub struct Listening {
    /// The address to listen on
    #[arg(long, env = "TOKEN_LEDGER_LISTEN", value_name = "ADDR", default_value = DEFAULT_ADDRESS)]
    listen: String,
    /// Serve HTTPS with this certificate chain, in PEM; SIGHUP reads it again
    #[arg(long, env = "TOKEN_LEDGER_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, env = "TOKEN_LEDGER_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// A proxy in front ends TLS, so plain HTTP may be served off loopback
    #[arg(long, env = "TOKEN_LEDGER_BEHIND_TLS_PROXY", value_parser = BoolishValueParser::new())]
    behind_tls_proxy: bool,
    /// Clients past this many get a 503; a quarter of them may wait for providers
    #[arg(long, env = "TOKEN_LEDGER_MAX_CONNECTIONS", value_name = "N",
        default_value_t = api::DEFAULT_MAX_CONNECTIONS as u64, value_parser = value_parser!(u64).range(16..=1_000_000))]
    pub max_connections: u64,
}

impl Listening {
    pub async fn bind(&self) -> Result<Listener> {
        let (address, tls) = self.plan().await?;
        let max_connections = self.raise_file_limit()?;
        if max_connections < self.max_connections {
            tracing::warn!(
                max_connections,
                "the limit on open files allows fewer connections; raise `ulimit -Hn`"
            );
        }
        let socket = listen(address).with_context(|| self.cannot_listen())?;
        let (tls, is_behind_tls_proxy) = (tls.map(Arc::new), self.behind_tls_proxy);
        Ok(Listener { socket, tls, is_behind_tls_proxy, max_connections: max_connections.try_into()? })
    }

    /// All that can be checked without opening a socket.
    pub async fn plan(&self) -> Result<(SocketAddr, Option<Tls>)> {
        let addresses = lookup_host(&self.listen).await.with_context(|| self.cannot_listen())?;
        // `localhost` may name ::1 first, on a machine that has no IPv6.
        let address = addresses.min_by_key(SocketAddr::is_ipv6).with_context(|| self.cannot_listen())?;
        ensure!(
            self.is_protected(address),
            "{address} is not loopback, so plain HTTP would put tokens on the network in the clear; give --tls-cert \
             and --tls-key, or --behind-tls-proxy if a proxy in front ends TLS"
        );
        let files = self.tls_cert.clone().zip(self.tls_key.clone());
        Ok((address, files.map(|(chain, key)| Tls::load(chain, key)).transpose()?))
    }

    /// Raises this process's limit on open files as far as is needed and allowed, and gives the number of
    /// connections that fit within it.
    pub fn raise_file_limit(&self) -> Result<u64> {
        let descriptors = rlimit::increase_nofile_limit(self.max_connections + RESERVED_DESCRIPTORS)
            .context("cannot raise the limit on open files")?;
        Ok(self.max_connections.min(descriptors - RESERVED_DESCRIPTORS.min(descriptors / 2)))
    }

    fn is_protected(&self, address: SocketAddr) -> bool {
        address.ip().to_canonical().is_loopback() || self.tls_cert.is_some() || self.behind_tls_proxy
    }

    fn cannot_listen(&self) -> String {
        format!("cannot listen on {}; choose another with --listen", self.listen)
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

#[cfg(test)]
mod tests {
    use clap::{Command, FromArgMatches};

    use super::*;

    fn is_protected(address: &str, flags: &[&str]) -> bool {
        let matches =
            Listening::augment_args(Command::new("serve")).no_binary_name(true).get_matches_from(flags);
        Listening::from_arg_matches(&matches).unwrap().is_protected(address.parse().unwrap())
    }

    #[test]
    fn only_loopback_needs_no_tls() {
        for address in ["127.0.0.1:1", "127.8.0.1:1", "[::1]:1", "[::ffff:127.0.0.1]:1"] {
            assert!(is_protected(address, &[]), "{address}");
        }
        for address in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1"] {
            assert!(!is_protected(address, &[]), "{address}");
            assert!(is_protected(address, &["--behind-tls-proxy"]));
            assert!(is_protected(address, &["--tls-cert=chain.pem", "--tls-key=key.pem"]));
        }
    }
}
