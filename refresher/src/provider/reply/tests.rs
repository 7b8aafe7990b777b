use std::time::Duration;

use chrono::{DateTime, Utc};
use ledger::{Cause, Token};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom, seq::SliceRandom};
use reqwest::header::{DATE, HeaderMap, RETRY_AFTER};
use serde_json::json;

use super::*;
use crate::{Answer, Issued, RevocationAnswer, provider::tests::provider};

const SENT: &str = "rt-one";
const PAIR: &str = r#""access_token":"at-two","refresh_token":"rt-two""#;
/// 2030-03-17T17:46:40Z.
const NOW: i64 = 1_900_000_000;

fn reply(status: u16, body: impl Into<Vec<u8>>) -> Reply {
    Reply { status, headers: HeaderMap::new(), body: body.into(), cut_by: None }
}

/// Adds headers, one on each line.
fn with(headers: &'static str, mut reply: Reply) -> Reply {
    for (name, value) in headers.lines().filter_map(|line| line.split_once(": ")) {
        reply.headers.append(name, value.parse().unwrap());
    }
    reply
}

fn now() -> DateTime<Utc> {
    DateTime::from_timestamp(NOW, 0).unwrap()
}

fn read_as(dialect: &Dialect, reply: &Reply) -> Answer {
    dialect.read(reply, &SENT.into(), now())
}

/// `ACCESS/REFRESH`, or the verdict and its cause.
fn outcome_as(dialect: &Dialect, reply: &Reply) -> String {
    let text = |token: Option<Token>| token.map_or("-".into(), |token| token.expose().to_owned());
    match read_as(dialect, reply) {
        Answer::Tokens(issued) => format!("{}/{}", text(issued.access_token), text(issued.refresh_token)),
        Answer::Dead { reused } => if reused { "reused" } else { "dead" }.into(),
        Answer::Refused { cause, .. } => format!("refused {cause}"),
        Answer::Unknown { cause, .. } => format!("unknown {cause}"),
        Answer::Suspect => unreachable!("no one reply says so"),
    }
}

fn outcome(reply: &Reply) -> String {
    outcome_as(&Dialect::default(), reply)
}

/// `PAIR` in a body stands for an access token and a new refresh token.
#[track_caller]
fn assert_outcomes(cases: &[(u16, &str, &str)]) {
    for (status, body, expected) in cases {
        assert_eq!(outcome(&reply(*status, body.replace("PAIR", PAIR))), *expected, "{status} {body}");
    }
}

fn issued_beside(fields: &str) -> Issued {
    let (extra, client_secret) = (vec!["home".into(), "team".into()], Some("hush-hush".into()));
    let dialect = Dialect { extra, client_secret, ..Dialect::default() };
    match read_as(&dialect, &reply(200, format!("{{{fields},{PAIR}}}"))) {
        Answer::Tokens(issued) if issued.refresh_token.is_some() => issued,
        _ => panic!("the token was lost over {fields}"),
    }
}

#[test]
fn a_pair_is_found_in_any_wrapping() {
    let bodies = [
        "{PAIR}",
        "\u{feff} {PAIR}\r\n",
        "[{PAIR}]",
        "{PAIR,}",
        "{PAIR",
        r#"{PAIR,"scope":"rea"#,
        r#"{"ok":true,"user":{"id":"U1",PAIR}}"#,
        r#"{"access_token":null,"data":{"tokens":{PAIR}}}"#,
        r#"{"user":{"access_token":"other-1","refresh_token":"other-2"},PAIR}"#,
        r#"{"access_token":"at-two","data":{"refresh_token":"rt-two"}}"#,
        r#"{"accessToken":"at-two","RefreshToken":"rt-two"}"#,
        r#"{"access_token":"at\u002dtwo","refresh\u005ftoken":["rt-two"]}"#,
        r#"{"refresh_token":"stale",PAIR}"#,
        r#"{PAIR,"refresh_token":null,"refresh_token":"","refresh_token":"rt-one"}"#,
        r#"{"name":"a "quoted" word",PAIR}"#,
        r#"{"a":"\ud800","b":"\x","c":NaN,"d":1e999,"e":,PAIR}"#,
        r#"{"early":1},PAIR}"#,
        "<b>Warning</b>: deprecated\n{\n  PAIR\n}",
        "access_token=at-two&scope=&refresh_token=rt%2Dtwo\n",
    ];
    assert_outcomes(&bodies.map(|body| (200, body, "at-two/rt-two")));

    let deep = format!(r#"{{"deep":{}"]"{},{PAIR}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    assert_eq!(outcome(&reply(200, deep)), "at-two/rt-two");
    let latin1 = [b"{\"name\":\"Ren\xe9\",", PAIR.as_bytes(), b"}"].concat();
    assert_eq!(outcome(&reply(200, latin1)), "at-two/rt-two");
}

#[test]
fn a_successor_is_kept_whatever_else_the_reply_says() {
    assert_outcomes(&[
        (201, "{PAIR}", "at-two/rt-two"),
        (302, "{PAIR}", "at-two/rt-two"),
        (429, "{PAIR}", "at-two/rt-two"),
        (500, "{PAIR}", "at-two/rt-two"),
        (200, r#"{"error":null,PAIR}"#, "at-two/rt-two"),
        (400, r#"{"error":"invalid_grant",PAIR}"#, "at-two/rt-two"),
        (500, r#"{"error":"server_error","refresh_token":"rt-two"}"#, "-/rt-two"),
        (200, r#"{"access_token":{},"refresh_token":"rt-two"}"#, "-/rt-two"),
        (200, r#"{"access_token":"a\u0000b","refresh_token":"rt-two"}"#, "-/rt-two"),
        (200, r#"{"refresh_token":"rt-two","access_token":"at-t"#, "-/rt-two"),
        (200, r#"{"access_token":"at-two","refresh_token":"a%2F+b="}"#, "at-two/a%2F+b="),
        (
            200,
            r#"{"access_token":"at-two","refresh_token":123456789012345678901}"#,
            "at-two/123456789012345678901",
        ),
    ]);
}

#[test]
fn a_reply_without_a_successor_must_be_whole_to_leave_the_old_token_live() {
    assert_outcomes(&[
        (200, r#"{"access_token":"at-two"}"#, "at-two/-"),
        (200, r#"{"access_token":"at-two","refresh_token":null}"#, "at-two/-"),
        (200, r#"{"access_token":"at-two","refresh_token":""}"#, "at-two/-"),
        (200, r#"{"access_token":"at-two","refresh_token":"rt-one"}"#, "at-two/rt-one"),
        (200, r#"{"access_token":"at-two","user":{"access_token":"a","refresh_token":"b"}}"#, "at-two/-"),
        (200, r#"{"access_token":"at-two","#, "unknown unreadable_reply"),
        (200, r#"{"access_token":"at-two","refresh_token":"rt-t"#, "unknown unreadable_reply"),
        (429, r#"{"access_token":"at-two","refresh_token":"rt-t"#, "unknown unreadable_reply"),
        (200, r#"{"access_token":"at-two","refresh_token":{"value":"rt-two"}}"#, "unknown unreadable_reply"),
        (200, r#"{"access_token":"at-two","refresh_token":"rt-\q"}"#, "unknown unreadable_reply"),
    ]);
    let cut = |body| outcome(&Reply { cut_by: Some(Cause::ConnectionLost), ..reply(200, body) });
    assert_eq!(cut("access_token=at-two&refresh_token=rt-t"), "unknown connection_lost");
    assert_eq!(cut("access_token=at-two&refresh_token=rt-two&sco"), "at-two/rt-two");
}

#[test]
fn an_error_that_fills_a_token_field_has_issued_nothing() {
    for value in ["rt-one", "rt-o", "rt-o...", "****-one", "[FILTERED]", "is not valid", "invalid"] {
        let body = json!({ "error": "invalid_client", "request": { "refresh_token": value } });
        assert_eq!(outcome(&reply(401, body.to_string())), "refused invalid_client", "{value}");
    }
    assert_outcomes(&[(400, r#"{"error":"invalid_grant","access_token":"at-old"}"#, "dead")]);
}

#[test]
fn errors_are_placed_without_a_preset() {
    let request = |words| json!({ "error": "invalid_request", "error_description": words }).to_string();
    assert_outcomes(&[
        (400, r#"{"error":"invalid_grant"}"#, "dead"),
        (403, r#"{"error":"INVALID_GRANT"}"#, "dead"),
        (200, "error=bad_refresh_token", "dead"),
        (200, r#"{"ok":false,"error":"invalid_refresh_token"}"#, "dead"),
        (200, r#"{"error":"invalid_code"}"#, "dead"),
        (400, r#"{"error":"interaction_required","error_codes":[1]}"#, "dead"),
        (400, r#"{"error":"invalid_request","status":"BAD_REFRESH_TOKEN"}"#, "dead"),
        (400, r#"{"errors":[{"errorType":"invalid_grant","message":"rt-one"}]}"#, "dead"),
        (400, r#"{"errors":[{"resource":"RefreshToken","code":"invalid"}]}"#, "dead"),
        (400, r#"{"status":400,"message":"Invalid refresh token"}"#, "dead"),
        (403, r#"{"error":"unauthorized_client","error_description":"refresh_token is invalid"}"#, "dead"),
        (400, &request("Value passed for the token was invalid."), "dead"),
        (400, &request("Errors.OIDCSession.RefreshTokenInvalid"), "dead"),
        (401, &request("This request requires an active refresh_token"), "dead"),
        (401, r#"{"error":{"code":"refresh_token_reused"}}"#, "reused"),
        (400, r#"{"error":"invalid_grant","error_code":"refresh_token_already_used"}"#, "reused"),
        (400, r#"{"error":"invalid_grant","error_description":"expired or already used"}"#, "dead"),
        (401, r#"{"error":"invalid_client"}"#, "refused invalid_client"),
        (400, r#"{"error":"invalid_scope"}"#, "refused invalid_scope"),
        (400, r#"{"error":"use_dpop_nonce"}"#, "refused use_dpop_nonce"),
        (400, &request("resource is missing"), "refused invalid_request"),
        (429, "<h1>Slow down</h1>", "refused rate_limited"),
        (429, r#"{"error":"invalid_grant"}"#, "refused rate_limited"),
        (400, r#"{"error":"Access Denied","error_description":"Too many requests"}"#, "refused rate_limited"),
        (503, r#"{"error":"temporarily_unavailable"}"#, "refused temporarily_unavailable"),
        (400, "error=invalid_grant&error_description=already+being+processed", "unknown concurrent_request"),
        (400, &request("multiple concurrent requests"), "unknown concurrent_request"),
        (400, r#"{"error":"invalid_request","error_description":"multiple con"#, "unknown error_page"),
        (409, r#"{"error":"invalid_request"}"#, "unknown concurrent_request"),
        (408, "", "unknown server_error"),
        (503, "", "unknown server_error"),
        (500, r#"{"error":"invalid_grant"}"#, "unknown server_error"),
        (502, r#"{"error":"invalid_client"}"#, "unknown server_error"),
        (307, r#"{"error":"invalid_client"}"#, "unknown unreadable_reply"),
        (400, r#"{"error":"unheard_of","error_description":"not invalid_grant"}"#, "refused refused"),
        (401, "", "unknown error_page"),
        (200, "{}", "unknown unreadable_reply"),
    ]);
}

#[test]
fn a_users_rules_come_before_a_presets_and_those_before_the_standard() {
    let zoom = provider(
        "preset = 'zoom'
        errors = [{ status = [400, '5xx'], field = 'fault.id', code = '17', says = 'Gone', means = 'reused' }]",
    );
    let outcome = |status, body| outcome_as(&zoom.settings.dialect, &reply(status, body));
    assert_eq!(outcome(400, r#"{"reason":"Invalid Token!","fault":{"id":17,"why":"gone"}}"#), "reused");
    assert_eq!(outcome(500, r#"{"fault":{"id":17,"why":"gone"}}"#), "reused");
    assert_eq!(outcome(400, r#"{"reason":"Invalid Token!","error":"invalid_request"}"#), "dead");
    assert_eq!(
        outcome(400, r#"{"reason":"Internal Error","error":"invalid_request"}"#),
        "unknown server_error"
    );
    assert_eq!(outcome(401, r#"{"error":"invalid_client"}"#), "refused invalid_client");
}

#[test]
fn only_an_oauth_servers_own_error_is_a_refusal() {
    let pages = [
        r#"{"message":"Forbidden"}"#,
        r#"{"status":403,"error":"Forbidden","path":"/token"}"#,
        r#"{"error":"not_found"}"#,
        r#"{"error":"Request rejected by policy"}"#,
        r#"{"error":"ip_blocked"}"#,
        r#"{"error":true}"#,
        r#"{"error":{"code":"403","message":"Forbidden"}}"#,
        r#"{"errorCode":"15","incidentId":"8-41"}"#,
        r#"<script>report({"error":"odd"})</script>"#,
    ];
    assert_outcomes(&pages.map(|body| (403, body, "unknown error_page")));
    assert_outcomes(&[
        (400, r#"{"error":"account_locked"}"#, "refused refused"),
        (403, "error=access_denied", "refused refused"),
        (401, r#"{"error":"unauthorized","error_description":"user is blocked"}"#, "refused refused"),
        (422, r#"{"error":{"code":"tenant_suspended"}}"#, "refused refused"),
        (400, r#"{"error":"internal_error"}"#, "unknown server_error"),
        (408, r#"{"error":"account_locked"}"#, "unknown server_error"),
        (409, r#"{"error":"account_locked"}"#, "unknown concurrent_request"),
        (200, r#"{"ok":false,"error":"account_locked"}"#, "unknown error_page"),
    ]);
    let cut = Reply { cut_by: Some(Cause::ConnectionLost), ..reply(400, r#"{"error":"account_locked"}"#) };
    assert_eq!(outcome(&cut), "unknown connection_lost");
}

#[test]
fn only_a_front_end_that_shows_it_did_not_forward_clears_a_token() {
    let (own, forwarded) = ("server: cloudflare\ncf-error-type: 52x", "server: cloudflare\ncf-ray: 8a1b-AMS");
    for status in [521, 523, 525, 526, 530] {
        assert_eq!(outcome(&with(own, reply(status, ""))), "refused unreachable");
        assert_eq!(outcome(&with(forwarded, reply(status, ""))), "unknown server_error");
    }
    for status in [200, 302, 403, 429, 503] {
        assert_eq!(outcome(&with("cf-mitigated: Challenge", reply(status, "<html>"))), "refused blocked");
    }
    let no_proof = [
        with(own, reply(520, "")),
        with(own, reply(522, "")),
        with(own, reply(524, "")),
        with("server: envoy", reply(503, "no healthy upstream")),
        with("proxy-status: edge; error=connection_refused", reply(502, "")),
        with("retry-after: 5", reply(503, "")),
    ];
    for reply in no_proof {
        assert_eq!(outcome(&reply), "unknown server_error", "{}", reply.status);
    }
    assert_eq!(outcome(&with("cf-mitigated: challenge", reply(403, format!("{{{PAIR}}}")))), "at-two/rt-two");
}

#[test]
fn a_rule_can_ask_for_a_header_its_words_or_its_absence() {
    let acme = provider(
        "token_url = 'https://acme.example'
        errors = [
            { status = 502, headers = { Proxy-Status = 'Connection_Refused', x-upstream = false }, means = 'unreachable' },
            { headers = { x-waf = true }, says = ['denied', 'rejected'], means = 'blocked' },
        ]",
    );
    let cases = [
        (502, "proxy-status: edge; error=connection_refused", "", "refused unreachable"),
        (502, "proxy-status: edge; error=connection_refused\nx-upstream: a", "", "unknown server_error"),
        (502, "proxy-status: edge; error=connection_terminated", "", "unknown server_error"),
        (403, "x-waf: 1", r#"<script>go({"a":1})</script>Rejected"#, "refused blocked"),
        (403, "", "Rejected", "unknown error_page"),
    ];
    for (status, headers, body, expected) in cases {
        assert_eq!(
            outcome_as(&acme.settings.dialect, &with(headers, reply(status, body))),
            expected,
            "{headers}"
        );
    }
}

#[test]
fn each_meaning_of_a_rule_says_whether_the_token_is_spent() {
    let outcome = |means: &str| {
        let rule =
            format!("token_url = 'https://acme.example'\nerrors = [{{ code = 'a', means = '{means}' }}]");
        outcome_as(&provider(&rule).settings.dialect, &reply(400, r#"{"error":"a"}"#))
    };
    assert_eq!(["dead_grant", "reused"].map(outcome), ["dead", "reused"]);
    for means in ["concurrent_request", "server_error"] {
        assert_eq!(outcome(means), format!("unknown {means}"));
    }
    let unspent = "rate_limited temporarily_unavailable unreachable blocked use_dpop_nonce invalid_client \
                   invalid_request invalid_scope invalid_dpop_proof unauthorized_client unsupported_grant_type refused";
    for means in unspent.split(' ') {
        assert_eq!(outcome(means), format!("refused {means}"));
    }
}

#[test]
fn copies_of_a_page_are_told_from_other_pages() {
    let explain =
        |page: &str, baseline: Reply| Dialect::default().explain_page(&reply(403, page), Some(&baseline));
    let copies = [
        ("", ""),
        (
            "<p>Ray ID: <b>8a1b2c3d4e5f</b> Your IP: 10.0.0.1</p>",
            "<p>Ray ID: <b>deadbeefcafe</b> Your IP: 2001:db8::7</p>",
        ),
        ("Blocked at 2030-03-17T17:46:40Z, error 1020", "Blocked at 2030-03-17T17:46:41Z, error 1020"),
        ("Reference&#32;&#35;18&#46;2d351ab8&#46;a4e16ab", "Reference&#32;&#35;9&#46;fcdbaebd&#46;77"),
        (r#"{"message":"No","requestId":"kqzw"}"#, r#"{"message":"No","requestId":"Xb7/p+A=="}"#),
        ("Denied (qWnZrTkLbVcXyHgJ)", "Denied (a-8Hs_Lq0ZmA)"),
    ];
    for (page, copy) in copies {
        assert_eq!(explain(page, reply(403, copy)), Cause::Blocked, "{page}");
    }
    let endpoints_fault = [
        ("Response blocked", reply(403, "Request blocked")),
        ("error code: 1020", reply(403, "error code: 1010")),
        (r#"{"errcode":40030}"#, reply(403, r#"{"errcode":41003}"#)),
        ("No", with("content-type: text/html", reply(403, "No"))),
        ("No", Reply { cut_by: Some(Cause::ConnectionLost), ..reply(403, "No") }),
        ("No", reply(406, "No")),
        ("No", reply(502, "No")),
    ];
    for (page, baseline) in endpoints_fault {
        assert_eq!(explain(page, baseline), Cause::Unreadable, "{page}");
    }
    let ordinary = [
        reply(400, "No"),
        reply(401, r#"{"error":"invalid_client"}"#),
        reply(403, r#"{"error":"invalid_grant"}"#),
    ];
    for baseline in ordinary {
        assert_eq!(explain("No", baseline), Cause::ErrorPage);
    }
    assert_eq!(Dialect::default().explain_page(&reply(403, ""), None), Cause::Unreadable);
}

#[test]
fn one_complaint_for_every_bad_request_is_a_refusal_and_no_block() {
    for page in
        [reply(400, ""), reply(401, r#"{"message":"Unauthorized"}"#), reply(404, r#"{"message":"No"}"#)]
    {
        assert_eq!(Dialect::default().explain_page(&page, Some(&page)), Cause::Refused);
    }
}

#[test]
fn a_probe_passes_on_a_complaint_and_fails_on_a_block() {
    let cases = [
        (reply(400, r#"{"error":"invalid_request"}"#), Ok(())),
        (reply(400, r#"{"error":"unsupported_grant_type"}"#), Ok(())),
        (reply(403, r#"{"error":"invalid_grant"}"#), Ok(())),
        (reply(403, r#"{"error":"unheard_of"}"#), Ok(())),
        (reply(400, "grant_type is missing"), Ok(())),
        (reply(400, "<h1>Bad request</h1>"), Ok(())),
        (reply(404, r#"{"error":"Not Found"}"#), Ok(())),
        (reply(200, r#"{"ok":false,"error":"invalid_code"}"#), Ok(())),
        (reply(401, r#"{"error":"invalid_client"}"#), Err(Cause::InvalidClient)),
        (reply(403, r#"{"status":403,"message":"invalid client secret"}"#), Err(Cause::InvalidClient)),
        (reply(403, "<h1>Access denied</h1>"), Err(Cause::Blocked)),
        (reply(403, r#"{"message":"Forbidden"}"#), Err(Cause::Blocked)),
        (reply(404, "<h1>This shop is closed</h1>"), Err(Cause::Blocked)),
        (reply(200, "<h1>Request rejected</h1>"), Err(Cause::Blocked)),
        (with("cf-mitigated: challenge", reply(400, "")), Err(Cause::Blocked)),
        (reply(302, ""), Err(Cause::Unreadable)),
        (reply(429, ""), Err(Cause::RateLimited)),
        (reply(400, r#"{"error":"server_error"}"#), Err(Cause::ServerError)),
        (reply(503, ""), Err(Cause::ServerError)),
    ];
    // This preset takes `invalid_request` for a server's error when a token is at stake.
    let zoom = provider("preset = 'zoom'");
    for (reply, expected) in cases {
        for dialect in [&Dialect::default(), &zoom.settings.dialect] {
            assert_eq!(dialect.read_probe(&reply), expected, "{} {}", reply.status, reply.text());
        }
    }
}

#[test]
fn presets_place_what_only_their_provider_means_so() {
    let cases = [
        ("slack", 200, r#"{"ok":false,"error":"token_revoked"}"#, "dead"),
        ("slack", 200, r#"{"ok":false,"error":"token_expired"}"#, "dead"),
        ("slack", 200, r#"{"ok":false,"error":"account_inactive"}"#, "dead"),
        ("slack", 200, r#"{"ok":false,"error":"bad_client_secret"}"#, "refused invalid_client"),
        ("github", 200, "error=incorrect_client_credentials", "refused invalid_client"),
        ("salesforce", 400, r#"{"error":"inactive_user"}"#, "dead"),
        ("salesforce", 400, r#"{"error":"inactive_org"}"#, "dead"),
        (
            "salesforce",
            400,
            "error=invalid_grant&error_description=user+is+not+admin+approved",
            "refused refused",
        ),
        ("auth0", 401, r#"{"error":"access_denied"}"#, "refused invalid_client"),
        (
            "hydra",
            400,
            r#"{"error":"invalid_request","error_hint":"Please retry."}"#,
            "unknown concurrent_request",
        ),
    ];
    for (preset, status, body, expected) in cases {
        let provider = provider(&format!("preset = '{preset}'\nbase_url = 'https://acme.example'"));
        assert_eq!(outcome_as(&provider.settings.dialect, &reply(status, body)), expected, "{preset} {body}");
    }
}

#[test]
fn a_grant_that_is_spread_over_two_objects_is_read_whole() {
    let rest = r#""refresh_token":"rt-two","expires_in":60,"scope":"read""#;
    for repeated in ["", r#""access_token":"at-two","#] {
        let body = format!(r#"{{"access_token":"at-two","scope":"","authed_user":{{{repeated}{rest}}}}}"#);
        let Answer::Tokens(issued) = read_as(&Dialect::default(), &reply(200, body)) else {
            panic!("no tokens")
        };
        assert_eq!(issued.refresh_token.unwrap().expose(), "rt-two");
        assert_eq!(
            (issued.expires_in, issued.scopes),
            (Some(Duration::from_secs(60)), Some(vec!["read".into()]))
        );
    }
    let another = issued_beside(r#""authed_user":{"access_token":"a","refresh_token":"b","expires_in":60}"#);
    assert_eq!(another.expires_in, None);
}

#[test]
fn lifetimes_are_positive_and_bounded() {
    let cases = [
        (r#""expires_in":60"#, Some(60)),
        (r#""expires_in":" 60 ""#, Some(60)),
        (r#""expires_in":60.9"#, Some(60)),
        (r#""expires_in":6e1"#, Some(60)),
        (r#""expires_in":1900000060"#, Some(60)),
        (r#""expires_in":null,"expires_at":1900000060"#, Some(60)),
        (r#""expires_on":"1900000060000""#, Some(60)),
        (r#""expires_at":"2030-03-17T18:47:40+01:00""#, Some(60)),
        (r#""expires_in":60,"expires_at":1900009999"#, Some(60)),
        (r#""expires_in_sec":60,"expires_in":60000"#, Some(60)),
        (r#""expires_in":1e300"#, Some(3650 * 86_400)),
        (r#""expires_in":0"#, None),
        (r#""expires_in":-1"#, None),
        (r#""expires_in":"NaN""#, None),
        (r#""expires_in":{"seconds":60}"#, None),
        (r#""expires_at":1800000000"#, None),
    ];
    for (fields, seconds) in cases {
        assert_eq!(issued_beside(fields).expires_in.map(|left| left.as_secs()), seconds, "{fields}");
    }
    let issued = issued_beside(r#""x_refresh_token_expires_in":"90","token_type":"DPoP ""#);
    assert_eq!((issued.refresh_expires_in, issued.bound), (Some(Duration::from_secs(90)), true));
}

#[test]
fn absolute_times_are_by_the_providers_clock() {
    let mut late = reply(200, format!(r#"{{{PAIR},"expires_at":{}}}"#, NOW + 660));
    late.headers.insert(DATE, "Sun, 17 Mar 2030 17:56:40 GMT".parse().unwrap());
    let Answer::Tokens(issued) = read_as(&Dialect::default(), &late) else { panic!("no tokens") };
    assert_eq!(issued.expires_in, Some(Duration::from_secs(60)));
}

#[test]
fn scopes_are_plain_bounded_and_free_of_secrets() {
    let scopes = |value: serde_json::Value| issued_beside(&format!(r#""scope":{value}"#)).scopes;
    let read_write = Some(vec!["read".to_owned(), "a:write".to_owned()]);
    assert_eq!(scopes(json!("read  a:write")), read_write);
    assert_eq!(scopes(json!("read,a:write")), read_write);
    assert_eq!(scopes(json!(["read", 7, null, "a:write"])), read_write);
    assert_eq!(
        scopes(json!("read rt-one x=rt-two at-two hush-hush caf\u{e9} a\"b a\u{1b}b a:write")),
        read_write
    );
    assert_eq!(scopes(json!("")), Some(Vec::new()));
    assert_eq!(scopes(json!(null)), None);
    assert_eq!(scopes(json!({ "read": true })), None);
    assert_eq!(scopes(json!("s ".repeat(9999) + &"long".repeat(99))).unwrap().len(), 256);
}

#[test]
fn extra_holds_listed_fields_that_hold_no_token() {
    let extra = |fields: &str| serde_json::Value::from(issued_beside(fields).extra);
    assert_eq!(
        extra(r#""home":"https://a.example","team":{"id":7,"tags":[true]},"email":"x""#),
        json!({ "home": "https://a.example", "team": { "id": 7, "tags": [true] } })
    );
    for unsafe_to_keep in [
        r#""home":"https://a.example/?t=rt-two""#,
        r#""home":["rt\u002done"]"#,
        r#""team":{"at-two":1}"#,
        r#""team":{"access_token":"another"}"#,
        r#""id_token":"id-two","home":"id-two""#,
        &format!(r#""home":"{}""#, "x".repeat(9000)),
    ] {
        assert_eq!(extra(unsafe_to_keep), json!({}), "{unsafe_to_keep}");
    }
}

#[test]
fn retry_after_is_seconds_or_a_date() {
    let cases = [
        ("30", Some(30)),
        ("Sun, 17 Mar 2030 17:47:10 GMT", Some(30)),
        ("Sunday, 17-Mar-30 17:47:10 GMT", Some(30)),
        ("Sun Mar 17 17:47:10 2030", Some(30)),
        ("Sun, 17 Mar 2030 00:00:00 GMT", Some(0)),
        ("99999999999999999999999", Some(86_400)),
        ("-5", None),
        ("NaN", None),
        ("soon", None),
    ];
    for (header, seconds) in cases {
        let mut busy = reply(429, "");
        busy.headers.insert(RETRY_AFTER, header.parse().unwrap());
        assert_eq!(busy.retry_after(now()), seconds.map(Duration::from_secs), "{header}");
    }
}

#[test]
fn revocation_replies() {
    let revocation = |status, body| reply(status, body).as_revocation(&[], now());
    let try_again = RevocationAnswer::TryAgain { retry_after: None };
    assert_eq!(revocation(200, ""), RevocationAnswer::Confirmed);
    assert_eq!(revocation(400, r#"{"error":"invalid_token"}"#), RevocationAnswer::Confirmed);
    assert_eq!(revocation(400, r#"{"error":"unsupported_token_type"}"#), RevocationAnswer::Unsupported);
    assert_eq!(revocation(200, r#"{"error":"invalid_client"}"#), try_again);
    assert_eq!(revocation(302, ""), try_again);
    assert_eq!(revocation(503, ""), try_again);
}

#[test]
fn introspection_tells_an_outage_from_a_refused_client_and_from_nonsense() {
    let cases = [
        (200, r#"{"active":true}"#, Ok(true)),
        (200, r#"{"active":false}"#, Ok(false)),
        (200, r#"{"active":"true"}"#, Err(Cause::Refused)),
        (404, r#"{"active":true}"#, Err(Cause::Refused)),
        (302, "", Err(Cause::Refused)),
        (401, "", Err(Cause::InvalidClient)),
        (403, r#"{"error":"access_denied"}"#, Err(Cause::InvalidClient)),
        (429, "", Err(Cause::RateLimited)),
        (500, r#"{"active":true}"#, Err(Cause::ServerError)),
    ];
    for (status, body, expected) in cases {
        assert_eq!(reply(status, body).as_introspection(), expected, "{status} {body}");
    }
}

#[test]
fn only_a_whole_fresh_success_shows_that_an_access_token_works() {
    let user = || reply(200, r#"{"id":7}"#);
    let cases = [
        (user(), Ok(true)),
        (reply(204, ""), Ok(true)),
        (reply(401, "<h1>Who are you?</h1>"), Ok(false)),
        (reply(403, r#"{"message":"Bad credentials"}"#), Ok(false)),
        (reply(400, r#"{"error":"invalid_token"}"#), Ok(false)),
        (reply(200, r#"{"ok":false,"error":"invalid_auth"}"#), Ok(false)),
        (reply(200, r#"{"active":false}"#), Ok(false)),
        (reply(200, r#"{"ok":false,"error":"ratelimited"}"#), Err(Cause::RateLimited)),
        (with("x-ratelimit-remaining: 0", reply(403, "{}")), Err(Cause::RateLimited)),
        (reply(503, ""), Err(Cause::ServerError)),
        (Reply { cut_by: Some(Cause::ConnectionLost), ..user() }, Err(Cause::ConnectionLost)),
        (Reply { cut_by: Some(Cause::Unreadable), ..user() }, Err(Cause::Refused)),
        (with("age: 40", user()), Err(Cause::Refused)),
        (reply(200, r#"{"id":7,"ok":fal"#), Err(Cause::Refused)),
        (reply(200, "<html>Sign in</html>"), Err(Cause::Refused)),
        (reply(302, ""), Err(Cause::Refused)),
        (reply(404, "{}"), Err(Cause::Refused)),
    ];
    for (reply, expected) in cases {
        assert_eq!(reply.as_access_check(), expected, "{} {}", reply.status, reply.text());
    }
}

/// Pieces of replies, which make plausible nonsense when strung together.
const PIECES: &[&str] = &[
    "{",
    "}",
    "[",
    "]",
    ":",
    ",",
    "\"",
    "\\",
    "\\u",
    " ",
    "\n",
    "=",
    "&",
    "%",
    "\u{e9}",
    "\u{feff}",
    "\0",
    "-1",
    "1e999",
    "null",
    "true",
    "\"error\"",
    "\"invalid_grant\"",
    "\"scope\"",
    "\"expires_in\"",
    "\"home\"",
];

fn nonsense(random: &mut StdRng, pieces: &[&str]) -> String {
    (0..random.random_range(0..12)).map(|_| *pieces.choose(random).unwrap()).collect()
}

#[test]
fn no_body_causes_a_panic() {
    let pieces = [PIECES, &["\"access_token\":", "\"refresh_token\":", "\"t-3\"", PAIR]].concat();
    let dialect = Dialect { extra: vec!["home".into()], ..Dialect::default() };
    let mut random = StdRng::seed_from_u64(1);
    for _ in 0..5_000 {
        let opening = *["", "{", "{\"home\":"].choose(&mut random).unwrap();
        let mut body = (opening.to_owned() + &nonsense(&mut random, &pieces)).into_bytes();
        body.truncate(random.random_range(0..200));
        let reply = reply(*[200, 400, 503].choose(&mut random).unwrap(), body);
        read_as(&dialect, &reply);
        reply.as_revocation(&[], now());
    }
}

#[test]
fn no_side_field_costs_the_successor() {
    let mut random = StdRng::seed_from_u64(2);
    for _ in 0..5_000 {
        let mut fields: Vec<_> = ["scope", "expires_in", "token_type", "error"]
            .map(|name| format!(r#""{name}":{}"#, nonsense(&mut random, PIECES)))
            .into_iter()
            .chain(PAIR.split(',').map(String::from))
            .collect();
        fields.shuffle(&mut random);
        let body = format!("{{{}}}", fields.join(","));
        let outcome = outcome(&reply(*[200, 400, 500].choose(&mut random).unwrap(), body.clone()));
        assert!(outcome.ends_with("/rt-two"), "{outcome} from {body}");
    }
}

#[test]
fn a_reply_cut_anywhere_gives_the_whole_successor_or_is_unknown() {
    let json = format!(r#"{{"token_type":"Bearer",{PAIR},"expires_in":3600}}"#);
    let form = "token_type=Bearer&access_token=at-two&refresh_token=rt-two&expires_in=3600";
    for body in [&json, form] {
        let complete_at = body.find("rt-two").unwrap() + "rt-two".len() + 1;
        for end in 0..body.len() {
            let cut = Reply { cut_by: Some(Cause::ConnectionLost), ..reply(200, &body[..end]) };
            let expected = if end < complete_at { "unknown connection_lost" } else { "at-two/rt-two" };
            assert_eq!(outcome(&cut), expected, "{}", &body[..end]);
            if let Answer::Tokens(issued) = read_as(&Dialect::default(), &cut) {
                assert_eq!(issued.expires_in, None, "part of a number was read");
            }
        }
    }
}
