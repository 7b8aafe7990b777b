//! Finding the tokens in a reply, and telling them from things that only look like tokens.

use std::borrow::Cow;

use ledger::Token;

use super::{
    document::Document,
    json::{self, Node, is_same_name},
};

const ACCESS: &str = "access_token";
const REFRESH: &str = "refresh_token";
/// Where a reply with a bot's grant has the user's.
const USER_GRANT: &str = "authed_user";
/// Bounds the search through a malformed body.
const MAX_RESCUE_TRIES: usize = 8;

/// At least one token, and the object that they came in.
pub struct Pair<'a> {
    pub holder: &'a Node<'a>,
    /// Another object with the rest of the same grant, if the holder has no refresh token.
    pub other_half: Option<&'a Node<'a>>,
    pub access: Option<Cow<'a, str>>,
    pub refresh: Option<Cow<'a, str>>,
}

pub enum Found<'a> {
    Pair(Pair<'a>),
    /// Tokens were issued, and a successor may be among those that cannot be read. An access token alone would
    /// pass for "no rotation", and the spent token would be sent again.
    Unreadable,
    Nothing,
}

pub fn find<'a>(document: &'a Document<'a>, sent: &Token, is_failure: bool) -> Found<'a> {
    let sent = sent.expose();
    let holder = holder(&document.root);
    let access = holder.get(ACCESS).find_map(token).map(Cow::from).or_else(|| rescue(document, ACCESS));
    let access = access.filter(|access| !is_failure || is_opaque(access, sent));

    let sources = refresh_sources(&document.root, holder, access.as_deref());
    let fields: Vec<_> = sources.iter().flat_map(|source| refresh_fields(source)).collect();
    let newest = fields.iter().copied().filter_map(token).min_by_key(|token| *token == sent);
    let refresh = newest.map(Cow::from).or_else(|| rescue(document, REFRESH));
    let is_successor = |refresh: &str| refresh != sent && (!is_failure || is_opaque(refresh, sent));
    let has_newest = |source: &&Node<'_>| refresh_fields(source).any(|field| token(field) == newest);
    let repeats_access =
        |node: &&Node<'_>| !std::ptr::eq(*node, holder) && has_access(node, access.as_deref());
    let other_half = (sources.iter().copied().find(has_newest))
        .or_else(|| holder.members().iter().map(|(_, member)| member).find(repeats_access));

    match (&access, &refresh) {
        (Some(_), None) if !document.is_whole || !fields.is_empty() => Found::Unreadable,
        (Some(_), _) => Found::Pair(Pair { holder, other_half, access, refresh }),
        (None, Some(token)) if is_successor(token) => {
            Found::Pair(Pair { holder, other_half, access, refresh })
        }
        (None, _) if !document.is_whole && has_token_field(holder) => Found::Unreadable,
        (None, _) => Found::Nothing,
    }
}

/// A second grant, beside the one that [`find`] gave.
pub fn find_user<'a>(document: &'a Document<'a>, first: &Pair<'_>) -> Option<Pair<'a>> {
    let holder = document.root.get(USER_GRANT).next()?;
    let access =
        holder.get(ACCESS).find_map(token).filter(|access| first.access.as_deref() != Some(access))?;
    let refresh = refresh_fields(holder).find_map(token).map(Cow::from);
    Some(Pair { holder, other_half: None, access: Some(access.into()), refresh })
}

impl Pair<'_> {
    pub fn tokens(&self) -> impl Iterator<Item = &str> {
        [&self.access, &self.refresh].into_iter().filter_map(Option::as_deref)
    }

    pub fn rotates(&self, sent: &Token) -> bool {
        self.refresh.as_ref().is_some_and(|refresh| refresh != sent.expose())
    }
}

pub fn is_token_field(name: &str) -> bool {
    [ACCESS, REFRESH, "id_token"].iter().any(|field| is_same_name(name, field))
}

/// The shallowest object with a token field. A reply can hold a second, unrelated pair further in.
fn holder<'a>(root: &'a Node<'a>) -> &'a Node<'a> {
    if has_token_field(root) {
        return root;
    }
    root.descendants().into_iter().find(|node| has_token_field(node)).unwrap_or(root)
}

fn has_token_field(node: &Node<'_>) -> bool {
    node.get(ACCESS).chain(node.get(REFRESH)).any(|value| !value.is_blank())
}

/// The objects whose refresh token counts: the holder, or failing that any that is not another pair's.
fn refresh_sources<'a>(root: &'a Node<'a>, holder: &'a Node<'a>, access: Option<&str>) -> Vec<&'a Node<'a>> {
    let has_refresh = |node: &&Node<'_>| refresh_fields(node).next().is_some();
    if has_refresh(&holder) {
        return vec![holder];
    }
    let is_ours = |node: &&Node<'_>| node.get(ACCESS).all(Node::is_blank) || has_access(node, access);
    root.descendants().into_iter().filter(has_refresh).filter(is_ours).collect()
}

fn refresh_fields<'a>(node: &'a Node<'a>) -> impl Iterator<Item = &'a Node<'a>> {
    node.get(REFRESH).filter(|field| !field.is_blank())
}

fn has_access(node: &Node<'_>, access: Option<&str>) -> bool {
    node.get(ACCESS).filter_map(token).any(|token| Some(token) == access)
}

fn token<'a>(node: &'a Node<'a>) -> Option<&'a str> {
    let text = match node.each() {
        [only @ Node::Text(text)] if !only.is_blank() => text,
        [only @ Node::Word(digits)] if !only.is_blank() && digits.bytes().all(|b| b.is_ascii_digit()) => {
            *digits
        }
        _ => return None,
    };
    let text = text.trim_matches(['\r', '\n']);
    (!text.contains(|c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER)).then_some(text)
}

/// Looks past the point at which a malformed body stopped making sense.
fn rescue<'a>(document: &Document<'a>, name: &str) -> Option<Cow<'a, str>> {
    let was_reached = |node: &&Node<'_>| node.get(name).any(|field| !field.is_blank());
    if document.is_whole || document.root.descendants().iter().any(was_reached) {
        return None;
    }
    let key = format!("\"{name}\"");
    document.text.match_indices(&key).take(MAX_RESCUE_TRIES).find_map(|(start, _)| {
        let value = document.text[start + key.len()..].trim_start().strip_prefix(':')?;
        let (node @ Node::Text(_), _) = json::parse(value) else { return None };
        token(&node).map(|token| token.to_owned().into())
    })
}

/// An error may fill a token's field with a complaint, or with the token that was sent, masked or shortened.
/// Storing that would overwrite the live token.
fn is_opaque(text: &str, sent: &str) -> bool {
    const COMPLAINTS: [&str; 9] =
        ["invalid", "expired", "revoked", "missing", "required", "unknown", "redacted", "filtered", "hidden"];
    let is_complaint = |word: &str| COMPLAINTS.iter().any(|complaint| complaint.eq_ignore_ascii_case(word));
    let is_masked = text.contains("...") || text.contains("**") || text.contains(['…', '[', '<']);
    let is_prose = text.contains(' ') || text.split('_').any(is_complaint);
    !(is_masked || is_prose || sent.contains(text))
}
