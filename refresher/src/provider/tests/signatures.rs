use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ring::signature::{ECDSA_P256_SHA256_FIXED, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use serde_json::{Value, json};

use super::{
    server::{Server, answer},
    *,
};
use crate::provider::jwt::base64url;

/// The header and claims, once the signature has been checked.
fn verified(jwt: &str, public_key: &[u8]) -> (Value, Value) {
    let decode = |part| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap();
    let (message, signature) = jwt.rsplit_once('.').unwrap();
    let (header, claims) = message.split_once('.').unwrap();
    let [header, claims]: [Value; 2] =
        [header, claims].map(|part| serde_json::from_slice(&decode(part)).unwrap());
    let key = match header["alg"].as_str().unwrap() {
        "RS256" => UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, public_key),
        "ES256" => UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, public_key),
        other => panic!("signed with {other}"),
    };
    key.verify(message.as_bytes(), &decode(signature)).unwrap();
    (header, claims)
}

/// A private JWK, and its public point.
fn new_jwk() -> (Value, Vec<u8>) {
    let der = openssl(Path::new("."), "ecparam -name prime256v1 -genkey -noout -outform DER");
    let point = der.last_chunk::<65>().unwrap();
    let [d, x, y] = [&der[7..39], &point[1..33], &point[33..]].map(base64url);
    (json!({ "kty": "EC", "crv": "P-256", "x": x, "y": y, "d": d }), point.into())
}

#[tokio::test]
async fn assertions_are_signed_afresh_with_a_key_in_any_usual_form() {
    let dir = tempfile::tempdir().unwrap();
    let openssl = |arguments| openssl(dir.path(), arguments);
    openssl("genrsa -traditional -out pkcs1.pem 2048");
    openssl("pkey -in pkcs1.pem -out pkcs8-rsa.pem");
    openssl("ecparam -name prime256v1 -genkey -out sec1.pem");
    openssl("pkey -in sec1.pem -out pkcs8-ec.pem");
    let rsa = openssl("rsa -in pkcs1.pem -RSAPublicKey_out -outform DER");
    let ec = openssl("pkey -in sec1.pem -pubout -outform DER").last_chunk::<65>().unwrap().to_vec();

    for (file, public_key) in [("pkcs1", &rsa), ("pkcs8-rsa", &rsa), ("sec1", &ec), ("pkcs8-ec", &ec)] {
        let server = Server::start(|_| answer(200, "", TOKENS));
        let token_url = format!("{}/token", server.url);
        let settings = format!(
            "token_url = '{token_url}'
            client_auth = 'private_key_jwt'
            private_key_file = '{}/{file}.pem'
            private_key_id = 'k1'",
            dir.path().display()
        );
        Held::new().refresh(&provider(&settings)).await;
        Held::new().refresh(&provider(&format!("{settings}\nassertion_audience = 'acme'"))).await;

        let [(header, first), (_, second)] =
            [0, 1].map(|n| verified(&server.received()[n].form()["client_assertion"], public_key));
        assert_eq!(header["kid"], "k1");
        assert_eq!(
            [&first["iss"], &first["sub"], &first["aud"], &second["aud"]],
            ["app", "app", &token_url, "acme"]
        );
        assert!(first["exp"].as_i64() > first["iat"].as_i64());
        assert_ne!(first["jti"], second["jti"]);
    }
}

#[test]
fn a_proof_binds_the_request_and_shows_only_the_public_key() {
    let (mut jwk, point) = new_jwk();
    // The access token and its hash are the example in RFC 9449, section 7.1.
    let access_token = "Kz~8mXK1EalYznwH-LC-1fBAo.4Ljp~zsPE_NeO.gxU".into();
    let url = "https://API.example:443/a?b#c";
    let proof = dpop_proof(&jwk.to_string().into(), "GET", url, Some(&access_token), Some("n")).unwrap();

    let (header, claims) = verified(&proof, &point);
    jwk.as_object_mut().unwrap().remove("d");
    assert_eq!(header, json!({ "typ": "dpop+jwt", "alg": "ES256", "jwk": jwk }));
    assert_eq!(
        [&claims["htm"], &claims["htu"], &claims["nonce"], &claims["ath"]],
        ["GET", "https://api.example/a", "n", "fUHyO2r2Z3DZ53EsNrWBb0xWXoaNy59IiKCAqksmQEo"]
    );
}

#[test]
fn a_provider_that_uses_dpop_needs_a_sound_key() {
    let provider = provider("token_url = 'https://acme.example'\ndpop = true");
    let check = |key: &Value| provider.check(&Details::default(), Some(&key.to_string().into()));
    let (jwk, _) = new_jwk();
    assert_eq!(check(&jwk), Ok(()));
    assert!(provider.check(&Details::default(), None).unwrap_err().contains("`dpop_key`"));
    for (field, value) in [("d", new_jwk().0["d"].clone()), ("d", Value::Null), ("crv", "P-384".into())] {
        let mut broken = jwk.clone();
        broken[field] = value;
        assert!(check(&broken).is_err(), "{field}");
    }
}

#[tokio::test]
async fn a_nonce_is_remembered_for_the_next_attempt() {
    let (jwk, point) = new_jwk();
    let server = Server::start(move |request| {
        let claims = request.headers.get("dpop").map(|proof| verified(proof, &point).1).unwrap_or_default();
        match claims["nonce"].as_str() {
            None => answer(400, "dpop-nonce: first\r\n", r#"{"error":"use_dpop_nonce"}"#),
            Some("first") => answer(200, "dpop-nonce: second\r\n", TOKENS),
            Some(_) => answer(400, "", r#"{"error":"use_dpop_nonce"}"#),
        }
    });
    let provider = provider(&format!("token_url = '{}'", server.url));
    let held = Held { proof_key: Some(jwk.to_string().into()), ..Held::new() };
    assert_eq!(held.refresh(&provider).await, Answer::refused(Cause::NonceRequired));
    assert_eq!(held.refresh(&provider).await, rotated());

    let no_nonce_given = held.refresh(&provider).await;
    let no_key_held = Held::new().refresh(&provider).await;
    assert_eq!([no_nonce_given, no_key_held], [(); 2].map(|()| Answer::refused(Cause::InvalidProof)));
    assert_eq!(server.received().len(), 4);
}
