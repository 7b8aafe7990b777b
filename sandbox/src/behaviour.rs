//! The ways in which healthy providers differ from each other.

use std::time::Duration;

/// How the provider treats its client and its tokens. The default is the strictest.
#[derive(Clone, Debug)]
pub struct Behaviour {
    pub client_id: String,
    pub client_secret: String,
    pub rotation: Rotation,
    pub reuse: Reuse,
    pub grace: Grace,
    /// An access token's lifetime. With none, replies have no `expires_in`.
    pub lifetime: Option<Duration>,
}

impl Default for Behaviour {
    fn default() -> Self {
        Self {
            client_id: "sandbox-client".into(),
            client_secret: "sandbox-client-secret".into(),
            rotation: Rotation::On,
            reuse: Reuse::Revokes,
            grace: Grace::None,
            lifetime: Some(Duration::from_secs(3600)),
        }
    }
}

/// What an exchange does to the refresh token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rotation {
    /// It is spent, and the reply has its successor.
    On,
    /// It stays live, and the reply has no refresh token.
    Omit,
    /// It stays live, and the reply repeats it.
    Repeat,
}

/// What a spent refresh token causes, outside the grace window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reuse {
    /// The grant is revoked, and the answer is a plain `invalid_grant`.
    Revokes,
    /// The grant is revoked, and the answer is `refresh_token_reused`.
    RevokesAndTells,
    /// The answer is `invalid_grant`, and the grant lives on.
    Refused,
    /// It is exchanged like a live one.
    Harmless,
}

/// For how long the most recently spent token is still accepted, and for what.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grace {
    None,
    /// The first reply is repeated.
    SamePair(Duration),
    /// A new pair replaces the one in the first reply.
    NewPair(Duration),
}
