//! Chooses what a step does, from its event and its `mode`.

use super::{
    errors::BadWorkflow,
    event::{EventKind, Posted, PullEvent, PushEvent},
    inputs::{Inputs, Mode},
    job::Job,
};
use crate::commands::{
    deploy::{Push, comment::CommandComment},
    review::OpenPull,
    shards::Shards,
};
use crate::core::comment_commands::{
    BadCommand, DeployCommand, FreezeCommand, Overrides, ReasonedCommand, RecoveryCommand, Target, UtilityCommand,
    deploy, recovery, utility, with_reason,
};
use crate::core::dashboard;
use crate::core::review::{MergeGroup, drift_issue};
use crate::render::{result::RunKind, usage::Idle};

pub enum Task {
    Nothing(Idle),
    Fork,
    /// With the open pull request that it is for.
    Check(Option<Box<OpenPull>>),
    /// The config decides whether this is a check, or work. It has the branch that the queue merges into.
    MergeGroup(String),
    Work(Work),
}

/// A task that needs the tools or GitHub.
pub enum Work {
    Review(Box<OpenPull>),
    Queue(MergeGroup),
    PreviewAll,
    Drift,
    Merge(Push),
    Commands(CommandComment, Vec<DeployCommand>),
    Recovery(CommandComment, Vec<RecoveryCommand>),
    Override(CommandComment, Overrides),
    FreezeOrThaw(CommandComment, FreezeCommand),
    Resume,
    Dispatch(Target),
    Utility(CommandComment, Vec<UtilityCommand>),
    Refuse(CommandComment, BadCommand),
}

impl Work {
    pub fn kind(&self) -> RunKind {
        match self {
            Self::Review(_) | Self::Queue(_) | Self::PreviewAll => RunKind::Preview,
            Self::Drift => RunKind::Drift,
            Self::Merge(_)
            | Self::Commands(..)
            | Self::Recovery(..)
            | Self::Override(..)
            | Self::FreezeOrThaw(..)
            | Self::Resume
            | Self::Dispatch(_)
            | Self::Utility(..)
            | Self::Refuse(..) => RunKind::Deploy,
        }
    }

    /// In `mode: report` the event cannot tell a preview of all stacks from a drift check, but the shards can.
    pub fn of_shards(self, shards: &Shards) -> Self {
        match (self, shards.kind()) {
            (Self::PreviewAll, Some(RunKind::Drift)) => Self::Drift,
            (Self::Drift, Some(RunKind::Preview)) => Self::PreviewAll,
            (work, _) => work,
        }
    }
}

impl Task {
    pub fn choose(job: &Job, inputs: &Inputs) -> Result<Self, BadWorkflow> {
        let task = for_event(job, inputs)?;
        let deploys = matches!(&task, Self::Work(work) if work.kind() == RunKind::Deploy);
        if inputs.shard.is_some() && (deploys || inputs.mode == Mode::Report) {
            return Err(BadWorkflow::ShardedDeploy);
        }
        if inputs.confirmed.is_some() && !matches!(task, Self::Work(Work::Dispatch(_))) {
            return Err(BadWorkflow::HashWithoutDispatch);
        }
        Ok(task)
    }
}

fn for_event(job: &Job, inputs: &Inputs) -> Result<Task, BadWorkflow> {
    use Mode::{Auto, Check, Deploy, Drift, Preview, Report, Resume, Triage};
    match (&job.event.kind, inputs.mode) {
        (EventKind::Other(name), _) if name == "pull_request_target" => Err(BadWorkflow::PullRequestTarget),
        (EventKind::PullRequest(event), Check) if event.pull.open => Ok(Task::Check(Some(open_pull(job, event)))),
        (EventKind::MergeGroup(Some(branch)), Auto | Preview | Report) => Ok(Task::MergeGroup(branch.clone())),
        (EventKind::MergeGroup(_), Triage) => Err(BadWorkflow::TriageOfPull),
        (_, Check) | (EventKind::MergeGroup(_), _) => Ok(Task::Check(None)),
        (EventKind::Other(name), _) => Err(BadWorkflow::OtherEvent(name.clone())),
        (EventKind::Schedule | EventKind::Dispatch, Resume) => Ok(Task::Work(Work::Resume)),
        (EventKind::Schedule | EventKind::Dispatch, Triage) if inputs.confirmed.is_none() => {
            Ok(Task::Work(Work::Resume))
        }
        (_, Resume) => Err(BadWorkflow::ResumeOnOtherEvent),
        (EventKind::PullRequest(event), mode) if event.pull.open => for_open_pull(job, event, mode),
        (EventKind::PullRequest(event), Auto | Deploy | Triage) if event.is_closing => {
            for_closed_pull(job, inputs, event)
        }
        (EventKind::PullRequest(_), _) => Ok(Task::Nothing(Idle::PullClosed)),
        (EventKind::NewComment(posted), Auto | Deploy | Triage) => Ok(for_comment(posted)),
        (EventKind::NewComment(_) | EventKind::ChangedComment, _) => Ok(Task::Nothing(Idle::NoNewComment)),
        (EventKind::Push(push), Auto | Deploy | Triage) => for_push(job, inputs, push),
        (EventKind::Dispatch, Auto | Deploy | Triage) => for_dispatch(inputs),
        (EventKind::Schedule, Deploy | Triage) => Err(BadWorkflow::DeployOnSchedule),
        (EventKind::Schedule, Auto | Report) | (_, Drift) => Ok(Task::Work(Work::Drift)),
        (_, Preview | Report) => Ok(Task::Work(Work::PreviewAll)),
    }
}

fn for_open_pull(job: &Job, event: &PullEvent, mode: Mode) -> Result<Task, BadWorkflow> {
    match mode {
        Mode::Deploy => Err(BadWorkflow::DeployOfOpenPull),
        Mode::Triage => Err(BadWorkflow::TriageOfPull),
        Mode::Drift => Err(BadWorkflow::DriftOfPull),
        _ if event.pull.from_fork => Ok(Task::Fork),
        _ => Ok(Task::Work(Work::Review(open_pull(job, event)))),
    }
}

fn open_pull(job: &Job, event: &PullEvent) -> Box<OpenPull> {
    Box::new(OpenPull {
        pull: event.pull.clone(),
        base_commit: event.base_commit.clone(),
        changed_files: event.changed_files,
        in_public_repository: !job.event.private,
        by_dependabot: job.is_started_by_dependabot(),
        attempt: job.attempt,
        files: None,
    })
}

fn for_closed_pull(job: &Job, inputs: &Inputs, event: &PullEvent) -> Result<Task, BadWorkflow> {
    let (pull, branch) = (&event.pull, job.deploy_branch(inputs)?);
    if pull.merged_at.is_none() || pull.target != branch {
        return Ok(Task::Nothing(Idle::NotMerged(branch)));
    }
    if pull.merge_commit.as_ref() != Some(&job.commit) {
        return Err(BadWorkflow::CheckoutNotMerged);
    }
    Ok(Task::Work(Work::Merge(Push::Merged(pull.clone()))))
}

fn for_push(job: &Job, inputs: &Inputs, push: &PushEvent) -> Result<Task, BadWorkflow> {
    let branch = job.deploy_branch(inputs)?;
    if push.deleted || push.reference.strip_prefix("refs/heads/") != Some(&branch) {
        return Ok(Task::Nothing(Idle::OtherPush(branch)));
    }
    if job.commit != job.event_commit {
        return Err(BadWorkflow::CheckoutNotPushed { checkout: job.commit.clone(), pushed: job.event_commit.clone() });
    }
    Ok(Task::Work(Work::Merge(Push::Commits { before: push.before.clone(), by: job.actor.clone() })))
}

fn for_dispatch(inputs: &Inputs) -> Result<Task, BadWorkflow> {
    match &inputs.confirmed {
        Some((stack_id, hash)) => Ok(Task::Work(Work::Dispatch(Target { hash: *hash, stack_id: stack_id.clone() }))),
        None if inputs.mode == Mode::Deploy => Err(BadWorkflow::DispatchWithoutHash),
        None => Ok(Task::Work(Work::PreviewAll)),
    }
}

fn for_comment(posted: &Posted) -> Task {
    let on_our_issue = drift_issue::is_one(&posted.issue_body) || dashboard::is_one(&posted.issue_body);
    let comment = CommandComment { thread: posted.thread, id: posted.id, by: posted.by.clone(), on_our_issue };
    match work_in(&posted.body, comment.clone()) {
        Ok(Some(work)) => Task::Work(work),
        Ok(None) => Task::Nothing(Idle::NoCommand),
        Err(why) => Task::Work(Work::Refuse(comment, why)),
    }
}

fn work_in(body: &str, comment: CommandComment) -> Result<Option<Work>, BadCommand> {
    match with_reason::parse(body)? {
        Some(ReasonedCommand::FreezeOrThaw(command)) => return Ok(Some(Work::FreezeOrThaw(comment, command))),
        Some(ReasonedCommand::Override(overrides)) => return Ok(Some(Work::Override(comment, overrides))),
        None => {}
    }
    let commands = recovery::parse(body)?;
    if !commands.is_empty() {
        return Ok(Some(Work::Recovery(comment, commands)));
    }
    let commands = deploy::parse(body)?;
    if !commands.is_empty() {
        return Ok(Some(Work::Commands(comment, commands)));
    }
    let commands = utility::parse(body)?;
    Ok((!commands.is_empty()).then_some(Work::Utility(comment, commands)))
}
