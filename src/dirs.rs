//! The directories of the user who runs the command.

use std::{
    fs::DirBuilder,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use directories::BaseDirs;

pub fn data_dir() -> Result<PathBuf> {
    Ok(user_dirs()?.data_local_dir().join("token-ledger"))
}

/// Apart from the data, so that a backup of the one does not hold the keys to it.
pub fn key_dir() -> Result<PathBuf> {
    Ok(user_dirs()?.preference_dir().join("token-ledger"))
}

pub fn make_private_dir(dir: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(dir)
        .with_context(|| format!("cannot create {}", dir.display()))
}

fn user_dirs() -> Result<BaseDirs> {
    BaseDirs::new().context(
        "this user has no home directory; set TOKEN_LEDGER_DATA_DIR, TOKEN_LEDGER_MASTER_KEY and TOKEN_LEDGER_ADMIN_KEY",
    )
}
