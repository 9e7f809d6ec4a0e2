//! What asks for a deploy.

use super::comment::CommandComment;
use crate::commands::{BranchRun, Run};
use crate::core::comment_commands::{DeployCommand, Direction, FreezeCommand, Overrides, RecoveryCommand, Target};
use crate::core::deploy::freezing;
use crate::core::diff::Refresh;
use crate::core::gate::Authority;
use crate::core::ids::{CommitId, JobId, StackId};
use crate::core::review::Pull;
use crate::core::stack::Stack;
use crate::github;

/// The ways to ask for a deploy. They all take the same path.
#[derive(Clone, Copy)]
pub enum Request<'a> {
    Push(BranchRun<'a>, &'a DeployJob, &'a Push),
    Comment(BranchRun<'a>, &'a DeployJob, &'a CommandComment, &'a [DeployCommand]),
    /// A comment that settles unsaved states. Their stacks then go through the gate.
    Recovery(BranchRun<'a>, &'a DeployJob, &'a CommandComment, &'a [RecoveryCommand]),
    Override(BranchRun<'a>, &'a DeployJob, &'a CommandComment, &'a Overrides),
    /// A comment that freezes or thaws stacks. What has waited for a thaw then goes through the gate.
    FreezeOrThaw(BranchRun<'a>, &'a DeployJob, &'a CommandComment, &'a FreezeCommand),
    /// The stacks whose holds have passed go through the gate.
    Resume(BranchRun<'a>, &'a DeployJob),
    /// With the person who started the workflow. GitHub lets only people with write access do that.
    Dispatch(BranchRun<'a>, &'a DeployJob, &'a str, &'a Target),
    /// It asks nothing of GitHub, and leaves nothing there.
    Terminal(&'a Run<'a>, &'a DeployCommand),
}

/// The workflow job that deploys.
#[derive(Debug, Clone)]
pub struct DeployJob {
    /// It is the same in every attempt.
    pub id: JobId,
    pub attempt: Attempt,
}

/// Whether somebody has run this job again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Attempt {
    First,
    Repeated,
}

/// What has reached the deploy branch, according to the event.
#[derive(Debug, Clone)]
pub enum Push {
    /// A new branch has no commit `before` it. `by` is the login of the person who pushed.
    Commits {
        before: Option<CommitId>,
        by: String,
    },
    Merged(Pull),
}

/// The job, and the push that started it, if any.
#[derive(Clone, Copy)]
pub struct Trigger<'a> {
    pub branch_run: BranchRun<'a>,
    pub job: &'a DeployJob,
    pub push: Option<&'a Push>,
}

impl<'a> Request<'a> {
    pub(super) fn run(self) -> &'a Run<'a> {
        match self {
            Self::Push(branch_run, ..)
            | Self::Comment(branch_run, ..)
            | Self::Recovery(branch_run, ..)
            | Self::Override(branch_run, ..)
            | Self::FreezeOrThaw(branch_run, ..)
            | Self::Resume(branch_run, _)
            | Self::Dispatch(branch_run, ..) => branch_run.run,
            Self::Terminal(run, _) => run,
        }
    }

    pub(super) fn trigger(self) -> Option<Trigger<'a>> {
        match self {
            Self::Push(branch_run, job, _)
            | Self::Comment(branch_run, job, ..)
            | Self::Recovery(branch_run, job, ..)
            | Self::Override(branch_run, job, ..)
            | Self::FreezeOrThaw(branch_run, job, ..)
            | Self::Resume(branch_run, job)
            | Self::Dispatch(branch_run, job, ..) => Some(Trigger { branch_run, job, push: self.push() }),
            Self::Terminal(..) => None,
        }
    }

    pub(super) fn push(self) -> Option<&'a Push> {
        if let Self::Push(_, _, push) = self { Some(push) } else { None }
    }

    pub(super) fn comment(self) -> Option<&'a CommandComment> {
        match self {
            Self::Comment(_, _, comment, _)
            | Self::Recovery(_, _, comment, _)
            | Self::Override(_, _, comment, _)
            | Self::FreezeOrThaw(_, _, comment, _) => Some(comment),
            Self::Push(..) | Self::Resume(..) | Self::Dispatch(..) | Self::Terminal(..) => None,
        }
    }

    pub(super) fn freeze_command(self) -> Option<&'a FreezeCommand> {
        if let Self::FreezeOrThaw(.., command) = self { Some(command) } else { None }
    }

    /// The login of the person who gave the commands. It is empty where there is none.
    pub(super) fn person(self) -> &'a str {
        if let Self::Dispatch(_, _, person, _) = self {
            person
        } else {
            self.comment().map_or("", |comment| &comment.by)
        }
    }

    pub(super) fn reason(self) -> &'a str {
        if let Self::Override(.., overrides) = self { &overrides.reason } else { "" }
    }

    /// What the person has typed for this scope to answer: the ids of stacks, or globs.
    pub(super) fn typed_names(self) -> Vec<&'a StackId> {
        let (run, globs) = (self.run(), self.freeze_command().into_iter().flat_map(|command| &command.globs));
        let is_ours = |glob: &&StackId| {
            let selected = freezing::selected_by(run.catalog(), glob);
            selected.is_empty() || selected.iter().any(|stack| run.scope.holds(&stack.id))
        };
        self.commands().into_iter().map(|(id, _)| id).chain(globs.filter(is_ours)).collect()
    }

    /// The stacks of all scopes that a thaw names.
    pub(super) fn to_thaw(self) -> Vec<&'a Stack> {
        let globs =
            self.freeze_command().filter(|it| it.direction == Direction::Thaw).into_iter().flat_map(|it| &it.globs);
        globs.flat_map(|glob| freezing::selected_by(self.run().catalog(), glob)).collect()
    }

    /// The stacks that the person named, except those that another scope deploys.
    pub(super) fn commands(self) -> Vec<(&'a StackId, Authority)> {
        self.all_commands().into_iter().filter(|(id, _)| !self.run().is_of_other_scope(id)).collect()
    }

    pub(super) fn named_stacks(self) -> Vec<&'a Stack> {
        let commanded = self.commands().into_iter().filter_map(|(id, _)| self.run().catalog().find(id));
        commanded.chain(self.to_thaw().into_iter().filter(|stack| self.run().scope.holds(&stack.id))).collect()
    }

    /// The named stacks of other scopes that ours may be waiting for.
    pub(super) fn awaited_elsewhere(self) -> Vec<&'a StackId> {
        let (run, graph) = (self.run(), &self.run().catalog().graph);
        let is_retired = |id: &StackId| run.catalog().get(id).is_some_and(|stack| stack.settings.destroy);
        let is_awaited = |id: &&StackId| {
            let mut waiting = graph
                .followers([*id])
                .into_iter()
                .chain(graph.dependencies(id).into_iter().filter(|it| is_retired(it)));
            !run.scope.holds(id) && waiting.any(|other| run.scope.holds(other))
        };
        let named = self.all_commands().into_iter().filter_map(|(id, _)| Some(&run.catalog().find(id)?.id));
        named.chain(self.to_thaw().into_iter().map(|stack| &stack.id)).filter(is_awaited).collect()
    }

    fn all_commands(self) -> Vec<(&'a StackId, Authority)> {
        let with_verb =
            |it: &'a DeployCommand| (&it.target().stack_id, Authority::Command(it.target().hash, it.refresh()));
        match self {
            Self::Push(..) | Self::FreezeOrThaw(..) | Self::Resume(..) => Vec::new(),
            Self::Override(.., overrides) => {
                overrides.targets.iter().map(|it| (&it.stack_id, Authority::Override(it.hash, Refresh::Off))).collect()
            }
            Self::Comment(.., commands) => commands.iter().map(with_verb).collect(),
            Self::Recovery(.., commands) => {
                commands.iter().map(|it| (&it.stack_id, Authority::Recovery(it.recovery))).collect()
            }
            Self::Dispatch(.., target) => vec![(&target.stack_id, Authority::Dispatch(target.hash))],
            Self::Terminal(_, command) => vec![with_verb(command)],
        }
    }
}

impl<'a> Trigger<'a> {
    /// The merged pull request that the event names.
    pub fn known_pull(self) -> Option<&'a Pull> {
        if let Some(Push::Merged(pull)) = self.push { Some(pull) } else { None }
    }

    /// The commit at which the branch was before the push. Without a push, that is the run's own commit.
    pub async fn commit_before(self) -> github::Result<Option<CommitId>> {
        match self.push {
            Some(Push::Commits { before, .. }) => Ok(before.clone()),
            Some(Push::Merged(_)) => self.branch_run.github.first_parent(self.branch_run.commit).await,
            None => Ok(Some(self.branch_run.commit.clone())),
        }
    }
}
