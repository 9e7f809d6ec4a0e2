//! The previews down a chain of stacks: which are needed, in what order, and which stack can only wait.

use std::collections::{BTreeMap, BTreeSet};

use super::turns::Turns;
use crate::core::diff::{Digest, Preview};
use crate::core::failure::{Cure, Failure, Reason};
use crate::core::ids::StackId;
use crate::core::markup::Markup;
use crate::core::outcome::{Outcome, StackResult};
use crate::core::stack::{Catalog, ReadsOutputs, Scope, Stack};
use crate::core::state::State;

pub type Outcomes = BTreeMap<StackId, Outcome>;

#[derive(Clone, Copy)]
pub struct Chain<'a> {
    pub catalog: &'a Catalog,
    pub scope: &'a Scope,
}

/// What a dependent's preview must know of the diff that has planned a dependency's new outputs.
pub struct PlannedDiff {
    sum: Option<Digest>,
    further_up: Option<Digest>,
    pub only_deletes: bool,
}

impl PlannedDiff {
    fn of(preview: &Preview) -> Self {
        Self { sum: preview.sum, further_up: preview.further_up(), only_deletes: preview.only_deletes() }
    }
}

/// A retired stack's diff is the removal of everything, whatever outputs it reads.
fn may_read_outputs(stack: &Stack) -> bool {
    stack.reads_outputs != ReadsOutputs::No && !stack.settings.destroy
}

fn hands_outputs_on(stack: &Stack) -> bool {
    stack.settings.preview_dependents && !stack.settings.destroy
}

impl<'a> Chain<'a> {
    /// The stacks that nothing claims, but that may read the outputs of a claimed one. Sorted by id.
    pub fn followers(self, claimed: &[&Stack]) -> Vec<&'a Stack> {
        let is_claimed: BTreeSet<&StackId> = claimed.iter().map(|stack| &stack.id).collect();
        let dependents =
            self.catalog.graph.dependents(claimed.iter().filter(|it| hands_outputs_on(it)).map(|it| &it.id));
        let ours = dependents.into_iter().filter(|id| self.scope.holds(id) && !is_claimed.contains(id));
        ours.filter_map(|id| self.catalog.get(id)).filter(|stack| may_read_outputs(stack)).collect()
    }

    /// The stacks of `share`, and those of `all` whose planned outputs they may need.
    pub fn needed_for(self, share: &[&'a Stack], all: &[&'a Stack]) -> Vec<&'a Stack> {
        let readers = share.iter().filter(|stack| may_read_outputs(stack)).map(|stack| &stack.id);
        let (dependencies, own) =
            (self.catalog.graph.dependencies_of_all(readers), BTreeSet::from_iter(share.iter().map(|it| &it.id)));
        let is_needed = |it: &&Stack| own.contains(&it.id) || (dependencies.contains(&it.id) && hands_outputs_on(it));
        all.iter().copied().filter(is_needed).collect()
    }

    /// Makes each of the stacks wait for those among them whose planned outputs it may need.
    pub fn turns(self, stacks: &[&'a Stack]) -> Turns<'a> {
        let graph = &self.catalog.graph;
        let sources = BTreeSet::from_iter(stacks.iter().filter(|it| hands_outputs_on(it)).map(|it| &it.id));
        let mut by_rank = stacks.to_vec();
        by_rank.sort_by_key(|stack| graph.rank(&stack.id));
        let mut turns = Turns::default();
        for stack in by_rank {
            let dependencies = if may_read_outputs(stack) { graph.dependencies(&stack.id) } else { BTreeSet::new() };
            turns.add(stack, &dependencies & &sources);
        }
        turns
    }

    /// The dependencies whose previews have planned other outputs than their states have.
    pub fn planned_for(self, stack: &Stack, outcomes: &Outcomes) -> BTreeMap<StackId, PlannedDiff> {
        let dependencies = self.catalog.graph.dependencies(&stack.id).into_iter().filter(|_| may_read_outputs(stack));
        let planned = dependencies.filter_map(|id| outcomes.get(id)).filter(|it| self.hands_on_new_outputs(it));
        planned.filter_map(|outcome| Some((outcome.id.clone(), PlannedDiff::of(outcome.preview()?)))).collect()
    }

    pub(super) fn hands_on_new_outputs(self, outcome: &Outcome) -> bool {
        let is_new = outcome.preview().is_some_and(|preview| preview.changes_outputs() || preview.lacks_state);
        is_new && self.will_deploy(outcome) && self.catalog.get(&outcome.id).is_some_and(hands_outputs_on)
    }

    fn will_deploy(self, outcome: &Outcome) -> bool {
        let deploys_outputs = self.catalog.get(&outcome.id).is_some_and(|stack| stack.settings.deploys_outputs());
        outcome.has_changes() || (outcome.changes_outputs() && deploys_outputs)
    }

    /// Reports a failed preview as `waiting` if a dependency's deploy may cure it.
    ///
    /// Other shards or scopes preview the `not_previewed` stacks, and we assume that those have changes.
    /// `passed_on_outputs` says of a stack with changes whether its dependents were previewed with its planned outputs.
    /// If they were, a dependent's failure cannot be due to that stack's old outputs.
    pub fn mark_waiting(
        self,
        outcomes: &mut [Outcome],
        not_previewed: &[&StackId],
        passed_on_outputs: impl Fn(&Stack) -> bool,
    ) {
        let (catalog, graph) = (self.catalog, &self.catalog.graph);
        let changing =
            outcomes.iter().filter(|it| self.will_deploy(it)).map(|it| &it.id).chain(not_previewed.iter().copied());
        let kept_outputs_back =
            |id: &&StackId| catalog.get(id).is_none_or(|it| !hands_outputs_on(it) || !passed_on_outputs(it));
        let behind_changes = graph.dependents(changing.clone());
        let mut behind_old_outputs = graph.dependents(changing.filter(kept_outputs_back));
        let mut by_rank: Vec<&mut Outcome> = outcomes.iter_mut().collect();
        by_rank.sort_by_key(|outcome| graph.rank(&outcome.id));
        for outcome in by_rank {
            let Some(failure) = outcome.result.failure().cloned() else { continue };
            let may_lack_an_object = failure.cure == Cure::DeployedDependency && behind_changes.contains(&outcome.id);
            if may_lack_an_object || behind_old_outputs.contains(&outcome.id) {
                outcome.result.wait_for_dependency();
            }
            // Only the deploy job may write the stack's first state, so the stack waits for the merge.
            if failure.reason == Reason::NoStateYet {
                outcome.result = StackResult::Waiting(failure);
            }
            if outcome.result.state() == State::Waiting {
                behind_old_outputs.extend(graph.dependents([&outcome.id]));
            }
        }
    }

    /// Adds the `followers` that have no outcome and read a waiting stack. Nobody can tell yet what they will get.
    pub fn add_waiting_followers(self, outcomes: &mut Vec<Outcome>, followers: &[&Stack]) {
        let mut states: BTreeMap<StackId, State> =
            outcomes.iter().map(|it| (it.id.clone(), it.result.state())).collect();
        let mut by_rank = Vec::from_iter(followers.iter().filter(|stack| stack.reads_outputs == ReadsOutputs::Yes));
        by_rank.sort_by_key(|stack| self.catalog.graph.rank(&stack.id));
        for stack in by_rank {
            let waiting = stack.settings.depends_on.iter().find(|id| states.get(*id) == Some(&State::Waiting));
            if let Some(dependency) = waiting.filter(|_| !states.contains_key(&stack.id)) {
                let why = format!("It reads the outputs of {}, which waits too.", Markup::Plain.name(dependency));
                outcomes.push(Outcome::previewed(&stack.id, Err(Failure::new(Reason::AwaitsOutputs, why))));
                states.insert(stack.id.clone(), State::Waiting);
            }
        }
        outcomes.sort_by(|a, b| a.id.cmp(&b.id));
    }

    /// For each stack whose outputs change, the stacks of other scopes that read them.
    pub fn readers_elsewhere(self, outcomes: &[Outcome]) -> BTreeMap<StackId, Vec<StackId>> {
        let reads_elsewhere = |id: &&StackId| {
            let is_reader = |stack: &Stack| may_read_outputs(stack) && stack.reads_outputs == ReadsOutputs::Yes;
            !self.scope.holds(id) && self.catalog.get(id).is_some_and(is_reader)
        };
        let readers =
            |id| Vec::from_iter(self.catalog.graph.direct_dependents(id).iter().filter(reads_elsewhere).cloned());
        let changing = outcomes.iter().filter(|it| it.changes_outputs() && self.hands_on_new_outputs(it));
        changing.map(|it| (it.id.clone(), readers(&it.id))).filter(|(_, readers)| !readers.is_empty()).collect()
    }

    /// Maps each stack that changes its outputs and has `previewDependents: false` to the dependents that may be
    /// affected, directly or not.
    pub fn readers_without_new_outputs(self, outcomes: &[Outcome]) -> BTreeMap<StackId, Vec<StackId>> {
        let withholds = |outcome: &&Outcome| {
            let settings = self.catalog.get(&outcome.id).map(|stack| &stack.settings);
            let is_turned_off = settings.is_some_and(|it| !it.preview_dependents && !it.destroy);
            is_turned_off && outcome.changes_outputs() && self.will_deploy(outcome)
        };
        let is_reader = |id: &&StackId| self.catalog.get(id).is_some_and(may_read_outputs);
        let readers = |id| Vec::from_iter(self.catalog.graph.dependents([id]).into_iter().filter(is_reader).cloned());
        let by_stack = outcomes.iter().filter(withholds).map(|it| (it.id.clone(), readers(&it.id)));
        by_stack.filter(|(_, readers)| !readers.is_empty()).collect()
    }
}

/// Records in each assumption the sum of the dependency's diff that planned the outputs.
pub fn record_dependency_sums(preview: &mut Preview, planned: &BTreeMap<StackId, PlannedDiff>) {
    for assumption in &mut preview.assumes {
        let Some(dependency) = planned.get(&assumption.dependency) else { continue };
        assumption.sum = dependency.sum;
        assumption.further_up = dependency.further_up;
    }
}

/// A change that does not claim a stack is not to blame if this job lacks what the stack's preview needs.
pub fn failure_of_follower(failure: Failure) -> Failure {
    let is_in_code = matches!(failure.cure, Cure::FixedCode | Cure::OtherOutputs | Cure::KnownOutputs);
    match failure.reason {
        Reason::Cancelled | Reason::Excluded | Reason::NoStateYet | Reason::AwaitsOutputs => failure,
        Reason::ToolError if is_in_code => failure,
        _ => {
            let cause = failure.detail.unwrap_or_else(|| "The job log has the cause.".to_owned());
            let why = format!("It may read outputs that change, but this job cannot preview it. {cause}");
            Failure { location: failure.location, ..Failure::new(Reason::AwaitsOutputs, why) }
        }
    }
}
