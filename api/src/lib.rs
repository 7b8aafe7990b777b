//! The HTTP API of token-ledger.
