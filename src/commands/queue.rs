//! The check of a merge group: previews what its pull request claims, and asks the gate. It stores nothing in the ledger.

use futures::{StreamExt, stream};

use super::{
    BranchRun, Layout, Run, RunResult,
    deploy::{AsIfMerged, DeployJob},
    fault::RunFault,
    preview::{Previewer, Wanted},
    run::CATCH_UP,
};
use crate::core::diff::Refresh;
use crate::core::gate::{
    Cause, Facts,
    queue::{self, Verdict, Warning},
};
use crate::core::ids::{CommitId, JobId, PullNumber, StackId};
use crate::core::ledger::UndeployedChange;
use crate::core::markup::Markup;
use crate::core::outcome::{Outcome, StackResult};
use crate::core::review::{self, MergeGroup};
use crate::core::stack::Stack;
use crate::github::{GitHub, Thread};
use crate::log::Level;
use crate::render::{
    Medium,
    queue::{LEDGER_UNREAD, QueueCheck, Warnings},
};

const KIND: &str = "queue";

pub async fn find_group(github: &dyn GitHub, branch: &str, commit: &CommitId) -> Result<MergeGroup, RunFault> {
    if let Some(group) = MergeGroup::of(commit, &github.merge_queue(branch).await?) {
        return Ok(group);
    }
    // Just after a group has been built, GitHub may still list its entry without the commit.
    tokio::time::sleep(CATCH_UP).await;
    MergeGroup::of(commit, &github.merge_queue(branch).await?).ok_or(RunFault::NotInQueue)
}

pub async fn run(branch_run: BranchRun<'_>, job: &DeployJob, group: &MergeGroup, previewer: Previewer) -> RunResult {
    let run = branch_run.run;
    let merged = match AsIfMerged::read(branch_run, job, group).await {
        Ok(merged) => merged,
        Err(error) => return RunResult::failed(error.into()),
    };
    let is_one_shard = previewer.is_one_shard();
    let mut result = preview(run, &merged, group.own, previewer).await;
    if is_one_shard {
        return result;
    }

    let judge_all = async |merged: &AsIfMerged| -> Vec<Verdict> {
        stream::iter(&result.outcomes).then(|outcome| judge(branch_run, merged, group.own, outcome)).collect().await
    };
    let mut verdicts = judge_all(&merged).await;
    // An earlier merge may have begun to deploy while we previewed, and we may have seen a part of that.
    let may_have_raced = |it: &Verdict| matches!(it, Verdict::Fails(Cause::Moved(moved)) if !moved.others.is_empty());
    if verdicts.iter().any(may_have_raced)
        && let Ok(now) = AsIfMerged::read(branch_run, job, group).await
    {
        let both = verdicts.into_iter().zip(judge_all(&now).await);
        verdicts = both.map(|(first, second)| if may_have_raced(&first) { second } else { first }).collect();
    }

    let mut warnings = Warnings::new();
    for (outcome, verdict) in result.outcomes.iter_mut().zip(verdicts) {
        let Some(preview) = outcome.preview().cloned() else { continue };
        match verdict {
            Verdict::Passes => {}
            Verdict::Fails(cause) => outcome.result = StackResult::Stopped(preview, cause),
            Verdict::PassesWithWarning(warning) => {
                run.log.annotate(Level::Warning, Markup::Plain.queue_warning(&outcome.id, &warning, &preview), None);
                warnings.insert(outcome.id.clone(), warning);
            }
        }
    }
    if merged.lacks_earlier_merges && !result.outcomes.is_empty() {
        run.log.annotate(Level::Warning, LEDGER_UNREAD, None);
    }
    let written = tell(branch_run, group, &result.queue_check(run, &warnings)).await;
    result.note_write(written);
    RunResult { layout: Layout::Queue(warnings), ..result }
}

/// A dependency with other undeployed changes will deploy first, so its dependents get the outputs that it plans.
async fn preview(run: &Run<'_>, merged: &AsIfMerged, pull: PullNumber, previewer: Previewer) -> RunResult {
    let changes = |stack: &Stack| merged.ledger.history(&stack.id).undeployed_at(merged.position);
    let (stacks, others): (Vec<&Stack>, Vec<_>) =
        run.stacks().partition(|stack| changes(stack).iter().any(|change| change.number() == Some(pull)));
    let followers = run.chain().followers(&stacks);
    let dependencies = run.catalog().graph.dependencies_of_all(stacks.iter().chain(&followers).map(|stack| &stack.id));
    let will_deploy_first =
        |stack: &&Stack| dependencies.contains(&stack.id) && changes(stack).iter().any(UndeployedChange::affects_stack);
    let upstream: Vec<&Stack> = others.into_iter().filter(will_deploy_first).collect();
    let wanted = Wanted {
        stacks: &stacks,
        followers: Some(&followers),
        upstream: &upstream,
        kept: &Default::default(),
        refresh: Refresh::Off,
        changing_elsewhere: &merged.changing_elsewhere,
    };
    previewer.previews(run, wanted).await
}

async fn judge(branch_run: BranchRun<'_>, merged: &AsIfMerged, pull: PullNumber, outcome: &Outcome) -> Verdict {
    let run = branch_run.run;
    let (Some(stack), Some(preview)) = (run.catalog().get(&outcome.id), outcome.preview()) else {
        return Verdict::Passes;
    };
    let changes = merged.ledger.history(&stack.id).undeployed_at(merged.position);
    let facts = Facts::gather(
        stack,
        (run.catalog(), run.scope),
        &changes,
        (&merged.ledger, merged.position),
        &JobId::new(KIND),
    );
    let facts = branch_run.with_standing_approvals(facts.clone()).await.unwrap_or(facts);
    // This job may lack the token for teams. It then lets every approval count, and leaves the rest to the merge.
    let facts = Some(branch_run.with_approvers_only(facts.clone()).await)
        .filter(|it| it.unread_team.is_none())
        .unwrap_or(facts);
    let verdict = queue::judge(&Facts { key_id: run.key_id, ..facts }, preview, pull);
    match (&verdict, left_undeployed_dependency(run, merged, pull, stack)) {
        (Verdict::Fails(Cause::Moved(_)), Some(dependency)) if !preview.assumes.is_empty() => {
            Verdict::PassesWithWarning(Warning::BehindDependency(dependency))
        }
        _ => verdict,
    }
}

/// Finds a dependency that an earlier merge left undeployed, and that this pull request does not change.
/// Reviews do not preview it, so even a new review would differ from the queue's diff.
fn left_undeployed_dependency(run: &Run<'_>, merged: &AsIfMerged, pull: PullNumber, stack: &Stack) -> Option<StackId> {
    let is_changed_by_pull = |id: &StackId| merged.ledger.history(id).undeployed_pulls().contains(&pull);
    let left = merged.ledger.unresolved_among(run.catalog().graph.dependencies(&stack.id));
    left.into_iter().find(|id| !is_changed_by_pull(id))
}

/// A check that passes writes only over the comment of an earlier check that failed.
async fn tell(
    branch_run: BranchRun<'_>,
    group: &MergeGroup,
    check: &QueueCheck<'_>,
) -> Result<Option<String>, RunFault> {
    let BranchRun { run, github, .. } = branch_run;
    if run.engine.is_cancelled() {
        return Ok(None);
    }
    let (thread, marker) = (Thread::Pull(group.own), run.scope.marker(KIND));
    let existing = review::find(&github.comments(thread).await?, &marker).map(|comment| comment.id);
    if existing.is_none() && !check.fails() {
        return Ok(None);
    }
    let marker = format!("{marker}-->");
    let ahead = check.entries_ahead(group.pulls.iter().map(|pull| pull.number).filter(|number| *number != group.own));
    let body = format!("{marker}\n{}{ahead}", check.render(Medium::Comment(marker.len() + ahead.len())));
    Ok(Some(github.write_comment(thread, existing, &body).await?))
}
