//! The change under review: its files, and what it does to the set of stacks itself.

use std::collections::{BTreeMap, BTreeSet};

use super::loosening;
use crate::adapters::{self, findings::NewProviderVersion};
use crate::commands::{BranchRun, Run, deploy::Attempt};
use crate::core::diff::Digest;
use crate::core::failure::Notice;
use crate::core::ids::{CommitId, StackId};
use crate::core::limits;
use crate::core::outcome::Outcome;
use crate::core::path;
use crate::core::review::Pull;
use crate::core::stack::{Changed, Claim, FileChange, Loosened, OtherStacks, Stack};
use crate::error::Error;
use crate::exec::git::Git;
use crate::github::{self, ChangedFiles, GitHub};
use crate::project::{Detail, Earlier, Project};
use crate::render::review::{Notes, RenameCaveat};

/// Each file that is compared with its earlier text takes a request.
const MOST_COMPARED: usize = 20;

/// An open pull request, as its event shows it.
#[derive(Debug, Clone)]
pub struct OpenPull {
    pub pull: Pull,
    pub base_commit: CommitId,
    /// How many files it changes, which may be more than GitHub lists.
    pub changed_files: Option<usize>,
    pub in_public_repository: bool,
    pub by_dependabot: bool,
    pub attempt: Attempt,
    /// Every file of the checked-out commit, with a digest of its path and content. Only `scan.incremental` needs them.
    pub files: Option<Vec<(String, Digest)>>,
}

pub struct Change {
    files: ChangedFiles,
    earlier: Option<Earlier>,
    /// The stacks before the change, if it can take one away or loosen its settings.
    former: OtherStacks,
    /// What the files that pin providers held before the change, if it rewrote them.
    earlier_texts: BTreeMap<String, String>,
}

impl OpenPull {
    pub(super) fn add_notes(&self, branch_run: BranchRun<'_>, notes: &mut Notes) {
        notes.other_branch = (self.pull.target != branch_run.branch).then(|| self.pull.target.clone());
        notes.keyed = branch_run.run.key_id.is_some();
        notes.values_uncovered = self.in_public_repository && !notes.keyed;
        notes.dependabot = self.by_dependabot;
    }
}

impl Change {
    /// Reads the earlier provider versions. Only the comment needs them, so a shard saves these requests.
    pub(super) async fn with_pins(mut self, github: &dyn GitHub, open: &OpenPull) -> github::Result<Self> {
        for file in worth_comparing(&self.files.changes) {
            self.earlier_texts
                .extend(github.text_at(&open.base_commit, file).await?.map(|text| (file.to_owned(), text)));
        }
        Ok(self)
    }

    pub async fn of_pull(github: &dyn GitHub, project: &Project, open: &OpenPull) -> github::Result<Self> {
        let mut files = match open.changed_files {
            Some(number) if number > limits::PULL_FILES => ChangedFiles::default(),
            _ => github.files(open.pull.number).await?,
        };
        files.incomplete |= open.changed_files.is_some_and(|number| number > files.changes.len());
        let earlier =
            project.earlier(&files.changes, async |file| github.text_at(&open.base_commit, file).await).await?;
        let former = former_stacks(project, &files, async |file| github.text_at(&open.base_commit, file).await).await?;
        Ok(Self { files, earlier, former, earlier_texts: BTreeMap::new() })
    }

    /// What has changed in the working tree since it branched off from a git ref.
    pub async fn since(project: &Project, reference: &str) -> Result<Self, Error> {
        let git = Git::at(project.repo.root());
        let mut since = git.since(reference)?;
        // What a tool or Sluiceway left behind is no change, even where no `.gitignore` says so.
        since.changes.retain(|change| !matches!(change, FileChange::Added(file) if !project.repo.lists(file)));
        let earlier_text = |file: &str| Some((file.to_owned(), git.text_at(&since.base, file)?));
        let earlier_texts = worth_comparing(&since.changes).into_iter().filter_map(earlier_text).collect();
        let earlier =
            project.earlier(&since.changes, async |file| Ok::<_, Error>(git.text_at(&since.base, file))).await?;
        let files = ChangedFiles { changes: since.changes, incomplete: false };
        let former =
            former_stacks(project, &files, async |file| Ok::<_, Error>(git.text_at(&since.base, file))).await?;
        Ok(Self { files, earlier, former, earlier_texts })
    }

    /// Adds a notice to each preview for every provider whose pinned version changes in the stack's directory.
    pub(super) fn add_provider_notices(&self, run: &Run<'_>, outcomes: &mut [Outcome]) {
        for (file, earlier) in &self.earlier_texts {
            let Some(adapter) = adapters::ALL.iter().find(|adapter| adapter.pins_providers(file)) else { continue };
            let old = adapter.pinned_providers(earlier);
            let new =
                adapter.pinned_providers(&run.project.repo.read_lossy(file, limits::SOURCE_BYTES).unwrap_or_default());
            let moved = new.iter().filter_map(|(provider, new)| {
                let old = old.get(provider).filter(|old| *old != new)?;
                Some(Notice { text: NewProviderVersion { provider, old, new }.to_string(), location: None })
            });
            let notices: Vec<Notice> = moved.collect();
            for outcome in outcomes.iter_mut().filter(|outcome| outcome.id.directory() == path::parent(file)) {
                // A kept preview may have these notices already.
                if let Some(preview) = outcome.result.preview_mut() {
                    preview.notices.retain(|notice| !notices.contains(notice));
                    preview.notices.extend_from_slice(&notices);
                }
            }
        }
    }

    pub fn changed(&self) -> Changed {
        Changed { before: self.earlier.as_ref().map(|earlier| earlier.before.clone()), ..self.files.changed() }
    }

    /// The claims, the removed stacks, and what only looks like a stack.
    pub(super) fn notes(&self, run: &Run<'_>) -> Notes {
        let changed = self.changed();
        let stack_dirs: BTreeSet<&str> = run.catalog().stacks().iter().map(|stack| stack.path.as_str()).collect();
        // A file belongs to the directories above it up to the nearest stack, and to the root only if it lies there.
        let touched = changed.files.iter().flat_map(|file| {
            let above = path::upwards(path::parent(file)).take_while(|dir| !stack_dirs.contains(dir));
            above.filter(|dir| *dir != path::ROOT || *dir == path::parent(file))
        });
        let touched: BTreeSet<&str> = touched.collect();
        let is_in_scope = |dir: &str| run.scope.holds(dir) || run.scope.holds(&format!("{dir}:*"));
        let is_touched = |dir: &str| touched.contains(dir) && is_in_scope(dir);
        let mut removed = self.earlier.as_ref().map(|earlier| run.project.removed_since(earlier)).unwrap_or_default();
        let mut renamed = self.former.renames(run.catalog());
        removed.retain(|id| run.scope.holds(id) && !renamed.contains_key(id));
        let loosened = loosening::find(run, &self.former, &renamed, &changed);
        // The stack lives on, in a directory that `ignore` matches.
        removed.retain(|id| loosened.get(&Loosened::Ignore).is_none_or(|ignored| !ignored.contains(id)));
        let guards = loosening::former_guards(run, &self.former, &renamed);
        renamed.retain(|old, new| run.scope.holds(old) || run.scope.holds(new));
        let edits_config = changed.files.iter().any(|file| run.catalog().index.scan().gives_settings(file));
        let rename_caveats = renamed.iter().filter_map(|(old, new)| {
            Some((old.clone(), self.rename_caveat(old, run.catalog().get(new)?, edits_config)?))
        });
        let claims = run.catalog().claims(&changed, run.scope);
        let edited = run.stacks().filter(|stack| claims.get(&stack.id).is_some_and(Claim::is_direct));
        let mut of_config = run.project.setup_warnings_for_review(edited);
        of_config.extend(run.project.unused_files(|file| changed.files.contains(file)));
        of_config.extend(if edits_config { run.project.idle_globs() } else { Vec::new() });
        Notes {
            rename_caveats: rename_caveats.collect(),
            renamed,
            loosened,
            guards,
            adds_stacks: !self.former.stacks.is_empty()
                && run.catalog().stacks().iter().any(|stack| !self.former.stacks.contains_key(&stack.id)),
            claims,
            removed,
            undeclared: run.project.lookalikes(is_touched, |file| changed.files.contains(file)),
            of_config,
            ..Notes::default()
        }
    }

    fn rename_caveat(&self, old: &StackId, new: &Stack, edits_config: bool) -> Option<RenameCaveat> {
        let old = self.former.all().find(|stack| stack.id == *old);
        if old.is_none() && !edits_config {
            return Some(RenameCaveat::DeclaredEarlier);
        }
        match old.filter(|old| old.state_location.is_some() && old.state_location == new.state_location) {
            Some(old) => (old.settings.env != new.settings.env).then_some(RenameCaveat::OtherEnv),
            None => Some(RenameCaveat::OnlyDeclared),
        }
    }

    pub(super) fn was_retired(&self, id: &StackId) -> bool {
        self.former.stacks.get(id).is_some_and(|stack| stack.settings.destroy)
    }

    pub(super) fn was_meant_to_be_empty(&self, id: &StackId) -> bool {
        self.earlier.as_ref().is_some_and(|earlier| earlier.meant_to_be_empty(id))
    }
}

async fn former_stacks<E>(
    project: &Project,
    files: &ChangedFiles,
    text_of: impl AsyncFn(&str) -> Result<Option<String>, E>,
) -> Result<OtherStacks, E> {
    let mut changes = files.changes.clone();
    changes.extend(project.settings_as_changed().filter(|_| files.incomplete));
    if !project.may_reshape(changes.iter().flat_map(FileChange::paths), |file| !project.repo.lists(file)) {
        return Ok(OtherStacks::default());
    }
    project.stacks_before_changes(&changes, Detail::States, text_of).await
}

/// The changed files that pin providers, under the names that they had before the change.
fn worth_comparing(changes: &[FileChange]) -> Vec<&str> {
    let earlier_names = changes.iter().filter_map(|change| match change {
        FileChange::Modified(file) | FileChange::Removed(file, _) | FileChange::Renamed { from: file, .. } => {
            Some(file.as_str())
        }
        FileChange::Added(_) => None,
    });
    earlier_names
        .filter(|file| adapters::ALL.iter().any(|adapter| adapter.pins_providers(file)))
        .take(MOST_COMPARED)
        .collect()
}
