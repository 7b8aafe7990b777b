//! Whose grant it is, going by an ID token, the token reply's own fields, or the reply to a lookup.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ledger::{Account, Cause, Token};

use super::{
    document::Document,
    json::{self, Node},
    raw::Reply,
};

/// OpenID Connect's limit for `sub`.
const MAX_ID_BYTES: usize = 255;
const MAX_LABEL_BYTES: usize = 320;

/// A provider has one source, since two could give one account two ids.
#[derive(Default)]
pub enum AccountSource {
    IdToken {
        client_id: String,
    },
    #[default]
    TokenReply,
    Lookup,
}

#[derive(Default)]
pub struct AccountFields {
    pub source: AccountSource,
    /// Dotted paths, or several joined by `+`. The first that has a value counts.
    pub id: Vec<String>,
    pub label: Vec<String>,
}

impl AccountFields {
    /// `objects` are the objects that describe the grant, the nearest to its tokens first.
    pub(super) fn in_token_reply(
        &self,
        objects: &[&Node<'_>],
        is_safe_to_keep: impl Fn(&str) -> bool,
    ) -> Option<Account> {
        match &self.source {
            AccountSource::IdToken { client_id } => {
                let id_token =
                    objects.iter().flat_map(|object| object.get("id_token")).find_map(Node::scalar)?;
                let payload = payload(id_token)?;
                let (claims, rest) = json::parse(&payload);
                let is_ours = claims.at("aud").iter().any(|audience| audience.scalar() == Some(client_id));
                self.read(&[&claims], is_safe_to_keep).filter(|_| is_ours && rest.is_some())
            }
            AccountSource::TokenReply => self.read(objects, is_safe_to_keep),
            AccountSource::Lookup => None,
        }
    }

    pub fn in_lookup(&self, reply: &Reply, secrets: &[&Token]) -> Result<Account, Cause> {
        let text = reply.text();
        let document = Document::parse(&text, reply.cut_by.is_some());
        reply.rule_out_outage(&document)?;
        if !reply.is_success() || document.reports_failure() {
            return Err(Cause::Refused);
        }
        let is_safe_to_keep = |text: &str| !secrets.iter().any(|secret| secret.is_in(text));
        self.read(&[&document.root], is_safe_to_keep).filter(|_| document.is_whole).ok_or(Cause::Unreadable)
    }

    fn read(&self, objects: &[&Node<'_>], is_safe_to_keep: impl Fn(&str) -> bool) -> Option<Account> {
        let is_valid = |text: &String, max_bytes| {
            text.len() <= max_bytes && !text.contains(is_unprintable) && is_safe_to_keep(text)
        };
        // An invalid id does not fall back to the next field, which may name something else.
        let id = values(objects, &self.id).next().filter(|id| is_valid(id, MAX_ID_BYTES))?;
        let label = values(objects, &self.label).find(|label| is_valid(label, MAX_LABEL_BYTES));
        Some(Account { id, label })
    }
}

fn values<'a>(objects: &'a [&'a Node<'a>], paths: &'a [String]) -> impl Iterator<Item = String> {
    paths.iter().filter_map(|joined| {
        let parts: Option<Vec<_>> = joined.split('+').map(|path| value(objects, path)).collect();
        Some(parts?.join(":"))
    })
}

fn value<'a>(objects: &[&'a Node<'a>], path: &str) -> Option<&'a str> {
    objects.iter().flat_map(|object| object.at(path)).find_map(|node| match node {
        Node::Text(text) if !node.is_blank() => Some(text.as_ref()),
        Node::Word(digits) if digits.parse::<i128>().is_ok() => Some(*digits),
        _ => None,
    })
}

/// Control characters, bytes that were not UTF-8, and the marks that make text read backwards.
fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, char::REPLACEMENT_CHARACTER | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The signature is not checked: TLS to the token endpoint stands in for it (OpenID Connect Core 3.1.3.7).
fn payload(jwt: &str) -> Option<String> {
    let [_, payload, _] = jwt.splitn(4, '.').collect::<Vec<_>>()[..] else { return None };
    String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(payload.trim_end_matches('=')).ok()?).ok()
}
