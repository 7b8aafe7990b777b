//! What the tokens that someone brings do to a connection. PUT, import and consent all ask here (G8).

use ledger::{Connection, Fingerprint, Generation, RevokeReason, Status, Timestamp};

use crate::Refusal;

/// How tokens arrive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Channel {
    Put,
    /// Old files are run again, so an import changes no connection that is in use.
    Import {
        update_standby: bool,
    },
    /// The user has just consented, so this is no repeat even if the provider gave the same token.
    Consent,
}

/// How an offer's settings differ from the connection's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Settings {
    Same,
    /// In nothing that a PATCH could not change.
    Details,
    /// In where the token goes, under which client or key, or whether it is sent at all.
    Custody,
}

pub struct Offered {
    pub refresh: Option<Fingerprint>,
    pub access: Option<Fingerprint>,
    pub expires_at: Option<Timestamp>,
    pub settings: Settings,
    /// What stands for a refresh token is none, such as the name that `/oauth/token` hands to libraries.
    pub is_placeholder: bool,
    pub channel: Channel,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Intake {
    /// A new authorization, if no connection has or has spent its token.
    Authorize,
    /// The same unspent token is stored again, with other settings or a newer access token.
    Restate,
    /// The details change, and the tokens stay as they are.
    Amend,
    Repeat,
}

pub fn intake(connection: &Connection, offered: &Offered) -> Result<Intake, Refusal> {
    let Offered { refresh, access, settings, channel, .. } = *offered;
    let token =
        refresh.or(access).ok_or_else(|| Refusal::Invalid("refresh_token: this field is missing".into()))?;
    let has_refresh_token = connection.revoked.is_none() && connection.tokens.refresh.is_some();
    if offered.is_placeholder && (has_refresh_token || connection.kept.is_some()) {
        return Err(Refusal::Invalid("refresh_token: this is not a provider's refresh token".into()));
    }
    if refresh.is_none() && connection.tokens.refresh.is_some() {
        let is_current = access == connection.tokens.access;
        return match channel {
            _ if !has_refresh_token && is_current && channel != Channel::Consent => {
                Err(Refusal::ReauthorizationRequired)
            }
            // A token that the provider called dead may be live. Only the user's own consent is reason to drop it.
            _ if !has_refresh_token && (connection.kept.is_none() || channel == Channel::Consent) => {
                Ok(Intake::Authorize)
            }
            Channel::Put if is_current && settings != Settings::Custody => Ok(Intake::Amend),
            _ if !channel.may_change(connection) => Err(Refusal::PreconditionFailed),
            _ => Err(Refusal::WouldLoseToken),
        };
    }
    if channel == Channel::Consent && refresh.is_some() && refresh == connection.tokens.refresh {
        return reissued(connection);
    }
    if !knows(connection, token) {
        return Ok(Intake::Authorize);
    }

    // Storing a known token anew would wipe out its doubt, and so have it sent twice.
    // It would also end the lease of an older token's resend, and destroy those kept in case this one is dead.
    let is_only_token = connection.spares.is_empty() && connection.called_dead.is_empty();
    let is_sound =
        is_live(connection, token) && is_unspent(connection) && is_only_token && connection.lease().is_none();
    match channel {
        Channel::Import { .. } => {
            let is_news = is_newer_access_token(connection, offered) || settings != Settings::Same;
            Ok(if is_news && is_sound && !connection.handed_over && channel.may_change(connection) {
                Intake::Restate
            } else {
                Intake::Repeat
            })
        }
        Channel::Put if settings == Settings::Same => Ok(Intake::Repeat),
        _ if connection.revoked.is_some() => Err(Refusal::ReauthorizationRequired),
        _ if connection.handed_over => Err(Refusal::HandedOver),
        _ if is_sound => Ok(Intake::Restate),
        _ => Err(Refusal::TokenAlreadySpent),
    }
}

/// Whether a consent that brings no refresh token may mean that the last one stands. A doubt about a token of a
/// provider that is seen to rotate is not settled so.
pub fn may_still_stand(connection: &Connection) -> bool {
    let has_rotated = connection.tokens.refresh != connection.authorization.origin;
    let may_be_spent =
        connection.doubt.as_ref().is_some_and(|doubt| has_rotated || doubt.inactive || doubt.rejected);
    !may_be_spent && connection.revoked != Some(RevokeReason::LostRotation)
}

/// The provider stands by the connection's last token at a new consent, which settles an earlier doubt or verdict.
fn reissued(connection: &Connection) -> Result<Intake, Refusal> {
    let may_yet_be_spent = connection.attempts.iter().any(|attempt| connection.still_holds_token_of(attempt));
    match connection.revoked {
        _ if connection.handed_over => Err(Refusal::HandedOver),
        Some(RevokeReason::Compromised | RevokeReason::Replay) => Err(Refusal::ReauthorizationRequired),
        _ if may_yet_be_spent || !connection.spares.is_empty() => Err(Refusal::TokenAlreadySpent),
        _ => Ok(Intake::Restate),
    }
}

impl Channel {
    pub fn may_change(self, connection: &Connection) -> bool {
        match self {
            Self::Import { update_standby } => {
                connection.generation == Generation(0)
                    || (update_standby && connection.status() == Status::Standby)
            }
            Self::Put | Self::Consent => true,
        }
    }
}

/// What programs, logs and spreadsheets write for a value that they lack or hide.
pub fn is_placeholder(text: &str) -> bool {
    const WORDS: &str =
        "null none nil undefined nan na n false true 0 redacted filtered hidden masked name ref value";
    let word: String = text.chars().filter(char::is_ascii_alphanumeric).collect();
    let brackets = [("${", "}"), ("{{", "}}"), ("<", ">"), ("[", "]")];
    word.is_empty()
        || WORDS.split(' ').any(|known| known.eq_ignore_ascii_case(&word))
        || brackets.iter().any(|(open, close)| text.starts_with(open) && text.ends_with(close))
}

/// Where refresh tokens do not rotate, this is all that a later export has to bring.
fn is_newer_access_token(connection: &Connection, offered: &Offered) -> bool {
    let tokens = &connection.tokens;
    let expires_earlier = offered.expires_at.is_some() && offered.expires_at < tokens.expires_at;
    offered.access.is_some() && offered.access != tokens.access && !expires_earlier
}

/// Whether an offer brings tokens of the connection's present authorization.
pub fn is_known(connection: &Connection, refresh: Option<Fingerprint>, access: Option<Fingerprint>) -> bool {
    let is_current_access = refresh.is_none() && access.is_some() && access == connection.tokens.access;
    is_current_access || refresh.or(access).is_some_and(|token| knows(connection, token))
}

/// Whether the token is the current one, or the one that this authorization began with.
fn knows(connection: &Connection, token: Fingerprint) -> bool {
    is_live(connection, token) || connection.authorization.origin == Some(token)
}

fn is_live(connection: &Connection, token: Fingerprint) -> bool {
    connection.revoked.is_none() && connection.tokens.refresh.or(connection.tokens.access) == Some(token)
}

pub(super) fn is_unspent(connection: &Connection) -> bool {
    connection.doubt.is_none() && !connection.attempts.iter().any(|attempt| connection.is_current(attempt))
}
