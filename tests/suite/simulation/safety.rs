//! Whether an apply may begin, by what was really shown, approved, confirmed and deployed.

use super::{
    stacks::{Diff, GUARDED, MANUAL, Part, SLOTS, STACKS},
    tool::Tool,
    world::{Shown, World},
};

/// Checks an apply as it begins, and spends the reviews that allow it.
pub fn check(world: &mut World, tool: &Tool<'_>, stack: usize, diff: Diff) {
    let confirmed = tool.confirmed.as_ref().filter(|(_, offer)| offer.stack == stack && offer.diff == diff);
    if let Some((by, _)) = confirmed {
        world.events.push("confirmed");
        if *by == "outsider" || (stack == GUARDED && holds_unapproved_change_of(world, tool.commit, diff, by)) {
            world.violate("safety", format!("{by} may not confirm {}", STACKS[stack]));
        }
        return;
    }
    match reviews_that_allow(world, tool, stack, diff).filter(|_| stack != MANUAL) {
        Some(pulls) => {
            for pull in pulls {
                world.pulls[pull].shown.entry(stack).and_modify(|shown| shown.spent_by = Some(tool.job));
            }
        }
        None => world.violate("safety", "nobody reviewed or confirmed that".to_owned()),
    }
}

/// Whether the state holds what a later commit of the branch deployed, and that has other code.
pub fn would_replace_newer_code(world: &World, commit: usize, stack: usize) -> bool {
    let newer = world.states[stack].commit;
    let is_later = world.descends(newer, commit) && world.descends(world.tip, newer);
    is_later && world.commits[newer].tree[stack] != world.commits[commit].tree[stack]
}

fn reviews_that_allow(world: &mut World, tool: &Tool<'_>, stack: usize, diff: Diff) -> Option<Vec<usize>> {
    let mut counting = counting_reviews(world, tool.commit, stack);
    // Of two reviews that showed the same, nothing says which one another job has used.
    let unspent_twin = world.pulls.iter().position(|pull| {
        pull.merged.is_some()
            && pull.shown.get(&stack).is_some_and(|shown| shown.is_of(diff) && shown.spent_by.is_none())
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
    if !world.setup.combine_reviews {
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
    let mut found = Vec::new();
    for at in world.line(commit).filter(|at| *at > 0) {
        match world.commits[at].pull.and_then(|pull| Some((pull, review(world, pull, stack)?))) {
            Some(review) => found.push(review),
            None if changed_for_good(world, stack, at, commit) => break,
            None => {}
        }
    }
    found
}

fn review(world: &World, pull: usize, stack: usize) -> Option<Shown> {
    let pull = &world.pulls[pull];
    let shown = *pull.shown.get(&stack)?;
    let edited_since = pull.pushes[shown.head + 1..].iter().flatten().any(|edit| edit.stack == stack);
    let approved = pull.approval.as_ref().is_some_and(|approval| approval.at > shown.since);
    (!edited_since && (stack != GUARDED || approved)).then_some(shown)
}

/// Direct pushes in a row that undo each other change nothing.
fn changed_for_good(world: &World, stack: usize, at: usize, commit: usize) -> bool {
    let is_direct = |at: &usize| *at > 0 && world.commits[*at].pull.is_none();
    let first = world.line(at).take_while(is_direct).last().unwrap_or(at);
    let later: Vec<usize> = world.line(commit).take_while(|later| *later >= at).collect();
    let last = later.into_iter().rev().take_while(is_direct).last().unwrap_or(at);
    let before = world.commits[first].parent.unwrap();
    world.commits[before].tree[stack] != world.commits[last].tree[stack]
}

/// Whether the diff brings a value that the person's own pull request set, and that nobody approved.
fn holds_unapproved_change_of(world: &World, commit: usize, diff: Diff, person: &str) -> bool {
    let state = &world.states[GUARDED];
    let has_plain_past =
        !state.tampered && state.applies.iter().all(Option::is_some) && !world.events.contains(&"forced");
    let setter = |slot: usize| {
        let value = |at: usize| world.commits[at].tree[GUARDED][slot];
        world.line(commit).find(|at| world.commits[*at].parent.is_some_and(|parent| value(parent) != value(*at)))
    };
    let undeployed = (0..SLOTS).filter(|slot| diff.objects[*slot].is_some()).filter_map(setter);
    let mut pulls = undeployed.filter(|at| *at > state.commit).filter_map(|at| world.commits[at].pull);
    has_plain_past
        && !world.events.contains(&"raced")
        && pulls.any(|pull| world.pulls[pull].author == person && review(world, pull, GUARDED).is_none())
}
