//! The cookies of the console and of the consent flow.

use std::time::Duration;

use axum::http::{HeaderMap, HeaderName, header};
use cookie::{Cookie, SameSite};

/// Each cookie's name and value. Other applications on this host may have set some that are not text.
pub(crate) fn all(headers: &HeaderMap) -> impl Iterator<Item = (&str, &str)> {
    let pairs =
        headers.get_all(header::COOKIE).iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    let cookies = pairs.filter_map(|pair| Cookie::parse(str::from_utf8(pair).ok()?).ok());
    cookies.filter_map(|cookie| cookie.name_raw().zip(cookie.value_raw()))
}

pub(crate) fn named<'a>(headers: &'a HeaderMap, name: &'a str) -> impl Iterator<Item = &'a str> {
    all(headers).filter(move |(its_name, _)| *its_name == name).map(|(_, value)| value)
}

/// Lax, because a user comes back from a provider, or follows an alert's link, by a navigation from another site.
pub(crate) fn set(
    pair: (&str, &str),
    path: &str,
    lifetime: Duration,
    is_secure: bool,
) -> (HeaderName, String) {
    let cookie = Cookie::build(pair).path(path).http_only(true).same_site(SameSite::Lax).secure(is_secure);
    (header::SET_COOKIE, cookie.max_age(lifetime.try_into().unwrap_or_default()).to_string())
}
