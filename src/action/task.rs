//! What an event and a mode come to.

use super::{
    event::{Kind, Posted, Proposal},
    inputs::{Inputs, Mode},
    job::Job,
};
use crate::{
    commands::{
        deploy::{
            Push,
            confirm::{Confirmation, Origin},
        },
        drift,
    },
    core::{
        gate::command::{self, BadCommand, Command, Verb},
        text::short_commit,
    },
    error::Error,
    render::result,
};

pub enum Task {
    /// With the line that says why.
    Nothing(String, result::Kind),
    Fork,
    Check,
    Work(Work),
}

pub enum Work {
    Review(Box<Proposal>),
    PreviewAll,
    Drift,
    Merge(Push),
    Confirm(Confirmation),
    Refuse(Origin, BadCommand),
}

fn refuse<T>(text: impl Into<String>) -> Result<T, Error> {
    Err(Error::Usage(text.into()))
}

fn nothing(why: impl Into<String>) -> Task {
    Task::Nothing(format!("Nothing to do: {}.", why.into()), result::Kind::Deploy)
}

impl Task {
    pub fn choose(job: &Job, inputs: &Inputs) -> Result<Self, Error> {
        let task = Self::for_event(job, inputs)?;
        let deploys = matches!(task, Self::Work(Work::Merge(_) | Work::Confirm(_) | Work::Refuse(..)));
        if inputs.shard.is_some() && (deploys || inputs.mode == Mode::Report) {
            return refuse(
                "The `shard` input shares out previews and drift checks only. Spread deploys with `stacks` and `scope`.",
            );
        }
        if inputs.confirmed.is_some() && !(deploys && matches!(job.event.kind, Kind::Dispatch)) {
            return refuse(
                "The `stack` and `hash` inputs confirm a deploy, which takes `workflow_dispatch` and `mode: auto` or `deploy`.",
            );
        }
        Ok(task)
    }

    fn for_event(job: &Job, inputs: &Inputs) -> Result<Self, Error> {
        use Mode::{Auto, Check, Deploy, Drift, Preview, Report};
        let work = match (&job.event.kind, inputs.mode) {
            (Kind::Other(name), _) if name == "pull_request_target" => {
                return refuse(
                    "`pull_request_target` is refused: it would run a pull request's code with this repository's secrets. Use `pull_request`.",
                );
            }
            (_, Check) | (Kind::MergeGroup, _) => return Ok(Self::Check),
            (Kind::Other(name), _) => {
                return refuse(format!(
                    "The `{name}` event is refused. Use `pull_request`, `push`, `issue_comment`, `workflow_dispatch`, `merge_group` or `schedule`."
                ));
            }
            (Kind::PullRequest(proposal), mode) if proposal.pull.open => match mode {
                Deploy => {
                    return refuse("`mode: deploy` never deploys from an open pull request. Run this step on `push`.");
                }
                Drift => {
                    return refuse(
                        "`mode: drift` checks the deploy branch, not a pull request. Run this step on `schedule`.",
                    );
                }
                _ if proposal.pull.from_fork => return Ok(Self::Fork),
                _ => Work::Review(proposal.clone()),
            },
            (Kind::PullRequest(proposal), Auto | Deploy) => return Self::for_closed(job, inputs, proposal),
            (Kind::PullRequest(_), _) => {
                return Ok(Self::Nothing(
                    "Nothing to do: the pull request is closed.".to_owned(),
                    result::Kind::Preview,
                ));
            }
            (Kind::Comment(Some(posted)), Auto | Deploy) => return Ok(Self::for_comment(posted)),
            (Kind::Comment(_), _) => {
                return Ok(nothing("only a new comment is a command, and only in `mode: auto` or `deploy`"));
            }
            (Kind::Push { reference, before, forced, deleted }, Auto | Deploy) => {
                let branch = job.deploy_branch(inputs)?;
                if *deleted || reference.strip_prefix("refs/heads/") != Some(&branch) {
                    return Ok(nothing(format!("this push adds no commit to the deploy branch, `{branch}`")));
                }
                if job.commit != job.event_commit {
                    let (here, pushed) = (short_commit(&job.commit), short_commit(&job.event_commit));
                    return refuse(format!(
                        "The checkout is at {here}, but {pushed} was pushed. Remove `ref` from the checkout step."
                    ));
                }
                Work::Merge(Push::Commits { before: before.clone(), forced: *forced })
            }
            (Kind::Dispatch, mode @ (Auto | Deploy)) => match inputs.confirmed.clone() {
                Some((stack_id, code)) => Work::Confirm(Confirmation {
                    commands: vec![Command { verb: Verb::Deploy, code, stack_id }],
                    by: job.actor.clone(),
                    origin: Origin::Dispatch,
                }),
                None if mode == Deploy => {
                    return refuse("`mode: deploy` on `workflow_dispatch` needs the `stack` and `hash` inputs.");
                }
                None => Work::PreviewAll,
            },
            (Kind::Schedule, Deploy) => {
                return refuse("`mode: deploy` never deploys on a schedule. Use `mode: drift`.");
            }
            (Kind::Schedule, Auto | Report) | (_, Drift) => Work::Drift,
            (_, Preview | Report) => Work::PreviewAll,
        };
        Ok(Self::Work(work))
    }

    fn for_closed(job: &Job, inputs: &Inputs, proposal: &Proposal) -> Result<Self, Error> {
        let (pull, branch) = (&proposal.pull, job.deploy_branch(inputs)?);
        if pull.merged_at.is_none() || pull.target != branch {
            return Ok(nothing(format!("the pull request was not merged into the deploy branch, `{branch}`")));
        }
        if pull.merge_commit.as_ref() != Some(&job.commit) {
            return refuse(
                "The checkout is not the commit that this pull request's merge made. Deploy on `push` instead.",
            );
        }
        Ok(Self::Work(Work::Merge(Push::Merged(pull.clone()))))
    }

    fn for_comment(posted: &Posted) -> Self {
        let origin = Origin::Comment {
            thread: posted.thread,
            id: posted.id,
            on_drift_issue: drift::is_issue(&posted.issue_body),
        };
        match command::parse(&posted.body) {
            Ok(commands) if commands.is_empty() => {
                nothing("the comment holds no command. A quoted or fenced line is none")
            }
            Ok(commands) => Self::Work(Work::Confirm(Confirmation { commands, by: posted.by.clone(), origin })),
            Err(why) => Self::Work(Work::Refuse(origin, why)),
        }
    }
}
