//! Previews stacks side by side, or takes their previews from shards.

mod chain;
mod single;

use std::collections::BTreeSet;

pub(super) use single::{all, announce, plan, show_and_finish};

use super::{Run, RunResult, shards::Shards};
use crate::core::diff::Refresh;
use crate::core::ids::StackId;
use crate::core::review::kept::Kept;
use crate::core::stack::{Shard, Stack};
use crate::core::text::count;

#[derive(Clone, Copy)]
pub(super) struct Wanted<'a> {
    pub stacks: &'a [&'a Stack],
    /// Further stacks, which are previewed only if they read an output that changes.
    /// If this is `None`, no stack is previewed with planned outputs.
    pub followers: Option<&'a [&'a Stack]>,
    /// Dependencies with other people's undeployed changes. They are previewed only for their planned outputs.
    pub upstream: &'a [&'a Stack],
    pub kept: &'a Kept,
    pub refresh: Refresh,
    /// The stacks that the same change touches in other scopes.
    pub changing_elsewhere: &'a [StackId],
}

/// Which job makes the previews.
#[derive(Debug, Default)]
pub enum Previewer {
    #[default]
    ThisRun,
    /// This job previews one shard's share of the stacks, and another job joins the results.
    OneShard(Shard),
    /// The shards have made the previews, and this job joins their results.
    AllShards(Shards),
}

impl Previewer {
    /// A shard writes only its result file.
    pub fn is_one_shard(&self) -> bool {
        matches!(self, Self::OneShard(_))
    }

    pub(super) async fn previews(self, run: &Run<'_>, wanted: Wanted<'_>) -> RunResult {
        let Wanted { stacks, followers, upstream, refresh, changing_elsewhere, .. } = wanted;
        let (chain, is_one_shard) = (run.chain(), self.is_one_shard());
        let mut result = match self {
            Self::ThisRun => preview_share(run, wanted, stacks, followers.unwrap_or_default()).await,
            Self::OneShard(shard) => {
                let share = |all| {
                    if run.project.is_incremental { shard.scattered_share(all) } else { shard.share(all).to_vec() }
                };
                preview_share(run, wanted, &share(stacks), &share(followers.unwrap_or_default())).await
            }
            Self::AllShards(shards) => shards.join(stacks, followers.unwrap_or_default(), refresh),
        };
        // A shard cannot know whether a dependency in another shard has changes, so it assumes that it has.
        let previewed: BTreeSet<&StackId> = result.outcomes.iter().map(|outcome| &outcome.id).collect();
        let in_other_shards = stacks.iter().chain(upstream).map(|stack| &stack.id).filter(|id| !previewed.contains(id));
        let not_previewed: Vec<&StackId> = in_other_shards.chain(changing_elsewhere).collect();
        chain.mark_waiting(&mut result.outcomes, &not_previewed, |stack| {
            followers.is_some() && run.scope.holds(&stack.id)
        });
        chain.add_waiting_followers(&mut result.outcomes, followers.filter(|_| !is_one_shard).unwrap_or_default());
        result
    }
}

/// Planned outputs never leave their job. So a shard also previews the dependencies that its share needs, and drops those results.
async fn preview_share(run: &Run<'_>, wanted: Wanted<'_>, stacks: &[&Stack], followers: &[&Stack]) -> RunResult {
    let Wanted { kept, refresh, .. } = wanted;
    let left = stacks.iter().filter(|stack| !kept.has(stack)).count();
    run.log.say_in_job(format!("Previewing {}, {} at a time.", count(left, "stack"), run.concurrency));
    if wanted.followers.is_none() {
        return RunResult { outcomes: all(run, stacks, refresh).await, ..RunResult::default() };
    }
    let share = [stacks, followers].concat();
    let changing = [wanted.stacks, wanted.upstream].concat();
    let mut candidates = [changing.as_slice(), &run.chain().followers(&changing)].concat();
    candidates.retain(|stack| !(kept.is_settled(stack) && kept.serves_dependents(stack)));
    let unsettled = Vec::from_iter(share.iter().copied().filter(|stack| !kept.is_settled(stack)));
    let needed = run.chain().needed_for(&unsettled, &candidates);
    let mut fresh = chain::preview(run, &needed, &changing, kept, refresh).await;

    let mut result = RunResult::default();
    for Stack { id, .. } in share {
        let (outcome, provenance) = kept.or_kept(id, fresh.remove(id));
        result.outcomes.extend(outcome);
        result.provenances.extend(provenance.map(|provenance| (id.clone(), provenance)));
    }
    result.outcomes.sort_by(|a, b| a.id.cmp(&b.id));
    let number_kept = result.outcomes.iter().filter(|outcome| outcome.kept_from.is_some()).count();
    if number_kept > 0 {
        run.log.say(format!("Kept {} from an earlier push.", count(number_kept, "preview")));
    }
    result
}
