//! The master key and the admin key: from the environment, or from files made at the first start.

use std::{
    env, fs,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ledger::{Database, Keyring, MasterKey, Token};

use crate::settings::{key_dir, make_private_dir};

const MASTER: Credential =
    Credential { variable: "TOKEN_LEDGER_MASTER_KEY", file: "master.key", what: "master key" };
const ADMIN: Credential =
    Credential { variable: "TOKEN_LEDGER_ADMIN_KEY", file: "admin.key", what: "admin key" };
const SHORTEST_ADMIN_KEY: usize = 32;

/// Also says where the key came from.
pub async fn master_key(database: &Database) -> Result<(MasterKey, String)> {
    let (text, source) = match MASTER.given()? {
        Some(given) => given,
        None if database.is_shared() => bail!(
            "on Postgres, give every node the same master key in {0} or {0}_FILE; for a new ledger, make one with \
             `openssl rand -base64 32`",
            MASTER.variable
        ),
        None => match MASTER.saved()? {
            Some(saved) => saved,
            None if Keyring::exists(database).await? => bail!(
                "this ledger's master key is missing; restore {}, or set {}",
                MASTER.path()?.display(),
                MASTER.variable
            ),
            None => MASTER.save(&MasterKey::generate().to_base64())?,
        },
    };
    Ok((text.expose().parse().with_context(|| source.clone())?, source))
}

pub fn admin_key() -> Result<Token> {
    let (key, source) = match existing_admin_key()? {
        Some(existing) => existing,
        None => ADMIN.save(&new_admin_key())?,
    };
    ensure!(
        key.expose().len() >= SHORTEST_ADMIN_KEY,
        "{source} must have {SHORTEST_ADMIN_KEY} characters or more"
    );
    Ok(key)
}

pub fn existing_admin_key() -> Result<Option<(Token, String)>> {
    ADMIN.given()?.map_or_else(|| ADMIN.saved(), |given| Ok(Some(given)))
}

pub fn new_admin_key() -> Token {
    format!("tl_admin_{}", BASE64_URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>())).into()
}

struct Credential {
    variable: &'static str,
    file: &'static str,
    what: &'static str,
}

impl Credential {
    fn given(&self) -> Result<Option<(Token, String)>> {
        let Self { variable, what, .. } = self;
        match (env::var_os(variable), env::var_os(format!("{variable}_FILE"))) {
            (Some(_), Some(_)) => bail!("set {variable} or {variable}_FILE, not both"),
            (Some(text), None) => {
                Ok(Some((text.to_string_lossy().trim().into(), format!("the {what} in {variable}"))))
            }
            (None, Some(path)) => {
                self.read(Path::new(&path)).with_context(|| format!("{variable}_FILE")).map(Some)
            }
            (None, None) => Ok(None),
        }
    }

    fn saved(&self) -> Result<Option<(Token, String)>> {
        let path = self.path()?;
        path.exists().then(|| self.read(&path)).transpose()
    }

    /// The file appears whole or not at all, and is on disk before anything is sealed under it.
    fn save(&self, key: &Token) -> Result<(Token, String)> {
        let (dir, path) = (key_dir()?, self.path()?);
        make_private_dir(&dir)?;
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(&dir)?;
            writeln!(file, "{}", key.expose())?;
            file.as_file().sync_all()?;
            file.persist_noclobber(&path)?;
            fs::File::open(&dir)?.sync_all()
        };
        match write() {
            Ok(()) => eprintln!(
                "Made the {} and saved it in {}. Keep a copy somewhere safe.",
                self.what,
                path.display()
            ),
            // Another node on this machine was quicker.
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {}
            Err(error) => bail!("cannot write {}: {error}; or else set {}", path.display(), self.variable),
        }
        self.read(&path)
    }

    fn read(&self, path: &Path) -> Result<(Token, String)> {
        let source = format!("the {} in {}", self.what, path.display());
        Ok((fs::read_to_string(path).with_context(|| format!("cannot read {source}"))?.trim().into(), source))
    }

    fn path(&self) -> Result<PathBuf> {
        Ok(key_dir()?.join(self.file))
    }
}
