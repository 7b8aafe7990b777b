//! Checking the ledger against tampering, and proving its contents to others.
