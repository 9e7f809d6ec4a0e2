//! What a `freeze` or a `thaw` command does to the stacks of one scope.

use std::collections::BTreeSet;

use super::{
    refusal::Refusal,
    select::{Admitted, Selector},
};
use crate::core::comment_commands::{Direction, FreezeCommand};
use crate::core::globs::Globs;
use crate::core::ids::StackId;
use crate::core::ledger::{Event, Freeze, Thaw};
use crate::core::outcome::Outcome;
use crate::core::stack::{Catalog, Stack};
use crate::core::text::did_you_mean;

/// The stacks of all scopes that a typed glob stands for.
pub fn selected_by<'a>(catalog: &'a Catalog, glob: &StackId) -> Vec<&'a Stack> {
    let glob = Globs::new([glob.as_str()]).unwrap_or_default();
    catalog.stacks().iter().filter(|stack| glob.selects(&stack.id)).collect()
}

impl<'a> Selector<'a, '_> {
    /// `comment` is the id of the comment that has the command.
    pub fn admit_freeze_or_thaw(
        &self,
        person: &str,
        command: &FreezeCommand,
        comment: u64,
        is_rerun: bool,
    ) -> Admitted<'a> {
        let mut admitted = Admitted::default();
        for glob in &command.globs {
            let (selected, events_before) = (selected_by(self.catalog, glob), admitted.events.len());
            let ours = Vec::from_iter(selected.iter().copied().filter(|stack| self.scope.holds(&stack.id)));
            match command.direction {
                Direction::Freeze if ours.is_empty() => {}
                Direction::Freeze if is_rerun && self.ledger.lifted_freezes.contains(&comment) => {
                    admitted.refused.push(Outcome::previewed(glob, Err(Refusal::RepeatedFreeze.into())));
                }
                Direction::Freeze => {
                    admitted.events.push(Event::Frozen(Freeze::new(glob, person, &command.reason, comment)))
                }
                Direction::Thaw => {
                    for freeze in self.freezes_meant_by(glob, comment, is_rerun) {
                        self.thaw(person, freeze, glob, &ours, &mut admitted);
                    }
                }
            }
            if selected.is_empty() && admitted.events.len() == events_before {
                let refusal = Refusal::MatchesNothing { suggestion: did_you_mean(glob, self.catalog.ids()) };
                admitted.refused.push(Outcome::previewed(glob, Err(refusal.into())));
            }
        }
        admitted
    }

    /// If a freeze has the thaw's very glob, the thaw leaves all others alone, because they have reasons of their own.
    /// In a re-run, the first attempt may have lifted that freeze already.
    fn freezes_meant_by(&self, glob: &StackId, comment: u64, is_rerun: bool) -> Vec<&Freeze> {
        // A thaw whose job runs late, or runs again, must not lift a freeze that was posted after it.
        let earlier = self.ledger.freezes.all().iter().filter(|freeze| freeze.comment < comment);
        let (same_glob, others): (Vec<_>, _) = earlier.partition(|freeze| freeze.glob == glob.as_str());
        if same_glob.is_empty() && !is_rerun { others } else { same_glob }
    }

    /// A thaw with the freeze's own glob also frees the frozen stacks that have been renamed since.
    fn thaw(&self, person: &str, freeze: &Freeze, glob: &StackId, selected: &[&Stack], admitted: &mut Admitted<'a>) {
        let (covers, is_same_glob) = (freeze.coverage(), freeze.glob == glob.as_str());
        let selected = BTreeSet::from_iter(selected.iter().map(|stack| &stack.id));
        let frozen = Vec::from_iter(self.catalog.within(self.scope).filter(|stack| covers(&stack.id)));
        let mut freed = Vec::new();
        for stack in frozen.iter().filter(|stack| is_same_glob || selected.contains(&stack.id)) {
            match self.require_approver(person, stack) {
                Ok(()) => freed.push(stack.id.clone()),
                Err(_) if admitted.refused.iter().any(|refused| refused.id == stack.id) => {}
                Err(refusal) => admitted.refused.push(Outcome::previewed(&stack.id, Err(refusal.into()))),
            }
        }
        if !freed.is_empty() || (frozen.is_empty() && is_same_glob) {
            admitted.thawed.extend(freed.iter().cloned());
            let only = (freed.len() < frozen.len()).then_some(freed);
            admitted.events.push(Event::Thawed(Thaw { glob: freeze.glob.clone(), comment: freeze.comment, only }));
        }
    }
}
