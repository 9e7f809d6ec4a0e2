//! The change under review: its files, and what it does to the set of stacks itself.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    adapters,
    commands::{BranchRun, Run, preview::Previewer},
    core::{
        failure::Notice,
        gate::outcome::Outcome,
        ids::{CommitId, StackId},
        limits, path,
        review::Pull,
        stack::{claims::FileChange, scope::Scope},
    },
    exec::git::Git,
    github::{self, ChangedFiles, GitHub},
    project::{FILE_NAMES, Project},
    render::{failures::tools::NewProviderVersion, review::Notes, usage::WrongCall},
};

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
}

pub struct Change {
    files: ChangedFiles,
    /// What the config and the files that pin providers held before the change, if it rewrote them.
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
    pub(super) async fn of_pull(github: &dyn GitHub, open: &OpenPull, previewer: &Previewer) -> github::Result<Self> {
        let mut files = match open.changed_files {
            Some(number) if number > limits::PULL_FILES => ChangedFiles::default(),
            _ => github.files(open.pull.number).await?,
        };
        files.incomplete |= open.changed_files.is_some_and(|number| number > files.changes.len());
        let mut earlier_texts = BTreeMap::new();
        // Only the comment has a use for them, and a shard writes none.
        for file in worth_comparing(&files.changes).into_iter().filter(|_| !previewer.is_one_shard()) {
            earlier_texts.extend(github.text_at(&open.base_commit, file).await?.map(|text| (file.to_owned(), text)));
        }
        Ok(Self { files, earlier_texts })
    }

    /// What the working tree has changed since its history left a git ref.
    pub fn since(project: &Project, reference: &str) -> Result<Self, WrongCall> {
        let git = Git::at(project.repo.root());
        let unknown = |why| WrongCall::UnknownReference { reference: reference.to_owned(), why };
        let mut since = git.since(reference).map_err(unknown)?;
        // What a tool or Sluiceway left behind is no change, even where no `.gitignore` says so.
        since.changes.retain(|change| !matches!(change, FileChange::Added(file) if !project.repo.lists(file)));
        let earlier_text = |file: &str| Some((file.to_owned(), git.text_at(&since.base, file)?));
        let earlier_texts = worth_comparing(&since.changes).into_iter().filter_map(earlier_text).collect();
        Ok(Self { files: ChangedFiles { changes: since.changes, incomplete: false }, earlier_texts })
    }

    /// Tells each previewed stack of the providers whose version the change moves in its directory.
    pub(super) fn add_provider_notices(&self, run: &Run<'_>, outcomes: &mut [Outcome]) {
        for (file, earlier) in &self.earlier_texts {
            let Some(adapter) = adapters::ALL.iter().find(|adapter| adapter.pins_providers(file)) else { continue };
            let old = adapter.pinned_providers(earlier);
            let new = adapter.pinned_providers(&run.project.repo.read(file, limits::SOURCE_BYTES).unwrap_or_default());
            let moved = new.iter().filter_map(|(provider, new)| {
                let old = old.get(provider).filter(|old| *old != new)?;
                Some(Notice { text: NewProviderVersion { provider, old, new }.to_string(), location: None })
            });
            let notices: Vec<Notice> = moved.collect();
            for outcome in outcomes.iter_mut().filter(|outcome| outcome.id.directory() == path::parent(file)) {
                outcome.preview.iter_mut().for_each(|preview| preview.notices.extend_from_slice(&notices));
            }
        }
    }

    /// The claims, the removed stacks and the undeclared root modules.
    pub(super) fn notes(&self, run: &Run<'_>) -> Notes {
        let changed = self.files.changed();
        let touched: BTreeSet<&str> = changed.files.iter().map(|file| path::parent(file)).collect();
        let is_in_scope = |dir: &str| run.scope.holds(dir) || run.scope.holds(&format!("{dir}:*"));
        Notes {
            claims: run.catalog().claims(&changed, run.scope),
            removed: self.removed_stacks(run),
            undeclared: run.project.undeclared(|dir| touched.contains(dir) && is_in_scope(dir)),
            ..Notes::default()
        }
    }

    /// The stacks of other scopes that the change claims directly.
    pub(super) fn claims_in_other_scopes(&self, run: &Run<'_>) -> Vec<StackId> {
        if run.scope.stacks.is_empty() {
            return Vec::new();
        }
        let mut claims = run.catalog().claims(&self.files.changed(), &Scope::default());
        claims.retain(|id, claim| !run.scope.holds(id) && claim.is_direct());
        claims.into_keys().collect()
    }

    fn removed_stacks(&self, run: &Run<'_>) -> Vec<StackId> {
        let takes_away = |change: &FileChange| matches!(change, FileChange::Removed(..) | FileChange::Renamed { .. });
        if !FILE_NAMES.iter().any(|name| self.earlier_texts.contains_key(*name))
            && !self.files.changes.iter().any(takes_away)
        {
            return Vec::new();
        }
        let earlier = run.project.repo.before(&self.files.changes, self.earlier_texts.clone());
        let mut removed = run.project.removed_since(&earlier);
        removed.retain(|id| run.scope.holds(id));
        removed
    }
}

/// The rewritten files whose earlier text matters, under their earlier names. The config comes first.
fn worth_comparing(changes: &[FileChange]) -> Vec<&str> {
    let earlier_names = changes.iter().filter_map(|change| match change {
        FileChange::Modified(file) | FileChange::Removed(file, _) | FileChange::Renamed { from: file, .. } => {
            Some(file.as_str())
        }
        FileChange::Added(_) => None,
    });
    let pins = earlier_names.clone().filter(|file| adapters::ALL.iter().any(|adapter| adapter.pins_providers(file)));
    earlier_names.filter(|file| FILE_NAMES.contains(file)).chain(pins.take(MOST_COMPARED)).collect()
}
