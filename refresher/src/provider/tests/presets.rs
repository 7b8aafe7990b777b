use std::{collections::BTreeSet, fs, time::Duration};

use super::*;
use crate::{OnHold, Reuse, provider::recovery::in_words};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/presets.md");
const MARKER: &str = "<!-- The rest of this page is generated from the presets. -->\n";

#[test]
fn every_file_is_a_preset_that_loads_with_what_it_says_it_needs() {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/presets")).unwrap();
    let files: BTreeSet<_> = files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    assert_eq!(files, presets().iter().map(|preset| format!("{}.toml", preset.name)).collect());

    for PresetSummary { name, contract, about, .. } in presets() {
        let alone = format!("preset = '{name}'\n");
        let missing = configure(&alone).err().map(|error| error.key);
        assert_eq!(missing.as_slice(), about.needs, "{name}");
        let given: String =
            about.needs.iter().map(|key| format!("{key} = 'https://acme.example'\n")).collect();
        assert_eq!(provider(&(alone + &given)).contract(), contract, "{name}");
        assert!(!about.sources.is_empty(), "{name}");
    }
}

#[test]
fn a_tenants_own_setting_is_never_assumed() {
    let configurable =
        ["auth0", "cognito", "django-oauth-toolkit", "hydra", "keycloak", "okta", "salesforce"];
    for name in configurable {
        let contract = presets().into_iter().find(|preset| preset.name == name).unwrap().contract;
        assert_eq!((contract.reuse, contract.grace, contract.can_introspect), (Reuse::Revokes, None, false));
    }
}

#[test]
fn each_contract_is_put_in_words() {
    let strict = Contract::default();
    let cases = [
        (strict, "Held with an incident, until a new authorization or an operator's resend."),
        (Contract { reuse: Reuse::Harmless, ..strict }, "Resent with back-off."),
        (
            Contract { reuse: Reuse::Refused, grace: Some(Duration::from_secs(90)), ..strict },
            "Resent promptly, at most once within 90s. After that, resent with back-off, 5 sends at most.",
        ),
        (
            Contract { can_check_access: true, ..strict },
            "Resent once after 2m if the access token still works; \
             otherwise held with an incident, until a new authorization or an operator's resend.",
        ),
        (
            Contract { can_introspect: true, on_hold: OnHold::ResendAfterExpiry, ..strict },
            "Checked with the provider after 2m and resent once if still active; \
             otherwise held with an incident, and resent once when the access token has expired.",
        ),
    ];
    for (contract, words) in cases {
        assert_eq!(after_lost_reply(&contract), words);
    }
}

#[test]
fn the_docs_page_matches_the_presets() {
    let page = fs::read_to_string(PAGE).unwrap();
    let (introduction, _) = page.split_once(MARKER).unwrap();
    let (rows, notes): (String, String) = presets().iter().map(|preset| (row(preset), notes(preset))).unzip();
    let expected = format!(
        "{introduction}{MARKER}\n\
         | Preset | After a lost reply, the token is | Revocation | Account from | `keep_alive` | `max_lifetime` | Evidence |\n\
         |---|---|---|---|---|---|---|\n\
         {rows}\n## Notes and sources\n{notes}"
    );
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PAGE, expected).unwrap();
    } else {
        assert!(page == expected, "docs/presets.md is out of date: run this test with UPDATE_DOCS=1");
    }
}

fn row(PresetSummary { name, contract, account, about }: &PresetSummary) -> String {
    let cells = [
        format!("[`{name}`](#{name})"),
        after_lost_reply(contract),
        match (contract.can_revoke, contract.revokes_account) {
            (true, true) => "whole account",
            (true, false) => "yes",
            (false, _) => "no",
        }
        .into(),
        (*account).into(),
        contract.keep_alive.map(in_words).unwrap_or_default(),
        contract.max_lifetime.map(in_words).unwrap_or_default(),
        if about.tested { "**real server**" } else { "mock" }.into(),
    ];
    format!("| {} |\n", cells.join(" | "))
}

fn notes(PresetSummary { name, about, .. }: &PresetSummary) -> String {
    let About { title, needs, note, sources, .. } = about;
    let needs: String = needs.iter().map(|key| format!(" Needs `{key}`.")).collect();
    let item = |source: &String| match source.split_once(": ") {
        Some((repository, path)) => format!("- `{path}` in {repository} on GitHub\n"),
        None => format!("- <{source}>\n"),
    };
    format!("\n### {name}\n\n**{title}.**{needs} {note}\n\n{}", sources.iter().map(item).collect::<String>())
}
