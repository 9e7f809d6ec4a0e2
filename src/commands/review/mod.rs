//! The review: previews the stacks that a change claims and, on a pull request, writes the comment.

mod change;
mod comment;
mod forecast;
mod keeping;
mod ledger_notes;
mod loosening;

use std::collections::BTreeSet;

pub use change::{Change, OpenPull};
use forecast::Surroundings;
pub use keeping::PreviewKeeper;

use super::{
    BranchRun, Layout, Run, RunResult,
    preview::{Previewer, Wanted},
};
use crate::core::diff::Refresh;
use crate::core::ids::StackId;
use crate::core::ledger::Position;
use crate::core::markup::Markup;
use crate::core::outcome::Outcome;
use crate::core::review::kept::Kept;
use crate::core::stack::{Claim, Stack};
use crate::github;
use crate::log::Level;
use crate::render::{review::Notes, words::Number};

/// What is reviewed.
pub enum Subject<'a> {
    Pull(BranchRun<'a>, &'a OpenPull),
    /// The changes in a working tree.
    Local(Change),
    /// Every stack, as it is checked out.
    Checkout,
    /// The same in a workflow, which can read the ledger.
    Branch(BranchRun<'a>),
}

/// With `named` stacks, no others are previewed.
pub async fn run(
    run: &Run<'_>,
    subject: Subject<'_>,
    named: &BTreeSet<&StackId>,
    previewer: Previewer,
    refresh: Refresh,
) -> RunResult {
    let in_workflow =
        if let Subject::Branch(branch_run) | Subject::Pull(branch_run, _) = subject { Some(branch_run) } else { None };
    let (change, pull) = match subject {
        Subject::Checkout | Subject::Branch(_) => (None, None),
        Subject::Local(change) => (Some(change), None),
        Subject::Pull(branch_run, pull) => match read_change(branch_run, pull, &previewer).await {
            Ok(change) => (Some(change), Some((branch_run, pull))),
            Err(error) => return RunResult::failed(error.into()),
        },
    };
    let mut notes = change.as_ref().map(|change| change.notes(run)).unwrap_or_default();
    if let Some((branch_run, pull)) = pull {
        pull.add_notes(branch_run, &mut notes);
    }
    let least_obvious: Option<&Claim> = notes.claims.values().max();
    if let Some(why) = least_obvious.and_then(|claim| Markup::Plain.claim(claim, Number::Many)) {
        run.log.say_in_job(format!("Stacks are previewed because {why}."));
    }

    let is_claimed = |stack: &&Stack| change.is_none() || notes.claims.contains_key(&stack.id);
    let is_named = |stack: &&Stack| named.is_empty() || named.contains(&stack.id);
    let stacks: Vec<&Stack> = run.stacks().filter(is_claimed).filter(is_named).collect();
    let followers: Vec<&Stack> = run.chain().followers(&stacks).into_iter().filter(is_named).collect();
    let elsewhere = change.as_ref().map(|change| run.claims_in_other_scopes(&change.changed())).unwrap_or_default();
    let writes_comment = !previewer.is_one_shard();
    let kept = &match pull.filter(|_| !matches!(previewer, Previewer::AllShards(_))) {
        Some((branch_run, open)) => PreviewKeeper::in_run(branch_run).choose(open, &stacks).await,
        None => Kept::default(),
    };
    let wanted = Wanted {
        stacks: &stacks,
        followers: Some(&followers),
        upstream: &[],
        kept,
        refresh,
        changing_elsewhere: &elsewhere,
    };
    let mut result = previewer.previews(run, wanted).await;
    let previewed = result.outcomes.iter().filter_map(|outcome| run.catalog().get(&outcome.id));
    previewed.for_each(|stack| notes.add_twins(stack, run.twins_of(stack)));
    notes.readers_elsewhere = run.chain().readers_elsewhere(&result.outcomes);
    notes.readers_without_new_outputs = run.chain().readers_without_new_outputs(&result.outcomes);
    change.iter().for_each(|change| change.add_provider_notices(run, &mut result.outcomes));
    let mut surroundings = Surroundings { changing_elsewhere: elsewhere, ..Surroundings::default() };
    if writes_comment {
        if let Some(branch_run) = in_workflow {
            surroundings.ledger = ledger_notes::add(branch_run, change.as_ref(), &result.outcomes, &mut notes).await;
        }
        note_changing_dependencies(run, &surroundings, &mut result.outcomes, &mut notes);
        notes.warnings(Markup::Plain).iter().for_each(|warning| run.log.annotate(Level::Warning, warning, None));
    }

    match pull {
        Some((branch_run, OpenPull { pull, base_commit, .. })) if writes_comment => {
            notes.unrecorded =
                forecast::stacks_with_unrecorded_changes(branch_run, &surroundings.ledger, base_commit).await;
            result.note_write(comment::write(branch_run, pull, &result, &surroundings, &mut notes).await);
            RunResult { layout: Layout::Review(notes, pull.head.clone()), ..result }
        }
        _ => RunResult { layout: Layout::Previews(notes), ..result },
    }
}

/// A reader was previewed with the old outputs of such a dependency. If that has failed, the new ones may cure it.
fn note_changing_dependencies(run: &Run<'_>, surroundings: &Surroundings, outcomes: &mut [Outcome], notes: &mut Notes) {
    let previewed: BTreeSet<&StackId> = outcomes.iter().map(|outcome| &outcome.id).collect();
    let dependencies = run.catalog().graph.dependencies_of_all(previewed.iter().copied());
    let is_changing = |id: &&StackId| {
        surroundings.changing_elsewhere.contains(id) || surroundings.ledger.history(id).is_behind_at(Position::MAX)
    };
    notes.changing_dependencies =
        dependencies.into_iter().filter(|id| !previewed.contains(id)).filter(is_changing).cloned().collect();
    let changing = &notes.changing_dependencies;
    run.chain().mark_waiting(outcomes, &Vec::from_iter(changing), |stack| !changing.contains(&stack.id));
}

async fn read_change(branch_run: BranchRun<'_>, pull: &OpenPull, previewer: &Previewer) -> github::Result<Change> {
    let change = Change::of_pull(branch_run.github, branch_run.run.project, pull).await?;
    if previewer.is_one_shard() { Ok(change) } else { change.with_pins(branch_run.github, pull).await }
}
