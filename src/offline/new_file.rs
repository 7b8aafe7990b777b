//! A file that appears whole or not at all, and never in place of another.

use std::{
    fs::File,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

pub struct NewFile {
    pub path: PathBuf,
    /// Where it is written, for its owner alone to read.
    pub temporary: NamedTempFile,
}

impl NewFile {
    pub fn begin(path: &Path) -> Result<Self> {
        let path = path::absolute(path)?;
        ensure!(!path.exists(), "{} exists; choose a new name", path.display());
        let dir = dir_of(&path);
        let temporary =
            NamedTempFile::new_in(dir).with_context(|| format!("cannot write in {}", dir.display()))?;
        Ok(Self { path, temporary })
    }

    pub fn finish(self) -> Result<PathBuf> {
        self.temporary.as_file().sync_all()?;
        self.temporary.persist_noclobber(&self.path)?;
        File::open(dir_of(&self.path))?.sync_all()?;
        Ok(self.path)
    }
}

fn dir_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}
