//! Refresh decisions, provider contracts and their driver, for token-ledger.
