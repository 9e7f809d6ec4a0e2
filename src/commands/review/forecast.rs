//! Reads what the forecast needs from GitHub.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::commands::{BranchRun, deploy};
use crate::core::deploy::forecast::Forecaster;
use crate::core::ids::{CommitId, StackId};
use crate::core::ledger::{Ledger, MergedPull, Position, UndeployedChange};
use crate::core::outcome::Outcome;
use crate::core::review::{NoReviewReason, Pull, Review, ReviewRecord};
use crate::core::stack::{Claim, Memberships};
use crate::core::state::State;
use crate::render::review::Notes;

/// What a forecast is made against.
#[derive(Default)]
pub struct Surroundings {
    /// It is empty if it could not be read.
    pub ledger: Ledger,
    /// The stacks that the pull request claims in other scopes.
    pub changing_elsewhere: Vec<StackId>,
}

/// The stacks that the commits between the ledger's head and the pull request's base claim. No deploy run has recorded
/// those commits, perhaps because it was dropped or because the config had an error.
pub async fn stacks_with_unrecorded_changes(
    branch_run: BranchRun<'_>,
    ledger: &Ledger,
    base: &CommitId,
) -> Vec<StackId> {
    let Some(head) = ledger.head.as_ref().filter(|head| head.commit != *base) else { return Vec::new() };
    branch_run.claims_between(&head.commit, base).await.unwrap_or_default().into_keys().collect()
}

/// `earlier` is the record that the comment has so far, with the time of its writing.
pub async fn add(
    branch_run: BranchRun<'_>,
    pull: &Pull,
    outcomes: &[Outcome],
    earlier: Option<(&ReviewRecord, Timestamp)>,
    surroundings: &Surroundings,
    notes: &mut Notes,
) {
    let (run, catalog) = (branch_run.run, branch_run.run.catalog());
    // No approval can have been given for a diff that appears only now.
    let record = ReviewRecord::new(run.scope, pull, run.key_id, outcomes, earlier, usize::MAX);
    let review = Review { record, written_at: Timestamp::MAX };
    let stacks = || outcomes.iter().filter_map(|outcome| catalog.get(&outcome.id));
    let may_be_approved = earlier.is_some() && stacks().any(|stack| notes.guards_of(stack).require_approval);
    let merged = MergedPull::unapproved(pull.number, pull.author.clone());
    let approvals =
        if may_be_approved { branch_run.valid_approvals(&merged).await.unwrap_or_default() } else { Vec::new() };
    let changes = stacks().map(|stack| {
        let approvers = review.approvers(&stack.id, &approvals);
        let change = UndeployedChange {
            pull: Some(MergedPull { approved: !approvers.is_empty(), approvers, ..merged.clone() }),
            direct: notes.claims.get(&stack.id).is_some_and(Claim::is_direct),
            guards: Some(notes.guards_of(stack)).filter(|guards| guards.is_stricter_than(&stack.settings)),
            review: review.stack(&stack.id),
            ..UndeployedChange::unreviewed(0, branch_run.commit, NoReviewReason::NoComment)
        };
        (stack.id.clone(), change)
    });
    let changes = BTreeMap::from_iter(changes);
    let mut after_merge = surroundings.ledger.clone();
    let position = after_merge.add_merge(changes.clone());
    let former_dependents = &branch_run.former_dependents(&after_merge, position).await.unwrap_or_default();

    let forerunners = catalog.graph.forerunners(stacks().map(|stack| &stack.id));
    let followers = catalog.graph.followers(stacks().map(|stack| &stack.id));
    let reaches_other_scope = forerunners.iter().chain(&followers).any(|id| !run.scope.holds(id));
    let other_ledgers = match !notes.is_ledger_unread && reaches_other_scope {
        true => deploy::read_other_ledgers(branch_run)
            .await
            .inspect_err(|_| notes.is_ledger_unread = true)
            .unwrap_or_default(),
        false => Vec::new(),
    };
    let Surroundings { ledger, changing_elsewhere } = surroundings;
    let unreviewed = run.stacks().filter(|stack| ledger.history(&stack.id).unresolved == Some(State::Unreviewed));
    let guarded = stacks().chain(unreviewed).filter(|stack| notes.guards_of(stack).require_approval);
    let earlier = Vec::from_iter(guarded.flat_map(|it| ledger.history(&it.id).authorship_at(Position::MAX).pulls));
    let earlier = earlier.iter().map(|pull| (pull.number, pull)).collect();
    let earlier_approvals = &branch_run.standing_approvals(earlier).await.unwrap_or_default();
    let mut memberships = Memberships::default();
    for stack in stacks() {
        let earlier = ledger.history(&stack.id).authorship_at(Position::MAX).pulls;
        let late = earlier_approvals.values().flat_map(|standing| &standing.after_merge);
        let logins =
            earlier.iter().flat_map(|pull| &pull.approvers).chain(late).chain(approvals.iter().map(|it| &it.by));
        branch_run
            .add_memberships(&mut memberships, &notes.guards_of(stack).approvers, logins.map(String::as_str))
            .await;
    }
    let (other_ledgers, memberships) = (&other_ledgers, &memberships);
    let forecaster = Forecaster {
        catalog,
        scope: run.scope,
        ledger,
        other_ledgers,
        changing_elsewhere,
        memberships,
        earlier_approvals,
        former_dependents,
        now: (run.clock)(),
    };
    notes.now = forecaster.now;
    notes.forecasts = forecaster.forecast(outcomes, changes);
    notes.leftovers = forecaster.leftovers(outcomes, &notes.forecasts);
    notes.side_effects = forecaster.side_effects(outcomes, &notes.forecasts);
}
