//! `sluiceway history` and `sluiceway status`. They read the ledgers, run no tool and store nothing.

use std::collections::BTreeSet;

use super::{
    deploy::{read_ledgers, require_understood},
    fault::RunFault,
};
use crate::core::past_deploys::{self, PastDeploy};
use crate::core::stack::{Changed, Scope};
use crate::core::stored_standing::ScopeLedger;
use crate::github::{Client, Commits, EventLog, Revision};
use crate::project::Project;

/// The deploys of all scopes, newest first.
pub async fn history(github: &Client, branch: &str) -> Result<Vec<PastDeploy>, RunFault> {
    let mut deploys = Vec::new();
    for (name, log) in github.whole_logs(branch).await? {
        require_understood(&log)?;
        if log.iter().any(|record| record.older().is_some()) {
            deploys.extend(github.older_deploys(&Scope { name: name.clone(), ..Scope::default() }, &log).await?);
        }
        deploys.extend(past_deploys::in_log(&name, &log));
    }
    deploys.sort_by_key(|deploy| deploy.time);
    deploys.reverse();
    Ok(deploys)
}

/// The ledgers of the config's scopes or, if it has none, of the scopes that have run lately.
pub async fn ledgers(github: &Client, branch: &str, project: &Project) -> Result<Vec<ScopeLedger>, RunFault> {
    let mut names = BTreeSet::from_iter(project.scopes.iter().map(|declared| declared.scope.name.clone()));
    if names.is_empty() {
        names = github.recent_scopes(branch).await?;
    }
    let mut scopes = Vec::new();
    for ledger in read_ledgers(github, branch, names).await? {
        let Some(head) = &ledger.head else { continue };
        let since = github.compare(&head.commit, Revision::TipOf(branch)).await?;
        let changed = if since.descends { since.changed } else { Changed::unknown() };
        let changed_since = project.catalog.claims(&changed, &Scope::default()).into_keys().collect();
        scopes.push(ScopeLedger { ledger, changed_since });
    }
    Ok(scopes)
}
