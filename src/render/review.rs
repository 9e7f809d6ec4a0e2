//! The review comment: what a merge would do.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
};

use super::{
    Byline, Medium,
    budget::{Fold, Page, Priority},
    caution::caution,
    config::setup::Unclaimed,
    escape,
    rows::{Detail, rows},
    words::{Markup, Number, earlier_pulls, subject},
};
use crate::core::{
    diff::{Counts, preview::Preview},
    failure::{Failure, Reason},
    gate::outcome::Outcome,
    ids::{CommitId, PullNumber, StackId},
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
    /// The directories that it touches, that look like stacks and are none.
    pub undeclared: BTreeMap<Unclaimed, Vec<String>>,
    /// The branch that the pull request is for, if that is not the deploy branch.
    pub other_branch: Option<String>,
    /// A public repository with no key.
    pub values_uncovered: bool,
    pub dependabot: bool,
    pub keyed: bool,
    pub stale: Option<StaleBase>,
    /// For a stack with changes, the merged pull requests that it still owes.
    pub owed: BTreeMap<StackId, Vec<PullNumber>>,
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
            format!("This change removes {names}. Nothing is destroyed: the objects live on, and nothing manages them. To destroy them, first merge `destroy: true` in the stack's entry.")
        });
        let undeclared = self.undeclared.iter().take(MOST_REASONS);
        let undeclared =
            undeclared.map(|(what, dirs)| what.warning(&dirs.iter().map(String::as_str).collect::<Vec<_>>(), markup));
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
        self.add_notices(&mut page);
        add_table(&mut page, &notable.pending);
        let notes = [self.notes_on_stacks(&notable), self.notes_on_the_run(&notable)].concat();
        if !notes.is_empty() {
            page.text(Priority::Warning, notes.iter().map(|note| format!("- {note}\n")).collect::<String>() + "\n");
        }
        let denied = notable.failed.iter().filter(|outcome| outcome.has_changes());
        add_diffs(&mut page, &denied.chain(&notable.pending).copied().collect::<Vec<_>>());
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
        let is_held = |outcome: &&&Outcome| {
            self.catalog.and_then(|all| all.get(&outcome.id)).is_some_and(|stack| is_held(outcome, stack))
        };
        let held = notable.pending.iter().filter(is_held).filter(|_| self.deploys()).count();
        let changes = match self.deploys() {
            true => format!("{} when this merges", subject(pending - held, "stack", ["changes", "change"])),
            false => format!("{} changes", subject(pending, "stack", ["has", "have"])),
        };
        let parts = [
            (failed, format!("{} failed", count(failed, "preview"))),
            (pending - held, changes),
            (held, format!("{} for a command", subject(held, "stack", ["is held", "are held"]))),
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

    /// The same warning for many stacks or places shares a line.
    fn add_notices(&self, page: &mut Page) {
        let mut alike: BTreeMap<&str, (BTreeSet<&str>, BTreeSet<String>)> = BTreeMap::new();
        for outcome in self.outcomes {
            for notice in outcome.preview.iter().flat_map(|preview| &preview.notices) {
                let (ids, places) = alike.entry(&notice.text).or_default();
                ids.insert(&outcome.id);
                places.extend(notice.location.iter().map(|at| format!("{}:{}", at.file, at.line)));
            }
        }
        for (text, (ids, places)) in alike {
            let at = if places.is_empty() {
                String::new()
            } else {
                format!(" At {}.", MARKUP.names(&Vec::from_iter(places)))
            };
            page.text(
                Priority::Warning,
                format!("⚠️ {}: {}{at}\n\n", MARKUP.names(&Vec::from_iter(ids)), MARKUP.sentence(text)),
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
        ];
        notes.extend(self.notes_on_outputs());
        let owing = notable.pending.iter().filter_map(|outcome| self.notes.owed.get_key_value(&outcome.id));
        let owed = |(id, pulls): (&StackId, &Vec<_>)| {
            format!("The diff of {} also has {}", MARKUP.name(id), earlier_pulls(pulls))
        };
        notes.extend(owing.take(MOST_REASONS).map(owed).map(Some));
        notes.extend(self.notes_on_refreshing());
        if self.deploys() {
            notes.extend(self.notes_on_the_merge(&notable.pending));
        }
        notes.into_iter().flatten().collect()
    }

    /// One note for each set of outputs that change in stacks with no other change, and for what becomes of them.
    fn notes_on_outputs(&self) -> Vec<Option<String>> {
        let mut only_outputs = self.in_state(State::InSync);
        only_outputs.retain(|outcome| outcome.changes_outputs());
        let rest = |outcome: &Outcome, stack: &Stack| {
            let fate = match &stack.settings {
                settings if settings.deploys_in_sync() => "`deployInSync` deploys those.",
                settings if settings.deploys_outputs() => "Those deploy, since another stack may read them.",
                _ => "Those will not be deployed. Set `deployInSync` to deploy them.",
            };
            format!("only outputs: {}. {fate}", MARKUP.outputs(outcome))
        };
        let texts: BTreeSet<String> =
            only_outputs.iter().filter_map(|outcome| Some(rest(outcome, self.catalog?.get(&outcome.id)?))).collect();
        let note = |text: &String| {
            self.about(&only_outputs, |one, stack| rest(one, stack) == *text, ["changes", "change"], text)
        };
        texts.iter().take(4 * MOST_REASONS).map(note).collect()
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
                "a dependency that deploys first, so the diff may be another by then.",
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

fn is_held(outcome: &Outcome, stack: &Stack) -> bool {
    match stack.settings.deploy {
        Policy::OnMerge => false,
        Policy::UnlessDestroy => outcome.destroys() > 0,
        Policy::OnRequest => true,
    }
}

fn lacks_a_state(outcome: &Outcome) -> bool {
    outcome.failure.as_ref().is_some_and(|failure| failure.reason == Reason::NoStateYet)
}

/// Stacks whose diffs read the same share one. Of many diffs, only the first few that destroy something stand open.
fn add_diffs(page: &mut Page, pending: &[&Outcome]) {
    let (mut groups, mut index_of) = (Vec::<Vec<&Outcome>>::new(), HashMap::new());
    for outcome in pending {
        let text = outcome.preview.as_ref().map(|preview| rows(preview, Detail::ALL).text);
        let index = *index_of.entry(text).or_insert(groups.len());
        groups.resize(groups.len().max(index + 1), Vec::new());
        groups[index].push(outcome);
    }
    for (index, group) in groups.iter().enumerate() {
        let stands_out = groups.len() <= OPEN_STACKS || group[0].destroys() > 0;
        let fold = if index < OPEN_STACKS && stands_out { Fold::OpenIfShort } else { Fold::Closed };
        let named: Vec<String> =
            group.iter().take(MOST_REASONS).map(|outcome| escape::html_code(&outcome.id)).collect();
        let title = match group.len() {
            1 => named.concat(),
            all @ ..=MOST_REASONS => format!("{all} stacks alike ({}), each:", named.join(", ")),
            all => format!("{all} stacks alike ({}, …), each:", named.join(", ")),
        };
        page.diff(group[0], &title, fold);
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
    let head = format!("| Stack |{titles} Hash |\n|---|{}---|\n", "--:|".repeat(filled.len()));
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
                preview.code
            ),
        )
    });
    page.table(&head, lines);
}
