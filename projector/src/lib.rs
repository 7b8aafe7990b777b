//! The token view, incidents and feeds of token-ledger.
