//! The review comment: what a merge would do.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{
    Byline, Medium,
    budget::{Need, Page},
    escape,
    words::{Voice, subject},
};
use crate::core::{
    catalog::Catalog,
    claims::{Claim, Claims},
    diff::Change,
    outcome::{Outcome, State},
    preview::Failure,
    stack::{Policy, Stack},
    text::{count, short_commit},
};

const VOICE: Voice = Voice::Markdown;
const NAMED_DESTROYS: usize = 8;
const OPEN_STACKS: usize = 5;
const MOST_REASONS: usize = 5;

/// What a reviewer would miss from the diffs alone.
#[derive(Debug, Clone, Default)]
pub struct Notes {
    pub claims: Claims,
    /// Stacks that the change removes.
    pub removed: Vec<String>,
    /// Root modules that it touches and no entry declares.
    pub undeclared: Vec<String>,
    /// The branch that the pull request is for, if that is not the deploy branch.
    pub other_branch: Option<String>,
    /// A public repository with no key.
    pub values_uncovered: bool,
    pub dependabot: bool,
    pub keyed: bool,
}

pub struct Previews<'a> {
    pub outcomes: &'a [Outcome],
    /// `None` for a saved plan, which belongs to no known stack.
    pub catalog: Option<&'a Catalog>,
    pub notes: &'a Notes,
    pub commit: Option<&'a str>,
    /// They are of a pull request.
    pub for_merge: bool,
    pub byline: &'a Byline,
}

impl Notes {
    pub fn has_warnings(&self) -> bool {
        !self.removed.is_empty() || !self.undeclared.is_empty()
    }

    pub fn warnings(&self, voice: Voice) -> Vec<String> {
        let removed = (!self.removed.is_empty()).then(|| {
            let names = voice.names(&self.removed);
            format!("This change removes {names}. Nothing is destroyed: the objects live on, and nothing manages them. To destroy them, merge an empty stack first.")
        });
        let undeclared = (!self.undeclared.is_empty()).then(|| {
            format!("No entry in `sluiceway.yaml` declares the root module in {}, so it is not previewed and never deploys.", voice.names(&self.undeclared))
        });
        removed.into_iter().chain(undeclared).collect()
    }
}

impl Previews<'_> {
    pub fn render(&self, medium: Medium) -> String {
        let mut pending = self.in_state(State::Pending);
        pending.sort_by_cached_key(|outcome| Reverse(outcome.destroys()));
        let (failed, waiting) = (self.in_state(State::Failed), self.in_state(State::Waiting));
        let all_well = pending.is_empty() && failed.is_empty() && waiting.is_empty();

        let mut page = Page::default();
        if !all_well {
            page.text(
                Need::Always,
                format!(
                    "### {}: {}\n\n",
                    self.byline.name(),
                    self.headline(pending.len(), failed.len(), waiting.len())
                ),
            );
        }
        if let Some(caution) = caution(&pending) {
            page.text(Need::Always, caution);
        }
        self.add_failures(&mut page, &failed);
        for warning in self.notes.warnings(VOICE) {
            page.text(Need::Warning, format!("> [!WARNING]\n> {warning}\n\n"));
        }
        let head =
            "| Stack | Create | Update | Replace | Delete | Tracking | Diff hash |\n|---|--:|--:|--:|--:|--:|---|\n";
        page.table(head, pending.iter().filter_map(|outcome| table_row(outcome)));
        let notes = self.notes(&pending, &waiting, all_well);
        if !notes.is_empty() {
            page.text(Need::Warning, notes.iter().map(|note| format!("- {note}\n")).collect::<String>() + "\n");
        }
        for (index, outcome) in pending.iter().enumerate() {
            let code = outcome.preview.as_ref().map(|preview| format!("Code `{}`\n", preview.code)).unwrap_or_default();
            let may_open = index < OPEN_STACKS && (pending.len() <= OPEN_STACKS || outcome.destroys() > 0);
            page.diff(outcome, &escape::html_code(&outcome.id), &code, may_open);
        }
        page.render(medium, &self.footer(all_well, !pending.is_empty()))
    }

    fn in_state(&self, state: State) -> Vec<&Outcome> {
        self.outcomes.iter().filter(|outcome| outcome.state == state).collect()
    }

    fn deploys(&self) -> bool {
        self.for_merge && self.notes.other_branch.is_none()
    }

    fn headline(&self, pending: usize, failed: usize, waiting: usize) -> String {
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
                Need::Warning,
                format!("❌ {}: {}{}\n\n", VOICE.names(&ids), VOICE.failure(failure), self.byline.link("Job log")),
            );
        }
    }

    fn notes(&self, pending: &[&Outcome], waiting: &[&Outcome], all_well: bool) -> Vec<String> {
        let mut notes = Vec::new();
        let mut about = |ids: Vec<&str>, [one, many]: [&str; 2], rest: &str| {
            if !ids.is_empty() {
                notes.push(format!("{} {} {rest}", VOICE.names(&ids), if ids.len() == 1 { one } else { many }));
            }
        };
        let stack = |outcome: &Outcome| self.catalog?.get(&outcome.id);
        let ids = |from: &[&Outcome], test: &dyn Fn(&Outcome, &Stack) -> bool| -> Vec<&str> {
            from.iter()
                .filter_map(|outcome| stack(outcome).filter(|stack| test(outcome, stack)))
                .map(|stack| stack.id.as_str())
                .collect()
        };
        about(
            ids(waiting, &|_, _| true),
            ["waits", "wait"],
            "for a dependency to deploy, and cannot be previewed before. After the merge, a command deploys what waited.",
        );
        let in_sync = self.in_state(State::InSync);
        let outputs = ids(&in_sync, &|outcome, stack| {
            outcome.preview.as_ref().is_some_and(|preview| preview.outputs_changed) && !stack.settings.deploy_in_sync
        });
        about(
            outputs,
            ["changes", "change"],
            "only outputs, and those will not be deployed. Set `deployInSync` to deploy them.",
        );
        if self.deploys() {
            let is_held = |outcome: &Outcome, stack: &Stack| match stack.settings.deploy {
                Policy::OnMerge => false,
                Policy::UnlessDestroy => outcome.destroys() > 0,
                Policy::OnRequest => true,
            };
            about(
                ids(pending, &is_held),
                ["is", "are"],
                "held after the merge, until somebody confirms with a command.",
            );
            about(
                ids(pending, &|_, stack| stack.settings.require_approval),
                ["needs", "need"],
                "an approval that is given after this diff appeared.",
            );
            let follows = |_: &Outcome, stack: &Stack| {
                stack.settings.depends_on.iter().any(|id| pending.iter().any(|other| other.id == *id))
            };
            about(ids(pending, &follows), ["has", "have"], "a dependency that deploys first, so the diff may move.");
        }
        if all_well {
            return notes;
        }
        notes.extend(self.notes.other_branch.as_ref().map(|branch| {
            format!(
                "This pull request is for {}, not the deploy branch, so its merge deploys nothing.",
                VOICE.name(branch)
            )
        }));
        notes.extend(self.reasons());
        if self.notes.values_uncovered && !pending.is_empty() {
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
                _ => format!("{} {}", VOICE.names(&ids), if ids.len() == 1 { "was" } else { "were" }),
            };
            Some(format!("{who} previewed because {}.", VOICE.claim(claim, ids.len() == 1)?))
        });
        said.take(MOST_REASONS).collect()
    }

    fn footer(&self, all_well: bool, any_pending: bool) -> String {
        let in_sync = self.in_state(State::InSync).len();
        let status = match (all_well, in_sync) {
            (true, 0) => format!("**{}:** no stack is affected. ", self.byline.name()),
            (true, _) => format!(
                "**{}:** no changes. {} in sync. ",
                self.byline.name(),
                subject(in_sync, "stack", ["is", "are"])
            ),
            (false, 0) => String::new(),
            (false, _) => format!("{} in sync. ", subject(in_sync, "stack", ["is", "are"])),
        };
        let at = self.commit.map(|commit| format!("Previewed at {}.", short_commit(commit))).unwrap_or_default();
        let promise = if any_pending && self.deploys() {
            " On merge, a stack deploys only if its diff is unchanged."
        } else {
            ""
        };
        format!("{}{}\n", format!("{status}{at}{promise}").trim_end(), self.byline.link("Run"))
    }
}

/// The alert that names what is destroyed. `outcomes` are sorted with the most destroys first.
pub(super) fn caution(outcomes: &[&Outcome]) -> Option<String> {
    let by_stack = outcomes.iter().filter_map(|outcome| {
        let destroys: Vec<&Change> =
            outcome.preview.as_ref()?.diff.changes().iter().filter(|change| change.destroys()).collect();
        (!destroys.is_empty()).then_some((escape::code(&outcome.id), destroys))
    });
    let by_stack: Vec<(String, Vec<&Change>)> = by_stack.collect();
    let total: usize = by_stack.iter().map(|(_, destroys)| destroys.len()).sum();
    let one = |id: &str, change: &Change| {
        let forced: Vec<&str> = change.replace_keys().take(3).collect();
        let by = if forced.is_empty() { String::new() } else { format!(", forced by {}", VOICE.names(&forced)) };
        format!("{id} {}s {} {}{by}", change.verb(), escape::code(&change.type_name), escape::code(&change.name))
    };
    let mut lines: Vec<String> = match total {
        0 => return None,
        1..=NAMED_DESTROYS => {
            by_stack.iter().flat_map(|(id, destroys)| destroys.iter().map(|change| one(id, change))).collect()
        }
        _ => by_stack
            .iter()
            .take(NAMED_DESTROYS)
            .map(|(id, destroys)| match destroys.as_slice() {
                [only] => one(id, only),
                _ => format!("{id} destroys {}", by_type(destroys)),
            })
            .collect(),
    };
    lines.extend(
        (by_stack.len() > NAMED_DESTROYS)
            .then(|| format!("and {}", count(by_stack.len() - NAMED_DESTROYS, "more stack"))),
    );
    let lead = format!("> [!CAUTION]\n> **{} destroyed.**", subject(total, "object", ["is", "are"]));
    Some(match lines.as_slice() {
        [only] => format!("{lead} {only}.\n\n"),
        _ => format!("{lead}\n{}\n", lines.iter().map(|line| format!("> - {line}\n")).collect::<String>()),
    })
}

/// "40 `a`, 2 `b` and 3 more". The rarest types are named first: one database matters more than a hundred records.
fn by_type(changes: &[&Change]) -> String {
    let mut numbers: BTreeMap<&str, usize> = BTreeMap::new();
    changes.iter().for_each(|change| *numbers.entry(&change.type_name).or_default() += 1);
    let mut numbers: Vec<(usize, &str)> = numbers.into_iter().map(|(name, number)| (number, name)).collect();
    numbers.sort_unstable();
    let rest: usize = numbers.iter().skip(3).map(|(number, _)| number).sum();
    let named = numbers.iter().take(3).map(|(number, name)| format!("{number} × {}", escape::code(name)));
    named.chain((rest > 0).then(|| format!("{rest} more"))).collect::<Vec<_>>().join(", ")
}

fn table_row(outcome: &Outcome) -> Option<(Need, String)> {
    let preview = outcome.preview.as_ref()?;
    let counts = preview.diff.counts();
    let cells = [
        (counts.create, ""),
        (counts.update, ""),
        (counts.replace, "**"),
        (counts.delete, "**"),
        (counts.tracking_only, ""),
    ];
    let cells =
        cells.map(|(number, bold)| if number == 0 { " |".to_owned() } else { format!(" {bold}{number}{bold} |") });
    let need = if counts.destroys() > 0 { Need::DestroyRow } else { Need::Row };
    Some((need, format!("| {} |{} `{}` |\n", escape::cell(&outcome.id), cells.concat(), preview.code.hash)))
}
