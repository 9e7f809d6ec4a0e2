//! What a stack's history tells the dependents in other scopes, which read it at some later time.

use serde::{Deserialize, Serialize};

use super::authorship::Authorship;
use crate::core::later_fields::LaterFields;

/// Beyond this many entries, the two oldest become one.
const MOST_ENTRIES: usize = 8;

/// Whose changes the stack's recent deploys have applied, oldest first.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct AppliedWork(Vec<Entry>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Entry {
    /// The revision that other scopes see just after the deploy.
    revision: u64,
    #[serde(default, rename = "outside", skip_serializing_if = "std::ops::Not::not")]
    is_from_outside: bool,
    #[serde(flatten)]
    authorship: Authorship,
    #[serde(flatten)]
    later: LaterFields,
}

impl AppliedWork {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, revision: u64, authorship: Authorship, is_from_outside: bool) {
        self.0.push(Entry { revision, is_from_outside, authorship, later: LaterFields::new() });
        if self.0.len() > MOST_ENTRIES {
            let Entry { mut authorship, is_from_outside, .. } = self.0.remove(0);
            authorship.add(&self.0[0].authorship);
            self.0[0].authorship = authorship;
            self.0[0].is_from_outside |= is_from_outside;
        }
    }

    pub fn has_any_since(&self, revision: u64) -> bool {
        self.0.last().is_some_and(|entry| entry.revision > revision)
    }

    pub fn has_outside_deploy_since(&self, revision: u64) -> bool {
        self.0.iter().any(|entry| entry.revision > revision && entry.is_from_outside)
    }

    pub fn since(&self, revision: u64) -> Authorship {
        let mut all = Authorship::default();
        self.0.iter().filter(|entry| entry.revision > revision).for_each(|entry| all.add(&entry.authorship));
        all
    }
}
