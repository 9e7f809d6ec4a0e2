//! Which stacks a deploy run works on, and what authorises each of them to deploy.

use std::collections::{BTreeMap, BTreeSet};

use super::{refusal::Refusal, run_position::RunPosition};
use crate::core::gate::Authority;
use crate::core::ids::StackId;
use crate::core::ledger::{Event, Ledger};
use crate::core::outcome::Outcome;
use crate::core::stack::{Catalog, Guards, Memberships, People, ReadsOutputs, Scope, Stack};
use crate::core::state::State;
use crate::core::text::did_you_mean;

/// Why a stack is in a run. The words follow "because".
#[derive(Debug, Clone, Copy, PartialEq, Eq, derive_more::Display)]
pub enum Role {
    #[display("this run is responsible for a change to it")]
    Changed,
    #[display("an earlier run left it undeployed")]
    LeftUndeployed,
    #[display("the freeze, the window or the promotion that held it has passed")]
    Due,
    #[display("a command names it")]
    Commanded(Authority),
    #[display("it has been waiting for a stack that a command names")]
    Follower,
    #[display("it is not up to date, and may block a stack that could deploy")]
    PossibleBlocker,
    #[display("it needs a preview if a stack that it depends on deploys")]
    Dependent,
}

/// The stacks of a run. If several roles fit a stack, it keeps the first that it was given.
pub type Selection<'a> = BTreeMap<&'a StackId, (&'a Stack, Role)>;

/// The commands of one request, sorted into those that may go to the gate and those that may not.
#[derive(Default)]
pub struct Admitted<'a> {
    pub accepted: Vec<(&'a Stack, Authority)>,
    pub refused: Vec<Outcome>,
    /// What a `freeze` or a `thaw` tells the ledger.
    pub events: Vec<Event>,
    pub thawed: BTreeSet<StackId>,
}

pub struct Selector<'a, 'l> {
    pub catalog: &'a Catalog,
    pub scope: &'a Scope,
    pub ledger: &'l Ledger,
    pub at: &'l RunPosition,
    /// The teams of the person who gave the commands.
    pub memberships: &'l Memberships,
}

impl Role {
    pub fn authority(self) -> Authority {
        match self {
            Self::Commanded(authority) => authority,
            Self::PossibleBlocker => Authority::PreviewOnly,
            Self::Changed | Self::LeftUndeployed | Self::Due | Self::Follower | Self::Dependent => Authority::Reviews,
        }
    }
}

impl<'a> Admitted<'a> {
    pub fn is_all_refused(&self) -> bool {
        self.accepted.is_empty() && self.events.is_empty() && !self.refused.is_empty()
    }

    fn selection(&self) -> Selection<'a> {
        let mut selection = Selection::new();
        self.accepted.iter().for_each(|(stack, authority)| add(&mut selection, stack, Role::Commanded(*authority)));
        selection
    }
}

impl<'a> Selector<'a, '_> {
    /// A push selects every stack that may not be up to date, so that nothing stays undeployed in silence.
    pub fn for_push(&self) -> Selection<'a> {
        let mut selection = Selection::new();
        for stack in self.catalog.within(self.scope) {
            if self.has_own_change(stack) {
                add(&mut selection, stack, Role::Changed);
            } else if self.needs_preview(&stack.id) {
                add(&mut selection, stack, Role::LeftUndeployed);
            }
        }
        self.with_dependents(selection)
    }

    /// A terminal has no ledger, so only a preview tells whether the dependents of a retired stack are gone.
    pub fn for_terminal(&self, commands: &Admitted<'a>) -> Selection<'a> {
        let mut selection = commands.selection();
        let retired = commands.accepted.iter().filter(|(stack, _)| stack.settings.destroy).map(|(stack, _)| &stack.id);
        for stack in self.catalog.graph.dependents(retired).into_iter().filter_map(|id| self.catalog.get(id)) {
            add(&mut selection, stack, Role::PossibleBlocker);
        }
        selection
    }

    /// Commands select their own stacks, and the stacks that have been waiting for those.
    /// `elsewhere` are the stacks of other scopes that the commands name.
    pub fn for_commands(&self, commands: &Admitted<'a>, elsewhere: &[&'a StackId]) -> Selection<'a> {
        self.with_followers(commands.selection(), elsewhere, &commands.refused)
    }

    /// `due` are the stacks whose holds have passed. One that a newer commit may change is left to that commit's run.
    pub fn for_resume(&self, due: &[&'a Stack], refused: &[Outcome]) -> Selection<'a> {
        let mut selection = Selection::new();
        due.iter().filter(|it| self.current_stack(&it.id).is_ok()).for_each(|it| add(&mut selection, it, Role::Due));
        self.with_followers(selection, &[], refused)
    }

    /// Adds the stacks that have been waiting for the selected ones, and those that may block a stack with no command.
    fn with_followers(
        &self,
        mut selection: Selection<'a>,
        elsewhere: &[&'a StackId],
        refused: &[Outcome],
    ) -> Selection<'a> {
        let graph = &self.catalog.graph;
        let named: Vec<&StackId> = selection.keys().chain(elsewhere).copied().collect();
        let mut followers = self.needing_preview(graph.followers(named.iter().copied()));
        let dependencies = self.needing_preview(graph.dependencies_of_all(named.iter().copied()));
        followers.extend(dependencies.into_iter().filter(|stack| self.waits_for_a_removal(&stack.id)));
        followers.extend(selection.values().filter(|(_, role)| *role == Role::Due).map(|(stack, _)| stack));
        let may_deploy = BTreeSet::from_iter(named.iter().copied().chain(followers.iter().map(|stack| &stack.id)));
        let former = self.at.former_dependents.iter();
        let awaiting = former.clone().filter(|(_, users)| users.iter().any(|id| may_deploy.contains(id)));
        followers.extend(self.needing_preview(awaiting.map(|(retired, _)| retired).collect()));
        for stack in &followers {
            let was_refused = refused.iter().any(|refused| refused.id == stack.id);
            add(&mut selection, stack, if was_refused { Role::PossibleBlocker } else { Role::Follower });
        }
        let mut blockers = graph.dependencies_of_all(followers.iter().map(|stack| &stack.id));
        blockers.extend(former.filter(|(retired, _)| selection.contains_key(retired)).flat_map(|(_, users)| users));
        for stack in self.needing_preview(blockers) {
            add(&mut selection, stack, Role::PossibleBlocker);
        }
        self.with_dependents(selection)
    }

    /// `is_rerun` says that the job has run before, so that its commands may be old.
    pub fn admit_all(&self, person: &str, commands: &[(&StackId, Authority)], is_rerun: bool) -> Admitted<'a> {
        let mut admitted = Admitted::default();
        for (typed_id, authority) in commands {
            let stack = match authority {
                Authority::Override(..) if is_rerun => Err(Refusal::RepeatedOverride),
                Authority::Override(..) => self.admit_override(person, typed_id),
                _ => self.admit(person, typed_id),
            };
            match stack {
                Ok(stack)
                    if matches!(authority, Authority::Recovery(_))
                        && self.ledger.history(&stack.id).unsaved_state().is_none() =>
                {
                    admitted.refused.push(Outcome::previewed(&stack.id, Err(Refusal::NothingUnsaved.into())));
                }
                Ok(stack)
                    if is_rerun
                        && authority.confirmed_hash().is_some()
                        && self.ledger.history(&stack.id).state_resolved_at.is_some() =>
                {
                    admitted.refused.push(Outcome::previewed(&stack.id, Err(Refusal::RepeatedAfterRecovery.into())));
                }
                Ok(stack) if self.confirms_own_replace(person, stack, *authority) => {
                    admitted.refused.push(Outcome::previewed(&stack.id, Err(Refusal::OwnReplace.into())));
                }
                Ok(stack) => admitted.accepted.push((stack, *authority)),
                Err(refusal) => admitted.refused.push(Outcome::previewed(typed_id, Err(refusal.into()))),
            }
        }
        admitted
    }

    /// Gives the stack that a command names, unless the checkout is out of date for it.
    pub fn current_stack(&self, typed_id: &StackId) -> Result<&'a Stack, Refusal> {
        let Some(stack) = self.catalog.find(typed_id) else {
            if let Some(renamed) = self.catalog.get(self.ledger.id_today(typed_id)) {
                return Err(Refusal::Renamed(renamed.id.clone()));
            }
            if let Some(departure) = &self.ledger.history(self.ledger.id_today(typed_id)).departure {
                return Err(Refusal::Gone(departure.commit.clone()));
            }
            return Err(Refusal::UnknownStack { suggestion: did_you_mean(typed_id, self.catalog.ids()) });
        };
        let newer = self.at.tip.as_ref().filter(|_| self.at.claimed_since.contains_key(&stack.id));
        if let Some(by) = newer.or(self.at.superseding(self.ledger, &stack.id)) {
            return Err(Refusal::Behind(by.clone()));
        }
        Ok(stack)
    }

    /// The same, unless the person may not confirm the stack.
    pub fn admit(&self, person: &str, typed_id: &StackId) -> Result<&'a Stack, Refusal> {
        let stack = self.current_stack(typed_id)?;
        self.require_approver(person, stack)?;
        // Such a command is nobody's second opinion. For any other, the gate adds up the consents.
        let needs_approval = self.guards(stack).require_approval;
        if needs_approval && self.ledger.history(&stack.id).authorship_at(self.at.position).is_only_of(person) {
            return Err(Refusal::OwnChange);
        }
        Ok(stack)
    }

    /// Asking for a replace is a change like any other, so with `requireApproval` it needs a second person.
    fn confirms_own_replace(&self, person: &str, stack: &Stack, authority: Authority) -> bool {
        let asked = self.ledger.history(&stack.id).replacements_with(authority.confirmed_hash());
        let is_own = !asked.is_empty() && asked.iter().all(|it| it.by.eq_ignore_ascii_case(person));
        is_own && !authority.is_override() && self.guards(stack).require_approval
    }

    fn admit_override(&self, person: &str, typed_id: &StackId) -> Result<&'a Stack, Refusal> {
        let stack = self.current_stack(typed_id)?;
        self.require_among(self.guards(stack).break_glass, person, Refusal::NoBreakGlass).map(|()| stack)
    }

    pub fn guards(&self, stack: &Stack) -> Guards {
        self.ledger.guards_of(stack, self.catalog.twins_within(self.scope, stack), self.at.position)
    }

    /// At a terminal there is no login to check.
    pub fn require_approver(&self, person: &str, stack: &Stack) -> Result<(), Refusal> {
        let approvers = self.guards(stack).approvers;
        if approvers.is_empty() || person.is_empty() {
            Ok(())
        } else {
            self.require_among(approvers, person, Refusal::NoApprover)
        }
    }

    fn require_among(&self, people: People, person: &str, refusal: fn(People) -> Refusal) -> Result<(), Refusal> {
        match self.memberships.unread_among(&people) {
            _ if self.memberships.includes(&people, person) => Ok(()),
            Some(why) => Err(Refusal::TeamUnread(why.clone())),
            None => Err(refusal(people)),
        }
    }

    /// Whether the stack has a change, or a dependency's deploy, that this run is responsible for.
    fn has_own_change(&self, Stack { id, reads_outputs, .. }: &Stack) -> bool {
        let (history, position) = (self.ledger.history(id), self.at.position);
        let stays_as_it_was =
            *reads_outputs == ReadsOutputs::No && history.unresolved.is_some_and(State::has_own_cause);
        let changed = history.undeployed_at(position).last().map(|change| change.position);
        // The stack's old scope has already reported the changes that it left undeployed.
        let changed = changed.filter(|it| !(self.at.taken_over.contains(id) && history.was_left_with(*it)));
        let upstream = history.upstream_deploy.as_ref().map(|it| it.position).filter(|it| *it <= position);
        self.at.own_push.contains_key(id)
            || changed.max(upstream.filter(|_| !stays_as_it_was)) > Some(self.at.own_after)
    }

    fn needs_preview(&self, id: &StackId) -> bool {
        self.scope.holds(id) && self.ledger.history(id).needs_preview_at(self.at.position)
    }

    fn needing_preview(&self, ids: BTreeSet<&StackId>) -> Vec<&'a Stack> {
        ids.into_iter().filter(|id| self.needs_preview(id)).filter_map(|id| self.catalog.get(id)).collect()
    }

    /// If a stack is blocked and no dependency of it is the cause, it waits for a dependent to delete its objects.
    fn waits_for_a_removal(&self, id: &StackId) -> bool {
        let is_no_cause = |other: &&StackId| {
            let left = self.ledger.history(other).unresolved;
            let is_retired = self.catalog.get(other).is_some_and(|stack| stack.settings.destroy);
            is_retired
                || (self.scope.holds(other) && left.is_none_or(|it| matches!(it, State::Blocked | State::Skipped)))
        };
        self.ledger.history(id).unresolved == Some(State::Blocked)
            && self.catalog.graph.dependencies(id).iter().all(is_no_cause)
    }

    /// Adds the direct dependents of every stack that may deploy.
    ///
    /// Somebody may have deployed a stack that we expect to change, and its dependents too. So of such a stack we
    /// add the indirect dependents as well.
    fn with_dependents(&self, mut selection: Selection<'a>) -> Selection<'a> {
        let graph = &self.catalog.graph;
        let may_deploy = || selection.iter().filter(|(_, (_, role))| *role != Role::PossibleBlocker).map(|(id, _)| *id);
        let may_be_live = |id: &&StackId| self.ledger.history(id).expects_changes_at(self.at.position);
        let mut dependents = graph.dependents(may_deploy().filter(may_be_live));
        dependents.extend(may_deploy().flat_map(|id| graph.direct_dependents(id)));
        for stack in dependents.into_iter().filter(|id| self.scope.holds(id)).filter_map(|id| self.catalog.get(id)) {
            add(&mut selection, stack, Role::Dependent);
        }
        selection
    }
}

fn add<'a>(selection: &mut Selection<'a>, stack: &'a Stack, role: Role) {
    selection.entry(&stack.id).or_insert((stack, role));
}
