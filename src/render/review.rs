//! The review comment: what a merge would do.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use super::{
    Byline, Medium,
    budget::{Fold, Page, Priority},
    caution::caution,
    escape,
    words::{Markup, Number, subject},
};
use crate::core::{
    diff::{Counts, preview::Preview},
    failure::{Failure, Reason},
    gate::outcome::Outcome,
    ids::{CommitId, StackId},
    stack::{
        Policy, Stack,
        catalog::Catalog,
        claims::{Claim, Claims},
    },
    state::State,
    text::count,
};

const MARKUP: Markup = Markup::Markdown;
const OPEN_STACKS: usize = 5;
const MOST_REASONS: usize = 5;

/// What a reviewer would miss from the diffs alone.
#[derive(Debug, Clone, Default)]
pub struct Notes {
    pub claims: Claims,
    /// Stacks that the change removes.
    pub removed: Vec<StackId>,
    /// Root modules that it touches and no entry declares.
    pub undeclared: Vec<String>,
    /// The branch that the pull request is for, if that is not the deploy branch.
    pub other_branch: Option<String>,
    /// A public repository with no key.
    pub values_uncovered: bool,
    pub dependabot: bool,
    pub keyed: bool,
    pub stale: Option<StaleBase>,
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

pub struct Previews<'a> {
    pub outcomes: &'a [Outcome],
    /// `None` for a saved plan, which belongs to no known stack.
    pub catalog: Option<&'a Catalog>,
    pub notes: &'a Notes,
    pub commit: Option<&'a CommitId>,
    /// They are of a pull request.
    pub for_merge: bool,
    pub byline: &'a Byline,
}

impl Notes {
    pub fn has_warnings(&self) -> bool {
        !self.removed.is_empty() || !self.undeclared.is_empty()
    }

    pub fn warnings(&self, markup: Markup) -> Vec<String> {
        let removed = (!self.removed.is_empty()).then(|| {
            let names = markup.names(&self.removed);
            format!("This change removes {names}. Nothing is destroyed: the objects live on, and nothing manages them. To destroy them, merge an empty stack first.")
        });
        let undeclared = (!self.undeclared.is_empty()).then(|| {
            format!("No entry in `sluiceway.yaml` declares the root module in {}, so it is not previewed and never deploys.", markup.names(&self.undeclared))
        });
        let stale = self.stale.as_ref().map(|stale| stale.warning(markup));
        stale.into_iter().chain(removed).chain(undeclared).collect()
    }
}

/// The outcomes that a reviewer must look at.
struct Notable<'a> {
    /// Those that destroy the most come first.
    pending: Vec<&'a Outcome>,
    failed: Vec<&'a Outcome>,
    waiting: Vec<&'a Outcome>,
}

impl Notable<'_> {
    fn is_empty(&self) -> bool {
        self.pending.is_empty() && self.failed.is_empty() && self.waiting.is_empty()
    }
}

impl Previews<'_> {
    pub fn render(&self, medium: Medium) -> String {
        let notable = self.notable();
        let mut page = Page::default();
        if !notable.is_empty() {
            page.text(Priority::Always, format!("### {}: {}\n\n", self.byline.name(), self.headline(&notable)));
        }
        if let Some(caution) = caution(&notable.pending) {
            page.text(Priority::Always, caution);
        }
        self.add_failures(&mut page, &notable.failed);
        for warning in self.notes.warnings(MARKUP) {
            page.text(Priority::Warning, format!("> [!WARNING]\n> {warning}\n\n"));
        }
        add_table(&mut page, &notable.pending);
        let notes = [self.notes_on_stacks(&notable), self.notes_on_the_run(&notable)].concat();
        if !notes.is_empty() {
            page.text(Priority::Warning, notes.iter().map(|note| format!("- {note}\n")).collect::<String>() + "\n");
        }
        add_diffs(&mut page, &notable.pending);
        page.render(medium, &self.footer(&notable))
    }

    fn notable(&self) -> Notable<'_> {
        let mut pending = self.in_state(State::Pending);
        pending.sort_by_cached_key(|outcome| Reverse(outcome.destroys()));
        Notable { pending, failed: self.in_state(State::Failed), waiting: self.in_state(State::Waiting) }
    }

    fn in_state(&self, state: State) -> Vec<&Outcome> {
        self.outcomes.iter().filter(|outcome| outcome.state == state).collect()
    }

    fn deploys(&self) -> bool {
        self.for_merge && self.notes.other_branch.is_none()
    }

    fn headline(&self, notable: &Notable<'_>) -> String {
        let (pending, failed, waiting) = (notable.pending.len(), notable.failed.len(), notable.waiting.len());
        let changes = match self.deploys() {
            true => format!("{} when this merges", subject(pending, "stack", ["changes", "change"])),
            false => format!("{} changes", subject(pending, "stack", ["has", "have"])),
        };
        let parts = [
            (failed, format!("{} failed", count(failed, "preview"))),
            (pending, changes),
            (waiting, subject(waiting, "stack", ["waits", "wait"])),
        ];
        parts.into_iter().filter(|(number, _)| *number > 0).map(|(_, text)| text).collect::<Vec<_>>().join(", ")
    }

    /// Stacks that failed alike share a line: one missing credential can fail hundreds.
    fn add_failures(&self, page: &mut Page, failed: &[&Outcome]) {
        let mut alike: Vec<(&Failure, Vec<&str>)> = Vec::new();
        for (failure, id) in failed.iter().filter_map(|outcome| Some((outcome.failure.as_ref()?, outcome.id.as_str())))
        {
            match alike.iter_mut().find(|(known, _)| *known == failure) {
                Some((_, ids)) => ids.push(id),
                None => alike.push((failure, vec![id])),
            }
        }
        for (failure, ids) in alike {
            page.text(
                Priority::Warning,
                format!("❌ {}: {}{}\n\n", MARKUP.names(&ids), MARKUP.failure(failure), self.byline.link("Job log")),
            );
        }
    }

    /// One sentence about those of the outcomes that pass the test, if any does.
    fn about(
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

    fn notes_on_stacks(&self, notable: &Notable<'_>) -> Vec<String> {
        let mut only_outputs = self.in_state(State::InSync);
        only_outputs.retain(|outcome| outcome.changes_outputs());
        let mut notes = vec![
            self.about(
                &self.in_state(State::Skipped),
                |_, _| true,
                ["is", "are"],
                "left out by an `exclude` block, and will not deploy.",
            ),
            self.about(
                &notable.waiting,
                |outcome, _| lacks_a_state(outcome),
                ["has", "have"],
                "no state yet, and this job may not write the empty one that the backend needs for a preview. After the merge, the report has the diff and a line that deploys it.",
            ),
            self.about(
                &notable.waiting,
                |outcome, _| !lacks_a_state(outcome),
                ["waits", "wait"],
                "for a dependency to deploy, and cannot be previewed before. After the merge, a command deploys what waited.",
            ),
            self.about(
                &only_outputs,
                |_, stack| stack.settings.deploys_in_sync(),
                ["changes", "change"],
                "only outputs, which `deployInSync` deploys.",
            ),
            self.about(
                &only_outputs,
                |_, stack| stack.settings.deploys_outputs() && !stack.settings.deploys_in_sync(),
                ["changes", "change"],
                "only outputs. Those deploy, since another stack may read them.",
            ),
            self.about(
                &only_outputs,
                |_, stack| !stack.settings.deploys_outputs() && !stack.settings.deploys_in_sync(),
                ["changes", "change"],
                "only outputs, and those will not be deployed. Set `deployInSync` to deploy them.",
            ),
        ];
        notes.extend(self.notes_on_refreshing());
        if self.deploys() {
            notes.extend(self.notes_on_the_merge(&notable.pending));
        }
        notes.into_iter().flatten().collect()
    }

    /// One note for each set of types that only a refresh keeps right.
    fn notes_on_refreshing(&self) -> Vec<Option<String>> {
        let previewed: Vec<&Outcome> = self.outcomes.iter().filter(|outcome| outcome.preview.is_some()).collect();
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

    fn notes_on_the_merge(&self, pending: &[&Outcome]) -> [Option<String>; 3] {
        let is_held = |outcome: &Outcome, stack: &Stack| match stack.settings.deploy {
            Policy::OnMerge => false,
            Policy::UnlessDestroy => outcome.destroys() > 0,
            Policy::OnRequest => true,
        };
        let needs_approval = |_: &Outcome, stack: &Stack| stack.settings.require_approval;
        let follows_a_change = |_: &Outcome, stack: &Stack| {
            stack.settings.depends_on.iter().any(|id| pending.iter().any(|other| other.id == *id))
        };
        [
            self.about(
                pending,
                is_held,
                ["is", "are"],
                "held after the merge, until somebody confirms with a command.",
            ),
            self.about(
                pending,
                needs_approval,
                ["needs", "need"],
                "an approval that is given after this diff appeared.",
            ),
            self.about(
                pending,
                follows_a_change,
                ["has", "have"],
                "a dependency that deploys first, so the diff may move.",
            ),
        ]
    }

    fn notes_on_the_run(&self, notable: &Notable<'_>) -> Vec<String> {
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
        if self.notes.dependabot && (!self.notes.keyed || self.outcomes.iter().any(|outcome| outcome.failure.is_some()))
        {
            notes.push("Dependabot has secrets of its own. Add the tool's credentials there too, and the fingerprint key if deploys have one.".to_owned());
        }
        notes
    }

    /// Why stacks were previewed, where that is not plain.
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

    fn footer(&self, notable: &Notable<'_>) -> String {
        let in_sync = self.in_state(State::InSync).len();
        let status = match (notable.is_empty(), in_sync) {
            (true, 0) if !self.outcomes.is_empty() => format!("**{}:** no changes. ", self.byline.name()),
            (true, 0) => format!("**{}:** no stack is affected. ", self.byline.name()),
            (true, _) => format!(
                "**{}:** no changes. {} in sync. ",
                self.byline.name(),
                subject(in_sync, "stack", ["is", "are"])
            ),
            (false, 0) => String::new(),
            (false, _) => format!("{} in sync. ", subject(in_sync, "stack", ["is", "are"])),
        };
        let at = self.commit.map(|commit| format!("Previewed at {}.", commit.short())).unwrap_or_default();
        let promise = if !notable.pending.is_empty() && self.deploys() {
            " On merge, a stack deploys only if its diff is unchanged."
        } else {
            ""
        };
        format!("{}{}\n", format!("{status}{at}{promise}").trim_end(), self.byline.link("Run"))
    }
}

fn lacks_a_state(outcome: &Outcome) -> bool {
    outcome.failure.as_ref().is_some_and(|failure| failure.reason == Reason::NoStateYet)
}

/// Of many stacks, only the first few that destroy something stand open.
fn add_diffs(page: &mut Page, pending: &[&Outcome]) {
    for (index, outcome) in pending.iter().enumerate() {
        let code = outcome.preview.as_ref().map(|preview| format!("Code `{}`\n", preview.code)).unwrap_or_default();
        let stands_out = pending.len() <= OPEN_STACKS || outcome.destroys() > 0;
        let fold = if index < OPEN_STACKS && stands_out { Fold::OpenIfShort } else { Fold::Closed };
        page.diff(outcome, &escape::html_code(&outcome.id), &code, fold);
    }
}

/// It has only the columns that some stack fills, so that long ids fit beside them.
fn add_table(page: &mut Page, pending: &[&Outcome]) {
    const COLUMNS: [(&str, &str); 5] =
        [("Create", ""), ("Update", ""), ("Replace", "**"), ("Delete", "**"), ("Tracking", "")];
    let rows: Vec<(&Preview, Counts)> = pending
        .iter()
        .filter_map(|outcome| outcome.preview.as_ref())
        .map(|preview| (preview, preview.diff.counts()))
        .collect();
    let number = |counts: &Counts, column: usize| {
        [counts.create, counts.update, counts.replace, counts.delete, counts.tracking_only][column]
    };
    let filled: Vec<usize> =
        (0..COLUMNS.len()).filter(|&column| rows.iter().any(|(_, counts)| number(counts, column) > 0)).collect();
    let titles: String = filled.iter().map(|&column| format!(" {} |", COLUMNS[column].0)).collect();
    let head = format!("| Stack |{titles} Diff hash |\n|---|{}---|\n", "--:|".repeat(filled.len()));
    let lines = rows.iter().map(|(preview, counts)| {
        let cells = filled.iter().map(|&column| match (number(counts, column), COLUMNS[column].1) {
            (0, _) => " |".to_owned(),
            (number, bold) => format!(" {bold}{number}{bold} |"),
        });
        let priority = if counts.destroys() > 0 { Priority::DestroyRow } else { Priority::Row };
        (
            priority,
            format!(
                "| {} |{} `{}` |\n",
                escape::cell(preview.diff.stack_id()),
                cells.collect::<String>(),
                preview.code.hash
            ),
        )
    });
    page.table(&head, lines);
}
