//! A strict rotating OAuth provider with fault injection, for token-ledger's demo, tests and benchmarks.
