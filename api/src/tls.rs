//! TLS from certificate files, which can be renewed while the server runs.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::RwLock;
use refresher::provider::install_crypto;
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};

pub struct Tls {
    chain: PathBuf,
    key: PathBuf,
    acceptor: RwLock<TlsAcceptor>,
}

/// No variant holds a parser's own message, which may quote the key.
#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("cannot read {}: {}", .0.display(), .1)]
    Unreadable(PathBuf, std::io::Error),
    #[error("{} holds no certificate in PEM", .0.display())]
    NoCertificate(PathBuf),
    #[error("{} holds no unencrypted private key in PEM", .0.display())]
    NoKey(PathBuf),
    #[error("the key in {} cannot be used with the certificate: {}", .0.display(), .1)]
    Mismatch(PathBuf, tokio_rustls::rustls::Error),
}

impl Tls {
    /// Both files are in PEM. The chain has the server's own certificate first, then any intermediates.
    pub fn load(chain: PathBuf, key: PathBuf) -> Result<Self, TlsError> {
        Ok(Self { acceptor: RwLock::new(read_acceptor(&chain, &key)?), chain, key })
    }

    /// For new connections. After an error the old certificate stays in use.
    pub fn reload(&self) -> Result<(), TlsError> {
        *self.acceptor.write() = read_acceptor(&self.chain, &self.key)?;
        Ok(())
    }

    pub(crate) fn acceptor(&self) -> TlsAcceptor {
        self.acceptor.read().clone()
    }
}

fn read_acceptor(chain_file: &Path, key_file: &Path) -> Result<TlsAcceptor, TlsError> {
    let read = |path: &Path| std::fs::read(path).map_err(|error| TlsError::Unreadable(path.into(), error));
    let chain = CertificateDer::pem_slice_iter(&read(chain_file)?).collect::<Result<Vec<_>, _>>();
    let chain = chain.ok().filter(|chain| !chain.is_empty());
    let chain = chain.ok_or_else(|| TlsError::NoCertificate(chain_file.into()))?;
    let key =
        PrivateKeyDer::from_pem_slice(&read(key_file)?).map_err(|_| TlsError::NoKey(key_file.into()))?;
    let config = ServerConfig::builder_with_provider(install_crypto())
        .with_safe_default_protocol_versions()
        .and_then(|config| config.with_no_client_auth().with_single_cert(chain, key));
    Ok(Arc::new(config.map_err(|error| TlsError::Mismatch(key_file.into(), error))?).into())
}
