//! The master key and the admin key: from the environment, or from files made at the first start.

use std::{
    env, fmt, fs,
    io::{self, Write},
    os::unix::fs::{MetadataExt, fchown},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use ledger::{Database, Keyring, MasterKey, Token};
use tempfile::NamedTempFile;

use crate::dirs::{key_dir, make_private_dir};

pub const MASTER: Credential =
    Credential { variable: "TOKEN_LEDGER_MASTER_KEY", file: "master.key", what: "master key" };
pub const ADMIN: Credential =
    Credential { variable: "TOKEN_LEDGER_ADMIN_KEY", file: "admin.key", what: "admin key" };
pub const SHORTEST_ADMIN_KEY: usize = 32;

/// Also says where the key came from.
pub async fn master_key(database: &Database) -> Result<(MasterKey, Source)> {
    let (text, source) = match MASTER.given()? {
        Some(given) => given,
        None if database.is_postgres() => bail!(
            "on Postgres, give every node the same master key in {0} or {0}_FILE; for a new ledger, make one with \
             `openssl rand -base64 32`",
            MASTER.variable
        ),
        None => match MASTER.saved()? {
            Some(saved) => saved,
            None if Keyring::exists(database).await? => {
                bail!(
                    "this ledger's master key is missing; restore {}, or set {}",
                    MASTER.path()?.display(),
                    MASTER.variable
                )
            }
            None => MASTER.save(&MasterKey::generate().to_base64())?,
        },
    };
    let key: MasterKey = text.expose().parse().with_context(|| source.to_string())?;
    Ok((key.kept_in(source.file.clone()), source))
}

/// Puts a new master key at the top of the file that the present one is in.
pub fn prepend_new_master_key() -> Result<()> {
    let (present, source) = MASTER.existing()?.context("there is no master key to rotate")?;
    let Some(file) = &source.file else {
        bail!(
            "{source} is in no file; put a new key before it, with a comma between them, on every node and here"
        );
    };
    let (file, keys) = (
        file.canonicalize()?,
        format!("{}\n{}", MasterKey::generate().to_base64().expose(), present.expose()),
    );
    let owner = file.metadata()?;
    let replace = |new: NamedTempFile| {
        // The server may run as another user than this command.
        fchown(new.as_file(), Some(owner.uid()), Some(owner.gid()))?;
        new.as_file().set_permissions(owner.permissions())?;
        Ok(new.persist(&file)?)
    };
    write_whole(&file, &keys, replace).with_context(|| format!("cannot write {}", file.display()))
}

/// The file appears whole or not at all, and is on disk before anything is sealed under its key.
fn write_whole(
    path: &Path,
    text: &str,
    put_in_place: impl FnOnce(NamedTempFile) -> io::Result<fs::File>,
) -> io::Result<()> {
    let dir = path.parent().unwrap_or(path);
    let mut file = NamedTempFile::new_in(dir)?;
    writeln!(file, "{text}")?;
    file.as_file().sync_all()?;
    put_in_place(file)?;
    fs::File::open(dir)?.sync_all()
}

pub fn admin_key() -> Result<Token> {
    let (key, source) = match ADMIN.existing()? {
        Some(existing) => existing,
        None => ADMIN.save(&new_admin_key())?,
    };
    ensure!(
        key.expose().len() >= SHORTEST_ADMIN_KEY,
        "{source} must have {SHORTEST_ADMIN_KEY} characters or more"
    );
    Ok(key)
}

pub fn new_admin_key() -> Token {
    format!("tl_admin_{}", Token::random().expose()).into()
}

/// Where a key was found.
pub struct Source {
    credential: Credential,
    pub file: Option<PathBuf>,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.file {
            Some(file) => write!(f, "the {} in {}", self.credential.what, file.display()),
            None => write!(f, "the {} in {}", self.credential.what, self.credential.variable),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Credential {
    pub variable: &'static str,
    file: &'static str,
    what: &'static str,
}

impl Credential {
    /// The key from the environment or from its file, without making one.
    pub fn existing(&self) -> Result<Option<(Token, Source)>> {
        self.given()?.map_or_else(|| self.saved(), |given| Ok(Some(given)))
    }

    fn given(&self) -> Result<Option<(Token, Source)>> {
        let variable = self.variable;
        match (env::var_os(variable), env::var_os(format!("{variable}_FILE"))) {
            (Some(_), Some(_)) => bail!("set {variable} or {variable}_FILE, not both"),
            (Some(text), None) => {
                Ok(Some((text.to_string_lossy().trim().into(), Source { credential: *self, file: None })))
            }
            (None, Some(path)) => {
                self.read(Path::new(&path)).with_context(|| format!("{variable}_FILE")).map(Some)
            }
            (None, None) => Ok(None),
        }
    }

    fn saved(&self) -> Result<Option<(Token, Source)>> {
        let path = self.path()?;
        path.exists().then(|| self.read(&path)).transpose()
    }

    fn save(&self, key: &Token) -> Result<(Token, Source)> {
        let path = self.path()?;
        make_private_dir(&key_dir()?)?;
        match write_whole(&path, key.expose(), |file| Ok(file.persist_noclobber(&path)?)) {
            Ok(()) => eprintln!(
                "Made the {} and saved it in {}. Keep a copy somewhere safe.",
                self.what,
                path.display()
            ),
            // Another node on this machine was quicker.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            Err(error) => bail!("cannot write {}: {error}; or else set {}", path.display(), self.variable),
        }
        self.read(&path)
    }

    fn read(&self, path: &Path) -> Result<(Token, Source)> {
        let source = Source { credential: *self, file: Some(path.to_owned()) };
        Ok((fs::read_to_string(path).with_context(|| format!("cannot read {source}"))?.trim().into(), source))
    }

    fn path(&self) -> Result<PathBuf> {
        Ok(key_dir()?.join(self.file))
    }
}
