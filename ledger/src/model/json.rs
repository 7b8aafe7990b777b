use serde::Serialize;

/// For this crate's own types, all of whose map keys are text or numbers.
pub(crate) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("ledger types serialize to JSON")
}
