/// Cannot fail for this crate's own types, all of whose map keys are text.
pub(crate) fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("projections serialize to JSON")
}
