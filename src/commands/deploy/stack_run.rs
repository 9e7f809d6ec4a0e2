//! Takes one stack through its stages: preview, decide, apply and settle. The pure ones are in `core`.

use std::cell::{Cell, RefCell};

use tracing::{Instrument, debug_span};

use super::{
    apply::apply,
    context::Context,
    fresh::{self, Fresh},
    recover::recover,
    request::Trigger,
    throttle::PlaceInWave,
    trace,
};
use crate::commands::fault::RunFault;
use crate::core::deploy::{Findings, FollowUp, SettledStack, dependents, settle};
use crate::core::diff::{Preview, PreviewRequest, Purpose, Refresh};
use crate::core::escape;
use crate::core::failure::{Failure, Notice, Reason};
use crate::core::gate::{self, Authority, Blocker, Cause, Decision, Facts, assumptions, outlook::Outlook};
use crate::core::ledger::{Consent, Override, PreviewedAt, Replacement, StackEvent, StackHistory};
use crate::core::outcome::{Outcome, StackResult, StricterGuards};
use crate::core::review::ReviewedDiff;
use crate::core::stack::Stack;
use crate::core::state::State;

/// How often we preview a stack while other runs keep changing its history.
const MOST_TRIES: usize = 3;
const KEPT_OVERTAKEN: &str =
    "Other runs kept deploying this stack or its dependencies, so this run applied nothing. Run this job again.";

pub struct StackRun<'a> {
    pub context: &'a Context<'a>,
    pub stack: &'a Stack,
    pub blocker: Option<Blocker>,
    /// Only the first preview may send the stack back behind its dependents.
    pub has_waiting_dependents: Cell<bool>,
    pub place_in_wave: Cell<Option<PlaceInWave<'a>>>,
    /// What the report must say of the deploy, beside its result.
    pub notices: RefCell<Vec<Notice>>,
}

/// How one preview, and whatever followed from it, ended.
enum Round {
    NotAttempted(StackResult),
    Attempted(StackResult),
    PreviewAgainNow,
    PreviewAgainLater,
}

impl<'a> StackRun<'a> {
    /// Gives `None` if the stack must have another turn after its dependents.
    pub async fn run(self, authority: Authority) -> Option<SettledStack> {
        let (context, id) = (self.context, &self.stack.id);
        let before = context.history(id);
        let is_replace = self.replacement(authority).is_some();
        let span = debug_span!("stack", id = %escape::log_line(id));
        let (mut result, attempted) = self.until_settled(authority).instrument(span).await?;
        if let StackResult::Superseded { later, .. } = &mut result {
            *later = context.at.later_commit(&context.journal.ledger(), id);
        }
        let settings = &self.stack.settings;
        let is_stricter = |stack: &Stack, history: &StackHistory| {
            history.guards_at(context.at.position, &stack.settings).is_stricter_than(settings)
        };
        let twin = context.run.twins_of(self.stack).find(|twin| is_stricter(twin, &context.history(&twin.id)));
        let of_twin = twin.map(|twin| StricterGuards::OfTwin(twin.id.clone()));
        let stricter_guards = is_stricter(self.stack, &before).then_some(StricterGuards::Former).or(of_twin);
        let outlook = match result.state().is_unresolved() {
            true => {
                let behind = context.journal.ledger().unresolved_among(context.run.catalog().graph.dependencies(id));
                let facts =
                    self.facts(Authority::Reviews).await.unwrap_or_else(|_| self.facts_from_ledger(Authority::Reviews));
                Outlook::new(self.stack, &facts, result.preview(), behind)
            }
            false => Outlook::default(),
        };
        let is_overridden = authority.is_override() && attempted && !context.run.dry_run;
        let overridden =
            is_overridden.then(|| Override { by: context.person.to_owned(), reason: context.reason.to_owned() });
        let outcome = Outcome {
            deploy_notices: self.notices.take(),
            stricter_guards,
            outlook,
            overridden,
            is_unused_replace: is_replace && !attempted,
            ..Outcome::new(id, result)
        };
        let mut settled = SettledStack::after_turn(outcome, attempted, &before, context.at);
        settled.leave_out_what_is_still_to_come(context.run.catalog(), &context.journal.ledger());
        Some(settled)
    }

    /// Gives the result, and whether a deploy was attempted.
    async fn until_settled(&self, mut authority: Authority) -> Option<(StackResult, bool)> {
        if let Authority::Recovery(recovery) = authority {
            // The stack must not wait for its dependents, because its next turn would repeat the restore or discard.
            self.has_waiting_dependents.set(false);
            match recover(self.context, self.stack, recovery).await {
                Ok(notice) => self.notices.borrow_mut().push(notice),
                Err(result) => return Some((*result, false)),
            }
        }
        for _ in 0..MOST_TRIES {
            if let Some(by) = self.context.superseding(&self.stack.id) {
                return Some((StackResult::superseded(by, None), false));
            }
            if let Some(failure) = self.context.breakdown.borrow().clone() {
                return Some((StackResult::failed(failure, None), true));
            }
            let seen = self.now();
            let is_replace = self.replacement(authority).is_some();
            let was_up_to_date = !self.context.history(&self.stack.id).needs_preview_at(seen.position);
            match self.round(authority, seen).await {
                // No merged change asks for a replace, or for the repair of drift. So if one is stopped, the stack stays
                // up to date, and the end of a hold does not retry it.
                Round::NotAttempted(result) if was_up_to_date && (is_replace || result.is_held_command()) => {
                    return Some((result, false));
                }
                Round::NotAttempted(result) => {
                    let result = self.settle(authority, result, seen).await;
                    match self.as_repair(authority, &result).await {
                        Some(repair) => authority = repair,
                        None => return Some((result, false)),
                    }
                }
                Round::Attempted(result) => return Some((self.settle(authority, result, self.now()).await, true)),
                Round::PreviewAgainNow => {}
                Round::PreviewAgainLater => return None,
            }
        }
        let result = StackResult::failed(Failure::new(Reason::StalePlan, KEPT_OVERTAKEN), None);
        Some((self.settle(authority, result, self.now()).await, true))
    }

    async fn round(&self, authority: Authority, seen: PreviewedAt) -> Round {
        let mut facts = match self.facts(authority).await {
            Ok(facts) => facts,
            Err(fault) => return Round::NotAttempted(StackResult::failed(fault.into(), None)),
        };
        let replacing = facts.replacement.as_ref().map(|it| self.stack.replacing(&it.address));
        let stack = replacing.as_ref().unwrap_or(self.stack);
        let Fresh { preview: fresh, deploy, not_filled_in } =
            match fresh::preview(self.context, stack, &facts, || self.place_in_wave.take()).await {
                Ok(fresh) => fresh,
                Err(failure) => return Round::NotAttempted(settle::failed_preview(failure, self.blocker.as_ref())),
            };
        // A preview without a plan has had the outputs that the stack awaits.
        facts.awaited.take_if(|_| deploy.is_none());
        let decision = gate::decide(&facts, &fresh);
        debug_span!("decide").in_scope(|| trace::decision(&facts, &fresh, &decision));
        match (decision, deploy) {
            (Decision::InSync, _) => Round::NotAttempted(StackResult::InSync(fresh)),
            (Decision::Stop(Cause::DryRun), _) | (Decision::Deploy(_), None) => {
                Round::Attempted(StackResult::Stopped(fresh, Cause::DryRun))
            }
            (Decision::Stop(cause), _) if let Some(asked) = facts.replacement => {
                // The answer shows this diff with its command, so that command must force the replace too.
                if fresh.hash != asked.hash && fresh.diff.replaces(&asked.address) {
                    let offer = StackEvent::ReplaceOffered(Replacement { hash: fresh.hash, ..asked });
                    self.context.record(&stack.id, vec![offer]);
                }
                Round::NotAttempted(StackResult::Stopped(fresh, cause))
            }
            (Decision::Stop(mut cause), deploy) => {
                if let Cause::Moved(moved) = &mut cause {
                    let mut closest = facts.evidence.iter().filter(|change| change.source == moved.review);
                    let had_unknowns = closest.any(|it| it.shown.as_ref().is_some_and(ReviewedDiff::must_be_filled_in));
                    moved.not_filled_in = not_filled_in.filter(|_| had_unknowns);
                }
                // The plan holds the stack's directory, which the next preview needs.
                drop(deploy);
                Round::NotAttempted(StackResult::Stopped(self.find_unsteady_paths(fresh, &cause).await, cause))
            }
            (Decision::PreviewAgainLater, _) => Round::PreviewAgainLater,
            (Decision::Deploy(permit), Some(deploy)) => {
                drop(self.place_in_wave.take());
                let applied = apply(self.context, self.stack, deploy, permit, seen, &self.notices)
                    .instrument(debug_span!("apply"))
                    .await;
                applied.into_result(fresh).map_or(Round::PreviewAgainNow, Round::Attempted)
            }
        }
    }

    async fn facts(&self, authority: Authority) -> Result<Facts<'a>, RunFault> {
        let mut facts = self.facts_from_ledger(authority);
        if let Some(holds) = &self.context.holds {
            holds.read_scopes_of(&self.stack.settings.promote_from).await;
        }
        facts.hold = self.context.hold_of(self.stack);
        match self.context.trigger {
            Some(Trigger { branch_run, .. }) => {
                Ok(branch_run.with_approvers_only(branch_run.with_standing_approvals(facts).await?).await)
            }
            None => Ok(facts),
        }
    }

    fn facts_from_ledger(&self, authority: Authority) -> Facts<'a> {
        let (Context { run, at, job, person, reason, .. }, ledger) = (self.context, self.context.journal.ledger());
        let mut changes = at.changes_of(&self.stack.id, ledger.history(&self.stack.id));
        changes.retain(|_| authority != Authority::AlreadyHadTurn);
        let undeployed = ledger.history(&self.stack.id).undeployed_at(at.position);
        let facts = Facts::gather(self.stack, (run.catalog(), run.scope), &changes, (&ledger, at.position), job);
        Facts {
            authority,
            person,
            reason,
            replacement: self.replacement(authority),
            key_id: run.key_id,
            dry_run: run.dry_run,
            unsaved_state: facts.unsaved_state.or_else(|| self.unsaved_file()),
            blocker: self.blocker.clone(),
            awaited: facts
                .awaited
                .or_else(|| assumptions::awaited_elsewhere(run.scope, &undeployed, self.blocker.iter())),
            has_waiting_dependents: self.has_waiting_dependents.take(),
            ..facts
        }
    }

    /// The forced replace that the command stands for, if it has the hash of one.
    fn replacement(&self, authority: Authority) -> Option<Replacement> {
        let ledger = self.context.journal.ledger();
        ledger.history(&self.stack.id).replacements_with(authority.confirmed_hash()).first().copied().cloned()
    }

    /// A terminal has no ledger, so there the tool's file is what remembers an unsaved state.
    fn unsaved_file(&self) -> Option<Failure> {
        let file = self.context.is_at_terminal().then(|| self.context.run.engine.unsaved_file(self.stack))??;
        Some(Failure::new(Reason::StateNotSaved, format!("An earlier deploy left its state in `{file}`.")))
    }

    async fn settle(&self, authority: Authority, result: StackResult, seen: PreviewedAt) -> StackResult {
        let (context, stack, span) = (self.context, self.stack, debug_span!("settle"));
        let result = match context.is_at_terminal() {
            true => settle::with_unsaved_state_at_terminal(result, &context.history(&stack.id)),
            false => settle::with_unsaved_state(result, &context.history(&stack.id)),
        };
        let follow_up = match context.run.engine.is_cancelled() {
            true => FollowUp::None,
            false => settle::follow_up_for(&result, &context.history(&stack.id), !context.is_at_terminal()),
        };
        let findings = self.follow_up(follow_up).instrument(span.clone()).await.unwrap_or_else(Findings::PreviewFailed);
        if settle::has_skipped_its_steps(stack, &result, &context.history(&stack.id), seen.position) {
            context.record(&stack.id, vec![StackEvent::StepsPending { job: context.job.clone() }]);
        }
        let history = context.history(&stack.id);
        let needs_consent = history.guards_at(seen.position, &stack.settings).require_approval && !context.run.dry_run;
        let command = authority.confirmed_hash().filter(|_| needs_consent).map(|it| Consent::new(context.person, it));
        let (result, events) = settle::settle(result, findings, &stack.settings, &history, seen, command);
        if events.iter().any(|event| matches!(event, StackEvent::InSync { .. })) {
            context
                .journal
                .tell_dependents(context.run, dependents::outside_deploy(&stack.id, &history, seen.position));
            if history.expects_changes_at(seen.position) || history.has_unchecked_doubt() {
                context.begin_soak(stack);
            }
        }
        tracing::debug!(parent: &span, ?events, "It ends as {}.", result.state().word());
        context.record(&stack.id, events);
        result
    }

    async fn follow_up(&self, follow_up: FollowUp) -> Result<Findings, Failure> {
        let plain = match follow_up {
            FollowUp::None => return Ok(Findings::None),
            FollowUp::WhatIsLeft(refresh) => return Ok(Findings::WhatIsLeft(self.show(refresh).await?)),
            FollowUp::CheckDoubt(Some(plain)) => *plain,
            FollowUp::CheckDoubt(None) => self.show(Refresh::Off).await?,
        };
        let always_refreshes = self.stack.settings.refresh.is_on();
        let refreshed = if always_refreshes { None } else { Some(self.show(Refresh::On).await?.into()) };
        Ok(Findings::Doubt { plain, refreshed })
    }

    /// The authority to try again with, if a dispatch or an override turns out to ask for a repair.
    async fn as_repair(&self, authority: Authority, result: &StackResult) -> Option<Authority> {
        let (hash, repair) = settle::possible_repair(authority, result)?;
        let is_repair = match result.preview().filter(|preview| preview.refresh.is_on()) {
            Some(refreshed) => settle::is_repair(hash, result, refreshed),
            // If the refresh fails, the repair's own preview reports that.
            None => self
                .show(Refresh::On)
                .await
                .map_or(result.state() == State::InSync, |it| settle::is_repair(hash, result, &it)),
        };
        is_repair.then_some(repair)
    }

    /// If only values differ from what was expected, a second preview shows whether they differ in every preview.
    async fn find_unsteady_paths(&self, mut fresh: Preview, cause: &Cause) -> Preview {
        if cause.is_only_about_values(&fresh)
            && let Ok(second) = self.show(fresh.refresh).await
        {
            fresh.unsteady_paths = fresh.by_path.differing(&second.by_path);
        }
        fresh
    }

    async fn show(&self, refresh: Refresh) -> Result<Preview, Failure> {
        Ok(fresh::plan(self.context, self.stack, PreviewRequest::new(Purpose::Show, refresh)).await?.preview)
    }

    /// What a preview that starts now is based on.
    fn now(&self) -> PreviewedAt {
        let revision = self.context.journal.ledger().history(&self.stack.id).revision;
        PreviewedAt { position: self.context.at.position, revision }
    }
}
