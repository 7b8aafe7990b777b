//! Whether an OAuth library's request, which does not say, is for a newer token.

use std::time::Duration;

use ledger::{Actor, Connection, Timestamp};

/// No library's request replaces a token that is younger than this, or than a twelfth of its lifetime.
const SETTLING_TIME: Duration = Duration::from_secs(300);

/// A refresh can kill the token that every other client holds, and each of them then asks too. They find a young
/// token, or one that their key has not had yet, and so cause no refresh of their own.
pub fn seems_rejected(connection: &Connection, by: Actor, now: Timestamp) -> bool {
    let tokens = &connection.tokens;
    let lifetime = tokens.expires_at.map_or(Duration::MAX, |expires_at| expires_at.since(tokens.issued_at));
    connection.has_usable_access_token(now)
        && connection.recipients.contains(&by)
        && now.since(tokens.issued_at) >= SETTLING_TIME.min(lifetime / 12)
}

#[cfg(test)]
mod tests {
    use ledger::{Fingerprint, KeyId};

    use super::*;

    #[test]
    fn only_a_key_that_has_had_a_settled_token_can_have_had_it_rejected() {
        let at = |seconds| Timestamp::default() + Duration::from_secs(seconds);
        let (served, other) = (Actor::Key(KeyId::generate()), Actor::Key(KeyId::generate()));
        let mut connection = Connection::default();
        connection.recipients = vec![served];
        (connection.tokens.access, connection.tokens.expires_at) =
            (Some(Fingerprint::default()), Some(at(7200)));

        assert!(!seems_rejected(&connection, served, at(299)));
        assert!(seems_rejected(&connection, served, at(300)));
        assert!(!seems_rejected(&connection, other, at(300)));
    }
}
