use std::{os::unix::fs::MetadataExt, path::Path};

use anyhow::{Context, Result};
use ledger::MasterKey;

use super::{
    files::try_writing_in,
    finding::{Check, Finding},
};
use crate::{
    credentials::{ADMIN, MASTER, SHORTEST_ADMIN_KEY, Source},
    dirs::key_dir,
    listening::Listening,
};

pub fn examine(listening: &Listening) -> Vec<Finding> {
    let keys = [MASTER.existing(), ADMIN.existing()];
    let files = keys.into_iter().filter_map(|key| key.ok()??.1.file).chain(listening.tls_key.clone());
    [check_admin_key()].into_iter().chain(files.filter_map(|file| check_mode(&file))).collect()
}

/// Where the master key is, if there is one and it is well formed.
pub fn existing_master_key() -> Result<Option<Source>> {
    let Some((text, source)) = MASTER.existing()? else { return Ok(None) };
    text.expose().parse::<MasterKey>().with_context(|| source.to_string())?;
    Ok(Some(source))
}

pub fn check_can_be_made(check: Check, variable: &str) -> Finding {
    match key_dir().and_then(|dir| try_writing_in(&dir)) {
        Ok(()) => check.ok("none yet; the next start makes one"),
        Err(error) => check.fault(
            error.context("there is none, and none can be saved"),
            format!("Put the output of `openssl rand -base64 32` in {variable}."),
        ),
    }
}

fn check_admin_key() -> Finding {
    let check = Finding::on("admin key");
    match ADMIN.existing() {
        Ok(None) => check_can_be_made(check, ADMIN.variable),
        Ok(Some((key, source))) if key.expose().len() < SHORTEST_ADMIN_KEY => check.fault(
            format_args!("{source} has fewer than {SHORTEST_ADMIN_KEY} characters"),
            "Replace it with the output of `openssl rand -base64 32`.",
        ),
        Ok(Some((_, source))) => check.ok(format_args!("{source} is long enough")),
        Err(error) => check.fault(error, "Give one key that this user can read."),
    }
}

/// A file that is not there is another check's to report.
fn check_mode(file: &Path) -> Option<Finding> {
    let (check, mode) = (Finding::on("key file"), file.metadata().ok()?.mode() & 0o777);
    let (found, fix) =
        (format!("{} has mode {mode:03o}", file.display()), format!("chmod 600 {}", file.display()));
    // Its group may read it: that is how Kubernetes and Debian hand keys to a service.
    Some(match mode & 0o027 {
        0 => check.ok(found),
        _ => check.fault(format_args!("{found}, which opens it to other users"), fix),
    })
}
