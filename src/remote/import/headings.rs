//! What a column's heading, or a JSON path, says about its values.

use std::mem;

const SECRET_STEMS: [&str; 9] =
    ["tok", "refresh", "access", "secret", "credential", "bearer", "jwt", "passw", "apikey"];
const SECRET_WORDS: [&str; 4] = ["key", "rt", "auth", "oauth"];
const EXPIRY_STEMS: [&str; 11] = [
    "exp", "until", "validto", "validthr", "validfor", "validity", "lifetime", "maxage", "notafter",
    "deadline", "endsat",
];
const EXPIRY_WORDS: [&str; 1] = ["ttl"];
/// Passing over a misspelled `standby` would do harm that no second import undoes.
const SETTING_STEMS: [&str; 7] = ["stan", "scop", "param", "dpop", "tenan", "provid", "own"];
const BOOKKEEPING_STEMS: [&str; 10] = [
    "created",
    "updated",
    "modified",
    "inserted",
    "joined",
    "lastlogin",
    "lastused",
    "lastseen",
    "lastfetched",
    "lastsync",
];
const BOOKKEEPING_ENDINGS: [&str; 10] =
    ["email", "issuer", "id", "uid", "uuid", "pk", "index", "name", "username", "url"];

/// Words that add nothing to a heading's meaning. Of two that begin alike, the longer comes first.
const FILLERS: [&str; 9] =
    ["oauth2", "oauth", "auth", "credential", "token", "provider", "data", "value", "s"];
/// Words that only say that it is a time.
const TIME_WORDS: [&str; 14] = [
    "expiration",
    "expires",
    "expiry",
    "expire",
    "valid",
    "until",
    "timestamp",
    "time",
    "date",
    "utc",
    "at",
    "on",
    "to",
    "ms",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Hint {
    Secret,
    Expiry,
    /// It resembles a field that is neither.
    Setting,
    /// An id, a label, or the time of a change.
    Bookkeeping,
    None,
}

impl Hint {
    pub fn of(path: &str) -> Self {
        let (letters, words) = (letters(path).collect::<String>(), words(path));
        let has_stem = |stems: &[&str]| stems.iter().any(|stem| letters.contains(stem));
        let has_word = |known: &[&str]| words.iter().any(|word| known.contains(&word.as_str()));
        let ending = words.last().map_or("", String::as_str);
        if ending == "type" {
            if letters.ends_with("tokentype") { Self::Setting } else { Self::Bookkeeping }
        } else if has_stem(&EXPIRY_STEMS) || has_word(&EXPIRY_WORDS) {
            Self::Expiry
        } else if has_stem(&SECRET_STEMS) || has_word(&SECRET_WORDS) || letters == "at" {
            Self::Secret
        } else if letters.ends_with("accountid") || letters.ends_with("userid") {
            Self::Bookkeeping
        } else if has_stem(&SETTING_STEMS) && !path.contains('.') {
            Self::Setting
        } else if has_stem(&BOOKKEEPING_STEMS) || BOOKKEEPING_ENDINGS.contains(&ending) {
            Self::Bookkeeping
        } else {
            Self::None
        }
    }

    pub fn needs_a_decision(self) -> bool {
        matches!(self, Self::Secret | Self::Expiry | Self::Setting)
    }
}

/// Whether its values must be kept out of names. An id that is stored beside the tokens is no secret, and
/// neither is `provider_config_key`, which names an integration.
pub fn may_be_secret(path: &str) -> bool {
    let last = path.rsplit('.').next().unwrap_or(path);
    let judged = if words(last).last().is_some_and(|word| word == "id") { last } else { path };
    let letters: String = letters(judged).collect();
    let is_a_key = words(last).last().is_some_and(|word| SECRET_WORDS.contains(&word.as_str()));
    SECRET_STEMS.iter().any(|stem| letters.contains(stem))
        || letters.starts_with("dpop")
        || (is_a_key && !letters.ends_with("configkey"))
}

/// The field that it surely means. A lifetime gets none, since it may have run out long before the import.
pub fn meaning(path: &str) -> Option<&'static str> {
    let letters: String = letters(path).filter(|letter| *letter != '.').collect();
    let (mut rest, mut found) = (letters.as_str(), Vec::new());
    while !rest.is_empty() {
        let mut known = ["access", "refresh", "secret", "id"].iter().chain(&FILLERS).chain(&TIME_WORDS);
        let word = *known.find(|word| rest.starts_with(**word))?;
        rest = &rest[word.len()..];
        found.push(word);
    }
    let is_expiry = Hint::of(path) == Hint::Expiry;
    let significant =
        found.iter().filter(|word| !(FILLERS.contains(word) || is_expiry && TIME_WORDS.contains(word)));
    match (&significant.copied().collect::<Vec<_>>()[..], is_expiry) {
        ([] | ["access"], true) => Some("expires_at"),
        (["refresh"], true) => Some("refresh_expires_at"),
        (["access"], false) => Some("access_token"),
        (["refresh"], false) => Some("refresh_token"),
        ([], false) if found.last() == Some(&"token") => Some("access_token"),
        // As django-allauth has it.
        _ if letters == "tokensecret" => Some("refresh_token"),
        _ if letters == "providerid" => Some("provider"),
        _ => None,
    }
}

/// What is left to compare when case and spacing do not matter. `_id` stays apart from `id`.
pub fn letters(heading: &str) -> impl Iterator<Item = char> {
    let mut last = '.';
    let is_kept =
        move |letter: &char| mem::replace(&mut last, *letter) == '.' || !matches!(letter, ' ' | '_' | '-');
    heading.trim().chars().filter(is_kept).map(|letter| letter.to_ascii_lowercase())
}

fn words(path: &str) -> Vec<String> {
    let pieces =
        path.as_bytes().chunk_by(|one, next| !(one.is_ascii_lowercase() && next.is_ascii_uppercase()));
    let words = pieces.flat_map(|piece| {
        piece.split(u8::is_ascii_punctuation).flat_map(|part| part.split(u8::is_ascii_whitespace))
    });
    words.filter(|word| !word.is_empty()).map(|word| String::from_utf8_lossy(word).to_lowercase()).collect()
}

/// In a mangled file a token can stand where a heading should.
pub fn redacted(heading: &str) -> &str {
    let may_be_token = |word: &str| {
        let count = |is: fn(&u8) -> bool| word.bytes().filter(is).count();
        let is_jumbled = count(u8::is_ascii_uppercase).min(count(u8::is_ascii_lowercase)) > word.len() / 4;
        word.len() > 40 || word.len() >= 12 && (count(u8::is_ascii_digit) > 1 || is_jumbled)
    };
    if heading.split_whitespace().any(may_be_token) { "…" } else { heading }
}
