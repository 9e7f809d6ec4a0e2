//! Joins the result files of a job matrix.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    path::{Component, Path, PathBuf},
};

use globset::GlobBuilder;
use walkdir::{DirEntry, WalkDir};

use super::{
    RunResult,
    fault::{BadShard, RunFault},
};
use crate::core::diff::{Digest, Refresh};
use crate::core::failure::{Failure, Reason};
use crate::core::globs;
use crate::core::ids::{CommitId, StackId};
use crate::core::limits;
use crate::core::outcome::Outcome;
use crate::core::review::kept::Provenances;
use crate::core::stack::{Scope, Shard, Stack};
use crate::render::result::{self, ResultFile, RunKind};
use crate::repo::read_bounded;

#[derive(Debug, Default)]
pub struct Shards {
    /// What the first shard said of its run. All others must agree.
    inputs: Option<SharedInputs>,
    present: BTreeSet<usize>,
    outcomes: BTreeMap<StackId, Outcome>,
    provenances: Provenances,
    faults: Vec<RunFault>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct SharedInputs {
    total: usize,
    kind: RunKind,
    key_id: Option<Digest>,
}

impl Shards {
    /// Reads the files that match. A file that is no shard of this run is reported and ignored.
    pub fn read(workspace: &Path, patterns: &[String], scope: &Scope, head: &CommitId) -> Self {
        let files: BTreeSet<PathBuf> = patterns.iter().flat_map(|pattern| matching(workspace, pattern)).collect();
        let mut shards = Self::default();
        for path in files {
            if let Err(why) = read_result(&path).and_then(|result| shards.add(result, scope, head)) {
                let file = path.strip_prefix(workspace).unwrap_or(&path).display().to_string();
                shards.faults.push(RunFault::ShardFile { file, why });
            }
        }
        shards
    }

    /// Whether the shards previewed or checked for drift.
    pub fn kind(&self) -> Option<RunKind> {
        Some(self.inputs?.kind)
    }

    pub fn key_id(&self) -> Option<Digest> {
        self.inputs?.key_id
    }

    fn add(&mut self, file: ResultFile<'_>, scope: &Scope, head: &CommitId) -> Result<(), BadShard> {
        let info = file.shard.ok_or(BadShard::NotOfAShard)?;
        let shard: Shard = info.shard.parse().map_err(|()| BadShard::NoShardName)?;
        let inputs = SharedInputs { total: shard.total, kind: file.mode, key_id: info.key_id };
        if file.version != result::SHARD_VERSION {
            return Err(BadShard::OtherVersion);
        }
        if info.scope != scope.name || info.head != *head {
            return Err(BadShard::OtherRun);
        }
        if self.inputs.is_some_and(|first| first != inputs) {
            return Err(BadShard::OtherInputs);
        }
        if self.present.contains(&shard.index) {
            return Err(BadShard::Repeated(shard));
        }
        let outcomes: Option<Vec<Outcome>> = file.stacks.into_iter().map(result::StackEntry::into_preview).collect();
        for outcome in outcomes.ok_or(BadShard::WrongHash)? {
            self.outcomes.insert(outcome.id.clone(), outcome);
        }
        self.provenances.extend(info.provenances);
        self.faults.extend(file.errors.into_iter().map(RunFault::OfShard));
        self.present.insert(shard.index);
        self.inputs = Some(inputs);
        Ok(())
    }

    /// Gives an outcome for each expected stack. A stack that no shard previewed counts as failed.
    /// Of the `followers`, it adds those that a shard has previewed.
    pub(super) fn join(mut self, expected: &[&Stack], followers: &[&Stack], refresh: Refresh) -> RunResult {
        let missing = Failure::new(Reason::MissingShard, "Run the failed jobs again.");
        match self.inputs {
            None => self.faults.push(RunFault::NoShards),
            Some(SharedInputs { total, .. }) => {
                let missing = (1..=total).filter(|index| !self.present.contains(index));
                self.faults.extend(missing.map(|index| RunFault::MissingShard(Shard { index, total })));
            }
        }
        self.outcomes.values_mut().filter_map(|it| it.result.preview_mut()).for_each(|it| it.refresh = refresh);
        let outcomes = expected.iter().map(|stack| {
            self.outcomes.remove(&stack.id).unwrap_or_else(|| Outcome::previewed(&stack.id, Err(missing.clone())))
        });
        let mut outcomes: Vec<Outcome> = outcomes.collect();
        outcomes.extend(followers.iter().filter_map(|stack| self.outcomes.remove(&stack.id)));
        RunResult { outcomes, provenances: self.provenances, faults: self.faults, ..RunResult::default() }
    }
}

fn read_result(path: &Path) -> Result<ResultFile<'static>, BadShard> {
    let read = || read_bounded(File::open(path)?, limits::DOCUMENT_BYTES);
    let bytes = read().map_err(|why| BadShard::Unreadable(why.to_string()))?;
    serde_json::from_slice(&bytes).map_err(|_| BadShard::NoResultFile)
}

/// The files that a glob matches. Only what lies below the glob's literal start is walked.
fn matching(workspace: &Path, pattern: &str) -> Vec<PathBuf> {
    let parts: Vec<Component<'_>> = Path::new(pattern).components().collect();
    let literal_parts = parts.iter().take_while(|part| !globs::is_glob(&part.as_os_str().to_string_lossy())).count();
    let (literal, rest) = parts.split_at(literal_parts);
    let start: PathBuf = workspace.join(literal.iter().collect::<PathBuf>()).components().collect();
    let rest: PathBuf = rest.iter().collect();
    let Ok(glob) = GlobBuilder::new(&rest.to_string_lossy()).literal_separator(true).build() else { return Vec::new() };
    let glob = glob.compile_matcher();

    let is_match = |file: &PathBuf| {
        rest.as_os_str().is_empty() || file.strip_prefix(&start).is_ok_and(|inside| glob.is_match(inside))
    };
    let entries = WalkDir::new(&start).into_iter().filter_map(Result::ok);
    entries.filter(|entry| entry.file_type().is_file()).map(DirEntry::into_path).filter(is_match).collect()
}
