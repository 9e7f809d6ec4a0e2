//! What a merge would do with each previewed stack. We add the pull request to a copy of the ledger, and ask the gate.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{FormerDependents, dependents};
use crate::core::diff::{Preview, Purpose};
use crate::core::gate::{self, Cause, Decision, Facts, Hold, StandingApprovals, assumptions::Replay};
use crate::core::ids::{JobId, PullNumber, StackId};
use crate::core::ledger::{Ledger, Position, StackHistory, UndeployedChange, UpstreamDeploy};
use crate::core::outcome::Outcome;
use crate::core::review::chain::Chain;
use crate::core::stack::{Catalog, DeployMode, Memberships, People, Scope, Stack, StepPoint};
use crate::core::state::State;

/// No login has a space, so this person is the author of nothing.
const ANY_OTHER_PERSON: &str = "any other person";

#[derive(Debug, Clone, Default)]
pub struct Forecast {
    /// It lacks an approval, which must come from somebody other than these people.
    pub approval_not_by: Option<Vec<String>>,
    /// If there are any, that approval must come from one of them.
    pub approvers: People,
    /// A team among them could not be read, so an approval that has been given may count after all.
    pub has_unread_team: bool,
    /// Why it does not deploy, even with that approval and with nothing in its way.
    pub stop: Option<Cause>,
    /// What would hold it if the pull request merged now. A soak counts from now on.
    pub hold: Option<Hold>,
    pub is_in_doubt: bool,
    pub obstacle: Option<Obstacle>,
}

/// A stack that must deploy first, but might not deploy.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Obstacle {
    pub id: StackId,
    pub why: ObstacleReason,
    /// Its merged pull requests that have not deployed.
    pub pulls: Vec<PullNumber>,
}

/// Why an obstacle might not deploy. The variants that are most certain to block come first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ObstacleReason {
    /// An earlier run has left it in this state.
    LeftUnresolved(State),
    PreviewFailed,
    NeedsCommand,
    OnHold,
    /// It blocks only if its real plan needs a command. That may be so in three cases:
    /// - It is `waiting`.
    /// - It is in another scope, and has `deploy: on-request`.
    /// - Its preview used an unknown output, and shows a replace or a delete that may prove unnecessary.
    MayNeedCommand,
    InDoubt,
    NeedsApproval,
}

/// A dependent with undeployed changes that the pull request does not preview, and that its merge affects all the same.
#[derive(Debug, Clone)]
pub struct SideEffect {
    pub id: StackId,
    /// Its merged pull requests that have not deployed.
    pub pulls: Vec<PullNumber>,
    /// The stack of the pull request that it depends on.
    pub dependency: StackId,
    pub kind: SideEffectKind,
}

#[derive(Debug, Clone, Copy)]
pub enum SideEffectKind {
    /// Its review relies on the outputs that the dependency has now, and the pull request deploys that dependency again.
    ReviewExpires,
    /// Its review relies on a diff that the dependency has not deployed in full, and the pull request has another.
    ReviewIsOvertaken,
    /// The dependency blocks it now, and will be up to date after the merge.
    Unblocked,
    /// It has `requireApproval`, so the pull request becomes one more change that needs a second person there.
    NeedsConsent,
    /// It is on hold, and the pull request deploys the source of its promotion again.
    SoakRestarts,
}

/// What the merge's run will do with a stack because of earlier merges, whatever the pull request changes in it.
#[derive(Debug, Clone)]
pub enum Leftover {
    /// Its `afterDeploy` steps are still to run, and the merge brings no deploy that would run them.
    Steps(StackId),
    /// The hold that stopped the changes of these pull requests is over, so they deploy.
    HoldEnded(StackId, Vec<PullNumber>),
    /// The changes of these pull requests have a review that counts, and every merge tries them again.
    Retried(StackId, Vec<PullNumber>),
}

impl Forecast {
    pub fn deploys(&self) -> bool {
        self.approval_not_by.is_none()
            && self.stop.is_none()
            && self.hold.is_none()
            && !self.is_in_doubt
            && self.obstacle.is_none()
    }

    fn as_obstacle(&self) -> Option<ObstacleReason> {
        let stop = self.stop.as_ref().map(|_| ObstacleReason::NeedsCommand);
        stop.or(self.hold.as_ref().map(|_| ObstacleReason::OnHold))
            .or(self.is_in_doubt.then_some(ObstacleReason::InDoubt))
            .or(self.approval_not_by.as_ref().map(|_| ObstacleReason::NeedsApproval))
    }
}

pub struct Forecaster<'a> {
    pub catalog: &'a Catalog,
    pub scope: &'a Scope,
    /// As it is now.
    pub ledger: &'a Ledger,
    pub other_ledgers: &'a [Ledger],
    /// The stacks that the pull request claims in other scopes.
    pub changing_elsewhere: &'a [StackId],
    /// The teams of those who have approved the pull request, or an undeployed change.
    pub memberships: &'a Memberships,
    /// The approvals of the undeployed changes, as they stand now.
    pub earlier_approvals: &'a BTreeMap<PullNumber, StandingApprovals>,
    pub former_dependents: &'a FormerDependents,
    pub now: Timestamp,
}

impl Forecaster<'_> {
    /// `changes` has the pull request's change to each previewed stack. A stack with nothing to deploy gets no forecast.
    pub fn forecast(
        &self,
        outcomes: &[Outcome],
        changes: BTreeMap<StackId, UndeployedChange>,
    ) -> BTreeMap<StackId, Forecast> {
        let mut merged = self.ledger.clone();
        let position = merged.add_merge(changes);
        let chain = Chain { catalog: self.catalog, scope: self.scope };
        let readers_without_new_outputs: BTreeSet<StackId> =
            chain.readers_without_new_outputs(outcomes).into_values().flatten().collect();
        let outcomes: BTreeMap<&StackId, &Outcome> = outcomes.iter().map(|outcome| (&outcome.id, outcome)).collect();
        let mut stacks: Vec<&Stack> = outcomes.keys().filter_map(|id| self.catalog.get(id)).collect();
        stacks.sort_by_key(|stack| self.catalog.graph.rank(&stack.id));

        let mut forecasts = BTreeMap::new();
        for stack in &stacks {
            let preview = outcomes[&stack.id].preview().filter(|preview| preview.denial.is_none());
            let Some(forecast) = preview.and_then(|preview| self.ignoring_obstacles(stack, preview, &merged, position))
            else {
                continue;
            };
            forecasts.insert(stack.id.clone(), Forecast { hold: self.hold(stack, &merged, &forecasts), ..forecast });
            if stack.settings.has_dependents {
                let deploy =
                    UpstreamDeploy::new(&stack.id, position, merged.history(&stack.id).authorship_at(position));
                let events = dependents::after_deploy(self.catalog, self.scope, &merged, &deploy);
                events.iter().for_each(|event| merged.apply(event, Default::default()));
            }
        }
        let obstacles: Vec<_> = stacks
            .iter()
            .map(|stack| self.obstacle(stack, &outcomes, &forecasts, &readers_without_new_outputs))
            .collect();
        for (stack, obstacle) in stacks.iter().zip(obstacles) {
            forecasts.entry(stack.id.clone()).and_modify(|forecast| forecast.obstacle = obstacle);
        }
        forecasts
    }

    pub fn side_effects(&self, outcomes: &[Outcome], forecasts: &BTreeMap<StackId, Forecast>) -> Vec<SideEffect> {
        let previewed: BTreeMap<&StackId, &Outcome> = outcomes.iter().map(|outcome| (&outcome.id, outcome)).collect();
        let dependents = self.catalog.graph.followers(previewed.keys().copied()).into_iter();
        let undeployed = dependents.filter(|id| !previewed.contains_key(id) && self.history(id).unresolved.is_some());
        let mut stacks = Vec::from_iter(undeployed.filter_map(|id| self.catalog.get(id)));
        stacks.sort_by_key(|stack| self.catalog.graph.rank(&stack.id));
        let mut effects = Vec::new();
        for stack in stacks {
            let passed_on = self.expiry_passed_on(stack, &effects);
            effects.extend(passed_on.or_else(|| self.side_effect(stack, &previewed, forecasts)));
        }
        effects
    }

    pub fn leftovers(&self, outcomes: &[Outcome], forecasts: &BTreeMap<StackId, Forecast>) -> Vec<Leftover> {
        let states: BTreeMap<&StackId, State> = outcomes.iter().map(|it| (&it.id, it.state())).collect();
        let leftover = |stack: &Stack| {
            let (id, history) = (&stack.id, self.ledger.history(&stack.id));
            let is_ready = |id| !self.history(id).is_behind_at(Position::MAX);
            match states.get(id) {
                Some(State::InSync) if self.has_steps_left(id) && !forecasts.contains_key(id) => {
                    Some(Leftover::Steps(id.clone()))
                }
                None if history.is_on_hold && stack.settings.promote_from.iter().all(is_ready) => {
                    let is_over = self.hold(stack, self.ledger, forecasts).is_none();
                    is_over.then(|| Leftover::HoldEnded(id.clone(), history.undeployed_pulls()))
                }
                None if matches!(history.unresolved, Some(State::Unreviewed | State::Failed | State::Skipped)) => {
                    let (changes, job) = (history.undeployed_at(Position::MAX), JobId::new("forecast"));
                    let facts =
                        Facts::gather(stack, (self.catalog, self.scope), &changes, (self.ledger, Position::MAX), &job);
                    let may_deploy =
                        facts.with_standing_approvals(self.earlier_approvals).preview_purpose() == Purpose::Deploy;
                    let pulls = history.undeployed_pulls();
                    (may_deploy && !pulls.is_empty()).then(|| Leftover::Retried(id.clone(), pulls))
                }
                _ => None,
            }
        };
        self.catalog.within(self.scope).filter_map(leftover).collect()
    }

    /// A review that had unknown outputs of a dependency ends together with that dependency's own review.
    fn expiry_passed_on(&self, stack: &Stack, earlier: &[SideEffect]) -> Option<SideEffect> {
        let history = self.history(&stack.id);
        let newest = history.undeployed_at(Position::MAX).into_iter().rfind(UndeployedChange::affects_stack)?;
        let assumed = newest.review.ok().filter(|it| it.must_be_filled_in())?.assumes;
        let is_its_cause = |effect: &&SideEffect| {
            matches!(effect.kind, SideEffectKind::ReviewExpires | SideEffectKind::ReviewIsOvertaken)
                && assumed.iter().any(|it| !it.is_exact() && *self.ledger.id_today(&it.dependency) == effect.id)
        };
        let cause = earlier.iter().find(is_its_cause)?;
        Some(SideEffect { id: stack.id.clone(), pulls: history.undeployed_pulls(), ..cause.clone() })
    }

    fn side_effect(
        &self,
        stack: &Stack,
        previewed: &BTreeMap<&StackId, &Outcome>,
        forecasts: &BTreeMap<StackId, Forecast>,
    ) -> Option<SideEffect> {
        let (history, dependencies) = (self.history(&stack.id), self.catalog.graph.forerunners([&stack.id]));
        let newest = history.undeployed_at(Position::MAX).into_iter().rfind(UndeployedChange::affects_stack);
        let expires = || {
            let replay = Replay::of(self.ledger, newest.as_slice())?.ok()?;
            replay.assumptions.into_iter().map(|it| it.dependency).find(|it| forecasts.contains_key(it))
        };
        let overtaken = || {
            let reviewed = newest.as_ref()?.review.as_ref().ok().filter(|it| it.must_be_filled_in())?;
            reviewed.assumes.iter().filter(|it| !it.is_exact()).find_map(|assumption| {
                let id = self.ledger.id_today(&assumption.dependency);
                let differs = previewed.get(id)?.preview()?.sum_of_chain() != assumption.sum_of_chain();
                let is_undeployed = !self.history(id).undeployed_pulls().is_empty();
                (differs && is_undeployed).then(|| id.clone())
            })
        };
        let unblocked = || {
            let may_catch_up = |id: &&StackId| match forecasts.get(*id) {
                Some(forecast) => forecast.stop.is_none(),
                None => previewed.get(id).is_some_and(|outcome| outcome.state() == State::InSync),
            };
            let mut blocking = dependencies.iter().copied().filter(|id| self.left_unresolved(id).is_some());
            let first = blocking.next().filter(may_catch_up)?;
            let was_waiting = matches!(history.unresolved, Some(State::Blocked | State::Waiting));
            (was_waiting && blocking.all(|id| may_catch_up(&id))).then(|| first.clone())
        };
        let needs_consent = || {
            let deploying = stack.settings.depends_on.iter().find(|id| forecasts.contains_key(*id));
            deploying.filter(|_| history.guards_at(Position::MAX, &stack.settings).require_approval).cloned()
        };
        let soak_restarts = || {
            let deploying = stack.settings.promote_from.iter().find(|id| forecasts.contains_key(*id));
            deploying.filter(|_| history.is_on_hold && !stack.settings.soak.is_zero()).cloned()
        };
        let (kind, dependency) = (expires().map(|id| (SideEffectKind::ReviewExpires, id)))
            .or_else(|| overtaken().map(|id| (SideEffectKind::ReviewIsOvertaken, id)))
            .or_else(|| unblocked().map(|id| (SideEffectKind::Unblocked, id)))
            .or_else(|| needs_consent().map(|id| (SideEffectKind::NeedsConsent, id)))
            .or_else(|| soak_restarts().map(|id| (SideEffectKind::SoakRestarts, id)))?;
        Some(SideEffect { id: stack.id.clone(), pulls: history.undeployed_pulls(), dependency, kind })
    }

    /// A stack that is only blocked does not count, because whatever blocks it is named in its place.
    fn left_unresolved(&self, id: &StackId) -> Option<ObstacleReason> {
        self.history(id)
            .unresolved
            .filter(|state| state.is_unresolved() && (*state != State::Blocked || self.history(id).is_on_hold))
            .map(ObstacleReason::LeftUnresolved)
    }

    /// We assume that each source of a promotion comes to be up to date. One that may not is an obstacle instead.
    fn hold(&self, stack: &Stack, merged: &Ledger, forecasts: &BTreeMap<StackId, Forecast>) -> Option<Hold> {
        let soaking_since = |id: &StackId| match forecasts.contains_key(id) || self.changing_elsewhere.contains(id) {
            true => Some(self.now),
            false => self.history(id).soak_start(),
        };
        let ready = stack.settings.promote_from.iter().map(|id| (id.clone(), soaking_since(id))).collect();
        Hold::of(stack, &merged.freezes, &ready, self.now)
    }

    /// The forecast if no other stack were in the way.
    fn ignoring_obstacles(
        &self,
        stack: &Stack,
        preview: &Preview,
        merged: &Ledger,
        position: Position,
    ) -> Option<Forecast> {
        let (mut changes, mut memberships) =
            (merged.history(&stack.id).undeployed_at(position), self.memberships.clone());
        let gather = |changes: &[UndeployedChange], memberships: &Memberships| {
            Facts::gather(stack, (self.catalog, self.scope), changes, (merged, position), &JobId::new("forecast"))
                .with_standing_approvals(self.earlier_approvals)
                .with_approvers_only(memberships)
        };
        let mut facts = gather(&changes, &memberships);
        let mut forecast = Forecast {
            is_in_doubt: self.ledger.history(&stack.id).is_in_doubt(),
            approvers: facts.guards.approvers.clone(),
            has_unread_team: facts.unread_team.is_some(),
            ..Forecast::default()
        };
        let is_approved =
            facts.evidence.last().and_then(|change| change.pull.as_ref()).is_some_and(|pull| pull.approved);
        let pull = changes.last_mut().and_then(|change| change.pull.as_mut());
        if let Some(pull) = pull.filter(|_| facts.guards.require_approval && !is_approved) {
            (pull.approved, pull.approvers) = (true, vec![ANY_OTHER_PERSON.to_owned()]);
            forecast.approvers.names().iter().for_each(|name| memberships.add_member(name, ANY_OTHER_PERSON));
            let mut unapproved = facts.authorship.without_approved();
            unapproved.add(&facts.unapproved_upstream);
            forecast.approval_not_by = Some(unapproved.authors());
            facts = gather(&changes, &memberships);
        }
        // The pull request previews that dependency too, so this preview has the outputs that the stack will get.
        let is_previewed =
            |id: &StackId| merged.history(id).undeployed_at(position).last().is_some_and(|it| it.position == position);
        let awaited = facts.awaited.clone().filter(|by| !is_previewed(&by.id));
        match gate::decide(&Facts { awaited, ..facts }, preview) {
            Decision::InSync | Decision::Stop(Cause::OutputsLeft) => {
                forecast.is_in_doubt.then_some(Forecast { approval_not_by: None, ..forecast })
            }
            Decision::Stop(cause) => Some(Forecast { stop: Some(cause), ..forecast }),
            Decision::Deploy(_) | Decision::PreviewAgainLater => Some(forecast),
        }
    }

    /// The stack that may keep this one from deploying. One of the `readers_without_new_outputs` counts, because it may
    /// have changes that no preview showed.
    fn obstacle(
        &self,
        stack: &Stack,
        outcomes: &BTreeMap<&StackId, &Outcome>,
        forecasts: &BTreeMap<StackId, Forecast>,
        readers_without_new_outputs: &BTreeSet<StackId>,
    ) -> Option<Obstacle> {
        let graph = &self.catalog.graph;
        let only_deletes =
            |id: &StackId| outcomes.get(id).and_then(|it| it.preview()).is_some_and(Preview::only_deletes);
        let is_retired = |id: &StackId| self.catalog.get(id).is_some_and(|it| it.settings.destroy);
        // Of two stacks that only delete, the dependent goes first.
        // But deletes that come from planned outputs appear only after the dependency has deployed.
        let uses_planned_outputs =
            |id: &StackId| outcomes.get(id).and_then(|it| it.preview()).is_some_and(|it| !it.assumes.is_empty());
        let goes_last = |dependency: &StackId, dependent: &StackId| {
            is_retired(dependency)
                || (only_deletes(dependency) && only_deletes(dependent) && !uses_planned_outputs(dependent))
        };
        let dependencies = graph.dependencies(&stack.id).into_iter().filter(|id| !goes_last(id, &stack.id));
        let dependents = graph
            .dependents(only_deletes(&stack.id).then_some(&stack.id))
            .into_iter()
            .filter(|id| goes_last(&stack.id, id))
            .chain(self.former_dependents.get(&stack.id).into_iter().flatten());
        // One approval serves all stacks of a pull request.
        let needs_approval = forecasts.get(&stack.id)?.approval_not_by.is_some();
        let may_destroy_nothing = |id: &StackId| {
            let preview = outcomes.get(id).and_then(|outcome| outcome.preview());
            forecasts.get(id).is_some_and(|forecast| forecast.stop == Some(Cause::Destroys))
                && preview.is_some_and(|it| it.assumes.iter().any(|assumption| !assumption.unknown.is_empty()))
        };
        let reason = |id: &StackId| {
            let left = self.left_unresolved(id);
            let why = match outcomes.get(id).map(|outcome| outcome.state()) {
                Some(State::Failed) => Some(ObstacleReason::PreviewFailed),
                Some(State::Waiting) => Some(ObstacleReason::MayNeedCommand),
                Some(State::Skipped) => None,
                Some(_) if may_destroy_nothing(id) => Some(ObstacleReason::MayNeedCommand),
                Some(_) if let Some(forecast) = forecasts.get(id) => forecast.as_obstacle(),
                Some(_) => left.filter(|_| self.has_steps_left(id)),
                None => left.or(self.is_held_elsewhere(id).then_some(ObstacleReason::MayNeedCommand)),
            };
            why.filter(|why| !(needs_approval && *why == ObstacleReason::NeedsApproval))
                .or(readers_without_new_outputs.contains(id).then_some(ObstacleReason::MayNeedCommand))
        };
        // A source that only deletes goes first all the same, and one that does not deploy may be blocked in its turn.
        let sources = stack.settings.promote_from.iter().flat_map(|id| {
            let is_behind = forecasts.contains_key(id)
                || self.changing_elsewhere.contains(id)
                || self.history(id).unresolved.is_some();
            graph.forerunners([id]).into_iter().filter(move |_| is_behind).chain([id])
        });
        let reasons =
            dependencies.chain(dependents).chain(sources).filter_map(|id| Some((reason(id)?, graph.rank(id), id)));
        let (why, _, id) = reasons.min()?;
        Some(Obstacle { id: id.clone(), why, pulls: self.history(id).undeployed_pulls() })
    }

    fn history(&self, id: &StackId) -> &StackHistory {
        let mut elsewhere = self.other_ledgers.iter().map(|ledger| ledger.history(id));
        let own = self.ledger.history(id);
        match self.scope.holds(id) {
            true => own,
            false => elsewhere
                .find(|it| it.departure.is_none() && (it.unresolved.is_some() || it.soak_start().is_some()))
                .unwrap_or(StackHistory::empty()),
        }
    }

    /// Steps that the config no longer has are not left to run.
    fn has_steps_left(&self, id: &StackId) -> bool {
        let has_steps = self.catalog.get(id).is_some_and(|it| !it.settings.steps(StepPoint::AfterDeploy).is_empty());
        has_steps && self.history(id).has_unfinished_steps()
    }

    fn is_held_elsewhere(&self, id: &StackId) -> bool {
        self.changing_elsewhere.contains(id)
            && self.catalog.get(id).is_some_and(|it| it.settings.deploy == DeployMode::OnRequest)
    }
}
