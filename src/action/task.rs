//! What an event and a mode come to.

use super::{
    event::{Posted, PullEvent, PushEvent, Trigger},
    inputs::{Inputs, Mode},
    job::Job,
};
use crate::{
    commands::{
        deploy::{
            Push,
            confirm::{Confirmation, Origin},
            questions::Inquiry,
        },
        review::OpenPull,
        shards::Shards,
    },
    core::{
        board,
        diff::preview::Refresh,
        gate::{
            command::{self, BadCommand, Command},
            question,
        },
        review::drift_issue,
    },
    render::{
        result::RunKind,
        usage::{Idle, WrongCall},
    },
};

pub enum Task {
    Nothing(Idle),
    Fork,
    /// With the open pull request that it is for.
    Check(Option<Box<OpenPull>>),
    Work(Work),
}

/// A task that needs the tools or GitHub.
pub enum Work {
    Review(Box<OpenPull>),
    PreviewAll,
    Drift,
    Merge(Push),
    Confirm(Confirmation),
    Refuse(Origin, BadCommand),
    Answer(Inquiry),
}

impl Work {
    pub fn kind(&self) -> RunKind {
        match self {
            Self::Review(_) | Self::PreviewAll => RunKind::Preview,
            Self::Drift => RunKind::Drift,
            Self::Merge(_) | Self::Confirm(_) | Self::Refuse(..) | Self::Answer(_) => RunKind::Deploy,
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
    pub fn choose(job: &Job, inputs: &Inputs) -> Result<Self, WrongCall> {
        let task = for_event(job, inputs)?;
        let deploys = matches!(&task, Self::Work(work) if work.kind() == RunKind::Deploy);
        if inputs.shard.is_some() && (deploys || inputs.mode == Mode::Report) {
            return Err(WrongCall::ShardedDeploy);
        }
        let is_dispatched_deploy = deploys && matches!(job.event.trigger, Trigger::Dispatch);
        if inputs.confirmed.is_some() && !is_dispatched_deploy {
            return Err(WrongCall::CodeWithoutDispatch);
        }
        Ok(task)
    }
}

fn for_event(job: &Job, inputs: &Inputs) -> Result<Task, WrongCall> {
    use Mode::{Auto, Check, Deploy, Drift, Preview, Report};
    match (&job.event.trigger, inputs.mode) {
        (Trigger::Other(name), _) if name == "pull_request_target" => Err(WrongCall::PullRequestTarget),
        (Trigger::PullRequest(event), Check) if event.pull.open => Ok(Task::Check(Some(open_pull(job, event)))),
        (_, Check) | (Trigger::MergeGroup, _) => Ok(Task::Check(None)),
        (Trigger::Other(name), _) => Err(WrongCall::OtherEvent(name.clone())),
        (Trigger::PullRequest(event), mode) if event.pull.open => for_open_pull(job, event, mode),
        (Trigger::PullRequest(event), Auto | Deploy) => for_closed_pull(job, inputs, event),
        (Trigger::PullRequest(_), _) => Ok(Task::Nothing(Idle::PullClosed)),
        (Trigger::NewComment(posted), Auto | Deploy) => Ok(for_comment(posted)),
        (Trigger::NewComment(_) | Trigger::ChangedComment, _) => Ok(Task::Nothing(Idle::NoNewComment)),
        (Trigger::Push(push), Auto | Deploy) => for_push(job, inputs, push),
        (Trigger::Dispatch, Auto | Deploy) => for_dispatch(job, inputs),
        (Trigger::Schedule, Deploy) => Err(WrongCall::DeployOnSchedule),
        (Trigger::Schedule, Auto | Report) | (_, Drift) => Ok(Task::Work(Work::Drift)),
        (_, Preview | Report) => Ok(Task::Work(Work::PreviewAll)),
    }
}

fn for_open_pull(job: &Job, event: &PullEvent, mode: Mode) -> Result<Task, WrongCall> {
    match mode {
        Mode::Deploy => Err(WrongCall::DeployOfOpenPull),
        Mode::Drift => Err(WrongCall::DriftOfPull),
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
        by_dependabot: job.is_dependabots(),
    })
}

fn for_closed_pull(job: &Job, inputs: &Inputs, event: &PullEvent) -> Result<Task, WrongCall> {
    let (pull, branch) = (&event.pull, job.deploy_branch(inputs)?);
    if pull.merged_at.is_none() || pull.target != branch {
        return Ok(Task::Nothing(Idle::NotMerged(branch)));
    }
    if pull.merge_commit.as_ref() != Some(&job.commit) {
        return Err(WrongCall::CheckoutNotMerged);
    }
    Ok(Task::Work(Work::Merge(Push::Merged(pull.clone()))))
}

fn for_push(job: &Job, inputs: &Inputs, push: &PushEvent) -> Result<Task, WrongCall> {
    let branch = job.deploy_branch(inputs)?;
    if push.deleted || push.reference.strip_prefix("refs/heads/") != Some(&branch) {
        return Ok(Task::Nothing(Idle::OtherPush(branch)));
    }
    if job.commit != job.event_commit {
        return Err(WrongCall::CheckoutNotPushed { checkout: job.commit.clone(), pushed: job.event_commit.clone() });
    }
    Ok(Task::Work(Work::Merge(Push::Commits { before: push.before.clone() })))
}

fn for_dispatch(job: &Job, inputs: &Inputs) -> Result<Task, WrongCall> {
    match &inputs.confirmed {
        Some((stack_id, code)) => Ok(Task::Work(Work::Confirm(Confirmation {
            commands: vec![Command::deploying(stack_id, *code, Refresh::Off)],
            by: job.actor.clone(),
            origin: Origin::Dispatch,
        }))),
        None if inputs.mode == Mode::Deploy => Err(WrongCall::DispatchWithoutCode),
        None => Ok(Task::Work(Work::PreviewAll)),
    }
}

fn for_comment(posted: &Posted) -> Task {
    let on_drift_issue = drift_issue::is_one(&posted.issue_body) || board::is_one(&posted.issue_body);
    let origin = Origin::Comment { thread: posted.thread, id: posted.id, on_drift_issue };
    match command::parse(&posted.body) {
        Ok(commands) if commands.is_empty() => match question::parse(&posted.body) {
            questions if questions.is_empty() => Task::Nothing(Idle::NoCommand),
            questions => Task::Work(Work::Answer(Inquiry { questions, by: posted.by.clone(), origin })),
        },
        Ok(commands) => Task::Work(Work::Confirm(Confirmation { commands, by: posted.by.clone(), origin })),
        Err(why) => Task::Work(Work::Refuse(origin, why)),
    }
}
