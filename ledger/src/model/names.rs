//! Text that callers choose, checked once at the edge so that it is safe in subjects, headers and SQL.

use std::{fmt, str::FromStr, sync::Arc};

use crate::{ConnectionId, as_text};

/// What a rejected value should have looked like. It never quotes the value, which may be a misplaced secret.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidValue(pub &'static str);

macro_rules! checked_text {
    ($(#[$meta:meta])* $name:ident, $is_valid:expr, $rule:literal) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = InvalidValue;

            fn from_str(text: &str) -> Result<Self, InvalidValue> {
                if $is_valid(text) { Ok(Self(text.into())) } else { Err(InvalidValue($rule)) }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        as_text!($name);
    };
}

checked_text!(
    /// Whose data something is. It is also a token in NATS subjects.
    Tenant,
    |text| is_label(text, "_-"),
    "a tenant is 1 to 64 ASCII letters, digits, `_` or `-`"
);
checked_text!(
    /// The key of a `[providers.*]` table.
    #[derive(Default)]
    ProviderName,
    |text| is_label(text, "_-."),
    "a provider's name is 1 to 64 ASCII letters, digits, `_`, `-` or `.`"
);
checked_text!(
    /// The team that answers for a connection. Events keep it for good, so it must not be a person's address.
    Owner,
    |text| is_label(text, "_-./: "),
    "an owner is a team's label, not a person: 1 to 64 ASCII letters, digits, spaces or any of `_-./:`"
);
checked_text!(
    /// The caller's name for a connection. It may be personal data, so no event holds it.
    Name,
    is_name,
    "a name is 1 to 512 bytes without control characters, and is not `.`, `..` or a connection id"
);

impl Default for Tenant {
    fn default() -> Self {
        Self("default".into())
    }
}

fn is_label(text: &str, punctuation: &str) -> bool {
    (1..=64).contains(&text.len())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

fn is_name(text: &str) -> bool {
    (1..=512).contains(&text.len())
        && !text.contains(char::is_control)
        && !matches!(text, "." | "..")
        && text.parse::<ConnectionId>().is_err()
}
