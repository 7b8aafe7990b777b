//! The events, sealing and stores of token-ledger.
