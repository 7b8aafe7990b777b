use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{InvalidValue, as_text};

/// Defines an id that is stored as a UUID and shown with a prefix.
macro_rules! id {
    ($(#[$meta:meta])* $name:ident, $prefix:literal) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(Uuid);

        impl $name {
            /// Time-ordered, which keeps inserts at one end of each index.
            pub fn generate() -> Self {
                Self(Uuid::now_v7())
            }
        }

        impl From<Uuid> for $name {
            fn from(id: Uuid) -> Self {
                Self(id)
            }
        }

        impl From<$name> for Uuid {
            fn from(id: $name) -> Self {
                id.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, concat!($prefix, "{}"), self.0.simple())
            }
        }

        impl FromStr for $name {
            type Err = InvalidValue;

            fn from_str(text: &str) -> Result<Self, InvalidValue> {
                text.strip_prefix($prefix)
                    .filter(|hex| hex.len() == uuid::fmt::Simple::LENGTH)
                    .and_then(|hex| hex.parse().ok())
                    .map(Self)
                    .ok_or(InvalidValue(concat!("expected `", $prefix, "` and 32 hex digits")))
            }
        }

        as_text!($name);
    };
}

id!(ConnectionId, "conn_");
id!(LedgerId, "ledger_");
id!(KeyId, "key_");
id!(IncidentId, "inc_");
id!(
    /// One run of one server process.
    NodeId,
    "node_"
);

macro_rules! counter {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[derive(Serialize, Deserialize, utoipa::ToSchema)]
        pub struct $name(pub i64);

        impl $name {
            pub fn next(self) -> Self {
                Self(self.0 + 1)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

counter!(
    /// Counts a stream's events.
    Version
);
counter!(
    /// Counts a connection's token sets. It only grows, through new authorizations too.
    Generation
);
counter!(
    /// Counts the whole ledger's events, without gaps and in commit order.
    Position
);
