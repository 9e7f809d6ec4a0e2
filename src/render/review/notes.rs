//! What the review comment says beside the diffs.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use jiff::Timestamp;

use super::{EarlierReview, MARKUP, MOST_REASONS, Notable, Previews};
use crate::adapters::findings::Undeclared;
use crate::core::deploy::forecast::{Forecast, Leftover, SideEffect};
use crate::core::diff::LineKind;
use crate::core::failure::Reason;
use crate::core::ids::{CommitId, PullNumber, StackId};
use crate::core::markup::Markup;
use crate::core::outcome::Outcome;
use crate::core::stack::{Claim, Claims, DeployMode, Guards, Loosened, Renames, Stack};
use crate::core::state::State;
use crate::core::unsaved::UnsavedState;
use crate::render::words::{Number, earlier_pulls, from_pulls, subject};

const MOST_RENAMES: usize = 20;

/// What a reviewer would miss from the diffs alone.
#[derive(Debug, Clone, Default)]
pub struct Notes {
    pub claims: Claims,
    /// The dependencies that may deploy first, and that this job has not previewed. They have undeployed changes, or
    /// the same change touches them in another scope.
    pub changing_dependencies: BTreeSet<StackId>,
    /// Stacks that the change removes.
    pub removed: Vec<StackId>,
    /// It also adds a stack, which may be a removed one under another id.
    pub adds_stacks: bool,
    pub renamed: Renames,
    /// For a rename, by its old id, why the state may not be the same after all.
    pub rename_caveats: BTreeMap<StackId, RenameCaveat>,
    /// Retired stacks that the change removes although their deletes have not deployed.
    pub removed_too_early: Vec<StackId>,
    pub loosened: BTreeMap<Loosened, Vec<StackId>>,
    /// The groups of stacks that have one state, where one of them is previewed.
    pub twins: BTreeSet<Vec<StackId>>,
    /// The guards that will hold at the merge, where they may be stricter than the stack's settings.
    pub guards: BTreeMap<StackId, Guards>,
    /// The directories that the change touches which look like stacks, but are not declared.
    pub undeclared: BTreeMap<Undeclared, Vec<String>>,
    /// Warnings about the config, as plain sentences.
    pub of_config: Vec<String>,
    /// The branch that the pull request is for, if that is not the deploy branch.
    pub other_branch: Option<String>,
    /// The repository is public and there is no key, so there is no fingerprint.
    pub values_uncovered: bool,
    pub dependabot: bool,
    pub keyed: bool,
    pub stale: Option<StaleBase>,
    pub earlier_reviews: Vec<EarlierReview>,
    /// For each stack that has something to deploy.
    pub forecasts: BTreeMap<StackId, Forecast>,
    /// The stacks whose undeployed changes a failed apply has begun to deploy.
    pub partly_applied: Vec<StackId>,
    pub leftovers: Vec<Leftover>,
    pub side_effects: Vec<SideEffect>,
    /// The time for which the forecasts were made.
    pub now: Timestamp,
    pub is_ledger_unread: bool,
    /// The stacks that the deploy branch has changed in commits which the ledger lacks.
    pub unrecorded: Vec<StackId>,
    /// For a stack whose outputs change, the stacks of other scopes that read them.
    pub readers_elsewhere: BTreeMap<StackId, Vec<StackId>>,
    /// Maps each stack that changes its outputs and has `previewDependents: false` to the dependents that may be
    /// affected, directly or not.
    pub readers_without_new_outputs: BTreeMap<StackId, Vec<StackId>>,
    /// For a stack with changes, the merged pull requests that have not deployed to it yet.
    pub undeployed: BTreeMap<StackId, Vec<PullNumber>>,
    /// The previewed stacks whose last deploy could not save its state.
    pub unsaved: BTreeMap<StackId, UnsavedState>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RenameCaveat {
    /// The backend is the same, and the variables differ.
    OtherEnv,
    /// Only `renamedFrom` says so.
    OnlyDeclared,
    /// `renamedFrom` has stayed in the config since an earlier change, so the review does not mention it.
    DeclaredEarlier,
}

/// The pull request's base has commits that the checkout lacks, and they change these previewed stacks.
#[derive(Debug, Clone)]
pub struct StaleBase {
    pub branch: String,
    pub tip: CommitId,
    pub stacks: Vec<StackId>,
}

impl StaleBase {
    pub fn warning(&self, markup: Markup) -> String {
        format!(
            "This preview has a stale base: {} is at {} by now, and has changed {} since. The diff may show those changes undone. \
             Update the pull request's branch for a true one; running the job again keeps the old base.",
            markup.name(&self.branch),
            self.tip.short(),
            markup.names(&self.stacks)
        )
    }
}

impl Notes {
    fn new_renames(&self) -> impl Iterator<Item = (&StackId, &StackId)> {
        self.renamed
            .iter()
            .filter(|(old, _)| !matches!(self.rename_caveats.get(*old), Some(RenameCaveat::DeclaredEarlier)))
    }

    pub fn has_warnings(&self) -> bool {
        !self.removed.is_empty()
            || !self.removed_too_early.is_empty()
            || !self.undeclared.is_empty()
            || !self.of_config.is_empty()
            || !self.loosened.is_empty()
            || self.new_renames().next().is_some()
    }

    /// `twins` are the other stacks that have this stack's state. Their guards hold for it too.
    pub fn add_twins<'s>(&mut self, stack: &Stack, twins: impl Iterator<Item = &'s Stack>) {
        let mut ids = BTreeSet::from([stack.id.clone()]);
        for twin in twins {
            self.guards.insert(stack.id.clone(), self.guards_of(stack).stricter_of(&self.guards_of(twin)));
            ids.insert(twin.id.clone());
        }
        self.twins.extend((ids.len() > 1).then(|| Vec::from_iter(ids)));
    }

    pub fn guards_of(&self, stack: &Stack) -> Guards {
        self.guards.get(&stack.id).into_iter().fold(Guards::of(&stack.settings), Guards::stricter_of)
    }

    fn unsaved_warnings(&self, markup: Markup) -> Vec<String> {
        let warning = |(id, unsaved): (&StackId, &UnsavedState)| {
            let (failure, remedy) = (markup.failure(&unsaved.failure()), markup.remedy(id, unsaved.remedy()));
            let name = markup.name(id);
            let lead = match self.removed.contains(id) || self.removed_too_early.contains(id) {
                true => format!("Do not merge this yet. Once {name} is removed, nothing guards its unsaved state."),
                false => format!("The preview of {name} may be wrong."),
            };
            format!("{lead} {failure} {remedy} Post commands on a merged pull request.")
        };
        self.unsaved.iter().map(warning).collect()
    }

    pub fn warnings(&self, markup: Markup) -> Vec<String> {
        let removed = (!self.removed.is_empty()).then(|| {
            let names = markup.names(&self.removed);
            let if_renamed = " If this is a rename and the state is the same, do not destroy it: add `renamedFrom` to the new stack's entry.";
            let if_renamed = if self.adds_stacks { if_renamed } else { "" };
            format!("This change removes {names}. Nothing is destroyed: the objects live on, and nothing manages them. To destroy them, first merge `destroy: true` in the stack's entry.{if_renamed}")
        });
        let undeclared = self.undeclared.iter().take(MOST_REASONS);
        let undeclared =
            undeclared.map(|(what, dirs)| what.warning(&dirs.iter().map(String::as_str).collect::<Vec<_>>(), markup));
        let stale = self.stale.as_ref().map(|stale| stale.warning(markup));
        let too_early = (!self.removed_too_early.is_empty()).then(|| {
            format!(
                "This change removes {} before the objects have been destroyed. They would remain, unmanaged, and a retired stack that they depend on could be destroyed under them. Deploy the deletes first.",
                markup.names(&self.removed_too_early)
            )
        });
        let twins = self.twins.iter().take(MOST_REASONS).map(|ids| {
            format!("{} have the same state, so each would undo the other. Give each a state of its own, or remove one in this change.", markup.names(ids))
        });
        let loosened = self.loosened.iter().map(|(what, ids)| loosening(*what, &markup.names(ids)));
        self.unsaved_warnings(markup)
            .into_iter()
            .chain(stale)
            .chain(twins)
            .chain(loosened)
            .chain(too_early)
            .chain(removed)
            .chain(undeclared)
            .chain(self.of_config.iter().take(MOST_REASONS).map(|warning| markup.sentence(warning)))
            .collect()
    }
}

impl Previews<'_> {
    /// One sentence that names the stacks which pass the test. It is `None` if none does.
    pub(super) fn about(
        &self,
        outcomes: &[&Outcome],
        test: impl Fn(&Outcome, &Stack) -> bool,
        verbs: [&str; 2],
        rest: &str,
    ) -> Option<String> {
        let catalog = self.catalog?;
        let passes = |outcome: &&&Outcome| catalog.get(&outcome.id).is_some_and(|stack| test(outcome, stack));
        let ids: Vec<&StackId> = outcomes.iter().filter(passes).map(|outcome| &outcome.id).collect();
        (!ids.is_empty()).then(|| format!("{} {} {rest}", MARKUP.names(&ids), Number::of(ids.len()).pick(verbs)))
    }

    pub(super) fn notes_on_stacks(&self, notable: &Notable<'_>) -> Vec<String> {
        let mut notes = vec![
            self.about(
                &self.in_state(State::Skipped),
                |_, _| true,
                ["is", "are"],
                "left out by `exclude` or `skip`, and will not deploy.",
            ),
            self.about(
                &notable.waiting,
                |outcome, _| lacks_a_state(outcome),
                ["has", "have"],
                "no state yet, and this job may not write the empty one that the backend needs for a preview. After the merge, the report has the diff and the deploy command.",
            ),
        ];
        notes.extend(self.notes_on_the_chain(notable).into_iter().map(Some));
        notes.extend(self.notes_on_renames());
        notes.extend(self.notes_on_outputs());
        let behind = notable.pending.iter().filter_map(|outcome| self.notes.undeployed.get_key_value(&outcome.id));
        let note = |(id, pulls): (&StackId, &Vec<_>)| match self.notes.partly_applied.contains(id) {
            true => format!(
                "An apply of {} has failed, so some changes{} may be live. This diff starts from what that apply has left.",
                MARKUP.name(id),
                from_pulls(pulls)
            ),
            false => format!("The diff of {} may also have {}", MARKUP.name(id), earlier_pulls(pulls)),
        };
        notes.extend(behind.take(MOST_REASONS).map(note).map(Some));
        notes.extend(self.notes_on_refreshing());
        notes.extend(self.notes_on_the_merge().into_iter().map(Some));
        notes.into_iter().flatten().collect()
    }

    fn notes_on_renames(&self) -> Vec<Option<String>> {
        let note = |(old, new): (&StackId, &StackId)| {
            let creates = self
                .outcomes
                .iter()
                .filter(|it| it.id == *new)
                .filter_map(Outcome::preview)
                .any(|it| it.diff.counts().create > 0);
            let text = match self.notes.rename_caveats.get(old) {
                None => "renamed, same state. Its history goes with it.",
                Some(RenameCaveat::OtherEnv) => {
                    "renamed, same state. Its history goes with it. Its `env` changes, though. If that selects another state, nothing manages the old objects any more."
                }
                Some(RenameCaveat::OnlyDeclared) if creates => {
                    "renamed, as `renamedFrom` declares. Its history goes with it. ⚠️ Sluiceway cannot confirm that the state is the same, and the diff creates objects. If those exist already, move the state before you merge."
                }
                Some(RenameCaveat::OnlyDeclared | RenameCaveat::DeclaredEarlier) => {
                    "renamed, as `renamedFrom` declares. Its history goes with it. Sluiceway cannot confirm that the state is the same."
                }
            };
            format!("{} → {}: {text}", MARKUP.name(old), MARKUP.name(new))
        };
        let more = self.notes.new_renames().count().saturating_sub(MOST_RENAMES);
        let rest = (more > 0).then(|| format!("{} renamed.", subject(more, "more stack", ["is", "are"])));
        self.notes.new_renames().take(MOST_RENAMES).map(note).map(Some).chain([rest]).collect()
    }

    /// For stacks in which only outputs change, says whether those deploy. Stacks with the same sentence share a note.
    fn notes_on_outputs(&self) -> Vec<Option<String>> {
        let mut only_outputs = self.in_state(State::InSync);
        only_outputs.retain(|outcome| outcome.changes_outputs());
        let rest = |outcome: &Outcome, stack: &Stack| {
            let fate = match &stack.settings {
                _ if self.forecast(outcome).is_some_and(|forecast| !forecast.deploys()) => {
                    "Those need a deploy, and the merge alone may not be enough for that."
                }
                settings if settings.deploys_empty_diff() => "`deployInSync` deploys those.",
                settings if settings.deploys_outputs() => "Those deploy, since another stack may read them.",
                settings if settings.deploy_in_sync.is_none() => {
                    "Those will not be deployed while no other stack reads them. Set `deployInSync` to deploy them."
                }
                _ => "Those will not be deployed. Set `deployInSync` to deploy them.",
            };
            let changed = outcome.preview().into_iter().flat_map(|preview| &preview.changed_outputs);
            let removed = Vec::from_iter(changed.filter(|it| it.mark == LineKind::Removed).map(|it| &it.name));
            let removes =
                if removed.is_empty() { String::new() } else { format!(" (it removes {})", MARKUP.names(&removed)) };
            format!(
                "only outputs: {}{removes}. {fate}",
                outcome.preview().map(|preview| MARKUP.outputs(preview)).unwrap_or_default()
            )
        };
        let texts: BTreeSet<String> =
            only_outputs.iter().filter_map(|outcome| Some(rest(outcome, self.catalog?.get(&outcome.id)?))).collect();
        let note = |text: &String| {
            self.about(&only_outputs, |one, stack| rest(one, stack) == *text, ["changes", "change"], text)
        };
        texts.iter().take(4 * MOST_REASONS).map(note).collect()
    }

    /// Warns of resource types that a preview gets wrong without a refresh. Stacks with the same types share a note.
    fn notes_on_refreshing(&self) -> Vec<Option<String>> {
        let previewed: Vec<&Outcome> = self.outcomes.iter().filter(|outcome| outcome.preview().is_some()).collect();
        let stacks = previewed.iter().filter_map(|outcome| self.catalog?.get(&outcome.id));
        let sets: BTreeSet<&[String]> =
            stacks.map(Stack::lacks_refresh_for).filter(|types| !types.is_empty()).collect();
        let note = |types: &[String]| {
            let rest =
                format!("{}, which a preview gets wrong without a refresh. Set `refresh: true`.", MARKUP.names(types));
            self.about(&previewed, |_, stack| stack.lacks_refresh_for() == types, ["has", "have"], &rest)
        };
        sets.into_iter().map(note).collect()
    }

    pub(super) fn notes_on_the_run(&self, notable: &Notable<'_>) -> Vec<String> {
        let mut notes = Vec::new();
        if notable.is_empty() {
            return notes;
        }
        notes.extend(self.notes.other_branch.as_ref().map(|branch| {
            format!(
                "This pull request is for {}, not the deploy branch, so its merge deploys nothing.",
                MARKUP.name(branch)
            )
        }));
        notes.extend(self.reasons());
        if self.notes.values_uncovered && !notable.pending.is_empty() {
            notes.push("Values are not covered: in a public repository they could be guessed from a fingerprint. Set the `fingerprint-key` input to cover them.".to_owned());
        }
        if self.notes.dependabot
            && (!self.notes.keyed || self.outcomes.iter().any(|outcome| outcome.standing().failure().is_some()))
        {
            notes.push("Dependabot has secrets of its own. Add the tool's credentials there too, and the fingerprint key if deploys have one.".to_owned());
        }
        notes
    }

    /// Why stacks were previewed, where that is not obvious.
    fn reasons(&self) -> Vec<String> {
        let mut alike: BTreeMap<Reverse<&Claim>, Vec<&str>> = BTreeMap::new();
        for (id, claim) in &self.notes.claims {
            alike.entry(Reverse(claim)).or_default().push(id);
        }
        let said = alike.into_iter().filter_map(|(Reverse(claim), ids)| {
            let who = match claim {
                Claim::Global(_) | Claim::Incomplete | Claim::Unclaimed(_) => "Every stack was".to_owned(),
                _ => format!("{} {}", MARKUP.names(&ids), Number::of(ids.len()).pick(["was", "were"])),
            };
            Some(format!("{who} previewed because {}.", MARKUP.claim(claim, Number::of(ids.len()))?))
        });
        said.take(MOST_REASONS).collect()
    }
}

fn loosening(what: Loosened, stacks: &str) -> String {
    match what {
        Loosened::RequireApproval => {
            format!(
                "This change loosens a guard: it turns `requireApproval` off for {stacks}. If a stack has changes to deploy, they still need an approval. If it has none, the guard is off once this is merged."
            )
        }
        Loosened::Deploy(was) => format!(
            "This change loosens a guard: it takes `deploy: {}` away from {stacks}. If a stack has changes to deploy, the old setting still holds for them. If it has none, the new setting holds once this is merged.",
            DeployMode::WORDS[was as usize]
        ),
        Loosened::Approvers => format!(
            "This change loosens a guard: it lets somebody new approve {stacks}. If a stack has changes to deploy, its old `approvers` judge them. If it has none, the new list holds once this is merged."
        ),
        Loosened::BreakGlass => format!(
            "This change loosens a guard: it adds to the `breakGlass` of {stacks}. Those people can override the guards once the stack is up to date."
        ),
        Loosened::Calendar => format!(
            "This change loosens a guard: it shortens or removes a freeze of {stacks}, or widens the `deployWindows`. That holds at once, also for this change."
        ),
        Loosened::Promotion => format!(
            "This change loosens a guard: it shortens the `soak` of {stacks}, or takes a stack out of `promoteFrom`. That holds at once, also for this change."
        ),
        Loosened::Ignore => format!(
            "This change loosens a guard: `ignore` now covers {stacks}, in the same directory or in a new one. Sluiceway neither previews nor deploys an ignored stack."
        ),
        Loosened::Policies => {
            format!("This change loosens a guard: it takes a directory out of the `policies` of {stacks}.")
        }
        Loosened::PolicyFiles => {
            format!(
                "This change may loosen a guard: it edits the `policies` of {stacks}, and is judged by the edited ones."
            )
        }
        Loosened::ValueFingerprint => format!(
            "This change loosens a guard: it turns `valueFingerprint` off for {stacks}. Values that nobody reviewed can then deploy."
        ),
        Loosened::IgnoreValues => format!(
            "This change loosens a guard: it adds to the `ignoreValues` of {stacks}. Values at those paths can then deploy unreviewed."
        ),
        Loosened::CombineReviews => format!(
            "This change loosens a guard: it turns `combineReviews` on for {stacks}. The sum of several reviews can then deploy."
        ),
    }
}

pub(super) fn lacks_a_state(outcome: &Outcome) -> bool {
    outcome.standing().failure().is_some_and(|failure| failure.reason == Reason::NoStateYet)
}
