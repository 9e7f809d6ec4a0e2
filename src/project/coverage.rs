//! Compares the config with the files: which stacks it leaves out, and which of its globs match nothing.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Project,
    assemble::Assembly,
    names::{self, Placeholders},
};
use crate::adapters::{self, DirFilter, Discoveries, FileForEntry, findings::Undeclared};
use crate::core::globs::Globs;
use crate::core::ids::StackId;
use crate::core::markup::Markup;
use crate::core::path;
use crate::core::stack::{Scope, Stack};
use crate::exec::git::Git;
use crate::repo::Repo;

/// A glob that has no effect. `place` is where the user wrote it.
#[derive(Debug, thiserror::Error)]
enum IdleGlob<'a> {
    #[error("The glob {} in {place} matches no stack. It is matched against ids such as `{example}`.", Markup::Plain.name(.glob))]
    OfIds { glob: &'a str, place: &'a str, example: &'a str },
    #[error("The glob {} in {place} matches no file. It is matched against paths from the repository's root.", Markup::Plain.name(.glob))]
    OfFiles { glob: &'a str, place: &'a str },
}

#[derive(Debug, thiserror::Error)]
#[error(
    "No stack uses {}. Name such a file in an entry's `options.varFiles` or `options.backendConfig`. If it is not needed, list it in `scan.unrelated`.",
    Markup::Plain.names(.0)
)]
struct UnusedFiles(Vec<String>);

#[derive(Debug, thiserror::Error)]
#[error(
    "A stack uses {}, which git ignores. A job has no such file, unless a step writes it. Commit the file, or give its values in the entry's `env`.",
    Markup::Plain.names(.0)
)]
struct IgnoredByGit(Vec<String>);

/// The directories of the stacks of which `scan.only` covers no file. Without them, a new stack would never deploy.
pub fn stack_dirs_outside(only: &Globs, repo: &Repo, stacks: &[Stack]) -> BTreeSet<String> {
    let dirs = BTreeSet::from_iter(stacks.iter().map(|stack| &stack.path).filter(|_| !only.is_empty()));
    let is_outside = |dir: &&String| !repo.names_in(dir).any(|name| only.covers(&path::child(dir, name)));
    dirs.into_iter().filter(is_outside).cloned().collect()
}

/// The directories that would be warned of as undeclared stacks, if `ignore` did not name them.
pub fn ignored_lookalikes(ignore: &Globs, repo: &Repo, assembly: &Assembly) -> BTreeSet<String> {
    if ignore.is_empty() {
        return BTreeSet::new();
    }
    let taken = directories_of(&assembly.stacks, &assembly.ignored);
    let wanted = DirFilter { is_free: &|dir| !taken.contains(dir) && ignores_dir(ignore, dir), ..DirFilter::ALL };
    Discoveries::new(repo).all(|discovery| discovery.lookalikes(wanted)).into_iter().map(|it| it.dir).collect()
}

fn directories_of<'s>(stacks: &'s [Stack], ignored: &'s [Stack]) -> BTreeSet<&'s str> {
    stacks.iter().chain(ignored).map(|stack| stack.path.as_str()).collect()
}

fn ignores_dir(ignore: &Globs, dir: &str) -> bool {
    ignore.matches_id(dir) || ignore.matches_id(&format!("{dir}:*"))
}

impl Project {
    /// What looks like a stack, but is neither declared nor ignored: the directories that `wants_dir` accepts, and the
    /// environments of the var files and backend files that `wants_file` accepts.
    pub fn lookalikes(
        &self,
        wants_dir: impl Fn(&str) -> bool,
        wants_file: impl Fn(&str) -> bool,
    ) -> BTreeMap<Undeclared, Vec<String>> {
        let taken = directories_of(self.catalog.stacks(), &self.ignored);
        let is_open = |dir: &str| !taken.contains(dir) && !ignores_dir(&self.ignore, dir);
        let wanted = DirFilter { is_free: &is_open, is_touched: &wants_dir };
        let mut found: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for lookalike in Discoveries::new(&self.repo).all(|discovery| discovery.lookalikes(wanted)) {
            found.entry(lookalike.what).or_default().push(lookalike.dir);
        }
        for id in self.undeclared_environments(wants_file).into_keys().filter(|id| !self.ignore.matches_id(id)) {
            found.entry(Undeclared::Environment).or_default().push(id.to_string());
        }
        found
    }

    /// The environments whose files no stack uses, by the ids that their stacks would have.
    fn undeclared_environments(&self, wants_file: impl Fn(&str) -> bool) -> BTreeMap<StackId, Vec<String>> {
        let mut found: BTreeMap<StackId, Vec<String>> = BTreeMap::new();
        for (id, files) in self.environments_near_stacks().chain(self.environments_elsewhere()) {
            found.entry(id).or_default().extend(files);
        }
        found.retain(|id, files| {
            let is_declared =
                self.facts.contains_key(id) || files.iter().any(|it| self.catalog.index.is_referred_to(it));
            !is_declared && files.iter().any(|file| wants_file(file))
        });
        found
    }

    fn environments_near_stacks(&self) -> impl Iterator<Item = (StackId, Vec<String>)> {
        let by_dir = BTreeMap::from_iter(self.catalog.stacks().iter().map(|stack| (&stack.path, stack)));
        by_dir.into_iter().flat_map(|(dir, stack)| {
            let environments = self.facts[&stack.id].checker.iter().flat_map(|it| it.environments(&self.repo));
            environments.map(|(name, files)| (StackId::new(dir, Some(&name)), files))
        })
    }

    /// If the stack `dev` has the file `../env/dev/backend.conf`, then `../env/qa/backend.conf` stands for `qa`.
    fn environments_elsewhere(&self) -> impl Iterator<Item = (StackId, Vec<String>)> {
        let patterns = self.catalog.stacks().iter().flat_map(|stack| {
            let outside = stack.reads.private.iter().filter(|file| !path::within(file, &stack.path));
            let written = outside.map(|file| path::relative(&stack.path, file));
            written.filter_map(|file| Some((&stack.path, names::with_placeholder(&file, stack.id.name()?))))
        });
        BTreeSet::from_iter(patterns).into_iter().flat_map(|(dir, pattern)| {
            // A file such as `prod.secrets.tfvars` belongs to `prod`, and is not a separate environment.
            let found = names::names_of_files(&self.repo, dir, &pattern).into_iter().filter(|it| !it.contains('.'));
            found.map(move |name| {
                let file = names::fill(&pattern, Placeholders { dir, name: Some(&name) });
                (StackId::new(dir, Some(&name)), Vec::from_iter(file.and_then(|file| path::join(dir, &file))))
            })
        })
    }

    /// A warning of the other var files and backend files that no stack uses. Its preview would lack their values.
    pub fn unused_files(&self, wants_file: impl Fn(&str) -> bool) -> Option<String> {
        let (index, stack_dirs) = (&self.catalog.index, directories_of(self.catalog.stacks(), &[]));
        let mut files = Discoveries::new(&self.repo).all(|discovery| discovery.files_for_entries(&wants_file));
        files.retain(|FileForEntry { path, code_dir }| {
            let is_for_a_stack = code_dir.as_deref().is_none_or(|dir| stack_dirs.contains(dir));
            is_for_a_stack && !index.is_referred_to(path) && !index.scan().unrelated.covers(path)
        });
        let of_environments = BTreeSet::from_iter(
            files.first().map(|_| self.undeclared_environments(&wants_file))?.into_values().flatten(),
        );
        let unused = Vec::from_iter(files.into_iter().map(|file| file.path).filter(|it| !of_environments.contains(it)));
        (!unused.is_empty()).then(|| UnusedFiles(unused).to_string())
    }

    /// A warning of the files that a stack gets from this working tree, and that a fresh checkout lacks.
    pub fn files_that_git_ignores(&self) -> Option<String> {
        let stack_dirs = directories_of(self.catalog.stacks(), &[]);
        let named = BTreeSet::from_iter(self.catalog.stacks().iter().flat_map(|stack| &stack.reads.private));
        let is_automatic =
            |file: &str| stack_dirs.contains(path::parent(file)) && adapters::loads_by_itself(path::parent(file), file);
        let mut files = Git::at(self.repo.root()).ignored_files()?;
        files.retain(|file| named.contains(file) || is_automatic(file));
        (!files.is_empty()).then(|| IgnoredByGit(files).to_string())
    }

    /// A warning for each glob of the config that matches nothing. A mistyped `ignore` would let a stack deploy.
    pub fn idle_globs(&self) -> Vec<String> {
        let mut warnings = self.idle_id_globs("`ignore`", self.idle_globs_of_ignore());
        for Scope { name, stacks } in self.scopes.iter().map(|declared| &declared.scope) {
            let idle = stacks.matching_no_id(self.all_ids());
            // A scope without any stack has a warning of its own.
            let idle = if idle.len() == stacks.patterns().len() { Vec::new() } else { idle };
            warnings.extend(self.idle_id_globs(&format!("the scope `{name}`"), idle));
        }
        let scan = self.catalog.index.scan();
        let lists = [
            ("`scan.only`", &scan.only),
            ("`scan.unrelated`", &scan.unrelated),
            ("`inputs`", self.catalog.index.inputs()),
        ];
        for (place, globs) in lists {
            // A submodule that is not checked out is an empty directory.
            let idle =
                globs.covering_no_file(self.repo.files().chain(self.repo.dirs().map(|dir| path::child(dir, "*"))));
            warnings.extend(idle.into_iter().map(|glob| IdleGlob::OfFiles { glob, place }.to_string()));
        }
        warnings
    }

    /// The same for the globs of a step's `stacks` input.
    pub fn idle_globs_of_input(&self, stacks: &Globs) -> Vec<String> {
        self.idle_id_globs("the `stacks` input", stacks.matching_no_id(self.all_ids()))
    }

    /// `ignore` also has an effect if it silences the warning of something that only looks like a stack.
    fn idle_globs_of_ignore(&self) -> Vec<&str> {
        let mut idle = self.ignore.matching_no_id(self.ignored.iter().map(|stack| stack.id.as_str()));
        if !idle.is_empty() {
            let taken = directories_of(self.catalog.stacks(), &self.ignored);
            let free = Vec::from_iter(self.repo.dirs().filter(|dir| !taken.contains(dir)));
            let environments = self.undeclared_environments(|_| true);
            let silences_something = |glob: Globs| {
                free.iter().any(|dir| ignores_dir(&glob, dir)) || environments.keys().any(|id| glob.matches_id(id))
            };
            idle.retain(|glob| !Globs::new([*glob]).is_ok_and(silences_something));
        }
        idle
    }

    fn all_ids(&self) -> impl Iterator<Item = &str> + Clone {
        self.catalog.stacks().iter().chain(&self.ignored).map(|stack| stack.id.as_str())
    }

    fn idle_id_globs(&self, place: &str, globs: Vec<&str>) -> Vec<String> {
        let example = self.catalog.ids().last().unwrap_or_default();
        globs.into_iter().map(|glob| IdleGlob::OfIds { glob, place, example }.to_string()).collect()
    }
}
