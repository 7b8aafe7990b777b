//! What a provider's past says to someone who must decide on a held token.

use std::collections::BTreeMap;

use ledger::{Ledger, StoreError, Tenant};

use crate::{
    model::{
        incident::{Incident, Kind},
        outcomes::TrackRecord,
    },
    store::outcomes,
};

/// Adds the provider's record, as it is now, to each unresolved incident of a lost reply.
pub async fn advise(ledger: &Ledger, tenant: &Tenant, incidents: &mut [Incident]) -> Result<(), StoreError> {
    let is_open_hold =
        |incident: &&mut Incident| incident.kind == Kind::OutcomeUncertain && incident.resolved.is_none();
    let holds: Vec<_> = incidents.iter_mut().filter(is_open_hold).collect();
    let records =
        if holds.is_empty() { BTreeMap::new() } else { outcomes::track_records(ledger, tenant).await? };
    for incident in holds {
        let record =
            incident.provider.as_ref().and_then(|name| records.get(name)).copied().unwrap_or_default();
        incident.next_step = format!("{} {}", incident.next_step, in_words(record));
        incident.track_record = Some(record);
    }
    Ok(())
}

fn in_words(TrackRecord { refreshes, rotations, resends_recovered, resends_lost }: TrackRecord) -> String {
    let resends = match resends_recovered + resends_lost {
        0 => "No token in doubt has been resent to this provider yet.".to_owned(),
        resends => format!(
            "Of {resends} past resends to this provider, {resends_recovered} recovered and {resends_lost} found the grant dead."
        ),
    };
    let rotation = match (refreshes, rotations) {
        (0, _) => "No refresh has shown yet whether it rotates tokens.".to_owned(),
        (_, 0) => format!(
            "It has never rotated a token, in {refreshes} refreshes, though some providers rotate by age. If its \
             documentation rules that out, `reuse = \"harmless\"` would have avoided this hold."
        ),
        _ => format!(
            "It has rotated the token in {rotations} of {refreshes} refreshes. If it forgives reuse for a while, `grace` \
             would have avoided this hold; if it only refuses a spent token, `reuse = \"refused\"` would."
        ),
    };
    format!("{resends} {rotation}")
}
