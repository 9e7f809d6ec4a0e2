//! Where a stack and one that depends on it both only delete, the dependent goes first.

use std::collections::HashMap;

use super::{Role, Rollout};
use crate::{
    commands::deploy::{
        pace::Pace,
        pass::{Pass, Passed, Warrant},
    },
    core::{
        diff::preview::{PreviewRequest, Purpose},
        gate::outcome::Outcome,
        ids::StackId,
        stack::Stack,
        state::State,
    },
};

impl<'a> Rollout<'a> {
    /// The waiting stacks that depend on this one and have changes of their own, nearest first.
    pub(super) fn owing_dependents(&self, stack: &Stack, waiting: &[&'a Stack]) -> Vec<&'a Stack> {
        if !stack.settings.has_dependents {
            return Vec::new();
        }
        let graph = &self.run_itself().catalog().graph;
        let dependents = graph.dependents([&stack.id]);
        let owes = |other: &&Stack| dependents.contains(&other.id) && self.roles[&other.id].1 != Role::Dependent;
        let mut found: Vec<&Stack> = waiting.iter().copied().filter(owes).collect();
        found.sort_by_key(|other| graph.rank(&other.id));
        found
    }

    /// Those of the stacks whose diffs only delete.
    pub(super) async fn removals(&self, stacks: Vec<&'a Stack>) -> Vec<&'a StackId> {
        let mut found = Vec::new();
        for stack in stacks {
            let request = PreviewRequest { purpose: Purpose::Look, refresh: stack.settings.refresh };
            let looked = self.run_itself().engine.preview(stack, request).await;
            // A retired stack that cannot be previewed keeps back what it depends on.
            if looked.map_or(stack.settings.destroy, |planned| planned.preview.only_deletes() || stack.settings.destroy)
            {
                found.push(&stack.id);
            }
        }
        found
    }

    /// A dependent that went first may read what its dependency has changed since. If that gives it a new diff,
    /// the diff becomes its outcome, so that the run does not end on it in silence.
    pub(super) async fn look_again(&self, passed: &mut [Passed], pace: &Pace) {
        let run = self.run_itself();
        for index in self.settled_before_a_dependency(passed) {
            let first = &mut passed[index].outcome;
            let stack = self.roles[&first.id].0;
            let needs = run.catalog().graph.dependencies(&stack.id);
            let pass = Pass {
                journal: self.journal,
                standpoint: self.standpoint,
                job: &self.occasion.job.id,
                stack,
                blocker: self.blocker(&stack.id, Role::Dependent, &needs),
                pace,
                undecided: None.into(),
                may_defer: false.into(),
                faults: &self.faults,
            };
            let Some(Passed { outcome, .. }) = pass.run(Warrant::SecondLook).await else { continue };
            // A look that was cut short says nothing of the stack, which stays owed.
            let was_cut_short = run.engine.is_cancelled() || pace.outage.borrow().is_some();
            if outcome.state.is_open() && !was_cut_short {
                self.note_if_blocking(&outcome);
                *first = Outcome { pulls: first.pulls.clone(), took: first.took, ..outcome };
            }
        }
    }

    /// Takes the stacks in the order in which they ended, and gives positions among them, dependencies first.
    fn settled_before_a_dependency(&self, passed: &[Passed]) -> Vec<usize> {
        let ended_at: HashMap<&StackId, usize> = passed.iter().map(|one| &one.outcome.id).zip(0..).collect();
        let deployed = self.deployed.borrow();
        let was_too_early = |index: &usize| {
            let outcome = &passed[*index].outcome;
            let settings = &self.roles[&outcome.id].0.settings;
            let deployed_later = |id: &StackId| deployed.contains(id) && ended_at.get(id) > Some(index);
            matches!(outcome.state, State::Deployed | State::InSync)
                && !settings.destroy
                && settings.depends_on.iter().any(deployed_later)
        };
        let mut found: Vec<usize> = (0..passed.len()).filter(was_too_early).collect();
        found.sort_by_key(|index| self.run_itself().catalog().graph.rank(&passed[*index].outcome.id));
        found
    }
}
