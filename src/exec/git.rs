//! The few things that we ask git about a checkout.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use super::env::Env;
use crate::core::diff::{Digest, hash};
use crate::core::ids::CommitId;
use crate::core::stack::FileChange;
use crate::error::Error;

pub struct Git(PathBuf);

/// What the working tree has changed since it branched off from a git ref.
pub struct ChangesSince {
    pub base: String,
    pub changes: Vec<FileChange>,
}

impl Git {
    pub fn at(root: &Path) -> Self {
        Self(root.to_owned())
    }

    pub fn head(&self) -> Option<CommitId> {
        let head = self.run(&["rev-parse", "--verify", "HEAD"]).ok()?;
        Some(CommitId::from(head.trim())).filter(CommitId::is_real)
    }

    /// The remote's default branch, or else a local branch with a usual name, or else the branch that is checked out.
    /// Where git cannot tell, we assume `main`.
    pub fn default_branch(&self) -> String {
        let name = |reference| Some(self.run(&["symbolic-ref", "--short", reference]).ok()?.trim().to_owned());
        let remote = name("refs/remotes/origin/HEAD").and_then(|name| Some(name.strip_prefix("origin/")?.to_owned()));
        let exists = |branch: &&str| self.run(&["rev-parse", "--verify", &format!("refs/heads/{branch}")]).is_ok();
        remote
            .or_else(|| ["main", "master", "trunk"].into_iter().find(exists).map(str::to_owned))
            .or_else(|| name("HEAD"))
            .unwrap_or_else(|| "main".to_owned())
    }

    pub fn origin_url(&self) -> Option<String> {
        Some(self.run(&["remote", "get-url", "origin"]).ok()?.trim().to_owned())
    }

    /// Includes changes that are not committed, and files that git does not track yet.
    pub fn since(&self, reference: &str) -> Result<ChangesSince, Error> {
        let advice = "Give a branch or a commit that git has fetched.";
        let unknown = |why| Error::Usage(format!("The changes since `{reference}` cannot be listed: {why}. {advice}"));
        self.changes_since(reference).map_err(unknown)
    }

    fn changes_since(&self, reference: &str) -> Result<ChangesSince, GitFault> {
        let base = self.run(&["merge-base", "--end-of-options", reference, "HEAD"])?.trim().to_owned();
        let listed = self.run(&["diff", "--name-status", "--no-renames", "--relative", "-z", &base, "--"])?;
        let untracked = self.run(&["ls-files", "--others", "--exclude-standard", "-z"])?;
        let fields: Vec<&str> = listed.split_terminator('\0').collect();
        let tracked = fields.as_chunks::<2>().0.iter().map(|[status, file]| match *status {
            "A" => FileChange::Added((*file).to_owned()),
            "D" => FileChange::Removed((*file).to_owned(), None),
            _ => FileChange::Modified((*file).to_owned()),
        });
        let added = untracked.split_terminator('\0').map(|file| FileChange::Added(file.to_owned()));
        Ok(ChangesSince { base, changes: tracked.chain(added).collect() })
    }

    /// The files that differ from the last commit, and those that git neither tracks nor ignores.
    pub fn uncommitted(&self) -> Option<Vec<String>> {
        Some(self.changes_since("HEAD").ok()?.changes.iter().flat_map(FileChange::paths).cloned().collect())
    }

    /// The files of the working tree that git ignores. A folder that it ignores as a whole is left out.
    pub fn ignored_files(&self) -> Option<Vec<String>> {
        let listed =
            self.run(&["ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z"]).ok()?;
        Some(listed.split_terminator('\0').filter(|path| !path.ends_with('/')).map(str::to_owned).collect())
    }

    /// Those of the files that the commit has, whether or not they are checked out.
    pub fn tracked(&self, files: &[&str]) -> Option<Vec<String>> {
        let listed = self.run(&[&["ls-tree", "--name-only", "HEAD", "--"], files].concat()).ok()?;
        Some(listed.lines().map(str::to_owned).collect())
    }

    /// Every file, symlink and submodule of the checked-out commit, with a digest of its path, mode and content.
    pub fn files(&self) -> Option<Vec<(String, Digest)>> {
        let listed = self.run(&["ls-tree", "-r", "-z", "HEAD"]).ok()?;
        let file = |line: &str| Some((line.split_once('\t')?.1.to_owned(), hash::of_text(line)));
        listed.split_terminator('\0').map(file).collect()
    }

    pub fn text_at(&self, commit: &str, file: &str) -> Option<String> {
        self.run(&["show", &format!("{commit}:./{file}")]).ok()
    }

    fn run(&self, args: &[&str]) -> Result<String, GitFault> {
        let env = Env::of_job();
        let output = Command::new(env.find("git").ok_or(GitFault::NotInstalled)?)
            // In a container the checkout belongs to another user.
            .args(["-c", &format!("safe.directory={}", self.0.display())])
            .args(args)
            .current_dir(&self.0)
            .env_clear()
            .envs(env.iter())
            .stdin(Stdio::null())
            .output()
            .map_err(GitFault::NotStarted)?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        // Of the commands that we run, only `merge-base` fails without printing an error.
        let said = String::from_utf8_lossy(&output.stderr).lines().next().map(str::to_owned);
        Err(said.map_or(GitFault::NoCommonCommit, GitFault::Said))
    }
}

/// Why git gave no answer.
#[derive(Debug, thiserror::Error)]
enum GitFault {
    #[error("git is not on PATH")]
    NotInstalled,
    #[error("{0}")]
    NotStarted(std::io::Error),
    #[error("no common commit")]
    NoCommonCommit,
    /// The first line of git's own error.
    #[error("{0}")]
    Said(String),
}
