use std::time::Duration;

use ledger::Details;

use super::*;
use crate::{
    RateLimit,
    provider::{
        address::Endpoint,
        tests::{configure, params, provider},
    },
};

const URL: &str = "token_url = 'https://acme.example/token'";

#[test]
fn an_error_names_the_key_and_the_fix_but_no_secret() {
    let cases = [
        ("timeuot = '2s'", "timeuot", "`timeout`"),
        ("clientid = 'a'", "clientid", "`client_id`"),
        ("about = 'a'", "about", "unknown key"),
        ("preset = 'auht0'", "preset", "`auth0`"),
        ("timeout = 30", "timeout", "\"30s\""),
        ("timeout = '199ms'", "timeout", "200ms to 1h"),
        ("timeout = 'hush-hush'", "timeout", "duration"),
        ("grace = '100ms'", "grace", "600ms"),
        ("keep_alive = '9999y'", "keep_alive", "3650d"),
        ("reuse = 'hush-hush'", "reuse", "revokes, refused, harmless"),
        ("grace_resends = -1", "grace_resends", "0 to 100"),
        ("max_concurrency = 0", "max_concurrency", "1 to 10000"),
        ("rate_limit = '0/1s'", "rate_limit", "10/1m"),
        ("client_id = ''", "client_id", "not empty"),
        ("client_secret = ['hush-hush']", "client_secret", "text"),
        ("client_secret = false", "client_secret", "client_secret_env"),
        ("client_secret_env = 'A'\nclient_secret = 'hush-hush'", "client_secret", "only one"),
        ("client_secret_file = '/dev/zero'", "client_secret_file", "larger than 4 MiB"),
        ("client_secret_env = 'NO_SUCH_VARIABLE'", "client_secret_env", "NO_SUCH_VARIABLE"),
        ("client_secret_env = 'hush-hush'", "client_secret_env", "not its value"),
        ("client_secret_file = 'hush-hush'", "client_secret_file", "cannot read"),
        ("client_auth = 'private_key_jwt'", "private_key", "private_key_file"),
        ("client_auth = 'private_key_jwt'\nprivate_key = 'hush-hush'", "private_key", "PEM"),
        ("ca_file = 'Cargo.toml'", "ca_file", "no certificate"),
        ("revocation_url = 'http://acme.example/revoke'", "revocation_url", "https"),
        ("revocation_url = 'https://a:hush-hush@acme.example'", "revocation_url", "password"),
        ("access_check_url = 'http://acme.example/me'", "access_check_url", "https"),
        ("revocation_url = '/revoke'", "base_url", "revocation_url"),
        ("issuer = 'https://{org}.acme.example'", "issuer", "`org`"),
        ("params = { shop = 'a.b' }", "params", "DNS label"),
        ("refresh_params = { client_secret = 'hush-hush' }", "refresh_params", "remove `client_secret`"),
        ("headers = { Authorization = 'hush-hush' }", "headers", "remove `authorization`"),
        ("extra = ['refresh_token']", "extra", "never holds a token"),
        ("errors = [{ code = 'a' }]", "errors[0].means", "dead_grant"),
        ("errors = [{ means = 'reused' }]", "errors[0].code", "`status`"),
        ("errors = [{ headers = { a = 1 }, means = 'blocked' }]", "errors[0].headers", "true or false"),
        ("client_id = 'a:b'\nclient_auth = 'basic_unencoded'", "client_auth", "colon"),
        ("errors = [{ cod = 'a', means = 'reused' }]", "errors[0].cod", "`code`"),
    ];
    for (line, key, fix) in cases {
        let error = configure(&format!("{URL}\n{line}")).err().expect(line);
        assert!(error.key == key && error.problem.contains(fix), "{line} gave {error}");
        assert!(!error.to_string().contains("hush-hush"), "{error}");
    }
    assert_eq!(configure("").err().unwrap().key, "token_url");
}

#[test]
fn a_misspelt_key_is_not_reported_as_missing() {
    let table = "token_ulr = 'https://acme.example'\nclient_id = 'app'".parse().unwrap();
    let error = Settings::read(table, Path::new("")).err().unwrap();
    assert_eq!(error.to_string(), "token_ulr: unknown key; did you mean `token_url`?");
}

#[test]
fn the_defaults_are_the_strictest_contract() {
    let plain = provider(URL);
    assert_eq!(plain.contract(), Contract::default());
    assert_eq!(plain.limits(), Limits { max_concurrency: 32, rate_limit: None });
}

#[test]
fn a_user_overrides_or_removes_what_a_preset_says() {
    let xero = provider(
        "preset = 'xero'\ngrace = '0s'\nkeep_alive = false\nrevocation_url = false\nrate_limit = '9/m'",
    );
    let expected = Contract {
        grace_resends: 5,
        default_lifetime: Duration::from_mins(30),
        revokes_account: true,
        ..Contract::default()
    };
    assert_eq!(xero.contract(), expected);
    assert_eq!(xero.limits().rate_limit, Some(RateLimit { requests: 9, per: Duration::from_mins(1) }));
}

#[test]
fn no_token_goes_to_a_presets_server_once_the_user_names_another() {
    let cases = [
        ("", Some("https://identity.xero.com/connect/revocation")),
        ("base_url = 'https://acme.example/x/'", Some("https://acme.example/x/connect/revocation")),
        ("token_url = 'https://acme.example/connect/token'", Some("https://acme.example/connect/revocation")),
        ("token_url = 'https://acme.example/token'", None),
        ("issuer = 'https://acme.example'", None),
    ];
    for (line, expected) in cases {
        let url =
            provider(&format!("preset = 'xero'\n{line}")).url(Endpoint::Revocation, &Details::default());
        assert_eq!(url.ok().as_ref().map(|url| url.as_str()), expected, "{line}");
    }
    assert!(!provider(&format!("preset = 'intuit'\n{URL}")).contract().can_revoke);
    assert!(provider("preset = 'github'").contract().can_check_access);
    assert!(!provider("preset = 'github'\nbase_url = 'https://acme.example'").contract().can_check_access);
}

#[test]
fn the_host_of_an_access_check_counts_among_a_connections_hosts() {
    let regional = provider(&format!("{URL}\naccess_check_url = 'https://{{region}}.acme.example/me'"));
    let within = |region| Details { params: params(&[("region", region)]), ..Details::default() };
    assert!(regional.has_same_hosts(&within("eu"), &within("eu")));
    assert!(!regional.has_same_hosts(&within("eu"), &within("us")));
}

#[test]
fn parts_cannot_move_a_url_to_another_domain() {
    let allowed =
        ["https://{a}.acme.example/{b}?c={c}", "http://127.0.0.1:9/{a}", "http://[::1]/", "http://localhost"];
    let refused = [
        "https://{a}/",
        "https://{a}.example/",
        "https://{a}.example./",
        "https://acme.{a}/",
        "https://www.acme.example{a}/",
        "https://acme.example:{a}/",
        "https://{a}@acme.example/",
        "{a}://acme.example/",
        "https://acme.example/{a",
        "http://{a}.localhost/",
        "http://127.0.0.{a}/",
        "http://127.0.0.1.acme.example/",
    ];
    for url in allowed.iter().chain(&refused) {
        assert_eq!(configure(&format!("token_url = '{url}'")).is_ok(), allowed.contains(url), "{url}");
    }
}

#[test]
fn a_connection_is_checked_against_its_provider() {
    let shops = provider("token_url = 'https://{shop}.acme.example/{api}'\nparams = { api = 'v1' }");
    let with = |pairs: &[(&str, &str)]| Details { params: params(pairs), ..Details::default() };
    let url = |details| shops.url(Endpoint::Token, &details).unwrap().to_string();
    assert_eq!(url(with(&[("shop", "a-1")])), "https://a-1.acme.example/v1");
    assert_eq!(url(with(&[("shop", "a"), ("api", "v2")])), "https://a.acme.example/v2");

    assert_eq!(shops.check(&with(&[("shop", "a")]), None), Ok(()));
    assert!(shops.check(&with(&[]), None).unwrap_err().contains("`shop`"));
    for label in ["", "a.b", "a/", "a#", "a@b", "-a", "..", "\u{e9}", &"a".repeat(64)] {
        assert!(shops.check(&with(&[("shop", label)]), None).unwrap_err().contains("DNS label"), "{label}");
    }
    let overriding =
        Details { refresh_params: params(&[("grant_type", "password")]), ..with(&[("shop", "a")]) };
    assert!(shops.check(&overriding, None).unwrap_err().contains("`grant_type`"));
}

#[test]
fn what_an_editor_adds_to_a_file_is_not_part_of_the_secret() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("secret"), "\u{feff}hush hush \r\n").unwrap();
    let table = format!("{URL}\nclient_id = 'app'\nclient_secret_file = 'secret'").parse().unwrap();
    let settings = Settings::read(table, dir.path()).unwrap();
    assert_eq!(settings.credentials.secret().unwrap().expose(), "hush hush ");
}

#[test]
fn every_key_is_documented() {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/providers.md")).unwrap();
    let mut keys = Keys::new(Table::new());
    Settings::from_keys(&mut keys, Path::new(""));
    assert!(keys.known.len() > 60, "keys are asked for whatever the table holds");
    for key in keys.known {
        assert!(page.contains(&format!("`{key}`")), "docs/providers.md does not mention `{key}`");
    }
}

#[test]
fn a_region_counts_in_choosing_root_certificates_and_a_proxy() {
    let zoho = provider(
        "preset = 'zoho'\nbase_url = 'https://acme.example'\nregions = { eu = 'http://127.0.0.1:1' }",
    );
    assert!(zoho.settings.endpoints.called().any(crate::provider::is_loopback));
}
