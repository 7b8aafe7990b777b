use std::{
    fmt::{Debug, Display},
    str::FromStr,
};

use sandbox::fuzz;

use super::*;
use crate::audit::{Audit, PublicKey, Scope, verify_export};

fn assert_round_trips<T: FromStr<Err: Debug> + Display + Debug + PartialEq>(sample: &str) {
    sample.parse::<T>().unwrap();
    fuzz(&[sample], |text| {
        if let Ok(value) = String::from_utf8_lossy(text).parse::<T>() {
            assert_eq!(value.to_string().parse::<T>().unwrap(), value);
        }
    });
}

#[test]
fn a_value_that_is_accepted_reads_back_the_same() {
    assert_round_trips::<ConnectionId>("conn_0194f3a07c1e7b52a3d94e6f8b20c715");
    assert_round_trips::<Actor>("key_0194f3a07c1e7b52a3d94e6f8b20c715");
    assert_round_trips::<Name>("users/42 \u{e9}");
    assert_round_trips::<Tenant>("acme-eu_1");
    assert_round_trips::<Timestamp>("2027-01-31T23:59:59.250+02:00");
    assert_round_trips::<Fingerprint>(&Fingerprint::default().to_string());
    assert_round_trips::<PublicKey>(&format!("{}=", "A".repeat(43)));
}

#[tokio::test]
async fn no_altered_witness_is_believed() {
    let store = Store::sqlite();
    let ledger = store.open().await;
    let witness = Witness { at: ledger.now(), ..Witness::default() };
    let genuine = witness.to_text(ledger.keyring());
    fuzz(&[&genuine], |text| {
        let read = Witness::from_text(&String::from_utf8_lossy(text), ledger.keyring());
        assert_eq!(read, (text == genuine.as_bytes()).then_some(witness));
    });
}

#[tokio::test]
async fn no_altered_export_verifies() {
    let store = Store::sqlite();
    let ledger = store.open().await;
    connect(&ledger, "one").await;
    let audit = Audit::open(ledger.store().clone(), &store.master).await.unwrap();
    let mut genuine = Vec::new();
    audit.export(Scope::default(), &mut genuine, drop).await.unwrap();
    assert!(verify_export(&genuine[..], audit.public_key()).is_ok());
    fuzz(&[&genuine], |export| {
        assert_eq!(verify_export(export, audit.public_key()).is_ok(), export == genuine);
    });
}
