//! Telling whether two error pages are copies of one, though each has its own request id, time and addresses.

use reqwest::header::CONTENT_TYPE;

use super::raw::Reply;

/// The word after one that ends so names an error, and counts even if it is a number.
const CODE_LABELS: [&str; 6] = ["code", "err", "errno", "error", "reason", "status"];
/// The word after one that ends so names a request, whatever it looks like.
const ID_LABELS: [&str; 6] = ["-id", "_id", "requestid", "nonce", "reference", "trace"];

pub fn is_same_page(one: &Reply, other: &Reply) -> bool {
    (one.cut_by.is_none() && other.cut_by.is_none())
        && (one.status, media_type(one)) == (other.status, media_type(other))
        && stable_words(&one.text()).eq(stable_words(&other.text()))
}

fn media_type(reply: &Reply) -> Option<String> {
    Some(reply.headers.get(CONTENT_TYPE)?.to_str().ok()?.split(';').next()?.trim().to_ascii_lowercase())
}

/// The words that are the same in every copy of a page.
fn stable_words(text: &str) -> impl Iterator<Item = &str> {
    // Ids, times and addresses stay in one piece.
    let pieces = text.split(|c: char| !c.is_alphanumeric() && !r"-_.:+/=\".contains(c));
    let words = pieces.map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
    let mut previous = String::new();
    words.filter(|word| !word.is_empty()).filter(move |word| {
        let label = std::mem::replace(&mut previous, word.to_ascii_lowercase());
        let ends_in = |labels: &[&str]| labels.iter().any(|ending| label.ends_with(ending));
        if ends_in(&CODE_LABELS) && is_code(word) {
            return true;
        }
        label != "id" && !ends_in(&ID_LABELS) && !looks_generated(word)
    })
}

/// Such as `1020` or `E4012`.
fn is_code(word: &str) -> bool {
    let number = word.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '_');
    number.len() <= 7 && number.bytes().all(|byte| byte.is_ascii_digit())
}

fn looks_generated(word: &str) -> bool {
    let count = |is_kind: fn(&u8) -> bool| word.bytes().filter(is_kind).count();
    let is_hex = word.len() >= 6 && count(u8::is_ascii_hexdigit) == word.len();
    let rarer_case = count(u8::is_ascii_uppercase).min(count(u8::is_ascii_lowercase));
    let is_base64 = word.len() >= 12 && rarer_case * 4 >= word.len();
    count(u8::is_ascii_digit) > 0 || is_hex || is_base64
}
