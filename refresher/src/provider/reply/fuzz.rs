use chrono::DateTime;
use ledger::Cause;
use reqwest::header::{DATE, HeaderMap, HeaderValue, RETRY_AFTER};
use sandbox::fuzz;
use serde_json::{Value, json};

use super::{raw::MAX_RETRY_AFTER, *};
use crate::Answer;

const SENT: &str = "Sent7Hq2Lw9Zx4Kc";
const CLIENT_SECRET: &str = "Hush3Vb8Nm5Td1Rf";
const BODIES: [&str; 6] = [
    r#"{"access_token":"At5Gy6","refresh_token":"Rt8Pj0","expires_in":3600,"scope":"read write"}"#,
    r#"{"ok":true,"data":[{"accessToken":"At5Gy6","refreshToken":"Rt8Pj0","expiry":"2031-01-01T00:00:00Z"}]}"#,
    r#"{"refresh_token":"Rt8Pj0","scope":["a","Sent7Hq2Lw9Zx4Kc"],"home":{"url":"/\u00e9?Hush3Vb8Nm5Td1Rf"}}"#,
    r#"Warning: {"error":{"code":"invalid_grant"},"error_description":"Sent7Hq2Lw9Zx4Kc was reused"}"#,
    "access_token=At5Gy6&refresh_token=Rt8Pj0&expires_at=1900003600&scope=a%20b&home=Sent7Hq2Lw9Zx4Kc",
    r#"{"active":true,"exp":1900003600}"#,
];

fn read(reply: &Reply) -> Answer {
    let account =
        AccountFields { id: vec!["home".into()], label: vec!["scope".into()], ..Default::default() };
    let client_secret = Some(CLIENT_SECRET.into());
    let dialect = Dialect { extra: vec!["home".into()], account, client_secret, ..Dialect::default() };
    dialect.read(reply, &SENT.into(), DateTime::UNIX_EPOCH)
}

fn reply(status: u16, body: &[u8]) -> Reply {
    Reply { status, headers: HeaderMap::new(), body: body.to_vec(), cut_by: None }
}

#[test]
fn no_body_puts_a_secret_in_the_fields_that_are_shown() {
    fuzz(&BODIES, |body| {
        let cut = Reply { cut_by: Some(Cause::ConnectionLost), ..reply(200, body) };
        for reply in [reply(200, body), reply(400, body), cut] {
            reply.as_revocation(&[], DateTime::UNIX_EPOCH);
            let _ = (reply.as_introspection(), reply.as_access_check());
            if let Answer::Tokens(issued) = read(&reply) {
                assert!(issued.access_token.is_some() || issued.refresh_token.is_some());
                let shown = json!([issued.scopes, issued.extra, issued.account]).to_string();
                assert!(!shown.contains(SENT) && !shown.contains(CLIENT_SECRET), "{shown}");
            }
        }
    });
}

#[test]
fn a_successor_that_a_strict_reader_finds_is_kept() {
    fuzz(&[BODIES[0], BODIES[2]], |body| {
        let strict: Value = serde_json::from_slice(body).unwrap_or_default();
        if strict["refresh_token"] == "Rt8Pj0" {
            let Answer::Tokens(issued) = read(&reply(200, body)) else { panic!("no tokens were found") };
            assert_eq!(issued.refresh_token.unwrap().expose(), "Rt8Pj0");
        }
    });
}

#[test]
fn no_header_asks_for_an_endless_wait() {
    let times = [
        "120",
        "Sun, 17 Mar 2030 17:46:40 GMT",
        "Sunday, 17-Mar-30 17:46:40 GMT",
        "Sun Mar 17 17:46:40 2030",
    ];
    fuzz(&times, |time| {
        let Ok(time) = HeaderValue::from_bytes(time) else { return };
        let with = |name, reply| Reply { headers: HeaderMap::from_iter([(name, time.clone())]), ..reply };
        let wait = with(RETRY_AFTER, reply(429, b"")).retry_after(DateTime::UNIX_EPOCH);
        assert!(wait <= Some(MAX_RETRY_AFTER));
        assert!(matches!(read(&with(DATE, reply(200, BODIES[1].as_bytes()))), Answer::Tokens(_)));
    });
}
