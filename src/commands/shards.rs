//! Joins the result files of a job matrix.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    path::{Path, PathBuf},
};

use globset::GlobBuilder;
use walkdir::WalkDir;

use crate::{
    core::{
        diff::code::Digest,
        failure::{Failure, Reason},
        gate::outcome::Outcome,
        globs,
        ids::StackId,
        limits,
        stack::{
            Stack,
            scope::{Scope, Shard},
        },
    },
    render::result::{self, Kind, ResultFile},
    repo::read_bounded,
};

#[derive(Debug, Default)]
pub struct Shards {
    pub kind: Option<Kind>,
    pub key_id: Option<Digest>,
    total: Option<usize>,
    present: BTreeSet<usize>,
    outcomes: BTreeMap<StackId, Outcome>,
    errors: Vec<String>,
}

impl Shards {
    /// Reads the files that match. A file that is no shard of this run is reported and passed over.
    pub fn read(workspace: &Path, patterns: &[String], scope: &Scope, head: &str) -> Self {
        let mut shards = Self::default();
        for file in patterns.iter().flat_map(|pattern| matching(workspace, pattern)).collect::<BTreeSet<_>>() {
            if let Err(why) = shards.add(&file, scope, head) {
                shards.errors.push(format!("`{}` {why}.", file.strip_prefix(workspace).unwrap_or(&file).display()));
            }
        }
        shards
    }

    fn add(&mut self, path: &Path, scope: &Scope, head: &str) -> Result<(), String> {
        let bytes = File::open(path)
            .map_err(Into::into)
            .and_then(|file| read_bounded(file, limits::DOCUMENT_BYTES))
            .map_err(|why| why.to_string())?;
        let file: ResultFile<'_> =
            serde_json::from_slice(&bytes).map_err(|_| "is not a result file. Narrow `shard-results`")?;
        let info = file.shard.ok_or("is not the result of a shard. Narrow `shard-results`")?;
        let shard: Shard = info.shard.parse().map_err(|()| "names no shard")?;
        if file.version != result::VERSION {
            return Err("was written by another version of Sluiceway. Use one version for all jobs".to_owned());
        }
        if info.scope != scope.name || info.head != head {
            return Err("is of another scope or another commit. Download only this run's results".to_owned());
        }
        if self.total.is_some()
            && (self.total, self.kind, self.key_id) != (Some(shard.total), Some(file.mode), info.key_id)
        {
            return Err("differs from the other shards in their number, the mode or the fingerprint key. Give all the same inputs".to_owned());
        }
        if self.present.contains(&shard.index) {
            return Err(format!("is a second result of shard {shard}. Give each job its own `shard`"));
        }
        let outcomes: Option<Vec<Outcome>> = file.stacks.into_iter().map(result::StackResult::into_preview).collect();
        self.outcomes.extend(
            outcomes
                .ok_or("has a hash that is not that of its changes")?
                .into_iter()
                .map(|outcome| (outcome.id.clone(), outcome)),
        );
        self.errors.extend(file.errors);
        self.present.insert(shard.index);
        (self.total, self.kind, self.key_id) = (Some(shard.total), Some(file.mode), info.key_id);
        Ok(())
    }

    /// An outcome for each expected stack, and the faults. A stack that no shard previewed has failed.
    pub fn join(mut self, expected: &[&Stack]) -> (Vec<Outcome>, Vec<String>) {
        match self.total {
            None => self.errors.push(
                "`shard-results` matches no shard's result. Download the shards' artifacts before this step."
                    .to_owned(),
            ),
            Some(total) => {
                let missing = (1..=total).filter(|index| !self.present.contains(index));
                self.errors
                    .extend(missing.map(|index| format!("Shard {index}/{total} gave no result. Run that job again.")));
            }
        }
        let outcomes = expected.iter().map(|stack| {
            let missing =
                || Outcome::previewed(&stack.id, Err(Failure::new(Reason::MissingShard, "Run the failed jobs again.")));
            self.outcomes.remove(&stack.id).unwrap_or_else(missing)
        });
        (outcomes.collect(), self.errors)
    }
}

fn matching(workspace: &Path, pattern: &str) -> Vec<PathBuf> {
    let full: PathBuf = workspace.join(pattern).components().collect();
    let literal = |part: &std::path::Component<'_>| !globs::is_glob(&part.as_os_str().to_string_lossy());
    let start: PathBuf =
        workspace.join(Path::new(pattern).components().take_while(literal).collect::<PathBuf>()).components().collect();
    let rest = full.strip_prefix(&start).ok().and_then(Path::to_str).unwrap_or_default();
    let Ok(glob) = GlobBuilder::new(rest).literal_separator(true).build().map(|glob| glob.compile_matcher()) else {
        return Vec::new();
    };
    let files = WalkDir::new(&start)
        .into_iter()
        .filter_map(Result::ok)
        .filter(|entry| entry.file_type().is_file())
        .map(walkdir::DirEntry::into_path);
    files
        .filter(|file| rest.is_empty() || file.strip_prefix(&start).is_ok_and(|inside| glob.is_match(inside)))
        .collect()
}
