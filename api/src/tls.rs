//! TLS from certificate files, which can be renewed while the server runs.

use std::{path::PathBuf, sync::Arc};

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
    files: TlsFiles,
    acceptor: RwLock<TlsAcceptor>,
}

/// Both in PEM.
pub struct TlsFiles {
    /// The server's own certificate first, then any intermediates.
    pub chain: PathBuf,
    pub key: PathBuf,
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
    pub fn load(files: TlsFiles) -> Result<Self, TlsError> {
        Ok(Self { acceptor: RwLock::new(files.acceptor()?), files })
    }

    /// For new connections. After an error the old certificate stays in use.
    pub fn reload(&self) -> Result<(), TlsError> {
        *self.acceptor.write() = self.files.acceptor()?;
        Ok(())
    }

    pub(crate) fn acceptor(&self) -> TlsAcceptor {
        self.acceptor.read().clone()
    }
}

impl TlsFiles {
    fn acceptor(&self) -> Result<TlsAcceptor, TlsError> {
        let read =
            |path: &PathBuf| std::fs::read(path).map_err(|error| TlsError::Unreadable(path.clone(), error));
        let chain = CertificateDer::pem_slice_iter(&read(&self.chain)?).collect::<Result<Vec<_>, _>>();
        let chain = chain.ok().filter(|chain| !chain.is_empty());
        let chain = chain.ok_or_else(|| TlsError::NoCertificate(self.chain.clone()))?;
        let key = PrivateKeyDer::from_pem_slice(&read(&self.key)?)
            .map_err(|_| TlsError::NoKey(self.key.clone()))?;
        let config = ServerConfig::builder_with_provider(install_crypto())
            .with_safe_default_protocol_versions()
            .and_then(|config| config.with_no_client_auth().with_single_cert(chain, key));
        Ok(Arc::new(config.map_err(|error| TlsError::Mismatch(self.key.clone(), error))?).into())
    }
}
