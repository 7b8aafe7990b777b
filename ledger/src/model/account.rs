use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Whose grant it is, at the provider. It is personal data.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Account {
    /// The provider's id for the user, or for the workspace that the grant belongs to.
    pub id: String,
    /// A name for people, such as an email address. It may change, and the provider may not have checked it.
    pub label: Option<String>,
}

impl fmt::Debug for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Account").finish_non_exhaustive()
    }
}
