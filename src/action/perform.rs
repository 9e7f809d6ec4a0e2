//! Sets up the project, the engine and GitHub, and calls the chosen command.

use std::collections::BTreeSet;

use tokio_util::sync::CancellationToken;

use super::{
    checkout,
    errors::BadWorkflow,
    inputs::{Inputs, Mode},
    job::Job,
    outputs::StepResult,
    scope,
    task::Work,
};
use crate::commands::{
    BranchRun, Run, RunResult,
    check::Check,
    deploy::{self, Request, Tools, utility::UtilityRun},
    drift,
    preview::Previewer,
    queue,
    review::{self, Change, OpenPull, PreviewKeeper, Subject},
    shards::Shards,
};
use crate::core::diff::{FingerprintMode, Refresh};
use crate::core::ids::CommitId;
use crate::core::stack::{Scope, Shard};
use crate::engine::Toolbox;
use crate::error::Error;
use crate::log::{Level, Log};
use crate::project::Project;
use crate::render::{
    Byline, Medium,
    result::{RunKind, ShardInfo},
    usage,
};

/// A step whose checkout has been read.
pub struct Step<'a> {
    job: &'a Job,
    inputs: &'a Inputs,
    project: Project,
    scope: Scope,
    log: &'a Log,
    stop: CancellationToken,
}

impl<'a> Step<'a> {
    pub fn open(job: &'a Job, inputs: &'a Inputs, log: &'a Log, stop: CancellationToken) -> Result<Self, Error> {
        let project = Project::load(checkout::open(job)?).map_err(Error::Config)?;
        let scope = scope::resolve(&inputs.scope, &project)?;
        let idle_globs = project.idle_globs_of_input(&inputs.scope.stacks);
        idle_globs.iter().for_each(|warning| log.annotate(Level::Warning, warning, None));
        Ok(Self { job, inputs, project, scope, log, stop })
    }

    /// `branch` is the one that the queue merges into.
    pub async fn merge_group(self, branch: &str) -> Result<StepResult, Error> {
        let Self { job, inputs, log, .. } = self;
        if !self.project.checks_merge_queue || branch != job.deploy_branch(inputs)? {
            return Ok(self.check(None).await);
        }
        let group = match queue::find_group(&job.client(inputs, self.stop.clone())?, branch, &job.commit).await {
            Ok(group) => group,
            Err(fault) => {
                return Ok(StepResult { result: RunResult::failed(fault), ..StepResult::empty(RunKind::Preview) });
            }
        };
        if let Some(fork) = group.first_fork() {
            let why = usage::fork_in_group(fork);
            log.annotate(Level::Notice, &why, None);
            return Ok(StepResult::not_previewed(&why));
        }
        self.work(Work::Queue(group)).await
    }

    /// Adds the files of the checkout, if the config needs them.
    fn add_files(&self, open: &mut OpenPull) {
        open.files = self.project.is_incremental.then(|| self.job.files()).flatten();
    }

    pub async fn work(self, mut work: Work) -> Result<StepResult, Error> {
        if let Work::Review(open) = &mut work {
            self.add_files(open);
        }
        let Self { job, inputs, project, scope, log, stop } = self;
        let (github, branch) = (job.client(inputs, stop.clone())?, job.deploy_branch(inputs)?);
        match checkout::config_left_out(job, &project.repo, &github).await {
            Ok(None) => {}
            Ok(Some(file)) => return Err(BadWorkflow::CheckoutLacksConfig(file).into()),
            Err(error) => {
                return Ok(StepResult { result: RunResult::failed(error.into()), ..StepResult::empty(work.kind()) });
            }
        }
        let head = if let Work::Review(open) = &work { open.pull.head.clone() } else { job.commit.clone() };
        let previewer = previewer(job, inputs, &head);
        let fingerprint_mode = fingerprint_mode(job, inputs);
        let (work, key_id) = match &previewer {
            Previewer::AllShards(shards) => (work.of_shards(shards), shards.key_id()),
            _ => (work, fingerprint_mode.key_id()),
        };
        if work.kind() != RunKind::Drift {
            scope::require_one(&scope, &project)?;
        }
        // A review warns of these itself, if its pull request edits the config.
        if !matches!(work, Work::Review(_)) {
            project.idle_globs().iter().for_each(|warning| log.annotate(Level::Warning, warning, None));
        }
        let run = Run {
            project: &project,
            scope: &scope,
            engine: &Toolbox::new(&project, job.tool_options(inputs), fingerprint_mode, log, stop),
            log,
            byline: &Byline { scope: inputs.scope.name.clone(), run_url: job.run_url.clone() },
            concurrency: inputs.concurrency,
            key_id,
            dry_run: inputs.dry_run,
            clock: &jiff::Timestamp::now,
        };
        let kind = work.kind();
        let branch_run = BranchRun { run: &run, github: &github, branch: &branch, commit: &job.commit };
        let tools = if inputs.mode == Mode::Triage { Tools::InLaterJob } else { Tools::InThisJob };
        let result = call(branch_run, job, work, previewer, tools).await;

        let (scope, provenances) = (inputs.scope.name.clone(), result.provenances.clone());
        Ok(StepResult {
            shard: inputs.shard.map(|shard| ShardInfo { shard: shard.to_string(), head, scope, key_id, provenances }),
            summary: result.markdown(&run, Some(&job.commit), Medium::Summary),
            result,
            ..StepResult::empty(kind)
        })
    }

    pub async fn check(self, pull: Option<OpenPull>) -> StepResult {
        let to_preview = self.stacks_to_preview(pull).await;
        let Self { project, scope, log, .. } = self;
        let check = Check::new(&project, &scope);
        let lines = check.lines();
        lines.iter().for_each(|line| log.say(line));
        check.warnings.iter().for_each(|warning| log.annotate(Level::Warning, warning, None));
        StepResult {
            listed: check.stacks.iter().map(|stack| (stack.stack_id.clone(), stack.tool.to_owned())).collect(),
            shards: Shard::enough_for(to_preview),
            summary: usage::one_line_summary(lines.last().map_or("", String::as_str)),
            ..StepResult::empty(RunKind::Check)
        }
    }

    /// A check needs no token and no permission. Without them, every stack counts.
    async fn stacks_to_preview(&self, pull: Option<OpenPull>) -> usize {
        let Self { job, inputs, project, scope, log, stop } = self;
        let all = project.catalog.within(scope).count();
        let (Some(mut open), Ok(github)) = (pull, &job.client(inputs, stop.clone())) else { return all };
        let Ok(change) = Change::of_pull(github, project, &open).await.inspect_err(|error| log.say(error)) else {
            return all;
        };
        let claims = project.catalog.claims(&change.changed(), scope);
        let claimed = Vec::from_iter(claims.keys().filter_map(|id| project.catalog.get(id)));
        let Ok(branch) = &job.deploy_branch(inputs) else { return claimed.len() };
        self.add_files(&mut open);
        let keeping = PreviewKeeper { project, scope, github, branch, engine: None, log, now: jiff::Timestamp::now() };
        let kept = keeping.choose(&open, &claimed).await;
        claimed.iter().filter(|stack| !kept.has(stack)).count()
    }
}

async fn call(branch_run: BranchRun<'_>, job: &Job, work: Work, previewer: Previewer, tools: Tools) -> RunResult {
    let (run, deploy_job, none_named) = (branch_run.run, &job.for_deploys(), &BTreeSet::new());
    match work {
        Work::PreviewAll => review::run(run, Subject::Branch(branch_run), none_named, previewer, Refresh::Off).await,
        Work::Review(open) => {
            review::run(run, Subject::Pull(branch_run, &open), none_named, previewer, Refresh::Off).await
        }
        Work::Queue(group) => queue::run(branch_run, deploy_job, &group, previewer).await,
        Work::Drift => drift::run(run, Some(branch_run), none_named, previewer).await,
        Work::Merge(push) => deploy::run(Request::Push(branch_run, deploy_job, &push), tools).await,
        Work::Commands(comment, commands) => {
            deploy::run(Request::Comment(branch_run, deploy_job, &comment, &commands), tools).await
        }
        Work::Recovery(comment, commands) => {
            deploy::run(Request::Recovery(branch_run, deploy_job, &comment, &commands), tools).await
        }
        Work::Override(comment, overrides) => {
            deploy::run(Request::Override(branch_run, deploy_job, &comment, &overrides), tools).await
        }
        Work::FreezeOrThaw(comment, command) => {
            deploy::run(Request::FreezeOrThaw(branch_run, deploy_job, &comment, &command), tools).await
        }
        Work::Resume => deploy::run(Request::Resume(branch_run, deploy_job), tools).await,
        Work::Dispatch(target) => {
            deploy::run(Request::Dispatch(branch_run, deploy_job, &job.actor, &target), tools).await
        }
        Work::Utility(comment, commands) => {
            UtilityRun { branch_run, job: deploy_job, comment: &comment }.run(&commands, tools).await
        }
        Work::Refuse(comment, why) => comment.refuse(branch_run, why).await,
    }
}

fn previewer(job: &Job, inputs: &Inputs, head: &CommitId) -> Previewer {
    if inputs.mode == Mode::Report {
        return Previewer::AllShards(Shards::read(&job.workspace, &inputs.shard_results, &inputs.scope, head));
    }
    inputs.shard.map_or(Previewer::ThisRun, Previewer::OneShard)
}

/// In a public repository, anybody could guess values from a fingerprint without a key.
fn fingerprint_mode(job: &Job, inputs: &Inputs) -> FingerprintMode {
    match &inputs.key {
        Some(key) => FingerprintMode::Keyed(key.clone()),
        None if job.event.private => FingerprintMode::Unkeyed,
        None => FingerprintMode::Off,
    }
}
