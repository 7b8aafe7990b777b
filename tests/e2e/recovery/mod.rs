//! Recovery by each provider's contract, and surviving its outages.
