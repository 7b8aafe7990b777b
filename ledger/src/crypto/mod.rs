//! Keys, sealing and fingerprints.

pub(crate) mod encoding;
pub(crate) mod keyring;
pub(crate) mod master_key;
pub(crate) mod rekey;
pub(crate) mod sealed_row;
pub(crate) mod secrets;
