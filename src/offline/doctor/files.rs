//! Looking at directories without making them.

use std::path::Path;

use anyhow::{Result, anyhow};

/// Where a directory that is yet to be made would go.
pub fn nearest_existing(dir: &Path) -> &Path {
    dir.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(Path::new("."))
}

/// The file has no name, so it leaves no trace.
pub fn try_writing_in(dir: &Path) -> Result<()> {
    let nearest = nearest_existing(dir);
    let written = tempfile::tempfile_in(nearest).map(drop);
    written.map_err(|error| anyhow!("cannot write in {}: {}", nearest.display(), error.kind()))
}
