use ledger::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("NATS: {0}")]
    Nats(String),
    #[error(
        "NATS: the stream {stream} belongs to another ledger ({owner}); set `name` in [nats] for a stream of this one's own"
    )]
    StreamTaken { stream: String, owner: String },
    #[error(
        "NATS: this ledger is a copy, and the stream {stream} is the original's; set `name` in [nats] for a stream of its own"
    )]
    StreamInherited { stream: String },
    #[error(
        "this ledger is also being served from another database; run `token-ledger recover --copy` on the one that is a copy"
    )]
    ServedElsewhere,
}

impl Error {
    pub(crate) fn nats(problem: impl ToString) -> Self {
        Self::Nats(problem.to_string())
    }
}
