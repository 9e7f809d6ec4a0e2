//! Makes sure that the checkout is the repository's root, with its config.
//!
//! Pulumi's stacks are found without a config. A checkout that lacks it would deploy them past all its rules.

use std::path::Path;

use super::job::Job;
use crate::{
    core::path,
    error::Error,
    exec::git::Git,
    github::{self, Commits},
    project::{self, FILE_NAMES},
    render::usage::WrongCall,
    repo::Repo,
};

/// Refuses a directory that lies above or inside the checkout, and one from which git left the config out.
pub fn open(job: &Job) -> Result<Repo, Error> {
    let repo = project::open_repo(&job.checkout)?;
    if !is_git_root(repo.root()) {
        let mut above = job.checkout.ancestors().skip(1).take_while(|dir| dir.starts_with(&job.workspace));
        let mut below = repo.dirs().map(|dir| job.checkout.join(dir));
        // Beside a config, a repository further down is something else that the job has fetched.
        let root = match above.find(|dir| is_git_root(dir)) {
            None if !has_config(&repo) => below.find(|dir| is_git_root(dir)),
            found => found.map(Path::to_owned),
        };
        if let Some(root) = root {
            let from_workspace = root.strip_prefix(&job.workspace).unwrap_or(&root).to_string_lossy();
            let root = if from_workspace.is_empty() { path::ROOT } else { &from_workspace };
            return Err(WrongCall::CheckoutElsewhere(root.to_owned()).into());
        }
    }
    if !has_config(&repo)
        && let Some(file) = tracked_configs(&repo).and_then(|files| files.into_iter().next())
    {
        return Err(WrongCall::CheckoutLacksConfig(file).into());
    }
    Ok(repo)
}

/// Where git cannot say whether the commit has a config that the checkout lacks, GitHub is asked.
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
