//! The review comment: what a merge would do.

mod chain;
mod earlier_review;
mod forecast;
mod kept;
mod notes;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
};

pub use earlier_review::EarlierReview;
use forecast::OnMerge;
pub use notes::{Notes, RenameCaveat, StaleBase};

use super::{
    Byline, Medium,
    budget::{Collapse, Page, Priority},
    caution::caution,
    rows::{Detail, rows},
    words::subject,
};
use crate::core::deploy::forecast::Leftover;
use crate::core::diff::Counts;
use crate::core::escape;
use crate::core::failure::Failure;
use crate::core::ids::{CommitId, StackId};
use crate::core::markup::Markup;
use crate::core::outcome::Outcome;
use crate::core::stack::Catalog;
use crate::core::state::State;
use crate::core::text::count;

const MARKUP: Markup = Markup::Markdown;
const OPEN_STACKS: usize = 5;
const MOST_REASONS: usize = 5;

pub struct Previews<'a> {
    pub outcomes: &'a [Outcome],
    /// `None` for a saved plan, which belongs to no known stack.
    pub catalog: Option<&'a Catalog>,
    pub notes: &'a Notes,
    pub commit: Option<&'a CommitId>,
    /// The previews are those of a pull request, whose merge may deploy them.
    pub for_merge: bool,
    pub byline: &'a Byline,
}

/// The outcomes that a reviewer must look at.
struct Notable<'a> {
    /// In the order of their deploys. Where the order is free, those that destroy the most come first.
    pending: Vec<&'a Outcome>,
    failed: Vec<&'a Outcome>,
    waiting: Vec<&'a Outcome>,
    earlier_reviews: &'a [EarlierReview],
}

impl Notable<'_> {
    fn is_empty(&self) -> bool {
        self.pending.is_empty() && self.failed.is_empty() && self.waiting.is_empty() && self.earlier_reviews.is_empty()
    }
}

impl Previews<'_> {
    pub fn render(&self, medium: Medium) -> String {
        let notable = self.notable();
        let mut page = Page::default();
        if !notable.is_empty() {
            page.text(Priority::Always, format!("### {}: {}\n\n", self.byline.name(), self.headline(&notable)));
        }
        let mut by_destroys = notable.pending.clone();
        by_destroys.sort_by_cached_key(|outcome| Reverse(outcome.destroys()));
        if let Some(caution) = caution(&by_destroys) {
            page.text(Priority::Always, caution);
        }
        self.add_failures(&mut page, &notable.failed);
        for warning in self.notes.warnings(MARKUP) {
            page.text(Priority::Warning, format!("> [!WARNING]\n> {warning}\n\n"));
        }
        notable.earlier_reviews.iter().for_each(|review| page.text(Priority::Warning, review.render()));
        self.add_notices(&mut page);
        add_table(&mut page, &notable.pending, self.deploys().then_some(&|outcome| self.on_merge(outcome)));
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
        pending.sort_by_cached_key(|outcome| (self.depth(&outcome.id), Reverse(outcome.destroys())));
        Notable {
            pending,
            failed: self.in_state(State::Failed),
            waiting: self.in_state(State::Waiting),
            earlier_reviews: &self.notes.earlier_reviews,
        }
    }

    fn rank(&self, id: &StackId) -> usize {
        self.catalog.map_or(0, |catalog| catalog.graph.rank(id))
    }

    /// The number of direct and indirect dependencies. Sorting by it gives a deploy order.
    fn depth(&self, id: &StackId) -> usize {
        self.catalog.map_or(0, |catalog| catalog.graph.dependencies(id).len())
    }

    fn in_state(&self, state: State) -> Vec<&Outcome> {
        self.outcomes.iter().filter(|outcome| outcome.state() == state).collect()
    }

    fn deploys(&self) -> bool {
        self.for_merge && self.notes.other_branch.is_none()
    }

    fn headline(&self, notable: &Notable<'_>) -> String {
        let mut by_label: BTreeMap<OnMerge, usize> = BTreeMap::new();
        notable.pending.iter().for_each(|outcome| *by_label.entry(self.on_merge(outcome)).or_default() += 1);
        let changing = by_label.into_iter().map(|(label, number)| {
            (number, if self.deploys() { label.in_headline() } else { ["has changes", "have changes"] })
        });
        let others = [
            (notable.waiting.len(), ["waits", "wait"]),
            (notable.earlier_reviews.len(), ["keeps an earlier review", "keep an earlier review"]),
        ];
        let of_stacks = changing
            .chain(others)
            .filter(|(number, _)| *number > 0)
            .map(|(number, words)| subject(number, "stack", words));
        let failed = (!notable.failed.is_empty()).then(|| format!("{} failed", count(notable.failed.len(), "preview")));
        failed.into_iter().chain(of_stacks).collect::<Vec<_>>().join(", ")
    }

    /// Stacks that failed alike share a line: one missing credential can fail hundreds.
    fn add_failures(&self, page: &mut Page, failed: &[&Outcome]) {
        let mut alike: Vec<(&Failure, Vec<&str>)> = Vec::new();
        for (failure, id) in
            failed.iter().filter_map(|outcome| Some((outcome.standing().failure()?, outcome.id.as_str())))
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
            for notice in outcome.preview().into_iter().flat_map(|preview| &preview.notices) {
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

    fn footer(&self, notable: &Notable<'_>) -> String {
        // A stack whose new outputs will deploy, or whose steps are still to run, has a note of its own.
        // It does not count as in sync here.
        let has_steps_left = |outcome: &Outcome| {
            self.notes.leftovers.iter().any(|it| matches!(it, Leftover::Steps(id) if *id == outcome.id))
        };
        let (with_outputs, in_sync): (Vec<&Outcome>, Vec<_>) = self
            .in_state(State::InSync)
            .into_iter()
            .filter(|outcome| !has_steps_left(outcome))
            .partition(|it| it.changes_outputs() && self.forecast(it).is_some());
        let (deploys_outputs, in_sync) = (!with_outputs.is_empty(), in_sync.len());
        let status = match (notable.is_empty(), in_sync) {
            (true, _) if deploys_outputs => format!("**{}:** only outputs change. ", self.byline.name()),
            (true, 0) if !self.outcomes.is_empty() => format!("**{}:** no changes. ", self.byline.name()),
            (true, 0) if !self.notes.leftovers.is_empty() => {
                format!("**{}:** no stack is previewed. ", self.byline.name())
            }
            (true, 0) => format!("**{}:** no stack is affected. ", self.byline.name()),
            (true, _) => format!(
                "**{}:** no changes. {} in sync. ",
                self.byline.name(),
                subject(in_sync, "stack", ["is", "are"])
            ),
            (false, 0) => String::new(),
            (false, _) => format!("{} in sync. ", subject(in_sync, "stack", ["is", "are"])),
        };
        let at = self.commits_of_previews();
        let mut assumptions = notable.pending.iter().filter_map(|it| it.preview()).flat_map(|it| &it.assumes);
        let promise = match assumptions.all(|it| it.unknown.is_empty()) {
            _ if notable.pending.is_empty() || !self.deploys() => "",
            true => " On merge, a stack deploys only if its diff is unchanged.",
            false => " On merge, a stack deploys only if its diff is unchanged, apart from what is still unknown here.",
        };
        format!("{}{}\n", format!("{status}{at}{promise}").trim_end(), self.byline.link("Run"))
    }
}

/// Stacks with identical diffs share one. If there are many diffs, only the first few that destroy something are open.
fn add_diffs(page: &mut Page, pending: &[&Outcome]) {
    let (mut groups, mut index_of) = (Vec::<Vec<&Outcome>>::new(), HashMap::new());
    for outcome in pending {
        let text = outcome.preview().map(|preview| rows(preview, Detail::ALL).text);
        let index = *index_of.entry(text).or_insert(groups.len());
        groups.resize(groups.len().max(index + 1), Vec::new());
        groups[index].push(outcome);
    }
    let mut open = 0;
    for group in &groups {
        let stands_out = groups.len() <= OPEN_STACKS || group[0].destroys() > 0;
        open += usize::from(stands_out);
        let collapse = if open <= OPEN_STACKS && stands_out { Collapse::OpenIfShort } else { Collapse::Closed };
        let named: Vec<String> =
            group.iter().take(MOST_REASONS).map(|outcome| escape::html_code(&outcome.id)).collect();
        let title = match group.len() {
            1 => named.concat(),
            all @ ..=MOST_REASONS => format!("{all} stacks alike ({}), each:", named.join(", ")),
            all => format!("{all} stacks alike ({}, …), each:", named.join(", ")),
        };
        page.diff(group[0], &title, collapse);
    }
}

/// It has only the columns that some stack fills, so that long ids fit beside them.
fn add_table(page: &mut Page, pending: &[&Outcome], label: Option<&dyn Fn(&Outcome) -> OnMerge>) {
    const COLUMNS: [(&str, &str); 5] =
        [("Create", ""), ("Update", ""), ("Replace", "**"), ("Delete", "**"), ("Tracking", "")];
    let row = |outcome: &&Outcome| {
        let (preview, label) = (outcome.preview()?, label.map(|of| format!(" {} |", of(outcome).in_table())));
        let kept = outcome.kept_from.as_ref().map(|commit| format!(" (kept from {})", commit.short()));
        Some((
            preview.diff.stack_id().clone(),
            preview.hash,
            preview.diff.counts(),
            label.unwrap_or_default(),
            kept.unwrap_or_default(),
        ))
    };
    let rows: Vec<_> = pending.iter().filter_map(row).collect();
    let number = |counts: &Counts, column: usize| {
        [counts.create, counts.update, counts.replace, counts.delete, counts.tracking_only][column]
    };
    let filled: Vec<usize> =
        (0..COLUMNS.len()).filter(|&column| rows.iter().any(|(_, _, counts, ..)| number(counts, column) > 0)).collect();
    let titles: String = filled.iter().map(|&column| format!(" {} |", COLUMNS[column].0)).collect();
    let (label_title, label_rule) = if label.is_some() { (" On merge |", "---|") } else { ("", "") };
    let head = format!("| Stack |{titles}{label_title} Hash |\n|---|{}{label_rule}---|\n", "--:|".repeat(filled.len()));
    let lines = rows.iter().map(|(id, hash, counts, label, kept)| {
        let cells = filled.iter().map(|&column| match (number(counts, column), COLUMNS[column].1) {
            (0, _) => " |".to_owned(),
            (number, bold) => format!(" {bold}{number}{bold} |"),
        });
        let priority = if counts.destroys() > 0 { Priority::DestroyRow } else { Priority::Row };
        (priority, format!("| {}{kept} |{}{label} `{hash}` |\n", escape::cell(id), cells.collect::<String>()))
    });
    page.table(&head, lines);
}
