//! Makes sure that the checkout is the repository's root, with its config.
//!
//! Pulumi stacks are found even without a config. If the checkout lacked the config, they would deploy without its
//! rules.

use std::path::Path;

use super::{errors::BadWorkflow, job::Job};
use crate::core::path;
use crate::error::Error;
use crate::exec::git::Git;
use crate::github::{self, Commits};
use crate::project::{self, FILE_NAMES};
use crate::repo::Repo;

/// Lists the checkout. Fails if `path` is above or inside the repository, or if a sparse checkout omits the config.
pub fn open(job: &Job) -> Result<Repo, Error> {
    let repo = project::open_repo(&job.checkout)?;
    if !is_git_root(repo.root()) {
        let mut above = job.checkout.ancestors().skip(1).take_while(|dir| dir.starts_with(&job.workspace));
        let mut below = repo.dirs().map(|dir| job.checkout.join(dir));
        // If there is a config here, a repository further down is only something else that the job has fetched.
        let root = match above.find(|dir| is_git_root(dir)) {
            None if !has_config(&repo) => below.find(|dir| is_git_root(dir)),
            found => found.map(Path::to_owned),
        };
        if let Some(root) = root {
            let from_workspace = root.strip_prefix(&job.workspace).unwrap_or(&root).to_string_lossy();
            let root = if from_workspace.is_empty() { path::ROOT } else { &from_workspace };
            return Err(BadWorkflow::CheckoutElsewhere(root.to_owned()).into());
        }
    }
    if !has_config(&repo)
        && let Some(file) = tracked_configs(&repo).and_then(|files| files.into_iter().next())
    {
        return Err(BadWorkflow::CheckoutLacksConfig(file).into());
    }
    Ok(repo)
}

/// Asks GitHub whether the commit has a config that the checkout lacks, for when git cannot tell us.
pub async fn config_left_out(job: &Job, repo: &Repo, github: &dyn Commits) -> github::Result<Option<String>> {
    if has_config(repo) || tracked_configs(repo).is_some() {
        return Ok(None);
    }
    for name in FILE_NAMES {
        if github.text_at(&job.commit, name).await?.is_some() {
            return Ok(Some(name.to_owned()));
        }
    }
    Ok(None)
}

fn is_git_root(dir: &Path) -> bool {
    dir.join(".git").exists()
}

fn has_config(repo: &Repo) -> bool {
    FILE_NAMES.iter().any(|name| repo.lists(name))
}

/// The configs in the commit that is checked out, if git can tell.
fn tracked_configs(repo: &Repo) -> Option<Vec<String>> {
    is_git_root(repo.root()).then(|| Git::at(repo.root()).tracked(&FILE_NAMES))?
}
