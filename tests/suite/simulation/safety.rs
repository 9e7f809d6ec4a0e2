//! Whether an apply may begin, by what was really shown, confirmed and deployed.

use sluiceway::core::ledger::{Event, LogRecord, RecordBody};

use super::{
    github,
    stacks::{Diff, Part, STACKS},
    tool::Tool,
    world::{Shown, World},
};

/// Checks an apply as it begins, and spends the reviews that allow it.
pub fn check(world: &mut World, tool: &Tool<'_>, stack: usize, diff: Diff) {
    if has_lost_the_stack(world, tool, stack) {
        world.violate("safety", "the branch has renamed, removed or moved that stack".to_owned());
    }
    if let Some(by) = tool.confirmer(stack, diff) {
        world.events.push("confirmed");
        if by == "outsider" {
            world.violate("safety", format!("{by} may not confirm {}", STACKS[stack]));
        }
        return;
    }
    match reviews_that_allow(world, tool, stack, diff) {
        Some(pulls) => pulls.into_iter().for_each(|pull| world.pulls[pull].spend(stack, tool.job)),
        None => world.violate("safety", "nobody reviewed or confirmed that".to_owned()),
    }
}

/// Whether the branch has had the stack elsewhere, or not at all, ever since the job began.
/// No job reads the workflow, so a move that only the workflow states counts once the stack's new scope has run.
fn has_lost_the_stack(world: &World, tool: &Tool<'_>, stack: usize) -> bool {
    let (id, scope) = (tool.tree.layout.id(stack), tool.tree.layout.scope_of(stack));
    let is_elsewhere = |at: usize| world.commits[at].tree.layout.place(stack) != Some((id, scope));
    let has_run_there = |at: usize| {
        let (commit, new_scope) = (github::name(at), world.commits[at].tree.layout.scope_of(stack));
        let earlier = world.marks.iter().filter(|(of, mark)| of == new_scope && mark.id.0 < tool.began);
        earlier.filter(|(_, mark)| mark.commit == commit).any(|(_, mark)| starts_a_run(mark))
    };
    let has_its_id = world.commits[tool.tip_at_start].tree.layout.place(stack).is_some_and(|(now, _)| now == id);
    let since_the_move = || world.line(tool.tip_at_start).take_while(|at| is_elsewhere(*at));
    world.descends(world.tip, tool.tip_at_start)
        && world.line(world.tip).take_while(|at| *at >= tool.tip_at_start).all(is_elsewhere)
        && (!has_its_id || since_the_move().any(has_run_there))
}

/// The job of another scope may write a handover into a scope's log, but only the scope's own job starts a run there.
fn starts_a_run(mark: &LogRecord) -> bool {
    let RecordBody::Events(batch) = &mark.body else { return true };
    batch.events.iter().any(|event| matches!(event, Event::Started { .. }))
}

/// Whether the state holds what a later commit of the branch deployed, and that has other code.
pub fn would_replace_newer_code(world: &World, commit: usize, stack: usize) -> bool {
    let newer = world.states[stack].commit;
    let is_later = world.descends(newer, commit) && world.descends(world.tip, newer);
    is_later && world.commits[newer].tree.code[stack] != world.commits[commit].tree.code[stack]
}

fn reviews_that_allow(world: &mut World, tool: &Tool<'_>, stack: usize, diff: Diff) -> Option<Vec<usize>> {
    let mut counting = counting_reviews(world, tool.commit, stack);
    // Of two reviews that showed the same, nothing says which one another job has used.
    let unspent_twin = world.pulls.iter().position(|pull| {
        pull.merged.is_some() && pull.shown_of(stack).any(|shown| shown.is_of(diff) && shown.spent_by.is_none())
    });
    if let Some(twin) =
        unspent_twin.filter(|_| counting.iter().any(|(_, shown)| shown.is_of(diff) && shown.spent_by.is_some()))
    {
        return Some(vec![twin]);
    }
    counting.retain(|(_, shown)| shown.spent_by.is_none_or(|job| job == tool.job));
    // A review of the first release fits any outputs, so it is spent last: a stalled job may be about to use it.
    let exact = counting.iter().rfind(|(_, shown)| shown.diff == diff);
    if let Some((pull, _)) = exact.or_else(|| counting.iter().rfind(|(_, shown)| shown.is_of(diff))) {
        return Some(vec![*pull]);
    }
    if !tool.tree.layout.combine_reviews {
        return None;
    }
    let is_delicate = diff.parts().iter().any(|part| matches!(part, Part::Object(_, _, 0) | Part::Drift(_)));
    let last_deploys: Vec<Diff> = world.states[stack].applies.iter().rev().take(3).map_while(|apply| *apply).collect();
    counting.retain(|(_, shown)| !shown.diff.parts().is_empty());
    for deploys in 0..=last_deploys.len() {
        let wanted = sum(last_deploys[..deploys].iter().chain([&diff]));
        for choice in 1..1_u32 << counting.len().min(12) {
            let chosen = || (0..counting.len()).filter(|index| choice >> index & 1 == 1).map(|index| &counting[index]);
            if !(is_delicate && choice.count_ones() > 1) && sum(chosen().map(|(_, shown)| &shown.diff)) == wanted {
                world.events.push("combined");
                return Some(chosen().map(|(pull, _)| *pull).collect());
            }
        }
    }
    None
}

fn sum<'d>(diffs: impl Iterator<Item = &'d Diff>) -> Vec<Part> {
    let mut parts: Vec<Part> = diffs.flat_map(Diff::parts).collect();
    parts.sort();
    parts
}

/// The reviews of the stack after which nothing unreviewed has changed it, newest first.
fn counting_reviews(world: &World, commit: usize, stack: usize) -> Vec<(usize, Shown)> {
    let (mut found, mut undone_after) = (Vec::new(), commit);
    let code = |at: usize| world.commits[at].tree.code[stack];
    for at in world.line(commit).filter(|at| *at > 0) {
        if at > undone_after {
            continue;
        }
        let newer = found.len();
        if let Some(pull) = world.commits[at].pull {
            found.extend(world.pulls[pull].reviews_of(stack).map(|shown| (pull, *shown)));
        }
        if found.len() == newer && changed_for_good(world, stack, at, commit) {
            // A pull request from before a rename lists the old paths. If such changes undo each other, nothing tells
            // a run that they were this stack's, and the code is again the one that was reviewed.
            let is_renamed = world.commits[commit].tree.layout.entries[stack].directory != 0;
            let Some(same) = world.line(at).skip(1).find(|it| is_renamed && code(*it) == code(commit)) else { break };
            undone_after = same;
        }
    }
    found
}

/// Direct pushes in a row that undo each other change nothing.
fn changed_for_good(world: &World, stack: usize, at: usize, commit: usize) -> bool {
    let is_direct = |at: &usize| *at > 0 && world.commits[*at].pull.is_none();
    let first = world.line(at).take_while(is_direct).last().unwrap_or(at);
    let later: Vec<usize> = world.line(commit).take_while(|later| *later >= at).collect();
    let last = later.into_iter().rev().take_while(is_direct).last().unwrap_or(at);
    let before = world.commits[first].parent.unwrap();
    world.commits[before].tree.code[stack] != world.commits[last].tree.code[stack]
}
