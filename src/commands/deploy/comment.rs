//! A comment that holds commands: who may post one and where, and how we answer it.

use crate::commands::{BranchRun, RunResult, fault::RunFault};
use crate::core::comment_commands::BadCommand;
use crate::core::deploy::Refusal;
use crate::core::ids::PullNumber;
use crate::github::{self, Thread};
use crate::render::{Medium, report};

#[derive(Debug, Clone)]
pub struct CommandComment {
    pub thread: Thread,
    pub id: u64,
    pub by: String,
    /// It is on the drift issue or on the dashboard.
    pub on_our_issue: bool,
}

impl CommandComment {
    pub(super) fn pull(&self) -> Option<PullNumber> {
        if let Thread::Pull(number) = self.thread { Some(number) } else { None }
    }

    /// Why the comment's author may not change stacks, or may not do so from here.
    /// Freezing and thawing confirm no diff, so they work `anywhere`.
    pub(super) async fn objection(&self, branch_run: BranchRun<'_>, anywhere: bool) -> github::Result<Option<Refusal>> {
        if !branch_run.github.can_write(&self.by).await? {
            return Ok(Some(Refusal::NoWriteAccess));
        }
        let pull = match self.thread {
            _ if anywhere => return Ok(None),
            Thread::Issue(_) => return Ok((!self.on_our_issue).then_some(Refusal::OtherIssue)),
            Thread::Pull(number) => branch_run.github.pull(number).await?,
        };
        if pull.merged_at.is_none() {
            return Ok(Some(Refusal::NotMerged));
        }
        let is_on_branch = match &pull.merge_commit {
            _ if pull.target == branch_run.branch => true,
            Some(merge_commit) => branch_run.compare_since(merge_commit).await?.descends,
            None => false,
        };
        Ok((!is_on_branch).then(|| Refusal::OtherBranch(branch_run.branch.to_owned())))
    }

    /// Each comment gets an answer of its own, which a second attempt of the job edits. Gives the answer's URL.
    pub(super) async fn answer(
        &self,
        branch_run: BranchRun<'_>,
        render: impl FnOnce(Medium) -> String,
    ) -> Result<Option<String>, RunFault> {
        self.write_answer(branch_run, ("", ""), render).await
    }

    /// A re-run that is refused must not replace the answer of the first attempt, which may have deployed.
    pub(super) async fn answer_refused_rerun(
        &self,
        branch_run: BranchRun<'_>,
        render: impl FnOnce(Medium) -> String,
    ) -> Result<Option<String>, RunFault> {
        self.write_answer(branch_run, (" again", report::REFUSED_RERUN), render).await
    }

    async fn write_answer(
        &self,
        branch_run: BranchRun<'_>,
        (suffix, lead): (&str, &str),
        render: impl FnOnce(Medium) -> String,
    ) -> Result<Option<String>, RunFault> {
        let marker = format!("{}{}{suffix} -->", branch_run.run.scope.marker("answer"), self.id);
        let body = format!("{marker}\n{lead}{}", render(Medium::Comment(marker.len() + lead.len())));
        Ok(Some(github::upsert_comment(branch_run.github, self.thread, &marker, &body).await?))
    }

    /// Answers a comment whose commands cannot be read.
    pub async fn refuse(&self, branch_run: BranchRun<'_>, why: BadCommand) -> RunResult {
        let text = report::refusal(&why.to_string(), branch_run.run.byline);
        let mut result = RunResult::failed(RunFault::Command(why));
        result.note_write(self.answer(branch_run, |_| text).await);
        result
    }
}
