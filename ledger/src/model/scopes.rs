use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize, Serializer};

/// A grant's scopes, in one buffer. As separate strings, thousands of short ones take ten times their size.
#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Vec<String>")]
pub struct Scopes(Arc<Joined>);

#[derive(Default, PartialEq, Eq)]
struct Joined {
    text: String,
    lengths: Vec<u32>,
}

impl Scopes {
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.lengths.iter().scan(self.0.text.as_str(), |rest, &length| {
            let (scope, after) = rest.split_at_checked(length as usize)?;
            *rest = after;
            Some(scope)
        })
    }

    pub fn is_empty(&self) -> bool {
        self.0.lengths.is_empty()
    }

    pub fn to_vec(&self) -> Vec<String> {
        self.iter().map(str::to_owned).collect()
    }
}

impl From<Vec<String>> for Scopes {
    fn from(scopes: Vec<String>) -> Self {
        let lengths = scopes.iter().map(|scope| scope.len() as u32).collect();
        Self(Arc::new(Joined { text: scopes.concat(), lengths }))
    }
}

impl Serialize for Scopes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl fmt::Debug for Scopes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
